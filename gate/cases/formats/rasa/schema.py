"""The keys of a Rasa test file and of a conftest file."""

from datetime import UTC, datetime
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, Field

from gate.config.validation import DataMap, Many, Model, Text
from gate.config.yaml_tree import is_null


def _with_iso_datetime(slots: dict[str, Any]) -> dict[str, Any]:
    if (moment := slots.get("mocked_datetime")) is None:
        return slots
    try:
        parsed = datetime.fromisoformat(str(moment))
    except ValueError:
        raise ValueError(f'"{moment}" is not a time; write mocked_datetime like 2026-01-05T09:30:00+01:00') from None
    return slots | {"mocked_datetime": (parsed if parsed.tzinfo else parsed.replace(tzinfo=UTC)).isoformat()}


def _if_null(empty: Any) -> BeforeValidator:
    return BeforeValidator(lambda value: empty if is_null(value) else value)


Fixtures = list[dict[str, Annotated[Many[Annotated[DataMap, AfterValidator(_with_iso_datetime)]], _if_null([])]]]


class Stub(Model):
    events: list[DataMap] = Field(default_factory=list)
    responses: list[DataMap] = Field(default_factory=list)


class TestFile(Model):
    test_cases: list[Any] = Field(default_factory=list)
    fixtures: Fixtures = Field(default_factory=list)
    metadata: list[dict[str, Annotated[DataMap, _if_null({})]]] = Field(default_factory=list)
    stub_custom_actions: dict[str, Annotated[Stub, _if_null({})]] = Field(default_factory=dict)


class Conftest(Model):
    fixtures: Fixtures = Field(default_factory=list)
    llm_judge: Any = None  # ignored, because gate.yaml names the judge
    llm_e2e_test_conversion: Any = None


class TestCase(Model):
    test_case: Text
    steps: list[Any] = Field(min_length=1)
    fixtures: Many[Text] = Field(default_factory=list)
    metadata: Text | None = None


class TestStep(Model):
    user: str | None = None
    metadata: Text | None = None
    assertions: list[Any] = Field(default_factory=list)
    assertion_order_enabled: bool = False
    bot: Text | None = None
    utter: Text | None = None
    slot_was_set: Any = None
    slot_was_not_set: Any = None

    verbatim = frozenset({"user", "bot"})
