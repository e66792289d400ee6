"""The first difference between main and the draft, in run.json and in the reports."""

import itertools
import json

import pytest

from tests.support.model import Says, model, refusal
from tests.support.puppet import case, config, puppet, says

TWO_TURNS = [{"user": "Good morning to you"}, {"user": "Where is it?", "expect": {"contains": "delivered"}}]
SETTINGS = {"limits": {"concurrency": 2}}
wordings = itertools.count()


def script(seen):
    """It never words a reply in the same way twice, and fails the case if its request holds the word "broken"."""
    if "Where" not in seen.user:
        return f"Hello, number {next(wordings)}."
    if not seen.results:
        return Says(tools=[("find_order", {"id": "A-1"})])
    return f"It is {'lost' if 'broken' in json.dumps(seen.body) else 'delivered'}, number {next(wordings)}."


def regress(shop, main, draft, *, model=script, cases=None, variables=None, **settings):
    """Plays a pull request that replaces the code `main` with `draft`, at the end of the agent's file."""
    cases = cases or [{"name": "order", "turns": TWO_TURNS, "variables": variables or {}}]
    project = shop.prepare(model, cases, main, **SETTINGS | settings)
    project.commit()
    code = (project.path / "agent.py").read_text()
    project.pull_request({"agent.py": code.removesuffix(main) + draft})
    result = project.run("--base", "main")
    assert result.code == 1, result.output
    return result


def found(result, name="order"):
    difference = result.cases[name]["first_difference"]
    return difference["kind"], difference["turn"], difference["detail"].split("\n")


def edit_requests(code):
    """Agent code that changes each request's `body` before it is sent."""
    return f"\nsend = post\ndef post(variable, path, body):\n    {code}\n    return send(variable, path, body)\n"


NOISY_PROMPT = """
import datetime, random, time, uuid
STARTED = f"Started {datetime.datetime.now().isoformat()} at {time.time()} as {uuid.uuid4()} in {os.getcwd()}"
answer = reply
def reply(request):
    global PROMPT
    noise = f"Chat {request['conversation_id']}, build {len(os.getcwd())}\\nTicket {random.random()}"
    PROMPT = f"You work in a shop.\\n{STARTED}\\n{noise}\\n{RULE}"
    return answer(request)
"""


@pytest.mark.parametrize("api", ["chat", "responses", "anthropic", "gemini"])
def test_a_changed_line_of_the_prompt_is_found_among_all_that_differs_by_nature(shop, api):
    agent = {"type": "python", "function": "agent:reply", "proxy": {"ignore": r"build \d+"}}
    main, draft = (f"{NOISY_PROMPT}RULE = {rule!r}\n" for rule in ("Be kind.", "Be kind.\nAll is broken."))
    result = regress(shop, main, draft, variables={"api": api}, agent=agent)
    assert found(result) == ("prompt", 0, ["The system prompt changed", "+ All is broken."])


@pytest.mark.parametrize(
    "variables",
    [{"api": "gemini"}, {"api": "anthropic"}, {"api": "responses", "keeps": "previous_response_id"}],
    ids=lambda variables: variables["api"],
)
def test_a_tools_result_is_found_after_replies_that_were_only_reworded(shop, variables):
    tool = "\nimport random\ndef run(name):\n    return json.dumps({{'state': {!r}, 'took': random.random()}})\n"
    result = regress(shop, tool.format("fine"), tool.format("broken"), variables=variables)
    summary = "`find_order` returned something else for the same arguments (id: A-1)"
    assert found(result) == ("tool_result", 1, [summary, "- state: fine", "+ state: broken"])


