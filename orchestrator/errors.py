"""Failures that users read. Each message names the cause and the next step."""

import difflib
import errno
import os
import traceback
from collections.abc import Iterable


class ConvertError(Exception):
    """Shown as one message, with no traceback."""

    exit_code = 1


class UsageError(ConvertError):
    """A wrong recipe or command line."""

    exit_code = 2


class ModelError(ConvertError):
    """The model cannot be fetched, read or run."""


class RepairRefused(ConvertError):
    """A repair cannot be made without changing what the model computes."""


class Unavailable(ConvertError):
    """The toolchain cannot run on this machine."""


def suggest(word: str, choices: Iterable[str]) -> str:
    """A sentence that offers the nearest choice, or all of them when none is near."""
    by_lower_case = {choice.lower(): choice for choice in choices}
    if nearest := difflib.get_close_matches(word.lower(), by_lower_case, n=1):
        return f"Did you mean '{by_lower_case[nearest[0]]}'?"
    return f"Choose from: {', '.join(by_lower_case.values()) or 'nothing'}."


def explain(error: Exception) -> str:
    """Any failure as one message. With CONVERT_DEBUG=1 an unforeseen one also prints its traceback."""
    if isinstance(error, ConvertError):
        return str(error)
    if isinstance(error, MemoryError):
        return "Out of memory. Run fewer --jobs, or use smaller shapes."
    if isinstance(error, UnicodeEncodeError) and error.encoding != "utf-8":
        return f"This locale cannot spell {error.object[error.start : error.end]!a}. Set LC_ALL=C.UTF-8."
    if isinstance(error, OSError) and error.strerror:
        where = f"{error.filename}: " if error.filename else ""
        full = error.errno in (errno.ENOSPC, errno.EDQUOT)
        advice = "Free some space (`convert cache prune`)" if full else "Put that right"
        return f"{where}{error.strerror}. {advice}, and run again."
    if os.environ.get("CONVERT_DEBUG"):
        traceback.print_exception(error)
    return (
        f"Unexpected {type(error).__name__}: {str(error)[:500]}. This is a fault in convert: "
        "run again with CONVERT_DEBUG=1, and report what it prints."
    )
