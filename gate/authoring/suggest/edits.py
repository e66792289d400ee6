"""A prompt file, a model's edits of it, and the patch that `git apply` takes. The file itself is never written."""

import difflib
import json
import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from gate.config.text_file import read_bytes
from gate.core.errors import refuse
from gate.core.text import MASK, one_line, visible

_PLACEHOLDER = re.compile(r"\{\{\s*[^{}\s]+\s*\}\}")
_LINES = re.compile(r"[^\n]*\n|[^\n]+")  # as git counts them; splitlines() also breaks at a form feed
_MOST_EDITS = 5


@dataclass(frozen=True, slots=True)
class Prompt:
    path: Path
    exact: str  # with its byte-order mark and line ends, which a patch has to match

    @classmethod
    def read(cls, path: Path) -> "Prompt":
        shown = os.path.relpath(path)
        try:
            exact = read_bytes(path, shown).decode()
        except UnicodeDecodeError:
            exact = "\0"
        if "\0" in exact:
            raise refuse("is not UTF-8, so no diff of it would apply", "save it as UTF-8", shown)
        return cls(path.resolve(), exact)

    @property
    def text(self) -> str:
        return self.exact.lstrip("\ufeff").replace("\r\n", "\n")

    def edited(self, edits: Any) -> str:
        """Raises ValueError, worded for the model, where the edits cannot be made."""
        if not isinstance(edits, list) or len(edits) > _MOST_EDITS:
            raise ValueError(f'"edits" must be a list of at most {_MOST_EDITS}')
        text = self.exact
        for edit in edits:
            if not isinstance(edit, dict) or not all(isinstance(edit.get(key), str) for key in ("old", "new")):
                raise ValueError('each edit needs the texts "old" and "new"')
            text = self._apply(text, *(edit[key].replace("\r\n", "\n") for key in ("old", "new")))
        if edits and text.split() == self.exact.split():
            raise ValueError("the edits change nothing")
        if lost := set(_PLACEHOLDER.findall(self.exact)) - set(_PLACEHOLDER.findall(text)):
            raise ValueError(f"the prompt must keep {min(lost)}")
        return text

    def _apply(self, text: str, old: str, new: str) -> str:
        end = "\r\n" if "\r\n" in self.exact else "\n"
        if visible(new) != new or "##[" in new or (MASK in new and MASK not in self.exact):
            raise ValueError(f'"new" must be plain text, without control characters or {MASK}')
        if not old.strip():
            gap = end if text.strip("\ufeff") and not text.endswith("\n") else ""
            return text + gap + (new.strip("\n") + "\n").replace("\n", end)
        found = list(re.finditer("\r?\n".join(map(re.escape, old.split("\n"))), text))
        if not found:  # models reflow what they quote
            found, new = list(re.finditer(r"\s+".join(map(re.escape, old.split())), text)), new.strip()
        if len(found) != 1:
            fault = f"stands {len(found)} times in the prompt; quote more of it" if found else "is not in the prompt"
            raise ValueError(f'"{one_line(old, 80)}" {fault}')
        return text[: found[0].start()] + new.replace("\n", end) + text[found[0].end() :]

    def patch(self, edited: str, root: Path, context: int = 3) -> str:
        """The edit as a unified diff, with the file's path relative to `root`."""
        path = Path(os.path.relpath(self.path, root)).as_posix()
        old, new = (_spelt(f"{side}/{path}") for side in "ab")
        tab = "\t" if " " in path else ""
        hunks = list(difflib.unified_diff(_LINES.findall(self.exact), _LINES.findall(edited), n=context))[2:]
        lines = (line if line.endswith("\n") else f"{line}\n\\ No newline at end of file\n" for line in hunks)
        return f"diff --git {old} {new}\n--- {old}{tab}\n+++ {new}{tab}\n{''.join(lines)}"


def _spelt(path: str) -> str:
    quoted = json.dumps(path, ensure_ascii=False)
    return path if quoted[1:-1] == path else quoted
