"""Answers a Rasa bot's custom actions from stubs and mocks, and forwards the rest to the real action server."""

import asyncio
import contextlib
import json
import time
from collections.abc import AsyncIterator, Iterator
from dataclasses import dataclass
from typing import Any

from gate.agents.base import AgentContext, Conversation
from gate.agents.http import HttpSettings
from gate.agents.mocks import MocksBypassed, find_mock, next_answer
from gate.agents.rasa.settings import RasaSettings
from gate.agents.served import Ready
from gate.agents.server_process import run_server
from gate.config.agents import PORT
from gate.core.errors import CannotTell, FaultKind, TrialError
from gate.core.json_data import dig
from gate.core.text import as_text, one_line
from gate.core.transcript import ToolCall
from gate.net.addresses import origin
from gate.net.http import HttpClient, HttpSession
from gate.net.response import MAX_STREAM_BYTES
from gate.net.statuses import HttpError, error_for_status
from gate.proxy.server import CallbackResponse, CallbackServer, callback_server, error_response, json_response
from gate.transcripts.rasa_tracker import Call, filled

_EMPTY_RESPONSE: dict[str, Any] = {"events": [], "responses": []}


@contextlib.asynccontextmanager
async def open_action_server(
    settings: RasaSettings, context: AgentContext, client: HttpClient
) -> AsyncIterator["ActionServer"]:
    """Listens as the bot's action server, and starts the real one if `actions.start` says how."""
    actions = settings.actions
    assert actions is not None
    async with contextlib.AsyncExitStack() as stack:
        try:
            server = await stack.enter_async_context(callback_server(actions.host, actions.port))
        except OSError as error:
            raise CannotTell(
                f"cannot stand in as the action server on {actions.host}:{actions.port} ({error.strerror or error});"
                " if the real one listens there, move it and name it in `actions.forward`, or else change"
                " `actions.port`"
            ) from error
        forward = actions.forward
        if actions.start:
            url = f"http://127.0.0.1:{PORT}"
            ready = Ready(url=f"{url}/health", timeout=settings.ready.timeout if settings.ready else 60)
            real = HttpSettings(type="http", url=f"{url}/webhook", start=actions.start, ready=ready, env=settings.env)
            forward = (await stack.enter_async_context(run_server(real, context))).url
        yield ActionServer(server, actions.port, forward, client, context.timeout)


@dataclass
class ActionServer:
    """The stand-in action server of one side."""

    server: CallbackServer
    port: int
    real_url: str | None
    client: HttpClient
    timeout: float

    @contextlib.contextmanager
    def serve(self, conversation: Conversation) -> Iterator["ConversationActions"]:
        actions = ConversationActions(self, conversation, self.client.session())
        with self.server.route(conversation.id, actions.answer):
            yield actions

    async def forward(self, http: HttpSession, request: dict[str, Any], call: ToolCall) -> CallbackResponse:
        """Returns the real action server's response. The bot also gets its refusals and crashes, to handle itself."""
        if not self.real_url:
            cause = f"the bot ran {one_line(call.name)}, which has no stub"
            raise TrialError(FaultKind.NO_MOCK, f"{cause}; stub it, or set `actions.forward` or `actions.start`")
        try:
            async with (
                asyncio.timeout(self.timeout),
                http.request("POST", self.real_url, request, any_status=True) as response,
            ):
                body = await response.body(MAX_STREAM_BYTES)
        except (HttpError, TimeoutError) as error:
            reason = error.detail if isinstance(error, HttpError) else "ReadTimeout"
            cause = f"the action server at {origin(self.real_url)} did not answer ({reason})"
            raise TrialError(FaultKind.UNREACHABLE, f"{cause}; check that it is running") from error
        status, text = response.status, body.decode(errors="replace")
        # The SDK answers 400 if an action declines, 404 if it has no such action, and 449 to ask for the domain.
        if response.is_success:
            with contextlib.suppress(ValueError, RecursionError):
                call.result = json.loads(body)
        elif status in (449, 500) or (status in (400, 404) and "action_name" in text):
            call.error = f"{status}: {one_line(text)}"
        else:
            failure = error_for_status(status, text, response.headers)
            cause = failure.cause_at("the action server")
            raise HttpError(failure.fault.kind, cause, failure.remedy, retry_after=failure.retry_after)
        return CallbackResponse(status, body)


