"""PIPELINE and DERIVE_PIPELINE, and the statements inside them."""

import copy
import dataclasses
from collections.abc import Callable
from typing import Any

import numpy as np

from vkemu import api as vk
from vkemu.hw.spec.limits import MAX_SURFACE_SIZE, WAVE_LANES
from vkemu.tools.amber.elements import element_of
from vkemu.tools.amber.parse_resources import SWITCH, buffer_named, lower_case, new_name
from vkemu.tools.amber.script import Attached, Binding, Buffer, Pipeline, Script, convert
from vkemu.tools.amber.tokens import Reader, at_line

_KINDS = lower_case(vk.DescriptorType) | {
    name: vk.DescriptorType[name.upper().replace("_DYNAMIC", "") + "_BUFFER" + "_DYNAMIC" * ("dynamic" in name)]
    for name in ("uniform", "storage", "uniform_dynamic", "storage_dynamic")
}
_BLEND_OPS = lower_case(vk.BlendOp) | {
    "substract": vk.BlendOp.SUBTRACT,
    "reverse_substract": vk.BlendOp.REVERSE_SUBTRACT,
}


def refuse(*_: object, feature: str) -> None:
    raise vk.UnsupportedError(feature)


def pipeline_named(script: Script, reader: Reader) -> Pipeline:
    return reader.choice(script.pipelines, "the name of a pipeline")


def _pipeline(script: Script, reader: Reader) -> None:
    if reader.peek() == "raytracing":
        refuse(feature="ray tracing")
    kind = reader.keyword("compute", "graphics")
    _fill(script, reader, Pipeline(new_name(reader, script.pipelines), kind, reader.line))


def _derive(script: Script, reader: Reader) -> None:
    name, parent = new_name(reader, script.pipelines), pipeline_named(script, reader.expect("FROM"))
    own = {each: copy.copy(getattr(parent, each)) for each in ("shaders", "colors", "vertices")}
    bindings = {place: each for place, each in parent.bindings.items() if each.buffers}
    _fill(
        script,
        reader,
        dataclasses.replace(parent, name=name, line=reader.line, bindings=bindings, push_constants=None, **own),
    )


def _fill(script: Script, reader: Reader, pipeline: Pipeline) -> None:
    for _ in reader.block():
        with at_line(reader.line):
            reader.choice(_SETTINGS, "a statement of a pipeline")(script, reader, pipeline)
    stages = set(pipeline.shaders)
    if stages != {"comp"} if pipeline.kind == "compute" else "vert" not in stages or "comp" in stages:
        raise reader.error(
            f"the {pipeline.kind} pipeline {pipeline.name} has the shaders [{', '.join(sorted(stages))}]"
        )
    if pipeline.kind == "graphics":
        if not pipeline.colors:
            pipeline.colors[0] = script.buffers.get("framebuffer") or Buffer(
                "framebuffer", element_of("B8G8R8A8_UNORM", {})
            )
        if sorted(pipeline.colors) != list(range(len(pipeline.colors))):
            raise reader.error(f"the colour locations of {pipeline.name} have a gap")
        for buffer in pipeline.attachments:
            buffer.size = pipeline.size
            buffer.resize(pipeline.size[0] * pipeline.size[1])
    script.pipelines[pipeline.name] = pipeline


def _attach(script: Script, reader: Reader, pipeline: Pipeline) -> None:
    shader = reader.choice(script.shaders, "the name of a shader")
    entry_point, constants = reader.word() if reader.accept("ENTRY_POINT") else "main", {}
    while reader.accept("SPECIALIZE"):
        id, dtype = reader.integer(), reader.expect("AS").choice({"uint32": "<u4", "int32": "<i4", "float": "<f4"})
        constants[id] = convert([reader.number()], np.dtype(dtype)).tobytes()
    pipeline.shaders[shader.stage] = Attached(shader, entry_point, constants)


