"""What a missing barrier does in timed mode: a wrong result, the same on each run, and a report that names it."""

import gc
import logging
import weakref

import numpy as np
import pytest

import vkemu as vk
from tests.jobs import CONCURRENT, Job, copy, words
from tests.studio import HEIGHT, PROFILES, RGBA, WHOLE, WIDTH, Layout, Load, Studio, paint, painter

Stage, Usage = vk.PipelineStage, vk.ImageUsage
FORMATS = vk.RenderingFormats(colors=[RGBA])
SAMPLER = painter("color = texelFetch(m, ivec2(gl_FragCoord.xy), 0);", "layout(binding = 0) uniform sampler2D m;")
# Slow, as a real scene's shading is.
RINGS = painter("""
    vec2 z = gl_FragCoord.xy / 9.0;
    for (int turn = 0; turn < 40; turn++) z += 0.02 * sin(z.yx);
    color = vec4(0.6 + 0.4 * sin(3 * z), given.z, 1);""")


def canvas(studio, label, layout):
    usage = Usage.COLOR_ATTACHMENT | Usage.SAMPLED | Usage.TRANSFER_SRC
    view = studio.view(RGBA, label, usage, sharing_mode=CONCURRENT)
    with studio.commands() as commands:
        commands.pipeline_barrier(vk.ImageBarrier(view.image, old_layout=Layout.UNDEFINED, new_layout=layout))
    return view


def draw(studio, commands, view, shader, *descriptors, layout=Layout.GENERAL, place=WHOLE):
    target = vk.RenderingAttachment(view, layout=layout, clear_value=(0.2, 0.4, 0.9, 1))
    with commands.rendering(colors=[target]):
        studio.bind(commands, studio.pipeline(None, shader, rendering=FORMATS), *descriptors)
        paint(commands, place)


def sampling(studio, between, layout=Layout.GENERAL, place=WHOLE):
    scene, screen = canvas(studio, "scene", layout), canvas(studio, "screen", Layout.GENERAL)
    with studio.commands() as commands:
        draw(studio, commands, scene, RINGS, layout=layout, place=place)
        between(commands, scene.image)
        draw(studio, commands, screen, SAMPLER, (scene, studio.device.create_sampler()))
    return studio.read(screen)


def render_then_sample(studio, is_right):
    stages = Stage.COLOR_ATTACHMENT_OUTPUT, Stage.FRAGMENT_SHADER
    return sampling(studio, lambda commands, _: is_right and commands.barrier(*stages))


def execution_only(studio, is_right):
    visibility = vk.Visibility.DEVICE if is_right else vk.Visibility.NONE
    return sampling(studio, lambda commands, _: commands.barrier(Stage.ALL_COMMANDS, Stage.ALL_COMMANDS, visibility))


def wrong_layout(studio, is_right):
    drawn = Layout.COLOR_ATTACHMENT_OPTIMAL
    layouts = {"old_layout": drawn, "new_layout": Layout.SHADER_READ_ONLY_OPTIMAL if is_right else drawn}
    return sampling(
        studio, lambda c, image: c.pipeline_barrier(vk.ImageBarrier(image, **layouts)), drawn, (5, 5, 18, 14)
    )


def compute_then_indirect_draw(studio, is_right):
    arguments, screen = words(studio.device, np.zeros(32), "arguments"), canvas(studio, "screen", Layout.GENERAL)
    culling = Job(studio.device, studio.glsl, "words[i] = i == 0 ? 6 : uint(i == 1);")
    with studio.commands() as commands:
        studio.bind(commands, culling.pipeline, arguments)
        commands.push_constants(bytes(16))
        commands.dispatch(1)
        if is_right:
            commands.barrier(Stage.COMPUTE_SHADER, Stage.DRAW_INDIRECT)
        with commands.rendering(colors=[vk.RenderingAttachment(screen, layout=Layout.GENERAL, load_op=Load.LOAD)]):
            commands.bind_pipeline(studio.pipeline(None, RINGS, rendering=FORMATS))
            commands.push_constants(np.float32([*WHOLE, 1, 1, 1, 1, 0]))
            commands.draw_indirect(arguments)
    return studio.read(screen)


def missing_semaphore(studio, is_right):
    device, scene = studio.device, canvas(studio, "scene", Layout.GENERAL)
    picture, drawn = words(device, np.zeros(WIDTH * HEIGHT), "picture"), device.create_semaphore()
    with device.create_command_buffer(label="frame").record() as drawing:
        draw(studio, drawing, scene, RINGS.replace("40", "2000").replace("0.02", "0.0004"))
    with device.create_command_buffer(label="frame").record() as copying:
        copying.copy_image_to_buffer(scene.image, picture)
    device.queue.submit(drawing, signal=drawn)
    device.transfer_queue.submit(copying, wait=[drawn] * is_right)
    device.wait_idle()
    return picture.map().reshape(HEIGHT, WIDTH, 4)


def outcome(glsl, gpu, program, *, is_right, timed=True, validate=False):
    with vk.Device(gpu=gpu, timed=timed, validate=validate, hazards="raise" if validate else None) as device:
        return program(Studio(device, glsl), is_right).copy(), device.stale_reads


