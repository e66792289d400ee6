"""Puts one reply together from the events of a stream, of whichever protocol.

Events are told apart by the words in their names, which the common protocols and most hand-written servers share.
"""

from collections.abc import Callable
from typing import Any

from gate.agents.base import Message
from gate.agents.stream_ends import EndMarker
from gate.agents.stream_text import BARE, Piece, Rank, StreamText
from gate.core.errors import FaultKind, TrialError
from gate.core.json_data import dig, items
from gate.core.reply import TOOL_WORDS, UNSEEN_WORDS, is_hidden, reported_error, require_finished, words_at, words_of
from gate.llm.streams import CallFragments
from gate.net.response import bad_reply

LIST_FIELDS = ("tool_calls", "events")
_OWN_FIELDS = (*LIST_FIELDS, "intent", "usage", "cost", "session")
_KIND_KEYS = ("type", "event", "kind")
_STATE_KEYS = ("status", "state", "phase", "stage", "channel")  # these stand in for the name of an event that has none
_TOOL_KEYS = ("tool", "tool_name", "tool_call_id", "toolCallId")
_TEXT_KEYS = ("reply", "delta", "textDelta", "token", "text", "content", "answer", "response")  # the first one wins
_WRAPPER_KEYS = ("choices", "candidates", "delta", "token", "message", "content", "parts", "data", "chunk")

_FAILURE = words_of("error errors failed failure exception abort aborted")
_TROUBLE = _FAILURE | words_of("cancelled canceled timeout filter filtered blocked incomplete truncated")
_THE_RUN = words_of("status run task request thread workflow")
_TROUBLE_KEYS = ("is_error", "isError", "errorText", "errorMessage", "error_message", "error_code", "exception")
_NOT_SAID = words_of(
    "status progress log debug trace ping heartbeat keepalive metadata usage source sources citation citations"
    " annotation suggestion suggestions title retriever search state step plan node audio tts"
    " info notice warning connected typing loading action observation"
)
_OVERWRITES = words_of("replace values")  # Dify's moderation, and the states of LangGraph
_REPLACEMENT = _OVERWRITES | words_of("final full")
_PIECE = words_of("token tokens delta chunk")
_ENDING = words_of("done end finish finished stop complete completed result")
_SPEECH = words_of(
    "text token tokens delta chunk content block message messages reply answer response output data stream streaming"
    " partial completion assistant agent ai bot chat model llm on generating"
)
_KNOWN = _SPEECH | _REPLACEMENT | _ENDING
_NEW_PARAGRAPH = ("text-start", "TEXT_MESSAGE_START")


