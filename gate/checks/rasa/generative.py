"""Rasa's assertions on a message that a model wrote. The judge decides them."""

from gate.checks.judged import RELEVANCE, JudgedCheck, grounded_in
from gate.checks.rasa.events import EventWindow, as_data
from gate.checks.rasa.messages import message_text, response_name
from gate.config.validation import Model, Share, Text
from gate.core.check import Demand, Needs, Scope
from gate.core.json_data import Event, dig
from gate.core.text import as_text, quoted
from gate.core.trial import CheckResult

_GENERATIVE_SOURCES = ("EnterpriseSearchPolicy", "ContextualResponseRephraser", "IntentlessPolicy")


class RelevantResponse(Model):
    threshold: Share
    utter_name: Text | None = None
    utter_source: Text | None = None


class GroundedResponse(RelevantResponse):
    ground_truth: Text | None = None


class GenerativeCheck(JudgedCheck):
    needs = Needs.EVENTS

    async def run_async(self, scope: Scope) -> CheckResult:
        window = EventWindow(self, scope)
        name, source = self.value.get("utter_name"), self.value.get("utter_source")
        sources = (source,) if source else _GENERATIVE_SOURCES
        for at, event in window.of("bot").items():
            if dig(event, "metadata", "utter_source") in sources and (not name or response_name(event) == name):
                window.advance_past(at)
                return await self._judge_message(scope, event)
        expected = f"bot: {name or 'a message'} from {' or '.join(sources)}"
        failure = f"{name} did not come" if name else "no message came"
        return window.failed([expected], f"{failure} from {quoted(sources)}")

    async def _judge_message(self, scope: Scope, event: Event) -> CheckResult:
        raise NotImplementedError


class ResponseIsRelevant(GenerativeCheck):
    kind = "generative_response_is_relevant"
    shape = as_data(RelevantResponse)

    async def _judge_message(self, scope: Scope, event: Event) -> CheckResult:
        return await self.judge(scope, RELEVANCE, message_text(event))


class ResponseIsGrounded(GenerativeCheck):
    kind = "generative_response_is_grounded"
    shape = as_data(GroundedResponse)
    demand = Demand.STAY_GROUNDED

    async def _judge_message(self, scope: Scope, event: Event) -> CheckResult:
        if truth := self.value.get("ground_truth") or _ground_truth_in(event):
            return await self.judge(scope, grounded_in(truth), message_text(event))
        return self.error('the message came with nothing to ground it in; give the check a "ground_truth"')


def _ground_truth_in(event: Event) -> str:
    truth = dig(event, "metadata", "search_results") or dig(event, "metadata", "domain_ground_truth") or []
    return "\n".join(as_text(dig(part, "text") or part) for part in (truth if isinstance(truth, list) else [truth]))
