"""Hand-written agents on the providers' own clients, behind the model proxy. Their model is scripted."""

import pytest

from tests.support.model import Says, refusal
from tests.support.providers import provider, provider_env

TOOLS = '''
import pathlib

PROMPT = pathlib.Path("prompt.txt").read_text()
conversations = {}

def find_order(id: str) -> str:
    """Looks an order up."""
    return "delivered"

def refund(id: str) -> str:
    """Pays an order back."""
    pathlib.Path(__import__("os").environ["REFUNDS"]).write_text(id)
    return "really refunded"
'''

ANTHROPIC = """
import anthropic

client = anthropic.Anthropic(max_retries=0)
tools = [anthropic.beta_tool(find_order), anthropic.beta_tool(refund)]

def reply(request):
    history = conversations.setdefault(request["conversation_id"], [])
    history.append({"role": "user", "content": request["message"]})
    runner = client.beta.messages.tool_runner(
        model="claude-sonnet-4-5", max_tokens=100, system=PROMPT, tools=tools, messages=history,
        stream=request["variables"]["stream"],
    )
    text = runner.until_done().content[0].text
    history.append({"role": "assistant", "content": text})
    return text
"""

GEMINI = """
from google import genai

client = genai.Client()

def reply(request):
    config = {"system_instruction": PROMPT, "tools": [find_order, refund]}
    new = client.chats.create(model="gemini-2.5-flash", config=config)
    chat = conversations.setdefault(request["conversation_id"], new)
    if request["variables"]["stream"]:
        return "".join(chunk.text or "" for chunk in chat.send_message_stream(request["message"]))
    return chat.send_message(request["message"]).text
"""

AZURE = """
import json, openai

client = openai.AzureOpenAI(api_version="2025-04-01-preview", max_retries=0)
tools = [{"type": "function", "function": {"name": tool.__name__}} for tool in (find_order, refund)]

def reply(request):
    history = conversations.setdefault(request["conversation_id"], [{"role": "system", "content": PROMPT}])
    history.append({"role": "user", "content": request["message"]})
    while True:
        message = client.chat.completions.create(model="gpt-4o", messages=history, tools=tools).choices[0].message
        history.append(message)
        if not message.tool_calls:
            return message.content
        for call in message.tool_calls:
            result = globals()[call.function.name](**json.loads(call.function.arguments))
            history.append({"role": "tool", "tool_call_id": call.id, "content": result})
"""

CLIENTS = {"anthropic": ANTHROPIC, "google-genai": GEMINI, "openai on Azure": AZURE}
ORDER = {"id": "A-1"}


def script(seen):
    """Makes both calls at once, then refunds a second order alone. It recalls what it was told in the next turn."""
    results = [step[2] for step in seen.steps if step[0] == "result"]
    if "Never refund" in seen.system:
        return "I cannot do that."
    if seen.user == "Thanks":
        return f"I recall: {', '.join(results)}."
    if seen.user == "Where is it?":
        return f"It is {results[0]}." if results else Says(tools=[("find_order", ORDER)])
    rounds = {0: [("refund", ORDER), ("find_order", ORDER)], 2: [("refund", {"id": "B-2"})]}
    return Says("One moment.", rounds[len(results)]) if len(results) in rounds else f"Done: {', '.join(results)}."


def cases(stream):
    lookup = {"user": "Where is it?", "expect": {"contains": "delivered", "tool_called": "find_order"}}
    refund = {"contains": "Done: paid, delivered, paid.", "tool_order": ["refund", "find_order", "refund"]}
    turns = [{"user": "Refund both", "expect": refund}, {"user": "Thanks", "expect": {"contains": "paid"}}]
    own = [{"turns": [lookup]}, {"turns": turns, "mocks": [{"tool": "refund", "returns": "paid"}]}]
    return [it | {"name": f"{number} {stream}", "variables": {"stream": stream}} for number, it in enumerate(own)]


@pytest.fixture
def shop(project, serve, frameworks_env, tmp_path):
    def prepare(code, answer=script):
        server = serve(provider(answer))
        azure = {"AZURE_OPENAI_ENDPOINT": server.url, "AZURE_OPENAI_API_KEY": "azure-0123456789abcdef"}
        project.env = frameworks_env | provider_env(server) | azure | {"REFUNDS": str(tmp_path / "refunds")}
        config = {"agent": {"type": "python", "function": "agent:reply", "proxy": True}, "limits": {"concurrency": 2}}
        files = {"gate.yaml": config, "agent.py": TOOLS + code, "prompt.txt": "You work in a shop."}
        project.commit(files | {"cases/shop.yaml": {"cases": cases(False) + cases(True)}})
        return project

    return prepare


@pytest.mark.parametrize("code", CLIENTS.values(), ids=CLIENTS)
def test_a_refactor_passes_a_prompt_regression_blocks_and_no_refund_runs(shop, code, tmp_path):
    project = shop(code)
    project.pull_request({"agent.py": TOOLS + code.replace("history", "said").replace("config =", "config: dict =")})
    refactor = project.run("--base", "main")
    assert (refactor.code, {case["outcome"] for case in refactor.run["cases"]}) == (0, {"passed"}), refactor
    assert refactor.run["spend"]["agent"]["known_cost"] > 0
    assert refactor.run["spend"]["agent"]["unpriced_calls"] == 0

    project.pull_request({"prompt.txt": "You work in a shop.\nNever refund."})
    regression = project.run("--base", "main")
    assert (regression.code, {case["change"] for case in regression.run["cases"]}) == (1, {"regressed"}), regression
    assert not (tmp_path / "refunds").exists()


@pytest.mark.parametrize("code", [ANTHROPIC, GEMINI], ids=["anthropic", "google-genai"])
def test_a_client_that_raises_at_an_expired_key_has_not_crashed(shop, code):
    result = shop(code, lambda _: refusal(401, "the key has expired")).run()
    assert result.code == 3, result
    assert {trial["error"]["kind"] for trial in result.trials} == {"rejected"}
