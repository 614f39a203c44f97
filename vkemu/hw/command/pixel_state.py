"""Chooses the routines from the rasteriser to the attachments."""

from typing import Any

from vkemu.hw.command.routine_table import find, find_unit
from vkemu.hw.jit.kernel import address_of, at, call, kernel
from vkemu.hw.records.common import RoutineKind, Unit
from vkemu.hw.records.draws import (
    BlendKey,
    DepthPath,
    DrawState,
    InterpolateKey,
    LateKey,
    Pipeline,
    ScanKey,
    SpreadKey,
    Tests,
)
from vkemu.hw.records.graphics import Batch, CommandProcessor
from vkemu.hw.spec.binary import ShaderHeader
from vkemu.hw.spec.formats import TexelFormat
from vkemu.hw.spec.layout import Struct
from vkemu.hw.spec.limits import MAX_COLOR_TARGETS
from vkemu.hw.spec.state import Compare, Logic
from vkemu.hw.surfaces import components_of

_NO_FORMAT: Any = 0  # Kernels read an enum field as a plain number.


class PixelKeys(Struct):
    """A key is zero wherever the state does not matter, so that routines are shared."""

    tests: Tests
    scan: ScanKey
    interpolate: InterpolateKey
    late: LateKey
    blend: BlendKey
    spread: SpreadKey


@kernel
def _format_of(batch: Batch, number: int) -> TexelFormat:
    return batch.attachments[number - 1].surface.format if number else _NO_FORMAT


@kernel
def _bind_blends(processor: CommandProcessor, state: DrawState, key: BlendKey, outputs: int) -> bool:
    """Returns whether they overwrite the whole of every colour attachment."""
    pipeline, overwrites = state.pipeline, True
    for target in range(MAX_COLOR_TARGETS):
        key.format = _format_of(at(processor.batch, Batch), state.subpass.colors[target])
        key.target, key.alpha_to_one, key.state = (
            target,
            state.raster.alpha_to_one,
            processor.registers.blend.targets[target],
        )
        key.state.write_mask &= components_of(key.format) * (outputs >> target & 1)
        if key.format:
            is_plain = not key.state.enable and key.state.logic == Logic.COPY.value
            overwrites &= is_plain and key.state.write_mask == components_of(key.format)
        if key.state.write_mask:
            pipeline.blends[pipeline.blend_count] = find(
                processor.port, RoutineKind.BLEND.value, address_of(key), BlendKey.SIZE
            )
            pipeline.blend_targets[pipeline.blend_count] = target
            pipeline.blend_count += 1
    return overwrites


@kernel
def _choose_tests(batch: Batch, state: DrawState, tests: Tests) -> bool:
    """Leave out those that have no attachment or no effect. Returns whether a failing sample changes the stencil."""
    given, pipeline, depth_format = state.depth_stencil.state, state.pipeline, _format_of(batch, state.subpass.depth)
    if depth_format and (given.write or given.test_bounds or given.compare != Compare.ALWAYS.value):
        tests.depth_format = depth_format
        tests.state.compare, tests.state.write, tests.state.test_bounds = given.compare, given.write, given.test_bounds
    is_float = depth_format == TexelFormat.D32_SFLOAT.value
    # Two steps of a fixed-point format: after rounding, one would not always tell two depths apart.
    pipeline.depth_step = 0.0 if is_float else 2.0**-15 if depth_format == TexelFormat.D16_UNORM.value else 2.0**-23
    on_failure = on_success = 0
    for face in range(2 if state.subpass.stencil else 0):
        actions = given.faces[face]
        on_failure |= actions.on_fail | actions.on_depth_fail
        on_success |= actions.on_pass
        tests.has_stencil |= bool(on_failure or on_success or actions.compare != Compare.ALWAYS.value)
    if tests.has_stencil:
        tests.state.faces = given.faces
    pipeline.writes_aspects = (tests.state.write != 0) | (on_failure | on_success != 0) << 1
    return on_failure != 0


@kernel
def _depth_path(pipeline: Pipeline, tests: Tests, header: ShaderHeader, drops_samples: bool) -> int:
    """Early Z would test a depth that is then replaced, skip a store, or write for a sample that is then dropped."""
    if not tests.depth_format and not tests.has_stencil:
        return DepthPath.NO_TEST.value
    if header.early_tests:
        return DepthPath.EARLY_BY_REQUEST.value
    if header.exports_depth and tests.depth_format:
        return DepthPath.LATE_FOR_DEPTH_EXPORT.value
    if header.writes_memory:
        return DepthPath.LATE_FOR_SIDE_EFFECTS.value
    return DepthPath.LATE_FOR_DISCARD.value if drops_samples and pipeline.writes_aspects else DepthPath.EARLY.value


@kernel
def bind_pixels(processor: CommandProcessor, state: DrawState, keys: PixelKeys, header: ShaderHeader) -> None:
    batch, port, pipeline, raster = at(processor.batch, Batch), processor.port, state.pipeline, state.raster
    scan, late, interpolate, samples = keys.scan, keys.late, keys.interpolate, state.subpass.samples
    late.exports_mask, late.alpha_to_coverage = header.exports_mask, raster.alpha_to_coverage & header.outputs & 1
    drops_samples = (header.discards | late.exports_mask | late.alpha_to_coverage) != 0
    must_see_failures = _choose_tests(batch, state, keys.tests)
    path = pipeline.depth_path = _depth_path(pipeline, keys.tests, header, drops_samples)
    is_late = path >= DepthPath.LATE_FOR_DEPTH_EXPORT.value
    pipeline.counts_late = is_late or (drops_samples and not header.early_tests)
    pipeline.per_sample = samples > 1 and (header.per_sample | raster.per_sample) != 0
    pipeline.is_deferrable = not is_late and not header.writes_memory
    pipeline.is_opaque = (
        _bind_blends(processor, state, keys.blend, header.outputs) and not is_late and not drops_samples
    )

    scan.samples = late.samples = interpolate.samples = samples
    scan.sample_mask, scan.queues = raster.sample_mask & (1 << samples) - 1, pipeline.fragment_shader != 0
    # With only a discard in the way, what HiZ rejects would fail late Z as well.
    may_reject = not is_late or path == DepthPath.LATE_FOR_DISCARD.value
    can_fail = keys.tests.depth_format and keys.tests.state.compare & 5 != 5  # That is less and greater.
    if batch.configuration.hiz and may_reject and can_fail and not must_see_failures:
        scan.hiz, scan.hiz_format = keys.tests.state.compare, keys.tests.depth_format
    pipeline.uses_hiz = scan.hiz
    if is_late:
        late.tests, late.exports_depth = keys.tests, header.exports_depth
    else:
        scan.tests = keys.tests
    pipeline.scan = find(port, RoutineKind.SCAN.value, address_of(scan), ScanKey.SIZE)
    if is_late or late.exports_mask or late.alpha_to_coverage:
        pipeline.late_tests = find(port, RoutineKind.LATE_TESTS.value, address_of(late), LateKey.SIZE)
    interpolate.varyings, interpolate.per_sample, interpolate.for_late_tests = (
        header.varyings,
        pipeline.per_sample,
        is_late,
    )
    if scan.queues:
        is_asked = state.shading_rate.width_bits | state.shading_rate.height_bits | state.shading_rate.combiner
        if bind_coarse := find_unit(processor, Unit.BIND_COARSE.value) if is_asked else 0:
            call(bind_coarse, processor, state, keys, header)
        pipeline.interpolate = find(port, RoutineKind.INTERPOLATE.value, address_of(interpolate), InterpolateKey.SIZE)
