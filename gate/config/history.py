"""The `coverage` and `scorecard` blocks."""

from pydantic import Field

from gate.config.validation import Many, Model, Share, Text


class CoverageSettings(Model):
    tools: Many[Text] = Field(default_factory=list)


class ScorecardSettings(Model):
    min_score: Share | None = None
