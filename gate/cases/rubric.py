"""Reads a rubric as people write one: weights, nested items and critical failures."""

import math
import re
from dataclasses import dataclass, field
from typing import Any

from gate.cases.rubric_lines import item_lines
from gate.cases.source import Source
from gate.config.validation import Path
from gate.config.yaml_tree import is_null, locate
from gate.core.case import Criterion, Rubric
from gate.core.errors import InputError, refuse
from gate.core.limits import MAX_DEPTH
from gate.core.text import one_line

_MARKER = re.compile(
    r"(?:[-*+]\s+(?:\[[ xX]\]\s)?|[•‣◦▪–—☐✓✔✅]\s*|(?P<dotted>\d+(?:\.\d+)+)[.)]?\s+|"
    r"\(?(?:\d+|[a-z]|[ivx]{2,4})[.)]\s+|\d+[.)、](?=\D))"
)
_AMOUNT = r"(?P<number>\d+(?:[.,]\d+)?)\s?(?:[%％]|percent|points?|pts?)"
_WEIGHTS = [
    re.compile(pattern, re.I)
    for pattern in (
        rf"[(\[（]\s?(?:weight\s?[:=]?\s?)?{_AMOUNT}(?: weight)?\s?[)\]）]",
        r"[(\[]\s?(?:weight\s?[:=]?\s?|(?=0?\.\d+\s?[)\]]\.?$))(?P<number>\d*\.?\d+)\s?[)\]]",
        rf"(?:\s[-–—=|]|:|,? weight:?)\s?{_AMOUNT}\.?$",
        rf"^{_AMOUNT}\s?[-–—:|]\s",
    )
]
_BARE_WEIGHT = re.compile(rf" {_AMOUNT}\.?$")
_CRITICAL = re.compile(
    r"(?:(?:critical|automatic|auto|instant|immediate|hard)[ _-]?(?:fail(?:ure)?s?|errors?|issues?)"
    r"(?: conditions| criteria| if| when)?|deal[ -]?breakers?|show[ -]?stoppers?|red flags|must (?:not|never) happen|"
    r"fail(?:ure)? (?:conditions|criteria)|(?:(?:the )?(?:test|case) )?(?:automatically )?fails? (?:if|when))"
    r"\s?(?:\([^()]*\))?\s?(?:[:：]\s?(?P<rest>.*))?|critical\s?:",
    re.I,
)
_PLAINLY_CRITICAL = re.compile(  # the other headings, such as "Red flags", are as likely to name a topic
    r"(?:critical|automatic|auto|instant)[ _-]?fail|[^:]*\bfails? (?:if|when)|must |critical ?:", re.I
)
_HEADING = re.compile(
    r"(?:(?:scoring |acceptance |evaluation |success |pass )?criteria|rubric|scoring|requirements)\s?:?|"
    rf"total\W*(?:{_AMOUNT}|[\d.]+)\W*",
    re.I,
)
_THRESHOLD = re.compile(
    r"(?:(?:pass(?:ing)? )?threshold|pass(?:ing)? (?:mark|score)|minimum score)\W+\d[\d.]* ?%?\.?", re.I
)
_NOTHING = re.compile(r"\W*(?:(?:none|n/a)\W*)?", re.I)
_NOTE = re.compile(r"(?:notes?|n\.?b\.?) ?: ?\S", re.I)
_CALLED_CRITICAL = re.compile(r"^critical ?[:!]|[(\[](?:[^()\[\]]{1,12}, ?)?critical[)\]]", re.I)
_CHOICE = re.compile(
    r"\b(?:(?:one|two|any|some) (?:or more )?of(?: the following| these)?|either|such as|for example|e\.g)\W*$", re.I
)
_LEVEL = re.compile(
    r"(?:(?:full|half|partial|no|zero)(?: marks?| credit| points| score)?|excellent|good|fair|poor|bad|pass|fail|"
    r"(?:score )?[01](?:\.\d+)?) ?(?:[:=]|[-–—] |if )",
    re.I,
)


@dataclass(slots=True)
class _Item:
    text: str
    line: int | None = None
    depth: int = -1
    marked: bool = False
    weight: float | None = None
    parts: list["_Item"] = field(default_factory=list)


def read_rubric(text: str | None, criteria: list[str] | None, document: Any, path: Path, source: Source) -> Rubric:
    """The rubric of the case at `path`, from its `rubric` or its `criteria`."""
    key = "criteria" if text is None else "rubric"
    try:
        return build_rubric(None if text is not None and is_null(text) else text, criteria)
    except InputError as error:
        problem = error.problems[0]
        below = problem.line if problem.line and "\n" in (text or "") else 0
        raise refuse(problem.cause, problem.remedy, source.shown, locate(document, (*path, key))[0] + below) from error


