"""The three things that matter most: the bottleneck, the hazards, and what the advisor could save."""

import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple

from vkemu.hw.spec.limits import WAVE_LANES
from vkemu.hw.spec.profile import Profile
from vkemu.tools.report.frame import Frame, Remark
from vkemu.tools.report.work import Work, barriers_of, interval, length, merged, of_hardware
from vkemu.wording import plural

SECTOR_BYTES = 32
_BOUND = 0.5  # A unit that is busy for less of the time does not explain it.
_WAITS = {
    "stall.memory": "loads from memory",
    "stall.texture": "texture samples",
    "stall.shared": "workgroup memory",
    "stall.dependency": "the results of their own arithmetic",
    "stall.barrier": "the rest of their workgroups",
    "stall.traversal": "rays",
    "stall.matrix": "the matrix unit",
    "stall.input": "vertices and attachments",
}


class Finding(NamedTuple):
    topic: str
    tone: str  # "good", "warning", "bad" or "plain"
    headline: str
    text: str
    command: int = 0


def busy_cycles(counts: Counter[str], gpu: Profile) -> dict[str, float]:
    """For each unit, the least time that this work could take at the profile's rate."""

    def total(prefix: str, *names: str) -> int:
        return sum(counts[f"{prefix}.{name}"] for name in names)

    issue_slots = gpu.cores * gpu.simds_per_core
    return {
        "shader issue": (counts["scheduler.issued_waves"] + counts["stall.pipe"]) / issue_slots,
        "matrix units": counts["matrix.operations"] * gpu.matrix_cycles / issue_slots,
        "texture units": counts["texture.wave_samples"] * WAVE_LANES / (gpu.texture_rate * gpu.cores),
        "traversal units": total("ray", "box_nodes", "instances", "triangles", "boxes") / (gpu.ray_rate * gpu.cores),
        "vertex fetch": counts["geometry.vertices_shaded"] / gpu.vertex_rate,
        "tessellator": counts["tessellation.points"] / gpu.tessellator_rate,
        "set-up": total("geometry", "points", "lines", "triangles") / gpu.set_up_rate,
        "rasteriser": total("raster", "pixels_covered", "hiz_blocks_rejected") / gpu.raster_rate,
        "blending": counts["backend.pixels_written"] / gpu.blend_rate,
        "copy unit": 2 * counts["copy.bytes"] / gpu.copy_rate,
        "L0 bandwidth": total("l0", "hits", "misses") * SECTOR_BYTES / (gpu.vector_cache.bytes_per_cycle * gpu.cores),
        "L2 bandwidth": total("l2", "hits", "misses") * SECTOR_BYTES / gpu.l2_cache.bytes_per_cycle,
        "DRAM bandwidth": total("dram", "read_bytes", "write_bytes") / gpu.dram_rate,
        "host link": max(counts["link.read_bytes"], counts["link.write_bytes"]) / gpu.link_rate,
        "command processor": total("command", "packets", "indirect_draws") * gpu.packet_cycles,
    }


