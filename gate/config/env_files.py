"""Reads files of variables: those that `env_file` names, and the `.env*` files that an agent reads itself."""

import contextlib
import io
import os
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path

from gate.core.errors import refuse

_TEMPLATES = {"example", "sample", "template", "dist"}  # these hold placeholders


def is_env_file(file: Path) -> bool:
    is_named_so = file.name.startswith(".env") or file.name.endswith(".env")
    return is_named_so and not _TEMPLATES.intersection(file.name.split(".")) and os.path.isfile(file)


def assignments_in(file: Path) -> Iterator[tuple[str, str]]:
    """Each name and value, as written. A line or a file that cannot be read is passed over."""
    from dotenv.parser import parse_stream  # `dotenv_values` would log each line that it cannot read

    with contextlib.suppress(OSError), file.open(encoding="utf-8-sig", errors="replace") as stream:
        yield from ((name or "", value or "") for name, value, *_ in parse_stream(stream))


def variables_in(file: Path, env: Mapping[str, str]) -> dict[str, str]:
    return _resolved(assignments_in(file), env)


def parse_variables(text: str, file: str, env: Mapping[str, str]) -> dict[str, str]:
    """Raises InputError for a line that cannot be read. It is not quoted, since it may hold a secret."""
    from dotenv.parser import parse_stream

    assignments = []
    for name, value, (written, line), is_broken in parse_stream(io.StringIO(text)):
        if is_broken or "\0" in written or "=" in (name or ""):
            line += written[: len(written) - len(written.lstrip())].count("\n")  # the blank lines before it
            raise refuse("this line sets no variable", "write NAME=value, and close any quote", file, line)
        assignments += [(name, value)] if name and value is not None else []
    return _resolved(assignments, env)


def _resolved(assignments: Iterable[tuple[str, str]], env: Mapping[str, str]) -> dict[str, str]:
    """The variables, with each ${NAME} filled in from `env` or from an earlier line."""
    from dotenv import variables

    found: dict[str, str] = {}
    for name, value in assignments:
        found[name] = "".join(part.resolve({**found, **env}) for part in variables.parse_variables(value))
    return found
