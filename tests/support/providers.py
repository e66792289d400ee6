"""A scripted stand-in for a model, in each API that the proxy reads: `serve(provider(script))`.

It refuses what the real providers refuse, such as a tool call without a result.
"""

import itertools
import json
from dataclasses import dataclass, field

from tests.support.model import Says, refusal
from tests.support.server import HANG_UP, Response, sse

_numbers = itertools.count(1)


@dataclass
class Seen:
    """What the model was shown. A step is ("user", text), ("said", text), ("call", name) or ("result", name, text)."""

    api: str
    body: dict
    system: str = ""
    tools: list = field(default_factory=list)
    steps: list = field(default_factory=list)
    _waiting: list = field(default_factory=list)

    @property
    def user(self):
        return next(step[1] for step in reversed(self.steps) if step[0] == "user")

    @property
    def results(self):
        """The tools' results since the user last spoke, by name."""
        turn = itertools.takewhile(lambda step: step[0] != "user", reversed(self.steps))
        return {step[1]: step[2] for step in reversed(list(turn)) if step[0] == "result"}

    def say(self, role, content):
        text = content if isinstance(content, str) else "".join(part.get("text") or "" for part in content or ())
        if role in ("system", "developer"):
            self.system += text
        elif text:
            assert role != "user" or not self._waiting, f"no result for {self._waiting}"
            self.steps.append(("user" if role == "user" else "said", text))

    def call(self, call_id, name):
        self._waiting.append((call_id, name))
        self.steps.append(("call", name))

    def result(self, call_id, content):
        found = next((pair for pair in self._waiting if pair[0] == call_id), None)
        assert found, f"no call has the id {call_id}"
        self._waiting.remove(found)
        is_parts = isinstance(content, list) and all("text" in part for part in content)
        text = "".join(part["text"] for part in content) if is_parts else content
        self.steps.append(("result", found[1], text if isinstance(text, str) else json.dumps(text)))

    def require_complete(self):
        assert not self._waiting, f"no result for {self._waiting}"


def provider(script):
    """`script` takes a Seen, and gives text, a Says, a Response or HANG_UP. `respond.seen` lists what it was given."""
    stored = {}

    def respond(asked):
        path = asked.path.partition("?")[0]
        if path.endswith("/embeddings"):
            return {"object": "list", "data": [{"object": "embedding", "index": 0, "embedding": [0.5]}], "model": "e"}
        api = next(api for end, api in _APIS.items() if path.endswith(end))
        seen = Seen(api.__name__.lower(), asked.json)
        try:
            api.read(seen, stored)
            seen.require_complete()
        except AssertionError as error:
            return refusal(400, str(error))
        respond.seen.append(seen)
        said = script(seen)
        if said is HANG_UP or isinstance(said, Response):
            return said
        said = said if isinstance(said, Says) else Says(said)
        whole = api.answer(seen, said, stored)
        streams = asked.json.get("stream") or path.endswith("streamGenerateContent")
        return sse(api.events(seen, whole)) if streams else whole

    respond.seen = []
    return respond


