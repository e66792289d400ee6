"""The `langfuse` block."""

from typing import Literal

from pydantic import Field

from gate.config.validation import Many, Model, Pattern

CloudPlan = Literal["hobby", "core", "pro", "unlimited"]
Api = Literal["v3", "v4"]


class LangfuseSettings(Model):
    required: bool = Field(False, description="Exit 3 where a trace or a score was not accepted.")
    mask: Many[Pattern] = Field([], description="Patterns to hide from Langfuse, besides the top-level `mask`.")
    plan: CloudPlan | None = Field(None, description="Whose rate limits to keep. Default: hobby on Cloud, else none.")
    api: Api | None = Field(None, description="v3 for a v4 server in legacy or dual mode. Default: ask the server.")
