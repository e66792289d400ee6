"""The client through which gate makes every model call.

    async with Client(settings, "judge", env) as client:
        words = await client.text([{"role": "user", "content": "Hello"}], meter)
        data = await client.structured(messages, schema, Answer.model_validate, meter)

Every call is recorded on the meter, and every failure is a TrialError whose source is the client's role.
"""

import contextlib
import json
import time
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Set
from typing import Any, Self, TypeVar

from tenacity import AsyncRetrying, RetryCallState

from gate.config.models import ModelSettings
from gate.core.codec import digest
from gate.core.errors import FaultKind, Role, TrialError
from gate.core.recording import ModelCall, RecordedCall
from gate.core.spend import Usage
from gate.core.text import clip, one_line
from gate.core.transcript import Generation
from gate.llm import refusals
from gate.llm.apis.table import api_for
from gate.llm.dialects import DIALECTS, MALFORMED, REASONING_KEYS, Completion, Messages
from gate.llm.headers import compared_headers
from gate.llm.meter import Meter, rough_tokens
from gate.llm.replies import find_object, without_thoughts
from gate.llm.transport import Transport
from gate.net.addresses import without_secrets
from gate.net.retries import Backoff, RateLimit, last_error
from gate.net.statuses import HttpError

T = TypeVar("T")
Json = dict[str, Any]

_MAX_ASKS = 2  # tries to get a usable answer; after that the trial ends in error and is itself retried
_OLLAMA = "fp_ollama"  # its `system_fingerprint`


