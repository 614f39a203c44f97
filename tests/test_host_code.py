"""The code cache, and generated code for hosts other than this one."""

import ctypes
import os
import re
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import vkemu as vk
from tests.commands import run_cli
from vkemu import demos, disk_cache, rhi
from vkemu.hw.jit import loader
from vkemu.hw.library import fixed_recipes, library, routine_recipe
from vkemu.hw.records.common import RoutineKind
from vkemu.hw.records.draws import LateKey, ResolveKey, ScanKey, SpreadKey
from vkemu.hw.records.rays import TraversalKey
from vkemu.hw.records.shader_core import BlockFamily, DecoderKey
from vkemu.hw.spec.formats import TexelFormat
from vkemu.hw.spec.packet import Header
from vkemu.hw.spec.state import Resolve
from vkemu.hw.spec.transfer_packets import BlitImage
from vkemu.umd.compiler.assembly import assemble

MACHINES = {
    "Apple silicon": (loader.Machine("arm64-apple-darwin23", "apple-m1"), b"\xcf\xfa\xed\xfe\x0c\x00\x00\x01"),
    "Linux on AArch64": (loader.Machine("aarch64-unknown-linux-gnu", "generic"), b"\x7fELF"),
    "Linux with AVX-512": (loader.Machine("x86_64-unknown-linux-gnu", "icelake-server", "+avx2,+avx512f"), b"\x7fELF"),
    # llvmlite asks for ELF on Windows.
    "Windows with AVX2": (loader.Machine("x86_64-pc-windows-msvc-elf", "haswell", "+avx2"), b"\x7fELF"),
    "Windows with SSE2": (loader.Machine("x86_64-pc-windows-msvc", "x86-64"), b"\x64\x86"),
    "Windows on AArch64": (loader.Machine("aarch64-pc-windows-msvc", "generic"), b"\x64\xaa"),
}
# All that generated code may need from the process. Every C runtime has these.
C_LIBRARY = {"memcpy", "memmove", "memset", "bzero", "chkstk"}
C_LIBRARY |= {name + kind for name in ("fma", "floor", "ceil", "trunc", "rint") for kind in ("", "f")}


@pytest.fixture(scope="module")
def recipes():
    """Every unit, and two routines of each kind: the default demo's, and the kinds that it lacks."""
    with rhi.Renderer() as renderer:
        demos.create("knot", renderer, (32, 32)).render(0)
    tests = ScanKey.decode(next(key for kind, key in library().routines if kind is RoutineKind.SCAN)).tests
    keys = [
        *library().routines,
        (RoutineKind.LATE_TESTS, LateKey(samples=4, exports_depth=1, tests=tests).encode()),
        (RoutineKind.RESOLVE, ResolveKey(format=TexelFormat.R8G8B8A8_SRGB, samples=4, mode=Resolve.AVERAGE).encode()),
        (
            RoutineKind.INTERPOLATE_COARSE,
            next(key for kind, key in library().routines if kind is RoutineKind.INTERPOLATE),
        ),
        (RoutineKind.SPREAD, SpreadKey(outputs=1, exports_depth=1).encode()),
        (RoutineKind.BLOCK_DECODER, DecoderKey(family=BlockFamily.BC7).encode()),
        (RoutineKind.BLITTER, Header(opcode=BlitImage.OPCODE).encode()),
        (RoutineKind.TRAVERSAL, TraversalKey(is_timed=0).encode()),
        (RoutineKind.TIMED_SHADER, next(key for kind, key in library().routines if kind is RoutineKind.SHADER)),
    ]
    chosen = [
        key
        for kind in RoutineKind
        for key in sorted((key for key in keys if key[0] is kind), key=lambda key: -len(key[1]))[:2]
    ]
    assert {kind for kind, _ in chosen} == set(RoutineKind)
    with_data = assemble(".constants 7\nlane_index v0\nload_constant v0, v0, word\nstore_shared v0, v0, word\nend")
    chosen.append((RoutineKind.SHADER, with_data.program.encode()))
    return [*fixed_recipes().values(), *(routine_recipe(*key) for key in chosen)]


@pytest.mark.parametrize("name", MACHINES)
def test_generated_code_compiles_for_other_hosts(recipes, name, monkeypatch):
    machine, magic = MACHINES[name]
    monkeypatch.setattr(loader, "host", lambda: machine)
    generated = [recipe.ir() for recipe in recipes]
    for ir in generated:
        assert "llvm.x86" not in ir or "avx2" in machine.features
        assert not re.search(r"\b(fast|contract|reassoc|afn)\b", ir)
        text = loader.assembly(ir, machine)
        for symbol in re.findall(r"\t(?:bl|callq|movabsq)\t\$?_*([a-z][\w.]*+)(?!@)", text):
            assert symbol in C_LIBRARY or f"\n{symbol}:" in text  # Its own data needs nothing from outside.
    for ir in generated[::5]:
        assert loader.compile_object(ir, machine).startswith((magic, b"\x7fELF") if "Windows" in name else magic)


@pytest.fixture(scope="module")
def warm_cache(tmp_path_factory):
    """A first run, into a folder of its own."""
    folder = tmp_path_factory.mktemp("cold")
    first = run_cli(
        "demo", "triangle", "-o", folder / "first.png", env=os.environ | {"VKEMU_CACHE": str(folder / "cache")}
    )
    assert (
        first.returncode == 0
        and "compiling the hardware's" in first.stderr
        and "compiling a fragment shader" in first.stderr
    )
    return folder


