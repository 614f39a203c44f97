"""What a barrier's stage and access masks stand for, as plain integers with every shorthand spelled out."""

from functools import cache

from vkemu.umd.vk import Access, PipelineStage


def _stages(names: str) -> list[int]:
    return [int(PipelineStage[name]) for name in names.split()]


def _accesses(names: str) -> int:
    return sum(Access[name] for name in names.split())


_VERTEX_SHADERS = "VERTEX_SHADER TESSELLATION_CONTROL_SHADER TESSELLATION_EVALUATION_SHADER GEOMETRY_SHADER"
_MESH_SHADERS = "TASK_SHADER MESH_SHADER"
_PIXELS = (
    "FRAGMENT_SHADING_RATE_ATTACHMENT EARLY_FRAGMENT_TESTS FRAGMENT_SHADER LATE_FRAGMENT_TESTS COLOR_ATTACHMENT_OUTPUT"
)
_DRAWS = (
    f"DRAW_INDIRECT INDEX_INPUT VERTEX_ATTRIBUTE_INPUT {_VERTEX_SHADERS} {_PIXELS}",
    f"DRAW_INDIRECT {_MESH_SHADERS} {_PIXELS}",
)
_TRANSFERS = "COPY RESOLVE BLIT CLEAR"
_LAUNCHES = "DRAW_INDIRECT COMPUTE_SHADER", "DRAW_INDIRECT RAY_TRACING_SHADER"
# Each kind of command's stages, in their logical order.
_PIPELINES = [
    _stages(f"TOP_OF_PIPE {middle} BOTTOM_OF_PIPE")
    for middle in (*_DRAWS, *_LAUNCHES, "CONDITIONAL_RENDERING", "ACCELERATION_STRUCTURE_BUILD", *_TRANSFERS.split())
]
_STAGE_SHORTHANDS = {
    PipelineStage.VERTEX_INPUT: sum(_stages("INDEX_INPUT VERTEX_ATTRIBUTE_INPUT")),
    PipelineStage.PRE_RASTERIZATION_SHADERS: sum(_stages(f"{_VERTEX_SHADERS} {_MESH_SHADERS}")),
    PipelineStage.ALL_TRANSFER: sum(_stages(_TRANSFERS)),
    PipelineStage.ALL_GRAPHICS: sum(set(_stages(" ".join([*_DRAWS, "CONDITIONAL_RENDERING"])))),
    PipelineStage.ALL_COMMANDS: sum({stage for pipeline in _PIPELINES for stage in pipeline}),
}
_ACCESS_SHORTHANDS = {
    Access.SHADER_READ: _accesses("SHADER_SAMPLED_READ SHADER_STORAGE_READ"),
    Access.SHADER_WRITE: _accesses("SHADER_STORAGE_WRITE"),
    Access.MEMORY_READ: sum(each for each in Access if str(each.name).endswith("READ")),
    Access.MEMORY_WRITE: sum(each for each in Access if str(each.name).endswith("WRITE")),
}
WRITES = _ACCESS_SHORTHANDS[Access.MEMORY_WRITE]


@cache
def named_stages(mask: PipelineStage) -> int:
    """Only these count for a barrier's accesses."""
    return _spell_out(int(mask), _STAGE_SHORTHANDS)


@cache
def named_accesses(mask: Access) -> int:
    return _spell_out(int(mask), _ACCESS_SHORTHANDS)


@cache
def stages_up_to(mask: PipelineStage) -> int:
    """What a barrier with this source waits for. No stage at all means the top of the pipe."""
    return _reach(named_stages(mask or PipelineStage.TOP_OF_PIPE), _PIPELINES)


@cache
def stages_from(mask: PipelineStage) -> int:
    """What a barrier with this destination holds back. No stage at all means the bottom of the pipe."""
    return _reach(named_stages(mask or PipelineStage.BOTTOM_OF_PIPE), [each[::-1] for each in _PIPELINES])


def _spell_out(mask: int, shorthands: dict[PipelineStage, int] | dict[Access, int]) -> int:
    for shorthand, meaning in shorthands.items():
        mask |= meaning if mask & int(shorthand) else 0
    return mask


def _reach(stages: int, pipelines: list[list[int]]) -> int:
    found = stages
    for pipeline in pipelines:
        last = max((index for index, stage in enumerate(pipeline) if stage & stages), default=-1)
        found |= sum(pipeline[: last + 1])
    return found
