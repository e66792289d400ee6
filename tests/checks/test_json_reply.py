"""The checks `json` and `json_schema`."""

import json

import pytest

from tests.support.bots import answers, case, in_repo, served, suite

ORDER = {"status": "refunded", "total": 19.99, "at": "2026-03-01T10:00:00Z", "items": [{"sku": "a"}, {"sku": "b"}]}
SCHEMA = {"type": "object", "required": ["status"], "properties": {"total": {"type": "number", "maximum": 100}}}


@pytest.fixture
def reasons(project, serve):
    """Plays pairs of a reply and a check against an agent that echoes. Gives the outcome and the reason of each."""

    def play(*pairs, files=None):
        cases = [
            case(str(number), reply if isinstance(reply, str) else json.dumps(reply), check)
            for number, (reply, check) in enumerate(pairs)
        ]
        url = serve(lambda asked: {"reply": asked.json["message"]}).url
        result = project.write({**served(url), "cases/z.yaml": suite(*cases), **(files or {})}).run()
        assert result.code != 2, result
        return [
            "passed" if it["outcome"] == "passed" else f"{it['outcome']}: {it['why']}"
            for it in map(result.cases.get, map(str, range(len(pairs))))
        ]

    return play


def test_json_says_which_value_came_and_which_was_expected(reasons):
    assert reasons(
        (ORDER, {"json": {"$.status": "refunded", "total": {"max": 100}, "items[*].sku": {"one_of": ["a", "b"]}}}),
        ([1, 2], {"json": {"$": {"contains": 2}, "$[0]": 1}}),
        (ORDER, {"json": {"$.status": "open", "$.total": {"min": 20}}}),
        (ORDER, {"json": {"$.refund": {"max": 1}}}),
        ([{"p": 1}, {"q": 2}], {"json": {"$[*].p": {"min": 1}}}),
    ) == [
        "passed",
        "passed",
        'failed: $.status is "refunded", expected "open"; $.total is 19.99, expected at least 20',
        "failed: $.refund is missing, expected at most 1",
        "failed: $[*].p is missing, expected at least 1",
    ]


def test_the_reply_must_be_json_and_nothing_else_but_for_a_fence(reasons):
    replies = ['```json\n{"a": 1}\n```', ' {"a": 1}\n', 'Sure: {"a": 1}', '{"a": NaN}', "{'a': 1}", "[" * 100_000]
    found = reasons(*((reply, {"json": {"b": {"absent": True}}}) for reply in replies))
    assert [reason.partition(" (")[0] for reason in found] == ["passed"] * 2 + ["failed: the reply is not JSON"] * 4


def test_a_schema_names_the_place_and_the_rule(reasons):
    assert reasons(
        (ORDER, {"json_schema": SCHEMA}),
        ({"total": "40"}, {"json_schema": SCHEMA}),
        (ORDER, {"json_schema": {"properties": {"total": {"multipleOf": 0.01}, "at": {"format": "date-time"}}}}),
        ({"at": "yesterday"}, {"json_schema": {"properties": {"at": {"format": "date-time"}}}}),
        ({"Ä": 1, "b": 2}, {"json_schema": {"patternProperties": {r"\p{Lu}": {}}, "additionalProperties": False}}),
        ([1], {"json_schema": {"$schema": "http://json-schema.org/draft-07/schema#", "items": [{"type": "string"}]}}),
    ) == [
        "passed",
        "failed: $: 'status' is a required property; $.total: \"40\" is not of type 'number'",
        "passed",
        "failed: $.at: \"yesterday\" is not a 'date-time'",
        "failed: $: Additional properties are not allowed ('b' was unexpected)",
        "failed: $[0]: 1 is not of type 'string'",
    ]


def test_a_schema_file_may_lie_among_the_cases_and_refer_to_others(reasons):
    order = {
        "$id": "https://example.com/s/order",
        "properties": {"items": {"items": {"$ref": "parts/item.yaml#/$defs/it"}}},
    }
    files = {
        "cases/order.json": json.dumps(order, indent="\t"),
        "cases/parts/item.yaml": {"$defs": {"it": {"properties": {"sku": {"$ref": "../../schemas/sku.json"}}}}},
        "schemas/sku.json": '{"enum": ["a"]}',
    }
    assert reasons(
        (ORDER, {"json_schema": "order.json"}), ('"a"', {"json_schema": "schemas/sku.json"}), files=files
    ) == ["failed: $.items[1].sku: \"b\" is not one of ['a']", "passed"]


