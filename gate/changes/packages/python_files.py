"""Reads what a Python project depends on, without its version number, its comments and its tools' settings."""

import ast
import configparser
import json
import posixpath
import re
import tomllib
from collections.abc import Iterable, Iterator
from enum import Enum, auto
from typing import Any, NamedTuple

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from gate.changes.agent_files import project_of
from gate.changes.packages.rebuild import Tree, without_comments
from gate.core.json_data import dig, items

LOCKS = ("uv.lock", "poetry.lock")
_OTHER_TOOLS = (
    "pdm.lock",
    "Pipfile",
    "Pipfile.lock",
    "pylock.toml",
    "pixi.lock",
    "environment.yml",
    "environment.yaml",
)
_INCLUDE = re.compile(r"(?:-[rc]|--requirement|--constraint)[\s=]*(\S+)")


class Kind(Enum):
    LOCK = auto()
    MEMBERS = auto()  # the folders of a uv workspace
    LOCAL = auto()  # the folders of all the repository's projects that a lock file installs
    SCRIPTS = auto()  # the commands and other entry points that installing the project makes
    OTHER_TOOL = auto()  # a file from which gate cannot install
    FILE = auto()  # requirements.txt and its like
    PROJECT = auto()  # the project's own dependencies
    POETRY = auto()  # the same in Poetry's own notation
    EXTRA = auto()
    GROUP = auto()


class Source(NamedTuple):
    """One list of dependencies in a project."""

    kind: Kind
    file: str
    name: str = ""  # of an extra or a group


Dependencies = dict[Source, frozenset[str]]


def read_dependencies(tree: Tree, folder: str) -> Dependencies:
    found: Dependencies = {}
    files = [name for pattern in ("*.txt", "*.lock", "requirements/*.txt") for name in tree.names(folder, pattern)]
    for name in files:
        if "requirements" in name and project_of(name) and tree.read(folder, name) is not None:
            found[Source(Kind.FILE, name)] = _normal(_requirement_lines(tree, folder, name, set()))
    for name in (*LOCKS, *_OTHER_TOOLS, "pyproject.toml", "setup.cfg", "setup.py"):
        if (text := tree.read(folder, name)) is not None:
            try:
                found |= _lists_in(name, text)
            except (ValueError, SyntaxError, TypeError, AttributeError, configparser.Error):
                found[Source(Kind.PROJECT, name)] = frozenset(without_comments(text))  # its installer will say why
    return found


def requirements(lines: Iterable[str]) -> Iterator[Requirement]:
    """The lines that name a package. Others are options and paths."""
    for line in lines:
        try:
            yield Requirement(line)
        except InvalidRequirement:
            continue


def _normal(lines: Iterable[Any]) -> frozenset[str]:
    """Spells equal requirements alike, whatever their order, spaces and capitals."""

    def spelt(line: str) -> str:
        if (requirement := next(requirements([line]), None)) is None:
            return line
        requirement.name = canonicalize_name(requirement.name)
        return str(requirement)

    return frozenset(spelt(line.strip()) for line in lines if isinstance(line, str) and line.strip())


def _requirement_lines(tree: Tree, folder: str, name: str, seen: set[str]) -> Iterator[str]:
    """The lines of a requirements file and of those that it includes, without hashes."""
    seen.add(name)
    for line in without_comments(re.sub(r"\\\r?\n", " ", (tree.read(folder, name) or "").replace("\t", " "))):
        if not (included := _INCLUDE.fullmatch(line.strip())):
            yield line.partition(" --hash")[0]
        elif (path := posixpath.normpath(posixpath.join(posixpath.dirname(name), included[1]))) not in seen:
            # A constraint installs nothing, so it must not look like a package that ought to be there.
            mark = "-c " if line.strip().startswith(("-c", "--c")) else ""
            yield from (mark + inner for inner in _requirement_lines(tree, folder, path, seen))


def _lists_in(name: str, text: str) -> Dependencies:
    if name in LOCKS:
        return _in_lock(name, tomllib.loads(text))
    if name in _OTHER_TOOLS:
        return {Source(Kind.OTHER_TOOL, name): frozenset(without_comments(text))}
    if name == "pyproject.toml":
        return _in_pyproject(tomllib.loads(text))
    if name == "setup.cfg":
        parser = configparser.ConfigParser(interpolation=None)
        parser.read_string(text)
        lines = without_comments(parser.get("options", "install_requires", fallback=""))
    else:
        lines = list(_in_setup_py(ast.parse(text)))
    return {Source(Kind.PROJECT, name): _normal(lines)} if lines else {}


def _in_lock(file: str, lock: dict[str, Any]) -> Dependencies:
    """The versions of the repository's own packages are left out, since each side runs its own code."""
    packages, local, members = set(), set(), set()
    for package in items(lock.get("package")):
        name, source = package.get("name"), package.get("source", {})
        folder = source.get("editable") or source.get("virtual") or source.get("directory")
        if folder := source.get("url") if source.get("type") == "directory" else folder:
            local.add(folder)
            if name in items(dig(lock, "manifest", "members")):
                members.add(folder)
        else:
            pin = f"{name}=={package.get('version')}"
            packages |= {pin, json.dumps([pin, source], sort_keys=True)}
    lists = {Kind.LOCK: packages, Kind.LOCAL: local, Kind.MEMBERS: members}
    return {Source(kind, file): frozenset(lines) for kind, lines in lists.items()}


def _in_pyproject(data: dict[str, Any]) -> Dependencies:
    file = "pyproject.toml"
    found = {}
    if "project" in data:
        found[Source(Kind.PROJECT, file)] = _normal(items(dig(data, "project", "dependencies")))
    if poetry := dig(data, "tool", "poetry", "dependencies"):
        found[Source(Kind.POETRY, file)] = frozenset([json.dumps(poetry, sort_keys=True)])
    for name, lines in (dig(data, "project", "optional-dependencies") or {}).items():
        found[Source(Kind.EXTRA, file, name)] = _normal(lines)
    for name, names in (dig(data, "tool", "poetry", "extras") or {}).items():
        found[Source(Kind.EXTRA, file, name)] = _normal(names)
    for table in (("project", "scripts"), ("project", "entry-points"), ("tool", "poetry", "scripts")):
        if entries := dig(data, *table):
            found[Source(Kind.SCRIPTS, file, ".".join(table))] = frozenset(map(json.dumps, entries.items()))
    groups = dict(data.get("dependency-groups", {}))
    if old_style := dig(data, "tool", "uv", "dev-dependencies"):
        groups["dev"] = [*groups.get("dev", ()), *old_style]
    return found | {Source(Kind.GROUP, file, name): _normal(lines) for name, lines in groups.items()}


def _in_setup_py(module: ast.Module) -> Iterator[str]:
    """The texts in `install_requires`, and in the variables that it names. The file is never run."""
    nodes = list(ast.walk(module))
    values = [node.value for node in nodes if isinstance(node, ast.keyword) and node.arg == "install_requires"]
    names = {node.id for value in values for node in ast.walk(value) if isinstance(node, ast.Name)}
    values += [node.value for node in nodes if isinstance(node, ast.Assign) and ast.unparse(node.targets[0]) in names]
    for node in (node for value in values for node in ast.walk(value) if isinstance(node, ast.List | ast.Tuple)):
        yield from (str(item.value) for item in node.elts if isinstance(item, ast.Constant))
