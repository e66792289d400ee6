"""Points paths at the copy of the base commit, so that the baseline never reads the draft's files."""

import os
import re
from collections.abc import Collection, Iterable
from pathlib import Path


def redirect_paths(text: str, root: Path, copy: Path, changed: Collection[str], *, also_new: bool = True) -> str:
    """Point the absolute paths in `text` at the copy.

    A path to something that git ignores stays as it is, since the copy does not have it. So does one that exists on
    neither side, unless `also_new` is set.
    """

    def redirect(found: re.Match[str]) -> str:
        inside = (found[1] or "").strip("/")
        in_git = os.path.lexists(copy / inside) or inside in changed
        return f"{copy}{found[1] or ''}" if in_git or (also_new and not (root / inside).exists()) else found[0]

    return re.sub(rf"(?<![\w./-]){re.escape(str(root))}(/[^\s'\":;]*)?(?![\w.-])", redirect, text)


def redirect_in_files(paths: Iterable[str], root: Path, copy: Path, changed: Collection[str]) -> None:
    """Do the same inside these files of the copy."""
    for file in (copy / path for path in paths):
        if file.is_file() and not file.is_symlink():
            text = os.fsdecode(file.read_bytes())
            if (moved := redirect_paths(text, root, copy, changed)) != text:
                file.write_bytes(os.fsencode(moved))
