"""Turns a sheet's `evalMode` and `expected` into a check."""

import re

from gate.cases.formats.sheets import cell_values
from gate.cases.formats.sheets.columns import normalise
from gate.cases.formats.sheets.table import BadCell, LocalDate
from gate.checks.judged import Semantic
from gate.checks.text import Contains, ContainsAny, Equals, Intent, Regex, regex_problem
from gate.core.check import Check
from gate.core.limits import REGEX_SECONDS
from gate.core.text import did_you_mean, one_line

MODES = ("intent", "contains", "regex", "semantic", "exact")
_OTHER_NAMES = {"equals": "exact", "exactmatch": "exact", "regexp": "regex", "performancescalability": ""}
_LABEL = re.compile(r"#?[A-Za-z_][A-Za-z0-9_À-ɏ]*+(?:[./:-]\w++)*+")
_SLASHED = re.compile(r"/(.+)/([dgimsu]{0,6})", re.S)
_BETWEEN_SLASHED = re.compile(r"(?<!\\)(/[dgimsu]{0,6})\s*+\|\|\s*+(?=/)")
_JAVASCRIPT = re.compile(r"\\k<(\w+)>|\\u\{([0-9A-Fa-f]{1,6})\}|\\.|\[\^]", re.S)
_PROSE_WORDS = 4


def read_mode(text: str) -> str:
    """One of MODES, or "" for none."""
    mode = _OTHER_NAMES.get(normalise(text), normalise(text))
    if mode not in MODES and normalise(text) not in _OTHER_NAMES and text.strip():
        raise BadCell(f'unknown evalMode "{one_line(text, 60)}"', did_you_mean(text[:60], MODES))
    return mode


def guess_mode(expected: str | list[str], *, in_turns: bool) -> str:
    """Inside `turns`, any single label is an intent. Elsewhere it needs an underscore, or it is text to look for."""
    if isinstance(expected, LocalDate):
        return "contains"
    options = _options(expected)
    if all(map(_LABEL.fullmatch, options)) and (in_turns or any("_" in option for option in options)):
        return "intent"
    if _SLASHED.fullmatch(options[0]):
        return "regex"
    return "semantic" if in_turns or any(len(option.split()) >= _PROSE_WORDS for option in options) else "contains"


def check_for(mode: str, expected: str | list[str], line: int) -> Check:
    if mode == "regex":
        return Regex([_pattern(expected)], line)
    options = _options(expected) if expected else []
    if mode == "semantic":
        listed = "Any one of these:\n" + "\n".join(f"- {option}" for option in options)
        return Semantic({"reference": listed if options[1:] else next(iter(options), None), "threshold": None}, line)
    if not options:
        raise BadCell(f'evalMode is {mode}, and "expected" is empty', "fill it in")
    if mode == "intent":
        return Intent([option.removeprefix("#") or option for option in options], line)
    options = expected.spellings if isinstance(expected, LocalDate) else options
    if mode == "exact":
        return Equals(options, line)
    return ContainsAny(options, line) if options[1:] else Contains(options, line)


def _options(expected: str | list[str]) -> list[str]:
    options = expected if isinstance(expected, list) else cell_values.split(expected, "expected")
    if not options:
        raise BadCell('"expected" names nothing', "fill it in")
    return options


def _pattern(expected: str | list[str]) -> str:
    """Builds one regex from a cell. `||` separates only whole regexes in slashes, as in /yes/i || /ok/."""
    parts = expected if isinstance(expected, list) else [expected]
    if isinstance(expected, str) and expected.startswith("/"):
        pieces = [*_BETWEEN_SLASHED.split(expected), ""]
        slashed = [body + end for body, end in zip(pieces[::2], pieces[1::2], strict=True)]
        parts = slashed if all(map(_SLASHED.fullmatch, slashed)) else parts
    if not expected:
        raise BadCell('evalMode is regex, and "expected" is empty', "fill it in")
    read = [_flags_and_body(part) for part in parts]
    flags, body = read[0]
    pattern = (
        "|".join(f"(?{flags}:{body})" for flags, body in read) if read[1:] else f"(?{flags}){body}" if flags else body
    )
    if regex_problem(pattern) and not regex_problem(translated := _JAVASCRIPT.sub(_as_python, pattern)):
        pattern = translated
    if problem := regex_problem(pattern):
        raise BadCell(one_line(problem.cause, 300), problem.remedy)
    if "||" in pattern and _matches_anything(pattern):
        raise BadCell(f'the regex "{one_line(pattern, 60)}" matches every reply', "inside a regex, write | for ||")
    return pattern


def _as_python(found: re.Match[str]) -> str:
    """Translates a construct that only JavaScript's regexes have."""
    if found[1]:
        return f"(?P={found[1]})"
    return f"\\U{found[2]:0>8}" if found[2] else r"[\s\S]" if found[0] == "[^]" else found[0]


def _flags_and_body(text: str) -> tuple[str, str]:
    found = _SLASHED.fullmatch(text)
    return ("".join(flag for flag in "ims" if flag in found[2]), found[1]) if found else ("", text)


def _matches_anything(pattern: str) -> bool:
    import regex

    try:
        return all(regex.search(pattern, text, timeout=REGEX_SECONDS) for text in ("", "\0 a1 \0"))
    except (TimeoutError, MemoryError):
        return False
