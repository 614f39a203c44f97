"""The two files by which the Vulkan loader finds vkemu: the shim, and a manifest. They are made on first use."""

import hashlib
import importlib.util
import json
import os
import platform
import sys
import sysconfig
from pathlib import Path

from vkemu.disk_cache import cache_folder, source_digest
from vkemu.errors import InputError, UnsupportedError
from vkemu.files import write_whole
from vkemu.icd.shim import code, linker

API_VERSION = (1, 3, 0)
VARIABLES = ("VK_DRIVER_FILES", "VK_ICD_FILENAMES")  # Loaders before 1.3.207 know only the second.
_DEPENDENCIES = ("numpy", "numba", "llvmlite", "platformdirs")
_DIGEST_BYTES = 32

# The shim runs this, in a namespace of its own, in whichever Python the process has.
_BOOTSTRAP = """
import os, sys
try:
    if sys.version_info[:2] != {version}:
        raise ImportError("it is installed for Python {version[0]}.{version[1]}, and this program has another")
    if {root!a} not in sys.path:
        sys.path.insert(0, {root!a})
    sys.path += [each for each in {folders!a} if each not in sys.path]
    from vkemu.icd.floats import UsualFloats
    with UsualFloats():
        from vkemu.icd.process import attach
        attach(table)
except BaseException as error:
    os.write(2, ("vkemu: cannot start the Vulkan driver: " + ascii(error) + "\\n").encode())
"""


def manifest_path() -> Path:
    """The manifest for this Python and this copy of vkemu."""
    if sys.platform != "linux" or platform.machine() not in ("x86_64", "aarch64") or sys.maxsize < 1 << 32:
        raise UnsupportedError("Vulkan programs on hosts other than x86-64 and AArch64 Linux")
    host = this_host()
    key = hashlib.sha256(repr((host, platform.machine())).encode() + source_digest(__name__)).hexdigest()[:16]
    folder = cache_folder().absolute() / "icd" / key
    library, manifest = folder / "libvulkan_vkemu.so", folder / "vkemu_icd.json"
    description = {"library_path": f"./{library.name}", "api_version": ".".join(map(str, API_VERSION))}
    text = json.dumps({"file_format_version": "1.0.0", "ICD": description}, indent=2).encode()
    shim = _read(library)
    if _read(manifest) != text or shim[-_DIGEST_BYTES:] != hashlib.sha256(shim[:-_DIGEST_BYTES]).digest():
        try:
            folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise InputError(f"cannot make {folder}: {error.strerror}. Set VKEMU_CACHE to another folder.") from None
        shim = build_shim(host, platform.machine())
        write_whole(library, shim + hashlib.sha256(shim).digest())  # A damaged library would crash the program.
        write_whole(manifest, text)
    return manifest


def environment() -> dict[str, str]:
    """The variables that make vkemu a program's only driver."""
    return dict.fromkeys(VARIABLES, str(manifest_path()))


def this_host() -> code.Host:
    folders = sorted({_folder_of(name) for name in _DEPENDENCIES})
    script = _BOOTSTRAP.format(version=sys.version_info[:2], root=_folder_of("vkemu"), folders=folders)
    bootstrap = f"exec({script!a}, {{'table': ".replace("%", "%%") + "%zu})"
    library = _libpython()
    complaint = (
        f"vkemu: cannot load {library}. A program that is not written in Python needs vkemu installed in a Python "
        "that has a shared library: one from your distribution (with its libpython3 package), or one configured with "
        "--enable-shared."
    )
    return code.Host(os.fsencode(library), os.fsencode(sys.executable), bootstrap.encode(), os.fsencode(complaint))


def build_shim(host: code.Host, machine: str) -> bytes:
    from llvmlite import binding as llvm

    llvm.initialize_all_targets()
    llvm.initialize_all_asmprinters()
    target = llvm.Target.from_triple(f"{machine}-unknown-linux-gnu")
    compiler = target.create_target_machine(opt=1, reloc="pic", codemodel="small")
    module = llvm.parse_assembly(code.shim_ir(host), llvm.create_context())
    return linker.link(compiler.emit_object(module), code.EXPORTS, code.LIBRARIES)


def _libpython() -> Path:
    """A Python that is linked statically may have the shared library beside it all the same."""
    name = f"libpython{sysconfig.get_config_var('LDVERSION')}.so.1.0"
    folders = (sysconfig.get_config_var("LIBDIR") or "", Path(sys.base_prefix, "lib"))
    return next(filter(Path.is_file, (Path(each, name) for each in folders)), Path(name))


def _folder_of(package: str) -> str:
    spec = importlib.util.find_spec(package)
    if not spec or not spec.origin:
        raise InputError(f"the package {package} is missing. Install vkemu again.")
    return str(Path(spec.origin).resolve().parents[1])


def _read(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError:
        return b""
