"""Which resources a shader really stores to. Few authors mark the others `readonly`."""

from collections import defaultdict

from vkemu.umd.compiler.ir import WRITES_MEMORY, Instruction, Shader, Value

_PLACES = {"get": "variable", "set": "variable"} | {
    f"{verb}_{place}": place for verb in ("load", "store") for place in ("scratch", "shared")
}


def narrow_written(shader: Shader) -> None:
    """Follow each store's handle back to the descriptors that it may have come from."""
    feeds: dict[object, list[Instruction]] = defaultdict(list)  # By value, or by a place that may hold a pointer.
    pending: list[object] = []
    for each in shader.instructions():
        for made in each.results:
            feeds[made].append(each)
        if each.op in _PLACES and not each.results:
            feeds[_place(each)].append(each)
        if each.op in WRITES_MEMORY:
            pending.append(each.sources[0])
    written = set()
    while pending:
        for each in feeds.pop(pending.pop(), ()):
            if each.op == "descriptor":
                written.add(each.immediate)
            elif each.op in _PLACES and each.results:
                pending.append(_place(each))
            elif not (each.op.startswith(("load_", "sample")) or each.op == "atomic"):
                pending += (source for source in each.sources if isinstance(source, Value))
    resources = shader.interface.resources
    resources[:] = [each._replace(written=each.written and index in written) for index, each in enumerate(resources)]


def _place(instruction: Instruction) -> tuple[str, int]:
    kind = _PLACES[instruction.op]
    return kind, instruction.immediate if kind == "variable" else 0
