"""`vkemu run`, on scripts of our own."""

import json

import numpy as np
import pytest
from PIL import Image

import vkemu as vk
from tests.commands import run_cli
from tests.studio import PROFILES
from vkemu.errors import ExpectationError
from vkemu.tools.amber import run_script
from vkemu.tools.amber.elements import Member, Struct, element_of

pytestmark = pytest.mark.usefixtures("glsl")

DOUBLING = """#!amber
SHADER compute doubler GLSL
#version 450
layout(local_size_x = 4) in;
layout(binding = 0) buffer Data { float values[]; };  // Café
void main() { values[gl_GlobalInvocationID.x] *= 2.0; }
END
BUFFER data DATA_TYPE float SIZE 8 SERIES_FROM 1.0 INC_BY 0.5
BUFFER saved DATA_TYPE float DATA 0 END
PIPELINE compute doubling
  ATTACH doubler
  BIND BUFFER data AS storage \\
    DESCRIPTOR_SET 0 BINDING 0
END
REPEAT 2
  RUN doubling 2 1 1  # Each turn doubles.
END
COPY data TO saved
EXPECT saved EQ_BUFFER data
EXPECT data IDX 4 EQ 6 8.0 10
EXPECT data IDX 28 TOLERANCE 6% EQ 17
"""
SQUARE = """#!amber
SHADER vertex corners PASSTHROUGH
SHADER fragment orange GLSL
#version 450
layout(location = 0) out vec4 color;
void main() { color = vec4(1.0, 0.6, 0.0, 1.0); }
END
BUFFER picture FORMAT B8G8R8A8_UNORM
PIPELINE graphics painting
  ATTACH corners
  ATTACH orange
  BIND BUFFER picture AS color LOCATION 0
  FRAMEBUFFER_SIZE 20 10
END
CLEAR_COLOR painting 0 0 255 255
CLEAR painting
RUN painting DRAW_GRID POS 2 3 SIZE 8 4 CELLS 2 2
EXPECT picture IDX 2 3 SIZE 8 4 EQ_RGBA 255 153 0 255
EXPECT picture IDX 9 0 SIZE 2 10 EQ_RGB 0 0 255
"""


def run_text(tmp_path, text):
    (path := tmp_path / "script.amber").write_text(text, "utf-8")
    run_script(str(path), vk.Device, "spv1.0", {})


def test_each_file_gets_a_line_and_the_worst_status_wins(tmp_path):
    scripts = {
        "ein naïves Skript.amber": DOUBLING,
        "wrong.amber": DOUBLING.replace("8.0 10", "8.5 10"),
        "video.amber": "#!amber\nDEVICE_EXTENSION VK_KHR_video_queue\n",
        "typo.amber": DOUBLING.replace("*= 2.0", "*= two"),
    }
    for name, text in scripts.items():
        (tmp_path / name).write_text(text, "utf-8")
    result = run_cli("run", *scripts, "absent.amber", "--counters", "counters.json", cwd=tmp_path)
    assert result.stdout.splitlines() == [
        "PASS ein naïves Skript.amber",
        "FAIL wrong.amber: line 20: data at byte 8 (element 2) is 8.0, expected 8.5",
        "UNSUPPORTED video.amber: line 2: vkemu does not support VK_KHR_video_queue",
        "ERROR typo.amber: typo.amber:6: 'two' : undeclared identifier",
        "ERROR absent.amber: cannot read absent.amber: No such file or directory",
    ]
    assert result.returncode == 3
    assert json.loads((tmp_path / "counters.json").read_text())["compute.workgroups"] == 8


def test_a_failed_script_still_writes_its_picture(tmp_path):
    (tmp_path / "a.amber").write_text(SQUARE)
    result = run_cli("run", "a.amber", "--image", "picture=a.png", cwd=tmp_path)
    assert result.returncode == 1
    assert "line 19: picture at (9, 3) is 255 153 0, expected 0 0 255; 4 of 20 pixels differ" in result.stdout
    expected = np.full((10, 20, 4), (0, 0, 255, 255))
    expected[3:7, 2:10] = 255, 153, 0, 255
    assert np.array_equal(Image.open(tmp_path / "a.png"), expected)


