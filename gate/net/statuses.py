"""Turns an HTTP error status into the error of a trial."""

from collections.abc import Mapping

from gate.core.errors import FaultKind, Role, TrialError, with_remedy
from gate.core.text import one_line
from gate.net.retry_hints import retry_hint

LONGEST_WAIT = 120.0  # seconds; a server that asks for a longer wait counts as out of quota
_NO_QUOTA = ("insufficient_quota", "credit_balance_exhausted", "spend_limit_exceeded", "usage_limit_exceeded")
_REFUSED_WITH_400 = ("API_KEY_INVALID", "API key expired", "credit balance is too low")  # by Google and Anthropic


class HttpError(TrialError):
    """A failed request, with the parts of its message as fields, so that a caller can word it in its own way.

    `status` is None if no response came. `detail` is the start of the response's body, or else why none came.
    """

    def __init__(
        self,
        kind: FaultKind,
        cause: str,
        remedy: str = "",
        *,
        status: int | None = None,
        detail: str = "",
        source: Role = "agent",
        retry_after: float | None = None,
    ) -> None:
        super().__init__(kind, with_remedy(cause, remedy), source=source, retry_after=retry_after)
        self.cause = cause
        self.remedy = remedy
        self.status = status
        self.detail = detail

    def cause_at(self, server: str) -> str:
        """The cause, with `server` as the name of the one that was asked."""
        return _answered(server, self.status, self.detail) if self.status else f"{server}: {self.cause}"


def error_for_status(status: int, body: str, headers: Mapping[str, str], source: Role = "agent") -> HttpError:
    wait = retry_hint(headers, body)
    kind, remedy = _diagnose(status, body, headers, wait)
    if kind is FaultKind.UNAVAILABLE:
        wait = wait if wait and wait <= LONGEST_WAIT else None
    elif kind is not FaultKind.RATE_LIMITED:
        wait = None
    cause = _answered(f"the {source}", status, body)
    return HttpError(kind, cause, remedy, status=status, detail=body, source=source, retry_after=wait)


def is_provider_outage(status: int, body: str) -> bool:
    """Whether a model's provider refused or failed a call. Any other error means that the request was wrong."""
    return status in (401, 402, 403, 408, 429) or status >= 500 or any(sign in body for sign in _REFUSED_WITH_400)


def provider_outage(kind: FaultKind, cause: str, retry_after: float | None = None) -> TrialError:
    """The error for a call that a model's provider refused or failed. Its 500 is no crash of the agent."""
    return TrialError(FaultKind.UNAVAILABLE if kind is FaultKind.CRASHED else kind, cause, retry_after=retry_after)


def _diagnose(status: int, body: str, headers: Mapping[str, str], wait: float | None) -> tuple[FaultKind, str]:
    """The kind of fault, and the advice that ends its message."""
    if status == 429:
        if any(sign in body for sign in _NO_QUOTA):
            return FaultKind.QUOTA, "its quota is used up"
        if wait and wait > LONGEST_WAIT:
            return FaultKind.QUOTA, f"it asks us to wait {wait:,.0f} s"
        if "request too large" in body.lower():
            return FaultKind.REJECTED, "one request is more than its rate limit allows, so waiting would not help"
        return FaultKind.RATE_LIMITED, ""
    if status == 408 or status > 500:
        return FaultKind.UNAVAILABLE, ""
    if status == 500:
        return FaultKind.CRASHED, ""
    if status < 400:
        location = one_line(headers.get("location", "the final address"))
        return FaultKind.REJECTED, f"redirects are not followed, so use {location}"
    return FaultKind.REJECTED, "check its key" if status in (401, 403) else "check its address and settings"


def _answered(server: str, status: int, body: str) -> str:
    return f"{server} answered {status}" + (f": {one_line(body, 300)}" if body.strip() else "")
