"""The SPIR-V capabilities that the front end takes."""

_NAMES = """
    Matrix Shader Geometry DerivativeControl DemoteToHelperInvocation
    ClipDistance CullDistance SampleRateShading InterpolationFunction StorageInputOutput16
    MultiView DrawParameters DeviceGroup ShaderLayer ShaderViewportIndexLayerEXT
    Int8 Int16 Int64 Float16 Float64 Int64Atomics
    StorageBuffer8BitAccess UniformAndStorageBuffer8BitAccess StoragePushConstant8
    StorageBuffer16BitAccess UniformAndStorageBuffer16BitAccess StoragePushConstant16
    DotProduct DotProductInputAll DotProductInput4x8Bit DotProductInput4x8BitPacked
    ExpectAssumeKHR UniformDecoration
    DenormPreserve SignedZeroInfNanPreserve RoundingModeRTE
    VariablePointers VariablePointersStorageBuffer PhysicalStorageBufferAddresses
    VulkanMemoryModel VulkanMemoryModelDeviceScope
    WorkgroupMemoryExplicitLayoutKHR WorkgroupMemoryExplicitLayout8BitAccessKHR
    WorkgroupMemoryExplicitLayout16BitAccessKHR
    GroupNonUniform GroupNonUniformVote GroupNonUniformArithmetic GroupNonUniformBallot GroupNonUniformShuffle
    GroupNonUniformShuffleRelative GroupNonUniformClustered GroupNonUniformQuad GroupNonUniformRotateKHR
    Sampled1D Image1D SampledBuffer ImageBuffer ImageQuery ImageGatherExtended
    StorageImageExtendedFormats StorageImageReadWithoutFormat StorageImageWriteWithoutFormat
    InputAttachment ImageCubeArray SampledCubeArray StorageImageMultisample ImageMSArray MinLod
    ShaderNonUniform RuntimeDescriptorArray
    RayQueryKHR RayTracingKHR RayTraversalPrimitiveCullingKHR RayCullMaskKHR
    Tessellation TessellationPointSize GeometryPointSize MultiViewport ShaderViewportIndex MeshShadingEXT
    FragmentShadingRateKHR CooperativeMatrixKHR
"""
_ARRAYS = "SampledImage StorageImage UniformBuffer StorageBuffer UniformTexelBuffer StorageTexelBuffer InputAttachment"

CAPABILITIES = frozenset(_NAMES.split()) | {
    f"{kind}Array{how}Indexing" for kind in _ARRAYS.split() for how in ("Dynamic", "NonUniform")
}
