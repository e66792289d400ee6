"""Settings of the `rasa` agent, and of Rasa test files."""

from typing import Literal

from pydantic import Field

from gate.config.agents import ServedSettings, Url
from gate.config.validation import Many, Model, Text


class RasaSettings(ServedSettings):
    adapter = "rasa"
    type: Literal["rasa"]
    url: Url

    @property
    def address(self) -> str:
        return self.url


class RasaFiles(Model):
    env: Many[Text] = Field([], description="The variables that ${NAME} may read in a Rasa test file.")
