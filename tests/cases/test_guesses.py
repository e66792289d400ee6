"""Where a reader has to guess, the guess is shown, and it does not make a wrong reply pass."""

import json

import pytest

from tests.support.case_files import as_csv, as_xlsx, checks, read

PARROT = {
    "gate.yaml": {"agent": {"type": "python", "function": "parrot:answer"}},
    "parrot.py": "def answer(request):\n    return request['message']\n",
}
GIVEN = [
    ("11", "It is 11."),
    ("11", "$11.00"),
    ("11", "**11**th"),
    ("11", "答えは11です"),
    ("9.5", "9.50 euros"),
    ("no", "No, sorry"),
    ("OK", "OKです"),
    ("東京", "東京都です"),
    ("refund", "Refunds take a week"),
    ("11||eleven", "elevenses"),
]
NOT_GIVEN = [
    *(("11", reply) for reply in ("711", "110", "11.5", "0.11", "11,000", "11 000", "-11", "11:30", "B11", "７１１")),
    ("5 days", "15 days"),
    ("500", "1 500"),
    ("can", "You can’t"),
    ("$11", "$110"),
    ("1/5/2026", "11/5/2026"),
    ("-5", "10-5"),
    ("١١", "٧١١"),
    ("十一", "七十一"),
    ("no", "I know"),
    ("No.", "A piano."),
    ("yes", "eyes"),
    ("да", "когда"),
    ("A1", "A12"),
]


def test_a_guessed_mode_finds_no_number_or_short_answer_inside_a_longer_one(project):
    rows = [[f"{expected} in {reply}", reply, expected] for expected, reply in GIVEN + NOT_GIVEN]
    result = project.write({**PARROT, "cases/a.csv": as_csv([["name", "input", "expected"], *rows])}).run()
    failed = [name for name, case in result.cases.items() if case["outcome"] != "passed"]
    assert sorted(failed) == sorted(row[0] for row in rows[len(GIVEN) :])
    assert result.cases["11 in 711"]["why"] == 'said "11" only inside a longer word or number'


@pytest.mark.parametrize("expected", ["refund", "東京", "서울"])
def test_other_answers_keep_the_check_that_recorded_baselines_know(tmp_path, expected):
    assert checks(read(tmp_path, f"input,expected\nhi,{expected}\n")[0]) == [(0, "contains", [expected])]


@pytest.mark.parametrize("column", ["ground_truth", "mustInclude", "intent"])
@pytest.mark.parametrize(
    "cell", ["", "nan", "NaN", "<NA>", "None", "NULL", "N/A", "n.a.", "#N/A", "\\N", "—", "[]", "TBD", "k. A.", "なし"]
)
def test_spellings_of_no_value(tmp_path, column, cell):
    (case,) = read(tmp_path, as_csv([["question", column], ["finance", cell]]))
    assert (case.skipped, case.enabled, checks(case)) == (True, False, [])


def test_what_looks_like_no_value_can_be_forbidden_or_demanded(tmp_path):
    text = "input,evalMode,mustInclude,mustNotInclude,tags\na,nan,?,NaN,nan\nb,,x,nan,\n"
    assert [(checks(case), case.tags) for case in read(tmp_path, text)] == [
        ([(0, "contains", ["?"]), (0, "not_contains", ["NaN"])], ()),
        ([(0, "contains", ["x"])], ()),
    ]


def test_rows_that_expect_nothing_are_skipped_with_one_warning(project):
    sheet = "question,evalMode,ground_truth,enabled\nfinance,,nan,\nrefund,,refund,\nblank,contains,,\nlater,,,no\n"
    lines = [{"question": "tenant", "mustInclude": float("nan")}, {"question": "open"}]
    project.write({**PARROT, "cases/a.csv": sheet, "cases/b.jsonl": "\n".join(map(json.dumps, lines))})
    result = project.run()
    assert (result.code, list(result.cases)) == (0, ["refund"])
    (warning,) = result.run["warnings"]
    assert warning.startswith('4 rows expect nothing and are skipped: cases/a.csv:2 "finance", cases/a.csv:4 "blank"')
    assert "cases/a.csv::finance  [skipped: expects nothing]" in project.gate("list").stdout
    for only in ("finance", "cases/b.jsonl"):
        nothing = project.run(only)
        assert nothing.code == 2
        assert "there is nothing to test" in nothing.stderr


def test_a_word_that_is_dropped_from_a_row_that_is_played_gets_a_warning(project):
    result = project.write({**PARROT, "cases/a.csv": "input,expected,mustInclude\nrefund,None,refund\n"}).run()
    assert result.code == 0
    assert '"None" at cases/a.csv:2' in result.run["warnings"][0]


def test_a_row_that_loses_its_expectation_is_a_weakened_test(project):
    project.commit({**PARROT, "cases/a.csv": "input,expected\nrefund,refund\nfinance,finance\n"})
    project.pull_request({"cases/a.csv": "input,expected\nrefund,refund\nfinance,nan\n"})
    result = project.run("--base", "main")
    assert [weakening["id"] for weakening in result.run["weakened"]] == ["cases/a.csv::finance"]


