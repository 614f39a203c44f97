"""Attachments, heat maps and shader profiles: they are right, add up to the counters, and change nothing."""

import itertools
import re
from collections import Counter
from pathlib import Path

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import vkemu as vk
from tests import rays
from tests.commands import run_cli
from tests.drawing import ADD
from tests.studio import DEPTH_STENCIL, HEIGHT, PROFILES, WIDTH, Load, Store, attachment, filled, paint
from vkemu import demos, rhi
from vkemu.hw.gpu import Gpu
from vkemu.hw.spec.formats import LAYOUTS, TexelFormat, pack
from vkemu.hw.spec.inspection import STALL_REASONS, InspectionRequest
from vkemu.hw.spec.profile import load_profile
from vkemu.hw.spec.viewing import to_rgba8
from vkemu.hw.spec.workgroups import shape_number, workgroup_shapes

STEPS = "ray.box_nodes", "ray.instances", "ray.triangles", "ray.boxes"


def total(records, name):
    return sum(int(heat.values.sum()) for each in records if (heat := getattr(each, name)))


def render(name, gpu, tracer=None, **inspection):
    with vk.Device(gpu=gpu, timed=True, tracer=tracer) as device:
        scene = demos.create(name, rhi.Renderer(device), (75, 45))
        device.wait_idle()
        before, found = Counter(device.counters()), None
        if inspection:
            with device.inspect(**inspection) as found:
                picture = scene.render(0)
        else:
            picture = scene.render(0)
            device.wait_idle()
        counted = Counter(device.counters())
        counted.subtract(before)
        return picture.read(), counted, found


@pytest.mark.parametrize(
    ("name", "gpu"), [*(("knot", each) for each in PROFILES), ("sundial", "mobile"), ("cornell", "desktop")]
)
def test_an_inspection_changes_nothing_and_adds_up_to_the_counters(name, gpu):
    plain, plain_counters, _ = render(name, gpu)
    wave = vk.WaveChoice("raygen", number=30) if name == "cornell" else vk.WaveChoice(fragment=-1)
    picture, counted, found = render(name, gpu, tracer := vk.Tracer(depth="wave"), pixel=(40, 30), wave=wave)
    assert_array_equal(picture, plain)
    assert counted == plain_counters and found.wave_log

    assert total(found.passes, "overdraw") == counted["raster.fragments_shaded"]
    assert total(found.passes, "hiz_rejections") == counted["raster.hiz_blocks_rejected"]
    steps = total([*found.passes, *found.launches], "bvh_steps")
    assert steps == sum(counted[each] for each in STEPS) and (steps > 0) == (name != "knot")
    tiles = [each for each in tracer.events if each.layer == "hw" and each.name in ("tile", "region")]
    assert total(found.passes, "tile_cycles") == sum(each.end - each.start for each in tiles)
    assert all(each.is_complete for each in (*found.passes, *found.launches))

    shaders = found.shaders.values()
    assert sum(each.issues.sum() for each in shaders) == counted["scheduler.issued_waves"] > 0
    for reason in STALL_REASONS:
        assert sum(each.stalls[reason].sum() for each in shaders) == counted[f"stall.{reason}"], reason
    assert sum(each.waves for each in shaders if each.stage <= each.stage.RAYGEN) == counted["shader.waves"]
    for stage in ("raygen", "closest_hit", "miss"):
        own = [each for each in shaders if each.stage.name.lower() == stage]
        assert sum(each.lanes for each in own) == counted[f"ray.{stage}_lanes"]
    assert all(each.issues[0] == each.waves == each.records()[0]["issues"] and each.commands for each in shaders)
    if name == "knot":
        assert any(np.array_equal(each.texels[0, 0], picture) for drawn in found.passes for each in drawn.attachments)


