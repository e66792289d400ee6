"""Rasa's checks on the bot's messages."""

import unicodedata
from typing import Any

from gate.checks.event_view import FROM_REPLY, View, literal, spell_buttons
from gate.checks.reply_checks import search
from gate.checks.scope import Scope
from gate.core.case import Check
from gate.core.errors import FaultKind, TrialError
from gate.core.events import Event, dig, items
from gate.core.text import as_text, one_line, quoted
from gate.core.trial import CheckResult

GENERATIVE_SOURCES = ("EnterpriseSearchPolicy", "ContextualResponseRephraser", "IntentlessPolicy")


def _text(event: Event) -> str:
    text = event.get("text")
    return text if isinstance(text, str) else ""


def _says_exactly(event: Event, text: str) -> bool:
    text, said = (unicodedata.normalize("NFC", one).replace("\r\n", "\n").strip() for one in (text, _text(event)))
    # A bare reply may be several messages, joined by line breaks.
    return f"\n{text}\n" in f"\n{said}\n" if event.get(FROM_REPLY) else said == text


def bot(check: Check, scope: Scope) -> CheckResult:
    view = View(check, scope, step=check.value.get("step", "turn"))
    if check.value.get("step") == "opening" and not (view.events or scope.transcript.shows_events):
        return view.unknown("the agent did not show what it said before the first user message")
    text = check.value["text"].strip()
    wanted = [f"bot: {literal(text)}"]
    if any(_says_exactly(event, text) for event in view.of("bot").values()):
        return view.passed(wanted)
    return view.failed(wanted, f'no message was exactly "{one_line(text, 120)}"')


def utter(check: Check, scope: Scope) -> CheckResult:
    view = View(check, scope, step=check.value.get("step", "turn"))
    name = check.value["name"]
    if any(_has(event, "utter_name", name) for event in view.of("bot").values()):
        return view.passed([f"bot: {name}"])
    return view.failed([f"bot: {name}"], f"did not utter {name}{_instead(view)}")


def _instead(view: View) -> str:
    names = [as_text(name) for event in view.of("bot").values() if (name := dig(event, "metadata", "utter_action"))]
    return f" (it uttered {one_line(', '.join(names), 120)})" if names else ""


def _same_button(wanted: Any, actual: Any) -> bool:
    return all(as_text(wanted.get(key)) == as_text(dig(actual, key)) for key in ("title", "payload"))


def _has(event: Event, field: str, wanted: Any, *, any_button: bool = False) -> bool:
    if field == "utter_name":
        return bool(dig(event, "metadata", "utter_action") == wanted)
    if field == "text_matches":
        import regex

        try:
            return search(wanted, _text(event))
        except regex.error as error:  # a variable was filled in after the pattern was checked
            raise TrialError(FaultKind.CHECK, f"{one_line(wanted, 80)} is not a regex ({error})") from error
    buttons = items(dig(event, "data", "buttons"))
    if any_button:
        return any(_same_button(one, button) for one in wanted for button in buttons)
    return bool(buttons) and all(map(_same_button, wanted, buttons))


def _fields(check: Check) -> dict[str, Any]:
    return {field: check.value[field] for field in ("utter_name", "text_matches", "buttons") if check.value.get(field)}


def _spell_field(field: str, wanted: Any) -> str:
    if field == "buttons":
        return f"the buttons {one_line(spell_buttons(wanted), 400)}"
    return f"text that matches /{one_line(wanted, 400)}/" if field == "text_matches" else str(wanted)


def bot_uttered(check: Check, scope: Scope) -> CheckResult:
    view = View(check, scope, opening=True)
    messages = view.of("bot")
    found = {
        _spell_field(field, value): next((at for at, event in messages.items() if _has(event, field, value)), None)
        for field, value in _fields(check).items()
    }
    wanted = [f"bot: {phrase}" for phrase in found]
    if missing := [phrase for phrase, at in found.items() if at is None]:
        instead = _instead(view) if check.value.get("utter_name") in missing else ""
        return view.failed(wanted, f"did not utter {' or '.join(missing)}{instead}")
    return view.passed(wanted, list(found.values())[-1])


def bot_did_not_utter(check: Check, scope: Scope) -> CheckResult:
    view = View(check, scope, opening=True)
    messages = view.of("bot").values()
    found = {
        _spell_field(field, value): any(_has(event, field, value, any_button=True) for event in messages)
        for field, value in _fields(check).items()
    }
    wanted = [f"no bot: {phrase}" for phrase in found]
    if uttered := [phrase for phrase, did in found.items() if did]:
        return view.failed(wanted, f"uttered {' and '.join(uttered)}")
    return view.passed(wanted)


def generative_target(check: Check, scope: Scope) -> tuple[str, str | None] | CheckResult:
    """The message for the judge and its ground truth, or the finished result where there is nothing to judge."""
    view = View(check, scope)
    name, source = check.value.get("utter_name"), check.value.get("utter_source")
    sources = (source,) if source else GENERATIVE_SOURCES
    for at, event in view.of("bot").items():
        if dig(event, "metadata", "utter_source") in sources and (not name or _has(event, "utter_name", name)):
            view.matched(at)
            truth = check.value.get("ground_truth") or _own_truth(event)
            if not truth and check.kind == "generative_response_is_grounded":
                return view.unknown('the message came with nothing to ground it in; give the check a "ground_truth"')
            return _text(event), truth or None
    wanted = f"bot: {name or 'a message'} from {' or '.join(sources)}"
    return view.failed([wanted], f"{f'{name} did not come' if name else 'no message came'} from {quoted(sources)}")


def _own_truth(event: Event) -> str:
    truth = dig(event, "metadata", "search_results") or dig(event, "metadata", "domain_ground_truth") or []
    return "\n".join(as_text(dig(part, "text") or part) for part in (truth if isinstance(truth, list) else [truth]))
