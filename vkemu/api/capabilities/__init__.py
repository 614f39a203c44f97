"""What a GPU offers, in Vulkan's own names and with no device made. The Python API and the C driver both read this."""

from vkemu.api.capabilities.extensions import device_extensions
from vkemu.api.capabilities.features import features
from vkemu.api.capabilities.images import ImageFormatProperties, image_format_properties
from vkemu.api.capabilities.matrices import CooperativeMatrixProperties, cooperative_matrix_properties
from vkemu.api.capabilities.properties import properties
from vkemu.api.capabilities.queues import QueueFamilyProperties, queue_families
from vkemu.api.capabilities.shading_rates import fragment_shading_rates
from vkemu.api.formats import format_features as format_properties
from vkemu.api.memory_types import memory_heaps_of as memory_heaps
from vkemu.api.memory_types import memory_types_of as memory_types

__all__ = [
    "CooperativeMatrixProperties",
    "ImageFormatProperties",
    "QueueFamilyProperties",
    "cooperative_matrix_properties",
    "device_extensions",
    "features",
    "format_properties",
    "fragment_shading_rates",
    "image_format_properties",
    "memory_heaps",
    "memory_types",
    "properties",
    "queue_families",
]
