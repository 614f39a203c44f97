"""Address spaces, the ring, interrupts and faults."""

import gc
import random
import threading

import numpy as np
import pytest

import vkemu as vk
from tests.drawing import shade
from vkemu import demos, rhi
from vkemu.hw.spec import packets, paging, transfer_packets
from vkemu.hw.spec.profile import load_profile
from vkemu.kmd.driver import RING_BYTES, IndirectBuffer, KernelDriver
from vkemu.kmd.page_tables import PageTables
from vkemu.kmd.physical import Heap
from vkemu.kmd.ranges import RangeAllocator
from vkemu.shaders import spirv

ENDLESS = """
layout(binding = 0) uniform Flag { int flag; };
layout(location = 0) out vec4 o;
void main() { o = vec4(0); while (flag == 0) o += sin(o + gl_FragCoord); }
"""


@pytest.fixture
def kernel():
    driver = KernelDriver(load_profile("desktop"))
    yield driver
    driver.close()


def run(kernel, data):
    buffer = kernel.user_space.allocate(len(data), Heap.SYSTEM, "packets")
    buffer.bytes[: len(data)] = np.frombuffer(data, np.uint8)
    kernel.wait(kernel.submit([IndirectBuffer(buffer.address, len(data))]))


def test_ranges_never_overlap_and_all_come_back():
    generator, allocator, taken = random.Random(0), RangeAllocator(100, 10_000), {}
    for _ in range(3000):
        size, alignment = generator.randint(1, 700), generator.choice([1, 8, 64])
        if taken and generator.random() < 0.45:
            address = generator.choice(list(taken))
            allocator.free(address, taken.pop(address))
        elif (address := allocator.allocate(size, alignment)) is not None:
            assert address % alignment == 0 and 100 <= address <= 10_100 - size
            assert all(address + size <= other or other + length <= address for other, length in taken.items())
            taken[address] = size
    for address, size in taken.items():
        allocator.free(address, size)
    assert allocator.allocate(10_000, 1) == 100


def test_the_hardware_follows_the_page_tables_in_memory(kernel):
    space, page = kernel.user_space, paging.PAGE_SIZE
    source, destination = (space.allocate(3 * page, Heap.VRAM, name) for name in ("source", "destination"))
    source.bytes[:] = np.arange(3).repeat(page)
    alias = 0x7F_FFFF_F000  # Its three pages straddle two entries of the root table.
    for index, frame in enumerate((2, 0, 1)):
        space.tables.map(alias + index * page, source.physical + frame * page, page)
    run(kernel, transfer_packets.CopyBuffer(source=alias, destination=destination.address, length=3 * page).encode())
    assert np.array_equal(destination.bytes, np.repeat([2, 0, 1], page))


def test_a_picture_is_the_same_when_no_resource_has_a_span(monkeypatch):
    """Mapped page by page, nothing is vouched for whole, so every unit takes its slow way through the MMU."""

    def picture():
        with rhi.Renderer() as renderer:
            return demos.create("knot", renderer, (160, 100)).render(0).read()

    def map_each_page(tables, virtual, physical, size, whole=PageTables.map):
        for offset in range(0, size, paging.PAGE_SIZE):
            whole(tables, virtual + offset, physical + offset, paging.PAGE_SIZE)

    expected = picture()
    monkeypatch.setattr(PageTables, "map", map_each_page)
    assert np.array_equal(picture(), expected)


def test_a_write_past_an_allocation_faults_and_names_it(kernel):
    source, small = (
        kernel.user_space.allocate(size, Heap.VRAM, label) for size, label in ((8192, "large"), (4096, "small"))
    )
    with pytest.raises(
        vk.DeviceLostError, match=r"write page fault in the copy unit .*4096 bytes from the start of 'small'.*#77"
    ):
        run(
            kernel,
            transfer_packets.CopyBuffer(
                source=source.address, destination=small.address, length=8192, command=77
            ).encode(),
        )
    with pytest.raises(vk.DeviceLostError):
        kernel.submit([])


@pytest.mark.parametrize(
    ("data", "fault"),
    [
        (packets.SignalFence(address=0, value=1).encode(), "privileged packet"),
        (bytes(8), "illegal packet"),
        (transfer_packets.CopyBuffer().encode()[:-8], "illegal packet"),
        (packets.Draw(count=3, instance_count=1).encode(), "illegal state"),
    ],
)
def test_bad_packets_fault(kernel, data, fault):
    with pytest.raises(vk.DeviceLostError, match=fault):
        run(kernel, data)


