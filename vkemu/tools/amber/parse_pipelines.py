"""PIPELINE and DERIVE_PIPELINE, and the statements inside them."""

import collections
import copy
import dataclasses
import math
from collections.abc import Callable

import numpy as np

from vkemu import api as vk
from vkemu.hw.spec.limits import MAX_MIP_LEVELS, MAX_SURFACE_SIZE, WAVE_LANES
from vkemu.tools.amber import parse_rays, parse_state
from vkemu.tools.amber.elements import element_of
from vkemu.tools.amber.parse_resources import SWITCH, buffer_named, lower_case, new_name
from vkemu.tools.amber.script import Attached, Binding, Buffer, Pipeline, Script, Target, convert
from vkemu.tools.amber.tokens import Reader, at_line

_STAGES: dict[str, list[set[str]]] = {
    "compute": [{"comp"}],
    "graphics": [
        {"vert", *tessellation, *geometry, *fragment}
        for tessellation in ((), ("tesc", "tese"))
        for geometry in ((), ("geom",))
        for fragment in ((), ("frag",))
    ],
    "raytracing": [set()],
}
_KINDS = lower_case(vk.DescriptorType) | {
    "uniform": vk.DescriptorType.UNIFORM_BUFFER,
    "storage": vk.DescriptorType.STORAGE_BUFFER,
    "uniform_dynamic": vk.DescriptorType.UNIFORM_BUFFER_DYNAMIC,
    "storage_dynamic": vk.DescriptorType.STORAGE_BUFFER_DYNAMIC,
}
del _KINDS["acceleration_structure"]


def pipeline_named(script: Script, reader: Reader) -> Pipeline:
    return reader.choice(script.pipelines, "the name of a pipeline")


def _pipeline(script: Script, reader: Reader) -> None:
    kind = reader.keyword("compute", "graphics", "raytracing")
    _fill(script, reader, Pipeline(new_name(reader, script.pipelines), kind, reader.line))


def _derive(script: Script, reader: Reader) -> None:
    name, parent = new_name(reader, script.pipelines), pipeline_named(script, reader.expect("FROM"))
    own = {each: copy.copy(getattr(parent, each)) for each in ("shaders", "colors", "vertices")}
    own |= {each: copy.copy(getattr(parent, each)) for each in ("tables", "libraries", "ray_options")}
    own |= {"groups": {name: dict(each) for name, each in parent.groups.items()}}
    own |= {"state": copy.deepcopy(parent.state), "resolves": []}
    bindings = {place: each for place, each in parent.bindings.items() if each.buffers or each.structure}
    _fill(
        script,
        reader,
        dataclasses.replace(parent, name=name, line=reader.line, bindings=bindings, push_constants=None, **own),
    )


def _fill(script: Script, reader: Reader, pipeline: Pipeline) -> None:
    settings = _RAY_SETTINGS if pipeline.kind == "raytracing" else _SETTINGS
    for _ in reader.block():
        with at_line(reader.line):
            reader.choice(settings, "a statement of a pipeline")(script, reader, pipeline)
    stages = set(pipeline.shaders)
    if stages not in _STAGES[pipeline.kind]:
        raise reader.error(
            f"the {pipeline.kind} pipeline {pipeline.name} has the shaders [{', '.join(sorted(stages))}]"
        )
    if sorted(pipeline.colors) != list(range(len(pipeline.colors))):
        raise reader.error(f"the colour locations of {pipeline.name} have a gap")
    if len(pipeline.resolves) > len(pipeline.colors):
        raise reader.error(f"{pipeline.name} has more resolve targets than colour attachments")
    _size_attachments(pipeline)
    script.pipelines[pipeline.name] = pipeline


def _size_attachments(pipeline: Pipeline) -> None:
    for buffer, level in pipeline.attachments:
        buffer.size = tuple(side << level for side in pipeline.size)
        buffer.resize(math.prod(buffer.size))


def complete_attachments(script: Script) -> None:
    """Once the whole script is read: give the pipelines that bind no colour their default, and compare sizes."""
    pipelines = [each for each in script.pipelines.values() if each.kind == "graphics"]
    unnamed = collections.defaultdict[object, Buffer](lambda: Buffer("framebuffer", element_of("B8G8R8A8_UNORM", {})))
    for pipeline in pipelines:
        if not pipeline.colors:
            pipeline.colors[0] = Target(script.buffers.get("framebuffer") or unnamed[pipeline.size])
            with at_line(pipeline.line):
                _size_attachments(pipeline)
    for pipeline in pipelines:
        for buffer, level in pipeline.attachments:
            if buffer.size != tuple(side << level for side in pipeline.size):
                raise vk.InputError(
                    f"line {pipeline.line}: {pipeline.name} is {pipeline.size[0]}x{pipeline.size[1]}, but shares "
                    f"{buffer.name} with a pipeline of another FRAMEBUFFER_SIZE"
                )


