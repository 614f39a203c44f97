"""Puts a script's buffers on the device for one command, and brings them back afterwards."""

from vkemu import api as vk
from vkemu.tools.amber.script import Binding, Buffer

_ANY_BUFFER_USAGE = vk.BufferUsage(sum(vk.BufferUsage))
_ANY_IMAGE_USAGE = vk.ImageUsage.TRANSFER_SRC | vk.ImageUsage.TRANSFER_DST | vk.ImageUsage.SAMPLED


def format_of(buffer: Buffer) -> vk.Format:
    if buffer.element.format is None:
        raise vk.InputError(f"the elements of {buffer.name} are not texels")
    return buffer.element.format


class Transfers:
    """An image goes through its buffer's copy on the device, and is always in the GENERAL layout."""

    def __init__(self, commands: vk.CommandBuffer) -> None:
        self._commands, self._device = commands, commands.device
        self._buffers: dict[Buffer, vk.Buffer] = {}
        self._images: dict[Buffer, vk.Image] = {}

    def buffer(self, source: Buffer) -> vk.Buffer:
        if not source.data.size:
            raise vk.InputError(f"{source.name} is empty. Give it a SIZE or DATA.")
        if source not in self._buffers:
            self._buffers[source] = self._device.create_buffer(
                data=source.data, usage=_ANY_BUFFER_USAGE, label=source.name
            )
        return self._buffers[source]

    def view(self, source: Buffer, base_mip_level: int = 0) -> vk.ImageView:
        if source not in self._images:
            format, size = format_of(source), source.size or (source.count,)
            roles = (
                vk.ImageUsage.DEPTH_STENCIL_ATTACHMENT
                if format.name[0] == "D"
                else vk.ImageUsage.COLOR_ATTACHMENT | vk.ImageUsage.STORAGE
            )
            self._images[source] = image = self._device.create_image(
                size=size,
                format=format,
                usage=_ANY_IMAGE_USAGE | roles,
                mip_levels=source.mip_levels,
                label=source.name,
            )
            self._commands.pipeline_barrier(
                vk.ImageBarrier(image, old_layout=vk.ImageLayout.UNDEFINED, new_layout=vk.ImageLayout.GENERAL)
            )
            for level in range(source.mip_levels):  # As in Amber, every level starts at the buffer's first byte.
                self._commands.copy_buffer_to_image(self.buffer(source), image, mip_level=level)
        return self._device.create_image_view(self._images[source], base_mip_level=base_mip_level)

    def write(self, target: vk.DescriptorSet, number: int, binding: Binding) -> None:
        device, kind = self._device, binding.type.name
        samplers = [device.create_sampler(**options) for options in binding.samplers]
        if not binding.buffers:
            for element, sampler in enumerate(samplers):
                target.write(number, sampler, element=element)
        for element, source in enumerate(binding.buffers):
            if "IMAGE" in kind:
                view = self.view(source, binding.base_mip_level)
                target.write(number, (view, samplers[element]) if samplers else view, element=element)
            elif "TEXEL" in kind:
                target.write(
                    number, device.create_buffer_view(self.buffer(source), format=format_of(source)), element=element
                )
            else:
                offset, size = binding.offsets[element], binding.ranges[element]
                if size < 0:
                    size = source.data.size - offset - sum(binding.dynamic_offsets[element : element + 1])
                target.write(number, vk.BufferRange(self.buffer(source), offset, size), element=element)

    def record_read_back(self) -> None:
        self._commands.pipeline_barrier(vk.MemoryBarrier())
        for source, image in self._images.items():
            self._commands.copy_image_to_buffer(image, self._buffers[source])
        self._commands.pipeline_barrier(
            vk.MemoryBarrier(dst_stage=vk.PipelineStage.HOST, dst_access=vk.Access.HOST_READ)
        )

    def finish(self) -> None:
        for source, buffer in self._buffers.items():
            source.data = buffer.map().copy()
