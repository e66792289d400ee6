"""An agent served behind OpenAI's chat-completions or responses API."""

import contextlib
from collections.abc import AsyncIterator
from typing import Any

from gate.agents import mocks, plain
from gate.agents.base import Abilities, Agent, AgentContext, Conversation, Message, Talk
from gate.config.agents import OpenAISettings
from gate.core.errors import FaultKind, TrialError
from gate.core.limits import MAX_REPLY_BYTES
from gate.core.text import as_text, one_line
from gate.core.transcript import Reply
from gate.llm.dialects import text_of
from gate.net.http import HttpClient
from gate.net.replies import bad_reply, parse_json, too_large
from gate.net.response import HttpResponse
from gate.transcripts.tool_calls import read_tool_call


def abilities(settings: OpenAISettings) -> Abilities:
    return Abilities(shows=frozenset({"tools"}), mocks=settings.mocks is not None)


@contextlib.asynccontextmanager
async def connect(settings: OpenAISettings, site: AgentContext) -> AsyncIterator[Agent]:
    async with HttpClient(site.env) as pool, mocks.offered(OpenAIAgent(settings, pool), settings.mocks) as agent:
        yield agent


class OpenAIAgent:
    def __init__(self, settings: OpenAISettings, pool: HttpClient) -> None:
        self._settings = settings
        self._pool = pool
        self._chat = settings.api == "chat"
        address, mark, query = settings.base_url.partition("?")
        self._url = f"{address.rstrip('/')}/{'chat/completions' if self._chat else 'responses'}{mark}{query}"
        self._headers = {"authorization": f"Bearer {settings.api_key}"} if settings.api_key else {}
        self._headers |= {name.lower(): value for name, value in settings.headers.items()}

    @contextlib.asynccontextmanager
    async def converse(self, conversation: Conversation) -> AsyncIterator[Talk]:
        async def talk(message: Message) -> Reply:
            first_token_ms = None
            async with line.request("POST", self._url, self._body(message), self._headers | message.trace) as answer:
                try:
                    if answer.is_stream:
                        data, first_token_ms = await (_chat_stream if self._chat else _response_stream)(answer, message)
                    else:
                        data = _unless_error(await answer.json())
                    plain.charge(conversation.meter, data.get("usage"), model=self._settings.model)
                    reply = _chat_reply(data) if self._chat else _response_reply(data)
                except (LookupError, TypeError, AttributeError) as error:
                    cause = f"the reply is not that of the {self._settings.api} API ({error!r}); check `api`"
                    raise bad_reply(cause) from error
            reply.first_token_ms = first_token_ms
            return reply

        line = self._pool.session()
        yield talk

    def _body(self, message: Message) -> dict[str, Any]:
        body = {"model": self._settings.model, "messages" if self._chat else "input": message.history}
        streaming: dict[str, Any] = {"stream": True} if self._settings.stream else {}
        if streaming and self._chat:
            streaming["stream_options"] = {"include_usage": True}
        return {**streaming, **self._settings.options, **body}


def _unless_error(data: Any) -> Any:
    if data.get("error") or data.get("type") == "error":
        raise TrialError(FaultKind.UNAVAILABLE, f"the agent reported an error: {one_line(as_text(data))}")
    return data


def _chat_reply(data: Any) -> Reply:
    said = data["choices"][0]["message"]
    calls = said.get("tool_calls")
    shown = None if calls is None else [read_tool_call(call) for call in calls]
    return Reply(text_of(said.get("content") or said.get("refusal")), shown)


def _response_reply(data: Any) -> Reply:
    messages = [item for item in data["output"] if item.get("type") == "message"]
    final = [item for item in messages if item.get("phase") != "commentary"] or messages
    calls = [
        read_tool_call({"name": item["type"].removesuffix("_call")} | item)
        for item in data["output"]
        if item.get("type", "").endswith("_call")
    ]
    return Reply("\n".join(text_of(item["content"]) for item in final), calls or None)


async def _chat_stream(answer: HttpResponse, message: Message) -> tuple[Any, float | None]:
    text = ""
    calls: dict[int, dict[str, str]] = {}
    usage = first_token_ms = None
    finished = False
    async for event in answer.events():
        if event.data.strip() == "[DONE]":
            finished = True
            break
        chunk = _unless_error(parse_json(event.data))
        usage = chunk.get("usage") or usage
        for choice in (chunk.get("choices") or ())[:1]:
            finished = finished or bool(choice.get("finish_reason"))
            delta = choice.get("delta") or {}
            text += text_of(delta.get("content") or delta.get("refusal"))
            for fragment in delta.get("tool_calls") or ():
                call = calls.setdefault(fragment.get("index", 0), {"name": "", "arguments": ""})
                for key in call:
                    call[key] += fragment.get("function", {}).get(key) or ""
        if len(text) > MAX_REPLY_BYTES:
            raise too_large()
        if first_token_ms is None and (text or calls):
            first_token_ms = message.elapsed_ms()
    if not finished:
        raise _cut_off()
    said = {"content": text, "tool_calls": list(calls.values()) or None}
    return {"choices": [{"message": said}], "usage": usage}, first_token_ms


async def _response_stream(answer: HttpResponse, message: Message) -> tuple[Any, float | None]:
    items = []
    text = ""
    first_token_ms = None
    async for event in answer.events():
        chunk = _unless_error(parse_json(event.data))
        kind = chunk.get("type", event.name)
        if kind == "response.output_text.delta":
            text += chunk["delta"]
            first_token_ms = first_token_ms or message.elapsed_ms()
            if len(text) > MAX_REPLY_BYTES:
                raise too_large()
        elif kind == "response.output_item.done":
            items.append(chunk["item"])
        elif kind in ("response.completed", "response.incomplete", "response.failed"):
            response = _unless_error(chunk.get("response") or {})
            if kind == "response.failed":
                break
            output = response.get("output") or items or [{"type": "message", "content": text}]
            return response | {"output": output}, first_token_ms
    raise _cut_off()


def _cut_off() -> TrialError:
    return TrialError(FaultKind.UNAVAILABLE, "the stream ended before the reply was complete")
