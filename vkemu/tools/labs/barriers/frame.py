"""The lab's frame: six steps, and what each needs from the others. It records no barrier itself.

sparks (compute) ---------+
shadow (depth only) ------+--> scene --> glow --+--> compose
sky (compute) ----------------------------------+
"""

from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from vkemu import api as vk
from vkemu.api import Access, ImageLayout, ImageUsage
from vkemu.api import PipelineStage as Stage
from vkemu.shaders import spirv

SIZE, SHADOW_SIZE, GLOW_SIZE, SKY_SIZE = (384, 216), (256, 256), (192, 108), (32, 16)
GRID_SIDE, SPARKS = 48, 512
COLOR, DEPTH = vk.Format.R8G8B8A8_UNORM, vk.Format.D32_SFLOAT
SUN = np.array([-0.8, 0.42, 0.43])


class Use(NamedTuple):
    stage: Stage
    access: Access
    layout: ImageLayout = ImageLayout.UNDEFINED  # A buffer has none.


Uses: TypeAlias = dict[vk.Buffer | vk.Image, Use]
_STORED = Use(Stage.COMPUTE_SHADER, Access.SHADER_STORAGE_WRITE, ImageLayout.GENERAL)
_DRAWN = Use(Stage.COLOR_ATTACHMENT_OUTPUT, Access.COLOR_ATTACHMENT_WRITE, ImageLayout.COLOR_ATTACHMENT_OPTIMAL)
_TESTED = Use(
    Stage.EARLY_FRAGMENT_TESTS | Stage.LATE_FRAGMENT_TESTS,
    Access.DEPTH_STENCIL_ATTACHMENT_WRITE,
    ImageLayout.DEPTH_STENCIL_ATTACHMENT_OPTIMAL,
)
_SAMPLED = Use(Stage.FRAGMENT_SHADER, Access.SHADER_SAMPLED_READ, ImageLayout.SHADER_READ_ONLY_OPTIMAL)
_FETCHED = Use(Stage.VERTEX_ATTRIBUTE_INPUT, Access.VERTEX_ATTRIBUTE_READ)
_COUNTED = Use(Stage.DRAW_INDIRECT, Access.INDIRECT_COMMAND_READ)


class Step(NamedTuple):
    """It overwrites all of what it writes."""

    name: str
    record: Callable[[vk.CommandBuffer], None]
    writes: Uses
    reads: Uses


