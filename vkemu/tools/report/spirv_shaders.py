"""Finds the SPIR-V and the source lines behind the binaries of some pipelines."""

from collections.abc import Collection, Iterable

from vkemu.api.pipeline import Origin, Pipeline
from vkemu.errors import InputError
from vkemu.hw.spec.binary import Program
from vkemu.tools.glsl import disassemble_spirv
from vkemu.tools.report.frame import SourceText
from vkemu.umd.compiler.driver import compile_shader
from vkemu.umd.compiler.spirv.entry_point import translate
from vkemu.umd.compiler.spirv.module import Module, Op, split
from vkemu.umd.shaders import CompilerSettings

_OF_THE_SOURCE = "Source", "SourceContinued", "Line", "NoLine"


def sources_of(pipelines: Iterable[Pipeline], binaries: Collection[bytes]) -> dict[bytes, SourceText]:
    found: dict[bytes, SourceText] = {}
    for pipeline in pipelines:
        settings = pipeline.device._driver.compiler
        for binary, origin in pipeline._origins.items():
            if binary in found:
                found[binary] = found[binary]._replace(pipelines=[*found[binary].pipelines, str(pipeline.label)])
            elif binary in binaries:
                costs = pipeline._statistics(Program.decode(binary))
                text = SourceText(origin.label, [str(pipeline.label)], "", {}, (), costs)
                found[binary] = _with_spirv(text, origin, binary, settings) if origin.spirv else text
    return found


def _with_spirv(text: SourceText, origin: Origin, binary: bytes, settings: CompilerSettings) -> SourceText:
    """The pipeline cache keeps no source lines, so this compiles the shader again."""
    module = Module(origin.spirv)
    text = text._replace(spirv=_listing(origin.spirv), files=module.sources.files())
    if text.files:
        shader = translate(module, origin.stage, origin.entry, origin.specialization)
        compiled = compile_shader(shader, origin.placements, settings.profile, optimise=settings.optimise)
        if compiled.program.encode() == binary:
            text = text._replace(places=[each and (each.file, each.number) for each in compiled.lines])
    return text


def _listing(spirv: bytes) -> str:
    """Without `spirv-dis`, operands are plain numbers: the compiler's grammar does not say which are ids."""
    try:
        return disassemble_spirv(spirv)
    except InputError:
        return "\n".join(_plain_line(op) for op in split(spirv) if op.name not in _OF_THE_SOURCE)


def _plain_line(op: Op) -> str:
    result = f"%{op.result} =" if op.result else ""
    result_type = f" %{op.type}" if op.type else ""
    return f"{result:>8} Op{op.name}{result_type} {' '.join(map(str, op.operands))}"
