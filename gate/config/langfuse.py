"""The `langfuse` block."""

from gate.config.validation import Model


class LangfuseSettings(Model):
    required: bool = False
