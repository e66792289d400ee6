"""The `limits` of one case, as a case file and a sheet's column `gate` write them."""

from typing import Annotated

from pydantic import Field

from gate.config.validation import Count, Model, Positive


class NativeLimits(Model):
    max_messages: Annotated[int, Field(ge=2)] | None = None
    max_cost: Positive | None = None
    max_turns: Count | None = Field(None, description="Turns that a simulated user may take.")
