"""How an entry point uses its variables, found before translation so that each can get the right storage."""

from collections.abc import Iterator

from vkemu.umd.compiler.spirv.module import EntryPoint, Module, Op

MAX_CALL_DEPTH = 64
_CHAINS = ("AccessChain", "InBoundsAccessChain", "CopyObject")
# The operands that may be pointers, for the instructions that also have literals, which could be taken for ids.
_POINTER_OPERANDS = {
    "Load": slice(1),
    "Store": slice(2),
    "CopyMemory": slice(2),
    "ArrayLength": slice(1),
    "ExtInst": slice(2, None),
}
_TAKES_POINTERS = (
    "Atomic",
    "Ptr",
    "InBoundsPtr",
    "FunctionCall",
    "Select",
    "Phi",
    "ReturnValue",
    "ImageTexelPointer",
    *_CHAINS,
)


class Usage:
    def __init__(self, module: Module, entry: EntryPoint) -> None:
        self.mentioned = set(entry.op.text(2)[1])
        self.dynamic: set[int] = set()  # May be indexed by something other than a constant.
        constants = {op.result for op in module.declarations if op.name != "Variable"}
        roots: dict[int, int] = {}
        stored: dict[int, set[int]] = {}  # For each local variable, the ids put in it whole; 0 for any other write.
        for op in _reachable(module, entry.function):
            takes_any = op.name.startswith(_TAKES_POINTERS) and op.name != "SelectionMerge"
            pointers = [
                roots.get(id, id) for id in op.operands[_POINTER_OPERANDS.get(op.name, slice(None if takes_any else 0))]
            ]
            self.mentioned.update(pointers)
            if op.name == "Variable":
                stored[op.result] = set(op.operands[1:])
            elif op.name in _CHAINS:
                roots[op.result] = pointers[0]
                if not constants.issuperset(op.operands[1:]):
                    self.dynamic.add(pointers[0])
            elif op.name == "Store" and op.operands[0] in stored:
                stored[op.operands[0]].add(op.operands[1])
            elif op.name != "Load":
                for variable in stored.keys() & pointers:
                    stored[variable].add(0)
                self.dynamic.update(pointers if op.name == "FunctionCall" else ())
        # Lookup tables: glslang copies a constant array into a new variable each time that it is indexed.
        self.tables = {
            id: min(ids) for id, ids in stored.items() if len(ids) == 1 and ids <= constants and id in self.dynamic
        }


def _reachable(module: Module, function: int) -> Iterator[Op]:
    pending, seen = [function], set[int]()
    while pending:
        if (id := pending.pop()) in module.functions and id not in seen:
            seen.add(id)
            for op in (op for block in module.functions[id].blocks.values() for op in block):
                pending += op.operands[: op.name == "FunctionCall"]
                yield op


def inlined_size(module: Module, function: int) -> int:
    """How many SPIR-V instructions there are once every call is inlined. It also finds calls that go too deep."""
    sizes: dict[int, int] = {}

    def size_of(id: int, depth: int) -> int:
        if id not in sizes:
            ops = [op for block in module.functions[id].blocks.values() for op in block]
            calls = [op for op in ops if op.name == "FunctionCall" and op.operands[0] in module.functions]
            if calls and depth >= MAX_CALL_DEPTH:
                raise calls[0].error(f"calls are recursive, or nested more than {MAX_CALL_DEPTH} deep")
            sizes[id] = len(ops) + sum(size_of(op.operands[0], depth + 1) for op in calls)
        return sizes[id]

    return size_of(function, 0)
