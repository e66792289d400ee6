"""A loopback Langfuse. It decodes with opentelemetry-proto, validates with the library's own models, keeps the
documented limits, and answers as the version that it is given: `hub = Langfuse(serve)`, then `env=hub.env`."""

import base64
import gzip
import json
import math
import re
import threading
import time
from collections import defaultdict, deque
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from urllib.parse import parse_qsl, unquote, urlsplit

from langfuse.api import CreateDatasetItemRequest, CreateDatasetRequest, CreateScoreRequest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from tests.support.server import Response

PUBLIC, SECRET = "pk-lf-public", "sk-lf-very-secret"
PROJECT = "project-1"
HOBBY = {"tracing": 1000, "datasets": 100, "other": 30}
_LARGEST = {"otel/v1/traces": 5_000_000, "scores": 1_000_000}
_THEN = "2026-01-01T00:00:00.000Z"


@dataclass
class Span:
    trace: str
    id: str
    parent: str
    name: str
    start: float
    end: float
    attributes: dict
    scope: str

    def __getitem__(self, key):
        """An attribute by its whole name, or by what follows `langfuse.observation.` or `langfuse.`."""
        names = (f"langfuse.observation.{key}", f"langfuse.{key}", key)
        return next((self.attributes[name] for name in names if name in self.attributes), None)

    def data(self, key):
        return json.loads(self[key])


def route(asked):
    return urlsplit(asked.path).path.removeprefix("/api/public/")


