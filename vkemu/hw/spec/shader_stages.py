"""The stages between vertex fetch and the rasteriser: their state, their limits, and the records that join them.

A *record* has every slot, for one vertex, patch or primitive, and is on the chip. A shader reads the stage before's
with `load_record`, and writes its own with `store_record`. Vertex and evaluation shaders `export` instead.

- A control lane is one of a patch's output vertices. It reads vertex i at `vertices0` + i. It writes vertex i at
  `first_output` + i, and the levels and the patch's own outputs at `patch`.
- An evaluation lane is one of the tessellator's points. It reads vertex i at `vertices0` + i, and `patch`.
- A geometry lane is one invocation for a primitive. It reads vertex i at `vertices<i>`. It writes vertex i at
  `first_output` + i, with `cut` not zero if a new strip starts there, and exports their number as `counts.x`.
- A task workgroup leaves its payload at byte 0 of workgroup memory, and `counts` of mesh workgroups in record 512.
- A mesh workgroup finds the payload at the same place. It writes vertex i at i, primitive i with its `indices` at
  256 + i, and `counts` of the two at 512.

Before a shader starts, its levels, `counts` in record 512, and each primitive's `cull` are zero.
"""

from enum import IntEnum

from vkemu.hw.spec.layout import U8, U16, U32, Bits, Struct
from vkemu.hw.spec.stages import Stage

MAX_VIEWPORTS = 16
MAX_PATCH_VERTICES = 32
MAX_TESSELLATION_LEVEL = 64
MAX_GEOMETRY_INVOCATIONS = 32
MAX_GEOMETRY_VERTICES = 256
MAX_MESH_VERTICES = MAX_MESH_PRIMITIVES = 256
MAX_MESH_LANES = 128  # Of a task or a mesh workgroup.
MAX_MESH_GROUP_COUNT = (1 << 16) - 1  # In each dimension, of a draw or of one task workgroup.
MAX_MESH_GROUPS = 1 << 22  # In all three together.
MAX_TASK_PAYLOAD_BYTES = 1 << 14

FIRST_PRIMITIVE_RECORD = MAX_MESH_VERTICES
COUNTS_RECORD = FIRST_PRIMITIVE_RECORD + MAX_MESH_PRIMITIVES

PRE_RASTER_STAGES = (
    Stage.VERTEX,
    Stage.TESSELLATION_CONTROL,
    Stage.TESSELLATION_EVALUATION,
    Stage.GEOMETRY,
    Stage.TASK,
    Stage.MESH,
)
RECORD_STAGES = frozenset(PRE_RASTER_STAGES[1:])


class Domain(IntEnum):
    TRIANGLES = 0
    QUADS = 1
    ISOLINES = 2


class Spacing(IntEnum):
    EQUAL = 0
    FRACTIONAL_EVEN = 1
    FRACTIONAL_ODD = 2


class Tessellation(Struct):
    input_vertices: U8 = 0
    output_vertices: U8 = 0
    domain: Domain = Domain.TRIANGLES
    spacing: Spacing = Spacing.EQUAL
    clockwise: U8 = 0  # With u to the right and v down. The driver turns this round for a lower-left origin.
    point_mode: U8 = 0


class Amplification(Struct):
    """The most that one geometry invocation or one mesh workgroup makes. More is a fault."""

    corners: U8 = 0  # Of each primitive: 1, 2 or 3. A geometry shader's are in strips.
    invocations: U8 = 0  # Geometry only.
    vertices: U16 = 0
    primitives: U16 = 0  # Mesh only.
    payload_bytes: U32 = 0  # What a task workgroup hands on.


class Extras(Struct):
    """What the stages write, beyond what their headers say."""

    patch_outputs: Bits = 0  # The locations of a control shader's `patch` record.
    primitive_outputs: Bits = 0  # Those of a mesh shader's primitives, which also have its layer and viewport.
    viewport: U8 = 0  # The last stage chooses one.
    cull: U8 = 0  # A mesh shader writes `cull`.
