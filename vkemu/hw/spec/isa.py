"""The instruction set: one row for each instruction.

A wave has 32 lanes. A vector register `vN` holds 32 bits for each lane, and a scalar register `sN`
32 bits for the whole wave. Registers have no type; booleans are 0 and all ones, and a 64-bit value is
any two registers, low word first. An instruction runs on the scalar unit when its destination is
scalar, and then its sources must be too.

`exec` has a bit for each active lane. Only memory accesses, exports, the ray instructions, `ballot`, `scan`
and `merge` heed it. Every other instruction may write anything to inactive lanes.
"""

from collections.abc import Callable
from typing import Any

import numpy as np

from vkemu.hw.spec import immediates as names
from vkemu.hw.spec.opcode import Lanes, Opcode, Pipe, spell_out

OPCODES: dict[str, Opcode] = {}
BY_NUMBER: dict[int, Opcode] = {}
_LATENCIES = {Pipe.TRANSCENDENTAL: 10, Pipe.WIDE: 20, Pipe.SHARED: 20, Pipe.MEMORY: 40, Pipe.TEXTURE: 120}
_LATENCIES |= {Pipe.TRAVERSAL: _LATENCIES[Pipe.MEMORY], Pipe.MATRIX: 32}
_WIDE_BIT = 0x100


def _declare(number: int, name: str, types: str, pipe: Pipe, summary: str, **extra: Any) -> None:
    sources, results = spell_out(types).split(">")
    assert number not in BY_NUMBER
    latency = _LATENCIES.get(pipe, 5) if results else 1
    OPCODES[name] = BY_NUMBER[number] = Opcode(name, number, sources, results, pipe, latency, summary, **extra)


def _alu(number: int, name: str, types: str, summary: str, meaning: Callable[..., Any], pipe: Pipe = Pipe.ALU) -> None:
    _declare(number, name, types, pipe, summary, meaning=meaning)


def _both(number: int, name: str, types: str, summary: str, meaning: Callable[..., Any], pipe: Pipe = Pipe.ALU) -> None:
    """An instruction, and its twin on 64-bit values."""
    _alu(number, name, types, summary, meaning, pipe)
    wide = types.translate(str.maketrans("fiu", "dlq"))
    _declare(number | _WIDE_BIT, f"{name}64", wide, Pipe.WIDE, summary, meaning=meaning, exact=name != "fma")


def _approximate(number: int, name: str, summary: str, meaning: Callable[..., Any]) -> None:
    _declare(number, name, "f>f", Pipe.TRANSCENDENTAL, summary, meaning=meaning, exact=False)


def _saturate(dtype: str) -> Callable[[Any], Any]:
    limits = np.iinfo(dtype)

    def convert(a: Any) -> Any:
        too_large = a >= limits.max + 1.0
        inside = np.where(too_large | np.isnan(a), 0, np.maximum(a, float(limits.min))).astype(dtype)
        return np.where(too_large, np.array(limits.max, dtype), inside)

    return convert


def _fused_multiply_add(a: Any, b: Any, c: Any) -> Any:
    """The product of floats is exact in float64, and rounding the sum to odd there prevents double rounding."""
    product, addend = a.astype(np.float64) * b, c.astype(np.float64)
    total = product + addend
    part = total - product
    error = (product - (total - part)) + (addend - part)
    nudge = np.isfinite(total) & (error != 0) & (total.view(np.uint64) & 1 == 0)
    return np.where(nudge, np.nextafter(total, np.copysign(np.inf, error)), total)


def _divide(a: Any, b: Any) -> Any:
    b = np.where(b == 0, 1, b).astype(a.dtype)
    return a // b + (((a < 0) != (b < 0)) & (a % b != 0))


def _amount(b: Any) -> Any:
    return b & 8 * b.itemsize - 1


def _each(function: Callable[[int], int]) -> Callable[[Any], Any]:
    return lambda a: np.array([function(each) for each in a.tolist()])


def _to_half(a: Any) -> Any:
    return np.where(np.isnan(a), a.view(np.uint32) >> 16 & 0x8000 | 0x7E00, a.astype(np.float16).view(np.uint16))