class Frame:
    def __init__(self, device: vk.Device) -> None:
        self.device, self._views = device, dict[vk.Image, vk.ImageView]()
        usage, drawn = vk.BufferUsage, ImageUsage.COLOR_ATTACHMENT
        self._uniforms = device.create_buffer(data=_uniforms(0), usage=usage.UNIFORM_BUFFER, label="uniforms")
        indices = _grid_indices()
        self._grid = self._buffer("grid", indices.nbytes, usage.INDEX_BUFFER | usage.TRANSFER_DST)
        self.sparks = self._buffer("sparks", 16 * SPARKS, usage.STORAGE_BUFFER | usage.VERTEX_BUFFER)
        self.arguments = self._buffer("arguments", 16, usage.STORAGE_BUFFER | usage.INDIRECT_BUFFER)
        self.shadow = self._image("shadow", SHADOW_SIZE, ImageUsage.DEPTH_STENCIL_ATTACHMENT | ImageUsage.SAMPLED)
        self.depth = self._image("depth", SIZE, ImageUsage.DEPTH_STENCIL_ATTACHMENT)
        self.sky = self._image("sky", SKY_SIZE, ImageUsage.STORAGE | ImageUsage.SAMPLED)
        self.scene = self._image("scene", SIZE, drawn | ImageUsage.SAMPLED)
        self.glow = self._image("glow", GLOW_SIZE, drawn | ImageUsage.SAMPLED)
        self.picture = self._image("picture", SIZE, drawn | ImageUsage.TRANSFER_SRC)
        self._upload(self._grid, indices)
        self.steps = [
            self._compute("sparks", (SPARKS // 64, 1), self.sparks, self.arguments),
            self._compute("sky", (SKY_SIZE[0] // 8, SKY_SIZE[1] // 8), self.sky),
            self._shadow_pass(),
            self._scene_pass(),
            self._screen_pass("glow", self.glow, self.scene),
            self._screen_pass("compose", self.picture, self.scene, self.glow, self.sky),
        ]

    def set_time(self, time: float) -> None:
        self._uniforms.write(_uniforms(time))

    def read_picture(self) -> NDArray[np.uint8]:
        """It leaves the image in the layout that it found."""
        drawn, copied = _DRAWN.layout, ImageLayout.TRANSFER_SRC_OPTIMAL
        rows = self.device.create_buffer(size=4 * SIZE[0] * SIZE[1], usage=vk.BufferUsage.TRANSFER_DST)
        with self.device.create_command_buffer(label="read-back").record() as commands:
            commands.pipeline_barrier(vk.ImageBarrier(self.picture, old_layout=drawn, new_layout=copied))
            commands.copy_image_to_buffer(self.picture, rows)
            commands.pipeline_barrier(
                vk.ImageBarrier(self.picture, old_layout=copied, new_layout=drawn),
                vk.MemoryBarrier(dst_stage=Stage.HOST, dst_access=Access.HOST_READ),
            )
        self.device.queue.submit(commands).wait()
        return rows.read(np.uint8).reshape(SIZE[1], SIZE[0], 4)

    def _compute(self, name: str, groups: tuple[int, int], *outputs: vk.Buffer | vk.Image) -> Step:
        pipeline = self.device.create_compute_pipeline(self._shader(f"{name}.comp"), label=name)
        bound = [self._views[each] if isinstance(each, vk.Image) else each for each in outputs]
        bind = self._binder(pipeline, self._uniforms, *bound)

        def record(commands: vk.CommandBuffer) -> None:
            bind(commands)
            commands.dispatch(*groups)

        return Step(name, record, dict.fromkeys(outputs, _STORED), {})

    def _shadow_pass(self) -> Step:
        pipeline = self.device.create_graphics_pipeline(
            vertex=self._shader("hills.vert"),
            rendering=vk.RenderingFormats(depth=DEPTH),
            depth_test=vk.DepthTest(),
            label="shadow",
        )
        bind = self._binder(pipeline, self._uniforms)

        def record(commands: vk.CommandBuffer) -> None:
            with commands.rendering(depth=vk.RenderingAttachment(self._views[self.shadow])):
                bind(commands)
                self._draw_hills(commands, view=1)

        return Step("shadow", record, {self.shadow: _TESTED}, {})

    def _scene_pass(self) -> Step:
        def pipeline(name: str, *bindings: vk.VertexBinding) -> vk.GraphicsPipeline:
            return self.device.create_graphics_pipeline(
                vertex=self._shader(f"{name}.vert"),
                fragment=self._shader(f"{name}.frag"),
                rendering=vk.RenderingFormats(colors=[COLOR], depth=DEPTH),
                vertex_bindings=bindings,
                depth_test=vk.DepthTest(),
                label=name,
            )

        spark = vk.VertexAttribute(0, vk.Format.R32G32B32A32_SFLOAT)
        each_spark = vk.VertexBinding(16, [spark], input_rate=vk.VertexInputRate.INSTANCE)
        bind_hills = self._binder(pipeline("hills"), self._uniforms, self._texture(self.shadow))
        bind_sparks = self._binder(pipeline("sparks", each_spark), self._uniforms)
        depth = vk.RenderingAttachment(self._views[self.depth], store_op=vk.AttachmentStoreOp.DONT_CARE)

        def record(commands: vk.CommandBuffer) -> None:
            with commands.rendering(colors=[vk.RenderingAttachment(self._views[self.scene])], depth=depth):
                bind_hills(commands)
                self._draw_hills(commands, view=0)
                bind_sparks(commands)
                commands.bind_vertex_buffers(self.sparks)
                commands.draw_indirect(self.arguments)

        tested = _TESTED._replace(access=_TESTED.access | Access.DEPTH_STENCIL_ATTACHMENT_READ)
        reads: Uses = {self.sparks: _FETCHED, self.arguments: _COUNTED, self.shadow: _SAMPLED}
        return Step("scene", record, {self.scene: _DRAWN, self.depth: tested}, reads)

    def _screen_pass(self, name: str, target: vk.Image, *sources: vk.Image) -> Step:
        pipeline = self.device.create_graphics_pipeline(
            vertex=self.device.create_shader_module(spirv("screen.vert"), label="screen.vert"),
            fragment=self._shader(f"{name}.frag"),
            rendering=vk.RenderingFormats(colors=[COLOR]),
            label=name,
        )
        bind = self._binder(pipeline, *map(self._texture, sources))
        attachment = vk.RenderingAttachment(self._views[target], load_op=vk.AttachmentLoadOp.DONT_CARE)

        def record(commands: vk.CommandBuffer) -> None:
            with commands.rendering(colors=[attachment]):
                bind(commands)
                commands.draw(3)

        return Step(name, record, {target: _DRAWN}, dict.fromkeys(sources, _SAMPLED))

    def _draw_hills(self, commands: vk.CommandBuffer, view: int) -> None:
        commands.push_constants(np.array([view, GRID_SIDE], np.uint32))
        commands.bind_index_buffer(self._grid)
        commands.draw_indexed(self._grid.size // 4)

    def _binder(self, pipeline: vk.Pipeline, *descriptors: Any) -> Callable[[vk.CommandBuffer], None]:
        descriptor_set = self.device.create_descriptor_set(pipeline.layout.set_layouts[0], dict(enumerate(descriptors)))

        def bind(commands: vk.CommandBuffer) -> None:
            commands.bind_pipeline(pipeline)
            commands.bind_descriptor_sets(descriptor_set)

        return bind

    def _shader(self, name: str) -> vk.ShaderModule:
        return self.device.create_shader_module(Path(__file__).with_name(f"{name}.spv"), label=name)

    def _buffer(self, label: str, size: int, usage: vk.BufferUsage) -> vk.Buffer:
        return self.device.create_buffer(size=size, usage=usage, memory=vk.MemoryProperty.DEVICE_LOCAL, label=label)

    def _image(self, label: str, size: tuple[int, int], usage: ImageUsage) -> vk.Image:
        format = DEPTH if ImageUsage.DEPTH_STENCIL_ATTACHMENT in usage else COLOR
        image = self.device.create_image(size=size, format=format, usage=usage, label=label)
        self._views[image] = self.device.create_image_view(image, label=label)
        return image

    def _texture(self, image: vk.Image) -> tuple[vk.ImageView, vk.Sampler]:
        edge = vk.SamplerAddressMode.CLAMP_TO_EDGE
        sampler = self.device.create_sampler(address_mode_u=edge, address_mode_v=edge, compare_op=vk.CompareOp.LESS)
        return self._views[image], sampler

    def _upload(self, buffer: vk.Buffer, data: NDArray[np.uint32]) -> None:
        with self.device.create_command_buffer(label="upload").record() as commands:
            commands.copy_buffer(self.device.create_buffer(data=data, usage=vk.BufferUsage.TRANSFER_SRC), buffer)
            commands.pipeline_barrier(vk.MemoryBarrier())
        self.device.queue.submit(commands).wait()


def _grid_indices() -> NDArray[np.uint32]:
    cells = np.arange(GRID_SIDE - 1)
    corners = (cells[:, None] * GRID_SIDE + cells)[..., None]
    return np.asarray(corners + np.array([0, 1, GRID_SIDE, 1, GRID_SIDE + 1, GRID_SIDE]), np.uint32)


def _uniforms(time: float) -> NDArray[np.float32]:
    """The camera's and the sun's matrices, column by column, and then the sun's direction and the time."""
    camera = np.array([[1.2, 0, 0, 0], [0, -2.1, 0.42, 1.0], [0, -0.197, -0.985, 5.4], [0, -0.196, -0.98, 5.9]])
    across = np.cross(SUN, (0, 1, 0))
    light = np.eye(4)
    light[:3, :3], light[2, 3] = [across / 6, np.cross(SUN, across) / 3, -SUN / 15], 0.5
    return np.concatenate([camera.T.ravel(), light.T.ravel(), SUN, [time]]).astype(np.float32)