def test_attachments_and_maps_are_what_numpy_expects(studio):
    framebuffer = studio.framebuffer(attachment(), attachment(DEPTH_STENCIL, store_op=Store.DONT_CARE))
    pipeline = studio.pipeline(framebuffer, depth_test=vk.DepthTest(), blend=ADD)
    near, far = (0, 0, 16, 16), (0, 0, 35, 20)
    with (
        studio.device.inspect() as found,
        studio.drawing(framebuffer, pipeline, clear_values=[(2, 0, 0, 0), (1, 9)]) as commands,
    ):
        paint(commands, near, 3, 0.25)
        paint(commands, far, 5, 0.5)
        paint(commands, (3, 3, 2, 2), 1, 0.125)
    (drawn,), is_tiled = found.passes, studio.device.gpu._profile.tiled
    color, depth, stencil = drawn.attachments
    assert (drawn.label, drawn.area, drawn.submission > 0) == ("frame", (0, 0, WIDTH, HEIGHT), True)
    assert [(each.name, each.is_stored) for each in drawn.attachments] == [
        ("color0", True),
        ("depth0", not is_tiled),
        ("stencil0", not is_tiled),
    ]
    assert_array_equal(color.texels[0, 0, ..., 0], filled(2, (*far, 7), (*near, 5), (3, 3, 2, 2, 6)))
    assert_array_equal(depth.texels[0, 0, ..., 0], filled(1, (*far, 0.5), (*near, 0.25), (3, 3, 2, 2, 0.125)))
    assert (stencil.texels == 9).all() and depth.rgba8()[[3, 35], 3].tolist() == [[0, 0, 0, 255], [255] * 4]
    assert_array_equal(drawn.overdraw.values, filled(0, (*far, 1), (3, 3, 2, 2, 2)))
    assert drawn.hiz_rejections.cell == 8 and drawn.hiz_rejections.values[:2, :2].all()
    assert drawn.hiz_rejections.values.sum() == drawn.hiz_rejections.values[:2, :2].sum()
    assert drawn.tile_primitives.values.tolist() == ([[6, 2], [0, 0]] if is_tiled else [[6]])

    states, counters = color.compression.values, studio.device.counters()
    assert states[0, 1] == vk.BlockState.CONSTANT and states[4, 4] == vk.BlockState.CLEARED
    planes = np.concatenate([each.block_states.ravel() for each in (color, stencil) if each.is_stored])
    kinds = np.bincount(np.minimum(planes, vk.BlockState.DELTA_1), minlength=4).tolist()
    assert kinds == [counters[f"dcc.blocks_{kind}"] for kind in ("plain", "cleared", "constant", "delta")]


def test_a_pass_that_loads_shows_what_caches_and_compressed_blocks_hold(studio):
    first = studio.framebuffer(attachment(final_layout=None))
    loading = studio.device.create_render_pass([attachment(load_op=Load.LOAD)])
    second, pipeline = studio.device.create_framebuffer(loading, first.views), studio.pipeline(first)
    with studio.device.inspect() as found, studio.commands() as commands:
        for framebuffer, area, place in (first, None, (3, 3, 30, 20)), (second, (20, 10, 9, 9), (0, 0, 40, 36)):
            with commands.render_pass(framebuffer, area=area, clear_values=[(1, 0, 0, 0)]):
                commands.bind_pipeline(pipeline)
                paint(commands, place, place[2])
            commands.pipeline_barrier(vk.MemoryBarrier())
    before, after = (each.attachments[0] for each in found.passes)
    assert (before.block_states >= vk.BlockState.DELTA_1).any()
    assert_array_equal(before.texels[0, 0, ..., 0], filled(1, (3, 3, 30, 20, 30)))
    assert_array_equal(after.texels[0, 0, ..., 0], filled(1, (3, 3, 30, 20, 30), (20, 10, 9, 9, 40)))
    assert_array_equal(after.texels[0, 0, ..., 0], studio.read(first.views[0]))


def test_bvh_steps_of_a_dispatch_are_at_their_global_ids(device, glsl):
    shader = """
    #extension GL_EXT_ray_query : require
    layout(local_size_x = 3, local_size_y = 7, local_size_z = 2) in;
    layout(binding = 0) uniform accelerationStructureEXT scene;
    void main() {
        uvec3 id = gl_GlobalInvocationID;
        if ((id.x + 2 * id.y) % 5 > id.z) return;
        rayQueryEXT q;
        rayQueryInitializeEXT(q, scene, 0, 255, vec3(0.2, 0.2, -1), 0, vec3(0, 0, 1), 9);
        while (rayQueryProceedEXT(q)) {}
    }"""
    scene = rays.Scene(device, rays.lone([0, 0, 0, 1, 0, 0, 0, 1, 0]))
    with device.inspect() as found:
        with device.create_command_buffer(label="query").record() as commands:
            rays.bind(
                commands, device.create_compute_pipeline(device.create_shader_module(glsl("comp", shader))), [scene.top]
            )
            commands.dispatch(3, 2)
        device.queue.submit(commands)
    (launch,), counters, (y, x) = found.launches, device.counters(), np.mgrid[:14, :9]
    each_ray = sum(counters[each] for each in STEPS) / counters["ray.rays"]
    assert (launch.kind, launch.label, device.timed) == ("dispatch", "query", False) and each_ray >= 3
    assert_array_equal(launch.bvh_steps.values, each_ray * np.maximum(2 - (x + 2 * y) % 5, 0))


@pytest.mark.parametrize("texel_format", [each for each, layout in LAYOUTS.items() if layout.fits_surface], ids=str)
def test_every_attachment_format_can_be_looked_at(texel_format):
    low, high = to_rgba8(texel_format, pack(texel_format, [[[-1, -1, -1, 0], [1, 1, 1, 0]]]))[0].tolist()
    assert low == [0, 0, 0, 255] and high[::3] == [255, 255]


