"""Makes the copy of the base commit usable in place of the working tree."""

import os
import re
from collections.abc import Collection
from pathlib import Path

_INSTALLED = (".venv", "venv", "node_modules", ".env")


def redirect_paths(text: str, root: Path, copy: Path, changed: Collection[str]) -> str:
    """Point the absolute paths in `text` at the copy, so that the baseline never runs the draft's code.

    A path to something that git ignores stays as it is, since the copy does not have it.
    """

    def redirect(found: re.Match[str]) -> str:
        inside = (found[1] or "").strip("/")
        in_git = os.path.lexists(copy / inside) or inside in changed
        return f"{copy}{found[1] or ''}" if in_git or not (root / inside).exists() else found[0]

    return re.sub(rf"(?<![\w./-]){re.escape(str(root))}(/[^\s'\":;]*)?(?![\w.-])", redirect, text)


def link_installed(root: Path, copy: Path, config_folder: str) -> None:
    """Link the working tree's installed packages and .env into the copy, where it has none of its own."""
    for folder in {".", config_folder}:
        for name in _INSTALLED:
            original, link = root / folder / name, copy / folder / name
            if original.exists() and not link.exists():
                link.symlink_to(original)
