"""Runs the command line in this process."""

import sys
from unittest import mock

from click.testing import CliRunner

from vkemu import cli


def command(*arguments):
    """Raises its error."""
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
