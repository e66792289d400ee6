"""The `langfuse` block, and how gate.yaml names a prompt in Langfuse."""

from typing import Literal, Self

from pydantic import Field, model_validator

from gate.config.validation import Count, Many, Model, Pattern, Text

CloudPlan = Literal["hobby", "core", "pro", "unlimited"]
Api = Literal["v3", "v4"]


class LangfuseSettings(Model):
    required: bool = Field(False, description="Exit 3 if a trace or score was not accepted, and exit 2 without keys.")
    mask: Many[Pattern] = Field([], description="Patterns to hide from Langfuse, besides the top-level `mask`.")
    plan: CloudPlan | None = Field(
        None, description="The rate limits to keep: hobby (Cloud's default), core, pro or unlimited."
    )
    api: Api | None = Field(None, description="`v3` for a v4 server in dual mode. Default: ask the server.")


class PromptReference(Model):
    langfuse: Text = Field(description="The prompt's name in Langfuse.")
    label: Text | None = None
    version: Count | None = None

    @model_validator(mode="after")
    def _names_one_version(self) -> Self:
        if (self.label is None) == (self.version is None):
            raise ValueError("a prompt from Langfuse needs one version; give it either `label` or `version`")
        return self
