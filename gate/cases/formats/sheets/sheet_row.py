"""Reads one row of a sheet as a case, and its `evalMode` and `expected` as a check."""

import re
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

from gate.cases.formats import no_value
from gate.cases.formats.sheets import cell_values, extras
from gate.cases.formats.sheets.table import LocalDate
from gate.checks.answers import ContainsAnswer, must_stand_alone
from gate.checks.judged import Semantic
from gate.checks.patterns import regex_problem
from gate.checks.text import Contains, ContainsAny, Equals, Intent, NotContains, Regex
from gate.config import columns
from gate.config.yaml_tree import is_null, typed
from gate.core.case import Case, LoadShape, Turn
from gate.core.check import Check
from gate.core.codec import digest
from gate.core.errors import prefixing, refuse
from gate.core.limits import REGEX_SECONDS
from gate.core.text import did_you_mean, one_line, visible
from gate.core.words import word_count

_LONGEST_NAME = 100
_LISTS = {"mustInclude": Contains, "mustNotInclude": NotContains}
_TURN_CELLS = ("utterance", "expected", "evalMode", "intent", *_LISTS, "humanDelayMs")
_TURN_EXTRAS = ("checks", "metadata", "ordered")
_SETTINGS = (*columns.LOAD, "turns", "evalMode", "humanDelayMs", "enabled", "critical", "gate")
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


def is_mode(text: str) -> bool:
    word = columns.normalise(text)
    return word in _MODES or word in _OTHER_MODE_NAMES


def read_row(
    cells: Mapping[str, str], file: str, line: int, tags: tuple[str, ...] = (), doubts: list[str] | None = None
) -> Case:
    """Raises InputError, without a place, which the caller knows.

    `doubts` is given each cell, such as `None`, that was taken for an empty one though it could be an expectation.
    """
    row = _Row(line)
    is_missing = no_value.is_missing(cells.get("expected", ""))
    cells = row.filled(cells)
    mode = _read_mode(cells.get("evalMode", ""))
    if mode == "semantic" and is_missing:  # judged without the reference that it lacks, a wrong answer could pass
        mode = ""
    load = _load(cells)
    turns = _turns(cells["turns"], mode, row) if "turns" in cells else []
    if turns:
        last = turns[-1]
        own = _checks(cells, mode if "expected" in cells else "", row)
        turns[-1] = replace(last, checks=(*last.checks, *(check for check in own if check not in last.checks)))
        if mode == "semantic" and not any(turn.checks for turn in turns):
            turns[-1] = replace(turns[-1], checks=(_check_for(mode, "", line),))
    elif "utterance" in cells:
        checks = _checks(cells, mode if "expected" in cells or mode == "semantic" else "", row)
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
        guesses=tuple(row.guesses),
    )
    if "gate" in cells:
        case = extras.apply_to_case(case, typed(cell_values.loose_json(cells["gate"], "gate")))
    if not case.turns and not case.script:
        raise refuse("the user says nothing", 'fill in "utterance" or "turns"')
    if not case.name:
        raise refuse("the case has no name", 'fill in "name"')
    if not (case.tests_something or case.load):
        return replace(case, skipped=True)
    if doubts is not None:
        doubts += row.doubts
    return case


@dataclass(slots=True)
class _Row:
    """The place of a row, and what had to be guessed while it was read."""

    line: int
    guesses: list[str] = field(default_factory=list)
    doubts: list[str] = field(default_factory=list)

    def filled(self, cells: Mapping[str, Any], row_mode: str = "") -> dict[str, Any]:
        """The cells that hold a value. With a mode that compares text, a word such as `None` is one."""
        mode = cells.get("evalMode", row_mode)
        is_literal = is_mode(mode) and _read_mode(mode) not in ("semantic", "")
        kept = dict(cells)
        for column, text in cells.items():
            if not isinstance(text, str) or not _is_no_value(text, column, is_literal=is_literal):
                continue
            del kept[column]
            self.guesses.append(f'"{text}" under {column} is taken for an empty cell')
            if column in columns.EXPECTATION - {"evalMode"} and no_value.is_word(text):
                self.doubts.append(text)
        return kept