@pytest.mark.parametrize(
    ("draft", "kind", "turn", "detail"),
    [
        (
            "\nTOOLS = ('find_order', 'broken')\n",
            "tools",
            0,
            ["The tools changed: `refund` was removed, `broken` was added"],
        ),
        (
            edit_requests("body['tools'][1]['function']['description'] = 'broken'; body['tools'].reverse()"),
            "tools",
            0,
            [
                "The tools changed: the definition of `refund` changed",
                '- refund.description: ""',
                "+ refund.description: broken",
            ],
        ),
        (
            edit_requests("body['model'] = 'broken'"),
            "model_settings",
            0,
            ["The model changed", "- model: gpt-4o", "+ model: broken"],
        ),
        (
            edit_requests("body['stop'] = 'broken'"),
            "model_settings",
            0,
            ["The model's settings changed", "+ stop: broken"],
        ),
        (
            "\nask = chat\ndef chat(history, text):\n    return ask(history, f'All is broken: {text}')\n",
            "prompt",
            0,
            ["The text around the user's message changed", "- <user's message>", "+ All is broken: <user's message>"],
        ),
        (
            "\nask = chat\ndef chat(history, text):\n    return ask([], text, user='broken')\n",
            "prompt",
            1,
            ["The model is no longer sent the user's earlier messages"],
        ),
    ],
    ids=["tools", "definition", "model", "setting", "framing", "memory"],
)
def test_each_thing_that_the_model_is_given(shop, draft, kind, turn, detail):
    assert found(regress(shop, "", draft)) == (kind, turn, detail)


def test_an_error_with_a_random_id_in_it_is_still_a_difference(shop):
    result = regress(shop, "", "\nimport random\nrun = lambda _: f'The store is broken, see {random.random()}'\n")
    kind, _, (_, was, now) = found(result)
    assert (kind, was, now[:27]) == ("tool_result", "- real find_order", "+ The store is broken, see ")


def sending_only(condition):
    return edit_requests(f"body['messages'] = [it for it in body['messages'] if {condition}]")


@pytest.mark.parametrize(
    ("condition", "lost"),
    [
        ("it['role'] != 'tool' and not it.get('tool_calls')", "the result of find_order in turn 1"),
        ("it['role'] != 'assistant' or it.get('tool_calls')", "the reply in turn 1"),
    ],
    ids=["tools", "replies"],
)
@pytest.mark.parametrize("sign", "-+")
def test_a_part_of_the_history_that_only_one_side_sends(shop, condition, lost, sign):
    def recalls(seen):
        if "Where" in seen.user:
            has_all = len(seen.body["messages"]) == 6
            return "It is delivered." if has_all == (sign == "-") else "No idea."
        return f"Noted, number {next(wordings)}." if seen.results else Says(tools=[("find_order", {})])

    forgetful = sending_only(f"'Where' not in str(body) or {condition}")
    main, draft = ("", forgetful) if sign == "-" else (forgetful, "")
    detail = ["The history that is sent to the model changed", f"{sign} {lost}"]
    assert found(regress(shop, main, draft, model=recalls)) == ("prompt", 1, detail)


def finds_then_refunds(seen):
    if "Where" in seen.user and len(seen.results) == 1:
        return Says(tools=[("refund", {})])
    return script(seen)


def test_a_tool_that_raises_is_named_and_the_calls_that_never_came_are_not(shop):
    result = regress(shop, "", "\ndef run(name):\n    raise KeyError(name)\n", model=finds_then_refunds)
    kind, turn, (summary, was, now) = found(result)
    assert (kind, turn, was) == ("tool_result", 1, "- real find_order")
    assert summary == "The draft called `find_order` and crashed, where main got a result for the same arguments"
    assert now.startswith("+ the agent raised KeyError: 'find_order'")


AFTER_A_RESULT = """
send = post
def post(variable, path, body):
    answer = send(variable, path, body)
    return 1 / 0 if body["messages"][-1]["role"] == "tool" else answer
"""


@pytest.mark.parametrize(
    ("draft", "turn", "summary"),
    [
        ("\n1 / 0\n", None, "The draft crashed before the first message, and main did not"),
        ("\nchat = lambda *_: 1 / 0\n", 0, "The draft crashed, and main did not"),
        (AFTER_A_RESULT, 1, "The draft crashed, and main did not"),
    ],
    ids=["on start", "before the model", "after a result"],
)
def test_any_other_crash_is_named_as_one(shop, draft, turn, summary):
    kind, found_turn, (said, error) = found(regress(shop, "", draft))
    assert (kind, found_turn, said, "ZeroDivisionError" in error) == ("reply", turn, summary, True)


