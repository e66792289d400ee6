"""Traces in the two encodings of OTLP."""

import base64
import json
from collections.abc import Iterable
from typing import Any

from google.protobuf.json_format import MessageToDict
from google.protobuf.message import DecodeError
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import (
    ExportTraceServiceRequest,
    ExportTraceServiceResponse,
)
from opentelemetry.proto.trace.v1 import trace_pb2 as proto

from gate.core.version import __version__
from gate.integrations.langfuse.labels import Labels
from gate.integrations.langfuse.spans import Attributes, Trace, attributes_of

LARGEST_TRACE = 4_000_000  # bytes; Langfuse Cloud takes 5 MB a request
_WIDTHS = (200_000, 20_000, 2_000, 200, 20)  # characters of an input or an output


def encode(trace: Trace, labels: Labels) -> bytes:
    """The trace's spans as protobuf, with its texts cut as far as it takes to fit one request."""
    shared, experiment = _attributes(trace.shared), _attributes(trace.experiment)
    for width in _WIDTHS:
        scope = proto.ScopeSpans()
        for span in trace.spans:
            out = scope.spans.add(
                trace_id=bytes.fromhex(trace.id),
                span_id=bytes.fromhex(span.id),
                parent_span_id=bytes.fromhex(span.parent),
                name=labels.short(span.name),
                kind=proto.Span.SPAN_KIND_INTERNAL,
                start_time_unix_nano=_nanoseconds(span.started),
                end_time_unix_nano=_nanoseconds(max(span.started, span.ended)),
            )
            out.MergeFrom(_attributes(attributes_of(span, labels, width)))
            out.MergeFrom(shared)
            if not span.overhead:
                out.MergeFrom(experiment)
            if span.level == "ERROR":
                out.status.code = proto.Status.STATUS_CODE_ERROR
        encoded: bytes = scope.SerializeToString()
        if len(encoded) <= LARGEST_TRACE:
            break
    return encoded


def request(traces: Iterable[bytes]) -> ExportTraceServiceRequest:
    whole = ExportTraceServiceRequest()
    source = whole.resource_spans.add()
    source.resource.attributes.add(key="service.name").value.string_value = "gate"
    scope = source.scope_spans.add()
    scope.scope.name, scope.scope.version = "gate", __version__
    for trace in traces:
        scope.MergeFromString(trace)
    return whole


def as_json(trace: bytes) -> dict[str, Any]:
    """OTLP/JSON differs from protobuf's own JSON in that ids are hex."""
    data: dict[str, Any] = MessageToDict(request([trace]), use_integers_for_enums=True)
    for span in data["resourceSpans"][0]["scopeSpans"][0]["spans"]:
        for key in span.keys() & {"traceId", "spanId", "parentSpanId"}:
            span[key] = base64.b64decode(span[key]).hex()
    return data


def rejection(answer: bytes, content_type: str) -> str | None:
    """The reason why the server rejected spans although it answered 200, or None if it accepted them."""
    try:
        if "protobuf" in content_type or not answer:
            partial = ExportTraceServiceResponse.FromString(answer).partial_success
            rejected, message = partial.rejected_spans, partial.error_message
        else:
            fields = json.loads(answer).get("partialSuccess") or {}
            rejected, message = int(fields.get("rejectedSpans", 0)), fields.get("errorMessage", "")
    except (DecodeError, ValueError, TypeError, AttributeError):
        return "its answer is not OTLP's; check LANGFUSE_BASE_URL"
    return f"it rejected {rejected:,} spans of a batch: {message}" if rejected else None


def _attributes(attributes: Attributes) -> proto.Span:
    """A span that holds only these attributes. Merging it into another is much cheaper than adding them one by one."""
    span = proto.Span()
    for key, value in attributes.items():
        slot = span.attributes.add(key=key).value
        if isinstance(value, str):
            slot.string_value = value
        elif isinstance(value, int):
            slot.int_value = value
        else:
            for item in value:
                slot.array_value.values.add(string_value=item)
    return span


def _nanoseconds(seconds: float) -> int:
    """Returns 0 for a time that is out of range. A tool's times come from the agent, and may be anything."""
    return round(seconds * 1e6) * 1000 if 0 <= seconds < 9e9 else 0
