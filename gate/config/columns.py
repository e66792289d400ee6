"""The names that people give the columns of a sheet and the keys of a question."""

import difflib
import re
import unicodedata
from collections.abc import Mapping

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
_LONGEST = 60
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
    word = normalise(name)
    return _COLUMNS.get(word) or _PLURALS.get(word)


def of_header(headings: Mapping[int, str]) -> dict[int, str]:
    """The column for each position of a header. Beside "expected", a plural such as "references" is something else."""
    words = {index: normalise(text) for index, text in headings.items()}
    exact = {index: _COLUMNS[word] for index, word in words.items() if word in _COLUMNS}
    taken = set(exact.values())
    return exact | {
        index: _PLURALS[word] for index, word in words.items() if word in _PLURALS and _PLURALS[word] not in taken
    }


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