def build_rubric(text: str | None, criteria: list[str] | None = None) -> Rubric:
    """Raises InputError, with a line of `text` if one is at fault. With `criteria`, it may list only failures."""
    scored, critical, notes = _parse_outline(text or "")
    if criteria and scored.parts:
        raise refuse('both "rubric" and "criteria" list criteria', "move them into one of the two")
    scored.parts += [_Item(" ".join(criterion.split()), marked=True) for criterion in criteria or ()]
    if not scored.parts and not critical.parts:
        raise refuse("the rubric is empty", "list what the agent should do, one criterion a line")
    if not criteria or (len(criteria) > 1 and all(map(_weight_in, criteria))):  # else "(20%)" is no weight
        _extract_weights(scored)
    note = "".join(f" ({note})" for note in notes)
    shares = tuple(Criterion(item.text + note, item.weight) for item in _distribute_weights(scored, 1.0, ""))
    return Rubric(shares, tuple(failure + note for failure in _flatten(critical, "")))


def _parse_outline(text: str) -> tuple[_Item, _Item, list[str]]:
    """Returns the scored items, the critical failures, and the notes that apply to all of them."""
    scored, critical = _Item(""), _Item("")
    stack = [scored]
    notes = _Item("")
    after_gap, above = True, ""
    lines = list(item_lines(text))
    resume: tuple[int, list[_Item]] | None = None  # the depth of a heading that is a list item, and the place before it
    for index, (number, raw) in enumerate(lines):
        line = " ".join(raw.split())
        marker = _MARKER.match(line)
        words = line[marker.end() :] if marker else line
        bare = words.strip("#*_=⚠\ufe0f❌🚨🚫⛔❗ ")
        if not re.search(r"\w", bare):
            after_gap = True
            continue
        depth = _depth(raw)
        if resume and marker and depth <= resume[0]:
            stack, resume = resume[1], None
        if heading := _CRITICAL.fullmatch(bare):
            below = next((other for _, other in lines[index + 1 : index + 20] if re.search(r"\w", other)), None)
            if _is_heading(heading, raw, below):
                critical.parts += [_Item(part.strip(), number) for part in (heading["rest"] or "").split(";")]
                has_sub_items = bool(marker and below and _depth(below) > depth)
                resume = (depth, stack) if has_sub_items else None
                stack, after_gap = stack if marker and heading["rest"] and not has_sub_items else [critical], True
                continue
        if not marker and _HEADING.fullmatch(bare):
            stack, after_gap = [scored], True
            continue
        if _THRESHOLD.fullmatch(bare):
            raise refuse("the pass mark is no criterion", "give the case a key such as `threshold: 0.8`", line=number)
        if not marker and not raw[0].isspace() and _NOTE.match(bare):
            notes.parts.append(_Item(bare, number, depth=0))
            stack, after_gap, above = [stack[0], notes.parts[-1]], False, ""
            continue
        if stack[0] is critical and critical.parts and after_gap and not scored.parts and _weight_in(words):
            stack = [scored]  # the failures came first, and the criteria have no heading
        last = stack[-1]
        previous_has_weight, above = _weight_in(above), words
        if not marker and not after_gap and not previous_has_weight and _continues_item(words, depth, last):
            last.text += f" {words}"
            continue
        if notes.parts and last is notes.parts[-1]:
            stack.pop()
        while stack[-1].depth >= depth:
            stack.pop()
        if len(stack) > MAX_DEPTH:
            raise refuse(f"the rubric is nested deeper than the limit of {MAX_DEPTH}", "flatten it", line=number)
        item = _Item(words.lstrip("# "), number, depth, bool(marker))
        stack[-1].parts.append(item)
        stack.append(item)
        after_gap = False
    if any(item.marked for item in scored.parts):
        first = scored.parts[0]
        if not (first.marked or first.parts or _weight_in(first.text)):  # an introduction, like "The agent should:"
            first.parts, scored.parts = scored.parts[1:], [first]
    critical.parts = [item for item in critical.parts if not _NOTHING.fullmatch(item.text)]
    return scored, critical, _flatten(notes, "")


def _depth(raw: str) -> int:
    depth = 2 * (len(raw) - len(raw.lstrip()))
    if not (marker := _MARKER.match(" ".join(raw.split()))):
        return depth
    if not marker[0][0].isdigit():
        return depth + 1  # bullets under a numbered line or a title belong to it, indented or not
    return depth + (marker["dotted"] or "").count(".")


def _is_heading(found: re.Match[str], raw: str, below: str | None) -> bool:
    """Whether a line that reads like "Critical failures" heads a list of them. Otherwise it is a criterion."""
    words, is_item = found[0], bool(_MARKER.match(" ".join(raw.split())))
    is_plain = bool(_PLAINLY_CRITICAL.match(words))
    if (weight := _weight_in(words)) and 0 < _percent(weight) < 100 and not (is_plain and found["rest"]):
        return False
    if found["rest"]:
        return is_plain or not is_item
    if words.endswith((":", "：")):
        return is_plain or not is_item or below is not None
    if below is None:
        return False
    # A bare "Red flags" heads a list only if it is set off, as by "#", or the line below it is.
    stands_out = raw.strip() != words or _depth(below) > _depth(raw) or _MARKER.match(below.strip()) is not None
    return is_plain or (stands_out and not is_item)


