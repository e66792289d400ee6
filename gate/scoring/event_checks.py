"""Rasa's checks on the events of a turn."""

from gate.scoring.scope import CheckKind

CHECKS: dict[str, CheckKind] = {}
