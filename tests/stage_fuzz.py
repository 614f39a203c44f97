"""Random packets for the geometry stages, with shaders that store anywhere. Run as a program, since it could crash.

    python -m tests.stage_fuzz SEED TRIALS

It prints how many trials had each outcome, as JSON.
"""

import json
import sys
from collections import Counter
from dataclasses import replace
from functools import cache

import numpy as np

import vkemu as vk
from tests.jobs import words
from tests.studio import HEIGHT, WIDTH, Studio
from vkemu.hw.spec import packets
from vkemu.hw.spec.binary import ShaderHeader
from vkemu.hw.spec.immediates import Slot
from vkemu.hw.spec.layout import round_up
from vkemu.hw.spec.shader_stages import COUNTS_RECORD, FIRST_PRIMITIVE_RECORD, Amplification, Extras, Tessellation
from vkemu.hw.spec.stages import Stage
from vkemu.hw.spec.state import BufferRange, Rectangle, Topology, ViewportTransform
from vkemu.umd.compiler.assembly import assemble

# User data: s0 and s1 are a wild record and slot, s2 is a level, and s3 to s5 are counts. v2 and v3 are in -2 to 2.
_START = """
    load_user s0, 0
    load_user s1, 1
    load_user s2, 2
    load_user s3, 3
    load_user s4, 4
    load_user s5, 5
    lane_index v0
    u2f v1, v0
    sin v2, v1
    cos v3, v1
    fadd v2, v2, v2
    imul v4, v0, s0"""
_WILD = """
    load_record v5, v4, s1, input
    load_record v6, s0, v4, output
    wait shared:0
    store_record v4, s1, v5
    store_record s0, v4, v6"""
_PLACE = "v2", "v3", "0.5f", "1.0f"
_EXPORTS = "\n".join(f"export {value}, position.{part}" for value, part in zip(_PLACE, "xyzw", strict=True))
_EXPORTS += "\nexport v0, viewport\nexport v4, layer"


def _stores(record, slot, *values):
    return "".join(f"\nstore_record {record}, {slot + index}, {value}" for index, value in enumerate(values))


_VERTICES = _stores("v7", Slot.POSITION, *_PLACE) + _stores("v7", Slot.VIEWPORT, "v0")
_COUNTS = _stores(COUNTS_RECORD, Slot.COUNTS, "s3", "s4", "s5")
_MODES = {
    Stage.GEOMETRY: ".mode InputPoints\n.mode OutputPoints\n.mode OutputVertices",
    Stage.MESH: ".mode OutputPoints\n.mode OutputVertices\n.mode OutputPrimitivesEXT\n.workgroup_size 70 1 1",
    Stage.TASK: ".workgroup_size 128 1 1",
}
_BODIES = {
    Stage.VERTEX: _EXPORTS,
    Stage.TESSELLATION_CONTROL: f"{_WILD}\ninput v7, patch" + _stores("v7", Slot.OUTER_LEVELS, *["s2"] * 6),
    Stage.TESSELLATION_EVALUATION: f"{_WILD}\n{_EXPORTS}",
    Stage.GEOMETRY: f"{_WILD}\nmov v7, v0{_VERTICES}\nexport s3, counts.x",
    Stage.TASK: f"{_WILD}\nstore_shared v4, v0, word\nbarrier{_COUNTS}",
    Stage.MESH: f"{_WILD}\nbarrier\nmov v7, v0{_VERTICES}{_COUNTS}\niadd v7, v0, {FIRST_PRIMITIVE_RECORD}"
    + _stores("v7", Slot.INDICES, "v0", "0", "s5")
    + _stores("v7", Slot.VIEWPORT, "v0"),
    Stage.FRAGMENT: ".output 0 float\ninput v5, primitive_id\nexport v5, location0.x",
}
_FIELDS = {stage: stage.name.lower().removeprefix("tessellation_") for stage in _BODIES}
_WIDEST = {"outputs": (1 << 32) - 1, "clip_distances": 8, "exports_point_size": 1, "exports_layer": 1}


@cache
def _binaries():
    """All in one piece, and where each stage's two are: one with few outputs, and one that claims them all."""
    data, places = b"", {}
    for stage, body in _BODIES.items():
        program = assemble(f".stage {stage.name.lower()}\n{_MODES.get(stage, '')}\n{_START}\n{body}\nend").program
        for changes in ({}, {} if stage in (Stage.FRAGMENT, Stage.TASK) else _WIDEST):
            places.setdefault(stage, []).append(len(data))
            data += replace(program, header=ShaderHeader(**vars(program.header) | changes)).encode()
            data = data.ljust(round_up(len(data), 256), b"\0")
    return np.frombuffer(data, np.uint32), places


