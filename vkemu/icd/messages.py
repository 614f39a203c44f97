"""What becomes of an exception at the C boundary: a VkResult, and one line on standard error."""

import contextlib
import os
import re
import traceback

from vkemu import errors
from vkemu.icd.registry import VK

_MAX_REMEMBERED = 4096
_NULL = re.compile("'NoneType' object has no attribute|NULL pointer access")  # How Python and ctypes meet one.
_SERIAL_NUMBERS = re.compile(r"'unnamed \d+'|\b0x[0-9a-f]+")  # Each frame may have new objects.
_said: set[str] = set()


class ResultError(Exception):
    """Makes an entry point return a VkResult that needs no explaining, or else has a message."""

    def __init__(self, result: int, message: str = "") -> None:
        super().__init__(message)
        self.result = result


def say(message: str) -> None:
    """Once only, since a program repeats its mistakes in every frame. A host may have replaced `sys.stderr`."""
    if (kind := _SERIAL_NUMBERS.sub("", message)) not in _said and len(_said) < _MAX_REMEMBERED:
        _said.add(kind)
        with contextlib.suppress(OSError):
            os.write(2, f"vkemu: {message}\n".encode(errors="replace"))


def report(command: str, error: BaseException) -> int:
    """Explain why a command failed, and give its result."""
    if isinstance(error, ResultError):
        if str(error):
            say(f"{command}: {error}")
        return error.result
    if isinstance(error, errors.DeviceLostError):  # A fault's message starts so already, but not a closed device's.
        say(f"device lost: {str(error).removeprefix('device lost: ')}")
        return int(VK.ERROR_DEVICE_LOST)
    if isinstance(error, errors.Error):
        say(f"{command}: {error}")
    elif isinstance(error, MemoryError):
        say(f"{command}: the host is out of memory.")
    elif _NULL.match(str(error)):
        say(f"{command}: a handle or a pointer that it needs is null. Khronos's validation layer says which.")
    elif isinstance(error, ValueError) and " is not a valid " in str(error):  # An enum's own words.
        say(f"{command}: {error}.")
    else:
        place = traceback.extract_tb(error.__traceback__)[-1]
        say(
            f"{command}: {type(error).__name__}: {error} ({os.path.basename(place.filename)}:{place.lineno}). "
            "If Khronos's validation layer accepts the call, this is a bug in vkemu."
        )
    return _result_of(error)


def _result_of(error: BaseException) -> int:
    for kind, result in (
        (errors.OutOfMemoryError, VK.ERROR_OUT_OF_DEVICE_MEMORY),
        (MemoryError, VK.ERROR_OUT_OF_HOST_MEMORY),
        (errors.UnsupportedError, VK.ERROR_FEATURE_NOT_PRESENT),
        (errors.DeadlockError, VK.ERROR_DEVICE_LOST),
    ):
        if isinstance(error, kind):
            return int(result)
    return int(VK.ERROR_UNKNOWN)
