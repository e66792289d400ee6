"""Stops a pull request from making a conversational agent worse.

    import gate

    run = gate.run("gate.yaml", base="main")
    print(run.verdict, run.reasons)

Only the names in `__all__` are public. They are imported on first use, so that `import gate` costs nothing.
"""

import importlib
from typing import TYPE_CHECKING

from gate.core.version import __version__ as __version__

if TYPE_CHECKING:
    from gate.api import load_cases, run, run_async
    from gate.core.errors import CannotTell, InputError

__all__ = ["CannotTell", "InputError", "load_cases", "run", "run_async"]

if not TYPE_CHECKING:  # a type checker that saw this would accept any name at all

    def __getattr__(name: str) -> object:
        if name not in __all__:
            raise AttributeError(f"module 'gate' has no attribute {name!r}")
        is_error = name in ("CannotTell", "InputError")
        return getattr(importlib.import_module("gate.core.errors" if is_error else "gate.api"), name)

    def __dir__() -> list[str]:
        return sorted({*globals(), *__all__})
