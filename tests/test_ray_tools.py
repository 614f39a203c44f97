"""Rays through rhi, the demos and AmberScript."""

import os
import pty
import subprocess
import sys

import numpy as np
import pytest

import vkemu as vk
from tests.commands import run_cli
from tests.studio import PROFILES
from tests.test_amber import run_text
from vkemu import demos, rhi
from vkemu.demos import cornell
from vkemu.errors import ExpectationError

pytestmark = pytest.mark.usefixtures("glsl")

SCRIPT = """#!amber
DEVICE_EXTENSION VK_KHR_ray_tracing_pipeline
SHADER ray_generation camera GLSL TARGET_ENV spv1.4
#version 460
#extension GL_EXT_ray_tracing : require
layout(binding = 0) uniform accelerationStructureEXT scene;
layout(binding = 1) buffer Results { int results[]; };
layout(location = 0) rayPayloadEXT int value;
void main() {
    traceRayEXT(scene, 0, 1, 0, 0, 0, vec3(gl_LaunchIDEXT.x + 0.25, 0.25, 0), 0, vec3(0, 0, 1), 9, 0);
    results[gl_LaunchIDEXT.x] = value;
}
END
SHADER miss sky GLSL TARGET_ENV spv1.4
#version 460
#extension GL_EXT_ray_tracing : require
layout(location = 0) rayPayloadInEXT int value;
void main() { value = -1; }
END
SHADER closest_hit wall GLSL TARGET_ENV spv1.4
#version 460
#extension GL_EXT_ray_tracing : require
layout(location = 0) rayPayloadInEXT int value;
void main() { value = gl_InstanceCustomIndexEXT; }
END
BUFFER results DATA_TYPE int32 SIZE 4 FILL 0
ACCELERATION_STRUCTURE BOTTOM_LEVEL corner
  GEOMETRY TRIANGLES
    0 0 1  1.0 0 1  0 1 1
    FLAGS OPAQUE
  END
END
ACCELERATION_STRUCTURE TOP_LEVEL scene
  BOTTOM_LEVEL_INSTANCE corner INDEX 5 END
  BOTTOM_LEVEL_INSTANCE corner INDEX 6 MASK 2 TRANSFORM 1 0 0 1  0 1 0 0  0 0 1 0 END END
  BOTTOM_LEVEL_INSTANCE corner
    INDEX 7
    TRANSFORM
      1 0 0 3  0 1 0 0  0 0 1 0
    END
  END
END
PIPELINE raytracing rays
  SHADER_GROUP first camera
  SHADER_GROUP missing sky
  SHADER_GROUP hitting wall
  SHADER_BINDING_TABLE starts first END
  SHADER_BINDING_TABLE misses missing END
  SHADER_BINDING_TABLE hits
    hitting
  END
  BIND ACCELERATION_STRUCTURE scene DESCRIPTOR_SET 0 BINDING 0
  BIND BUFFER results AS storage DESCRIPTOR_SET 0 BINDING 1
END
RUN rays RAYGEN starts MISS misses HIT hits 4 1 1
EXPECT results IDX 0 EQ 5 -1 -1 7
"""


def test_a_script_traces_rays(tmp_path):
    run_text(tmp_path, SCRIPT)
    with pytest.raises(ExpectationError, match=r"\(element 1\) is 6, expected -1"):
        run_text(tmp_path, SCRIPT.replace("MASK 2", "MASK 3"))


