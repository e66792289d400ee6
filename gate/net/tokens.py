"""Bearer tokens from a token service. All conversations share one, which is renewed before it expires."""

import asyncio
import base64
import contextlib
import json
import time
from collections.abc import Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from gate.core.errors import FaultKind, TrialError
from gate.core.json_data import dig
from gate.core.secrets import Redactor
from gate.net.addresses import origin
from gate.net.environment import tls_remedy
from gate.net.response import parse_json
from gate.net.statuses import HttpError

if TYPE_CHECKING:
    from gate.net.http import HttpSession

_RENEW_AFTER = 0.8  # of a token's lifetime
_DEFAULT_LIFETIME = 600.0  # seconds, for a token that does not state its own


@dataclass(frozen=True, slots=True)
class TokenRequest:
    url: str
    body: Any
    headers: Mapping[str, str]
    keys: str  # the settings to check if it is refused


class Tokens:
    def __init__(self, request: TokenRequest, server: str, redactor: Redactor) -> None:
        """`server` is the URL of the one server that the tokens are meant for."""
        self._request = request
        self._server = origin(server)
        self._redactor = redactor
        self._lock = asyncio.Lock()
        self._token = ""
        self._renew_at = 0.0
        self._refusal: TrialError | None = None

    def are_for(self, url: str) -> bool:
        return origin(url) == self._server

    async def get(self, http: "HttpSession", refused: str | None = None) -> str:
        """`refused` is a token that the server has just rejected."""
        async with self._lock:
            if self._refusal:  # trying a wrong password again and again can lock the account
                raise TrialError(FaultKind.REJECTED, str(self._refusal))
            if self._token in ("", refused) or time.monotonic() >= self._renew_at:
                await self._exchange(http)
        return self._token

    async def _exchange(self, http: "HttpSession") -> None:
        request = self._request
        service = f"the token service at {origin(request.url)}"
        headers = {"accept": "application/json", **request.headers}
        try:
            async with http.request("POST", request.url, request.body, headers) as response:
                text = await response.text()
        except TrialError as error:
            failure = service_error(error, service, request.keys)
            self._refusal = failure if failure.fault.kind is FaultKind.REJECTED else None
            raise failure from error
        data: Any = None
        with contextlib.suppress(TrialError):
            data = parse_json(text)
        token = dig(data, "access_token") or dig(data, "token")
        if not isinstance(token, str) or not token.strip():  # not quoted: another key may hold a token
            raise TrialError(FaultKind.BAD_REPLY, f"{service} gave no token; check `token_url`")
        self._redactor.add([token, str(data.get("refresh_token") or "")])
        self._token, self._renew_at = token, time.monotonic() + _RENEW_AFTER * _lifetime(data, token)


def service_error(error: TrialError, service: str, keys: str) -> TrialError:
    """Rewords the error of a request that went to `service` and not to the agent. `keys` are the settings to check."""
    if not isinstance(error, HttpError):
        return TrialError(error.fault.kind, f"{service}: {error}")
    # A 500 from the service is no evidence against the agent.
    kind = FaultKind.UNAVAILABLE if error.fault.kind is FaultKind.CRASHED else error.fault.kind
    remedy = f"check {keys}" if kind in (FaultKind.REJECTED, FaultKind.UNREACHABLE) else error.remedy
    return HttpError(kind, error.cause_at(service), tls_remedy(error) or remedy, retry_after=error.retry_after)


def _lifetime(data: dict[str, Any], token: str) -> float:
    """The token's lifetime in seconds, from the response or else from the token's own claims."""
    with contextlib.suppress(KeyError, TypeError, ValueError, OverflowError):
        return max(0.0, float(data["expires_in"]))
    with contextlib.suppress(LookupError, RecursionError, TypeError, ValueError, OverflowError):
        claims = json.loads(base64.urlsafe_b64decode(token.split(".")[1] + "=="))
        return max(0.0, float(claims["exp"]) - float(claims.get("iat", time.time())))
    return _DEFAULT_LIFETIME
