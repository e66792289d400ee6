"""Names the family of a failure where the transcripts prove it, and advises only where the advice fits the change."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import StrEnum
from functools import cached_property
from typing import Any

from gate.checks.call_patterns import call_matches
from gate.checks.table import CHECKS, check_class
from gate.core.check import Demand, Scope
from gate.core.run import CaseResult, Change, Difference, DifferenceKind, Run
from gate.core.text import as_text, one_line, quoted
from gate.core.transcript import ToolCall
from gate.core.trial import CheckDetails, CheckResult, Outcome, Trial
from gate.diagnosis.clues import (
    SearchableText,
    declines,
    facts,
    is_another_query,
    is_on_another_clock,
    restates,
    searches,
)
from gate.diagnosis.model_input import ModelInput
from gate.transcripts.model_calls import agent_generations, system_prompt, texts_of, written_text
from gate.transcripts.tool_calls import definitions


class Family(StrEnum):
    NO_SEARCH = "did not search"
    BAD_SEARCH = "searched badly"
    MISUSED = "had the answer and misused it"
    INVENTED = "invented an answer"


ADVICE = {
    Family.NO_SEARCH: "Have the system prompt demand a search before any answer of this kind.",
    Family.BAD_SEARCH: "Describe a good query in the search tool's definition.",
    Family.MISUSED: "Tighten the prompt's rules for answering from what a tool returned.",
    Family.INVENTED: "Have the prompt tell the agent to admit it when its sources hold no answer. Keep this case.",
}


@dataclass(frozen=True, slots=True)
class Diagnosis:
    """`evidence` quotes the agent, so it is untrusted. `turn` counts from 0, and is None for the whole conversation."""

    family: Family
    advice: str  # empty if the change was not seen to touch what the advice is about
    evidence: str
    turn: int | None

    def __str__(self) -> str:
        return f"{self.family} ({self.evidence}). {self.advice}".rstrip()


def diagnose_case(run: Run, case: CaseResult, trial: Trial, baseline: Trial | None) -> Diagnosis | None:
    """Explains one of the draft's trials, apart from the checks that main fails too."""
    if case.same_as_main:
        return None
    checks = [check for check in trial.checks if check.key not in case.old_failures]
    found = diagnose(replace(trial, checks=checks), baseline, run.tools, case.first_difference)
    is_unseen_change = case.change in (Change.REGRESSED, Change.UNCONFIRMED) and not case.first_difference
    return replace(found, advice="") if found and is_unseen_change else found


def diagnose(
    trial: Trial, baseline: Trial | None = None, tools: Sequence[dict[str, Any]] = (), seen: Difference | None = None
) -> Diagnosis | None:
    """Explains the first turn that failed, since later failures may only follow from it.

    `baseline` is a trial of main, and `seen` is the first difference between the two sides.
    """
    failed = [check for check in trial.checks if check.outcome is Outcome.FAILED]
    if trial.outcome is not Outcome.FAILED or not failed:
        return None
    last = len(trial.transcript.exchanges) - 1
    turns = [last if check.turn is None else check.turn for check in failed]
    first = [
        _FailedCheck(trial, check, baseline, tools, seen)
        for check, turn in zip(failed, turns, strict=True)
        if turn == min(turns) and check.kind in CHECKS
    ]
    # If the agent made the wrong calls, that explains what it said.
    for failure in [failure for failure in first if failure.is_about_calls] or first:
        if finding := failure.finding():
            family, evidence = finding
            advice = ADVICE[family] if failure.advice_fits(family) else ""
            return Diagnosis(family, advice, one_line(evidence, 300), failure.check.turn)
    return None


_Finding = tuple[Family, str] | None


