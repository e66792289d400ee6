"""The model that `gate suggest` asks: the judge's, or another on the judge's server."""

import asyncio
import json
from collections.abc import Callable, Mapping
from typing import Any, TypeVar

from gate.core.errors import CannotTell, InputError, TrialError, raise_any
from gate.core.spend import Usage, total
from gate.llm.client import Client
from gate.llm.meter import Budget, Meter
from gate.runner import preflight
from gate.runner.project import Project

T = TypeVar("T")


class SuggestionModel:
    def __init__(self, project: Project, model: str | None) -> None:
        """Raises InputError where there is no model that can be asked."""
        config = project.config
        if config.judge is None:
            raise InputError(config.problem(("judge",), "names no model to ask", "add `judge: {model: ...}`"))
        settings = config.judge.require()
        self.settings = settings.model_copy(update={"model": model}) if model else settings
        self._project = project
        prices, limit = preflight.prices_of(config, config), config.settings.limits.max_run_cost
        raise_any(preflight.model_problems(self.settings, "judge", config, prices, limited=bool(limit)))
        self._meter = Meter(prices, Budget(limit))

    @property
    def usage(self) -> Usage:
        return total(self._meter.spend.values())

    def ask(
        self, task: str, given: Mapping[str, Any], schema: dict[str, Any], read: Callable[[dict[str, Any]], T]
    ) -> T:
        """`given` is quoted as JSON under its titles, so that no text in it can pose as the task."""
        parts = (
            f"{title}:\n{json.dumps(self._project.redactor.value(part), ensure_ascii=False, default=str)}"
            for title, part in given.items()
            if part
        )
        messages = [{"role": "system", "content": task}, {"role": "user", "content": "\n\n".join(parts)}]

        async def call() -> T:
            config = self._project.config
            async with Client(self.settings, "judge", config.env, config.settings.limits.timeout) as client:
                return await client.structured(messages, schema, read, self._meter)

        try:
            return asyncio.run(call())
        except TrialError as error:
            raise CannotTell(str(error).replace("the judge's answer", "the model's answer")) from error