def _bind(script: Script, reader: Reader, pipeline: Pipeline) -> None:
    what, binding = (
        reader.keyword("BUFFER", "BUFFER_ARRAY", "SAMPLER", "SAMPLER_ARRAY"),
        Binding(vk.DescriptorType.SAMPLER),
    )
    if what.startswith("SAMPLER"):
        while not binding.samplers or reader.peek() != "DESCRIPTOR_SET":
            binding.samplers.append(reader.choice(script.samplers, "the name of a sampler"))
    else:
        while not binding.buffers or not reader.accept("AS"):
            binding.buffers.append(buffer_named(script, reader))
        if reader.peek() not in _KINDS:
            _bind_outside_sets(reader, pipeline, binding.buffers[0])
            return
        binding.type = reader.choice(_KINDS)
        if binding.type is vk.DescriptorType.COMBINED_IMAGE_SAMPLER:
            binding.samplers = [reader.expect("SAMPLER").choice(script.samplers, "the name of a sampler")] * len(
                binding.buffers
            )
    pipeline.bindings[reader.expect("DESCRIPTOR_SET").integer(0, 7), reader.expect("BINDING").integer()] = binding

    def for_each_buffer(keyword: str, default: int) -> list[int]:
        is_given = reader.accept(keyword)
        return [reader.integer(default) if is_given else default for _ in binding.buffers]

    if "DYNAMIC" in binding.type.name:
        binding.dynamic_offsets = for_each_buffer("OFFSET", 0)
    binding.offsets, binding.ranges = for_each_buffer("DESCRIPTOR_OFFSET", 0), for_each_buffer("DESCRIPTOR_RANGE", -1)
    binding.base_mip_level = reader.option("BASE_MIP_LEVEL", 0)


def _bind_outside_sets(reader: Reader, pipeline: Pipeline, buffer: Buffer) -> None:
    match role := reader.word("what to bind it as"):
        case "push_constant":
            pipeline.push_constants = buffer
        case "depth_stencil":
            pipeline.depth = buffer
        case "color":
            pipeline.colors[reader.expect("LOCATION").integer(0, 7)] = buffer
            if reader.option("BASE_MIP_LEVEL", 0) or buffer.mip_levels > 1:
                refuse(feature="drawing to mip levels from a script")
        case "resolve":
            refuse(feature="multisampling")
        case _:
            raise reader.error(f"a buffer cannot be bound as {role!r}")


def _vertex_data(script: Script, reader: Reader, pipeline: Pipeline) -> None:
    buffer, location = buffer_named(script, reader), reader.expect("LOCATION").integer()
    element, rate, offset, stride = buffer.element, vk.VertexInputRate.VERTEX, 0, 0
    while reader.peek():
        match reader.keyword("RATE", "FORMAT", "OFFSET", "STRIDE"):
            case "RATE":
                rate = reader.choice(lower_case(vk.VertexInputRate))
            case "FORMAT":
                element = element_of(reader.word("a format"), {})
            case "OFFSET":
                offset = reader.integer()
            case _:
                stride = reader.integer(1)
    if element.format is None:
        raise reader.error(f"{buffer.name} has no format that a vertex attribute can have")
    binding = vk.VertexBinding(
        stride or element.size, [vk.VertexAttribute(location, element.format, offset)], input_rate=rate
    )
    pipeline.vertices = [each for each in pipeline.vertices if each[1].attributes[0].location != location] + [
        (buffer, binding)
    ]


def _viewport(script: Script, reader: Reader, pipeline: Pipeline) -> None:
    corner, size = (reader.number(), reader.number()), (reader.expect("SIZE").number(), reader.number())
    depths = [
        reader.number() if reader.accept(keyword) else default
        for keyword, default in (("MIN_DEPTH", 0), ("MAX_DEPTH", 1))
    ]
    pipeline.viewport = *corner, *size, *depths


