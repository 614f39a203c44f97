"""Every encoding of `hw.spec` that a capture's bytes depend on. `python -m tests.encodings` records new ones."""

import importlib
import json
from enum import EnumType
from pathlib import Path

from vkemu.hw.spec import isa
from vkemu.hw.spec.layout import Array, Scalar, Struct

RECORD = Path(__file__).with_name("captures") / "encodings.json"
_MODULES = (
    "binary builds bvh compression descriptors formats immediates packet packets paging rays rings "
    "shader_stages stages state sync_packets transfer_packets"
)


def _spell(layout):
    if isinstance(layout, Array):
        return f"{_spell(layout.element)}[{layout.count}]"
    return layout.code if isinstance(layout, Scalar) else layout.__name__


def encodings():
    found = {f"isa.{name}": f"{each.number:#x} {each.sources}>{each.results}" for name, each in isa.OPCODES.items()}
    for module in (importlib.import_module(f"vkemu.hw.spec.{name}") for name in _MODULES.split()):
        for name, value in vars(module).items():
            is_own = isinstance(value, type) and value.__module__ == module.__name__
            if is_own and isinstance(value, EnumType):
                found[name] = {each.name: each.value for each in value if isinstance(each.value, int)}
            elif is_own and issubclass(value, Struct):
                fields = {field: f"{at} {_spell(layout)}" for field, (at, layout) in value.FIELDS.items()}
                found[name] = {"SIZE": value.SIZE, "OPCODE": getattr(value, "OPCODE", None), **fields}
            elif type(value) is int and name.isupper() and not name.startswith(("_", "MAX_", "SLOT_COUNT")):
                found[f"{module.__name__.rpartition('.')[2]}.{name}"] = value
    return found


def broken(recorded, current):
    """Additions break nothing."""
    for name, old in recorded.items():
        new = current.get(name)
        if isinstance(old, dict) and isinstance(new, dict):
            yield from (f"{name}.{each}" for each in broken(old, new))
        elif old != new:
            yield name


if __name__ == "__main__":
    lines = (f"{json.dumps(name)}: {json.dumps(value)}" for name, value in encodings().items())
    RECORD.write_text("{\n" + ",\n".join(lines) + "\n}\n")
