"""Finds a stored run from what a user typed: a path, an id, `latest` or `previous`."""

import os
from dataclasses import dataclass
from pathlib import Path

from gate.core.errors import InputError, refuse
from gate.core.run import RUN_FILES
from gate.core.text import count
from gate.store.runs import load_stored, runs_folder, stored_folders

NO_RUNS = "make one with `gate run`"
_FROM_THE_END = {"latest": 1, "last": 1, "previous": 2}


def find_run(word: str, home: Path) -> Path:
    """The folder that a word names: a path, an id or a unique part of one, `latest` or `previous`."""
    path = Path(word)
    for folder in (path.parent if path.name in RUN_FILES else path, runs_folder(home) / word):
        if word and any(os.path.isfile(folder / name) for name in ("run.json", "plan.json")):
            return folder.resolve()
    folders = stored_folders(home)
    if word in _FROM_THE_END:
        if len(folders) < _FROM_THE_END[word]:
            raise refuse(f"there is no {word} run", NO_RUNS)
        return folders[-_FROM_THE_END[word]]
    found = [folder for folder in folders if word and word in _id_of(folder)]
    if len(found) == 1:
        return found[0]
    if found:
        raise refuse(f'"{word}" is part of the id of {count(len(found), "run")}', "give more of it")
    raise refuse(f'there is no run "{word}"', "name an id from `gate runs`, or a folder that `gate run` wrote")


def _id_of(folder: Path) -> str:
    try:
        return load_stored(_Named, folder / "run.json").id
    except InputError:
        return ""


@dataclass(slots=True)
class _Named:
    id: str
