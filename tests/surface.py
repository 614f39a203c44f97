"""All that programs may use: names, arguments, values of enums, and options. Run this module to record additions."""

import inspect
import json
from enum import EnumType
from pathlib import Path

import click

from scripts import api_reference as api
from vkemu import demos, shaders
from vkemu.cli import vkemu
from vkemu.tools import labs

RECORD = Path(__file__).with_suffix(".json")
ELSEWHERE = {"shaders.spirv": shaders.spirv, "demos.create": demos.create}
ELSEWHERE |= {f"labs.{name}": getattr(labs, name) for name in labs.__all__}
MADE_BY_PROGRAMS = {*api.MADE_BY_PROGRAMS, "labs.Findings", "labs.Published", "labs.Table"}


def _arguments(function):
    return api.signature(function, spell_default=lambda _: "")


def _class(name, kind):
    if isinstance(kind, EnumType):
        yield name, [f"{member}:{each.value}" for member, each in kind.__members__.items()]
        return
    owners, hidden = api.bases(kind), set(api.INTERNAL.get(name, "").split())
    functions = sorted(api.functions(owners).keys() - hidden)
    yield name, sorted({*api.fields(kind), *api.attributes(owners), *functions} - hidden)
    if name in MADE_BY_PROGRAMS:
        yield f"{name}()", _arguments(kind)
    for member in functions:
        if callable(method := getattr(kind, member)):
            yield f"{name}.{member}()", _arguments(method)


def _command(name, command):
    options = [each for each in command.params if isinstance(each, click.Option)]
    yield name, [spelling for each in options for spelling in (*each.opts, *each.secondary_opts)]
    for word, each in getattr(command, "commands", {}).items():
        yield from _command(f"{name} {word}", each)


def surface():
    found = dict(_command("vkemu", vkemu))
    for name, thing in (api.EXPORTS | ELSEWHERE).items():
        if inspect.isclass(thing):
            found.update(_class(name, thing))
        elif inspect.ismodule(thing):
            found |= {f"{name}.{key}()": _arguments(each) for key, each in api.module_functions(thing).items()}
        else:
            found[f"{name}()"] = _arguments(thing)
    return found


def _takes_old_calls(old, new):
    """An argument may become optional or positional, and a new one must be optional and must move no other."""

    def names(words):
        return [each.removesuffix("=") for each in words if each != "*"]

    def places(words):
        return names(words[: next((at + 1 for at, each in enumerate(words) if each.startswith("*")), None)])

    def required(words):
        return {each for each in words if each.isidentifier()}

    is_in_order = places(new)[: len(places(old))] == places(old)
    return is_in_order and set(names(old)) <= set(names(new)) and required(new) <= required(old)


def broken(recorded, current):
    """Additions break nothing."""
    for name, old in recorded.items():
        if name not in current:
            yield name
        elif not name.endswith("()"):
            yield from (f"{name}: {each}" for each in old if each not in current[name])
        elif not _takes_old_calls(old, current[name]):
            yield f"{name} took {', '.join(old)}"


if __name__ == "__main__":
    current = surface()
    if losses := list(broken(json.loads(RECORD.read_text()) if RECORD.exists() else {}, current)):
        raise SystemExit("\n".join(["Programs rely on these:", *losses]))
    RECORD.write_text("{\n" + ",\n".join(f"{json.dumps(k)}: {json.dumps(v)}" for k, v in current.items()) + "\n}\n")
