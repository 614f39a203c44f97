"""The instruction set: one row for each instruction.

A wave has 32 lanes. A vector register `vN` holds 32 bits for each lane, and a scalar register `sN`
32 bits for the whole wave. Registers have no type; booleans are 0 and all ones. An instruction runs
on the scalar unit when its destination is scalar, and then its sources must be too.

`exec` has a bit for each active lane. Only memory accesses, exports, `ballot` and `merge` heed it.
Every other instruction may write anything to inactive lanes.
"""

from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum, IntEnum
from typing import Any

import numpy as np
from numpy.typing import NDArray

from vkemu.hw.spec.limits import MAX_LOCATIONS


class Pipe(Enum):
    ALU = "alu"
    TRANSCENDENTAL = "transcendental"
    CROSS_LANE = "cross-lane"
    ATTRIBUTE = "attribute"
    MEMORY = "memory"
    TEXTURE = "texture"
    BRANCH = "branch"


class Slot(IntEnum):
    """Inputs and outputs that are not user data. Below these, a slot is 4 * location + component."""

    POSITION = 4 * MAX_LOCATIONS  # Four slots: a vertex's clip position, or a fragment's window position.
    VERTEX_INDEX = POSITION + 4
    INSTANCE_INDEX = POSITION + 5
    FRONT_FACING = POSITION + 6
    DEPTH = POSITION + 7


SLOT_COUNT = Slot.DEPTH + 1


class LodMode(IntEnum):
    """What the last source of `sample` is."""

    BIAS = 0  # Added to the level of detail that the quad's coordinates imply.
    EXPLICIT = 1


@dataclass(frozen=True, eq=False)
class Opcode:
    name: str
    number: int
    sources: str  # A letter for each: f float, i signed, u unsigned or raw bits, b boolean, t branch target.
    results: str
    pipe: Pipe
    latency: int  # Cycles until a dependent instruction can issue; for memory, on a hit.
    summary: str
    meaning: Callable[..., Any] | None = None  # On NumPy arrays of the lettered types.
    immediates: int = 1  # The immediate field is below this.
    exact: bool = True  # Whether the hardware gives `meaning` to the bit.

    def evaluate(self, *sources: NDArray[np.uint32]) -> NDArray[np.uint32]:
        """The result's bits, for arrays of the sources' bits."""
        assert self.meaning
        typed = [bits.view(_DTYPES[letter]) for bits, letter in zip(sources, self.sources, strict=True)]
        with np.errstate(all="ignore"):
            result = np.asarray(self.meaning(*typed))
            if self.results == "b":
                return np.where(result, np.uint32(0xFFFFFFFF), np.uint32(0))
            return result.astype(_DTYPES[self.results]).view(np.uint32)

    def __repr__(self) -> str:
        return self.name


_DTYPES = {"f": np.float32, "i": np.int32, "u": np.uint32, "b": np.uint32}
OPCODES: dict[str, Opcode] = {}
BY_NUMBER: dict[int, Opcode] = {}


def _declare(number: int, name: str, signature: str, pipe: Pipe, latency: int, summary: str, **extra: Any) -> None:
    sources, results = signature.split(">")
    assert number not in BY_NUMBER
    OPCODES[name] = BY_NUMBER[number] = Opcode(name, number, sources, results, pipe, latency, summary, **extra)


def _alu(number: int, name: str, signature: str, summary: str, meaning: Callable[..., Any]) -> None:
    _declare(number, name, signature, Pipe.ALU, 5, summary, meaning=meaning)


def _slow(number: int, name: str, signature: str, summary: str, meaning: Callable[..., Any], **extra: bool) -> None:
    _declare(number, name, signature, Pipe.TRANSCENDENTAL, 10, summary, meaning=meaning, **extra)


def _saturate(low: int, high: int) -> Callable[[Any], Any]:
    return lambda a: np.clip(np.nan_to_num(a.astype(np.float64)), low, high)


def _fused_multiply_add(a: Any, b: Any, c: Any) -> Any:
    """Round once. The product is exact in float64; rounding the sum to odd there prevents double rounding."""
    product, addend = a.astype(np.float64) * b, c.astype(np.float64)
    total = product + addend
    part = total - product
    error = (product - (total - part)) + (addend - part)
    nudge = np.isfinite(total) & (error != 0) & (total.view(np.uint64) & 1 == 0)
    return np.where(nudge, np.nextafter(total, np.copysign(np.inf, error)), total)


def _divisor(b: Any) -> Any:
    return np.where(b == 0, 1, b).astype(np.int64)


_alu(0x01, "mov", "u>u", "a", lambda a: a)
_alu(0x02, "select", "buu>u", "b if a is not zero, else c", lambda a, b, c: np.where(a != 0, b, c))
_alu(0x03, "and", "uu>u", "a & b", np.bitwise_and)
_alu(0x04, "or", "uu>u", "a OR b, bit by bit", np.bitwise_or)
_alu(0x05, "xor", "uu>u", "a ^ b", np.bitwise_xor)
_alu(0x06, "shl", "uu>u", "a << (b & 31)", lambda a, b: a << (b & 31))
_alu(0x07, "shr", "uu>u", "a >> (b & 31), filling with zeros", lambda a, b: a >> (b & 31))
_alu(0x08, "sar", "ii>i", "a >> (b & 31), filling with the sign", lambda a, b: a >> (b & 31))

