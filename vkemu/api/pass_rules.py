"""Vulkan's small rules about attachments: their layouts, sample counts, resolve modes and clear values."""

import dataclasses
from collections.abc import Sequence
from enum import Enum
from typing import TypeAlias

import numpy as np

from vkemu.api.base import brief, instance, items, member, whole_number
from vkemu.errors import ValidationError
from vkemu.hw.spec.formats import LAYOUTS, TexelFormat
from vkemu.hw.spec.limits import MAX_COLOR_TARGETS, MAX_SAMPLES, MAX_VIEWS
from vkemu.umd.images import plane_layout, planes_of
from vkemu.umd.pipeline_state import RenderingFormats
from vkemu.umd.vk import Format, ImageAspect, ImageLayout, ImageUsage, ResolveMode

ClearValue: TypeAlias = Sequence[float] | float | None
DEPTH_STENCIL = (ImageAspect.DEPTH, ImageAspect.STENCIL)


class Role(Enum):
    COLOR = ImageUsage.COLOR_ATTACHMENT
    DEPTH_STENCIL = ImageUsage.DEPTH_STENCIL_ATTACHMENT
    INPUT = ImageUsage.INPUT_ATTACHMENT
    SHADING_RATE = ImageUsage.FRAGMENT_SHADING_RATE_ATTACHMENT


def is_read_only(layout: ImageLayout, aspect: ImageAspect) -> bool:
    return plane_layout(layout, aspect) is ImageLayout.READ_ONLY_OPTIMAL


def default_layout(role: Role, aspect: ImageAspect) -> ImageLayout:
    if role is Role.SHADING_RATE:
        return ImageLayout.FRAGMENT_SHADING_RATE_ATTACHMENT_OPTIMAL
    if aspect is ImageAspect.COLOR:
        return ImageLayout.SHADER_READ_ONLY_OPTIMAL if role is Role.INPUT else ImageLayout.COLOR_ATTACHMENT_OPTIMAL
    if role is Role.INPUT:
        return ImageLayout.DEPTH_STENCIL_READ_ONLY_OPTIMAL
    return ImageLayout.DEPTH_STENCIL_ATTACHMENT_OPTIMAL


def layout_serves(layout: ImageLayout, role: Role, aspect: ImageAspect) -> bool:
    if layout is ImageLayout.GENERAL:
        return True
    if role is Role.SHADING_RATE:
        return layout is default_layout(role, aspect)
    if role is Role.INPUT:  # A shader may read just one of depth and stencil, while the other is written.
        return is_read_only(layout, aspect) or (aspect in DEPTH_STENCIL and "READ_ONLY" in layout.name)
    if is_read_only(layout, aspect):
        return role is Role.DEPTH_STENCIL and layout is not ImageLayout.SHADER_READ_ONLY_OPTIMAL
    return plane_layout(layout, aspect) is ImageLayout.ATTACHMENT_OPTIMAL


def checked_samples(call: str, samples: object) -> int:
    count = whole_number(call, "samples", samples, 1, MAX_SAMPLES)
    if count.bit_count() > 1:
        raise ValidationError(f"{call}: samples must be a power of two, not {count}.")
    return count


def resolve_modes(format: TexelFormat) -> tuple[ResolveMode, ...]:
    """Those that a plane may have. The first is its default."""
    if LAYOUTS[format].is_stencil:
        return ResolveMode.SAMPLE_ZERO, ResolveMode.MIN, ResolveMode.MAX
    if LAYOUTS[format].is_depth:
        return ResolveMode.SAMPLE_ZERO, ResolveMode.AVERAGE, ResolveMode.MIN, ResolveMode.MAX
    return (ResolveMode.SAMPLE_ZERO if LAYOUTS[format].is_integer else ResolveMode.AVERAGE,)


def checked_formats(call: str, given: object) -> RenderingFormats:
    formats = instance(call, "rendering", given, RenderingFormats)

    def checked(format: object, aspect: ImageAspect) -> Format | None:
        found = Format.UNDEFINED if format is None else member(call, Format, format)
        if found and aspect not in planes_of(found):
            raise ValidationError(f"{call}: rendering has {brief(found)} where it needs a format with {brief(aspect)}.")
        return found or None

    colors = tuple(checked(each, ImageAspect.COLOR) for each in items(call, "colors", formats.colors))
    whole_number(call, "the number of colour attachments", len(colors), 0, MAX_COLOR_TARGETS)
    return RenderingFormats(
        colors=colors,
        depth=checked(formats.depth, ImageAspect.DEPTH),
        stencil=checked(formats.stencil, ImageAspect.STENCIL),
        samples=None if formats.samples is None else checked_samples(call, formats.samples),
        view_mask=whole_number(call, "view_mask", formats.view_mask, 0, (1 << MAX_VIEWS) - 1),
    )


def with_samples(formats: RenderingFormats, samples: int) -> RenderingFormats:
    """A subpass with no attachments has no sample count: each of its pipelines has its own."""
    return dataclasses.replace(
        formats, samples=samples if any((*formats.colors, formats.depth, formats.stencil)) else None
    )


def format_difference(made_for: RenderingFormats, actual: RenderingFormats) -> str | None:
    """The first way in which a subpass is not what something was made for."""
    for field in dataclasses.fields(actual):
        wanted, found = (getattr(each, field.name) for each in (made_for, actual))
        if field.name == "colors":  # Unused slots at the end are as good as none.
            length = max(len(wanted), len(found))
            wanted, found = ([*each, *[None] * (length - len(each))] for each in (wanted, found))
        if wanted != found:
            return f"{field.name}={brief(wanted)}, where the pass has {brief(found)}"
    return None


def clear_numbers(call: str, given: ClearValue, aspect: ImageAspect) -> list[float]:
    """Four numbers for one plane. Depth and stencil take a (depth, stencil) pair, or their own number alone."""
    if given is None:
        return [float(aspect is ImageAspect.DEPTH), 0.0, 0.0, 0.0]
    try:
        values = np.array(given, np.float64)
    except (TypeError, ValueError, OverflowError):
        values = np.zeros(0)
    if aspect is ImageAspect.COLOR:
        if values.shape == (4,):
            return list(map(float, values))
        wanted = "four numbers (red, green, blue, alpha)"
    else:
        value = float(values.flat[0 if aspect is ImageAspect.DEPTH else -1]) if values.shape in ((), (2,)) else -1.0
        if aspect is ImageAspect.DEPTH and 0 <= value <= 1:
            return [abs(value)] * 4  # Depths compare by their bits, so -0 would be below 0.
        if aspect is ImageAspect.STENCIL and value >= 0 and value.is_integer():
            return [float(int(value) & 0xFF)] * 4
        wanted = "a depth from 0 to 1, or that and a whole stencil value"
    raise ValidationError(f"{call}: a clear value must be {wanted}, not {brief(given)}.")
