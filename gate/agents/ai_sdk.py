"""The `ai-sdk` agent: a route that answers `useChat` with the Vercel AI SDK's UI message stream."""

import uuid
from functools import partial
from typing import Any, Literal

from gate.agents.base import Adapter, Conversation, Message
from gate.agents.protocol import DONE, ChatSettings, approval, broke_off, connect_chat
from gate.core.reply import reported_error, require_finished

Part = dict[str, Any]

_KEPT_IN_A_TOOL_PART = ("title", "toolMetadata", "providerExecuted")
_NOT_RUN = ("input-streaming", "approval-requested", "approval-responded", "output-denied")


class AiSdkSettings(ChatSettings):
    type: Literal["ai-sdk"]


class UiChat:
    """Builds the messages and their parts as the SDK's client does, since the server gets them all back each turn."""

    def __init__(self, conversation: Conversation) -> None:
        self._conversation = conversation
        self._messages: list[dict[str, Any]] = []
        self._reply: dict[str, Any] = {"parts": []}  # the assistant's message that is being written
        self._first_part = 0  # of this turn; after an approval, the agent goes on with its last message
        self._approved: list[Part] = []
        self._open: dict[tuple[str, str], Part] = {}  # texts and reasoning, by type and id
        self._in_step = self._finished = False

    @property
    def has_calls(self) -> bool:
        return any("toolCallId" in part for message in self._messages for part in message["parts"])

    def start_turn(self, message: Message) -> dict[str, Any]:
        waiting = [part for part in self._reply["parts"] if part.get("state") == "approval-requested"]
        answer = approval(message) if waiting else None
        for part in waiting:  # a user who writes on, and presses no button, has not approved
            part["state"] = "output-denied" if answer is None else "approval-responded"
            part["approval"]["approved"] = bool(answer)
        self._approved, self._open, self._in_step, self._finished = waiting, {}, False, False
        body = {**self._conversation.case.variables, "id": self._conversation.id, "trigger": "submit-message"}
        if answer is not None:
            self._first_part = len(self._reply["parts"])
            return body | {"messages": self._messages, "messageId": self._reply["id"]}
        user = {"id": uuid.uuid4().hex, "role": "user", "parts": [{"type": "text", "text": message.text}]}
        sent = [*self._messages, user | ({"metadata": message.metadata} if message.metadata else {})]
        self._reply, self._first_part = {"id": uuid.uuid4().hex, "role": "assistant", "parts": []}, 0
        self._messages = [*sent, self._reply]
        return body | {"messages": [earlier for earlier in sent if earlier["parts"]]}

    def add(self, event: dict[str, Any]) -> bool:
        kind = event["type"]
        if kind in ("error", "abort"):
            raise reported_error(event.get("errorText") or event.get("reason") or kind)
        if event is DONE:  # a stream that the route writes itself need not have a "finish"
            self._finished = self._finished or bool(self._reply["parts"] and not (self._open or self._in_step))
        elif kind in ("start", "finish", "message-metadata"):
            self._update_message(event)
        elif kind in ("start-step", "finish-step"):
            self._in_step = kind == "start-step"
            if self._in_step:
                self._finished = False
                self._reply["parts"].append({"type": "step-start"})
        elif kind.startswith(("text-", "reasoning-")):
            self._update_text(event)
        elif kind.startswith("tool-"):
            self._update_tool(event)
        elif kind.startswith(("data-", "source-", "file")) and not event.get("transient"):
            self._put_other_part(event)
        return bool(kind == "text-delta" and event["delta"])

    def calls(self) -> list[dict[str, Any]]:
        parts = (*self._approved, *self._reply["parts"][self._first_part :])
        return [
            {
                "name": part.get("toolName") or part["type"].removeprefix("tool-"),
                "arguments": part.get("input", part.get("rawInput")),
                "result": part.get("output"),
                "error": part.get("errorText"),
            }
            for part in parts
            if "toolCallId" in part and part["state"] not in _NOT_RUN
        ]

    def texts(self) -> list[str]:
        if not self._finished:
            raise broke_off("finish")
        return [part["text"] for part in self._reply["parts"][self._first_part :] if part["type"] == "text"]

    def _update_message(self, event: dict[str, Any]) -> None:
        require_finished(event)
        if event["type"] != "message-metadata":
            self._finished = event["type"] == "finish"
        self._reply["id"] = event.get("messageId") or self._reply["id"]
        if event.get("messageMetadata") is not None:
            self._reply["metadata"] = _merged(self._reply.get("metadata"), event["messageMetadata"])

    def _update_text(self, event: dict[str, Any]) -> None:
        kind, _, stage = event["type"].partition("-")
        key = kind, event["id"]
        if stage == "start":
            self._finished = False
            self._open[key] = {"type": kind, "text": "", "state": "streaming"}
            self._open[key] |= {"id": event["id"]} if kind == "reasoning" else {}
            self._reply["parts"].append(self._open[key])
        part = self._open[key]
        part.update(_picked(event, "providerMetadata"))
        if stage == "delta":
            part["text"] += event["delta"]
        elif stage == "end":
            self._open.pop(key)["state"] = "done"

    def _update_tool(self, event: dict[str, Any]) -> None:
        stage = event["type"].removeprefix("tool-")
        part = self._tool_part(event)
        part.update(_picked(event, *_KEPT_IN_A_TOOL_PART))
        if event.get("providerMetadata") is not None:
            is_result = stage.startswith("output") or stage == "input-error"
            part["resultProviderMetadata" if is_result else "callProviderMetadata"] = event["providerMetadata"]
        if stage == "input-available":
            part.update(state=stage, input=event.get("input"))
        elif stage == "input-error":
            key = "input" if part["type"] == "dynamic-tool" else "rawInput"
            part.update({"state": "output-error", key: event.get("input"), "errorText": event["errorText"]})
        elif stage == "approval-request":
            asked = {"id": event["approvalId"], **_picked(event, "signature", "inputSchemaInput")}
            asked |= {"descriptor": event["approvalDescriptor"]} if "approvalDescriptor" in event else {}
            part.update(state="approval-requested", approval=asked)
        elif stage.startswith("output-"):
            for key in ("output", "preliminary"):  # of an interim result
                part.pop(key, None)
            part.update(_picked(event, "errorText", "preliminary"), state=stage)
            if stage == "output-available":
                part["output"] = event.get("output")

    def _tool_part(self, event: dict[str, Any]) -> Part:
        """The part that the event is about. Some models use the same id for a call in every step."""
        may_open = event["type"] in ("tool-input-start", "tool-input-available", "tool-input-error")
        parts: list[Part] = self._reply["parts"]
        for part in reversed(parts):
            if may_open and part["type"] == "step-start":
                break
            if part.get("toolCallId") == event["toolCallId"]:
                return part
        name = event["toolName"]
        named = {"type": "dynamic-tool", "toolName": name} if event.get("dynamic") else {"type": f"tool-{name}"}
        parts.append({**named, "toolCallId": event["toolCallId"], "state": "input-streaming"})
        return parts[-1]

    def _put_other_part(self, event: dict[str, Any]) -> None:
        """A file, a source or data. Data with an id takes the place of the earlier data with that id."""
        for part in self._reply["parts"] if event.get("id") else ():
            if (part["type"], part.get("id")) == (event["type"], event["id"]):
                part.update(event)
                return
        self._reply["parts"].append(event)


def _picked(event: dict[str, Any], *keys: str) -> dict[str, Any]:
    return {key: event[key] for key in keys if event.get(key) is not None}


def _merged(old: Any, new: Any) -> Any:
    if isinstance(old, dict) and isinstance(new, dict):
        return old | {key: _merged(old.get(key), value) for key, value in new.items()}
    return new


ADAPTER = Adapter(AiSdkSettings, partial(connect_chat, UiChat))
