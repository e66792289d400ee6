"""What particular providers want back, refuse or cut off."""

import gzip

import pytest

from tests.support.bots import case
from tests.support.model import Says, calls, model, refusal
from tests.support.server import Response


@pytest.fixture
def sandbox(project, play):
    def run(server, prompt="Help.", turns=(), **keys):
        project.write({"prompt.md": prompt})
        agent = {"type": "prompt", "model": "m", "base_url": server.url, "prompt": "prompt.md", **keys}
        return play(None, [{**case("a", mock_all=True), "turns": [*turns, *case("a")["turns"]]}], agent=agent)

    return run


def adding(respond, to_message=None, **to_answer):
    def extended(asked):
        if isinstance(answer := respond(asked), dict):
            answer["choices"][0]["message"] |= to_message or {}
            answer |= to_answer
        return answer

    return extended


@pytest.mark.parametrize("reasoning", [{"reasoning_content": "Hm"}, {"reasoning_details": [{"signature": "s"}]}])
def test_reasoning_is_sent_back_after_a_tool_call(sandbox, serve, reasoning):
    server = serve(adding(model(lambda call: "ok" if call.messages[2:] else Says(tools=[("find", {})])), reasoning))
    assert sandbox(server).code == 0
    assert reasoning.items() <= calls(server)[1].messages[2].items()


def test_reasoning_is_left_out_for_a_server_that_will_not_take_it_back(sandbox, serve):
    def answer(call):
        unwanted = any("reasoning" in message for message in call.messages)
        return refusal(400, "property 'reasoning' is unsupported") if unwanted else "ok"

    result = sandbox(serve(adding(model(answer), {"reasoning": "Hm"})), turns=["hello"])
    assert (result.code, result.run["warnings"]) == (0, []), result


@pytest.mark.parametrize(
    ("tokens", "words", "fingerprint", "code"),
    [(2048, 1700, "fp_1", 0), (4096, 4000, None, 0), (2048, 2000, "fp_ollama", 3), (2048, 9000, None, 3)],
)
def test_a_round_count_of_tokens_is_no_proof_that_the_prompt_was_cut(sandbox, serve, tokens, words, fingerprint, code):
    server = serve(adding(model(lambda _: Says("ok", tokens=(tokens, 5))), system_fingerprint=fingerprint))
    assert sandbox(server, "word " * words).code == code


def test_an_answer_is_refused_while_it_is_unpacked(sandbox, serve):
    packed = gzip.compress(b" " * 20_000_000)[:-20]  # reading to its end would find it damaged
    result = sandbox(serve(lambda _: Response(packed, headers={"content-encoding": "gzip"})))
    assert (result.code, "over 2 MB" in result.cases["a"]["why"]) == (3, True), result


def test_a_refused_temperature_of_the_agents_own_is_a_warning(sandbox, serve):
    def answer(call):
        refused = call.body.keys() & {"temperature", "max_tokens"}
        return refusal(400, f"{min(refused)} is not supported") if refused else "ok"

    result = sandbox(serve(model(answer)), temperature=0.2, max_tokens=50)
    (warning,) = result.run["warnings"]  # the limit on tokens was taken under its other name
    assert (result.code, "`temperature: 0.2`" in warning, "production" in warning) == (0, True, True)


@pytest.mark.parametrize(
    ("said", "cause"),
    [
        ("max_tokens is too large: 90000. This model supports at most 16384 completion tokens", "lower it"),
        ("'max_tokens' or 'max_completion_tokens' is too large: 90000. The maximum context length is 4096", "lower it"),
        ("max_tokens: 90000 > 64000, which is the maximum allowed number of output tokens", "lower it"),
        ("Invalid max_tokens value, the valid range of max_tokens is [1, 8192]", "lower it"),
        ("Invalid 'tools[0].function.name': string too long.", "answered 400"),
        ("prompt is too long: 210000 tokens > 200000 maximum", "the conversation is too long"),
    ],
)
def test_a_refusal_is_reported_as_what_it_is(sandbox, serve, said, cause):
    result = sandbox(serve(model(lambda _: refusal(400, said))), max_tokens=90_000)
    assert (result.code, cause in result.cases["a"]["why"]) == (3, True), result
