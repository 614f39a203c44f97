"""The manual's reference pages against the code, and the names that programs rely on."""

import ast
import importlib
import json
import re
from pathlib import Path

import pytest

from scripts import api_reference
from tests import surface
from vkemu.icd import registry
from vkemu.tools import labs

SUPPORT = api_reference.PAGE.with_name("support.md").read_text("utf-8")
# Beside the public names. Users keep copies of labs, so none of these may go.
LABS_IMPORT = {
    "vkemu.api.measuring.results": "STAGES",
    "vkemu.api.measuring.text": "lanes legend letters_for timeline",
    "vkemu.rhi.transforms": "Array normalised",
    "vkemu.tools.labs.early_z": "HEIGHT WIDTH",
    "vkemu.tools.labs.msaa": "SIZE VARIANTS",
    "vkemu.tools.labs.subpasses": "HEIGHT WIDTH",
    "vkemu.trace": "printable",
    "vkemu.wording": "plural",
}


def rows(heading):
    """Those of the section's first table."""
    table = re.search(rf"^## {heading}\n.*?^\|---.*?\n(.*?)\n\n", SUPPORT, re.M | re.S)[1]
    return [line.split("|")[1:-1] for line in table.splitlines()]


def names(cell):
    return re.findall(r"`(\w+)`", cell)


def test_the_api_reference_is_current():
    is_current = api_reference.PAGE.read_text("utf-8") == api_reference.reference()
    assert is_current, "run `python -m scripts.api_reference`"


def test_all_that_was_released_is_still_offered():
    assert list(surface.broken(json.loads(surface.RECORD.read_text()), surface.surface())) == []


def test_copies_of_labs_keep_what_they_import():
    kept = {(module, name) for module, listed in LABS_IMPORT.items() for name in listed.split()}
    assert [each for each in kept if not hasattr(importlib.import_module(each[0]), each[1])] == []
    imported = {
        (node.module, each.name)
        for path in Path(labs.__file__).parent.glob("*/*.py")
        for node in ast.walk(ast.parse(path.read_text("utf-8")))
        if isinstance(node, ast.ImportFrom) and not node.level and node.module.startswith("vkemu.")
        for each in node.names
    }
    assert {module for module, _ in imported - kept} == {"vkemu.api", "vkemu.shaders", "vkemu.tools.labs"}


@pytest.mark.parametrize(
    ("arguments", "breaks"),
    [
        ("a= b= c= * d= e= f=", False),
        ("a b= d e=", False),
        ("a b= * d", True),
        ("a * b= d e=", True),
        ("a c= b= * d e=", True),
        ("a b * d e=", True),
        ("a b= * d e= f", True),
    ],
)
def test_a_change_of_arguments_counts_only_if_an_old_call_would_fail(arguments, breaks):
    assert bool(list(surface.broken({"f()": ["a", "b=", "*", "d", "e="]}, {"f()": arguments.split()}))) == breaks


def test_a_lost_name_or_a_changed_value_counts():
    assert list(surface.broken({"A": ["X:1", "Y:2"], "B": []}, {"A": ["X:1", "Y:3", "Z:2"]})) == ["A: Y:2", "B"]


def test_the_listed_extensions_are_the_device_s(device):
    listed = {
        prefix + name
        for _, *cells in rows("Extensions")
        for prefix, cell in zip(("VK_KHR_", "VK_EXT_"), cells, strict=True)
        for name in names(cell)
    }
    assert listed == device.extensions.keys()


def test_the_features_that_are_listed_as_off_are_all_that_are(device):
    """Of the core's structures, and of any other that has a feature which is on."""
    structures = [
        {each.name for each in registry.layout(name).members if each.type == "VkBool32"}
        for name in registry.STRUCTURE_NAMES
        if re.match("VkPhysicalDevice.*Features", name)
    ]
    off = set().union(*(each for each in structures if each & device.features)) - device.features
    assert {name for _, cell in rows("Features") for name in names(cell)} == off


def test_the_listed_limits_are_the_device_s(device):
    limits = device.limits
    listed = {name: int(number.replace(",", "")) for _, number, cell in rows("Limits") for name in names(cell)}
    assert listed and [name for name, number in listed.items() if limits[name] not in (number, (number,) * 3)] == []
