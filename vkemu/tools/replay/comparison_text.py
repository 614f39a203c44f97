"""A comparison as plain text. The captures are A and B."""

from collections.abc import Iterator, Sequence

from vkemu.tools.replay.comparison import PictureDifference, Row, Side, matched_rows
from vkemu.tools.replay.costs import TRAFFIC, traffic
from vkemu.trace import printable
from vkemu.wording import aligned

_MOST_ROWS, _MOST_CHANGES, _LONGEST_NAME = 40, 4, 72
_TOTALS = "cycles", "barrier.stall_cycles", *TRAFFIC, "shader.wave_instructions", "memory.stale_sectors"


def comparison_text(paths: Sequence[str], first: Side, second: Side) -> str:
    work, barriers = matched_rows(first.costs, second.costs)
    heads = [
        printable(f"{'AB'[index]}  {paths[index]}, on {each.profile.name}")
        for index, each in enumerate((first, second))
    ]
    totals = [[name, *_pair(first.counters.get(name, 0), second.counters.get(name, 0))] for name in _TOTALS]
    sections = [
        [*heads, *_profiles(first, second)],
        _table(["total", "A", "B", "change"], totals),
        list(_costs("pass or command", work)),
        list(_costs("barriers", barriers)),
        [_pictures(first, second)],
        list(_verdict(first, second)),
    ]
    return "\n\n".join("\n".join(each) for each in sections if each)


def _profiles(first: Side, second: Side) -> Iterator[str]:
    ours, theirs = first.profile.parameters(), second.profile.parameters()
    if changes := [f"{key} {ours[key]} / {theirs[key]}" for key in ours if ours[key] != theirs[key]]:
        more = f", and {len(changes) - _MOST_CHANGES} more" if len(changes) > _MOST_CHANGES else ""
        yield f"The GPUs differ: {', '.join(changes[:_MOST_CHANGES])}{more}"


def _pair(first: int | None, second: int | None) -> list[str]:
    change = ""
    if first is not None and second is not None and first != second:
        change = f"{second / first - 1:+.1%}" if first else "new"
    return [*("-" if each is None else f"{each:,}" for each in (first, second)), change]


def _table(headings: list[str], rows: list[list[str]]) -> list[str]:
    """Each row is a name, and then numbers."""
    return aligned([headings, *rows], [column > 0 for column in range(len(headings))])


def _costs(heading: str, rows: list[Row]) -> Iterator[str]:
    def weight(index: int) -> tuple[int, int]:
        first, second = (each.cycles if each else 0 for each in rows[index][1:])
        return abs(first - second), first

    shown = sorted(sorted(range(len(rows)), key=weight, reverse=True)[:_MOST_ROWS])
    if rows:
        headings = [heading, "runs", "cycles A", "B", "change", "bytes A", "B", "change"]
        pictures = [_pixels(rows[index].differing_pixels) for index in shown]
        cells = [[*_cells(rows[index]), picture] for index, picture in zip(shown, pictures, strict=True)]
        yield from _table([*headings, "pixels" if any(pictures) else ""], cells)
    if len(rows) > _MOST_ROWS:
        yield f"and {len(rows) - _MOST_ROWS:,} more, whose cycles differ no more than these"


def _pixels(differing: int | None) -> str:
    if differing is None:
        return ""
    return f"{differing:,} differ" if differing else "same"


def _cells(row: Row) -> list[str]:
    name, costs = printable(row.name), (row.first, row.second)
    return [
        name if len(name) <= _LONGEST_NAME else name[: _LONGEST_NAME - 3] + "...",
        "/".join(dict.fromkeys(str(len(each.runs)) for each in costs if each)),
        *_pair(*(each.cycles if each else None for each in costs)),
        *_pair(*(each.bytes if each else None for each in costs)),
    ]


def _pictures(first: Side, second: Side) -> str:
    ours, theirs = first.picture, second.picture
    if ours is None:
        return "Neither has a picture." if theirs is None else "Only B has a picture."
    if theirs is None:
        return "Only A has a picture."
    sizes = [f"{each.shape[1]}x{each.shape[0]}" for each in (ours, theirs)]
    if ours.shape != theirs.shape:
        return f"The pictures differ in size: {sizes[0]} and {sizes[1]}."
    if not (difference := PictureDifference.of(ours, theirs)):
        return f"The pictures are the same ({sizes[0]})."
    return (
        f"The pictures differ in {difference.pixels:,} of {ours.size // 4:,} pixels, by up to {difference.largest} "
        f"of 255, between {difference.box[:2]} and {difference.box[2:]}."
    )


def _winner(first: Side, second: Side, ours: int, theirs: int) -> str:
    """By time, since the two GPUs' clocks may differ."""
    lead = theirs * first.profile.clock_mhz - ours * second.profile.clock_mhz
    return "A" if lead > 0 else "B" if lead else "neither"


def _verdict(first: Side, second: Side) -> Iterator[str]:
    trials = {"as modelled": (first.cycles, second.cycles)}
    trials |= {name: (cycles, second.varied_cycles[name]) for name, cycles in first.varied_cycles.items()}
    winners = {name: _winner(first, second, *cycles) for name, cycles in trials.items()}
    if first.varied_cycles:
        rows = [[name, *_pair(*cycles), winners[name]] for name, cycles in trials.items()]
        yield from (*_table(["memory", "cycles A", "B", "change", "faster"], rows), "")
    winner = winners["as modelled"]
    ours, theirs = (each.cycles / each.profile.clock_mhz for each in (first, second))
    yield (
        f"{winner.capitalize()} is faster: A takes {ours:,.2f} microseconds "
        f"and moves {traffic(first.counters):,} bytes, "
        f"and B takes {theirs:,.2f} and moves {traffic(second.counters):,}."
    )
    if upsets := [f"with {name} {each} is faster" for name, each in winners.items() if each != winner]:
        yield f"That depends on the model: {', and '.join(upsets)}."
    elif first.varied_cycles:
        yield "That stays so when bandwidth and latency are each halved and doubled."
    for letter, side in zip("AB", (first, second), strict=True):
        if side.counters.get("memory.stale_sectors"):
            yield f"But {letter} read stale data, so it lacks a barrier or a semaphore."
