"""Pull requests in which every party misbehaves."""

import pytest

from tests.support.awkward import Repository, awkward_pull_request
from tests.support.faults import NAMES, PassingShowers, Weather, pull_request
from tests.support.packages import contents


@pytest.mark.parametrize(("seed", "broken"), [(0, "turns"), (5, "judged"), (6, "simulated"), (7, None), (9, None)])
def test_faults_never_hide_a_broken_case_or_blame_a_sound_agent(tmp_path, seed, broken):
    """A few runs of `make faults`. Faults may go on for ever here, so "could not tell" is a fair answer too."""
    with Weather(seed, hang_seconds=3) as weather:
        workspace, env = pull_request(tmp_path, weather, broken)
        result = workspace.run(env=env)
    assert weather.injected
    assert result.code in ((1, 3) if broken else (0, 3)), result
    assert "crashed" not in result.stderr
    assert result.run["verdict"] == {0: "pass", 1: "block", 3: "error"}[result.code]


@pytest.mark.parametrize(
    ("repository", "code"),
    [
        (Repository("streaming server", "library", "uv", "version", ".env.local"), 1),
        (Repository("noisy command", "submodule", "uv", "library", "borrowed index"), 1),
        (Repository("generator", "file", "pip", "version", "forgotten index"), 3),
    ],
    ids=str,
)
def test_an_awkward_repository_never_hides_a_broken_case(tmp_path, repository, code):
    with Weather(0, hang_seconds=0) as weather:
        weather.rate = 0
        workspace, env, users_folders = awkward_pull_request(tmp_path, weather, repository, "turns", timeout=60)
        before = contents(*users_folders)
        result = workspace.run(env=env)
    assert result.code == code, result
    assert (result.cases["turns"]["change"] == "regressed") == (code == 1)
    assert contents(*users_folders) == before


@pytest.mark.parametrize(("seed", "broken"), [(0, "turns"), (1, "judged"), (2, "simulated"), (3, None), (4, None)])
def test_faults_that_a_fresh_start_cures_leave_the_verdict_as_it_would_be(tmp_path, seed, broken):
    """The timeout is long, so that a busy machine adds no faults of its own."""
    with PassingShowers(seed, hang_seconds=1) as weather:
        workspace, env = pull_request(tmp_path, weather, broken, timeout=60)
        result = workspace.run(env=env)
    assert result.code == (1 if broken else 0), result
    changes = {name: case["change"] for name, case in result.cases.items()}
    assert changes == {name: "regressed" if name == broken else "unchanged" for name in NAMES}
    started_afresh = {trial["case_id"] for trial in result.trials if trial["retried"]}
    assert started_afresh == {case["id"] for case in result.run["cases"]}
