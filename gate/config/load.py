"""The `load` block."""

from pydantic import Field

from gate.config.validation import Model


class LoadSettings(Model):
    in_run: bool = Field(False, description="Whether `gate run` plays the load cases too.")
