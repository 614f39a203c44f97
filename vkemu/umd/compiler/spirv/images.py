"""The instructions on images. The hardware takes three coordinates, and an array's layer is always the third."""

from collections.abc import Sequence
from functools import reduce

from vkemu.errors import UnsupportedError
from vkemu.hw.spec.immediates import COMPARE, OFFSET, Texture
from vkemu.umd.compiler.builder import Pair, Scalar, words
from vkemu.umd.compiler.ir import ZERO, Constant
from vkemu.umd.compiler.spirv.arithmetic import dot
from vkemu.umd.compiler.spirv.memory import MemoryPointer
from vkemu.umd.compiler.spirv.module import Op
from vkemu.umd.compiler.spirv.numbers import join_bits, narrow, widen
from vkemu.umd.compiler.spirv.types import Data, ImageTraits
from vkemu.umd.compiler.spirv.values import Handler, Values

# Image operands in the order of their bits, each with the number of ids that it takes. Later ones change nothing here.
_OPERANDS = {"Bias": 1, "Lod": 1, "Grad": 2, "ConstOffset": 1, "Offset": 1, "ConstOffsets": 1, "Sample": 1, "MinLod": 1}
_AXES = {"1D": 1, "Buffer": 1, "2D": 2, "3D": 3}


class _Use:
    """An instruction's image, and its optional operands, which start at `mask_at`."""

    def __init__(self, values: Values, op: Op, image: Data, mask_at: int) -> None:
        if image.type.image is None:
            raise ValueError(f"a {image.type} is not an image")
        self.values, self.b, self.handles = values, values.builder, image.scalars
        self.traits: ImageTraits = image.type.image
        self.axes = _AXES[self.traits.dimension]
        mask, ids = (op.operands[mask_at:] or (0,))[0], list(op.operands[mask_at + 1 :])
        self.options = {
            name: [scalar for _ in range(count) for scalar in self.numbers(ids.pop(0))]
            for bit, (name, count) in enumerate(_OPERANDS.items())
            if mask >> bit & 1
        }
        self.offset = self.options.get("ConstOffset") or self.options.get("Offset")
        if unsupported := self.options.keys() & {"Sample", "MinLod"}:
            raise UnsupportedError(f"the image operand {min(unsupported)}")

    def numbers(self, id: int) -> list[Scalar]:
        type, scalars = self.values.data(id)
        return [
            words(widen(self.b, x, leaf, signed=leaf.kind == "int"))[0]
            for x, leaf in zip(scalars, type.leaves, strict=True)
        ]

    def place(self, coordinates: Sequence[Scalar], unused: Scalar) -> list[Scalar]:
        three = [*coordinates[: self.axes], unused, unused][:3]
        return [*three[:2], coordinates[self.axes]] if self.traits.arrayed else three

    def texel(self, id: int) -> list[Scalar]:
        coordinates = self.numbers(id)
        for axis, step in enumerate(self.offset or ()):
            coordinates[axis] = self.b.iadd(coordinates[axis], step)
        return self.place(coordinates, ZERO)

    def size(self, level: Scalar) -> Sequence[Scalar]:
        return self.b.emit("image_size", self.handles[0], level, results=4)

    def lod_of(self, gradients: Sequence[Scalar]) -> Scalar:
        """From the coordinates' steps in x, then in y."""
        b, sides = self.b, [self.b.i2f(side) for side in self.size(ZERO)[: self.axes]]
        steps = [
            [b.fmul(*pair) for pair in zip(gradients[start : start + self.axes], sides, strict=True)]
            for start in (0, self.axes)
        ]
        return b.fmul(b.log2(reduce(b.fmax, [dot(b, step, step) for step in steps])), 0.5)

    def sample(
        self,
        place: list[Scalar],
        operation: int,
        lod: Scalar,
        reference: Scalar | None,
        offset: Sequence[Scalar] | None,
    ) -> Sequence[Scalar]:
        packed = join_bits(self.b, [self.b.and_(each, 255) for each in offset], 8) if offset else ZERO
        immediate = operation | COMPARE * (reference is not None) | OFFSET * bool(offset)
        return self.b.emit(
            "sample", *self.handles, *place, lod, reference or ZERO, packed, results=4, immediate=immediate
        )


