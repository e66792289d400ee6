"""The pieces from which the shapes of Rasa's checks are built."""

from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator

from gate.config.validation import Model

StepMode = Literal["turn", "opening"]
"""Marks a check that Rasa writes as a step. It sees only its own turn, or only what came before the first turn."""


def as_data(model: type[Model], text_key: str | None = None) -> Any:
    """A shape that gives the fields of `model` that the user set. A bare text stands for the field `text_key`."""
    expand = BeforeValidator(lambda value: {text_key: value} if text_key and isinstance(value, str) else value)
    return Annotated[model, expand, AfterValidator(lambda found: found.model_dump(exclude_unset=True))]