class Langfuse:
    """`trouble` takes a request, and gives the answer in place of the real one, or None.

    `mode` is a v4 server's write mode: `legacy` has only v3's experiments, and `dual` has both kinds.
    """

    def __init__(self, serve, version="4.60.0", *, mode=None, trouble=None, per_minute=None, latency=0.0):
        self.version = version
        self.mode = mode
        self.archived = set()  # ids of dataset items
        self.trouble = trouble
        self.per_minute = per_minute or {}
        self.latency = latency
        self.spans = []  # a span that is sent twice is here twice, as on v4
        self.scores = {}  # by id, name and day
        self.datasets, self.items, self.run_items = {}, {}, []
        self.prompts = defaultdict(list)  # the versions of each, oldest first
        self._past_items = []  # each write of `add_item`, with its time
        self.observations = []  # besides those of `spans`, for reading
        self.faults = []  # every request that broke the contract
        self.limited = 0
        self._starts = defaultdict(deque)
        self._lock = threading.Lock()
        self.server = serve(self._respond)
        self.url = self.server.url
        self.env = {"LANGFUSE_BASE_URL": self.url, "LANGFUSE_PUBLIC_KEY": PUBLIC, "LANGFUSE_SECRET_KEY": SECRET}

    def add_prompt(self, name, prompt, *labels, config=None):
        versions = self.prompts[name]
        kind = "text" if isinstance(prompt, str) else "chat"
        known = {"name": name, "version": len(versions) + 1, "type": kind, "labels": [], "tags": []}
        versions.append(known | {"prompt": prompt, "config": config or {}, "commitMessage": None})
        self.put_labels(name, len(versions), [*labels, "latest"])

    def put_labels(self, name, version, labels):
        for prompt in self.prompts[name]:
            others = [label for label in prompt["labels"] if label not in labels]
            prompt["labels"] = others + labels * (prompt["version"] == version)

    def version_with(self, name, label):
        return next((prompt["version"] for prompt in self.prompts[name] if label in prompt["labels"]), None)

    def add_item(self, dataset, key, given, expected=None, metadata=None):
        """As a team does in Langfuse's pages. An id that exists gets a new version."""
        self.datasets.setdefault(dataset, f"dataset-{len(self.datasets) + 1}")
        now = datetime.now(UTC)
        created = self.items.get(key, {}).get("createdAt", now.isoformat())
        item = {"id": key, "datasetName": dataset, "input": given, "expectedOutput": expected, "metadata": metadata}
        self.items[key] = item | {"createdAt": created}
        self._past_items.append((now, self.items[key]))

    def asked(self, path, method="POST"):
        return [asked for asked in self.server.requests if (asked.method, route(asked)) == (method, path)]

    def roots(self, **metadata):
        found = [span for span in self.spans if not span.parent]
        return [span for span in found if all(span[f"trace.metadata.{key}"] == metadata[key] for key in metadata)]

    def trace(self, trace_id):
        """Its spans by name."""
        return {span.name: span for span in self.spans if span.trace == trace_id}

    def scores_of(self, target):
        """Those of a trace or a run, by name."""
        return {s["name"]: s for s in self.scores.values() if target in (s.get("traceId"), s.get("datasetRunId"))}

    def everything(self):
        """All that was sent, as bytes."""
        return b"".join(map(_unzipped, self.server.requests))

    def _respond(self, asked):
        time.sleep(self.latency)
        instead = self.trouble and self.trouble(asked)
        return self.answer(asked) if instead is None else instead

    def answer(self, asked):
        path = route(asked)
        if path == "health":
            return {"status": "OK", "version": self.version}
        if asked.headers.get("authorization") != "Basic " + base64.b64encode(f"{PUBLIC}:{SECRET}".encode()).decode():
            return Response({"message": "Invalid credentials"}, 401)
        with self._lock:
            if wait := self._over_the_limit(path):
                self.limited += 1
                return Response("rate limit exceeded", 429, {"retry-after": wait})
            try:
                body = _unzipped(asked)
                assert len(body) <= _LARGEST.get(path, 4_500_000), f"{len(body)} bytes are too many"
                query = dict(parse_qsl(urlsplit(asked.path).query))
                if path.startswith("v2/prompts/"):
                    return self._prompt(asked, path.split("/")[2:], query)
                return self._post(path, body, asked.headers) if asked.method == "POST" else self._get(path, query)
            except Exception as error:
                self.faults.append(f"{asked.method} {path}: {error!r}")
                return Response({"message": repr(error)}, 400)

    @property
    def _number(self):
        return tuple(map(int, self.version.split(".")[:2]))

    def _over_the_limit(self, path):
        bucket = "tracing" if path in ("otel/v1/traces", "ingestion") else "datasets" if "dataset" in path else "other"
        starts, now = self._starts[bucket], time.monotonic()
        while starts and starts[0] < now - 60:
            starts.popleft()
        if len(starts) >= self.per_minute.get(bucket, math.inf):
            return math.ceil(starts[0] + 60 - now)
        return starts.append(now)

    def _post(self, path, body, headers):
        if path == "otel/v1/traces":
            assert headers["content-type"] == "application/x-protobuf"
            assert headers["x-langfuse-ingestion-version"] == "4"
            self.spans += list(decode(ExportTraceServiceRequest.FromString(body)))
            return {}
        data = json.loads(body)
        if path == "scores":
            assert self._number >= (4, 59), "this version takes one score a request"
            for score in data:
                self._score(score)
            return Response({"message": "Accepted"}, 202)
        if path == "ingestion":
            assert self._number < (4, 59), "this version has no ingestion endpoint"
            for event in data["batch"]:
                assert event["type"] == "score-create"
                self._score(event["body"] | {"timestamp": event["timestamp"]})
            successes = [{"id": event["id"], "status": 201} for event in data["batch"]]
            return Response({"successes": successes, "errors": []}, 207)
        if path == "v2/datasets":
            name = _valid(CreateDatasetRequest, data).name
            self.datasets.setdefault(name, f"dataset-{len(self.datasets) + 1}")
            return self._dataset(name)
        if path == "dataset-items":
            item = _valid(CreateDatasetItemRequest, data)
            assert len(item.id) <= 255
            assert self.items.get(item.id, data)["datasetName"] == item.dataset_name, "the id is another dataset's"
            self.items[item.id] = data
            return self._item(data)
        assert path == "dataset-run-items", "no such endpoint"
        assert self._number < (4, 0) or self.mode, "v4 would store nothing"
        assert data.keys() <= {"runName", "runDescription", "metadata", "datasetItemId", "observationId", "traceId"}
        if data["datasetItemId"] not in self.items.keys() - self.archived:
            return _not_found("Dataset item not found")
        self.run_items.append(data)
        return {"id": f"run-item-{len(self.run_items)}", "datasetRunId": f"run-{data['runName'].split()[0]}"}

    def _prompt(self, asked, path, query):
        name = unquote(path[0])
        if asked.method == "PATCH":
            assert (path[1], asked.json.keys()) == ("versions", {"newLabels"})
            assert "latest" not in asked.json["newLabels"]
            self.put_labels(name, int(path[2]), asked.json["newLabels"])
            return self.prompts[name][int(path[2]) - 1]
        assert len(path) == 1, "a slash in the name is not encoded"
        assert len(query.keys() & {"label", "version"}) == 1
        version = int(query["version"]) if "version" in query else self.version_with(name, query["label"])
        found = [prompt for prompt in self.prompts[name] if prompt["version"] == version]
        return found[0] if found else _not_found(f"Prompt not found: '{name}'")

    def _items_at(self, moment):
        """Newest first."""
        if moment is None:
            return list(reversed(self.items.values()))
        assert moment.endswith("Z")
        until = datetime.fromisoformat(moment) + timedelta(milliseconds=1)
        typed = {item["id"] for _, item in self._past_items}
        items = {key: item for key, item in self.items.items() if key not in typed}
        return list(reversed((items | {item["id"]: item for at, item in self._past_items if at < until}).values()))

    def _score(self, data):
        score = _valid(CreateScoreRequest, data)
        kind = data.get("dataType", "NUMERIC")
        assert isinstance(data["value"], str) == (kind == "CATEGORICAL")
        assert not isinstance(data["value"], bool)
        assert kind != "BOOLEAN" or score.value in (0, 1)
        assert bool(score.trace_id) != bool(score.dataset_run_id), "a score has one target"
        assert score.trace_id or not score.observation_id
        key = score.id, score.name, data["timestamp"][:10]
        old = self.scores.get(key, {"timestamp": ""})
        if data["timestamp"] > old["timestamp"]:  # among equal times the real winner is arbitrary
            self.scores[key] = old | data

    def _dataset(self, name):
        times = {"createdAt": _THEN, "updatedAt": _THEN}
        return {"id": self.datasets[name], "name": name, "metadata": None, "projectId": PROJECT, **times}

    def _item(self, data):
        newer = {"mediaReferences": []} if self._number >= (4, 59) else {}
        blank = {"expectedOutput": None, "metadata": None, "createdAt": _THEN, "updatedAt": _THEN}
        blank["status"] = "ARCHIVED" if data["id"] in self.archived else "ACTIVE"
        return blank | data | newer | {"datasetId": self.datasets[data["datasetName"]]}

    def _get(self, path, query):
        if path == "projects":
            newer = {"organization": {"id": "o", "name": "o"}} if self._number >= (4, 0) else {}
            return {"data": [{"id": PROJECT, "name": "support", "metadata": {}, **newer}]}
        if path.startswith("v2/datasets/"):
            name = unquote(path.removeprefix("v2/datasets/"))
            return self._dataset(name) if name in self.datasets else _not_found("Dataset not found")
        if path.startswith("dataset-items/"):
            item = self.items.get(unquote(path.removeprefix("dataset-items/")))
            return self._item(item) if item else _not_found("Dataset item not found")
        if path == "dataset-items":
            active = (item for item in self._items_at(query.get("version")) if item["id"] not in self.archived)
            items = [item for item in active if item["datasetName"] == query["datasetName"]]
            page, limit = int(query.get("page", 1)), int(query.get("limit", 50))
            assert limit <= 100
            meta = {"page": page, "limit": limit, "totalItems": len(items), "totalPages": math.ceil(len(items) / limit)}
            return {"data": [self._item(item) for item in items[(page - 1) * limit : page * limit]], "meta": meta}
        stored = [*self.observations, *map(_observation, self.spans)]
        if path == "v2/observations":
            assert self._number >= (4, 0), "v3 has no such endpoint"
            return _not_found("Not available in this mode") if self.mode == "legacy" else _page(stored, query)
        assert self._number < (4, 0) or self.mode, "v4 refuses this endpoint"
        kind, _, wanted = map(unquote, path.partition("/"))
        found = [row for row in stored if row.get({"traces": "traceId", "sessions": "sessionId"}[kind]) == wanted]
        if not found:
            return Response({"message": "not found"}, 404)
        if kind == "sessions":
            return {"id": wanted, "traces": [{"id": key} for key in dict.fromkeys(row["traceId"] for row in found)]}
        return {"id": wanted, "timestamp": min(row["startTime"] for row in found), "observations": found}


