"""A conversation with the agent in which a person takes the user's part."""

import asyncio
from collections.abc import AsyncIterator, Callable
from dataclasses import dataclass, field, replace
from typing import Any

from gate.agents.registry import open_agent
from gate.authoring.capture.logs import Captured
from gate.authoring.writing import without_empty
from gate.cases.named_files import read_hooks
from gate.cases.source import ReadContext
from gate.config.agents import AgentSettings
from gate.core.case import Case, CaseLimits, Turn
from gate.core.errors import TrialError
from gate.core.text import as_text, one_line
from gate.core.transcript import Exchange, Transcript
from gate.core.trial import Side, Trial
from gate.llm.meter import Budget, Meter
from gate.llm.prices import Prices
from gate.play.player import Player
from gate.play.user_functions import around_trial, require_functions
from gate.reports.shell import Console
from gate.runner.project import Project
from gate.runner.sides import function_workers

HELP = "/expect TEXT: the last reply must contain this.  /done or Ctrl-D: save.  /discard: save nothing."
_ENDINGS = ("/done", "/save", "/exit", "/quit")
_MOST_MESSAGES = 400  # more than anyone types, and still an end to a model that never stops calling tools
_SHOWN_ELSEWHERE = frozenset({"user", "bot", "stack", "user_featurization", "tool_executed", "mcp_tool_executed"})


@dataclass(slots=True)
class Chat:
    """`ask` gives the next line that was typed, or None at the end of the input."""

    console: Console
    ask: Callable[[], str | None]
    variables: dict[str, Any]
    trial: Trial = field(default_factory=lambda: Trial(case_id="", side=Side.DRAFT))
    expected: dict[int, list[str]] = field(default_factory=dict)  # by turn
    discarded: bool = False

    def play(self, project: Project, agent: AgentSettings) -> None:
        """Raises TrialError where the agent fails. `trial` holds what was said until then."""
        settings = project.config.settings
        player = Player.of(settings, Prices(settings.prices), Budget())
        player.simulator = self
        limits, variables = CaseLimits(max_messages=_MOST_MESSAGES), self.variables
        case = Case(name="recording", file="", line=0, format="native", script="", variables=variables, limits=limits)
        case = replace(case, hooks=read_hooks(project.config, ReadContext(project.config.folder, project.root)))

        async def play() -> None:
            context, meter = project.agent_context(), player.begin(case, self.trial)
            async with function_workers(project, agent, context) as workers:
                await require_functions(workers, [case])
                async with open_agent(agent, context) as opened, around_trial(workers, case, self.trial) as functions:
                    await player.play(functions.case, self.trial, opened, meter)

        try:
            asyncio.run(play())
        except TrialError as error:
            if error.fault.log:
                self.console.block(error.fault.log, "  ", "dim")
            raise

    def captured(self, name: str) -> Captured | None:
        """The conversation so far, or None if there is nothing to save."""
        if self.discarded or not self.trial.transcript.replies():
            return None
        setup = without_empty({"variables": self.variables})
        return Captured(self.trial.transcript, "", name=name, setup=setup, expected=self.expected, is_ours=True)

    async def turns(self, case: Case, transcript: Transcript, meter: Meter) -> AsyncIterator[Turn]:
        self._show_events(transcript.opening_events)
        while (line := self.ask()) is not None:
            word, _, rest = line.strip().partition(" ")
            if word in (*_ENDINGS, "/discard"):
                self.discarded = word == "/discard"
                return
            if word == "/expect":
                self._expect(rest.strip(), transcript)
            elif word == "/help":
                self.console.line((HELP, "dim"))
            elif word:  # any other slash belongs to the agent: Rasa takes /intent
                yield Turn(line.strip())
                self._show(transcript.exchanges[-1])

    def _expect(self, text: str, transcript: Transcript) -> None:
        if not text or not transcript.exchanges:
            self.console.line(("Type it after a reply, with the text: /expect 5 working days", "yellow"))
            return
        self.expected.setdefault(len(transcript.exchanges) - 1, []).append(text)
        if text.casefold() not in transcript.replies()[-1].text.casefold():
            self.console.line(("The reply does not say that, so the case will fail until the agent does.", "yellow"))

    def _show(self, exchange: Exchange) -> None:
        reply = exchange.reply
        assert reply is not None
        for call in reply.tool_calls or ():
            answer = f"error: {call.error}" if call.error else as_text(call.result)
            called = f" {call.name}({one_line(as_text(call.arguments or {}), 400)}) → {one_line(answer, 400)}"
            self.console.line(("  mock" if call.mocked else "  tool", "magenta"), called)
        self._show_events(reply.events or [])
        intent = f", intent {one_line(reply.intent)}" if reply.intent else ""
        self.console.line(("agent", "bold cyan"), (f" {exchange.latency_ms:,.0f} ms{intent}", "dim"))
        self.console.block(reply.text, "  ")

    def _show_events(self, events: list[dict[str, Any]]) -> None:
        for event in events:
            kind = as_text(event.get("event", ""))
            if kind in _SHOWN_ELSEWHERE or event.get("name") == "action_listen":
                continue
            subject = event.get("name") or event.get("flow_id") or event.get("key")
            rest = {key: value for key, value in event.items() if key not in ("event", "timestamp", "metadata")}
            value = f" = {as_text(event['value'])}" if subject and "value" in event else ""
            self.console.line(("  event", "magenta"), " ", one_line(f"{kind} {as_text(subject or rest or '')}{value}"))
