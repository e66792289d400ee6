"""Builds a model's messages from a managed prompt and the conversation so far."""

from collections.abc import Sequence
from typing import Any

from gate.config import columns
from gate.core.case import Case
from gate.core.text import fill, placeholders

Parts = Sequence[dict[str, str] | str]
Messages = list[dict[str, Any]]


def messages_for(parts: Parts, case: Case, earlier: Messages, said: str) -> Messages:
    """The request for the turn in which the user has `said` that.

    The earlier turns go into the first placeholder that no variable fills. The user's message follows them, unless
    the prompt ends in a user's message that has a variable for it.
    """
    names = _variables_for_the_user(parts, case)
    values = {name: "" if it is None else it for name, it in case.variables.items()} | dict.fromkeys(names, said)
    last = _last_user_message(parts)
    wraps = last is not None and bool(placeholders(parts[last]) & names)
    conversation = earlier if wraps else [*earlier, {"role": "user", "content": said}]
    messages: Messages = []
    for index, part in enumerate(parts):
        given = values.get(part) if isinstance(part, str) else [part]
        if (wraps and index == last) or not isinstance(given, list):
            messages, conversation = messages + conversation, []
        messages += fill(given, values) if isinstance(given, list) else []
    return messages + conversation


def unfilled_variables(parts: Parts, case: Case) -> set[str]:
    """A `before_trial` hook may return any variable, so with one, none counts as unfilled."""
    if case.hooks.before_trial:
        return set()
    return placeholders(list(parts)) - case.variables.keys() - _variables_for_the_user(parts, case)


def open_names(parts: Parts, case: Case) -> set[str]:
    """The variables and placeholders that the case gives no value of its own. In production the app fills them."""
    names = placeholders(list(parts)) | {part for part in parts if isinstance(part, str)}
    return (names - case.variables.keys()) | _variables_for_the_user(parts, case)


def guessed_variables(parts: Parts, case: Case) -> set[str]:
    """The variables that get the user's message only because no other could."""
    return {name for name in _variables_for_the_user(parts, case) - case.variables.keys() if not columns.known(name)}


def _variables_for_the_user(parts: Parts, case: Case) -> set[str]:
    """The variables that stand for the user's message.

    Those hold the case's first message, or are open and named like `question`. Failing that, it is the only open
    variable of a closing user's message.
    """
    names = placeholders(list(parts))
    first = case.turns[0].user if case.turns else None
    still_open = names - case.variables.keys()
    found = {name for name in names - still_open if str(case.variables[name]).strip() == first}
    found |= {name for name in still_open if columns.plainness(name) and columns.known(name) == "utterance"}
    if found or (last := _last_user_message(parts)) is None:
        return found
    in_last = placeholders(parts[last]) & still_open
    return in_last if len(in_last) == 1 else set()


def _last_user_message(parts: Parts) -> int | None:
    """The index of the prompt's last message, if that is a user's."""
    roles = [(index, part["role"]) for index, part in enumerate(parts) if isinstance(part, dict)]
    return roles[-1][0] if roles and roles[-1][1] == "user" else None
