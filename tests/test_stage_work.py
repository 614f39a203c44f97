"""The further stages at work: their hazards, advice and statistics, and the tools that look at a frame."""

import numpy as np
import pytest

import vkemu as vk
from tests.advising import between, suggested
from tests.browsing import data_of
from tests.capturing import command_line, replayed
from tests.jobs import words
from tests.stage_shaders import GEOMETRY, TASKS, TESSELLATION, WITH, pipeline, spirv, text
from tests.studio import HEIGHT, WIDTH, Studio, filled
from tests.test_amber import run_text
from vkemu import rhi

Stage, Access, Statistic = vk.PipelineStage, vk.Access, vk.QueryPipelineStatistic
FURTHER = [name for name in WITH if name != "vertex"]
PLACE = 4, 6, 24, 20
PUSHED = np.float32([*PLACE, 1, 1, 1, 1, 0.5])
BOUND = "layout(binding = 0) readonly buffer B { uint word; };"
BY_POINTER = """#extension GL_EXT_buffer_reference : require
layout(buffer_reference) readonly buffer Words { uint word; };
layout(binding = 0) readonly buffer B { Words there; };"""
USES = {"tessellation_control": "given[gl_InvocationID] += %s;", "mesh": "given[i] += %s;"}
USES["task"] = "if (%s != 2) EmitMeshTasksEXT(0, 0, 0);"


def stage_of(name):
    return Stage[f"{name.upper()}_SHADER"]


def filled_for(stage):
    return between(Stage.CLEAR, Access.TRANSFER_WRITE, stage, Access.SHADER_STORAGE_READ)


def frame(studio, name, *, by_pointer=False):
    """Gives a function of barriers. It fills a word, and draws with one stage reading that."""
    device, word = studio.device, words(studio.device, [0], "word")
    value, declarations = ("there.word", BY_POINTER) if by_pointer else ("word", BOUND)
    source = text(name, USES.get(name, "given += %s;") % value, declarations)
    bound = words(device, np.uint64([word.device_address]).view(np.uint32), "pointer") if by_pointer else word
    device.queue.wait_idle()

    def run(*barriers, fills=(2,)):
        framebuffer = studio.framebuffer()
        built = pipeline(device, WITH[name], {name: source}, render_pass=framebuffer.render_pass)
        with studio.commands() as commands:
            for fill in fills:
                commands.fill_buffer(word, fill)
                commands.pipeline_barrier(*barriers)
                with commands.render_pass(framebuffer):
                    studio.bind(commands, built, bound)
                    commands.push_constants(PUSHED)
                    commands.draw_mesh_tasks(1) if "mesh" in WITH[name] else commands.draw(6)
        return framebuffer.views[0]

    return run


@pytest.fixture
def checked(glsl):
    with vk.Device(hazards="raise") as device:
        yield Studio(device, glsl)


@pytest.fixture
def timed(desk, glsl):
    return Studio(desk.device, glsl)


@pytest.mark.parametrize("name", FURTHER)
def test_a_shader_s_accesses_are_of_its_own_stage(checked, name):
    run = frame(checked, name)
    lack = "Nothing makes it wait" if name in TASKS else "No barrier has this access among its destination"
    with pytest.raises(vk.HazardError, match=lack) as caught:
        run(filled_for(Stage.VERTEX_SHADER))
    assert suggested(caught).dst_stage == stage_of(name)
    for stage in (stage_of(name), Stage.PRE_RASTERIZATION_SHADERS, Stage.ALL_GRAPHICS):
        view = run(filled_for(stage))
    checked.device.queue.wait_idle()
    np.testing.assert_array_equal(checked.read(view), filled(0, (*PLACE, 1 if name == "task" else 3)))


@pytest.mark.parametrize("name", ["geometry", "mesh"])
def test_a_hidden_access_is_of_the_pipeline_s_stages(timed, name):
    run = frame(timed, name, by_pointer=True)
    with pytest.raises(vk.HazardError) as caught:
        run(filled_for(Stage.FRAGMENT_SHADER))
    assert suggested(caught).dst_stage == sum(map(stage_of, WITH[name]))
    run(filled_for(stage_of(name)))


@pytest.mark.parametrize("name", ["tessellation_evaluation", "task"])
def test_a_stale_read_s_advice_names_the_stage(glsl, name):
    with vk.Device(timed=True, hazards="ignore") as device:
        frame(Studio(device, glsl), name)(vk.MemoryBarrier(dst_access=Access.NONE), fills=range(2, 8))
        stale = device.stale_reads[0]
    assert f"dst_stage=vk.PipelineStage.{stage_of(name).name}," in stale.advice


@pytest.mark.parametrize(("name", "by_pointer"), [("tessellation_control", False), ("mesh", False), ("geometry", True)])
def test_advice_narrows_a_barrier_to_the_stages_that_need_it(timed, name, by_pointer):
    run = frame(timed, name, by_pointer=by_pointer)
    with timed.device.measure() as measured:
        run(vk.MemoryBarrier())
    (code,) = [
        each.code for each in measured.advice if each.kind is vk.AdviceKind.WIDE_BARRIER and "CLEAR" in each.code
    ]
    narrowed = eval(code.removeprefix("commands.pipeline_barrier"))
    narrowed = narrowed[0] if isinstance(narrowed, tuple) else narrowed
    assert narrowed.dst_stage == (sum(map(stage_of, WITH[name])) if by_pointer else stage_of(name))
    run(narrowed)
    assert [each.pipeline for each in measured.commands if each.name.startswith("draw")] == ["brush"]


