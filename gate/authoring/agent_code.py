"""Looks through the agent's source for what gate.yaml does not say. It runs none of it."""

import contextlib
import itertools
import os
import re
from collections.abc import Iterator
from pathlib import Path

from gate.config.agents import AgentSettings
from gate.config.loader import Config

_CODE = frozenset({".py", ".js", ".mjs", ".cjs", ".ts", ".go", ".rs", ".rb", ".java", ".kt", ".cs", ".php", ".sh"})
_NOT_THE_AGENT = re.compile(r"^\.|^(node_modules|venv|site-packages|conftest\.py)$|(^|[._])(tests?|spec)([._]|$)")
_MOST_FILES = 3000
_MOST_BYTES = 1_000_000


def found_in(config: Config, agent: AgentSettings, pattern: str) -> Iterator[str]:
    """Every match of `pattern`, or of its one group."""
    files = itertools.chain.from_iterable(map(_code_files, _homes(config, agent)))
    for file in itertools.islice(files, _MOST_FILES):
        with contextlib.suppress(OSError), file.open(encoding="utf-8", errors="replace") as source:
            yield from re.findall(pattern, source.read(_MOST_BYTES))


def _homes(config: Config, agent: AgentSettings) -> list[Path]:
    """Where the agent's code may be: beside gate.yaml, or in its function's module at the repository's root."""
    module = re.split(r"[.:]", agent.definition.python_function or "")[0]
    root = next((folder for folder in config.folder.parents if (folder / ".git").exists()), None)
    names = (module, f"{module}.py", f"src/{module}", f"src/{module}.py")
    return [*(root / name for name in names if root and module), config.folder]


def _code_files(home: Path) -> Iterator[Path]:
    if home.is_file():
        yield home
    for parent, folders, files in os.walk(home):
        folders[:] = sorted(itertools.filterfalse(_NOT_THE_AGENT.search, folders))
        paths = (Path(parent, name) for name in sorted(itertools.filterfalse(_NOT_THE_AGENT.search, files)))
        yield from (path for path in paths if path.suffix in _CODE and path.is_file())
