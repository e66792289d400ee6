"""Parses the text of one cell: a list, hand-typed JSON, a count, or yes and no."""

import json
import re
import unicodedata
from typing import Any

from gate.config.yaml_tree import Plain, parse
from gate.core.errors import InputError, refuse
from gate.core.limits import MAX_DEPTH, MAX_NODES
from gate.core.text import one_line

_DOUBLE, _SINGLE = '"“”„‟«»＂', "'‘’‚"
_QUOTE_OR_ESCAPE = re.compile(rf"\\.|[{_DOUBLE}{_SINGLE}]", re.S)
_AFTER_TEXT = re.compile(rf"\s*+(?:[:}}\]]|,\s*+(?:[{_DOUBLE}{_SINGLE}{{}}\[\]]|\w++\s*+:))")
_LIST_OF_TEXTS = re.compile(rf"\[\s*[{_DOUBLE}{_SINGLE}\]]")
_WHOLE_NUMBER = re.compile(r"([0-9]{1,9}|[0-9]{1,3}(?:[,\s'][0-9]{3}){1,2})(?:[.,]00?)?(?:[eE]\+?0?([0-9]))?")
_YES, _NO = ("true", "yes", "y", "1", "x", "on"), ("false", "no", "n", "0", "off")


def loose_json(text: str, column: str) -> Any:
    """Parses JSON, also with curly or single quotes, bare keys and trailing commas. Numbers stay text until `typed`."""
    if text.count(",") > MAX_NODES:
        raise refuse(f'"{column}" passes the limit of {MAX_NODES:,} nodes', "split it up")
    try:
        try:
            value = _strict_json(text)
        except json.JSONDecodeError as error:
            try:
                value = parse(_straighten_quotes(text), "")
            except InputError:
                cause = f'"{column}" is not JSON ({error.msg.removesuffix(" at")} at character {error.pos + 1})'
                raise refuse(cause, "check its quotes, commas and brackets") from error
        _check_depth(value, MAX_DEPTH)
    except RecursionError:
        raise refuse(f'"{column}" is nested deeper than the limit of {MAX_DEPTH}', "flatten it") from None
    return value


def _strict_json(text: str) -> Any:
    def once(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        if len(mapping := dict(pairs)) < len(pairs):
            raise refuse("an object has the same key twice", "keep one")
        return mapping

    return json.loads(
        text, strict=False, object_pairs_hook=once, parse_int=Plain, parse_float=Plain, parse_constant=str
    )


def _check_depth(value: Any, depth: int) -> None:
    if isinstance(value, dict | list):
        if depth == 0:
            raise RecursionError
        for part in value.values() if isinstance(value, dict) else value:
            _check_depth(part, depth - 1)


def _straighten_quotes(text: str) -> str:
    """Put plain quotes around each text. Curly quotes and apostrophes inside one stay as typed."""
    pieces, at, opener = [], 0, ""
    for found in _QUOTE_OR_ESCAPE.finditer(text):
        sign, before = found[0], text[at : found.start()]
        at = found.end()
        if not opener:
            opener = sign if len(sign) == 1 else ""
            pieces += [re.sub(r"[^\S\n]", " ", before), '"' if opener else sign]
            continue
        pieces.append(before.replace("\n", "\\n"))
        alike = sign in (_DOUBLE if opener in _DOUBLE else _SINGLE)
        if sign == opener == '"' or (alike and _AFTER_TEXT.match(text, at)):
            opener = ""
            pieces.append('"')
        else:
            pieces.append({'"': '\\"', "\\'": "'"}.get(sign, sign))
    return "".join(pieces) + re.sub(r"\s", " ", text[at:])


def texts(value: Any, column: str) -> list[str]:
    """One text or a list of them."""
    items = value if isinstance(value, list) else [value]
    if not all(isinstance(item, str) and item.strip() for item in items):
        raise refuse(f'"{column}" must be text or a list of texts, none of them empty', "put quotes around each")
    return [str(item) for item in items]


def split(text: str, column: str, separator: str = r"\|\|") -> list[str]:
    """The texts of a cell such as `a || b` or `["a", "b"]`."""
    if _LIST_OF_TEXTS.match(text) and text.endswith("]"):
        return texts(loose_json(text, column), column)
    return [part.strip() for part in re.split(separator, text) if part.strip()]


def whole_number(text: str, column: str, least: int) -> int:
    found = _WHOLE_NUMBER.fullmatch(unicodedata.normalize("NFKC", text))
    if not found or (number := int(re.sub(r"\D", "", found[1]) + "0" * int(found[2] or 0))) < least:
        raise refuse(f'"{column}" cannot be "{one_line(text, 60)}"', f"give a whole number from {least}, in digits")
    return number


def flag(text: str, column: str) -> bool:
    if text.casefold() not in _YES + _NO:
        raise refuse(f'"{column}" cannot be "{one_line(text, 60)}"', "write yes or no")
    return text.casefold() in _YES
