"""Sizes that are the same on every profile, because packets and shader binaries depend on them."""

WAVE_LANES = 32
WAVE_QUADS = WAVE_LANES // 4

MAX_SURFACE_SIZE = 16384
MAX_MIP_LEVELS = 15
MAX_COLOR_TARGETS = 8
MAX_VERTEX_BUFFERS = 16
MAX_VERTEX_ATTRIBUTES = 16
MAX_LOCATIONS = 32  # Vectors of four components that pass between two shader stages.
MAX_SHADER_BYTES = 1 << 20
USER_DATA_WORDS = 72
SUBPIXEL_BITS = 8
