"""A real model on loopback: installs Ollama, imports a SmolLM2 model into it, and serves it.

All that it fetches is kept in ~/.cache/agent-gate-live. `python -m tests.real.live.ollama smol-1.7b` serves by hand.
"""

import contextlib
import os
import shutil
import signal
import subprocess
import sys
import time
import urllib.request
from pathlib import Path

from tests.support.server import unused_url

CACHE = Path.home() / ".cache/agent-gate-live"
TINY, SMALL = "smol-135m", "smol-1.7b"
MODELS = {
    TINY: ("HuggingFaceTB/SmolLM2-135M-Instruct", []),
    SMALL: ("HuggingFaceTB/SmolLM2-1.7B-Instruct", ["--quantize", "q8_0"]),
}
FILES = ["config.json", "special_tokens_map.json", "tokenizer.json", "tokenizer_config.json", "model.safetensors"]

# ChatML, with the tool-call markup that SmolLM2 was trained on. A second thread slows it down on a busy machine.
MODELFILE = '''FROM .
PARAMETER num_thread 1
PARAMETER num_ctx 4096
PARAMETER stop "<|im_end|>"
TEMPLATE """{{ if or .System .Tools }}<|im_start|>system
{{ .System }}{{ if .Tools }}

You have access to the following tools:
<tools>[{{ range $n, $tool := .Tools }}{{ if $n }}, {{ end }}{{ $tool }}{{ end }}]</tools>

To use a tool, write nothing but:
<tool_call>[{"name": "func_name", "arguments": {"argument1": "value1"}}]</tool_call>{{ end }}<|im_end|>
{{ end }}{{ range .Messages }}{{ if eq .Role "tool" }}<|im_start|>user
<tool_response>{{ .Content }}</tool_response>
Now tell me the result in a plain sentence.<|im_end|>
{{ else if ne .Role "system" }}<|im_start|>{{ .Role }}
{{ if .ToolCalls }}<tool_call>[{{ range .ToolCalls }}{"name": "{{ .Function.Name }}", "arguments": \
{{ .Function.Arguments }}}{{ end }}]</tool_call>{{ else }}{{ .Content }}{{ end }}<|im_end|>
{{ end }}{{ end }}<|im_start|>assistant
"""
'''


def program():
    path = CACHE / "ollama/bin/ollama"
    if path.exists():
        return path
    if conda := next(filter(None, map(shutil.which, ["micromamba", "mamba", "conda"])), None):
        channel = ["--override-channels", "-c", "conda-forge"]
        subprocess.run([conda, "create", "-qy", "-p", CACHE / "ollama", *channel, "ollama=*=cpu*"], check=True)
        return path
    return shutil.which("ollama") or sys.exit("the live tests need ollama, or micromamba to install it with")


def download(repository, folder):
    folder.mkdir(parents=True, exist_ok=True)
    hub = os.environ.get("HF_ENDPOINT", "https://huggingface.co")
    for name in FILES:
        if not (folder / name).exists():
            part = folder / "download.part"
            urllib.request.urlretrieve(f"{hub}/{repository}/resolve/main/{name}", part)
            part.rename(folder / name)


def add_model(model, ollama, env):
    if subprocess.run([ollama, "show", model], env=env, capture_output=True).returncode == 0:
        return
    repository, options = MODELS[model]
    folder = CACHE / "weights" / model
    download(repository, folder)
    (folder / "Modelfile").write_text(MODELFILE)
    done = subprocess.run([ollama, "create", model, *options], cwd=folder, env=env, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr[-2000:]
    shutil.rmtree(folder)


@contextlib.contextmanager
def serving(*models):
    """Gives the base URL of an OpenAI-compatible server that holds these models."""
    CACHE.mkdir(parents=True, exist_ok=True)
    ollama, url = program(), unused_url()
    env = {"PATH": os.environ["PATH"], "HOME": str(CACHE), "OLLAMA_HOST": url, "OLLAMA_NO_CLOUD": "1"}
    env |= {"OLLAMA_KEEP_ALIVE": "1h", "OLLAMA_NOPRUNE": "1"}
    with (CACHE / "server.log").open("w") as log:
        server = subprocess.Popen([ollama, "serve"], env=env, stdout=log, stderr=log, process_group=0)
    try:
        deadline = time.monotonic() + 120
        while subprocess.run([ollama, "list"], env=env, capture_output=True).returncode:
            assert server.poll() is None, f"ollama stopped; see {log.name}"
            assert time.monotonic() < deadline, f"ollama does not answer; see {log.name}"
            time.sleep(0.3)
        for model in models:
            add_model(model, ollama, env)
        yield f"{url}/v1"
    finally:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(server.pid, signal.SIGKILL)
        server.wait()


if __name__ == "__main__":
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with contextlib.suppress(KeyboardInterrupt), serving(*sys.argv[1:]) as base_url:
        print(base_url, flush=True)
        signal.pause()
