"""What a barrier's stages and accesses call for on one profile: whom to wait for, and which caches to touch.

Making a write *available* takes it to where every other unit can get it, which is L2. Making it *visible* to an access
drops the older copies on that access's way there. Shaders' stores and the copy unit's land in L2 by themselves, so
only attachments have anything to flush. Where attachments bypass L2, they meet the rest in memory instead.
"""

from functools import lru_cache
from typing import NamedTuple

from vkemu.hw.spec.profile import Profile, SharedCache
from vkemu.hw.spec.sync_packets import Caches, Hold, Stages
from vkemu.umd.scopes import WRITES, named_accesses, named_stages, stages_from, stages_up_to
from vkemu.umd.vk import Access, PipelineStage

TEST_STAGES = PipelineStage.EARLY_FRAGMENT_TESTS | PipelineStage.LATE_FRAGMENT_TESTS
FRAMEBUFFER_STAGES = TEST_STAGES | PipelineStage.FRAGMENT_SHADER | PipelineStage.COLOR_ATTACHMENT_OUTPUT
RATE_USE = PipelineStage.FRAGMENT_SHADING_RATE_ATTACHMENT, Access.FRAGMENT_SHADING_RATE_ATTACHMENT_READ
_PIXEL_STAGES = FRAMEBUFFER_STAGES | RATE_USE[0]  # The back end reads the rates, bin by bin.
COLOR_ACCESSES = Access.COLOR_ATTACHMENT_READ | Access.COLOR_ATTACHMENT_WRITE
DEPTH_ACCESSES = Access.DEPTH_STENCIL_ATTACHMENT_READ | Access.DEPTH_STENCIL_ATTACHMENT_WRITE
_LAUNCHED = PipelineStage.COMPUTE_SHADER | PipelineStage.RAY_TRACING_SHADER
SHADER_STAGES = PipelineStage.PRE_RASTERIZATION_SHADERS | PipelineStage.FRAGMENT_SHADER | _LAUNCHED
NO_CACHES = Caches(0)

# The command processor reads indirect arguments and predicates itself, so they are never waited for.
_DRAINS = {
    Stages.VERTEX: named_stages(PipelineStage.VERTEX_INPUT | PipelineStage.PRE_RASTERIZATION_SHADERS),
    Stages.PIXEL: named_stages(_PIXEL_STAGES),
    Stages.COMPUTE: named_stages(_LAUNCHED),
    Stages.TRANSFER: named_stages(PipelineStage.ALL_TRANSFER | PipelineStage.ACCELERATION_STRUCTURE_BUILD),
    Stages.SIDE_QUEUE: named_stages(PipelineStage.BOTTOM_OF_PIPE),
}
# The caches between an access and L2. Indices, indirect arguments, predicates, rates and the copy unit have none.
_PATHS = [
    (PipelineStage.VERTEX_ATTRIBUTE_INPUT, Access.VERTEX_ATTRIBUTE_READ, Caches.VECTOR),
    (SHADER_STAGES, Access.SHADER_SAMPLED_READ, Caches.VECTOR),
    (SHADER_STAGES, Access.UNIFORM_READ | Access.SHADER_STORAGE_READ, Caches.VECTOR | Caches.SCALAR),
    (SHADER_STAGES, Access.ACCELERATION_STRUCTURE_READ, Caches.VECTOR | Caches.SCALAR),
    (PipelineStage.FRAGMENT_SHADER, Access.INPUT_ATTACHMENT_READ, Caches.VECTOR),
    (PipelineStage.COLOR_ATTACHMENT_OUTPUT, COLOR_ACCESSES, Caches.COLOR),  # It reads even to write part of a block.
    (TEST_STAGES, DEPTH_ACCESSES, Caches.DEPTH),
]
_BACK_END = Caches.COLOR | Caches.DEPTH


class Masks(NamedTuple):
    """A barrier as Vulkan gives it. By default it does nothing."""

    src_stage: PipelineStage = PipelineStage.NONE
    src_access: Access = Access.NONE
    dst_stage: PipelineStage = PipelineStage.NONE
    dst_access: Access = Access.NONE


