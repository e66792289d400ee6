import subprocess
import sys

from gate.agents.registry import AGENT_TYPES
from tests.support.bots import case, config
from tests.support.project import clean_env


def test_each_adapter_takes_the_type_under_which_it_is_listed():
    types = [settings.model_json_schema()["properties"]["type"]["const"] for settings in AGENT_TYPES.values()]
    assert types == list(AGENT_TYPES)


def test_only_the_adapter_that_the_config_names_is_imported(project):
    project.write({**config(), "cases/a.yaml": case("a")})
    script = "import gate, sys; gate.load_cases(); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], cwd=project.path, env=clean_env(), text=True)
    assert [name for name in AGENT_TYPES if f"gate.agents.{name}" in loaded.split()] == ["python"]