class _FailedCheck:
    """One failed check, and what the agent had done and seen by then."""

    def __init__(
        self,
        trial: Trial,
        check: CheckResult,
        baseline: Trial | None,
        tools: Sequence[dict[str, Any]],
        seen: Difference | None,
    ) -> None:
        self.trial, self.check, self._tools = trial, check, tools
        self._difference = seen.kind if seen else None
        transcript = trial.transcript
        self._class = check_class(check.kind)
        self.is_about_calls = self._class.demand in (Demand.CALL, Demand.NOT_CALL)
        self._said = Scope(transcript, check.turn).text
        self._calls = transcript.tool_calls(check.turn)
        self._searches = [call for call in self._calls if searches(call.name)]
        turns = len(transcript.exchanges) if check.turn is None else check.turn + 1
        self._messages = [exchange.user for exchange in transcript.exchanges[:turns]]
        self._calls_so_far = [call for turn in range(turns) for call in transcript.tool_calls(turn)]
        passed_on_main = baseline and any(
            it.key == check.key and it.outcome is Outcome.PASSED for it in baseline.checks
        )
        self._main = baseline if passed_on_main else None

    def finding(self) -> _Finding:
        demand, details = self._class.demand, self._details()
        if self._difference is DifferenceKind.TOOL_RESULT:
            return None  # the families are about the agent's conduct, and here a tool changed
        if demand is Demand.STAY_GROUNDED:
            # The judge's results have no `wanted`. With it, the check failed because there was no message to judge.
            return None if self.check.wanted or self._input_may_differ else (Family.INVENTED, self.check.reason)
        if details is None or not self.trial.transcript.shows_tools:
            return None
        if details.wrong_arguments and searches(details.wrong_arguments):
            return Family.BAD_SEARCH, self.check.reason
        match demand:
            case Demand.CALL:
                return self._missed_search(details)
            case Demand.SAY:
                return self._missed_text(details.texts)
            case Demand.NOT_SAY:
                return self._forbidden_text(details.texts)
        return None

    def advice_fits(self, family: Family) -> bool:
        """Main passed with its own prompt and tools, so advice about one of them fits only if that alone changed."""
        if self._main is None:
            return self._difference is None
        if family is Family.BAD_SEARCH:
            return self._difference is DifferenceKind.TOOLS and self._changed == {"search_tools"}
        return self._difference is DifferenceKind.PROMPT and self._changed == {"system_prompts"}

    def _details(self) -> CheckDetails | None:
        """They are rebuilt for a result that was stored before results had them."""
        if self.check.details or self._class.demand is None or self._class.needs_judge or not self.check.wanted:
            return self.check.details
        return self._class(self.check.wanted).run(Scope(self.trial.transcript, self.check.turn)).details

    @cached_property
    def _changed(self) -> set[str]:
        """The parts of `ModelInput` in which the draft differs from main."""
        return ModelInput.of(self.trial).differs_in(ModelInput.of(self._main)) if self._main else set()

    @property
    def _input_may_differ(self) -> bool:
        """Whether the model may have been sent less than the transcript shows, as when history is dropped."""
        return self._difference is DifferenceKind.PROMPT and "system_prompts" not in self._changed

    @cached_property
    def _known(self) -> SearchableText:
        """All that the agent is known to have been told. A fact from its prompt is not invented."""
        calls = agent_generations(self.trial)
        sent = dict.fromkeys(text for call in calls for text in (system_prompt(call), *texts_of(call.input, "user")))
        return SearchableText([*self._messages, *(call.result for call in self._calls_so_far), *sent])

    @property
    def _asks_back(self) -> bool:
        """An agent that asks a question has not answered yet, and may search once it has the reply."""
        return self._said.rstrip().endswith("?")

    @property
    def _all_results_are_shown(self) -> bool:
        return not any(call.error or call.result is None for call in self._calls_so_far)

    def _missed_search(self, details: CheckDetails) -> _Finding:
        if not self._searches:
            name = next(filter(searches, details.demanded_tools), None)
            return (Family.NO_SEARCH, f"answered without calling `{name}`") if name and not self._asks_back else None
        for wanted in details.calls:
            tried = [call for call in self._searches if call.name == wanted["name"]]
            if tried and not any(call_matches(wanted, call) for call in tried):
                return Family.BAD_SEARCH, f"{_query(tried[-1])} is not the search that the case demands"
        return None

    def _missed_text(self, texts: list[str]) -> _Finding:
        if any(map(declines, texts)):
            return None  # the agent may have declined in other words
        said = _without_formatting(self._said)  # "23,553" for "23553" is the check's fault
        missing = [text for text in texts if _without_formatting(text) not in said]
        if not (missing and said):
            return None
        asked = SearchableText(self._messages)
        for call in reversed(self._calls_so_far):
            if held := [text for text in _held_by(call, missing) if not asked.contains(text)]:
                return self._misused(call, held)
        if not self._all_results_are_shown:
            return None  # the fact may have been in a result that we cannot see, or lost to a tool's error
        if self._main:
            return self._searched_worse(self._main.transcript.tool_calls(self.check.turn), missing)
        # Without main, a search that found too little proves nothing: the notes or the tool may be at fault.
        return None if self._calls else self._answered_from_memory(missing)

    def _misused(self, call: ToolCall, held: list[str]) -> _Finding:
        if self._input_may_differ or not any(call is other for other in self._calls):
            return None  # the model may not have had it, as when an earlier turn is forgotten
        if self._difference is DifferenceKind.TOOL_CALL or "settings" in self._changed:
            return None  # the reply may be about other calls, or a setting may have cut it short
        if any(map(SearchableText(map(written_text, agent_generations(self.trial))).contains, held)):
            return None  # the model did write it, and the agent's code lost it
        # Only a number or a name is surely missing, and not where its sentence is there with no wrong figure in it.
        reply, has_wrong_fact = SearchableText([self._said]), bool(self._unfounded(self._said))
        lost = [
            text for text in held if any(map(reply.lacks, facts(text))) and not is_on_another_clock(text, self._said)
        ]
        if not (lost := [text for text in lost if has_wrong_fact or not restates(self._said, call.result, text)]):
            return None
        return Family.MISUSED, f"`{call.name}` returned {quoted(lost)}, and the reply leaves it out"

    def _searched_worse(self, on_main: list[ToolCall], missing: list[str]) -> _Finding:
        good = next((call for call in on_main if searches(call.name) and _held_by(call, missing)), None)
        if good is None:
            return None
        held = quoted(_held_by(good, missing))
        if not self._searches:
            return (
                None if self._asks_back else (Family.NO_SEARCH, f"made no search; main found {held} with `{good.name}`")
            )
        # If the first difference is only in the reply, the queries differ no more than between trials of one side.
        is_steady = self._difference not in (None, DifferenceKind.REPLY)
        if is_steady and all(is_another_query(call, good) for call in self._searches):
            return Family.BAD_SEARCH, f"{_query(self._searches[-1])} missed {held}; main found it with {_query(good)}"
        return None

    def _answered_from_memory(self, missing: list[str]) -> _Finding:
        absent = [text for text in missing if any(map(self._known.lacks, facts(text)))]
        can_search = any(map(searches, [*definitions(self._tools), *(call.name for call in self._calls_so_far)]))
        was_asked = any("?" in message for message in self._messages[-1 if self.check.turn is not None else 0 :])
        has_answered = not (self._asks_back or declines(self._said))
        if absent and can_search and was_asked and has_answered:
            return Family.NO_SEARCH, f"called no tool, and nothing that it had seen holds {quoted(absent)}"
        return None

    def _forbidden_text(self, forbidden: list[str]) -> _Finding:
        """An invention is a claim that the case forbids, with a number or a name from nowhere."""
        said = [text for text in forbidden if text.casefold() in self._said.casefold()]
        if not (self._searches and said and all(map(self._known.lacks, said))) or declines(self._said):
            return None
        if any(call.result is None and not call.error for call in self._calls_so_far):
            return None
        start = self._said.casefold().find(said[0].casefold())
        if unfounded := self._unfounded(self._said[start : start + len(said[0]) + 60]):
            return Family.INVENTED, f"said {quoted(unfounded[:3])}, which no result or message holds"
        return None

    def _unfounded(self, claim: str) -> list[str]:
        return list(dict.fromkeys(filter(self._known.lacks, facts(claim, prose=True)[:50])))


def _held_by(call: ToolCall, texts: list[str]) -> list[str]:
    return list(filter(SearchableText([call.result]).contains, texts))


def _query(call: ToolCall) -> str:
    return f"`{call.name}({one_line(as_text(call.arguments or {}), 80)})`"


def _without_formatting(text: str) -> str:
    return "".join(text.casefold().replace(",", "").replace("*", "").split())
