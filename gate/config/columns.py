"""The names that people give the columns of a sheet and the keys of a golden set, and the setting `columns`."""

import difflib
import re
import unicodedata
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Annotated

from pydantic import AfterValidator

from gate.core.text import did_you_mean, one_line

NAMES = {
    "utterance": "utterance, utterances, user utterance, test utterance, question, questions, user question, input,"
    " user input, input text, user, user message, user says, message, query, user query, prompt, user prompt, text",
    "turns": "turns, multi turn, conversation turns",
    "expected": "expected, expectedResponses, expected response, expected answer, expected answers, expected output,"
    " expected reply, expected result, expected behavior, expected behaviour, reference, reference answer,"
    " ground truth, ideal answer",
    "answer": "answer",
    "evalMode": "evalMode, evaluation mode, mode, eval type, evaluation type, evaluator, match type",
    "intent": "intent, expected intent, expected intents",
    "mustInclude": "mustInclude, must contain, should include, should contain",
    "mustNotInclude": "mustNotInclude, must not contain, should not include, should not contain",
    "humanDelayMs": "humanDelayMs",
    "threadCount": "threadCount, threads",
    "requestsPerThread": "requestsPerThread",
    "performance_scalability": "performance_scalability",
    "name": "name, test name, case name, test case name, test case, title",
    "id": "id, test id, case id, test case id",
    "description": "description",
    "tags": "tags, tag",
    "enabled": "enabled",
    "critical": "critical",
    "gate": "gate",
}
CONVERSATION = frozenset({"utterance", "turns", "gate"})
EXPECTATION = frozenset({"expected", "answer", "evalMode", "intent", "mustInclude", "mustNotInclude"})
LOAD = frozenset({"threadCount", "requestsPerThread", "performance_scalability"})
IGNORE = "ignore"
_LONGEST = 60
_WRAPPER = re.compile(r"(inputs?|vars|outputs?|reference_outputs|expect(ed|ations)?(_output)?|ground_truth|checks)\.")
_NOT_LETTERS = re.compile(r"\(.*?\)|[\W_]")


def normalise(name: str) -> str:
    """A name without its letter case, spaces, signs and remarks in brackets."""
    return _NOT_LETTERS.sub("", unicodedata.normalize("NFKC", name).casefold()) if len(name) <= _LONGEST else ""


_COLUMNS = {normalise(name): column for column, names in NAMES.items() for name in names.split(", ")}
_PLURALS = {f"{name}s": column for name, column in _COLUMNS.items() if column in EXPECTATION - {"evalMode"}}
_EASILY_MISSED = {
    normalise(name): name for column in sorted(EXPECTATION | LOAD | {"turns"}) for name in NAMES[column].split(", ")
}


def known(name: str) -> str | None:
    """The column that a heading stands for."""
    word = _word(name)
    return _COLUMNS.get(word) or _PLURALS.get(word)


def _word(name: str) -> str:
    """As `normalise`. A question or an expectation may also stand inside a key that only groups, such as `inputs`."""
    word = normalise(name)
    if word in _COLUMNS or not (wrapper := _WRAPPER.match(name)):
        return word
    inner = normalise(name[wrapper.end() :])
    wanted = {"utterance"} if name.startswith(("input", "vars")) else EXPECTATION - {"evalMode"}
    return inner if _COLUMNS.get(inner) in wanted else word


def _our_name(name: str) -> str:
    if not (known(name) or name.casefold() == IGNORE):
        raise ValueError(
            f'gate has no column "{one_line(name, 60)}"; {did_you_mean(name, ("question", *NAMES, IGNORE))}'
        )
    return known(name) or IGNORE


Columns = dict[str, Annotated[str, AfterValidator(_our_name)]]
"""The setting `columns`: for each name in the user's files, the column of gate's that it is."""


@dataclass(frozen=True, slots=True)
class ColumnNames:
    """The names that gate knows, and over them those that the user has mapped."""

    mapped: Mapping[str, str] = field(default_factory=dict)

    def with_setting(self, setting: Columns | None) -> "ColumnNames":
        return ColumnNames({**self.mapped, **{_mapped_key(name): ours for name, ours in (setting or {}).items()}})

    def is_mapped(self, name: str) -> bool:
        return bool(self.mapped) and _mapped_key(name) in self.mapped

    def known(self, name: str) -> str | None:
        column = self.mapped[_mapped_key(name)] if self.is_mapped(name) else known(name)
        return None if column == IGNORE else column

    def mapped_like(self, name: str) -> str | None:
        """A mapped name that may be a typo of this one."""
        return next(iter(difflib.get_close_matches(_mapped_key(name), self.mapped, n=1, cutoff=0.85)), None)

    def of_header(self, headings: Mapping[int, str]) -> dict[int, str]:
        """The column for each position of a header.

        A mapped name displaces any other for its column. Beside "expected", a plural such as "references" is something
        else.
        """
        found = {at: self.mapped[_mapped_key(text)] for at, text in headings.items() if self.is_mapped(text)}
        words = {at: _word(text) for at, text in headings.items() if at not in found}
        for table in (_COLUMNS, _PLURALS):
            taken = set(found.values())
            found |= {at: table[word] for at, word in words.items() if word in table and table[word] not in taken}
        return {at: column for at, column in found.items() if column != IGNORE}


def _mapped_key(name: str) -> str:
    """Unlike `normalise`, it keeps remarks in brackets, which may be all that tells two of the user's columns apart."""
    return re.sub(r"[\s_-]", "", unicodedata.normalize("NFKC", name).casefold())


def plainness(name: str) -> int:
    """How surely a name holds what the user says. `user` may hold an id, and `message` a line of a log."""
    word = normalise(name)
    return 2 if word in ("question", "query", "utterance") else 0 if word in ("user", "text", "message") else 1


def is_one_slip_from(name: str, meant: str) -> bool:
    """Whether one letter is missing, added, changed or moved."""
    words = normalise(name), normalise(meant)
    same = sum(block.size for block in difflib.SequenceMatcher(None, *words).get_matching_blocks())
    return max(map(len, words)) - same <= 1


def misspelt(name: str) -> str | None:
    """The heading that `name` may be a typo of. Only columns that hold checks or load settings are considered."""
    word = normalise(name)
    alike = [
        other
        for other in _EASILY_MISSED
        if abs(len(other) - len(word)) <= 1 and len(other) > 4 and other != word[1:]  # "preference" is a word too
    ]
    near = difflib.get_close_matches(word, alike, n=1, cutoff=0.87)
    return _EASILY_MISSED[near[0]] if near else None