def _result(values: Values, op: Op, color: Sequence[Scalar]) -> list[Scalar]:
    return [narrow(values.builder, x, leaf) for x, leaf in zip(color, values.type(op.type).leaves, strict=False)]


def _sample(values: Values, op: Op) -> list[Scalar]:
    b, compares, gathers = values.builder, "Dref" in op.name, "Gather" in op.name
    use = _Use(values, op, values.data(op.operands[0]), 3 if compares or gathers else 2)
    coordinates, reference = use.numbers(op.operands[1]), use.numbers(op.operands[2])[0] if compares else None
    if "Proj" in op.name:
        divisor = coordinates[use.axes]
        coordinates, reference = (
            [b.fdiv(each, divisor) for each in coordinates],
            reference and b.fdiv(reference, divisor),
        )
    place, options = use.place(coordinates, Constant.of(0.5)), use.options
    if not gathers:
        lod = (
            use.lod_of(options["Grad"])
            if "Grad" in options
            else (options.get("Lod") or options.get("Bias") or [ZERO])[0]
        )
        return _result(
            values,
            op,
            use.sample(place, Texture.BIAS if "Implicit" in op.name else Texture.LOD, lod, reference, use.offset),
        )
    operation = Texture.GATHER_R + (0 if compares else values.constant(op.operands[2]) & 3)
    if offsets := options.get("ConstOffsets"):  # Each result is the first texel of its own gather.
        return _result(
            values, op, [use.sample(place, operation, ZERO, reference, offsets[at : at + 2])[3] for at in (0, 2, 4, 6)]
        )
    return _result(values, op, use.sample(place, operation, ZERO, reference, use.offset))


def _read(values: Values, op: Op) -> list[Scalar]:
    use = _Use(values, op, values.data(op.operands[0]), 2)
    operands = use.handles[0], *use.texel(op.operands[1]), use.options.get("Lod", [ZERO])[0]
    return _result(values, op, use.b.emit("load_image", *operands, results=4, ordered=use.traits.storage))


def _write(values: Values, op: Op) -> None:
    use = _Use(values, op, values.data(op.operands[0]), 3)
    use.b.emit(
        "store_image", use.handles[0], *use.texel(op.operands[1]), *[*use.numbers(op.operands[2]), ZERO, ZERO, ZERO][:4]
    )


def _texel_pointer(values: Values, op: Op) -> None:
    image = values.pointer(op.operands[0])
    use = _Use(values, op, Data(image.type, image.load(values.builder)), 3)
    address = Pair(*use.b.emit("image_address", use.handles[0], *use.texel(op.operands[1]), results=2))
    values.define_pointer(op, MemoryPointer(values.type(op.type).element, "global", address))


def _query_size(values: Values, op: Op) -> list[Scalar]:
    use = _Use(values, op, values.data(op.operands[0]), 2)
    size = use.size(use.numbers(op.operands[1])[0] if op.name == "ImageQuerySizeLod" else ZERO)
    return _result(values, op, size[3:] if op.name == "ImageQueryLevels" else [*size[: use.axes], size[2]])


_SAMPLES = [
    f"ImageSample{proj}{dref}{lod}Lod"
    for proj in ("", "Proj")
    for dref in ("", "Dref")
    for lod in ("Implicit", "Explicit")
]
HANDLERS: dict[str, Handler] = {
    **dict.fromkeys([*_SAMPLES, "ImageGather", "ImageDrefGather"], _sample),
    **dict.fromkeys(["ImageQuerySize", "ImageQuerySizeLod", "ImageQueryLevels"], _query_size),
    "ImageFetch": _read,
    "ImageRead": _read,
    "ImageWrite": _write,
    "ImageTexelPointer": _texel_pointer,
    "Image": lambda values, op: values.data(op.operands[0]).scalars[:1],
}
