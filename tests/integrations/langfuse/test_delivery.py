"""Servers in trouble, and runs that are sent in more than one delivery."""

import itertools
import json
import re
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

import pytest

import gate
from benchmarks.langfuse_delivery import measure
from gate.integrations.langfuse.listener import LangfuseListener
from gate.integrations.langfuse.pacing import LangfuseError, Pacer
from gate.integrations.langfuse.scores import replacing_time
from tests.support.langfuse import HOBBY, PROJECT, route
from tests.support.project import clean_env
from tests.support.server import HANG_UP, Response, unused_url

TRACES = "otel/v1/traces"


def on(path, response, times=None):
    """Trouble for one endpoint, every time or only the first few."""
    turns = itertools.count()
    return lambda asked: response if route(asked) == path and (times is None or next(turns) < times) else None


def counts(result):
    tracing = result.run["tracing"]
    return [tracing[f"{kind}_{fate}"] for kind in ("traces", "scores") for fate in ("accepted", "failed")]


def assert_whole(hub, result):
    """Every trial is there, and no span twice."""
    assert sorted(root.trace for root in hub.roots()) == sorted(trial["trace_id"] for trial in result.trials)
    assert len({span.id for span in hub.spans}) == len(hub.spans)


def test_a_slow_server_with_hobby_limits_gets_everything(tmp_path):
    figures = measure(tmp_path, cases=40, repeat=5, latency=0.3, per_minute=HOBBY)
    assert (figures["trials"], figures["traces stored"], figures["spans stored twice"]) == (400, 400, 0)
    assert figures["scores stored"] == figures["scores accepted"] > 1200
    assert (figures["items stored"], figures["requests refused"], figures["warnings"]) == (40, 0, [])


def test_no_kind_of_trouble_changes_the_verdict_or_passes_unseen(shop, langfuse):
    elsewhere, released = langfuse(), threading.Event()
    partly = Response({"accepted": 5, "rejected": 2, "errors": [{"message": "bad score"}]}, 207)
    troubles = {
        "did not answer": (lambda _: released.wait(120) and HANG_UP, 0, 0),
        "a redirect to": (lambda _: Response("", 302, {"location": f"{elsewhere.url}/login"}), 0, 0),
        "asks us to wait 86,400 s": (lambda _: Response("", 429, {"retry-after": 86400}), 0, 0),
        "is not Langfuse's": (lambda _: Response("<html>", 200, {"content-type": "text/html"}), 0, 0),
        "answered 429": (on(TRACES, Response("", 429, {"retry-after": 60})), 0, 22),
        "rejected 3 spans": (on(TRACES, {"partialSuccess": {"rejectedSpans": "3"}}), 0, 22),
        "207: bad score": (on("scores", partly, times=1), 4, None),
    }
    hubs = {text: langfuse(trouble=trouble) for text, (trouble, *_) in troubles.items()}
    envs = {text: hub.env for text, hub in hubs.items()}
    envs["cannot connect"] = elsewhere.env | {"LANGFUSE_BASE_URL": unused_url()}
    envs["check the keys"] = langfuse().env | {"LANGFUSE_SECRET_KEY": "sk-lf-wrong"}
    project = shop()
    with ThreadPoolExecutor(4) as pool:
        jobs = {text: pool.submit(project.run, env=env, out=project.new_out()) for text, env in envs.items()}
    released.set()
    for text, job in jobs.items():
        result = job.result()
        _, traces, scores = troubles.get(text, (None, 0, 0))
        assert (result.code, result.run["verdict"]) == (0, "pass"), result
        [warning] = result.run["warnings"]
        assert text in warning
        assert warning in result.stdout
        scores = len(hubs[text].scores) + 5 if scores is None else scores
        assert counts(result) == [traces, 4 - traces, scores, 22 - scores], text
        assert bool(result.run["tracing"]["trace_url"]) == bool(traces)
    assert elsewhere.server.requests == []
    sent = [score["id"] for asked in hubs["207: bad score"].asked("scores") for score in asked.json]
    assert len(sent) == len(set(sent))


