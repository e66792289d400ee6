import datetime
import json
import shutil

import pytest

from gate.core.case import LoadShape
from tests.support.case_files import as_csv, as_xlsx, checks, judged, meaning, read, refusal, with_part
from tests.support.model import judgement, model
from tests.support.project import ROOT

HEADER = ["utterance", "evalMode", "expected", "turns"]
TURNS = json.dumps(
    [{"user": "It's a bill", "expected": "asks what it is for"}, {"user": "200", "expected": "bill_inquiry"}]
)
ROWS = [
    HEADER,
    ["Où est mon reçu?", "contains", "reçu||ticket", ""],
    ['Say "hi", twice;\nplease', "regex", "/^hi/i", ""],
    ["", "", "", TURNS],
]
CLEAN = as_csv(ROWS)
SAVED = {
    "byte-order mark": "\ufeff" + CLEAN,
    "semicolons and CRLF": as_csv(ROWS, delimiter=";").replace("\n", "\r\n"),
    "tabs in UTF-16": as_csv(ROWS, delimiter="\t").encode("utf-16"),
    "bars": as_csv(ROWS, delimiter="|"),
    "Windows code page": CLEAN.encode("cp1252"),
    "old Mac line ends": CLEAN.replace("\n", "\r"),
    "sep line": "sep=~\n" + as_csv(ROWS, delimiter="~"),
    "title": "Claims; regression, v2\nExported: today\n\n" + CLEAN,
    "groups above the header": "Input,,Expected,\n" + CLEAN,
    "empty rows": as_csv([[], HEADER, ["", "", ""], ROWS[1], [], *ROWS[2:], ["", " ", "", ""]]),
    "comment and repeated header": as_csv([*ROWS[:2], ["# billing"], HEADER, *ROWS[2:]]),
    "other names": as_csv([["User Utterance ", "EVAL_MODE", "expectedResponses", "Turns (JSON)"], *ROWS[1:]]),
    "other order and more columns": as_csv([[*row[::-1], "Owner", ""] for row in ROWS]),
    "spaces after separators": "\n".join(", ".join('"' + c.replace('"', '""') + '"' for c in row) for row in ROWS),
    "workbook": as_xlsx(ROWS),
    "workbook with notes": as_xlsx(
        {
            "Read me": [["Column", "Meaning"], ["turns", "a JSON array"]],
            "Tests": [["Title"], [], *(["", *row] for row in ROWS)],
        }
    ),
}


@pytest.mark.parametrize(
    ("encoding", "question"),
    [
        ("cp1250", "Gdzie jest moje zamówienie? Przesyłka została wysłana"),
        ("cp1251", "Где мой заказ? Он уже в пути"),
        ("cp1254", "Siparişim nerede? Yarın teslim edilecek mi"),
        ("cp932", "注文はどこですか。明日届きますか"),
        ("utf-16-le", "Where is my order?"),
        ("utf-8", "Â£5 Ã©"),
    ],
)
def test_the_encoding_is_detected(tmp_path, encoding, question):
    (case,) = read(tmp_path, f"utterance;expected\n{question};ok\n".encode(encoding))
    assert case.turns[0].user == question


def test_a_file_that_mixes_two_encodings_is_refused(tmp_path):
    data = "utterance;expected\nOù est le café?;là\n".encode() + "Un café;oui\n".encode("cp1252")
    assert ":3: is not text in one known encoding" in refusal(tmp_path, data)


@pytest.mark.parametrize("how", SAVED)
def test_a_file_as_people_save_it_gives_the_cases_of_a_clean_one(tmp_path, how):
    clean = read(tmp_path, CLEAN)
    assert [case.turns[0].user for case in clean] == ["Où est mon reçu?", 'Say "hi", twice;\nplease', "It's a bill"]
    assert meaning(read(tmp_path, SAVED[how])) == meaning(clean)


@pytest.mark.parametrize("name", ["cases.txt", "cases.yaml", "cases.xlsx"])
def test_the_content_tells_the_format(tmp_path, name):
    assert meaning(read(tmp_path, CLEAN, name)) == meaning(read(tmp_path, CLEAN))
    assert read(tmp_path, '[{"question": "a", "mustInclude": "b"}]', "list.csv")[0].format == "questions"


