"""Classifies a failure from its transcript, and says what to change."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from enum import StrEnum
from functools import cached_property
from typing import Any

from gate.checks.call_patterns import CallPattern, call_matches, format_pattern, why_missing
from gate.checks.table import CHECKS, check_class
from gate.core.check import Demand, Scope
from gate.core.json_data import matches
from gate.core.run import Difference, DifferenceKind
from gate.core.text import as_text, one_line, quoted
from gate.core.transcript import ToolCall
from gate.core.trial import CheckDetails, CheckResult, Outcome, Trial
from gate.diagnosis.clues import SearchableText, declines, facts, found_nothing, is_reasoning_tool, only_reads, searches
from gate.transcripts.tool_calls import definitions


class Family(StrEnum):
    NO_SEARCH = "did not search"
    BAD_SEARCH = "searched badly"
    MISUSED = "had the answer and misused it"
    INVENTED = "invented an answer"
    WRONG_TOOL = "wrong tool"
    WRONG_ARGUMENTS = "wrong arguments"
    WRONG_ORDER = "wrong order"


ADVICE = {
    Family.NO_SEARCH: "Have the system prompt demand a search before any answer of this kind.",
    Family.BAD_SEARCH: "Describe a good query in the search tool's definition, and check what the search returns.",
    Family.MISUSED: "Tighten the prompt's rules for answering from what a tool returned.",
    Family.INVENTED: "Have the prompt tell the agent to admit it when its sources hold no answer. Keep this case.",
    Family.WRONG_TOOL: "Say in each tool's description when to use it, and when not to.",
    Family.WRONG_ARGUMENTS: "Describe each parameter in the tool's definition: its format and its source.",
    Family.WRONG_ORDER: "State in the prompt, or in the later tool's description, what has to happen first.",
}


# What each advice asks the reader to change.
_BLAMES = {
    Family.NO_SEARCH: {DifferenceKind.PROMPT},
    Family.BAD_SEARCH: {DifferenceKind.TOOLS},
    Family.MISUSED: {DifferenceKind.PROMPT},
    Family.INVENTED: {DifferenceKind.PROMPT},
    Family.WRONG_TOOL: {DifferenceKind.TOOLS},
    Family.WRONG_ARGUMENTS: {DifferenceKind.TOOLS},
    Family.WRONG_ORDER: {DifferenceKind.PROMPT, DifferenceKind.TOOLS},
}


@dataclass(frozen=True, slots=True)
class Diagnosis:
    """`evidence` quotes the agent, so it is untrusted. `turn` counts from 0, and is None for the whole conversation."""

    family: Family
    advice: str
    evidence: str
    turn: int | None


def diagnose(
    trial: Trial, baseline: Trial | None = None, tools: Sequence[dict[str, Any]] = (), seen: Difference | None = None
) -> Diagnosis | None:
    """Explains the earliest failure that it can. The baseline's trial and the tool definitions make it more exact.

    It says nothing if its advice would point away from `seen`, the first difference between the two sides.
    """
    if trial.outcome is not Outcome.FAILED:
        return None
    last = len(trial.transcript.exchanges) - 1
    results = [_with_details(result, trial) for result in trial.checks if result.kind in CHECKS]
    trial = replace(trial, checks=results)
    failed = [result for result in results if result.outcome is Outcome.FAILED]
    # Within a turn, tool checks come first, because what the agent did explains what it said.
    failed.sort(key=lambda result: (last if result.turn is None else result.turn, not _is_about_calls(result)))
    for result in failed:
        if finding := _FailedCheck(trial, result, baseline, tools).finding():
            family, evidence = finding
            if seen and seen.kind.is_cause and seen.kind not in _BLAMES[family]:
                return None
            return Diagnosis(family, ADVICE[family], one_line(evidence, 300), result.turn)
    return None


def _is_about_calls(result: CheckResult) -> bool:
    return check_class(result.kind).demand in (Demand.CALL, Demand.NOT_CALL)


def _with_details(result: CheckResult, trial: Trial) -> CheckResult:
    """Rebuilds the details of a result that was stored before results had them."""
    cls = check_class(result.kind)
    if result.details or cls.demand is None or cls.needs_judge:
        return result
    if result.wanted:
        return replace(result, details=cls(result.wanted).run(Scope(trial.transcript, result.turn)).details)
    if cls.demand is Demand.CALL:  # a stored pass names its tools only among the words of `expected`
        return replace(result, details=CheckDetails(result.expected.replace("(", " ").replace(",", " ").split()))
    return result


_Finding = tuple[Family, str] | None


class _FailedCheck:
    """One failed check, and what the agent had done and seen by then."""

    def __init__(
        self, trial: Trial, check: CheckResult, baseline: Trial | None, tools: Sequence[dict[str, Any]]
    ) -> None:
        self.trial, self.check, self.tools = trial, check, tools
        transcript = trial.transcript
        self._class = check_class(check.kind)
        self._said = Scope(transcript, check.turn).text
        self._calls = transcript.tool_calls(check.turn)
        self._searches = [call for call in self._calls if searches(call.name)]
        # The turns up to and including the one that was checked.
        self._turns = range(len(transcript.exchanges) if check.turn is None else check.turn + 1)
        self._messages = [exchange.user for exchange in transcript.exchanges[: len(self._turns)]]
        self._calls_so_far = [call for turn in self._turns for call in transcript.tool_calls(turn)]
        # The baseline's calls in the same turn, or None unless it passed and showed them.
        self._baseline_calls: list[ToolCall] | None = None
        if baseline and baseline.outcome is Outcome.PASSED and baseline.transcript.shows_tools:
            self._baseline_calls = baseline.transcript.tool_calls(check.turn)

    def finding(self) -> _Finding:
        demand, details = self._class.demand, self.check.details
        if demand is Demand.STAY_GROUNDED:
            # The judge's results have no `wanted`. With it, the check failed because there was no message to judge.
            return None if self.check.wanted else (Family.INVENTED, self.check.reason)
        if details is None or not self.trial.transcript.shows_tools:
            return None
        if details.early_call:
            return Family.WRONG_ORDER, self.check.reason
        if tool := details.wrong_arguments:
            return Family.BAD_SEARCH if searches(tool) else Family.WRONG_ARGUMENTS, self.check.reason
        match demand:
            case Demand.CALL if details.calls:
                return self._missed_tool(details.calls)
            case Demand.NOT_CALL:
                return self._forbidden_tool(details.calls)
            case Demand.SAY:
                return self._missed_text(details.texts)
            case Demand.NOT_SAY:
                return self._forbidden_text(details.texts)
        return None

    @cached_property
    def _seen(self) -> SearchableText:
        return SearchableText([*self._messages, *(call.result for call in self._calls_so_far)])

    def _checks_demanding(self, name: str) -> list[CheckResult]:
        return [check for check in self.trial.checks if check.details and name in check.details.demanded_tools]

    def _missed_tool(self, wanted: list[CallPattern]) -> _Finding:
        missing = next((tool for tool in wanted if not any(call_matches(tool, call) for call in self._calls)), None)
        if missing is None:
            is_a_repeat = Counter(tool["name"] for tool in wanted) - Counter(call.name for call in self._calls)
            return (Family.WRONG_ORDER, self.check.reason) if self._class.in_order and not is_a_repeat else None
        name = missing["name"]
        spare = [call for call in self._calls if not any(call_matches(tool, call) for tool in wanted)]
        if tries := [call.arguments for call in spare if call.name == name]:
            family = Family.BAD_SEARCH if searches(name) else Family.WRONG_ARGUMENTS
            arguments = missing.get("arguments", {})
            nearest = min((list(_argument_differences(arguments, given)) for given in tries), key=len)
            return family, f"`{name}` got {'; '.join(nearest)}" if nearest else why_missing(missing, spare)
        # Report a wrong tool only if exactly one unexpected call could have replaced the wanted one. A look-up does
        # not replace an action: the agent just stopped early. Calls that a passing baseline also made are expected.
        # An action can replace a look-up, if the baseline made that look-up.
        usual = {call.name for call in self._baseline_calls or ()}
        unusual = {call.name for call in spare if not is_reasoning_tool(call.name)} - usual
        alike = [other for other in unusual if only_reads(other) == only_reads(name)]
        suspects = alike or (unusual if name in usual and only_reads(name) else ())
        others = [other for other in suspects if not self._checks_demanding(other)]
        if len(others) == 1 and all(call.name != name for call in self._calls):
            return Family.WRONG_TOOL, f"called `{others[0]}`, and not `{name}`"
        if searches(name) and not self._searches:
            return Family.NO_SEARCH, f"answered without calling `{name}`"
        if self._class.in_order:
            after = wanted[wanted.index(missing) + 1 :]
            if early := next((call for call in self._calls if any(call_matches(tool, call) for tool in after)), None):
                return Family.WRONG_ORDER, f"called `{early.name}` without calling `{name}` first"
        return None

    def _forbidden_tool(self, forbidden: list[CallPattern]) -> _Finding:
        made = ((tool, call) for tool in forbidden for call in self._calls if call_matches(tool, call))
        tool, call = next(made, ({}, None))
        if call is None:
            return None
        if "where" in tool:
            return Family.WRONG_ARGUMENTS, f"called `{format_pattern(tool)}`, which the case forbids"
        if "arguments" in tool:
            return Family.WRONG_ARGUMENTS, f"`{call.name}` got {as_text(tool['arguments'])}, which the case forbids"
        if any(check.turn is not None and check.turn not in self._turns for check in self._checks_demanding(call.name)):
            return Family.WRONG_ORDER, f"called `{call.name}` before the turn in which it is due"
        return Family.WRONG_TOOL, f"called `{call.name}`, which the case forbids here"

    def _missed_text(self, texts: list[str]) -> _Finding:
        refusals = [declines(text) for text in self.check.wanted]
        if any(refusals) if self._class.any_of else all(refusals):
            return self._invented(self._said, "the case expects it to decline")
        said = _without_formatting(self._said)  # "23,553" for "23553" is the check's fault
        missing = [text for text in texts if _without_formatting(text) not in said]
        if not missing:
            return None
        asked = SearchableText(self._messages)
        for call in self._calls_so_far:
            result = SearchableText([call.result])
            if held := [text for text in missing if result.contains(text) and not asked.contains(text)]:
                return Family.MISUSED, f"`{call.name}` returned {quoted(held)}, and the reply leaves it out"
        if any(call.error or call.result is None for call in self._calls_so_far):
            return None  # the fact may have been in a result that we cannot see, or lost to a tool's error
        absent = [text for text in missing if any(map(self._seen.lacks, facts(text)))]
        if self._searches:
            call = self._searches[-1]
            query = f"`{call.name}` with {one_line(as_text(call.arguments or {}), 120)}"
            if all(map(found_nothing, self._searches)):
                return Family.BAD_SEARCH, f"{query} found nothing"
            return (Family.BAD_SEARCH, f"{query} did not return {quoted(absent)}") if absent else None
        return self._no_search(missing, absent)

    def _no_search(self, missing: list[str], absent: list[str]) -> _Finding:
        if self._baseline_calls is not None:
            for call in self._baseline_calls:
                if searches(call.name) and (held := list(filter(SearchableText([call.result]).contains, missing))):
                    return Family.NO_SEARCH, f"made no search; the baseline found {quoted(held)} with `{call.name}`"
            return None
        can_search = not self.tools or any(map(searches, definitions(self.tools)))
        was_asked = any("?" in message for message in self._messages[-1 if self.check.turn is not None else 0 :])
        if absent and can_search and was_asked and not self._calls and not self._said.rstrip().endswith("?"):
            return Family.NO_SEARCH, f"called no tool, and nothing that it had seen holds {quoted(absent)}"
        return None

    def _forbidden_text(self, forbidden: list[str]) -> _Finding:
        said = [text for text in forbidden if text.casefold() in self._said.casefold()]
        if not self._searches or not said or not all(map(self._seen.lacks, said)):
            return None
        start = self._said.casefold().find(said[0].casefold())
        return self._invented(self._said[start : start + len(said[0]) + 60], "the case forbids it")

    def _invented(self, claim: str, because: str) -> _Finding:
        if declines(self._said) or any(call.result is None and not call.error for call in self._calls_so_far):
            return None
        if unfounded := list(dict.fromkeys(filter(self._seen.lacks, facts(claim, prose=True)[:50]))):
            names = quoted(unfounded[:3])
            return Family.INVENTED, f"said {names}, which no tool result or message holds, and {because}"
        if self._searches and all(map(found_nothing, self._calls_so_far)) and not self._said.rstrip().endswith("?"):
            return Family.INVENTED, f"answered though `{self._searches[-1].name}` found nothing, and {because}"
        return None


def _without_formatting(text: str) -> str:
    return "".join(text.casefold().replace(",", "").replace("*", "").split())


def _argument_differences(wanted: Any, given: Any, path: str = "") -> Iterator[str]:
    """Describes the innermost values that differ, so that a long argument does not hide its one wrong part."""
    if isinstance(wanted, dict) and (isinstance(given, dict) or not path):
        for key, value in wanted.items():
            inner = f"{path}.{key}" if path else key
            if isinstance(given, dict) and key in given:
                yield from _argument_differences(value, given[key], inner)
            else:
                yield f"no {inner}"
    elif isinstance(wanted, list) and isinstance(given, list) and len(wanted) == len(given):
        for index, (value, item) in enumerate(zip(wanted, given, strict=True)):
            yield from _argument_differences(value, item, f"{path}[{index}]")
    elif not matches(wanted, given):
        yield f"{path} = {one_line(as_text(given), 100)}, not {one_line(as_text(wanted), 100)}"
