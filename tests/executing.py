"""Runs programs through the real Vulkan loader: under `vkemu exec`, or on lavapipe."""

import contextlib
import ctypes.util
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from tests.conftest import need_program

SOURCES = Path(__file__).with_name("programs")
EXEC = [sys.executable, "-m", "vkemu", "exec"]
PATIENCE = 600  # Seconds. With a cold cache, a program compiles the hardware model.
SYNCHRONISATION_VALIDATION = {
    "VK_INSTANCE_LAYERS": "VK_LAYER_KHRONOS_validation",
    "VK_LAYER_ENABLES": "VK_VALIDATION_FEATURE_ENABLE_SYNCHRONIZATION_VALIDATION_EXT",
}


def environment(**more):
    """With no display but the one that a test gives."""
    return {key: value for key, value in os.environ.items() if key not in ("DISPLAY", "WAYLAND_DISPLAY")} | more


def run(command, folder, *, input="", **variables):
    return subprocess.run(
        list(map(str, command)),
        cwd=folder,
        env=environment(**variables),
        input=input,
        capture_output=True,
        text=True,
        timeout=PATIENCE,
    )


def on_vkemu(options, command, folder, **variables):
    result = run([*EXEC, *options.split(), "--", *command], folder, **variables)
    assert "Traceback" not in result.stderr and "bug in vkemu" not in result.stderr, result.stderr
    return result


def on_lavapipe(command, folder, *, newer=False, **variables):
    """The newer one has mesh shaders."""
    prefix = Path(sys.prefix, "conda") if newer else Path("/usr")
    if not (manifests := sorted(prefix.glob("share/vulkan/icd.d/lvp_icd*.json"))):
        pytest.skip(f"needs lavapipe ({'make conda-packages' if newer else 'Debian: mesa-vulkan-drivers'})")
    result = run(command, folder, VK_ICD_FILENAMES=str(manifests[0]), VK_DRIVER_FILES=str(manifests[0]), **variables)
    assert result.returncode == 0 and "llvmpipe" in result.stdout + result.stderr, result.stderr
    return result


def need_validation_layer():
    if not Path("/usr/share/vulkan/explicit_layer.d/VkLayer_khronos_validation.json").exists():
        pytest.skip("needs Khronos's validation layer (Debian: vulkan-validationlayers)")


def findings(result):
    """All that vkemu said, other than news of its progress."""
    lines = [each for each in result.stderr.splitlines() if each.startswith("vkemu: ")]
    return [each for each in lines if not each.startswith(("vkemu: wrote", "vkemu: compiling"))]


def build_frames(folder):
    """The program of `programs/frames.c`. Beside it is frames.so, the same as a library."""
    need_program("gcc", "gcc")
    need_program("glslangValidator", "glslang-tools")
    headers = "/usr/include/vulkan/vulkan.h", "/usr/include/X11/Xlib.h"
    if not (ctypes.util.find_library("vulkan") and all(map(os.path.exists, headers))):
        pytest.skip("needs the headers of Vulkan and Xlib (Debian: libvulkan-dev libx11-dev)")
    for stage in ("vert", "frag"):
        command = ["glslangValidator", "-V", "--vn", stage, "-o", f"{stage}.h", SOURCES / f"frames.{stage}"]
        subprocess.run(command, cwd=folder, check=True, capture_output=True)
    for kind in (["-o", "frames"], ["-shared", "-fPIC", "-o", "frames.so"]):
        command = ["gcc", "-I.", SOURCES / "frames.c", *kind, "-pthread", "-lvulkan", "-lX11"]
        subprocess.run(command, cwd=folder, check=True)
    return folder / "frames"


@contextlib.contextmanager
def virtual_display(size):
    command = ["Xvfb", "-displayfd", "1", "-screen", "0", f"{size}x24", "-noreset"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            yield f":{server.stdout.readline().strip()}"
        finally:
            server.terminate()


def read_png(path):
    return np.array(Image.open(path))[..., :3]


def share_alike(one, other):
    """Of pixels, within 3/255."""
    return (np.abs(one.astype(int) - other).max(axis=-1) <= 3).mean()
