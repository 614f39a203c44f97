"""What Khronos's registry says of commands, structures and constants. scripts/generate_icd_tables.py writes it."""

import json
from pathlib import Path
from types import SimpleNamespace
from typing import NamedTuple

_TABLES = json.loads(Path(__file__).with_suffix(".json").read_bytes())
_EXTENSIONS = _TABLES["extensions"]

VK = SimpleNamespace(**_TABLES["constants"])  # VK.SUCCESS is VK_SUCCESS.
IS_DISPATCHABLE: dict[str, bool] = _TABLES["handles"]
ALIASES: dict[str, str] = _TABLES["aliases"]
COMMAND_NAMES: list[str] = list(_TABLES["commands"])
STRUCTURE_NAMES: list[str] = list(_TABLES["structures"])
STRUCTURE_OF_TAG: dict[int, str] = {
    row[0]: name for name, row in _TABLES["structures"].items() if isinstance(row[0], int)
}


class Field(NamedTuple):
    """A member of a structure, or a parameter of a command."""

    name: str
    type: str
    is_const: bool
    pointers: int
    sizes: tuple[int, ...]  # Of an array that is held in place.
    length: str  # Of an array that is pointed at: another field's name, a number, or a formula.


class Command(NamedTuple):
    version: str  # Empty for an extension's.
    result: str
    parameters: list[Field]


class Layout(NamedTuple):
    tag: int | None  # The value of sType.
    is_union: bool
    members: list[Field]


def command(name: str) -> Command:
    version, result, *parameters = _TABLES["commands"][name]
    return Command(version, result, [_field(each) for each in parameters])


def layout(name: str) -> Layout:
    kind, *members = _TABLES["structures"][name]
    return Layout(None if kind == "union" else kind, kind == "union", [_field(each) for each in members])


def extension_version(name: str) -> int:
    return int(_EXTENSIONS[name][0])


def extension_commands(name: str) -> list[str]:
    """Without those that it has only together with an extension that the tables leave out."""
    return [each for each in _EXTENSIONS[name][1:] if each in ALIASES or each in _TABLES["commands"]]


def _field(declaration: str) -> Field:
    name, spelling, length = [*declaration.split(":"), ""][:3]
    base, *sizes = spelling.removeprefix("const ").replace("]", "").split("[")
    return Field(name, base.rstrip("*"), spelling.startswith("const "), base.count("*"), tuple(map(int, sizes)), length)