_SLOW = Pipe.TRANSCENDENTAL
# fmt: off
_alu(0x01, "mov", "u>u", "a", lambda a: a)
_alu(0x02, "select", "buu>u", "b if a is not zero, else c", lambda a, b, c: np.where(a != 0, b, c))
_both(0x03, "and", "uu>u", "a AND b, bit by bit", np.bitwise_and)
_both(0x04, "or", "uu>u", "a OR b, bit by bit", np.bitwise_or)
_both(0x05, "xor", "uu>u", "a XOR b, bit by bit", np.bitwise_xor)
_both(0x06, "shl", "uu>u", "a << b, with b modulo the width", lambda a, b: a << _amount(b))
_both(0x07, "shr", "uu>u", "a >> b, filling with zeros", lambda a, b: a >> _amount(b))
_both(0x08, "sar", "ii>i", "a >> b, filling with the sign", lambda a, b: a >> _amount(b))
_alu(0x09, "count_bits", "u>u", "how many bits are set", np.bitwise_count)
_alu(0x0A, "lowest_bit", "u>i", "the place of the lowest set bit, or -1", _each(lambda a: (a & -a).bit_length() - 1))
_alu(0x0B, "highest_bit", "u>i", "the place of the highest set bit, or -1", _each(lambda a: a.bit_length() - 1))
_alu(0x0C, "reverse_bits", "u>u", "the bits in the opposite order", _each(lambda a: int(f"{a:032b}"[::-1], 2)))

_both(0x10, "iadd", "uu>u", "a + b", np.add)
_both(0x11, "isub", "uu>u", "a - b", np.subtract)
_both(0x12, "imul", "uu>u", "the low half of a * b", np.multiply)
_both(0x13, "imin", "ii>i", "the lesser, signed", np.minimum)
_both(0x14, "imax", "ii>i", "the greater, signed", np.maximum)
_both(0x15, "umin", "uu>u", "the lesser, unsigned", np.minimum)
_both(0x16, "umax", "uu>u", "the greater, unsigned", np.maximum)
_both(0x17, "udiv", "uu>u", "a / b, unsigned; a if b is 0", _divide, _SLOW)
_both(0x18, "idiv", "ii>i", "a / b towards zero; a if b is 0", _divide, _SLOW)

_both(0x20, "fadd", "ff>f", "a + b", np.add)
_both(0x21, "fsub", "ff>f", "a - b", np.subtract)
_both(0x22, "fmul", "ff>f", "a * b", np.multiply)
_both(0x23, "fma", "fff>f", "a * b + c, rounded once", _fused_multiply_add)
_both(0x24, "fneg", "f>f", "-a", np.negative)
_both(0x25, "fabs", "f>f", "a without its sign", np.abs)
_both(0x26, "fmin", "ff>f", "a if a < b, else b", lambda a, b: np.where(a < b, a, b))
_both(0x27, "fmax", "ff>f", "a if a > b, else b", lambda a, b: np.where(a > b, a, b))
_both(0x28, "floor", "f>f", "round down", np.floor)
_both(0x29, "ceil", "f>f", "round up", np.ceil)
_both(0x2A, "trunc", "f>f", "round towards zero", np.trunc)
_both(0x2B, "round", "f>f", "round to nearest, ties to even", np.rint)

_both(0x30, "fdiv", "ff>f", "a / b", np.divide, _SLOW)
_both(0x31, "sqrt", "f>f", "the square root", np.sqrt, _SLOW)
_approximate(0x32, "exp2", "2 to the power of a", np.exp2)
_approximate(0x33, "log2", "the logarithm to base 2", np.log2)
_approximate(0x34, "sin", "the sine of a radians", np.sin)
_approximate(0x35, "cos", "the cosine of a radians", np.cos)

_both(0x38, "i2f", "i>f", "signed to float", lambda a: a)
_both(0x39, "u2f", "u>f", "unsigned to float", lambda a: a)
_both(0x3A, "f2i", "f>i", "float to signed, saturating; NaN gives 0", lambda a: _saturate(f"i{a.itemsize}")(a))
_both(0x3B, "f2u", "f>u", "float to unsigned, saturating; NaN gives 0", lambda a: _saturate(f"u{a.itemsize}")(a))
_alu(0x3C, "f2h", "f>u", "float to a half in the low 16 bits", _to_half)
_alu(0x3D, "h2f", "u>f", "the half in the low 16 bits to float", lambda a: a.astype(np.uint16).view(np.float16))
_alu(0x3E, "f2d", "f>d", "float to double", lambda a: a, Pipe.WIDE)
_alu(0x3F, "d2f", "d>f", "double to float", lambda a: a, Pipe.WIDE)

