"""Page tables, heaps, residency and managed memory."""

import random
import re
from pathlib import Path

import numpy as np
import pytest

import vkemu as vk
from tests.imaging import NEAREST
from tests.jobs import (
    ANY_USAGE,
    LOCAL,
    MIB,
    Job,
    contents,
    copy,
    events,
    map_page_by_page,
    noise,
    stirred,
    traced_device,
    words,
)
from vkemu import demos, rhi
from vkemu.hw.spec import paging
from vkemu.hw.spec.transfer_packets import CopyBuffer
from vkemu.kmd.ranges import RangeAllocator
from vkemu.shaders import spirv

Property = vk.MemoryProperty
WORDS_IN_MIB = MIB // 4


def test_ranges_never_overlap_and_all_come_back():
    generator, allocator, taken = random.Random(0), RangeAllocator(100, 10_000), {}
    for _ in range(3000):
        size, alignment = generator.randint(1, 700), generator.choice([1, 8, 64])
        if taken and generator.random() < 0.45:
            address = generator.choice(list(taken))
            allocator.free(address, taken.pop(address))
        elif (address := allocator.allocate(size, alignment, from_top=size % 2)) is not None:
            assert address % alignment == 0 and 100 <= address <= 10_100 - size
            assert all(address + size <= other or other + length <= address for other, length in taken.items())
            taken[address] = size
    for address, size in taken.items():
        allocator.free(address, size)
    assert allocator.allocate(10_000, 1) == 100


