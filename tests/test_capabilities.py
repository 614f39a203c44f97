"""The tables of features and limits, against Khronos's registry and the specification."""

import itertools
import re

import pytest
from vulkan_object import get_vulkan_object

import vkemu as vk
from tests.studio import PROFILES
from vkemu.api import capabilities
from vkemu.hw.spec.profile import load_profile
from vkemu.icd.instance import INSTANCE_EXTENSIONS

# No weaker than the specification's table of required limits, for Vulkan 1.3 and the features that are offered.
# maxPrimitiveCount and maxInstanceCount fall short of it: they are what a structure can hold.
AT_LEAST = {
    "maxImageDimension(1D|2D|Cube)|maxFramebuffer(Width|Height)|maxMemoryAllocationCount|maxViewportDimensions": 4096,
    "maxImageDimension3D|maxImageArrayLayers|maxFramebufferLayers|maxInlineUniform(Block|Total)Size": 256,
    "maxTexelBufferElements|maxComputeWorkGroupCount": 65536,
    "maxUniformBufferRange|maxComputeSharedMemorySize": 16384,
    "maxStorageBufferRange|maxMultiviewInstanceIndex": 1 << 27,
    "maxMemoryAllocationSize|maxBufferSize|maxRayDispatchInvocationCount": 1 << 30,
    "maxPushConstantsSize|maxComputeWorkGroup(Invocations|Size)": 128,
    "maxSamplerAllocationCount": 4000,
    "maxBoundDescriptorSets|max(Color|FragmentOutput)Attachments|maxFragmentCombinedOutputResources": 4,
    "(subPixel|subTexel|mipmap)PrecisionBits|subPixelInterpolationOffsetBits|maxSamplerLodBias": 4,
    "max(PerStage|DescriptorSet)(?!.*Dynamic).*|maxUpdateAfterBindDescriptorsInAllPools": 500_000,
    "maxDescriptorSet.*Dynamic|max(Clip|Cull|CombinedClipAndCull)Distances|maxTexel(Gather)?Offset": 8,
    "maxPerSetDescriptors|maxMultiDrawCount": 1024,
    "maxVertexInput(Attributes|Bindings)|maxSamplerAnisotropy": 16,
    "maxVertexInput(AttributeOffset|BindingStride)": 2048,
    "maxVertexOutputComponents|maxFragmentInputComponents|minMemoryMapAlignment": 64,
    "maxDrawIndexedIndexValue": (1 << 32) - 1,
    "maxDrawIndirectCount": 65535,
    "maxTimelineSemaphoreValueDifference": (1 << 31) - 1,
    "maxMultiviewViewCount": 6,
    "maxSampleMaskWords|maxFragmentDualSrcAttachments|maxRayRecursionDepth|subgroupSize": 1,
    "discreteQueuePriorities": 2,
    "maxShaderGroupStride": 4096,
    "maxRayHitAttributeSize|shaderGroupHandleSize": 32,
    "maxInterpolationOffset": 0.5,
    "maxViewports": 16,
    "maxTessellation(GenerationLevel|(ControlPerVertex|Evaluation)(In|Out)putComponents)": 64,
    "maxGeometry(In|Out)putComponents": 64,
    "maxTessellationPatchSize|maxGeometryShaderInvocations": 32,
    "maxTessellationControlPerPatchOutputComponents": 120,
    "maxTessellationControlTotalOutputComponents": 2048,
    "maxGeometryTotalOutputComponents": 1024,
    "maxGeometryOutputVertices|maxMeshOutput(Vertices|Primitives)": 256,
    "max(Task|Mesh)WorkGroupTotalCount": 1 << 22,
    "max(Task|Mesh)WorkGroupCount": 65535,
    "max(Task|Mesh)WorkGroup(Invocations|Size)|maxMeshOutputComponents": 128,
    "maxTaskPayloadSize": 16384,
    "maxTask(PayloadAnd)?SharedMemorySize|maxMeshOutputMemorySize": 32768,
    "maxMesh(PayloadAnd)?SharedMemorySize": 28672,
    "maxMeshPayloadAndOutputMemorySize": 48128,
    "maxMeshOutputLayers": 8,
    "maxMeshMultiviewViewCount": 1,
    "maxGeometryCount": (1 << 24) - 1,
}
AT_MOST = {
    "min(Texel|Uniform|Storage)BufferOffsetAlignment|nonCoherentAtomSize|minAcceleration.*": 256,
    "meshOutputPer(Vertex|Primitive)Granularity": 32,
    "bufferImageGranularity": 131072,
    "minTexel(Gather)?Offset": -8,
    "minInterpolationOffset": -0.5,
    "(pointSize|lineWidth)Granularity": 1,
    "shaderGroup((Base|Handle)Alignment|HandleSize)": 32,
}


@pytest.fixture(scope="module")
def registry():
    return get_vulkan_object()


@pytest.fixture(params=PROFILES)
def profile(request):
    return load_profile(request.param)


def members(registry, pattern):
    structures = (each for name, each in registry.structs.items() if re.match(f"VkPhysicalDevice.*({pattern})", name))
    return {member.name for each in structures for member in each.members}


def holds(expression, names):
    """Of the registry's kind, where a plus is `and` and a comma is `or`."""
    truths = re.sub(r"(?:\w+::)?(\w+)", lambda found: str(found[1] in names), expression)
    return eval(truths.replace("+", " and ").replace(",", " or "))


