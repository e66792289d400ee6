"""The shape of `tool_goals`: calls that must be made, some only after others. Its normal form reads back as itself."""

import graphlib
from collections.abc import Iterable, Iterator, Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from gate.config.validation import DataMap, Many, Model, Text

Matching = Literal["strict", "fuzzy", "optional", "ignore"]
MOST_GOALS = 500


def argument_paths(arguments: Mapping[str, Any], above: str = "") -> Iterator[str]:
    """Every key, with those inside others written as a.b."""
    for key, value in arguments.items():
        yield above + key
        if isinstance(value, dict):
            yield from argument_paths(value, f"{above}{key}.")


def in_order(earlier: Mapping[str, Iterable[str]]) -> list[str]:
    """The goals, each after those that it waits for. Raises ValueError, with a remedy, where there is no such order."""
    try:
        return list(graphlib.TopologicalSorter(earlier).static_order())
    except graphlib.CycleError as error:
        raise ValueError(f"the goals wait for each other ({' → '.join(error.args[1])}); remove one link") from None


class Goal(Model):
    name: Text
    tool: Text
    arguments: DataMap | None = Field(None, description="Left out, the call must have none. {} takes any.")
    matching: dict[str, Matching] = Field(default_factory=dict)
    after: Many[Text] = Field(default_factory=list)

    @model_validator(mode="after")
    def _matching_names_arguments(self) -> Self:
        if self.arguments and (unknown := sorted(self.matching.keys() - set(argument_paths(self.arguments)))):
            raise ValueError(
                f'the goal "{self.name}" has no argument "{unknown[0]}" to match; add it, or drop its rule'
            )
        return self


def _graph(goals: list[Goal]) -> list[dict[str, Any]]:
    earlier = {goal.name: goal.after for goal in goals}
    if len(earlier) < len(goals):
        raise ValueError("two goals have the same name; number them")
    if unknown := [name for name in in_order(earlier) if name not in earlier]:
        raise ValueError(f'there is no goal "{unknown[0]}"; add it, or correct "after"')
    return [goal.model_dump() for goal in goals]


KINDS: dict[str, Any] = {
    "tool_goals": Annotated[Many[Goal], Field(min_length=1, max_length=MOST_GOALS), AfterValidator(_graph)]
}
