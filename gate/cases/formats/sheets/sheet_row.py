"""Reads one row of a sheet as a case, and its `evalMode` and `expected` as a check."""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from gate.cases.formats.sheets import cell_values, columns, extras
from gate.cases.formats.sheets.table import LocalDate
from gate.cases.source import prefixing
from gate.checks.judged import Semantic
from gate.checks.text import Contains, ContainsAny, Equals, Intent, NotContains, Regex, regex_problem
from gate.config.yaml_tree import is_null, typed
from gate.core.case import Case, LoadShape, Turn
from gate.core.check import Check
from gate.core.codec import digest
from gate.core.errors import refuse
from gate.core.limits import REGEX_SECONDS
from gate.core.text import did_you_mean, one_line, visible

_LONGEST_NAME = 100
_LISTS = {"mustInclude": Contains, "mustNotInclude": NotContains}
_TURN_CELLS = ("utterance", "expected", "evalMode", "intent", *_LISTS, "humanDelayMs")
_TURN_EXTRAS = ("checks", "metadata", "ordered")
_DASHES = ("-", "--", "–", "—")
_SETTINGS = (*columns.LOAD, "turns", "evalMode", "humanDelayMs", "enabled", "critical")
_NO_VALUE = {
    **dict.fromkeys((*_LISTS, "intent", "tags"), _DASHES),
    **dict.fromkeys(_SETTINGS, (*_DASHES, "n/a", "na", "none", "null")),
}
"""What people and programs put in a cell that has no value."""
_TURNS_EXAMPLE = 'write it like [{"user": "Hello", "expected": "greet"}]'

_MODES = ("intent", "contains", "regex", "semantic", "exact")
_OTHER_MODE_NAMES = {"equals": "exact", "exactmatch": "exact", "regexp": "regex", "performancescalability": ""}
_LABEL = re.compile(r"#?[A-Za-z_][A-Za-z0-9_À-ɏ]*+(?:[./:-]\w++)*+")
_SLASHED = re.compile(r"/(.+)/([dgimsu]{0,6})", re.S)
_BETWEEN_SLASHED = re.compile(r"(?<!\\)(/[dgimsu]{0,6})\s*+\|\|\s*+(?=/)")
_JAVASCRIPT = re.compile(r"\\k<(\w+)>|\\u\{([0-9A-Fa-f]{1,6})\}|\\.|\[\^]", re.S)
_PROSE_WORDS = 4


def tidy_name(text: str) -> str:
    """Puts a name on one line, and normalises its accents."""
    return visible(unicodedata.normalize("NFC", " ".join(text.split())))


def name_for(texts: Sequence[str]) -> str:
    """Names a case after what the user says, so that it keeps its id when it moves within its file."""
    whole = tidy_name(" → ".join(texts))
    short = one_line(whole, _LONGEST_NAME)
    return short if len(whole) <= _LONGEST_NAME else f"{short} {digest(whole)[:6]}"