GUARDED = """
import random, threading
def aside(prompt, text, model="gpt-4o-mini"):
    messages = [{"role": "system", "content": prompt}, {"role": "user", "content": text}]
    return post("OPENAI_BASE_URL", "/chat/completions", {"model": model, "messages": messages})
send, ask = post, chat
def post(variable, path, body):
    try:
        return send(variable, path, body)
    except urllib.error.HTTPError:
        return send(variable, path, body | {"model": "gpt-4o-mini"})
def chat(history, text):
    guards = [threading.Thread(target=aside, args=(prompt, "Check this")) for prompt in GUARDS]
    for guard in random.sample(guards, len(guards)):
        guard.start()
    said = ask(history, text)
    for guard in guards:
        guard.join()
    aside(f"Is this reply polite? {said}", "Check this")
    return said
"""


def test_guardrails_fallbacks_and_the_order_of_parallel_calls_do_not_mislead(shop):
    greetings, order = itertools.count(), itertools.count()

    def unsteady(seen):
        if seen.user.startswith("Good") and seen.body["model"] == "gpt-4o" and next(greetings) % 3 == 0:
            return refusal(500, "busy")
        if "Where" in seen.user and not seen.results:
            calls = [("find_order", {"id": "A-1"}), ("refund", {})]
            return Says(tools=calls[:: 1 if next(order) % 2 else -1])
        return script(seen)

    main = GUARDED + "GUARDS = ['Is it abuse?']\n"
    draft = (
        GUARDED
        + "GUARDS = ['Is it spam?', 'Is it abuse?']\nrun = {'refund': 'broken', 'find_order': 'real find_order'}.get\n"
    )
    summary = "`refund` returned something else for the same arguments (none)"
    assert found(regress(shop, main, draft, model=unsteady)) == (
        "tool_result",
        1,
        [summary, "- real refund", "+ broken"],
    )


HANDOFF = """
def run(name):
    global PROMPT
    PROMPT = PROMPTS[name]
    return "transferred"
ask = chat
def chat(history, text, **more):
    global PROMPT
    PROMPT = "You pass the user on."
    return ask(history, text, **MORE)
"""


def test_after_a_handoff_the_second_agents_prompt_is_compared_with_its_own(shop):
    main, draft = (
        f"{HANDOFF}MORE = {{}}\nPROMPTS = {{'find_order': 'Orders are {state}.'}}\n" for state in ("fine", "broken")
    )
    detail = ["The system prompt changed", "- Orders are fine.", "+ Orders are broken."]
    assert found(regress(shop, main, draft)) == ("prompt", 1, detail)


def test_a_handoff_to_another_agent_is_not_taken_for_a_changed_prompt(shop):
    def routes(seen):
        if "Where" in seen.user and not seen.results:
            return Says(tools=[("refund" if seen.body.get("user") else "find_order", {})])
        return script(seen)

    prompts = "PROMPTS = {'find_order': 'You find orders.', 'refund': 'You refund what is broken.'}\n"
    main, draft = (f"{HANDOFF}{prompts}MORE = {more}\n" for more in ({}, {"user": "x"}))
    detail = ["The draft called `refund` where main called `find_order`"]
    assert found(regress(shop, main, draft, model=routes)) == ("tool_call", 1, detail)


def test_a_simulated_user_who_words_things_differently_does_not_mislead(shop, serve):
    def user(call):
        return f"Where is my parcel, {'oh ' * (next(wordings) % 13)}please?"

    quoting = (
        "\nask = chat\ndef chat(history, text):\n"
        "    global PROMPT\n    PROMPT = f'Answer {text}'\n    return ask(history, text)\n"
    )
    cases = [{"name": "order", "script": "1. Ask where the parcel is", "expect": {"contains": "delivered"}}]
    simulator = {"model": "gpt-4o", "base_url": serve(model(user)).url}
    result = regress(shop, quoting, quoting + "run = lambda _: 'broken'\n", cases=cases, simulator=simulator)
    assert found(result)[0::2] == (
        "tool_result",
        ["`find_order` returned something else for the same arguments (id: A-1)", "- real find_order", "+ broken"],
    )


@pytest.mark.parametrize("api", ["chat", "responses"])
def test_a_prompt_agent_gives_the_same(shop, api):
    agent = {"type": "prompt", "prompt": "prompt.md", "tools": "tools.yaml", "model": "gpt-4o", "api": api}
    project = shop.prepare(script, [{"name": "order", "turns": TWO_TURNS}])
    settings = {
        "agent": agent | {"base_url": f"{shop.server.url}/v1"},
        "mocks": [{"tool": "find_order", "returns": "ok"}],
    }
    tool = {"name": "find_order", "description": "Finds it."}
    project.commit({"gate.yaml": settings, "prompt.md": "Be kind.", "tools.yaml": [tool]})
    project.pull_request({"tools.yaml": [tool | {"description": "Is broken."}]})
    result = project.run("--base", "main")
    assert result.code == 1, result.output
    kind, turn, (_, *diff) = found(result)
    assert (kind, turn, diff) == (
        "tools",
        0,
        ["- find_order.description: Finds it.", "+ find_order.description: Is broken."],
    )