def test_a_schema_that_would_run_for_ever_is_an_error(reasons):
    slow, text = r"^(a|aa)+\1$", "a" * 80 + "!"
    found = reasons(
        (json.dumps(text), {"json_schema": {"$schema": "http://json-schema.org/draft-07/schema#", "pattern": slow}}),
        ({text: 1}, {"json_schema": {"additionalProperties": False, "patternProperties": {slow: {}}}}),
        ({}, {"json_schema": {"$ref": "#"}}),
    )
    assert ["limit of 1 s" in reason for reason in found] == [True, True, False]
    assert found[2].startswith("error: json_schema: the schema refers to itself")


@pytest.mark.parametrize("how", ["named", "referred to", "referred to in a file", "as the dialect"])
def test_no_schema_is_fetched(project, serve, how):
    server = serve(lambda _: {"type": "object"})
    address = f"{server.url}/schema.json"
    schema = {
        "named": address,
        "referred to": {"properties": {"a": {"$ref": address}}},
        "referred to in a file": "s.json",
        "as the dialect": {"$schema": address, "type": "object"},
    }[how]
    project.write(in_repo(case("a", expect={"json_schema": schema}), {"a": "{}"}))
    result = project.write({"s.json": json.dumps({"$id": f"{server.url}/own.json", "$ref": address})}).run()
    assert not server.requests
    assert (result.code, "never fetches" in result.stderr) == ((0, False) if how == "as the dialect" else (2, True))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{\n"type": "objekt"}', "s.json:2:1: this is not a valid schema at $.type"),
        ('{"type": "object",\n"requierd": ["a"]}', 's.json:2:1: unknown keyword "requierd"; did you mean "required"?'),
        ('{"name": "a", "schema": {"type": "object"}}', "s.json:1:1: this schema demands nothing"),
        ('{"items":\n{"$ref": "#/$defs/gone"}}', 's.json:2:2: "#/$defs/gone" is no part of the schema'),
        ('{"items":\n{"$ref": "gone.json"}}', 's.json:2:2: there is no file "gone.json"'),
        ('{"type": "object",\n"dependencies": {"a": ["b"]}}', 's.json:2:1: "dependencies" belongs to another version'),
        ('{"type": "string",\n"nullable": true}', 's.json:2:1: JSON Schema has no "nullable"'),
        ('{"pattern": "("}', 's.json:1:2: "(" is not a regular expression'),
        ('{"type": "object"', "s.json:"),
        ("", "s.json:1:1: this schema demands nothing"),
        (None, 'cases/all.yaml:5: there is no file "s.json"'),
    ],
)
def test_a_broken_schema_is_refused_with_its_line(project, text, message):
    project.write(in_repo(case("a", expect={"json_schema": "s.json"}), {}))
    result = project.write({} if text is None else {"s.json": text}).run()
    assert (result.code, message in result.stderr) == (2, True), result


def test_a_variable_keeps_its_type(project):
    checks = {"json_schema": {"properties": {"n": {"maximum": "{{most}}"}}}, "json": {"all": "{{all}}"}}
    cases = suite(*(case(f"{most}", "a", checks, variables={"most": most, "all": [1, 2]}) for most in (4, 5)))
    result = project.write(in_repo(cases, {"a": '{"n": 5, "all": [1, 2]}'})).run()
    assert {name: it["outcome"] for name, it in result.cases.items()} == {"4": "failed", "5": "passed"}


def test_loosening_a_schema_file_selects_its_cases_and_is_listed_but_reformatting_is_not(project):
    cases = suite(case("a", expect={"json_schema": "rules/s.json"}), "b")
    project.commit(in_repo(cases, {"a": '{"status": 1}', "b": "ok"}, watch=["agent/**"]))
    project.commit({"rules/s.json": json.dumps(SCHEMA)})
    project.pull_request({"rules/s.json": json.dumps(SCHEMA, indent=2, sort_keys=True)})
    result = project.run("--base", "main")
    assert (list(result.cases), result.cases["a"]["edited"], result.run["weakened"]) == (["a"], False, [])

    project.pull_request({"rules/s.json": '{"type": "object"}', **answers(a="{}", b="ok")})
    (weakened,) = project.run("--base", "main").run["weakened"]
    assert (weakened["id"], weakened["detail"]) == ("cases/all.yaml::a", "rules/s.json changed")
    assert weakened["old_outcome"] == "failed"
