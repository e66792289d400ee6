"""Tells whether a stream broke off, for the protocols that mark their end."""

from typing import Any

from gate.core.json_data import dig
from gate.core.reply import stop_reason

# The events by which a protocol is known, and those that end its reply.
_PROTOCOLS = (
    ({"response.created"}, ("response.completed",)),  # OpenAI Responses
    ({"response.output_text.delta"}, ("response.completed",)),
    ({"content_block_delta"}, ("message_stop",)),  # Anthropic
    ({"text-start"}, ("finish",)),  # the Vercel AI SDK
    ({"start", "text-delta"}, ("finish",)),
    ({"RUN_STARTED"}, ("RUN_FINISHED",)),  # AG-UI
    ({"metadata", "data"}, ("end",)),  # LangServe
)
_DIFY_ENDS = ("message_end", "workflow_finished")
_ENDS = frozenset({"done", "end", "finish", "complete", *_DIFY_ENDS}).union(*(ends for _, ends in _PROTOCOLS))
_OPENERS = frozenset().union(*(openers for openers, _ in _PROTOCOLS))


class EndMarker:
    """A stream of no known protocol ends when its connection closes."""

    def __init__(self) -> None:
        self._openers: set[str] = set()
        self._by_shape: str | None = None  # the marker of a protocol that is known by its keys
        self._ended = False

    def see(self, kinds: list[str], event: Any, *, has_text: bool) -> None:
        self._openers |= _OPENERS.intersection(kinds)
        if dig(event, "choices") or dig(event, "candidates"):  # OpenAI chat, Gemini
            self._by_shape = "finish reason"
        elif dig(event, "done") is False:  # Ollama
            self._by_shape = '"done": true'
        elif dig(event, "task_id") and dig(event, "event") in ("message", "agent_message", "workflow_started"):
            self._by_shape = f'"{_DIFY_ENDS[0]}"'
        # An agent may pass on several answers of its model, each with a marker of its own.
        if has_text or "message_start" in kinds:
            self._ended = False
        if _ENDS.intersection(kinds) or dig(event, "done") is True or stop_reason(event):
            self._ended = True

    def mark_done(self) -> None:
        self._ended = True

    @property
    def missing(self) -> str | None:
        """The marker that should have come, if it has not."""
        by_events = (f'"{ends[0]}"' for openers, ends in _PROTOCOLS if openers <= self._openers)
        return None if self._ended else next(by_events, self._by_shape)
