"""What models look like: against the specification's formulas, and against other files that mean the same."""

import json

import numpy as np
import pytest
from PIL import Image

import vkemu as vk
from tests.commands import vkemu
from tests.modelling import SQUARE, SQUARE_UVS, Gltf, encoded, sphere, square
from tests.studio import PROFILES
from vkemu import rhi
from vkemu.tools.models import load_model
from vkemu.tools.models.viewer import Viewer, blending, studio

SIDE, FORWARD = 48, [(0, 0, 1)] * 4
MIDDLE = SIDE // 2, SIDE // 2
RED, GREEN, BLUE, YELLOW = (255, 0, 0), (0, 255, 0), (0, 0, 255), (255, 255, 0)
NEAREST = {"magFilter": 9728, "minFilter": 9728}


@pytest.fixture(scope="module")
def shared_renderer():
    with vk.Device(hazards="raise") as device:
        yield rhi.Renderer(device)


@pytest.fixture
def view(shared_renderer, tmp_path):
    return lambda gltf: Viewer(shared_renderer, load_model(gltf.save(tmp_path / "model.glb")))


@pytest.fixture
def draw(view):
    def draw(gltf, eye=None):
        scene = view(gltf)((SIDE, SIDE))
        scene.camera.eye = eye or scene.camera.eye
        return scene.render(0).read()[..., :3].astype(int)

    return draw


@pytest.fixture
def from_front(draw):
    return lambda gltf: draw(gltf, (0, 0, 4.2))


def pbr(color=(1, 1, 1, 1), metallic=0, roughness=0.5, **maps):
    factors = {"baseColorFactor": list(color), "metallicFactor": metallic, "roughnessFactor": roughness}
    return {"pbrMetallicRoughness": factors | maps}


def unlit(color=(1, 0, 0, 1), **maps):
    return pbr(color, **maps) | {"extensions": {"KHR_materials_unlit": {}}}


def linear(srgb):
    srgb = np.asarray(srgb) / 255
    return np.where(srgb <= 0.04045, srgb / 12.92, ((srgb + 0.055) / 1.055) ** 2.4)


def is_red(picture):
    return picture[..., 0] > picture[..., 1] + 30


