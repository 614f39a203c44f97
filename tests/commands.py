"""Runs the command line."""

import subprocess
import sys
from unittest import mock

from click.testing import CliRunner

from vkemu import cli


def command(*arguments):
    """In this process. Raises its error."""
    result = CliRunner().invoke(cli.vkemu, list(map(str, arguments)), standalone_mode=False)
    if result.exception:
        raise result.exception
    return result


def vkemu(*arguments):
    """Returns the exit status."""
    with (
        mock.patch.object(sys, "argv", ["vkemu", *map(str, arguments)]),
        mock.patch.dict("os.environ"),
    ):
        try:
            cli.main()
        except SystemExit as end:
            return end.code or 0


def run_cli(*arguments, **options):
    """In a process of its own."""
    command = [sys.executable, "-m", "vkemu", *map(str, arguments)]
    return subprocess.run(command, capture_output=True, encoding="utf-8", timeout=280, check=False, **options)
