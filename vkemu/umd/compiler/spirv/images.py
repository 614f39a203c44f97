"""The instructions on images. The hardware takes three coordinates, and an array's layer is always the third."""

from collections.abc import Sequence

from vkemu.hw.spec.binary import Stage
from vkemu.hw.spec.immediates import COMPARE, OFFSET, Slot, Texture
from vkemu.umd.compiler.builder import Pair, Scalar, words
from vkemu.umd.compiler.ir import ZERO, Constant
from vkemu.umd.compiler.spirv.memory import MemoryPointer
from vkemu.umd.compiler.spirv.module import Op
from vkemu.umd.compiler.spirv.numbers import join_bits, narrow, widen
from vkemu.umd.compiler.spirv.types import Data, ImageTraits
from vkemu.umd.compiler.spirv.values import Handler, Values

# Image operands in the order of their bits, each with the number of ids that it takes. Later ones change nothing here.
_OPERANDS = {"Bias": 1, "Lod": 1, "Grad": 2, "ConstOffset": 1, "Offset": 1, "ConstOffsets": 1, "Sample": 1, "MinLod": 1}
_AXES = {"1D": 1, "Buffer": 1, "2D": 2, "SubpassData": 2, "3D": 3, "Cube": 3}
_INSTRUCTIONS = {Texture.CLAMPED_BIAS: "sample_clamped", Texture.GRADIENT: "sample_gradient"}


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

    def numbers(self, id: int) -> list[Scalar]:
        type, scalars = self.values.data(id)
        return [
            words(widen(self.b, x, leaf, signed=leaf.kind == "int"))[0]
            for x, leaf in zip(scalars, type.leaves, strict=True)
        ]

    def option(self, name: str) -> Scalar:
        return self.options.get(name, [ZERO])[0]

    def padded(self, parts: Sequence[Scalar], unused: Scalar = ZERO) -> list[Scalar]:
        return [*parts[: self.axes], unused, unused][:3]

    def place(self, coordinates: Sequence[Scalar], unused: Scalar) -> list[Scalar]:
        three = self.padded(coordinates, unused)
        return [*three[:2], coordinates[self.axes]] if self.traits.arrayed and self.axes < 3 else three

    def texel(self, id: int) -> list[Scalar]:
        """Of a cube, the third coordinate counts faces through all its layers."""
        coordinates = self.numbers(id)
        for axis, step in enumerate(self.offset or ()):
            coordinates[axis] = self.b.iadd(coordinates[axis], step)
        return self.place(coordinates, ZERO)

    def texel_in_slice(self, id: int, sample: Scalar) -> list[Scalar]:
        """For the instructions that take each sample as a slice. What is out of range stays so."""
        b, (x, y, layer) = self.b, self.texel(id)
        if not self.traits.multisampled:
            return [x, y, layer]
        *_, layers, samples = self.size(ZERO)
        is_inside = b.and_(b.ult(sample, samples), b.ult(layer, layers))
        return [x, y, b.select(is_inside, b.iadd(b.imul(layer, samples), sample), -1)]

    def size(self, level: Scalar) -> Sequence[Scalar]:
        return self.b.emit("image_size", self.handles[0], level, results=4)

    def sample(
        self,
        coordinates: list[Scalar],
        operation: Texture,
        lod: Scalar = ZERO,
        reference: Scalar | None = None,
        offset: Sequence[Scalar] | None = None,
        more: Sequence[Scalar] = (),
    ) -> Sequence[Scalar]:
        last = join_bits(self.b, [self.b.and_(each, 255) for each in offset], 8) if offset else ZERO
        if self.traits.arrayed and self.axes == 3:
            last = coordinates[3]
        sources = *self.handles, *self.place(coordinates, Constant.of(0.5)), lod, reference or ZERO, last, *more
        immediate = operation | COMPARE * (reference is not None) | OFFSET * bool(offset)
        return self.b.emit(_INSTRUCTIONS.get(operation, "sample"), *sources, results=4, immediate=immediate)


def _result(values: Values, op: Op, color: Sequence[Scalar]) -> list[Scalar]:
    return [narrow(values.builder, x, leaf) for x, leaf in zip(color, values.type(op.type).leaves, strict=False)]


