"""Gives a job what it needs from outside: the shell's environment, and Langfuse as a source."""

from collections.abc import Sequence

from gate.integrations.langfuse.source import LangfuseSource
from gate.reports.shell import Shell
from gate.runner.invocation import Invocation
from gate.runner.listener import Listener


def invocation_for(shell: Shell, listeners: Sequence[Listener] = ()) -> Invocation:
    """Everything of the shell but its streams, which only listeners may print to."""
    return Invocation(shell.env, shell.redactor, shell.interrupt, LangfuseSource.of, listeners)
