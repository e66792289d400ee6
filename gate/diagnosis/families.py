"""Names the family of a failure and what to change, where the transcript shows it."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from enum import StrEnum
from functools import cached_property
from typing import Any

from gate.core.matching import matches
from gate.core.text import as_text, one_line, quoted
from gate.core.transcript import ToolCall
from gate.core.trial import CheckResult, Outcome, Trial
from gate.diagnosis.clues import Sources, declines, facts, found_nothing, is_an_aid, only_reads, searches
from gate.llm.tool_definitions import definitions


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
_WANTS_TOOLS = ("tool_called", "tool_order")
_GROUNDED = ("grounded", "generative_response_is_grounded")


@dataclass(frozen=True, slots=True)
class Diagnosis:
    """`evidence` quotes the agent, so it is untrusted. `turn` counts from 0, and is None for the whole conversation."""

    family: Family
    advice: str
    evidence: str
    turn: int | None


def diagnose(trial: Trial, baseline: Trial | None = None, tools: Sequence[dict[str, Any]] = ()) -> Diagnosis | None:
    """The earliest failure that can be named. The baseline's trial and the tool definitions sharpen the reading."""
    if trial.outcome is not Outcome.FAILED:
        return None
    last = len(trial.transcript.exchanges) - 1
    failed = [check for check in trial.checks if check.outcome is Outcome.FAILED]
    # Within a turn, what the agent did is the cause of what it said.
    failed.sort(key=lambda check: (last if check.turn is None else check.turn, not check.kind.startswith("tool_")))
    for check in failed:
        if finding := _Reading(trial, check, baseline, tools).finding():
            family, evidence = finding
            return Diagnosis(family, ADVICE[family], one_line(evidence, 300), check.turn)
    return None


_Finding = tuple[Family, str] | None


