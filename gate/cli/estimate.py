"""What is said before a run plays: its likely cost, and whose tools are real."""

from gate.runs.prepare import Setup


def announce(setup: Setup, *, asked: bool) -> None:
    """`asked` is --estimate, after which nothing is played."""