@pytest.mark.parametrize(("encoding", "newline"), [("utf-8-sig", "\r\n"), ("utf-16", "\r\n"), ("cp1252", "\r")])
def test_scripts_run_as_editors_save_them(tmp_path, encoding, newline):
    path = tmp_path / "dossier été" / "mon script.amber"
    path.parent.mkdir()
    path.write_text(DOUBLING.replace(" ", "\t").replace("EQ\t17", "EQ 16"), encoding, newline=newline)
    with pytest.raises(
        ExpectationError, match=r"line 21: data at byte 28 \(element 7\) is 18.0, expected 16.0 within 6%"
    ):
        run_script(str(path), vk.Device, "spv1.0", {})


@pytest.mark.parametrize(
    ("expectation", "failure"),
    [
        ("a IDX 0 LT 2 3 4", None),
        ("a IDX 0 GE 1 2 4", "byte 8 .* is 3, expected at least 4"),
        ("a IDX 4 NE 2", "expected other than 2"),
        ("a IDX 8 EQ 3 0", "past the end"),
        ("a EQ_BUFFER b", r"byte 8 \(element 2\) is 3, but b has 6"),
        ("a RMSE_BUFFER b TOLERANCE 1.74", None),
        ("a RMSE_BUFFER b TOLERANCE 1.73", "is 1.732"),
    ],
)
def test_comparisons(tmp_path, expectation, failure):
    buffers = "BUFFER a DATA_TYPE int32 DATA 1 2\n0x3 END\nBUFFER b DATA_TYPE int32 DATA 1 2 6 END"
    text = f"#!amber\n{buffers}\nEXPECT {expectation}"
    if failure is None:
        assert run_text(tmp_path, text) is None
    else:
        with pytest.raises(ExpectationError, match=f"line 5: .*{failure}"):
            run_text(tmp_path, text)


@pytest.mark.parametrize(
    ("name", "std140", "offsets", "size"),
    [
        ("vec3<float>", False, [0, 4, 8], 16),
        ("mat2x2<float>", True, [0, 4, 16, 20], 32),
        ("float[]", True, [0], 16),
        ("R8G8B8_UNORM", False, [0, 1, 2], 4),
        ("nested", True, [0, 16], 32),
        ("mixed", False, [0, 4, 16, 20, 24, 28], 32),
    ],
)
def test_element_layouts(name, std140, offsets, size):
    members = [Member(each, None) for each in ("float", "int32", "vec3<float>", "float")]
    nested = {"inner": Struct(members[:1], 0), "nested": Struct([members[0], Member("inner", None)], 0)}
    element = element_of(name, {"mixed": Struct(members, 0), **nested}, std140=std140)
    assert ([each.offset for each in element.components], element.size) == (offsets, size)


@pytest.mark.parametrize("script", [DOUBLING, SQUARE], ids=["compute", "graphics"])
def test_a_damaged_script_gets_an_error_of_ours(tmp_path, script):
    random, refused = np.random.default_rng(0), 0
    head, tail = script.split("END\n", 1)
    words = tail.replace("\n", " \n ").split(" ")
    for _ in range(60):
        changed = list(words)
        changed[random.integers(len(words))] = random.choice([*words, "", "-1", "0", "1e99", "99999999999", "nan", '"'])
        try:
            run_text(tmp_path, f"{head}END\n{' '.join(changed)}")
        except vk.Error as error:
            refused += str(error).startswith("line ")
    assert refused > 30


