"""The demos: each gives one picture everywhere, and really does what it is there to show."""

import numpy as np
import pytest

import vkemu as vk
from scripts import build_gallery
from tests.studio import PROFILES
from vkemu import demos, rhi
from vkemu.demos import city, deferred, meshlets, particles, terrain
from vkemu.shaders import spirv

SIZE = 80, 48


def two_frames(name, gpu, settings=None, size=SIZE, **options):
    with vk.Device(gpu=gpu, settings=settings, hazards="raise", **options) as device:
        demo = demos.create(name, rhi.Renderer(device), size)
        return np.array([demo.render(time).read() for time in (0, 1.5)]), device.counters()


@pytest.mark.parametrize("name", demos.DEMOS)
def test_a_demo_is_valid_moves_and_is_the_same_on_every_profile(name):
    first, *others = (two_frames(name, gpu)[0] for gpu in PROFILES)
    assert len(np.unique(first)) > 100 and (first[..., 3] == 255).all() and not np.array_equal(*first)
    assert all(np.array_equal(each, first) for each in others)


@pytest.mark.parametrize(
    ("name", "gpu"),
    [
        ("bloom", "legacy"),
        ("city", "desktop"),
        ("deferred", "mobile"),
        ("particles", "legacy"),
        ("terrain", "mobile"),
        ("meshlets", "desktop"),
    ],
)
def test_its_barriers_hold_in_timed_mode(name, gpu, caplog):
    assert np.array_equal(two_frames(name, gpu, timed=True)[0], two_frames(name, gpu)[0])
    assert [each.message for each in caplog.records if each.levelname == "WARNING"] == []


@pytest.mark.parametrize("name", demos.DEMOS)
def test_it_follows_its_camera_and_takes_any_size(renderer, name):
    demo = demos.create(name, renderer, (37, 51))
    pictures = [demo.render(0).read()]
    for move in (lambda camera: camera.orbit(0.7, 0.2), lambda camera: camera.zoom(1.5)):
        move(demo.camera)
        pictures.append(demo.render(0).read())
        assert np.abs(pictures[-1].astype(int) - pictures[-2]).mean() > 1
    assert demos.create(name, renderer, (1, 1)).render(0).read().shape == (1, 1, 4)


def test_the_g_buffer_never_leaves_a_tilers_chip():
    """What is stored is two 32-bit pictures in each frame, with their metadata. The G-buffer is three more."""
    size = 128, 64
    tiled, immediate = (
        two_frames("deferred", gpu, size=size)[1]["backend.bytes_written"] for gpu in ("mobile", "desktop")
    )
    picture = 2 * 4 * size[0] * size[1]
    assert tiled < 2.2 * picture and immediate > (1 + len(deferred.G_BUFFER)) * picture


def test_the_bloom_is_made_on_the_compute_engine_while_the_scene_is_drawn():
    with vk.Device(timed=True) as device:
        demo = demos.create("bloom", rhi.Renderer(device), SIZE)
        device.wait_idle()
        with device.measure() as measurement:
            demo.render(0)
    blurs = [each for each in measurement.commands if each.name == "dispatch"]
    scene = next(each for each in measurement.passes if each.command_buffer == "draw scene")
    assert len(blurs) == 8 and {each.queue for each in blurs} == {"compute"}
    assert blurs[0].start < scene.end and scene.start < blurs[-1].end


def test_the_gpu_draws_just_the_buildings_in_view(renderer):
    demo = demos.create("city", renderer, SIZE)
    demo.render(0)
    (count,), rows = demo.count.map(np.uint32), demo.bindings[1].map(np.float32).reshape(-1, 8)
    drawn = demo.bindings[2].map(np.uint32).reshape(-1, 5)[:count, 4]
    corners = np.array([(x, y, z) for x in (-1, 1) for y in (0, 1) for z in (-1, 1)])
    points = rows[:, None, [0, 7, 1]] + corners * rows[:, None, [2, 4, 3]]
    clip = np.pad(points, ((0, 0), (0, 0), (0, 1)), constant_values=1) @ demo.camera.matrix(SIZE).T
    is_outside = np.concatenate([clip[..., :2], -clip[..., :2]], axis=-1) > clip[..., 3:]
    is_near = np.linalg.norm(points.mean(axis=1) - demo.camera.eye, axis=-1) < 42 + rows[:, 4] / 2
    assert sorted(drawn) == np.flatnonzero(is_near & ~is_outside.all(axis=1).any(axis=1)).tolist()
    assert 500 < count < len(rows) / 4 and len(set(rows[:, 6])) == city.MATERIALS == 1000


