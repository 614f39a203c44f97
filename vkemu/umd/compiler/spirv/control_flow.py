"""Translates functions into one list of blocks.

Calls are inlined as they are met. Phis and return values become variables, which are set on the edges.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import reduce

from vkemu.errors import UnsupportedError
from vkemu.umd.compiler.builder import Scalar, words
from vkemu.umd.compiler.ir import Block
from vkemu.umd.compiler.spirv.copies import with_copies_joined
from vkemu.umd.compiler.spirv.instructions import translate_instruction
from vkemu.umd.compiler.spirv.module import ENDS_INVOCATION, Function, Op
from vkemu.umd.compiler.spirv.pointers import CellPointer, Pointer
from vkemu.umd.compiler.spirv.usage import MAX_CALL_DEPTH
from vkemu.umd.compiler.spirv.values import Values

MAX_NESTING = 256  # Of selections and loops within a function.


@contextmanager
def blaming(op: Op) -> Iterator[None]:
    """Handlers assume well-formed operands. Whatever they trip over is reported at its instruction."""
    try:
        yield
    except ValueError as error:
        raise op.error(error) from None
    except (LookupError, TypeError):
        raise op.error("its operands are not of the number or the types that it takes") from None


def _targets(terminator: Op, literal_words: int) -> Sequence[int]:
    operands = terminator.operands
    switch = (*operands[2 + literal_words :: 1 + literal_words], *operands[1:2])
    return {"Branch": operands[:1], "BranchConditional": operands[1:3], "Switch": switch}.get(terminator.name, ())


def _structured_order(values: Values, function: Function) -> list[int]:
    """Reverse post-order. Visiting merge blocks first puts each after the whole of its construct."""
    merges = {}

    def children(label: int) -> Iterator[int]:
        *body, terminator = (op for op in function.blocks[label] if op.name not in ("Line", "NoLine"))
        merge = body[-1] if body else terminator
        declared = merge.operands[: {"SelectionMerge": 1, "LoopMerge": 2}.get(merge.name, 0)]
        merges[label] = declared[:1]
        selector = (
            values.known.get(values.module.result_types.get(terminator.operands[0], 0))
            if terminator.name == "Switch"
            else None
        )
        for child in (*declared, *reversed(_targets(terminator, getattr(selector, "words", 1)))):
            if child not in function.blocks:
                raise terminator.error(f"%{child} is not a block of its function")
            yield child

    entry = next(iter(function.blocks))
    order, seen, stack = [], {entry}, [(entry, children(entry))]
    while stack:
        child = next((each for each in stack[-1][1] if each not in seen), None)
        if child is None:
            order.append(stack.pop()[0])
        else:
            seen.add(child)
            stack.append((child, children(child)))
    open_constructs: set[int] = set()
    for label in reversed(order):
        open_constructs = open_constructs - {label} | set(merges[label])
        if len(open_constructs) > MAX_NESTING:
            raise UnsupportedError(f"control flow nested more than {MAX_NESTING} deep")
    return order[::-1]


class Call:
    """One inlined call. It leaves the builder in a new block, to which every return leads."""

    def __init__(self, values: Values, function: Function, result: Pointer | None, depth: int) -> None:
        self.values, self.builder, self.function = values, values.builder, function
        self.result, self.depth = result, depth
        self.after = Block()
        self.entrances: dict[int, Block] = {}  # Where forward edges to each label lead.
        self.headers: dict[int, Block] = {}  # Where back edges lead.
        self.started: set[int] = set()
        self.phis: dict[int, Pointer] = {}

    def run(self, arguments: Sequence[int]) -> None:
        values, scratch_top = self.values, self.values.variables.scratch_top
        for parameter, argument in zip(self.function.parameters, arguments, strict=False):
            values.known[parameter] = values.anything(argument)
            values.types[parameter] = values.type(values.module.result_types[parameter])
        order = _structured_order(values, self.function)
        self.builder.jump(self.entrances.setdefault(order[0], Block()))
        for label in order:
            if label in self.entrances:
                self._translate_block(label)
        self.builder.start(self.after)
        values.variables.scratch_top = scratch_top

    def _translate_block(self, label: int) -> None:
        builder, ops = self.builder, self.function.blocks[label]
        self.started.add(label)
        builder.start(self.entrances[label])
        if any(op.name == "LoopMerge" for op in ops):
            builder.jump(self.headers.setdefault(label, Block()))
            builder.start(self.headers[label])
        for op in with_copies_joined(self.values.known, self.function, ops[:-1]):
            with blaming(op):
                if op.name == "Phi":
                    self.values.define(op, self._phi_variable(op).load(builder))
                elif op.name == "FunctionCall":
                    self._call(op)
                else:
                    translate_instruction(self.values, op)
        with blaming(ops[-1]):
            self._terminate(label, ops[-1])

    def _phi_variable(self, op: Op) -> Pointer:
        if op.result not in self.phis:
            self.phis[op.result] = CellPointer.fresh(self.builder, self.values.type(op.type))
        return self.phis[op.result]

    def _call(self, op: Op) -> None:
        values = self.values
        callee, arguments = values.module.functions[op.operands[0]], op.operands[1:]
        if self.depth >= MAX_CALL_DEPTH:
            raise ValueError(f"calls are nested more than {MAX_CALL_DEPTH} deep")
        if len(arguments) != len(callee.parameters) or not callee.blocks:
            raise ValueError("it does not match the function that it calls")
        result = CellPointer.fresh(self.builder, values.type(op.type))
        line = self.builder.line
        Call(values, callee, result, self.depth + 1).run(arguments)
        self.builder.line = line
        values.define(op, result.load(self.builder))

    def _terminate(self, label: int, op: Op) -> None:
        builder, values, operands = self.builder, self.values, op.operands
        if op.name == "Branch" or (op.name == "BranchConditional" and operands[1] == operands[2]):
            self._take_edge(label, operands[op.name != "Branch"])
        elif op.name == "BranchConditional":
            # A back edge goes last, so that its block is the last of the loop.
            first, second = (1, 2) if operands[1] not in self.started else (2, 1)
            if values.data(operands[0]).type.kind != "bool":
                raise ValueError(f"its condition is a {values.data(operands[0]).type}")
            self._fork(values.scalar(operands[0]), label, operands[first], when=first == 1)
            self._take_edge(label, operands[second])
        elif op.name == "Switch":
            selector, cases = values.data(operands[0]), dict[int, list[Scalar]]()
            for start in range(2, len(operands), selector.type.words + 1):
                low, *high, target = operands[start : start + selector.type.words + 1]
                literal = (low | sum(high) << 32) & (1 << selector.type.bits) - 1
                cases.setdefault(target, []).append(builder.ieq(values.scalar(operands[0]), literal))
            for target, matches in cases.items():
                self._fork(reduce(builder.or_, matches), label, target, when=True)
            self._take_edge(label, operands[1])
        elif op.name in ("Kill", "TerminateInvocation"):
            translate_instruction(values, op._replace(name="DemoteToHelperInvocation"))
            builder.jump(values.end)
        elif op.name in ENDS_INVOCATION:
            translate_instruction(values, op)
            builder.jump(values.end)
        else:
            if op.name == "ReturnValue" and self.result:
                values.store(self.result, values.data(operands[0]))
            builder.jump(self.after)

    def _fork(self, condition: Scalar, label: int, target: int, *, when: bool) -> None:
        """Send the lanes where the condition is `when` to `target`, and go on with the others."""
        edge, rest = Block(), Block()
        self.builder.branch(words(condition)[0], *((edge, rest) if when else (rest, edge)))
        self.builder.start(edge)
        self._take_edge(label, target)
        self.builder.start(rest)

    def _take_edge(self, label: int, target: int) -> None:
        for op in self.function.blocks[target]:
            if op.name == "Phi":
                with blaming(op):
                    incoming = dict(zip(op.operands[1::2], op.operands[::2], strict=True))
                    self.values.store(self._phi_variable(op), self.values.data(incoming[label]))
        if target not in self.started:
            self.builder.jump(self.entrances.setdefault(target, Block()))
        elif target in self.headers:
            self.builder.jump(self.headers[target])
        else:
            raise ValueError(f"it branches back to %{target}, which is not a loop header")
