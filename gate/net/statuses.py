"""What an HTTP error means for a trial."""

import email.utils
import time
from collections.abc import Mapping

from gate.core.errors import FaultKind, Role, TrialError
from gate.core.text import one_line

LONGEST_WAIT = 120.0  # seconds; a server that asks for more is out of quota for our purposes
_NO_QUOTA = ("insufficient_quota", "credit_balance_exhausted", "spend_limit_exceeded", "usage_limit_exceeded")


def retry_after(headers: Mapping[str, str]) -> float | None:
    """Seconds to wait, from a Retry-After that holds a number or a date."""
    value = headers.get("retry-after", "")
    try:
        return max(0.0, float(value))
    except ValueError:
        date = email.utils.parsedate_tz(value)
        return max(0.0, email.utils.mktime_tz(date) - time.time()) if date else None


def error_for_status(status: int, body: str, headers: Mapping[str, str], source: Role = "agent") -> TrialError:
    said = f"the {source} answered {status}" + (f": {one_line(body, 300)}" if body.strip() else "")
    wait = retry_after(headers)
    if status == 429:
        if any(sign in body for sign in _NO_QUOTA):
            return TrialError(FaultKind.QUOTA, f"{said}; its quota is used up", source=source)
        if wait and wait > LONGEST_WAIT:
            return TrialError(FaultKind.QUOTA, f"{said}; it asks us to wait {wait:,.0f} s", source=source)
        return TrialError(FaultKind.RATE_LIMITED, said, source=source, retry_after=wait)
    if status == 408 or status > 500:
        wait = wait if wait and wait <= LONGEST_WAIT else None
        return TrialError(FaultKind.UNAVAILABLE, said, source=source, retry_after=wait)
    if status == 500:
        return TrialError(FaultKind.CRASHED, said, source=source)
    if status < 400:
        remedy = f"redirects are not followed, so use {one_line(headers.get('location', 'the final address'))}"
    else:
        remedy = "check its key" if status in (401, 403) else "check its address and settings"
    return TrialError(FaultKind.REJECTED, f"{said}; {remedy}", source=source)
