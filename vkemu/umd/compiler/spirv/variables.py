"""Gives each variable its storage. A global one gets it when the entry point first uses it."""

from vkemu.errors import UnsupportedError
from vkemu.hw.spec.layout import round_up
from vkemu.hw.spec.limits import MAX_SCRATCH_WORDS, MAX_SHARED_BYTES
from vkemu.hw.spec.stages import WORKGROUP_STAGES
from vkemu.umd.compiler.builder import Builder
from vkemu.umd.compiler.interface import Resource
from vkemu.umd.compiler.ir import ZERO, Constant
from vkemu.umd.compiler.spirv import built_ins, ray_variables
from vkemu.umd.compiler.spirv.layouts import EXPLICIT, IN_WORDS, PACKED
from vkemu.umd.compiler.spirv.memory import DescriptorPointer, MemoryPointer
from vkemu.umd.compiler.spirv.pointers import CellPointer, Pointer
from vkemu.umd.compiler.spirv.stage_io import StageIo
from vkemu.umd.compiler.spirv.types import Decorations, Type
from vkemu.umd.compiler.stage_limits import MESH_STAGES, check_mesh_workgroup
from vkemu.umd.vk import DescriptorType

# A private variable larger than this goes to scratch memory: soon if it is indexed dynamically, else late.
MOST_WORDS_IN_REGISTERS = {True: 16, False: 512}
_WIDEST_ALIGNMENT = 8


class Variables:
    def __init__(self, builder: Builder) -> None:
        self._builder, self._shader, self.io = builder, builder.shader, StageIo(builder)
        self.shared_layout = PACKED
        self._shared_start = self._shared_top = 0
        self.scratch_top = 0  # Scratch is a stack: a call puts this back when it returns.
        self.zeroes_shared_memory = False

    def private(self, type: Type, *, is_dynamic: bool) -> Pointer:
        if type.words <= MOST_WORDS_IN_REGISTERS[is_dynamic] and not type.holds_query:
            return CellPointer.fresh(self._builder, type)
        first = self.scratch_top
        self.scratch_top += type.words
        self._shader.scratch_words = max(self._shader.scratch_words, self.scratch_top)
        if self._shader.scratch_words > MAX_SCRATCH_WORDS:
            raise UnsupportedError(f"more than {4 * MAX_SCRATCH_WORDS} bytes of private arrays in an invocation")
        return MemoryPointer(type, "scratch", Constant(4 * first), IN_WORDS)

    def allocate(self, name: str, storage: str, type: Type, decorations: Decorations) -> Pointer:
        if storage == "PushConstant":
            self._shader.interface.push_constant_size = round_up(EXPLICIT.extent(type), 4)
            return MemoryPointer(type, "push", ZERO, is_constant=True)
        if storage in ("Uniform", "UniformConstant", "StorageBuffer"):
            return self._resource(name, storage, type, decorations)
        if storage in ("Input", "Output"):
            return self.io.allocate(storage, type, decorations)
        if storage == "Workgroup" and self._shader.stage in WORKGROUP_STAGES:
            return self._shared(type)
        if storage == "TaskPayloadWorkgroupEXT" and self._shader.stage in MESH_STAGES:
            return self._payload(type)
        if pointer := ray_variables.allocate(self._builder, storage, type):
            return pointer
        raise UnsupportedError(f"variables in {storage} storage")

    def _payload(self, type: Type) -> Pointer:
        """It comes before all Workgroup variables. It is packed, whatever offsets the one shader or the other gives."""
        interface = self._shader.interface
        self._shader.shared_bytes = interface.payload_bytes = max(
            interface.payload_bytes, round_up(PACKED.extent(type), 4)
        )
        check_mesh_workgroup(self._shader)
        self._shared_start = self._shared_top = round_up(interface.payload_bytes, _WIDEST_ALIGNMENT)
        return MemoryPointer(type, "shared", ZERO, PACKED)

    def _shared(self, type: Type) -> Pointer:
        """Blocks all start at one place, and alias. Other variables follow one another."""
        self.shared_layout = layout = EXPLICIT if "Block" in type.decorations else PACKED
        start = self._shared_start if layout.explicit else round_up(self._shared_top, type.alignment)
        self._shared_top = max(self._shared_top, start + layout.extent(type))
        self._shader.shared_bytes = round_up(self._shared_top, 4)
        if self._shader.stage in MESH_STAGES:
            check_mesh_workgroup(self._shader)
        if self._shader.shared_bytes > MAX_SHARED_BYTES:
            raise UnsupportedError(f"more than {MAX_SHARED_BYTES} bytes of workgroup memory")
        return MemoryPointer(type, "shared", Constant(start), layout)

    def zero_shared_memory(self) -> None:
        """All the invocations take turns at the words allocated so far, and then meet."""
        b = self._builder
        (offset,) = b.new_variables(1)
        own = b.imul(built_ins.local_index(b), 4)
        b.set(offset, b.iadd(own, self._shared_start) if self._shared_start else own)
        with b.loop(lambda: b.ult(b.get(offset), self._shader.shared_bytes)):
            b.emit("store_shared", b.get(offset), 0)
            b.set(offset, b.iadd(b.get(offset), 4 * built_ins.workgroup_lanes(b)))
        b.emit("barrier")

    def _resource(self, name: str, storage: str, type: Type, decorations: Decorations) -> Pointer:
        element, count = (type.element, type.length) if type.kind == "array" else (type, 1)
        if not (decorations.get("DescriptorSet") and decorations.get("Binding")):
            raise ValueError(f"the resource {name!r} has no set and binding")
        kind = _descriptor_type(storage, element)
        read_only = "NonWritable" in decorations or all(
            "NonWritable" in each for each in element.member_decorations or ({},)
        )
        resources, written = self._shader.interface.resources, kind.name.startswith("STORAGE") and not read_only
        group, binding = decorations["DescriptorSet"][0], decorations["Binding"][0]
        least_bytes = EXPLICIT.extent(element) if element.kind == "struct" else 0
        image = (element.image.name, element.image.texels) if element.image else ("", "")
        resources.append(Resource(name, group, binding, kind, count, written, least_bytes, *image))
        return DescriptorPointer(type, len(resources) - 1)


def _descriptor_type(storage: str, type: Type) -> DescriptorType:
    if type.kind == "struct":
        is_storage = storage == "StorageBuffer" or "BufferBlock" in type.decorations
        return DescriptorType.STORAGE_BUFFER if is_storage else DescriptorType.UNIFORM_BUFFER
    if type.kind == "sampler":
        return DescriptorType.SAMPLER
    if type.kind == "structure":
        return DescriptorType.ACCELERATION_STRUCTURE
    if type.image is None:
        raise ValueError(f"a {type} cannot be a resource")
    if type.image.dimension == "SubpassData":
        return DescriptorType.INPUT_ATTACHMENT
    if type.image.dimension == "Buffer":
        return DescriptorType.STORAGE_TEXEL_BUFFER if type.image.storage else DescriptorType.UNIFORM_TEXEL_BUFFER
    if type.kind == "sampled_image":
        return DescriptorType.COMBINED_IMAGE_SAMPLER
    return DescriptorType.STORAGE_IMAGE if type.image.storage else DescriptorType.SAMPLED_IMAGE
