"""Finds the barriers that are redundant, or wider than they need be.

It takes them one at a time, in order. Each is taken away, and the pairs of accesses that then lose their order say
which stages and accesses it needs. Later barriers are judged with the earlier advice followed, so two that could
stand in for each other are not both dropped. Masks only ever shrink, so any part of the advice is safe too.
"""

import dataclasses
import itertools
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress

from vkemu.api.hazards.barrier_log import Lack
from vkemu.api.hazards.notes import Boundary
from vkemu.api.hazards.steps import Scopes
from vkemu.api.measuring.barrier_sites import Group, Sites
from vkemu.api.measuring.dependences import Member, Origin, Pair, Stream, TooLongError
from vkemu.api.measuring.results import Advice, AdviceKind
from vkemu.api.measuring.run import Executed, Submitted
from vkemu.api.measuring.spelling import Variables, folded, lines, spell
from vkemu.hw.spec.packets import ExpandSurface
from vkemu.hw.spec.profile import Profile
from vkemu.hw.spec.reports import Stall
from vkemu.hw.spec.sync_packets import Drain, FlushCaches, Hold, InvalidateCaches, Stages, hold_of
from vkemu.umd.barriers import COLOR_ACCESSES, DEPTH_ACCESSES, Masks, Needs, barrier_needs, joined
from vkemu.umd.scopes import WRITES
from vkemu.umd.vk import Access, PipelineStage

_NAMED_IN_MESSAGE = 3


def barrier_advice(profile: Profile, run: Sequence[Submitted], has_pending_work: Mapping[int, bool]) -> list[Advice]:
    sites, following = Sites(run, has_pending_work), _following_geometry(run)
    found, changed = list[Advice](), dict[Stream, None]()
    with suppress(TooLongError):  # What has been found by then still holds.
        narrowing = _Narrowing(sites.streams.values())
        for group in sites.groups.values():
            served = [pair for member in group.members if not member.is_kept for pair in narrowing.narrow(member)]
            if advice := _advice(profile, group, served, following):
                found.append(advice)
                changed |= dict.fromkeys(stream for _, stream, _ in group.runs)
                for _, stream, position in group.runs if advice.kind is AdviceKind.REDUNDANT_BARRIER else ():
                    stream.drop(position)
            else:
                for member in group.members:
                    member.set(member.original)
        if not any(each.exposed for each in run):  # Otherwise there may be writes that only later work will show.
            changed = dict.fromkeys(filter(narrowing.exposes_other_work, changed))
    return found + [_closing(sites.last_commands[each]) for each in changed]


class _Narrowing:
    def __init__(self, streams: Iterable[Stream]) -> None:
        self._watchers = defaultdict[Member, dict[Pair, None]](dict)  # The pairs whose order rests on each member.
        self._with_next_frame = defaultdict[Stream, list[Pair]](list)
        for stream in streams:
            ordered = set[object]()
            for pair in stream.pairs():
                # A change of layout goes on waiting for the frame before. All else is left to a closing barrier.
                if pair.earlier.origin is Origin.REPEAT and (
                    pair.later.inside is None or pair.earlier.inside is not None
                ):
                    self._with_next_frame[stream] += [] if _is_host(pair) else [pair]
                elif pair.kind not in ordered and self._admit(pair):
                    ordered.add(pair.kind)

    def _admit(self, pair: Pair) -> bool:
        """Returns whether it is in order."""
        lack, involved = pair.check()
        if lack is None:
            self._watch(pair, involved)
        elif lack is not Lack.EXECUTION and pair.earlier.origin is not Origin.REPEAT and not _is_host(pair):
            for each in involved:  # It is a hazard, or part of a chain from earlier work. Less would be worse.
                each.is_kept = True
        return lack is None

    def _watch(self, pair: Pair, involved: Iterable[Member]) -> None:
        for each in involved:
            self._watchers[each][pair] = None

    def narrow(self, member: Member) -> list[Pair]:
        """Give it the least masks that keep every pair in order. Returns the pairs that it is there for."""
        watching, original = list(self._watchers.pop(member, ())), member.original
        member.set(None)
        needing = [each for each in watching if _changes_layout_in(member, each) or each.check()[0]]
        if needing or member.changes_layout:
            least = _least_masks(member, needing)
            # A link in a chain may need a stage that neither access has.
            for masks in (least, Masks(*least[:2], *original[2:]), Masks(*original[:2], *least[2:]), original):
                member.set(masks)
                if not any(each.check()[0] for each in needing):
                    break
        for each in watching:
            self._watch(each, each.check()[1])
        return needing

    def exposes_other_work(self, stream: Stream) -> bool:
        """Whether the advice takes away an order that later work, or the next frame, had against this."""
        pairs = itertools.chain(stream.pairs_with_later_work(), self._with_next_frame[stream])
        return any(each.check()[0] and not each.check(as_recorded=True)[0] for each in pairs)


def _is_host(pair: Pair) -> bool:
    return bool(pair.later.stages & PipelineStage.HOST)


def _changes_layout_in(member: Member, pair: Pair) -> bool:
    return member in (pair.earlier.inside or ()) or member in (pair.later.inside or ())


