"""What report.html shows of the agent, in Chromium: its tool calls, how its model calls differ, and its logs."""

import shutil
from pathlib import Path

import pytest

from tests.support.bots import in_repo, suite
from tests.support.browser import opened
from tests.support.model import Says
from tests.support.project import Project
from tests.support.providers import provider, provider_env
from tests.support.puppet import case, config, puppet, says

KEY = "sk-live-0123456789abcdef"
TOOL_AGENT = Path(__file__).parents[1].joinpath("support/tool_agent.py").read_text()
PRICED = """
PROMPT = "\\n".join([*(f"Rule {number}." for number in range(9)), "You may promise a refund.", "Be brief."])

def run(name):
    return '{"price": 10.50}'
"""
LOGGING = """
import os, sys

def reply(request):
    print("</pre><img src=x> got", request["message"], "with", os.environ["SHOP_KEY"], file=sys.stderr)
    return {"hours": "ok", "wifi": "ok"}[request["message"]]
"""


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path / "project", own_process=True)


def compact(texts):
    return ["".join(text.split()) for text in texts]


def test_a_tool_call_is_shown_as_it_came(browser, project, serve):
    written = '{"price":10.50,"2":1e3,"1":[],"note":"a \\"b\\", {c}: \\u00e9"}'
    results = [written, {"2024": 10.0, "2023": 12345678901234567890}, "{not json", "", 0]
    reply = says(
        "ok", *(("find", {}, result) for result in results), events=[{"event": "slot", "name": "n", "value": 2.0}]
    )
    reply["tool_calls"].append({"name": "pay", "arguments": {}, "error": "declined", "result": {"paid": 5}})
    project.write({"gate.yaml": config(serve(puppet({"a": reply}))), "cases/a.yaml": case("a", {"contains": "ok"})})
    with opened(browser, project.run().folder / "report.html") as page:
        page.keyboard.press("ArrowRight")
        assert page.locator(".tool pre:last-child").all_inner_texts() == [
            '{\n  "price": 10.50,\n  "2": 1e3,\n  "1": [],\n  "note": "a \\"b\\", {c}: é"\n}',
            '{\n  "2024": 10.0,\n  "2023": 12345678901234567890\n}',
            *("{not json", "empty", "0", '{\n  "paid": 5\n}'),
        ]
        assert page.locator(".tool").last.locator(".label").all_inner_texts() == ["Input", "Error", "Result"]
        assert page.inner_text(".slots dd") == "2.0 set now"


def test_a_case_leads_with_a_diff_and_a_model_call_has_it_in_context(browser, project, serve):
    def script(seen):
        if not seen.results:
            return Says(tools=[("refund", {"id": "A-1"})])
        return "No." if "never" in seen.system else "Done."

    project.env = provider_env(serve(provider(script))) | {"TOOL_LOG": str(project.path.parent / "tools.log")}
    settings = {"agent": {"type": "python", "function": "agent:reply", "proxy": True}}
    project.commit(
        {"gate.yaml": settings, "agent.py": TOOL_AGENT + PRICED, "cases/a.yaml": case("a", {"contains": "Done"})}
    )
    project.pull_request({"agent.py": TOOL_AGENT + PRICED.replace("may promise", "may never promise")})
    with opened(browser, project.run("--base", "main").folder / "report.html") as page:
        assert page.locator(".difference, .why").first.get_attribute("class") == "difference"
        changed = ["− mainYou may promise a refund.", "+ draftYou may never promise a refund."]
        assert page.locator(".difference .line").all_text_contents() == changed
        assert compact(page.locator(".difference mark").all_text_contents()) == ["never"]
        assert page.inner_text(".turn h4 .badge") == "differs in system prompt, reply"
        for side in ("baseline", "draft"):
            page.locator(f".{side} .model", has_text="prompt differs").locator("summary").click()
            page.click(f".{side} .definition >> text=System prompt")
            lines = page.locator(f".{side} .model .line").all_text_contents()
            assert lines == ["8 equal lines", "Rule 8.", *changed, "Be brief."]
        page.click(".draft .tool > summary")
        assert page.locator(".draft .tool pre").last.inner_text() == '{\n  "price": 10.50\n}'


