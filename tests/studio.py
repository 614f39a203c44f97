"""Short ways to make attachments, draw rectangles into them with the full API, and read them."""

from contextlib import contextmanager

import numpy as np

import vkemu as vk
from vkemu.hw.spec.profile import profile_names

Layout, Load, Store, Usage = vk.ImageLayout, vk.AttachmentLoadOp, vk.AttachmentStoreOp, vk.BufferUsage
RGBA, FLOAT, DEPTH_STENCIL = vk.Format.R8G8B8A8_UNORM, vk.Format.R32_SFLOAT, vk.Format.D32_SFLOAT_S8_UINT
PROFILES = profile_names()
WIDTH, HEIGHT = 40, 36  # More than one tile each way.
WHOLE = 0, 0, WIDTH, HEIGHT

# Six vertices make a rectangle, which faces front if its width and height have one sign.
RECTANGLE = f"""
#extension GL_EXT_multiview : require
layout(push_constant) uniform Push {{ vec4 place; vec4 value; float depth; }};
layout(location = 0) flat out vec4 given;
void main() {{
    int corner = gl_VertexIndex % 6;
    vec2 pixel = place.xy + place.zw * vec2(0x34 >> corner & 1, 0x1A >> corner & 1);
    gl_Position = vec4(pixel / vec2({WIDTH}, {HEIGHT}) * 2.0 - 1.0, depth, 1.0);
    given = value + gl_ViewIndex;
}}"""


def painter(body="color = given;", declarations=""):
    return f"""
    layout(location = 0) flat in vec4 given;
    layout(location = 0) out vec4 color;
    {declarations}
    void main() {{ {body} }}"""


def filled(background, *rectangles):
    """The picture that (x, y, width, height, value) rectangles make, one over another."""
    picture = np.full((HEIGHT, WIDTH), background, float)
    for x, y, width, height, value in rectangles:
        picture[y : y + height, x : x + width] = value
    return picture


def paint(commands, place=WHOLE, value=1.0, depth=0.5):
    commands.push_constants(np.float32([*place, *np.resize(value, 4), depth]))
    commands.draw(6)


def attachment(format=FLOAT, **options):
    return vk.Attachment(format, **{"final_layout": Layout.TRANSFER_SRC_OPTIMAL, **options})


class Studio:
    def __init__(self, device, glsl):
        self.device, self.glsl = device, glsl

    def view(self, format=FLOAT, label="canvas", usage=None, **options):
        role = vk.ImageUsage.DEPTH_STENCIL_ATTACHMENT if format.name[0] in "DS" else vk.ImageUsage.COLOR_ATTACHMENT
        usage = usage or role | vk.ImageUsage.TRANSFER_SRC | vk.ImageUsage.INPUT_ATTACHMENT
        image = self.device.create_image(size=(WIDTH, HEIGHT), format=format, usage=usage, label=label, **options)
        return self.device.create_image_view(image)

    def framebuffer(self, *attachments, array_layers=1, layers=1, **options):
        """With a new image for each attachment."""
        attachments = attachments or [attachment()]
        render_pass = self.device.create_render_pass(attachments, label="scene", **options)
        views = [self.view(each.format, samples=each.samples, array_layers=array_layers) for each in attachments]
        return self.device.create_framebuffer(render_pass, views, layers=layers)

    def pipeline(self, framebuffer=None, fragment=None, vertex=RECTANGLE, **state):
        create = self.device.create_shader_module
        return self.device.create_graphics_pipeline(
            vertex=create(self.glsl("vert", vertex)),
            fragment=create(self.glsl("frag", fragment or painter())),
            render_pass=framebuffer and framebuffer.render_pass,
            label="brush",
            **state,
        )

    def buffer(self, data, usage=Usage.INDIRECT_BUFFER | Usage.CONDITIONAL_RENDERING | Usage.TRANSFER_DST):
        return self.device.create_buffer(data=np.array(data).astype(np.uint32), usage=usage, label="words")

    def bind(self, commands, pipeline, *descriptors):
        commands.bind_pipeline(pipeline)
        for layout in pipeline.layout.set_layouts:
            commands.bind_descriptor_sets(self.device.create_descriptor_set(layout, dict(enumerate(descriptors))))

    @contextmanager
    def commands(self):
        with self.device.create_command_buffer(label="frame").record() as commands:
            yield commands
        self.device.queue.submit(commands).wait()

    @contextmanager
    def drawing(self, framebuffer, pipeline=None, **options):
        with self.commands() as commands, commands.render_pass(framebuffer, **options):
            if pipeline:
                commands.bind_pipeline(pipeline)
            yield commands

    def read(self, view, aspect=None):
        """Layers of rows, or just the rows of a lone layer. The image must be ready for a copy."""
        image, is_stencil = view.image, aspect is vk.ImageAspect.STENCIL
        dtype, texel = (np.uint8, (4,)) if image.format is RGBA else (np.uint8 if is_stencil else np.float32, ())
        shape = image.array_layers, HEIGHT, WIDTH, *texel
        buffer = self.device.create_buffer(data=np.zeros(shape, dtype), usage=Usage.TRANSFER_DST)
        with self.commands() as commands:
            commands.copy_image_to_buffer(image, buffer, aspect=aspect)
        return buffer.map(dtype).reshape(shape).squeeze()

    def depth_and_stencil(self, view):
        return self.read(view, vk.ImageAspect.DEPTH), self.read(view, vk.ImageAspect.STENCIL)

    def traced(self, name):
        """The details of the driver's events of one name."""
        events = self.device._driver.tracer.events
        return [each.detail for each in events if (each.layer, each.name) == ("umd", name)]

    def packets(self, *kinds):
        names = (each.split()[1] for each in self.traced("packet"))
        return [name for name in names if name in kinds]


@contextmanager
def open_studio(glsl, gpu="desktop", **options):
    with vk.Device(gpu=gpu, tracer=vk.Tracer(), **options) as device:
        yield Studio(device, glsl)
