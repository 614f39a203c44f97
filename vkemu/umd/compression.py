"""Which images and layouts are compressed, and what a change of layout therefore takes."""

from vkemu.hw.spec.compression import Metadata
from vkemu.hw.spec.packet import Packet
from vkemu.hw.spec.packets import ExpandSurface
from vkemu.hw.spec.profile import Profile
from vkemu.hw.spec.state import Surface
from vkemu.umd.vk import ImageAspect, ImageLayout, ImageUsage


def choose_metadata(profile: Profile, aspect: ImageAspect, usage: ImageUsage) -> Metadata:
    """Attachments have it, unless shaders may store to them. A tiler keeps depth ranges on the chip alone."""
    if not usage & (ImageUsage.COLOR_ATTACHMENT | ImageUsage.DEPTH_STENCIL_ATTACHMENT) or ImageUsage.STORAGE in usage:
        return Metadata.NONE
    if profile.tiled and ImageUsage.TRANSIENT_ATTACHMENT in usage:  # Resetting metadata would make it need memory.
        return Metadata.NONE
    if profile.tiled and profile.transaction_elimination and aspect is ImageAspect.COLOR:
        return Metadata.SIGNED
    if not profile.compression:
        return Metadata.NONE
    return Metadata.HTILE if aspect is ImageAspect.DEPTH and not profile.tiled else Metadata.DCC


def is_compressed(profile: Profile, layout: ImageLayout) -> bool:
    """Only the back end writes compressed blocks, so a layout that lets anything else write has none."""
    if layout is ImageLayout.TRANSFER_SRC_OPTIMAL:
        return profile.copy_unit_decompresses and profile.texture_unit_decompresses  # Blits read as textures do.
    if layout is ImageLayout.PRESENT_SRC:
        return profile.copy_unit_decompresses  # The display has the same decoder.
    if layout is ImageLayout.FRAGMENT_SHADING_RATE_ATTACHMENT_OPTIMAL:
        return False  # Rates are read as plain bytes.
    if "READ_ONLY" in layout.name:
        return profile.texture_unit_decompresses
    return "ATTACHMENT" in layout.name


def lower_transition(
    profile: Profile, surface: Surface, slices: int, old: ImageLayout, new: ImageLayout
) -> list[Packet]:
    """`slices` counts from `surface` on, with each sample as one."""
    is_undefined = old in (ImageLayout.UNDEFINED, ImageLayout.PREINITIALIZED)
    if surface.metadata and (is_undefined or (is_compressed(profile, old) and not is_compressed(profile, new))):
        return [ExpandSurface(surface=surface, slices=slices, discard=is_undefined)]
    return []
