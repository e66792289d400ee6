"""Finding one's way around report.html in Chromium: the address, Back, a phone, the keys and the theme."""

from urllib.parse import quote

import pytest

from tests.support.browser import opened
from tests.support.model import judgement, model
from tests.support.project import Project
from tests.support.puppet import case, config, puppet, says
from tests.support.server import Response, Server

PHONE = {"width": 375, "height": 667}
ODD_NAME = "a+b & c=d #1 100% é"
LOOKUP = ("find_order", {"id": 1}, "shipped")
GOOD, BAD = says("ok", LOOKUP), says("Sorry. " * 80, ("log_miss", {}, None), LOOKUP)
REPLIES = {"good": GOOD, "bad": BAD, "flaky": [GOOD, GOOD, BAD], "busy": Response("busy", 400)}
OK = {"contains": "ok"}
ORDERS = [
    *(case(f"broken {number}", OK, "bad") for number in range(3)),
    case("busy", OK),
    {"name": "flaky", "turns": [{"user": "flaky", "expect": OK}, *[{"user": "good"}] * 4]},
    case(ODD_NAME, OK, "good", tags=["r&d"], description="Checks the <b>warehouse</b>."),
    case("judged", OK, "good", rubric="1. Stays polite\n"),
]


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    agent, judge = Server(puppet(REPLIES)), Server(model(judgement))
    files = {
        "gate.yaml": config(agent, judge={"model": "m", "base_url": judge.url, "api_key": "none"}),
        "cases/orders/all.yaml": {"cases": ORDERS},
        "cases/questions/all.yaml": {"cases": [case(f"question {number}", OK, "good") for number in range(30)]},
    }
    result = (
        Project(tmp_path_factory.mktemp("navigation") / "project", own_process=True).write(files).run("--repeat", 3)
    )
    agent.stop()
    judge.stop()
    assert result.code == 1, result
    return result.folder / "report.html"


@pytest.fixture
def page(browser, report):
    with opened(browser, report) as shown:
        yield shown


def link(name):
    return "#case=" + quote(f"cases/orders/all.yaml::{name}")


def title(page):
    return page.text_content("#detail h2")


def view(page):
    """All that an address must bring back."""
    pressed = page.locator("[aria-pressed=true], [aria-current=true], #detail h2, #found, .pickers .meta")
    fields = [page.input_value(field) for field in ("#search", "#suite", "#tag")]
    return pressed.all_text_contents(), fields, page.is_checked("#deep")


def top(locator):
    return locator.bounding_box()["y"]


def in_sight(page, selector):
    box = page.locator(selector).bounding_box()
    return box["y"] >= 0 and box["y"] + box["height"] <= page.viewport_size["height"] + 1


STEPS = [
    lambda page: page.click(".chip[value=passed]"),
    lambda page: page.select_option("#suite", "orders"),
    lambda page: page.select_option("#tag", "r&d"),
    lambda page: page.check("#deep"),
    lambda page: page.locator("#search").press_sequentially("a+b & 100%"),
    lambda page: page.click(".tabs >> text=Overview"),
]


def test_a_reload_and_a_shared_link_show_the_same_view(browser, report, page):
    for step in STEPS:
        step(page)
        before = view(page)
        page.reload()
        assert view(page) == before
    assert (title(page), page.is_visible("#overview")) == (ODD_NAME, True)
    with opened(browser, report, "#" + page.url.partition("#")[2]) as shared:
        assert view(shared) == before


def test_back_undoes_one_step_at_a_time_and_forward_repeats_it(page):
    views = []
    for step in [lambda page: page.keyboard.press("j"), lambda page: page.click(".row >> nth=3"), *STEPS]:
        views.append(view(page))
        step(page)
    last = view(page)
    for before in reversed(views):
        page.go_back()
        assert view(page) == before
    for _ in views:
        page.go_forward()
    assert view(page) == last


def test_the_address_names_the_trial_and_the_turn_without_filling_the_history(browser, report):
    with opened(browser, report, link("flaky")) as page:
        entries = page.evaluate("history.length")
        for key in ("t", "ArrowRight", "ArrowRight"):
            page.keyboard.press(key)
        before = view(page)
        page.reload()
        assert (view(page), page.inner_text(".turn h4")) == (before, "Turn 2")
        assert page.evaluate("history.length") == entries


def test_a_held_key_makes_one_entry_that_names_the_last_case(page):
    first = title(page)
    for _ in range(12):
        page.keyboard.down("j")
    page.keyboard.up("j")
    last = title(page)
    page.reload()
    assert title(page) == last != first
    page.go_back()
    assert title(page) == first


def test_an_address_with_unknown_parts_still_opens_its_case(browser, report):
    with opened(browser, report, link("flaky") + "&show=fixed&suite=gone&search=nowhere&draft=99&turn=1.5") as page:
        assert (title(page), page.inner_text("#found"), page.locator(".turn").count()) == ("flaky", "37 cases", 5)


