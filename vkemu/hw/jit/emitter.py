"""Writes one LLVM function as text. llvmlite's own IR objects would take longer to print than LLVM takes to compile."""

import itertools
from collections.abc import Iterable, Sequence

# Without a frame pointer LLVM cannot align the stack, and spilled vectors straddle cache lines, or even pages.
_ATTRIBUTES = 'nounwind "frame-pointer"="all"'


class Block:
    def __init__(self, name: str) -> None:
        self.name, self.lines, self.is_closed = name, [f"{name}:"], False


class Emitter:
    def __init__(self) -> None:
        self._numbers = itertools.count()
        self._blocks: list[Block] = []
        self._declarations: dict[str, str] = {}
        self.entry, self.block = self.new_block(), self.new_block()

    def new_block(self) -> Block:
        self._blocks.append(Block(f"b{next(self._numbers)}"))
        return self._blocks[-1]

    def do(self, instruction: str) -> None:
        self.block.lines.append(instruction)

    def compute(self, instruction: str, block: Block | None = None) -> str:
        """Returns the result's name."""
        name = f"%v{next(self._numbers)}"
        (block or self.block).lines.append(f"{name} = {instruction}")
        return name

    def intrinsic(self, name: str, result: str, arguments: Iterable[tuple[str, str]]) -> str:
        """The call's text. Each argument is a type and a value."""
        types, typed = zip(*((type, f"{type} {value}") for type, value in arguments), strict=True)
        self._declarations[name] = f"declare {result} @llvm.{name}({', '.join(types)})"
        return f"call {result} @llvm.{name}({', '.join(typed)})"

    def table(self, type: str, elements: Sequence[str]) -> str:
        """Returns the name of a constant array."""
        name, items = f"@t{next(self._numbers)}", ", ".join(f"{type} {each}" for each in elements)
        self._declarations[name] = f"{name} = private constant [{len(elements)} x {type}] [{items}]"
        return name

    def data(self, content: bytes) -> str:
        """Returns the name of constant bytes. LLVM reads them far faster as a string than as a `table`."""
        name, text = f"@t{next(self._numbers)}", content.hex(" ").replace(" ", "\\")
        self._declarations[name] = f'{name} = private constant [{len(content)} x i8] c"\\{text}", align 16'
        return name

    def close(self, terminator: str) -> None:
        """End the current block, unless something has ended it already."""
        if not self.block.is_closed:
            self.do(terminator)
            self.block.is_closed = True

    def jump(self, target: Block) -> None:
        self.close(f"br label %{target.name}")

    def branch(self, condition: str, if_true: Block, if_false: Block, *, likely: bool | None = None) -> None:
        weights = "" if likely is None else f", !prof !{int(likely)}"
        self.close(f"br i1 {condition}, label %{if_true.name}, label %{if_false.name}{weights}")

    def module(self, name: str, parameters: Iterable[str]) -> str:
        self.entry.lines.append(f"br label %{self._blocks[1].name}")
        lines = [f"define i64 @{name}({', '.join(f'i64 {each}' for each in parameters)}) {_ATTRIBUTES} {{"]
        lines += [line for block in self._blocks for line in block.lines]
        weights = ['!0 = !{!"branch_weights", i32 1, i32 99}', '!1 = !{!"branch_weights", i32 99, i32 1}']
        return "\n".join([*lines, "}", *self._declarations.values(), *weights])