@pytest.mark.parametrize("other", [{}, Response("", 404), Response("", 501)], ids=["empty", "404", "501"])
def test_a_server_that_takes_only_traces_and_scores_gets_them(shop, langfuse, other):
    def trouble(asked):
        if route(asked) not in (TRACES, "scores"):
            return other
        hub.answer(asked)
        return Response("", 202)

    hub = langfuse(trouble=trouble)
    project = shop(langfuse={"required": True})
    result = project.run()
    assert (result.code, counts(result), len(hub.scores)) == (0, [4, 0, 22, 0], 22), result
    assert (result.run["tracing"]["trace_url"], result.run["tracing"]["comparison_url"]) == (f"{hub.url}/trace/", None)
    assert len(hub.asked("dataset-items")) == (2 if other == {} else 0)
    assert ("did not accept 2 dataset items" in result.stdout) == (other != {})

    posts = [asked for asked in hub.server.requests if asked.method == "POST"]
    export = project.gate("export", "langfuse", result.folder)
    assert export.code == 0, export
    again = [route(asked) for asked in hub.server.requests if asked.method == "POST"][len(posts) :]
    assert again == ([] if other == {} else ["v2/datasets"])


@pytest.mark.parametrize("known_at_first", [True, False])
def test_a_later_export_keeps_the_experiments_ids(shop, langfuse, known_at_first):
    def refusing(*paths):
        return lambda asked: Response("", 403) if route(asked) in paths else None

    hub = langfuse(trouble=refusing("scores", *([] if known_at_first else ["projects"])))
    project = shop()
    result = project.run()
    hub.trouble = refusing("projects") if known_at_first else None
    assert project.gate("export", "langfuse", result.folder).code == 0
    [experiment] = {root["experiment.id"] for root in hub.roots(side="draft")}
    assert hub.scores_of(experiment)["run verdict"]["value"] == "pass"
    assert result.run["tracing"]["comparison_url"].endswith(f"&c={experiment}&itemVisibility=all")


def test_an_import_does_without_the_servers_version(shop, langfuse):
    langfuse(trouble=on("health", Response("", 404)))
    project = shop(["one"])
    trace = project.run().trials[0]["trace_id"]
    result = project.gate("import", "langfuse", "--trace", trace)
    assert result.code == 0, result
    assert "Saved 1 turn" in result.stdout


def test_an_answer_that_drips_is_given_up(project, langfuse):
    def drip():
        for _ in range(3000):
            yield b" "
            time.sleep(0.05)

    hub = langfuse(trouble=lambda _: Response(drip()))
    result = project.gate("import", "langfuse", "--trace", "a", env={"LANGFUSE_TIMEOUT": "0.3"})
    assert result.code == 3, result
    assert f"{hub.url} did not answer" in result.stderr


def test_passing_trouble_loses_nothing_and_stores_nothing_twice(shop, langfuse):
    lost = itertools.count()
    others = [
        on("health", Response("", 503), times=1),
        on(TRACES, Response("", 500), times=1),
        on(TRACES, Response("", 413), times=1),
        on("scores", Response("", 429, {"retry-after": 1}), times=1),
        on("dataset-items", HANG_UP, times=1),
    ]

    def trouble(asked):
        if answer := next(filter(None, (other(asked) for other in others)), None):
            return answer
        if route(asked) == TRACES and (turn := next(lost)) < 2:
            if turn == 0:
                hub.answer(asked)  # stored, and the answer is lost
            return HANG_UP
        return None

    hub = langfuse(trouble=trouble)
    result = shop(langfuse={"required": True}).run()
    assert (result.code, result.run["warnings"], counts(result)) == (0, [], [4, 0, 22, 0]), result
    assert_whole(hub, result)
    assert (len(hub.scores), len(hub.items)) == (22, 2)


def test_required_is_exit_3_and_an_export_sends_only_what_is_missing(shop, langfuse):
    hub = langfuse(trouble=on("scores", Response("quota", 403)))
    project = shop(langfuse={"required": True})
    result = project.run()
    assert (result.code, result.run["verdict"], counts(result)) == (3, "error", [4, 0, 0, 22]), result
    assert "22 scores (it answered 403: quota" in result.run["reasons"][0]

    with (result.folder / "langfuse.jsonl").open("a") as receipts:
        receipts.write('{"kind": "score", "accep')
    hub.trouble = None
    export = project.gate("export", "langfuse", result.folder)
    assert export.code == 0, export
    assert "Sent 0 traces and 22 scores. Langfuse accepted 4 traces and 22 scores" in export.stdout
    assert (counts(result), result.run["verdict"]) == ([4, 0, 22, 0], "error")
    assert "Sent 0 traces and 0 scores" in project.gate("export", "langfuse", result.folder).stdout
    assert_whole(hub, result)
    assert len(hub.asked("dataset-items")) == 2

    other = langfuse(trouble=on(TRACES, Response("", 403)))
    export = project.gate("export", "langfuse", result.folder)
    assert (export.code, len(other.scores)) == (3, 22)
    assert "did not accept 4 traces" in export.stderr


