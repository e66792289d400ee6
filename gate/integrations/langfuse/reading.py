"""Reads observations back, from either generation of the API."""

from collections.abc import Iterator, Mapping
from functools import partial

from gate.integrations.langfuse.client import Client, Json
from gate.integrations.langfuse.pacing import Pacer


def observations(client: Client, pacer: Pacer, wanted: Mapping[str, str], fields: str) -> Iterator[Json]:
    """Those of a `trace` or of a `session`, in no order."""
    if client.is_v3:
        yield from _from_v3(client, pacer, wanted)
        return
    cursor = None
    followed: set[str | None] = set()
    while cursor not in followed:  # a page may be empty and still have one after it
        followed.add(cursor)
        page, cursor = pacer.call("other", partial(client.observations, wanted, fields, cursor))
        yield from page


def _from_v3(client: Client, pacer: Pacer, wanted: Mapping[str, str]) -> Iterator[Json]:
    trace_ids = [wanted["trace"]] if "trace" in wanted else []
    if "session" in wanted:
        _, traces = pacer.call("other", partial(client.old_record, "sessions", wanted["session"], "traces"))
        trace_ids = [str(trace.get("id")) for trace in traces]
    for trace_id in trace_ids:
        trace, found = pacer.call("other", partial(client.old_record, "traces", trace_id, "observations"))
        if trace:
            # A v3 trace has an input and an output of its own, so it is handed on as the root.
            root = {key: trace.get(key) for key in ("name", "input", "output")}
            yield root | {"id": trace_id, "traceId": trace_id, "type": "SPAN", "startTime": trace.get("timestamp")}
        for observation in found:
            parent = observation.get("parentObservationId") or trace_id
            yield observation | {"traceId": trace_id, "parentObservationId": parent}
