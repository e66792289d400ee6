"""Follows the page on development in a copy of gate: a check and an adapter take one file and one line each."""

import re
import shutil

from tests.docs.pages import ROOT
from tests.support.bots import case, suite
from tests.support.server import Response

RECIPE = re.compile(
    r"```python\n(.*?)```\s+Save it as `(.+?)`, and add this line to `(\w+)` in `(.+?)`:\s+```text\n(.*?)```", re.DOTALL
)


def test_the_new_check_and_the_new_adapter_gate_a_pull_request(project, serve, tmp_path):
    copy = tmp_path / "extended"
    shutil.copytree(ROOT / "gate", copy / "gate")
    recipes = RECIPE.findall((ROOT / "docs/architecture.md").read_text())
    assert len(recipes) == 2
    for code, file, table, table_file, line in recipes:
        (copy / file).write_text(code)
        text = (copy / table_file).read_text()
        (copy / table_file).write_text(text.replace(f"\n{table} = {{\n", f"\n{table} = {{\n    {line}"))
    project.own_process, project.env = True, {"PYTHONPATH": str(copy)}

    url = serve(lambda asked: Response("Yes" if asked.path == "/main" else "Yes, of course we do")).url
    settings = {"agent": {"type": "text", "url": f"{url}/draft"}, "baseline": {"agent": {"url": f"{url}/main"}}}
    short = case("short", expect={"max_words": 2})
    project.commit({"gate.yaml": settings, "cases/all.yaml": suite(short, case("loose", expect={"max_words": 8}))})
    project.pull_request({"cases/all.yaml": suite(short, case("loose", expect={"max_words": 9}))})

    result = project.run("--base", "main")
    assert (result.code, result.cases["short"]["why"]) == (1, "said 5 words, over 2"), result
    assert [(found["id"], found["how"]) for found in result.run["weakened"]] == [("cases/all.yaml::loose", "loosened")]
    assert "max_words" in project.gate("schema").stdout
