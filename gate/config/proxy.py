"""The `proxy` key of an agent."""

import re
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, Field

from gate.config.validation import Many, Model, Pattern, Text
from gate.config.yaml_tree import typed


def _variable_name(name: str) -> str:
    if not re.fullmatch(r"[A-Za-z_]\w*", name):
        raise ValueError(f'"{name}" is not the name of a variable; write the name alone, such as MY_LLM_URL')
    return name


class ProxySettings(Model):
    enabled: bool = True
    env: Many[Annotated[str, AfterValidator(_variable_name)]] = Field(
        [], description="Further variables that hold a model's address."
    )
    ignore: Many[Pattern] = Field([], description="Parts of the requests that change from run to run.")
    never_mock: Many[Text] = Field([], description="Tools that `mock_all` leaves alone.")
    traces_itself: bool = Field(False, description="The agent sends Langfuse its own model calls and tool calls.")


def _switch(value: Any) -> Any:
    return {"enabled": typed(value)} if isinstance(typed(value), bool) else value


ProxySwitch = Annotated[ProxySettings | None, BeforeValidator(_switch)]
"""`true`, `false`, or the settings."""