def _sample(values: Values, op: Op) -> list[Scalar]:
    b, compares, gathers = values.builder, "Dref" in op.name, "Gather" in op.name
    use = _Use(values, op, values.data(op.operands[0]), 3 if compares or gathers else 2)
    coordinates, reference = use.numbers(op.operands[1]), use.numbers(op.operands[2])[0] if compares else None
    if "Proj" in op.name:
        divisor = coordinates[use.axes]
        coordinates = [b.fdiv(each, divisor) for each in coordinates]
        reference = reference and b.fdiv(reference, divisor)
    if not gathers:
        operation, lod, more = _level_of_detail(use, "Implicit" in op.name)
        return _result(values, op, use.sample(coordinates, operation, lod, reference, use.offset, more))
    operation = Texture(Texture.GATHER_R + (0 if compares else values.constant(op.operands[2]) & 3))
    if offsets := use.options.get("ConstOffsets"):  # Each result is the first texel of its own gather.
        gathered = [use.sample(coordinates, operation, ZERO, reference, offsets[at : at + 2]) for at in (0, 2, 4, 6)]
        return _result(values, op, [each[3] for each in gathered])
    return _result(values, op, use.sample(coordinates, operation, ZERO, reference, use.offset))


def _level_of_detail(use: _Use, is_implicit: bool) -> tuple[Texture, Scalar, list[Scalar]]:
    """The operation, its source f, and the sources that follow `sample`'s."""
    if gradients := use.options.get("Grad"):
        return Texture.GRADIENT, use.option("MinLod"), use.padded(gradients) + use.padded(gradients[use.axes :])
    if not is_implicit:
        return Texture.LOD, use.option("Lod"), []
    least = use.options.get("MinLod", [])
    return Texture.CLAMPED_BIAS if least else Texture.BIAS, use.option("Bias"), least


def _query_lod(values: Values, op: Op) -> list[Scalar]:
    use = _Use(values, op, values.data(op.operands[0]), 2)
    return _result(values, op, use.sample([*use.numbers(op.operands[1]), ZERO], Texture.QUERY_LOD))


def _read(values: Values, op: Op) -> list[Scalar]:
    use = _Use(values, op, values.data(op.operands[0]), 2)
    b, texel, which = use.b, use.texel(op.operands[1]), use.option("Sample" if use.traits.multisampled else "Lod")
    if use.traits.dimension != "SubpassData":
        loaded = b.emit("load_image", use.handles[0], *texel, which, results=4, ordered=use.traits.storage)
        return _result(values, op, loaded)
    if b.shader.stage is not Stage.FRAGMENT:
        raise ValueError("only a fragment shader has input attachments")
    pixel = [b.iadd(b.f2i(b.input(immediate=Slot.POSITION + axis)), texel[axis]) for axis in (0, 1)]
    return _result(values, op, b.emit("load_attachment", use.handles[0], *pixel, which, results=4))


def _write(values: Values, op: Op) -> None:
    use = _Use(values, op, values.data(op.operands[0]), 3)
    texel, color = use.texel_in_slice(op.operands[1], use.option("Sample")), use.numbers(op.operands[2])
    use.b.emit("store_image", use.handles[0], *texel, *[*color, ZERO, ZERO, ZERO][:4])


def _texel_pointer(values: Values, op: Op) -> None:
    image = values.pointer(op.operands[0])
    use = _Use(values, op, Data(image.type, image.load(values.builder)), 3)
    texel = use.texel_in_slice(op.operands[1], use.numbers(op.operands[2])[0])
    address = Pair(*use.b.emit("image_address", use.handles[0], *texel, results=2))
    values.define_pointer(op, MemoryPointer(values.type(op.type).element, "global", address))


def _query_size(values: Values, op: Op) -> list[Scalar]:
    use = _Use(values, op, values.data(op.operands[0]), 2)
    size = use.size(use.numbers(op.operands[1])[0] if op.name == "ImageQuerySizeLod" else ZERO)
    return _result(values, op, [*size[: use.axes], size[2]] if "Size" in op.name else size[3:])


_SAMPLES = [
    f"ImageSample{proj}{dref}{lod}Lod"
    for proj in ("", "Proj")
    for dref in ("", "Dref")
    for lod in ("Implicit", "Explicit")
]
HANDLERS: dict[str, Handler] = {
    **dict.fromkeys([*_SAMPLES, "ImageGather", "ImageDrefGather"], _sample),
    **dict.fromkeys(["ImageQuerySize", "ImageQuerySizeLod", "ImageQueryLevels", "ImageQuerySamples"], _query_size),
    "ImageQueryLod": _query_lod,
    "ImageFetch": _read,
    "ImageRead": _read,
    "ImageWrite": _write,
    "ImageTexelPointer": _texel_pointer,
    "Image": lambda values, op: values.data(op.operands[0]).scalars[:1],
}
