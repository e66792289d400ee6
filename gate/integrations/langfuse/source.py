"""Reads prompts and datasets from Langfuse, and puts a label on a prompt. It connects only when it is asked to."""

import contextlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import TYPE_CHECKING, Any

from gate.config.langfuse import CloudPlan
from gate.config.loader import Config
from gate.core.errors import CannotTell, refuse
from gate.core.limits import MAX_CASES
from gate.core.managed import Dataset, DatasetItem, DatasetVersion, ManagedPrompt, PromptVersion
from gate.core.secrets import Redactor
from gate.integrations.langfuse.credentials import read_credentials

if TYPE_CHECKING:
    from gate.integrations.langfuse.client import LangfuseClient

_CHECK_PROJECT = "and that the Langfuse keys are those of its project"


@dataclass(frozen=True, slots=True)
class LangfuseSource:
    env: Mapping[str, str]
    redactor: Redactor
    plan: CloudPlan | None = None

    @classmethod
    def of(cls, config: Config) -> "LangfuseSource":
        return cls(config.env, config.redactor, config.settings.langfuse.plan)

    def prompt(self, name: str, label: str | None, version: int | None) -> ManagedPrompt:
        if (found := self.find_prompt(name, label, version)) is None:
            which = f"version {version}" if version else f'the label "{label}"'
            raise refuse(f'Langfuse has no prompt "{name}" with {which}', f"check both, {_CHECK_PROJECT}")
        return found

    def find_prompt(self, name: str, label: str | None, version: int | None) -> ManagedPrompt | None:
        with self._asking(f'the prompt "{name}"') as client:
            found = client.prompt(name, {"version": version} if version else {"label": label})
        if found is None:
            return None
        given = [{"role": "system", "content": found.prompt}] if found.type == "text" else found.dict()["prompt"]
        parts = [{"role": it["role"], "content": it["content"]} if "role" in it else it["name"] for it in given]
        config = found.config if isinstance(found.config, dict) else {}
        return ManagedPrompt(PromptVersion(name, found.version, label), tuple(parts), config)

    def dataset(self, name: str, at: str | None) -> Dataset:
        at = at or datetime.now(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")
        with self._asking(f'the dataset "{name}"') as client:
            if (dataset_id := client.find_dataset(name)) is None:
                raise refuse(f'Langfuse has no dataset "{name}"', f"check the name, {_CHECK_PROJECT}")
            found, pages, total = client.items(name, 1, at)
            if total > MAX_CASES:
                raise refuse(f'the dataset "{name}" passes the limit of {MAX_CASES:,} cases', "archive some items")
            for page in range(2, pages + 1):
                found |= client.items(name, page, at)[0]
        if len(found) != total:  # a server that keeps no versions of its datasets
            raise CannotTell(f'the dataset "{name}" changed while it was read; run again')
        oldest_first = sorted(found.values(), key=lambda item: (str(item.get("createdAt")), item["id"]))
        items = [_item(item) for item in oldest_first if item.get("status") != "ARCHIVED" and not _is_our_copy(item)]
        if not items:
            cause = "only copies of gate's own cases" if found else "no active item"
            raise refuse(f'the dataset "{name}" has {cause}', "add an item to it, or take it out of `cases`")
        return Dataset(DatasetVersion(name, dataset_id, at), items)

    def put_label(self, label: str, prompt: PromptVersion) -> None:
        with self._asking(f'a change of the label "{label}"') as client:
            client.put_label(prompt.name, prompt.version, label)

    @contextlib.contextmanager
    def _asking(self, about: str) -> Iterator["LangfuseClient"]:
        from gate.integrations.langfuse.client import LangfuseClient
        from gate.integrations.langfuse.pacing import LangfuseError, Pacer

        credentials = read_credentials(self.env)
        self.redactor.add([credentials.secret_key, credentials.token])
        pacer = Pacer(self.plan or credentials.likely_plan)
        pacer.close()
        try:
            with contextlib.closing(LangfuseClient(credentials, pacer, self.env)) as client:
                yield client
        except LangfuseError as error:
            raise CannotTell(f"Langfuse was asked for {about}, but {error}") from error


def _item(item: dict[str, Any]) -> DatasetItem:
    return DatasetItem(item["id"], item.get("input"), item.get("expectedOutput"), item.get("metadata"))


def _is_our_copy(item: dict[str, Any]) -> bool:
    """Whether gate uploaded it, as it does with the cases in files where the dataset is named like the project."""
    return isinstance(metadata := item.get("metadata"), dict) and metadata.keys() >= {"case", "file", "fingerprint"}
