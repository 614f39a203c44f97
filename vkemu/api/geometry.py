"""What an acceleration structure is built from. For `acceleration_structure_sizes`, a count will do with no buffer."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from typing import TYPE_CHECKING, Any, TypeAlias

from vkemu.api.accesses import ResourceAccess
from vkemu.api.base import brief, member, switch, usable, whole_number
from vkemu.api.buffer import Buffer, BufferRange
from vkemu.errors import ValidationError
from vkemu.hw.spec import builds
from vkemu.hw.spec.builds import MAX_GEOMETRIES
from vkemu.hw.spec.bvh import MAX_STRUCTURE_BYTES, Leaves
from vkemu.umd.structures import VERTEX_FORMATS, AccelerationStructureSizes, sizes_for
from vkemu.umd.vk import Access, BufferUsage, Format, GeometryFlag, IndexType, PipelineStage

if TYPE_CHECKING:
    from vkemu.api.device import Device

Data: TypeAlias = Buffer | BufferRange

_NO_FLAGS = GeometryFlag(0)
_INDEX_SIZES = {IndexType.UINT16: 2, IndexType.UINT32: 4}
_TRANSFORM_BYTES = 48


@dataclass(frozen=True)
class Triangles:
    """`count` is of triangles: by default, all that there are. `first_vertex` is added to each index.

    `transform` holds three rows of four floats, which the build applies to each vertex.
    """

    vertices: Data | None
    _: KW_ONLY
    count: int | None = None
    format: Format = Format.R32G32B32_SFLOAT
    stride: int | None = None
    first_vertex: int = 0
    indices: Data | None = None
    index_type: IndexType = IndexType.UINT32
    transform: Data | None = None
    flags: GeometryFlag = _NO_FLAGS


@dataclass(frozen=True)
class Boxes:
    """Procedural primitives. Each is six floats: its lowest x, y and z, and then its highest."""

    data: Data | None
    _: KW_ONLY
    count: int | None = None
    stride: int = builds.Box.SIZE
    flags: GeometryFlag = _NO_FLAGS


@dataclass(frozen=True)
class Instances:
    """Records such as `Instance.pack` makes, or with `array_of_pointers` the 64-bit address of each."""

    data: Data | None
    _: KW_ONLY
    count: int | None = None
    array_of_pointers: bool = False
    flags: GeometryFlag = _NO_FLAGS


Geometry: TypeAlias = Triangles | Boxes | Instances
_LEAVES = {Triangles: Leaves.TRIANGLES, Boxes: Leaves.BOXES, Instances: Leaves.INSTANCES}


class Described:
    """Geometries that have been checked: their descriptions for the hardware, and the bytes that it will read."""

    def __init__(self, device: Device, call: str, given: Geometry | Sequence[Geometry], *, needs_data: bool) -> None:
        self._device, self._call, self._needs_data = device, call, needs_data
        geometries: Sequence[Any] = given if isinstance(given, (list, tuple)) else [given]
        self.leaves, self.reads = self._leaves(geometries), list[ResourceAccess]()
        self.geometries: list[builds.Geometry] = []
        for index, each in enumerate(geometries):
            self._call = f"{call}, at geometry {index}"
            self.geometries.append(self._describe(each))
        self.counts = tuple(each.count for each in self.geometries)
        self.sizes: AccelerationStructureSizes = sizes_for(self.leaves, sum(self.counts))
        if self.sizes.size > MAX_STRUCTURE_BYTES:
            raise ValidationError(
                f"{call}: {sum(self.counts)} primitives could take {self.sizes.size} bytes, and a structure holds "
                f"{MAX_STRUCTURE_BYTES}. Share them among several."
            )

    def _leaves(self, geometries: Sequence[object]) -> Leaves:
        call, kinds = self._call, {type(each) for each in geometries}
        whole_number(call, "the number of geometries", len(geometries), 0, MAX_GEOMETRIES)
        if stranger := [each for each in geometries if type(each) not in _LEAVES]:
            raise ValidationError(
                f"{call}: a geometry must be Triangles, Boxes or Instances, not {brief(stranger[0])}."
            )
        if len(kinds) > 1:
            names = " and ".join(sorted(each.__name__ for each in kinds))
            raise ValidationError(f"{call}: one structure cannot hold both {names}. Build one for each kind.")
        if Instances in kinds and len(geometries) > 1:
            raise ValidationError(f"{call}: a top-level structure takes one Instances. Put them all in one buffer.")
        return _LEAVES[kinds.pop()] if kinds else Leaves.TRIANGLES

    def _describe(self, given: Geometry) -> builds.Geometry:
        call = self._call
        if isinstance(given, Triangles):
            described = self._triangles(given)
        elif isinstance(given, Boxes):
            stride = whole_number(call, "stride", given.stride, 1)
            if stride % 8:
                self._device._report(f"{call}: the stride of boxes must be a multiple of 8, not {stride}.")
            address, count = self._array("data", given.data, given.count, builds.Box.SIZE, stride, 8)
            described = builds.Geometry(data=address, stride=stride, count=count)
        else:
            has_pointers = switch(call, "array_of_pointers", given.array_of_pointers)
            stride, alignment = (8, 8) if has_pointers else (builds.Instance.SIZE, 16)
            address, count = self._array("data", given.data, given.count, stride, stride, alignment)
            described = builds.Geometry(data=address, stride=stride, count=count, has_pointers=has_pointers)
        described.is_opaque = GeometryFlag.OPAQUE in member(call, GeometryFlag, given.flags)
        return described

    def _triangles(self, given: Triangles) -> builds.Geometry:
        call = self._call
        if (layout := VERTEX_FORMATS.get(format := member(call, Format, given.format))) is None:
            raise ValidationError(
                f"{call}: {brief(format)} lacks FormatFeature.ACCELERATION_STRUCTURE_VERTEX_BUFFER. "
                "Use one that has it, such as Format.R32G32B32_SFLOAT."
            )
        width, index_size = layout.coordinate_bytes, self._index_size(given)
        size = width * layout.channels
        stride = size if given.stride is None else whole_number(call, "stride", given.stride, 1)
        if stride % width:
            self._device._report(f"{call}: the stride of {brief(format)} must be a multiple of {width}, not {stride}.")
        count = None if given.count is None else whole_number(call, "count", given.count, 0, MAX_STRUCTURE_BYTES // 3)
        indices = transform = 0
        if index_size:
            indices, count = self._array("indices", given.indices, count, 3 * index_size, 3 * index_size, index_size)
        # Which vertices the indices name is known only when the build runs.
        is_open = count is None or (index_size and count and given.vertices is not None)
        skipped = whole_number(call, "first_vertex", given.first_vertex) * stride
        wanted = None if is_open or count is None else 3 * count
        address, vertex_count = self._array("vertices", given.vertices, wanted, size, stride, width, skipped)
        if given.transform is not None:
            transform, _ = self._array("transform", given.transform, 1, _TRANSFORM_BYTES, _TRANSFORM_BYTES, 16)
        return builds.Geometry(
            data=address,
            stride=stride,
            count=vertex_count // 3 if count is None else count,
            coordinate=layout.coordinate,
            has_z=layout.channels > 2,
            index_size=index_size,
            vertex_count=vertex_count,
            indices=indices,
            transform=transform,
        )

    def _index_size(self, given: Triangles) -> int:
        index_type = member(self._call, IndexType, given.index_type)
        if given.indices is not None and index_type not in _INDEX_SIZES:
            raise ValidationError(
                f"{self._call}: a build cannot read indices of {brief(index_type)}. Use IndexType.UINT16 or UINT32."
            )
        return 0 if given.indices is None else _INDEX_SIZES[index_type]

    def _array(
        self, name: str, data: Data | None, count: int | None, size: int, stride: int, alignment: int, skipped: int = 0
    ) -> tuple[int, int]:
        """The address and the number of some items of `size` bytes. No count means all that fit."""
        call, report = self._call, self._device._report
        count = None if count is None else whole_number(call, "count", count)
        if data is None:
            if count is None or (count and self._needs_data):
                fix = "Give it a buffer" if self._needs_data else "Give it a buffer, or give a count"
                raise ValidationError(f"{call}: its {name} is None. {fix}.")
            return 0, count
        buffer, address, part = checked_range(
            self._device, call, data, BufferUsage.ACCELERATION_STRUCTURE_BUILD_INPUT_READ_ONLY
        )
        if part.start % alignment:
            report(f"{call}: the offset {part.start} of its {name} in {buffer} must be a multiple of {alignment}.")
        fitting = min(max((len(part) - skipped - size) // stride + 1, 0), 0xFFFFFFFF)
        count = fitting if count is None else count
        end = skipped + (count - 1) * stride + size if count else 0
        if count > fitting or skipped > len(part):
            report(
                f"{call}: it needs {max(end, skipped)} bytes of {name}, but has {len(part)} in {buffer}. "
                "Use fewer, or give it more."
            )
        stage = PipelineStage.ACCELERATION_STRUCTURE_BUILD
        self.reads.append(ResourceAccess(buffer, part[skipped:end], stage, Access.SHADER_STORAGE_READ))
        return address + min(skipped, len(part)), count


def checked_range(device: Device, call: str, data: object, usage: BufferUsage) -> tuple[Buffer, int, range]:
    """Of a buffer or a BufferRange: the buffer, the range's address, and its bytes."""
    given, offset, size = data if isinstance(data, BufferRange) else (data, 0, None)
    buffer = usable(device, call, given, Buffer)
    address, size = buffer._range(call, usage, offset, size)
    return buffer, address, range(offset, offset + size)