class Needs(NamedTuple):
    """A barrier in the hardware: a drain, a flush and an invalidation, in that order, and what they hold back."""

    stages: Stages = Stages(0)
    flush: Caches = NO_CACHES
    invalidate: Caches = NO_CACHES
    holds: Hold = Hold.NOTHING


@lru_cache(1024)
def joined(*needs: Needs) -> Needs:
    """One barrier that does the work of all."""
    stages, flush, invalidate, holds = Needs()
    for each in needs:
        stages, flush, invalidate = stages | each.stages, flush | each.flush, invalidate | each.invalidate
        holds = min(holds, each.holds)
    return Needs(stages, flush, invalidate, holds)


def barrier_needs(
    profile: Profile, src_stage: PipelineStage, src_access: Access, dst_stage: PipelineStage, dst_access: Access
) -> Needs:
    """The least that makes a barrier hold, leaving aside any change of layout."""
    return joined(*halves(profile, Masks(src_stage, src_access, dst_stage, dst_access)))


@lru_cache(1024)
def halves(profile: Profile, masks: Masks) -> tuple[Needs, Needs]:
    """The *release*, which can start once the earlier work is queued, and the *acquire*, which the later work needs."""
    src_stage, dst_stage = PipelineStage(masks.src_stage), PipelineStage(masks.dst_stage)
    writes, uses = named_accesses(Access(masks.src_access)) & WRITES, named_accesses(Access(masks.dst_access))
    written, used = _caches_of(src_stage, writes), _caches_of(dst_stage, uses)
    bypass = NO_CACHES if profile.back_end_behind_l2 else Caches.L2
    # The host sees memory alone. It may look as soon as an event is set, and may write until it sets one.
    for_host = Caches.L2 if _is_host(dst_stage, uses) else NO_CACHES
    from_host = Caches.L2 if _is_host(src_stage, writes) else NO_CACHES
    release = Needs(
        stages_to_drain(src_stage),
        _dirtiable(profile, written | for_host),
        _present(profile, bypass if written else NO_CACHES),
    )
    acquire = Needs(
        flush=_dirtiable(profile, bypass if used & _BACK_END else NO_CACHES),
        invalidate=_present(profile, used | from_host),
        holds=_hold(profile, dst_stage),
    )
    return release, acquire


def stages_to_drain(source: PipelineStage) -> Stages:
    waited = stages_up_to(source) if source else 0
    return Stages(sum(unit for unit, stages in _DRAINS.items() if stages & waited))


def _hold(profile: Profile, destination: PipelineStage) -> Hold:
    """Whatever chains to a barrier that is left in the side queue drains PIXEL or SIDE_QUEUE, and so waits for it."""
    held = stages_from(destination) & ~int(PipelineStage.BOTTOM_OF_PIPE)
    if not held:
        return Hold.NOTHING
    return Hold.PIXELS if profile.tiled and not held & ~int(_PIXEL_STAGES) else Hold.EVERYTHING


def _caches_of(stage: PipelineStage, accesses: int) -> Caches:
    found = NO_CACHES
    for stages, kinds, caches in _PATHS:
        if named_stages(stages) & named_stages(stage) and kinds & accesses:
            found |= caches
    return found


def _is_host(stage: PipelineStage, accesses: int) -> bool:
    return bool(stage & PipelineStage.HOST and accesses & (Access.HOST_READ | Access.HOST_WRITE))


def _optional_caches(profile: Profile) -> dict[Caches, SharedCache]:
    return {Caches.COLOR: profile.color_cache, Caches.DEPTH: profile.depth_cache, Caches.L2: profile.l2_cache}


def _present(profile: Profile, caches: Caches) -> Caches:
    return caches & ~Caches(sum(name for name, cache in _optional_caches(profile).items() if not cache.kib))


def _dirtiable(profile: Profile, caches: Caches) -> Caches:
    own = _optional_caches(profile).items()
    return caches & sum(name for name, cache in own if cache.kib and cache.write_policy == "write_back")
