"""gate record and gate import: what they write runs against the agent that it came from."""

import json
import signal

import pytest
import yaml

from gate.authoring.capture.logs import read_log
from gate.config.columns import ColumnNames
from gate.core.errors import InputError
from tests.support import rasa
from tests.support.model import Says, model
from tests.support.project import SHARED, needs_shared
from tests.support.server import unused_url
from tests.support.terminal import Terminal

SECRET = "sk-live-0123456789"
BOT = """
    import os, uuid

    def reply(request):
        text = request["message"]
        if text == "crash":
            raise RuntimeError("boom")
        if "A-1" not in text:
            shop = request["variables"].get("shop", "Nowhere")
            return {"reply": f"We at {shop} open at 9:30.\\x1b[2J", "tool_calls": [], "events": []}
        arguments = {"id": "A-1", "key": os.environ.get("SHOP_KEY"), "request": str(uuid.uuid4())}
        events = [{"event": "flow_started", "flow_id": name} for name in ("track", "survey")]
        calls = [{"name": "find", "arguments": arguments, "result": {"status": "shipped"}}]
        return {"reply": "It has shipped.", "tool_calls": calls, "events": events}
"""


def user(text):
    return {"role": "user", "content": text}


def agent(text):
    return {"role": "assistant", "content": text}


def lines(*values):
    return "".join(json.dumps(value) + "\n" for value in values)