def read_row(cells: Mapping[str, str], file: str, line: int, tags: tuple[str, ...] = ()) -> Case:
    """Raises InputError, without a place, which the caller knows."""
    cells = {column: text for column, text in cells.items() if text[:5].lower() not in _NO_VALUE.get(column, ())}
    mode = _read_mode(cells.get("evalMode", ""))
    load = _load(cells)
    turns = _turns(cells["turns"], mode, line) if "turns" in cells else []
    if turns:
        last = turns[-1]
        own = _checks(cells, mode if "expected" in cells else "", line)
        turns[-1] = replace(last, checks=(*last.checks, *(check for check in own if check not in last.checks)))
        if mode == "semantic" and not any(turn.checks for turn in turns):
            turns[-1] = replace(turns[-1], checks=(_check_for(mode, "", line),))
    elif "utterance" in cells:
        mode_is_unused = "expected" not in cells and mode != "semantic" and (load or cells.keys() & {"intent", *_LISTS})
        checks = _checks(cells, "" if mode_is_unused else mode, line)
        turns = [Turn(cells["utterance"], tuple(checks), human_delay_ms=_delay(cells.get("humanDelayMs", "0")))]
    elif cells.keys() & columns.EXPECTATION - {"evalMode"}:
        raise refuse("the user says nothing", 'fill in "utterance" or "turns"')
    # A bare number is not used as the name, because it changes when rows are inserted.
    label = cells.get("id", "") if any(map(str.isalpha, cells.get("id", ""))) else ""
    said = [turn.user for turn in turns]
    if "utterance" in cells and said[0] != cells["utterance"]:
        said = [cells["utterance"]]
    case = Case(
        name=tidy_name(cells.get("name", label)) or name_for(said),
        file=file,
        line=line,
        format="sheet",
        description=cells.get("description", ""),
        tags=(*cell_values.split(cells.get("tags", ""), "tags", r"\|\||[,;\n]"), *tags),
        enabled=cell_values.flag(cells.get("enabled", "yes"), "enabled"),
        critical=cell_values.flag(cells["critical"], "critical") if "critical" in cells else None,
        turns=tuple(turns),
        load=load,
    )
    if "gate" in cells:
        case = extras.apply_to_case(case, typed(cell_values.loose_json(cells["gate"], "gate")))
    if not case.turns and not case.script:
        raise refuse("the user says nothing", 'fill in "utterance" or "turns"')
    if not case.name:
        raise refuse("the case has no name", 'fill in "name"')
    if not (case.tests_something or case.load):
        raise refuse(f'"{one_line(case.name, 60)}" tests nothing', 'fill in "expected", or set evalMode to semantic')
    return case


def _checks(cells: Mapping[str, Any], mode: str, line: int, *, in_turns: bool = False) -> list[Check]:
    checks = []
    if "expected" in cells or mode:
        expected = cells.get("expected", "")
        checks.append(_check_for(mode or _guess_mode(expected, in_turns=in_turns), expected, line))
    if "intent" in cells:
        checks.append(_check_for("intent", cells["intent"], line))
    for column, cls in _LISTS.items():
        given = cells.get(column, [])
        if isinstance(given, LocalDate):
            checks.append((ContainsAny if cls is Contains else cls)(given.spellings, line))
        elif items := given if isinstance(given, list) else cell_values.split(given, column, r"\|\||\n"):
            checks.append(cls(items, line))
    return checks


def _load(cells: Mapping[str, str]) -> LoadShape | None:
    users, requests = (
        cell_values.whole_number(cells.get(column, "1"), column, 0) or 1
        for column in ("threadCount", "requestsPerThread")
    )
    marked = cell_values.flag(cells.get("performance_scalability", "no"), "performance_scalability")
    return LoadShape(users, requests) if marked or users > 1 or requests > 1 else None


def _delay(text: Any) -> float:
    if isinstance(text, str) and re.fullmatch(r"[0-9]{1,9}\.[0-9]{1,2}|[0-9]{4,9}\.[0-9]+", text):
        return float(text)
    return cell_values.whole_number(str(text), "humanDelayMs", 0)


def _turns(text: str, row_mode: str, line: int) -> list[Turn]:
    text = re.sub(r"^turns\s*=\s*", "", text)
    items = cell_values.loose_json(text, "turns") if text[:1] in ("[", "{") else None
    if not isinstance(items, list | dict):
        raise refuse('"turns" must be a JSON array', _TURNS_EXAMPLE)
    turns = []
    for number, item in enumerate(items if isinstance(items, list) else [items], 1):
        with prefixing(f"turn {number}: "):
            turns.append(_turn({"user": item} if isinstance(item, str) else item, row_mode, line))
    return turns


