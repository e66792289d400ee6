"""Reads a simulated user's script into steps, so that code can track which step comes next."""

import re
from dataclasses import dataclass, replace
from functools import lru_cache

_QUOTE = re.compile(
    r'"[^"]+"|“[^”]+”|„[^“”]+[“”]|«[^»]+»|「[^」]+」|(?<!\w)[\'‘](?:[^\'’]|(?<=\w)[\'’](?=\w))+[\'’](?!\w)'
)
_NUMBER = re.compile(r"\s*(?:step\s+\d+\s?[.):–—-]?|\(?\d{1,3}[.)](?!\d))\s*", re.I)
_AGENT = r"(?:the )?(?:agent|assistant|bot|chatbot|system|ai)"
_USER = r"(?:the )?(?:user|customer|client|caller)"
_LABEL = re.compile(rf"(?:(?P<user>{_USER})|{_AGENT}) ?: ?", re.I)
_WATCH = r"(?:observe|verify|ensure|expect(?:ed|s)?|note|notice|watch|make sure|wait (?:for|until))"
_OBSERVE = rf"(?:{_WATCH}|(?:check|see) (?:that|if|whether)|(?:check|confirm)(?= (?:that )?{_AGENT}))\b"
_MAY_OBSERVE = re.compile(rf"\W*(?:then,? )?(?:{_AGENT}\b|it (?:should|must)\b|{_OBSERVE})", re.I)
_BOT = r"(?:the )?(?:agent|assistant|bot|chatbot)"
_ABOUT_THE_AGENT = re.compile(
    rf"\W*(?:then,? )?(?:{_AGENT} (?:should|must)\b|(?!.* (?:by|and(?! \w+s\b)) )(?:{_BOT} (?!is |was |has )\w+s\b|"
    rf"(?:{_WATCH}:?(?: that| if| whether)?|(?:check|confirm)(?: that)?) {_BOT} (?!.*\byour?\b)))",
    re.I,
)
_SECOND_CLAUSE = re.compile(r",|—| [-–] | (?:then|so|but|and you) ", re.I)
_SPEAK = (
    r"(?:say|ask|reply|respond|answer|provide|give|type|send|tell|write|enter|mention|explain|confirm|acknowledge|"
    r"express|thank|greet|complain|insist|decline|agree|accept|refuse|request|repeat|start|begin|open|follow up)"
)
_CLAUSES = re.compile(
    rf"(?<=[.!?;]) +| *(?:->|→) *| (?=\(?{_AGENT} (?:should|must)\b)(?<=\0 )|,? and (?={_OBSERVE})", re.I
)
_ACTION = rf"(?:then )?(?:you |{_USER} )?(?:\w+ly )?{_SPEAK}s?\b"
_CONDITIONS = [
    re.compile(pattern, re.I)
    for pattern in (
        rf"(?P<word>if|when|whenever|once|after) (?P<condition>.+?)(?:[,:] ?| (?=then ))(?P<action>{_ACTION}.*)",
        r"(?P<word>if|when|whenever|once|after) (?P<condition>.+?)[,:] (?P<action>.+)",
        r"(?P<word>if|when|whenever|once|after) (?P<condition>.+) (?P<action>(?:say|reply|respond|answer)\b.*)",
        rf"(?P<word>)(?P<condition>(?:{_AGENT}|wait (?:for|until)) .+?)(?:, ?| (?=then ))"
        rf"(?P<action>(?:then |you |{_USER} )+{_SPEAK}s?\b.*|(?:say|reply|answer):? \0+\.?)",
        rf"(?P<word>)(?P<condition>wait (?:for|until) .+?),? and (?P<action>{_ACTION}.*\0.*)",
        rf"(?P<word>)(?P<condition>{_AGENT} .+?),? and (?P<action>(?:you|{_USER}) {_SPEAK}s?\b.*\0.*)",
        rf"(?P<action>{_ACTION}[^\0]*\0+),? (?:only )?(?P<word>if|when|once|after) (?P<condition>.+?)\.?",
    )
]
_FILLER = r"(?:with|by|saying|asking|typing|back|exactly|only|just|them|it|the agent|the conversation|\w+ly)"
_VERBATIM = re.compile(
    rf"(?:(?:(?:first|next|finally|now),? )?{_ACTION}(?:[^:\0]{{0,40}}:|(?: {_FILLER})*,?) ?)?(?P<quote>\0+)\.?", re.I
)
_LEAVE = re.compile(r"(?:then )?(?:(?:end|close|leave|finish) the (?:conversation|chat|call)|hang up|end)\.?", re.I)
_THEN = re.compile(rf"(?<=\0)[,.;]? (?:and )?then,? (?={_ACTION})", re.I)
_BULLET = re.compile(r"[-*•] +")
_NOT_VERBATIM = re.compile(
    r"\b(?:e\.g|like|such as|for example|for instance|or|otherwise|else|not|never|don't|without)\b", re.I
)


@dataclass(frozen=True, slots=True)
class ScriptStep:
    """Something for the user to say."""

    instruction: str
    line: str | None = None  # the whole message, where the script spells it out
    phrases: tuple[str, ...] = ()  # quoted words that the message must hold
    condition: str | None = None
    optional: bool = False  # true for "if", which is skipped when its condition is not met; "when" waits for it

    @property
    def is_speech(self) -> bool:
        """Whether the step starts with an English verb of speaking. If not, it might be an observation."""
        return re.match(_ACTION, self.instruction, re.I) is not None


