"""What the model proxy adds to a call, beside direct calls: `make bench-proxy`.

An agent makes streamed calls to a scripted model in another process, and times the first token of each. gate's CPU is
that of whole runs, so it includes reading each call, pricing it, and storing its recording. A relay that only copies
bytes shows how much of that is the machine's price for waking up.
"""

import argparse
import asyncio
import contextlib
import json
import multiprocessing
import socket
import statistics
import tempfile
import time
from pathlib import Path
from urllib.parse import urlsplit

from aiohttp import web

import gate
from gate.core.percentile import percentile
from tests.support.project import Project

CALLS_A_CASE = 5
WORDS = 50
AGENT = """
import http.client, json, os, time, urllib.parse

url = urllib.parse.urlsplit(os.environ["OPENAI_BASE_URL"])
connection = http.client.HTTPConnection(url.netloc)
about = {"type": "object", "properties": {"id": {"type": "string", "description": "The order's number. " * 5}}}
tools = [{"type": "function", "function": {"name": f"tool_{n}", "parameters": about}} for n in range(10)]

def first_token_ms(messages):
    body = {"model": "gpt-4o", "messages": messages, "tools": tools, "stream": True}
    body = json.dumps(body | {"stream_options": {"include_usage": True}}).encode()
    started = time.perf_counter()
    connection.request("POST", url.path + "/chat/completions", body, {"content-type": "application/json"})
    response = connection.getresponse()
    response.readline()
    waited = time.perf_counter() - started
    response.read()
    return waited * 1000

def reply(request):
    messages = [{"role": "system", "content": "Follow the shop's rules. " * 160}, *request["messages"]]
    return json.dumps([first_token_ms(messages) for _ in range(CALLS)])
"""


def serve_model(address, pause):
    """Like a provider, it keeps its connections open."""
    about = {"id": "chatcmpl-1", "object": "chat.completion.chunk", "created": 1, "model": "gpt-4o"}
    word = about | {"choices": [{"index": 0, "delta": {"content": "word "}, "finish_reason": None}]}
    end = about | {"choices": [{"index": 0, "delta": {}, "finish_reason": "stop"}]}
    usage = about | {"choices": [], "usage": {"prompt_tokens": 1500, "completion_tokens": WORDS}}
    frames = [f"data: {data}\n\n".encode() for data in (*map(json.dumps, [*[word] * WORDS, end, usage]), "[DONE]")]

    async def answer(request):
        await request.read()
        response = web.StreamResponse(headers={"content-type": "text/event-stream"})
        await response.prepare(request)
        for frame in frames if pause else [b"".join(frames)]:
            await response.write(frame)
            await asyncio.sleep(pause)
        return response

    app = web.Application()
    app.router.add_post("/v1/chat/completions", answer)
    listening = socket.create_server(("127.0.0.1", 0))
    address.send(f"http://127.0.0.1:{listening.getsockname()[1]}")
    web.run_app(app, sock=listening, print=None)


class Copier(asyncio.Protocol):
    """One end of a relay. It writes what it receives to the other end."""

    def __init__(self, other=None):
        self.other = other

    def data_received(self, data):
        self.other.write(data)


def serve_copier(pipe, model_url):
    """Sends its address, and when it is asked, the CPU that it has used since."""

    async def relay():
        loop, started = asyncio.get_running_loop(), time.process_time()
        listening = socket.create_server(("127.0.0.1", 0))
        pipe.send(f"http://127.0.0.1:{listening.getsockname()[1]}")
        to_agent, _ = listening.accept()
        model, from_model = await loop.create_connection(Copier, "127.0.0.1", urlsplit(model_url).port)
        from_model.other, _ = await loop.connect_accepted_socket(lambda: Copier(model), to_agent)
        from_model.other.get_extra_info("socket").setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        await asyncio.to_thread(pipe.recv)
        pipe.send(time.process_time() - started)

    asyncio.run(relay())


@contextlib.contextmanager
def in_process(serve, argument):
    pipe, theirs = multiprocessing.Pipe()
    process = multiprocessing.get_context("spawn").Process(target=serve, args=(theirs, argument), daemon=True)
    process.start()
    yield pipe
    process.kill()


def copying_cpu(url, cases):
    with in_process(serve_copier, url) as copier:
        measure(copier.recv(), cases, proxy=False)
        copier.send("How much?")
        return copier.recv()


def measure(url, cases, *, proxy):
    """gate's seconds of CPU for a run, and the milliseconds to each first token."""
    with tempfile.TemporaryDirectory() as scratch:
        agent = {"type": "python", "function": "agent:reply", "proxy": proxy, "env": {"OPENAI_BASE_URL": f"{url}/v1"}}
        suite = [{"name": str(number), "turns": ["Hello"], "expect": {"contains": "["}} for number in range(cases)]
        project = Project(Path(scratch, "project")).write(
            {
                "gate.yaml": {"agent": agent, "limits": {"concurrency": 1}},
                "agent.py": f"CALLS = {CALLS_A_CASE}{AGENT}",
                "cases/all.yaml": {"cases": suite},
            }
        )
        with project.entered():
            started = time.process_time()
            run = gate.run("gate.yaml", out=Path(scratch, "out"))
            cpu = time.process_time() - started
        assert run.exit_code == 0, run.reasons
        trials = map(json.loads, Path(scratch, "out/trials.jsonl").read_text().splitlines())
        return cpu, [ms for trial in trials for ms in json.loads(trial["transcript"]["exchanges"][0]["reply"]["text"])]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cases", type=int, default=200)
    options = parser.parse_args()
    held = True
    for name, pause in (("sent at once", 0), ("a millisecond apart", 0.001)):
        with in_process(serve_model, pause) as model:
            url = model.recv()
            measure(url, 2, proxy=True)  # imports everything
            direct_cpu, direct = measure(url, options.cases, proxy=False)
            proxied_cpu, proxied = measure(url, options.cases, proxy=True)
            copying = copying_cpu(url, options.cases) * 1000 / len(proxied)
        cpu = (proxied_cpu - direct_cpu) * 1000 / len(proxied)
        added = statistics.median(proxied) - statistics.median(direct)
        print(f"{len(proxied):,} calls of {WORDS} tokens, {name}: {cpu:.2f} ms of CPU a call (target 2)")
        print(f"  a relay that only copies bytes: {copying:.2f} ms")
        for label, times in (("direct", direct), ("proxied", proxied)):
            median, p95 = (percentile(sorted(times), percent) for percent in (50, 95))
            print(f"  first token, {label}: median {median:.2f} ms, p95 {p95:.2f} ms")
        print(f"  added: {added:.2f} ms (target 5)")
        held = held and cpu <= 2 and added <= 5
    return 0 if held else 1


if __name__ == "__main__":
    raise SystemExit(main())
