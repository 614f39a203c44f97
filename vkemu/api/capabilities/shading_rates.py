"""What variable-rate shading offers. It is the same on every profile."""

from vkemu.api.capabilities.images import SAMPLE_COUNTS
from vkemu.api.shading_rates import TEXEL_SIZES
from vkemu.hw.spec.limits import MAX_SAMPLES
from vkemu.hw.spec.shading_rates import FRAGMENT_SIZES

_ANY_COUNT = 0xFFFFFFFF  # Vulkan asks for this at 1x1.
_LARGEST = FRAGMENT_SIZES[0]

SHADING_RATE_PROPERTIES = {
    "minFragmentShadingRateAttachmentTexelSize": TEXEL_SIZES[0],
    "maxFragmentShadingRateAttachmentTexelSize": TEXEL_SIZES[-1],
    "maxFragmentShadingRateAttachmentTexelSizeAspectRatio": 1,
    "primitiveFragmentShadingRateWithMultipleViewports": False,
    "layeredShadingRateAttachments": True,
    "fragmentShadingRateNonTrivialCombinerOps": True,
    "maxFragmentSize": _LARGEST,
    "maxFragmentSizeAspectRatio": max(max(size) // min(size) for size in FRAGMENT_SIZES),
    "maxFragmentShadingRateCoverageSamples": _LARGEST[0] * _LARGEST[1] * MAX_SAMPLES,
    "maxFragmentShadingRateRasterizationSamples": MAX_SAMPLES,
    "fragmentShadingRateWithShaderDepthStencilWrites": True,
    "fragmentShadingRateWithSampleMask": True,
    "fragmentShadingRateWithShaderSampleMask": False,
    "fragmentShadingRateWithConservativeRasterization": False,
    "fragmentShadingRateWithFragmentShaderInterlock": False,
    "fragmentShadingRateWithCustomSampleLocations": False,
    "fragmentShadingRateStrictMultiplyCombiner": True,
}


def fragment_shading_rates() -> dict[tuple[int, int], int]:
    return {size: _ANY_COUNT if size == (1, 1) else SAMPLE_COUNTS for size in FRAGMENT_SIZES}
