"""`for_each`, and steps that are shared through anchors."""

import json

import pytest

import gate
from tests.support.bots import case, in_repo, served, suite

REFUND = """
    name: refund {{order}}
    for_each: %s
    mocks: {tool: find, returns: {id: "{{order}}", total: "{{total}}"}}
    turns:
      - user: Refund {{order}}, all {{total}} of it
        expect: {contains: "{{total}}", max_latency_ms: "{{total}}"}
"""
ROWS = [{"order": "007", "total": 40}, {"order": "A, 2", "total": 99.5}]
FILES = {
    "rows.csv": 'order,total\n007,40\n"A, 2",99.5\n',
    "excel.csv": "\ufefforder;total\r\n007;40\r\n\r\nA, 2;99.5\r\n;\r\n".encode(),
    "rows.tsv": "order\ttotal\n007\t40\nA, 2\t99.5".encode("utf-16"),
    "report.csv": "Refunds, March\n# by the desk\nOrder;TOTAL\n007;40\nA, 2;99.5\nTotal;139.5\n",
    "rows.json": json.dumps(ROWS),
    "wrapped.json": json.dumps({"rows": ROWS}),
    "rows.jsonl": "\n".join(map(json.dumps, ROWS)),
    "rows.yaml": ROWS,
}


def names(project, text):
    return [it["id"].partition("::")[2] for it in project.write({"cases/a.yaml": text}).listed("cases")]


@pytest.mark.parametrize("file", [None, *FILES])
def test_each_row_is_a_case_and_its_values_keep_their_types(project, file):
    project.write(
        {"cases/z.yaml": REFUND % (file or json.dumps(ROWS))} | ({f"cases/{file}": FILES[file]} if file else {})
    )
    with project.entered():
        cases = gate.load_cases("cases")
    assert [(it.name, it.variables, it.turns[0].user, it.mocks[0].returns) for it in cases] == [
        (
            f"refund {row['order']}",
            row,
            "Refund {order}, all {total} of it".format(**row),
            {"id": row["order"], "total": row["total"]},
        )
        for row in ROWS
    ]
    assert [check.value for check in cases[1].turns[0].checks] == [["99.5"], 99.5]


def test_a_row_can_hold_a_list_a_flag_or_a_tag(project):
    text = """
        name: "{{q}}"
        for_each: [{q: hours, words: [nine, five], must: true}, {q: fees, words: free}]
        variables: {must: false}
        tags: "{{q}}"
        turns: [{user: "{{q}}", expect: {contains: "{{words}}"}}]
    """
    listed = project.write({"cases/a.yaml": text}).listed("cases")
    assert [(it["tags"], it["checks"][0]["value"]) for it in listed] == [
        (["hours"], ["nine", "five"]),
        (["fees"], ["free"]),
    ]


@pytest.mark.parametrize("name", ["refund {{order}}", "refund", "refund {{total}}"])
def test_a_row_keeps_its_id_when_rows_are_added_above_it(project, name):
    def text(*rows):
        return case(name, "{{order}} {{total}}", for_each=[{"order": order, "total": total} for order, total in rows])

    before = names(project, text(("A-1", 40), ("A-2", 40)))
    after = names(project, text(("A-1", 5), ("A-0", 40), ("A-1", 40), ("A-2", 40)))
    assert (after[2:], len(set(after)), "#" in "".join(after)) == (before, 4, False)


def test_a_change_to_the_rows_file_selects_its_cases_and_a_lost_row_is_weakened(project):
    cases = suite(case("say {{word}}", "{{word}}", for_each="data/words.txt"), "other")
    replies = dict.fromkeys(["a", "b", "c", "other"], "ok")
    project.commit(in_repo(cases, replies) | {"data/words.txt": "[{word: a}, {word: b}]"})
    project.pull_request({"data/words.txt": "[{word: c}, {word: a}]"})
    result = project.run("--base", "main")
    assert {name: (it["change"], it["edited"]) for name, it in result.cases.items()} == {
        "say c": ("new", False),
        "say a": ("unchanged", False),
    }
    assert [(it["id"], it["how"]) for it in result.run["weakened"]] == [("cases/all.yaml::say b", "deleted")]


@pytest.mark.parametrize(
    ("rows", "file", "message"),
    [
        ("[]", None, 'cases/a.yaml:2: "for_each" has no rows'),
        ("[A-1, A-2]", None, "cases/a.yaml:2: this is not a row"),
        ("gone.csv", None, 'cases/a.yaml:2: there is no file "gone.csv"'),
        ("[{order: A-1, total: 4}, {order: A-2}]", None, 'cases/a.yaml:2: this row has no "total"'),
        ("[{ordr: A-1, total: 4}]", None, 'cases/a.yaml:2:1: no row has "order"; did you mean "ordr"?'),
        ("r.csv", "order,total\n", 'cases/a.yaml:2: "for_each" has no rows'),
        ("r.csv", "order,total\nA-1,4\nA-2,1,000\n", "r.csv:3: has 3 cells, and the header has 2"),
        ("r.csv", "order,order\nA-1,4\n", 'r.csv:1: two columns are named "order"'),
        ("r.csv", "order,total\nA-1,4\nA-2,lots\n", '"max_latency_ms" cannot be "lots" (for the row at r.csv:3)'),
    ],
)
def test_bad_rows_are_refused_with_their_place(project, rows, file, message):
    result = project.write({"cases/a.yaml": REFUND % rows} | ({rows: file} if file else {})).gate("list", "cases")
    assert (result.code, message in result.stderr) == (2, True), result


SHARED = """
    x-log-in: &log-in
      - Hello
      - user: I am Ada
        expect: {%s: Ada}
    x-mocks: &mocks [{tool: a, returns: 1}]
    name: one
    mocks: [*mocks, {tool: b, returns: 2}]
    turns:
      - *log-in
      - user: Bye
        expect: {contains: Bye}
"""


def test_an_alias_stands_for_several_turns_and_errors_point_at_the_anchor(project):
    (listed,) = project.write({"cases/a.yaml": SHARED % "contains"}).listed("cases")
    assert (listed["turns"], [check["turn"] for check in listed["checks"]]) == (["Hello", "I am Ada", "Bye"], [1, 2])
    assert "cases/a.yaml:4:14" in project.write({"cases/a.yaml": SHARED % "contians"}).gate("list", "cases").stderr


def test_the_rows_values_are_sent_to_the_agent_as_variables(project, serve):
    server = serve(lambda _: {"reply": "ok"})
    one = case("a", for_each=[{"plan": "gold"}], variables={"plan": "free", "seats": 2})
    assert project.write({**served(server.url), "cases/a.yaml": one}).run().code == 0
    assert server.requests[0].json["variables"] == {"plan": "gold", "seats": 2}