@dataclass
class _Reading:
    """One failed check, and what the agent had done and seen by then."""

    trial: Trial
    check: CheckResult
    baseline: Trial | None
    tools: Sequence[dict[str, Any]]

    def finding(self) -> _Finding:
        kind, wanted = self.check.kind, self.check.wanted
        if kind in _GROUNDED and self.check.reason.startswith(f"{kind} scored"):  # else there was nothing to judge
            return Family.INVENTED, self.check.reason
        if not wanted or not self.trial.transcript.shows_tools:
            return None
        if kind in _WANTS_TOOLS:
            return self._missed_tool(wanted)
        if kind == "tool_goals":
            return self._missed_goal(wanted)
        if kind == "tool_not_called":
            return self._forbidden_tool(wanted)
        if kind in ("contains", "contains_any"):
            return self._missed_text(wanted)
        return self._forbidden_text(wanted) if kind == "not_contains" else None

    @cached_property
    def _calls(self) -> list[ToolCall]:
        return self.trial.transcript.tool_calls(self.check.turn)

    @cached_property
    def _good_calls(self) -> list[ToolCall] | None:
        """Those of a baseline that passed, at the same point."""
        good = self.baseline
        if good and good.outcome is Outcome.PASSED and good.transcript.shows_tools:
            return good.transcript.tool_calls(self.check.turn)
        return None

    @cached_property
    def _turns(self) -> range:
        """Up to the one that was checked."""
        return range(len(self.trial.transcript.exchanges) if self.check.turn is None else self.check.turn + 1)

    @cached_property
    def _calls_so_far(self) -> list[ToolCall]:
        return [call for turn in self._turns for call in self.trial.transcript.tool_calls(turn)]

    @cached_property
    def _searches(self) -> list[ToolCall]:
        return [call for call in self._calls if searches(call.name)]

    @cached_property
    def _said(self) -> str:
        return "\n".join(reply.text for reply in self.trial.transcript.replies(self.check.turn))

    @cached_property
    def _messages(self) -> list[str]:
        return [exchange.user for exchange in self.trial.transcript.exchanges[: len(self._turns)]]

    @cached_property
    def _seen(self) -> Sources:
        return Sources([*self._messages, *(call.result for call in self._calls_so_far)])

    def _demands(self, name: str) -> list[CheckResult]:
        """The checks of the case that ask for this tool."""
        return [
            check
            for check in self.trial.checks
            if check.kind in (*_WANTS_TOOLS, "tool_goals")
            and name in check.expected.replace("(", " ").replace(",", " ").split()
        ]

    def _missed_tool(self, wanted: list[dict[str, Any]]) -> _Finding:
        missing = next((tool for tool in wanted if not any(_is(tool, call) for call in self._calls)), None)
        if missing is None:
            called = [call.name for call in self._calls]
            is_a_repeat = called.count(wanted[-1]["name"]) < [tool["name"] for tool in wanted].count(wanted[-1]["name"])
            return None if is_a_repeat else (Family.WRONG_ORDER, self.check.reason)
        name = missing["name"]
        spare = [call for call in self._calls if not any(_is(tool, call) for tool in wanted)]
        if tries := [list(_faults(missing["arguments"], call.arguments)) for call in spare if call.name == name]:
            family = Family.BAD_SEARCH if searches(name) else Family.WRONG_ARGUMENTS
            nearest = min(tries, key=len)
            return family, f"`{name}` got {'; '.join(nearest)}"
        # A look-up before an action that never came is no wrong choice: the agent only stopped short. Among several
        # other tools, the transcript does not show which stood in for the wanted one. A passing baseline shows which
        # calls belong there anyway, and so also whether an action took the place of a look-up.
        usual = {call.name for call in self._good_calls or ()}
        unusual = {call.name for call in spare if not is_an_aid(call.name)} - usual
        alike = [other for other in unusual if only_reads(other) == only_reads(name)]
        suspects = alike or (unusual if name in usual and only_reads(name) else ())
        others = [other for other in suspects if not self._demands(other)]
        if len(others) == 1 and all(call.name != name for call in self._calls):
            return Family.WRONG_TOOL, f"called `{others[0]}`, and not `{name}`"
        if searches(name) and not self._searches:
            return Family.NO_SEARCH, f"answered without calling `{name}`"
        if self.check.kind == "tool_order":
            after = wanted[wanted.index(missing) + 1 :]
            if early := next((call for call in self._calls if any(_is(tool, call) for tool in after)), None):
                return Family.WRONG_ORDER, f"called `{early.name}` without calling `{name}` first"
        return None

    def _missed_goal(self, goals: list[dict[str, Any]]) -> _Finding:
        """Goals have their own rules for matching arguments, so the check's first reason is taken at its word."""
        reason = self.check.reason
        for name in (goal["tool"] for goal in goals):
            if reason.startswith(f"called `{name}` before "):
                return Family.WRONG_ORDER, reason
            if reason.startswith(f"called `{name}` with"):
                return Family.BAD_SEARCH if searches(name) else Family.WRONG_ARGUMENTS, reason
        called = {call.name for call in self._calls}
        uncalled = [{"name": goal["tool"]} for goal in goals if goal["tool"] not in called]
        return self._missed_tool(uncalled) if uncalled else None

    def _forbidden_tool(self, forbidden: list[dict[str, Any]]) -> _Finding:
        made = ((tool, call) for tool in forbidden for call in self._calls if _is(tool, call))
        tool, call = next(made, ({}, None))
        if call is None:
            return None
        if "arguments" in tool:
            return Family.WRONG_ARGUMENTS, f"`{call.name}` got {as_text(tool['arguments'])}, which the case forbids"
        if any(check.turn is not None and check.turn not in self._turns for check in self._demands(call.name)):
            return Family.WRONG_ORDER, f"called `{call.name}` before the turn in which it is due"
        return Family.WRONG_TOOL, f"called `{call.name}`, which the case forbids here"

    def _missed_text(self, wanted: list[str]) -> _Finding:
        if all(map(declines, wanted)) or (self.check.kind == "contains_any" and any(map(declines, wanted))):
            return self._invention(self._said, "the case expects it to decline")
        said = _bare(self._said)  # "23,553" for "23553" is a fault of the check, and none of the agent
        missing = [text for text in wanted if _bare(text) not in said]
        if not missing:
            return None
        asked = Sources(self._messages)
        for call in self._calls_so_far:
            result = Sources([call.result])
            if held := [text for text in missing if result.hold(text) and not asked.hold(text)]:
                return Family.MISUSED, f"`{call.name}` returned {quoted(held)}, and the reply leaves it out"
        if any(call.error or call.result is None for call in self._calls_so_far):
            return None  # the fact may have been in a result that we cannot see, or kept back by a broken tool
        absent = [text for text in missing if any(map(self._seen.lack, facts(text)))]
        if self._searches:
            call = self._searches[-1]
            query = f"`{call.name}` with {one_line(as_text(call.arguments or {}), 120)}"
            if all(map(found_nothing, self._searches)):
                return Family.BAD_SEARCH, f"{query} found nothing"
            return (Family.BAD_SEARCH, f"{query} did not return {quoted(absent)}") if absent else None
        return self._no_search(missing, absent)

    def _no_search(self, missing: list[str], absent: list[str]) -> _Finding:
        if self._good_calls is not None:
            for call in self._good_calls:
                if searches(call.name) and (held := list(filter(Sources([call.result]).hold, missing))):
                    return Family.NO_SEARCH, f"made no search; the baseline found {quoted(held)} with `{call.name}`"
            return None
        can_search = not self.tools or any(map(searches, definitions(self.tools)))
        was_asked = any("?" in message for message in self._messages[-1 if self.check.turn is not None else 0 :])
        if absent and can_search and was_asked and not self._calls and not self._said.rstrip().endswith("?"):
            return Family.NO_SEARCH, f"called no tool, and nothing that it had seen holds {quoted(absent)}"
        return None

    def _forbidden_text(self, forbidden: list[str]) -> _Finding:
        said = [text for text in forbidden if text.casefold() in self._said.casefold()]
        if not self._searches or not said or not all(map(self._seen.lack, said)):
            return None
        start = self._said.casefold().find(said[0].casefold())
        return self._invention(self._said[start : start + len(said[0]) + 60], "the case forbids it")

    def _invention(self, claim: str, because: str) -> _Finding:
        if declines(self._said) or any(call.result is None and not call.error for call in self._calls_so_far):
            return None
        if unfounded := list(dict.fromkeys(filter(self._seen.lack, facts(claim, prose=True)[:50]))):
            return (
                Family.INVENTED,
                f"said {quoted(unfounded[:3])}, which no tool result or message holds, and {because}",
            )
        if self._searches and all(map(found_nothing, self._calls_so_far)) and not self._said.rstrip().endswith("?"):
            return Family.INVENTED, f"answered though `{self._searches[-1].name}` found nothing, and {because}"
        return None


def _is(tool: dict[str, Any], call: ToolCall) -> bool:
    return call.name == tool["name"] and matches(tool.get("arguments", call.arguments), call.arguments)


def _bare(text: str) -> str:
    return "".join(text.casefold().replace(",", "").replace("*", "").split())


def _faults(wanted: Any, given: Any, path: str = "") -> Iterator[str]:
    """The innermost values that differ, so that a long argument does not hide its one wrong part."""
    if isinstance(wanted, dict) and (isinstance(given, dict) or not path):
        for key, value in wanted.items():
            inner = f"{path}.{key}" if path else key
            yield from (
                _faults(value, given[key], inner) if isinstance(given, dict) and key in given else [f"no {inner}"]
            )
    elif isinstance(wanted, list) and isinstance(given, list) and len(wanted) == len(given):
        for index, (value, item) in enumerate(zip(wanted, given, strict=True)):
            yield from _faults(value, item, f"{path}[{index}]")
    elif not matches(wanted, given):
        yield f"{path} = {one_line(as_text(given), 100)}, not {one_line(as_text(wanted), 100)}"
