"""A trial's recording: what was sent to the agent's model providers, and what came back."""

from dataclasses import dataclass, field
from typing import Any

from gate.core.codec import NOT_MASKED


@dataclass(slots=True, kw_only=True)
class RecordedCall:
    """One request. It holds no key. A streamed answer is stored whole, as a request without streaming would get it."""

    turn: int
    api: str | None = field(metadata=NOT_MASKED)  # None for a route that is passed on unread, such as embeddings
    upstream: str
    method: str
    path: str  # below the upstream, with the query
    headers: dict[str, str]  # those that change what the provider does
    request: Any
    request_hash: str = field(metadata=NOT_MASKED)  # of the fields above from `upstream` on, before any masking
    status: int
    content_type: str
    response: Any  # JSON data, or text, or {"base64": ...} for other bytes; `request` has the same forms
