"""A short way to run compute shaders."""

import numpy as np

EXTENSIONS = [
    *(
        f"KHR_shader_subgroup_{name}"
        for name in ("arithmetic", "ballot", "vote", "shuffle", "shuffle_relative", "clustered", "quad")
    ),
    *(f"EXT_shader_subgroup_extended_types_{name}" for name in ("int8", "int16", "int64", "float16")),
    *("EXT_shader_explicit_arithmetic_types", "EXT_shader_atomic_int64", "EXT_buffer_reference2"),
    *(
        "EXT_scalar_block_layout",
        "EXT_shader_16bit_storage",
        "EXT_shader_8bit_storage",
        "EXT_samplerless_texture_functions",
    ),
]
GLSL_TYPES = {"f2": "float16_t", "f4": "float", "f8": "double", "i4": "int", "u4": "uint"}
GLSL_TYPES |= {f"{kind[0]}{size}": f"{kind}{8 * size}_t" for kind in ("int", "uint") for size in (1, 2, 8)}


def source(body, lanes=32, declarations="", **arrays):
    """Each array becomes a buffer of that name, in order. `i` is the global invocation."""
    blocks = (
        f"layout(scalar, binding = {at}) buffer Block{at} {{ {GLSL_TYPES[array.dtype.str[1:]]} {name}[]; }};"
        for at, (name, array) in enumerate(arrays.items())
    )
    return "\n".join(
        [
            *(f"#extension GL_{name} : require" for name in EXTENSIONS),
            f"layout(local_size_x = {lanes}) in;",
            *blocks,
            declarations,
            f"void main() {{ uint i = gl_GlobalInvocationID.x; {body} }}",
        ]
    )


def run(renderer, shader, arrays, groups=(1,), push=None):
    """The arrays as the dispatch leaves them."""
    buffers = [renderer.buffer(array) for array in arrays]
    renderer.kernel(shader).dispatch(*groups, bindings=dict(enumerate(buffers)), push=push).wait()
    return [buffer.map(array.dtype).reshape(array.shape).copy() for buffer, array in zip(buffers, arrays, strict=True)]


def compute(renderer, glsl, body, lanes=32, groups=(1,), declarations="", push=None, **arrays):
    """Runs the body, and returns the first array."""
    arrays = {name: np.ascontiguousarray(array) for name, array in arrays.items()}
    return run(
        renderer, glsl("comp", source(body, lanes, declarations, **arrays)), list(arrays.values()), groups, push
    )[0]