def test_the_hardware_follows_the_page_tables_in_memory(device):
    page, tables = paging.PAGE_SIZE, device._driver.context.space.tables
    source, destination = (words(device, np.arange(3).repeat(page // 4)) for _ in range(2))
    alias = 0x7F_FFFF_F000  # Its three pages straddle two entries of the root table.
    tables.prepare(alias, 3 * page, small_pages=True)
    for index, frame in enumerate((2, 0, 1)):
        tables.apply(tables.mapping(alias + index * page, source.memory._allocation.physical + frame * page, page))
    device.queue.submit_packets(
        [CopyBuffer(source=alias, destination=destination.device_address, length=3 * page)]
    ).wait()
    assert np.array_equal(destination.map(np.uint32), np.repeat([2, 0, 1], page // 4))


def test_a_large_allocation_has_large_pages_and_then_small_ones(device):
    allocation = device.allocate_memory(size=2 * MIB + 5000)._allocation
    entries = device.gpu._kernel.gpu.memory.bytes.view(np.int64)

    def walk(address):
        entry, levels = allocation.space.tables.root, 0
        for shift, count in ((30, 1024), (21, 512), (12, 512)):
            if not entry & paging.LARGE:
                entry, levels = int(entries[(entry & paging.FRAME_MASK) // 8 + (address >> shift) % count]), levels + 1
        return levels, entry & paging.FRAME_MASK

    assert walk(allocation.address) == (2, allocation.physical)
    assert walk(allocation.address + 2 * MIB + 4096) == (3, allocation.physical + 2 * MIB + 4096)
    assert walk(allocation.address + 2 * MIB + 8192) == (3, 0)


def knot(**options):
    with vk.Device(**options) as device:
        return demos.create("knot", rhi.Renderer(device), (160, 100)).render(0).read()


def test_a_picture_is_the_same_when_no_resource_has_a_span(monkeypatch):
    expected = knot()
    map_page_by_page(monkeypatch)
    assert np.array_equal(knot(), expected)


@pytest.mark.parametrize("tiled", [False, True])
def test_a_picture_is_the_same_when_every_resource_is_managed(monkeypatch, tiled):
    expected, create = knot(), vk.DeviceMemory.__init__
    monkeypatch.setattr(vk.DeviceMemory, "__init__", lambda *given, **_: create(*given, managed=True))
    assert np.array_equal(knot(settings={"memory.migration_kib": 4, "backend.tiled": tiled}), expected)


def resident_mib():
    return int(Path("/proc/self/statm").read_text().split()[1]) * 4096 / MIB


def test_vram_costs_the_host_memory_only_while_it_is_touched_and_allocated(device):
    before, held = resident_mib(), [device.allocate_memory(size=1 << 30) for _ in range(10)]
    assert resident_mib() < before + 30 and sum(each.bytes_in_vram for each in held) == 7 << 30
    buffer = device.create_buffer(size=200 * MIB, usage=ANY_USAGE, memory=LOCAL)
    with device.create_command_buffer().record() as commands:
        commands.fill_buffer(buffer, 1)
    device.queue.submit(commands).wait()
    touched = resident_mib()
    buffer.destroy()
    device.memory_budget()
    assert touched > before + 150 and resident_mib() < touched - 150


def test_heaps_and_budgets_follow_the_profile_and_the_other_devices():
    with vk.Device(gpu="mobile") as device:
        assert len(device.memory_heaps) == len(device.memory_budget()) == 1
        assert all(LOCAL in each.properties for each in device.memory_types)
    gpu = vk.Gpu(settings={"memory.vram_mib": 64})
    with vk.Device(gpu=gpu) as one, vk.Device(gpu=gpu) as other:
        held = one.allocate_memory(size=10 * MIB), other.allocate_memory(size=20 * MIB)
        (budget, usage), _ = one.memory_budget()
        assert usage == held[0].size and 43 * MIB < budget < 44 * MIB  # Page tables take a little.
        other.close()
        assert one.memory_budget()[0].budget > 63 * MIB


@pytest.mark.parametrize("gpu", ["desktop", "mobile"])
def test_cached_memory_needs_flushing_and_invalidating(glsl, gpu):
    with vk.Device(gpu=gpu) as device:
        buffer = words(device, noise(64), memory=Property.HOST_VISIBLE | Property.HOST_CACHED)
        mapped, expected = buffer.map(np.uint32), noise(64)
        mapped[:] = expected[:16] = 9
        buffer.memory.flush(0, 64)
        device.queue.submit(Job(device, glsl)(buffer)).wait()
        assert (mapped == 9).all()
        buffer.memory.invalidate()
        assert np.array_equal(mapped, stirred(expected, 1))


def test_the_lowest_priority_is_evicted_first_and_then_the_longest_unused(glsl):
    with traced_device(memory__vram_mib=7) as (device, tracer):
        job, buffers = Job(device, glsl), {}
        for seed, name in enumerate("abcde"):
            buffers[name] = words(device, noise(2 * WORDS_IN_MIB, seed), name, memory=LOCAL)
            buffers[name].memory.priority = 0.9 if name == "a" else 0.5
        buffers["e"].memory.priority = 0.1
        for name in "bdcd":
            device.queue.submit(job(buffers[name]))
        assert [each.split("'")[1] for each in events(tracer, "kmd", "evict")] == list("bceb")
        assert [name for name, each in buffers.items() if each.memory.bytes_in_vram] == list("acd")
        assert device.counters()["paging.bytes_out"] == device.counters()["paging.bytes_in"] == 8 * MIB
        for seed, (name, buffer) in enumerate(buffers.items()):
            assert np.array_equal(contents(buffer), stirred(noise(2 * WORDS_IN_MIB, seed), 1, "bdcd".count(name)))


def test_eviction_moves_the_bytes_and_spares_what_is_mapped():
    with vk.Device(settings={"memory.vram_mib": 5}) as device:
        physical = device.gpu._kernel.gpu.memory.bytes
        mapped = words(device, noise(2 * WORDS_IN_MIB), memory=LOCAL | Property.HOST_VISIBLE).map(np.uint32)
        victim = words(device, noise(2 * WORDS_IN_MIB, 1), memory=LOCAL)
        old = victim.memory._allocation.physical
        newcomer = words(device, noise(2 * WORDS_IN_MIB, 2), memory=LOCAL)
        new = victim.memory._allocation.physical
        assert old < 5 * MIB <= new and newcomer.memory._allocation.physical == old
        assert np.array_equal(physical[new:][: 2 * MIB].view(np.uint32), noise(2 * WORDS_IN_MIB, 1))
        assert np.array_equal(mapped, noise(2 * WORDS_IN_MIB))


def test_memory_that_stalled_work_lists_can_be_evicted_under_it(glsl):
    with vk.Device(settings={"memory.vram_mib": 4}) as device:
        gate, job, buffer = (
            device.create_semaphore(timeline=True),
            Job(device, glsl),
            words(device, noise(500_000), memory=LOCAL),
        )
        fence = device.compute_queue.submit(job(buffer), wait=(gate, 1))
        others = [words(device, noise(500_000), memory=LOCAL) for _ in range(2)]
        assert not buffer.memory.bytes_in_vram and all(each.memory.bytes_in_vram for each in others)
        gate.signal(1)
        assert fence.wait() and np.array_equal(contents(buffer), stirred(noise(500_000), 1))


@pytest.mark.parametrize("textures_per_pass", [1, 3, 16])
def test_twice_as_much_texture_as_vram_gives_the_same_picture(textures_per_pass):
    def picture(vram_mib):
        with vk.Device(settings={"memory.vram_mib": vram_mib}) as device:
            renderer, constant = rhi.Renderer(device), vk.BlendFactor.CONSTANT_COLOR
            textures = [
                renderer.texture(noise(512 * 512, seed).view(np.uint8).reshape(512, 512, 4), mipmaps=False, **NEAREST)
                for seed in range(16)
            ]
            blend = vk.Blend(src_color=constant, dst_color=vk.BlendFactor.ONE_MINUS_CONSTANT_COLOR)
            program = renderer.program(spirv("screen.vert"), spirv("copy.frag"), blend=blend, blend_constants=[0.2] * 4)
            target = renderer.target((200, 200), format=vk.Format.R32G32B32A32_SFLOAT)
            renderer.render_pass(target).submit()
            for first in [*range(0, 16, textures_per_pass)] * 2:
                frame = renderer.render_pass(target, clear=None)
                for texture in textures[first : first + textures_per_pass]:
                    frame.draw(program, count=3, bindings={0: texture})
                frame.submit()
            return target.read(), device.counters()["paging.bytes_out"]

    (roomy, none), (tight, evicted) = picture(512), picture(8)
    assert np.array_equal(tight, roomy) and roomy.std() > 0.05 and none == 0 and evicted >= 8 * MIB


def test_what_a_pointer_reaches_is_listed_by_every_submission(glsl):
    with vk.Device(settings={"memory.vram_mib": 4}) as device:
        pointed, result = words(device, noise(500_000), memory=LOCAL), words(device, np.zeros(32))
        others = [words(device, noise(500_000, 1), memory=LOCAL) for _ in range(2)]
        assert not pointed.memory.bytes_in_vram and others[1].memory.bytes_in_vram
        job = Job(device, glsl, "words[i] = Word(pointer + 64 * i).value;")
        device.queue.submit(job(result, pointer=pointed.device_address)).wait()
        assert pointed.memory.bytes_in_vram and np.array_equal(result.map(np.uint32), noise(500_000)[:512:16])


def test_what_cannot_fit_is_an_error_and_dropped_memory_comes_back():
    with vk.Device(settings={"memory.vram_mib": 16, "memory.system_mib": 16}) as device:

        def allocate(mib=10, **options):
            return device.allocate_memory(size=mib * MIB, label="big", **options)

        held = [allocate(), allocate()]
        for options in ({}, {"managed": True}, {"mib": 17}, {"mib": 1 << 30}):
            with pytest.raises(vk.OutOfMemoryError, match="'big' needs"):
                allocate(**options)
        held[0].destroy()
        for _ in range(5):
            assert allocate().size == 10 * MIB
        assert contents(words(device, [5], memory=LOCAL)).tolist() == [5]


def test_a_fault_holds_the_wave_while_pages_are_evicted_migrated_and_mapped(glsl):
    with traced_device(memory__vram_mib=4, memory__migration_kib=1024, memory__prefetch_pages=1) as (device, tracer):
        buffer = words(device, noise(8 * WORDS_IN_MIB), "big", managed=True)
        job = Job(device, glsl, "words[k + i] += 1;")
        for page in (0, 2):
            tracer.events.clear()
            device.queue.submit(job(buffer, page * WORDS_IN_MIB, groups=1)).wait()
        steps = [
            r"hw +#\d+ +hold",
            "interrupt PAGE_REQUEST",
            r"kmd +#\d+ +page fault 2097152 bytes from the start of 'big'",
            "evict 'big' bytes 0..",
            "migrate 'big' bytes 2097152..",
            "prefetch 'big' bytes 3145728..",
            *(rf"hw +packet {name}" for name in ("CopyBuffer", "WriteEntries", "InvalidateTlbs")),
            r"hw +#\d+ +resume",
        ]
        assert re.search("(?s:.*)".join(steps), "\n".join(map(str, list(tracer.events))))
        assert np.flatnonzero(buffer.map(np.uint32) != noise(8 * WORDS_IN_MIB)).tolist() == [
            *range(32),
            *range(MIB // 2, MIB // 2 + 32),
        ]
        assert device.counters()["paging.faults"] == 2 and not buffer.memory.bytes_in_vram


def test_no_write_is_lost_while_three_engines_fault_pages_out_from_under_each_other(glsl):
    with vk.Device(settings={"memory.vram_mib": 4}, threads=3) as device:
        count = 2 * WORDS_IN_MIB
        plain, counted, source, copied = (words(device, noise(count, seed), managed=True) for seed in range(4))
        scatter = Job(device, glsl, f"atomicAdd(words[(i + (i >> 5 & 1) * {count // 2}) % {count}], k);")
        for _ in range(3):
            device.queue.submit(Job(device, glsl)(plain))
            device.compute_queue.submit(scatter(counted, 5))
            device.transfer_queue.submit(copy(source, copied))
        device.wait_idle()
        assert np.array_equal(plain.map(np.uint32), stirred(noise(count), 1, 3))
        assert np.array_equal(counted.map(np.uint32), noise(count, 1) + 15)
        assert (
            np.array_equal(copied.map(np.uint32), noise(count, 2)) and device.counters()["paging.bytes_out"] > 8 * MIB
        )


@pytest.mark.parametrize(
    ("gpu", "prefetch", "faults", "moved"), [("desktop", 0, 2, MIB), ("desktop", 1, 0, MIB), ("mobile", 1, 0, 0)]
)
def test_a_prefetch_saves_the_faults_and_unified_memory_moves_nothing(glsl, gpu, prefetch, faults, moved):
    with vk.Device(gpu=gpu, threads=1) as device:
        buffer = words(device, noise(WORDS_IN_MIB), managed=True)
        if prefetch:
            buffer.memory.prefetch()
        device.queue.submit(Job(device, glsl)(buffer)).wait()
        assert buffer.memory.bytes_in_vram == moved
        assert np.array_equal(buffer.map(np.uint32), stirred(noise(WORDS_IN_MIB), 1))
        assert [device.counters()[f"paging.{name}"] for name in ("faults", "bytes_in", "bytes_out")] == [
            faults,
            moved,
            moved,
        ]


def test_managed_pages_are_used_at_home_when_vram_is_full_of_pinned_memory(glsl):
    with vk.Device(settings={"memory.vram_mib": 4, "memory.migration_kib": 2048}) as device:
        pinned = words(device, noise(3 * WORDS_IN_MIB), memory=LOCAL | Property.HOST_VISIBLE).map(np.uint32)
        buffer = words(device, noise(2 * WORDS_IN_MIB), managed=True)
        device.queue.submit(Job(device, glsl)(buffer)).wait()
        assert not buffer.memory.bytes_in_vram and np.array_equal(
            buffer.map(np.uint32), stirred(pinned[: 2 * WORDS_IN_MIB], 1)
        )


def test_a_prefetch_moves_the_pages_that_were_used_at_home():
    with vk.Device(settings={"memory.vram_mib": 4}) as device:
        fillers = []
        while not fillers or fillers[-1].bytes_in_vram:
            fillers.append(device.allocate_memory(size=32 << 10))
        buffer = words(device, noise(1 << 16), managed=True)
        assert np.array_equal(contents(buffer), noise(1 << 16)) and not buffer.memory.bytes_in_vram
        for each in fillers:
            each.destroy()
        buffer.memory.prefetch()
        assert buffer.memory.bytes_in_vram == buffer.size and np.array_equal(contents(buffer), noise(1 << 16))
