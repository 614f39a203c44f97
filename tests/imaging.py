"""Short ways to fill images, to read them, and to evaluate GLSL on them."""

from contextlib import contextmanager

import numpy as np

import vkemu as vk

Layout, Usage = vk.ImageLayout, vk.ImageUsage
COPIED = Usage.TRANSFER_SRC | Usage.TRANSFER_DST
ANY_BUFFER = vk.BufferUsage(sum(vk.BufferUsage))
FLOATS = vk.Format.R32G32B32A32_SFLOAT
NEAREST = {"mag_filter": 0, "min_filter": 0, "mipmap_mode": 0}
_EXTENSIONS = "EXT_nonuniform_qualifier EXT_shader_image_load_formatted ARB_sparse_texture_clamp"


@contextmanager
def running(device):
    """Gives a command buffer, and runs it at the end of the block."""
    with device.create_command_buffer().record() as commands:
        yield commands
    device.queue.submit(commands).wait()


def buffer_of(device, data):
    return device.create_buffer(data=data, usage=ANY_BUFFER)


def make_image(device, size, *levels, format=FLOATS, usage=Usage.SAMPLED, **options):
    """In the general layout, with the texels of any levels that are given."""
    options.setdefault("mip_levels", max(len(levels), 1))
    image = device.create_image(size=size, format=format, usage=usage | COPIED, **options)
    with running(device) as commands:
        commands.pipeline_barrier(vk.ImageBarrier(image, old_layout=Layout.UNDEFINED, new_layout=Layout.GENERAL))
        for level, texels in enumerate(levels):
            commands.copy_buffer_to_image(buffer_of(device, texels), image, mip_level=level)
    return image


def read_back(image, like, **options):
    """Into an array of the same shape and type."""
    buffer = buffer_of(image.device, np.zeros_like(like))
    with running(image.device) as commands:
        commands.copy_image_to_buffer(image, buffer, **options)
    return buffer.map(like.dtype).reshape(like.shape)


def sampled(image, view=None, **sampling):
    return image.device.create_image_view(image, **view or {}), image.device.create_sampler(**sampling)


def evaluator(declarations, body, kind=""):
    """Invocation `i` has the vec4s `a`, `b` and `c`, and leaves its result in `r`. Binding 0 holds them."""
    return "".join(f"#extension GL_{name} : enable\n" for name in _EXTENSIONS.split()) + f"""
        layout(local_size_x = 32) in;
        struct Row {{ vec4 a, b, c; {kind}vec4 r; }};
        layout(std430, binding = 0) buffer Rows {{ Row rows[]; }};
        {declarations}
        void main() {{
            int i = int(gl_GlobalInvocationID.x);
            vec4 a = rows[i].a, b = rows[i].b, c = rows[i].c;
            {kind}vec4 r = {kind}vec4(0);
            {body};
            rows[i].r = r;
        }}"""  # fmt: skip


def rows_of(*inputs):
    """Each input has a row of up to four numbers for each invocation."""
    rows = np.zeros((-(-len(inputs[0]) // 32) * 32, 4, 4), np.float32)
    for index, each in enumerate(inputs):
        columns = np.reshape(each, (len(each), -1))
        rows[: len(each), index, : columns.shape[1]] = columns
    return rows


def evaluate(device, glsl, declarations, body, descriptors, *inputs, kind=""):
    """The descriptors take the bindings from 1 on. Returns each invocation's `r`."""
    inputs = inputs or [np.zeros(32)]
    rows, module = rows_of(*inputs), device.create_shader_module(glsl("comp", evaluator(declarations, body, kind)))
    pipeline, buffer = device.create_compute_pipeline(module), buffer_of(device, rows)
    written = dict(enumerate([buffer, *descriptors]))
    with running(device) as commands:
        commands.bind_pipeline(pipeline)
        commands.bind_descriptor_sets(device.create_descriptor_set(pipeline.layout.set_layouts[0], written))
        commands.dispatch(len(rows) // 32)
    return buffer.map(f"{kind or 'f'}4").reshape(rows.shape)[: len(inputs[0]), 3]


def sample(device, glsl, type, expression, descriptor, *inputs):
    """`m` is a sampler of the type, such as 2DArray."""
    declaration = f"layout(binding = 1) uniform sampler{type} m;"
    return evaluate(device, glsl, declaration, f"r = vec4({expression})", [descriptor], *inputs)


def sample_on_llvmpipe(type, expression, *inputs):
    """As `sample`, from what is bound to texture unit 1."""
    from tests.oracle import context

    text = evaluator(f"layout(binding = 1) uniform sampler{type} m;", f"r = vec4({expression})")
    rows, lines = rows_of(*inputs), [line for line in text.splitlines() if not line.startswith("#")]
    buffer = context().buffer(rows)
    buffer.bind_to_storage_buffer(0)
    context().compute_shader("\n".join(["#version 450", *lines])).run(len(rows) // 32)
    return np.frombuffer(buffer.read(), np.float32).reshape(rows.shape)[: len(inputs[0]), 3]