class Fuzzer:
    def __init__(self, device, random):
        self.random, self.studio = random, Studio(device, None)
        self.code, self.places = words(device, _binaries()[0]), _binaries()[1]
        self.numbers = words(device, random.choice([0, 1, 2, 3, 3, 0xFFFF], 256))
        self.target = self.studio.framebuffer()
        with device.create_command_buffer().record() as commands, commands.render_pass(self.target):
            pass
        self.frame = list(packets.parse(bytes(commands._packets.read())))

    def pick(self, usual, rare=()):
        choices = rare if rare and self.random.random() < 0.02 else usual
        return choices[self.random.integers(len(choices))]

    def stages(self):
        pick = self.pick
        kinds = ["vertex", "vertex control evaluation", "vertex geometry", "vertex control evaluation geometry"]
        names = set(pick([*kinds, "mesh", "task mesh"]).split()) | {pick(["fragment"] * 3 + [""])}
        names ^= {pick([*_FIELDS.values(), *[""] * 40])}
        shaders = {
            field: self.code.device_address + pick(self.places[stage], [0, 4]) if field in names else 0
            for stage, field in _FIELDS.items()
        }
        sizes = [pick([1, 3, 17, 32], [0, 33, 255]) for _ in range(2)]
        vertices, primitives = (pick([0, 1, 3, 32, 32, 256, 256], [257, 0xFFFF]) for _ in range(2))
        return packets.SetStages(
            **shaders,
            tessellation=Tessellation(
                input_vertices=sizes[0],
                output_vertices=sizes[1],
                domain=pick([0, 1, 2], [3]),
                spacing=pick([0, 1, 2], [255]),
                point_mode=pick([0, 0, 7]),
            ),
            amplification=Amplification(
                corners=pick([1, 2, 3], [0, 4]),
                invocations=pick([1, 1, 5, 32], [0, 33]),
                vertices=vertices,
                primitives=primitives,
                payload_bytes=pick([0, 3, 1 << 14], [1 << 14 | 1, (1 << 32) - 1]),
            ),
            extras=Extras(
                patch_outputs=pick([0, (1 << 32) - 1]),
                primitive_outputs=pick([0, (1 << 32) - 1]),
                viewport=pick([0, 1]),
                cull=pick([0, 1]),
            ),
        )

    def viewport(self):
        side = self.pick([WIDTH / 2, 3.0], [float("nan"), 1e30, 0.0])
        return ViewportTransform(scale=[side, side, 1.0], offset=[WIDTH / 2, HEIGHT / 2, 0.0])

    def draw(self):
        pick, stages, address = self.pick, self.stages(), self.numbers.device_address
        whole, most = Rectangle(left=0, top=0, right=0xFFFF, bottom=0xFFFF), stages.amplification
        topologies = [Topology.PATCH_LIST] if stages.control else list(Topology)[:-1]
        raster = {"topology": pick(topologies, list(Topology)), "fill": pick([0, 0, 1, 2]), "restart": pick([0, 1])}
        level = np.float32(pick([0, 1, 2.5, 5], [64, np.nan, np.inf, -1])).view(np.uint32)
        counts = [0, 1, 2] if stages.task else [0, min(most.vertices, 32)]
        counts = [pick(counts, [257, 1 << 16, (1 << 32) - 1]) for _ in range(2)] + [pick([1, 1, 0], [1 << 31])]
        wild = [pick([0, 97, 3119, 1 << 30, (1 << 32) - 1]), pick([0, Slot.COUNTS, Slot.CUT, 1 << 31])]
        data = np.resize([*wild, level, *counts], packets.USER_DATA_PACKET_WORDS).tolist()
        yield from (stages, packets.SetRasterState(**raster, sample_mask=1, discard=pick([0], [1])))
        yield from (packets.SetViewport(transform=self.viewport()), packets.SetScissor(rectangle=whole))
        for _ in range(pick([0, 2])):
            yield packets.SetViewportAt(index=pick([1, 7, 15], [0, 16]), transform=self.viewport(), scissor=whole)
        yield packets.SetUserData(first=0, count=6, words=data)
        if not pick([stages.mesh], [not stages.mesh]):
            yield packets.SetIndexBuffer(index_size=2, buffer=BufferRange(address=address, size=100))
            count, instances = pick([0, 1, 7, 40], [1200]), pick([1, 2], [0])
            yield packets.Draw(indexed=pick([0, 1]), count=count, first=pick([0], [1 << 31]), instance_count=instances)
        elif pick([0, 0, 1]):
            yield packets.DrawMeshTasksIndirect(address=address + 4 * pick(range(9)), count=1, stride=pick([0, 12]))
        else:
            yield packets.DrawMeshTasks(groups=[pick([1, 2, 5] * 6 + [1 << 16], [0, (1 << 32) - 1]) for _ in range(3)])

    def run(self):
        end = next(index for index, each in enumerate(self.frame) if isinstance(each, packets.EndPass))
        draws = [packet for _ in range(self.pick([1, 2, 3])) for packet in self.draw()]
        self.studio.device.queue.submit_packets([*self.frame[:end], *draws, *self.frame[end:]]).wait()


def outcomes(seed, trials):
    random, found = np.random.default_rng(seed), Counter()
    for name, timed in (("desktop", False), ("mobile", False), ("desktop", True), ("mobile", True)):
        with vk.Device(gpu=name, timed=timed) as keeper:
            left = trials // 4
            while left:
                with vk.Device(gpu=keeper.gpu, hazards="ignore") as device:
                    fuzzer = Fuzzer(device, random)
                    fuzzer.numbers.map(np.uint32)[:12] %= 4  # Or an indirect draw could be legal and huge.
                    try:
                        while left:
                            left -= 1
                            fuzzer.run()
                            found["done"] += 1
                    except vk.DeviceLostError as error:
                        found[str(error).split(" in the")[0].removeprefix("device lost: ")] += 1
                    found["primitives"] += device.counters()["geometry.primitives_binned"]
    return found


if __name__ == "__main__":
    print(json.dumps(outcomes(*map(int, sys.argv[1:]))))
