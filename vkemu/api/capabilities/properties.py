"""The members of Vulkan's limits and property structures. One that is left out is zero."""

import bisect
import hashlib
from typing import Any

from vkemu import __version__
from vkemu.api.binding_table import MAX_RECORD_STRIDE, RECORD_ALIGNMENT
from vkemu.api.buffer import BUFFER_ALIGNMENT
from vkemu.api.capabilities.images import SAMPLE_COUNTS
from vkemu.api.capabilities.shading_rates import SHADING_RATE_PROPERTIES
from vkemu.api.descriptor_layouts import MAX_DESCRIPTOR_COUNT, MAX_PUSH_CONSTANT_BYTES
from vkemu.api.memory import MAP_ALIGNMENT
from vkemu.api.pass_rules import resolve_modes
from vkemu.api.pipeline_state import MAX_STRIDE
from vkemu.api.sync import MAX_VALUE
from vkemu.hw.spec import limits, rays, shader_stages
from vkemu.hw.spec.builds import MAX_GEOMETRIES
from vkemu.hw.spec.bvh import MAX_STRUCTURE_BYTES, Leaves
from vkemu.hw.spec.descriptors import MAX_ANISOTROPY, MAX_LOD_BIAS, MAX_RESOURCE_BYTES
from vkemu.hw.spec.formats import LAYOUTS, TexelFormat
from vkemu.hw.spec.profile import Profile
from vkemu.umd.compiler.interface import MAX_DESCRIPTOR_SETS
from vkemu.umd.structures import sizes_for
from vkemu.umd.vk import ShaderStage, SubgroupFeature

_WORKGROUP_STAGES = ShaderStage.COMPUTE | ShaderStage.TASK | ShaderStage.MESH
SUBGROUP_STAGES = ShaderStage.ALL_GRAPHICS | _WORKGROUP_STAGES
_COMPONENTS = 4 * limits.MAX_LOCATIONS
_WORD = 0xFFFFFFFF
_OFFSETS = -128, 127  # A texel offset is a signed byte.
_FLOAT_BITS = 8  # Filter weights and the like are floats, which keep this many bits even at an image's far edge.
_DESCRIPTORS = "Samplers", "UniformBuffers", "StorageBuffers", "SampledImages", "StorageImages", "InputAttachments"
_DYNAMIC_DESCRIPTORS = 64  # Binding a set copies each of these, so the limit says that they are not free.


def properties(profile: Profile) -> dict[str, Any]:
    """Enums and flags are numbers, arrays and extents are tuples, and UUIDs are bytes."""
    drawing = _drawing() | _tessellation_and_geometry() | _meshes() | SHADING_RATE_PROPERTIES
    return _identity(profile) | _memory(profile) | _descriptors() | _images() | drawing | _shaders() | _rays()


def _uuid(*parts: object) -> bytes:
    return hashlib.sha256(repr(parts).encode()).digest()[:16]


def _version(major: int, minor: int, patch: int) -> int:
    return major << 22 | minor << 12 | patch


def _identity(profile: Profile) -> dict[str, Any]:
    parameters = sorted(profile.parameters().items())
    return {
        "apiVersion": _version(1, 3, 0),
        "driverVersion": _version(*map(int, __version__.split(".")[:3])),
        "deviceType": 1 if profile.unified else 2,  # Integrated or discrete, which is how programs choose memory.
        "deviceName": f"vkemu ({profile.name})",
        "driverName": "vkemu",
        "driverInfo": f"vkemu {__version__}, an emulator: not a conformant implementation",
        "conformanceVersion": (1, 0, 0, 0),  # The least there is: wgpu hides a device that has none.
        "deviceUUID": _uuid("device", parameters),
        "driverUUID": _uuid("driver", __version__),
        "pipelineCacheUUID": _uuid("pipelines", __version__, parameters),
        "timestampComputeAndGraphics": True,
        "timestampPeriod": 1000 / profile.clock_mhz,
        "discreteQueuePriorities": 2,
        "maxTimelineSemaphoreValueDifference": MAX_VALUE >> 1,
    }


