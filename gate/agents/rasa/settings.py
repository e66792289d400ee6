"""The settings and traits of the `rasa` agent."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from gate.agents.served import ServedSettings
from gate.config.agents import PORT, Abilities, Definition
from gate.config.validation import Command, Model, Text, Url

_ADD_ACTIONS = (
    "add `actions: {port: 5055}` to the agent, and point the bot's action_endpoint there (docs/reference/agents.md)"
)
_USE_TRACKER = "remove `tracker: false`, and start Rasa with --enable-api"
_REMEDIES = {"mocks": _ADD_ACTIONS, "stubs": _ADD_ACTIONS, "fixtures": _USE_TRACKER, "shows": _USE_TRACKER}


class ActionSettings(Model):
    """Where gate stands in as the bot's action server, and where actions without a stub go."""

    port: Annotated[int, Field(ge=1, le=65535)] = 5055
    host: Text = Field("127.0.0.1", description="The interface to listen on.")
    forward: Url | None = Field(None, description="The webhook of the real action server.")
    start: Command | None = Field(None, description="Starts the real action server on $PORT, once for each side.")

    @model_validator(mode="after")
    def _one_real_server(self) -> Self:
        if self.forward and self.start:
            raise ValueError('"forward" and "start" both name the real action server; keep one')
        if PORT in f"{self.start}{self.forward}":
            raise ValueError(f"{PORT} is the bot's own port; write $PORT in `actions.start`")
        return self


class RasaSettings(ServedSettings):
    type: Literal["rasa"]
    url: Url
    token: str | None = Field(None, description="The server's --auth-token. A JWT goes in `headers`.")
    channel: Text = Field("rest", description="The name of a channel that speaks as the REST channel does.")
    tracker: bool = Field(True, description="False for a server without --enable-api: then only text is seen.")
    actions: ActionSettings | None = None

    @model_validator(mode="after")
    def _actions_need_tracker(self) -> Self:
        if self.actions and not self.tracker:
            raise ValueError("`actions` needs the tracker, which shows that a stub was used; remove `tracker: false`")
        return self

    @property
    def own_abilities(self) -> Abilities:
        return Abilities(
            shows=Abilities().shows if self.tracker else frozenset(),
            mocks=self.actions is not None,
            mocks_actions_only=True,
            setup=frozenset(name for name, can in (("fixtures", self.tracker), ("stubs", self.actions)) if can),
            remedies=_REMEDIES,
        )

    @property
    def definition(self) -> Definition:
        return Definition(flows_folder="data", command=self.start)
