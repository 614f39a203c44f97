"""The state of the inspection unit's native taps. Python fills it in for each work item."""

from enum import IntEnum
from typing import Annotated

from vkemu.hw.records.deltas import DeltaCoder
from vkemu.hw.records.draws import Pipeline
from vkemu.hw.records.rays import TraversalKey
from vkemu.hw.records.shader_core import Lanes
from vkemu.hw.records.timing import Reason, Units
from vkemu.hw.spec.compression import BLOCK_TEXELS
from vkemu.hw.spec.layout import I64, U8, U32, Address, Struct
from vkemu.hw.spec.limits import MAX_ATTACHMENTS, MAX_SAMPLES
from vkemu.hw.spec.state import Rectangle

SHADER_MARKS = 1 << 12
KNOWN_USES = 256
MOST_RESULTS = 8  # Of an instruction.


class Map(Struct):
    """Rows of 32-bit counts."""

    cells: Address  # 0 if there is none.
    width: I64
    height: I64


class InstructionCounts(Struct):
    stalls: Annotated[list[I64], len(Reason)]
    pipe: I64
    issued: I64


class ShaderCounts(Struct):
    waves: I64
    lanes: I64
    length: I64
    instructions: Annotated[list[InstructionCounts], 0]


class ShaderUse(Struct):
    """Python has heard that this command runs this shader."""

    timings: Address
    command: I64
    mark: I64


class Pipelines(Struct):
    items: Annotated[list[Pipeline], 0]


class Verdict(IntEnum):
    """Of the tests, in the order in which a sample meets them."""

    UNTESTED = 0
    BOUNDS = 1
    STENCIL = 2
    DEPTH = 3
    PASSED = 4


class TestNotes(Struct):
    """What the depth and stencil tests made of one sample, in each lane."""

    verdicts: Lanes
    depths: Lanes  # These two are as the attachment then holds them.
    stencils: Lanes


class LoggedStep(Struct):
    instruction: U32
    exec_mask: U32
    results: Annotated[list[Lanes], MOST_RESULTS]


class LoggedSteps(Struct):
    items: Annotated[list[LoggedStep], 0]


class Readback(Struct):
    """Where an attachment's pixels go. Either address may be 0."""

    box: Rectangle  # Its corner is a block's.
    texels: Address  # Layers of samples of rows.
    states: Address  # The same, with a byte for each block.


class Taps(Struct):
    real: Units  # What the model's table held before any tap went into it.
    pipelines: Address  # The same for the batch's draws.

    # Calls into Python.
    name_shader: Address  # (): returns the mark of the shader that is about to run.
    open_steps: Address  # (): fill in `steps`.
    wave_ended: Address  # (mark, start, end)
    item_ended: Address  # (item, end)

    overdraw: Map
    hiz: Map
    primitives: I64  # That the item has scanned.
    steps: Map
    has_opened_steps: I64
    traversal: Address
    traversal_key: TraversalKey
    workgroup: Annotated[list[I64], 2]  # Its width and height.
    uses: Annotated[list[ShaderUse], KNOWN_USES]
    shaders: Annotated[list[Address], SHADER_MARKS]  # The `ShaderCounts` of each mark, or 0.

    pictures: Annotated[list[Readback], MAX_ATTACHMENTS]
    block: Annotated[list[U8], 16 * BLOCK_TEXELS]
    coder: DeltaCoder

    pixel: Annotated[list[U32], 2]  # From its region's corner.
    notes: Annotated[list[TestNotes], MAX_SAMPLES]
    log: Address  # `LoggedSteps`, with one more than `log_room` for those that do not fit.
    log_room: I64
    logged: I64
