"""What counts as a reply, for every type of agent: what the agent's user would see.

Reasoning and tool traffic are no part of it. A reply that broke off, was filtered or carried an error is not scored.
"""

import re
from functools import lru_cache
from typing import Any

from gate.core.errors import FaultKind, TrialError
from gate.core.json_data import dig, items
from gate.core.text import as_text, one_line

TOOL_WORDS = frozenset({"tool", "tools", "function", "call", "calls", "mcp"})
UNSEEN_WORDS = TOOL_WORDS | {"reasoning", "thinking", "think", "thought", "thoughts"}
_OTHER_SPEAKERS = frozenset({"user", "human", "system", "developer"})
_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+")

_CODE_OR_TAG = re.compile(
    r"```.*?```|`[^`\n]*`|<(?P<slash>/?)(?P<name>think|thinking|reasoning|thought)(?:\s[^<>]{0,200})?>", re.S | re.I
)
_INSIDE_A_SENTENCE = re.compile(r"""\w <[^>]*>[ .,;:?!]|.?["'“‘]<[^>]*>["'”’]""")

# Where the APIs and frameworks put the reason that a model stopped, and the reasons that leave a reply unfinished.
_HOLDERS = (
    *("choices", "candidates", "delta", "response", "output", "message"),
    *("details", "metadata", "response_metadata", "promptFeedback"),
)
_STOP_KEYS = ("finish_reason", "finishReason", "stop_reason", "stopReason", "done_reason", "blockReason")
_UNFINISHED = {
    "was cut off at its limit of tokens": ("length", "max_tokens", "model_length", "model_context_window_exceeded"),
    "was filtered": (
        *("content_filter", "content_filtered", "refusal", "guardrail_intervened"),
        *("safety", "recitation", "blocklist", "prohibited_content", "spii"),
    ),
    "ended in an error": ("error", "abort", "malformed_function_call", "insufficient_system_resource"),
}


@lru_cache(maxsize=256)
def words_of(name: str) -> frozenset[str]:
    """The words in the name of a type or an event, such as text-delta, TEXT_MESSAGE_CONTENT or AIMessageChunk."""
    return frozenset(word.lower() for word in _WORD.findall(name))


def is_hidden(part: Any) -> bool:
    """Whether this message or part of a message is reasoning, tool traffic, or said by someone else."""
    if not isinstance(part, dict):
        return False
    kind, role = words_at(part, "type"), words_at(part, "role")
    is_anothers = bool(role & _OTHER_SPEAKERS) or "human" in kind
    is_thought = any(part.get(key) is True for key in ("thought", "is_thinking"))
    return is_thought or is_anothers or bool((kind | role) & UNSEEN_WORDS)


def words_at(part: Any, key: str) -> frozenset[str]:
    return words_of(part[key][:100] if isinstance(dig(part, key), str) else "")


def text_of(content: Any) -> str:
    """The text that a user sees of a message's content, which is a string or a list of parts."""
    if isinstance(content, str):
        return content
    parts = (part for part in content or () if not is_hidden(part))
    return "".join(part if isinstance(part, str) else part.get("text") or part.get("refusal") or "" for part in parts)


def remove_thoughts(text: str) -> tuple[str, bool]:
    """The text without its <think> blocks and the like, and False if it ends inside one.

    A tag in code, or one that is only named in a sentence, stays. So does a text that is a JSON object.
    """
    if "<" not in text or (text.lstrip().startswith("{") and text.rstrip().endswith("}")):
        return text, True
    kept: list[str] = []
    start = position = 0
    never_closed: set[str] = set()
    while found := _CODE_OR_TAG.search(text, position):
        position = found.end()
        if not (name := (found["name"] or "").lower()):
            continue
        is_only_named = _INSIDE_A_SENTENCE.fullmatch(text, max(0, found.start() - 2), position + 1)
        if found["slash"]:
            if not is_only_named:  # the model's template opened the block, so all before it is reasoning
                kept, start = [""], position
        elif name not in never_closed and (end := re.compile(rf"</{name}\s*>", re.I).search(text, position)):
            kept.append(text[start : found.start()])
            start = position = end.end()
        elif is_only_named:
            never_closed.add(name)
        else:
            return "".join([*kept, text[start : found.start()]]).strip(), False
    return "".join([*kept, text[start:]]).strip() if kept else text, True


def visible_text(text: str) -> str:
    """The text without its reasoning. Raises TrialError if it broke off there."""
    shown, is_complete = remove_thoughts(text)
    if not is_complete:
        raise TrialError(FaultKind.BAD_REPLY, "the reply broke off inside its reasoning, whose tag never closes")
    return shown


def stop_reason(data: Any) -> str | None:
    """Why the model stopped, if this response or event says so."""
    reasons = (holder.get(key) for holder in _holders(data) for key in _STOP_KEYS)
    return next((reason for reason in reasons if reason and isinstance(reason, str)), None)


def why_unfinished(data: Any) -> str | None:
    """Says how the reply in this response or event was cut off or filtered. None if nothing says that it was."""
    for holder in _holders(data):
        if holder.get("status") == "incomplete" and holder.keys() & {"output", "incomplete_details"}:
            details = dig(holder, "incomplete_details", "reason") or "no reason was given"
            return f"the reply is incomplete ({one_line(as_text(details))})"
    reason = stop_reason(data) or ""
    how = next((how for how, reasons in _UNFINISHED.items() if reason.lower().replace("-", "_") in reasons), None)
    return how and f"the reply {how} ({reason})"


def reports_error(data: Any) -> bool:
    """Whether this response or event carries an error, whatever its HTTP status was."""
    if not isinstance(data, dict):
        return False
    error = data.get("error") or dig(next(iter(items(data.get("choices"))), None), "error")
    has_error = any(error.values()) if isinstance(error, dict) else bool(error)
    has_failed = data.get("status") == "failed" and data.get("object") == "response"
    is_labelled = "error" in (data.get("type"), data.get("object"), data.get("status"))
    return has_error or has_failed or is_labelled or bool(items(data.get("errors")))


def require_finished(data: Any) -> None:
    """Raises TrialError if this response or event carries an error, or says that the reply is not whole."""
    if reports_error(data):
        raise reported_error(data)
    if cause := why_unfinished(data):
        raise TrialError(FaultKind.BAD_REPLY, cause)


def reported_error(data: Any) -> TrialError:
    error = dig(data, "error") or dig(data, "errors") or dig(data, "response", "error") or dig(data, "data", "error")
    return TrialError(FaultKind.CRASHED, f"the agent reported an error: {one_line(as_text(error or data), 400)}")


def _holders(data: Any) -> list[dict[str, Any]]:
    """The object, and those inside it that may say how the reply ended. Of several choices, the first counts."""
    if not isinstance(data, dict):
        return []
    inner = (data[key] for key in _HOLDERS if key in data)
    return [data, *(holder for part in inner for holder in _holders(next(iter(items(part)), part)))]