class ConversationActions:
    """Answers the actions of one conversation. Rasa hides a failed action, so `merge_calls` raises the error later."""

    def __init__(self, server: ActionServer, conversation: Conversation, http: HttpSession) -> None:
        self._http = http
        self._server = server
        self._conversation = conversation
        self._stubs: dict[str, Any] = conversation.case.setup.get("stubs", {})
        self._calls: list[ToolCall] = []
        self._error: TrialError | None = None
        self._asked = False

    async def answer(self, request: dict[str, Any]) -> CallbackResponse:
        name, slots = as_text(request.get("next_action")), filled(dig(request, "tracker", "slots"))
        call = ToolCall(name, slots, started=time.time())
        self._asked = True
        try:
            answer = self._mock_response(call) or await self._server.forward(self._http, request, call)
        except TrialError as error:
            self._error = self._error or error
            self._calls.append(call)  # it did come here, so it must not count as one that went around the mocks
            return error_response(500, str(error))
        call.ended = time.time()
        if answer.status != 449:  # Rasa asks again, with its domain
            self._calls.append(call)
        return answer

    def _mock_response(self, call: ToolCall) -> CallbackResponse | None:
        if call.name in self._stubs:
            call.result = self._stubs[call.name]
        elif mock := next_answer(self._conversation, call):
            call.error = mock.error
            call.result = _as_response(mock.returns, call.name) if mock.error is None else None
        elif self._conversation.mock_all:
            call.result = _EMPTY_RESPONSE
        else:
            return None
        call.mocked = True
        return json_response(call.result) if call.error is None else error_response(500, call.error)

    def merge_calls(self, shown: list[Call]) -> list[Call]:
        """Merges the calls that the tracker shows with those that this server answered.

        Raises if an action could not be answered, or if one with a stub ran for real.
        """
        seen, self._calls = self._calls, []
        calls, real = [], []
        for call in shown:
            name = call.tool.name
            at = next((at for at, served in enumerate(seen) if served.name == name), None)
            if call.is_action and at is not None:
                calls += [Call(served, is_action=True) for served in seen[: at + 1]]
                del seen[: at + 1]
            elif self._should_be_mocked(call):
                real.append(call)
            else:
                calls.append(call)
        if real:
            raise MocksBypassed(self._bypass_message(real[0]), [call.tool.name for call in real])
        if self._error:
            raise self._error
        return calls + [Call(served, is_action=True) for served in seen]

    def _should_be_mocked(self, call: Call) -> bool:
        name, conversation = call.tool.name, self._conversation
        mocked = find_mock(conversation, call.tool) is not None
        if not call.is_action:
            return mocked or conversation.mock_all
        # Once the bot has called this server, an action that did not come here must be a built-in one.
        return mocked or name in self._stubs or (conversation.mock_all and not self._asked)

    def _bypass_message(self, call: Call) -> str:
        cause = f"the bot ran {one_line(call.tool.name)} without asking gate, so it was not stubbed"
        if not call.is_action:
            return f"{cause}; gate can stand in for custom actions only, not for a skill's tools"
        return f"{cause}; set action_endpoint.url in endpoints.yml to gate's port {self._server.port}"


def _as_response(returns: Any, action: str) -> dict[str, Any]:
    if returns is None:
        return _EMPTY_RESPONSE
    if isinstance(returns, str):
        return _EMPTY_RESPONSE | {"responses": [{"text": returns}]}
    if isinstance(returns, dict) and returns.keys() <= _EMPTY_RESPONSE.keys():
        return _EMPTY_RESPONSE | returns
    cause = f"the mock of {action} is no answer of a Rasa action; have it return `events` and `responses`, or a text"
    raise TrialError(FaultKind.NO_MOCK, cause)