_both(0x40, "ieq", "uu>b", "a == b", np.equal)
_both(0x41, "ine", "uu>b", "a != b", np.not_equal)
_both(0x42, "ilt", "ii>b", "a < b, signed", np.less)
_both(0x43, "ile", "ii>b", "a <= b, signed", np.less_equal)
_both(0x44, "ult", "uu>b", "a < b, unsigned", np.less)
_both(0x45, "ule", "uu>b", "a <= b, unsigned", np.less_equal)
_both(0x46, "feq", "ff>b", "a == b; false on NaN", np.equal)
_both(0x47, "fne", "ff>b", "a != b; true on NaN", np.not_equal)
_both(0x48, "flt", "ff>b", "a < b; false on NaN", np.less)
_both(0x49, "fle", "ff>b", "a <= b; false on NaN", np.less_equal)

_VECTOR: dict[str, Any] = {"lanes": Lanes.VECTOR}
_LOAD: dict[str, Any] = {"short": True, "immediates": names.WIDTHS}
_STORE: dict[str, Any] = {"effect": True, "immediates": names.WIDTHS}

_declare(0x50, "merge", "u>u", Pipe.ALU, "copy a to the active lanes; the others keep their value", **_VECTOR)
_declare(0x51, "ballot", "b>u", Pipe.CROSS_LANE, "the mask of the active lanes where a is not zero", lanes=Lanes.SCALAR)
_declare(0x52, "quad_swizzle", "u>u", Pipe.CROSS_LANE, "each lane of a quad reads a from the lane named for it",
         immediates=names.SWIZZLES, **_VECTOR)
_declare(0x53, "read_lane", "uu>u", Pipe.CROSS_LANE, "a, as lane b modulo 32 has it; scalar if b is")
_declare(0x54, "lane_index", ">u", Pipe.CROSS_LANE, "each lane's number", **_VECTOR)
_declare(0x55, "scan", "uu>u", Pipe.CROSS_LANE, "combine a over active lanes; b is the identity",
         immediates=names.SCANS, **_VECTOR)
_declare(0x155, "scan64", "qq>q", Pipe.CROSS_LANE, "the same on 64 bits", immediates=names.SCANS, **_VECTOR)

_declare(0x60, "input", ">u", Pipe.ATTRIBUTE, "read an input slot", immediates=names.SLOTS, **_VECTOR)
_declare(0x61, "export", "u>", Pipe.ATTRIBUTE, "write a to an output slot", immediates=names.SLOTS, effect=True)
_declare(0x62, "discard", ">", Pipe.ATTRIBUTE, "make helpers of the active lanes", effect=True)
_declare(0x63, "load_user", "u>u", Pipe.ALU, "read user data word a; the last word if a is past it")
_declare(0x64, "load_system", ">u", Pipe.ALU, "read a fact about the wave", immediates=names.SYSTEM_VALUES)

_declare(0x70, "jump", "t>", Pipe.BRANCH, "go to a", effect=True)
_declare(0x71, "jump_zero", "ut>", Pipe.BRANCH, "go to b if scalar a is zero", effect=True)
_declare(0x72, "jump_nonzero", "ut>", Pipe.BRANCH, "go to b if scalar a is not zero", effect=True)
_declare(0x73, "end", ">", Pipe.BRANCH, "end the wave", effect=True)
_declare(0x74, "barrier", ">", Pipe.BRANCH, "wait for the workgroup; a fault unless every lane comes", effect=True)
_declare(0x75, "fence", ">", Pipe.CONTROL, "order this wave's accesses as other workgroups see them", effect=True)
_declare(0x76, "wait", ">", Pipe.CONTROL, "wait until at most so many loads of a kind are on their way",
         immediates=names.WAITS, effect=True)