@pytest.mark.parametrize(
    ("mode", "expected", "kind", "value"),
    [
        ("intent", "a_b || #c", "intent", ["a_b", "c"]),
        ("Contains", "claim||balance||", "contains_any", ["claim", "balance"]),
        ("contains", "012", "contains", ["012"]),
        ("contains", '["a||b", 1.10]', "contains_any", ["a||b", "1.10"]),
        ("contains", "[1]", "contains", ["[1]"]),
        ("regex", r"^colo(u||)r\d", "regex", [r"^colo(u||)r\d"]),
        ("regex", "/^a|b$/gi", "regex", ["(?i)^a|b$"]),
        ("regex", "/x(a||b)/i || /c/", "regex", ["(?i:x(a||b))|(?:c)"]),
        ("regex", "/api/users", "regex", ["/api/users"]),
        ("semantic", "", "semantic", judged(None)),
        ("semantic", "yes||no", "semantic", judged("Any one of these:\n- yes\n- no")),
        ("exact", "OK", "equals", ["OK"]),
        ("", "claims_inquiry", "intent", ["claims_inquiry"]),
        ("", "9:30", "contains_answer", ["9:30"]),
        ("", "refund", "contains", ["refund"]),
        ("", "クレジットカード", "contains", ["クレジットカード"]),
        ("", "返金は30日以内に可能です", "semantic", judged("返金は30日以内に可能です")),
        ("", "退款已经处理。", "semantic", judged("退款已经处理。")),
        ("", "คุณสามารถขอคืนเงินได้", "semantic", judged("คุณสามารถขอคืนเงินได้")),
        ("exact", "None", "equals", ["None"]),
        ("contains", '["-"]', "contains", ["-"]),
        ("", "asks for the order number", "semantic", judged("asks for the order number")),
    ],
)
def test_modes(tmp_path, mode, expected, kind, value):
    (case,) = read(tmp_path, as_csv([HEADER, ["hi", mode, expected]]))
    assert checks(case) == [(0, kind, value)]


@pytest.mark.parametrize(
    "turns",
    [
        '[{"user":"He said “no”, it’s late","expected":"asks why"},'
        '{"user":"1.10","expected":"a_b","humanDelayMs":12000}]',
        "[{“user”:“He said “no”, it’s late”,“expected”:“asks why”},"
        "{“user”:“1.10”,“expected”:“a_b”,“humanDelayMs”:12000}]",
        "turns = [\n {user: 'He said “no”, it’s late', expected: ‘asks why’},\n"
        " {User: 1.10,\xa0expected: \"a_b”, humanDelayMs: '12000'},\n]",
    ],
)
@pytest.mark.parametrize("mode", ["", "semantic", "intent"])
def test_turns_hold_labels_and_prose(tmp_path, turns, mode):
    (case,) = read(tmp_path, as_csv([HEADER, ["", mode, "", turns]]))
    assert [(turn.user, turn.human_delay_ms) for turn in case.turns] == [
        ("He said “no”, it’s late", 0),
        ("1.10", 12000),
    ]
    assert checks(case) == [(0, "semantic", judged("asks why")), (1, "intent", ["a_b"])]


def test_the_rows_mode_and_expectation_reach_its_turns(tmp_path):
    (case,) = read(
        tmp_path, as_csv([HEADER, ["a bill", "contains", "paid", '[{"user": "a", "expected": "date"}, "b"]']])
    )
    assert (case.name, checks(case)) == ("a bill", [(0, "contains", ["date"]), (1, "contains", ["paid"])])


def test_load_marks(tmp_path):
    text = """input,dialogType,evalMode,expected,threadCount,requestsPerThread
a,,contains,x,1,1
b,,contains,,8,"1,000"
c,performance_scalability,,,,
d,,performance_scalability,,2.0,１E+00
"""
    assert [case.load for case in read(tmp_path, text)] == [None, LoadShape(8, 1000), LoadShape(1, 1), LoadShape(2, 1)]


def test_a_row_keeps_its_id_when_rows_are_inserted_above(tmp_path):
    long = "word " * 40
    rows = [[1, long + "a", "x"], [2, long + "b", "x"], ["TC-7", "hello", "x"]]
    before = [case.id for case in read(tmp_path, as_csv([["id", "question", "expected"], *rows]))]
    moved = [[1, long + "c", "x"], [2, *rows[0][1:]], [3, *rows[1][1:]], rows[2]]
    after = [case.id for case in read(tmp_path, as_csv([["id", "question", "expected"], *moved]))]
    assert after[1:] == before
    assert before[2] == "cases.csv::TC-7"