def test_the_stars_move_as_their_orbits_say(renderer):
    demo = demos.create("particles", renderer, SIZE)
    before = demo.bindings[1].map(np.float32).reshape(-1, 12)[: particles.CLOUDS].copy()
    demo.render(0.5), demo.render(2)
    after = demo.bindings[1].map(np.float32).reshape(-1, 12)[: particles.CLOUDS]
    turned = after[:, 1] - before[:, 1] + 2 * 0.5 / (before[:, 0] + 0.5)
    assert np.abs(np.exp(1j * turned) - 1).max() < 1e-5


def test_the_planet_is_paged_through_a_small_vram_unchanged():
    size = 200, 150
    (roomy, _), (tight, counters) = (
        two_frames("streaming", "desktop", settings, size) for settings in ({}, demos.settings("streaming", size))
    )
    assert np.array_equal(roomy, tight) and min(counters["paging.bytes_in"], counters["paging.bytes_out"]) > 1 << 20


def test_the_terrain_has_no_cracks_and_drops_the_patches_out_of_view(renderer, monkeypatch):
    """From above, the land fills the picture. So what is drawn behind it can show only through a hole."""
    pictures = []
    for backdrop in ("terrain/sky.frag", "city/sky.frag"):
        monkeypatch.setattr(terrain, "spirv", lambda name, sky=backdrop: spirv(sky if "sky" in name else name))
        demo = demos.create("terrain", renderer, (200, 256))
        level = demo.render(0).read()
        demo.camera.orbit(0.4, 0.6)
        pictures.append((level, demo.render(7).read()))
    (level, above), (other_level, other_above) = pictures
    assert np.array_equal(above, other_above) and not np.array_equal(level, other_level)
    counters = renderer.device.counters()
    assert counters["tessellation.patches_discarded"] > 0.8 * counters["tessellation.patches"]
    assert demos.create("terrain", renderer, (90, 60)).land is demo.land  # A resized window keeps its maps.


def test_an_unknown_demo_is_refused_with_the_list(renderer):
    with pytest.raises(vk.InputError, match=r"no demo 'teapot'\. There are knot, triangle"):
        demos.create("teapot", renderer, SIZE)


def test_the_meshlets_do_not_cross_the_host_link():
    counters = two_frames("meshlets", "desktop", timed=True)[1]
    assert counters["link.read_bytes"] < counters["dram.read_bytes"] / 20


def test_the_task_shader_culls_meshlets_but_no_pixel(renderer, monkeypatch):
    demo = demos.create("meshlets", renderer, SIZE)
    demo.camera.zoom(0.01)  # All are then in view, so only their cones can cull them.
    demo.render(0)
    facing, total = renderer.device.counters()["mesh.workgroups"], meshlets.SHELLS * meshlets.ALONG * meshlets.AROUND
    picture, counters = two_frames("meshlets", "desktop")
    cut = meshlets.cut

    def with_huge_spheres(points):
        vertices, bounds = cut(points)
        bounds[:, 3] = 99
        return vertices, bounds

    monkeypatch.setattr(meshlets, "cut", with_huge_spheres)
    unculled, all_counters = two_frames("meshlets", "desktop")
    assert all_counters["mesh.workgroups"] == 2 * total and np.array_equal(picture, unculled)
    assert counters["mesh.workgroups"] / 2 < 0.9 * facing < 0.8 * total


@pytest.mark.parametrize(
    ("name", "yaw", "zoom"), [("streaming", 3, 1), ("streaming", 0, 99), ("city", 0, 0.01), ("terrain", 1.5, 2)]
)
def test_the_mouse_cannot_lose_the_scene(renderer, name, yaw, zoom):
    """Inside the planet, or beyond the haze, there is only a smooth gradient."""
    demo = demos.create(name, renderer, SIZE)
    demo.camera.orbit(yaw)
    demo.camera.zoom(zoom)
    assert (np.abs(np.diff(demo.render(0).read().astype(int), axis=1)) > 6).mean() > 0.01


def test_the_gallery_shows_every_demo():
    assert build_gallery.PAGE.read_text("utf-8") == build_gallery.page(), "run `make gallery`"
    assert sorted(each.stem for each in (build_gallery.DOCS / "gallery").iterdir()) == sorted(demos.DEMOS)
