"""Reads `.env*` files, as an agent would."""

import contextlib
import os
from collections.abc import Iterator, Mapping
from pathlib import Path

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
    """The file's variables, with each ${NAME} filled in from `env` or from an earlier line."""
    from dotenv.variables import parse_variables

    found: dict[str, str] = {}
    for name, value in assignments_in(file):
        found[name] = "".join(part.resolve({**found, **env}) for part in parse_variables(value))
    return found