def _attach(script: Script, reader: Reader, pipeline: Pipeline) -> None:
    shader = reader.choice(script.shaders, "the name of a shader")
    entry_point, constants = reader.word() if reader.accept("ENTRY_POINT") else "main", {}
    while reader.accept("SPECIALIZE"):
        id, dtype = reader.integer(), reader.expect("AS").choice({"uint32": "<u4", "int32": "<i4", "float": "<f4"})
        constants[id] = convert([reader.number()], np.dtype(dtype)).tobytes()
    pipeline.shaders[shader.stage] = Attached(shader, entry_point, constants)


def _bind(script: Script, reader: Reader, pipeline: Pipeline) -> None:
    what = reader.keyword("BUFFER", "BUFFER_ARRAY", "SAMPLER", "SAMPLER_ARRAY", "ACCELERATION_STRUCTURE")
    binding = Binding(vk.DescriptorType.SAMPLER)
    if what == "ACCELERATION_STRUCTURE":
        binding = Binding(
            vk.DescriptorType.ACCELERATION_STRUCTURE, structure=parse_rays.top_level_named(script, reader)
        )
    elif what.startswith("SAMPLER"):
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
            pipeline.depth = Target(buffer)
        case "color":
            location = reader.expect("LOCATION").integer(0, 7)
            level = (
                reader.integer(0, min(buffer.mip_levels, MAX_MIP_LEVELS) - 1) if reader.accept("BASE_MIP_LEVEL") else 0
            )
            pipeline.colors[location] = Target(buffer, level)
        case "resolve":
            pipeline.resolves.append(Target(buffer))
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


def _subgroup(script: Script, reader: Reader, pipeline: Pipeline) -> None:
    """Subgroups always have one size, and fill in order, so the switches have nothing to change."""
    reader.choice(script.shaders, "the name of a shader")
    for _ in reader.block():
        if not reader.choice({"FULLY_POPULATED": False, "VARYING_SIZE": False, "REQUIRED_SIZE": True}):
            reader.choice(SWITCH)
        elif (size := reader.word("a size")) not in ("MIN", "MAX", str(WAVE_LANES)):
            raise vk.UnsupportedError(f"subgroups of {size}")


def _optimisation(script: Script, reader: Reader, pipeline: Pipeline) -> None:
    shader, flags = reader.choice(script.shaders, "the name of a shader"), []
    holders = [pipeline.shaders, *pipeline.groups.values()]
    places = [(holder, key) for holder in holders for key, each in holder.items() if each.shader is shader]
    if not places:
        raise reader.error(f"{shader.name} is not attached to {pipeline.name}")
    for _ in reader.block():
        while reader.peek():
            flags.append(reader.word())
    for holder, key in places:
        holder[key] = holder[key]._replace(optimisations=flags)


def _framebuffer_size(script: Script, reader: Reader, pipeline: Pipeline) -> None:
    pipeline.size = reader.integer(1, MAX_SURFACE_SIZE), reader.integer(1, MAX_SURFACE_SIZE)


def _index_data(script: Script, reader: Reader, pipeline: Pipeline) -> None:
    pipeline.indices = buffer = buffer_named(script, reader)
    if [each.dtype.kind in "ui" for each in buffer.element.components] != [True] or buffer.element.size not in (
        1,
        2,
        4,
    ):
        raise reader.error(f"the indices in {buffer.name} must be uint8, uint16 or uint32")


_SETTINGS: dict[str, Callable[[Script, Reader, Pipeline], None]] = {
    "ATTACH": _attach,
    "BIND": _bind,
    "VERTEX_DATA": _vertex_data,
    "INDEX_DATA": _index_data,
    "FRAMEBUFFER_SIZE": _framebuffer_size,
    "SUBGROUP": _subgroup,
    "SHADER_OPTIMIZATION": _optimisation,
    **parse_state.SETTINGS,
}
_RAY_SETTINGS = parse_rays.SETTINGS | {
    name: _SETTINGS[name] for name in ("BIND", "FRAMEBUFFER_SIZE", "SUBGROUP", "SHADER_OPTIMIZATION")
}
STATEMENTS: dict[str, Callable[[Script, Reader], None]] = {"PIPELINE": _pipeline, "DERIVE_PIPELINE": _derive}