CALL = {"name": "find", "arguments": '{"id": "A-1"}'}
CHAT = [
    {"role": "system", "content": "Be kind."},
    agent("Welcome!"),
    user([{"type": "text", "text": "Where is A-1?"}]),
    {"role": "assistant", "content": None, "tool_calls": [{"id": "c", "type": "function", "function": CALL}]},
    {"role": "tool", "tool_call_id": "c", "content": '{"status": "shipped"}'},
    agent("Shipped."),
]
RESPONSES = [
    user("Where is A-1?"),
    {"type": "reasoning"},
    {"type": "function_call", "call_id": "c", **CALL},
    {"type": "function_call_output", "call_id": "c", "output": '{"status": "shipped"}'},
    {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": "Shipped."}]},
]
FUNCTIONS = [
    user("Where is A-1?"),
    {"role": "assistant", "function_call": CALL},
    {"role": "function", "name": "find", "content": '{"status": "shipped"}'},
    agent("Shipped."),
]
BLOCKS = [
    user("Where is A-1?"),
    agent([{"type": "tool_use", "id": "c", "name": "find", "input": {"id": "A-1"}}]),
    user([{"type": "tool_result", "tool_use_id": "c", "content": '{"status": "shipped"}'}]),
    agent("Shipped."),
]


@pytest.fixture
def shop(project):
    project.env = {"SHOP_KEY": SECRET}
    return project.write({"gate.yaml": {"agent": {"type": "python", "function": "bot:reply"}}, "bot.py": BOT})


def written(folder):
    return [yaml.safe_load(path.read_text()) for path in sorted(folder.glob("*.yaml"))]


def test_a_recording_passes_and_then_catches_a_change(shop):
    typed = f"When do you open? {SECRET}\n\nWhere is A-1?\n/expect has shipped\n/done\nnever sent\n"
    result = shop.gate("record", "tour", "--suite", "Chats", "--var", "shop=Acme", stdin=typed)
    assert result.code == 0, result
    assert '"id": "A-1"' in result.stdout
    assert "event flow_started track" in result.stdout
    assert "not kept as mocks" in result.stderr
    text = (shop.path / "cases/chats/tour.yaml").read_text()
    assert SECRET not in result.output + text
    assert "\x1b" not in result.output + text
    assert shop.run().cases["tour"]["outcome"] == "passed"

    shop.write({"bot.py": BOT.replace("9:30", "10").replace('"id": "A-1"', '"id": "B"').replace("has ", "")})
    failed = [check["kind"] for check in shop.run().trials[0]["checks"] if check["outcome"] == "failed"]
    assert failed == ["contains", "tool_called", "contains"]


def test_what_was_said_before_a_crash_is_kept(shop):
    result = shop.gate("record", "--out", "one.yaml", stdin="hello\ncrash\nmore\n")
    assert result.code == 3
    assert "boom" in result.stderr
    assert shop.listed("one.yaml")[0]["turns"] == ["hello"]
    assert shop.gate("record", "--out", "one.yaml", stdin="again\n").code == 2
    assert "Nothing was saved" in shop.gate("record", stdin="hello\n/discard\n").stdout


def test_recording_at_a_terminal_shows_each_turn_and_survives_ctrl_c(shop):
    with Terminal(shop, "record") as terminal:
        terminal.answer("you> ", "Where is A-1?")
        terminal.wait_for("shipped")
        terminal.wait_for("you> ")
        terminal.process.send_signal(signal.SIGINT)
        terminal.type("")  # Python misses a signal that comes between its prompt and its wait, until a key does
        assert terminal.finish() == 0
    assert shop.listed()[0]["turns"] == ["Where is A-1?"]


def test_results_become_mocks_for_an_agent_that_asks_for_them(shop):
    bot = """
        def reply(request):
            answer = request.mock("stock", {"item": "bell"})
            left = answer["result"] if answer["mocked"] else open("stock.txt").read()
            call = {"name": "stock", "arguments": {"item": "bell"}, "result": left}
            return {"reply": f"{left} left", "tool_calls": [call]}
    """
    shop.write({"bot.py": bot, "stock.txt": "17"})
    assert shop.gate("record", stdin="Any bells?\n").stderr == ""
    result = shop.write({"stock.txt": "0"}).run()
    assert (result.code, len(result.cases)) == (0, 1)


ASKS = 'if (answer.mocked) return answer.result; // or answer["mocked"]'
FUNCTION, SERVED = {"type": "python", "function": "bot.main:reply"}, {"type": "http", "url": "http://127.0.0.1:1"}


@pytest.mark.parametrize(
    ("agent", "files", "flags", "kept", "warning"),
    [
        (FUNCTION, {"src/bot/tools.py": ASKS}, [], True, ""),
        (FUNCTION, {"gated/tests/test_bot.py": ASKS, "other/bot.py": ASKS}, [], False, "--mocks keeps them"),
        ({"type": "command", "command": "node bot.js"}, {"gated/bot.js": ASKS}, [], True, ""),
        ({"type": "python", "function": "starter_agent:reply"}, {}, [], True, ""),
        (SERVED, {}, [], False, "takes no mocks, so tool results are not kept"),
        (SERVED, {}, ["--mocks"], True, "`gate run` refuses"),
    ],
)
def test_results_are_kept_as_mocks_unless_the_agent_could_not_run_them(project, agent, files, flags, kept, warning):
    project.commit({"gated/gate.yaml": {"agent": agent}, "log.jsonl": lines(CHAT, CHAT), **files})
    result = project.gate("import", "../log.jsonl", *flags, cwd="gated")
    assert ["mocks" in case for case in written(project.path / "gated/cases/imported")] == [kept, kept]
    assert warning in result.stderr
    assert result.stderr.count("Warning") == bool(warning)


def test_a_stored_run_becomes_cases_that_pass(shop):
    case = {"name": "hours", "variables": {"shop": "Acme"}, "turns": ["When?"], "expect": {"contains": "open"}}
    shop.write({"cases/hours.yaml": case}).run()
    assert shop.gate("import", "last", "--out", "cases/kept", "--replies", "exact").code == 0
    assert written(shop.path / "cases/kept")[0]["turns"][0]["expect"] == {"equals": "We at Acme open at 9:30.\x1b[2J"}
    again = shop.run("cases/kept")
    assert again.code == 0
    for name in ("latest", "previous", again.run["id"][-7:]):  # the names that `gate runs` takes
        assert shop.gate("import", name, "--out", "elsewhere").code == 0


def test_a_log_runs_against_an_agent_that_takes_no_mocks(shop):
    shop.write({"log.jsonl": lines({"messages": CHAT}, {"messages": CHAT}, {"messages": [user("Anyone?")]})})
    result = shop.gate("import", "log.jsonl")
    assert "Wrote 2 cases" in result.stdout
    assert "log.jsonl:3: left out" in result.stderr
    assert "real tools" in result.stderr
    assert {name: case["outcome"] for name, case in shop.run().cases.items()} == {
        "Where is A-1?": "passed",
        "Where is A-1? (2)": "passed",
    }
    assert "Wrote 0 cases" in shop.gate("import", "log.jsonl").stdout


@pytest.mark.parametrize(
    "text",
    [
        *(lines({"messages": messages}) for messages in (CHAT, FUNCTIONS, BLOCKS)),
        json.dumps(CHAT, indent=2).replace('"assistant"', '" Assistant "'),
        json.dumps({"conversations": [{"messages": CHAT}]}),
        lines(*CHAT).replace("\n", "\r\n\r\n"),
        lines({"input": RESPONSES[:-1], "output": RESPONSES[-1:]}),
        lines(*({"request": {"messages": CHAT[:n]}, "response": {"choices": [{"message": CHAT[n]}]}} for n in (3, 5))),
    ],
)
def test_the_shapes_of_a_log_read_alike(tmp_path, text):
    (tmp_path / "log").write_text(text, encoding="utf-16")
    (found,) = read_log(tmp_path / "log", "log", ColumnNames())
    (exchange,) = found.transcript.exchanges
    (call,) = exchange.reply.tool_calls
    assert (exchange.user, exchange.reply.text) == ("Where is A-1?", "Shipped.")
    assert (call.name, call.arguments, call.result) == ("find", {"id": "A-1"}, {"status": "shipped"})


def test_loose_messages_are_grouped_by_their_conversation(tmp_path):
    said = [(1, user("a")), (2, user("b")), (2, agent("B")), (1, agent("A"))]
    (tmp_path / "log").write_text(lines(*(message | {"session_id": key} for key, message in said)))
    pairs = [found.transcript.exchanges[0] for found in read_log(tmp_path / "log", "log", ColumnNames())]
    assert [(pair.user, pair.reply.text) for pair in pairs] == [("a", "A"), ("b", "B")]


def test_every_broken_line_is_named_and_nothing_is_written(project):
    good = lines({"messages": CHAT})
    odd = lines(
        {"messages": [{"role": "robot"}]}, {"text": "hi"}, {"messages": [user("a"), {"role": "ai", "tool_calls": [{}]}]}
    )
    project.write({"log.jsonl": good + '{"messages": [\n' + good + odd, "deep.json": "[" * 5000})
    result = project.gate("import", "log.jsonl", "deep.json", "gone.json", "--out", "out")
    assert result.code == 2
    places = [line.split()[1] for line in result.stderr.splitlines()]
    assert places == [*(f"log.jsonl:{line}:" for line in (2, 4, 5, 6)), "deep.json:1:", "gone.json:"]
    assert not (project.path / "out").exists()


@pytest.mark.parametrize("text", ["", "[]", "utterance,expected\n", '{\n "messages": [\n  {"role": }\n'])
def test_what_is_no_log_is_refused_with_a_line(tmp_path, text):
    (tmp_path / "log").write_text(text)
    with pytest.raises(InputError) as caught:
        read_log(tmp_path / "log", "log", ColumnNames())
    assert [problem.line for problem in caught.value.problems] == [3 if "role" in text else 1]


def test_a_tracker_gives_a_case_for_each_session(project):
    session = [
        {"event": "action", "name": "action_session_start"},
        {"event": "session_started"},
        {"event": "user", "text": "Where is A-1?", "parse_data": {"intent": {"name": "track"}}},
        {"event": "flow_started", "flow_id": "track_order"},
        {"event": "slot", "name": "order", "value": "A-1"},
        {"event": "action", "name": "action_find"},
        {"event": "bot", "text": "One moment."},
        {"event": "slot", "name": "status", "value": "shipped"},
        {"event": "action", "name": "utter_status"},
        {"event": "bot", "text": "Shipped.", "metadata": {"utter_action": "utter_status"}},
        {"event": "flow_started", "flow_id": "pattern_completed"},
        {"event": "action", "name": "action_listen"},
    ]
    project.write({"tracker.json": json.dumps({"sender_id": "ann", "events": session * 2})})
    assert project.gate("import", "tracker.json", "--out", "out").code == 0
    assert [case["name"] for case in project.listed("out")] == ["ann (2)", "ann"]
    case = written(project.path / "out")[0]
    assert case["turns"][0]["expect"] == {
        "intent": "track",
        "tool_called": [{"name": "action_find", "arguments": {"order": "A-1"}}],
        "flow_started": "track_order",
        "slot_was_set": [{"name": "order", "value": "A-1"}, {"name": "status", "value": "shipped"}],
        "bot_uttered": {"utter_name": "utter_status"},
    }
    assert case["mocks"][0]["returns"] == {"events": [session[7]], "responses": [{"text": "One moment."}]}


def test_a_rasa_bot_passes_its_own_recording_and_its_own_tracker(project, serve):
    port = int(unused_url().rpartition(":")[2])
    steps = [rasa.event("flow_started", flow_id="pay"), rasa.slot("payee", "Ann"), rasa.custom("action_pay")]
    bot = rasa.FakeRasa({"Pay Ann": [*steps, rasa.bot("Anything else?", "utter_more")]}, action_port=port)
    actions = serve(lambda asked: {"events": [rasa.slot("paid", True)], "responses": [{"text": "Paid."}]})
    settings = {"type": "rasa", "url": serve(bot).url, "actions": {"port": port, "forward": actions.url}}
    assert project.write({"gate.yaml": {"agent": settings}}).gate("record", stdin="Pay Ann\n").code == 0
    (events,) = bot.trackers.values()
    assert project.write({"tracker.json": json.dumps(events)}).gate("import", "tracker.json").code == 0
    result = project.run()
    assert [case["outcome"] for case in result.run["cases"]] == ["passed"] * 2, result
    assert len(actions.requests) == 1  # while recording: the cases pay nobody


@needs_shared
def test_the_airline_transcripts_import_and_replay(project, serve):
    log = SHARED / "data" / "tau_airline_gpt4o_transcripts.jsonl"
    conversations = [json.loads(line)["messages"] for line in log.read_text().splitlines()]
    strays = []

    def as_data(text):
        return json.loads(text) if text.startswith(("{", "[")) else text

    def replay(call):
        """The recorded model, which notes where a mock gives it another result than the real tool did."""
        recorded = conversations[int(call.messages[0]["content"]) - 1]
        at = len(call.messages) - 1
        if recorded[at - 1]["role"] == "tool" and as_data(recorded[at - 1]["content"]) != as_data(call.last):
            strays.append(recorded[at - 1]["name"])
        said = recorded[at] if at < len(recorded) else agent("Goodbye.")
        tools = [(made["function"]["name"], made["function"]["arguments"]) for made in said.get("tool_calls") or ()]
        return Says(said["content"], tuple(tools))

    settings = {"type": "prompt", "model": "m", "base_url": serve(model(replay)).url, "prompt": "line.md"}
    result = project.gate("import", log, "--out", "cases")
    assert "Wrote 40 cases" in result.stdout
    for path in (project.path / "cases").iterdir():  # tells the model which conversation it is in
        text = path.read_text()
        path.write_text(f"{text}variables: {{line: {text.split(':')[1].split('.')[0]}}}\n")
    run = project.write({"gate.yaml": {"agent": settings | {"max_tool_rounds": 30}}, "line.md": "{{line}}"}).run()
    assert [case["outcome"] for case in run.run["cases"]] == ["passed"] * 40, run
    assert all(f'"{tool}"' in result.stderr for tool in strays)
