"""Answers one request of an agent: passes it on, or hides the mocked tool calls in the model's answers from it."""

import asyncio
import json
import re
from dataclasses import dataclass
from urllib.parse import urlsplit

from aiohttp import web

from gate.core.errors import FaultKind, TrialError
from gate.core.spend import Usage
from gate.core.text import as_text
from gate.llm.apis.base import Json, ModelApi, ModelRequest
from gate.llm.apis.table import api_for
from gate.net.http import HttpSession
from gate.net.response import parse_json
from gate.proxy.agent_call import AgentCall, framed, passed_on, refusal
from gate.proxy.provider_call import UNREADABLE, ProviderCall
from gate.proxy.traffic import Mocks, Traffic

MAX_HIDDEN_ROUNDS = 25
GREETING_REPLY = "Hello."
# The routes whose answers cannot hold a tool call.
_WITHOUT_TOOLS = re.compile(
    r"/(embeddings|moderations|rerank|tokenize|count_tokens|input_tokens|conversations)$"
    r"|/(audio|images|files|uploads|vector_stores|cachedContents|traces)(/|$)"
    r"|:(embedContent|batchEmbedContents|countTokens)$"
    r"|^GET .*/models(/|$)"
)


async def relay(call: AgentCall, traffic: Traffic | None, http: HttpSession) -> web.StreamResponse:
    """`traffic` is None for a process that has played no conversation yet."""
    if traffic is None:
        try:
            await (sent := ProviderCall(call, call.body)).send(http, pass_stream_on=True)
        except TrialError as error:
            return refusal(str(error), 401)
        return _as_it_came(sent)
    with traffic.call_under_way():
        try:
            if traffic.error:
                raise traffic.error
            return await _Relay(call, traffic, http).answer()
        except TrialError as error:
            traffic.stop(error)
            return refusal(f"gate stopped this trial: {error}")


