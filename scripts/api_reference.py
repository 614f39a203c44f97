"""Write docs/reference.md from what `vkemu` and `vkemu.rhi` export. A test checks that it is current."""

import ast
import dataclasses
import inspect
import re
import sys
import textwrap
from enum import Enum
from functools import cache
from pathlib import Path

import vkemu
from scripts.hardware_reference import table
from vkemu import rhi
from vkemu.api.base import DeviceObject

PAGE = Path(__file__).resolve().parents[1] / "docs" / "reference.md"
EXPORTS = {name: getattr(vkemu, name) for name in vkemu.__all__}
EXPORTS |= {f"rhi.{name}": getattr(rhi, name) for name in rhi.__all__}

# Each has its guide, and its names. Brackets mark a class that programs make themselves.
SECTIONS = {
    "Devices": ("api.md", "Device() Gpu() CooperativeMatrixProperties"),
    "Commands": ("drawing.md", "CommandBuffer QueryPool"),
    "Buffers and memory": (
        "memory.md",
        "Buffer BufferRange() BufferView DeviceMemory MemoryBudget MemoryHeap MemoryRequirements MemoryType",
    ),
    "Images and descriptors": (
        "images.md",
        "Image ImageView Sampler SubresourceLayout DescriptorSet DescriptorSetLayout DescriptorBinding()",
    ),
    "Pipelines": (
        "drawing.md#pipeline-state",
        "ShaderModule EntryPoint() Pipeline GraphicsPipeline ComputePipeline PipelineLayout PipelineFeedback "
        "VertexBinding() VertexAttribute() DepthTest() DepthBias() StencilTest() Blend() ShadingRate()",
    ),
    "Render passes": (
        "drawing.md#render-passes",
        "RenderPass Framebuffer Attachment() AttachmentReference() Subpass() SubpassDependency() "
        "RenderingAttachment() RenderingFormats() ShadingRateAttachment()",
    ),
    "Queues and barriers": (
        "queues.md",
        "Queue QueueFamily Fence Semaphore DeviceEvent MemoryBarrier() BufferBarrier() ImageBarrier() Visibility "
        "StaleRead",
    ),
    "Presenting": ("swapchains.md", "Surface() Swapchain PresentMode"),
    "Ray tracing": (
        "ray-tracing.md",
        "AccelerationStructure AccelerationStructureSizes Triangles() Boxes() Instances() Instance() "
        "RayTracingPipeline ShaderGroup() ShaderBindingTable()",
    ),
    "Traces and reports": ("tracing.md", "Tracer() Event TraceDepth write_perfetto FrameReport()"),
    "Measuring": (
        "measuring.md",
        "Measurement MeasuredWork MeasuredBarrier BarrierCost TimelineSpan Advice AdviceKind",
    ),
    "Inspecting": (
        "inspecting.md",
        "Inspection InspectedPass InspectedAttachment InspectedLaunch HeatMap BlockState ShaderProfile PixelHistory "
        "PixelEvent Fate WaveChoice() WaveLog WaveStep",
    ),
    "Stepping": ("stepping.md", "Debugger Step RingState FenceState DirtyLine"),
    "Errors": (
        "api.md#errors",
        "Error ValidationError DeadlockError HazardError InputError UnsupportedError OutOfMemoryError OutOfDateError "
        "DeviceLostError",
    ),
    "The convenience layer": (
        "api.md#vkemurhi",
        "rhi.Renderer() rhi.Pass() rhi.Program() rhi.Mesh rhi.Texture() rhi.Target() rhi.DepthTarget rhi.Kernel() "
        "rhi.RayTracer rhi.HitGroup() rhi.Camera() rhi.transforms",
    ),
}
MADE_BY_PROGRAMS = {name for _, names in SECTIONS.values() for name in re.findall(r"(\S+)\(\)", names)}

# These have no underscore only because another layer calls them.
INTERNAL = {
    "CommandBuffer": "rendering_formats",
    "Inspection": "label_commands",
    "labs.Bench": "notes options raise_failures",
    "Tracer": "clock_mhz errors_put_off filter is_listening link linked now puts_errors_off record taps within",
}


@cache
def _definitions(module):
    tree = ast.parse(Path(sys.modules[module].__file__).read_text("utf-8"))
    return {each.name: each for each in tree.body if isinstance(each, (ast.ClassDef, ast.FunctionDef))}


def _node(thing):
    return _definitions(thing.__module__)[thing.__name__]


def bases(kind):
    return [each for each in kind.__mro__ if each.__module__.startswith("vkemu.")]


def functions(owners):
    """The syntax of the public methods and properties of some classes. An earlier class's comes first."""
    nodes = [each for owner in owners for each in _node(owner).body if isinstance(each, ast.FunctionDef)]
    return {each.name: each for each in reversed(nodes) if not each.name.startswith("_")}


@cache
def _assigned(owner):
    nodes = (each for each in ast.walk(_node(owner)) if isinstance(each, ast.Attribute))
    return {each.attr for each in nodes if isinstance(each.ctx, ast.Store) and getattr(each.value, "id", "") == "self"}


def attributes(owners):
    """The public ones that those classes' methods set."""
    return {name for each in owners for name in _assigned(each) if not name.startswith("_")} - functions(owners).keys()


def fields(kind):
    if dataclasses.is_dataclass(kind):
        return [each.name for each in dataclasses.fields(kind) if not each.name.startswith("_")]
    return list(getattr(kind, "_fields", ()))


def module_functions(module):
    found = inspect.getmembers(module, lambda each: inspect.isfunction(each) and each.__module__ == module.__name__)
    return {name: each for name, each in found if not name.startswith("_")}


