import gc
import hashlib
import logging
import os
import shutil
import signal
from pathlib import Path

import pytest

import vkemu as vk
from tests import oracle
from tests.advising import Desk
from tests.studio import PROFILES, open_studio
from vkemu import rhi
from vkemu.tools.glsl import compile_glsl


def pytest_addoption(parser):
    parser.addoption("--no-skips", action="store_true", help="count a skipped test as a failure")


def pytest_collection_finish():
    """Or every full collection would walk all the tests and modules."""
    gc.collect()
    gc.freeze()


def pytest_sessionfinish(session):
    reporter = session.config.pluginmanager.get_plugin("terminalreporter")
    if session.config.getoption("--no-skips") and reporter.stats.get("skipped"):
        reporter.write_line("\nA test was skipped, which --no-skips forbids.")
        session.exitstatus = pytest.ExitCode.TESTS_FAILED


@pytest.fixture(autouse=True)
def no_progress_lines(monkeypatch):
    """Whether anything is compiled depends on the cache, and so on which tests ran before."""
    progress = logging.getLogger("vkemu.compile")
    monkeypatch.setattr(progress, "disabled", True)
    monkeypatch.setattr(progress, "handlers", [])


def need_program(program, package):
    if not shutil.which(program):
        pytest.skip(f"needs {program} (Debian: {package})")


@pytest.fixture(scope="session")
def glsl(tmp_path_factory):
    """Compiles GLSL text for a stage such as "frag", and gives the path of the SPIR-V."""
    need_program("glslangValidator", "glslang-tools")
    folder = tmp_path_factory.mktemp("glsl")

    def build(stage, text):
        source = folder / f"{hashlib.sha256(text.encode()).hexdigest()[:16]}.{stage}"
        binary = Path(f"{source}.spv")
        if not binary.exists():
            has_rays = "GL_EXT_ray_" in text
            source.write_text(f"#version {460 if has_rays else 450}\n{text}")
            binary.write_bytes(compile_glsl(source, "spv1.5" if stage == "comp" or has_rays else "spv1.0"))
        return binary

    return build


@pytest.fixture
def newest(glsl, tmp_path):
    """Like `glsl`, but for SPIR-V 1.6."""

    def build(stage, text):
        (path := tmp_path / f"shader.{stage}").write_text(f"#version 460\n{text}")
        return compile_glsl(path, "spv1.6")

    return build


@pytest.fixture(scope="session")
def llvmpipe():
    try:
        oracle.context()
    except Exception as error:
        pytest.skip(f"needs llvmpipe through EGL (Debian: libgl1-mesa-dri libegl1 libegl-dev libgl-dev): {error}")
    return oracle.Renderer()


@pytest.fixture
def device():
    with vk.Device() as created:
        yield created


@pytest.fixture
def renderer(device):
    return rhi.Renderer(device)


@pytest.fixture(params=PROFILES)
def studio(request, glsl):
    with open_studio(glsl, request.param) as created:
        yield created


@pytest.fixture
def desk(glsl):
    with vk.Device(timed=True, hazards="raise") as created:
        yield Desk(created, glsl)


@pytest.fixture
def without_display():
    return {key: value for key, value in os.environ.items() if key not in ("DISPLAY", "WAYLAND_DISPLAY")}


@pytest.fixture
def default_ctrl_c():
    """A process that was started in the background ignores SIGINT."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    assert signal.signal(signal.SIGINT, before) is signal.default_int_handler
