"""Lays out descriptor sets, and encodes the descriptors in them."""

from collections.abc import Mapping

from vkemu.errors import UnsupportedError
from vkemu.hw.spec.descriptors import (
    DESCRIPTOR_SIZE,
    BufferDescriptor,
    Filtering,
    ImageDescriptor,
    SamplerDescriptor,
    Tag,
    Wrap,
)
from vkemu.hw.spec.layout import Struct
from vkemu.hw.spec.state import Surface
from vkemu.umd.compiler.interface import Placement
from vkemu.umd.translate import to_hardware
from vkemu.umd.vk import DescriptorType, Filter, SamplerAddressMode, SamplerMipmapMode

# How many hardware descriptors each type takes.
_SLOTS = {
    DescriptorType.UNIFORM_BUFFER: 1,
    DescriptorType.STORAGE_BUFFER: 1,
    DescriptorType.SAMPLED_IMAGE: 1,
    DescriptorType.SAMPLER: 1,
    DescriptorType.COMBINED_IMAGE_SAMPLER: 2,
}


def lay_out_set(bindings: Mapping[int, tuple[DescriptorType, int]]) -> tuple[dict[int, Placement], int]:
    """Given each binding's type and count, returns its place, and the size of the set."""
    placements, size = {}, 0
    for binding, (kind, count) in sorted(bindings.items()):
        if kind not in _SLOTS:
            raise UnsupportedError(f"DescriptorType.{kind.name}")
        placements[binding] = Placement(size, _SLOTS[kind] * DESCRIPTOR_SIZE, count)
        size += placements[binding].stride * count
    return placements, size


def _padded(descriptor: Struct) -> bytes:
    return descriptor.encode().ljust(DESCRIPTOR_SIZE, b"\0")


def encode_buffer(address: int, size: int) -> bytes:
    return _padded(BufferDescriptor(tag=Tag.BUFFER, size=size, address=address))


def encode_image(first: Surface, levels: int) -> bytes:
    return _padded(ImageDescriptor(tag=Tag.IMAGE, levels=levels, **vars(first)))


def encode_sampler(
    filters: tuple[Filter, Filter],
    mipmap_mode: SamplerMipmapMode,
    address_modes: tuple[SamplerAddressMode, SamplerAddressMode],
    lod_bias: float,
    lod_range: tuple[float, float],
) -> bytes:
    filtering = Filtering(
        magnify_linear=filters[0] == Filter.LINEAR,
        minify_linear=filters[1] == Filter.LINEAR,
        mip_linear=mipmap_mode == SamplerMipmapMode.LINEAR,
        wrap=[to_hardware(Wrap, mode) for mode in address_modes],
    )
    low, high = lod_range
    return _padded(
        SamplerDescriptor(tag=Tag.SAMPLER, filtering=filtering, lod_bias=lod_bias, min_lod=low, max_lod=high)
    )