def test_an_id_is_the_same_however_accents_are_spelt(tmp_path):
    assert read(tmp_path, "input,expected\ncafe\u0301,x\n")[0].id == "cases.csv::caf\xe9"


def test_quotes_inside_a_bare_cell_stay(tmp_path):
    (case,) = read(tmp_path, 'input\texpected\n"Hello" she said\t5" nail\n', "cases.tsv")
    assert (case.turns[0].user, checks(case)) == ('"Hello" she said', [(0, "contains_answer", ['5" nail'])])


@pytest.mark.parametrize(
    ("value", "code", "text"),
    [
        (42, "General", "42"),
        (0.1 + 0.2, "General", "0.3"),
        (123456789012, "General", "123456789012"),
        (1.1, "0.00", "1.10"),
        (2.675, "0.00", "2.68"),
        (12, "000", "012"),
        (0.155, "0.0%", "15.5%"),
        (1234.5, '"$"#,##0.00', "$1,234.50"),
        (-1234.5, "[$€-407]#,##0_);[Red]([$€-407]#,##0)", "(€1,235)"),
        (200, '_("$"* #,##0.00_);_("$"* \\(#,##0.00\\);_("$"* "-"??_);_(@_)', "$200.00"),
        (-3, "0.0", "-3.0"),
        (5551234567, "(000) 000-0000", "(555) 123-4567"),
        (12345, "0.00E+00", "1.23E+04"),
        (2500000, '0.0,,"M"', "2.5M"),
        (5551234567, "[<=9999999]###\\-####;\\(###\\)\\ ###\\-####", "(555) 123-4567"),
        (1234567, "[<=9999999]###\\-####;\\(###\\)\\ ###\\-####", "123-4567"),
        (1.5, "# ?/?", "1 1/2"),
        (0.3125, "# ??/??", "5/16"),
        (4111111111111111, "General", "4111111111111111"),
        (True, "General", "TRUE"),
        (datetime.time(9, 30), "h:mm", "9:30"),
        (datetime.time(21, 5, 7), "hh:mm:ss AM/PM", "09:05:07 PM"),
        (datetime.timedelta(hours=36, minutes=5), "[h]:mm", "36:05"),
        (datetime.date(2026, 1, 5), "yyyy-mm-dd", "2026-01-05"),
        (datetime.date(2026, 1, 5), "dd/mm/yy", "05/01/26"),
        (datetime.date(2026, 6, 15), "[$-409]dddd, mmmm d;@", "Monday, June 15"),
        (datetime.datetime(2026, 6, 15, 8, 4), "d-mmm h:mm", "15-Jun 8:04"),
    ],
)
def test_numbers_times_and_dates_read_as_the_cell_shows_them(tmp_path, value, code, text):
    data = as_xlsx([HEADER, ["hi", "contains", value]], lambda sheet: setattr(sheet["C2"], "number_format", code))
    assert checks(read(tmp_path, data, "cases.xlsx")[0]) == [(0, "contains", [text])]


def test_every_sheet_is_read_and_a_merged_cell_counts_in_each_of_its_rows(tmp_path):
    def edit(sheet):
        sheet.merge_cells("B2:B3")
        sheet.sheet_state = "hidden"
        sheet["F2"] = "=TODAY()"  # in no column of ours

    sheets = {"Cards": [HEADER, ["a", "contains", "x"]], "Bills": [HEADER, ["b", "intent", "y"], ["c", "", "z"]]}
    cases = read(tmp_path, as_xlsx(sheets, edit), "cases.xlsx")
    assert [(case.name, case.tags, checks(case)[0][1]) for case in cases] == [
        ("a", ("Cards",), "contains"),
        ("b", ("Bills",), "intent"),
        ("c", ("Bills",), "intent"),
    ]


def test_a_formula_reads_as_its_stored_result(tmp_path):
    data = as_xlsx([HEADER, ["hi", "contains", "=6*7"]])
    saved = with_part(
        data, "sheet1.xml", lambda xml: xml.replace(b"<v />", b"<v>42</v>").replace(b"<v></v>", b"<v>42</v>")
    )
    assert checks(read(tmp_path, saved, "cases.xlsx")[0]) == [(0, "contains", ["42"])]


def formatted(code):
    def edit(sheet):
        for row in sheet.iter_rows(min_row=2):
            for cell in row:
                cell.number_format = code

    return edit


SHORT_DATE = formatted("mm-dd-yy")  # openpyxl's name for the format that follows the reader's country