def _halves(text):
    return filter(None, [text[: len(text) // 2], text[len(text) // 2 :]])


class Chat:
    @staticmethod
    def read(seen, _):
        seen.tools = [tool["function"]["name"] for tool in seen.body.get("tools", ())]
        for message in seen.body["messages"]:
            if message["role"] == "tool":
                seen.result(message["tool_call_id"], message["content"])
                continue
            seen.require_complete()
            seen.say(message["role"], message.get("content"))
            for call in message.get("tool_calls") or ():
                seen.call(call["id"], call["function"]["name"])

    @staticmethod
    def answer(seen, said, _):
        calls = [
            {
                "id": f"call_{next(_numbers)}",
                "type": "function",
                "function": {"name": name, "arguments": json.dumps(it)},
            }
            for name, it in said.tools
        ]
        message = {"role": "assistant", "content": said.text} | ({"tool_calls": calls} if calls else {})
        return {
            "id": f"chatcmpl-{next(_numbers)}",
            "object": "chat.completion",
            "created": 1,
            "model": seen.body["model"],
            "choices": [{"index": 0, "message": message, "finish_reason": "tool_calls" if calls else said.finish}],
            "usage": dict(
                zip(("prompt_tokens", "completion_tokens"), said.tokens, strict=True), total_tokens=sum(said.tokens)
            ),
        }

    @staticmethod
    def events(seen, whole):
        choice, about = whole["choices"][0], whole | {"object": "chat.completion.chunk", "usage": None}
        deltas = [{"role": "assistant"}, *({"content": half} for half in _halves(choice["message"]["content"] or ""))]
        for index, call in enumerate(choice["message"].get("tool_calls", ())):
            deltas.append({"tool_calls": [call | {"index": index, "function": call["function"] | {"arguments": ""}}]})
            for half in _halves(call["function"]["arguments"]):
                deltas.append({"tool_calls": [{"index": index, "function": {"arguments": half}}]})
        yield from (about | {"choices": [{"index": 0, "delta": delta, "finish_reason": None}]} for delta in deltas)
        yield about | {"choices": [{"index": 0, "delta": {}, "finish_reason": choice["finish_reason"]}]}
        if seen.body.get("stream_options", {}).get("include_usage"):
            yield about | {"choices": [], "usage": whole["usage"]}
        yield "[DONE]"


class Responses:
    @staticmethod
    def _items(body, stored):
        given = [{"role": "user", "content": body["input"]}] if isinstance(body["input"], str) else body["input"]
        earlier = body.get("previous_response_id") or body.get("conversation")
        own = [stored[item["id"]] if item.get("type") == "item_reference" else item for item in given]
        return [*stored.get(earlier, ()), *own]

    @classmethod
    def read(cls, seen, stored):
        seen.system, seen.tools = (
            seen.body.get("instructions") or "",
            [it.get("name") for it in seen.body.get("tools", ())],
        )
        for item in cls._items(seen.body, stored):
            if item.get("type") == "function_call":
                seen.call(item["call_id"], item["name"])
            elif item.get("type") == "function_call_output":
                seen.result(item["call_id"], item["output"])
            elif "role" in item:
                seen.say(item["role"], item["content"])

    @classmethod
    def answer(cls, seen, said, stored):
        content = [{"type": "output_text", "text": said.text, "annotations": []}]
        output = [{"type": "message", "role": "assistant", "content": content}] if said.text else []
        output += [
            {"type": "function_call", "call_id": f"call_{next(_numbers)}", "name": name, "arguments": json.dumps(it)}
            for name, it in said.tools
        ]
        output = [item | {"id": f"item_{next(_numbers)}", "status": "completed"} for item in output]
        name = f"resp_{next(_numbers)}"
        stored[name] = stored[seen.body.get("conversation") or name] = [*cls._items(seen.body, stored), *output]
        stored |= {item["id"]: item for item in output}
        usage = {"input_tokens": said.tokens[0], "output_tokens": said.tokens[1], "total_tokens": sum(said.tokens)}
        usage |= {"input_tokens_details": {"cached_tokens": 0}, "output_tokens_details": {"reasoning_tokens": 0}}
        return {
            "id": name,
            "object": "response",
            "created_at": 1,
            "status": "completed",
            "model": seen.body["model"],
            "output": output,
            "usage": usage,
            "parallel_tool_calls": True,
            "tool_choice": "auto",
            "tools": [],
        }

    @staticmethod
    def events(_, whole):
        steps = [{"type": "response.created", "response": whole | {"output": [], "status": "in_progress"}}]
        for index, item in enumerate(whole["output"]):
            place = {"output_index": index, "item_id": item["id"]}
            emptied = {"content": []} if item["type"] == "message" else {"arguments": ""}
            steps.append({"type": "response.output_item.added", "output_index": index, "item": item | emptied})
            if item["type"] == "message":
                place |= {"content_index": 0}
                steps.append(place | {"type": "response.content_part.added", "part": item["content"][0] | {"text": ""}})
            kind = "output_text" if item["type"] == "message" else "function_call_arguments"
            for half in _halves(item.get("arguments") or item["content"][0]["text"]):
                steps.append(place | {"type": f"response.{kind}.delta", "delta": half})
            steps.append({"type": "response.output_item.done", "output_index": index, "item": item})
        steps.append({"type": "response.completed", "response": whole})
        return ((step["type"], step | {"sequence_number": number}) for number, step in enumerate(steps))


class Anthropic:
    @staticmethod
    def _whole(body, stored):
        """The request with the thread that it continues. A thread can be continued once."""
        if not (previous := body.get("thread", {}).get("previous_message_id")):
            return body
        assert not body.keys() & {"system", "tools"}, "a thread keeps its system prompt and tools"
        assert previous in stored, "thread_already_continued"
        return stored[previous] | {"messages": stored[previous]["messages"] + body["messages"]}

    @classmethod
    def read(cls, seen, stored):
        body = cls._whole(seen.body, stored)
        seen.say("system", body.get("system"))
        seen.tools = [tool["name"] for tool in body.get("tools", ())]
        for message in body["messages"]:
            blocks = message["content"] if isinstance(message["content"], list) else []
            for block in (block for block in blocks if block["type"] == "tool_result"):
                seen.result(block["tool_use_id"], block["content"])
            seen.require_complete()
            seen.say(message["role"], message["content"])
            for block in (block for block in blocks if block["type"] == "tool_use"):
                seen.call(block["id"], block["name"])

    @classmethod
    def answer(cls, seen, said, stored):
        content = [{"type": "text", "text": said.text}] if said.text else []
        content += [
            {"type": "tool_use", "id": f"toolu_{next(_numbers)}", "name": n, "input": it} for n, it in said.tools
        ]
        name, body = f"msg_{next(_numbers)}", cls._whole(seen.body, stored)
        stored[name] = body | {"messages": [*body["messages"], {"role": "assistant", "content": content}]}
        stored.pop(seen.body.get("thread", {}).get("previous_message_id"), None)
        return {
            "id": name,
            "type": "message",
            "role": "assistant",
            "model": seen.body["model"],
            "content": content,
            "stop_reason": "tool_use" if said.tools else "end_turn",
            "stop_sequence": None,
            "usage": {"input_tokens": said.tokens[0], "output_tokens": said.tokens[1]},
        }

    @staticmethod
    def events(_, whole):
        begun = whole | {"content": [], "stop_reason": None, "usage": whole["usage"] | {"output_tokens": 1}}
        steps = [{"type": "message_start", "message": begun}, {"type": "ping"}]
        for index, block in enumerate(whole["content"]):
            is_text = block["type"] == "text"
            emptied = block | ({"text": ""} if is_text else {"input": {}})
            steps.append({"type": "content_block_start", "index": index, "content_block": emptied})
            for half in _halves(block["text"] if is_text else json.dumps(block["input"])):
                delta = (
                    {"type": "text_delta", "text": half}
                    if is_text
                    else {"type": "input_json_delta", "partial_json": half}
                )
                steps.append({"type": "content_block_delta", "index": index, "delta": delta})
            steps.append({"type": "content_block_stop", "index": index})
        usage = {"output_tokens": whole["usage"]["output_tokens"]}
        steps.append({"type": "message_delta", "delta": {"stop_reason": whole["stop_reason"]}, "usage": usage})
        return ((step["type"], step) for step in [*steps, {"type": "message_stop"}])


class Gemini:
    @staticmethod
    def read(seen, _):
        seen.say("system", seen.body.get("systemInstruction", {}).get("parts"))
        seen.tools = [it["name"] for tool in seen.body.get("tools", ()) for it in tool.get("functionDeclarations", ())]
        for content in seen.body["contents"]:
            for result in (part["functionResponse"] for part in content["parts"] if "functionResponse" in part):
                seen.result(result["name"], result["response"].get("result", result["response"]))
            seen.require_complete()
            seen.say(content["role"], content["parts"])
            calls = [part for part in content["parts"] if "functionCall" in part]
            assert not calls or calls[0].get("thoughtSignature"), "the first call lacks its thought signature"
            for part in calls:
                seen.call(part["functionCall"]["name"], part["functionCall"]["name"])

    @staticmethod
    def answer(_, said, __):
        calls = [{"functionCall": {"name": name, "args": arguments}} for name, arguments in said.tools]
        calls[:1] = [call | {"thoughtSignature": "c2lnbmVk"} for call in calls[:1]]
        content = {"role": "model", "parts": [{"text": said.text}] * bool(said.text) + calls}
        usage = {"promptTokenCount": said.tokens[0], "candidatesTokenCount": said.tokens[1]}
        return {"candidates": [{"content": content, "finishReason": "STOP"}], "usageMetadata": usage}

    @staticmethod
    def events(_, whole):
        parts = whole["candidates"][0]["content"]["parts"]
        parts = [it for part in parts for it in ([{"text": half} for half in _halves(part.get("text", ""))] or [part])]
        yield from ({"candidates": [{"content": {"role": "model", "parts": [part]}}]} for part in parts[:-1])
        yield whole | {"candidates": [{"content": {"role": "model", "parts": parts[-1:]}, "finishReason": "STOP"}]}


_APIS = {"/chat/completions": Chat, "/responses": Responses, "/messages": Anthropic, "enerateContent": Gemini}


def provider_env(server):
    """The variables that lead each provider's client to this server."""
    keys = dict.fromkeys(("OPENAI_API_KEY", "ANTHROPIC_API_KEY", "GEMINI_API_KEY"), "sk-test-0123456789abcdef")
    urls = dict.fromkeys(("ANTHROPIC_BASE_URL", "GOOGLE_GEMINI_BASE_URL"), server.url)
    return keys | urls | {"OPENAI_BASE_URL": f"{server.url}/v1"}