def test_an_export_asks_after_a_batch_whose_answer_never_came(shop, langfuse):
    def trouble(asked):
        if route(asked) == TRACES:
            hub.answer(asked)
            return HANG_UP
        return Response("", 429, {"retry-after": 100}) if route(asked) == "v2/observations" else None

    hub = langfuse(trouble=trouble)
    project = shop()
    result = project.run()
    assert counts(result)[:2] == [0, 4]
    hub.trouble = None
    assert project.gate("export", "langfuse", result.folder).code == 0
    assert (counts(result)[:2], result.run["warnings"]) == ([4, 0], [])
    assert_whole(hub, result)


def test_a_run_without_keys_is_light_and_can_be_sent_or_written_later(shop, langfuse, tmp_path):
    project = shop(["bad", "Bob Roe"], langfuse={"mask": "Bob Roe"})
    project.own_process = True
    result = project.run(env={"PYTHONPROFILEIMPORTTIME": "1", "LANGFUSE_BASE_URL": unused_url()})
    assert (result.code, result.run["tracing"]) == (1, None)
    assert "gate.integrations.langfuse.listener" in result.stderr
    assert not re.search(r"\| +(langfuse|opentelemetry|google)\b", result.stderr)

    file = tmp_path / "requests.jsonl"
    assert project.gate("export", "langfuse", result.folder, "--file", file).code == 0
    assert "Bob Roe" not in file.read_text()
    lines = [json.loads(line) for line in file.read_text().splitlines()]

    hub = langfuse()
    refused = project.gate("export", "langfuse", result.folder, cwd=tmp_path)
    assert (refused.code, hub.server.requests) == (2, [])
    assert "langfuse.mask" in refused.stderr
    assert project.gate("export", "langfuse", result.folder).code == 0
    assert_whole(hub, result)
    assert b"Bob Roe" not in hub.everything()
    assert f"/project/{PROJECT}/traces/" in result.text("comment.md")

    def written(path):
        return [line["body"] for line in lines if line["path"] == f"/api/public/{path}"]

    spans = [span for body in written(TRACES) for span in body["resourceSpans"][0]["scopeSpans"][0]["spans"]]
    assert {(span["traceId"], span["spanId"]) for span in spans} == {(span.trace, span.id) for span in hub.spans}
    assert sorted(score["id"] for body in written("scores") for score in body) == sorted(key[0] for key in hub.scores)
    assert {item["id"]: item for item in written("dataset-items")} == hub.items


def test_missing_keys(shop, tmp_path):
    project = shop(langfuse={"required": True})
    project.env["LANGFUSE_BASE_URL"] = unused_url()
    (out := tmp_path / "earlier").mkdir()
    (out / "run.json").write_text("{}")
    result = project.run(out=out)
    assert (result.code, result.run) == (2, {})
    assert re.search(r"gate.yaml:\d+:\d+: Langfuse is required, but LANGFUSE_PUBLIC_KEY and", result.stderr)

    result = shop().run(env={"LANGFUSE_PUBLIC_KEY": "pk-lf-public"})
    assert result.code == 0
    assert "LANGFUSE_SECRET_KEY is not set" in result.run["warnings"][0]


def test_a_resumed_run_goes_on_in_the_same_experiment(project, langfuse, serve):
    down = {"two"}
    agent = serve(lambda asked: Response("", 503) if asked.json["message"] in down else {"reply": "ok"})
    cases = [{"name": text, "turns": [{"user": text, "expect": {"contains": "ok"}}]} for text in ("one", "two")]
    project.write({"gate.yaml": {"agent": {"type": "http", "url": agent.url}}, "cases/all.yaml": {"cases": cases}})
    hub = langfuse()
    first = project.run()
    assert first.code == 3, first
    down.clear()
    result = project.run("--resume", out=first.folder)
    assert result.code == 0, result
    assert_whole(hub, result)
    [experiment] = {root["experiment.id"] for root in hub.roots()} - {None}
    assert sorted(root.name for root in hub.roots() if root["experiment.id"]) == ["one", "two"]
    assert [score["value"] for score in hub.scores.values() if score["name"] == "run verdict"] == ["pass"]
    assert hub.scores_of(experiment)["run verdict"]["comment"] == ""
    assert hub.scores_of(experiment)["run errors"]["value"] == 0


