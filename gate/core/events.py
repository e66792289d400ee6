"""Reading events in the shape of Rasa's tracker. They come from an agent, so no field's type is taken on trust."""

from collections import Counter, defaultdict, deque
from collections.abc import Sequence
from typing import Any

Event = dict[str, Any]


def dig(value: Any, *keys: str) -> Any:
    """The value under these nested keys, or None."""
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value


def items(value: Any) -> list[Any]:
    return value if isinstance(value, list) else []


def tool_runs(events: Sequence[Event]) -> dict[int, Event]:
    """One event for each run of a tool, by position, with its `source`. Rasa may record a run of an MCP tool twice."""
    twins: defaultdict[str, deque[int]] = defaultdict(deque)
    labelled: Counter[str] = Counter()
    runs: dict[int, Event] = {}
    for at, event in enumerate(events):
        if event.get("event") == "mcp_tool_executed":
            twins[str(event.get("tool_name"))].append(at)
        elif event.get("event") == "tool_executed":
            runs[at] = _with_metadata(event)
            labelled[str(event.get("tool_name"))] += runs[at].get("source") == "mcp"
    for at, run in runs.items():
        name, source = str(run.get("tool_name")), run.get("source")
        labelled[name] -= source == "mcp"
        if twins[name] and (source == "mcp" or (source is None and len(twins[name]) > labelled[name])):
            runs[at] = _with_metadata(events[twins[name].popleft()]) | run | {"source": "mcp"}
        elif source is None:
            run["source"] = "mcp" if run.get("mcp_server") else "local"
    runs |= {at: _with_metadata(events[at]) | {"source": "mcp"} for alone in twins.values() for at in alone}
    return dict(sorted(runs.items()))


def _with_metadata(event: Event) -> Event:
    metadata = event.get("metadata")
    return {**metadata, **event} if isinstance(metadata, dict) else dict(event)
