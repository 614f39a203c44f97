"""Translates an entry point's functions into one list of blocks.

Calls are inlined as they are met. Phis and return values become variables, which are set on the edges.
"""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import reduce

from vkemu.errors import InputError, UnsupportedError
from vkemu.hw.spec.binary import Stage
from vkemu.umd.compiler.builder import Builder
from vkemu.umd.compiler.ir import Block, Operand, Shader
from vkemu.umd.compiler.spirv.module import Function, Module, Op
from vkemu.umd.compiler.spirv.pointers import Pointer
from vkemu.umd.compiler.spirv.types import Data
from vkemu.umd.compiler.spirv.values import Values
from vkemu.umd.compiler.validate import faults

MAX_CALL_DEPTH = 64
CAPABILITIES = frozenset(
    {
        "Matrix",
        "Shader",
        "DerivativeControl",
        "ShaderNonUniform",
        "SampledImageArrayDynamicIndexing",
        "SampledImageArrayNonUniformIndexing",
        "UniformBufferArrayDynamicIndexing",
        "UniformBufferArrayNonUniformIndexing",
        "StorageBufferArrayDynamicIndexing",
        "StorageBufferArrayNonUniformIndexing",
    }
)


def translate(module: Module, stage: Stage, name: str, specialization: Mapping[int, int] | None = None) -> Shader:
    model = stage.name.capitalize()
    entry = next((each for each in module.entry_points if (each.name, each.model) == (name, model)), None)
    if entry is None:
        present = ", ".join(f"{each.name!r} ({each.model})" for each in module.entry_points) or "none"
        raise InputError(f"the module has no {model} entry point named {name!r}. It has {present}.")
    if missing := [each for each in module.capabilities if each not in CAPABILITIES]:
        raise UnsupportedError(f"the SPIR-V capability {missing[0]}")
    if not module.functions.get(entry.function, Function()).blocks:
        raise InputError(f"bad SPIR-V: the entry point {name!r} has no body")

    shader = Shader(stage)
    shader.interface.early_tests = "EarlyFragmentTests" in module.modes[entry.function]
    builder, end = Builder(shader), Block()
    values = Values(module, builder, specialization or {})
    for op in module.declarations:
        with _blaming(op):
            values.declare(op)
    _Call(values, module.functions[entry.function], end, None, depth=0).run([])
    values.variables.export_outputs()
    builder.jump(end)
    builder.start(end)
    shader.link()
    if broken := faults(shader):
        raise InputError(f"bad SPIR-V: its control flow is not structured, or a value is used too early ({broken[0]})")
    return shader


@contextmanager
def _blaming(op: Op) -> Iterator[None]:
    """Handlers assume well-formed operands. Whatever they trip over is reported at its instruction."""
    try:
        yield
    except ValueError as error:
        raise op.error(error) from None
    except (LookupError, TypeError):
        raise op.error("its operands are not of the number or the types that it takes") from None


def _targets(terminator: Op) -> Sequence[int]:
    operands = terminator.operands
    switch = (*operands[3::2], *operands[1:2])
    return {"Branch": operands[:1], "BranchConditional": operands[1:3], "Switch": switch}.get(terminator.name, ())


def _structured_order(function: Function) -> list[int]:
    """Reverse post-order. Visiting merge blocks first puts each after the whole of its construct."""

    def children(label: int) -> Iterator[int]:
        *body, terminator = function.blocks[label]
        merge = body[-1] if body else terminator
        declared = merge.operands[: {"SelectionMerge": 1, "LoopMerge": 2}.get(merge.name, 0)]
        for child in (*declared, *reversed(_targets(terminator))):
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
    return order[::-1]