class Client:
    def __init__(
        self, settings: ModelSettings, role: Role, env: Mapping[str, str] | None = None, timeout: float = 120
    ) -> None:
        self.settings = settings
        self.dialect = DIALECTS[settings.api]
        self._role: Role = role
        self._transport = Transport(settings, role, env or {}, settings.timeout or timeout)
        self._temperature = 0.0 if settings.temperature is None and role != "agent" else settings.temperature
        self._unsupported: set[str] = set()  # parameters that this server does not take, remembered for the run
        self._rate_limit = RateLimit()
        self._is_ollama = False
        self.dropped: dict[str, str] = {}  # the settings that the server refused in every spelling, with its words

    async def __aenter__(self) -> Self:
        self._transport.open()
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._transport.close()

    async def text(self, messages: Messages, meter: Meter) -> str:
        """Returns a text answer. If the answer is empty, the model is asked again."""
        return await self.checked(messages, str, meter)

    async def structured(self, messages: Messages, schema: Json, read: Callable[[Json], T], meter: Meter) -> T:
        """Asks for a JSON object, and returns what `read` makes of it.

        The messages must describe the object too, because not every server obeys `schema`. The schema has to suit
        strict mode, as one from `gate.llm.replies.strict_object` does.
        """
        shown = "".join(str(message["content"]) for message in messages)
        return await self.checked(messages, lambda text: read(find_object(text, shown)), meter, schema)

    async def checked(
        self, messages: Messages, read: Callable[[str], T], meter: Meter, schema: Json | None = None
    ) -> T:
        """Returns what `read` makes of the answer. If it raises ValueError, the model is told why and asked again."""
        asked = list(messages)
        for _ in range(_MAX_ASKS):
            completion = await self.complete(asked, meter, schema=schema)
            text = without_thoughts(completion.text)
            try:
                if completion.unfinished or not text:
                    raise ValueError(completion.unfinished or "it is empty")
                return read(text)
            except ValueError as error:
                fault = one_line(str(error), 300)
            meter.generations[-1].error = fault
            # Extend the last message: a server with a small context silently drops earlier ones.
            again = f"{messages[-1]['content']}\n\nYour last answer could not be used: {fault}. Answer again."
            asked = [*messages[:-1], {**messages[-1], "content": again}]
        said = f'; it said "{one_line(text, 160)}"' if text else ""
        cause = f"the {self._role}'s answer could not be used in {_MAX_ASKS} tries: {fault}{said}"
        raise TrialError(FaultKind.BAD_REPLY, cause, source=self._role)

    async def complete(
        self,
        messages: Messages,
        meter: Meter,
        *,
        tools: Messages = (),
        schema: Json | None = None,
        headers: Mapping[str, str] | None = None,
    ) -> Completion:
        """Returns one answer without validating it. Each tool is a mapping of name, description and parameters."""
        size = rough_tokens(json.dumps([messages, tools], ensure_ascii=False))
        if (room := self.settings.context_tokens) and size > room:
            raise self._too_long(f"about {size:,} tokens, where `context_tokens` is {room:,}")
        request = self._retrying(meter).wraps(self._request)
        completion, body, started = await request(messages, meter, tools, schema, headers or {})
        self._rate_limit.answered()
        usage = self._usage(completion, size, meter)
        output = completion.items if completion.tool_requests else completion.text
        generation = Generation(self._role, self.settings.model, list(messages), output, usage, started, time.time())
        meter.record(self._as_the_proxy_shows(generation, body) if self._role == "agent" else generation)
        if self._prompt_was_truncated(usage.input_tokens, size):
            raise self._too_long(f"the server read only {usage.input_tokens:,} tokens of it")
        return completion

    def _as_the_proxy_shows(self, generation: Generation, body: Json) -> Generation:
        """With its tools and settings, and in chat messages whatever the API."""
        api = api_for("POST", self.dialect.path)
        assert api is not None
        with contextlib.suppress(*MALFORMED):  # a server may take what the API does not describe
            request = api.read_request(self.dialect.path, body)
            generation.input, generation.tools, generation.settings = request.as_chat(), request.tools, request.settings
            if isinstance(generation.output, list):
                generation.output = [message for item in generation.output for message in api.read_item(item).as_chat()]
        return generation

    async def _request(
        self, messages: Messages, meter: Meter, tools: Messages, schema: Json | None, headers: Mapping[str, str]
    ) -> tuple[Completion, Json, float]:
        """Returns the answer, the request and when it was sent. Drops optional parameters that the server rejects."""
        if meter.playback:
            call, started = self._as_first_sent(messages, tools, schema), time.time()
            return self._read((await meter.playback.answer(call)).response), call.body, started
        while True:
            meter.admit()
            body, optional = self._body(messages, tools, schema, self._unsupported)
            started = time.time()
            try:
                data = await self._transport.post(self.dialect.path, body, headers)
            except HttpError as error:
                self._drop_rejected_parameter(error, optional)
                continue
            if meter.on_recorded:
                call = self._as_first_sent(list(messages), tools, schema)
                meter.recording.append(recorded := self._recorded(call, data, started))
                meter.on_recorded(call, recorded)
            return self._read(data), body, started

    def _as_first_sent(self, messages: Messages, tools: Messages, schema: Json | None) -> ModelCall:
        """The request with every optional parameter, since a replay does not learn which the server rejects."""
        body, _ = self._body(messages, tools, schema, frozenset())
        upstream, headers = without_secrets(self._transport.url), compared_headers(self.settings.headers)
        keys = [key.strip()] if (key := self._transport.key) else []
        return ModelCall(self._role, upstream, "POST", self.dialect.path, headers, body, keys)

    def _recorded(self, call: ModelCall, response: Json, started: float) -> RecordedCall:
        api = api_for("POST", self.dialect.path)
        return RecordedCall(
            role=call.role,
            api=api.name if api else None,
            upstream=call.upstream,
            method=call.method,
            path=call.path,
            headers={},
            request=call.body,
            request_hash=digest([call.upstream, call.method, call.path, {}, call.body]),
            status=200,
            content_type="application/json",
            response=response,
            started=started,
            ended=time.time(),
        )

    def _retrying(self, meter: Meter) -> AsyncRetrying:
        """Waits out a rate limit. A call that met an outage is sent once more, except an agent's, whose trial is."""
        failures: Counter[FaultKind] = Counter()
        wait: float | None = None

        def should_resend(state: RetryCallState) -> bool:
            nonlocal wait
            if not isinstance(error := last_error(state), TrialError):
                return False
            kind, wait = error.fault.kind, None
            if kind is FaultKind.RATE_LIMITED:
                wait = self._rate_limit.refused(error, failures[kind])
            elif kind is FaultKind.UNAVAILABLE and self._role != "agent" and not failures[kind]:
                wait = Backoff()(state)
            failures[kind] += 1
            return wait is not None

        return AsyncRetrying(retry=should_resend, wait=lambda _: wait or 0, sleep=meter.wait)

    def _body(
        self, messages: Messages, tools: Messages, schema: Json | None, unsupported: Set[str]
    ) -> tuple[Json, list[str]]:
        """Returns the request's body, and the names of its optional parameters."""
        extras: Json = {}
        if self._temperature is not None and "temperature" not in unsupported:
            extras["temperature"] = self._temperature
        if self.settings.max_tokens and (cap := _first_supported(self.dialect.caps, unsupported)):
            extras[cap] = self.settings.max_tokens
        shape: Json | None = None
        if schema and (kind := _first_supported(["json_schema", "json_object"], unsupported)):
            shape = {"type": kind} | ({"name": "answer", "strict": True, "schema": schema} if "schema" in kind else {})
        if refused := unsupported & set(REASONING_KEYS):
            messages = [{key: part for key, part in message.items() if key not in refused} for message in messages]
        reasoning = [key for key in REASONING_KEYS if any(key in message for message in messages)]
        body = {"model": self.settings.model, **extras, **self.settings.options}
        optional = [*extras, *reasoning, *([shape["type"]] if shape else [])]
        return body | self.dialect.body(messages, tools, shape), optional

    def _drop_rejected_parameter(self, error: HttpError, optional: list[str]) -> None:
        """Drops the optional parameter that the server rejected. Raises if the error is about something else."""
        if error.status not in (400, 413, 422):
            raise error
        said = one_line(error.detail, 200)
        if refusals.is_cap_too_high(error):
            cause = f"`max_tokens` is more than the {self._role}'s model can write ({said}); lower it"
            raise TrialError(FaultKind.REJECTED, cause, source=self._role) from error
        if refusals.is_prompt_too_long(error):
            raise self._too_long(said) from error
        if not (rejected := refusals.rejected_parameters(error, optional)):
            raise error
        self._unsupported.update(rejected)
        for setting, spellings in (("temperature", ["temperature"]), ("max_tokens", self.dialect.caps)):
            if not _first_supported(spellings, self._unsupported):
                self.dropped.setdefault(setting, said)

    def _read(self, data: Any) -> Completion:
        try:
            self._is_ollama = data.get("system_fingerprint") == _OLLAMA
            return self.dialect.read(data)
        except MALFORMED as error:
            cause = f"the {self._role}'s server does not answer as the {self.settings.api} API does"
            message = f"{cause}: {clip(json.dumps(data), 160)}; check its base_url and api"
            raise TrialError(FaultKind.BAD_REPLY, message, source=self._role) from error

    def _usage(self, completion: Completion, size: int, meter: Meter) -> Usage:
        model, url = self.settings.model, self._transport.url
        usage = meter.prices.usage_of(model, completion.usage, url)
        if usage.tokens or not meter.limited:
            return usage
        written = rough_tokens(json.dumps(completion.items, ensure_ascii=False))  # so that the cost limit still applies
        return meter.prices.usage_of(model, {"input_tokens": size, "output_tokens": written}, url)

    def _prompt_was_truncated(self, read: int, size: int) -> bool:
        """Ollama cuts a prompt down to its context window, which is a power of two. Only its token count shows this.

        Any server reports such a count now and then. So unless it is Ollama, the prompt must also be far longer.
        """
        return read >= 2048 and read.bit_count() == 1 and size > (0.6 if self._is_ollama else 2.5) * read

    def _too_long(self, detail: str) -> TrialError:
        cause = f"the conversation is too long for the {self._role}'s model ({detail})"
        return TrialError(FaultKind.BAD_REPLY, f"{cause}; choose one with a larger context", source=self._role)


def _first_supported(parameters: Iterable[str], unsupported: Set[str]) -> str | None:
    return next((name for name in parameters if name not in unsupported), None)
