"""Reads a list of questions, each with texts that its answer must and must not include.

A list with any further key is a golden set, which golden.py reads.
"""

import re
from typing import Any

from pydantic import Field

from gate.cases.formats import no_value
from gate.cases.formats.sheets.sheet_row import name_for, tidy_name
from gate.cases.source import Source, read_each
from gate.checks.text import Contains, NotContains
from gate.config import columns
from gate.config.validation import Many, Model, Text, validate
from gate.config.yaml_tree import Map, Plain, locate
from gate.core.case import Case, Turn
from gate.core.limits import MAX_CASES


class Question(Model):
    question: Text
    mustInclude: Many[Text] = Field(default_factory=list)
    mustNotInclude: Many[Text] = Field(default_factory=list)
    name: Text | None = None
    id: str | None = None
    description: str = ""
    tags: Many[Text] = Field(default_factory=list)
    enabled: bool = True
    critical: bool | None = None


_KEYS = {name: name for name in Question.model_fields} | {"utterance": "question"}
_OWN_KEYS = frozenset({"question", "mustinclude", "mustnotinclude"})
_REMARKS = ("note", "notes", "comment", "comments", "remark", "remarks", "category", "topic", "difficulty", "source")
_IN_CURLY_QUOTES = re.compile("“([^“”]+)”|„([^„“]+)“|‘([^‘]+)’")


def is_question_list(document: Any, groups: dict[str, list[Any]], names: columns.ColumnNames) -> bool:
    key, *others = groups
    around = document.keys() - {key, "$schema", "name", "description"} if key else ()
    if others or key not in ("", "questions", "cases", "tests") or not all(it.startswith("x-") for it in around):
        return False
    keys = {name for item in groups[key] if isinstance(item, dict) for name in item}
    if any(map(names.is_mapped, keys)) or not _OWN_KEYS.intersection(map(columns.normalise, keys)):
        return False
    is_keyed_by_id = isinstance(document, dict) and not key and groups[key][0] is not document
    return not is_keyed_by_id and all(_is_remark(it) or columns.known(it) in _KEYS for it in keys)


def _is_remark(key: str) -> bool:
    return columns.normalise(key) in _REMARKS or key.startswith("x-")


def read(document: Any, source: Source, key: str | None) -> list[Case]:
    """The questions are under `key`. If that is None, the document itself is the list."""
    items = document if key is None else document[key]
    listed = items if isinstance(items, list) else [items]
    if len(listed) > MAX_CASES:
        raise source.refuse(document, (), f"passes the limit of {MAX_CASES:,} cases", "list fewer")

    def read_one(index: int) -> Case:
        if not isinstance(listed[index], Map):
            raise source.refuse(items, [index], "this is not a question", 'give it "question" and "mustInclude"')
        return _read_question(_with_standard_keys(listed[index], source), source)

    return read_each(range(len(listed)), read_one)


def _with_standard_keys(item: Map, source: Source) -> Map:
    """Renames each key to the field of `Question` that it stands for, and drops remarks."""
    renamed = Map(item.position)
    for key, value in item.items():
        if _is_remark(key):
            continue
        name = _KEYS.get(columns.known(key) or "", key)
        if name in renamed:
            raise source.refuse(item, [key], f'two keys stand for "{name}"', "keep one")
        renamed[name], renamed.positions[name] = _unquoted(value), item.positions[key]
    return renamed


def _unquoted(value: Any) -> Any:
    """Removes curly quotes around a text. The author meant them as quotes, but YAML keeps them as text."""
    if isinstance(value, list):
        value[:] = map(_unquoted, value)
    elif isinstance(value, Plain) and _IN_CURLY_QUOTES.fullmatch(value):
        return value[1:-1]
    return value


def _read_question(item: Map, source: Source) -> Case:
    empty = {key: item.pop(key) for key in ("mustInclude", "mustNotInclude") if _has_no_value(item, key)}
    raw = validate(Question, item, source.shown)
    lists = ((Contains, "mustInclude", raw.mustInclude), (NotContains, "mustNotInclude", raw.mustNotInclude))
    for key, texts in (("question", [raw.question]), *(entry[1:] for entry in lists)):
        if not all(text.strip() for text in texts):
            raise source.refuse(item, [key], f'"{key}" holds an empty text', "give it a value, or remove it")
    checks = tuple(cls(texts, locate(item, [key])[0]) for cls, key, texts in lists if texts)
    return Case(
        name=tidy_name(raw.name or "") or name_for([raw.question]),
        file=source.file,
        line=item.position[0],
        format="questions",
        description=raw.description,
        tags=tuple(raw.tags),
        enabled=raw.enabled,
        critical=raw.critical,
        turns=(Turn(raw.question, checks),),
        skipped=not checks,
        guesses=tuple(f'"{text}" under {key} is taken for no value' for key, text in empty.items()),
    )


def _has_no_value(item: Map, key: str) -> bool:
    """A text in a list is meant as it stands. A word such as `None` is too, unless the question has no other check."""
    if not isinstance(text := item.get(key), str):
        return False
    if key == "mustNotInclude":
        return no_value.forbids_nothing(text)
    return no_value.is_mark(text) or (no_value.may_demand_nothing(text) and not item.get("mustNotInclude"))
