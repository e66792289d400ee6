"""Rasa's end-to-end test files."""

from gate.cases.formats.rasa.reader import read

__all__ = ["read"]
