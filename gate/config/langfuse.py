"""The `langfuse` block, and how gate.yaml names a prompt in Langfuse."""

from typing import Literal, Self

from pydantic import Field, model_validator

from gate.config.validation import Count, Many, Model, Pattern, Text

CloudPlan = Literal["hobby", "core", "pro", "unlimited"]
Api = Literal["v3", "v4"]


class LangfuseSettings(Model):
    required: bool = Field(False, description="Exit 3 where a trace or a score was not accepted.")
    mask: Many[Pattern] = Field([], description="Patterns to hide from Langfuse, besides the top-level `mask`.")
    plan: CloudPlan | None = Field(None, description="Whose rate limits to keep. Default: hobby on Cloud, else none.")
    api: Api | None = Field(None, description="v3 for a v4 server in legacy or dual mode. Default: ask the server.")


class PromptReference(Model):
    langfuse: Text = Field(description="The prompt's name in Langfuse.")
    label: Text | None = None
    version: Count | None = None

    @model_validator(mode="after")
    def _names_one_version(self) -> Self:
        if (self.label is None) == (self.version is None):
            raise ValueError("a prompt from Langfuse needs one version; give it either `label` or `version`")
        return self
