"""The other tests of this folder mean something only if they meet the pinned libraries."""

import json
import re
import subprocess
from pathlib import Path

HERE = Path(__file__).parent


def test_python_has_the_pinned_libraries_and_not_gate(frameworks_python):
    pins = dict(re.findall(r"^([\w-]+)\S*?==(\S+)", (HERE / "requirements.txt").read_text(), re.M))
    code = "import importlib.metadata as m, json; print(json.dumps({d.name: d.version for d in m.distributions()}))"
    installed = json.loads(subprocess.check_output([frameworks_python, "-I", "-c", code]))
    assert pins.items() <= {name.replace("_", "-"): version for name, version in installed.items()}.items()
    assert "agent-gate" not in installed


def test_node_has_the_pinned_libraries(node_modules):
    pins = json.loads((HERE / "package.json").read_text())["dependencies"]
    assert {name: json.loads((node_modules / name / "package.json").read_text())["version"] for name in pins} == pins
