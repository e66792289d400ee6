"""Text pasted from a chat, a web page or a program, as the YAML that it stands for. Every line keeps its number."""

import json
import re

_DECLARATION = re.compile(r"\s*(export\s+default|(export\s+)?(const|let|var)\s+\w+[^=\n]*=)\s*(?=\[)")
_STARTS_AS_CODE = re.compile(r"\s*(\[|\{|//|/\*)")
_TEXT_OR_COMMENT = re.compile(
    r""""(?:[^"\\\n]|\\.)*+"?|'(?:[^'\\\n]|\\.)*+'?"""
    r"""|(?<![^\s,\[\]{}"'])(?:(?P<comment>//.*|/\*(?s:.*?)(?:\*/|\Z))|`(?P<ticked>[^`\\\n]*+)`(?= *[,\]}\n]))"""
)
_BETWEEN_LINES = re.compile(r"\}(?=[ \t]*+\n\s*+\{)")
_HARD = "\u00a0\u2007\u202f"
_TO_SPACES = str.maketrans(_HARD, " " * len(_HARD))
_LAYOUT = re.compile(rf"""([ {_HARD}]*+(?:-[ {_HARD}]++)*+)(?:["']?[\w.-]++["']?:[ {_HARD}]++)?""")
_OPENS_BLOCK = re.compile(r"[:-] +[|>][-+0-9]{0,2}\s*(#.*)?$")


def unfenced(text: str) -> str:
    """A file pasted from a chat still has its Markdown fence."""
    if text.startswith("```") and "\n" in text and text.rstrip().endswith("\n```"):
        return text[text.index("\n") :].rstrip().removesuffix("```")
    return text


def as_yaml(text: str) -> str:
    """JSON without its comments, JSON Lines as one array, and a JavaScript array without its declaration."""
    text = _with_plain_spaces(text)
    if not (_STARTS_AS_CODE.match(text) or _DECLARATION.match(text)):
        return text
    if "//" in text or "/*" in text or "`" in text:
        text = _TEXT_OR_COMMENT.sub(_plain_token, text)
    if declared := _DECLARATION.match(text):
        text = _blank(declared[0]) + text[declared.end() :]
    text = text.rstrip().removesuffix(";").removesuffix(" as const")
    first = text.lstrip().partition("\n")[0].rstrip()
    if first.startswith("{"):
        joined, seams = _BETWEEN_LINES.subn("},", text)
        if seams or (first.endswith("},") and first.count("{") == first.count("}")):
            return f"[{joined}]"
    return text


def _with_plain_spaces(text: str) -> str:
    """No-break spaces in the indentation, or after a dash or a key, as ordinary ones. Those inside a text stay."""
    if not any(space in text for space in _HARD):
        return text
    lines = []
    block: int | None = None  # the column of the key whose `|` or `>` text we are in
    for line in text.split("\n"):
        layout = _LAYOUT.match(line)
        assert layout
        indent = len(line) - len(line.lstrip(f" {_HARD}"))
        if block is not None and (indent > block or not line.strip()):
            end = 0 if line.startswith(" " * (block + 1)) else indent
            lines.append(line[:end].translate(_TO_SPACES) + line[end:])
            continue
        lines.append(layout[0].translate(_TO_SPACES) + line[layout.end() :])
        keyed = layout.end() > layout.end(1)
        block = (layout.end(1) if keyed else indent) if _OPENS_BLOCK.search(lines[-1]) else None
    return "\n".join(lines)


def _plain_token(found: re.Match[str]) -> str:
    if found["comment"]:
        return _blank(found[0])
    before = found.string[max(0, found.start() - 200) : found.start()].rstrip()
    if found["ticked"] is None or not before.endswith(("[", ",", ":")):
        return found[0]
    return json.dumps(found["ticked"], ensure_ascii=False)


def _blank(text: str) -> str:
    return re.sub(".", " ", text)
