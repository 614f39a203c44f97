"""A shader's inputs and outputs. Those that are not in records are read by `input`, or kept in variables to the end."""

from collections.abc import Iterator, Sequence

from vkemu.errors import UnsupportedError
from vkemu.hw.spec.binary import Stage
from vkemu.hw.spec.immediates import Slot
from vkemu.hw.spec.stages import RAY_STAGES
from vkemu.umd.compiler.builder import Builder, Scalar
from vkemu.umd.compiler.spirv.built_ins import COMPUTED, HelperFlag
from vkemu.umd.compiler.spirv.interpolants import InputCell
from vkemu.umd.compiler.spirv.pointers import Cell, CellPointer, Pointer, VariableCell
from vkemu.umd.compiler.spirv.ray_variables import ray_built_in
from vkemu.umd.compiler.spirv.record_io import in_records
from vkemu.umd.compiler.spirv.records import slot_words
from vkemu.umd.compiler.spirv.slots import (
    DISTANCES,
    OF_A_VERTEX,
    PRIMITIVE_ID,
    TARGETS,
    BuiltIns,
    Part,
    built_in_of,
    parts_of,
    run,
)
from vkemu.umd.compiler.spirv.strips import Strips
from vkemu.umd.compiler.spirv.types import Decorations, Type
from vkemu.umd.compiler.stage_limits import check_distances

_BUILT_INS: dict[tuple[Stage, str], BuiltIns] = {
    (Stage.VERTEX, "Input"): {"VertexIndex": [Slot.VERTEX_INDEX], "InstanceIndex": [Slot.INSTANCE_INDEX]},
    (Stage.VERTEX, "Output"): {**OF_A_VERTEX, **TARGETS},
    (Stage.TESSELLATION_CONTROL, "Input"): {"InvocationId": [Slot.INVOCATION], **PRIMITIVE_ID},
    (Stage.TESSELLATION_EVALUATION, "Input"): {"TessCoord": run(Slot.TESS_COORD, 3), **PRIMITIVE_ID},
    (Stage.TESSELLATION_EVALUATION, "Output"): {**OF_A_VERTEX, **TARGETS},
    (Stage.GEOMETRY, "Input"): {"InvocationId": [Slot.INVOCATION], **PRIMITIVE_ID},
    (Stage.GEOMETRY, "Output"): {**OF_A_VERTEX, **TARGETS, **PRIMITIVE_ID},
    (Stage.FRAGMENT, "Input"): {
        "FragCoord": run(Slot.POSITION, 4),
        "FrontFacing": [Slot.FRONT_FACING],
        "PointCoord": run(Slot.POINT_COORD, 2),
        "SampleMask": [Slot.SAMPLE_MASK],
        "ShadingRateKHR": [Slot.SHADING_RATE],
        **TARGETS,
        **PRIMITIVE_ID,
        **DISTANCES,
    },
    (Stage.FRAGMENT, "Output"): {"FragDepth": [Slot.DEPTH], "SampleMask": [Slot.SAMPLE_MASK]},
}


