"""The `load` block."""

from typing import Annotated

from pydantic import Field

from gate.config.validation import Count, Model, Positive, Share

MAX_USERS = 10_000
LIMIT_KEYS = ("max_p95_ms", "max_first_token_p95_ms", "max_error_rate", "max_failed_rate", "max_slowdown")

NotNegative = Annotated[float, Field(ge=0)]


class LoadSettings(Model):
    in_run: bool = Field(False, description="Whether `gate run` plays the load cases too.")
    users: Annotated[int, Field(ge=1, le=MAX_USERS)] | None = Field(
        None, description="Conversations at once, up to 10,000. With `rate`, the most that may be open."
    )
    requests: Count | None = Field(
        None, description="Conversations for each user, by default 10. With `rate`, their total."
    )
    duration: Positive | None = Field(None, description="Seconds in which conversations begin, including the ramp.")
    ramp_up: NotNegative = Field(0, description="Seconds over which the load rises to its full height.")
    rate: Positive | None = Field(None, description="Conversations begun a second, however slowly the agent answers.")
    warm_up: bool = Field(False, description="Whether each user first plays a conversation that is not counted.")
    max_p95_ms: Positive | None = Field(None, description="A limit on the p95 of all turns.")
    max_first_token_p95_ms: Positive | None = Field(None, description="A limit on the p95 of the first token.")
    max_error_rate: Share | None = Field(None, description="The share of requests that may fail.")
    max_failed_rate: Share | None = Field(None, description="The share of conversations that may fail a check.")
    max_slowdown: NotNegative | None = Field(
        None, description="How much slower than the baseline the p50 or p95 may be. 0.2 means 20%."
    )
    slowdown_floor_ms: NotNegative = Field(10, description="A slowdown of fewer milliseconds never blocks.")

    def limits(self) -> dict[str, float]:
        return {key: limit for key in LIMIT_KEYS if (limit := getattr(self, key)) is not None}