@dataclass(slots=True)
class _Relay:
    call: AgentCall
    traffic: Traffic
    http: HttpSession

    async def answer(self) -> web.StreamResponse:
        call, traffic = self.call, self.traffic
        if (api := api_for(call.request.method, call.route)) is None:
            if not _WITHOUT_TOOLS.search(f"{call.request.method} {call.path or urlsplit(call.upstream).path}"):
                self._note_unread("request")
            return await self._pass_unread()
        try:
            data = parse_json(call.body)
            request = api.read_request(call.route, data)
        except UNREADABLE:
            self._note_unread("request")
            return await self._pass_unread()
        traffic.note_request(request)
        last = request.items[-1].as_chat() if request.items else []
        call.subject = as_text([request.instructions, [message["content"] for message in last]])
        if traffic.is_greeting:
            return self._respond(api, api.saying(GREETING_REPLY, request.model), request, data)
        if traffic.mocks:
            _require_hideable(request, traffic.mocks)
            return await self._hide_mocks(api, request, data)
        sent, usage = await self._ask(api, request, data, call.body, pass_stream_on=True)
        traffic.turn.shown_usage += usage
        return _as_it_came(sent)

    async def _pass_unread(self) -> web.StreamResponse:
        self.call.subject = f"{self.call.route} {hash(self.call.body)}"
        sent = ProviderCall(self.call, self.call.body)
        await self._send(sent, pass_stream_on=True)
        return _as_it_came(sent)

    def _note_unread(self, what: str) -> None:
        """Raises TrialError if the conversation has mocks, since a mocked call could be in it."""
        cause = f"the model proxy cannot read the {what} of {self.call.request.method} {self.call.path or '/'}"
        if self.traffic.mocks or self.traffic.is_greeting:
            raise TrialError(FaultKind.NO_MOCK, f"{cause}, so it could not keep a mocked tool from running")
        self.traffic.unread = self.traffic.unread or cause

    async def _hide_mocks(self, api: ModelApi, request: ModelRequest, own: Json) -> web.StreamResponse:
        """No part of an answer is passed on until all of it has been read."""
        hidden = self.traffic.hidden
        data, rounds = hidden.interrupted.pop(self.call.body, (hidden.restore(api, own, request), []))
        for _ in range(MAX_HIDDEN_ROUNDS):
            if data is own:
                sent, usage = await self._ask(api, request, own, self.call.body)
            else:
                sent, usage = await self._ask(api, api.read_request(self.call.route, data), data, _encoded(data))
                if sent.status >= 400 and not sent.outage:  # the agent did not write this request
                    sent.blame_provider()
                    raise TrialError(FaultKind.BAD_REPLY, f"with the mocked calls put in, {sent.outage}")
            if not (sent.reply and sent.response):
                if rounds:
                    hidden.interrupted[self.call.body] = data, rounds
                return _as_it_came(sent) if sent.status >= 400 else refusal(str(sent.outage), 502)
            results = {
                position: api.result_part(sent.reply.calls[position], call, sent.response)
                for position, call in enumerate(sent.tool_calls)
                if call.mocked
            }
            if not results or len(results) < len(sent.tool_calls):
                self.traffic.turn.shown_usage += usage
                shown = api.without_calls(sent.response, results) if results else sent.response
                if rounds or results:
                    hidden.remember(api, request.items, rounds, sent.response, shown, results)
                is_changed = results or sent.hides_usage
                return self._respond(api, shown, request, own, sent) if is_changed else _as_it_came(sent)
            if request.streams and sent.reply.text:
                self.traffic.turn.withheld.append(sent.reply.text)
            rounds += [*api.reply_items(sent.response), *api.result_items(list(results.values()))]
            data = api.continued(data, sent.response, list(results.values()))
        cause = f"the model still called {sent.tool_calls[-1].name} after {MAX_HIDDEN_ROUNDS} rounds of mocked calls"
        raise TrialError(FaultKind.MAX_MESSAGES, f"{cause}; if that call is its answer, list it in `proxy.never_mock`")

    async def _ask(
        self, api: ModelApi, request: ModelRequest, data: Json, body: bytes, *, pass_stream_on: bool = False
    ) -> tuple[ProviderCall, Usage]:
        if self.traffic.asks_for_usage and (counted := api.asking_for_usage(data)):
            sent = ProviderCall(self.call, _encoded(counted), api, request, data, hides_usage=True)
            usage = await self._send(sent, pass_stream_on=pass_stream_on)
            if sent.status not in (400, 422):
                return sent, usage
            self.traffic.asks_for_usage = False
        sent = ProviderCall(self.call, body, api, request, data)
        return sent, await self._send(sent, pass_stream_on=pass_stream_on)

    async def _send(self, sent: ProviderCall, *, pass_stream_on: bool) -> Usage:
        meter = self.traffic.meter
        meter.admit()
        try:
            if meter.playback is None:
                await sent.send(self.http, pass_stream_on=pass_stream_on)
            elif self.traffic.is_greeting:  # as for an embedding that comes before the agent's first question
                await sent.replay(meter.playback.any_answer(sent.described()), pass_stream_on=pass_stream_on)
            else:
                await sent.replay(await meter.playback.answer(sent.described()), pass_stream_on=pass_stream_on)
        except asyncio.CancelledError:
            if sent.reply and pass_stream_on:
                self.traffic.turn.shown_usage += self._note(sent)
            else:
                self.traffic.note_dropped(sent)
                if sent.origin.stream is not None and sent.request:  # the agent may have acted on a part of it
                    self.traffic.unread = "the agent hung up on its model half way through an answer"
            raise
        usage = self._note(sent)
        if sent.request and not sent.reply and not sent.outage and sent.status < 400:
            self._note_unread("answer")
        return usage

    def _note(self, sent: ProviderCall) -> Usage:
        usage = self.traffic.note_call(sent)
        sent.tool_calls = self.traffic.note_tool_calls(sent.reply) if sent.reply else []
        return usage

    def _respond(
        self, api: ModelApi, response: Json, request: ModelRequest, body: Json, sent: ProviderCall | None = None
    ) -> web.Response:
        content, kind = _encoded(response), "application/json"
        if request.streams and api.streams_events(self.call.request.query):
            content, kind = framed(api.events(response, body)), "text/event-stream"
        elif request.streams:
            content = _encoded([response])
        return web.Response(body=content, headers=passed_on(sent.headers if sent else {}) | {"content-type": kind})


def _require_hideable(request: ModelRequest, mocks: Mocks) -> None:
    if request.obstacle:
        raise TrialError(FaultKind.NO_MOCK, f"no call can be hidden from a request that {request.obstacle}")
    hosted = [tool for tool in request.hosted_tools if mocks.covers(tool)]
    if request.has_unnamed_hosted_tools:
        hosted += [tool for tool in mocks.tools if all(tool != own["name"] for own in request.tools)]
    if hosted:
        remedy = "remove its mock" if hosted[0] in mocks.tools else "list it under `proxy.never_mock` to let it run"
        raise TrialError(FaultKind.NO_MOCK, f"{hosted[0]} cannot be mocked, since the provider runs it; {remedy}")


def _as_it_came(sent: ProviderCall) -> web.StreamResponse:
    if sent.origin.stream is not None:
        return sent.origin.stream
    if not sent.is_complete:
        return refusal(str(sent.outage), 502)
    return web.Response(status=sent.status, body=bytes(sent.answer), headers=passed_on(sent.headers))


def _encoded(data: object) -> bytes:
    return json.dumps(data, separators=(",", ":")).encode()
