"""Each family's decoder is a unit, `decode(decoder, block, format)`, compiled when an image first needs it."""

from vkemu.hw.jit.kernel import unit_ir
from vkemu.hw.records.shader_core import BlockFamily, DecoderKey
from vkemu.hw.shader.blocks.bc1_to_5 import decode_bc1_to_5
from vkemu.hw.shader.blocks.bc6h import decode_bc6h
from vkemu.hw.shader.blocks.bc7 import decode_bc7

_DECODERS = {BlockFamily.BC1_TO_5: decode_bc1_to_5, BlockFamily.BC6H: decode_bc6h, BlockFamily.BC7: decode_bc7}


def generate(key: DecoderKey) -> str:
    return unit_ir(_DECODERS[key.family])
