"""Runs the regular expressions that users write, within limits on their size and their time."""

import math
import re

from gate.core.errors import FaultKind, Problem, TrialError
from gate.core.limits import REGEX_SECONDS
from gate.core.text import one_line

_MAX_REPEATS = 100_000
_REGEX_REMEDY = "put a backslash before a bracket or sign meant as text"


def regex_problem(pattern: str) -> Problem | None:
    """Why a regular expression that a user wrote cannot be run, or None."""
    import regex

    # The library unrolls counted repeats as it compiles, so nested ones multiply.
    counts = [(bool(group), int(times[:9])) for group, times in re.findall(r"(\)?)\{(\d+)", pattern)]
    of_groups = math.prod(times or 1 for is_group, times in counts if is_group)
    if of_groups * max((times or 1 for is_group, times in counts if not is_group), default=1) > _MAX_REPEATS:
        return Problem(f'"{pattern}" repeats more than the limit of {_MAX_REPEATS:,} times', _REGEX_REMEDY)
    try:
        regex.compile(pattern)
    except (regex.error, RecursionError, OverflowError, MemoryError, ValueError) as error:
        return Problem(f'"{pattern}" is not a regular expression ({error})', _REGEX_REMEDY)
    return None


def search(pattern: str, text: str) -> bool:
    """Whether the pattern occurs in the text. Raises TrialError if finding out takes too long."""
    import regex

    try:
        return regex.search(pattern, text, timeout=REGEX_SECONDS) is not None
    except (TimeoutError, MemoryError):
        message = f"the regex {one_line(pattern, 80)} ran over the limit of {REGEX_SECONDS:g} s; simplify it"
        raise TrialError(FaultKind.CHECK, message) from None
