"""report.html of real runs, in Chromium."""

import dataclasses
import tracemalloc
from urllib.parse import quote

import pytest

from gate.core.files import write_atomically
from gate.reports import html
from gate.store.journal import Journal
from gate.store.runs import load_run
from tests.support.browser import opened
from tests.support.model import Says, judgement, model
from tests.support.project import Project
from tests.support.puppet import case, config, puppet, says
from tests.support.server import Response, Server

MARKUP = '</script><!--<script>alert(1)</script><img src=x onerror=alert(2)><a href="x">{{ 7*7 }}</a> &amp;'
FIND = ("find_order", {"id": "A-1"}, {"status": "delivered", "parcel": 12345678901234567890})
PAY = ("refund", {"id": "A-1"}, {"euros": 59})
EVENTS = [{"event": "flow_started", "flow_id": "refund"}, {"event": "slot", "name": "reason", "value": "too small"}]
DRAFT = {
    "I want my money back": says("What is your order number?", events=EVENTS, cost=0.002),
    "It is A-1": says("I have refunded 59 euros.", PAY, FIND, events=[{"event": "slot", "name": "id", "value": "A-1"}]),
    "Thanks": says("You are welcome."),
    "opening hours": [says("From 9:30."), says("From 9:30."), says("From noon.")],
    "greets": says("Hello, I sell unicycles."),
    "warranty": says("5 years."),
    "overloaded": Response("busy", 400),
    "markup": says(f"{MARKUP} \x00\x1b[31m\u202e", (MARKUP, {MARKUP: MARKUP}, MARKUP), intent=MARKUP),
    "long": says("x" * 1_000_000),
}
BASELINE = {
    "It is A-1": says("I have refunded 59 euros. They arrive within 5 days.", FIND, PAY, events=[]),
    "warranty": says("2 years."),
}
REFUND = {
    "name": "refund",
    "tags": ["money"],
    "turns": [
        {"user": "I want my money back", "expect": {"contains": "order number"}},
        {"user": "It is A-1", "expect": {"tool_order": ["find_order", "refund"]}},
        {"user": "Thanks"},
    ],
    "rubric": "1. Says when the money arrives (60%)\n2. Stays polite (40%)\nCritical Failures:\n- Refunds blindly\n",
}
QUESTIONS = [
    case("greets", {"contains": "hello"}),
    case("opening hours", {"contains": "9:30"}),
    case("warranty", {"contains": "5 years"}),
    case("overloaded", {"contains": "hello"}),
    case(MARKUP, {"equals": MARKUP}, "markup", tags=[MARKUP]),
    case("long", {"contains": "x"}),
]


def judge(call):
    return judgement(call) if "within 5 days" in call.text else judgement(call, [0, 1], ["f1"], "Gives no date.")


@pytest.fixture
def project(tmp_path):
    """Playwright keeps an event loop running in this thread, so the command cannot run in it."""
    return Project(tmp_path / "project", own_process=True)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    agent, models = Server(puppet(DRAFT, BASELINE)), Server(model(judge))
    settings = config(agent, baseline=True, judge={"model": "judge", "base_url": models.url, "api_key": "none"})
    settings |= {"name": f"shop {MARKUP}", "prices": {"judge": {"input": 1, "output": 2}}}
    files = {"cases/orders/refund.yaml": REFUND, "cases/questions/all.yaml": {"cases": QUESTIONS}}
    result = (
        Project(tmp_path_factory.mktemp("page") / "project", own_process=True)
        .write({"gate.yaml": settings, **files})
        .run("--repeat", 3)
    )
    agent.stop()
    models.stop()
    assert result.code == 1, result
    return result.folder


@pytest.fixture
def page(browser, folder):
    with opened(browser, folder / "report.html") as shown:
        yield shown


def names(page):
    return page.locator(".row .name").all_inner_texts()


def title(page):
    return page.inner_text("#detail h2")


def test_opens_on_the_verdict_and_the_worst_case(page):
    assert page.inner_text("h1") == "Blocked"
    assert "1 case regressed" in page.inner_text(".reasons")
    assert names(page)[:3] == ["refund", "overloaded", MARKUP]
    assert title(page) == "refund"
    assert page.inner_text(".why .lead") == "called refund before find_order"
    assert page.locator(".diagnosis").count() == 0  # no family fits calls in the wrong order
    assert page.inner_text(".replay code").endswith("cases/orders/refund.yaml::refund")

    assert page.locator(".turn").count() == 3
    assert page.inner_text(".turn.first-difference h4").split("\n") == [
        "Turn 2",
        "differs in tool calls, events, reply",
    ]
    assert page.locator(".turn.first-difference .baseline .tool .name").all_inner_texts() == ["find_order", "refund"]
    assert page.locator(".turn.first-difference .draft .tool .name").all_inner_texts() == ["refund", "find_order"]
    assert page.inner_text(".turn.first-difference .baseline .agent mark") == "They arrive within 5 days."
    assert page.locator(".turn.first-difference .draft .agent mark").count() == 0

    criterion = page.locator(".draft .criterion").first.inner_text()
    assert criterion.split("\n") == [
        "Says when the money arrives",
        "weight 60%",
        "0.00",
        "reason for c1",
        "evidence of c1",
    ]
    assert page.locator(".draft >> text=Critical failure: Refunds blindly").count() == 1
    assert page.locator(".baseline >> text=Avoided: Refunds blindly").count() == 1


