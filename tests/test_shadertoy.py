"""`vkemu render` on shaders that were written for Shadertoy."""

import datetime
import os
import re
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import vkemu as vk
from tests.commands import vkemu
from vkemu import rhi
from vkemu.errors import InputError
from vkemu.tools.shadertoy import ShaderFile, Toy
from vkemu.tools.shadertoy.channels import channel_texels
from vkemu.tools.window import Mouse

pytestmark = pytest.mark.usefixtures("glsl")


def toy(body):
    return f"void mainImage(out vec4 fragColor, in vec2 fragCoord) {{\n{body}\n}}\n"


@pytest.fixture
def path(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path / "my toy.frag"


def test_a_shader_with_the_habits_of_webgl_gets_its_inputs_with_y_up(path):
    head = "#version 300 es\nprecision highp float;\nuniform vec3 iResolution; // Größe\n"
    head += "uniform highp float iTime, iTimeDelta;\n"
    body = """
        float buffer = 0.;
        for (int row; row < iFrame; row++) for (float i, step = max(1., 0.); i < 5.; i += step) buffer += 1.;
        fragColor.rg += (fragCoord + gl_FragCoord.xy) / 2. / iResolution.xy * dFdy(fragCoord.y);
        if (fragCoord.x > 4.) fragColor.b = iTime + iTimeDelta + buffer / 100.;"""
    path.write_bytes((head + toy(body)).replace("\n", "\r\n").encode("utf-16"))
    assert vkemu("render", path, "--size", "8x4", "--frames", "4") == 0
    y, x = np.mgrid[4:0:-1, 1:9] - 0.5
    expected = np.dstack([x / 8, y / 4, (x > 4) * (4 / 30 + 0.15), np.ones_like(x)])
    np.testing.assert_allclose(Image.open("my toy.png"), 255 * expected, atol=0.51)


def test_the_mouse_the_date_and_the_channels(path):
    body = """
        vec2 uv = vec2(10.5, 20.5) / iChannelResolution[3].xy;
        vec4 values[7] = vec4[](
            iMouse / 255. + 100. / 255., iMouse.wwww / 255. + 100. / 255., (iDate - vec4(2000, 0, 0, 0)) / 255.,
            textureLod(iChannel0, uv, 0.), textureLod(iChannel1, uv + 1., 0.),
            texture2D(iChannel2, uv), texelFetch(iChannel3, ivec2(10, 20), 0));
        fragColor = values[int(fragCoord.x) % 7];"""
    path.write_text(toy(body))
    with vk.Device(hazards="raise") as device:
        days = [datetime.date.today()]
        scene = Toy(rhi.Renderer(device), ShaderFile(path), reloads=False)((8, 20))
        days.append(datetime.date.today())
        first = scene.render(0).read()[0, :, :3].tolist()
        assert first[2] in [[each.year - 2000, each.month - 1, each.day] for each in days]
        assert first[3:7] == [each[20, 10, :3].tolist() for each in channel_texels()]
        assert first[:2] == [[100] * 3] * 2
        for is_down, expected in (True, [4, 15, 2, 10]), (True, [4, 15, 2, -10]), (False, [4, 15, -2, -10]):
            scene.mouse = Mouse(position=(0.5, 0.25), pressed_at=(0.25, 0.5), is_down=is_down)
            assert (scene.render(0).read()[0, :2, :3].ravel()[:4].astype(int) - 100).tolist() == expected


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("#version 300 es\n/* Two\nlines. */\n" + toy("fragColor = nothing;"), r"my toy.frag:5: 'nothing'"),
        (toy("if (true) {"), r"my toy.frag:3: at the end of the file"),
        ("// mainImage\nvoid main() {}", r"my toy.frag has no `void mainImage"),
        ('#include "common.glsl"\n' + toy(""), r"common.glsl:2: 'wrong'"),
    ],
)
def test_an_error_has_the_users_file_and_line(text, message, path):
    path.write_text(text)
    path.with_name("common.glsl").write_text("\nfloat a = wrong;\n")
    with pytest.raises(InputError, match=message):
        ShaderFile(path)


def test_a_save_reloads_and_a_mistake_is_told_once(path, renderer, capsys):
    included = path.with_name("color.glsl")
    included.write_text("#define COLOR vec4(1, 0, 0, 0)\n")
    path.write_text(text := '#include "color.glsl"\n' + toy("fragColor = COLOR;"))
    scene = Toy(renderer, ShaderFile(path), reloads=True)((2, 2))

    def shown():
        return [scene.render(0).read()[0, 0, :3].tolist() for _ in range(2)][-1], capsys.readouterr().err

    assert shown() == ([255, 0, 0], "")
    path.write_text(text.replace("COLOR;", "COLOUR;"))
    color, message = shown()
    assert color == [255, 0, 0] and re.fullmatch(r"ERROR: .*my toy.frag:3: 'COLOUR'.*\n", message)
    path.unlink()  # As an editor does that saves by renaming.
    assert shown() == ([255, 0, 0], "")
    path.with_name("saved").write_text(text.replace("COLOR;", "COLOR.yxzw;"))
    os.replace(path.with_name("saved"), path)
    assert shown() == ([0, 255, 0], f"reloaded {path}\n")
    included.write_text("#define COLOR vec4(0, 0, 1.0, 0)\n")
    assert shown()[0] == [0, 0, 255]


def test_an_endless_loop_loses_the_device(path, capsys):
    path.write_text(toy("while (iTime >= 0.) fragColor.r += fragCoord.x;"))
    assert vkemu("render", path, "--size", "8x8", "--set", "shader.instruction_budget=100000") == 4
    assert capsys.readouterr().err.startswith("LOST: ") and not Path("my toy.png").exists()


def test_the_documented_shader_draws_rings(path):
    page = (Path(__file__).parents[1] / "docs/render.md").read_text("utf-8")
    path.write_text(re.search(r"```glsl\n(.*?)```", page, re.DOTALL)[1])
    assert vkemu("render", path, "--size", "16x16") == 0
    picture = np.array(Image.open("my toy.png"), int)
    assert np.abs(picture - np.rot90(picture)).max() <= 1 and picture[..., 0].std() > 30
