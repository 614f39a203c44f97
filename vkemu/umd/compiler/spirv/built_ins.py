"""The built-in inputs that are worked out from the wave's system values."""

from collections.abc import Callable

from vkemu.hw.spec.immediates import System
from vkemu.hw.spec.limits import WAVE_LANES
from vkemu.umd.compiler.builder import Builder, Scalar
from vkemu.umd.compiler.ir import ZERO, Constant
from vkemu.umd.compiler.spirv.pointers import Pointer


def _system(b: Builder, first: System, count: int = 1) -> list[Scalar]:
    return [b.load_system(immediate=first + index) for index in range(count)]


def local_index(b: Builder) -> Scalar:
    return b.iadd(b.imul(*_system(b, System.WAVE), WAVE_LANES), b.lane_index())


def workgroup_lanes(b: Builder) -> int:
    x, y, z = b.shader.interface.workgroup_size
    return x * y * z


def _local_id(b: Builder) -> list[Scalar]:
    rest, parts = local_index(b), list[Scalar]()
    for side in b.shader.interface.workgroup_size:
        quotient = b.udiv(rest, side) if side > 1 else rest
        parts.append(b.isub(rest, b.imul(quotient, side)) if side > 1 else ZERO)
        rest = quotient
    return parts


def _global_id(b: Builder) -> list[Scalar]:
    axes = zip(_system(b, System.GROUP_X, 3), b.shader.interface.workgroup_size, _local_id(b), strict=True)
    return [b.iadd(b.imul(group, side), local) for group, side, local in axes]


def sample_position(b: Builder, sample: Scalar) -> list[Scalar]:
    """From the pixel's top left corner."""
    sixteenths = (b.and_(b.shr(table, b.shl(sample, 2)), 15) for table in _system(b, System.SAMPLE_XS, 2))
    return [b.fmul(b.u2f(each), 1 / 16) for each in sixteenths]


def is_helper(b: Builder) -> Scalar:
    return b.ieq(b.and_(b.shr(*_system(b, System.LIVE), b.lane_index()), 1), 0)


class HelperFlag(Pointer):
    """HelperInvocation is worked out at each load, because demoting changes it."""

    def load(self, builder: Builder) -> list[Scalar]:
        return [is_helper(builder)]


def _mask(bits: int, invert: bool = False) -> Callable[[Builder], list[Scalar]]:
    return lambda b: [b.xor(b.shl(bits, b.lane_index()), -invert), ZERO, ZERO, ZERO]


COMPUTED: dict[str, Callable[[Builder], list[Scalar]]] = {
    "BaseVertex": lambda b: _system(b, System.BASE_VERTEX),
    "BaseInstance": lambda b: _system(b, System.BASE_INSTANCE),
    "DrawIndex": lambda b: _system(b, System.DRAW_INDEX),
    "ViewIndex": lambda b: _system(b, System.VIEW),
    "PatchVertices": lambda b: _system(b, System.PATCH_VERTICES),
    "DeviceIndex": lambda b: [ZERO],
    "SampleId": lambda b: _system(b, System.SAMPLE),
    "SamplePosition": lambda b: sample_position(b, *_system(b, System.SAMPLE)),
    "WorkgroupId": lambda b: _system(b, System.GROUP_X, 3),
    "NumWorkgroups": lambda b: _system(b, System.GROUP_COUNT_X, 3),
    "LocalInvocationId": _local_id,
    "LocalInvocationIndex": lambda b: [local_index(b)],
    "GlobalInvocationId": _global_id,
    "SubgroupId": lambda b: _system(b, System.WAVE),
    "NumSubgroups": lambda b: [Constant(-(-workgroup_lanes(b) // WAVE_LANES))],
    "SubgroupSize": lambda b: [Constant(WAVE_LANES)],
    "SubgroupLocalInvocationId": lambda b: [b.lane_index()],
    "SubgroupEqMask": _mask(1),
    "SubgroupGeMask": _mask(-1),
    "SubgroupGtMask": _mask(-2),
    "SubgroupLtMask": _mask(-1, invert=True),
    "SubgroupLeMask": _mask(-2, invert=True),
}
