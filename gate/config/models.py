"""Settings of the models that gate itself calls: the judge, the simulated user and the `prompt` agent."""

from collections.abc import Mapping
from typing import Annotated, Literal

from pydantic import Field

from gate.config.validation import Count, DataMap, Model, Positive, Text, Url

OPENAI = "https://api.openai.com/v1"


def default_url(env: Mapping[str, str]) -> str:
    return (env.get("OPENAI_BASE_URL") or OPENAI).rstrip("/")


class ModelSettings(Model):
    model: Text = Field(description="The model's name.")
    base_url: Url | None = Field(None, description="Default: OPENAI_BASE_URL, or else OpenAI's own.")
    api_key: str | None = Field(None, description="Default: OPENAI_API_KEY, which is sent only to the default address.")
    api: Literal["chat", "responses"] = Field("chat", description="`chat` or `responses`.")
    headers: dict[str, str] = Field(default_factory=dict, description="Further headers of each request.")
    temperature: Annotated[float, Field(ge=0)] | None = Field(
        None, description="Default: 0, or the server's own for a `prompt` agent."
    )
    max_tokens: Count | None = Field(None, description="The most tokens that one answer may take.")
    context_tokens: Count | None = Field(None, description="The most that the model can read, at four bytes a token.")
    timeout: Positive | None = Field(None, description="Seconds for one call. Default: limits.timeout.")
    options: DataMap = Field({}, description="Further fields of each request, such as reasoning_effort.")

    def endpoint(self, env: Mapping[str, str]) -> tuple[str, str | None]:
        """The URL and the key. OPENAI_API_KEY is sent only to OPENAI_BASE_URL, or to OpenAI if that is not set."""
        url = (self.base_url or default_url(env)).rstrip("/")
        return url, self.api_key or (url == default_url(env) and env.get("OPENAI_API_KEY")) or None


class Price(Model):
    """Dollars a million tokens."""

    input: Annotated[float, Field(ge=0)]
    output: Annotated[float, Field(ge=0)]
    cached_input: Annotated[float, Field(ge=0)] | None = Field(None, description="Default: as `input`.")
    cache_write: Annotated[float, Field(ge=0)] | None = Field(None, description="Default: as `input`.")