def test_corrupt_packets_descriptors_and_binaries_never_harm_the_process():
    generator, outcomes = np.random.default_rng(0), set()
    for trial in range(90):
        with vk.Device(settings={"shader.instruction_budget": 10_000}) as device:
            renderer = rhi.Renderer(device)
            target, program = (
                renderer.target((40, 24), depth=True),
                renderer.program(spirv("screen.vert"), spirv("copy.frag")),
            )
            frame = renderer.render_pass(target)
            frame.draw(program, count=3, bindings={0: renderer.texture(np.zeros((8, 8, 4), np.uint8))})
            frame.submit().wait()
            pieces = [
                frame.commands._packets,
                frame.commands._sets[0].memory,
                *frame._pipeline._baked._pieces.values(),
            ]
            memory = pieces[[0, 0, 0, 1, 2, 3][trial % 6]]._bytes
            used = np.flatnonzero(memory)
            memory[generator.choice(used, 2)] = generator.integers(0, [8, 256])
            try:
                outcomes.add(frame.submit().wait(60))
            except vk.DeviceLostError as error:
                outcomes.add(str(error).split(" in the")[0].removeprefix("device lost: "))
    assert outcomes >= {True, "illegal packet", "illegal shader", "illegal descriptor"}
    assert False not in outcomes


def test_submit_returns_before_the_work_is_done():
    """The listener holds the hardware's thread at its first packet, so this needs no clock."""
    release = threading.Event()
    tracer = vk.Tracer()
    tracer.record = lambda layer, *_: layer != "hw" or release.wait(60)
    with vk.Device(tracer=tracer) as device:
        source = device.create_buffer(data=b"data", usage=vk.BufferUsage.TRANSFER_SRC)
        copy = device.create_buffer(data=b"none", usage=vk.BufferUsage.TRANSFER_DST)
        with device.create_command_buffer().record() as commands:
            commands.pipeline_barrier(vk.MemoryBarrier())
            commands.copy_buffer(source, copy)
        fence = device.queue.submit(commands)
        assert not fence.wait(0.01) and copy.map().tobytes() == b"none"
        with pytest.raises(vk.ValidationError, match="in use"):
            source.destroy()
        release.set()
        assert fence.wait() and copy.map().tobytes() == b"data"


def test_the_ring_wraps_and_holds_the_submitter_back(device):
    numbers = device.create_buffer(
        data=np.arange(2001, dtype=np.int32), usage=vk.BufferUsage.TRANSFER_SRC | vk.BufferUsage.TRANSFER_DST
    )
    buffers = [device.create_command_buffer() for _ in range(2000)]
    for index, commands in enumerate(buffers):
        with commands.record():
            commands.copy_buffer(numbers, numbers, size=4, src_offset=4 * index, dst_offset=4 * index + 4)
            commands.pipeline_barrier(vk.MemoryBarrier())
    assert 1000 * packets.RunBuffer.SIZE > RING_BYTES
    device.queue.submit(*buffers[:1000])
    for commands in buffers[1000:]:
        device.queue.submit(commands)
    device.queue.wait_idle()
    assert not numbers.map().any()


def test_an_endless_shader_loses_the_device(glsl):
    with (
        vk.Device(settings={"shader.instruction_budget": 100_000}) as device,
        pytest.raises(vk.DeviceLostError, match=r"hang .* 100000 instructions"),
    ):
        renderer = rhi.Renderer(device)
        shade(renderer, glsl("frag", ENDLESS), (500, 500), bindings={0: renderer.buffer(bytes(16))})


def test_closing_abandons_running_work_and_leaves_no_threads(glsl):
    before = set(threading.enumerate())
    with vk.Device(settings={"shader.instruction_budget": 1 << 40}, threads=3) as device:
        renderer = rhi.Renderer(device)
        frame = renderer.render_pass(renderer.target((500, 500)))
        frame.draw(
            renderer.program(spirv("screen.vert"), glsl("frag", ENDLESS)),
            count=3,
            bindings={0: renderer.buffer(bytes(16))},
        )
        fence = frame.submit()
        assert not fence.wait(0.5)
    assert set(threading.enumerate()) <= before
    with pytest.raises(vk.DeviceLostError, match="closed"):
        fence.wait()


def test_running_out_of_memory_is_an_error_and_dropped_memory_comes_back():
    with vk.Device(settings={"memory.vram_mib": 16}) as device:

        def allocate():
            return device.allocate_memory(size=10 << 20, memory_type=0, label="big")

        held = allocate()
        with pytest.raises(vk.OutOfMemoryError, match="'big' needs 10485760"):
            allocate()
        held.destroy()
        for _ in range(5):
            assert allocate().size == 10 << 20
            gc.collect()
