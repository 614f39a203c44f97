"""Blends a wave's output into one colour target: `routine(worker, first, lanes)`."""

from vkemu.hw.backend.quads import Quads, attachment_window
from vkemu.hw.jit.lanes import F32, U32, Value
from vkemu.hw.jit.routine import Reference, Routine
from vkemu.hw.memory import texels
from vkemu.hw.records.graphics import Batch, BlendKey, DrawState, Worker
from vkemu.hw.spec.formats import LAYOUTS, FormatLayout, Numeric
from vkemu.hw.spec.state import BlendState, Combine, Factor

_ALPHA = 3


def generate(key: BlendKey) -> str:
    routine = Routine(Worker, int, int)
    worker, first, lanes = routine.arguments
    layout, state = LAYOUTS[key.format], key.state
    surface = Reference(worker.batch, Batch).framebuffer.colors[key.target].surface
    draw = Reference(worker.draw, DrawState)

    def write(old: list[Value], _: Value) -> list[Value]:
        color = [worker.core.outputs[4 * key.target + part].lanes.vector().view(F32) for part in range(4)]
        if state.enable and not layout.is_integer:
            constant = _clamp(layout, [draw.blend_constant[part] for part in range(4)])
            color = _blend(state, _clamp(layout, color), texels.unpack(layout, old), constant)
        new = texels.pack(layout, color)
        for channel in layout.channels:
            if not state.write_mask >> channel.component & 1:
                index, kept = channel.shift // 32, (1 << channel.bits) - 1 << channel.shift % 32
                new[index] = new[index] & ~kept | old[index] & kept
        return new

    window = attachment_window(routine, worker, surface, key.target)
    Quads(routine, worker, first).update(window, surface.width, layout.size, lanes.to(U32), write)
    return routine.finish()


def _clamp(layout: FormatLayout, color: list[Value]) -> list[Value]:
    if layout.is_float:
        return color
    return [component.clamp(-1 if layout.numeric is Numeric.SNORM else 0, 1) for component in color]


def _blend(state: BlendState, source: list[Value], destination: list[Value], constant: list[Value]) -> list[Value]:
    colors = {"SRC": source, "DST": destination, "CONSTANT": constant}
    result = []
    for part, (new, old) in enumerate(zip(source, destination, strict=True)):
        equation = state.alpha if part == _ALPHA else state.color
        if equation.combine in (Combine.MIN, Combine.MAX):
            result.append(new.minimum(old) if equation.combine is Combine.MIN else new.maximum(old))
            continue
        new = _weigh(new, equation.source, part, colors)
        old = _weigh(old, equation.destination, part, colors)
        result.append({Combine.ADD: new + old, Combine.SUBTRACT: new - old}.get(equation.combine, old - new))
    return result


def _weigh(value: Value, factor: Factor, part: int, colors: dict[str, list[Value]]) -> Value:
    if factor is Factor.ZERO:
        return value.match(0)[1]
    if factor is Factor.ONE or (factor is Factor.SRC_ALPHA_SATURATE and part == _ALPHA):
        return value
    if factor is Factor.SRC_ALPHA_SATURATE:
        return value * colors["SRC"][_ALPHA].minimum(1 - colors["DST"][_ALPHA])
    *inverse, which, channel = factor.name.split("_")  # As in ONE_MINUS_SRC_ALPHA.
    weight = colors[which][_ALPHA if channel == "ALPHA" else part]
    return value * (1 - weight if inverse else weight)
