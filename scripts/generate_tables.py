"""Regenerate the SPIR-V and Vulkan tables from Khronos's registries.

    pip install vulkan-object
    python scripts/generate_tables.py PATH/TO/include/spirv/unified1

The folder is from SPIRV-Headers; conda-forge packages it as spirv-headers.
"""

import json
import re
import sys
from pathlib import Path

from vulkan_object import get_vulkan_object

PACKAGE = Path(__file__).resolve().parents[1] / "vkemu"
SPIRV_ENUMS = ("Capability", "StorageClass", "Decoration", "BuiltIn", "ExecutionModel", "ExecutionMode", "Dim")
VULKAN_ENUMS = (
    "AttachmentLoadOp AttachmentStoreOp BlendFactor BlendOp CompareOp DescriptorType Filter Format FrontFace "
    "ImageLayout ImageTiling IndexType PrimitiveTopology SamplerAddressMode SamplerMipmapMode VertexInputRate "
    "BorderColor ComponentSwizzle DynamicState ImageViewType LogicOp PipelineBindPoint PolygonMode QueryType "
    "SamplerReductionMode SharingMode StencilOp "
    "AccelerationStructureTypeKHR CopyAccelerationStructureModeKHR FragmentShadingRateCombinerOpKHR "
    "TessellationDomainOrigin ComponentTypeKHR ScopeKHR"
)
VULKAN_FLAGS = {
    "Access": "VkAccessFlagBits2",
    "BufferUsage": "VkBufferUsageFlagBits",
    "BuildAccelerationStructureFlag": "VkBuildAccelerationStructureFlagBitsKHR",
    "ColorComponent": "VkColorComponentFlagBits",
    "CullMode": "VkCullModeFlagBits",
    "DescriptorBindingFlag": "VkDescriptorBindingFlagBits",
    "FormatFeature": "VkFormatFeatureFlagBits2",
    "GeometryFlag": "VkGeometryFlagBitsKHR",
    "GeometryInstanceFlag": "VkGeometryInstanceFlagBitsKHR",
    "ImageAspect": "VkImageAspectFlagBits",
    "ImageCreate": "VkImageCreateFlagBits",
    "ImageUsage": "VkImageUsageFlagBits",
    "MemoryHeapFlag": "VkMemoryHeapFlagBits",
    "MemoryProperty": "VkMemoryPropertyFlagBits",
    "PipelineStage": "VkPipelineStageFlagBits2",
    "QueryPipelineStatistic": "VkQueryPipelineStatisticFlagBits",
    "QueryResult": "VkQueryResultFlagBits",
    "QueueFlag": "VkQueueFlagBits",
    "ResolveMode": "VkResolveModeFlagBits",
    "ShaderStage": "VkShaderStageFlagBits",
    "StencilFace": "VkStencilFaceFlagBits",
    "SubgroupFeature": "VkSubgroupFeatureFlagBits",
}
LEFT_OUT = ("ASTC", "ETC2", "EAC", "PLANE", "_422", "R10X6", "R12X4")  # Mobile and video formats.
LEFT_OUT += ("PIPELINE_STACK_SIZE", "CAPTURE_REPLAY", "MESH_PRIMITIVES_GENERATED", "TASK_SHADER_INVOCATIONS")
LEFT_OUT += ("MESH_SHADER_INVOCATIONS",)
BEYOND_CORE = ("INDEX_TYPE_UINT8", "LOAD_OP_NONE", "CONDITIONAL_RENDERING", "_2_RAY_TRACING_SHADER_BIT")
BEYOND_CORE += tuple(f"_2_ACCELERATION_STRUCTURE_{name}_BIT" for name in ("BUILD", "READ", "WRITE"))
BEYOND_CORE += ("LAYOUT_PRESENT_SRC", "SUBGROUP_FEATURE_ROTATE", "_2_TASK_SHADER_BIT", "_2_MESH_SHADER_BIT")
BEYOND_CORE += ("_2_FRAGMENT_SHADING_RATE_ATTACHMENT",)
EXTENSIONS = {"VK_KHR_acceleration_structure", "VK_KHR_ray_tracing_pipeline", "VK_EXT_mesh_shader"}
EXTENSIONS |= {"VK_KHR_fragment_shading_rate", "VK_KHR_cooperative_matrix"}