@dataclass(frozen=True, slots=True)
class Script:
    background: str  # the text outside the steps, which is all of it in a free description
    steps: tuple[ScriptStep, ...] | None  # None for a free description
    observations: tuple[str, ...]  # what the script expects of the agent, which the user never says
    outline: tuple[ScriptStep | str, ...] = ()  # the steps in order, and between them the texts that are never spoken

    @property
    def fewest_turns(self) -> int:
        if self.steps is None:
            return 1
        return sum(not (step.optional or _MAY_OBSERVE.match(step.instruction)) for step in self.steps)


@lru_cache(maxsize=256)
def read_script(text: str) -> Script:
    background, entries = _entries(text)
    described = [clause for line in background for clause in _clauses(line) if _is_about_the_agent(clause)]
    if not entries:
        return Script(text.strip(), None, tuple(described))
    ending = [entries.pop()] if _LEAVE.fullmatch(entries[-1]) else []
    outline = [part for entry in entries for part in _read_entry(entry)]
    steps = tuple(part for part in outline if isinstance(part, ScriptStep))
    observations = (*described, *(part for part in outline if isinstance(part, str)))
    return Script("\n".join(background), steps, observations, (*outline, *ending))


def _read_entry(entry: str) -> list[ScriptStep | str]:
    """The steps in one numbered line, and the parts of it that are about the agent."""
    if label := _LABEL.match(entry):
        said = entry[label.end() :]
        return [ScriptStep(entry, said[1:-1] if _QUOTE.fullmatch(said) else said) if label["user"] and said else entry]
    observed = [clause for clause in _clauses(entry) if _is_about_the_agent(_step(clause).instruction)]
    spoken = [clause for clause in _clauses(entry) if clause not in observed]
    if spoken[1:] and _MAY_OBSERVE.match(spoken[1]) and _QUOTE.search(" ".join(spoken)):
        # Kept apart, so that the user's line stays word for word, and a line quoted for the agent is not put into it.
        return [_step(spoken[0]), _step(" ".join(spoken[1:])), *observed]
    return [*(_steps(" ".join(spoken) if observed else entry) if spoken else ()), *observed]


def _is_about_the_agent(clause: str) -> bool:
    """True only where that is plain. Any other text goes to the model, since a step that is dropped tests nothing."""
    masked = _without_quotations(clause)
    found = _ABOUT_THE_AGENT.match(masked)
    return found is not None and not _SECOND_CLAUSE.search(masked, found.end())


def _entries(text: str) -> tuple[list[str], list[str]]:
    """The lines outside the steps, and the steps: numbered lines, or the lines of a written-out dialogue."""
    lines = [line for line in text.replace("**", "").split("\n") if line.strip()]
    labels = [label for line in lines if (label := _LABEL.match(line.strip()))]
    numbered = any(map(_NUMBER.match, lines))
    # Bullets are steps if the first one is a line to say. Otherwise they are facts about the customer.
    first = next((line[bullet.end() :] for line in lines if (bullet := _BULLET.match(line))), "")
    marker = _BULLET if not numbered and re.match(_ACTION, first, re.I) and _speech(first).line else _NUMBER
    dialogue = not numbered and len(labels) > 1 and any(label["user"] for label in labels)
    background: list[str] = []
    entries: list[str] = []
    in_step = False
    for line in lines:
        number = marker.match(line)
        words = line[number.end() if number else 0 :].strip()
        if number or (dialogue and _LABEL.match(words)):
            entries.append(words)
            in_step = True
        elif in_step and (line[0].isspace() or not words[0].isupper() or entries[-1].endswith((":", ","))):
            glue = "" if entries[-1].endswith((":", ".")) else ";"
            entries[-1] += f"{glue} {words[2:]}" if _BULLET.match(words) else f" {words}"
        else:
            background.append(words)
            in_step = False
    return background, [entry for entry in entries if entry]


def _without_quotations(text: str) -> str:
    """Replaces each quotation with NULs, so that its words are not read as instructions."""
    return _QUOTE.sub(lambda found: "\0" * len(found[0]), text)


def _steps(text: str) -> list[ScriptStep]:
    """`Say "a", then say "b"` is two messages."""
    steps = [_step(clause) for clause in _clauses(text, _THEN)]
    return steps if all(step.line and not step.optional for step in steps) else [_step(text)]


def _clauses(text: str, between: re.Pattern[str] = _CLAUSES) -> list[str]:
    cuts = [0, *(edge for found in between.finditer(_without_quotations(text)) for edge in found.span()), len(text)]
    return [clause for start, end in zip(cuts[::2], cuts[1::2], strict=True) if (clause := text[start:end].strip())]


def _step(text: str) -> ScriptStep:
    masked = _without_quotations(text)
    branches = re.search(r"\b(?:otherwise|else)\b|[.;] if\b", masked, re.I)
    for pattern in () if branches else _CONDITIONS:
        if found := pattern.fullmatch(masked):
            condition = text[slice(*found.span("condition"))]
            action = _speech(text[slice(*found.span("action"))])
            return replace(action, condition=condition, optional=found["word"].lower() == "if")
    return _speech(text)


def _speech(text: str) -> ScriptStep:
    masked = _without_quotations(text.rstrip(";"))
    if found := _VERBATIM.fullmatch(masked):
        return ScriptStep(text, text[found.start("quote") + 1 : found.end("quote") - 1])
    return ScriptStep(
        text, phrases=() if _NOT_VERBATIM.search(masked) else tuple(quote[1:-1] for quote in _QUOTE.findall(text))
    )
