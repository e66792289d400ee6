"""Makes the draft and the baseline each import the code of their own checkout.

An editable install, a plain install or PYTHONPATH may point at the other checkout. Python imports this file at start,
under the user's interpreter: it needs the standard library of Python 3.8 only.
"""

from __future__ import annotations

import os
import sys
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import module_from_spec, spec_from_file_location
from typing import Any

OWN = os.environ.get("GATE_OWN_ROOT", "")
OTHER = os.environ.get("GATE_OTHER_ROOT", "")
HERE = os.path.dirname(os.path.abspath(__file__))
WORKING_FOLDER = os.getcwd()
LOCAL_INSTALLS: dict[str, list[tuple[str, list[str]]]] = {}  # a cache, by folder of packages


def inside(path: str, folder: str) -> bool:
    return (path + os.sep).startswith(folder + os.sep)


def is_library(path: str) -> bool:
    return "-packages" in path or any(inside(path, prefix) for prefix in LIBRARIES)


LIBRARIES = [HERE] + [
    prefix for prefix in map(os.path.realpath, (sys.prefix, sys.base_prefix)) if not inside(OTHER, prefix)
]


def in_own_checkout(path: str) -> str:
    """Maps a path in the other side's checkout to the same place in this one. Any other path is unchanged."""
    real = os.path.realpath(path)
    if not inside(real, OTHER) or is_library(real) or (inside(OWN, OTHER) and inside(real, OWN)):
        return path
    return OWN + real[len(OTHER) :]


def built_from(name: str, packages: str) -> list[str]:
    """The local paths from which this package was built into a folder of packages, as with `pip install .`."""
    installs = local_installs(packages)
    urls = [url for url, record in installs if any(line.startswith((name + "/", name + ".py")) for line in record)]
    if not urls:
        return []
    from urllib.parse import unquote

    return [unquote(url) for url in urls]


def local_installs(packages: str) -> list[tuple[str, list[str]]]:
    """The source and the list of files of each package in this folder that was installed from a local path."""
    if packages not in LOCAL_INSTALLS:
        LOCAL_INSTALLS[packages] = []
        for entry in os.listdir(packages):
            try:
                with open(os.path.join(packages, entry, "direct_url.json")) as origin_file:
                    url = origin_file.read().partition('"file://')[2].partition('"')[0]
                with open(os.path.join(packages, entry, "RECORD")) as record:
                    LOCAL_INSTALLS[packages] += [(url, list(record))] if url else []
            except OSError:
                continue
    return LOCAL_INSTALLS[packages]


def own_versions(name: str, source: str) -> list[ModuleSpec]:
    """Where this checkout may have the code of a package that was built from `source`, the likeliest first."""
    moved = in_own_checkout(source)
    folders = [moved] * inside(moved, OWN) + [WORKING_FOLDER, OWN]
    specs = (PathFinder.find_spec(name, [folder + below]) for folder in folders for below in ("", "/src"))
    return list(filter(None, specs))


def own_module(name: str, installed: ModuleSpec, origin: str) -> ModuleSpec:
    packages = os.path.dirname(os.path.dirname(origin) if origin.endswith("__init__.py") else origin)
    specs = (spec for source in built_from(name, packages) for spec in own_versions(name, source))
    return next((spec for spec in specs if spec.origin), installed)


def own_folders(name: str, folders: list[str]) -> list[str]:
    """The folders of a package that has no __init__.py, with this checkout's first."""
    installed = [os.path.dirname(folder) for folder in folders if os.path.dirname(folder).endswith("-packages")]
    sources = [source for packages in installed for source in built_from(name, packages)]
    specs = [spec for source in sources for spec in own_versions(name, source)]
    own = [folder for spec in specs for folder in spec.submodule_search_locations or ()]
    return own + [in_own_checkout(folder) for folder in folders]


class OwnCheckoutFinder:
    def find_spec(self, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        others = (finder for finder in sys.meta_path if finder is not self and hasattr(finder, "find_spec"))
        spec = next(filter(None, (finder.find_spec(name, path, target) for finder in others)), None)
        if spec is None:
            return None
        if not spec.has_location or not spec.origin:
            folders = list(spec.submodule_search_locations or ())
            if folders != (own := own_folders(name, folders)):
                spec.submodule_search_locations = own
            return spec
        if "-packages" in spec.origin:
            return own_module(name, spec, spec.origin) if path is None else spec
        moved = in_own_checkout(spec.origin)
        if moved == spec.origin:
            return spec
        if not os.path.exists(moved):
            raise ModuleNotFoundError(f"No module named {name!r} in this version of the agent", name=name)
        return spec_from_file_location(name, moved)


def run_users_sitecustomize() -> None:
    spec = PathFinder.find_spec("sitecustomize", [entry for entry in sys.path if os.path.abspath(entry) != HERE])
    if spec and spec.loader:
        spec.loader.exec_module(module_from_spec(spec))


if OWN and OTHER:
    sys.path[:] = [in_own_checkout(entry) if os.path.isabs(entry) else entry for entry in sys.path]
    sys.meta_path.insert(0, OwnCheckoutFinder())
    run_users_sitecustomize()
