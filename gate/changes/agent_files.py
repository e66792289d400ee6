"""Finds where the agent lives in the repository, from the paths and modules that gate.yaml names."""

import contextlib
import json
import os
import posixpath
import re
import tomllib
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from gate.changes.selection import from_root, matches
from gate.config.loader import Config
from gate.config.yaml_tree import typed
from gate.core.codec import map_texts
from gate.core.json_data import dig

_BLOCKS = ("agent", "targets", "baseline", "coverage")
_NOT_PATHS = ("type", "api", "method", "model")
_SEPARATORS = re.compile(r"""[\s'"=:;&|(),<>]+""")
_FOLDER_VARIABLE = re.compile(r"^\$\{?\w+\}?/")  # such as $GITHUB_WORKSPACE/
_MODULE = re.compile(r"\w+(\.\w+)*")
_MANIFEST = re.compile(
    r"(^|/)(([\w.]+[-_.])?(requirements|constraints)[^/]*\.(txt|in|lock)|requirements/[^/]+\.(txt|in)|pyproject\.toml"
    r"|setup\.(py|cfg)|(uv|poetry|pdm|pixi|yarn|bun|Cargo|Gemfile|Pipfile|composer)\.lockb?|Pipfile|Gemfile|Cargo\.toml"
    r"|go\.(mod|sum)|pylock[^/]*\.toml|environment\.ya?ml|package(-lock)?\.json|npm-shrinkwrap\.json"
    r"|pnpm-(lock|workspace)\.yaml|composer\.json)$"
)


def project_of(path: str) -> str | None:
    """The folder of the project whose dependencies this file lists, or None if it is no such file."""
    found = _MANIFEST.search(path)
    return found and (path[: found.start()] or ".")


def with_parents(path: str) -> list[str]:
    """The path and the folders above it, down from the root."""
    parts = [] if path == "." else path.split("/")
    return [".", *("/".join(parts[:end]) for end in range(1, len(parts) + 1))]


@dataclass(frozen=True, slots=True)
class AgentFiles:
    """Paths are from the repository's root."""

    named: frozenset[str]  # such as its prompt, its module and its start script; some may not exist
    folders: frozenset[str]  # those that hold gate.yaml, a named path or a watched one, and all above them
    watch: tuple[str, ...]

    def has_manifest(self, path: str) -> bool:
        """Whether this is a dependency file of the agent, and not one of another project in the repository."""
        project = project_of(path)
        return project is not None and (project in self.folders or matches(self.watch, path))

    def always_selects(self, path: str) -> bool:
        return path in self.named or self.has_manifest(path)


def find_agent_files(root: Path, folder: str, configs: Sequence[Config], changed: Collection[str]) -> AgentFiles:
    """`folder` is gate.yaml's. A word counts as a path if that path exists, or is among those `changed`."""
    words = [word for config in configs for word in _words_of(config, root)]
    named: set[str] = set()
    scripts = {start: _scripts_in(root / start) for start in (folder, ".")}  # by the folders that a path may start at
    for word in words:  # this list grows by the words of the scripts that it names
        words += [inner for known in scripts.values() for inner in _split(str(known.pop(word, "")))]
        for path in [path for start in scripts for path in _readings(start, word)]:
            if path in named or path.startswith(("..", "/")) or not (path in changed or os.path.lexists(root / path)):
                continue
            named |= {path, os.path.relpath((root / path).resolve(), root)}
            if (root / path).is_dir():
                scripts.setdefault(path, _scripts_in(root / path))  # as after `cd backend`
            elif path.endswith(".sh"):
                with contextlib.suppress(OSError):
                    words += _split((root / path).read_text(errors="replace"))
    watch = tuple(pattern for config in configs for pattern in config.settings.watch or ())
    watched = (re.split(r"[*?\[]", pattern.lstrip("/"))[0] for pattern in watch if not pattern.startswith("!"))
    places = [folder, *named, *(posixpath.normpath(path) for path in watched)]
    folders = {parent for place in places if not place.startswith("..") for parent in with_parents(place)}
    return AgentFiles(frozenset(named), frozenset(folders), watch)


def _scripts_in(folder: Path) -> dict[str, object]:
    """What a name stands for in `npm run NAME` or `uv run NAME`."""
    found: dict[str, object] = {}
    with contextlib.suppress(OSError, ValueError, TypeError):
        found.update(dig(json.loads((folder / "package.json").read_bytes()), "scripts") or {})
    with contextlib.suppress(OSError, ValueError, TypeError):
        settings = tomllib.loads((folder / "pyproject.toml").read_text(errors="replace"))
        found.update(dig(settings, "project", "scripts") or dig(settings, "tool", "poetry", "scripts") or {})
    return found


def _words_of(config: Config, root: Path) -> list[str]:
    texts: list[str] = []

    def collect(text: str) -> str:
        texts.append(text.replace(f"{root}/", "$ROOT/"))
        return text

    for block in filter(None, (typed(config.tree.get(name)) for name in _BLOCKS)):
        map_texts([value for key, value in block.items() if key not in _NOT_PATHS], collect)
    definition = config.draft.value.definition  # its paths have their variables filled in
    map_texts([definition.prompt_file, definition.tools_file, definition.python_function], collect)
    return [word for text in dict.fromkeys(texts) for word in dict.fromkeys([*_split(text), text])]


def _split(text: str) -> list[str]:
    return [_FOLDER_VARIABLE.sub("", word) for word in _SEPARATORS.split(text) if word]


def _readings(start: str, word: str) -> Iterator[str]:
    """The paths that a word could stand for: itself, or a Python module of that name."""
    if len(word) > 200 or "\0" in word:
        return
    yield from_root(start, word)
    if _MODULE.fullmatch(word):
        for module in (from_root(start, source + word.replace(".", "/")) for source in ("", "src/")):
            yield from (f"{module}.py", f"{module}/__init__.py", f"{module}/__main__.py")
