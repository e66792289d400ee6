"""Servers of other versions and modes, and datasets that a team has edited."""

import pytest

from tests.support.langfuse import route
from tests.support.server import Response


@pytest.mark.parametrize(("mode", "settings"), [("legacy", {}), ("dual", {"api": "v3"})])
def test_a_v4_server_that_works_as_v3_gets_dataset_runs(shop, langfuse, mode, settings):
    hub = langfuse("4.16.0", mode=mode)
    result = shop(langfuse={"required": True, **settings}).run()
    assert (result.code, len(hub.run_items)) == (0, 4), result
    assert result.run["tracing"]["comparison_url"].endswith("/compare?runs=run-baseline&runs=run-draft")
    assert hub.scores_of("run-draft")["run verdict"]["value"] == "pass"


@pytest.mark.parametrize(("version", "links"), [("3.225.4", 2), ("4.60.0", 0)])
def test_an_archived_item_is_left_archived(shop, langfuse, version, links):
    hub = langfuse(version)
    project = shop(langfuse={"required": True})
    assert project.run().code == 0
    hub.archived.add(min(hub.items))
    hub.run_items.clear()

    result = project.run()

    assert (result.code, result.run["warnings"]) == (0, []), result
    assert (len(hub.asked("dataset-items")), len(hub.run_items)) == (2, links)


def test_a_v2_server_is_told_to_upgrade(shop, langfuse):
    langfuse("2.95.1")
    [warning] = shop().run().run["warnings"]
    assert "4 traces (Langfuse 2.95 takes no OpenTelemetry traces; upgrade it to v3)" in warning


def test_a_feature_that_is_off_is_not_blamed_on_the_address(shop, langfuse):
    off = Response({"message": "Not enabled", "error": "LangfuseNotFoundError"}, 404)
    langfuse(trouble=lambda asked: off if route(asked) == "scores" else None)
    [warning] = shop().run().run["warnings"]
    assert "has the feature turned off" in warning
    assert "LANGFUSE_BASE_URL" not in warning