class StageIo:
    def __init__(self, builder: Builder) -> None:
        self._builder, self._stage, self._interface = builder, builder.shader.stage, builder.shader.interface
        self._exports: dict[int, VariableCell] = {}
        self._built_in_outputs: dict[str, list[VariableCell]] = {}
        self._written: dict[
            str, int
        ] = {}  # Of each built-in, how many scalars: gl_PerVertex declares all, used or not.
        self._modes: dict[int, str] = {}  # How each input location is interpolated.
        self.strips = Strips(builder) if self._stage is Stage.GEOMETRY else None

    def allocate(self, storage: str, type: Type, decorations: Decorations) -> Pointer:
        if built_in_of(decorations) == "HelperInvocation":
            return HelperFlag(type)
        if self._stage in RAY_STAGES and (pointer := ray_built_in(self._stage, built_in_of(decorations), type)):
            return pointer
        if pointer := in_records(self._builder, storage, type, decorations, self._written):
            return pointer
        self._builder.spend(len(type.leaves) // 16)
        parts = parts_of(storage, type, decorations)
        return CellPointer(type, [cell for part in parts for cell in self._cells(storage, part)])

    def export_outputs(self) -> None:
        b, interface = self._builder, self._interface
        cells = sorted((self._exports | self._written_built_ins()).items(), key=lambda pair: pair[0])
        interface.built_ins.update(self._written)
        interface.clip_distances, interface.cull_distances = (self._written.get(name, 0) for name in DISTANCES)
        check_distances(interface.clip_distances + interface.cull_distances)

        def outputs() -> Iterator[tuple[int, Scalar]]:
            for slot, cell in cells:
                yield from enumerate(slot_words(b, cell.read(b), cell.type), slot)

        if self.strips:
            self.strips.finish(outputs)
        else:
            for slot, word in outputs():
                b.emit("export", word, immediate=slot)

    def _written_built_ins(self) -> dict[int, VariableCell]:
        """Each up to the last scalar that is stored to, and all of the position."""
        stored = {each.immediate for each in self._builder.shader.instructions() if each.op == "set"}
        exports = dict[int, VariableCell]()
        for name, cells in self._built_in_outputs.items():
            if count := max((count for count, cell in enumerate(cells, 1) if cell.number in stored), default=0):
                self._written[name] = count
            slots = _BUILT_INS[self._stage, "Output"][name]
            exports |= zip(slots, cells if name == "Position" else cells[:count], strict=False)
        return exports

    def _cells(self, storage: str, part: Part) -> Sequence[Cell]:
        interface, side = self._interface, (self._stage, storage)
        if side == (Stage.FRAGMENT, "Input"):
            interface.per_sample |= "Sample" in part.decorations or part.built_in in ("SampleId", "SamplePosition")
            interface.built_ins |= {part.built_in} - {""}
        if part.built_in:
            return self._built_in_cells(storage, part)
        if part.decorations.get("Index", (0,))[0]:
            if side != (Stage.FRAGMENT, "Output"):
                raise UnsupportedError("dual-source blending into more than one target")
            interface.dual_source = True
        is_varying = side not in ((Stage.VERTEX, "Input"), (Stage.FRAGMENT, "Output"))
        part.claim(interface.inputs if storage == "Input" else interface.outputs, is_varying=is_varying)
        if storage == "Input":
            return [self._input(slot, part.type.scalar, part.decorations) for slot in part.slots]
        cells = VariableCell.fresh(self._builder, part.type)
        self._exports |= zip(part.slots, cells, strict=True)
        return cells

    def _built_in_cells(self, storage: str, part: Part) -> Sequence[Cell]:
        b, name, type = self._builder, part.built_in, part.type
        if storage == "Input" and name in COMPUTED:
            with b.at_entry():
                pointer = CellPointer.fresh(b, type)
                pointer.store(b, COMPUTED[name](b))
            return pointer.cells
        slots = part.slots_among(_BUILT_INS.get((self._stage, storage), {}))
        if storage == "Output":
            self._built_in_outputs[name] = VariableCell.fresh(b, type)
            return self._built_in_outputs[name]
        cells = [
            self._input(slot, leaf, part.decorations) if name in DISTANCES else InputCell(slot, leaf)
            for slot, leaf in zip(slots, type.leaves, strict=False)
        ]
        return [*cells, *VariableCell.fresh(b, type)[len(cells) :]]  # A sample mask's further words read as zero.

    def _input(self, slot: int, type: Type, decorations: Decorations) -> InputCell:
        if self._stage is not Stage.FRAGMENT:
            return InputCell(slot, type)
        mode = "perspective"
        if slot < Slot.POSITION:
            is_flat = "Flat" in decorations or "PerPrimitiveEXT" in decorations
            mode = "flat" if is_flat else "no_perspective" if "NoPerspective" in decorations else mode
            if self._modes.setdefault(slot // 4, mode) != mode:
                raise UnsupportedError("components of one location that are interpolated in different ways")
            if mode != "perspective":
                getattr(self._interface, mode).add(slot // 4)
        return InputCell(slot, type, mode, at_centroid="Centroid" in decorations and "Sample" not in decorations)
