"""Follows an A2A conversation's context and task, and tells what the agent said in each turn."""

from typing import Any

from gate.core.errors import FaultKind, TrialError
from gate.core.json_data import dig, items
from gate.core.reply import UNSEEN_WORDS, is_hidden, reported_error, words_of
from gate.core.text import as_text, one_line
from gate.net.response import bad_reply

Json = dict[str, Any]

_WRAPPERS = ("task", "statusUpdate", "artifactUpdate", "message")
_UNDER_WAY = ("submitted", "working")


class TaskFollower:
    def __init__(self) -> None:
        self.context_id = self.task_id = ""
        self._status: Json = {}
        self._artifacts: dict[str, Json] = {}
        self._earlier: dict[str, list[Json]] = {}  # the parts of each artifact when this turn began
        self._message: Json | None = None  # the last that the agent sent in this turn, apart from a final status

    @property
    def state(self) -> str:
        """As 0.3 spells it, such as input-required."""
        return str(self._status.get("state", "")).removeprefix("TASK_STATE_").lower().replace("_", "-")

    @property
    def is_under_way(self) -> bool:
        return self.state in _UNDER_WAY

    @property
    def has_text(self) -> bool:
        return bool(not self.is_under_way and (self._message or self._status.get("message"))) or any(
            _text(parts) for parts in self._new_parts()
        )

    def start_turn(self) -> Json:
        """Returns the ids for the next message. It goes on with the task only if that has asked for input."""
        if self.state != "input-required":
            self.task_id, self._artifacts = "", {}
        self._earlier = {name: list(_parts(artifact)) for name, artifact in self._artifacts.items()}
        self._status, self._message = {}, None
        return {"contextId": self.context_id, "taskId": self.task_id}

    def add(self, result: Json) -> bool:
        """Applies a response or an event of either version. Returns whether nothing more of this turn can follow."""
        event: Json = next((result[key] for key in _WRAPPERS if isinstance(result.get(key), dict)), result)
        self.context_id = event.get("contextId") or self.context_id
        if "artifact" in event:
            self.task_id = event.get("taskId") or self.task_id
            self._status = self._status or {"state": "working"}
            self._add_artifact(event["artifact"], append=bool(event.get("append")))
            return False
        if "status" not in event:
            if not event.keys() & {"parts", "content", "messageId"}:
                raise bad_reply(f"the reply is neither a task nor a message: {one_line(as_text(result))}")
            self._message = event
            self._status = self._status or {"state": "completed"}
            return not self.is_under_way
        self._status = event["status"]
        if self.is_under_way:
            self._message = self._status.get("message") or self._message
        if "id" not in event:
            self.task_id = event.get("taskId") or self.task_id
            return not self.is_under_way
        self.task_id = event["id"]
        for artifact in items(event.get("artifacts")):
            self._add_artifact(artifact, append=False)
        if (history := items(event.get("history"))) and not is_hidden(history[-1]):
            self._message = history[-1]
        return False  # the stream of a resumed task may open with the task as it was

    def texts(self) -> list[str]:
        """This turn's artifacts, then the final status. Raises TrialError if the task did not end with an answer."""
        closing = _parts(self._status.get("message"))
        if self.state == "auth-required":
            cause = f"the agent asks the user to sign in: {one_line(_text(closing)) or 'it does not say how'}"
            raise TrialError(FaultKind.REJECTED, f"{cause}; give it credentials with `headers` or `auth`")
        groups = [*self._new_parts(), closing]
        if self.state not in ("completed", "input-required") and not (self.state == "rejected" and closing):
            reason = _text(closing) or "no reason was given"
            raise reported_error(f'its task ended as "{self.state}": {reason}')
        texts = [*map(_text, groups[:-1]), _text(closing, "\n")]
        if texts[-1].split() == "".join(texts[:-1]).split():  # the status repeats the artifacts
            texts.pop()
        for found in (texts, _data(groups), [_text(_parts(self._message), "\n")]):
            if any(found):
                return found
        return _data([_parts(self._message)])

    def _add_artifact(self, artifact: Json, *, append: bool) -> None:
        name = artifact.get("artifactId", "")
        if append and name in self._artifacts:
            self._artifacts[name]["parts"].extend(_parts(artifact))
        else:
            self._artifacts[name] = artifact | {"parts": _parts(artifact)}

    def _new_parts(self) -> list[list[Json]]:
        """Of each artifact, the parts that no earlier turn has shown."""
        new = []
        for name, artifact in self._artifacts.items():
            parts, earlier = artifact["parts"], self._earlier.get(name, [])
            words = words_of(str(artifact.get("name") or "")[:100])
            if not (words and words <= UNSEEN_WORDS):
                new.append(parts[len(earlier) :] if parts[: len(earlier)] == earlier else parts)
        return new


def _parts(holder: Any) -> list[Json]:
    """The parts that a user sees. A2A has no mark for the others, so frameworks put one in a part's metadata."""
    parts = items(dig(holder, "parts")) or items(dig(holder, "content"))
    return [part for part in parts if not is_hidden(_marks(part))]


def _marks(part: Json) -> Json:
    return {key.removeprefix("adk_"): value for key, value in (part.get("metadata") or {}).items()}


def _text(parts: list[Json], separator: str = "") -> str:
    return separator.join(part["text"] for part in parts if part.get("text"))


def _data(groups: list[list[Json]]) -> list[str]:
    return [as_text(part["data"]) for parts in groups for part in parts if "data" in part]
