"""Applies Excel's number formats, so that a number reads as its cell shows it, in English."""

import datetime
import operator
import re
from decimal import ROUND_HALF_UP, Context, Decimal
from fractions import Fraction
from functools import lru_cache

from gate.cases.formats.sheets.table import LocalDate, UnreadableCell

SYSTEM_FORMAT = "[$-F800]"  # Excel's own mark for a format that follows the reader's system
BUILT_IN = {
    0: "General",
    1: "0",
    2: "0.00",
    3: "#,##0",
    4: "#,##0.00",
    **dict.fromkeys((5, 6, 42), "$#,##0;($#,##0)"),
    **dict.fromkeys((7, 8, 44), "$#,##0.00;($#,##0.00)"),
    9: "0%",
    10: "0.00%",
    11: "0.00E+00",
    12: "# ?/?",
    13: "# ??/??",
    14: f"{SYSTEM_FORMAT}m/d/yyyy",
    15: "d-mmm-yy",
    16: "d-mmm",
    17: "mmm-yy",
    18: "h:mm AM/PM",
    19: "h:mm:ss AM/PM",
    20: "h:mm",
    21: "h:mm:ss",
    22: f"{SYSTEM_FORMAT}m/d/yyyy h:mm",
    **dict.fromkeys((37, 38, 41), "#,##0;(#,##0)"),
    **dict.fromkeys((39, 40, 43), "#,##0.00;(#,##0.00)"),
    45: "mm:ss",
    46: "[h]:mm:ss",
    47: "mm:ss.0",
    49: "@",
}
_LONGEST_FORMAT = 255
_TOKEN = re.compile(r'"[^"]*"|[\\_*].|\[[^]]*]|general|am/pm|a/p|e[+-]|y+|m+|d+|h+|s+(?:\.0+)?|.', re.I | re.S)
_TIME = re.compile(r"y+|m+|d+|h+|s+(\.0+)?|am/pm|a/p|\[(h+|m+|s+)]", re.I)
_SYSTEM = re.compile(r"\[\$-(F[48]00|x-sys)", re.I)
_OTHER_LANGUAGE = re.compile(r"\[\$-(?!en\b|[0-9A-F]*09[],]|0+])", re.I)
_CONDITION = re.compile(r"\[(<=|>=|<>|<|>|=)(.+)]")
_COMPARE = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge, "=": operator.eq}
_DATES = ("m/d/yyyy", "mm/dd/yyyy", "yyyy-mm-dd", "dd.mm.yyyy", "d.m.yyyy")
_DATES_IN_WORDS = ("mmmm d, yyyy", "mmm d, yyyy", "d mmmm yyyy", "d mmm yyyy")
_DAY_FIRST = ("d/m/yyyy", "dd/mm/yyyy")
_DIGITS = frozenset("0#?")
_EXACT = Context(prec=700, rounding=ROUND_HALF_UP)
_AS_TEXT = "type it as text, with a ' before it"


def format_number(stored: str, code: str, from_1904: bool) -> str:
    try:
        number = Decimal(f"{float(stored):.15g}")  # Excel shows 15 digits, which hides the noise of binary fractions
        if re.fullmatch(r"[0-9]{16,30}", stored):  # a card number that a program wrote, with all its digits
            number = Decimal(stored)
        if not number.is_finite() or len(code) > _LONGEST_FORMAT:
            raise ValueError(stored)
        if _SYSTEM.search(code):
            return _local_date(number, code, from_1904)
        sections = _sections(code)
        index = _section_for(number, sections)
        tokens = sections[index]
        if any(_TIME.fullmatch(token) for token in tokens):
            if _OTHER_LANGUAGE.search(code) and any(token[:3].lower() in ("mmm", "ddd") for token in tokens):
                return UnreadableCell.of("names a month or day in a language other than English", _AS_TEXT)
            return _format_date(number, tokens, from_1904).strip()
        return (("-" if number < 0 and index == 0 else "") + _format_amount(abs(number), tokens)).strip()
    except (ValueError, ArithmeticError):
        return UnreadableCell.of(f"is a number in a format that gate cannot show ({code[:40]})", _AS_TEXT)


def date_serial(stamp: str, from_1904: bool) -> str:
    """Converts an ISO date, as a strict workbook stores it, to Excel's count of days."""
    start = _day_zero(from_1904)
    try:
        moment = datetime.datetime.fromisoformat(stamp if "-" in stamp else f"{start.date()}T{stamp.lstrip('T')}")
    except ValueError:
        return "nan"
    return str((moment.replace(tzinfo=None) - start) / datetime.timedelta(days=1))


@lru_cache(maxsize=256)
def _sections(code: str) -> list[list[str]]:
    sections: list[list[str]] = [[]]
    for token in _TOKEN.findall(code or "General"):
        if token == ";":
            sections.append([])
        else:
            sections[-1].append(token)
    return sections


def _section_for(number: Decimal, sections: list[list[str]]) -> int:
    conditions = [next(filter(None, map(_CONDITION.fullmatch, tokens)), None) for tokens in sections]
    if not any(conditions):
        return 1 if number < 0 and len(sections) > 1 else 2 if number == 0 and len(sections) > 2 else 0
    for index, found in enumerate(conditions):
        if number >= 0 and (not found or _COMPARE.get(found[1], operator.ne)(number, Decimal(found[2]))):
            return index
    raise ValueError("no section is for this number")


