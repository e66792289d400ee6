"""Turns text pasted from a chat, a web page or a program into YAML. Every line keeps its number."""

import json
import re

_DECLARATION = re.compile(r"\s*(export\s+default|(export\s+)?(const|let|var)\s+\w+[^=\n]*=)\s*(?=\[)")
_STARTS_AS_CODE = re.compile(r"\s*(\[|\{|//|/\*)")
_TEXT_OR_COMMENT = re.compile(
    r""""(?:[^"\\\n]|\\.)*+"?|'(?:[^'\\\n]|\\.)*+'?"""
    r"""|(?<![^\s,\[\]{}"'])(?:(?P<comment>//.*|/\*(?s:.*?)(?:\*/|\Z))|`(?P<ticked>[^`\\\n]*+)`(?= *[,\]}\n]))"""
)
_HASH_LINE = re.compile(r"^[ \t]*+#.*", re.M)
_STARTS_AS_JSON_LINES = re.compile(r'(?:\s*+#.*+)*+\s*+\{".*\}[ \t]*$', re.M)
_BETWEEN_LINES = re.compile(r"\}(?=[ \t]*+\n\s*+\{)")
_NO_BREAK = "\u00a0\u2007\u202f"
_TO_SPACES = str.maketrans(_NO_BREAK, " " * len(_NO_BREAK))
_LAYOUT = re.compile(rf"""([ {_NO_BREAK}]*+(?:-[ {_NO_BREAK}]++)*+)(?:["']?[\w.-]++["']?:[ {_NO_BREAK}]++)?""")
_OPENS_BLOCK = re.compile(r"[:-] +[|>][-+0-9]{0,2}\s*(#.*)?$")


def unfenced(text: str) -> str:
    """Removes the Markdown fence around a file that was pasted from a chat."""
    if text.startswith("```") and "\n" in text and text.rstrip().endswith("\n```"):
        return text[text.index("\n") :].rstrip().removesuffix("```")
    return text


def as_yaml(text: str) -> str:
    """Removes comments from JSON, joins JSON Lines into one array, and drops a JavaScript array's declaration."""
    text = _with_plain_spaces(text)
    if "#" in text and _STARTS_AS_JSON_LINES.match(text):
        text = _HASH_LINE.sub("", text)
    if not (_STARTS_AS_CODE.match(text) or _DECLARATION.match(text)):
        return text
    if "//" in text or "/*" in text or "`" in text:
        text = _TEXT_OR_COMMENT.sub(_plain_token, text)
    if declared := _DECLARATION.match(text):
        text = _blank(declared[0]) + text[declared.end() :]
    text = text.rstrip().removesuffix(";").removesuffix(" as const")
    first = text.lstrip().partition("\n")[0].rstrip()
    if first.startswith("{"):
        joined, joins = _BETWEEN_LINES.subn("},", text)
        if joins or (first.endswith("},") and first.count("{") == first.count("}")):
            return f"[{joined}]"
    return text


def _with_plain_spaces(text: str) -> str:
    """Replaces no-break spaces in the indentation, or after a dash or a key. Those inside a text are kept."""
    if not any(space in text for space in _NO_BREAK):
        return text
    lines = []
    block: int | None = None  # the column of the key whose `|` or `>` text we are in
    for line in text.split("\n"):
        layout = _LAYOUT.match(line)
        assert layout
        indent = len(line) - len(line.lstrip(f" {_NO_BREAK}"))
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
