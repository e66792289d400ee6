"""Tells what a model's server objects to when it refuses a request as invalid."""

import re
from collections.abc import Iterable

from gate.llm.dialects import REASONING_KEYS
from gate.net.statuses import HttpError

_ABOUT_SHAPE = re.compile(r"response_format|schema|json_object|text\.format|json mode|structured output", re.I)
_ABOUT_LENGTH = re.compile(
    r"context[ _](length|window|size)|too many tokens|token limit|maximum number of tokens"
    r"|(prompt|input|request|messages?|conversation|payload|entity)[ _](is |are |was )?too[ _](long|large)",
    re.I,
)
_UNWANTED = re.compile(r"unsupported|unknown|unrecogni[sz]ed|not (permitted|allowed|supported)")
_CAP_TOO_HIGH = re.compile(
    r"max_?(completion_?|output_?|new_)?tokens\W{0,4}"
    r"(is too (large|high|big)|\d+ >|(value )?(must|should) be (less|at most|between|<)"
    r"|value of \d+|exceeds|value\W+the valid)",
    re.I,
)


def is_cap_too_high(error: HttpError) -> bool:
    """Whether `max_tokens` is more than the model can write. Such a message often names the context's length too."""
    return bool(_CAP_TOO_HIGH.search(error.detail))


def is_prompt_too_long(error: HttpError) -> bool:
    return error.status == 413 or bool(_ABOUT_LENGTH.search(error.detail))


def rejected_parameters(error: HttpError, sent: Iterable[str]) -> list[str]:
    """Those of the optional parameters that the error is about."""
    said, about_shape = error.detail.lower(), _ABOUT_SHAPE.search(error.detail)
    if not _UNWANTED.search(said):  # a server also names a model's reasoning when it wants more of it back
        sent = (name for name in sent if name not in REASONING_KEYS)
    return [name for name in sent if name in said or (about_shape and name.startswith("json"))]
