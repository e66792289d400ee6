"""The messages of an AG-UI thread."""

import uuid
from typing import Any

from gate.agents.base import Message
from gate.core.json_data import items
from gate.core.reply import text_of
from gate.transcripts.tool_calls import json_or_text

Json = dict[str, Any]


class Messages:
    """The thread's messages, with the events that write them."""

    def __init__(self) -> None:
        self.all: list[Json] = []
        self._first = 0  # the index of this turn's first message
        self._user_id = ""  # of the last message that the user wrote
        self._earlier: set[str] = set()  # the ids of the messages between that one and this turn
        self._last_ids: dict[tuple[str, Any], str] = {}  # a chunk with no id continues the last one of its kind

    def start_turn(self, message: Message | None) -> None:
        """`message` is None where the user pressed a button, and wrote nothing."""
        if message:
            self._user_id, self._earlier = str(uuid.uuid4()), set()
            user = {"id": self._user_id, "role": "user", "content": message.text}
            self.all.append(user | ({"metadata": message.metadata} if message.metadata else {}))
        else:
            self._earlier |= {earlier["id"] for earlier in self._new}
        self._first = len(self.all)

    def add(self, event: Json) -> bool:
        """Returns whether the event held text of the reply."""
        kind = event["type"]
        if kind.startswith(("TEXT_MESSAGE_", "REASONING_MESSAGE_")):
            role = "reasoning" if kind.startswith("REASONING") else event.get("role") or "assistant"
            message = self._message(self._id(event, "messageId"), role, event)
            message["content"] = (message.get("content") or "") + (event.get("delta") or "")
            _keep_metadata(message, event)
            return bool(event.get("delta")) and message["role"] == "assistant"
        if kind == "TOOL_CALL_RESULT":
            self._add_result(event)
        elif kind.startswith("TOOL_CALL_"):
            self._update_call(event)
        elif kind == "REASONING_ENCRYPTED_VALUE":
            for entity in (*self._new, *_calls_in(self._new)):
                if entity["id"] == event["entityId"]:
                    entity["encryptedValue"] = event["encryptedValue"]
        elif kind == "MESSAGES_SNAPSHOT":
            self._replace(event["messages"])
        return False

    def texts(self) -> list[str]:
        """A subagent reports to its parent, so its words count only where the parent has none."""
        said = [message for message in self._new if message["role"] == "assistant" and message.get("content")]
        own = [message for message in said if not message.get("subagentRunId")]
        return [text_of(message["content"]) for message in own or said]

    def calls(self, approved: list[str]) -> list[Json]:
        """This turn's calls, after those of earlier turns whose ids are in `approved`."""
        shown: list[Json] = []
        unanswered: dict[str, Json] = {}
        for index, message in enumerate(self.all):
            is_new = index >= self._first and message["id"] not in self._earlier
            for call in _calls_in([message]):
                unanswered[call["id"]] = {**call, "is_new": is_new}
                shown.append(unanswered[call["id"]])
            if answered := unanswered.pop(message.get("toolCallId", ""), None):
                answered.update(result=json_or_text(message.get("content")), error=message.get("error"))
        earlier = {call["id"]: call for call in shown if call["id"] in approved and not call["is_new"]}
        return [*earlier.values(), *(call for call in shown if call["is_new"])]

    @property
    def _new(self) -> list[Json]:
        return [message for message in self.all[self._first :] if message["id"] not in self._earlier]

    def _id(self, event: Json, key: str) -> str:
        kind = event["type"].rpartition("_")[0], event.get("subagentRunId")
        self._last_ids[kind] = event.get(key) or self._last_ids[kind]
        return self._last_ids[kind]

    def _message(self, message_id: str, role: str, event: Json) -> Json:
        """The message of this turn with that id, which is added if there is none."""
        for message in reversed(self.all[self._first :]):
            if message["id"] == message_id and (message["role"] == "reasoning") == (role == "reasoning"):
                return message
        known = {key: event[key] for key in ("name", "subagentRunId") if event.get(key)}
        self.all.append({"id": message_id, "role": role, **known})
        return self.all[-1]

    def _update_call(self, event: Json) -> None:
        call_id = self._id(event, "toolCallId")
        call, is_answered = self._last_call(call_id)
        # A resumed run may announce a waiting call again. The id of an answered call may be used for a new one.
        if call is None or (is_answered and event.get("toolCallName")):
            unused_id = str(uuid.uuid4()) if call else call_id
            parent = self._message(event.get("parentMessageId") or unused_id, "assistant", event)
            call = {"id": call_id, "type": "function", "function": {"name": event["toolCallName"], "arguments": ""}}
            parent["toolCalls"] = [*items(parent.get("toolCalls")), call]
        elif event["type"] == "TOOL_CALL_START":
            call["function"]["arguments"] = ""
        call["function"]["arguments"] += event.get("delta") or ""
        _keep_metadata(call, event)

    def _last_call(self, call_id: str) -> tuple[Json | None, bool]:
        """The last call with that id, and whether it has its result."""
        is_answered = False
        for message in reversed(self.all):
            is_answered |= message.get("toolCallId") == call_id
            for call in reversed(_calls_in([message])):
                if call["id"] == call_id:
                    return call, is_answered
        return None, False

    def _add_result(self, event: Json) -> None:
        """A result goes right after its call, since model APIs refuse it anywhere else."""
        result = {"id": event["messageId"], "role": "tool", **{key: event[key] for key in ("toolCallId", "content")}}
        _keep_metadata(result, event)
        owners = [n for n, message in enumerate(self.all) if event["toolCallId"] in _call_ids(message)]
        place = owners[-1] + 1 if owners else len(self.all)
        while place < len(self.all) and self.all[place]["role"] == "tool":
            place += 1
        self.all.insert(place, result)
        self._first += place < self._first

    def _replace(self, snapshot: list[Json]) -> None:
        """This turn begins after the user's message, which the server may have given a new id."""
        users = [n for n, message in enumerate(snapshot) if message["role"] == "user"]
        ours = [n for n in users if snapshot[n]["id"] == self._user_id] or users
        self.all, self._first = snapshot, ours[-1] + 1 if ours else 0


def _calls_in(messages: list[Json]) -> list[Json]:
    return [call for message in messages for call in items(message.get("toolCalls"))]


def _call_ids(message: Json) -> list[str]:
    return [call["id"] for call in _calls_in([message])]


def _keep_metadata(target: Json, event: Json) -> None:
    if event.get("metadata"):
        target["metadata"] = (target.get("metadata") or {}) | event["metadata"]
