"""The `langfuse` block."""

import re
from typing import Annotated, Literal

from pydantic import AfterValidator, Field

from gate.config.validation import Many, Model, Text

CloudPlan = Literal["hobby", "core", "pro", "unlimited"]


def _regular_expression(pattern: str) -> str:
    try:
        re.compile(pattern)
    except re.error as error:
        raise ValueError(f"this is not a regular expression ({error}); correct it") from error
    return pattern


Pattern = Annotated[Text, AfterValidator(_regular_expression)]


class LangfuseSettings(Model):
    required: bool = Field(False, description="Exit 3 where a trace or a score was not accepted.")
    mask: Many[Pattern] = Field([], description="Patterns to hide from Langfuse, besides the top-level `mask`.")
    plan: CloudPlan | None = Field(None, description="Whose rate limits to keep. Default: hobby on Cloud, else none.")