def _not_found(message):
    return Response({"message": message, "error": "LangfuseNotFoundError"}, 404)


def decode(request):
    for source in request.resource_spans:
        for scope in source.scope_spans:
            for span in scope.spans:
                assert (len(span.trace_id), len(span.span_id)) == (16, 8)
                assert len(span.parent_span_id) in (0, 8)
                assert 0 < span.start_time_unix_nano <= span.end_time_unix_nano
                attributes = {pair.key: _value(pair.value) for pair in span.attributes}
                assert len(attributes) == len(span.attributes), "an attribute is there twice"
                assert re.fullmatch(r"(?!langfuse)[a-z0-9_-]{1,40}", attributes.get("langfuse.environment", "default"))
                for key, value in attributes.items():
                    if key.startswith("langfuse.trace.") or key in ("session.id", "langfuse.version"):
                        assert max(map(len, value if isinstance(value, list) else [value])) <= 200, key
                ids = (span.trace_id.hex(), span.span_id.hex(), span.parent_span_id.hex())
                times = (span.start_time_unix_nano / 1e9, span.end_time_unix_nano / 1e9)
                yield Span(*ids, span.name, *times, attributes, scope.scope.name)


def _value(value):
    kind = value.WhichOneof("value")
    return [_value(item) for item in value.array_value.values] if kind == "array_value" else getattr(value, kind)