def _is_no_value(text: str, column: str, *, is_literal: bool) -> bool:
    if column == "mustNotInclude":
        return no_value.forbids_nothing(text)
    if column == "mustInclude":
        return no_value.is_mark(text) or no_value.may_demand_nothing(text)
    if column in _SETTINGS or column == "intent" or (column == "expected" and not is_literal):
        return no_value.is_mark(text) or no_value.is_word(text)
    return column != "utterance" and no_value.is_mark(text)


def _checks(cells: Mapping[str, Any], mode: str, row: _Row, *, in_turns: bool = False) -> list[Check]:
    checks, line = [], row.line
    if mode:
        checks.append(_check_for(mode, cells.get("expected", ""), line))
    elif "expected" in cells:
        checks.append(_guess_check(cells["expected"], line, in_turns=in_turns))
        row.guesses.append(f"there is no evalMode, so the check {checks[0].kind} is a guess")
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


def _turns(text: str, row_mode: str, row: _Row) -> list[Turn]:
    text = re.sub(r"^turns\s*=\s*", "", text)
    items = cell_values.loose_json(text, "turns") if text[:1] in ("[", "{") else None
    if not isinstance(items, list | dict):
        raise refuse('"turns" must be a JSON array', _TURNS_EXAMPLE)
    turns = []
    for number, item in enumerate(items if isinstance(items, list) else [items], 1):
        if isinstance(item, dict) and item.keys() >= {"role", "content"}:  # a chat message
            if item["role"] != "user":
                row.guesses.append(f"message {number} is not the user's, so it is not sent")
                continue
            item = {"user": item["content"]}
        with prefixing(f"turn {number}: "):
            turns.append(_turn({"user": item} if isinstance(item, str) else item, row_mode, row))
    return turns


def _turn(item: Any, row_mode: str, row: _Row) -> Turn:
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
    cells = row.filled(cells, row_mode)
    if "utterance" not in cells:
        raise refuse('"user" is missing or empty', _TURNS_EXAMPLE)
    mode = _read_mode(cells.get("evalMode", ""))
    if not mode and "expected" in cells and row_mode not in ("intent", "semantic"):
        mode = row_mode
    checks = _checks(cells, mode, row, in_turns=True)
    turn = Turn(cells["utterance"], tuple(checks), human_delay_ms=_delay(cells.get("humanDelayMs", "0")))
    own = {key: typed(item[key]) for key in _TURN_EXTRAS if key in item}
    return extras.apply_to_turn(turn, own, row.line) if own else turn


def _read_mode(text: str) -> str:
    """One of _MODES, or "" for none."""
    word = columns.normalise(text)
    if text.strip() and not is_mode(text):
        raise refuse(f'unknown evalMode "{one_line(text, 60)}"', did_you_mean(text[:60], _MODES))
    return _OTHER_MODE_NAMES.get(word, word)


def _guess_check(expected: str | list[str], line: int, *, in_turns: bool) -> Check:
    """Inside `turns`, any single label is an intent. Elsewhere it needs an underscore, or it is text to look for."""
    if isinstance(expected, LocalDate):
        return ContainsAnswer(expected.spellings, line)
    options = _options(expected)
    if all(map(_LABEL.fullmatch, options)) and (in_turns or any("_" in option for option in options)):
        return _check_for("intent", expected, line)
    if _SLASHED.fullmatch(options[0]):
        return _check_for("regex", expected, line)
    if in_turns or any(word_count(option) >= _PROSE_WORDS for option in options):
        return _check_for("semantic", expected, line)
    if any(map(must_stand_alone, options)):
        return ContainsAnswer(options, line)
    return _check_for("contains", expected, line)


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