def test_statistics_count_the_stages_in_vulkan_s_order(checked):
    names = "VERTEX_SHADER_INVOCATIONS GEOMETRY_SHADER_INVOCATIONS GEOMETRY_SHADER_PRIMITIVES"
    names += " TESSELLATION_CONTROL_SHADER_PATCHES TESSELLATION_EVALUATION_SHADER_INVOCATIONS"
    device, framebuffer = checked.device, checked.framebuffer()
    wanted = Statistic(sum(Statistic[each] for each in names.split()))
    pool = device.create_query_pool(vk.QueryType.PIPELINE_STATISTICS, 1, statistics=wanted)
    pool.reset()
    built = pipeline(device, (*TESSELLATION, "geometry"), render_pass=framebuffer.render_pass)
    with checked.drawing(framebuffer, built) as commands, commands.query(pool, 0):
        commands.push_constants(PUSHED)
        commands.draw(6)
    # At level 2 a triangle has seven points, and becomes six.
    assert pool.get_results().tolist() == [[6, 12, 12, 2, 14]]


def draw_every_kind(device):
    renderer = rhi.Renderer(device)
    target = renderer.target((WIDTH, HEIGHT))
    drawing = renderer.render_pass(target, clear=(0, 0, 0, 0))
    for number, stages in enumerate((TESSELLATION, TASKS, ["vertex"], GEOMETRY)):
        program = renderer.program(**{name: spirv(name) for name in (*stages, "fragment")}, label=f"by {stages[-1]}")
        amount = {"groups": (1, 2)} if stages is TASKS else {"count": 6}
        drawing.draw(program, push=np.float32([10 * number, 2, 8, 8, *[(number + 1) / 5] * 4, 0.5]), **amount)
    drawing.submit().wait()
    return target


def test_a_frame_with_every_stage_replays_and_compares(glsl, tmp_path, monkeypatch, capsys):
    with vk.Device(capture=tmp_path / "stages.vkcap", gpu="mobile") as device:
        target = draw_every_kind(device)
        pixels = target.read()
        device.mark_picture(target.image)
    np.testing.assert_array_equal(pixels[..., 0], filled(0, *((10 * at, 2, 8, 8, 51 * (at + 1)) for at in range(4))))
    np.testing.assert_array_equal(replayed(tmp_path / "stages.vkcap").picture(), pixels)
    status, said, _ = command_line(monkeypatch, capsys, "compare", *[tmp_path / "stages.vkcap"] * 2)
    assert status == 0 and "The pictures are the same" in said


def test_the_report_lists_each_stage_s_shader_with_its_pipeline(glsl, tmp_path):
    with vk.Device(tracer=vk.Tracer(), timed=True) as device, vk.FrameReport(device, tmp_path / "stages.html"):
        draw_every_kind(device)
    shaders = {each["stage"]: each for each in data_of(tmp_path / "stages.html")["shaders"]}
    assert shaders.keys() == {name.replace("_", " ") for name in (*WITH, "fragment")}
    for name in FURTHER:
        shader = shaders[name.replace("_", " ")]
        assert shader["pipelines"] == [f"by {(TASKS if name in TASKS else WITH[name])[-1]}"]
        assert shader["code"] and shader["spirv"] and shader["cycles"]["issue"] > 0


SCRIPT = """#!amber
DEVICE_FEATURE tessellationShader
DEVICE_FEATURE geometryShader
SHADER vertex corners PASSTHROUGH
SHADER tessellation_control control GLSL
#version 450
layout(vertices = 1) out;
void main() {
    gl_out[gl_InvocationID].gl_Position = gl_in[gl_PatchVerticesIn - 1].gl_Position;
    gl_TessLevelOuter = float[](1, 1, 1, 1);
    gl_TessLevelInner = float[](1, 1);
}
END
SHADER tessellation_evaluation evaluation GLSL
#version 450
layout(quads) in;
void main() { gl_Position = gl_in[0].gl_Position + vec4(gl_TessCoord.xy, 0, 0); }
END
SHADER geometry mirror GLSL
#version 450
layout(triangles) in;
layout(triangle_strip, max_vertices = 3) out;
void main() { for (int i = 0; i < 3; i++) { gl_Position = gl_in[i].gl_Position * vec4(-1, 1, 1, 1); EmitVertex(); } }
END
SHADER fragment white GLSL
#version 450
layout(location = 0) out vec4 color;
void main() { color = vec4(1); }
END
BUFFER places DATA_TYPE vec2<float> DATA 9 9 -1 -1 END
BUFFER picture FORMAT B8G8R8A8_UNORM
PIPELINE graphics painting
  ATTACH corners
  ATTACH control
  ATTACH evaluation
  ATTACH mirror
  ATTACH white
  PATCH_CONTROL_POINTS 2
  VERTEX_DATA places LOCATION 0
  FRAMEBUFFER_SIZE 8 8
  BIND BUFFER picture AS color LOCATION 0
END
CLEAR painting
RUN painting DRAW_ARRAY AS PATCH_LIST
EXPECT picture IDX 4 0 SIZE 4 4 EQ_RGBA 255 255 255 255
EXPECT picture IDX 0 0 SIZE 4 8 EQ_RGBA 0 0 0 0
"""


def test_amber_script_has_patches_and_the_further_shaders(glsl, tmp_path):
    run_text(tmp_path, SCRIPT)
    with pytest.raises(vk.Error, match="tessellation takes patches"):
        run_text(tmp_path, SCRIPT.replace("PATCH_LIST", "POINT_LIST"))
    with pytest.raises(vk.InputError, match=r"has the shaders \[frag, geom, tese, vert\]"):
        run_text(tmp_path, SCRIPT.replace("  ATTACH control\n", ""))
