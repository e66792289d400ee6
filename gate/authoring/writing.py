"""Writes cases as YAML that a person can read and that our reader reads back the same. Nothing is overwritten."""

import itertools
import json
import math
import os
import re
import unicodedata
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import yaml

from gate.cases.formats import native
from gate.cases.source import ReadContext, Source
from gate.config.yaml_tree import Plain, parse, typed
from gate.core.case import Case
from gate.core.errors import refuse
from gate.core.files import writing
from gate.core.limits import MAX_FILE_BYTES
from gate.core.secrets import Redactor
from gate.core.text import encodable, one_line

_RESERVED = re.compile(r"gate|test-suite|conftest|node_modules|venv|con|prn|aux|nul|(com|lpt)\d")
_ODD_BREAKS = re.compile("[\x85\u2028\u2029]")  # line breaks to YAML, which only an escape keeps as they are
_BARE = re.compile(r"[^\W\d]([\w ./'!-]|:(?=[\w/]))*(?<! )")
_LONGEST_FLOW = 72


def write_case(
    case: Mapping[str, Any], folder: Path, redactor: Redactor, *, comment: str = "", path: Path | None = None
) -> Path:
    """Write one native case, masked, to a new file in `folder` that is named after it, and give its path.

    A taken name gets a number. With `path`, that very file is written, and it is refused if it exists.
    Raises InputError where our reader would refuse the case.
    """
    stem, text = render(case, redactor, comment)
    if path:
        create_new(path, text)
        return path
    return next(free for free in paths_for(stem, folder) if create(free, text))


def render(case: Mapping[str, Any], redactor: Redactor, comment: str = "") -> tuple[str, str]:
    """The name for the case's file, and its text, which is checked by reading it back."""
    masked = redactor.value(dict(case))
    stem, text = file_stem(masked["name"]), to_yaml(masked, redactor.text(comment))
    read_back(text, f"{stem}.yaml")
    return stem, text


def paths_for(stem: str, folder: Path) -> Iterator[Path]:
    yield folder / f"{stem}.yaml"
    yield from (folder / f"{stem}-{number}.yaml" for number in itertools.count(2))


def read_back(text: str, name: str) -> Case:
    """The one case in `text`, as `gate run` would read it."""
    if len(text.encode()) > MAX_FILE_BYTES:
        raise refuse(f"would be larger than the limit of {MAX_FILE_BYTES // 1_000_000} MB", "shorten it", name)
    source = Source(Path(name), name, name, ReadContext(Path(), Path()))
    case = native.read(parse(text, name), source)[0]
    if not case.tests_something:
        raise refuse(f'the case "{case.name}" tests nothing', "give it `expect`, `rubric` or `criteria`", name)
    return case


def create(path: Path, content: str | bytes) -> bool:
    """Write a new file, with its folders. False where something has that name already."""
    if os.path.lexists(path):
        return False
    refuse_unwritable(path.parent)
    with writing(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        try:
            file = path.open("xb")
        except FileExistsError:
            return False
        try:
            with file:
                file.write(content.encode() if isinstance(content, str) else content)
        except BaseException:
            path.unlink()  # a half-written case would make every later run fail
            raise
    return True


def refuse_unwritable(folder: Path) -> None:
    nearest = next(place for place in (folder, *folder.absolute().parents) if os.path.lexists(place))
    if not nearest.is_dir():
        raise refuse("is a file, where a folder is needed", "choose another place", os.path.relpath(nearest))
    if not os.access(nearest, os.W_OK | os.X_OK):
        raise refuse("cannot be written to", "choose another place", os.path.relpath(nearest))


def create_new(path: Path, content: str | bytes) -> None:
    if not create(path, content):
        raise refuse("exists already", "choose another name", os.path.relpath(path))


def file_stem(name: str, otherwise: str = "case") -> str:
    """A name that is safe on every file system, and that discovery does not pass over."""
    letters = "".join(
        letter if letter == "_" or unicodedata.category(letter)[0] in "LMN" else " "
        for letter in unicodedata.normalize("NFC", name.lower())
    )
    stem = "-".join(letters.split())[:50].strip("-") or otherwise
    return f"{stem}-{otherwise}" if _RESERVED.fullmatch(stem) else stem


def without_empty(fields: Mapping[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in fields.items() if value}


def scalar(text: str) -> str:
    """A text as YAML on one line, to stand after a key or in a list of a template."""
    if _BARE.fullmatch(text) and yaml.safe_load(text) == text == typed(Plain(text)):
        return text
    node = yaml.ScalarNode("tag:yaml.org,2002:str", encodable(text), style='"')
    quoted: str = yaml.serialize(node, Dumper=_Dumper, allow_unicode=True, width=10**9)
    return quoted.rstrip("\n")


def to_yaml(data: Mapping[str, Any], comment: str = "") -> str:
    header = "".join(f"# {one_line(line, 1000)}\n" for line in comment.splitlines())
    pairs = [(_text(key), _node(value)) for key, value in data.items()]
    node = yaml.MappingNode("tag:yaml.org,2002:map", pairs, flow_style=False)
    text: str = yaml.serialize(node, Dumper=_Dumper, allow_unicode=True, width=110)
    return header + text


class _Dumper(yaml.SafeDumper):
    def increase_indent(self, flow: bool = False, indentless: bool = False) -> None:
        super().increase_indent(flow, False)


def _node(value: Any) -> yaml.Node:
    if isinstance(value, dict):
        pairs = [(_text(str(key)), _node(item)) for key, item in value.items()]
        flow = _is_small(value) and not value.keys() & {"user", "tool", "type"}
        return yaml.MappingNode("tag:yaml.org,2002:map", pairs, flow_style=flow)
    if isinstance(value, list | tuple):
        flow = _is_small(value) and not any(isinstance(item, dict) for item in value)
        return yaml.SequenceNode("tag:yaml.org,2002:seq", [_node(item) for item in value], flow_style=flow)
    if value is None or isinstance(value, int) or (isinstance(value, float) and math.isfinite(value)):
        return yaml.representer.SafeRepresenter().represent_data(value)
    return _text(str(value))


def _text(text: str) -> yaml.Node:
    text = encodable(text)
    style = None
    if _ODD_BREAKS.search(text):
        style = '"'
    elif "\n" in text:
        style = "|"
    elif not isinstance(typed(Plain(text)), str):
        style = "'"
    return yaml.ScalarNode("tag:yaml.org,2002:str", text, style=style)


def _is_small(value: Any) -> bool:
    if len(value) > 8:
        return False
    text = json.dumps(value, ensure_ascii=False, default=str)
    return len(text) <= _LONGEST_FLOW and "\\n" not in text
