"""Settings of the `rasa` agent, and of Rasa test files."""

import re
from collections.abc import Mapping
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from gate.config.agents import PORT, Command, ServedSettings, Url
from gate.config.validation import Many, Model, Text
from gate.core.secrets import is_secret_name

_WORDS = re.compile(r"[^\W\d_]+([ '’][^\W\d_]+)*")
_PRIVATE_NAME = re.compile(r"PASS|PWD|SECRET|(^|_)(PW|PIN|OTP|CODE|ANSWER)($|_)", re.I)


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
    adapter = "rasa"
    type: Literal["rasa"]
    url: Url
    token: str | None = Field(None, description="The server's --auth-token. A JWT goes in `headers`.")
    channel: Text = Field("rest", description="The name of a channel that speaks as the REST channel does.")
    tracker: bool = Field(True, description="False for a server without --enable-api: then only text is seen.")
    actions: ActionSettings | None = None

    @model_validator(mode="after")
    def _stubs_are_seen(self) -> Self:
        if self.actions and not self.tracker:
            raise ValueError("`actions` needs the tracker, which shows that a stub was used; remove `tracker: false`")
        return self

    @property
    def address(self) -> str:
        return self.url


class RasaFiles(Model):
    env: Many[Text] = Field([], description="The variables that ${NAME} may read in a Rasa test file.")

    def secrets(self, env: Mapping[str, str]) -> list[str]:
        """What is kept out of a test file is kept out of the reports, save plain words such as a city."""
        return [
            value
            for name in self.env
            if (value := env.get(name, "").strip())
            and (is_secret_name(name) or _PRIVATE_NAME.search(name) or not _WORDS.fullmatch(value))
        ]
