"""The commands that build, copy and measure acceleration structures."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from vkemu.api.acceleration_structure import AccelerationStructure, Contents, level_of
from vkemu.api.accesses import ResourceAccess
from vkemu.api.base import DeviceObject, brief, listed, member
from vkemu.api.buffer import BUFFER_ALIGNMENT, Buffer, BufferRange
from vkemu.api.geometry import Data, Described, Geometry, checked_range
from vkemu.api.hazards.steps import extents_of
from vkemu.api.query_commands import QueryCommands
from vkemu.api.query_pool import QueryPool, QueryState, QueryUse
from vkemu.api.recording import command
from vkemu.errors import ValidationError
from vkemu.hw.spec.builds import STRUCTURE_ALIGNMENT, Extent, SerialHeader, StructureCopy
from vkemu.hw.spec.transfer_packets import CopyStructure
from vkemu.umd.structures import SIZE_QUERIES, build_packet, query_packets
from vkemu.umd.vk import (
    AccelerationStructureType,
    Access,
    BufferUsage,
    BuildAccelerationStructureFlag,
    CopyAccelerationStructureMode,
    PipelineStage,
    QueryType,
)

if TYPE_CHECKING:
    from vkemu.api.device import Device

NO_BUILD_FLAGS = BuildAccelerationStructureFlag(0)
_STAGE = PipelineStage.ACCELERATION_STRUCTURE_BUILD
_READ, _WRITE = Access.ACCELERATION_STRUCTURE_READ, Access.ACCELERATION_STRUCTURE_WRITE
_GENERIC = AccelerationStructureType.GENERIC


class _Descriptions(DeviceObject):
    """A build's geometries in GPU memory. As one of a recording's objects, it lasts until that has run."""

    def __init__(self, device: Device, described: Described, label: str) -> None:
        super().__init__(device, label)
        self.memory = device._driver.commands.store(b"".join(each.encode() for each in described.geometries))


def checked_build_flags(device: Device, call: str, given: object) -> BuildAccelerationStructureFlag:
    flags = member(call, BuildAccelerationStructureFlag, given)
    if flags.PREFER_FAST_TRACE | flags.PREFER_FAST_BUILD in flags:
        device._report(f"{call}: the flags have both PREFER_FAST_TRACE and PREFER_FAST_BUILD. Choose one.")
    return flags


class StructureCommands(QueryCommands):
    @command(in_pass=False)
    def build_acceleration_structure(
        self,
        structure: AccelerationStructure,
        geometries: Geometry | Sequence[Geometry],
        *,
        scratch: Data,
        flags: BuildAccelerationStructureFlag = NO_BUILD_FLAGS,
        source: AccelerationStructure | None = None,
    ) -> None:
        """With a `source`, which may be `structure` itself, it is an update: the source's tree, with new bounds."""
        call, device = "build_acceleration_structure", self.device
        structure = self._use(call, structure, AccelerationStructure)
        described = Described(device, call, geometries, needs_data=True)
        contents = Contents(described.leaves, described.counts, checked_build_flags(device, call, flags))
        size, scratch_size, reads = described.sizes.size, described.sizes.build_scratch_size, described.reads
        self._check_level(call, structure, level_of(described.leaves), "these geometries")
        if source is not None:
            self._check_update(call, self._use(call, source, AccelerationStructure), contents)
            size, scratch_size = min(size, source.size), described.sizes.update_scratch_size  # It may be compacted.
            is_in_place = source._extent(call) == structure._extent(call)
            if not is_in_place:
                reads = [*reads, source._access(_STAGE, _READ)]
        if structure.size < size:
            device._report(
                f"{call}: {structure} has {structure.size} bytes, but these geometries need {size}. "
                "Create it with the size that acceleration_structure_sizes gives."
            )
        room, working = self._scratch(call, scratch, scratch_size, "build" if source is None else "update")
        written = structure._access(_STAGE, _WRITE if source is None or not is_in_place else _READ | _WRITE)
        self._check_apart(call, written, [working, *reads])
        self._check_apart(call, working, reads)
        stored = _Descriptions(device, described, structure.label)
        self._used.update((stored, *(each.resource for each in reads)))
        self._accesses = (*dict.fromkeys(reads), written, working)
        structure._contents.add(contents)
        self._encoder.emit(
            build_packet(
                described.leaves,
                described.geometries,
                stored.memory.address,
                contents.flags,
                destination=structure._extent(call),
                source=source._extent(call) if source else None,
                scratch=room,
            )
        )

    @command(in_pass=False)
    def copy_acceleration_structure(
        self,
        source: AccelerationStructure,
        destination: AccelerationStructure,
        *,
        mode: CopyAccelerationStructureMode = CopyAccelerationStructureMode.CLONE,
    ) -> None:
        """To COMPACT, the destination need only have the size that a query gives."""
        call = "copy_acceleration_structure"
        source, destination = (self._use(call, each, AccelerationStructure) for each in (source, destination))
        mode = member(call, CopyAccelerationStructureMode, mode)
        if mode is mode.COMPACT:
            self._check_built_with(call, source, BuildAccelerationStructureFlag.ALLOW_COMPACTION)
        elif mode is not mode.CLONE:
            raise ValidationError(
                f"{call}: mode must be CLONE or COMPACT, not {brief(mode)}. "
                "Call copy_acceleration_structure_to_memory or copy_memory_to_acceleration_structure."
            )
        elif destination.size < source.size:
            self.device._report(
                f"{call}: {destination} has {destination.size} bytes, and a clone of {source} needs {source.size}. "
                "Enlarge it, or use CopyAccelerationStructureMode.COMPACT."
            )
        self._check_level(call, destination, source._level, str(source))
        accesses = source._access(_STAGE, _READ), destination._access(_STAGE, _WRITE)
        self._copy(call, StructureCopy.PLAIN, source._extent(call), destination._extent(call), *accesses)
        destination._contents |= source._contents or {None}

    @command(in_pass=False)
    def copy_acceleration_structure_to_memory(self, source: AccelerationStructure, destination: Data) -> None:
        """Serialise it. A query gives the size that this takes."""
        call = "copy_acceleration_structure_to_memory"
        read = self._use(call, source, AccelerationStructure)._access(_STAGE, _READ)
        extent, written = self._serialised(call, destination, Access.TRANSFER_WRITE)
        self._copy(call, StructureCopy.SERIALISE, source._extent(call), extent, read, written)

    @command(in_pass=False)
    def copy_memory_to_acceleration_structure(self, source: Data, destination: AccelerationStructure) -> None:
        """Deserialise. A top-level structure's instances get the addresses that are listed after the header."""
        call = "copy_memory_to_acceleration_structure"
        written = self._use(call, destination, AccelerationStructure)._access(_STAGE, _WRITE)
        extent, read = self._serialised(call, source, Access.TRANSFER_READ)
        self._copy(call, StructureCopy.DESERIALISE, extent, destination._extent(call), read, written)
        destination._contents.add(None)

    @command(in_pass=False)
    def write_acceleration_structure_properties(
        self, structures: Sequence[AccelerationStructure], query_pool: QueryPool, first_query: int = 0
    ) -> None:
        """A query for each structure gets its compacted size or its serialised one, as the pool's type says."""
        call = "write_acceleration_structure_properties"
        structures = listed(call, "structures", structures, AccelerationStructure)
        pool = self._use(call, query_pool, QueryPool)
        if pool.type not in SIZE_QUERIES:
            wanted = " or ".join(map(brief, SIZE_QUERIES))
            raise ValidationError(f"{call}: {pool} is of {brief(pool.type)}. Create it with {wanted}.")
        queries = pool._queries(call, first_query, len(structures))
        extents = [self._use(call, each, AccelerationStructure)._extent(call) for each in structures]
        for each in structures if pool.type is QueryType.ACCELERATION_STRUCTURE_COMPACTED_SIZE else ():
            self._check_built_with(call, each, BuildAccelerationStructureFlag.ALLOW_COMPACTION)
        self._query_uses.append(QueryUse(call, pool, queries, (QueryState.RESET,), QueryState.USED))
        self._accesses = tuple(each._access(_STAGE, _READ) for each in structures)
        self._encoder.emit_all(query_packets(pool.type, extents, pool._rows, queries))

    def _copy(
        self,
        call: str,
        mode: StructureCopy,
        source: Extent,
        destination: Extent,
        read: ResourceAccess,
        written: ResourceAccess,
    ) -> None:
        self._check_apart(call, written, [read])
        self._accesses = read, written
        self._encoder.emit(CopyStructure(source=source, destination=destination, mode=mode))

    def _aligned(self, call: str, data: Data, usage: BufferUsage, alignment: int) -> tuple[Buffer, int, range]:
        buffer, address, part = checked_range(self.device, call, data, usage)
        if part.start % alignment:
            self.device._report(f"{call}: the offset {part.start} into {buffer} must be a multiple of {alignment}.")
        self._used.add(buffer)
        return buffer, address, part

    def _scratch(self, call: str, scratch: Data, size: int, purpose: str) -> tuple[Extent, ResourceAccess]:
        buffer, address, part = self._aligned(call, scratch, BufferUsage.STORAGE_BUFFER, BUFFER_ALIGNMENT)
        if len(part) < size:
            self.device._report(
                f"{call}: the scratch in {buffer} has {len(part)} bytes, but this {purpose} needs {size}. "
                f"Give it the {purpose}_scratch_size of acceleration_structure_sizes."
            )
        return Extent(address=address, size=len(part[:size])), ResourceAccess(
            buffer, part[:size], _STAGE, _READ | _WRITE
        )

    def _serialised(self, call: str, data: Data, access: Access) -> tuple[Extent, ResourceAccess]:
        buffer, address, part = self._aligned(call, data, BufferUsage(0), STRUCTURE_ALIGNMENT)
        if len(part) < SerialHeader.SIZE:
            self.device._report(
                f"{call}: {len(part)} bytes of {buffer} cannot hold the header's {SerialHeader.SIZE}. Give it more."
            )
        # Only the GPU knows where the data ends, and with no size given, other data may follow it.
        certain = part[: SerialHeader.SIZE] if isinstance(data, BufferRange) and data.size is None else part
        return Extent(address=address, size=len(part)), ResourceAccess(buffer, certain, _STAGE, access)

    def _check_level(
        self, call: str, structure: AccelerationStructure, level: AccelerationStructureType, contents: str
    ) -> None:
        if _GENERIC is not level is not structure.type is not _GENERIC:
            self.device._report(
                f"{call}: {structure} is of {brief(structure.type)}, which cannot hold {contents}. "
                f"Create it with {brief(level)}."
            )

    def _check_built_with(
        self, call: str, structure: AccelerationStructure, flag: BuildAccelerationStructureFlag
    ) -> None:
        if (known := structure._known_contents) and not any(flag in each.flags for each in known):
            self.device._report(f"{call}: {structure} was built without {brief(flag)}. Add that to its build's flags.")

    def _check_update(self, call: str, source: AccelerationStructure, contents: Contents) -> None:
        report, allow_update = self.device._report, BuildAccelerationStructureFlag.ALLOW_UPDATE
        self._check_built_with(call, source, allow_update)
        known = source._known_contents
        if known and not any(each[:2] == contents[:2] for each in known):
            old, new = (f"{brief(list(each.counts))} {each.leaves.name.lower()}" for each in (min(known), contents))
            report(f"{call}: {source} was built from {old}, so an update cannot have {new}. Leave out `source`.")
        elif known and contents not in known:
            old = brief(next(each.flags for each in sorted(known) if each[:2] == contents[:2]))
            report(f"{call}: {source} was built with {old}, and an update must have the same flags. Give it those.")
        elif allow_update not in contents.flags:
            report(f"{call}: an update needs {brief(allow_update)}. Give it the flags that {source} was built with.")

    def _check_apart(self, call: str, written: ResourceAccess, others: Sequence[ResourceAccess]) -> None:
        for one in extents_of(written):
            for other in (extent for each in others for extent in extents_of(each)):
                if one.memory is other.memory and one.start < other.stop and other.start < one.stop:
                    self.device._report(
                        f"{call}: it writes {one.name}, which overlap {other.name}. Give each its own bytes."
                    )
