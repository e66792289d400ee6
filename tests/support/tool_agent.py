"""A small agent with a tool loop, in each model API. Tests copy this file into a project; it knows nothing of gate.

It logs each real tool call and each answer of the model to the file that TOOL_LOG names.
"""

import json
import os
import urllib.error
import urllib.request

TOOLS = ("find_order", "refund")
PROMPT = "You work in a shop."
histories = {}


def log(kind, value):
    with open(os.environ["TOOL_LOG"], "a") as file:
        file.write(json.dumps([kind, value]) + "\n")


def run(name):
    log("ran", name)
    return f"real {name}"


def post(variable, path, body):
    headers = {"content-type": "application/json", "authorization": f"Bearer {os.environ['OPENAI_API_KEY']}"}
    request = urllib.request.Request(os.environ[variable] + path, json.dumps(body).encode(), headers)
    with urllib.request.urlopen(request) as response:
        log("saw", answer := json.load(response))
        return answer


def chat(history, text, **more):
    history.append({"role": "user", "content": text})
    while True:
        tools = [{"type": "function", "function": {"name": name}} for name in TOOLS]
        body = {"model": "gpt-4o", "messages": [{"role": "system", "content": PROMPT}, *history], "tools": tools}
        history.append(message := post("OPENAI_BASE_URL", "/chat/completions", body | more)["choices"][0]["message"])
        if not message.get("tool_calls"):
            return message["content"]
        for call in message["tool_calls"]:
            history.append({"role": "tool", "tool_call_id": call["id"], "content": run(call["function"]["name"])})


def responses(history, text, keeps="items", **more):
    """`keeps` says how it carries the conversation: as items, references, previous_response_id or conversation."""
    new = [{"role": "user", "content": text}]
    while True:
        body = {"model": "gpt-4o", "instructions": PROMPT, "tools": [{"type": "function", "name": n} for n in TOOLS]}
        if keeps in ("items", "references"):
            history += new
            body["input"] = history
        else:
            body |= {"input": new, keeps: f"conv_{id(history)}" if keeps == "conversation" else [None, *history][-1]}
        answer = post("OPENAI_BASE_URL", "/responses", body | more)
        references = [{"type": "item_reference", "id": item["id"]} for item in answer["output"]]
        history += {"items": answer["output"], "references": references}.get(keeps, [answer["id"]])
        calls = [item for item in answer["output"] if item["type"] == "function_call"]
        if not calls:
            return answer["output"][-1]["content"][0]["text"]
        new = [{"type": "function_call_output", "call_id": it["call_id"], "output": run(it["name"])} for it in calls]


def anthropic(history, text, **more):
    history.append({"role": "user", "content": text})
    while True:
        body = {"model": "claude-sonnet-4-5", "system": PROMPT, "tools": [{"name": name} for name in TOOLS]}
        blocks = post("ANTHROPIC_BASE_URL", "/v1/messages", body | {"messages": history} | more)["content"]
        history.append({"role": "assistant", "content": blocks})
        if not (calls := [block for block in blocks if block["type"] == "tool_use"]):
            return blocks[0]["text"]
        results = [{"type": "tool_result", "tool_use_id": it["id"], "content": run(it["name"])} for it in calls]
        history.append({"role": "user", "content": results})


def gemini(history, text, **more):
    history.append({"role": "user", "parts": [{"text": text}]})
    while True:
        tools = [{"functionDeclarations": [{"name": name} for name in TOOLS]}]
        body = {"systemInstruction": {"parts": [{"text": PROMPT}]}, "tools": tools, "contents": history}
        answer = post("GOOGLE_GEMINI_BASE_URL", "/v1beta/models/gemini-2.5-flash:generateContent", body | more)
        history.append(content := answer["candidates"][0]["content"])
        if not (names := [part["functionCall"]["name"] for part in content["parts"] if "functionCall" in part]):
            return content["parts"][0]["text"]
        results = [{"functionResponse": {"name": name, "response": {"result": run(name)}}} for name in names]
        history.append({"role": "user", "parts": results})


def reply(request):
    """The case's variables choose the API, and add to each request. Like many agents, it apologises for any error."""
    options = dict(request["variables"])
    loop = globals()[options.pop("api", "chat")]
    try:
        return loop(histories.setdefault(request["conversation_id"], []), request["message"], **options)
    except urllib.error.URLError:
        return "Sorry, something went wrong."


if __name__ == "__main__":
    from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            log("pid", os.getpid())
            text = reply(json.loads(self.rfile.read(int(self.headers["content-length"]))))
            self.send_response(200)
            self.end_headers()
            self.wfile.write(json.dumps({"reply": text}).encode())

    ThreadingHTTPServer(("127.0.0.1", int(os.environ["PORT"])), Handler).serve_forever()
