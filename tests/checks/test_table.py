"""What holds for every check in the table, and that a run imports only the checks that it uses."""

import pytest

from gate.checks.table import CHECKS, check_class
from gate.core.check import Check
from tests.support.bots import case, in_repo


@pytest.mark.parametrize("kind", CHECKS)
def test_a_class_is_listed_under_its_kind_and_can_run(kind):
    cls = check_class(kind)
    assert cls.kind == kind
    assert cls.shape is not None
    assert cls.run is not Check.run or cls.run_async is not Check.run_async


def test_a_run_without_rasa_or_watsonx_cases_does_not_import_their_checks(project):
    project.own_process = True
    project.write(in_repo(case("a"), {"a": "no"}))
    result = project.run(env={"PYTHONVERBOSE": "1"})
    assert result.code == 1, result
    assert "gate.checks.text" in result.stderr
    assert "gate.checks.rasa" not in result.stderr
    assert "gate.checks.watsonx" not in result.stderr