def _unzipped(asked):
    return gzip.decompress(asked.body) if asked.headers.get("content-encoding") == "gzip" else asked.body


def _valid(model, data):
    """The models know their fields in snake case, and let unknown ones through."""
    valid = model.model_validate({re.sub("[A-Z]", lambda c: "_" + c[0].lower(), key): data[key] for key in data})
    assert not valid.model_extra, f"unknown fields: {valid.model_extra}"
    assert not any("_" in key for key in data), "fields are in camel case"
    return valid


def _observation(span):
    start, end = (datetime.fromtimestamp(at, UTC).isoformat(timespec="milliseconds") for at in (span.start, span.end))
    return {
        "id": span.id,
        "traceId": span.trace,
        "sessionId": span["session.id"],
        "parentObservationId": span.parent or None,
        "type": span["type"].upper(),
        "name": span.name,
        "startTime": start,
        "endTime": end,
        "level": span["level"] or "DEFAULT",
        "statusMessage": span["status_message"],
        "input": span["input"],
        "output": span["output"],
    }


def _page(stored, query):
    """Newest first, three at a time, and every second page is empty."""
    found = [
        row for row in stored if all(row.get(key) == query[key] for key in query.keys() & {"traceId", "sessionId"})
    ]
    found.sort(key=lambda row: row["startTime"], reverse=True)
    number = int(query.get("cursor", 0))
    at = (number + 1) // 2 * 3
    rows = [] if number % 2 else found[at : at + 3]
    hidden = () if "io" in query["fields"].split(",") else ("input", "output")
    data = [{"projectId": PROJECT} | {key: row[key] for key in row if key not in hidden} for row in rows]
    return {"data": data, "meta": {"cursor": str(number + 1)} if at + len(rows) < len(found) else {}}
