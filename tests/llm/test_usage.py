"""Cached, cache-write and reasoning tokens, in each provider's spelling."""

import genai_prices
import pytest

from gate.config.models import Price
from gate.llm.prices import Prices
from tests.support.bots import case, served

CHAT = {"prompt_tokens": 10_000, "completion_tokens": 500}
THINKS = CHAT | {"completion_tokens_details": {"reasoning_tokens": 300}}
CACHED = {"cached_tokens": 8000, "cache_write_tokens": 1000}
ANTHROPIC = {
    "input_tokens": 50,
    "cache_read_input_tokens": 9000,
    "cache_creation_input_tokens": 950,
    "output_tokens": 500,
}
GEMINI = {"promptTokenCount": 9, "cachedContentTokenCount": 8, "candidatesTokenCount": 5, "thoughtsTokenCount": 700}


@pytest.mark.parametrize(
    ("model", "provider", "flavor", "usage"),
    [
        ("gpt-4o-mini", "openai", "chat", THINKS | {"prompt_tokens_details": {"cached_tokens": 9000}}),
        ("gpt-6.3-astra", "openai", "chat", CHAT | {"prompt_tokens_details": CACHED}),
        (
            "gpt-6.3-astra",
            "openai",
            "responses",
            {"input_tokens": 9500, "output_tokens": 1, "input_tokens_details": CACHED},
        ),
        ("claude-sonnet-4-5", "anthropic", "default", ANTHROPIC),
        ("gemini-2.5-pro", "google", "default", GEMINI),
        ("grok-4", "x-ai", "chat", THINKS | {"total_tokens": 10_800}),
    ],
)
def test_a_call_costs_what_genai_prices_says(model, provider, flavor, usage):
    response = {"model": model, "modelVersion": model, "usage": usage, "usageMetadata": usage}
    expected = genai_prices.extract_usage(response, provider_id=provider, api_flavor=flavor)
    found = Prices({}).usage_of(model, usage)
    assert found.cost == pytest.approx(float(expected.calc_price().total_price))
    assert (found.input_tokens, found.output_tokens) == (expected.usage.input_tokens, expected.usage.output_tokens)


def test_a_gateways_spelling_of_another_providers_usage():
    assert Prices({}).usage_of("grok-4", THINKS | {"total_tokens": 10_500}).output_tokens == 500
    through_gateway = Prices({}).usage_of("claude-sonnet-4-5", CHAT | {"prompt_tokens_details": CACHED})
    assert through_gateway.cost == pytest.approx((1000 * 3 + 8000 * 0.3 + 1000 * 3.75 + 500 * 15) / 1e6)


def test_the_configs_own_rates_apply_to_each_kind():
    prices = Prices({"m": Price(input=10, output=20, cached_input=1, cache_write=12)})
    assert prices.usage_of("m", ANTHROPIC).cost == pytest.approx((500 + 9000 + 950 * 12 + 10_000) / 1e6)


@pytest.mark.parametrize("details", [{"cached_tokens": -1}, {"cache_write_tokens": 10**9}, {"cached_tokens": "x"}, 7])
def test_absurd_details_leave_the_totals(details):
    usage = Prices({}).usage_of("gpt-6.3-astra", CHAT | {"prompt_tokens_details": details})
    assert usage.cost == pytest.approx(Prices({}).cost("gpt-6.3-astra", 10_000, 500))


@pytest.mark.parametrize(
    ("usage", "warned"),
    [
        (CHAT, True),
        (CHAT | {"model": "unheard-of"}, True),
        (CHAT | {"model": "gpt-4o"}, False),
        ({"total_tokens": 500, "model": "gpt-4o"}, True),
        ({"promptTokens": 500, "completionTokens": 5, "model": "gpt-4o"}, False),
    ],
)
def test_a_limit_that_cannot_cover_the_agents_tokens_says_so(project, serve, usage, warned):
    server = serve(lambda _: {"reply": "ok", "usage": usage})
    result = project.write({**served(server.url, limits={"max_run_cost": 1}), "cases/a.yaml": case("a")}).run()
    assert (result.code, "the cost limit does not cover" in result.text("comment.md")) == (0, warned), result
