import json

import pytest

from tests.support.puppet import case, config, puppet, says

FLOWS = """
flows:
  transfer:
    description: Send money
    steps:
      - collect: amount
      - action: check_funds
        next:
          - if: not slots.enough
            then:
              - action: utter_sorry
                next: END
          - else: confirm
      - id: confirm
        collect: sure
        next:
          - if: slots.sure
            then:
              - call: sign
              - action: utter_done
              - link: survey
          - else:
              - action: utter_sorry
              - set_slots:
                  - amount: null
  sign:
    steps:
      - action: utter_done
  survey:
    steps:
      - collect: stars
        utter: utter_how_was_it
  block_card:
    steps:
      - action: utter_blocked
  pattern_completed:
    steps:
      - action: utter_anything_else
"""


def flow(what, name):
    return {"event": f"flow_{what}", "flow_id": name}


def action(name):
    return {"event": "action", "name": name}


def bot(**metadata):
    return {"event": "bot", "metadata": metadata}


BEGIN = [
    {"event": "user", "parse_data": {"commands": [{"command": "start flow"}, {"command": "set slot"}]}},
    flow("started", "transfer"),
    {"event": "slot", "name": "amount", "value": 5},
    action("check_funds"),
]
SENDS = [
    *BEGIN,
    *(flow("started", "pattern_collect_information"), bot(utter_action="utter_ask_sure")),
    *(flow("started", "sign"), action("utter_done"), flow("completed", "sign")),
    *(flow("completed", "transfer"), flow("started", "survey"), action("utter_how_was_it")),
]
REFUSES = [*BEGIN, action("utter_sorry"), bot(active_flow="transfer", step_id="transfer_2_utter_sorry")]
ODD = [{"event": "flow_started", "flow_id": {}}, {"event": "user", "parse_data": {"commands": [7, {"command": []}]}}]


def names(area, part):
    return [item["name"] for item in area[part]]


def test_tools_flows_steps_and_commands(project, serve):
    draft = {
        "sends": says("yes", ("pay", {}, ""), events=SENDS),
        "refuses": says("no", ("pay", {}, ""), ("log", {}, ""), events=[*REFUSES, *ODD]),
    }
    server = serve(puppet(draft, {"sends": says("yes", ("freeze", {}, ""), events=[flow("started", "block_card")])}))
    declared = {"tools": "pay", "tool_files": "tools.json", "flow_files": "data", "flows": "loan"}
    project.write(
        {
            "gate.yaml": config(server, baseline=True, coverage=declared),
            "tools.json": '[{"type": "function", "function": {"name": "freeze"}}]',
            "data/bank/flows.yml": FLOWS,
            "data/nlu.yml": "nlu: [{intent: flows}]",
            "cases/a.yaml": {"cases": [case(name, {"contains": "yes"}) for name in draft]},
        }
    ).run()
    found = json.loads(project.gate("coverage", "--json").stdout)
    assert found["tools"]["exercised"] == [{"name": "pay", "cases": 2, "passing_cases": 1, "place": None}]
    assert names(found["tools"], "never") == ["freeze"], "what only the baseline did does not count"
    assert names(found["tools"], "undeclared") == ["log"]
    assert (names(found["flows"], "never"), found["flows"]["share"]) == (["loan", "block_card"], 0.6)
    assert names(found["steps"], "never") == [
        "transfer, step 6: action utter_done",
        "transfer, step 8: action utter_sorry",
        "transfer, step 9: set_slots amount",
        "block_card, step 1: action utter_blocked",
    ]
    assert names(found["commands"], "exercised") == ["start flow", "set slot"]
    text = " ".join(project.gate("coverage").stdout.split())
    assert "Flow steps: 8 of 12 (67%)" in text
    assert "utter_blocked never data/bank/flows.yml:34" in text
    assert "log 1 case, none that passes, not declared" in text


def test_what_the_agent_does_not_show_is_not_called_unused(project, serve):
    settings = config(serve(puppet({"a": {"reply": "yes"}})), coverage={"tools": "pay", "flows": "loan"})
    project.write({"gate.yaml": settings, "cases/a.yaml": case("a", {"contains": "yes"})})
    result = project.gate("coverage", project.run().folder)
    assert result.stdout.count("not measured") == 2
    assert "never" not in result.stdout


@pytest.mark.parametrize(
    ("key", "content", "message"),
    [
        ("flow_files", None, 'gate.yaml:6:3: "it.yml" matches no file'),
        ("flow_files", "nlu: []", "these files hold no flow"),
        ("flow_files", "flows:\n  pay:\n  steps: []", 'it.yml:2:3: the flow "pay" has no list of steps'),
        ("tool_files", "[1]", "it.yml:1: holds no tool definition"),
    ],
)
def test_bad_declarations(project, key, content, message):
    settings = {"name": "shop", "agent": {"type": "command", "command": "true"}, "coverage": {key: "it.yml"}}
    result = project.write({"gate.yaml": settings} | ({"it.yml": content} if content else {})).gate("coverage")
    assert result.code == 2
    assert message in result.stderr