GRAPHICS = """#!amber
SHADER vertex corners PASSTHROUGH
SHADER fragment white GLSL
#version 450
layout(location = 0) out vec4 color;
void main() { color = vec4(1.0); }
END
"""
STENCIL = """
BUFFER tested FORMAT D32_SFLOAT_S8_UINT
PIPELINE graphics marking
  ATTACH corners
  ATTACH white
  BIND BUFFER tested AS depth_stencil
  FRAMEBUFFER_SIZE 8 8
  VIEWPORT 0 0 SIZE 8 8 MIN_DEPTH 0.25
  DEPTH
    TEST on
    WRITE on
  END
  STENCIL front_and_back
    TEST on
    PASS_OP replace
    REFERENCE 7
  END
END
DERIVE_PIPELINE masked FROM marking
  STENCIL front_and_back
    COMPARE_OP equal
  END
END
BUFFER framebuffer FORMAT R5G6B5_UNORM_PACK16
CLEAR_STENCIL marking 2
CLEAR marking
RUN marking DRAW_RECT POS 0 0 SIZE 3 8
EXPECT tested IDX 10 EQ 0.25 7 1.0 2
RUN masked DRAW_RECT POS 0 0 SIZE 8 8
EXPECT framebuffer IDX 0 0 SIZE 3 8 EQ_RGB 255 255 255
EXPECT framebuffer IDX 3 0 SIZE 5 8 EQ_RGB 0 0 0
"""
MULTISAMPLED = """
IMAGE samples FORMAT R32_SFLOAT DIM_2D WIDTH 1 HEIGHT 1 SAMPLES 4
BUFFER resolved FORMAT R32_SFLOAT
PIPELINE graphics smooth
  ATTACH corners
  ATTACH white
  FRAMEBUFFER_SIZE 4 1
  BIND BUFFER samples AS color LOCATION 0
  BIND BUFFER resolved AS resolve
  BLEND
    DST_COLOR_FACTOR one
  END
END
CLEAR smooth
RUN smooth DRAW_RECT POS 0 0 SIZE 1.5 1
RUN smooth DRAW_RECT POS 0 0 SIZE 3 1
EXPECT resolved IDX 0 EQ 2.0 1.5 1.0 0.0
"""
LEVELS = """
SHADER fragment both GLSL
#version 450
layout(binding = 0) uniform sampler2D levels;
layout(location = 0) out vec4 color;
void main() { color = texelFetch(levels, ivec2(0), int(gl_FragCoord.x)); }
END
BUFFER pyramid FORMAT R32_SFLOAT MIP_LEVELS 2
BUFFER seen FORMAT R32_SFLOAT
SAMPLER plain ADDRESS_MODE_U clamp_to_border BORDER_COLOR float_opaque_white
PIPELINE graphics small
  ATTACH corners
  ATTACH white
  BIND BUFFER pyramid AS color LOCATION 0 BASE_MIP_LEVEL 1
  FRAMEBUFFER_SIZE 2 2
END
PIPELINE graphics looking
  ATTACH corners
  ATTACH both
  BIND BUFFER pyramid AS combined_image_sampler SAMPLER plain DESCRIPTOR_SET 0 BINDING 0
  BIND BUFFER seen AS color LOCATION 0
  FRAMEBUFFER_SIZE 2 1
END
RUN small DRAW_RECT POS 0 0 SIZE 2 2
RUN looking DRAW_RECT POS 0 0 SIZE 2 1
EXPECT seen IDX 0 EQ 0.0 1.0
"""


@pytest.mark.parametrize("gpu", PROFILES)
@pytest.mark.parametrize("body", [MULTISAMPLED, LEVELS, STENCIL], ids=["multisampled", "levels", "stencil"])
def test_graphics_scripts(tmp_path, body, gpu):
    (path := tmp_path / "script.amber").write_text(GRAPHICS + body)
    run_script(str(path), lambda: vk.Device(gpu=gpu), "spv1.0", {})
    path.write_text(GRAPHICS + body.removesuffix("0\n") + "9\n")
    with pytest.raises(ExpectationError):
        run_script(str(path), lambda: vk.Device(gpu=gpu), "spv1.0", {})


@pytest.mark.parametrize(
    ("old", "new", "problem"),
    [
        ("  BIND BUFFER tested AS depth_stencil\n", "", "marking has no depth_stencil buffer"),
        ("FROM marking\n", "FROM marking\nFRAMEBUFFER_SIZE 4 4\n", "shares framebuffer with a pipeline of another"),
        ("FROM marking\n", "FROM marking\nINDEX_DATA tested\n", "must be uint8, uint16 or uint32"),
        ("FROM marking\n", "FROM marking\nSHADER_OPTIMIZATION white\n-o out\nEND\n", "'-o' is not a pass"),
        ("FROM marking\n", "FROM marking\nSHADER_OPTIMIZATION white\n--nonsense\nEND\n", "spirv-opt --nonsense failed"),
    ],
)
def test_graphics_mistakes(tmp_path, old, new, problem):
    with pytest.raises(vk.InputError, match=f"line .*{problem}"):
        run_text(tmp_path, GRAPHICS + STENCIL.replace(old, new))


