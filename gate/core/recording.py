"""A trial's recording: what was sent to the models, and what came back."""

from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Any

from gate.core.codec import NOT_MASKED
from gate.core.errors import FaultKind, Role, TrialError

STAND_IN_KEY = "sk-gate-stand-in-for-replays"
"""Given to an agent in place of a model key that is not set. gate never sends it to a provider."""

StreamLayout = list[list[tuple[int, int]]]
"""For each chunk of a stream, its pieces: the part of the whole answer that each belongs to, and its length."""


@dataclass(frozen=True, slots=True)
class ModelCall:
    """A request to a model, as it is about to be sent. It is never stored, since it may hold secrets."""

    role: Role
    upstream: str
    method: str
    path: str  # below the upstream, with the query but without a key
    headers: dict[str, str]  # those that could change what the provider does
    body: Any
    keys: Collection[str] = ()

    @property
    def compared(self) -> dict[str, Any]:
        """The parts in which two requests must agree to be the same."""
        return {
            "upstream": self.upstream,
            "method": self.method,
            "path": self.path,
            "headers": self.headers,
            "body": self.body,
        }


@dataclass(frozen=True, slots=True)
class VaryingValue:
    """A value that may differ in a replay, such as the conversation's id or the time of day."""

    position: int  # among all the values of such a shape that the data holds
    kind: str = field(metadata=NOT_MASKED)  # a replay may have another value only of the same kind
    text: str
    hash: str = field(default="", metadata=NOT_MASKED)  # of a UUID, which may be masked in `text`


@dataclass(frozen=True, slots=True)
class Fingerprint:
    """Recognises a request or a transcript in a replay. The hash is taken before masking, without `varying`."""

    hash: str = field(metadata=NOT_MASKED)
    varying: list[VaryingValue] = field(default_factory=list)


@dataclass(slots=True, kw_only=True)
class RecordedCall:
    """One request. It holds no key. A streamed answer is stored whole, as a request without streaming would get it."""

    role: Role = field(default="agent", metadata=NOT_MASKED)
    turn: int | None = None  # known for calls through the proxy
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
    layout: StreamLayout = field(default_factory=list)  # for Gemini, whose clients send each chunk back as a message
    started: float = 0.0
    ended: float = 0.0
    fingerprint: Fingerprint | None = None  # set in main's trials
    key_variables: list[str] = field(default_factory=list, metadata=NOT_MASKED)  # each of these held its key


class ReplayDiffers(TrialError):
    """Ends a replay at a request that the recording does not have."""

    def __init__(self, role: Role) -> None:
        super().__init__(FaultKind.REJECTED, "this request is not in main's recording, so the replay ends", source=role)