def bottleneck(
    frame: Frame, works: Sequence[Work], totals: Counter[str], cycles: int, bubbles: int, paging: int
) -> Finding:
    """Of the work that takes longest, with all its runs; or of the whole frame, if something there explains more."""
    if not works or not cycles:
        return Finding("bottleneck", "plain", "No work ran", "Nothing that was submitted got as far as a shader core.")
    times = Counter[str]()
    for each in works:
        times[each.name] += each.end - each.start
    name, time = times.most_common(1)[0]
    own, share = [each for each in works if each.name == name], min(time / cycles, 1)
    longest = max(own, key=lambda each: each.end - each.start).command
    if paging > max(time, bubbles):
        text = f"For {paging / cycles:.0%} of the frame, the queues waited while memory moved into VRAM or out of it."
        return Finding("bottleneck", "warning", "Paging", text)
    if bubbles > time:
        text = f"For {bubbles / cycles:.0%} of the frame, a barrier held work back while every stage was empty."
        worst = max(barriers_of(frame), key=lambda each: each.cycles.total())
        text += f" Command #{worst.command} held it longest, for {worst.cycles.total():,} cycles."
        return Finding("bottleneck", "warning", "Barriers", text, worst.command)
    if (idle := cycles - paging - length(merged(map(interval, of_hardware(frame, "submission"))))) > time:
        text = f"For {idle / cycles:.0%} of the frame, no queue had a submission that it could run."
        return Finding("bottleneck", "warning", "Waiting for the host", text)
    unit, busy = max(busy_cycles(totals, frame.profile).items(), key=lambda each: each[1])
    if busy > _BOUND * cycles:
        text = f"It is {min(busy / cycles, 1):.0%} busy over the whole frame."
        heaviest = max(works, key=lambda each: busy_cycles(each.counters, frame.profile)[unit])
        if part := busy_cycles(heaviest.counters, frame.profile)[unit]:
            span = max(heaviest.end - heaviest.start, 1)
            text += f" “{heaviest.name}” gives it the most work: that takes {span / cycles:.0%} of the frame,"
            text += f" and keeps it {min(part / span, 1):.0%} busy."
        return Finding("bottleneck", "plain", _capital(unit), text, heaviest.command if part else 0)
    counts = sum((each.counters for each in own), Counter[str]())
    unit, busy = max(busy_cycles(counts, frame.profile).items(), key=lambda each: each[1])
    lead, use = f"“{name}” takes {share:.0%} of the frame.", min(busy / max(time, 1), 1)
    if use >= _BOUND:
        text = f"{lead} That is its busiest unit, at {use:.0%} of the most that it can do."
        return Finding("bottleneck", "plain", f"{_capital(unit)} in “{name}”", text, longest)
    stall = max(_WAITS, key=lambda each: counts[each])
    text = f"{lead} No unit is near its limit: the busiest, {unit}, is at {use:.0%}."
    if counts[stall]:
        occupied = sum(counts[each] for each in (*_WAITS, "stall.pipe", "scheduler.issued_waves"))
        text += f" A SIMD that has waves waits for {_WAITS[stall]} {counts[stall] / occupied:.0%} of the time."
    return Finding("bottleneck", "plain", f"Latency in “{name}”", text, longest)


def hazards(frame: Frame, stale_sectors: int) -> Finding:
    if not (found := frame.hazards) and stale_sectors:  # Only a driver can say whose they were.
        text = "Reads got stale bytes, so a barrier or a semaphore is missing. The program's own report names them."
        return Finding("hazards", "bad", f"{stale_sectors:,} stale {plural('sector', stale_sectors)}", text)
    if found is None:
        return Finding("hazards", "plain", "Not checked", "Hazard validation did not run, and no read was stale.")
    if not found:
        return Finding("hazards", "good", "None", "Every access is ordered, and no read got stale bytes.")
    counts = Counter(each.kind for each in found)
    headline = " and ".join(f"{count:,} {plural(kind, count)}" for kind, count in counts.items())
    text = re.sub(r"(?<=\.) [^.]*: commands\..*", "", found[0].text)  # The list below has its code.
    return Finding(
        "hazards", "bad", f"Over {headline}" if frame.has_more_hazards else headline, text, _first_command(text)
    )


def savings(advice: Sequence[Remark] | None, cycles: int) -> Finding:
    if advice is None:
        return Finding("advisor", "plain", "No advice", "The advisor needs the API's commands, and a frame that ends.")
    if not (worthwhile := [each for each in advice if each.cycles or each.bytes]):
        return Finding("advisor", "good", "Nothing to save", "No barrier, load or store costs more than it needs to.")
    saved, size = sum(each.cycles for each in advice), sum(each.bytes for each in advice)
    share = f"{saved / max(cycles, 1):.1%}" if 1000 * saved >= cycles else "under 0.1%"
    stakes = [text for amount, text in ((saved, f"{saved:,} cycles ({share})"), (size, in_bytes(size))) if amount]
    best = max(worthwhile, key=lambda each: (each.cycles, each.bytes))
    text = f"{_capital(best.kind)}: " + re.sub(r"(?<=\.) [^.]*:$", "", best.text)  # Its last words lead to its code.
    return Finding("advisor", "warning", f"Up to {' and '.join(stakes)}", text, _first_command(best.text))


def in_bytes(size: float) -> str:
    for name, unit in (("GiB", 1 << 30), ("MiB", 1 << 20), ("KiB", 1 << 10)):
        if size >= unit:
            return f"{size / unit:.1f} {name}"
    return f"{size:.0f} B"


def _capital(text: str) -> str:
    return text[0].upper() + text[1:]


def _first_command(text: str) -> int:
    return int(match[1]) if (match := re.search(r"command #(\d{1,10})", text)) else 0
