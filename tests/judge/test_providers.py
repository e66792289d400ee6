"""The settings that the docs give for other providers, on loopback, and whose key goes to which server."""

import json
import re

import pytest
import yaml

from tests.support.model import Says, calls, judgement, model
from tests.support.project import ROOT
from tests.support.server import Response

DOCUMENTED = yaml.safe_load((ROOT / "examples/judged/providers.yaml").read_text())
KEY = "key-0123456789"
BEARER = {"authorization": f"Bearer {KEY}"}
# The path, the headers that carry the key, and what stands around the answer.
PROVIDERS = {
    "azure": ("/openai/v1/chat/completions", BEARER, "%s"),
    "azure, with a dated API version": (
        "/openai/deployments/my-deployment/chat/completions?api-version=2024-10-21",
        {"api-key": KEY},
        "%s",
    ),
    "anthropic": ("/v1/chat/completions", BEARER, "Here it is:\n```json\n%s\n```"),
    "gemini": ("/v1beta/openai/chat/completions", BEARER, "%s"),
    "bedrock": ("/openai/v1/chat/completions", BEARER, '<reasoning>So {"criteria": []}? No.</reasoning>%s'),
    "openrouter": ("/api/v1/chat/completions", BEARER, "%s"),
}


@pytest.mark.parametrize("name", DOCUMENTED)
def test_the_documented_settings_reach_the_providers_path_with_its_key(play, serve, name):
    path, keys, around = PROVIDERS[name]
    answer = model(lambda call: Says(around % json.dumps(judgement(call))))

    def respond(asked):
        sent = {header: asked.headers[header] for header in ("authorization", "api-key") if header in asked.headers}
        return answer(asked) if (asked.path, sent) == (path, keys) else Response(f"{asked.path} {list(sent)}", 401)

    server = serve(respond)
    judge = DOCUMENTED[name] | {"base_url": re.sub("https://[^/]+", server.url, DOCUMENTED[name]["base_url"])}
    (variable,) = re.findall(r"\$\{(\w+)", str(judge))
    env = {variable: KEY, "OPENAI_API_KEY": "sk-for-openai-alone"}
    result = play(server, [{"name": "a", "turns": ["Hi"], "criteria": "Greets"}], judge=judge, env=env)
    assert (result.code, [call.model for call in calls(server)]) == (0, [judge["model"]]), result


@pytest.mark.parametrize("judges_address", ["base_url", "OPENAI_BASE_URL"])
@pytest.mark.parametrize("is_elsewhere", [True, False])
def test_a_simulator_gets_the_judges_key_only_at_the_judges_address(play, serve, judges_address, is_elsewhere):
    judge, other = serve(model(judgement)), serve(model(judgement))
    simulator = other if is_elsewhere else judge
    settings = {"api_key": KEY, "headers": {"x-gateway-token": KEY}}
    settings |= {} if judges_address == "base_url" else {"base_url": None}
    play(
        judge,
        [{"name": "a", "script": "Ask about the weather", "criteria": "Answers"}],
        judge=settings,
        simulator={"model": "user", "base_url": "${SIMULATOR_URL}/"},
        env={"SIMULATOR_URL": simulator.url, "OPENAI_BASE_URL": judge.url, "OPENAI_API_KEY": "sk-for-openai-alone"},
    )
    headers = [str(call.headers) for call in calls(simulator) if call.model == "user"]
    assert {(text.count(KEY), "sk-for" in text) for text in headers} == {(0 if is_elsewhere else 2, False)}
