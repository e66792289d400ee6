"""The shapes of the checks that the judge decides."""

from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, Field

from gate.config.validation import Model, Share, Text
from gate.config.yaml_tree import is_null, typed


class Relevant(Model):
    threshold: Share | None = None


class Semantic(Relevant):
    reference: Text | None = Field(None, description="A good answer, or a description of what the agent should do.")


class Grounded(Relevant):
    source: Text | None = Field(None, description="What the reply must rest on. Default: the results of tool calls.")


def _shape(model: type[Model], text_key: str | None = None) -> Any:
    """`true` or nothing takes the defaults, and a text stands for `text_key`."""

    def spell_out(value: Any) -> Any:
        if isinstance(value, dict):
            return value
        if is_null(value) or typed(value) is True:
            return {}
        if typed(value) is False:
            raise ValueError("a check cannot be switched off; remove it")
        if text_key and isinstance(value, list) and all(isinstance(item, str) for item in value):
            return {text_key: "\n".join(value)}
        if text_key is None:
            raise ValueError("this check takes no text; write `true`, or `{threshold: 0.9}`")
        return {text_key: value}

    return Annotated[model, BeforeValidator(spell_out), AfterValidator(lambda found: found.model_dump())]


KINDS: dict[str, Any] = {
    "semantic": _shape(Semantic, "reference"),
    "relevant": _shape(Relevant),
    "grounded": _shape(Grounded, "source"),
}