def test_spirv_opt_changes_the_shader(tmp_path):
    """Its pass clamps the index, where the hardware would drop the store."""
    text = DOUBLING.replace("values[gl_GlobalInvocationID.x] *= 2.0", "values[gl_NumWorkGroups.x * 50] = 3.0")
    text = text[: text.index("EXPECT data")] + "EXPECT data IDX 28 EQ 3.0"
    with pytest.raises(ExpectationError, match=r"is 4\.5"):
        run_text(tmp_path, text)
    run_text(
        tmp_path,
        text.replace("ATTACH doubler", "ATTACH doubler\nSHADER_OPTIMIZATION doubler\n--graphics-robust-access\nEND"),
    )


HALVES = """#!amber
SHADER compute reader GLSL
#version 450
layout(binding = 0) uniform texture2D images[2];
layout(binding = 0) uniform sampler samplers[2];
layout(binding = 1) buffer Found { float found[]; };
void main() {
    uint k = gl_WorkGroupID.x;
    found[k] = textureLod(sampler2D(images[k], samplers[k]), vec2(0.5), 0).r;
}
END
IMAGE a DATA_TYPE float DIM_2D WIDTH 2 HEIGHT 1 DATA 1 2 END
IMAGE b DATA_TYPE float DIM_2D WIDTH 2 HEIGHT 1 DATA 10 30 END
BUFFER found DATA_TYPE float DATA 0 0 END
SAMPLER smooth MAG_FILTER linear
PIPELINE compute reading
  ATTACH reader
  BIND BUFFER_ARRAY a b AS combined_image_sampler SAMPLER smooth DESCRIPTOR_SET 0 BINDING 0
  BIND BUFFER found AS storage DESCRIPTOR_SET 0 BINDING 1
END
RUN reading 2 1 1
EXPECT found IDX 0 EQ 1.5 20
"""


def test_an_image_and_a_sampler_can_be_the_halves_of_a_combined_descriptor(tmp_path, device, glsl):
    run_text(tmp_path, HALVES)
    shader = glsl("comp", HALVES.split("#version 450")[1].split("END")[0])
    (inferred,) = device.create_compute_pipeline(device.create_shader_module(shader)).layout.set_layouts
    assert inferred._shapes[0][:2] == (vk.DescriptorType.COMBINED_IMAGE_SAMPLER, 2)


@pytest.mark.parametrize("reads", ["-a", "b - 2u", "int(b) + a + 5", "-a + 0 * c"])
def test_an_int_and_a_uint_can_share_a_location(tmp_path, reads):
    varyings = "layout(location = 0) flat {0} int a; layout(location = 0, component = 1) flat {0} uint b;"
    vertex = f"""GLSL
    #version 450
    layout(location = 0) in vec4 position; {varyings.format("out")}
    void main() {{ a = -7; b = 9; gl_Position = position; }}
    END"""
    text = SQUARE.replace("PASSTHROUGH", vertex).replace("vec4(1.0, 0.6", f"vec4(float({reads}) / 7.0, 0.6")
    text = text.replace(
        "out vec4 color;", f"out vec4 color; {varyings.format('in')} layout(location = 1) flat in int c;"
    )
    text = text.rpartition("EXPECT")[0]
    if "c" in reads:
        with pytest.raises(vk.ValidationError, match="location 1, but the vertex shader writes none"):
            run_text(tmp_path, text)
    else:
        run_text(tmp_path, text)


def test_a_whole_real_can_be_expected_of_an_integer(tmp_path):
    text = "#!amber\nDEVICE_EXTENSION VK_KHR_shader_integer_dot_product\nBUFFER a DATA_TYPE int8 DATA 1 -2 END\n"
    run_text(tmp_path, text + "EXPECT a IDX 0 EQ 1.0 -2.0")
    with pytest.raises(ExpectationError, match=r"is -2, expected 2$"):
        run_text(tmp_path, text + "EXPECT a IDX 0 EQ 1.0 2.0")


@pytest.mark.parametrize(
    ("binding", "message"),
    [
        ("BINDING 1", "line 10: .*'Data' needs 1 of"),
        ("BINDING 0 DESCRIPTOR_OFFSET 256", "line 16: data is bound from byte 256, but has 32"),
    ],
)
def test_a_wrong_binding_is_told_in_the_scripts_own_names(tmp_path, binding, message):
    with pytest.raises(vk.ValidationError, match=message):
        run_text(tmp_path, DOUBLING.replace("BINDING 0", binding))
