"""The tool goals of a watsonx ADK case."""

from gate.scoring.scope import CheckKind

CHECKS: dict[str, CheckKind] = {}
