"""From LLVM IR to an address that can be called.

Every kernel and routine takes 64-bit integers, returns one, and needs nothing from Python or numba
at run time. So a warm start loads object files and never imports numba.
"""

import hashlib
import os
import re
import threading
import zlib
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cache

import llvmlite
import llvmlite.binding as llvm

from vkemu import disk_cache as disk
from vkemu.errors import Error, InputError
from vkemu.progress import COMPILE_LOG

ENTRY = "entry"  # What a generator calls the one function that it wants to export.

# With AVX-512VL, LLVM 22.1 folds `vpmov*2m` and `kmov` into a `vmovmsk*`, which may then read the wrong register or
# leave a mask unset (llvm-project 191304 and 198197). Code that has one is compiled again without that extension.
_MOVE_MASK = re.compile(
    rb"(?:\xc5|\xc4[\x01\x21\x41\x61\x81\xa1\xc1\xe1])[\x78\x79\x7c\x7d\xf8\xf9\xfc\xfd]"  # Either VEX prefix,
    rb"[\x50\xd7][\xc0-\xff]"  # an opcode, and two registers.
)

_PATIENCE_SECONDS = 60  # With another process that is compiling the same code. It may have been suspended.
_lock = threading.RLock()
_addresses: dict[bytes, int] = {}


@dataclass(frozen=True)
class Machine:
    triple: str
    cpu: str = ""
    features: str = ""


@dataclass(frozen=True)
class Recipe:
    """How to get one function, and all that its code depends on."""

    title: str
    module: str  # Whose source, with its imports, decides the code.
    state: bytes
    generate: Callable[[], str]
    suits_any_cpu: bool = False  # Then its IR is cached too, for the other machines that share the cache.

    def key(self, target: object) -> bytes:
        versions = disk.source_digest(self.module) + disk.source_digest(__name__), llvmlite.__version__
        return hashlib.sha256(repr((self.title, self.state, versions, target)).encode()).digest()

    def ir(self) -> str:
        if not self.suits_any_cpu:
            return self.generate()
        folder, key = disk.cache_folder() / "units", self.key(llvm.get_process_triple())
        if (packed := disk.read(folder, key)) is None:
            disk.write(folder, key, packed := zlib.compress(self.generate().encode()))
        return zlib.decompress(packed).decode()


@cache
def host() -> Machine:
    """VKEMU_CPU names a lesser one to compile for, so that the code of other machines can be run on this one."""
    try:
        features = llvm.get_host_cpu_features().flatten()
    except RuntimeError:  # Not every system reports them; the CPU's name then implies them.
        features = ""
    triple, name = llvm.get_process_triple(), os.environ.get("VKEMU_CPU")
    if name == "generic":
        return Machine(triple, "x86-64" if triple.startswith("x86") else "generic")
    if name == "avx2" and "+avx2" in features:
        return Machine(triple, "x86-64-v3", "+avx2")
    if name:
        raise InputError(f"VKEMU_CPU is {name!r}. It can be generic, or avx2 on a processor that has that.")
    cpu = llvm.get_host_cpu_name()
    if cpu == "znver3" and "+avx2" in features:  # LLVM would gather lane by lane, which takes longer there.
        features += ",+fast-gather"
    return Machine(triple, cpu, features)


def load(recipe: Recipe) -> int:
    """The function's address, from this process, from the disk, or by compiling it."""
    with _lock:
        key = recipe.key(host())
        if key not in _addresses:
            symbol = f"vkemu_{key.hex()[:32]}"
            folder = disk.cache_folder() / "code"
            if (code := disk.read(folder, key)) is None:
                with disk.claim("compiling", key, _PATIENCE_SECONDS):
                    if (code := disk.read(folder, key)) is None:
                        COMPILE_LOG.info("compiling %s", recipe.title)
                        code = compile_object(recipe.ir(), host(), symbol)
                        disk.write(folder, key, code)
            engine = _engine()
            engine.add_object_file(llvm.ObjectFileRef.from_data(code))
            engine.finalize_object()
            _addresses[key] = engine.get_function_address(symbol)
        return _addresses[key]


def compile_object(ir: str, machine: Machine, symbol: str = ENTRY) -> bytes:
    with _lock:
        code = bytes(_target_machine(machine).emit_object(optimise(ir, machine, symbol)))
        if "+avx512vl" in machine.features and _MOVE_MASK.search(code):
            return compile_object(
                ir, replace(machine, features=machine.features.replace("+avx512vl", "-avx512vl")), symbol
            )
        return code


def assembly(ir: str, machine: Machine) -> str:
    """What `compile_object` would emit, as text."""
    with _lock:
        return str(_target_machine(machine).emit_assembly(optimise(ir, machine)))


def optimise(ir: str, machine: Machine, symbol: str = ENTRY) -> llvm.ModuleRef:
    target = _target_machine(machine)
    module = llvm.parse_assembly(ir)
    module.triple, module.data_layout = target.triple, str(target.target_data)
    for definition in (*module.functions, *module.global_variables):
        if not definition.is_declaration and definition.name != ENTRY and not definition.name.startswith("llvm."):
            definition.linkage = llvm.Linkage.internal
    module.get_function(ENTRY).name = symbol
    module.verify()

    # Generators emit vector code that is already in shape; the full -O2 would triple the compile time.
    passes = llvm.create_new_module_pass_manager()
    passes.add_always_inliner_pass()
    passes.add_global_dead_code_eliminate_pass()
    passes.add_sroa_pass()
    passes.add_simplify_cfg_pass()
    passes.add_instruction_combine_pass()
    passes.add_aggressive_dce_pass()
    passes.add_simplify_cfg_pass()
    passes.add_strip_dead_prototype_pass()
    passes.run(module, llvm.create_pass_builder(target, llvm.create_pipeline_tuning_options(speed_level=1)))

    needed = [each.name for each in module.functions if each.is_declaration and not each.name.startswith("llvm.")]
    if needed:
        raise Error(f"generated code calls {needed[0]}, which a warm start would lack. Unset numba's debug variables.")
    return module


@cache
def _target_machine(machine: Machine) -> llvm.TargetMachine:
    return _create_target_machine(machine)


def _create_target_machine(machine: Machine) -> llvm.TargetMachine:
    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()
    relocation = "static" if machine.triple.startswith("x86") else "default"  # As MCJIT expects.
    return llvm.Target.from_triple(machine.triple).create_target_machine(
        cpu=machine.cpu, features=machine.features, opt=2, reloc=relocation, codemodel="jitdefault", jit=True
    )


@cache
def _engine() -> llvm.ExecutionEngine:
    return llvm.create_mcjit_compiler(llvm.parse_assembly(""), _create_target_machine(host()))
