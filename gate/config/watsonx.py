"""Settings of the `watsonx` agent."""

from typing import Literal

from gate.config.agents import ServedSettings, Url


class WatsonxSettings(ServedSettings):
    adapter = "watsonx"
    type: Literal["watsonx"]
    url: Url

    @property
    def address(self) -> str:
        return self.url
