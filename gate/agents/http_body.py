"""Tells what an `http` agent's answer holds, where its content type does not say that it is a stream.

Only what cannot be anything else is read against its type. A guess could score an error page as a reply.
"""

import re
from typing import Any

from gate.agents.response_paths import ResponsePaths
from gate.core.reply import require_finished
from gate.core.text import one_line
from gate.net.response import HttpResponse, bad_reply, parse_json
from gate.transcripts.tool_calls import json_or_text

END_MARKS = ("[DONE]", '"[DONE]"', "[END]")
_JSON_OBJECT = re.compile(r'\s*\{"[^"]*":')
_HTML = re.compile(r"\s*<(?:!doctype html|!--|html|head|body|title|meta|script|h1|div|form)(?![\w:])", re.I)
_HTML_REMEDY = "it is HTML, such as an error or login page, so check `url` and the credentials"
_BROKEN_JSON = "it was cut off or is malformed, so have the agent send one whole JSON value, or one object on each line"


def event_data(text: str) -> Any:
    """An object, a list of objects, or else the text. A stream of bare tokens may hold a lone brace."""
    return parse_json(text, _BROKEN_JSON) if _JSON_OBJECT.match(text) else json_or_text(text, openers=("{", "[{"))


def json_lines(text: str) -> list[Any] | None:
    """The events, if a whole JSON object on the first line is followed by more. Raises TrialError for a broken line."""
    first, _, rest = text.strip().partition("\n")
    if not (rest and isinstance(json_or_text(first), dict)):
        return None
    lines = filter(None, (line.strip() for line in text.split("\n")))
    return [line if line in END_MARKS else parse_json(line, _BROKEN_JSON) for line in lines]


def takes_text(paths: ResponsePaths | None) -> bool:
    """Whether a body with no fields can be the reply under these settings."""
    return paths is None or paths.takes_plain_text


def read_body(text: str, response: HttpResponse, paths: ResponsePaths | None) -> Any:
    """The body's JSON, or a text that is the reply itself."""
    is_the_reply = paths is not None and paths.reply == "$"
    if response.is_plain_text and takes_text(paths):
        if not text:
            raise bad_reply("the reply is empty")
        require_finished(data := event_data(text))
        return json_or_text(text, openers=('"',)) if is_the_reply else data
    data = parse_json(text, _why_not_json(text, response))
    if isinstance(data, str) and takes_text(paths) and not is_the_reply:
        if _HTML.match(data):
            raise bad_reply(f"the reply is a JSON string that holds {one_line(data)}; {_HTML_REMEDY}")
        # A server that encodes its answer twice sends its fields, or its error, inside a string.
        return parse_json(data, _BROKEN_JSON) if data.lstrip().startswith(("{", "[{")) else data
    return data


def _why_not_json(text: str, response: HttpResponse) -> str:
    """The likely cause and its remedy, for a body that turns out not to be JSON."""
    start = text.lstrip()[:20]
    if not start:
        return "check the agent's log, and that it answers in the response to each message"
    if _HTML.match(text) or (start.startswith("<") and "html" in response.content_type):
        return _HTML_REMEDY
    if start.startswith("<") and not start.startswith("<think"):
        return "gate does not read XML, so have the agent answer with JSON or text, or call it from a `python` agent"
    if start.startswith(("{", "[", '"')):
        return _BROKEN_JSON
    if start.startswith(("data:", "event:")):
        return "it looks like server-sent events, so have the agent send `Content-Type: text/event-stream`"
    if response.is_plain_text:
        return "it is plain text, which has no fields, so remove `response.reply` from gate.yaml"
    label = f"the content type {one_line(response.content_type, 60)}" if response.content_type else "no content type"
    return f"it came with {label}, so if this text is the reply, have the agent send `Content-Type: text/plain`"
