"""Turns the policy and the options of a run into the rules of its verdict."""

from gate.config.settings import Limits, Policy
from gate.core.request import RunRequest
from gate.verdict.evidence import Rules


def rules_of(policy: Policy, limits: Limits, request: RunRequest, selected: int, *, floors_apply: bool) -> Rules:
    return Rules(
        selected=selected,
        false_block_rate=policy.false_block_rate,
        max_score_drop=policy.max_score_drop,
        min_score=policy.min_score if floors_apply else None,
        min_pass_rate=policy.min_pass_rate if floors_apply else None,
        max_errors=policy.max_errors,
        repeat=request.repeat,
        shards=request.shard[1] if request.shard else 1,
        partial=request.shard is not None,
        main_may_pass_nothing=request.accept,
        max_trials=limits.max_trials,
        max_cost_increase=policy.max_cost_increase,
        max_latency_increase=policy.max_latency_increase,
    )