class _Call:
    """One inlined call. It leaves the builder in a new block, to which every return leads."""

    def __init__(self, values: Values, function: Function, end: Block, result: Pointer | None, depth: int) -> None:
        self.values, self.builder, self.function = values, values.builder, function
        self.end, self.result, self.depth = end, result, depth
        self.after = Block()
        self.entrances: dict[int, Block] = {}  # Where forward edges to each label lead.
        self.headers: dict[int, Block] = {}  # Where back edges lead.
        self.started: set[int] = set()
        self.phis: dict[int, Pointer] = {}

    def run(self, arguments: Sequence[Data | Pointer]) -> None:
        self.values.known |= zip(self.function.parameters, arguments, strict=False)
        order = _structured_order(self.function)
        self.builder.jump(self.entrances.setdefault(order[0], Block()))
        for label in order:
            if label in self.entrances:
                self._translate_block(label)
        self.builder.start(self.after)

    def _translate_block(self, label: int) -> None:
        builder, ops = self.builder, self.function.blocks[label]
        self.started.add(label)
        builder.start(self.entrances[label])
        if any(op.name == "LoopMerge" for op in ops):
            builder.jump(self.headers.setdefault(label, Block()))
            builder.start(self.headers[label])
        for op in ops[:-1]:
            with _blaming(op):
                if op.name == "Phi":
                    self.values.define(op, self._phi_variable(op).load(builder))
                elif op.name == "FunctionCall":
                    self._call(op)
                elif op.name not in ("LoopMerge", "SelectionMerge"):
                    self.values.translate(op)
        with _blaming(ops[-1]):
            self._terminate(label, ops[-1])

    def _phi_variable(self, op: Op) -> Pointer:
        if op.result not in self.phis:
            self.phis[op.result] = self.values.variables.local(self.values.type(op.type))
        return self.phis[op.result]

    def _call(self, op: Op) -> None:
        values = self.values
        callee, arguments = values.module.functions[op.operands[0]], [values.anything(id) for id in op.operands[1:]]
        if self.depth >= MAX_CALL_DEPTH:
            raise ValueError(f"calls are recursive, or nested more than {MAX_CALL_DEPTH} deep")
        if len(arguments) != len(callee.parameters) or not callee.blocks:
            raise ValueError("it does not match the function that it calls")
        result = values.variables.local(values.type(op.type))
        _Call(values, callee, self.end, result, self.depth + 1).run(arguments)
        values.define(op, result.load(self.builder))

    def _terminate(self, label: int, op: Op) -> None:
        builder, values, operands = self.builder, self.values, op.operands
        if op.name == "Branch":
            self._take_edge(label, operands[0])
        elif op.name == "BranchConditional":
            # A back edge goes last, so that its block is the last of the loop.
            first, second = (1, 2) if operands[1] not in self.started else (2, 1)
            self._fork(values.scalar(operands[0]), label, operands[first], when=first == 1)
            self._take_edge(label, operands[second])
        elif op.name == "Switch":
            cases: dict[int, list[Operand]] = {}
            for literal, target in zip(operands[2::2], operands[3::2], strict=True):
                cases.setdefault(target, []).append(builder.ieq(values.scalar(operands[0]), literal))
            for target, matches in cases.items():
                self._fork(reduce(builder.or_, matches), label, target, when=True)
            self._take_edge(label, operands[1])
        elif op.name in ("Kill", "TerminateInvocation"):
            if builder.shader.stage is not Stage.FRAGMENT:
                raise ValueError("only a fragment shader can discard")
            builder.emit("discard")
            builder.jump(self.end)
        else:
            if op.name == "ReturnValue" and self.result:
                self.result.store(builder, values.data(operands[0]).scalars)
            builder.jump(self.after)

    def _fork(self, condition: Operand, label: int, target: int, *, when: bool) -> None:
        """Send the lanes where the condition is `when` to `target`, and go on with the others."""
        edge, rest = Block(), Block()
        self.builder.branch(condition, *((edge, rest) if when else (rest, edge)))
        self.builder.start(edge)
        self._take_edge(label, target)
        self.builder.start(rest)

    def _take_edge(self, label: int, target: int) -> None:
        for op in self.function.blocks[target]:
            if op.name == "Phi":
                with _blaming(op):
                    incoming = dict(zip(op.operands[1::2], op.operands[::2], strict=True))
                    self._phi_variable(op).store(self.builder, self.values.data(incoming[label]).scalars)
        if target not in self.started:
            self.builder.jump(self.entrances.setdefault(target, Block()))
        elif target in self.headers:
            self.builder.jump(self.headers[target])
        else:
            raise ValueError(f"it branches back to %{target}, which is not a loop header")