def spirv_tables(folder: Path) -> dict:
    core = json.loads((folder / "spirv.core.grammar.json").read_text())
    glsl = json.loads((folder / "extinst.glsl.std.450.grammar.json").read_text())
    letters = {"IdResultType": "t", "IdResult": "r"}

    def shape(instruction: dict) -> str:
        """A letter for each operand that must be there: type, result or other."""
        operands = [each for each in instruction.get("operands", []) if "quantifier" not in each]
        return "".join(letters.get(each["kind"], "o") for each in operands)

    tables = {
        "source": f"SPIRV-Headers {core['major_version']}.{core['minor_version']}.{core['revision']}, MIT licence",
        "Op": {each["opcode"]: f"{each['opname'][2:]} {shape(each)}" for each in core["instructions"]},
        "GLSL.std.450": {each["opcode"]: each["opname"] for each in glsl["instructions"]},
    }
    for kind in core["operand_kinds"]:
        if kind["kind"] in SPIRV_ENUMS:
            tables[kind["kind"]] = {each["value"]: each["enumerant"] for each in kind["enumerants"]}
    return tables


def members(entries: list) -> dict[str, int]:
    """The members of Vulkan 1.3 and of the extensions on offer, without the prefix that their names share."""

    def is_offered(entry) -> bool:
        versions = [name for name in entry.definingRequirements if name.startswith("VK_VERSION_1_")]
        is_core = (not entry.extending or versions) and "VK_VERSION_1_4" not in versions
        is_extension = any(name in EXTENSIONS for name in entry.definingRequirements)
        return is_core or is_extension or any(word in entry.name for word in BEYOND_CORE)

    core = list(filter(is_offered, entries))
    names = [re.sub("(_BIT)?(_EXT|_KHR)?$", "", each.name).split("_") for each in core]
    shared = next(index for index, words in enumerate(zip(*names, strict=False)) if len(set(words)) > 1)
    found = {"_".join(words[shared:]): each.value for words, each in zip(names, core, strict=True)}
    found = {f"TYPE_{name}" if name[0].isdigit() else name: value for name, value in found.items()}
    return {name: value for name, value in found.items() if not any(word in name for word in LEFT_OUT)}


def vulkan_modules() -> dict[str, str]:
    registry = get_vulkan_object()
    origin = f"Generated by scripts/generate_tables.py from registry {registry.headerVersionComplete}."
    flags = [f'"""Vulkan\'s flags. {origin}"""', "", "from enum import IntFlag"]
    enums = [f'"""Vulkan\'s enums, and its flags. {origin}"""', "", "from enum import IntEnum", ""]
    enums += [f"from vkemu.umd.vk_flags import {name} as {name}" for name in VULKAN_FLAGS]
    for name, source in VULKAN_FLAGS.items():
        flags += ["", "", f"class {name}(IntFlag):"]
        flags += [f"    {key} = 0x{value:X}" for key, value in members(registry.bitmasks[source].flags).items()]
    for name in sorted(VULKAN_ENUMS.split()):
        enums += ["", "", f"class {name.removesuffix('KHR')}(IntEnum):"]
        enums += [f"    {key} = {value}" for key, value in members(registry.enums[f"Vk{name}"].fields).items()]
    return {"vk.py": "\n".join(enums) + "\n", "vk_flags.py": "\n".join(flags) + "\n"}


if __name__ == "__main__":
    tables = spirv_tables(Path(sys.argv[1]))
    rows = ",\n".join(f"{json.dumps(key)}:{json.dumps(table, separators=(',', ':'))}" for key, table in tables.items())
    (PACKAGE / "umd/compiler/spirv/grammar.json").write_text(f"{{\n{rows}\n}}\n")
    for name, text in vulkan_modules().items():
        (PACKAGE / "umd" / name).write_text(text)