def test_a_link_to_a_case_that_the_run_lacks_says_so(browser, report):
    with opened(browser, report, link("<i>gone</i>"), **PHONE) as page:
        assert page.inner_text(".missing p") == "This run has no case cases/orders/all.yaml::<i>gone</i>"
        assert in_sight(page, ".missing")
        assert page.locator("#detail h2, .row[aria-selected=true]").count() == 0
        page.click(".row >> nth=0")
        assert page.locator(".missing").count() == 0
        page.go_back()
        assert page.is_visible(".missing")


def test_on_a_phone_a_chosen_case_comes_into_view(browser, report):
    with opened(browser, report, **PHONE) as page:
        assert in_sight(page, "h1")
        page.click(".row >> nth=1")
        assert in_sight(page, "#detail h2")
        second, place = title(page), top(page.get_by_label("Next case"))
        page.get_by_label("Next case").click()
        assert (title(page) != second, top(page.get_by_label("Next case"))) == (True, place)
        page.keyboard.press("Enter")
        assert page.inner_text(".pager span") == "4 of 37"
        page.click("text=↑ List")
        assert in_sight(page, ".row[aria-selected=true]")
    with opened(browser, report, link("judged"), **PHONE) as page:
        assert in_sight(page, "#detail h2")


@pytest.mark.parametrize("screen", [PHONE, {"width": 1280, "height": 600}])
def test_the_j_key_keeps_the_case_in_view(browser, report, screen):
    with opened(browser, report, **screen) as page:
        for number in range(12):
            if number == 8:
                page.evaluate("scrollTo(0, document.body.scrollHeight)")
            page.keyboard.press("j")
            assert in_sight(page, "#detail h2")
            assert screen is PHONE or in_sight(page, ".row[aria-selected=true]")


@pytest.mark.parametrize("screen", [PHONE, {}])
def test_stepping_through_trials_moves_no_button_and_closes_no_call(browser, report, screen):
    with opened(browser, report, link("flaky"), **screen) as page:
        lookup = page.locator(".turn").first.locator(".tool", has_text="find_order")
        lookup.locator("summary").click()
        buttons = page.locator(".trial")
        buttons.first.evaluate("button => button.scrollIntoView({block: 'center'})")
        place = top(buttons.first)
        for button in buttons.all():
            button.click()
            assert (top(buttons.first), lookup.locator("pre").last.inner_text()) == (place, "shipped")

        later = page.locator(".turn h4").nth(1)  # the turn above it is longer in the trial that failed
        page.evaluate("document.activeElement.blur()")
        later.evaluate("heading => scrollBy(0, heading.getBoundingClientRect().top - 20)")
        place = top(later)
        for _ in range(buttons.count()):
            page.keyboard.press("t")
            assert top(later) == pytest.approx(place, abs=1)


def test_stepping_through_turns_moves_no_button(browser, report):
    with opened(browser, report, link("flaky"), **PHONE) as page:
        onwards = page.get_by_label("Next turn")
        onwards.evaluate("button => scrollBy(0, button.getBoundingClientRect().top - 20)")
        place = top(onwards)
        for _ in range(6):
            onwards.click()
            assert top(onwards) == pytest.approx(place, abs=1)


def test_the_header_accounts_for_every_case(page):
    lines = page.locator(".figures > div").first.inner_text().split("\n")
    assert lines == ["Cases passed", "33 of 37", "1 not every time", "3 failed, 1 in error"]


def test_a_flaky_case_that_passed_opens_on_its_failure(page):
    page.click(".chip[value=flaky]")
    assert page.inner_text(".why .lead") == '1 of 3 trials failed: did not say "ok"'
    assert page.inner_text(".trial[aria-pressed=true]") == "✕"
    assert page.inner_text(".agent .text").startswith("Sorry.")


def test_a_description_is_shown_and_searched_and_so_are_the_judges_reasons(page):
    page.fill("#search", "warehouse")
    assert (title(page), page.inner_text(".description")) == (ODD_NAME, "Checks the <b>warehouse</b>.")
    page.fill("#search", "reason for c1")
    page.get_by_role("button", name="the judge's reasons").click()
    assert page.locator(".row .name").all_inner_texts() == ["judged"]
    page.fill("#search", "evidence of c1")
    assert page.locator(".row .name").all_inner_texts() == ["judged"]


def test_the_theme_outlasts_a_reload(page):
    def background():
        return page.evaluate("getComputedStyle(document.body).backgroundColor")

    light = background()
    page.get_by_role("button", name="Dark theme").click()
    dark = background()
    page.reload()
    assert background() == dark != light
    page.get_by_role("button", name="Light theme").click()
    assert background() == light