def test_a_code_page_is_read_and_named_in_every_report(project):
    sheet = "question;mustNotInclude\nDziękuję za zamówienie;Dziękuję\n".encode("cp1250")
    result = project.write({**PARROT, "cases/a.csv": sheet}).run()
    assert result.code == 1, result
    (warning,) = result.run["warnings"]
    assert "cases/a.csv is not Unicode" in warning
    for output in (warning, result.output, result.text("comment.md"), project.gate("list").stderr):
        assert "Windows-1250" in output
        assert "save it as UTF-8" in output


@pytest.mark.parametrize("encoding", ["cp1252", "cp850", "mac_roman", "utf-16", "utf-8-sig"])
def test_every_file_that_is_not_unicode_gets_a_warning(project, encoding):
    files = {
        "gate.yaml": "name: Un café\nagent: {type: python, function: 'parrot:answer'}\n",
        "cases/test-suite.yaml": "name: Un café\n",
        "cases/conftest.yml": "# Un café\nfixtures: []\n",
        "cases/a.yml": "test_cases:\n- test_case: Un café\n  steps: [user: hi, bot: hi]\n",
    }
    result = project.write({name: text.encode(encoding) for name, text in files.items()}).gate("list")
    assert result.code == 0, result
    warned = {line.split()[1] for line in result.stderr.splitlines()}
    assert warned == (set() if encoding.startswith("utf") else set(files))


@pytest.mark.parametrize(
    ("heading", "cell"),
    [
        ("evolution_type", "simple"),
        ("eval_model", "gpt-4o"),
        ("preference", "email"),
        ("references", "faq.md"),
        ("Turn", "1"),
        ("answer2", "x"),
        ("expected_content", "x"),
    ],
)
def test_a_column_that_only_has_a_similar_name_is_ignored(tmp_path, heading, cell):
    (case,) = read(tmp_path, f"question,expected,{heading}\nhi,hello,{cell}\n")
    assert checks(case) == [(0, "contains", ["hello"])]


@pytest.mark.parametrize("heading", ["Answers", "ground_truths", "Expected outputs", "References"])
def test_a_heading_may_be_a_plural(tmp_path, heading):
    assert checks(read(tmp_path, f"Questions,{heading}\nhi,hello\n")[0]) == [(0, "contains", ["hello"])]


@pytest.mark.parametrize(
    "totals",
    [
        ["", "Total", "", 2],
        ["", "Grand total:", 12, 2],
        ["TOTALS", "", 12, ""],
        ["", "Summe", 2, ""],
        ["", "Overall", "", 2],
        ["", "Total number of users", "", 2],
        ["合計", "", "", 2],
        ["", "Total", "", "=SUM(D2:D3)"],
    ],
)
def test_a_totals_row_is_passed_over(tmp_path, totals):
    rows = [["id", "input", "expected", "threadCount"], [1, "a", 5, 1], [2, "b", 7, 1], totals]
    assert [case.name for case in read(tmp_path, as_xlsx(rows), "a.xlsx")] == ["a", "b"]


def test_a_user_may_ask_for_the_total(tmp_path):
    assert len(read(tmp_path, "input,expected\na,5\nb,7\nTotal?,40\nTotal,sum\n")) == 4
    assert len(read(tmp_path, "input,threadCount\na,5\nb,7\nTotal of my bill,20\n")) == 3


def test_a_judged_row_whose_reference_is_missing_is_skipped(tmp_path):
    cases = read(tmp_path, "input,evalMode,ground_truth\na,semantic,nan\nb,semantic,\nc,semantic,-\n")
    assert [case.skipped for case in cases] == [True, False, False]


def test_list_verbose_shows_every_guess(project):
    script = '1. Say "Hi"\n2. The agent should greet\n3. Check if it has shipped\n4. If asked for an id, say "A-1"\n'
    native = {"script": f"You are cross.\n{script}", "rubric": "- Red flags\n- Helps\nCritical failures:\n- Lies\n"}
    sheet = "Question,Answers,evolution_type\nHow many?,11,simple\nWhy?,nan,simple\nTotal,,\n"
    result = project.write({"a.csv": sheet, "b.yaml": native}).gate("list", ".", "--verbose")
    assert result.stdout.splitlines() == [
        'a.csv:1: row 1: "Question" is utterance, "Answers" is answer, "evolution_type" is ignored',
        'a.csv:4: row 4: passed over "Total", which is no case',
        "a.csv::How many?",
        "  user: How many?",
        '    contains_answer: ["11"]',
        "  guess: there is no evalMode, so the check contains_answer is a guess",
        "a.csv::Why?  [skipped: expects nothing]",
        "  user: Why?",
        '  guess: "nan" under expected is taken for an empty cell',
        "b.yaml::b",
        "  background for the model, not a step: You are cross.",
        "  step, sent word for word: Hi",
        "  never spoken: The agent should greet",
        "  step, worded or passed over by the model: Check if it has shipped",
        "  step, sent word for word only if asked for an id: A-1",
        "  criterion (50%): Red flags",
        "  criterion (50%): Helps",
        "  critical failure: Lies",
        "3 cases in 2 files",
    ]
