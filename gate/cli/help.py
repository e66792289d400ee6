"""Adjusts typer's help: a flag is not shown as taking a value, and `--version` is listed."""

from typing import Annotated, Any

from typer import Option
from typer.core import TyperCommand, TyperGroup


def version_option(
    version: Annotated[bool, Option("--version", "-V", help="Show the version and exit.")] = False,
) -> None:
    """Only lists the flag. `main` answers it, before the slow import of typer."""


def _without_flag_types(parameters: list[Any]) -> list[Any]:
    for parameter in parameters:
        if getattr(parameter, "is_flag", False):
            parameter.metavar = ""  # typer would print <bool>
    return parameters


class Command(TyperCommand):
    def get_params(self, ctx: Any) -> list[Any]:
        return _without_flag_types(super().get_params(ctx))


class Group(TyperGroup):
    def get_params(self, ctx: Any) -> list[Any]:
        return _without_flag_types(super().get_params(ctx))
