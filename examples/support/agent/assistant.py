"""The same agent on a model, which chooses the tools. It knows nothing of gate, and `gate demo` plays it."""

import inspect
import json
import os
import urllib.request
from collections import defaultdict
from pathlib import Path

from agent import orders, search

PROMPT = Path(__file__).with_name("prompt.md").read_text()
TOOLS = {tool.__name__: tool for tool in (search.search_notes, orders.find_order, orders.refund, orders.hand_off)}

conversations = defaultdict(lambda: [{"role": "system", "content": PROMPT}])


def reply(request):
    messages = conversations[request["conversation_id"]]
    messages.append({"role": "user", "content": request["message"]})
    while True:
        answer = ask_model(messages)
        messages.append(answer)
        if not answer.get("tool_calls"):
            return answer["content"]
        for call in answer["tool_calls"]:
            result = TOOLS[call["function"]["name"]](**json.loads(call["function"]["arguments"]))
            messages.append({"role": "tool", "tool_call_id": call["id"], "content": json.dumps(result)})


def ask_model(messages):
    body = {"model": os.environ["MODEL"], "messages": messages, "tools": [define(tool) for tool in TOOLS.values()]}
    headers = {"content-type": "application/json"}
    url = os.environ["OPENAI_BASE_URL"] + "/chat/completions"
    with urllib.request.urlopen(urllib.request.Request(url, json.dumps(body).encode(), headers)) as response:
        return json.load(response)["choices"][0]["message"]


def define(tool):
    names = list(inspect.signature(tool).parameters)
    parameters = {"type": "object", "properties": {name: {"type": "string"} for name in names}, "required": names}
    function = {"name": tool.__name__, "description": tool.__doc__, "parameters": parameters}
    return {"type": "function", "function": function}