class StreamedReply:
    """Texts and lists are joined, and other fields keep their last value.

    `pick` finds the fields of gate's own reply in an event. Without it, the text is looked for under the usual keys.
    """

    def __init__(self, message: Message, pick: Callable[[Any], dict[str, Any]] | None = None) -> None:
        self._message = message
        self._pick = pick
        self._text = StreamText()
        self._end = EndMarker()
        self._fields: dict[str, Any] = {}
        self._fragments = CallFragments()
        self._events = 0
        self._trouble: TrialError | None = None  # the agent may still get over it, and go on with its reply
        self.first_token_ms: float | None = None

    def add(self, data: Any, name: str = "") -> None:
        """`data` is the event's JSON, or else its text. Raises TrialError if the event reports a failure."""
        self._events += data is not None
        event = data[0] if isinstance(data, list) and data else data  # LangGraph sends a message with its metadata
        fields = self._pick(data) if self._pick else event if isinstance(event, dict) else {}
        self._merge(fields, dig(event, "tool_call_chunks"))
        own = [event[key] for key in _KIND_KEYS if isinstance(dig(event, key), str)]
        kinds = [kind[:100] for kind in (name, *own) if kind]
        words = frozenset().union(*map(words_of, kinds))
        names_a_tool = any(dig(event, key) for key in _TOOL_KEYS)
        is_about_a_tool = words & TOOL_WORDS or (names_a_tool and not words & _FAILURE)
        if not is_about_a_tool:  # an agent may get over a tool's error
            if words & _FAILURE or (words & _ENDING and dig(event, "data", "status") == "failed"):
                raise reported_error(data or name)
            require_finished(event)
        if any(kind in _NEW_PARAGRAPH for kind in kinds):
            self._text.start_paragraph()
        key, text = self._text_in(data, event, fields)
        state = frozenset().union(*(words_at(event, key) for key in _STATE_KEYS))
        rank = _rank(kinds, words, frozenset() if own else state, event, names_a_tool=names_a_tool)
        if not is_about_a_tool and _is_trouble(words, state, event, text):
            self._trouble = reported_error(data or name)
        elif text.strip() and rank not in (None, Rank.CLOSING):
            self._trouble = None
        if rank is not None and key is not None and not (rank is Rank.CLOSING and key == BARE):
            is_last = dig(event, "done") is True or dig(event, "final") is True
            piece = Piece(text, rank, key, words, self._message.elapsed_ms(), is_last, bool(words & _OVERWRITES))
            self._text.add(piece)
        self._end.see(kinds, event, has_text=bool(text) and rank is Rank.SPEECH)

    def mark_done(self) -> None:
        self._end.mark_done()

    def result(self) -> dict[str, Any]:
        """The fields of gate's own reply. Raises TrialError if the stream broke off, or held no reply."""
        if self._trouble:
            raise self._trouble
        if marker := self._end.missing:
            raise TrialError(FaultKind.UNAVAILABLE, f"the stream ended before the reply was complete, with no {marker}")
        if self._fragments.calls():
            self._fields["tool_calls"] = self._calls()
        text, self.first_token_ms = self._text.result()
        if text is None and not self._fields.get("tool_calls"):
            advice = "; if the agent did not crash, check `response.reply` in gate.yaml" if self._events else ""
            raise bad_reply(f"the stream ended with no reply in it{advice}")
        return self._fields | {"reply": text or ""}

    def _merge(self, fields: dict[str, Any], langchain_fragments: Any) -> None:
        for name, value in fields.items():
            if name in LIST_FIELDS and isinstance(value, list):
                if name == "tool_calls":
                    value = [call for call in langchain_fragments or value if not self._fragments.take(call)]
                earlier = self._fields.get(name)
                self._fields[name] = earlier + value if isinstance(earlier, list) else value
            elif name in _OWN_FIELDS and value is not None:
                self._fields[name] = value
        if "tool_calls" in fields:
            self._message.shown_calls = self._calls()

    def _calls(self) -> list[Any]:
        return [*items(self._fields.get("tool_calls")), *self._fragments.calls()]

    def _text_in(self, data: Any, event: Any, fields: dict[str, Any]) -> tuple[str | None, str]:
        """The key that holds the event's text, and that text. The key is None if there is no text."""
        if not self._pick:
            return (BARE, data) if isinstance(data, str) else _find_text(event)
        if not isinstance(fields.get("reply"), str):
            return None, ""
        return BARE if isinstance(data, str) else "reply", fields["reply"]


def _is_trouble(words: frozenset[str], state: frozenset[str], event: Any, text: str) -> bool:
    """Whether the event says that something went wrong, which may be the reply or only one step towards it."""
    if isinstance(event, str) and event.startswith("[ERROR"):
        return True
    if not words <= _KNOWN | _TROUBLE | _THE_RUN:  # it is about something else, such as an order that was cancelled
        return False
    if words & _TROUBLE or any(dig(event, key) for key in _TROUBLE_KEYS):
        return True
    has_failed = state & _TROUBLE or dig(event, "success") is False or (not words and dig(event, "detail"))
    return bool(has_failed) and not text


def _rank(
    kinds: list[str], words: frozenset[str], state: frozenset[str], event: Any, *, names_a_tool: bool
) -> Rank | None:
    """None for an event whose text the user does not see as part of the reply."""
    is_data_part = any(kind.startswith("data-") for kind in kinds)  # of the Vercel AI SDK
    is_aside = words & _NOT_SAID and not words & {"answer", "reply"}
    if is_aside or (words | (state - TOOL_WORDS)) & UNSEEN_WORDS or is_data_part or is_hidden(event):
        return None
    if names_a_tool or not words | state <= _KNOWN:
        return Rank.UNKNOWN
    if words & _PIECE and not words & (_OVERWRITES | _ENDING):  # a "final_chunk" is only the last of many
        return Rank.SPEECH
    return Rank.REPLACEMENT if words & _REPLACEMENT else Rank.CLOSING if words & _ENDING else Rank.SPEECH


def _find_text(value: Any) -> tuple[str | None, str]:
    if isinstance(value, list):
        parts = [_find_text(part) for part in value]
        return next((key for key, _ in parts if key), None), "".join(text for _, text in parts)
    if not isinstance(value, dict) or is_hidden(value):
        return None, ""
    found: list[tuple[str | None, str]] = [(key, value[key]) for key in _TEXT_KEYS if isinstance(value.get(key), str)]
    found = found or [_find_text(value[key]) for key in _WRAPPER_KEYS if key in value]
    return max(found, key=lambda pair: (bool(pair[1]), bool(pair[0])), default=(None, ""))