_declare(0x80, "load_buffer", "uu>uuuu", Pipe.MEMORY, "read at byte b of buffer a; zero outside it", **_LOAD)
_declare(0x81, "store_buffer", "uuu>", Pipe.MEMORY, "write c at byte b of buffer a; nothing outside it", **_STORE)
_declare(0x82, "load_global", "uu>uuuu", Pipe.MEMORY, "read at the 64-bit address a, b", **_LOAD)
_declare(0x83, "store_global", "uuu>", Pipe.MEMORY, "write c at the 64-bit address a, b", **_STORE)
_declare(0x84, "load_shared", "u>uuuu", Pipe.SHARED, "read at byte a of the workgroup's memory", **_LOAD)
_declare(0x85, "store_shared", "uu>", Pipe.SHARED, "write b at byte a of the workgroup's memory", **_STORE)
_declare(0x86, "load_scratch", "u>u", Pipe.MEMORY, "read the lane's private word a", **_VECTOR)
_declare(0x87, "store_scratch", "uu>", Pipe.MEMORY, "write b to the lane's private word a", effect=True)
_declare(0x88, "reload", "u>u", Pipe.MEMORY, "read a whole register of either file from private word a")
_declare(0x89, "spill", "uu>", Pipe.MEMORY, "write the whole of b to private word a, whatever the mask", effect=True)
_declare(0x8A, "atomic", "uuqq>q", Pipe.MEMORY, "update the place a, b with c, comparing with d; 32 bits if one result",
         immediates=names.ATOMICS, short=True, effect=True, **_VECTOR)

_declare(0x90, "sample", "uufffffu>uuuu", Pipe.TEXTURE,
         "filter image a with sampler b at c, d, e; f is the level or bias, g the reference, "
         "h three byte offsets or a cube's layer", immediates=names.SAMPLINGS, **_VECTOR)
_declare(0x91, "load_image", "uiiii>uuuu", Pipe.TEXTURE,
         "read texel b, c, d of image a; e is the level, or the sample if there are several", **_VECTOR)
_declare(0x92, "store_image", "uiiiuuuu>", Pipe.TEXTURE,
         "write e, f, g, h to texel b, c of slice d of image a; each sample is a slice", effect=True)
_declare(0x93, "image_address", "uiii>uu", Pipe.TEXTURE, "the address of texel b, c of slice d of image a", **_VECTOR)
_declare(0x94, "image_size", "ui>uuuu", Pipe.TEXTURE,
         "width, height and layers or depth of level b of image a, and its levels or samples", **_VECTOR)
_declare(0x95, "sample_clamped", "uufffffuf>uuuu", Pipe.TEXTURE, "`sample` with a bias; i is the least level of detail",
         immediates=names.CLAMPED_SAMPLINGS, **_VECTOR)
_declare(0x96, "sample_gradient", "uufffffuffffff>uuuu", Pipe.TEXTURE,
         "`sample`, where the coordinates step by i, j, k in x and l, m, n in y; f is the least level of detail",
         immediates=names.GRADIENT_SAMPLINGS, **_VECTOR)
_declare(0x97, "load_attachment", "uiii>uuuu", Pipe.TEXTURE,
         "read sample d of pixel b, c of input attachment a, in the layer being drawn", **_VECTOR)

_declare(0x98, "load_constant", "u>uuuu", Pipe.MEMORY, "read at byte a of the binary's constant data; zero outside it",
         **_LOAD)

_declare(0xA0, "traverse", "u>u", Pipe.TRAVERSAL,
         "take the ray whose record starts at private word a to its next candidate, and give its kind; 0 at the end",
         immediates=names.TRAVERSALS, effect=True, **_VECTOR)
_declare(0xA1, "call", "u>", Pipe.BRANCH, "in each lane, run the shader that record a of its binding table names",
         immediates=names.CALLEES, effect=True)
_declare(0xA2, "load_ray", "u>u", Pipe.MEMORY, "read word a of the record of the ray that it was called for", **_VECTOR)
_declare(0xA3, "store_ray", "uu>", Pipe.MEMORY, "write b to word a of that record", effect=True)
_declare(0xA4, "load_payload", "u>u", Pipe.ALU, "read payload register a", **_VECTOR)
_declare(0xA5, "store_payload", "uu>", Pipe.ALU, "write b to payload register a", effect=True)

_declare(0xB0, "load_record", "uu>u", Pipe.SHARED, "read slot b of record a", immediates=names.SIDES, **_VECTOR)
_declare(0xB1, "store_record", "uuu>", Pipe.SHARED, "write c to slot b of output record a", effect=True)

_declare(0xC0, "matrix_mad", "uuuuuuuuffffffff>ffffffff", Pipe.MATRIX,
         "the 16x16 halves in a to d, times those in e to h, plus the floats in i to p", **_VECTOR)
_declare(0xC1, "transpose_halves", "uuuu>uuuu", Pipe.CROSS_LANE, "transpose the 16x16 halves in a to d", **_VECTOR)
_alu(0xC2, "pack_halves", "uu>u", "the low 16 bits of a, and above them those of b", lambda a, b: a & 0xFFFF | b << 16)
# fmt: on
