"""The state of the stages that amplify geometry."""

from typing import Annotated

from vkemu.hw.records.geometry import CHUNK_LOAD, CHUNK_VERTICES, Slice
from vkemu.hw.records.tessellation import Tessellator
from vkemu.hw.spec.immediates import SLOT_COUNT
from vkemu.hw.spec.layout import I64, U8, U16, U32, Address, Struct
from vkemu.hw.spec.limits import WAVE_LANES
from vkemu.hw.spec.packets import SetStages
from vkemu.hw.spec.stages import Stage

RECORDS = CHUNK_VERTICES + WAVE_LANES + 16  # The odd size keeps columns out of each other's sets in the host's cache.
STAGED_SLICES = 4096
STAGED_DRAWS = 1024
RING_WORDS = 1 << 20
TASK_HEADER_WORDS = 4


class Column(Struct):
    words: Annotated[list[U32], RECORDS]


class Records(Struct):
    slots: Annotated[list[Column], SLOT_COUNT]


class SlotList(Struct):
    count: I64
    slots: Annotated[list[U8], SLOT_COUNT]


class Needs(Struct):
    """What a shader's workgroup takes of its core."""

    lanes: I64
    registers: I64
    shared_bytes: I64


class StageUnits(Struct):
    """Those that the pipeline needs; the others are 0."""

    run_first_stage: Address  # `run_control` or `run_tasks`.
    count_tessellated: Address
    tessellate: Address
    run_geometry_shader: Address
    export_primitives: Address


class StageState(Struct):
    """A draw's, until its geometry is done."""

    packet: SetStages
    units: StageUnits
    shaders: Annotated[list[Address], len(Stage)]
    needs: Annotated[list[Needs], len(Stage)]
    groups: Annotated[list[U32], 3]  # Of the draw's tasks, or its meshes.
    last_viewport: I64
    invocations: I64  # These three turn a primitive or a workgroup into a chunk's load.
    primitives_each: I64
    least_weight: I64
    ring_words: I64  # For each patch or task. The first says how many primitives or workgroups it makes.
    members: I64  # How many of those a staged slice has at most.
    vertex_slots: SlotList  # What each stage hands on.
    control_slots: SlotList
    patch_slots: SlotList  # The six levels come last.
    evaluation_slots: SlotList
    exported_slots: SlotList  # These two are what the last stage gives to the rasteriser.
    primitive_slots: SlotList


class Staging(Struct):
    """Draws wait here, in order, until control and task shaders have said how much they make."""

    count: I64
    state_count: I64
    first_stage_count: I64
    ring_used: I64
    next: I64  # How far the distributor has got: a slice, one of its patches or tasks, and a part of what that makes.
    member: I64
    part: I64
    slices: Annotated[list[Slice], STAGED_SLICES]
    first_stages: Annotated[list[U16], STAGED_SLICES]  # The slices that have patches or tasks.
    states: Annotated[list[StageState], STAGED_DRAWS]
    ring: Annotated[list[U32], RING_WORDS]


class StageWork(Struct):
    """A worker's."""

    shader: Address  # The routine that is running, if it is of one of these stages. For the inspection unit.
    output: Slice  # As set-up sees the primitives that come out.
    corners: Annotated[list[U32], CHUNK_VERTICES]  # Three records for each of those.
    owners: Annotated[list[U32], CHUNK_LOAD]  # The record that has each one's own slots.
    places: Annotated[list[U32], RECORDS]  # Where each record is among the vertices that are being exported.
    provoked: Annotated[list[U32], RECORDS]  # For each of those vertices, the owner whose slots it carries.
    patches: Annotated[list[U32], RECORDS]  # For each of the tessellator's points, its patch's record.
    tessellator: Tessellator
    records: Annotated[list[Records], 2]
