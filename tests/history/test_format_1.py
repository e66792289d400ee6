"""A history of format 1 must open in every later release. The fixture is never edited.

It comes from `gate history update --repeat 1` at two commits of `project`, with a scripted model that repeats its
system prompt.
"""

import json
import shutil

from gate.core import codec
from gate.store.history import HistoryFolder
from tests.support.project import ROOT
from tests.support.stored import holds

STORED = ROOT / "tests" / "fixtures" / "history-1"


def test_it_opens_whole():
    folder = HistoryFolder(STORED / "history", "gate.yaml", None)
    outcomes, recordings = folder.read(), []
    for line in (folder.path / "outcomes.jsonl").read_text().splitlines()[1:]:
        written = json.loads(line)
        del written["crc32"]
        case = outcomes.get(written["id"])
        assert holds(json.loads(codec.dump(case)), written)
        recordings += [recording.file for recording in case.recordings]
    assert (outcomes.damaged, len(recordings)) == (False, 4)
    for name in recordings:
        written = json.loads((folder.path / "recordings" / name).read_text())
        assert holds(json.loads(codec.dump(folder.read_recording(name))), written)


def test_a_refactor_is_still_replayed_from_it(main):
    """The run has no key, so it sends nothing to the address at which the model once was."""
    shutil.copytree(STORED / "project", main.project.path, dirs_exist_ok=True)
    main.project.commit({".gitignore": ".gate"})
    shutil.copytree(STORED / "history", main.folder)
    assert main.tallies() == {"refund": (0, 2), "hours": (2, 2)}
    [call] = json.loads(next(main.folder.glob("*/recordings/*")).read_text())["recording"]
    result = main.gate({"notes.md": "x"}, env={"OPENAI_BASE_URL": call["upstream"]})
    assert (result.code, [case["same_as_main"] for case in result.run["cases"]]) == (0, [True, True]), result