def quarters(picture):
    return [tuple(picture[y, x]) for y in (SIDE // 2 - 7, SIDE // 2 + 7) for x in (SIDE // 2 - 7, SIDE // 2 + 7)]


def assert_alike(first, second):
    assert (np.abs(first - second).max(-1) <= 2).mean() > 0.99


def brdf_integral(normal, base, metallic, roughness):
    """Appendix B of the specification, summed over the studio's light, for a view along z."""
    steps = np.arange(100_000)
    y, angle = 1 - 2 * (steps + 0.5) / len(steps), steps * np.pi * (3 - np.sqrt(5))
    lights = np.stack([np.sqrt(1 - y * y) * np.cos(angle), y, np.sqrt(1 - y * y) * np.sin(angle)], 1)
    lights = lights[lights @ normal > 0]
    halves = rhi.transforms.normalised(lights + np.array([0, 0, 1]))
    n_l, n_h, n_v, a2 = (lights @ normal)[:, None], (halves @ normal)[:, None], normal[2], roughness**4
    distribution = a2 / (np.pi * (n_h**2 * (a2 - 1) + 1) ** 2)
    visibility = 1 / ((n_l + np.sqrt(a2 + (1 - a2) * n_l**2)) * (n_v + np.sqrt(a2 + (1 - a2) * n_v**2)))
    f0 = 0.04 * (1 - metallic) + base * metallic
    fresnel = f0 + (1 - f0) * (1 - halves[:, 2:]) ** 5
    brdf = (1 - fresnel) * base * (1 - metallic) / np.pi + fresnel * distribution * visibility
    return (brdf * studio.radiance(lights) * n_l).sum(0) * 4 * np.pi / len(steps)


@pytest.mark.parametrize(("metallic", "roughness"), [(0, 1), (0, 0.4), (1, 0.15), (1, 0.43), (0.5, 0.57)])
def test_light_is_the_integral_of_the_specifications_brdf(metallic, roughness, from_front):
    base = np.array([0.4, 0.25, 0.1])
    for normal in rhi.transforms.normalised([(0, 0, 1), (-0.15, 0.2, 1), (0.3, -0.3, 1)]):
        found = from_front(square(pbr((*base, 1), metallic, roughness), NORMAL=[normal] * 4))[MIDDLE]
        np.testing.assert_allclose(linear(found), brdf_integral(normal, base, metallic, roughness), rtol=0.15)


def test_maps_equal_the_factors_that_they_hold_in_srgb_or_linearly(from_front):
    gltf, color, glow = Gltf(), (200, 120, 60), (30, 60, 90)
    maps = {"baseColorTexture": gltf.texture([[color]]), "metallicRoughnessTexture": gltf.texture([[(9, 102, 153)]])}
    emission = {"emissiveTexture": gltf.texture([[glow]]), "emissiveFactor": [1, 0.5, 1]}
    emission["extensions"] = {"KHR_materials_emissive_strength": {"emissiveStrength": 2}}
    gltf.node(gltf.mesh(material=pbr((1, 1, 1, 1), 1, 1, **maps) | emission, COLOR_0=[(1, 0.5, 1)] * 4))
    factors = pbr((*linear(color) * (1, 0.5, 1), 1), 0.6, 0.4) | {"emissiveFactor": list(linear(glow) * (2, 1, 2))}
    assert_alike(from_front(gltf), from_front(square(factors)))


def test_occlusion_dims_the_light_by_its_strength(from_front):
    gltf = Gltf()
    gltf.node(gltf.mesh(material=pbr() | {"occlusionTexture": gltf.texture([[(51, 255, 255)]]) | {"strength": 0.5}}))
    dimmed, plain = (linear(from_front(each)[MIDDLE]) for each in (gltf, square(pbr())))
    np.testing.assert_allclose(dimmed, plain * (1 + 0.5 * (0.2 - 1)), rtol=0.03)


@pytest.mark.parametrize(
    ("uvs", "tangent", "scale", "signs"),
    [
        (SQUARE_UVS, None, (1, 1, 1), (1, 1, 1)),
        (SQUARE_UVS * (-1, 1), None, (1, 1, 1), (-1, 1, 1)),
        (SQUARE_UVS, None, (-1, 1, 1), (-1, 1, 1)),
        (SQUARE_UVS, (1, 0, 0, 1), (1, 1, 1), (1, 1, 1)),
        (SQUARE_UVS, (-1, 0, 0, -1), (1, 1, 1), (-1, 1, 1)),
        (SQUARE_UVS, (1, 0, 0, 1), (-1, 1, 1), (-1, 1, 1)),
        (SQUARE_UVS, None, (1, 1, -1), (-1, -1, 1)),  # From behind, the whole normal is reversed.
    ],
)
def test_a_normal_map_tilts_as_vertex_normals_do(uvs, tangent, scale, signs, from_front):
    gltf, texel, shiny = Gltf(), np.array([60, 210, 220]), pbr((0.8, 0.8, 0.8, 1), 1, 0.4)
    material = shiny | {"normalTexture": gltf.texture([[texel]]) | {"scale": 0.5}, "doubleSided": True}
    tangents = {"TANGENT": [tangent] * 4} if tangent else {}
    gltf.node(gltf.mesh(material=material, NORMAL=FORWARD, TEXCOORD_0=uvs, **tangents), scale=scale)
    normal = (texel / 127.5 - 1) * (0.5, 0.5, 1) * signs
    assert_alike(from_front(gltf), from_front(square(shiny, NORMAL=[normal] * 4)))


def test_missing_normals_are_flat(draw):
    positions, triangles, _ = sphere(4, 6)
    corners = positions[triangles]
    normals = np.cross(corners[:, 1] - corners[:, 0], corners[:, 2] - corners[:, 0]).repeat(3, 0)
    faceted = square(pbr(), positions=corners.reshape(-1, 3), indices=None, NORMAL=normals)
    assert_alike(draw(square(pbr(), positions=positions, indices=triangles)), draw(faceted))


def test_mirrored_and_stretched_instances_equal_their_transformed_vertices(draw):
    (positions, triangles, _), instanced, baked = sphere(8, 12), Gltf(), Gltf()
    mesh = instanced.mesh(positions, triangles, NORMAL=positions, material=pbr())
    for x, linear_part in enumerate(
        [np.diag([0.5, 2, 1]), np.diag([-0.5, 1, 1]), [[0, -1, 0], [1.5, 0, 0], [0, 0, 1]]]
    ):
        matrix = np.eye(4)
        matrix[:3, :3], matrix[0, 3] = linear_part, 2 * x
        instanced.node(mesh, matrix=matrix.T.ravel().tolist())
        moved, normals = positions @ matrix[:3, :3].T + matrix[:3, 3], positions @ np.linalg.inv(linear_part)
        wound = triangles[:, :: int(np.sign(np.linalg.det(matrix)))]
        baked.node(baked.mesh(moved, wound, NORMAL=normals, material=pbr()))
    assert_alike(draw(instanced), draw(baked))


def test_only_a_double_sided_material_shows_its_back(draw):
    seen = [
        is_red(draw(square(unlit() | {"doubleSided": both}), (0, 0, z))).any()
        for both in (False, True)
        for z in (4, -4)
    ]
    assert seen == [True, False, True, True]


@pytest.mark.parametrize(
    ("use", "sampler", "expected"),
    [
        ({}, {}, [RED, GREEN, BLUE, YELLOW]),
        ({"texCoord": 1}, {}, [RED, BLUE, GREEN, YELLOW]),
        ({"offset": [1, 1]}, {"wrapS": 33648}, [GREEN, RED, YELLOW, BLUE]),
        ({"offset": [1, 1]}, {"wrapT": 33071}, [BLUE, YELLOW, BLUE, YELLOW]),
        ({"offset": [0, 1], "rotation": np.pi / 2, "scale": [0.5, 0.5]}, {}, [BLUE] * 4),  # The lower left quarter.
        ({"offset": [0, 1], "rotation": np.pi / 2}, {}, [BLUE, RED, YELLOW, GREEN]),
    ],
)
def test_textures_are_placed_and_wrapped(use, sampler, expected, from_front):
    gltf = Gltf()
    texture = gltf.texture([[RED, GREEN], [BLUE, YELLOW]], **NEAREST, **sampler)
    texture |= use if "texCoord" in use else {"extensions": {"KHR_texture_transform": use}}
    material = unlit((1, 1, 1, 1), baseColorTexture=texture)
    gltf.node(gltf.mesh(material=material, TEXCOORD_0=SQUARE_UVS, TEXCOORD_1=SQUARE_UVS[:, ::-1]))
    assert quarters(from_front(gltf)) == expected


def test_a_fine_texture_is_averaged_in_linear_light(from_front):
    gltf, checks = Gltf(), np.indices((256, 256)).sum(0) % 2 * 255
    gltf.node(gltf.mesh(material=unlit((1, 1, 1, 1), baseColorTexture=gltf.texture(checks)), TEXCOORD_0=SQUARE_UVS))
    np.testing.assert_allclose(linear(quarters(from_front(gltf))), 0.5, atol=0.01)


def layers(gltf, material, **attributes):
    """In front of an opaque blue square, which comes later in the file."""
    gltf.node(gltf.mesh(material=material, **attributes), translation=[0, 0, 0.1])
    gltf.node(gltf.mesh(material=unlit((0, 0, 1, 1))))
    return gltf


@pytest.mark.parametrize(
    ("members", "shares"),
    [
        ({}, [1, 1, 1, 1]),
        ({"alphaMode": "MASK"}, [0, 0, 1, 1]),
        ({"alphaMode": "MASK", "alphaCutoff": 0.3}, [0, 1, 1, 1]),
        ({"alphaMode": "MASK", "alphaCutoff": 1}, [0, 0, 0, 1]),
        ({"alphaMode": "BLEND"}, [0, 0.4, 0.6, 1]),
    ],
)
def test_alpha_modes(members, shares, from_front):
    gltf = Gltf()
    texture = gltf.texture([[(*RED, 0), (*RED, 102)], [(*RED, 153), (*RED, 255)]], **NEAREST)
    picture = from_front(layers(gltf, unlit(baseColorTexture=texture) | members, TEXCOORD_0=SQUARE_UVS))
    np.testing.assert_allclose(linear(quarters(picture)), [(each, 0, 1 - each) for each in shares], atol=0.01)


@pytest.mark.parametrize("is_one_mesh", [False, True])
def test_blending_goes_from_back_to_front_as_the_view_turns(is_one_mesh, view):
    gltf, material = Gltf(), unlit((1, 1, 1, 0.5)) | {"alphaMode": "BLEND", "doubleSided": True}
    panes, colors = SQUARE + np.reshape([0, 0, 0.5, 0, 0, -0.5, 0, 0, 0], (3, 1, 3)), np.eye(3)[[0, 2, 1]]
    if is_one_mesh:
        indices = np.add.outer([0, 4, 8], [0, 1, 2, 0, 2, 3])
        gltf.node(gltf.mesh(panes.reshape(-1, 3), indices, material=material, COLOR_0=colors.repeat(4, 0)))
    else:
        for pane, color in zip(panes, colors, strict=True):
            gltf.node(gltf.mesh(pane, material=material, COLOR_0=[color] * 4))
    scene = view(gltf)((SIDE, SIDE))
    scene.camera.eye = 0, 0, 4.2
    front, back = (linear(scene.render(time).read()[SIDE // 2, SIDE // 2 + 4, :3]) for time in (0, 6))
    np.testing.assert_allclose(front - back, [0.5 - 0.125, 0, 0.125 - 0.5], atol=0.015)


def test_too_many_blended_instances_to_sort_are_still_all_drawn(from_front, monkeypatch):
    gltf = Gltf()
    mesh = gltf.mesh(material=unlit((1, 0, 0, 0.5)) | {"alphaMode": "BLEND"})
    for z in 0.2, 0, 0.1:
        gltf.node(mesh, translation=[z, 0, z])
    expected = from_front(gltf)  # With one colour, the order does not show.
    monkeypatch.setattr(blending, "_MAX_DRAWS", 2)
    assert_alike(from_front(gltf), expected)


def test_points_and_lines_without_normals_have_their_own_colour(from_front):
    outline, dots = (is_red(from_front(square(pbr((1, 0, 0, 1)), indices=None, mode=mode))) for mode in (2, 0))
    filled = is_red(from_front(square(unlit())))
    rows, columns = (np.flatnonzero(filled.any(axis)) for axis in (1, 0))
    ys, xs = np.indices(filled.shape)
    on_row, on_column = (np.abs(at[..., None] - ends[[0, -1]]).min(-1) <= 1 for at, ends in ((ys, rows), (xs, columns)))
    assert not (outline & ~on_row & ~on_column).any() and outline.sum() > 3.5 * len(rows)
    assert not (dots & ~(on_row & on_column)).any() and dots.reshape(2, SIDE // 2, 2, -1).any((1, 3)).all()


@pytest.mark.parametrize("size", [(96, 32), (32, 96)])
@pytest.mark.parametrize("shape", [(1, 1, 1), (5, 1, 1), (1, 5, 1), (1, 0, 1)])
def test_a_model_fills_the_picture_and_stays_inside_it_as_it_turns(size, shape, view):
    positions, triangles, _ = sphere(8, 12)
    scene = view(square(unlit(), positions=positions * shape, indices=triangles))(size)
    frames = [is_red(scene.render(time).read().astype(int)) for time in range(6)]
    swept = np.any(frames, 0)
    assert not swept[[0, -1]].any() and not swept[:, [0, -1]].any()
    assert max(swept.any(0).mean(), swept.any(1).mean()) > 0.75


def test_place_size_and_quantisation_do_not_matter(draw):
    gltf, cube = Gltf(), np.array([(0, 0, 0), (8, 0, 0), (8, 8, 0), (0, 8, 4)])
    expected = draw(square(pbr(), positions=cube))
    gltf.node(gltf.mesh(gltf.accessor(cube, np.int16), material=pbr()), translation=[1e9, 0, -1e9], scale=[0.1] * 3)
    for other in gltf, *(square(pbr(), positions=each) for each in (cube + 1e6, cube * 1e-25, cube * 1e30)):
        assert_alike(draw(other), expected)


def test_one_point_is_drawn_in_the_middle(draw):
    ys, xs = np.nonzero(is_red(draw(square(unlit(), positions=[(7, 8, 9)], indices=None, mode=0))))
    assert (ys.mean(), xs.mean()) == pytest.approx((SIDE / 2 - 0.5,) * 2, abs=0.6)


def test_the_backdrop_has_no_bands_and_a_shadow_under_the_model(view):
    positions, triangles, _ = sphere(8, 12)
    solid, glass = (
        view(square(unlit() | {"alphaMode": mode}, positions=positions, indices=triangles))((640, 64)).render(0).read()
        for mode in ("OPAQUE", "BLEND")
    )
    assert (np.diff(solid[0, :, 2].astype(int)) != 0).mean() > 0.25  # Bands would change some 60 times in all.
    darker = np.argwhere(solid[..., 2].astype(int) < glass[..., 2].astype(int) - 10)
    assert darker[:, 0].min() > 40 and darker[:, 1].mean() == pytest.approx(320, abs=2)


def test_every_profile_gives_the_same_picture_with_no_hazard(tmp_path):
    (positions, triangles, uvs), gltf, pictures = sphere(8, 12), Gltf(), []
    noise = gltf.texture(np.random.default_rng(0).integers(256, size=(8, 8, 4)))
    for x, mode in enumerate(["OPAQUE", "MASK", "BLEND"]):
        material = pbr(metallic=x / 2, baseColorTexture=noise) | {"normalTexture": noise, "alphaMode": mode}
        mesh = gltf.mesh(positions, triangles, material=material, NORMAL=positions, TEXCOORD_0=uvs)
        gltf.node(mesh, translation=[x, 0, x])
    model = load_model(gltf.save(tmp_path / "a.glb"))
    for gpu in PROFILES:
        with vk.Device(gpu=gpu, hazards="raise") as device:
            viewer = Viewer(rhi.Renderer(device), model)
            viewer((16, 16)).render(0)  # As before a window is resized.
            pictures.append(viewer((64, 40)).render(1).read())
    assert all((each == pictures[0]).all() for each in pictures) and (pictures[0][..., 3] == 255).all()


def test_the_command_instances_a_mesh_and_needs_no_compiler(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", "")
    gltf = square(unlit())
    for x in range(1, 500):
        gltf.node(0, translation=[x % 20, x // 20, 0])
    gltf.json["extensionsUsed"] = ["KHR_materials_sheen"] * 2
    (tmp_path / "in").mkdir()
    assert vkemu("render", gltf.save(tmp_path / "in/Wall.GLTF"), "--size", "40x30", "--counters", "c.json") == 0
    assert is_red(np.array(Image.open("Wall.png"), int))[15, 20]
    assert json.loads((tmp_path / "c.json").read_text())["command.draws"] == 3  # Its shadow, itself and the backdrop.
    assert capsys.readouterr().err.count("KHR_materials_sheen") == 1


def test_the_command_never_overwrites_a_file_of_the_model(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    files = {
        "box.obj": b"mtllib box.mtl\nusemtl a\nv 0 0 0\nv 1 0 0\nv 0 1 0\nf 1 2 3",
        "box.mtl": b"newmtl a\nmap_Kd box.png\nnewmtl unused\nmap_Ks spare0.png",
        "box.png": encoded([[RED]]),
        "spare0.png": b"not read",
    }
    for name, data in files.items():
        (tmp_path / name).write_bytes(data)
    assert vkemu("render", "box.obj", "--size", "32x32") == 0
    assert is_red(np.array(Image.open("box-render.png"), int)).sum() > 100
    for option in ("-o", "box.png"), ("-o", "spare%d.png"), ("--counters", "box.mtl"):
        assert vkemu("render", "box.obj", *option) == 2
        assert "it is one of the files of box.obj" in capsys.readouterr().err
    assert {name: (tmp_path / name).read_bytes() for name in files} == files


def test_the_command_gives_one_message_and_a_status(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    gltf = square()
    gltf.json["extensionsRequired"] = ["EXT_meshopt_compression"]
    gltf.save(tmp_path / "packed.glb")
    for name, status, words in (
        ("packed.glb", 3, "UNSUPPORTED: vkemu does not support EXT_meshopt_compression"),
        ("gone.glb", 2, "ERROR: cannot read gone.glb"),
        ("a.fbx", 2, "ERROR: cannot render a.fbx: its name must end in one of .gltf"),
    ):
        assert vkemu("render", name) == status
        assert (message := capsys.readouterr().err).startswith(words) and message.count("\n") == 1
    assert not list(tmp_path.glob("*.png"))
