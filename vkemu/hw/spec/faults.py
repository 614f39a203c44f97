"""An engine's FAULT registers, in words."""

from collections.abc import Callable
from typing import NamedTuple, Self

from vkemu.hw.spec.registers import Client, FaultKind, Register
from vkemu.hw.spec.shader_stages import MAX_MESH_GROUP_COUNT, MAX_MESH_GROUPS

_EXPLANATIONS = {
    FaultKind.DIVERGENT_BARRIER: "only some of a workgroup's invocations came to a barrier",
    FaultKind.ILLEGAL_DESCRIPTOR: "it is unwritten, past the end of its array, or of the wrong kind for the shader",
    FaultKind.ILLEGAL_GEOMETRY: "an index is past the last vertex, or an update's geometry is unlike its source's",
    FaultKind.LACK_OF_ROOM: "the acceleration structure, or its scratch, needs more bytes than it was given",
    FaultKind.ILLEGAL_STRUCTURE: "the acceleration structure is unbuilt, damaged, stale, or of the wrong level",
    FaultKind.ILLEGAL_RECORD: "the record is past its shader binding table's end, or its group belongs in another",
    FaultKind.RECURSION_TOO_DEEP: "a shader traced a ray deeper than the pipeline's max_recursion_depth",
    FaultKind.STACK_OVERFLOW: "shaders called one another deeper than the pipeline's stack size allows",
    FaultKind.EXCESS_OUTPUT: "a geometry or mesh shader made more than it declares, or indexed a vertex that it lacks",
    FaultKind.EXCESS_WORKGROUPS: f"a draw or a task shader asked for over {MAX_MESH_GROUP_COUNT} workgroups in a "
    f"dimension, or over {MAX_MESH_GROUPS} in all",
}


class Fault(NamedTuple):
    kind: FaultKind
    client: Client
    address: int
    command: int

    @classmethod
    def read(cls, read_register: Callable[[Register, int], int], engine: int) -> Self:
        registers = Register.FAULT_KIND, Register.FAULT_CLIENT, Register.FAULT_ADDRESS, Register.FAULT_COMMAND
        kind, client, address, command = (read_register(each, engine) for each in registers)
        return cls(FaultKind(kind), Client(client), address, command)

    def describe(self, instruction_budget: int, name: object, place: Callable[[int], str] | None = None) -> str:
        """`name` is the command's, if it has one, and `place` says what is at an address."""
        kind, address = self.kind, self.address
        what = f"{kind.name} in the {self.client.name}".lower().replace("_", " ")
        if kind is FaultKind.HANG:
            what += f": a wave ran more than {instruction_budget} instructions"
        elif address or "PAGE" in kind.name or kind in (FaultKind.ILLEGAL_DESCRIPTOR, FaultKind.ILLEGAL_SHADER):
            what += f" at address {address % (1 << 64):#x}" + (f" ({place(address)})" if place else "")
        if kind in _EXPLANATIONS:
            what += f": {_EXPLANATIONS[kind]}"
        return f"device lost: {what}, in command #{self.command}" + (f" ({name})" if name else "")
