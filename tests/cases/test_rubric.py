import re
import textwrap
from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from gate.cases.rubric import build_rubric
from gate.core.errors import InputError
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
        "1. Greets 30%\n2. Helps\t70%",
        "- [ ] Greets **(30%)**\n- [x] Helps **70%**\nTotal: 100 points",
        "i. Greets (30%)\nii. Helps (70%)",
        "1、Greets（30％）\n2、Helps（70％）",
        "| Criterion | Weight |\n|---|--:|\n| Greets | 30% |\n| Helps | 70% |\n| **Total** | 100% |",
        "# | Criterion | Points\n--|--|--\n1 | Greets | 30\n2 | Helps | 70",
        "1. Greets (30%) 2. Helps (70%)",
        "- Greets (30%) - Helps (70%)",
        "Greets (30%), Helps (70%)",
        "Critical failures:\n- Lies\n\n1. Greets (30%)\n2. Helps (70%)",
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
        "Fail if:\n- Lies\n- Swears",
        "The test fails when:\n- Lies\n- Swears",
        "🚨 Deal breakers\n- Lies\n- Swears",
        "Critical Failures: - Lies - Swears",
        "Critical Failures: 1. Lies 2. Swears",
        "Automatic fail:\n* Lies\n* Swears",
        "2. Critical failures:\n   - Lies\n   - Swears",
        "2. Red flags:\n3. Lies\n4. Swears",
        "2. Critical failure: Lies\n3. Fail if: Swears",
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
        ("- Offers 10%\n- Adds 20%", {"Offers 10%": 0.5, "Adds 20%": 0.5}),
        ("1. a (weight 99)\n2. b (weight 1)", {"a": 0.99, "b": 0.01}),
        ("1. Offers one of these:\n - cash\n - credit\n2. b", {"Offers one of these: cash; credit": 0.5, "b": 0.5}),
        ("1. Greets\n - Full marks: by name\n - Zero: not", {"Greets: Full marks: by name; Zero: not": 1}),
        (
            "1. a (30%)\n2. b (70%)\nNote: typos\nare fine",
            {"a (Note: typos are fine)": 0.3, "b (Note: typos are fine)": 0.7},
        ),
        ("Note: be fair\n- a\n- b", {"a (Note: be fair)": 0.5, "b (Note: be fair)": 0.5}),
        ("- Greets\n- Red flags\n- Helps", {"Greets": 0.333, "Red flags": 0.333, "Helps": 0.333}),
        ("Greets\nRed flags\nHelps", {"Greets": 0.333, "Red flags": 0.333, "Helps": 0.333}),
        ("1. a\n2. Red flags\n   - Escalates a fever", {"a": 0.5, "Red flags: Escalates a fever": 0.5}),
        ("- a\n- Red flags:", {"a": 0.5, "Red flags:": 0.5}),
        ("Greets\nDeal breakers", {"Greets": 0.5, "Deal breakers": 0.5}),
        ("1. a\n2. Critical errors: apologises for them", {"a": 0.5, "Critical errors: apologises for them": 0.5}),
        ("- Showstoppers: escalates them", {"Showstoppers: escalates them": 1}),
        ("a (60%)\nRed flags: spots them (40%)", {"a": 0.6, "Red flags: spots them": 0.4}),
        ("1. a (60%)\n2. Red flags (40%)\n   - fever", {"a": 0.6, "Red flags: fever": 0.4}),
        ("1. Helps\nCritical failures: -", {"Helps": 1}),
        ("1. Helps\nCritical failures: none", {"Helps": 1}),
    ],
)
def test_text_that_only_looks_like_structure(text, expected):
    assert weights(text) == expected
    assert not build_rubric(text).critical_failures


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("- Greets\n- Critical: reveals the password", "called critical"),
        ("1. Greets (60%)\n2. Checks identity (40%, critical)", "called critical"),
        ("- Greets\nPass threshold: 80%", "`threshold: 0.8`"),
        ("1. Greets (weight 2)\n2. Helps (weight 1)", "total 3%"),
        ("1. Greets (60%)\n2. (40%).", "has no criterion"),
    ],
)
def test_what_would_be_scored_wrongly_is_refused(text, words):
    with pytest.raises(InputError, match=words):
        build_rubric(text)


def test_criteria_go_on_after_critical_failures_that_are_an_item_of_their_list():
    rubric = build_rubric("- Greets\n- Critical failures:\n  - Lies\n- Helps")
    assert ([item.text for item in rubric.criteria], rubric.critical_failures) == (["Greets", "Helps"], ("Lies",))


def test_a_percentage_among_criteria_is_text():
    criteria = ["Names the VAT rate (20%)", "Is polite"]
    assert [(item.text, item.weight) for item in build_rubric(None, criteria).criteria] == [(c, 0.5) for c in criteria]


def test_a_rubric_that_yaml_folded_reads_like_a_clean_one():
    text = "1. Greets\n2. Helps\nCritical Failures:\n- Lies\n- Swears"
    assert build_rubric(text.replace("\n", " ")) == build_rubric(text)


@given(
    cuts=st.sets(st.integers(1, 99), max_size=6),
    marker=st.sampled_from(["{}. ", "{}) ", "- ", "• ", "  * "]),
    weight=st.sampled_from([" ({}%)", " [{} %]", " - {}%", ": {}%", " (weight: {})", " ({} points)"]),
    gap=st.sampled_from(["\n", "\r\n", "\n\n"]),
    failures=st.lists(st.sampled_from(["Lies", "Offers 50% off", "Swears (twice)"]), unique=True),
)
def test_a_rubric_reads_as_it_was_written(cuts, marker, weight, gap, failures):
    shares = [end - start for start, end in pairwise([0, *sorted(cuts), 100])]
    lines = [f"{marker.format(n)}Does task {n} well{weight.format(share)}" for n, share in enumerate(shares, 1)]
    text = gap.join([*lines, "Critical Failures:", *(f"- {failure}" for failure in failures)])
    assert weights(text) == {f"Does task {n} well": share / 100 for n, share in enumerate(shares, 1)}
    assert build_rubric(text).critical_failures == tuple(failures)


PIECES = [
    *("1. ", "2. ", "- ", "  ", "\n", "a", " (50%)", "(0%)", " 50%", "(1.0)", "Critical failures:", "1.1 ", ":"),
    *("|", "\n|--|--|\n", "Note: ", "one of", "#", "**"),
]


@given(st.lists(st.sampled_from(PIECES) | st.text(max_size=3)))
def test_any_text_is_refused_or_totals_one(pieces):
    try:
        rubric = build_rubric("".join(pieces))
    except InputError:
        return
    assert sum(criterion.weight for criterion in rubric.criteria) == pytest.approx(1 if rubric.criteria else 0)
    assert all(text.strip() for text in (*rubric.critical_failures, *(item.text for item in rubric.criteria)))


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
