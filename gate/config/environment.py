"""Expands ${NAME} and ${NAME:-default} in gate.yaml, and finds the secrets among its values."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from gate.config.yaml_tree import Map, Plain, Position, Seq
from gate.core.errors import Problem, raise_any
from gate.core.secret_values import is_secret_name, secrets_in_address, secrets_in_variable

T = TypeVar("T")

_REFERENCE = re.compile(r"\$(\$?)\{([A-Za-z_][A-Za-z0-9_]*)(?::-([^}]*))?\}")
_SET_BY_GATE = {
    "GATE_PR": "it is set on a pull request in GitHub Actions; elsewhere export it, or use --target",
    "GATE_HEAD_SHA": "it is set inside a git repository; elsewhere export it",
    "GATE_BASE_SHA": "it is set when there is a base commit; pass --base",
}


@dataclass(frozen=True, slots=True)
class Deferred(Generic[T]):
    """Settings that may refer to unset variables. That is an error only when `require` is called."""

    value: T
    unset: tuple[Problem, ...] = ()

    def require(self) -> T:
        raise_any(self.unset)
        return self.value


class Expander:
    """Expands the variables in a tree. It records the secrets that it sees, and the variables that are unset."""

    def __init__(self, env: Mapping[str, str], file: str) -> None:
        self._env = env
        self._file = file
        self.secrets: set[str] = set()
        self.plain_variables: dict[str, str] = {}  # the values of those that are no secret and that gate does not set

    def expand(self, node: Any) -> Deferred[Any]:
        unset: list[Problem] = []
        return Deferred(self._walk(node, (), (1, 1), unset), tuple(unset))

    def _walk(self, node: Any, keys: tuple[str, ...], position: Position, unset: list[Problem]) -> Any:
        if isinstance(node, Map):
            mapping = Map(node.position)
            mapping.positions = node.positions
            mapping.update({key: self._walk(node[key], (*keys, key), node.positions[key], unset) for key in node})
            return mapping
        if isinstance(node, Seq):
            items = Seq(node.position)
            items.positions = node.positions
            items.extend(self._walk(item, keys, at, unset) for item, at in zip(node, node.positions, strict=True))
            return items
        return self._text(node, keys, position, unset) if isinstance(node, str) else node

    def _text(self, text: str, keys: tuple[str, ...], position: Position, unset: list[Problem]) -> str:
        secret_key = bool(keys) and is_secret_name(keys[-1]) and keys[0] not in ("mocks", "prices", "response")

        def replace(found: re.Match[str]) -> str:
            escaped, name, default = found.groups()
            if escaped:
                return found[0][1:]
            # Empty counts as unset: that is what GitHub gives a fork in place of a secret.
            value = self._env.get(name, "").strip("\r\n")
            is_secret = secret_key or "?" in text[: found.start()] or is_secret_name(name) or "headers" in keys
            if name not in _SET_BY_GATE and not is_secret:
                self.plain_variables[name] = value or default or ""
            if value:
                if name not in _SET_BY_GATE and is_secret:
                    self.secrets.add(value)
                return value
            if default is not None:
                return default
            remedy = _SET_BY_GATE.get(
                name, "export it, or map it under `env:` in the workflow (forks and Dependabot get no secrets)"
            )
            unset.append(Problem(f"the variable {name} is not set", remedy, self._file, *position, variable=name))
            return found[0]

        expanded = _REFERENCE.sub(replace, text)
        if secret_key and len(expanded) >= 8 and "${" not in expanded and "{{" not in expanded:
            self.secrets.add(expanded.split()[-1] if expanded.strip() else "")
        if "env" in keys[:-1] and "${" not in expanded and not any(name in text for name in _SET_BY_GATE):
            self.secrets.update(secrets_in_variable(keys[-1], expanded, by_shape=True))
        elif "://" in expanded or "?" in expanded:
            self.secrets.update(secrets_in_address(expanded))
        return Plain(expanded) if isinstance(text, Plain) else expanded
