"""Checks what is written to a descriptor, encodes it, and later checks it against the shader that uses it."""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

from vkemu.api.acceleration_structure import AccelerationStructure
from vkemu.api.accesses import ResourceAccess
from vkemu.api.base import DeviceObject, brief, usable, whole_number
from vkemu.api.buffer import BUFFER_ALIGNMENT, Buffer, BufferRange, BufferView
from vkemu.api.formats import format_layout
from vkemu.api.image import ImageView, Sampler
from vkemu.errors import ValidationError
from vkemu.hw.spec.descriptors import MAX_RESOURCE_BYTES
from vkemu.hw.spec.formats import LAYOUTS, TexelFormat
from vkemu.umd import descriptors
from vkemu.umd.compiler.interface import Resource
from vkemu.umd.images import planes_of
from vkemu.umd.vk import (
    AccelerationStructureType,
    Access,
    BufferUsage,
    DescriptorType,
    ImageUsage,
    ImageViewType,
    PipelineStage,
)

if TYPE_CHECKING:
    from vkemu.api.device import Device

_IMAGE_USES = {
    DescriptorType.SAMPLED_IMAGE: (ImageUsage.SAMPLED, Access.SHADER_SAMPLED_READ),
    DescriptorType.STORAGE_IMAGE: (ImageUsage.STORAGE, Access.SHADER_STORAGE_READ),
    DescriptorType.INPUT_ATTACHMENT: (ImageUsage.INPUT_ATTACHMENT, Access.INPUT_ATTACHMENT_READ),
}
_BUFFER_USES = {
    DescriptorType.UNIFORM_BUFFER: (BufferUsage.UNIFORM_BUFFER, Access.UNIFORM_READ),
    DescriptorType.STORAGE_BUFFER: (BufferUsage.STORAGE_BUFFER, Access.SHADER_STORAGE_READ),
}
_TEXEL_BUFFER_USES = {
    DescriptorType.UNIFORM_TEXEL_BUFFER: (BufferUsage.UNIFORM_TEXEL_BUFFER, Access.SHADER_SAMPLED_READ),
    DescriptorType.STORAGE_TEXEL_BUFFER: (BufferUsage.STORAGE_TEXEL_BUFFER, Access.SHADER_STORAGE_READ),
}
_VIEW_TYPE_FOR = {
    "1D": ImageViewType.TYPE_1D,
    "2D": ImageViewType.TYPE_2D,
    "3D": ImageViewType.TYPE_3D,
    "Cube": ImageViewType.CUBE,
    "1DArray": ImageViewType.TYPE_1D_ARRAY,
    "2DArray": ImageViewType.TYPE_2D_ARRAY,
    "CubeArray": ImageViewType.CUBE_ARRAY,
}


class Written(NamedTuple):
    data: bytes
    objects: tuple[DeviceObject, ...]
    access: ResourceAccess | None  # Its stage is for the draw to say.


def encode(device: Device, call: str, kind: DescriptorType, descriptor: object) -> Written:
    if kind is DescriptorType.SAMPLER:
        sampler = usable(device, call, descriptor, Sampler)
        return Written(sampler._descriptor, (sampler,), None)
    if kind is DescriptorType.COMBINED_IMAGE_SAMPLER:
        if not isinstance(descriptor, tuple) or len(descriptor) != 2:
            raise ValidationError(f"{call}: expected a (view, sampler) pair, not {brief(descriptor)}.")
        image = encode(device, call, DescriptorType.SAMPLED_IMAGE, descriptor[0])
        other = encode(device, call, DescriptorType.SAMPLER, descriptor[1])
        return Written(image.data + other.data, image.objects + other.objects, image.access)
    if kind in _IMAGE_USES:
        return _encode_image(call, usable(device, call, descriptor, ImageView), *_IMAGE_USES[kind])
    if kind in _TEXEL_BUFFER_USES:
        return _encode_texel_buffer(call, usable(device, call, descriptor, BufferView), *_TEXEL_BUFFER_USES[kind])
    if kind is DescriptorType.ACCELERATION_STRUCTURE:
        return _encode_structure(call, usable(device, call, descriptor, AccelerationStructure))
    given, offset, size = descriptor if isinstance(descriptor, BufferRange) else (descriptor, 0, None)
    buffer = usable(device, call, given, Buffer)
    usage, reads = _BUFFER_USES[descriptors.DYNAMIC_TYPES.get(kind, kind)]
    address, size = buffer._range(call, usage, offset, size)
    whole_number(call, "the range's size", size, 0, MAX_RESOURCE_BYTES)
    if offset % BUFFER_ALIGNMENT:
        device._report(f"{call}: the offset {offset} into {buffer} must be a multiple of {BUFFER_ALIGNMENT}.")
    access = ResourceAccess(buffer, range(offset, offset + size), PipelineStage.NONE, reads)
    return Written(descriptors.encode_buffer(address, size), (buffer,), access)


def _encode_structure(call: str, structure: AccelerationStructure) -> Written:
    if structure._level is AccelerationStructureType.BOTTOM_LEVEL:
        structure.device._report(
            f"{call}: {structure} is bottom-level, and rays start at the top. Make it an instance of a top-level one."
        )
    extent = structure._extent(call)
    access = structure._access(PipelineStage.NONE, Access.ACCELERATION_STRUCTURE_READ)
    return Written(descriptors.encode_buffer(extent.address, extent.size), (structure,), access)


def _encode_image(call: str, view: ImageView, usage: ImageUsage, reads: Access) -> Written:
    levels = view.levels if usage is ImageUsage.SAMPLED else view.levels[:1]
    access = ResourceAccess(view.image, levels, PipelineStage.NONE, reads, None, view.layers, view.aspects)
    return Written(view._descriptor(call, usage, levels), (view,), access)


def _encode_texel_buffer(call: str, view: BufferView, usage: BufferUsage, reads: Access) -> Written:
    address, size = view.buffer._range(call, usage, view.offset, view.size)
    whole_number(call, "the view's size", size, 0, MAX_RESOURCE_BYTES)
    data = descriptors.encode_texel_buffer(
        address, size // format_layout(view.format).size, TexelFormat[view.format.name]
    )
    return Written(
        data, (view,), ResourceAccess(view.buffer, range(view.offset, view.offset + size), PipelineStage.NONE, reads)
    )


def mismatch(resource: Resource, view: DeviceObject) -> str | None:
    """Why a shader cannot use a view, if it cannot. Assembly does not say what it expects."""
    if not resource.image or not isinstance(view, (ImageView, BufferView)):
        return None
    planes = planes_of(view.format)
    layout = LAYOUTS[planes[min(view.aspects if isinstance(view, ImageView) else planes)]]
    if layout.is_integer == (resource.texels == "float"):
        return f"it is of {resource.texels}, and {view} has {brief(view.format)}. Change one of them."
    if isinstance(view, BufferView):
        return None
    if ("MS" in resource.image) != (view.image.samples > 1):
        return f"it is {resource.image}, and {view} has {view.image.samples} samples. Only MS types take several."
    kind = resource.image.replace("MS", "")
    wanted = _VIEW_TYPE_FOR.get(kind, ImageViewType.TYPE_2D)
    # One layer is an array too, unless its view says that it is not. An input attachment's layers are for multiview.
    either = kind == "SubpassData" or (not view._type_was_given and len(view.layers) == 1)
    if view.view_type is wanted or (
        either and view.view_type.name.removesuffix("_ARRAY") == wanted.name.removesuffix("_ARRAY")
    ):
        return None
    return f"it is {resource.image}, and {view} is {brief(view.view_type)}. Create the view with {brief(wanted)}."