def test_a_date_in_the_default_format_is_met_by_any_spelling_that_means_it(project):
    early, late = datetime.date(2026, 1, 5), datetime.date(2026, 1, 25)
    right = ["1/5/2026", "2026-01-05", "January 5, 2026", "05.01.2026"]
    rows = [["name", "utterance", "expected", "mustInclude", "mustNotInclude"]]
    rows += [[text, f"On {text}.", early] for text in (*right, "5/1/2026", "2026-01-06")]
    rows += [
        ["day first", "25/01/2026", "", late],
        ["sent", early, "1/5/2026"],
        ["banned", "5 Jan 2026", "", "", early],
    ]
    project.write(
        {
            "gate.yaml": {"agent": {"type": "python", "function": "parrot:answer"}},
            "parrot.py": "def answer(request):\n    return request['message']\n",
            "cases/dates.xlsx": as_xlsx(rows, SHORT_DATE),
        }
    )
    outcomes = {name: case["outcome"] for name, case in project.run().cases.items()}
    assert outcomes == {
        **dict.fromkeys([*right, "day first", "sent"], "passed"),
        **dict.fromkeys(["5/1/2026", "2026-01-06", "banned"], "failed"),
    }


@pytest.mark.parametrize(
    ("code", "text", "also"),
    [
        ("m/d/yy h:mm", "1/5/2026 21:05", "2026-01-05 21:05"),
        ("[$-F800]dddd\\,\\ mmmm\\ dd\\,\\ yyyy", "Monday, January 5, 2026", "2026-01-05"),
        ("[$-F400]h:mm:ss\\ AM/PM", "9:05:00 PM", "21:05"),
    ],
)
def test_other_formats_that_follow_the_country(tmp_path, code, text, also):
    moment = datetime.datetime(2026, 1, 5, 21, 5)
    (case,) = read(tmp_path, as_xlsx([HEADER, [moment, "", moment]], formatted(code)), "cases.xlsx")
    ((_, kind, spellings),) = checks(case)
    assert (case.turns[0].user, kind, spellings[0]) == (text, "contains_answer", text)
    assert also in spellings


def test_a_dash_or_not_applicable_is_no_value(tmp_path):
    text = "input,evalMode,expected,turns,threadCount,mustNotInclude\na,n/a,-,N/A,-,-\nb,,x,,,N/A\n"
    assert [(checks(case), case.load) for case in read(tmp_path, text)] == [
        ([], None),
        ([(0, "contains_answer", ["x"]), (0, "not_contains", ["N/A"])], None),
    ]


def test_a_regex_in_javascripts_dialect(tmp_path):
    (case,) = read(tmp_path, "input,evalMode,expected\na,regex,/(?<n>a)\\k<n>[^]\\u{1F600}\\[^]/u\n")
    assert checks(case) == [(0, "regex", [r"(?<n>a)(?P=n)[\s\S]\U0001F600\[^]"])]


