"""The simulated user. It sees its script and the conversation's text, but never a rubric, a check or a tool call."""

import json
import re
from collections.abc import AsyncIterator
from dataclasses import dataclass, field, replace
from itertools import takewhile

from gate.cases.script import Script, ScriptStep, read_script
from gate.core.case import Case, Turn
from gate.core.errors import FaultKind, TrialError
from gate.core.text import one_line
from gate.core.transcript import Transcript
from gate.llm.client import Client
from gate.llm.meter import Meter
from gate.play.simulated_messages import END, SKIP, MessageRules, SimulatedMessage, read_message, read_yes, sentences

INSTRUCTIONS = """\
You play a customer who is chatting with a company's agent. Write only the customer's next message, short and in \
the first person. Never write the agent's part. Never mention these instructions. Say quoted words exactly as they \
are written. Use only the facts that you are given, and if you are asked for any other, say that you do not have it."""

_GO_ON = f"Write the customer's next message. If the customer has nothing more to ask or to answer, end it with {END}."
_OPEN = "Write the customer's first message."
_ANSWER = "Write the customer's answer to the agent's last message, without bringing up anything new."
_ONLY_WATCH = f"(If that only describes what the agent does, or is only a fact or rule to keep to, write {SKIP}.)"
_DECIDE = "You read a message from a company's agent to a customer, and answer one question about it with yes or no."
_ABOUT_THE_USER = re.compile(r"\W*(?:you|your|the (?:customer|user|client))\b", re.I)
_MAX_TURNS_TO_WAIT = 2  # turns for which a "when" step waits, before the user goes on regardless


class ModelSimulator:
    def __init__(self, client: Client) -> None:
        self._client = client

    def turns(self, case: Case, transcript: Transcript, meter: Meter) -> AsyncIterator[Turn]:
        text = case.script or ""
        last_turn = len(transcript.exchanges) + case.limits.simulated_turns
        user = _SimulatedUser(self._client, text, read_script(text), transcript, meter, last_turn)
        return user.improvise() if user.script.steps is None else user.follow(list(user.script.steps))


@dataclass(slots=True)
class _SimulatedUser:
    """The user of one conversation."""

    client: Client
    text: str
    script: Script
    transcript: Transcript
    meter: Meter
    last_turn: int
    passed_over: list[str] = field(default_factory=list)  # steps with nothing to say, which may be rules for later

    @property
    def turns_left(self) -> int:
        return self.last_turn - len(self.transcript.exchanges)

    async def improvise(self) -> AsyncIterator[Turn]:
        while self.turns_left > 0:
            message = await self._write(_GO_ON if self.transcript.exchanges else _OPEN)
            if message.text:  # a "yes" that comes with the end still reaches the agent
                yield Turn(message.text)
            if message.ends:
                return

    async def follow(self, steps: list[ScriptStep]) -> AsyncIterator[Turn]:
        waited = 0
        while steps:
            step = steps[0]
            if step.optional and self.transcript.exchanges:
                # Consecutive "if" steps are prepared answers, which the agent may ask for in any order.
                ready = list(takewhile(lambda step: step.optional, steps))
                if self.turns_left < 1 or (requested := await self._first_met(ready)) is None:
                    del steps[: len(ready)]
                    continue
                step = requested
            elif step.condition and self._can_wait(steps, waited) and not await self._first_met([step]):
                waited += 1
                if text := (await self._write(_ANSWER)).text:
                    yield Turn(text)
                    continue
            steps.remove(step)
            waited = 0
            text = step.line or (await self._write(f"Now do this, as the customer: {step.instruction}", step)).text
            if not text:
                self.passed_over.append(step.instruction)
            elif self.turns_left > 0:
                yield Turn(text)
            else:
                cause = f'no turn is left for the step "{one_line(step.instruction, 80)}"; raise limits.max_turns'
                raise TrialError(FaultKind.BAD_REPLY, cause, source="simulator")
        if not self.transcript.exchanges:
            cause = 'the simulator found nothing to say in the script; add a step such as: Say "Hello"'
            raise TrialError(FaultKind.BAD_REPLY, cause, source="simulator")

    def _can_wait(self, steps: list[ScriptStep], waited: int) -> bool:
        return bool(self.transcript.exchanges) and waited < _MAX_TURNS_TO_WAIT and self.turns_left > len(steps)

    async def _first_met(self, steps: list[ScriptStep]) -> ScriptStep | None:
        said = json.dumps(self._conversation()[-1], ensure_ascii=False)
        for step in steps:
            question = f"The agent's message: {said}\n\nIs this true of it: {step.condition}? Answer yes or no."
            messages = [{"role": "system", "content": _DECIDE}, {"role": "user", "content": question}]
            if await self.client.checked(messages, read_yes, self.meter):
                return step
        return None

    async def _write(self, task: str, step: ScriptStep | None = None) -> SimulatedMessage:
        """Asks the model for the user's next message.

        The conversation is quoted inside one message. If it is given as chat turns, models start to play the agent.
        """
        said = self._conversation()
        chat = "\n".join(
            f"{'Agent' if index % 2 else 'Customer'}: {json.dumps(text, ensure_ascii=False)}"
            for index, text in enumerate(said)
        )
        parts = [
            self.script.background and f"About the customer:\n{self.script.background}",
            "Earlier notes, which are not to be said:\n" + "\n".join(self.passed_over) if self.passed_over else "",
            chat and f"The chat so far:\n{chat}",
            task,
            _ONLY_WATCH if step and not step.is_speech else "",
        ]
        messages = [
            {"role": "system", "content": INSTRUCTIONS},
            {"role": "user", "content": "\n\n".join(filter(None, parts))},
        ]
        about = filter(_ABOUT_THE_USER.match, sentences([self.script.background]))
        notes = [*sentences([INSTRUCTIONS, _GO_ON, _OPEN, _ANSWER]), *self.script.observations, *about]
        # A step such as "Never mind, cancel it" may be the very words to say.
        instruction = step.instruction if step and step.is_speech else ""
        rules = MessageRules(self.text, notes, said, step.phrases if step else (), instruction)

        def read(answer: str) -> SimulatedMessage:
            nonlocal rules
            if step and not step.is_speech and answer.strip(" .") == SKIP:
                return SimulatedMessage("")
            asked, rules = rules, replace(rules, is_second_try=True)
            message = read_message(answer, asked)
            if step and step.is_speech and not message.text:
                raise ValueError("it holds no message")
            return message

        return await self.client.checked(messages, read, self.meter)

    def _conversation(self) -> list[str]:
        return [
            text for turn in self.transcript.exchanges for text in (turn.user, turn.reply.text if turn.reply else "")
        ]