_alu(0x10, "iadd", "uu>u", "a + b", np.add)
_alu(0x11, "isub", "uu>u", "a - b", np.subtract)
_alu(0x12, "imul", "uu>u", "the low 32 bits of a * b", np.multiply)
_alu(0x13, "imin", "ii>i", "the lesser, signed", np.minimum)
_alu(0x14, "imax", "ii>i", "the greater, signed", np.maximum)
_alu(0x15, "umin", "uu>u", "the lesser, unsigned", np.minimum)
_alu(0x16, "umax", "uu>u", "the greater, unsigned", np.maximum)
_slow(0x17, "udiv", "uu>u", "a / b, unsigned; a if b is 0", lambda a, b: a // _divisor(b))
_slow(0x18, "idiv", "ii>i", "a / b towards zero; a if b is 0", lambda a, b: np.trunc(a / _divisor(b)).astype(np.int64))

_alu(0x20, "fadd", "ff>f", "a + b", np.add)
_alu(0x21, "fsub", "ff>f", "a - b", np.subtract)
_alu(0x22, "fmul", "ff>f", "a * b", np.multiply)
_alu(0x23, "fma", "fff>f", "a * b + c, rounded once", _fused_multiply_add)
_alu(0x24, "fneg", "f>f", "-a", np.negative)
_alu(0x25, "fabs", "f>f", "a without its sign", np.abs)
_alu(0x26, "fmin", "ff>f", "a if a < b, else b", lambda a, b: np.where(a < b, a, b))
_alu(0x27, "fmax", "ff>f", "a if a > b, else b", lambda a, b: np.where(a > b, a, b))
_alu(0x28, "floor", "f>f", "round down", np.floor)
_alu(0x29, "ceil", "f>f", "round up", np.ceil)
_alu(0x2A, "trunc", "f>f", "round towards zero", np.trunc)
_alu(0x2B, "round", "f>f", "round to nearest, ties to even", np.rint)

_slow(0x30, "fdiv", "ff>f", "a / b", np.divide)
_slow(0x31, "sqrt", "f>f", "the square root", np.sqrt)
_slow(0x32, "exp2", "f>f", "2 to the power of a", np.exp2, exact=False)
_slow(0x33, "log2", "f>f", "the logarithm to base 2", np.log2, exact=False)
_slow(0x34, "sin", "f>f", "the sine of a radians", np.sin, exact=False)
_slow(0x35, "cos", "f>f", "the cosine of a radians", np.cos, exact=False)

_alu(0x38, "i2f", "i>f", "signed to float", lambda a: a)
_alu(0x39, "u2f", "u>f", "unsigned to float", lambda a: a)
_alu(0x3A, "f2i", "f>i", "float to signed, saturating; NaN gives 0", _saturate(-(2**31), 2**31 - 1))
_alu(0x3B, "f2u", "f>u", "float to unsigned, saturating; NaN gives 0", _saturate(0, 2**32 - 1))

_alu(0x40, "ieq", "uu>b", "a == b", np.equal)
_alu(0x41, "ine", "uu>b", "a != b", np.not_equal)
_alu(0x42, "ilt", "ii>b", "a < b, signed", np.less)
_alu(0x43, "ile", "ii>b", "a <= b, signed", np.less_equal)
_alu(0x44, "ult", "uu>b", "a < b, unsigned", np.less)
_alu(0x45, "ule", "uu>b", "a <= b, unsigned", np.less_equal)
_alu(0x46, "feq", "ff>b", "a == b; false on NaN", np.equal)
_alu(0x47, "fne", "ff>b", "a != b; true on NaN", np.not_equal)
_alu(0x48, "flt", "ff>b", "a < b; false on NaN", np.less)
_alu(0x49, "fle", "ff>b", "a <= b; false on NaN", np.less_equal)

_declare(0x50, "merge", "u>u", Pipe.ALU, 5, "copy a to the active lanes; the others keep their value")
_declare(0x51, "ballot", "b>u", Pipe.CROSS_LANE, 5, "the mask of the active lanes where a is not zero")
_declare(0x52, "quad_swizzle", "u>u", Pipe.CROSS_LANE, 5, "lane i of a quad reads a from its lane (imm >> 2i) & 3",
         immediates=256)  # fmt: skip

_declare(0x60, "input", ">u", Pipe.ATTRIBUTE, 5, "read input slot imm", immediates=SLOT_COUNT)
_declare(0x61, "export", "u>", Pipe.ATTRIBUTE, 1, "write a to output slot imm", immediates=SLOT_COUNT)
_declare(0x62, "discard", ">", Pipe.ATTRIBUTE, 1, "drop the active lanes' fragments")
_declare(0x63, "load_user", "u>u", Pipe.ALU, 5, "read user data word a; the last word if a is past it")
_declare(
    0x64, "load_buffer", "uu>uuuu", Pipe.MEMORY, 40, "read one to four words at byte b of the buffer with handle a"
)
_declare(0x65, "sample", "uufff>uuuu", Pipe.TEXTURE, 120, "filter image a with sampler b at (c, d); imm says what e is",
         immediates=len(LodMode))  # fmt: skip

_declare(0x70, "jump", "t>", Pipe.BRANCH, 1, "go to a")
_declare(0x71, "jump_zero", "ut>", Pipe.BRANCH, 1, "go to b if scalar a is zero")
_declare(0x72, "jump_nonzero", "ut>", Pipe.BRANCH, 1, "go to b if scalar a is not zero")
_declare(0x73, "end", ">", Pipe.BRANCH, 1, "end the wave")
