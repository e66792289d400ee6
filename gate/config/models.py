"""Settings of the models that gate itself calls: the judge, the simulated user and the `prompt` agent."""

from typing import Annotated, Literal

from pydantic import Field

from gate.config.agents import AgentSettings, Url
from gate.config.validation import Model, Text


class ModelSettings(Model):
    model: Text
    base_url: Url | None = None
    api_key: str | None = None


class PromptSettings(AgentSettings, ModelSettings):
    adapter = "prompt"
    type: Literal["prompt"]
    api: Literal["chat", "responses"] = "chat"
    prompt: Text
    tools: Text | None = None


class Price(Model):
    """Dollars a million tokens."""

    input: Annotated[float, Field(ge=0)]
    output: Annotated[float, Field(ge=0)]
