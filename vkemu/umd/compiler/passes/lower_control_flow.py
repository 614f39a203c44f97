"""Turns blocks and phis into jumps, copies and `exec` masks.

Where all lanes go the same way, a branch is a scalar jump. From a divergent branch to where its
lanes reconverge is a *span*, through which the wave walks block by block, in order. Each block
there has a mask of the lanes that wait for it; a branch only moves lanes between those masks:

    if %0d go to block1 else block2         ballot     s1, v0        the lanes for block1
                                            xor        s2, exec, s1  the lanes for block2
    block1: ...                     ->      mov        exec, s1
                                            jump_zero  exec, block2  skip it if no lane came
                                            ...

This one scheme handles breaks, continues, early returns and fall-through alike.
"""

from collections import defaultdict
from functools import cached_property

from vkemu.hw.spec.binary import EXEC
from vkemu.umd.compiler.ir import ZERO, Block, Loop, Shader, Value, dominates
from vkemu.umd.compiler.machine import Code, Label, Location, MachineInstruction
from vkemu.umd.compiler.passes.find_divergence import leaves_divergent_loop


def lower_control_flow(shader: Shader) -> Code:
    return _Lowering(shader).run()


def _spans(shader: Shader) -> list[range]:
    """Ranges of blocks, each grown until it is entered only at its start and left only to the block after it."""
    spans: list[range] = []
    for branch, meeting in sorted(shader.reconvergence.items(), key=lambda pair: pair[0].index):
        if spans and branch.index in spans[-1]:
            continue
        span, grown = range(0), range(branch.index, meeting.index)
        while grown != span:
            span = grown
            start, stop = span.start, span.stop
            blocks = shader.blocks[start:stop]
            edges = [(each.index, target.index) for each in blocks for target in each.successors]
            edges += [(source.index, each.index) for each in blocks for source in each.predecessors]
            for source, target in edges:
                is_back = target <= source
                if (source in span and is_back) or (target in span and (target > span.start or is_back)):
                    start, stop = min(start, source, target - is_back), max(stop, source + 1)
                elif source in span:
                    stop = max(stop, target)
            grown = range(start, stop)
        spans = [*(each for each in spans if each.stop <= span.start), span]
    return spans


class _Lowering:
    def __init__(self, shader: Shader) -> None:
        self.shader, self.blocks, self.code = shader, shader.blocks, Code()
        self.parent, self.loops = shader.dominators(), shader.loops()
        self.labels: dict[Block, Label] = defaultdict(Label)
        self.waiting: dict[Block, Value] = defaultdict(Value)
        self.launched = Value()

    def emit(self, op: str, results: list[Location], *sources: Location) -> None:
        self.code.append(MachineInstruction(op, results, list(sources)))

    def run(self) -> Code:
        spans = {span.start: span for span in _spans(self.shader)}
        if spans:
            self.emit("mov", [self.launched], EXEC)
        index = 0
        while index < len(self.blocks):
            if index in spans:
                self._lower_span(spans[index])
                index = spans[index].stop
            else:
                self._lower_uniform_block(self.blocks[index])
                index += 1
        return self.code

    def _lower_body(self, block: Block, *, masked: bool) -> None:
        for each in block.instructions:
            self.code.append(MachineInstruction(each.op, [*each.results], [*each.sources], each.immediate, each.line))
        for target in block.successors:
            copies: dict[Value, Location] = {phi.result: phi.incoming[block] for phi in target.phis}
            # Phis take their values all at once, so one that reads another goes through a temporary.
            for result, source in copies.items():
                if isinstance(source, Value) and source in copies and source is not result:
                    copies[result] = Value(divergent=source.divergent)
                    self.emit("mov", [copies[result]], source)
            # A copy may overwrite all lanes if none holds a value yet: at a header, and on a join's first edge.
            is_first = block is target.predecessors[0] and not leaves_divergent_loop(self.shader, block, target)
            heeds_mask = masked and not (target.latch or is_first)
            for result, source in copies.items():
                self.emit("merge" if heeds_mask and result.divergent else "mov", [result], source)

    def _lower_uniform_block(self, block: Block) -> None:
        self.code.append(self.labels[block])
        self._lower_body(block, masked=False)
        if not block.successors:
            self.emit("end", [])
            return
        last, is_next = block.successors[-1], [each.index == block.index + 1 for each in block.successors]
        if block.condition is not None:
            taken, last = block.successors[::-1] if is_next[0] else block.successors
            self.emit("jump_zero" if is_next[0] else "jump_nonzero", [], block.condition, self.labels[taken])
        if last.index != block.index + 1:
            self.emit("jump", [], self.labels[last])

    @cached_property
    def _skips(self) -> list[int]:
        """For each block, the first later one that it does not dominate: where to go if no lane comes."""
        skips = [index + 1 for index in range(len(self.blocks))]
        for block in reversed(self.blocks):
            while skips[block.index] < len(skips) and dominates(self.parent, block, self.blocks[skips[block.index]]):
                skips[block.index] = skips[skips[block.index]]
        return skips

    def _owner(self, block: Block, span: range, loops: list[Loop]) -> Block:
        """Which block empties this one's mask: the nearest that runs, once, before each visit to it."""
        loops = [loop for loop in loops if not loop.holds(block)]
        owner = self.parent[block]
        while owner.index > span.start and (
            self._skips[owner.index] <= block.index or any(loop.holds(owner) for loop in loops)
        ):
            owner = self.parent[owner]
        return owner

    def _lower_span(self, span: range) -> None:
        blocks, end = self.blocks[span.start : span.stop], Label()
        loops = [loop for loop in self.loops if loop.first in span]
        owned: dict[Block, list[Block]] = defaultdict(list)
        for block in blocks[1:]:
            if not block.latch:
                owned[self._owner(block, span, loops)].append(block)

        for block in blocks:
            self.code.append(self.labels[block])
            if block is not blocks[0] and not block.latch:  # A header runs with the lanes of the block before it.
                skip = self._skips[block.index]
                self.emit("mov", [EXEC], self.waiting[block])
                self.emit("jump_zero", [], EXEC, self.labels[self.blocks[skip]] if skip in span else end)
            self._lower_body(block, masked=True)
            for each in owned[block]:
                if each not in block.successors:
                    self.emit("mov", [self.waiting[each]], ZERO)
            self._pass_lanes_on(block, span, owned[block])
        self.code.append(end)
        self.emit("mov", [EXEC], self.launched)

    def _pass_lanes_on(self, block: Block, span: range, owned: list[Block]) -> None:
        lanes: list[Location] = [EXEC]
        if block.condition is not None:
            lanes = [Value(), Value()]
            self.emit("ballot", [lanes[0]], block.condition)
            self.emit("xor", [lanes[1]], EXEC, lanes[0])
        for target, mask in zip(block.successors, lanes, strict=True):
            if target.index <= block.index:
                self.emit("jump", [], self.labels[target])
            elif target.index in span and not target.latch:
                if target in owned:
                    self.emit("mov", [self.waiting[target]], mask)
                else:
                    self.emit("or", [self.waiting[target]], self.waiting[target], mask)
