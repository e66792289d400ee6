"""`times` and `where` on tool calls."""

import pytest

from tests.support.bots import case, in_repo, served, suite
from tests.support.puppet import says

CARD = {"last4": "4242", "kinds": ["visa", "debit"]}
REPLY = says(
    "Done",
    ("find", {"id": "A-1"}, None),
    ("refund", {"id": "A-1", "amount": 40, "card": CARD, "note": None, "items": [{"price": 5}, {"price": 35}]}, None),
    ("refund", {"id": "A-1", "amount": "0.50"}, None),
)


def refund(**more):
    return {"tool_called": {"name": "refund", **more}}


HOLD = [
    refund(times=2),
    refund(times={"min": 2}),
    refund(times={"max": 2}),
    refund(times=1, arguments={"amount": 40}),
    refund(times=1, where={"amount": {"min": 1, "max": 40}}),
    refund(times=0, where={"amount": {"min": 40.01}}),
    refund(where={"amount": 0.5, "id": {"regex": "^A-", "contains": "a-1", "one_of": ["A-1", "A-2"]}}),
    refund(where={"card.last4": 4242, "card.kinds": {"contains": "visa"}, "card": {"equals": CARD}}),
    refund(where={"note": {"absent": True}, "coupon": {"absent": True}, "card": {"absent": False}}),
    refund(where={"$.items[*].price": {"min": 5}}),
    {"tool_called": {"name": "cancel", "times": {"max": 1}}},
    {"tool_not_called": {"name": "refund", "where": {"amount": {"min": 41}}}},
    {"tool_order": ["find", {"name": "refund", "where": {"amount": {"max": 1}}}]},
]
FAIL = {
    "called `refund` 2 times, expected exactly 1 time": refund(times=1),
    "called `refund` 2 times, expected at least 3 times": refund(times={"min": 3}),
    "called `refund` 2 times, expected exactly 0 times": refund(times=0),
    "did not call `cancel`": {"tool_called": {"name": "cancel", "times": 1}},
    "called `refund`, but amount is 40, expected at least 50": refund(where={"amount": {"min": 50}}),
    'called `refund`, but id is "A-1", expected at most 9': refund(where={"id": {"max": 9}}),
    "called `refund`, but cost is missing, expected at most 9": refund(where={"cost": {"max": 9}}),
    "called `refund`, but $.items[*].price is 5, expected at least 6": refund(where={"$.items[*].price": {"min": 6}}),
    'called `refund`, but id is "A-1", expected absent': refund(where={"id": {"absent": True}}),
    "called `refund where $.items[*].price is at least 30`": {
        "tool_not_called": {"name": "refund", "where": {"$.items[*].price": {"min": 30}}}
    },
    "called `refund where items[*].price is 35` 1 time, expected exactly 0 times": refund(
        times=0, where={"items[*].price": 35}
    ),
    "called `refund where amount is at most 1`": {
        "tool_not_called": {"name": "refund", "where": {"amount": {"max": 1}}}
    },
}


def test_conditions_hold_and_fail_with_what_was_expected_and_what_came(project, serve):
    cases = [case(str(check), "hi", check) for check in (*HOLD, *FAIL.values())]
    result = project.write({**served(serve(lambda _: REPLY).url), "cases/a.yaml": suite(*cases)}).run()
    assert {name: (it["outcome"], it["why"] or "") for name, it in result.cases.items()} == {
        **{str(check): ("passed", "") for check in HOLD},
        **{str(check): ("failed", why) for why, check in FAIL.items()},
    }


def test_a_condition_on_arguments_that_were_not_shown_cannot_tell(project, serve):
    cases = suite(
        case("where", expect=refund(where={"note": {"absent": True}})),
        case("never", expect=refund(times=0, where={"amount": {"min": 100}})),
        case("count", expect=refund(times=1)),
    )
    url = serve(lambda _: {"reply": "ok", "tool_calls": ["refund"]}).url
    result = project.write({**served(url), "cases/a.yaml": cases}).run()
    outcomes = {name: it["outcome"] for name, it in result.cases.items()}
    assert outcomes == {"where": "error", "never": "error", "count": "passed"}


@pytest.mark.parametrize(
    ("written", "message"),
    [
        ("times: once", '"once" is not a number'),
        ("times: -1", "whole number"),
        ("times: 1.5", "whole number"),
        ("times: {min: 0}", "any number of calls"),
        ("times: {}", "any number of calls"),
        ("times: {min: 3, max: 1}", "nothing can match"),
        ("where: {a: {mni: 1}}", 'did you mean "min"'),
        ("where: {a: {}}", "nothing to match"),
        ("where: {a: {regex: '('}}", "not a regular expression"),
        ("where: {'$.a[': 1}", "not a JSONPath"),
        ("where: {a: {max: '{{limit}}'}}", "no variable has that name"),
    ],
)
def test_a_condition_that_cannot_work_is_refused(project, written, message):
    text = f"turns:\n  - user: hi\n    expect:\n      tool_called: {{name: refund, {written}}}\n"
    result = project.write(in_repo(text, {})).run()
    assert result.code == 2, result
    assert "cases/all.yaml:4" in result.stderr
    assert message in result.stderr


def test_looser_conditions_are_listed_as_weakened_and_stricter_ones_are_not(project, serve):
    edits = {
        "count dropped": (refund(times=2), refund()),
        "count widened": (refund(times=2), refund(times={"min": 1, "max": 2})),
        "count of fewer calls": (refund(times={"max": 2}), refund(times={"max": 2}, arguments={"amount": 40})),
        "bound raised": (refund(where={"amount": {"max": 40}}), refund(where={"amount": {"max": 50}})),
        "choice added": (refund(where={"id": "A-1"}), refund(where={"id": {"one_of": ["A-1", "A-2"]}})),
        "kept: count added": (refund(), refund(times=2)),
        "kept: count narrowed": (refund(times={"min": 1, "max": 3}), refund(times=2)),
        "kept: bound lowered": (refund(where={"amount": {"max": 50}}), refund(where={"amount": {"max": 40}})),
        "kept: bound made exact": (refund(where={"amount": {"max": 50}}), refund(arguments={"amount": 40})),
    }
    old, new = (suite(*(case(name, expect=pair[at]) for name, pair in edits.items())) for at in (0, 1))
    project.commit({**served(serve(lambda _: REPLY).url), "cases/a.yaml": old})
    project.pull_request({"cases/a.yaml": new})
    weakened = {found["id"].partition("::")[2] for found in project.run("--base", "main").run["weakened"]}
    assert weakened == {name for name in edits if not name.startswith("kept")}


def test_a_ban_on_a_value_that_is_no_number_cannot_tell(project, serve):
    ban = {"name": "refund", "where": {"amount": {"min": 100}}}
    cases = suite(case("a", expect={"tool_not_called": ban}), case("b", expect={"tool_called": ban | {"times": 0}}))
    url = serve(lambda _: says("ok", ("refund", {"amount": "$500"}, None))).url
    result = project.write({**served(url), "cases/a.yaml": cases}).run()
    assert {(it["outcome"], '"$500", which is not a number' in it["why"]) for it in result.cases.values()} == {
        ("error", True)
    }
