"""The exit status and the word for each way in which a run can end."""

from vkemu import errors

_STATUSES = {"PASS": 0, "FAIL": 1, "ERROR": 2, "UNSUPPORTED": 3, "LOST": 4, "CRASHED": 4}
_WORDS = {
    errors.ValidationError: "FAIL",
    errors.DeadlockError: "FAIL",
    errors.HazardError: "FAIL",
    errors.ExpectationError: "FAIL",
    errors.UnsupportedError: "UNSUPPORTED",
    errors.DeviceLostError: "LOST",
}


def status_of(word: str) -> int:
    """A file of results may have been edited to hold any word."""
    return _STATUSES.get(word, _STATUSES["ERROR"])


def verdict(error: BaseException) -> tuple[int, str]:
    word = _WORDS.get(type(error), "ERROR")
    return status_of(word), word