def test_a_ray_pipeline_takes_the_statements_of_any_pipeline(tmp_path):
    def with_passes(passes):
        more = f"FRAMEBUFFER_SIZE 4 1\nSUBGROUP wall\nREQUIRED_SIZE MAX\nEND\nSHADER_OPTIMIZATION wall\n{passes}\nEND\n"
        return SCRIPT.replace("BIND ACCELERATION_STRUCTURE", f"{more}BIND ACCELERATION_STRUCTURE")

    run_text(tmp_path, with_passes("-O"))
    with pytest.raises(vk.InputError, match="spirv-opt --no-such-pass failed"):
        run_text(tmp_path, with_passes("--no-such-pass"))


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("0 1 1\n", "0 1\n", "line 31: a geometry needs 9 numbers for each primitive, and this has 8"),
        ("FLAGS OPAQUE", "FLAGS SOLID", "line 30: expected OPAQUE"),
        ("corner INDEX 5", "scene INDEX 5", "line 34: .*bottom-level structure"),
        ("MASK 2", "MASK 256", "line 35: .*255"),
        ("1 0 0 3  ", "1 0 0 ", "a transform has 12 numbers, not 11"),
        ("hitting wall", "hitting wall wall", "line 46: .*one of its stage already"),
        ("starts first", "starts last", "line 47: .*name of a group"),
        ("RAYGEN starts ", "", "line 55: .*runs with RAYGEN"),
        ("STRUCTURE scene DESC", "STRUCTURE corner DESC", "line 52: .*top-level structure"),
    ],
)
def test_a_script_s_mistakes_are_named(tmp_path, old, new, message):
    with pytest.raises(vk.InputError, match=message):
        run_text(tmp_path, SCRIPT.replace(old, new))


def frames(name, count, size, **options):
    with vk.Device(hazards="raise", **options) as device:
        demo = demos.create(name, rhi.Renderer(device), size)
        return [demo.render(0).read()[..., :3].astype(int) for _ in range(count)]


@pytest.mark.parametrize("name", ["cornell", "sundial"])
def test_a_demo_is_the_same_on_every_gpu_and_in_both_modes(name):
    pictures = [frames(name, 2, (40, 30), gpu=gpu, timed=timed)[-1] for gpu in PROFILES for timed in (False, True)]
    assert pictures[0].std() > 20 and all(np.array_equal(each, pictures[0]) for each in pictures)


def test_the_box_s_noise_falls_as_the_root_of_its_frames():
    pictures = frames("cornell", 256, (48, 48))
    errors = [np.abs(pictures[count - 1] - pictures[-1])[14:20, 26:36].mean() for count in (4, 64)]
    assert 2.5 < errors[0] / errors[1] < 8
    left, right = pictures[-1][24, 3], pictures[-1][24, -4]
    assert left.argmax() == np.argmax(cornell.PAINTS[cornell.RED]) and right.argmax() == 1


def test_a_terminal_gets_a_progress_bar_and_a_pipe_does_not(tmp_path):
    arguments = "demo", "cornell", "--size", "16x16", "--frames", "3"
    assert "3/3" not in run_cli(*arguments, cwd=tmp_path).stderr
    reader, writer = pty.openpty()
    subprocess.run([sys.executable, "-m", "vkemu", *arguments], stderr=writer, cwd=tmp_path, check=True, timeout=280)
    assert b"3/3" in os.read(reader, 4096)
    os.close(reader), os.close(writer)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda renderer: renderer.bottom_level(np.zeros((4, 3))), "three positions for each triangle, not 4"),
        (lambda renderer: renderer.bottom_level(np.zeros((3, 2))), r"need the shape .* not \(3, 2\)"),
        (lambda renderer: renderer.bottom_level(np.zeros((3, 3)), [0, 1, 3]), "whole numbers from 0 to 2"),
        (lambda renderer: renderer.ray_tracer(b"", hit=[b""]), "HitGroup|SPIR-V"),
    ],
)
def test_rhi_names_mistakes(renderer, call, message):
    with pytest.raises(vk.Error, match=message):
        call(renderer)


def test_a_script_can_ask_for_ray_queries(tmp_path):
    run_text(
        tmp_path, SCRIPT.replace("BUFFER results", "DEVICE_FEATURE RayQueryFeaturesKHR.rayQuery\nBUFFER results", 1)
    )
