"""The same orders on cards with one copy engine and with two."""

from collections.abc import Iterator

from vkemu.tools.labs import Agreement, Findings, Published
from vkemu.wording import plural

_CARDS = {  # Its copy engines, and its milliseconds all at once, chunk by chunk, and stage by stage.
    "C1060": (1, 12.92, 13.64, 8.85),
    "C2050": (2, 9.98, 5.74, 7.60),
    "K20c": (2, 7.10, 3.97, 3.97),
}


def figures(findings: Findings) -> Iterator[Published]:
    table = findings.tables[0]
    for card, (engines, serial, *times) in _CARDS.items():
        for order, time in zip(("chunk by chunk", "stage by stage"), times, strict=True):
            yield Published(
                f"Time {order} over all at once, with {engines} copy {plural('engine', engines)} ({card})",
                time / serial,
                table[engines, "legacy", order]["cycles"] / table[1, "legacy", "all at once"]["cycles"],
                Agreement.RATIO,
                source='NVIDIA developer blog, "How to Overlap Data Transfers in CUDA C/C++"',
                their_setup="Three Tesla cards; 16 MiB of pinned memory in four chunks, and stages of about equal time",
                our_setup="`legacy`, the profile of their age; 1 MiB in four chunks, and stages of about equal time",
            )
