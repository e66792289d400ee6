"""Expands ${NAME} in a Rasa file. Only names that gate.yaml lists expand, as a pull request can edit the file."""

import re
from collections.abc import Mapping
from typing import Any

from gate.config.yaml_tree import Map, Plain, Seq

_REFERENCE = re.compile(r"\$\{(\w+)\}")


def expand(node: Any, env: Mapping[str, str]) -> Any:
    """As in Rasa, only a value without quotes expands, and the result is text. An unset variable stays as typed."""
    if not env:
        return node
    if isinstance(node, Plain) and "${" in node:
        return _REFERENCE.sub(lambda found: env.get(found[1], "").strip("\r\n") or found[0], node)
    if isinstance(node, Seq):
        items = Seq(node.position)
        items.positions = node.positions
        items.extend(expand(item, env) for item in node)
        return items
    if isinstance(node, Map):
        mapping = Map(node.position)
        mapping.positions = node.positions
        # A case's name is its id, which is shown unmasked and must be the same on every machine.
        mapping.update({key: item if key == "test_case" else expand(item, env) for key, item in node.items()})
        return mapping
    return node


def unset_in(text: str, env: Mapping[str, str]) -> list[str]:
    """The listed variables that are still in `text` because they have no value."""
    return [name for name in dict.fromkeys(_REFERENCE.findall(text)) if name in env and not env[name].strip("\r\n")]
