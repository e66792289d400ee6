"""The `rasa` block, which is about Rasa's test files."""

import re
from collections.abc import Mapping

from pydantic import Field

from gate.config.validation import Many, Model, Text
from gate.core.secret_values import is_secret_name

_WORDS = re.compile(r"[^\W\d_]+([ '’][^\W\d_]+)*")
_PRIVATE_NAME = re.compile(r"PASS|PWD|SECRET|(^|_)(PW|PIN|OTP|CODE|ANSWER)($|_)", re.I)


class RasaFiles(Model):
    env: Many[Text] = Field([], description="The variables that a Rasa test file may read.")

    def secrets(self, env: Mapping[str, str]) -> list[str]:
        """The values of those variables that must be masked: all but ordinary words under a harmless name."""
        return [
            value
            for name in self.env
            if (value := env.get(name, "").strip())
            and (is_secret_name(name) or _PRIVATE_NAME.search(name) or not _WORDS.fullmatch(value))
        ]
