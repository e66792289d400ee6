"""The key `response` of an `http` agent: where the reply and its other fields are found."""

import re
from typing import TYPE_CHECKING, Annotated, Any

from pydantic import AfterValidator, Field

from gate.agents import json_protocol
from gate.agents.stream import LIST_FIELDS
from gate.config.validation import Model, Text
from gate.core.reply import is_hidden, text_of

if TYPE_CHECKING:
    from jsonpath import JSONPathMatch

_HEADER = "header:"


def _json_path(path: str) -> str:
    import jsonpath

    try:
        jsonpath.compile(path)
    except jsonpath.JSONPathError as error:
        raise ValueError(f'"{path}" is not a JSONPath; write it like $.choices[0].text') from error
    return path


def _header_or_json_path(source: str) -> str:
    if source.startswith(_HEADER) and not re.fullmatch(r"[\w.-]+", header_name(source) or ""):
        raise ValueError(f'"{source}" names no header; write it like "header:X-Session-Id"')
    return source if source.startswith(_HEADER) else _json_path(source)


def header_name(source: str | None) -> str | None:
    """The NAME in "header:NAME", or else None."""
    return source.removeprefix(_HEADER).strip() if source and source.startswith(_HEADER) else None


JsonPath = Annotated[Text, AfterValidator(_json_path)]
SessionSource = Annotated[Text, AfterValidator(_header_or_json_path)]


class ResponsePaths(Model):
    reply: JsonPath = "$.reply"
    tool_calls: JsonPath | None = None
    intent: JsonPath | None = None
    events: JsonPath | None = None
    usage: JsonPath | None = None
    cost: JsonPath | None = None
    session: SessionSource | None = Field(
        None, description='A JSONPath or "header:NAME", for a value to send back as {{session}} in later turns.'
    )

    @property
    def takes_plain_text(self) -> bool:
        return self.reply == "$" or "reply" not in self.model_fields_set


class PathReader:
    """Picks the fields of gate's own reply out of any JSON, with the JSONPaths under `response`."""

    def __init__(self, paths: ResponsePaths) -> None:
        import jsonpath

        self.written = paths
        written = {name: path for name, path in paths.model_dump().items() if path and not header_name(path)}
        self._paths = {name: jsonpath.compile(path) for name, path in written.items()}
        # If a path such as $.steps[*].call finds nothing, there were no calls. It does not mean that they are hidden.
        self._wildcard_fields = {name for name in LIST_FIELDS if re.search(r"\*|\?|\.\.", getattr(paths, name) or "")}

    def read(self, data: Any, separator: str = "\n") -> dict[str, Any]:
        fields: dict[str, Any] = {}
        for name, path in self._paths.items():
            matches: list[Any] = [data] if isinstance(data, str) and str(path) == "$" else []
            if isinstance(data, dict | list):
                matches = [match.obj for match in path.finditer(data) if name != "reply" or _is_visible(match)]
            found = [item for match in matches for item in (match if isinstance(match, list) else [match])]
            found = [item for item in found if item is not None]
            if name in LIST_FIELDS:
                if matches or name in self._wildcard_fields:
                    fields[name] = found
            elif name == "reply" and found and all(isinstance(item, str) for item in found):
                fields[name] = separator.join(map(str, found))
            elif name == "reply" and json_protocol.is_list_of_parts(found):
                fields[name] = text_of(found)
            elif found:
                fields[name] = found[0]
        return fields

    def read_event(self, data: Any) -> dict[str, Any]:
        return self.read(data, separator="")


def _is_visible(match: "JSONPathMatch") -> bool:
    """False if the path led into reasoning, tool traffic or another speaker's message."""
    return match.parent is None or (not is_hidden(match.obj) and _is_visible(match.parent))
