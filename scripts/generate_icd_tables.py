"""Regenerate vkemu/icd/registry.json, the driver's structures, commands and constants, from Khronos's registry.

pip install vulkan-object
python scripts/generate_icd_tables.py
"""

import json
from itertools import chain
from pathlib import Path

from vulkan_object import get_vulkan_object

TABLES = Path(__file__).resolve().parents[1] / "vkemu/icd/registry.json"
VERSIONS = {f"VK_VERSION_1_{minor}" for minor in range(4)}
# Those that became core in one of the versions are added to these.
EXTENSIONS = """
KHR_surface KHR_xcb_surface KHR_xlib_surface EXT_headless_surface KHR_get_surface_capabilities2
KHR_swapchain KHR_swapchain_mutable_format KHR_incremental_present EXT_debug_utils
KHR_acceleration_structure KHR_ray_tracing_pipeline KHR_ray_query KHR_pipeline_library KHR_deferred_host_operations
EXT_conditional_rendering EXT_memory_budget EXT_memory_priority EXT_index_type_uint8 EXT_load_store_op_none
EXT_multi_draw KHR_index_type_uint8 KHR_load_store_op_none KHR_shader_expect_assume KHR_shader_subgroup_rotate
KHR_shader_subgroup_uniform_control_flow KHR_workgroup_memory_explicit_layout
EXT_mesh_shader KHR_fragment_shading_rate KHR_cooperative_matrix
"""
BASE_TYPES = {
    **dict.fromkeys(("VkDeviceSize", "VkDeviceAddress", "Window", "VisualID"), "uint64_t"),
    **dict.fromkeys(("VkSampleMask", "xcb_window_t", "xcb_visualid_t"), "uint32_t"),
    **dict.fromkeys(("Display", "xcb_connection_t", "VkAllocationCallbacks"), "void"),
    "int": "int32_t",
}


class Selection:
    """The commands on offer, and everything that they can reach."""

    def __init__(self) -> None:
        self.registry = registry = get_vulkan_object()
        promoted = {name for name, each in registry.extensions.items() if each.promotedTo in VERSIONS}
        self.extensions = sorted(promoted | {f"VK_{name}" for name in EXTENSIONS.split()})
        self.structures: dict[str, list] = {}
        self.constants = {name: each.value for name, each in registry.constants.items() if self.is_common(name)}
        offered = {name: each for name, each in registry.commands.items() if self.is_offered(each)}
        self.aliases = {name: each.alias for name, each in offered.items() if each.alias in offered}
        self.commands = {name: self.command(each) for name, each in offered.items() if name not in self.aliases}

    @staticmethod
    def is_common(constant: str) -> bool:
        return not constant.startswith("STD_") and not constant.endswith(("_AMDX", "_ARM", "_NV", "_QCOM"))

    def is_offered(self, entry) -> bool:
        """What a later version took over is defined by that version, and by its extension under another name."""
        earlier = [self.registry.aliasTypeRequirements.get(alias, ()) for alias in getattr(entry, "aliases", ())]
        definers = chain(entry.definingRequirements, *earlier)
        return any(name in VERSIONS or name in self.extensions for name in definers)

    def command(self, command) -> list:
        version = next((name[-3:].replace("_", ".") for name in command.definingRequirements if name in VERSIONS), "")
        result = command.returnType if command.returnType == "VkResult" else self.type_name(command.returnType)
        self.type_name("VkResult")
        return [version, result, *(self.declaration(each, is_parameter=True) for each in command.params)]

    def declaration(self, field, is_parameter: bool = False) -> str:
        """`name:type`, and for a pointer to an array `name:type:length`."""
        qualifier = "const " if field.const else ""
        spelling = qualifier + self.type_name(field.type) + "*" * field.cDeclaration.count("*")
        sizes = [self.constants.get(size, size) for size in field.fixedSizeArray]
        if sizes and is_parameter:
            return f"{field.name}:{spelling}*:{sizes[0]}"
        if sizes:
            return f"{field.name}:{spelling}{''.join(f'[{size}]' for size in sizes)}"
        length = (field.length or "").split(",")[0]
        return f"{field.name}:{spelling}:{length}" if length else f"{field.name}:{spelling}"

    def type_name(self, name: str) -> str:
        """Enums and flags become plain integers. Their values, and any structure, join the selection."""
        registry = self.registry
        if name in BASE_TYPES:
            return BASE_TYPES[name]
        if name.startswith("PFN_"):
            return "size_t"
        if name in registry.flags:
            if bits := registry.flags[name].bitmaskName:
                self.type_name(bits)
            return f"uint{registry.flags[name].bitWidth}_t"
        if name in registry.bitmasks:
            self.add_constants(registry.bitmasks[name].flags)
            return f"uint{registry.bitmasks[name].bitWidth}_t"
        if name in registry.enums:
            self.add_constants([] if name in ("VkStructureType", "VkFormat") else registry.enums[name].fields)
            return "int32_t"
        if name in registry.structs and name not in self.structures:
            self.add_structure(registry.structs[name])
        return name

    def add_constants(self, entries: list) -> None:
        self.constants |= {each.name: each.value for each in entries if not each.extending or self.is_offered(each)}

    def add_structure(self, structure) -> None:
        tags = self.registry.enums["VkStructureType"].fields
        tag = next((each.value for each in tags if each.name == structure.sType), None)
        row = self.structures[structure.name] = ["union" if structure.union else tag]
        row += [self.declaration(each) for each in structure.members]
        for name in structure.extendedBy:
            if name in self.registry.structs and self.is_offered(self.registry.structs[name]):
                self.type_name(name)

    def extension(self, name: str) -> list:
        extension = self.registry.extensions[name]
        return [extension.specVersionValue, *sorted({each.name for each in extension.commands})]


def tables() -> str:
    """JSON with one row to a line, so that a change reads well as a diff."""
    selection = Selection()
    sections = {
        "source": {"Vulkan-Headers": selection.registry.headerVersionComplete, "licence": "Apache-2.0 OR MIT"},
        "handles": {
            name: each.dispatchable for name, each in selection.registry.handles.items() if selection.is_offered(each)
        },
        "extensions": {name: selection.extension(name) for name in selection.extensions},
        "commands": selection.commands,
        "aliases": selection.aliases,
        "structures": selection.structures,
        "constants": {name.removeprefix("VK_"): value for name, value in selection.constants.items()},
    }

    def rows(section: dict) -> str:
        return ",\n".join(f'"{key}":{json.dumps(section[key], separators=(",", ":"))}' for key in sorted(section))

    return "{\n" + ",\n".join(f'"{name}":{{\n{rows(section)}\n}}' for name, section in sections.items()) + "\n}\n"


if __name__ == "__main__":
    TABLES.write_text(tables())
