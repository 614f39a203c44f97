"""Follows one pixel through a job. Its taps are Python, so they go in only for the bin that has the pixel."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any, NamedTuple

import numpy as np

from vkemu.hw.inspection.attachments import attachments_of, read_memory
from vkemu.hw.inspection.history import History, HistoryEntry, SampleStory
from vkemu.hw.inspection.splicing import Native, Work, callable_at, key_of, view
from vkemu.hw.inspection.wave_logger import WaveLogger
from vkemu.hw.inspection.waves import WaveWatcher
from vkemu.hw.library import native
from vkemu.hw.records.draws import LateKey, ScanKey, Tests
from vkemu.hw.records.geometry import BinnedChunk, Chunk, Primitive, Slice
from vkemu.hw.records.graphics import Worker
from vkemu.hw.records.inspection import Verdict
from vkemu.hw.records.pixels import REGION_PIXELS, REGION_SIZE, TilePlane
from vkemu.hw.spec.binary import ShaderHeader
from vkemu.hw.spec.formats import LAYOUTS, FormatLayout, TexelFormat, unpack
from vkemu.hw.spec.immediates import Slot, System
from vkemu.hw.spec.pixel_history import Fate, Texel
from vkemu.hw.spec.primitives import SAMPLE_PLACES
from vkemu.hw.spec.state import Attachment, Load, Rectangle
from vkemu.hw.spec.tiling import TILE_SIZE, column_index, row_index

_LOAD_FATES = {Load.LOAD: Fate.LOADED, Load.CLEAR: Fate.CLEARED, Load.DONT_CARE: Fate.UNDEFINED}


class _Lane(NamedTuple):
    """Of the wave that is being shaded, one that is at the pixel."""

    number: int
    stories: dict[int, SampleStory]  # Of the samples that it shades.


def _decode(texel_format: TexelFormat, data: bytes) -> Texel:
    layout = LAYOUTS[texel_format]
    with np.errstate(invalid="ignore"):
        color = unpack(texel_format, np.frombuffer(data[: layout.size], layout.channel_dtype)).tolist()
    channels = [int(each) if layout.is_integer else each for each in color[: len(layout.channels)]]
    return channels[0] if layout.is_depth or layout.is_stencil else tuple(channels)


def _typed(layout: FormatLayout, words: Any) -> Texel:
    """A shader's outputs for an attachment."""
    return tuple(words.view("f4" if not layout.is_integer else "i4" if layout.is_signed else "u4").tolist())


