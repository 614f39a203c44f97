"""Puts an access that the hardware observed into Vulkan's terms: its command, its stage and its kind."""

from __future__ import annotations

from functools import reduce
from operator import or_
from typing import NamedTuple

from vkemu.api.hazards.exposed import Reachable
from vkemu.api.hazards.history import Record, last_stage
from vkemu.api.hazards.journal import Facts, Journal, Page, Touch
from vkemu.api.hazards.steps import Order
from vkemu.hw.spec import reports
from vkemu.hw.spec.registers import Client
from vkemu.hw.spec.sync_packets import Stages
from vkemu.umd.barriers import SHADER_STAGES
from vkemu.umd.scopes import WRITES, named_stages
from vkemu.umd.vk import Access, PipelineStage

_SHADER_STAGES = {Stages.PIXEL: PipelineStage.FRAGMENT_SHADER, Stages.COMPUTE: PipelineStage.COMPUTE_SHADER}
_SHADERS = named_stages(SHADER_STAGES)
_USE_ATTACHMENTS = Client.PIXEL_BACK_END, Client.SHADING_RATE_READER


class Party(NamedTuple):
    """One side of a dependence."""

    record: Record
    stages: int  # Where the access may happen.
    kind: str  # The command's name alone.
    page: Page | None  # None if its submission has been forgotten.
    is_recorded: bool  # Whether recording saw this access.
    is_hidden: bool  # Whether it is a shader's or a top-level build's, which recording could not see.


def shader_stages(command: str, stage: Stages, geometry_stages: PipelineStage) -> int:
    """Vulkan's stages for the shaders of a command of that name.

    The hardware runs a trace as it does a dispatch, and all of a draw's `geometry_stages` as one stage.
    """
    if stage == Stages.VERTEX:
        return int(geometry_stages)
    return int(PipelineStage.RAY_TRACING_SHADER if command.startswith("trace_rays") else _SHADER_STAGES.get(stage, 0))


def party_to(journal: Journal, seen: reports.Access, address: int, there: Reachable | None, *, is_later: bool) -> Party:
    """If its place among the barriers is in doubt, it gets the one that has the most between it and the other side."""
    page = journal.pages.get((seen.ring, seen.submission))
    runs = [each for each in page.runs if seen.command in each.digest] if page else []
    stages, access = int(PipelineStage.ALL_COMMANDS), int(Access.MEMORY_WRITE if seen.writes else Access.MEMORY_READ)
    target, where = there.name if there else "", (seen.ring, seen.submission)
    if not runs:  # Raw packets have no commands.
        actor = f"command #{seen.command}" if seen.command else f"the packets of submission {seen.submission}"
        record = Record(*where, 0, 0, stages, access, seen.writes, actor, target, None, None, Order.NONE)
        return Party(record, stages, "", page, is_recorded=False, is_hidden=False)
    run = runs[-is_later]
    facts = run.digest[seen.command]
    span = facts.render_pass if facts.render_pass and seen.client in _USE_ATTACHMENTS else facts
    touch = _touch(facts, seen, address)
    is_building = seen.client is Client.STRUCTURE_BUILDER and not seen.writes
    is_hidden = touch is None and there is not None and (seen.client is Client.SHADER_CORE or is_building)
    if touch:
        stages, target = touch.stages, touch.name
        access = touch.access & (WRITES if seen.writes else ~WRITES) or touch.access
    elif is_hidden and there and is_building:  # It is a bottom level's header, or else an instance behind a pointer.
        stages = int(PipelineStage.ACCELERATION_STRUCTURE_BUILD)
        access = int(there.reads & Access.ACCELERATION_STRUCTURE_READ or Access.SHADER_STORAGE_READ)
    elif is_hidden and there:
        stages = shader_stages(facts.kind, seen.stage, facts.geometry_stages)
        access = int(Access.SHADER_STORAGE_WRITE) if seen.writes else there.reads
    record = Record(
        *where,
        run.number,
        run.position + (span.last if is_later else span.first),
        last_stage(stages),
        access,
        bool(access & WRITES or not access),
        run.actor(seen.command),
        target,
        None,
        facts.subpass,
        Order.NONE,
        touch.inside if touch else (),
    )
    return Party(record, stages, facts.kind, page, touch is not None, is_hidden)


def _touch(facts: Facts, seen: reports.Access, address: int) -> Touch | None:
    """The recorded access that it was. Of aliased resources, this picks the one that the command meant."""
    if seen.client in _USE_ATTACHMENTS:
        near = (
            [each for each in facts.render_pass.attachments if address in each.addresses] if facts.render_pass else []
        )
    else:
        is_shader = seen.client is Client.SHADER_CORE
        stages = shader_stages(facts.kind, seen.stage, facts.geometry_stages) if is_shader else ~_SHADERS
        near = [each for each in facts.touches if address in each.addresses and (each.stages & stages or each.inside)]
    exact = next((each for each in near if each.access & (WRITES if seen.writes else ~WRITES)), None)
    if exact and seen.client is Client.SHADER_CORE:  # Any of the shaders that use it so may have been the one.
        alike = {each.stages for each in near if (each.name, each.access) == (exact.name, exact.access)}
        return exact._replace(stages=reduce(or_, alike))
    # Fixed-function units read in order to write part of a block.
    return exact if exact or seen.client is Client.SHADER_CORE else next(iter(near), None)
