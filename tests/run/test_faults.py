"""A few runs of `make faults`."""

import pytest

from tests.support.faults import Weather, pull_request


@pytest.mark.parametrize(("seed", "broken"), [(0, "turns"), (5, "judged"), (6, "simulated"), (7, None), (9, None)])
def test_faults_never_hide_a_broken_case_or_blame_a_sound_agent(tmp_path, seed, broken):
    with Weather(seed, hang_seconds=3) as weather:
        workspace, env = pull_request(tmp_path, weather, broken)
        result = workspace.run(env=env)
    assert weather.injected
    assert result.code in ((1, 3) if broken else (0, 3)), result
    assert "crashed" not in result.stderr
    assert result.run["verdict"] == {0: "pass", 1: "block", 3: "error"}[result.code]
