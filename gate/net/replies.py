"""Parses the JSON that a server sent, within the limits on size and depth."""

import json
from typing import Any

from gate.core.errors import FaultKind, TrialError
from gate.core.limits import MAX_DEPTH, MAX_REPLY_BYTES
from gate.core.text import one_line


def bad_reply(cause: str) -> TrialError:
    return TrialError(FaultKind.BAD_REPLY, cause)


def too_large(limit: int = MAX_REPLY_BYTES) -> TrialError:
    return bad_reply(f"the reply is larger than the limit of {limit // 1_000_000} MB")


def parse_json(data: str | bytes) -> Any:
    try:
        value = json.loads(data)
        too_deep = len(data) > 2 * MAX_DEPTH and _deeper_than(value, MAX_DEPTH)
    except RecursionError:
        too_deep = True
    except ValueError as error:
        text = data if isinstance(data, str) else data.decode(errors="replace")
        raise bad_reply(f"the reply is not JSON: {one_line(text) or 'it is empty'}") from error
    if too_deep:
        raise bad_reply(f"the reply is nested deeper than the limit of {MAX_DEPTH}")
    return value


def _deeper_than(value: Any, depth: int) -> bool:
    parts = value.values() if isinstance(value, dict) else value if isinstance(value, list) else None
    return parts is not None and (depth == 0 or any(_deeper_than(part, depth - 1) for part in parts))
