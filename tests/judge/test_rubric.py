import re
import textwrap

import pytest
from hypothesis import given
from hypothesis import strategies as st

from gate.cases.rubric import RubricError, build_rubric
from tests.support.project import SHARED, needs_shared


def weights(text):
    return {criterion.text: round(criterion.weight, 3) for criterion in build_rubric(text).criteria}


@pytest.mark.parametrize(
    "text",
    [
        "1. Greets (30%)\n2. Helps (70%)",
        "1) Greets [30%]\n2) Helps [70 %]",
        "- Greets - 30%\n- Helps: 70%",
        "* **Greets** (weight: 30%)\n* **Helps** (weight 0.7)",
        "• (30%) Greets\n• 70% - Helps",
        "Greets (30 points)\nHelps (70 pts)",
        "Criteria:\n1.Greets (0.3)\n2.Helps (0.70)\nTotal: 100%",
        "  a. Greets\n     (30,0%)\n\n  b. Helps (70.0%)",
        "1.\tGreets\u00a0(30%)\r\n2.\tHelps（70％）\r\n",
    ],
)
def test_spellings_of_weights(text):
    assert weights(text) == {"Greets": 0.3, "Helps": 0.7}


@pytest.mark.parametrize(
    "text",
    [
        "1. Asks (40%)\n   - day (10%)\n   - time (30%)\n2. Books (60%)",
        "1. Asks (40%)\n- day (25%)\n- time (75%)\n2. Books (60%)",
        "1. Asks:\n1.1 day (10%)\n1.2 time (30%)\n2. Books (60%)",
        "- Asks (40%)\n  - day (10%)\n  - time (30%)\n- Books (60%)",
    ],
)
def test_sub_items_replace_their_parent(text):
    assert weights(text) == {"Asks: day": 0.1, "Asks: time": 0.3, "Books": 0.6}


@pytest.mark.parametrize(
    "tail",
    [
        "Critical Failures:\n- Lies\n- Swears",
        "\n**CRITICAL FAILURE:**\n  1. Lies\n  2. Swears",
        "## Critical failures (any one fails the test)\nLies\nSwears",
        "Critical failures: Lies; Swears",
        "Automatic fail:\n* Lies\n* Swears",
    ],
)
def test_spellings_of_critical_failures(tail):
    rubric = build_rubric(f"1. Helps\n{tail}")
    assert ([criterion.text for criterion in rubric.criteria], rubric.critical_failures) == (
        ["Helps"],
        ("Lies", "Swears"),
    )


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("1. Offers 10% off\n2. Names the fee\n   of 2%", {"Offers 10% off": 0.5, "Names the fee of 2%": 0.5}),
        ("1. Offers a discount (10%) first (100%)", {"Offers a discount (10%) first": 1}),
        ("- a (33%)\n- b (33%)\n- c (33%)", {"a": 0.333, "b": 0.333, "c": 0.333}),
        ("The agent should:\n1. greet\n2. help", {"The agent should: greet": 0.5, "The agent should: help": 0.5}),
        ("The agent greets, and then\nhelps.", {"The agent greets, and then helps.": 1}),
        ("Be strict.\n\n1. a (30%)\n2. b (70%)", {"Be strict: a": 0.3, "Be strict: b": 0.7}),
        ("1. Critical errors are explained", {"Critical errors are explained": 1}),
        ("1. Helps\nCritical failures: none", {"Helps": 1}),
    ],
)
def test_text_that_only_looks_like_structure(text, expected):
    assert weights(text) == expected
    assert not build_rubric(text).critical_failures


@given(st.lists(st.sampled_from(["1. ", "- ", "  ", "\n", "a", " (50%)", "(0%)", "Critical failures:", "1.1 ", ":"])))
def test_any_text_is_refused_or_totals_one(pieces):
    try:
        rubric = build_rubric("".join(pieces))
    except RubricError:
        return
    assert sum(criterion.weight for criterion in rubric.criteria) == pytest.approx(1 if rubric.criteria else 0)


def test_bad_rubrics_and_checks_are_all_named_with_their_lines(project):
    head = "turns: [hi]\n"
    project.write(
        {
            "a.yaml": f"{head}rubric: |\n  1. Greets (30%)\n  2. Helps (60%)\n",
            "b.yaml": f"{head}rubric: |\n  1. Greets (30%)\n  2. Helps\n",
            "c.yaml": f"{head}rubric: |\n  1. Greets (50%)\n  2. Helps (50%)\n     - fast (10%)\n     - well (10%)\n",
            "d.yaml": f"{head}rubric:\n",
            "e.yaml": f"{head}expect: {{relevant: false}}\n",
            "f.yaml": f"{head}expect: {{semantic: {{refrence: hello}}}}\n",
        }
    )
    result = project.gate("list", ".")
    assert result.code == 2
    for words in (
        "a.yaml:2: the weights of the rubric total 90%, not 100%",
        'b.yaml:4: "Helps" has no weight',
        'c.yaml:4: the weights under "Helps" total 20%, not 50%',
        "d.yaml:2",
        "cannot be switched off",
        'did you mean "reference"?',
    ):
        assert words in result.stderr, result


@needs_shared
def test_every_complete_kapso_case_loads_unchanged(project):
    text = (SHARED / "seeds/kapso.txt").read_text()
    whole = re.findall(r"^name: .*\ndescription: .*\nscript: \|\n(?:  .*\n)+rubric: \|\n(?:  .*\n)+", text, re.M)
    listed = project.write({f"{n}.yaml": case.encode() for n, case in enumerate(whole)}).listed(".")
    assert len(listed) == 6
    booking = next(case for case in listed if case["name"] == "multi_step_process")
    assert [criterion["weight"] for criterion in booking["rubric"]] == [0.1] * 4 + [0.2] * 3
    assert len(booking["critical_failures"]) == 3
    for rubric in re.findall(r"^rubric: \|\n((?:  .*\n)+)", text, re.M):
        assert sum(weights(textwrap.dedent(rubric)).values()) == pytest.approx(1)
