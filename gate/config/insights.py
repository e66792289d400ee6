"""The `coverage` and `scorecard` blocks."""

from typing import Literal

from pydantic import Field

from gate.config.validation import Many, Model, Positive, Share, Text

Requirement = Literal["code", "flakiness", "latency", "load", "cost", "coverage", "trend"]


class CoverageSettings(Model):
    tools: Many[Text] = Field([], description="The agent's tools, by name.")
    tool_files: Many[Text] = Field([], description="Files, folders or globs of OpenAI tool definitions.")
    flows: Many[Text] = Field([], description="The agent's flows, by id.")
    flow_files: Many[Text] = Field([], description="Files, folders or globs of Rasa flows. For a rasa agent: data.")
    commands: Many[Text] = Field([], description="The commands that the agent can issue, such as `start flow`.")


class ScorecardSettings(Model):
    min_score: Share | None = Field(None, description="A floor on the score. Default: that of `policy`, or 0.8.")
    min_pass_rate: Share | None = Field(None, description="A floor on the pass rate. Default: that of `policy`.")
    max_flaky: Share = Field(0.05, description="The share of repeated cases whose trials may disagree.")
    max_p95_ms: Positive | None = Field(None, description="A limit on the p95 of the replies.")
    max_cost: Positive | None = Field(None, description="The agent's mean dollars for one conversation.")
    min_coverage: Share | None = Field(None, description="A floor for each of tools, flows, flow steps and commands.")
    max_age_days: Positive = Field(7, description="How old the run and the load test may be.")
    max_decline: Share = Field(
        0.05, description="How far the score may lie below the median of up to ten earlier runs."
    )
    require: Many[Requirement] = Field(
        ["code", "flakiness"], description="What must have been measured, besides whatever has a limit above."
    )
