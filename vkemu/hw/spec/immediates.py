"""What the immediate field of an instruction can say, and how assembly spells it."""

from enum import IntEnum
from typing import NamedTuple

from vkemu.hw.spec.limits import MAX_DISTANCES, MAX_LOCATIONS
from vkemu.hw.spec.stages import Stage


class Slot(IntEnum):
    """Inputs and outputs that are not user data. Below these, a slot is 4 * location + component."""

    POSITION = 4 * MAX_LOCATIONS  # Four slots: a vertex's clip position, or a fragment's window position.
    VERTEX_INDEX = POSITION + 4
    INSTANCE_INDEX = POSITION + 5
    FRONT_FACING = POSITION + 6
    DEPTH = POSITION + 7
    DISTANCES = POSITION + 8  # Eight slots: clip distances from the first up, and cull distances from the last down.
    POINT_COORD = POSITION + 16  # Two slots.
    CENTROID = POSITION + 18  # Two slots: from where the inputs were interpolated to a covered place, in pixels.
    POINT_SIZE = POSITION + 20
    SAMPLE_MASK = POSITION + 21
    LAYER = POSITION + 22
    LAUNCH_ID = POSITION + 23  # Three slots.
    SHADER_RECORD = POSITION + 26  # Two slots: the address of the record's data. Read them before any `call`.
    PRIMITIVE_ID = POSITION + 28
    VIEWPORT = POSITION + 29
    SHADING_RATE = POSITION + 30
    INVOCATION = POSITION + 31
    TESS_COORD = POSITION + 32  # Three slots.
    PATCH = POSITION + 35  # These three name records, as `shader_stages` says.
    VERTICES = POSITION + 36  # Six slots.
    FIRST_OUTPUT = POSITION + 42
    CUT = POSITION + 43
    OUTER_LEVELS = POSITION + 44  # Four slots.
    INNER_LEVELS = POSITION + 48  # Two slots.
    INDICES = POSITION + 50  # Three slots.
    CULL = POSITION + 53
    COUNTS = POSITION + 54  # Three slots.


SLOT_COUNT = Slot.COUNTS + 3


class System(IntEnum):
    """Scalars that describe the wave."""

    GROUP_X = 0
    GROUP_Y = 1
    GROUP_Z = 2
    GROUP_COUNT_X = 3  # Or the size of a launch of rays.
    GROUP_COUNT_Y = 4
    GROUP_COUNT_Z = 5
    WAVE = 6  # Its number in the workgroup.
    LIVE = 7  # The mask of the lanes that are neither helpers nor discarded.
    VIEW = 8
    BASE_VERTEX = 9
    BASE_INSTANCE = 10
    DRAW_INDEX = 11
    SAMPLE = 12  # The one that is being shaded; 0 if the shader runs once for the pixel.
    SAMPLE_XS = 13  # Four bits for each sample, from the lowest: its place in the pixel, in sixteenths.
    SAMPLE_YS = 14
    PATCH_VERTICES = 15  # Of the patch that the shader reads.


class Side(IntEnum):
    """Whose records `load_record` reads."""

    INPUT = 0
    OUTPUT = 1


class Width(IntEnum):
    """Of a load or a store."""

    WORD = 0
    BYTE = 1
    SHORT = 2


class Space(IntEnum):
    BUFFER = 0
    SHARED = 1
    GLOBAL = 2


class Atomic(IntEnum):
    LOAD = 0
    EXCHANGE = 1
    COMPARE_EXCHANGE = 2
    ADD = 3
    AND = 4
    OR = 5
    XOR = 6
    IMIN = 7
    IMAX = 8
    UMIN = 9
    UMAX = 10


ATOMIC_SPACE_SHIFT = 4
NO_ADDRESS = -1  # What `image_address` gives outside the image. An atomic there does nothing, and gives zero.


