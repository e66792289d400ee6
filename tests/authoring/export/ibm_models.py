"""Validates files with IBM's own TestCase model: `python ibm_models.py PACKAGE_FOLDER FILE...` prints the refusals."""

import json
import sys
import types
from pathlib import Path

folder, *files = sys.argv[1:]
sys.path.insert(0, folder)
# The model needs two small modules of agentops.utils, whose __init__ loads the whole evaluator: skip only that.
utils = sys.modules["agentops.utils"] = types.ModuleType("agentops.utils")
utils.__path__ = [str(Path(folder, "agentops", "utils"))]

from agentops.type import TestCase  # noqa: E402

cases, refusals = [], {}
for file in files:
    try:
        cases.append(TestCase.from_path(file))
    except ValueError as error:
        refusals[Path(file).name] = str(error)
TestCase.consistent_summary_version(cases)
print(json.dumps(refusals))