def _memory(profile: Profile) -> dict[str, Any]:
    largest = max(profile.heap_bytes)
    return {
        "maxMemoryAllocationCount": _WORD,
        "maxMemoryAllocationSize": largest,
        "maxBufferSize": largest,
        "bufferImageGranularity": 1,
        "minMemoryMapAlignment": MAP_ALIGNMENT,
        "nonCoherentAtomSize": 1,
        "optimalBufferCopyOffsetAlignment": 1,
        "optimalBufferCopyRowPitchAlignment": 1,
        "maxUniformBufferRange": MAX_RESOURCE_BYTES,
        "maxStorageBufferRange": MAX_RESOURCE_BYTES,
        "maxTexelBufferElements": MAX_RESOURCE_BYTES // max(each.size for each in LAYOUTS.values()),
        "minUniformBufferOffsetAlignment": BUFFER_ALIGNMENT,
        "minStorageBufferOffsetAlignment": BUFFER_ALIGNMENT,
        "minTexelBufferOffsetAlignment": BUFFER_ALIGNMENT,
        "storageTexelBufferOffsetAlignmentBytes": BUFFER_ALIGNMENT,
        "uniformTexelBufferOffsetAlignmentBytes": BUFFER_ALIGNMENT,
    }


def _descriptors() -> dict[str, Any]:
    """Descriptors are plain memory, so every kind has the one limit."""
    scopes = [
        f"max{scope}{when}" for scope in ("PerStageDescriptor", "DescriptorSet") for when in ("", "UpdateAfterBind")
    ]
    counts = [
        scope + kind for scope in scopes for kind in (*_DESCRIPTORS, "InlineUniformBlocks", "AccelerationStructures")
    ]
    counts += ["maxPerStageResources", "maxPerStageUpdateAfterBindResources", "maxPerSetDescriptors"]
    counts += ["maxUpdateAfterBindDescriptorsInAllPools", "maxFragmentCombinedOutputResources"]
    counts += ["maxSamplerAllocationCount", "maxInlineUniformBlockSize", "maxInlineUniformTotalSize"]
    dynamic = [f"{scope}{kind}BuffersDynamic" for scope in scopes[2:] for kind in ("Uniform", "Storage")]
    return {
        **dict.fromkeys(counts, MAX_DESCRIPTOR_COUNT),
        **dict.fromkeys(dynamic, _DYNAMIC_DESCRIPTORS),
        "maxBoundDescriptorSets": MAX_DESCRIPTOR_SETS,
        "maxPushConstantsSize": MAX_PUSH_CONSTANT_BYTES,
        "robustBufferAccessUpdateAfterBind": True,
    }


def _images() -> dict[str, Any]:
    sampled = [f"sampledImage{kind}SampleCounts" for kind in ("Color", "Integer", "Depth", "Stencil")]
    drawn = [
        f"framebuffer{kind}SampleCounts" for kind in ("Color", "IntegerColor", "Depth", "Stencil", "NoAttachments")
    ]
    return {
        **dict.fromkeys([*sampled, *drawn, "storageImageSampleCounts"], SAMPLE_COUNTS),
        **{f"maxImageDimension{kind}": limits.MAX_SURFACE_SIZE for kind in ("1D", "2D", "Cube")},
        "maxImageDimension3D": limits.MAX_SLICES,
        "maxImageArrayLayers": limits.MAX_SLICES,
        "subTexelPrecisionBits": _FLOAT_BITS,
        "mipmapPrecisionBits": _FLOAT_BITS,
        "maxSamplerLodBias": float(MAX_LOD_BIAS),
        "maxSamplerAnisotropy": float(MAX_ANISOTROPY),
        "minTexelOffset": _OFFSETS[0],
        "maxTexelOffset": _OFFSETS[1],
        "minTexelGatherOffset": _OFFSETS[0],
        "maxTexelGatherOffset": _OFFSETS[1],
        "filterMinmaxSingleComponentFormats": True,
        "filterMinmaxImageComponentMapping": True,
    }


