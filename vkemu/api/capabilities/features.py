"""The members of Vulkan's feature structures that are true."""

from vkemu.hw.spec.profile import Profile

_VULKAN_1_0 = """
    robustBufferAccess fullDrawIndexUint32 imageCubeArray independentBlend sampleRateShading dualSrcBlend logicOp
    multiDrawIndirect drawIndirectFirstInstance depthClamp depthBiasClamp fillModeNonSolid depthBounds wideLines
    largePoints alphaToOne samplerAnisotropy textureCompressionBC occlusionQueryPrecise pipelineStatisticsQuery
    vertexPipelineStoresAndAtomics fragmentStoresAndAtomics shaderImageGatherExtended
    shaderStorageImageExtendedFormats shaderStorageImageMultisample shaderStorageImageReadWithoutFormat
    shaderStorageImageWriteWithoutFormat shaderUniformBufferArrayDynamicIndexing shaderSampledImageArrayDynamicIndexing
    shaderStorageBufferArrayDynamicIndexing shaderStorageImageArrayDynamicIndexing shaderClipDistance
    shaderCullDistance shaderFloat64 shaderInt64 shaderInt16 shaderResourceMinLod variableMultisampleRate
    inheritedQueries tessellationShader geometryShader multiViewport shaderTessellationAndGeometryPointSize
"""
_VULKAN_1_1 = """
    storageBuffer16BitAccess uniformAndStorageBuffer16BitAccess storagePushConstant16 storageInputOutput16 multiview
    variablePointersStorageBuffer variablePointers shaderDrawParameters multiviewGeometryShader
    multiviewTessellationShader
"""
_VULKAN_1_2 = """
    samplerMirrorClampToEdge drawIndirectCount storageBuffer8BitAccess uniformAndStorageBuffer8BitAccess
    storagePushConstant8 shaderBufferInt64Atomics shaderSharedInt64Atomics shaderFloat16 shaderInt8 descriptorIndexing
    shaderInputAttachmentArrayDynamicIndexing shaderUniformTexelBufferArrayDynamicIndexing
    shaderStorageTexelBufferArrayDynamicIndexing shaderUniformBufferArrayNonUniformIndexing
    shaderSampledImageArrayNonUniformIndexing shaderStorageBufferArrayNonUniformIndexing
    shaderStorageImageArrayNonUniformIndexing shaderInputAttachmentArrayNonUniformIndexing
    shaderUniformTexelBufferArrayNonUniformIndexing shaderStorageTexelBufferArrayNonUniformIndexing
    descriptorBindingUniformBufferUpdateAfterBind descriptorBindingSampledImageUpdateAfterBind
    descriptorBindingStorageImageUpdateAfterBind descriptorBindingStorageBufferUpdateAfterBind
    descriptorBindingUniformTexelBufferUpdateAfterBind descriptorBindingStorageTexelBufferUpdateAfterBind
    descriptorBindingUpdateUnusedWhilePending descriptorBindingPartiallyBound descriptorBindingVariableDescriptorCount
    runtimeDescriptorArray samplerFilterMinmax scalarBlockLayout imagelessFramebuffer uniformBufferStandardLayout
    shaderSubgroupExtendedTypes separateDepthStencilLayouts hostQueryReset timelineSemaphore bufferDeviceAddress
    vulkanMemoryModel vulkanMemoryModelDeviceScope shaderOutputLayer shaderOutputViewportIndex
    subgroupBroadcastDynamicId
"""
_VULKAN_1_3 = """
    robustImageAccess inlineUniformBlock descriptorBindingInlineUniformBlockUpdateAfterBind pipelineCreationCacheControl
    privateData shaderDemoteToHelperInvocation shaderTerminateInvocation subgroupSizeControl computeFullSubgroups
    synchronization2 shaderZeroInitializeWorkgroupMemory dynamicRendering shaderIntegerDotProduct maintenance4
"""
_OF_EXTENSIONS = """
    indexTypeUint8 conditionalRendering inheritedConditionalRendering multiDraw extendedDynamicState
    extendedDynamicState2 formatA4R4G4B4 formatA4B4G4R4 texelBufferAlignment workgroupMemoryExplicitLayout
    workgroupMemoryExplicitLayoutScalarBlockLayout workgroupMemoryExplicitLayout8BitAccess
    workgroupMemoryExplicitLayout16BitAccess shaderSubgroupUniformControlFlow shaderSubgroupRotate
    shaderSubgroupRotateClustered shaderExpectAssume
    accelerationStructure descriptorBindingAccelerationStructureUpdateAfterBind rayTracingPipeline
    rayTracingPipelineTraceRaysIndirect rayTraversalPrimitiveCulling rayQuery
    taskShader meshShader multiviewMeshShader pipelineFragmentShadingRate attachmentFragmentShadingRate
    cooperativeMatrix cooperativeMatrixRobustBufferAccess
"""
FEATURES = frozenset(" ".join([_VULKAN_1_0, _VULKAN_1_1, _VULKAN_1_2, _VULKAN_1_3, _OF_EXTENSIONS]).split())


def features(profile: Profile) -> frozenset[str]:
    """Profiles differ in how they do the work, not in what they can do."""
    return FEATURES
