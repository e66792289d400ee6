"""Requests to an OpenAI-compatible server, through the openai library. Every failure becomes a TrialError."""

import asyncio
import importlib
import json
import re
import ssl
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any
from urllib.parse import parse_qsl

from gate.config.models import ModelSettings
from gate.core.errors import FaultKind, Role, TrialError
from gate.core.json_data import dig
from gate.core.limits import MAX_REPLY_BYTES
from gate.core.text import encodable, one_line
from gate.net.environment import UnreadableCertificates, proxy_for, ssl_context, tls_remedy
from gate.net.statuses import HttpError, error_for_status

if TYPE_CHECKING:
    from openai import AsyncOpenAI

_LOOPBACK = re.compile(r"http://(localhost|127\.0\.0\.1|\[::1\])([:/]|$)")


class Transport:
    """Gives each concurrent call its own client, because a shared pool's CPU cost grows with the square of its size."""

    def __init__(self, settings: ModelSettings, role: Role, env: Mapping[str, str], timeout: float) -> None:
        self.url, self.key = settings.endpoint(env)
        self._headers = settings.headers
        self._role: Role = role
        self._who = "agent's model" if role == "agent" else role
        self._timeout = timeout
        self._idle: list[AsyncOpenAI] = []
        self._env = env

    def open(self) -> None:
        """Imports openai ahead of time. That takes about a second, which must not count towards a turn's latency."""
        importlib.import_module("openai")
        importlib.import_module("httpx")

    async def close(self) -> None:
        while self._idle:
            await self._idle.pop().close()

    async def post(self, path: str, body: dict[str, Any], headers: Mapping[str, str]) -> Any:
        import httpx
        import openai

        content = encodable(json.dumps(body, ensure_ascii=False)).encode()
        client, own = None, dict[str, Any](headers)
        if not self.key and {name.lower() for name in self._headers} & {"api-key", "authorization"} == {"api-key"}:
            own["Authorization"] = openai.omit  # Azure would take the library's placeholder for a token
        try:
            client = self._idle.pop() if self._idle else self._new_client()
            async with asyncio.timeout(self._timeout):
                sent = client.post(path, cast_to=httpx.Response, content=content, options={"headers": own}, stream=True)
                text = await self._read(await sent)
        except TrialError:
            raise
        except TimeoutError:
            said = f"did not answer within {self._timeout:g} s; raise limits.timeout if it needs longer"
            raise self._error(FaultKind.TIMEOUT, said) from None
        except openai.APIStatusError as error:
            raise self._for_status(error.status_code, error.response.text, error.response.headers) from error
        except (openai.APIConnectionError, UnreadableCertificates) as error:
            cause = error.__cause__ if isinstance(error, openai.APIConnectionError) and error.__cause__ else error
            if (remedy := tls_remedy(error)) or type(cause).__name__ in ("ConnectError", "ProxyError"):
                said = f"cannot be reached at {self.url.partition('?')[0]} ({cause}); {remedy or 'check its base_url'}"
                raise self._error(FaultKind.UNREACHABLE, said) from error
            raise self._error(FaultKind.UNAVAILABLE, f"lost the connection ({type(cause).__name__})") from error
        except Exception as error:  # the HTTP library under openai has errors of its own for a bad address or header
            said = f"cannot be asked ({type(error).__name__}); check its base_url, api_key and headers"
            raise self._error(FaultKind.REJECTED, said) from error
        finally:
            if client:
                self._idle.append(client)
        return self._parse(text)

    async def _read(self, response: Any) -> str:
        """Stops at the limit, since a small body may unpack to a huge one."""
        body = bytearray()
        try:
            async for chunk in response.aiter_bytes():
                body += chunk
                if len(body) > MAX_REPLY_BYTES:
                    break
        except Exception as error:  # of the HTTP library under openai
            raise self._error(FaultKind.UNAVAILABLE, f"lost the connection ({type(error).__name__})") from error
        finally:
            await response.aclose()
        if len(body) > MAX_REPLY_BYTES:
            raise self._error(FaultKind.BAD_REPLY, f"answered with over {MAX_REPLY_BYTES // 1_000_000} MB")
        return body.decode(errors="replace")

    def _parse(self, text: str) -> Any:
        try:
            data = json.loads(text)
        except (ValueError, RecursionError):
            data = None
        if not isinstance(data, dict):
            cause = f"answered with no JSON ({one_line(text, 100)}); check its base_url"
            raise self._error(FaultKind.UNAVAILABLE, cause)  # a gateway's page or half a reply: another try may work
        if dig(data, "error", "code") == 429:  # a gateway passes its provider's refusal on with a 200
            raise self._for_status(429, text, {})
        if data.get("error"):
            raise self._error(FaultKind.UNAVAILABLE, f"reported an error: {one_line(json.dumps(data['error']))}")
        return data

    def _for_status(self, status: int, body: str, headers: Mapping[str, str]) -> TrialError:
        found = error_for_status(status, body, headers, self._role)
        # A provider's 500 is its outage. It says nothing about the prompt under test.
        kind = FaultKind.UNAVAILABLE if found.fault.kind is FaultKind.CRASHED else found.fault.kind
        message = found.fault.message.replace(self._role, self._who, 1)
        return HttpError(kind, message, status=status, detail=body, source=self._role, retry_after=found.retry_after)

    def _error(self, kind: FaultKind, said: str) -> TrialError:
        return TrialError(kind, f"the {self._who} {said}", source=self._role)

    def _new_client(self) -> "AsyncOpenAI":
        import openai

        # Plain HTTP to loopback needs no certificates, which are slow to load.
        verify = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT) if _LOOPBACK.match(self.url) else ssl_context(self._env)
        address, _, query = self.url.partition("?")
        proxy = proxy_for(self.url, self._env)
        http = openai.DefaultAsyncHttpxClient(verify=verify, proxy=proxy, trust_env=False, follow_redirects=False)
        return openai.AsyncOpenAI(
            base_url=address,
            api_key=(self.key or "none").strip(),
            default_headers=self._headers,
            default_query=dict(parse_qsl(query)),
            max_retries=0,
            timeout=None,
            http_client=http,
        )