def _depth(script: Script, reader: Reader, pipeline: Pipeline) -> None:
    switches, compare_op = {}, vk.CompareOp.ALWAYS
    for _ in reader.block():
        if reader.accept("COMPARE_OP"):
            compare_op = reader.choice(lower_case(vk.CompareOp))
        elif reader.accept("BOUNDS"):  # Amber never turns the bounds test on.
            reader.expect("min").number()
            reader.expect("max").number()
        elif reader.accept("BIAS"):
            if any(reader.expect(each).number() for each in ("constant", "clamp", "slope")):
                refuse(feature="depth bias")
        else:
            name = reader.keyword("TEST", "WRITE", "CLAMP")
            switches[name] = reader.choice(SWITCH)
    if switches.get("CLAMP"):
        refuse(feature="depth clamping")
    pipeline.depth_test = (
        vk.DepthTest(compare_op=compare_op, write=switches.get("WRITE", False)) if switches.get("TEST") else None
    )


def _blend(script: Script, reader: Reader, pipeline: Pipeline) -> None:
    one, zero = vk.BlendFactor.ONE, vk.BlendFactor.ZERO
    state: dict[str, Any] = {"src_color": one, "src_alpha": one, "dst_color": zero, "dst_alpha": zero}
    names = {f"{each.upper()}_FACTOR": each for each in state} | {"COLOR_OP": "color_op", "ALPHA_OP": "alpha_op"}
    for _ in reader.block():
        name = reader.choice(names)
        state[name] = reader.choice(_BLEND_OPS) if name.endswith("_op") else reader.choice(lower_case(vk.BlendFactor))
    pipeline.blend = vk.Blend(**state)


def _subgroup(script: Script, reader: Reader, pipeline: Pipeline) -> None:
    """Subgroups always have one size, and fill in order, so the switches have nothing to change."""
    reader.choice(script.shaders, "the name of a shader")
    for _ in reader.block():
        if not reader.choice({"FULLY_POPULATED": False, "VARYING_SIZE": False, "REQUIRED_SIZE": True}):
            reader.choice(SWITCH)
        elif (size := reader.word("a size")) not in ("MIN", "MAX", str(WAVE_LANES)):
            refuse(feature=f"subgroups of {size}")


def _optimisation(script: Script, reader: Reader, pipeline: Pipeline) -> None:
    """The flags are for spirv-opt, and must not change a valid shader's results. Accesses are robust here anyway."""
    reader.choice(script.shaders, "the name of a shader")
    for _ in reader.block():
        while reader.peek():
            reader.word()


def _framebuffer_size(script: Script, reader: Reader, pipeline: Pipeline) -> None:
    pipeline.size = reader.integer(1, MAX_SURFACE_SIZE), reader.integer(1, MAX_SURFACE_SIZE)


def _index_data(script: Script, reader: Reader, pipeline: Pipeline) -> None:
    pipeline.indices = buffer_named(script, reader)


def _polygon_mode(script: Script, reader: Reader, pipeline: Pipeline) -> None:
    if not reader.accept("fill"):
        refuse(feature=f"the polygon mode {reader.word('a mode')}")


_SETTINGS: dict[str, Callable[[Script, Reader, Pipeline], None]] = {
    "ATTACH": _attach,
    "BIND": _bind,
    "VERTEX_DATA": _vertex_data,
    "INDEX_DATA": _index_data,
    "FRAMEBUFFER_SIZE": _framebuffer_size,
    "VIEWPORT": _viewport,
    "DEPTH": _depth,
    "BLEND": _blend,
    "SUBGROUP": _subgroup,
    "SHADER_OPTIMIZATION": _optimisation,
    "POLYGON_MODE": _polygon_mode,
    "STENCIL": lambda *_: refuse(feature="stencil"),
    "PATCH_CONTROL_POINTS": lambda *_: refuse(feature="tessellation"),
}
STATEMENTS: dict[str, Callable[[Script, Reader], None]] = {"PIPELINE": _pipeline, "DERIVE_PIPELINE": _derive}