def _continues_item(words: str, depth: int, last: _Item) -> bool:
    """Whether a line without a number or bullet continues the item before it."""
    wrapped = depth > last.depth or words[0] == "(" or (words[0].islower() and (last.marked or last.text[0].isupper()))
    return wrapped and not last.text.endswith(":")


def _weight_in(text: str) -> re.Match[str] | None:
    return next((found[-1] for pattern in _WEIGHTS if (found := list(pattern.finditer(text)))), None)


def _extract_weights(parent: _Item) -> None:
    weights = [_weight_in(item.text) for item in parent.parts]
    # In "Offers 10%" the number is no weight. A bare number counts as one only if the list then adds up.
    loose = [found or _BARE_WEIGHT.search(item.text) for found, item in zip(weights, parent.parts, strict=True)]
    if len(loose) > 1 and all(loose) and _adds_up([_percent(found) for found in loose if found], parent):
        weights = loose
    for item, found in zip(parent.parts, weights, strict=True):
        if not found and _CALLED_CRITICAL.search(item.text):  # it may describe the failure or its opposite
            cause = f'"{one_line(item.text, 60)}" is called critical, but would only count towards the score'
            raise refuse(cause, 'list what must not happen under the heading "Critical Failures:"', line=item.line)
        if found:
            item.weight = 100 if len(weights) == 1 and _percent(found) == 1 and "%" not in found[0] else _percent(found)
            item.text = (item.text[: found.start()].rstrip() + item.text[found.end() :]).strip()
        if not re.search(r"\w", item.text):
            raise refuse("this weight has no criterion", "say what it is for", line=item.line)
        if _is_choice_or_scale(item):
            item.text, item.parts = _child_prefix("", item) + "; ".join(_flatten(item, "")), []
        _extract_weights(item)
        if item.weight is None and item.parts and all(part.weight is not None for part in item.parts):
            item.weight = sum(part.weight or 0 for part in item.parts)


def _percent(found: re.Match[str]) -> float:
    number = float(found["number"].replace(",", "."))
    is_share = number <= 1 and found["number"] != "1" and not re.search(_AMOUNT, found[0], re.I)
    return number * 100 if is_share else number


def _is_choice_or_scale(item: _Item) -> bool:
    """Alternatives, or the levels of a scale, stay one criterion, because no agent can meet them all."""
    if len(item.parts) < 2:
        return False
    if all(_LEVEL.match(part.text) for part in item.parts):
        return True
    return bool(_CHOICE.search(item.text)) and not any(_weight_in(part.text) for part in item.parts)


def _adds_up(weights: list[float], parent: _Item) -> bool:
    rounding = 1.0 if len(set(weights)) == 1 and len(weights) > 2 else 0.11  # three times 33% is meant as thirds
    total = sum(weights)
    return 0 < total < math.inf and any(
        abs(total - whole) <= rounding * whole / 100 for whole in (100, parent.weight) if whole
    )


def _distribute_weights(parent: _Item, share: float, prefix: str) -> list[Criterion]:
    """Makes a criterion of each innermost item. The weights of sub-items must total their parent's, or 100."""
    weights = [item.weight for item in parent.parts if item.weight is not None]
    if weights and (bare := next((item for item in parent.parts if item.weight is None), None)):
        cause = f'"{one_line(bare.text, 60)}" has no weight, and the others total {sum(weights):g}%'
        raise refuse(cause, "end it with one, like (20%), or take all the weights out", line=bare.line)
    total = sum(weights)
    if weights and not _adds_up(weights, parent):
        under = f' under "{one_line(parent.text, 60)}"' if parent.text else " of the rubric"
        wanted = 100 if parent.weight is None else parent.weight
        cause = f"the weights{under} total {total:g}%, not {wanted:g}%"
        raise refuse(cause, "change them so that they add up", line=parent.line)
    criteria = []
    for item in parent.parts:
        part = share * ((item.weight or 0) / total if weights else 1 / len(parent.parts))
        if item.parts:
            criteria += _distribute_weights(item, part, _child_prefix(prefix, item))
        else:
            criteria.append(Criterion(prefix + item.text, round(part, 12)))
    return criteria


def _flatten(parent: _Item, prefix: str) -> list[str]:
    return [
        text
        for item in parent.parts
        for text in (_flatten(item, _child_prefix(prefix, item)) if item.parts else [prefix + item.text])
    ]


def _child_prefix(prefix: str, item: _Item) -> str:
    """A sub-item such as "Service type" is prefixed with its parent's text, so that the judge understands it."""
    return f"{prefix}{item.text.rstrip(':. ')}: "