def test_steps_through_the_turns_by_keyboard(page):
    page.keyboard.press("ArrowRight")
    assert "flow_started" in page.inner_text(".turn .draft .events")
    page.keyboard.press("ArrowRight")
    assert page.locator(".turn").count() == 1
    assert page.locator(".draft .tool pre").all_inner_texts()[2:] == [
        '{\n  "id": "A-1"\n}',
        '{\n  "status": "delivered",\n  "parcel": 12345678901234567890\n}',
    ]
    assert page.locator(".draft .slots dd").all_inner_texts() == ["too small", "A-1 set now"]
    assert page.inner_text(".draft .agent .time").endswith(" ms")
    page.keyboard.press("ArrowLeft")
    page.keyboard.press("ArrowLeft")
    assert page.locator(".turn").count() == 3

    page.get_by_label("Next turn").press("Enter")
    page.keyboard.press("Enter")
    assert page.inner_text(".turn h4").startswith("Turn 2"), "the button keeps the focus when the case is redrawn"


def test_search_and_filters(page):
    page.keyboard.press("/")
    page.keyboard.type("HOURS open")
    assert (names(page), title(page), page.inner_text("#found")) == (["opening hours"], "opening hours", "1 of 7 cases")
    page.fill("#search", "unicycles")
    assert (names(page), page.inner_text("#detail p")) == ([], "No case matches.")
    page.check("#deep")
    assert names(page) == ["greets"]
    page.fill("#search", "")
    for chip, expected in {"fixed": ["warranty"], "error": ["overloaded"], "flaky": ["opening hours"]}.items():
        page.click(f".chip[value={chip}]")
        assert names(page) == expected
    page.click(".chip[value=all]")
    page.select_option("#tag", "money")
    assert names(page) == ["refund"]
    page.select_option("#suite", "questions")
    assert names(page) == []


def test_an_address_opens_a_flaky_case_with_every_trial(browser, folder):
    with opened(browser, folder / "report.html", "#case=" + quote("cases/questions/all.yaml::opening hours")) as page:
        assert title(page) == "opening hours"
        trials = page.locator(".draft .trial").count()
        assert trials == next(len(each.draft) for each in load_run(folder).cases if each.flaky)
        seen = set()
        for _ in range(trials):
            page.keyboard.press("t")
            seen.add((page.inner_text(".draft .agent .text"), page.locator(".turn.first-difference").count()))
        assert seen == {("From 9:30.", 0), ("From noon.", 1)}


def test_agent_text_stays_text(page):
    page.locator(".row").nth(2).click()
    page.keyboard.press("ArrowRight")
    assert title(page) == MARKUP
    assert page.title() == f"Blocked · shop {MARKUP}"
    assert page.inner_text(".draft .agent .text") == MARKUP + r" \u0000\u001b[31m\u202e"
    assert page.locator(".draft .tool pre").last.inner_text() == MARKUP
    assert page.locator("img, a[href=x], body script:not([type])").count() == 1


def test_a_huge_reply_is_shortened_and_says_where_the_rest_is(page):
    page.fill("#search", "::long")
    assert page.inner_text(".draft .agent .text").endswith("980,000 more characters in trials.jsonl")


def test_overview(page, folder):
    page.click("text=Overview")
    assert not page.is_visible("#cases")
    rows = [" ".join(row.split()) for row in page.locator("#overview tr").all_inner_texts()]
    assert {"tool_order 0 of 3 0%", "contains 14 of 15 93%", "orders 0 of 1"} <= set(rows)
    spent = load_run(folder).spend["judge"]
    assert f"judge (judge) {spent.calls} {spent.input_tokens:,} {spent.output_tokens} ${spent.cost:.4f}" in rows
    page.go_back()
    assert page.is_visible("#cases")


def test_without_scripts_the_verdict_and_totals_still_show(browser, folder):
    with opened(browser, folder / "report.html", java_script_enabled=False) as page:
        assert page.inner_text("h1") == "Blocked"
        assert page.is_visible("text=Accuracy by type of check")


