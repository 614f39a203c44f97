"""Subgroup operations, from three instructions: `ballot`, `read_lane` and `scan`. A subgroup is a wave."""

import math
from collections.abc import Callable
from functools import reduce

from vkemu.hw.spec.immediates import Scan
from vkemu.hw.spec.limits import WAVE_LANES
from vkemu.umd.compiler.builder import Builder, Scalar, words
from vkemu.umd.compiler.ir import TRUE, ZERO
from vkemu.umd.compiler.spirv.module import Op
from vkemu.umd.compiler.spirv.numbers import narrow, widen
from vkemu.umd.compiler.spirv.values import Handler, Values

_REDUCE, _INCLUSIVE, _EXCLUSIVE, _CLUSTERED = range(4)
_SCANS = {
    "IAdd": "iadd",
    "IMul": "imul",
    "SMin": "imin",
    "SMax": "imax",
    "UMin": "umin",
    "UMax": "umax",
    "FAdd": "fadd",
    "FMul": "fmul",
    "FMin": "fmin",
    "FMax": "fmax",
    **{f"{kind}{name}": name.lower() for kind in ("Bitwise", "Logical") for name in ("And", "Or", "Xor")},
}


def _first_lane(b: Builder) -> Scalar:
    return b.lowest_bit(b.ballot(TRUE))


def _all(b: Builder, condition: Scalar) -> Scalar:
    return b.ieq(b.ballot(b.xor(condition, TRUE)), 0)


def _all_equal(values: Values, op: Op) -> list[Scalar]:
    b, (type, scalars) = values.builder, values.data(op.operands[1])
    first, equal = _first_lane(b), "feq" if type.scalar.kind == "float" else "ieq"
    widened = [widen(b, x, type.scalar) for x in scalars]
    return [_all(b, reduce(b.and_, [b.operate(equal, x, b.read_lane(x, first)) for x in widened]))]


def _shuffle(source_lane: Callable[..., Scalar]) -> Handler:
    """`source_lane` gets the builder, and the operands after the value."""

    def shuffle(values: Values, op: Op) -> list[Scalar]:
        lane = source_lane(values.builder, *map(values.word, op.operands[2:]))
        return [values.builder.read_lane(x, lane) for x in values.data(op.operands[1]).scalars]

    return shuffle


def _rotated(b: Builder, delta: Scalar, cluster: Scalar | int = WAVE_LANES) -> Scalar:
    lane, mask = b.lane_index(), b.isub(cluster, 1)
    return b.xor(lane, b.and_(b.xor(lane, b.iadd(lane, delta)), mask))


def _identity(operation: str, bits: int) -> float:
    largest = (1 << bits - 1) - 1
    floats = {"fadd": 0.0, "fmul": 1.0, "fmin": math.inf, "fmax": -math.inf}
    return (floats | {"imul": 1, "imin": largest, "imax": ~largest, "umin": -1, "and": -1}).get(operation, 0)


def _scan(values: Values, op: Op) -> list[Scalar]:
    b, operation, group = values.builder, _SCANS[op.name.removeprefix("GroupNonUniform")], op.operands[1]
    type, scalars = values.data(op.operands[2])
    cluster = min(values.constant(op.operands[3]), WAVE_LANES) if group == _CLUSTERED else WAVE_LANES
    immediate = Scan(operation, {_INCLUSIVE: "inclusive", _EXCLUSIVE: "exclusive"}.get(group, str(cluster))).encode()
    identity, results = _identity(operation, type.scalar.bits), []
    for x in scalars:
        x = widen(b, x, type.scalar, signed=operation in ("imin", "imax"))
        if operation in ("fmin", "fmax"):  # A NaN must lose to any number.
            x = b.select(b.fne(x, x), identity, x)
        total = b.scan(x, identity, immediate=immediate)
        results.append(narrow(b, b.read_lane(total, _first_lane(b)) if group == _REDUCE else total, type.scalar))
    return results


def _ballot_bit(b: Builder, ballot: Scalar, lane: Scalar) -> list[Scalar]:
    return [b.and_(b.ine(b.and_(b.shr(ballot, lane), 1), 0), b.ult(lane, WAVE_LANES))]


def _count_ballot(values: Values, op: Op) -> list[Scalar]:
    b, bits = values.builder, values.data(op.operands[2]).scalars[0]
    if op.operands[1] != _REDUCE:
        bits = b.and_(bits, b.isub(b.shl(2 if op.operands[1] == _INCLUSIVE else 1, b.lane_index()), 1))
    return [b.count_bits(bits)]


def _on_first_word(recipe: Callable[..., list[Scalar]]) -> Handler:
    """For operands that are booleans, indices, or ballots, of which a wave uses only the first word."""
    return lambda values, op: recipe(values.builder, *(words(values.data(id).scalars[0])[0] for id in op.operands[1:]))


_OPERATIONS: dict[str, Handler] = {
    "Elect": _on_first_word(lambda b: [b.ieq(b.lane_index(), _first_lane(b))]),
    "All": _on_first_word(lambda b, condition: [_all(b, condition)]),
    "Any": _on_first_word(lambda b, condition: [b.ine(b.ballot(condition), 0)]),
    "AllEqual": _all_equal,
    "Ballot": _on_first_word(lambda b, condition: [b.ballot(condition), ZERO, ZERO, ZERO]),
    "InverseBallot": _on_first_word(lambda b, ballot: _ballot_bit(b, ballot, b.lane_index())),
    "BallotBitExtract": _on_first_word(_ballot_bit),
    "BallotBitCount": _count_ballot,
    "BallotFindLSB": _on_first_word(lambda b, ballot: [b.lowest_bit(ballot)]),
    "BallotFindMSB": _on_first_word(lambda b, ballot: [b.highest_bit(ballot)]),
    "Broadcast": _shuffle(lambda b, lane: lane),
    "BroadcastFirst": _shuffle(_first_lane),
    "Shuffle": _shuffle(lambda b, lane: lane),
    "ShuffleXor": _shuffle(lambda b, mask: b.xor(b.lane_index(), mask)),
    "ShuffleUp": _shuffle(lambda b, delta: b.isub(b.lane_index(), delta)),
    "ShuffleDown": _shuffle(lambda b, delta: b.iadd(b.lane_index(), delta)),
    "RotateKHR": _shuffle(_rotated),
    "QuadBroadcast": _shuffle(lambda b, lane: b.or_(b.and_(b.lane_index(), ~3), lane)),
    "QuadSwap": _shuffle(lambda b, direction: b.xor(b.lane_index(), b.iadd(direction, 1))),
    **dict.fromkeys(_SCANS, _scan),
}
HANDLERS = {f"GroupNonUniform{name}": handler for name, handler in _OPERATIONS.items()}
