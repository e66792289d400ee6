"""Detects a file's format from its content, and passes it to that format's reader."""

import re
from typing import Any

from gate.cases import pasted
from gate.cases.formats import native
from gate.cases.formats.records import golden_groups, lists_of_records
from gate.cases.source import Source
from gate.config import columns
from gate.config.text_file import decode, read_bytes
from gate.config.yaml_tree import parse_all, problem_at
from gate.core.case import Case
from gate.core.errors import InputError, refuse
from gate.core.json_data import items
from gate.core.text import one_line

_YAML_SUFFIXES = frozenset({".yaml", ".yml", ".json", ".jsonl", ".ndjson"})
_CSV_SUFFIXES = frozenset({".csv", ".tsv"})
SUFFIXES = _YAML_SUFFIXES | _CSV_SUFFIXES | {".xlsx", ".xlsm", ".xls", ".ods"}
"""What counts as a case file inside a folder. A file that is named outright is read whatever its suffix.

.xls and .ods are listed so that they are refused. Skipping their cases silently could make a run pass.
"""

_ZIP, _OLD_OFFICE = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"
_STARTS_AS_YAML = re.compile(r"\s*(\[\s*\{|\{\s*\"|---|- \w+:|(name|cases|test_cases|questions):\s)")


def read_file(source: Source) -> list[Case]:
    data = read_bytes(source.path, source.shown)
    if data.startswith(_OLD_OFFICE):
        raise refuse("is an .xls workbook, or has a password", "save it as .xlsx, without one", source.shown)
    if data.startswith(_ZIP):
        from gate.cases.formats.sheets import sheet, workbook

        return sheet.read(workbook.read(data, source.shown), source)
    text = pasted.unfenced(decode(data, source.shown, source.context.warnings.append))
    if not text.strip():
        return _read_documents([], source)
    # The suffix only decides whether YAML or CSV is tried first, and which error is shown if both fail.
    suffix = source.path.suffix.lower()
    try:
        maybe_yaml = suffix not in _CSV_SUFFIXES or _STARTS_AS_YAML.match(text)
        documents = parse_all(pasted.as_yaml(text), source.shown) if maybe_yaml else None
    except InputError:
        if suffix not in _CSV_SUFFIXES and not _has_header(text, source.columns):
            raise
        documents = None
    if documents is not None and (any(map(_is_case_document, documents)) or not _has_header(text, source.columns)):
        return _read_documents(documents, source)
    from gate.cases.formats.sheets import delimited, sheet

    return sheet.read([delimited.read(text, source.shown, source.columns.known)], source)


def if_skipped(case_format: str) -> tuple[str, str]:
    """What users of the format call a case that expects nothing, and how to make it a test."""
    if case_format == "google-adk":
        return "case", 'give each a "final_response", "tool_uses" or "rubrics"'
    return "row", "fill in what is expected"


def _is_case_document(document: Any) -> bool:
    """A title such as "Exported: today" above a table can make the whole of it pass for a YAML mapping."""
    return isinstance(document, list) or (
        isinstance(document, dict)
        and ("script" in document or any(isinstance(part, dict | list) for part in document.values()))
    )


def _has_header(text: str, known_names: columns.ColumnNames) -> bool:
    """Whether some line near the top is a row of column names, which no line of YAML or JSON is."""
    for line in text[:20_000].split("\n"):
        names = {known_names.known(cell) for cell in re.split("[,;\t|]", line)}
        if names & columns.CONVERSATION and names & columns.EXPECTATION and not re.search(r"[:#{\[]", line):
            return True
    return False


def _read_documents(documents: list[Any], source: Source) -> list[Case]:
    if not documents:
        raise refuse("holds no case", "write one, or delete the file", source.shown, 1)
    if documents[1:] and all(golden_groups(it, source.columns) == {"": [it]} for it in documents):
        documents = [documents]  # one record a document
    return [case for document in documents for case in _read_document(document, source)]


def _read_document(document: Any, source: Source) -> list[Case]:
    keys = list(document) if isinstance(document, dict) else []
    if _is_google_adk(document, source):
        from gate.cases.formats import google_adk

        return google_adk.read(document, source)
    if keys and _is_google_adk_config(document):
        source.context.guesses.append(f"{source.shown}: taken for the settings of Google ADK, and passed over")
        return []
    if "goal_details" in keys or ("story" in keys and "goals" in keys):
        from gate.cases.formats import watsonx_adk

        return watsonx_adk.read(document, source)
    if groups := golden_groups(document, source.columns):
        from gate.cases.formats import golden, questions

        for name, records in lists_of_records(document).items() if groups.keys() != {""} else ():
            if name not in groups:
                cause = f'the list "{one_line(name, 60)}" has no question with an expectation, and is passed over'
                remedy = 'map its keys under `columns`, or start its own key with "x-" if it holds no cases'
                source.context.warnings.append(str(problem_at(source.shown, records, (), cause, remedy)))
        if questions.is_question_list(document, groups, source.columns):
            return questions.read(document, source, next(iter(groups)) or None)
        return golden.read(groups, source)
    if "test_cases" in keys:
        from gate.cases.formats.rasa import reader

        return reader.read(document, source)
    return native.read(document, source)


def _is_google_adk(document: Any, source: Source) -> bool:
    if isinstance(document, dict):
        listed = document.get("eval_cases", document.get("evalCases"))
        first = listed[0] if isinstance(listed, list) and listed else {}
        own_keys = {"eval_id", "evalId", "conversation", "conversation_scenario", "conversationScenario"}
        return listed is not None and (not isinstance(first, dict) or not first or bool(first.keys() & own_keys))
    records = [it for it in document if isinstance(it, dict)] if isinstance(document, list) else []
    turns = [turn for it in records for turn in items(it.get("data")) if isinstance(turn, dict)]
    if any("query" in turn for turn in turns):
        return "name" in records[0]
    is_named_so = source.path.name.endswith(".test.json")
    return any("query" in it and ("expected_tool_use" in it or is_named_so) for it in records)


def _is_google_adk_config(document: dict[str, Any]) -> bool:
    rest = {key: part for key, part in document.items() if key != "criteria"}
    has_cases = rest.keys() & {"turns", "script", "name"} or lists_of_records(rest)
    return isinstance(document.get("criteria"), dict) and not has_cases
