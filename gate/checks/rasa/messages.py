"""Rasa's steps and assertions on the bot's messages."""

from functools import partial
from typing import Annotated, Any, Self

from pydantic import AfterValidator, model_validator

from gate.checks.patterns import regex_problem
from gate.checks.rasa.events import FROM_REPLY, EventCheck, EventWindow, StepMode, as_data, format_buttons, literal
from gate.checks.reader_view import plain, reads_as
from gate.checks.text import regex_matches
from gate.config.validation import Many, Model, Text
from gate.core.check import Check, Needs, Scope
from gate.core.errors import FaultKind, TrialError
from gate.core.json_data import Event, dig, items
from gate.core.text import as_text, one_line
from gate.core.trial import CheckResult


class BotStep(Model):
    text: Text
    step: StepMode | None = None

    verbatim = frozenset({"text"})


class Bot(Check):
    kind = "bot"
    shape = as_data(BotStep, "text")
    value: dict[str, str]

    @property
    def needs(self) -> Needs | None:
        """Only events show what the bot said before the first user message."""
        return Needs.EVENTS if self.value.get("step") == "opening" else None

    def run(self, scope: Scope) -> CheckResult:
        window = EventWindow(self, scope, step=self.value.get("step", "turn"))
        text = self.value["text"].strip()
        at = window.find_message(lambda event: _says_exactly(event, text))
        return window.require(at, f"bot: {literal(text)}", f'no message was exactly "{one_line(text, 120)}"')


class UtterStep(Model):
    name: Text
    step: StepMode | None = None


class Utter(EventCheck):
    kind = "utter"
    shape = as_data(UtterStep, "name")
    value: dict[str, str]

    def run(self, scope: Scope) -> CheckResult:
        window = EventWindow(self, scope, step=self.value.get("step", "turn"))
        name = self.value["name"]
        at = window.find_message(lambda event: response_name(event) == name)
        return window.require(at, f"bot: {name}", f"did not utter {name}{_uttered_instead(window)}")


class Button(Model):
    title: Text
    payload: str | None = None

    verbatim = frozenset({"title"})


def _valid_regex(pattern: str) -> str:
    if problem := regex_problem(pattern):
        raise ValueError(str(problem))
    return pattern


class Utterance(Model):
    utter_name: Text | None = None
    text_matches: Annotated[Text, AfterValidator(_valid_regex)] | None = None
    buttons: Many[Button] | None = None

    @model_validator(mode="after")
    def _not_empty(self) -> Self:
        if not (self.utter_name or self.text_matches or self.buttons):
            raise ValueError('the check names no message; indent "utter_name", "text_matches" or "buttons" under it')
        return self


class UtteranceCheck(Check):
    shape = as_data(Utterance)
    value: dict[str, Any]

    @property
    def needs(self) -> Needs | None:
        """Every agent shows the text of a reply, but only events show its name and buttons."""
        return Needs.EVENTS if self.value.get("utter_name") or self.value.get("buttons") else None

    def _search(self, window: EventWindow, *, any_button: bool = False) -> dict[str, int | None]:
        """For each field of the check, its description and the position of the first message that matches it."""
        return {
            _describe(field, wanted): window.find_message(partial(_has, field, wanted, any_button=any_button))
            for field in Utterance.model_fields
            if (wanted := self.value.get(field))
        }


class BotUttered(UtteranceCheck):
    kind = "bot_uttered"

    def run(self, scope: Scope) -> CheckResult:
        window = EventWindow(self, scope, with_opening=True)
        found = self._search(window)
        expected = [f"bot: {phrase}" for phrase in found]
        if missing := [phrase for phrase, at in found.items() if at is None]:
            instead = _uttered_instead(window) if self.value.get("utter_name") in missing else ""
            return window.failed(expected, f"did not utter {' or '.join(missing)}{instead}")
        return window.passed(expected, list(found.values())[-1])


class BotDidNotUtter(UtteranceCheck):
    kind = "bot_did_not_utter"
    only_forbids = True

    def run(self, scope: Scope) -> CheckResult:
        window = EventWindow(self, scope, with_opening=True)
        found = self._search(window, any_button=True)
        expected = [f"no bot: {phrase}" for phrase in found]
        if uttered := [phrase for phrase, at in found.items() if at is not None]:
            return window.failed(expected, f"uttered {' and '.join(uttered)}")
        return window.passed(expected)


def message_text(event: Event) -> str:
    text = event.get("text")
    return text if isinstance(text, str) else ""


def response_name(event: Event) -> object:
    return dig(event, "metadata", "utter_action")


def _says_exactly(event: Event, text: str) -> bool:
    text, forms = plain(text), reads_as(message_text(event))
    # A reply without events may be several messages, joined by line breaks.
    return any(f"\n{text}\n" in f"\n{said}\n" for said in forms) if event.get(FROM_REPLY) else text in forms


def _uttered_instead(window: EventWindow) -> str:
    names = [as_text(name) for event in window.of("bot").values() if (name := response_name(event))]
    return f" (it uttered {one_line(', '.join(names), 120)})" if names else ""


def _has(field: str, wanted: Any, event: Event, *, any_button: bool) -> bool:
    if field == "utter_name":
        return bool(response_name(event) == wanted)
    if field == "text_matches":
        import regex

        try:
            return regex_matches(wanted, message_text(event))
        except regex.error as error:  # a variable was filled in after the pattern was validated
            raise TrialError(FaultKind.CHECK, f"{one_line(wanted, 80)} is not a regex ({error})") from error
    buttons = items(dig(event, "data", "buttons"))
    if any_button:
        return any(_same_button(one, button) for one in wanted for button in buttons)
    return bool(buttons) and all(map(_same_button, wanted, buttons))


def _same_button(wanted: dict[str, str], actual: object) -> bool:
    same_title = plain(wanted["title"]).strip() in reads_as(as_text(dig(actual, "title")))
    return same_title and as_text(wanted.get("payload")) == as_text(dig(actual, "payload"))


def _describe(field: str, wanted: Any) -> str:
    if field == "buttons":
        return f"the buttons {one_line(format_buttons(wanted), 400)}"
    return f"text that matches /{one_line(wanted, 400)}/" if field == "text_matches" else str(wanted)
