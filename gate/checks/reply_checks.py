"""Checks on what the agent said, the intent that it saw and how long it took."""

import unicodedata

from gate.checks.scope import CheckKind, Scope, result
from gate.core.case import Check
from gate.core.errors import FaultKind, TrialError
from gate.core.limits import REGEX_SECONDS
from gate.core.text import one_line, quoted
from gate.core.trial import CheckResult

_TYPOGRAPHY = str.maketrans("\u2010\u2018\u2019\u201c\u201d", "-''\"\"")


def search(pattern: str, text: str) -> bool:
    """Whether the pattern occurs in the text. One that runs too long makes the trial an error."""
    import regex

    try:
        return regex.search(pattern, text, timeout=REGEX_SECONDS) is not None
    except (TimeoutError, MemoryError):
        message = f"the regex {one_line(pattern, 80)} ran over the limit of {REGEX_SECONDS:g} s; simplify it"
        raise TrialError(FaultKind.CHECK, message) from None


def _fold(text: str) -> str:
    """Blind to letter case, and to the typographic spaces, hyphens and quotes that models and spreadsheets write."""
    return text.lower() if text.isascii() else unicodedata.normalize("NFKC", text).casefold().translate(_TYPOGRAPHY)


def _found(check: Check, scope: Scope) -> list[str]:
    said = _fold(scope.text)
    return [text for text in check.value if _fold(text) in said]


def _contains(check: Check, scope: Scope) -> CheckResult:
    found = _found(check, scope)
    missing = [text for text in check.value if text not in found]
    failure = f"did not say {quoted(missing)}" if missing else None
    return result(check, failure, f"contains {quoted(check.value)}", scope.text)


def _contains_any(check: Check, scope: Scope) -> CheckResult:
    failure = None if _found(check, scope) else f"said none of {quoted(check.value)}"
    return result(check, failure, f"contains any of {quoted(check.value)}", scope.text)


def _not_contains(check: Check, scope: Scope) -> CheckResult:
    found = _found(check, scope)
    failure = f"said {quoted(found)}" if found else None
    return result(check, failure, f"does not contain {quoted(check.value)}", scope.text)


def _equals(check: Check, scope: Scope) -> CheckResult:
    def plain(text: str) -> str:
        return unicodedata.normalize("NFC", text).replace("\r\n", "\n").strip()

    said = plain(scope.replies[-1].text)
    wanted = [plain(text) for text in check.value]
    failure = None if said in wanted else f"did not reply exactly {one_line(quoted(wanted), 120)}"
    if len(wanted) == 1:
        return result(check, failure, wanted[0], said, diff=True)
    return result(check, failure, f"exactly one of {quoted(wanted)}", said)


def _regex(check: Check, scope: Scope) -> CheckResult:
    texts = [reply.text for reply in scope.replies]
    missed = [pattern for pattern in check.value if not any(search(pattern, text) for text in texts)]
    failure = f"did not match {quoted(missed)}" if missed else None
    return result(check, failure, f"matches {quoted(check.value)}", scope.text)


def _intent(check: Check, scope: Scope) -> CheckResult:
    seen = [reply.intent for reply in scope.replies if reply.intent]
    wanted = " or ".join(check.value)
    actual = ", ".join(seen) or "none"
    held = {_fold(intent) for intent in seen} & {_fold(intent) for intent in check.value}
    return result(check, None if held else f"the intent was {actual}, not {wanted}", f"intent {wanted}", actual)


def _max_latency(check: Check, scope: Scope) -> CheckResult:
    exchanges = scope.transcript.exchanges
    slowest = max(exchange.latency_ms for exchange in (exchanges if scope.turn is None else [exchanges[scope.turn]]))
    failure = f"took {slowest:,.0f} ms, over {check.value:,.0f}" if slowest > check.value else None
    return result(check, failure, f"a reply within {check.value:,.0f} ms", f"{slowest:,.0f} ms")


CHECKS = {
    "contains": CheckKind(_contains),
    "contains_any": CheckKind(_contains_any),
    "not_contains": CheckKind(_not_contains),
    "equals": CheckKind(_equals),
    "regex": CheckKind(_regex),
    "intent": CheckKind(_intent, needs="intent"),
    "max_latency_ms": CheckKind(_max_latency),
}