def _local_date(days: Decimal, code: str, from_1904: bool) -> LocalDate:
    """Lists the ways to write a date. Day-first forms are left out if they could be read as another date."""

    def formatted(other: str) -> str:
        return _format_date(days, _sections(other)[0], from_1904).strip()

    signs = {token[0].lower() for token in _sections(code)[0] if _TIME.fullmatch(token)}
    dates = (*_DATES, *_DATES_IN_WORDS, *(_DAY_FIRST if int(formatted("d")) > 12 else ()))
    times = ("h:mm", "hh:mm", "h:mm AM/PM")
    if "d" not in signs and "h" in signs:
        codes = ["h:mm:ss AM/PM", *(times if formatted("s") == "0" else ("h:mm:ss",))]
    elif "h" in signs:
        codes = [*(f"{date} {time}" for date in dates for time in times), 'yyyy-mm-dd"T"hh:mm']
    else:
        codes = [*(["dddd, mmmm d, yyyy"] if "dddd" in code else []), *dates]
    return LocalDate.of([formatted(other) for other in codes])


def _literal(token: str) -> str:
    if token[0] == "[":
        return token[2:-1].partition("-")[0] if token.startswith("[$") else ""  # a currency, or else a colour
    return {'"': token[1:-1], "\\": token[1:], "_": "", "*": ""}.get(token[0], token)


def _format_amount(number: Decimal, tokens: list[str]) -> str:
    places = [index for index, token in enumerate(tokens) if token in _DIGITS]
    if not places:
        return "".join(f"{number:f}" if token.lower() in ("general", "@") else _literal(token) for token in tokens)
    first, last = places[0] - (tokens[places[0] - 1 : places[0]] == ["."]), places[-1] + 1
    while tokens[last : last + 1] == [","]:  # each comma after the digits counts in thousands
        number, last = number / 1000, last + 1
    body = tokens[first : places[-1] + 1]
    if "/" in body or ("?" in body and "/" in tokens):
        return _fraction(number, "".join(tokens))
    number = number.scaleb(2 * tokens.count("%"))
    exponent = ""
    if mark := next((token for token in body if token.lower() in ("e+", "e-")), None):
        body, width = body[: body.index(mark)], len(body) - body.index(mark) - 1
        precision = max(1, sum(token in _DIGITS for token in body))
        power = Context(prec=precision, rounding=ROUND_HALF_UP).plus(number).adjusted()
        number = number.scaleb(-power)
        exponent = f"{mark[0]}{'-' if power < 0 else mark[1].strip('-')}{abs(power):0{width}}"
    return "".join([*map(_literal, tokens[:first]), _digits(number, body), exponent, *map(_literal, tokens[last:])])


def _fraction(number: Decimal, code: str) -> str:
    if not (found := re.fullmatch(r"(#\\? )?[?#]+/([?#]{1,3})", code)):
        raise ValueError(code)
    nearest = Fraction(number).limit_denominator(10 ** len(found[2]) - 1)
    whole, part = divmod(nearest, 1) if found[1] else (0, nearest)
    return " ".join(str(piece) for piece in (whole, part) if piece) or "0"


def _digits(number: Decimal, body: list[str]) -> str:
    point = body.index(".") if "." in body else len(body)
    before, after = body[:point], [token for token in body[point:] if token in _DIGITS]
    whole, _, part = f"{number.quantize(Decimal(1).scaleb(-len(after)), context=_EXACT):f}".partition(".")
    whole = whole.lstrip("0").rjust(before.count("0"), "0")
    if "," in before:
        whole = re.sub(r"(?<=\d)(?=(\d{3})+$)", ",", whole)
    elif not _DIGITS.issuperset(before):  # signs between the digits, as in a telephone number
        left, pieces = list(whole), []
        for token in reversed(before):
            pieces.append(_literal(token) if token not in _DIGITS else left.pop() if left else "")
        whole = "".join(left + pieces[::-1])
    return whole + ("." + part.rstrip("0").ljust(after.count("0"), "0") if "." in body else "")


def _day_zero(from_1904: bool) -> datetime.datetime:
    return datetime.datetime(1904, 1, 1) if from_1904 else datetime.datetime(1899, 12, 30)


def _format_date(days: Decimal, tokens: list[str], from_1904: bool) -> str:
    if days < 0:
        raise ValueError("before the calendar starts")
    parts = [(index, token.lower()) for index, token in enumerate(tokens) if _TIME.fullmatch(token)]
    decimals = min(3, max(len(part.partition(".")[2]) for _, part in parts))
    seconds = (days * 86400).quantize(Decimal(1).scaleb(-decimals), context=_EXACT)
    leap = not from_1904 and days < 60  # Excel counts a 29 February 1900
    at = _day_zero(from_1904) + datetime.timedelta(days=leap, milliseconds=int(seconds * 1000))
    twelve = any("/" in part for _, part in parts)
    pieces = [_literal(token) for token in tokens]
    kinds = ["", *(part.lstrip("[")[0] for _, part in parts), ""]
    for order, (index, part) in enumerate(parts):
        width = len(part.strip("[]").partition(".")[0])
        if part[0] == "[":
            pieces[index] = f"{int(seconds) // {'h': 3600, 'm': 60, 's': 1}[part[1]]:0{width}}"
        elif part[0] == "a":
            pieces[index] = tokens[index].split("/")[at.hour >= 12]
        elif part[0] == "y":
            pieces[index] = f"{at.year}" if width > 2 else f"{at:%y}"
        elif part[0] in "md" and width > 2:
            pieces[index] = at.strftime("%B" if part[0] == "m" else "%A")[: {3: 3, 5: 1}.get(width)]
        else:
            minutes = kinds[order] == "h" or kinds[order + 2] == "s"
            hour = (at.hour % 12 or 12) if twelve else at.hour
            value = {"d": at.day, "h": hour, "s": at.second, "m": at.minute if minutes else at.month}[part[0]]
            pieces[index] = f"{value:0{min(width, 2)}}" + (f".{at:%f}"[: decimals + 1] if "." in part else "")
    return "".join(pieces)
