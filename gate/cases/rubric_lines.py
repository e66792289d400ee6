"""Splits a rubric into one item a line, also if it is a Markdown table or YAML's `>` has joined its lines."""

import re
from collections.abc import Iterator

_TABLE_RULE = re.compile(r"\|?[ :]*-{2,}[ :]*(?:\|[ :]*-+[ :]*)+\|?")
_WEIGHT_CELL = re.compile(r"(\d+(?:[.,]\d+)?) ?(%?)")
_WEIGHT_TITLE = re.compile(r"weight|points|%|percent|share", re.I)
_NUMBERED = re.compile(r"(?<!\S)(\d{1,3})[.)] (?=\S)")
_AFTER_WEIGHT = re.compile(r"\((\d{1,3}(?:\.\d+)?) ?%\)[,;.]?")
_CRITICAL_LIST = re.compile(r"(?<!\S)(critical failures?:) (?=[-*•] |1[.)] )", re.I)


def item_lines(text: str) -> Iterator[tuple[int, str]]:
    """Yields each item with its line number in `text`."""
    lines = text.replace("**", "").expandtabs(4).split("\n")
    titles: list[str] = []
    for number, (line, below) in enumerate(zip(lines, [*lines[1:], ""], strict=True), 1):
        if "|" not in line:
            titles = []
        if "|" in line and _TABLE_RULE.fullmatch(below.strip()):
            titles = _cells(line)
        elif titles:
            yield number, _row(titles, _cells(line))
        else:
            yield from ((number, piece) for piece in _unfold(line))


def _cells(line: str) -> list[str]:
    return [cell.strip() for cell in line.strip().strip("|").split("|")]


def _row(titles: list[str], cells: list[str]) -> str:
    words, weight = [], ""
    for index, cell in enumerate(cells):
        amount = _WEIGHT_CELL.fullmatch(cell)
        if amount and (amount[2] or _WEIGHT_TITLE.search("".join(titles[index : index + 1]))):
            weight = f" ({cell})" if amount[2] else f" (weight {cell.replace(',', '.')})"
        elif cell and not (amount and index == 0):
            words.append(cell)
    return "" if [word.lower() for word in words] == ["total"] else f"- {': '.join(words)}{weight}"


def _unfold(line: str) -> list[str]:
    if heading := _CRITICAL_LIST.search(line):
        before, failures = line[: heading.start()], line[heading.end() :]
        listed = _split(failures) if failures[0] == "1" else re.split(rf" (?={re.escape(failures[:2])})", failures)
        return [*_split(before), heading[1], *listed]
    return _split(line)


def _split(line: str) -> list[str]:
    """Splits a line before consecutive numbers (1., 2., 3.), or else after weights that total 100."""
    cuts: list[int] = []
    for found in _NUMBERED.finditer(line):
        if int(found[1]) == len(cuts) + 1 and (cuts or line[: found.start()].strip()[-1:] in ("", ":")):
            cuts.append(found.start())
    if len(cuts) < 2:
        weights = list(_AFTER_WEIGHT.finditer(line))
        whole = len(weights) > 1 and abs(sum(float(found[1]) for found in weights) - 100) <= 1
        cuts = [found.end() for found in weights[:-1]] if whole and not line[weights[-1].end() :].strip() else []
    if not cuts:
        return [line]
    indent = line[: len(line) - len(line.lstrip())]
    pieces = (line[start:end].strip().rstrip(",;") for start, end in zip([0, *cuts], [*cuts, len(line)], strict=True))
    return [indent + piece for piece in pieces if piece]