def signature(function, spell_default):
    """As Python spells it, without `self`, private arguments and types."""
    words, is_positional = [], True
    for name, each in inspect.signature(function).parameters.items():
        if name == "self" or name.startswith("_"):
            continue
        if each.kind is each.KEYWORD_ONLY and is_positional:
            words.append("*")
        is_positional &= each.kind not in (each.KEYWORD_ONLY, each.VAR_POSITIONAL)
        stars = {each.VAR_POSITIONAL: "*", each.VAR_KEYWORD: "**"}.get(each.kind, "")
        words.append(stars + name + ("" if each.default is each.empty else f"={spell_default(each.default)}"))
    return words


def _spelled(value):
    if isinstance(value, Enum):
        return value.name or "0"
    if isinstance(value, tuple):
        return f"({', '.join(map(_spelled, value))})"
    if isinstance(value, int) and value.bit_length() > 20:
        return hex(value)
    if isinstance(value, float):
        return f"{value:g}"
    return f'"{value}"' if isinstance(value, str) else repr(value)


def _call(name, function):
    return f"{name}({', '.join(signature(function, _spelled))})"


def _summary(node):
    return " ".join((ast.get_docstring(node) or "").split())


def _row(member, node):
    spelling = _call(node.name, member) if callable(member) else node.name
    result = re.sub(r"\b[a-z]+\.", "", ast.unparse(node.returns))
    is_ours = any(word in EXPORTS or f"rhi.{word}" in EXPORTS for word in re.findall(r"\w+", result))
    return [f"`{spelling}`" + f" → `{result}`" * is_ours, _summary(node)]


def _names(names):
    return ", ".join(f"`{name}`" for name in names)


def _paragraph(*sentences):
    return textwrap.fill(" ".join(sentences), 120, break_long_words=False, break_on_hyphens=False)


def _class_parts(name, kind):
    """What a class has from a base is left to that base's entry, or to the head of the page."""
    parent = next((each for each in bases(kind)[1:] if each in EXPORTS.values()), None)
    inherited = [DeviceObject, *(bases(parent) if parent else ())]
    owners, hidden = [each for each in bases(kind) if each not in inherited], set(INTERNAL.get(name, "").split())
    held = [] if name in MADE_BY_PROGRAMS else fields(kind)
    held += sorted(attributes(owners) - hidden - set(fields(kind)))
    paragraphs = [
        f"`{_call(name, kind)}`" if name in MADE_BY_PROGRAMS else "",
        (f"A kind of `{parent.__name__}`. " if parent else "") + _summary(_node(kind)),
        f"Members: {_names(kind.__members__)}" if issubclass(kind, Enum) else "",
        f"Attributes: {_names(held)}" if held else "",
    ]
    members = sorted(item for item in functions(owners).items() if item[0] not in hidden)
    return paragraphs, [_row(getattr(kind, member), node) for member, node in members]


def _entry(name):
    thing = EXPORTS[name]
    if inspect.isclass(thing):
        paragraphs, rows = _class_parts(name, thing)
    elif inspect.ismodule(thing):
        paragraphs, rows = [thing.__doc__], [_row(each, _node(each)) for each in module_functions(thing).values()]
    else:
        paragraphs, rows = [f"`{_call(name, thing)}`", _summary(_node(thing))], []
    return [f"### {name}", *map(_paragraph, paragraphs), table(["Member", "Notes"], rows) if rows else ""]


def reference():
    sections = {title: (guide, names.replace("()", "").split()) for title, (guide, names) in SECTIONS.items()}
    enums = [name for name, each in EXPORTS.items() if getattr(each, "__module__", "").startswith("vkemu.umd.vk")]
    if unplaced := EXPORTS.keys() - {*enums, *(name for _, names in sections.values() for name in names)}:
        raise LookupError(f"add {', '.join(sorted(unplaced))} to SECTIONS in {Path(__file__).name}")
    contents = [
        [f"[{title}](#{title.lower().replace(' ', '-')})", _names(names), f"[{guide.partition('#')[0]}]({guide})"]
        for title, (guide, names) in sections.items()
    ]
    parts = [
        "# API reference",
        _paragraph(
            "All that `vkemu` and `vkemu.rhi` export, generated from the code by `scripts/api_reference.py`. These",
            "names will keep working, and so will those that the manual's examples take from elsewhere:",
            "`vkemu.shaders.spirv`, `vkemu.demos.create`, and what `vkemu.tools.labs` exports for [a lab](labs.md).",
            "Any other may change, even if it has no underscore. [The API](api.md) is the guide to start with, and",
            "`help()` adds the types of the arguments.",
        ),
        _paragraph(
            "A class that is shown without arguments is one that you are given. Each object that a device creates",
            "also has `device`, a `label` that can be set, and `destroy()`, which the end of a `with` block calls.",
            "A command with no notes is Vulkan's of that name. A default in capitals is a member of an enum.",
        ),
        table(
            ["Section", "Names", "Guide"], [*contents, ["[Vulkan's enums](#vulkans-enums)", "`Format` and so on", ""]]
        ),
    ]
    for title, (_, names) in sections.items():
        parts += [f"## {title}", *(part for name in names for part in _entry(name))]
    parts += [
        "## Vulkan's enums",
        _paragraph(
            "These have Vulkan's values, and its names without their prefixes and suffixes:",
            "`VK_IMAGE_USAGE_SAMPLED_BIT` is `ImageUsage.SAMPLED`. A name that would start with a digit has `TYPE_`",
            "before it. Flags combine with `|`. Not every member is [supported](support.md).",
        ),
        _paragraph(_names(enums)),
    ]
    return "\n\n".join(filter(None, parts)) + "\n"


if __name__ == "__main__":
    PAGE.write_text(reference(), "utf-8")
