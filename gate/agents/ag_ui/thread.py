"""An AG-UI thread: its runs, its state and its interrupts."""

import contextlib
import copy
import uuid
from typing import Any

from gate.agents import json_protocol
from gate.agents.ag_ui.messages import Json, Messages
from gate.agents.base import Conversation, Message
from gate.agents.protocol import approval, broke_off
from gate.core.json_data import dig, items
from gate.core.reply import reported_error
from gate.core.text import as_text

_USAGE_KEYS = {
    "model": "model",
    "inputTokens": "input_tokens",
    "outputTokens": "output_tokens",
    "cachedInputTokens": "cache_read_tokens",
    "cacheWriteInputTokens": "cache_write_tokens",
}


class Thread:
    """Keeps the messages and the state as AG-UI's client does, since the server gets both back with each run."""

    def __init__(self, conversation: Conversation) -> None:
        self._conversation = conversation
        self._messages = Messages()
        self._state: Any = {}
        self._interrupts: list[Json] = []  # what the last run stopped to ask
        self._approved: list[str] = []  # the ids of the calls that this turn allows to run
        self._finished: Json | None = None  # the event that ended the run

    @property
    def has_calls(self) -> bool:
        return any(message.get("toolCalls") for message in self._messages.all)

    def start_turn(self, message: Message) -> Json:
        resume = [_answer(interrupt, message) for interrupt in self._interrupts]
        is_a_button = bool(resume) and ("resume" in message.metadata or approval(message) is not None)
        is_allowed = is_a_button and approval(message) is not False
        self._approved = self._held_calls() if is_allowed else []
        self._messages.start_turn(None if is_a_button else message)
        self._interrupts, self._finished = [], None
        return {
            "threadId": self._conversation.id,
            "runId": str(uuid.uuid4()),
            "messages": [sent for sent in self._messages.all if sent["role"] != "activity"],
            "state": self._state,
            "tools": [],
            "context": [],
            "forwardedProps": self._conversation.case.variables,
        } | ({"resume": resume} if resume else {})

    def add(self, event: Json) -> bool:
        kind = event["type"]
        if kind in ("RUN_FINISHED", "RUN_ERROR"):
            self._end_run(event)
        elif kind == "RUN_STARTED":
            self._finished = None
        elif kind == "STATE_SNAPSHOT":
            self._state = event["snapshot"]
        elif kind == "STATE_DELTA":
            self._state = _patched(self._state, event["delta"])
        else:
            return self._messages.add(event)
        return False

    def calls(self) -> list[Json]:
        held = self._held_calls()
        return [call for call in self._messages.calls(self._approved) if call["id"] not in held]

    def texts(self) -> list[str]:
        if self._finished is None:
            raise broke_off("RUN_FINISHED")
        texts = self._messages.texts()
        texts += [asked["message"] for asked in self._interrupts if asked.get("message") not in (None, *texts)]
        result = self._finished.get("result")
        return texts if any(texts) or result is None else [as_text(result)]

    def _held_calls(self) -> list[str]:
        return [asked["toolCallId"] for asked in self._interrupts if asked.get("toolCallId")]

    def _end_run(self, event: Json) -> None:
        for usage in items(event.get("usage")):
            renamed = {ours: usage[theirs] for theirs, ours in _USAGE_KEYS.items() if theirs in usage}
            json_protocol.record_usage(self._conversation.meter, renamed)
        if event["type"] == "RUN_ERROR":
            raise reported_error(event.get("message") or event)
        if dig(event, "outcome", "type") == "cancelled":
            raise reported_error("the run was cancelled")
        self._finished, self._interrupts = event, items(dig(event, "outcome", "interrupts"))


def _answer(interrupt: Json, message: Message) -> Json:
    """The user's words answer a question that takes text. They never stand for an approval or a filled-in form."""
    resolved = {"interruptId": interrupt["id"], "status": "resolved"}
    if "resume" in message.metadata:
        return resolved | {"payload": message.metadata["resume"]}
    if (approved := approval(message)) is not None:
        return resolved | {"payload": {"approved": approved}}
    if not interrupt.get("toolCallId") and dig(interrupt, "responseSchema", "type") in (None, "string"):
        return resolved | {"payload": message.text}
    return resolved | {"status": "cancelled"}


def _patched(state: Any, operations: list[Json]) -> Any:
    """Like AG-UI's client, keeps the state as it was if the JSON Patch does not fit it."""
    import jsonpath

    with contextlib.suppress(jsonpath.JSONPatchError, ValueError):
        return jsonpath.JSONPatch(operations, unicode_escape=False).apply(copy.deepcopy(state))
    return state