def test_another_result_of_a_tool_is_marked(browser, project, serve):
    def reply(text, status):
        return {"a": says(text, ("find", {"id": 1}, "same"), ("find", {"id": 2}, {"status": status, "items": 3}))}

    agent = serve(puppet(reply("no", "lost"), reply("ok", "shipped")))
    project.write({"gate.yaml": config(agent, baseline=True), "cases/a.yaml": case("a", {"contains": "ok"})})
    with opened(browser, project.run().folder / "report.html") as page:
        page.keyboard.press("ArrowRight")
        assert [call.locator(".badge").all_inner_texts() for call in page.locator(".draft .tool").all()] == [
            [],
            ["result differs"],
        ]
        assert page.locator(".tool mark").all_inner_texts() == ["shipped", "lost"]


def test_a_family_is_named_under_the_reason_and_counted(browser, project, serve):
    searched = says("Within 30 days.", ("search_notes", {"query": "returns"}, "Returns: within 30 days."))
    agent = serve(puppet({"a": says("Any time.")}, {"a": searched}))
    project.write({"gate.yaml": config(agent, baseline=True), "cases/a.yaml": case("a", {"contains": "30 days"})})
    with opened(browser, project.run().folder / "report.html") as page:
        assert page.inner_text(".why .diagnosis strong") == "did not search"
        page.click(".tabs >> text=Overview")
        assert page.locator("#overview tr", has_text="did not search").inner_text().split()[-1] == "1"


def test_a_crash_leads_to_the_whole_log_also_on_a_rebuilt_page(browser, project):
    project.env["SHOP_KEY"] = KEY
    project.commit(
        in_repo(suite("hours", "refunds"), {"hours": "ok", "refunds": "ok"}, baseline={"setup": "echo built"})
    )
    project.pull_request({"agent/bot.py": LOGGING})
    folder = project.run("--base", "main").folder
    artifact = shutil.copytree(folder, project.path.parent / "artifact", ignore=shutil.ignore_patterns("*.html"))
    assert project.gate("report", artifact).code == 0
    for report in (folder / "report.html", artifact / "report.html"):
        assert KEY not in report.read_text()
        with opened(browser, report) as page:
            assert page.inner_text("#detail .log").endswith("KeyError: 'refunds'")
            page.set_viewport_size({"width": 1100, "height": 500})
            page.click("text=Open the whole log")
            assert 0 <= page.locator("#logs h2").first.bounding_box()["y"] < 500
            assert page.inner_text("#log-draft") == (folder / "agent-draft.log").read_text().strip()
            assert "</pre><img src=x> got hours with ***" in page.inner_text("#log-draft")
            assert "built" in page.inner_text("#log-baseline")
            page.go_back()
            assert page.is_visible("#detail .log")


def test_a_merged_page_has_the_log_of_every_shard(browser, project):
    project.env["SHOP_KEY"] = KEY
    project.write(in_repo(suite("hours", "wifi"), {}) | {"agent/bot.py": LOGGING})
    shards = [project.run("--shard", f"{number}/2").folder for number in (1, 2)]
    with opened(browser, project.run(*shards, command="merge").folder / "report.html", "#logs") as page:
        assert page.is_visible("#log-draft")
        assert all(f"got {name} with ***" in page.inner_text("#log-draft") for name in ("hours", "wifi"))


def test_a_log_is_capped_and_a_link_in_its_place_is_not_followed(browser, project):
    folder = project.write(in_repo(suite("hours"), {"hours": "ok"}) | {"private.txt": "not for the page"}).run().folder
    assert 'href="#logs"' not in (folder / "report.html").read_text(), "the agent wrote nothing"
    (folder / "agent-draft.log").write_bytes(b"a line\n" * 500_000 + b"\x1b\xff the end")
    (folder / "agent-baseline.log").symlink_to(project.path / "private.txt")
    assert project.gate("report", folder).code == 0
    assert (folder / "report.html").stat().st_size < 1_200_000
    with opened(browser, folder / "report.html", "#logs") as page:
        [log] = page.locator("#logs pre").all()
        assert log.text_content().endswith("\\x1b\ufffd the end")
        assert log.evaluate("log => log.scrollHeight - log.scrollTop - log.clientHeight") < 2
