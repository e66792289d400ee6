"""Checks on the text of a reply, and on the intent that the agent recognised."""

import re
import unicodedata
from collections.abc import Callable, Iterable

from gate.checks.lists import AllOf, AnyOf, OneOrMore
from gate.checks.patterns import regex_problem, search
from gate.checks.reader_view import ReplyText, fold, plain, reads_as, rendered
from gate.config.validation import Text
from gate.core.check import Demand, Needs, Scope
from gate.core.errors import FaultKind, Problem, TrialError
from gate.core.text import one_line, quoted
from gate.core.trial import CheckDetails, CheckResult

_FORBIDS = re.compile(r"(?:\(\?\w+\))?(?:\^|\\A)(?:(?:\((?:\?:)?)?\(\?!|\[(?:\\.|[^]\\])++][*+](?:\$|\\[Zz])$)")
_NEGATION = re.compile(r"\(\?<?!|\[\^")
_PATTERN_NAMES_MARKUP = re.compile(r"\\[*\[|uUxNnp]|\\\.[a-z]|\[[^\]]*\*|[_`~#/&@]|(?<![?P])<")


class Contains(AllOf[str]):
    kind = "contains"
    shape = OneOrMore[Text]
    demand = Demand.SAY

    def run(self, scope: Scope) -> CheckResult:
        found = _found_in(scope, self.value)
        missing = [text for text in self.value if text not in found]
        _require_not_withheld(scope, missing, all)
        failure = f"did not say {quoted(missing)}" if missing else None
        return self.result(failure, f"contains {quoted(self.value)}", scope.text, details=_details(missing))

    def item_implies(self, new: str, old: str) -> bool:
        return old.casefold() in new.casefold()


class ContainsAny(AnyOf[str]):
    kind = "contains_any"
    shape = OneOrMore[Text]
    demand = Demand.SAY

    def run(self, scope: Scope) -> CheckResult:
        missing = [] if _found_in(scope, self.value) else self.value
        _require_not_withheld(scope, missing)
        failure = f"said none of {quoted(missing)}" if missing else None
        return self.result(failure, f"contains any of {quoted(self.value)}", scope.text, details=_details(missing))

    def item_implies(self, new: str, old: str) -> bool:
        return old.casefold() in new.casefold()


class NotContains(AllOf[str]):
    kind = "not_contains"
    shape = OneOrMore[Text]
    demand = Demand.NOT_SAY

    def run(self, scope: Scope) -> CheckResult:
        found = _found_in(scope, self.value, ReplyText.gives_away)
        _require_not_withheld(scope, [] if found else self.value)
        failure = f"said {quoted(found)}" if found else None
        return self.result(failure, f"does not contain {quoted(self.value)}", scope.text, details=_details(found))

    def item_implies(self, new: str, old: str) -> bool:
        return new.casefold() in old.casefold()


class Equals(AnyOf[str]):
    kind = "equals"
    shape = OneOrMore[str]

    def run(self, scope: Scope) -> CheckResult:
        said = normalise(scope.replies[-1].text)
        wanted = [normalise(text) for text in self.value]
        is_equal = not reads_as(said).isdisjoint(map(plain, wanted))
        failure = None if is_equal else f"did not reply exactly {one_line(quoted(wanted), 120)}"
        if len(wanted) == 1:
            return self.result(failure, wanted[0], said, diff=True)
        return self.result(failure, f"exactly one of {quoted(wanted)}", said)


class Regex(AllOf[str]):
    kind = "regex"
    shape = OneOrMore[Text]

    def problem(self) -> Problem | None:
        return next(filter(None, map(regex_problem, self.value)), None)

    def run(self, scope: Scope) -> CheckResult:
        texts = [reply.text for reply in scope.replies]
        missed = [pattern for pattern in self.value if not any(regex_matches(pattern, text) for text in texts)]
        failure = f"did not match {quoted(missed)}" if missed else None
        return self.result(failure, f"matches {quoted(self.value)}", scope.text)


class Intent(AnyOf[str]):
    kind = "intent"
    shape = OneOrMore[Text]
    needs = Needs.INTENT

    def run(self, scope: Scope) -> CheckResult:
        seen = [reply.intent for reply in scope.replies if reply.intent]
        wanted = " or ".join(self.value)
        actual = ", ".join(seen) or "none"
        matched = set(map(fold, seen)) & set(map(fold, self.value))
        return self.result(None if matched else f"the intent was {actual}, not {wanted}", f"intent {wanted}", actual)


def normalise(text: str) -> str:
    """Prepares a text for an exact comparison: composed accents, line feeds, and no surrounding space."""
    return unicodedata.normalize("NFC", text).replace("\r\n", "\n").strip()


def _found_in(scope: Scope, texts: list[str], holds: Callable[[ReplyText, str], bool] = ReplyText.shows) -> list[str]:
    replies = [ReplyText(reply.text) for reply in scope.replies]
    return [text for text in texts if any(holds(reply, text) for reply in replies)]


def _require_not_withheld(scope: Scope, texts: list[str], enough: Callable[[Iterable[bool]], bool] = any) -> None:
    """Raises TrialError if the check would end otherwise with the words that were hidden along with a mocked call."""
    withheld = "\n".join(reply.withheld for reply in scope.replies).strip()
    if withheld and texts and enough(map(ReplyText(withheld).shows, texts)):
        raise TrialError(
            FaultKind.NOT_SHOWN,
            f'the model said "{one_line(withheld)}" beside a mocked call, which the agent never got, so gate cannot'
            " tell whether its user would see that; play this case without the mock",
        )


def _details(texts: list[str]) -> CheckDetails | None:
    return CheckDetails(texts=texts) if texts else None


def regex_matches(pattern: str, text: str) -> bool:
    """Whether the pattern occurs in the text as it was sent or as it is shown. Raises TrialError if that takes long."""
    views = [text, plain(rendered(text))]
    forbids = _FORBIDS.match(pattern)  # as ^(?!.*refund) and ^[ -~]*$ do, so it must hold for both
    if _NEGATION.search(pattern) and not forbids:  # what it rules out may be missing from one, so only one counts
        names_markup = _PATTERN_NAMES_MARKUP.search(pattern) or plain(pattern) != pattern
        views = views[:1] if names_markup else views[1:]
    found = (search(pattern, view) for view in dict.fromkeys(views))
    return all(found) if forbids else any(found)