def _drawing() -> dict[str, Any]:
    side, step = limits.MAX_SURFACE_SIZE, 2.0**-limits.SUBPIXEL_BITS
    return {
        "maxVertexInputAttributes": limits.MAX_VERTEX_ATTRIBUTES,
        "maxVertexInputBindings": limits.MAX_VERTEX_BUFFERS,
        "maxVertexInputAttributeOffset": MAX_STRIDE,
        "maxVertexInputBindingStride": MAX_STRIDE,
        "maxVertexOutputComponents": _COMPONENTS,
        "maxFragmentInputComponents": _COMPONENTS,
        "maxFragmentOutputAttachments": limits.MAX_COLOR_TARGETS,
        "maxFragmentDualSrcAttachments": 1,
        "maxColorAttachments": limits.MAX_COLOR_TARGETS,
        "maxDrawIndexedIndexValue": _WORD,
        "maxDrawIndirectCount": _WORD,
        "maxMultiDrawCount": _WORD,
        "maxViewports": shader_stages.MAX_VIEWPORTS,
        "maxViewportDimensions": (side, side),
        "viewportBoundsRange": (-2.0 * side, 2.0 * side - 1),
        "viewportSubPixelBits": limits.SUBPIXEL_BITS,
        "subPixelPrecisionBits": limits.SUBPIXEL_BITS,
        "minInterpolationOffset": -0.5,
        "maxInterpolationOffset": 0.5,
        "subPixelInterpolationOffsetBits": _FLOAT_BITS,
        "maxFramebufferWidth": side,
        "maxFramebufferHeight": side,
        "maxFramebufferLayers": limits.MAX_SLICES,
        "maxSampleMaskWords": 1,
        "standardSampleLocations": True,
        "maxClipDistances": limits.MAX_DISTANCES,
        "maxCullDistances": limits.MAX_DISTANCES,
        "maxCombinedClipAndCullDistances": limits.MAX_DISTANCES,
        "pointSizeRange": (1.0, float(limits.MAX_POINT_SIZE)),
        "lineWidthRange": (1.0, float(limits.MAX_LINE_WIDTH)),
        "pointSizeGranularity": 2 * step,
        "lineWidthGranularity": 2 * step,
        "pointClippingBehavior": 1,  # By clip distances only: a wide point shows even if its centre is off the screen.
        "maxMultiviewViewCount": limits.MAX_VIEWS,
        "maxMultiviewInstanceIndex": _WORD,
        "supportedDepthResolveModes": sum(resolve_modes(TexelFormat.D32_SFLOAT)),
        "supportedStencilResolveModes": sum(resolve_modes(TexelFormat.S8_UINT)),
        "independentResolveNone": True,
        "independentResolve": True,
    }


def _tessellation_and_geometry() -> dict[str, Any]:
    """A record has room for every location, so the totals are no narrower than their parts."""
    sides = ["TessellationControlPerVertexInput", "TessellationControlPerVertexOutput"]
    sides += ["TessellationControlPerPatchOutput", "TessellationEvaluationInput", "TessellationEvaluationOutput"]
    return {
        **{f"max{side}Components": _COMPONENTS for side in (*sides, "GeometryInput", "GeometryOutput")},
        "maxTessellationGenerationLevel": shader_stages.MAX_TESSELLATION_LEVEL,
        "maxTessellationPatchSize": shader_stages.MAX_PATCH_VERTICES,
        "maxTessellationControlTotalOutputComponents": _COMPONENTS * (shader_stages.MAX_PATCH_VERTICES + 1),
        "maxGeometryShaderInvocations": shader_stages.MAX_GEOMETRY_INVOCATIONS,
        "maxGeometryOutputVertices": shader_stages.MAX_GEOMETRY_VERTICES,
        "maxGeometryTotalOutputComponents": _COMPONENTS * shader_stages.MAX_GEOMETRY_VERTICES,
    }


