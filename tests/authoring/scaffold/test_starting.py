"""gate init and gate new, as a new user meets them."""

import pytest
import yaml

from gate.authoring.scaffold.rows import add_row
from gate.authoring.scaffold.templates import OUTLINES, Template, as_yaml
from gate.authoring.writing import read_back
from tests.support.project import ROOT
from tests.support.terminal import Terminal

WORKFLOW = ".github/workflows/gate.yml"
CONFIG = {"agent": {"type": "python", "function": "bot:reply"}}
BOT = """
    def reply(request):
        if "wifi" in request["message"]:
            return "I do not know."
        return {"reply": "no: 012", "tool_calls": [{"name": "find_order"}]}
"""


def files(project):
    return {path: path.read_bytes() for path in project.path.rglob("*") if path.is_file()}


def gate_step(project, workflow=WORKFLOW):
    (job,) = yaml.safe_load((project.path / workflow).read_text())["jobs"].values()
    return next(step for step in job["steps"] if "OWNER/gate" in step.get("uses", "")), job["steps"]


def test_the_first_case_passes_at_once_and_can_fail(project):
    assert project.gate("init").code == 0
    assert project.run().cases["opening hours"]["outcome"] == "passed"
    step, _ = gate_step(project)
    assert step["with"].keys() <= yaml.safe_load((ROOT / "host/action.yml").read_text())["inputs"].keys()
    project.write({"starter_agent.py": "def reply(request): return 'At ten.'"})
    broken = project.run()
    assert (broken.code, [block["rule"] for block in broken.run["blocks"]]) == (1, ["failed_case"])


def test_init_overwrites_nothing(project):
    project.write({"gate.yml": CONFIG, WORKFLOW: "mine"})
    before = files(project)
    result = project.gate("init", "--url", "http://127.0.0.1:1/chat")
    assert (result.code, files(project)) == (0, before)
    assert "stays as it is" in result.stderr


def test_init_for_a_served_agent(project, serve):
    server = serve(lambda asked: {"reply": "Hi!"})
    assert project.gate("init", "--url", server.url + "/chat?key=${CHAT_KEY}").code == 0
    assert project.run(env={"CHAT_KEY": "k" * 10}).code == 0
    assert not (project.path / "starter_agent.py").exists()
    assert yaml.safe_load((project.path / "gate.yaml").read_text())["policy"] == {"min_score": 0.8}
    assert gate_step(project)[0]["env"] == {"CHAT_KEY": "${{ secrets.CHAT_KEY }}"}


def test_init_in_a_folder_of_a_repository(project):
    project.commit({"bots/shop/bot.py": BOT, "bots/shop/requirements.txt": ""})
    assert project.gate("init", "bots/shop", "--function", "bot:reply").code == 0
    step, steps = gate_step(project, ".github/workflows/gate-bots-shop.yml")
    assert (step["uses"], step["with"]["config"]) == ("OWNER/gate/host@v0", "bots/shop/gate.yaml")
    assert {"run": "pip install -r bots/shop/requirements.txt"} in steps
    assert project.run(cwd="bots/shop").code == 0


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--url", "example.com"], "start it with http"),
        (["--function", "bot"], "module:name"),
        (["--url", "http://me:hunter2hunter2@127.0.0.1/"], "holds a secret"),
    ],
)
def test_init_refuses_and_writes_nothing(project, arguments, message):
    result = project.gate("init", *arguments)
    assert (result.code, files(project)) == (2, {})
    assert message in result.stderr
    assert "hunter2" not in result.output


def test_every_template_gives_the_same_case_as_yaml_and_as_a_row(project):
    for template in Template:
        for said, expected in ((OUTLINES[template].said, OUTLINES[template].expected), (["=no: #1, é"], "012")):
            case = read_back(as_yaml(f"{template}: {expected}", template, said, expected, off="why"), "case.yaml")
            row = add_row(project.path / "cases.csv", case)
            assert (row.name, row.enabled) == (case.name, False)
            assert row.fingerprint() == case.fingerprint()
    assert len(project.listed("cases.csv")) == 2 * len(Template)


def test_new_cases_run_and_examples_stay_off(project):
    project.write({"gate.yaml": CONFIG, "bot.py": BOT})
    assert project.gate("new", "suite", "Order Desk", "--tag", "orders").code == 0
    for name, template, *rest in (
        ("same", "exact", "--user", "no", "--expect", "no: 012"),
        ("wifi", "unanswerable", "--user", "The wifi?", "--expect", "password is"),
        ("example", "tools"),
        ("judged", "semantic", "--user", "Hi", "--expect", "Greets"),
    ):
        assert project.gate("new", "case", name, "--suite", "order desk", "--template", template, *rest).code == 0
    result = project.run()
    assert (result.code, set(result.cases)) == (0, {"same", "wifi"})
    assert (result.cases["same"]["suite"], result.cases["same"]["tags"]) == ("Order Desk", ["orders"])

    before = files(project)
    assert 'did you mean "Order Desk"' in project.gate("new", "case", "x", "--suite", "Ordr Desk").stderr
    assert "exists already" in project.gate("new", "case", "Same", "--suite", "cases/order-desk").stderr
    assert "exists already" in project.gate("new", "suite", "Order Desk").stderr
    assert files(project) == before


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_a_row_is_added_in_the_sheets_own_dialect(project, encoding):
    old = "Our tests;;;\r\nNotes;Question;Mode;Expected\r\n;Un café?;contains;oui".encode(encoding)
    project.write({"t.csv": old})
    add = ["new", "case", "x", "--sheet", "t.csv", "--user", "Thé; merci", "--expect", "a || b"]
    assert project.gate(*add).code == 0
    new = (project.path / "t.csv").read_bytes()
    assert new.decode(encoding) == old.decode(encoding) + '\r\n;"Thé; merci";contains;a||b\r\n'
    assert "already" in project.gate(*add).stderr
    assert (project.path / "t.csv").read_bytes() == new


def test_it_asks_at_a_terminal(project):
    project.write({"gate.yaml": CONFIG, "cases/refunds/test-suite.yaml": {"name": "Refunds"}})
    with Terminal(project, "new", "case") as terminal:
        terminal.answer("name?", "two steps")
        terminal.answer("Which suite (Refunds", "refunds")
        terminal.answer("Which template", "multiturn")
        terminal.answer('did you mean "multi-turn"', "4")
        terminal.answer("user say?", "Refund me")
        terminal.answer("And then", "A-1")
        terminal.answer("And then", "")
        terminal.answer("last reply hold", "5 days")
        assert terminal.finish() == 0
    (case,) = project.listed()
    assert (case["suite"], case["turns"], case["enabled"]) == ("Refunds", ["Refund me", "A-1"], True)
    assert case["checks"] == [{"turn": 1, "kind": "contains", "value": ["5 days"]}]
