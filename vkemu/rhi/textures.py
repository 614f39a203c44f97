"""Textures. Between submissions, each rests in a layout that suits all its bindings."""

import os
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from vkemu import api as vk
from vkemu.api.formats import format_layout
from vkemu.files import encode_png, write_png
from vkemu.hw.spec import formats

_USAGE = vk.ImageUsage.SAMPLED | vk.ImageUsage.TRANSFER_SRC | vk.ImageUsage.TRANSFER_DST


def texture_usage(storage: bool) -> vk.ImageUsage:
    """Storage is only on request, because it costs a target its compression."""
    return _USAGE | vk.ImageUsage.STORAGE if storage else _USAGE


def resting_layout(image: vk.Image) -> vk.ImageLayout:
    """A pass cannot change layouts between its draws, so what shaders may store to stays in GENERAL."""
    return vk.ImageLayout.GENERAL if vk.ImageUsage.STORAGE in image.usage else vk.ImageLayout.SHADER_READ_ONLY_OPTIMAL


def mip_chain(texels: NDArray[Any], format: vk.Format) -> Iterator[NDArray[Any]]:
    """Every level down to 1x1. Each is a box filter of the one before, in linear light."""
    yield texels
    texel_format = formats.TexelFormat[format.name]
    colors = formats.unpack(texel_format, texels)
    while max(colors.shape[-3:-1]) > 1:
        for axis in (-3, -2):
            length = colors.shape[axis]
            starts = np.arange(max(length // 2, 1)) * 2  # The last box of an odd side takes three texels.
            sizes = np.diff(starts, append=length).reshape((-1, 1) if axis == -2 else (-1, 1, 1))
            colors = np.add.reduceat(colors, starts, axis) / sizes
        yield formats.pack(texel_format, colors)


class Texture:
    """An image, with a view of it and a sampler."""

    def __init__(self, image: vk.Image, sampler: vk.Sampler) -> None:
        self.image, self.view, self.sampler = image, image.device.create_image_view(image), sampler

    def layers(self) -> list[tuple[vk.ImageView, vk.Sampler]]:
        """Each layer as a descriptor of its own, for a bindless array."""
        view = partial(self.image.device.create_image_view, self.image, layer_count=1)
        return [(view(base_array_layer=layer), self.sampler) for layer in range(self.image.array_layers)]

    def read(self) -> NDArray[Any]:
        """Wait for the GPU, and return level 0 of layer 0: rows from the top, channels as the format has them.

        A packed format has one word for a texel, and a compressed one the bytes of each block.
        """
        image, device, layout = self.image, self.image.device, format_layout(self.image.format)
        width, height = (-(-side // layout.block_side) for side in self.view.size)
        buffer = device.create_buffer(
            size=width * height * layout.size, usage=vk.BufferUsage.TRANSFER_DST, label="read-back"
        )
        resting, copying = resting_layout(image), vk.ImageLayout.TRANSFER_SRC_OPTIMAL
        with device.create_command_buffer(label=f"read {image.label}").record() as commands:
            commands.pipeline_barrier(vk.ImageBarrier(image, old_layout=resting, new_layout=copying))
            commands.copy_image_to_buffer(image, buffer, layer_count=1)
            commands.pipeline_barrier(
                vk.ImageBarrier(image, old_layout=copying, new_layout=resting),
                vk.BufferBarrier(buffer, dst_stage=vk.PipelineStage.HOST, dst_access=vk.Access.HOST_READ),
            )
        device.queue.submit(commands).wait()
        with buffer:
            return buffer.map(layout.channel_dtype).reshape(height, width, -1).copy()

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write a PNG. Formats with more than 8 bits are clamped to 0..1 and rounded."""
        write_png(path, self._pixels())

    def _repr_png_(self) -> bytes | None:
        """For a notebook, which shows `repr` instead if there is no picture to be had now."""
        if self.image.device.is_paused:
            return None
        try:
            return encode_png(self._pixels())
        except (vk.ValidationError, vk.DeviceLostError):
            return None

    def __repr__(self) -> str:
        width, height = self.view.size
        return f"{type(self).__name__} {self.image.label!r}, {width}x{height} {self.image.format.name}"

    def _pixels(self) -> NDArray[Any]:
        texels, name = self.read(), self.image.format.name
        if format_layout(self.image.format).is_compressed:
            raise vk.ValidationError(f"save: {self.image} has {name}, which is compressed. Draw it to a target first.")
        stored = formats.TexelFormat[name.replace("SRGB", "UNORM")]  # A PNG holds sRGB values as they are.
        plain = formats.TexelFormat.R8G8B8A8_UNORM
        return texels if stored is plain else formats.pack(plain, formats.unpack(stored, texels))


def upload_texture(
    texels: NDArray[Any], format: vk.Format, mipmaps: bool, storage: bool, sampler: vk.Sampler, label: str
) -> Texture:
    device, layout = sampler.device, format_layout(format)
    items = layout.size // layout.channel_dtype.itemsize
    if texels.ndim not in (3, 4) or texels.shape[-1] != items or texels.dtype != layout.channel_dtype:
        raise vk.ValidationError(
            f"texture: {format.name} takes a {layout.channel_dtype} array of shape (height, width, {items}), "
            f"but {label!r} is {texels.dtype} of shape {texels.shape}."
        )
    if mipmaps and layout.is_compressed:
        raise vk.ValidationError(f"texture: {label!r} is compressed, so its levels cannot be made. Pass mipmaps=False.")
    size = texels.shape[-2] * layout.block_side, texels.shape[-3] * layout.block_side
    image = device.create_image(
        size=size,
        format=format,
        usage=texture_usage(storage),
        mip_levels=max(size).bit_length() if mipmaps else 1,
        array_layers=len(texels) if texels.ndim == 4 else 1,
        label=label,
    )
    copying = vk.ImageLayout.TRANSFER_DST_OPTIMAL
    with device.create_command_buffer(label=f"upload {label}").record() as commands:
        commands.pipeline_barrier(vk.ImageBarrier(image, old_layout=vk.ImageLayout.UNDEFINED, new_layout=copying))
        for level, data in enumerate(mip_chain(texels, format) if mipmaps else [texels]):
            staging = device.create_buffer(data=data, usage=vk.BufferUsage.TRANSFER_SRC, label=f"staging for {label}")
            commands.copy_buffer_to_image(staging, image, mip_level=level)
        commands.pipeline_barrier(vk.ImageBarrier(image, old_layout=copying, new_layout=resting_layout(image)))
    device.queue.submit(commands)
    return Texture(image, sampler)


def copy_with_levels(source: Texture, sampler: vk.Sampler, label: str) -> Texture:
    """Each level is a blit of the one before."""
    device, size, resting = sampler.device, source.view.size, resting_layout(source.image)
    levels, general = max(size).bit_length(), vk.ImageLayout.GENERAL
    image = device.create_image(size=size, format=source.image.format, usage=_USAGE, mip_levels=levels, label=label)
    with device.create_command_buffer(label=f"make {label}").record() as commands:
        commands.pipeline_barrier(
            vk.ImageBarrier(source.image, old_layout=resting, new_layout=general),
            vk.ImageBarrier(image, old_layout=vk.ImageLayout.UNDEFINED, new_layout=general),
        )
        commands.copy_image(source.image, image, layer_count=1)
        for level in range(1, levels):
            commands.pipeline_barrier(vk.MemoryBarrier())
            commands.blit_image(image, image, src_mip_level=level - 1, dst_mip_level=level, filter=vk.Filter.LINEAR)
        commands.pipeline_barrier(
            vk.ImageBarrier(source.image, old_layout=general, new_layout=resting),
            vk.ImageBarrier(image, old_layout=general, new_layout=resting_layout(image)),
        )
    device.queue.submit(commands)
    return Texture(image, sampler)