CONTRAST = """() => {
  const canvas = new OffscreenCanvas(1, 1).getContext('2d', {willReadFrequently: true});
  const light = (colour) => {
    canvas.fillStyle = colour;
    canvas.fillRect(0, 0, 1, 1);
    const [r, g, b] = [...canvas.getImageData(0, 0, 1, 1).data].map((part) => ((part / 255 + 0.055) / 1.055) ** 2.4);
    return 0.2126 * r + 0.7152 * g + 0.0722 * b + 0.05;
  };
  const behind = (node) => {
    const colour = getComputedStyle(node).backgroundColor;
    return colour === 'rgba(0, 0, 0, 0)' ? behind(node.parentElement) : colour;
  };
  const hasText = (node) => node.offsetHeight && [...node.childNodes].some((child) => child.data?.trim());
  const worded = [...document.querySelectorAll('body *:not(.stack span)')].filter(hasText); // those float
  const ratios = worded.map((node) => light(getComputedStyle(node).color) / light(behind(node)));
  return [light(behind(document.body)), Math.min(...ratios.map((ratio) => Math.max(ratio, 1 / ratio)))];
}"""


@pytest.mark.parametrize("scheme", ["light", "dark"])
def test_is_legible_in_both_themes_and_fits_a_phone(browser, folder, scheme):
    with opened(browser, folder / "report.html", width=375, color_scheme=scheme) as page:
        for tab in ("Overview", "Cases"):
            page.click(f".tabs >> text={tab}")
            page.keyboard.press("ArrowRight")  # unfolds a turn
            brightness, contrast = page.evaluate(CONTRAST)
            assert (brightness > 0.5) == (scheme == "light")
            assert contrast >= 4.5
            assert page.evaluate("document.documentElement.scrollWidth") <= 375
        page.click("#theme")
        assert (page.evaluate(CONTRAST)[0] > 0.5) == (scheme == "dark")


def multiplied(folder, name, times):
    run = load_run(folder)
    one = next(each for each in run.cases if each.name == name)
    one = dataclasses.replace(one, draft=one.draft[:1], baseline=one.baseline[:1])
    run.cases = [dataclasses.replace(one, id=f"case {n}", name=f"case {n}.") for n in range(times)]
    return run


def test_ten_thousand_cases_keep_the_page_small(browser, folder, tmp_path):
    with Journal(folder) as journal:
        write_atomically(
            tmp_path / "report.html", html.render(multiplied(folder, "greets", 10_000), journal.read, folder)
        )
    with opened(browser, tmp_path / "report.html") as page:
        assert page.locator(".row").count() < 50
        page.locator("#list").press("End")
        assert (title(page), names(page)[-1]) == ("case 9999.", "case 9999.")
        assert "unicycles" in page.inner_text(".draft .agent")
        page.fill("#search", "7777.")
        assert names(page) == ["case 7777."]


def test_conversations_stream_and_those_without_room_say_so(browser, folder, tmp_path):
    run = multiplied(folder, "long", 40)
    with Journal(folder) as journal:
        tracemalloc.start()
        write_atomically(tmp_path / "report.html", html.render(run, journal.read, folder, max_bytes=1_000_000))
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    assert peak < 15_000_000, "the conversations that found room come to 50 MB"
    with opened(browser, tmp_path / "report.html") as page:
        assert page.locator(".turn").count() == 1
        page.locator("#list").press("End")
        assert "gate report --full" in page.inner_text("#detail")


def test_shows_the_definition_of_a_tool(browser, project, serve):
    def answer(call):
        return "Done." if call.messages[-1]["role"] == "tool" else Says(tools=[("refund", {"id": "A-1"})])

    agent = {"type": "prompt", "model": "m", "base_url": serve(model(answer)).url, "api_key": "none"}
    project.write(
        {
            "gate.yaml": {"agent": agent | {"prompt": "prompt.md", "tools": "tools.json"}},
            "prompt.md": "Help.",
            "tools.json": '[{"type": "function", "function": {"name": "refund", "description": "Pays an order back"}}]',
            "cases/a.yaml": case("refund", {"tool_called": "refund"}, mocks=[{"tool": "refund", "error": "no funds"}]),
        }
    )
    result = project.run()
    assert result.code == 0, result
    with opened(browser, result.folder / "report.html") as page:
        assert page.inner_text("h1") == "Passed"
        page.click(".tool > summary")
        page.click("text=Definition")
        page.wait_for_selector("text=Pays an order back")
        assert {"mock", "no funds"} <= set(page.inner_text(".tool").split("\n"))


def test_a_load_test_alone(browser, project, serve):
    project.write({"gate.yaml": config(serve(puppet(DRAFT))), "cases/a.yaml": QUESTIONS[0]})
    result = project.run("--users", 2, "--requests", 5, command="load")
    with opened(browser, result.folder / "report.html") as page:
        assert page.locator(".tabs a").all_inner_texts() == ["Load", "Overview"]
        assert "10 conversations" in page.inner_text("#load-test")
    with opened(browser, result.folder / "report.html", "#case=greets") as page:
        assert page.inner_text(".missing p") == "This run has no case greets"