def _least_masks(member: Member, pairs: Iterable[Pair]) -> Masks:
    original, named, least = member.original, Scopes.of(member.original), [0, 0, 0, 0]

    def add(index: int, wanted: int, within: int) -> None:
        least[index] |= wanted & within or int(original[index])

    for pair in pairs:
        earlier, later = pair.earlier, pair.later
        if member not in (earlier.inside or ()):
            add(0, earlier.stages, named.source_stages)
            if earlier.access & WRITES:
                add(1, earlier.access, named.source_accesses)
        if member not in (later.inside or ()):
            add(2, later.stages, named.destination_stages)
            if earlier.writes and later.inside is None:
                attachment = next((each for each in (COLOR_ACCESSES, DEPTH_ACCESSES) if each & later.access), 0)
                add(3, later.access | attachment, named.destination_accesses)
    # A mask such as ALL_COMMANDS already covers whatever was added to it.
    least = [
        int(given) if given and given & found == given else found for given, found in zip(original, least, strict=True)
    ]
    if member.keeps_destination or not least[2]:
        least[2:] = original[2:]
    return Masks(PipelineStage(least[0]), Access(least[1]), PipelineStage(least[2]), Access(least[3]))


def _advice(profile: Profile, group: Group, served: list[Pair], following: Mapping[Executed, int]) -> Advice | None:
    """A narrower barrier is worth a word only if this GPU would do less for it."""
    executed, left = group.runs[0][0], [each for each in group.members if each.masks is not None]
    old = joined(*(barrier_needs(profile, *each.original) for each in group.members))
    new = joined(*(barrier_needs(profile, *each.masks) for each in left if each.masks))
    if left and any(isinstance(each, ExpandSurface) for each in executed.packets):  # All work waits for that.
        old, new = (each._replace(holds=Hold.EVERYTHING) for each in (old, new))
    if not group.members or (left and (new == old or not any(old[:3]))):
        return None
    cycles = sum(_spared(run, old, new, following.get(run, 0)) for run, _, _ in group.runs)
    note, variables = executed.command.note, Variables()
    spelled = [_spelled(each, variables) for each in left]
    if isinstance(note, Boundary):
        edge = "out of" if note.enters is None else "into"
        subject = f"the dependency {edge} {note.render_pass}, at {executed},"
        code = ",\n".join(map(folded, spelled))
    else:
        subject, code = str(executed), lines("commands.pipeline_barrier(", spelled, ")")
    if not left:
        message = f"{subject} orders nothing that needs it. Remove it."
        return Advice(kind=AdviceKind.REDUNDANT_BARRIER, command=executed.command.id, message=message, cycles=cycles)
    places = list(dict.fromkeys(each.place.name for each in served if each.place))
    more = f" and {len(places) - _NAMED_IN_MESSAGE} more" if len(places) > _NAMED_IN_MESSAGE else ""
    purpose = f"is there for {', '.join(places[:_NAMED_IN_MESSAGE])}{more}, and " if places else ""
    message = f"{subject} {purpose}need not {', or '.join(_excess(old, new))}. This is enough:"
    return Advice(kind=AdviceKind.WIDE_BARRIER, command=executed.command.id, message=message, code=code, cycles=cycles)


def _spelled(member: Member, variables: Variables) -> str:
    assert member.masks
    changes = {} if member.masks == member.original else member.masks._asdict()
    return spell(dataclasses.replace(member.given, **changes), variables)


def _excess(old: Needs, new: Needs) -> Iterator[str]:
    for verb, before, after in zip(("drain", "flush", "invalidate"), old[:3], new[:3], strict=True):
        if names := [str(each.name) for each in before if each not in after]:
            yield f"{verb} {'|'.join(names)}"
    if new.holds is not old.holds:
        yield "hold back later work" if new.holds is Hold.NOTHING else "hold back the next pass's geometry"


def _spared(run: Executed, old: Needs, new: Needs, geometry: int) -> int:
    """Of the cycles for which one run held work up, those that were for what `new` does without."""
    spared = kept = 0
    for stall in (each for each in run.stalls if each.delays_work):
        if stall.kind != "decompress":
            cycles = stall.end - stall.start
            needed = 0 if new.holds is Hold.NOTHING else min(_still_needed(stall, old, new), cycles)
            spared += cycles - needed
            if hold_of(stall.packet) is Hold.EVERYTHING:
                kept += needed
    return spared + (min(kept, geometry) if new.holds is Hold.PIXELS else 0)


def _still_needed(stall: Stall, old: Needs, new: Needs) -> int:
    """Stages drain side by side, and caches share the way to memory. What the driver added by itself stays."""

    def parts(dropped: int) -> Collection[int]:
        return [cycles for part, cycles in stall.parts.items() if not part & dropped]

    if isinstance(stall.packet, Drain):
        return max(parts(int(old.stages) & ~int(new.stages)), default=0)
    if isinstance(stall.packet, FlushCaches):
        return sum(parts(int(old.flush) & ~int(new.flush)))
    if isinstance(stall.packet, InvalidateCaches):
        return sum(parts(int(old.invalidate) & ~int(new.invalidate)))
    return stall.end - stall.start


def _following_geometry(run: Iterable[Submitted]) -> dict[Executed, int]:
    """For each command right before a pass, the time of that pass's geometry, which a tiler could start early."""
    found: dict[Executed, int] = {}
    for submitted in run:
        begins, cycles = {each.commands[0]: each for each in submitted.passes}, 0
        for each in reversed(list(submitted.commands)):
            if each in begins:
                spans = [span for span in begins[each].spans if span.stage is Stages.VERTEX]
                cycles = max(span.end for span in spans) - min(span.start for span in spans) if spans else 0
            elif each.spans and each.command.note is None:
                cycles = 0
            found[each] = cycles
    return found


def _closing(last: Executed) -> Advice:
    message = (
        "those barriers also ordered this work against whatever comes after it, which was not measured. Unless that "
        f"has barriers of its own, or the host waits first, follow {last} with one:"
    )
    code = "commands.pipeline_barrier(vk.MemoryBarrier())"
    return Advice(kind=AdviceKind.CLOSING_BARRIER, command=last.command.id, message=message, code=code)
