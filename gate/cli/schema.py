"""gate schema"""

import json
from typing import Annotated

from typer import Argument

from gate.authoring.scaffold.schemas import FileKind, schema_of
from gate.reports.shell import Shell


def schema(
    shell: Shell,
    kind: Annotated[FileKind | None, Argument(help="Default: one schema that takes all three kinds of file.")] = None,
) -> None:
    """Print the JSON Schema of gate.yaml (config), of case files (case) or of test-suite.yaml (suite)."""
    shell.out.raw(json.dumps(schema_of(kind), indent=2) + "\n")
