"""Compiles a shader with every check that the compiler's result allows."""

from vkemu.hw.spec.binary import Stage
from vkemu.hw.spec.profile import load_profile
from vkemu.umd.compiler.assembly import assemble, disassemble
from vkemu.umd.compiler.driver import compile_shader
from vkemu.umd.compiler.ir import Shader
from vkemu.umd.compiler.printer import format_shader
from vkemu.umd.compiler.spirv.entry_point import translate
from vkemu.umd.compiler.spirv.module import Module
from vkemu.umd.compiler.validate import faults
from vkemu.umd.descriptors import inferred_placements

PROFILE = load_profile("desktop")


def compile_checked(binary, stage=Stage.FRAGMENT, profile=PROFILE, optimise=True):
    """Validates the IR after each pass, and checks the result's waits and its way through assembly."""

    def check(name, shader):
        assert not (isinstance(shader, Shader) and faults(shader)), f"after {name}:\n{format_shader(shader)}"

    shader = translate(Module(binary), stage, "main")
    compiled = compile_shader(
        shader, inferred_placements(shader.interface.resources), profile, optimise=optimise, after_pass=check
    )
    assert early_uses(compiled.program) == []
    assert assemble(disassemble(compiled)).program.encode() == compiled.program.encode()
    return compiled


def early_uses(program):
    """The instructions that touch a register while a load may still be filling it, or that leave one behind."""
    queues, found, targets = {"memory": [], "shared": []}, [], {each.target for each in program.instructions}
    for index, each in enumerate(program.instructions):
        filling = {register for queue in queues.values() for load in queue for register in load}
        if filling & {*each.sources, *each.destinations} or (
            filling and (index in targets or each.opcode.pipe.name == "BRANCH")
        ):
            found.append(index)
        if each.opcode.name == "wait":
            kind, left = str(each).split()[1].split(":")
            queues[kind] = queues[kind][len(queues[kind]) - int(left) :]
        elif each.destinations and (kind := each.opcode.pipe.value.replace("texture", "memory")) in queues:
            queues[kind].append(each.destinations)
    return found
