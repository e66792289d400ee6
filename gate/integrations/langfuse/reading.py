"""Reads observations back, from either generation of the API."""

import time
from collections.abc import Iterator, Mapping

from gate.core.errors import CannotTell, refuse
from gate.integrations.langfuse.client import Json, LangfuseClient
from gate.integrations.langfuse.credentials import read_credentials
from gate.integrations.langfuse.pacing import LangfuseError, Pacer
from gate.reports.shell import Shell

_SECONDS_BETWEEN_LOOKS = 5.0


def fetch_conversation(shell: Shell, wanted: Mapping[str, str], what: str, seconds: int) -> list[Json]:
    """The observations of a trace or session. Waits up to `seconds` for them, as Langfuse takes them in late."""
    credentials = read_credentials(shell.env)
    shell.redactor.add([credentials.secret_key, credentials.token])
    client = LangfuseClient(credentials, Pacer("unlimited"), shell.env)
    client.pacer.close()
    until = time.monotonic() + seconds
    try:
        client.learn_version()
        while not (found := list(observations(client, wanted, "core,basic,io"))):
            if (left := until - time.monotonic()) <= 0:
                raise refuse(f"Langfuse has no {what}", "check the id, and that the keys are those of its project")
            shell.err.line(f"The {what} is not there yet; waiting up to {left:.0f} s more")
            time.sleep(min(left, _SECONDS_BETWEEN_LOOKS))
    except LangfuseError as error:
        raise CannotTell(f"Langfuse did not give the {what}: {error}") from error
    finally:
        client.close()
    return found


def observations(client: LangfuseClient, wanted: Mapping[str, str], fields: str) -> Iterator[Json]:
    """The observations of a `trace` or of a `session`, in no particular order."""
    return _from_v3(client, wanted) if client.is_v3 else client.v4_observations(wanted, fields)


def _from_v3(client: LangfuseClient, wanted: Mapping[str, str]) -> Iterator[Json]:
    trace_ids = [wanted["trace"]] if "trace" in wanted else []
    if "session" in wanted:
        _, traces = client.v3_record("sessions", wanted["session"], "traces")
        trace_ids = [str(trace.get("id")) for trace in traces]
    for trace_id in trace_ids:
        trace, found = client.v3_record("traces", trace_id, "observations")
        if trace:
            # A v3 trace has an input and an output of its own, so it is handed on as the root.
            root = {key: trace.get(key) for key in ("name", "input", "output")}
            yield root | {"id": trace_id, "traceId": trace_id, "type": "SPAN", "startTime": trace.get("timestamp")}
        for observation in found:
            parent = observation.get("parentObservationId") or trace_id
            yield observation | {"traceId": trace_id, "parentObservationId": parent}