def rerun(warm_cache, folder, **environment):
    """Run again with the cache in `folder`, check the picture, and return how many things were compiled."""
    result = run_cli(
        "demo",
        "triangle",
        "-o",
        folder / "again.png",
        cwd=folder,
        env=os.environ | {"VKEMU_CACHE": str(folder / "cache"), **environment},
    )
    assert result.returncode == 0, result.stderr
    assert (folder / "again.png").read_bytes() == (warm_cache / "first.png").read_bytes()
    return result.stderr.count("compiling")


def test_a_warm_start_compiles_nothing_and_needs_no_numba(warm_cache, tmp_path):
    shutil.copytree(warm_cache / "cache", tmp_path / "cache")
    (tmp_path / "numba.py").write_text("raise ImportError")
    assert rerun(warm_cache, tmp_path) == 0


def test_entries_are_as_readable_as_any_new_file(warm_cache):
    modes = {path.stat().st_mode for path in (warm_cache / "cache" / "code").iterdir()}
    assert modes == {(warm_cache / "first.png").stat().st_mode}


def test_damaged_entries_are_rebuilt(warm_cache, tmp_path):
    shutil.copytree(warm_cache / "cache", tmp_path / "cache")
    empty, cut, flipped, swapped, *others = sorted(
        (tmp_path / "cache" / "code").iterdir(), key=lambda path: path.stat().st_size
    )
    empty.write_bytes(b"")
    cut.write_bytes(cut.read_bytes()[:200])
    flipped.write_bytes(flipped.read_bytes()[:99] + b"\xcc" * 40 + flipped.read_bytes()[139:])
    swapped.write_bytes(others[0].read_bytes())
    assert [rerun(warm_cache, tmp_path) for _ in range(2)] == [4, 0]


def test_a_changed_source_recompiles_only_what_depends_on_it(warm_cache, tmp_path):
    shutil.copytree(warm_cache / "cache", tmp_path / "cache")
    shutil.copytree(Path(vk.__file__).parent, tmp_path / "vkemu")
    with (tmp_path / "vkemu/hw/raster/depth.py").open("a") as source:  # The scan and interpolate routines import it.
        source.write("# An edit.\n")
    assert rerun(warm_cache, tmp_path) == 2


def test_a_cache_that_cannot_be_written_is_no_error(tmp_path, monkeypatch):
    """Permissions do not stop root, so a file stands where the folder should be, and then the rename is refused."""
    (tmp_path / "file").write_text("")
    disk_cache.write(tmp_path / "file" / "code", b"key", b"code")
    assert disk_cache.read(tmp_path / "file" / "code", b"key") is None

    def refuse(*_):
        raise PermissionError

    monkeypatch.setattr(os, "replace", refuse)
    disk_cache.write(tmp_path / "code", b"key", b"code")
    assert list((tmp_path / "code").iterdir()) == []


def test_a_partly_filled_read_only_cache_still_renders(warm_cache, tmp_path):
    shutil.copytree(warm_cache / "cache", tmp_path / "cache")
    entry = min((tmp_path / "cache" / "code").iterdir(), key=lambda path: path.stat().st_size)
    entry.unlink()
    entry.mkdir()  # Nobody can write a file there now.
    assert [rerun(warm_cache, tmp_path) for _ in range(2)] == [1, 1]


def test_a_mask_that_llvm_would_take_from_the_wrong_register_is_compiled_another_way():
    """Twenty vectors are live at once, so some are in registers that `vpmovmskb` cannot name."""
    spread = ", ".join(f"i32 {lane // 4}" for lane in range(32))
    loads = "%pN = getelementptr <8 x i32>, ptr %data, i64 N\n%vN = load volatile <8 x i32>, ptr %pN, align 4"
    masks = (
        "%sN = icmp eq <8 x i32> %vN, zeroinitializer\n"
        f"%wN = shufflevector <8 x i1> %sN, <8 x i1> poison, <32 x i32> <{spread}>\n"
        "%mN = bitcast <32 x i1> %wN to i32\n"
        "%xN = xor i32 %mN, 1\nstore volatile i32 %xN, ptr %pN\n"
    )
    stores = "store volatile <8 x i32> %vN, ptr %data, align 4"
    body = "\n".join(text.replace("N", str(number)) for text in (loads, masks, stores) for number in range(20))
    ir = f"define void @{loader.ENTRY}(ptr %data) {{\n{body}\nret void }}"
    machine = loader.Machine("x86_64-unknown-linux-gnu", "icelake-server", "+avx512vl")
    assert re.search(r"vpmovmskb\t%ymm(1[6-9]|[23]\d)", loader.assembly(ir, machine)), "LLVM needs no way round now"
    assert loader.compile_object(ir, machine) == loader.compile_object(ir, replace(machine, features="-avx512vl"))

    data = np.random.default_rng(1).integers(0, 2, (20, 8), np.int32)
    expected = np.packbits(np.repeat(data[1:] == 0, 4, axis=1), axis=1, bitorder="little")
    address = loader.load(loader.Recipe("masks", "vkemu.errors", ir.encode(), lambda: ir))
    ctypes.CFUNCTYPE(None, ctypes.c_void_p)(address)(data.ctypes.data)
    assert np.array_equal((data[1:, :1] ^ 1).view(np.uint8), expected)
