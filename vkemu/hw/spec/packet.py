"""What every packet has."""

from typing import Any, ClassVar

from vkemu.hw.spec.layout import U16, U32, Struct

PACKETS: dict[int, type["Packet"]] = {}
FIRST_USER_OPCODE = 0x10  # Lower opcodes are privileged: only the kernel's rings and paging buffers can have them.
FIRST_TRANSFER_OPCODE = 0x40


class Header(Struct):
    opcode: U16 = 0
    size: U16 = 0  # Of the whole packet, in bytes.
    command: U32 = 0  # Which recorded command this packet belongs to. The hardware only reports it.


class Packet(Header):
    OPCODE: ClassVar[int]

    def __init_subclass__(cls, opcode: int) -> None:
        super().__init_subclass__()
        if PACKETS.setdefault(opcode, cls) is not cls:
            raise TypeError(f"{cls.__name__} reuses the opcode of {PACKETS[opcode].__name__}")
        cls.OPCODE = opcode

    def __init__(self, **values: Any) -> None:
        values["opcode"], values["size"] = self.OPCODE, self.SIZE
        Struct.__init__(self, **values)

    def describe(self, *, omit: tuple[str, ...] = tuple(Header.FIELDS)) -> str:
        return super().describe(omit=omit)
