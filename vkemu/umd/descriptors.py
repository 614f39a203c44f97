"""Lays out descriptor sets, and encodes the descriptors in them."""

from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from typing import NamedTuple

from vkemu.hw.spec.descriptors import (
    DESCRIPTOR_SIZE,
    Border,
    BufferDescriptor,
    Filtering,
    ImageDescriptor,
    Reduction,
    SamplerDescriptor,
    Shape,
    Swizzle,
    Tag,
    Wrap,
)
from vkemu.hw.spec.formats import LAYOUTS, TexelFormat
from vkemu.hw.spec.layout import Struct, round_up
from vkemu.hw.spec.state import Compare
from vkemu.umd.compiler.interface import Placement, Resource
from vkemu.umd.images import MipChain
from vkemu.umd.translate import to_hardware
from vkemu.umd.vk import (
    BorderColor,
    CompareOp,
    ComponentSwizzle,
    DescriptorBindingFlag,
    DescriptorType,
    Filter,
    ImageViewType,
    SamplerAddressMode,
    SamplerMipmapMode,
    SamplerReductionMode,
)

# A set's dynamic offsets are added to a copy of its descriptors, so the hardware has no dynamic kind.
DYNAMIC_TYPES = {
    DescriptorType.UNIFORM_BUFFER_DYNAMIC: DescriptorType.UNIFORM_BUFFER,
    DescriptorType.STORAGE_BUFFER_DYNAMIC: DescriptorType.STORAGE_BUFFER,
}
# What a shader takes each of these for.
SHADER_TYPES = DYNAMIC_TYPES | {DescriptorType.INLINE_UNIFORM_BLOCK: DescriptorType.UNIFORM_BUFFER}
RUNTIME_ARRAY_LENGTH = 1 << 17  # In an inferred layout.
NO_FLAGS = DescriptorBindingFlag(0)
UNSWIZZLED = ComponentSwizzle.R, ComponentSwizzle.G, ComponentSwizzle.B, ComponentSwizzle.A
_SHAPES = {
    ImageViewType.TYPE_1D: Shape.FLAT,
    ImageViewType.TYPE_2D: Shape.FLAT,
    ImageViewType.TYPE_3D: Shape.VOLUME,
    ImageViewType.CUBE: Shape.CUBE,
    ImageViewType.TYPE_1D_ARRAY: Shape.ARRAY,
    ImageViewType.TYPE_2D_ARRAY: Shape.ARRAY,
    ImageViewType.CUBE_ARRAY: Shape.CUBE_ARRAY,
}


class BindingShape(NamedTuple):
    type: DescriptorType
    elements: int  # Bytes, for an inline uniform block.
    flags: DescriptorBindingFlag = NO_FLAGS

    @property
    def is_heap(self) -> bool:
        """Which of a heap's descriptors a shader will use, or what they will be, is unknown until it runs."""
        return bool(self.flags & (DescriptorBindingFlag.PARTIALLY_BOUND | DescriptorBindingFlag.UPDATE_AFTER_BIND))


def lay_out_set(bindings: Mapping[int, BindingShape]) -> tuple[dict[int, Placement], int]:
    """Each binding's place, and the size of the set. An inline block is a buffer's descriptor, and then its bytes."""
    placements, size = {}, 0
    for binding, (kind, count, flags) in sorted(bindings.items()):
        if kind is DescriptorType.INLINE_UNIFORM_BLOCK:
            placements[binding] = Placement(size, DESCRIPTOR_SIZE, 1)
            size += DESCRIPTOR_SIZE + round_up(count, DESCRIPTOR_SIZE)
            continue
        is_variable = DescriptorBindingFlag.VARIABLE_DESCRIPTOR_COUNT in flags
        if is_variable:
            size += DESCRIPTOR_SIZE
        stride = 2 * DESCRIPTOR_SIZE if kind is DescriptorType.COMBINED_IMAGE_SAMPLER else DESCRIPTOR_SIZE
        placements[binding] = Placement(size, stride, count, bool(flags), is_variable)
        size += stride * count
    return placements, size


def _padded(descriptor: Struct) -> bytes:
    return descriptor.encode().ljust(DESCRIPTOR_SIZE, b"\0")


def encode_buffer(address: int, size: int) -> bytes:
    return _padded(BufferDescriptor(tag=Tag.BUFFER, size=size, address=address))


