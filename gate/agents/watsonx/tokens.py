"""Bearer tokens for watsonx Orchestrate. All conversations share one, which is renewed before it expires."""

import asyncio
import base64
import contextlib
import json
import time
from typing import TYPE_CHECKING, Any
from urllib.parse import urlencode

from gate.agents.watsonx.settings import WatsonxSettings
from gate.core.errors import FaultKind, TrialError
from gate.core.json_data import dig
from gate.core.secrets import Redactor
from gate.net.addresses import origin
from gate.net.environment import tls_remedy
from gate.net.statuses import HttpError
from gate.transcripts.tool_calls import json_or_text

if TYPE_CHECKING:
    from gate.net.http import HttpSession

_RENEW_AFTER = 0.8  # of a token's lifetime
_DEFAULT_LIFETIME = 600.0  # seconds, for a token that does not state its own


class TokenProvider:
    def __init__(self, settings: WatsonxSettings, redactor: Redactor) -> None:
        self._settings = settings
        self._redactor = redactor
        self._lock = asyncio.Lock()
        self._token = settings.token
        self._renew_at = 0.0
        self._refusal: TrialError | None = None
        self.renewable = bool(settings.api_key or settings.password)

    async def get(self, http: "HttpSession", refused: str | None = None) -> str | None:
        """Returns None if the instance takes no token. `refused` is a token that the service has just rejected."""
        if self.renewable:
            async with self._lock:
                if self._refusal:  # trying a wrong password again and again can lock the account
                    raise TrialError(FaultKind.REJECTED, str(self._refusal))
                if self._token is None or self._token == refused or time.monotonic() >= self._renew_at:
                    await self._exchange(http)
        return self._token

    async def _exchange(self, http: "HttpSession") -> None:
        settings = self._settings
        hosting, url = settings.token_service
        headers = {"accept": "application/json"}
        body: Any = {"apikey": settings.api_key}
        if hosting == "ibm_cloud":
            headers["content-type"] = "application/x-www-form-urlencoded"
            body = urlencode({"grant_type": "urn:ibm:params:oauth:grant-type:apikey", **body}).encode()
        elif hosting == "cpd":
            secret = {"api_key": settings.api_key} if settings.api_key else {"password": settings.password}
            body = {"username": settings.username, **secret}
        else:  # a proxy in front of some regions reads the key from a header only
            headers["x-api-key"] = settings.api_key or ""
        try:
            async with http.request("POST", url, body, headers) as response:
                text = await response.text()
        except TrialError as error:
            failure = service_error(
                error, f"the token service at {origin(url)}", "`api_key`, `hosting` and `token_url`"
            )
            self._refusal = failure if failure.fault.kind is FaultKind.REJECTED else None
            raise failure from error
        data = json_or_text(text)
        token = dig(data, "access_token") or dig(data, "token")
        if not isinstance(token, str) or not token.strip():  # not quoted: another key may hold a token
            raise TrialError(
                FaultKind.BAD_REPLY, f"the token service at {origin(url)} gave no token; check `token_url`"
            )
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