@pytest.mark.parametrize(
    ("content", "said"),
    [
        (
            "input,evalMode,expected\nhi,contians,x\n",
            ':2: row 2: unknown evalMode "contians"; did you mean "contains"?',
        ),
        ("input,expcted\nhi,x\n", 'row 1: unknown column "expcted"; did you mean "expected"?'),
        ("input,expected,mustNotInclde\nhi,x,y\n", 'did you mean "mustNotInclude"?'),
        ("frage,expected\nhi,x\n", "no column holds what the user says"),
        ("a,b\n1,2\n", "has no header row"),
        ("input,expected\n", "holds no case"),
        ('input,expected\n"a\nb",x\nhi, there,x\n', ":4: row 3: has 3 cells, and the header has 2"),
        ('input,expected\n"hi,x\n"ho",y\n', ":2: row 2: a cell opens a quote"),
        ("input,expected,evalMde\nhi,x,exact\n", 'did you mean "evalMode"?'),
        ("input,expetced,mustInclude\nhi,x,y\n", 'did you mean "expected"?'),
        ("input,expected\n,x\n", "row 2: the user says nothing"),
        ("input,evalMode,expected\nhi,contains,||\n", '"expected" names nothing'),
        ("input,evalMode,expected\nhi,regex,yes||no\n", "matches every reply; inside a regex, write | for ||"),
        ("input,evalMode,expected\nhi,regex,(a\n", "is not a regular expression"),
        ("input,expected,expectedResponses\nhi,a,b\n", '"expected" and "expectedResponses" each stand for'),
        ("input,threadCount\nhi,1.000\n", '"threadCount" cannot be "1.000"'),
        ('turns\n[{"user": "a"\n', '"turns" is not JSON'),
        (
            as_csv([["turns"], ['[{"user": "a", "expects": "b"}]']]),
            'turn 1: unknown key "expects"; did you mean "expected"?',
        ),
        (as_csv([["turns"], ['[{"user": "a", "user": "b"}]']]), "the same key twice"),
        (as_csv([["turns"], ["[{" + '"a":{' * 70 + "}" * 71 + "]"]]), "deeper than the limit of 64"),
        (as_xlsx([HEADER, ["hi", "contains", "=A1"]]), 'sheet "Tests", row 2: cell C2 is a formula that has no stored'),
        (as_xlsx([HEADER, ["#NAME?", "contains", "x"]]), "cell A2 shows the error #NAME?"),
        (
            as_xlsx([HEADER, ["hi", "", datetime.date(2026, 1, 5)]], formatted("[$-407]d. mmmm yyyy")),
            "cell C2 names a month or day in a language other than English",
        ),
        ("input,expected 1,expected 2\nhi,a,b\n", 'keep one column "expected", with ||'),
        (as_xlsx({"A": ROWS, "B": [["question", "wanted"], ["a", "b"]]}), 'sheet "B", row 1: no column holds what is'),
        (as_xlsx(ROWS)[:900], "is damaged"),
        (b"\xd0\xcf\x11\xe0" + bytes(100), "save it as .xlsx"),
    ],
    ids=lambda value: value[:40] if isinstance(value, str) else "workbook",
)
def test_what_is_wrong_or_ambiguous_is_named(tmp_path, content, said):
    assert said in refusal(tmp_path, content)


def test_every_bad_row_is_named_at_once(project):
    project.write({"cases.xlsx": as_xlsx([HEADER, ["a", "regex", "("], ["b", "contains", "x"], ["c", "fuzzy", "x"]])})
    result = project.gate("list", "cases.xlsx")
    assert result.code == 2
    assert 'cases.xlsx:2: sheet "Tests", row 2' in result.stderr
    assert 'cases.xlsx:4: sheet "Tests", row 4' in result.stderr


def test_a_sheet_gates_a_pull_request(project):
    shutil.copytree(
        ROOT / "examples/spreadsheet", project.path, dirs_exist_ok=True, ignore=shutil.ignore_patterns(".gate")
    )
    project.commit()
    project.pull_request({"agent.py": (project.path / "agent.py").read_text().replace("REQ-20417", "pending")})
    result = project.run("--base", "main")
    assert result.code == 1, result
    changes = {name: case["change"] for name, case in result.cases.items()}
    assert changes.pop("I lost my card") == "regressed"
    assert list(changes.values()) == ["unchanged"] * 3  # the load row stays out


def test_a_mixed_row_is_judged_and_its_delay_is_recorded_but_not_waited_for(project, serve):
    agent = serve(lambda asked: {"reply": "What is it for?", "intent": "bill_inquiry"})
    judge = serve(model(judgement))
    turns = json.loads(TURNS)
    turns[1]["humanDelayMs"] = 3_600_000
    config = {
        "agent": {"type": "http", "url": agent.url},
        "judge": {"model": "m", "base_url": judge.url, "api_key": "k"},
    }
    result = project.write({"gate.yaml": config, "cases/a.csv": as_csv([["turns"], [json.dumps(turns)]])}).run()
    assert result.code == 0, result
    (trial,) = result.trials
    assert [(check["kind"], check["outcome"]) for check in trial["checks"]] == [
        ("semantic", "passed"),
        ("intent", "passed"),
    ]
    assert "asks what it is for" in judge.requests[0].body.decode()
    second = trial["transcript"]["exchanges"][1]
    assert second["latency_ms"] < second["human_delay_ms"] == 3_600_000


@pytest.mark.parametrize(
    ("said", "encoding", "padding"),
    [
        ("Где мой заказ? Он должен был прийти вчера.", "cp866", b""),
        ("Wo ist mein Päckchen?", "utf-8", b"\0"),
    ],
)
def test_cyrillic_dos_files_and_utf8_that_ends_in_a_nul_are_read(project, said, encoding, padding):
    sheet = f'name,input,expected\na,"{said}",ok\n'.encode(encoding) + padding
    (listed,) = project.write({"cases/a.csv": sheet}).listed("cases")
    assert listed["turns"] == [said]