# What the back end writes is put down to the command that began its pass.
CASES = [
    *((gpu, render_then_sample, "Image 'scene'", "begin_rendering", "draw", "pipeline_barrier") for gpu in PROFILES),
    *(
        (gpu, compute_then_indirect_draw, "Buffer 'arguments'", "dispatch", "draw_indirect", "DRAW_INDIRECT")
        for gpu in PROFILES
    ),
    *(
        (gpu, execution_only, "Image 'scene'", "begin_rendering", "draw", "COLOR_ATTACHMENT_WRITE")
        for gpu in ("desktop", "legacy")
    ),
    ("legacy", wrong_layout, "Image 'scene'", "begin_rendering", "draw", "ImageBarrier"),
    *(
        (gpu, missing_semaphore, "Image 'scene'", "begin_rendering", "copy_image_to_buffer", "semaphore")
        for gpu in PROFILES
    ),
]


@pytest.mark.parametrize(("gpu", "program", "resource", "writer", "reader", "advice"), CASES)
def test_the_mistake_shows_and_is_named(glsl, gpu, program, resource, writer, reader, advice):
    expected, _ = outcome(glsl, gpu, program, is_right=True, timed=False, validate=True)
    right, reports = outcome(glsl, gpu, program, is_right=True, validate=True)
    assert np.array_equal(right, expected) and reports == []
    (wrong, reports), again = (outcome(glsl, gpu, program, is_right=False) for _ in range(2))
    assert np.mean(np.abs(wrong.astype(int) - expected).max(axis=2) > 50) > 0.1
    assert np.array_equal(wrong, again[0]) and reports == again[1]
    assert all(resource in each.resource and f"({reader} in CommandBuffer 'frame')" in each.reader for each in reports)
    assert any(f"({writer} in CommandBuffer 'frame')" in each.writer and advice in each.advice for each in reports)


def racing(device, source, destination):
    with device.create_command_buffer(label="race").record() as commands:
        commands.fill_buffer(source, next(device._command_ids) + 1)
        commands.copy_buffer(source, destination)
    return commands


def test_a_mistake_that_each_frame_repeats_is_logged_once_and_the_list_is_bounded(caplog, monkeypatch):
    monkeypatch.setattr("vkemu.api.hazards.observer.MOST_STALE_READS", 3)
    with vk.Device(timed=True, validate=False) as device, caplog.at_level(logging.WARNING, "vkemu"):
        a, b = (words(device, np.zeros(8), name) for name in "ab")
        frame = racing(device, a, b)
        for _ in range(2):
            a.write(bytes(32))
            device.queue.submit(frame).wait()
        assert caplog.messages == list(map(str, device.stale_reads)) and len(caplog.messages) == 1
        for _ in range(5):
            device.queue.submit(racing(device, a, b)).wait()
        assert (len(caplog.messages), len(device.stale_reads)) == (1, 3)


def test_of_two_buffers_in_one_memory_the_one_that_was_read_is_named():
    with vk.Device(timed=True, validate=False) as device:
        memory, out = device.allocate_memory(size=64), words(device, np.zeros(16))
        aliases = [device.create_buffer(size=64, usage=out.usage, memory=None, label=name) for name in "abc"]
        for each in aliases:
            each.bind_memory(memory)
        with device.create_command_buffer().record() as commands:
            commands.fill_buffer(aliases[0], 7)
            commands.copy_buffer(aliases[1], out)
        device.queue.submit(commands).wait()
        assert [each.resource for each in device.stale_reads] == ["bytes 0..64 of Buffer 'b'"]


def test_the_history_of_commands_is_bounded_and_keeps_nothing_alive(monkeypatch):
    monkeypatch.setattr("vkemu.api.hazards.journal._MOST_SUBMISSIONS", 10)
    device = vk.Device(timed=True, validate=False)
    a, b = (words(device, np.zeros(8), name) for name in "ab")
    for commands in [copy(a, b)] * 20 + [racing(device, a, b)]:
        device.queue.submit(commands).wait()
    assert a.device_address and device.stale_reads and len(device._order.observer.journal.pages) == 10
    dropped = weakref.ref(a.memory), weakref.ref(device)
    del a, b, commands
    gc.collect()
    assert dropped[0]() is None
    del device
    gc.collect()
    assert dropped[1]() is None


@pytest.mark.parametrize("wait", ["", "wait memory:0"])
def test_a_register_that_is_read_before_its_wait_is_reported(caplog, wait):
    text = f"""
        .stage compute
        .workgroup_size 32 1 1
        .binding 0 0 storage_buffer 1 written
        load_user s0, 0
        lane_index v0
        shl v0, v0, 2
        load_buffer v1, s0, v0, word
        {wait}
        store_buffer s0, v0, v1, word
        end"""
    with vk.Device(timed=True) as device:
        pipeline, studio = (
            device.create_compute_pipeline(device.create_shader_module(assembly=text)),
            Studio(device, None),
        )
        with studio.commands() as commands:
            studio.bind(commands, pipeline, words(device, np.zeros(32)))
            commands.dispatch(1)
    expected = "early read: in command #3 (dispatch in CommandBuffer 'frame'), instruction 4 "
    assert [each[: len(expected)] for each in caplog.messages] == [expected] * (not wait)
