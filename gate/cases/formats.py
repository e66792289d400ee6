"""Tells a file's format from its content, and hands it to that format's reader."""

from typing import Any

from gate.cases import native
from gate.cases.source import Source
from gate.config.source import decode, read_bytes
from gate.config.tree import parse_all
from gate.core.case import Case
from gate.core.errors import refuse

SUFFIXES = frozenset({".yaml", ".yml", ".json"})
"""What counts as a case file inside a folder. A file that is named outright is read whatever its suffix."""


def read_file(source: Source) -> list[Case]:
    documents = parse_all(decode(read_bytes(source.path, source.shown), source.shown), source.shown)
    if not documents:
        raise refuse("holds no case", "write one, or delete the file", source.shown, 1)
    return [case for document in documents for case in _read_document(document, source)]


def _read_document(document: Any, source: Source) -> list[Case]:
    if isinstance(document, dict) and "test_cases" in document:
        from gate.cases import rasa

        return rasa.read(document, source)
    return native.read(document, source)
