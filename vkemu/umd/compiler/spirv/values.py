"""Translates the instructions that make types, values and pointers: all but control flow."""

from collections.abc import Mapping

from vkemu.errors import UnsupportedError
from vkemu.hw.spec.isa import LodMode
from vkemu.umd.compiler.builder import Builder
from vkemu.umd.compiler.ir import TRUE, ZERO, Constant, Operand
from vkemu.umd.compiler.spirv import arithmetic, glsl_std
from vkemu.umd.compiler.spirv.module import Module, Op, enumerant
from vkemu.umd.compiler.spirv.pointers import Pointer
from vkemu.umd.compiler.spirv.types import Data, Type
from vkemu.umd.compiler.spirv.variables import Variables, limited

MAX_TYPE_DEPTH = 64
_BIAS, _LOD = 1, 2  # Bits of a sample's image operands.
_IMAGE_OPERANDS = {4: "Grad", 8: "ConstOffset", 16: "Offset", 128: "MinLod"}


class Values:
    """Knows what each id stands for. Malformed operands raise ValueError or LookupError."""

    def __init__(self, module: Module, builder: Builder, specialization: Mapping[int, int]) -> None:
        self.module, self.builder, self.variables = module, builder, Variables(builder)
        self._specialization = specialization
        self._globals: dict[int, Op] = {}
        self.known: dict[int, Type | Data | Pointer] = {}

    def type(self, id: int) -> Type:
        if not isinstance(found := self.known.get(id), Type):
            raise ValueError(f"%{id} is not a type")
        return found

    def data(self, id: int) -> Data:
        if not isinstance(found := self.known.get(id), Data):
            raise ValueError(f"%{id} is not a value")
        return found

    def scalar(self, id: int) -> Operand:
        if len(scalars := self.data(id).scalars) != 1:
            raise ValueError(f"%{id} is not a scalar")
        return scalars[0]

    def pointer(self, id: int) -> Pointer:
        if id in self._globals:
            self._allocate(self._globals.pop(id))
        if not isinstance(found := self.known.get(id), Pointer):
            raise ValueError(f"%{id} is not a pointer")
        return found

    def anything(self, id: int) -> Data | Pointer:
        return self.data(id) if isinstance(self.known.get(id), Data) else self.pointer(id)

    def define(self, op: Op, scalars: list[Operand]) -> None:
        type = self.type(op.type)
        if len(scalars) != type.size:
            raise ValueError(f"it gives {len(scalars)} scalars, but its result type has {type.size}")
        self.known[op.result] = Data(type, scalars)

    def declare(self, op: Op) -> None:
        if op.name.startswith("Type"):
            self.known[op.result] = type = self._make_type(op)
            if type.depth > MAX_TYPE_DEPTH:
                raise UnsupportedError(f"types nested more than {MAX_TYPE_DEPTH} deep")
        elif op.name == "Variable":
            self._globals[op.result] = op
            if len(op.operands) > 1:  # An initialiser runs first, not on the path that happens to use it first.
                self.pointer(op.result)
        elif op.name == "SpecConstantOp":
            self.translate(op._replace(name=enumerant("Op", op.operands[0]).split()[0], operands=op.operands[1:]))
        else:
            self.define(op, self._make_constant(op))

    def _allocate(self, op: Op) -> None:
        type, decorations = self.type(op.type).element, self.module.decorations[op.result, None]
        name = self.module.names.get(op.result) or f"%{op.result}"
        storage = enumerant("StorageClass", op.operands[0])
        self.known[op.result] = pointer = self.variables.allocate(name, storage, type, decorations)
        if len(op.operands) > 1:
            pointer.store(self.builder, self.data(op.operands[1]).scalars)

    def _make_type(self, op: Op) -> Type:
        operands, decorations = op.operands, self.module.decorations[op.result, None]
        match op.name.removeprefix("Type"):
            case "Void" | "Function":
                return Type("void")
            case "Bool" | "Sampler" as name:
                return Type(name.lower())
            case "Int" | "Float" as name if operands[0] == 32:
                return Type("float" if name == "Float" else "int" if operands[1] else "uint")
            case "Vector" | "Matrix" as name:
                element = self.type(operands[0])
                if not 2 <= operands[1] <= 4 or element.depth != (1 if name == "Vector" else 2):
                    raise ValueError(f"there is no {name.lower()} of {operands[1]} {element.kind}s")
                return Type(name.lower(), (element,), operands[1])
            case "Array" | "RuntimeArray":
                length = self.scalar(operands[1]) if op.name == "TypeArray" else ZERO
                if not isinstance(length, Constant):
                    raise ValueError("its length is not a constant")
                return Type("array", (self.type(operands[0]),), length.bits, decorations)
            case "Struct":
                members = tuple(self.module.decorations[op.result, index] for index in range(len(operands)))
                return Type("struct", tuple(map(self.type, operands)), len(operands), decorations, members)
            case "Pointer":
                return Type("pointer", (self.type(operands[1]),))
            case "Image":
                _, dimension, _, arrayed, multisampled, sampled = operands[:6]
                traits = [enumerant("Dim", dimension), "array" * bool(arrayed), "multisampled" * bool(multisampled)]
                if (kind := " ".join(filter(None, [*traits, "storage" * (sampled == 2)]))) != "2D":
                    raise UnsupportedError(f"{kind} images")
                return Type("image")
            case "SampledImage":
                return Type("sampled_image")
        raise UnsupportedError(f"Op{op.name} {' '.join(map(str, operands[:1]))}".rstrip())

    def _make_constant(self, op: Op) -> list[Operand]:
        identifier = self.module.decorations[op.result, None].get("SpecId")
        given = self._specialization.get(identifier[0]) if identifier else None
        match op.name.removeprefix("Spec"):
            case "Constant":
                return [Constant(op.operands[0] if given is None else given)]
            case "ConstantTrue" | "ConstantFalse" as name:
                return [TRUE if (name == "ConstantTrue" if given is None else given) else ZERO]
            case "ConstantComposite":
                limited(self.type(op.type))
                return [scalar for id in op.operands for scalar in self.data(id).scalars]
            case "ConstantNull" | "Undef":
                return [ZERO] * limited(self.type(op.type)).size
        raise UnsupportedError(f"Op{op.name}")

    def translate(self, op: Op) -> None:
        builder, operands = self.builder, op.operands
        builder.precise = "NoContraction" in self.module.decorations.get((op.result, None), ())
        match op.name:
            case "Variable":
                self.known[op.result] = local = self.variables.local(self.type(op.type).element)
                if len(operands) > 1:
                    local.store(builder, self.data(operands[1]).scalars)
            case "Load":
                limited(self.pointer(operands[0]).type)
                self.define(op, self.pointer(operands[0]).load(builder))
            case "Store":
                self.pointer(operands[0]).store(builder, self.data(operands[1]).scalars)
            case "CopyMemory":
                limited(self.pointer(operands[1]).type)
                self.pointer(operands[0]).store(builder, self.pointer(operands[1]).load(builder))
            case "AccessChain" | "InBoundsAccessChain":
                pointer = self.pointer(operands[0])
                for index in operands[1:]:
                    pointer = pointer.step(builder, self.scalar(index))
                self.known[op.result] = pointer
            case "CopyObject":
                self.known[op.result] = self.anything(operands[0])
            case "Undef":
                self.define(op, self._make_constant(op))
            case "ExtInst":
                instruction_set = self.module.instruction_sets.get(operands[0], f"%{operands[0]}")
                if instruction_set == "GLSL.std.450":
                    name = enumerant(instruction_set, operands[1])
                    self._compute(
                        op, f"{instruction_set} {name}", glsl_std.BY_COMPONENT.get(name), glsl_std.WHOLE.get(name), 2
                    )
                elif not instruction_set.startswith("NonSemantic."):
                    raise UnsupportedError(f"the instruction set {instruction_set}")
            case "CompositeExtract" | "CompositeInsert" | "VectorShuffle":
                self.define(op, self._rearrange(op))
            case "ImageSampleImplicitLod" | "ImageSampleExplicitLod":
                self.define(op, self._sample(op))
            case name:
                self._compute(op, f"Op{name}", arithmetic.BY_COMPONENT.get(name), arithmetic.WHOLE.get(name), 0)

    def _compute(
        self,
        op: Op,
        title: str,
        by_component: arithmetic.ByComponent | None,
        whole: arithmetic.Whole | None,
        first: int,
    ) -> None:
        if not (by_component or whole):
            raise UnsupportedError(title)
        operands, size = [self.data(id) for id in op.operands[first:]], limited(self.type(op.type)).size
        if whole:
            self.define(op, whole(self.builder, *operands))
        elif by_component:
            spread = [each.scalars * size if len(each.scalars) == 1 else each.scalars for each in operands]
            self.define(op, [by_component(self.builder, *scalars) for scalars in zip(*spread, strict=True)])

    def _rearrange(self, op: Op) -> list[Operand]:
        first = self.data(op.operands[0])
        if op.name == "VectorShuffle":
            both = first.scalars + self.data(op.operands[1]).scalars
            return [ZERO if index == 0xFFFFFFFF else both[index] for index in op.operands[2:]]
        inserts = op.name == "CompositeInsert"
        whole = self.data(op.operands[inserts])
        type, start = whole.type, 0
        for index in op.operands[1 + inserts :]:
            type, before = type.member(index)
            start += before
        if inserts:
            return whole.scalars[:start] + first.scalars + whole.scalars[start + type.size :]
        return whole.scalars[start : start + type.size]

    def _sample(self, op: Op) -> list[Operand]:
        (image, sampler), (u, v, *_) = self.data(op.operands[0]).scalars, self.data(op.operands[1]).scalars
        mask = op.operands[2] if len(op.operands) > 2 else 0
        if others := [name for bit, name in _IMAGE_OPERANDS.items() if mask & bit]:
            raise UnsupportedError(f"sampling with the {others[0]} operand")
        lod = self.scalar(op.operands[3]) if mask & (_BIAS | _LOD) else ZERO
        mode = LodMode.EXPLICIT if mask & _LOD else LodMode.BIAS
        return self.builder.emit("sample", image, sampler, u, v, lod, results=4, immediate=mode)