@cache
def _swizzle(components: tuple[ComponentSwizzle, ...]) -> list[Swizzle]:
    return [to_hardware(Swizzle, each) for each in components]


def describe_image(
    chain: MipChain,
    address: int,
    format: TexelFormat,
    shape: Shape,
    levels: range,
    slices: range,
    components: Sequence[ComponentSwizzle] = UNSWIZZLED,
) -> ImageDescriptor:
    """Part of a plane, seen in `format`. If that is not compressed and the plane is, each block is a texel."""
    first, (width, height, depth) = chain.surface(address, levels[0]), chain.extent(levels[0])
    first.format = format
    if LAYOUTS[format].is_compressed:
        first.width, first.height = width, height
    return ImageDescriptor(
        tag=Tag.IMAGE,
        shape=Shape.LINEAR if chain.is_linear else shape,
        levels=len(levels),
        slices=depth,
        first_slice=slices[0],
        slice_count=depth if shape is Shape.VOLUME else len(slices),
        samples=chain.samples,
        swizzle=_swizzle(tuple(components)),
        compressed=chain.is_sampled_compressed,
        **vars(first),
    )


def encode_image(
    chain: MipChain,
    address: int,
    format: TexelFormat,
    view_type: ImageViewType,
    levels: range,
    layers: range,
    components: Sequence[ComponentSwizzle],
) -> bytes:
    slices = range(layers.start * chain.samples, layers.stop * chain.samples)
    return _padded(describe_image(chain, address, format, _SHAPES[view_type], levels, slices, components))


def encode_texel_buffer(address: int, texels: int, format: TexelFormat) -> bytes:
    return _padded(
        ImageDescriptor(
            tag=Tag.IMAGE,
            format=format,
            shape=Shape.BUFFER,
            levels=1,
            width=texels,
            height=1,
            slices=1,
            first_slice=0,
            slice_count=1,
            samples=1,
            swizzle=_swizzle(UNSWIZZLED),
            address=address,
        )
    )


def inferred_sets(resources: Iterable[Resource]) -> dict[int, dict[int, BindingShape]]:
    """Each set's bindings. Where resources share one, the longest decides. A runtime array gets every flag it can."""
    sets: dict[int, dict[int, BindingShape]] = {}
    resources = sorted(resources, key=lambda each: (not each.elements, each.elements))
    for each in resources:
        shape = BindingShape(each.type, each.elements)
        if not each.elements:
            is_last = all(other.binding <= each.binding for other in resources if other.set == each.set)
            left_out = NO_FLAGS if is_last else DescriptorBindingFlag.VARIABLE_DESCRIPTOR_COUNT
            shape = BindingShape(each.type, RUNTIME_ARRAY_LENGTH, ~left_out)
        sets.setdefault(each.set, {})[each.binding] = shape
    return sets


def inferred_placements(resources: Iterable[Resource]) -> dict[tuple[int, int], Placement]:
    """Where a layout of just these resources would put them."""
    return {
        (index, binding): place
        for index, bindings in inferred_sets(resources).items()
        for binding, place in lay_out_set(bindings)[0].items()
    }


def encode_sampler(
    filters: tuple[Filter, Filter],
    mipmap_mode: SamplerMipmapMode,
    address_modes: Sequence[SamplerAddressMode],
    compare_op: CompareOp,
    lod_bias: float,
    lod_range: tuple[float, float],
    *,
    max_anisotropy: float,
    border: BorderColor,
    reduction: SamplerReductionMode,
    unnormalised: bool,
) -> bytes:
    filtering = Filtering(
        magnify_linear=filters[0] == Filter.LINEAR,
        minify_linear=filters[1] == Filter.LINEAR,
        mip_linear=mipmap_mode == SamplerMipmapMode.LINEAR,
        wrap=[to_hardware(Wrap, mode) for mode in address_modes],
        compare=to_hardware(Compare, compare_op),
        border=Border[border.name.split("_", 1)[1]],
        reduction=to_hardware(Reduction, reduction),
        unnormalised=unnormalised,
        anisotropic=max_anisotropy > 1,
    )
    low, high = lod_range
    return _padded(
        SamplerDescriptor(
            tag=Tag.SAMPLER,
            filtering=filtering,
            lod_bias=lod_bias,
            min_lod=low,
            max_lod=high,
            max_anisotropy=max_anisotropy,
        )
    )
