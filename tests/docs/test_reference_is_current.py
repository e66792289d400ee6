"""The reference has what the code has: its generated tables are fresh, and its lists leave nothing out."""

import re
from dataclasses import fields

import pytest

import gate
from gate.agents.registry import AGENT_TYPES
from gate.api import RunOptions
from gate.checks.table import CHECKS
from gate.config.proxy import ProxySettings
from gate.core.run import Rule, Run
from tests.docs.pages import MANUAL, ROOT, name_of
from tests.docs.tables import with_current_tables

AGENT_KEYS = {key for kind in AGENT_TYPES for key in AGENT_TYPES[kind].model_fields}


@pytest.mark.parametrize("page", [page for page in MANUAL if "<!-- table:" in page.read_text()], ids=name_of)
def test_the_generated_tables_are_current(page):
    assert page.read_text() == with_current_tables(page.read_text()), "run `make docs`"


@pytest.mark.parametrize(
    ("pages", "names"),
    [
        (["reference/cases", "reference/formats"], CHECKS),
        (["reference/agents"], AGENT_TYPES),
        (["reference/agents", "reference/mocks", "reference/config"], AGENT_KEYS),
        (["reference/mocks"], ProxySettings.model_fields.keys() - {"enabled"}),
        (["reference/run-files"], [field.name for field in fields(Run)]),
        (["reference/python-api"], [*RunOptions.__annotations__, *gate.__all__]),
        (["verdict"], list(Rule)),
    ],
)
def test_a_list_that_is_written_by_hand_is_complete(pages, names):
    text = "".join((ROOT / "docs" / f"{page}.md").read_text() for page in pages)
    in_code = " ".join(re.findall(r"```.*?```|`[^`]+`", text, re.DOTALL))
    assert set(names) <= set(re.findall(r"[\w-]+", in_code))