def _turn(item: Any, row_mode: str, line: int) -> Turn:
    if not isinstance(item, dict):
        raise refuse("must be an object", _TURNS_EXAMPLE)
    cells: dict[str, Any] = {}
    for key, value in item.items():
        if key in _TURN_EXTRAS:
            continue
        if (column := columns.known(key)) not in _TURN_CELLS:
            raise refuse(f'unknown key "{one_line(key, 60)}"', did_you_mean(key[:60], ("user", *_TURN_CELLS[1:])))
        if column in cells:
            raise refuse(f'two keys stand for "{column}"', "keep one")
        if not is_null(value) and value != [] and (not isinstance(value, str) or value.strip()):
            texts = cell_values.texts(value, key)
            if isinstance(value, list) and column in ("utterance", "evalMode", "humanDelayMs"):
                raise refuse(f'"{key}" must be one value', "remove the brackets")
            cells[str(column)] = texts if isinstance(value, list) else texts[0]
    if "utterance" not in cells:
        raise refuse('"user" is missing or empty', _TURNS_EXAMPLE)
    mode = _read_mode(cells.get("evalMode", ""))
    if not mode and "expected" in cells and row_mode not in ("intent", "semantic"):
        mode = row_mode
    checks = _checks(cells, mode, line, in_turns=True)
    turn = Turn(cells["utterance"], tuple(checks), human_delay_ms=_delay(cells.get("humanDelayMs", "0")))
    own = {key: typed(item[key]) for key in _TURN_EXTRAS if key in item}
    return extras.apply_to_turn(turn, own, line) if own else turn


def _read_mode(text: str) -> str:
    """One of _MODES, or "" for none."""
    word = columns.normalise(text)
    if word not in _MODES and word not in _OTHER_MODE_NAMES and text.strip():
        raise refuse(f'unknown evalMode "{one_line(text, 60)}"', did_you_mean(text[:60], _MODES))
    return _OTHER_MODE_NAMES.get(word, word)


def _guess_mode(expected: str | list[str], *, in_turns: bool) -> str:
    """Inside `turns`, any single label is an intent. Elsewhere it needs an underscore, or it is text to look for."""
    if isinstance(expected, LocalDate):
        return "contains"
    options = _options(expected)
    if all(map(_LABEL.fullmatch, options)) and (in_turns or any("_" in option for option in options)):
        return "intent"
    if _SLASHED.fullmatch(options[0]):
        return "regex"
    return "semantic" if in_turns or any(len(option.split()) >= _PROSE_WORDS for option in options) else "contains"


def _check_for(mode: str, expected: str | list[str], line: int) -> Check:
    if mode == "regex":
        return Regex([_pattern(expected)], line)
    options = _options(expected) if expected else []
    if mode == "semantic":
        listed = "Any one of these:\n" + "\n".join(f"- {option}" for option in options)
        return Semantic({"reference": listed if options[1:] else next(iter(options), None), "threshold": None}, line)
    if not options:
        raise refuse(f'evalMode is {mode}, and "expected" is empty', "fill it in")
    if mode == "intent":
        return Intent([option.removeprefix("#") or option for option in options], line)
    options = expected.spellings if isinstance(expected, LocalDate) else options
    if mode == "exact":
        return Equals(options, line)
    return ContainsAny(options, line) if options[1:] else Contains(options, line)


def _options(expected: str | list[str]) -> list[str]:
    options = expected if isinstance(expected, list) else cell_values.split(expected, "expected")
    if not options:
        raise refuse('"expected" names nothing', "fill it in")
    return options


def _pattern(expected: str | list[str]) -> str:
    """Builds one regex from a cell. `||` separates only whole regexes in slashes, as in /yes/i || /ok/."""
    parts = expected if isinstance(expected, list) else [expected]
    if isinstance(expected, str) and expected.startswith("/"):
        pieces = [*_BETWEEN_SLASHED.split(expected), ""]
        slashed = [body + end for body, end in zip(pieces[::2], pieces[1::2], strict=True)]
        parts = slashed if all(map(_SLASHED.fullmatch, slashed)) else parts
    if not expected:
        raise refuse('evalMode is regex, and "expected" is empty', "fill it in")
    read = [_flags_and_body(part) for part in parts]
    flags, body = read[0]
    pattern = (
        "|".join(f"(?{flags}:{body})" for flags, body in read) if read[1:] else f"(?{flags}){body}" if flags else body
    )
    if regex_problem(pattern) and not regex_problem(translated := _JAVASCRIPT.sub(_as_python, pattern)):
        pattern = translated
    if problem := regex_problem(pattern):
        raise refuse(one_line(problem.cause, 300), problem.remedy)
    if "||" in pattern and _matches_anything(pattern):
        raise refuse(f'the regex "{one_line(pattern, 60)}" matches every reply', "inside a regex, write | for ||")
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
