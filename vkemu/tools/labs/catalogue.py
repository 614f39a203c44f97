"""Finds labs: the built-in ones by name, and users' copies by their folders."""

import ast
import importlib
import importlib.util
import itertools
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from types import ModuleType

from vkemu.errors import Error, InputError, ValidationError
from vkemu.files import make_folder, read_text, write_whole
from vkemu.tools.labs.bench import Bench
from vkemu.tools.labs.findings import Findings, Published
from vkemu.tools.tracebacks import failing_line

AREAS = {
    "Synchronisation": "barriers submission layouts tiler-overlap async-compute frames-in-flight preemption",
    "Bandwidth": "load-store subpasses msaa compression early-z",
    "Moving a cost": "bindless gpu-driven mesh-shading shading-rate shader-cache",
    "Memory": "transfers copy-overlap oversubscription",
    "Shader core": "coalescing transpose matmul occupancy divergence ray-coherence",
}
PROGRAM = "__init__.py"
_copies = itertools.count()


def folder_of(name: str) -> Path:
    return Path(__file__).with_name(name.replace("-", "_"))


def names() -> list[str]:
    return [name for area in AREAS.values() for name in area.split() if (folder_of(name) / PROGRAM).exists()]


def description_of(folder: Path) -> str:
    """Its program's docstring. Reading it imports nothing."""
    return ast.get_docstring(ast.parse(read_text(folder / PROGRAM))) or folder.name


def question_of(folder: Path) -> str:
    return description_of(folder).splitlines()[0]


class Lab:
    """Its package may have `GPUS`, the profiles to run on unless the user names one, and a module `published`."""

    def __init__(self, name: str) -> None:
        self.name, self.is_built_in = name, name in names()
        if self.is_built_in:
            self.folder = folder_of(name)
        else:
            self.folder = Path(name).parent if name.endswith(PROGRAM) else Path(name)
        if not (self.folder / PROGRAM).is_file():
            raise InputError(
                f"there is no lab named {name!r}, and no folder with one. The labs are: {', '.join(names())}."
            )

    def copy(self, destination: Path) -> None:
        sources = sorted(
            (each for each in self.folder.iterdir() if each.is_file()), key=lambda path: path.suffix == ".spv"
        )
        sources = [each for each in sources if each.name != "published.py"]
        if taken := [each.name for each in sources if (destination / each.name).exists()]:
            raise InputError(f"{destination} already has {taken[0]}. Choose another folder.")
        make_folder(destination, may_exist=True)
        for each in sources:  # The SPIR-V goes last, so that it is newer than its GLSL.
            write_whole(destination / each.name, each.read_bytes())

    def own_gpus(self) -> Sequence[str]:
        from vkemu.hw.spec.profile import profile_names

        with self._blaming_the_copy():
            return list(getattr(self._load(), "GPUS", profile_names()))

    def run(self, bench: Bench) -> Findings:
        """With no `gpus`, the bench gets the lab's own."""
        from vkemu.hw.spec.profile import load_profile, profile_names

        with self._blaming_the_copy():
            module = self._load()
            bench.gpus = bench.gpus or getattr(module, "GPUS", profile_names())
            for gpu in bench.gpus:
                load_profile(gpu, bench.options.settings)
            findings = module.run(bench)
            if not isinstance(findings, Findings):
                raise InputError(f"{self.folder / PROGRAM}: `run` must return Findings")
            return findings

    @contextmanager
    def _blaming_the_copy(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            if not self.is_built_in and isinstance(error, ValidationError):
                error.args = (f"{self._place_of(error)}: {error}",)
            if self.is_built_in or isinstance(error, Error | MemoryError):
                raise
            raise InputError(f"{self._place_of(error)}: {type(error).__name__}: {error}") from None

    def published(self, findings: Findings) -> Sequence[Published]:
        """For findings on its own GPUs, with no settings."""
        if not (self.is_built_in and (self.folder / "published.py").exists()):
            return []
        return list(importlib.import_module(f"{__package__}.{self.folder.name}.published").figures(findings))

    def _load(self) -> ModuleType:
        if self.is_built_in:
            return importlib.import_module(f"{__package__}.{self.folder.name}")
        from vkemu.tools.glsl import build_stale_shaders

        build_stale_shaders(self.folder)
        spec = importlib.util.spec_from_file_location(f"copied_lab_{next(_copies)}", self.folder / PROGRAM)
        assert spec and spec.loader
        sys.modules[spec.name] = module = importlib.util.module_from_spec(spec)
        spec.loader.exec_module(module)
        return module

    def _place_of(self, error: Exception) -> str:
        line = failing_line(error, lambda file: file.resolve().is_relative_to(self.folder.resolve()))
        return f"{line.file}:{line.number}" if line else str(self.folder)
