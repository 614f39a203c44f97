"""Vertex and index arrays in device memory."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from vkemu import api as vk


def upload(device: vk.Device, data: NDArray[Any], usage: vk.BufferUsage, label: str) -> vk.Buffer:
    """Copy an array to a new device-local buffer. Later submissions see it."""
    staging = device.create_buffer(data=data, usage=vk.BufferUsage.TRANSFER_SRC, label=f"staging for {label}")
    usage |= vk.BufferUsage.TRANSFER_DST
    buffer = device.create_buffer(size=data.nbytes, usage=usage, memory=vk.MemoryProperty.DEVICE_LOCAL, label=label)
    with device.create_command_buffer(label=f"upload {label}").record() as commands:
        commands.copy_buffer(staging, buffer)
        commands.pipeline_barrier(
            vk.BufferBarrier(buffer, src_stage=vk.PipelineStage.COPY, src_access=vk.Access.TRANSFER_WRITE)
        )
    device.queue.submit(commands)
    return buffer


class Mesh:
    """Attribute n feeds location n, as floats."""

    def __init__(
        self, device: vk.Device, attributes: Sequence[ArrayLike], indices: ArrayLike | None, label: str
    ) -> None:
        arrays = [np.asarray(each, np.float32) for each in attributes]
        arrays = [each[:, None] if each.ndim == 1 else each for each in arrays]
        shapes = [each.shape for each in arrays]
        if not shapes or any(
            len(shape) != 2 or not 1 <= shape[1] <= 4 or not 0 < shape[0] == shapes[0][0] for shape in shapes
        ):
            raise vk.ValidationError(
                f"mesh: {label!r} needs arrays of one length, with 1 to 4 columns, not of shapes {shapes}."
            )
        self._widths = tuple(shape[1] for shape in shapes)
        self.vertices = upload(device, np.hstack(arrays), vk.BufferUsage.VERTEX_BUFFER, f"{label} vertices")
        self.count, self.indices = len(arrays[0]), None
        if indices is not None:
            numbers = np.asarray(indices).reshape(-1)
            if numbers.dtype.kind not in "iu" or not numbers.size or numbers.min() < 0 or numbers.max() >= self.count:
                raise vk.ValidationError(
                    f"mesh: the indices of {label!r} must be whole numbers from 0 to {self.count - 1}."
                )
            self.count = numbers.size
            self.indices = upload(device, numbers.astype(np.uint32), vk.BufferUsage.INDEX_BUFFER, f"{label} indices")

    @property
    def binding(self) -> vk.VertexBinding:
        """The layout of `vertices`, for a pipeline of your own."""
        attributes = [
            vk.VertexAttribute(
                location, vk.Format["R32G32B32A32"[: 3 * width] + "_SFLOAT"], 4 * sum(self._widths[:location])
            )
            for location, width in enumerate(self._widths)
        ]
        return vk.VertexBinding(4 * sum(self._widths), attributes)