class Texture(IntEnum):
    """What the texture unit is to do. Those before LOAD take a sampler, and may have the two flags below."""

    BIAS = 0  # The level of detail is that of the quad's coordinates, plus the source.
    LOD = 1
    GATHER_R = 2
    GATHER_G = 3
    GATHER_B = 4
    GATHER_A = 5
    QUERY_LOD = 6  # Gives the level that would be read, and the level of detail before its clamps.
    CLAMPED_BIAS = 7
    GRADIENT = 8
    LOAD = 9
    STORE = 10
    ADDRESS = 11
    SIZE = 12
    ATTACHMENT = 13  # A load from an input attachment.


TEXTURE_MASK, COMPARE, OFFSET = 15, 16, 32


class Traversal(IntEnum):
    QUERY = 0
    TRACE = 1  # The launch's ray flags and its limit on recursion apply.


class Counter(IntEnum):
    """Loads of one kind return in order, so `wait` need only say how many may still be on their way."""

    MEMORY = 0
    SHARED = 1


MAX_OUTSTANDING = 63
COUNTER_SHIFT = 6
SCAN_OPERATIONS = ("iadd", "imul", "imin", "imax", "umin", "umax", "and", "or", "xor", "fadd", "fmul", "fmin", "fmax")


class Scan(NamedTuple):
    operation: str
    mode: str  # "inclusive", "exclusive", or the number of lanes in a cluster that is reduced.

    @staticmethod
    def decode(immediate: int) -> "Scan":
        return Scan(*SCANS[immediate].split("."))

    def encode(self) -> int:
        return SCAN_OPERATIONS.index(self.operation) << 3 | _SCAN_MODES.index(self.mode)


_SCAN_MODES = ("1", "2", "4", "8", "16", "32", "inclusive", "exclusive")


def _names(kind: type[IntEnum]) -> dict[int, str]:
    return {int(each): each.name.lower() for each in kind}


def _samplings(*operations: Texture) -> dict[int, str]:
    return {
        op | compare | offset: op.name.lower() + (".compare" if compare else "") + (".offset" if offset else "")
        for op in operations
        for compare in (0, COMPARE)
        for offset in (0, OFFSET)
    }


SLOTS = _names(Slot) | {slot: f"location{slot // 4}.{'xyzw'[slot % 4]}" for slot in range(Slot.POSITION)}
SLOTS |= {Slot.POSITION + part: f"position.{letter}" for part, letter in enumerate("xyzw")}
SLOTS |= {Slot.DISTANCES + index: f"distance{index}" for index in range(MAX_DISTANCES)}
SLOTS |= {Slot.VERTICES + index: f"vertices{index}" for index in range(6)}
_VECTORS = {Slot.POINT_COORD: 2, Slot.CENTROID: 2, Slot.LAUNCH_ID: 3, Slot.SHADER_RECORD: 2, Slot.TESS_COORD: 3}
_VECTORS |= {Slot.OUTER_LEVELS: 4, Slot.INNER_LEVELS: 2, Slot.INDICES: 3, Slot.COUNTS: 3}
SLOTS |= {slot + part: f"{slot.name.lower()}.{'xyzw'[part]}" for slot in _VECTORS for part in range(_VECTORS[slot])}
SIDES = _names(Side)
TRAVERSALS = _names(Traversal)
CALLEES = {int(each): each.name.lower() for each in Stage if Stage.RAYGEN < each <= Stage.CALLABLE}
SYSTEM_VALUES, WIDTHS = _names(System), _names(Width)
SWIZZLES = {bits: "lanes:" + "".join(str(bits >> 2 * lane & 3) for lane in range(4)) for bits in range(256)}
SCANS = {Scan(op, mode).encode(): f"{op}.{mode}" for op in SCAN_OPERATIONS for mode in _SCAN_MODES}
ATOMICS = {space << ATOMIC_SPACE_SHIFT | op: f"{space.name}.{op.name}".lower() for space in Space for op in Atomic}
SAMPLINGS = _samplings(*list(Texture)[: Texture.CLAMPED_BIAS])
CLAMPED_SAMPLINGS, GRADIENT_SAMPLINGS = _samplings(Texture.CLAMPED_BIAS), _samplings(Texture.GRADIENT)
WAITS = {
    each << COUNTER_SHIFT | left: f"{each.name.lower()}:{left}"
    for each in Counter
    for left in range(MAX_OUTSTANDING + 1)
}
