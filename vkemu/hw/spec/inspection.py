"""What can be asked of the inspection unit, and what it finds. docs/inspecting.md explains it.

A `label` is the driver's to fill in. The hardware knows commands only by their ids.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from vkemu.errors import ValidationError
from vkemu.hw.spec.binary import Program
from vkemu.hw.spec.formats import TexelFormat
from vkemu.hw.spec.pixel_history import PixelHistory
from vkemu.hw.spec.stages import Stage
from vkemu.hw.spec.viewing import to_rgba8
from vkemu.hw.spec.wave_log import WaveChoice, WaveLog

STALL_REASONS = "dependency", "memory", "texture", "shared", "barrier", "input", "traversal", "matrix", "pipe"


class InspectionRequest(NamedTuple):
    pixel: tuple[int, int] | None = None
    wave: WaveChoice | None = None
    attachments: bool = True
    heat_maps: bool = True
    shaders: bool = True
    memory_mib: int = 512  # For attachments and heat maps.


class HeatMap(NamedTuple):
    """`values[y, x]` is for the square of `cell` pixels whose corner is pixel (x * cell, y * cell)."""

    values: NDArray[Any]
    cell: int


@dataclass(eq=False)
class InspectedAttachment:
    """One plane of an image, as a pass left it. A depth and stencil image is two."""

    name: str  # Such as "color0", "depth0" or "stencil0": they count in the pass's order.
    address: int
    format: TexelFormat
    size: tuple[int, int]
    samples: int
    is_stored: bool  # If not, a tiler never wrote these texels to memory.
    # By layer, sample, row, column and channel. A packed format has one word for its channels.
    texels: NDArray[Any] | None = field(repr=False)
    # By layer, sample, row and column, the `BlockState` that memory has for each 8x8 block. None with no metadata.
    block_states: NDArray[np.uint8] | None = field(repr=False)

    @property
    def compression(self) -> HeatMap | None:
        """The block states of the first layer's first sample."""
        return None if self.block_states is None else HeatMap(self.block_states[0, 0], 8)

    def rgba8(self, layer: int = 0, sample: int = 0) -> NDArray[np.uint8]:
        """An opaque picture to look at."""
        if self.texels is None:
            raise ValidationError(
                f"rgba8: the texels of {self.name} were not kept. See `attachments` and `memory_mib`."
            )
        if layer not in range(len(self.texels)) or sample not in range(self.samples):
            raise ValidationError(f"rgba8: {self.name} has {len(self.texels)} layers of {self.samples} samples.")
        return to_rgba8(self.format, self.texels[layer, sample])


@dataclass(eq=False)
class InspectedPass:
    """One run of one of the hardware's passes. A heat map adds up all its layers."""

    ring: int
    submission: int
    command: int
    area: tuple[int, int, int, int]  # Left, top, right and bottom. The last two are exclusive.
    layers: int
    attachments: list[InspectedAttachment]
    overdraw: HeatMap | None = field(default=None, repr=False)  # Fragments shaded.
    hiz_rejections: HeatMap | None = field(default=None, repr=False)
    tile_primitives: HeatMap | None = field(default=None, repr=False)
    tile_cycles: HeatMap | None = field(default=None, repr=False)
    bvh_steps: HeatMap | None = field(default=None, repr=False)  # None unless a fragment shader made a ray query.
    is_complete: bool = False  # A fault did not cut it short.
    label: str = ""


@dataclass(eq=False)
class InspectedLaunch:
    """One run of a dispatch or a `trace_rays` that traced rays. Its map is by x and y, and adds up z."""

    ring: int
    submission: int
    command: int
    kind: str  # "dispatch" or "trace_rays".
    bvh_steps: HeatMap | None = field(default=None, repr=False)
    is_complete: bool = False
    label: str = ""


@dataclass(eq=False)
class ShaderProfile:
    """All the runs of one binary. The arrays have a number for each instruction."""

    binary: bytes = field(repr=False)
    stage: Stage
    commands: tuple[int, ...]
    waves: int
    lanes: int  # That its waves started with. A fragment shader's include helpers.
    issues: NDArray[np.int64] = field(repr=False)
    stalls: Mapping[str, NDArray[np.int64]] = field(repr=False)  # Cycles, for each of STALL_REASONS.

    def records(self) -> list[dict[str, Any]]:
        """A flat row for each instruction."""
        return [
            {"instruction": index, "text": str(each), "issues": int(self.issues[index])}
            | {f"stall.{reason}": int(cycles[index]) for reason, cycles in self.stalls.items()}
            for index, each in enumerate(Program.decode(self.binary).instructions)
        ]


class Findings(NamedTuple):
    passes: Sequence[InspectedPass]
    launches: Sequence[InspectedLaunch]
    shaders: Mapping[bytes, ShaderProfile]
    pixel_history: PixelHistory | None
    wave_log: WaveLog | None
    dropped: int


class Inspection:
    """What one `with inspect()` block found. It can be read once the block has ended, however it ended."""

    def __init__(self) -> None:
        self._findings: Findings | None = None

    @property
    def passes(self) -> Sequence[InspectedPass]:
        """In the order in which they started to draw."""
        return self._finished.passes

    @property
    def launches(self) -> Sequence[InspectedLaunch]:
        return self._finished.launches

    @property
    def dropped(self) -> int:
        """How many of the earliest passes and launches had to make room for later ones."""
        return self._finished.dropped

    @property
    def shaders(self) -> Mapping[bytes, ShaderProfile]:
        """By their binaries."""
        return self._finished.shaders

    @property
    def pixel_history(self) -> PixelHistory | None:
        """None unless a pixel was given."""
        return self._finished.pixel_history

    @property
    def wave_log(self) -> WaveLog | None:
        """None unless a wave was chosen, and ran."""
        return self._finished.wave_log

    def label_commands(self, labels: Mapping[int, str]) -> None:
        """Fill in every `label`, from the ids of the commands."""
        history, log = self.pixel_history, self.wave_log
        for drawn in self.passes:
            drawn.label = labels.get(drawn.command, "")
        for launch in self.launches:
            launch.label = labels.get(launch.command, "")
        if history is not None:
            history = replace(history, events=tuple(replace(at, label=labels.get(at.command, "")) for at in history))
        if log is not None:
            log = replace(log, label=labels.get(log.command, ""))
        self._findings = self._finished._replace(pixel_history=history, wave_log=log)

    @property
    def _finished(self) -> Findings:
        if self._findings is None:
            raise ValidationError("inspect: there are no results until the `with` block has ended.")
        return self._findings

    def __repr__(self) -> str:
        if self._findings is None:
            return "Inspection, unfinished"
        return f"Inspection of {len(self.passes)} passes, {len(self.launches)} launches and {len(self.shaders)} shaders"

    def __str__(self) -> str:
        return "\n\n".join(self._sections()) or repr(self)

    def _sections(self) -> Iterator[str]:
        if self._findings:
            yield from (str(each) for each in (self.pixel_history, self.wave_log) if each is not None)