def _meshes() -> dict[str, Any]:
    """A mesh shader's payload, workgroup memory and outputs share one memory. Vulkan has no limit for all three."""
    half, payload = limits.MAX_SHARED_BYTES // 2, shader_stages.MAX_TASK_PAYLOAD_BYTES
    indices = 16 * shader_stages.MAX_MESH_PRIMITIVES  # They take room too, which Vulkan does not count.
    of_both = {
        "max{}WorkGroupTotalCount": shader_stages.MAX_MESH_GROUPS,
        "max{}WorkGroupCount": (shader_stages.MAX_MESH_GROUP_COUNT,) * 3,
        "max{}WorkGroupInvocations": shader_stages.MAX_MESH_LANES,
        "max{}WorkGroupSize": (shader_stages.MAX_MESH_LANES,) * 3,
        "maxPreferred{}WorkGroupInvocations": limits.WAVE_LANES,
    }
    return {
        **{name.format(stage): value for name, value in of_both.items() for stage in ("Task", "Mesh")},
        "maxTaskPayloadSize": payload,
        "maxTaskSharedMemorySize": limits.MAX_SHARED_BYTES,
        "maxTaskPayloadAndSharedMemorySize": limits.MAX_SHARED_BYTES,
        "maxMeshSharedMemorySize": half - indices,
        "maxMeshPayloadAndSharedMemorySize": half - indices,
        "maxMeshOutputMemorySize": half,
        "maxMeshPayloadAndOutputMemorySize": half + payload,
        "maxMeshOutputComponents": _COMPONENTS,
        "maxMeshOutputVertices": shader_stages.MAX_MESH_VERTICES,
        "maxMeshOutputPrimitives": shader_stages.MAX_MESH_PRIMITIVES,
        "maxMeshOutputLayers": limits.MAX_SLICES,
        "maxMeshMultiviewViewCount": limits.MAX_VIEWS,
        "meshOutputPerVertexGranularity": 1,
        "meshOutputPerPrimitiveGranularity": 1,
    }


def _shaders() -> dict[str, Any]:
    controls = "SignedZeroInfNanPreserve", "DenormPreserve", "RoundingModeRTE"
    return {
        "maxComputeSharedMemorySize": limits.MAX_SHARED_BYTES,
        "maxComputeWorkGroupCount": (limits.MAX_GROUP_COUNT,) * 3,
        "maxComputeWorkGroupInvocations": limits.MAX_WORKGROUP_LANES,
        "maxComputeWorkGroupSize": (limits.MAX_WORKGROUP_LANES,) * 3,
        "maxComputeWorkgroupSubgroups": limits.MAX_WORKGROUP_LANES // limits.WAVE_LANES,
        **dict.fromkeys(["subgroupSize", "minSubgroupSize", "maxSubgroupSize"], limits.WAVE_LANES),
        "subgroupSupportedStages": int(SUBGROUP_STAGES),
        "subgroupSupportedOperations": sum(SubgroupFeature),
        "subgroupQuadOperationsInAllStages": True,
        "cooperativeMatrixSupportedStages": int(ShaderStage.COMPUTE),
        "requiredSubgroupSizeStages": int(_WORKGROUP_STAGES),
        **{f"shader{control}Float{bits}": True for control in controls for bits in (16, 32, 64)},
        "denormBehaviorIndependence": 2,  # None: there is one mode, for every width.
        "roundingModeIndependence": 2,
    }


def _most_in_structure(leaves: Leaves) -> int:
    counts = range(MAX_STRUCTURE_BYTES)
    return bisect.bisect_right(counts, MAX_STRUCTURE_BYTES, key=lambda count: sizes_for(leaves, count).size) - 1


def _rays() -> dict[str, Any]:
    return {
        "shaderGroupHandleSize": rays.HANDLE_BYTES,
        "shaderGroupHandleAlignment": RECORD_ALIGNMENT,
        "shaderGroupBaseAlignment": RECORD_ALIGNMENT,
        "maxShaderGroupStride": MAX_RECORD_STRIDE,
        "maxRayRecursionDepth": rays.MAX_RECURSION_DEPTH,
        "maxRayDispatchInvocationCount": rays.MAX_LAUNCH_LANES,
        "maxRayHitAttributeSize": rays.MAX_ATTRIBUTE_BYTES,
        "maxGeometryCount": MAX_GEOMETRIES,
        "maxInstanceCount": _most_in_structure(Leaves.INSTANCES),
        "maxPrimitiveCount": min(map(_most_in_structure, (Leaves.TRIANGLES, Leaves.BOXES))),
        "minAccelerationStructureScratchOffsetAlignment": BUFFER_ALIGNMENT,
    }