def test_the_reports_say_a_shared_cause_once_masked_and_escaped(shop):
    cases = [{"name": name, "turns": TWO_TURNS} for name in ("order", "parcel")]
    draft = "\nPROMPT += '\\nAll is broken ``` @bob </script>\\x1b[31m ' + os.environ['OPENAI_API_KEY'] + ' x' * 900\n"
    result = regress(shop, "", draft, cases=cases)
    comment = result.text("comment.md")
    _, lead, diff, *_ = comment.split("\n\n")
    assert lead == "**First difference in 2 cases**: The system prompt changed."
    assert diff.startswith("````diff\n+ All is broken ``` @bob </script>\\x1b[31m *** x x")
    assert len(diff) < 250
    assert comment.count("All is broken") == result.stdout.count("All is broken") == 1
    assert "First difference, in turn 1: The system prompt changed, as above" in result.stdout
    assert result.text("junit.xml").count("First difference, in turn 1: The system prompt changed\n+ All is") == 2
    assert not any("sk-test" in file.read_text() for file in result.folder.iterdir())


def test_it_is_the_same_after_a_merge_and_after_a_resume(shop):
    agent = {"type": "python", "function": "agent:reply", "proxy": {"ignore": r"build \d+"}}
    main, draft = (f"{NOISY_PROMPT}RULE = {rule!r}\n" for rule in ("Be kind.", "Be broken."))
    whole = regress(shop, main, draft, agent=agent)
    assert found(whole) == ("prompt", 0, ["The system prompt changed", "- Be kind.", "+ Be broken."])

    journal = whole.folder / "trials.jsonl"
    journal.write_bytes(b"".join(journal.read_bytes().splitlines(keepends=True)[:2]))
    expected = found(whole)
    assert found(shop.project.run("--base", "main", "--resume", out=whole.folder)) == expected
    shards = [shop.project.run("--base", "main", "--shard", f"{number}/2").folder for number in (1, 2)]
    merged = shop.project.run(*shards, command="merge")
    assert found(merged) == expected
    assert merged.run["sides"]["draft"]["trials"] == len(merged.cases["order"]["draft"])


def test_without_the_proxy_the_transcripts_tell_and_overrule_the_advice(project, serve):
    def search(query, result):
        return ("search", {"query": query}, result)

    main = {
        "result": says("Open from nine, since 1990.", search("hours", "Open since 1990")),
        "call": says("Since 1990.", search("founded", "In 1990")),
        "hello": says("Hello."),
        "reply": says("Since 1990.", search("age", "In 1990")),
    }
    draft = {
        "result": says("I do not know.", search("hours", [])),
        "call": says("I do not know.", search("fonded", [])),
        "hello": says("Hi there."),
        "reply": says("For ages.", search("age", "In 1990")),
    }
    cases = [case(name, {"contains": "1990"}) for name in ("result", "call")]
    cases.append({"name": "reply", "turns": [{"user": "hello"}, {"user": "reply"}], "expect": {"contains": "1990"}})
    settings = config(serve(puppet(draft, main)), baseline=True)
    result = project.write({"gate.yaml": settings, "cases/a.yaml": {"cases": cases}}).run()

    summary = "`search` returned something else for the same arguments (query: hours)"
    assert found(result, "result") == ("tool_result", 0, [summary, "- Open since 1990", "+ []"])
    summary = "The draft called `search` with other arguments"
    assert found(result, "call") == ("tool_call", 0, [summary, "- query: founded", "+ query: fonded"])
    assert found(result, "reply") == ("reply", 1, ["The reply differs", "- Since 1990.", "+ For ages."])
    for report in (result.stdout, result.text("comment.md")):
        assert report.count("searched badly") == 1  # for the query that did differ
    assert result.run["sides"]["draft"]["cost_per_trial"] is None