@pytest.mark.parametrize("began", ["2026-03-01T00:00:00Z", "2026-03-01T23:00:00Z"])
def test_later_totals_have_a_later_time_on_the_same_day(began):
    start = datetime.fromisoformat(began).timestamp()
    times = [round(replacing_time(start, start + wait), 3) for wait in (0, 0.1, 60, 86_400, 86_460, 30 * 86_400)]
    assert times == sorted(set(times))
    assert {datetime.fromtimestamp(at, UTC).day for at in times} == {1}


def test_a_plan_with_few_requests_gets_larger_batches_of_scores(shop, langfuse):
    hub = langfuse()
    assert shop([f"message {number}" for number in range(80)], langfuse={"plan": "core"}).run().code == 0
    assert max(len(asked.json) for asked in hub.asked("scores")) > 200


def test_scores_go_200_at_a_time_and_in_halves_to_a_server_that_times_out(shop, langfuse):
    released = threading.Event()

    def busy(asked):
        return released.wait(60) and HANG_UP if route(asked) == "scores" and len(asked.json) > 100 else None

    hub = langfuse(trouble=busy)
    project = shop([f"message {number}" for number in range(40)], langfuse={"required": True})
    result = project.run(env={"LANGFUSE_TIMEOUT": "3"})
    released.set()
    assert (result.code, counts(result), len(hub.scores)) == (0, [80, 0, 288, 0], 288), result
    assert 100 < max(len(asked.json) for asked in hub.asked("scores")) <= 200


def test_shards_share_the_experiments_and_the_merge_completes_them(shop, langfuse, tmp_path):
    hub = langfuse()
    project = shop(["bad", "one", "two"])
    project.commit()
    shards = [project.run("--shard", "1/2").folder]
    hub.trouble = on(TRACES, Response("", 403))
    shards.append(project.run("--shard", "2/2").folder)
    hub.trouble = None
    assert not any(score["name"] in ("change", "run score") for score in hub.scores.values())

    result = project.run(*shards, command="merge")
    assert (result.code, result.run["warnings"]) == (1, []), result
    assert_whole(hub, result)
    assert counts(result) == [len(result.trials), 0, len(hub.scores), 0]
    [experiment] = {root["experiment.id"] for root in hub.roots(side="draft")} - {None}
    assert sum(root["experiment.id"] == experiment for root in hub.roots()) == 3
    assert hub.scores_of(experiment)["run regressed"]["value"] == 1

    keyless = project.run(*shards, command="merge", env={"LANGFUSE_PUBLIC_KEY": "", "LANGFUSE_SECRET_KEY": ""})
    assert keyless.run["tracing"]["comparison_url"] == result.run["tracing"]["comparison_url"]
    assert "give `gate merge` the shards' LANGFUSE_* keys" in keyless.run["warnings"][0]


def test_a_run_that_crashes_leaves_no_sender_behind(shop, langfuse, monkeypatch):
    def crash(*_):
        raise RuntimeError("crashed")

    def senders():
        return {thread for thread in threading.enumerate() if thread.name.endswith("(_deliver)")} - earlier

    project, hub, earlier = shop(), langfuse(), set(threading.enumerate())
    monkeypatch.setattr(LangfuseListener, "concluded", crash)
    with pytest.raises(RuntimeError, match="crashed"):
        gate.run(project.path, env=clean_env(hub.env))
    for thread in senders():
        thread.join(10)
    assert senders() == set()


def test_a_request_past_the_plans_limit_is_not_made():
    pacer, made = Pacer("hobby"), []
    pacer.close(20)
    for number in range(30):
        pacer.call("other", lambda number=number: made.append(number))
    with pytest.raises(LangfuseError, match="the hobby plan allows 30 such requests a minute"):
        pacer.call("other", lambda: made.append(30))
    pacer.call("datasets", lambda: made.append("another bucket"))
    assert made == [*range(30), "another bucket"]


def test_certificates_that_cannot_be_read_are_a_warning(shop, langfuse, tmp_path):
    address = langfuse().env["LANGFUSE_BASE_URL"].replace("http:", "https:")
    result = shop().run(env={"LANGFUSE_BASE_URL": address, "SSL_CERT_FILE": str(tmp_path / "missing.pem")})
    assert (result.code, "SSL_CERT_FILE cannot be read" in result.run["warnings"][-1]) == (0, True), result
