"""Reads how long a server wants us to wait. Providers say it in many ways."""

import email.utils
import re
import time
from collections.abc import Mapping

_UNITS = {"ms": 0.001, "mi": 60.0, "m": 60.0, "h": 3600.0, "s": 1.0}
_PART = r"(\d{1,12}(?:\.\d{1,12})?) ?(ms|milli|mi|m|h|s)[a-z]*"
_IN_BODY = re.compile(rf"""(?:retry_?Delay\W{{1,9}}|(?:try again|retry) (?:in|after) )((?:{_PART} ?){{1,4}})""", re.I)
_SECONDS_IN_BODY = re.compile(r'"retry_?after(?:_?seconds)?" ?: ?"?(\d{1,12}(?:\.\d+)?)', re.I)


def retry_after(headers: Mapping[str, str]) -> float | None:
    """Seconds to wait, from a Retry-After that holds a number or a date, or from its form in milliseconds."""
    for name in ("retry-after-ms", "x-ms-retry-after-ms"):
        if (milliseconds := _number(headers.get(name, ""))) is not None:
            return milliseconds / 1000
    value = headers.get("retry-after", "")
    if (seconds := _number(value)) is not None:
        return seconds
    date = email.utils.parsedate_tz(value)
    return max(0.0, email.utils.mktime_tz(date) - time.time()) if date else None


def retry_hint(headers: Mapping[str, str], body: str) -> float | None:
    """Seconds to wait, from the headers or else from the error's own words. None if the server does not say."""
    if (seconds := retry_after(headers)) is not None:
        return seconds
    if found := _IN_BODY.search(body):
        return sum(
            float(number) * _UNITS[unit.lower().replace("milli", "ms")]
            for number, unit in re.findall(_PART, found[1], re.I)
        )
    found = _SECONDS_IN_BODY.search(body)
    return float(found[1]) if found else None


def _number(text: str) -> float | None:
    try:
        return max(0.0, float(text))
    except ValueError:
        return None