class PixelWatcher:
    def __init__(
        self, work: Work, history: History, taps: Any, waves: WaveWatcher, logger: WaveLogger | None, **place: int
    ) -> None:
        self._work, self._history, self._taps, self._waves, self._logger = work, history, taps, waves, logger
        self._worker, self._place = work.worker, place | {"pass_command": work.command}
        self._x, self._y = history.pixel
        self._block = self._y % REGION_SIZE // TILE_SIZE * 8 + self._x % REGION_SIZE // TILE_SIZE
        self._attachments: list[tuple[str, Attachment]] = []
        self._is_in_tile = False
        # By attachment and sample. The chip cannot be asked: it never fetches a block that is to be overwritten.
        self._values: dict[tuple[int, int], Texel] = {}
        self._queued: dict[int, tuple[int, dict[int, SampleStory]]] = {}  # By primitive: its fragment and samples.
        self._lanes: list[_Lane] = []
        self._coarse: dict[int, dict[int, SampleStory]] = {}  # What the coarse wave shades, by `_pixels_in`.

    @contextmanager
    def watching(self) -> Iterator[None]:
        work, services = self._work, self._worker["port"]["services"]
        with ExitStack() as stack:
            if work.phase == "geometry":
                stack.enter_context(work.wrapped(work.pipelines, "set_up", self._wrap_set_up, 3))
            elif work.draws_pixels and (place := work.next_bin()) and self._is_in(*place[:4]):
                self._attachments = list(attachments_of(work).items())
                for record, name, wrapper, argument_count in (
                    (services, "draw_tile", self._wrap_draw_tile, 1),
                    (services, "put_blocks", self._wrap_put_blocks, 5),
                    (work.pipelines, "scan", self._wrap_scan, 7),
                    (work.pipelines, "interpolate", self._wrap_interpolate, 4),
                    (work.pipelines, "interpolate_coarse", self._wrap_interpolate_coarse, 1),
                    (work.pipelines, "fragment_shader", self._wrap_shader, 2),
                    (work.pipelines, "late_tests", self._wrap_late_tests, 3),
                    (work.pipelines, "blends", self._wrap_blend, 4),
                ):
                    stack.enter_context(work.wrapped(record, name, wrapper, argument_count))
            yield

    def _is_in(self, left: Any, top: Any, right: Any, bottom: Any) -> Any:
        return (left <= self._x) & (self._x < right) & (top <= self._y) & (self._y < bottom)

    def _enter(self, command: int, samples: dict[int, SampleStory], **facts: int | None) -> None:
        layer = int(self._worker["tile"]["layer"])
        self._history.add(HistoryEntry({**self._place, "command": command, "layer": layer, **facts}, samples))

    # The pixel's values.

    def _plane_index(self, plane: int) -> int:
        return (plane - self._work.worker_address - Worker.FIELDS["planes"][0]) // TilePlane.SIZE

    def _on_chip(self, index: int, sample: int) -> Texel:
        plane, texel_format = self._worker["planes"][index], self._attachments[index][1].surface.format
        place = column_index(self._x % REGION_SIZE) + row_index(self._y % REGION_SIZE, REGION_SIZE)
        start = (sample * REGION_PIXELS + place) * LAYOUTS[texel_format].size
        return _decode(texel_format, plane["texels"][start:][: LAYOUTS[texel_format].size].tobytes())

    def _at_start(self, index: int, sample: int) -> Texel:
        plane, attachment = self._worker["planes"][index], self._attachments[index][1]
        is_resident, is_cleared, is_undefined = (
            int(plane[name]) >> self._block & 1 for name in ("resident", "cleared", "undefined")
        )
        if is_resident or is_undefined:
            return self._on_chip(index, sample) if is_resident else None
        if is_cleared:
            return _decode(attachment.surface.format, bytes(attachment.clear_texel))
        image, size = int(self._worker["tile"]["layer"]) * attachment.samples + sample, int(plane["texel_size"])
        texels = np.zeros((self._y % TILE_SIZE + 1, self._x % TILE_SIZE + 1, size), np.uint8)
        box = self._x & -TILE_SIZE, self._y & -TILE_SIZE, self._x + 1, self._y + 1
        read_memory(self._work, index, box, range(image, image + 1), texels=texels)
        return _decode(attachment.surface.format, texels[-1, -1].tobytes())

    def _change(self, story: SampleStory, index: int, sample: int, value: Texel) -> None:
        name = self._attachments[index][0]
        story.before[name] = self._values[index, sample]
        story.after[name] = self._values[index, sample] = value

    def _take_notes(self, story: SampleStory, tests: Tests, sample: int, lane: int, when: str) -> None:
        """What the depth and stencil tests did."""
        subpass, notes = self._work.draw["subpass"], self._taps["notes"][sample]
        for aspect, is_tested, is_written in (
            ("depth", tests.depth_format, tests.state.write),
            ("stencil", tests.has_stencil, True),
        ):
            if is_tested:
                index = int(subpass[aspect]) - 1
                value = self._values[index, sample]
                if is_written:
                    value = _decode(
                        self._attachments[index][1].surface.format, notes[f"{aspect}s"]["lanes"][lane].tobytes()
                    )
                self._change(story, index, sample, value)
        if (verdict := Verdict(notes["verdicts"]["lanes"][lane])) is not Verdict.PASSED:
            story.fate = Fate[f"FAILED_{when}_{verdict.name}"]

    def _fate_if_it_passes(self) -> Fate:
        pipeline = self._work.draw["pipeline"]
        return Fate.WRITTEN if pipeline["blend_count"] or pipeline["writes_aspects"] else Fate.MASKED

    # The taps, in the order of the pipeline.

    def _wrap_set_up(self, address: int) -> Native:
        def set_up(worker: int, chunk: int, piece_address: int) -> int:
            start, piece = chunk + Chunk.FIELDS["header"][0], view(piece_address, Slice)[0]
            header, draw = view(start, BinnedChunk)[0], self._work.draw["draw"]
            before = int(header["primitive_count"])
            clipped = callable_at(address, 3)(worker, chunk, piece_address)
            after, instance = int(header["primitive_count"]), int(piece["instance"])
            run = self._place["submission"], int(draw["command"]), int(draw["draw_index"])
            skip = piece["skip"] if self._work.draw["pipeline"]["stages"] else 0
            first = self._history.count_primitives(
                self._place["ring"],
                (*run, instance, int(piece["view_index"])),
                int(piece["count"]),
                is_first=not (piece["start"] or piece["first"] or skip),
            )
            made = view(start + int(header["varyings"]) - after * Primitive.SIZE, Primitive, after - before)
            for index in np.flatnonzero(self._is_in(*(made["bounds"][side] for side in Rectangle.FIELDS))):
                made["tag"][index] = self._history.tag(first + int(made["tag"][index]), instance)
            return clipped

        return set_up

    def _wrap_draw_tile(self, address: int) -> Native:
        real = native(address, 1)

        def draw_tile(worker: int) -> int:
            if not self._is_in(*self._worker["tile"]["box"].tolist()):
                return real(worker)
            for index, (name, attachment) in enumerate(self._attachments):
                values = {sample: self._at_start(index, sample) for sample in range(attachment.samples)}
                self._values |= {(index, sample): value for sample, value in values.items()}
                if not self._work.batch["renders"]:
                    fate = _LOAD_FATES[attachment.load]
                    self._enter(self._work.command, {at: SampleStory(fate, after={name: values[at]}) for at in values})
            self._is_in_tile = True
            real(worker)
            for _, stories in () if self._work.has_faulted() else self._queued.values():
                for story in stories.values():  # They passed, were queued, and never came out.
                    story.fate = Fate.HIDDEN
            self._is_in_tile, self._queued, self._lanes = False, {}, []
            return 0

        return draw_tile

    def _wrap_put_blocks(self, address: int) -> Native:
        def put_blocks(worker: int, plane: int, blocks: int, box: int, texel: int) -> int:
            callable_at(address, 5)(worker, plane, blocks, box, texel)
            if self._is_in_tile and self._is_in(*view(box, Rectangle)[0].tolist()):
                index, stories = self._plane_index(plane), {}
                for sample in range(self._attachments[index][1].samples):
                    stories[sample] = SampleStory(Fate.CLEARED if texel else Fate.RESOLVED)
                    self._change(stories[sample], index, sample, self._on_chip(index, sample))
                self._enter(int(self._work.draw["draw"]["command"]), stories)
            return 0

        return put_blocks

    def _wrap_scan(self, address: int) -> Native:
        from vkemu.hw.inspection.variants import noting_scan  # It brings in the generators.

        def scan(worker: int, primitive: int, *place: int) -> int:
            if not self._is_in(*place[:4]):
                return callable_at(address, 7)(worker, primitive, *place)
            self._taps["notes"]["verdicts"]["lanes"] = self._worker["tile"]["hidden"] = 0
            self._taps["pixel"] = self._x % REGION_SIZE, self._y % REGION_SIZE
            passed = callable_at(noting_scan(key_of(address)), 7)(worker, primitive, *place)
            self._enter_fragment(ScanKey.decode(key_of(address)), primitive)
            return passed

        return scan

    def _enter_fragment(self, key: ScanKey, address: int) -> None:
        primitive, draw, stories, queued = view(address, Primitive)[0], self._work.draw, {}, {}
        is_hidden = int(self._worker["tile"]["hidden"]) >> self._block & 1
        for sample, (across, down) in enumerate(SAMPLE_PLACES[key.samples]):
            x, y = self._x + (across - 8) / 16, self._y + (down - 8) / 16
            verdicts = self._taps["notes"][sample]["verdicts"]["lanes"]
            story, is_masked = SampleStory(depth=_depth_at(primitive, draw, x, y)), not key.sample_mask >> sample & 1
            if verdicts.any():
                self._take_notes(story, key.tests, sample, int(verdicts.argmax()), "EARLY")
            elif not ((is_masked or is_hidden) and _covers(primitive, x, y)):  # There the rasteriser never looked.
                continue
            elif is_masked:
                story.fate = Fate.MASKED
            else:
                story.fate, index = Fate.REJECTED_BY_HIZ, int(draw["subpass"]["depth"]) - 1
                self._change(story, index, sample, self._values[index, sample])
            stories[sample] = story
            if story.fate is Fate.UNFINISHED and key.queues:
                queued[sample] = story
            elif story.fate is Fate.UNFINISHED:
                story.fate = self._fate_if_it_passes()
        number, instance = self._history.origin_of(int(primitive["tag"]))
        if stories:
            fragment = next(self._history.fragments)
            self._queued[address - int(self._worker["binned"])] = fragment, queued
            self._enter(int(draw["draw"]["command"]), stories, fragment=fragment, primitive=number, instance=instance)

    def _pixels_in(self, first: int, end: int) -> list[int]:
        """Where the pixel is in part of the queue, with four places for each quad."""
        corner, in_quad = self._x & -2 | (self._y & -2) << 16, self._x & 1 | (self._y & 1) << 1
        quads = np.flatnonzero(self._worker["queue"]["positions"][first:end] == corner).tolist()
        return [4 * (first + quad) + in_quad for quad in quads]

    def _launch(self, pixel: int, lane: int, turn: int) -> dict[int, SampleStory]:
        """A lane is about to shade one of those."""
        queue, (quad, in_quad) = self._worker["queue"], divmod(pixel, 4)
        fragment, waiting = self._queued.get(int(queue["primitives"][quad]), (0, {}))
        alive = int(queue["alive"][quad]) >> in_quad
        samples = [turn] if self._work.draw["pipeline"]["per_sample"] else list(waiting)
        if stories := {each: waiting.pop(each) for each in samples if each in waiting and alive >> 4 * each & 1}:
            self._lanes.append(_Lane(lane, stories))
            if self._logger:
                self._logger.offer(fragment, lane)
        return stories

    def _wrap_interpolate(self, address: int) -> Native:
        def interpolate(worker: int, first: int, count: int, turn: int) -> int:
            live, self._lanes = callable_at(address, 4)(worker, first, count, turn), []
            for pixel in self._pixels_in(first, first + count):
                if not self._work.draw["pipeline"]["shade_coarse"]:
                    self._launch(pixel, pixel - 4 * first, turn)
                elif not self._work.has_faulted():  # It has been shaded, and now gets a lane of its own.
                    self._lanes.append(_Lane(pixel - 4 * first, self._coarse[pixel]))
            return live

        return interpolate

    def _wrap_interpolate_coarse(self, address: int) -> Native:
        def interpolate(worker: int) -> int:
            wave, self._lanes = self._worker["fragments"]["coarse"], []
            first = int(wave["first"])
            self._coarse = {
                pixel: self._launch(pixel, int(wave["sources"][pixel - 4 * first]), 0)
                for pixel in self._pixels_in(first, int(wave["end"]))
            }
            return callable_at(address, 1)(worker)

        return interpolate

    def _wrap_shader(self, address: int) -> Native:
        real, header = native(address, 2), ShaderHeader.decode(key_of(self._work.untapped(address)))

        def shade(core: int, lanes: int) -> int:
            place = real(core, lanes)
            for lane, stories in self._lanes:
                words = self._work.core["outputs"]["lanes"][:, lane].copy()
                is_live = int(self._work.core["system"][System.LIVE]) >> lane & 1
                for story in stories.values():
                    story.wave, story.lane = self._waves.seen[-1].number, lane
                    if not self._work.has_faulted():
                        story.fate = self._fate_if_it_passes() if is_live else Fate.DISCARDED
                    if is_live and not self._work.has_faulted():
                        story.outputs = self._outputs(header, words)
                        story.depth = float(words.view("f4")[Slot.DEPTH]) if header.exports_depth else story.depth
            self._lanes = [] if self._work.has_faulted() else self._lanes
            return place

        return shade

    def _outputs(self, header: ShaderHeader, words: Any) -> dict[str, Texel]:
        targets = enumerate(self._work.draw["subpass"]["colors"].tolist())
        used = [(at, self._attachments[number - 1]) for at, number in targets if number and header.outputs >> at & 1]
        return {name: _typed(LAYOUTS[each.surface.format], words[4 * at :][:4]) for at, (name, each) in used}

    def _in_wave(self, lanes: int, sample: int) -> list[tuple[int, SampleStory]]:
        return [(lane, stories[sample]) for lane, stories in self._lanes if sample in stories and lanes >> lane & 1]

    def _wrap_late_tests(self, address: int) -> Native:
        from vkemu.hw.inspection.variants import noting_late_tests

        def late_tests(worker: int, lanes: int, sample: int) -> int:
            if not (watched := self._in_wave(lanes, sample)):
                return callable_at(address, 3)(worker, lanes, sample)
            verdicts = self._taps["notes"][sample]["verdicts"]["lanes"]
            verdicts[:] = 0
            survivors = callable_at(noting_late_tests(key_of(address)), 3)(worker, lanes, sample)
            for lane, story in watched:
                if verdicts[lane]:
                    self._take_notes(story, LateKey.decode(key_of(address)).tests, sample, lane, "LATE")
                elif not survivors >> lane & 1:
                    story.fate = Fate.MASKED
            return survivors

        return late_tests

    def _wrap_blend(self, address: int) -> Native:
        def blend(worker: int, plane: int, lanes: int, sample: int) -> int:
            """Quads retire in order, so the wave can be blended in parts, with a look at the pixel between them."""
            for lane, story in self._in_wave(lanes, sample):
                part, index = lanes & (2 << (lane | 3)) - 1, self._plane_index(plane)
                callable_at(address, 4)(worker, plane, part, sample)
                self._change(story, index, sample, self._on_chip(index, sample))
                lanes ^= part
            return callable_at(address, 4)(worker, plane, lanes, sample)

        return blend


def _covers(primitive: Any, x: float, y: float) -> bool:
    """By set-up's own edges. A sample's place is a multiple of 1/16, so this is exact."""
    return all(c + a * int(256 * x) + b * int(256 * y) >= 0 for c, a, b in primitive["edges"].tolist())


def _depth_at(primitive: Any, draw: Any, x: float, y: float) -> float:
    (value, dx, dy), origin, (low, high) = (
        primitive["depth"].tolist(),
        int(primitive["origin"]),
        draw["depth_range"].tolist(),
    )
    depth = value + dx * (x - (origin & 0xFFFF)) + dy * (y - (origin >> 16)) + float(primitive["depth_bias"])
    return float(np.float32(min(max(depth, low), high)))