def test_a_header_can_give_the_shape_of_any_workgroup_up_to_64_deep():
    for z, y in itertools.product(range(1, 65), range(1, 1025)):
        for x in range(1, 1024 // (y * z) + 1):
            assert workgroup_shapes(x * y * z)[shape_number((x, y, z))] == (x, y, z)


def test_srgb_is_shown_as_it_is_stored():
    texels = np.arange(256, dtype=np.uint8).reshape(8, 8, 4)
    assert_array_equal(to_rgba8(TexelFormat.B8G8R8A8_SRGB, texels)[..., :3], texels[..., 2::-1])


def test_memory_is_bounded(renderer):
    small, large = renderer.target((200, 200)), renderer.target((600, 500))
    with renderer.device.inspect(memory_mib=1) as found:
        for value in range(6):
            renderer.render_pass(small, clear=(value / 255, 0, 0, 1)).submit()
    assert found.dropped == 3 and [each.attachments[0].texels[0, 0, 0, 0, 0] for each in found.passes] == [3, 4, 5]
    with renderer.device.inspect(memory_mib=1) as found:
        renderer.render_pass(large).submit()
    assert found.passes[0].overdraw is None
    with pytest.raises(vk.ValidationError, match="were not kept"):
        found.passes[0].attachments[0].rgba8()


def test_other_devices_of_a_gpu_are_not_seen_but_the_gpu_sees_all():
    gpu = vk.Gpu(timed=True)
    with vk.Device(gpu=gpu) as one, vk.Device(gpu=gpu) as other:
        for inspecting, count in (one.inspect(), 1), (gpu._kernel.gpu.inspect(InspectionRequest()), 2):
            with inspecting as found:
                for device in (other, one):
                    demos.create("triangle", rhi.Renderer(device), (16, 16)).render(0).read()
            assert len(found.passes) == count == next(iter(found.shaders.values())).waves


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"pixel": 3}, r"must be \(x, y\)"),
        ({"pixel": (1, -1)}, "the pixel's y"),
        ({"pixel": (0.5, 1)}, "the pixel's x"),
        ({"wave": "vertex"}, "WaveChoice"),
        ({"wave": vk.WaveChoice(fragment=0)}, "give the pixel too"),
        ({"memory_mib": 0}, "memory_mib"),
        ({"shaders": "no"}, "shaders"),
    ],
)
def test_bad_requests_are_refused(device, options, message):
    with pytest.raises(vk.ValidationError, match=message):
        device.inspect(**options)


def test_misuse_of_the_block_is_refused_and_leaves_the_device_as_it_was(device):
    with device.inspect() as found:
        with pytest.raises(vk.ValidationError, match="until the `with` block has ended"):
            _ = found.passes
        with pytest.raises(vk.ValidationError, match="being inspected already"), device.inspect():
            pass
        with pytest.raises(vk.ValidationError, match="cannot be inspected"):
            device.timed = False
    assert not device.timed and found.passes == () and found.pixel_history is found.wave_log is None
    with pytest.raises(vk.ValidationError, match="only in timed mode"):
        Gpu(load_profile("desktop")).inspect(InspectionRequest())


def test_following_a_pixel_and_recording_a_frame_can_overlap(renderer):
    scene, device = demos.create("triangle", renderer, (16, 16)), renderer.device
    with device.inspect(pixel=(8, 8), attachments=False, heat_maps=False, shaders=False) as outer:
        scene.render(0)
        with device.inspect() as inner:
            scene.render(0)
        scene.render(0)
    assert [each.fate for each in outer.pixel_history] == ["cleared", "written"] * 3 and not outer.passes
    assert len(inner.passes) == 1 and inner.passes[0].overdraw.values[8, 8] == 1 and not device.timed


def test_the_command_line_goes_from_a_pixel_to_its_instructions(tmp_path):
    options = "demo", "triangle", "--size", "64x64", "-o", tmp_path / "out.png"
    asked, capture = ("--pixel", "30,40", "--wave", "fragment=last,as=hex"), tmp_path / "frame.vkcap"
    done = run_cli(*options, *asked, "--capture", capture)
    replayed = run_cli("replay", capture, *asked).stdout
    assert replayed.startswith(done.stdout)
    wave, lane = re.search(r"written +wave (\d+) lane (\d+)", done.stdout).groups()
    assert done.returncode == 0 and re.search(f"fragment wave {wave} of .* as lane {lane} saw them", done.stdout)
    assert "v0 = 0x3" in done.stdout
    for bad in ("--pixel=3", "--wave=fragment=0", "--wave=pixel", "--wave=vertex,lane=32", "--wave=vertex,number=x"):
        refused = run_cli(*options, bad)
        assert refused.returncode == 2 and "Traceback" not in refused.stderr and not refused.stdout, bad


def test_the_documented_examples_hold():
    page = (Path(__file__).parents[1] / "docs/inspecting.md").read_text("utf-8")
    examples = re.findall(r"```python\n(.*?)```", page, re.DOTALL)
    assert examples and all("assert" in each for each in examples)
    exec("".join(examples), {})