def test_every_name_is_vulkan_s(registry, profile):
    assert capabilities.features(profile) <= members(registry, "Features")
    assert capabilities.properties(profile).keys() <= members(registry, "Properties|Limits")
    for name, revision in capabilities.device_extensions(profile).items():
        assert registry.extensions[name].device and 1 <= revision <= registry.extensions[name].specVersionValue


def test_what_the_version_and_the_extensions_require_is_offered(registry, profile):
    features, extensions = capabilities.features(profile), capabilities.device_extensions(profile)
    versions = [f"VK_VERSION_1_{minor}" for minor in (1, 2, 3)]
    offered = {*features, *extensions, *versions, *INSTANCE_EXTENSIONS}
    owners = [*map(registry.versions.get, versions), *map(registry.extensions.get, extensions)]
    needs = [
        each for owner in owners for each in owner.featureRequirement if holds(each.depends or versions[0], offered)
    ]
    assert len(needs) > 50 and [each.field for each in needs if not holds(each.field, offered)] == []
    assert "robustBufferAccess" in features
    assert [name for name in extensions if not holds(registry.extensions[name].depends or name, offered)] == []


@pytest.mark.parametrize(("table", "sign"), [(AT_LEAST, 1), (AT_MOST, -1)])
def test_limits_are_as_good_as_the_specification_asks(profile, table, sign):
    for pattern, bound in table.items():
        found = {name: each for name, each in capabilities.properties(profile).items() if re.fullmatch(pattern, name)}
        assert len(found) > pattern.count("|")
        for name, value in found.items():
            assert sign * (min(value) if isinstance(value, tuple) else value) >= sign * bound, name


def test_ranges_and_masks_are_as_wide_as_the_specification_asks(profile):
    limits = capabilities.properties(profile)
    side, (low, high) = max(limits["maxViewportDimensions"]), limits["viewportBoundsRange"]
    assert low <= -2 * side and high >= 2 * side - 1 and side >= limits["maxFramebufferWidth"]
    assert limits["pointSizeRange"][1] >= 64 and limits["lineWidthRange"][1] >= 8
    assert [each & 5 for name, each in limits.items() if name.endswith("SampleCounts")] == [5] * 10
    assert limits["supportedDepthResolveModes"] & limits["supportedStencilResolveModes"] & vk.ResolveMode.SAMPLE_ZERO


@pytest.mark.parametrize(("limit", "kind"), [("maxPrimitiveCount", vk.Triangles), ("maxInstanceCount", vk.Instances)])
def test_a_structure_holds_just_as_much_as_the_limits_say(device, limit, kind):
    assert device.acceleration_structure_sizes(kind(None, count=device.limits[limit])).size > 1 << 30
    with pytest.raises(vk.ValidationError, match="a structure holds"):
        device.acceleration_structure_sizes(kind(None, count=device.limits[limit] + 1))


def test_a_device_has_what_the_tables_say(profile):
    with vk.Device(gpu=profile.name) as device:
        assert device.memory_heaps == capabilities.memory_heaps(profile)
        assert device.limits["timestampPeriod"] == device.timestamp_period and "vkemu" in device.limits["deviceName"]
        assert "dynamicRendering" in device.features and "sparseBinding" not in device.features
        assert "VK_KHR_ray_query" in device.extensions
        for earlier, later in itertools.combinations(device.memory_types, 2):
            assert later.properties not in earlier.properties  # Vulkan's order: the first that fits is the best.
        for index, each in enumerate(device.memory_types):
            memory = device.allocate_memory(size=100, memory_type=index)
            if vk.MemoryProperty.HOST_VISIBLE in each.properties:
                assert memory.map().ctypes.data % device.limits["minMemoryMapAlignment"] == 0
        for family, each in enumerate(capabilities.queue_families(profile)):
            queues = [device.create_queue(family) for _ in range(each.queue_count)]
            assert device.wait_all([queue.submit() for queue in queues])


@pytest.mark.parametrize("tiling", vk.ImageTiling)
def test_an_image_can_be_made_just_when_the_tables_say_so(device, tiling):
    def is_made(**options):
        try:
            return bool(device.create_image(tiling=tiling, memory=None, **options))
        except (vk.ValidationError, vk.UnsupportedError):
            return False

    usages = [each for each in vk.ImageUsage if each is not vk.ImageUsage.TRANSIENT_ATTACHMENT]
    for format, dimensions, usage in itertools.product(vk.Format, (1, 2, 3), usages):
        most = capabilities.image_format_properties(format, dimensions, usage, tiling)
        options = {"format": format, "usage": usage, "size": (4,) * dimensions}
        assert is_made(**options) == bool(most), options
        if most and usage is vk.ImageUsage.SAMPLED:
            for extra in (0, 1):
                size = (most.max_extent[0] + extra, 1, 1)[:dimensions]
                assert is_made(**options | {"size": size}, mip_levels=most.max_mip_levels) != extra
                assert is_made(**options, array_layers=most.max_array_layers + extra) != extra
            assert sum(each for each in (1, 2, 4, 8, 16) if is_made(**options, samples=each)) == most.sample_counts


def test_rotation_is_among_the_subgroup_operations(device):
    """VK_KHR_shader_subgroup_rotate ties each of its two features to a bit."""
    for feature, bit in (("shaderSubgroupRotate", 0x200), ("shaderSubgroupRotateClustered", 0x400)):
        assert (feature in device.features) == bool(device.limits["subgroupSupportedOperations"] & bit)
