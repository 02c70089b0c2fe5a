"""Has this Python import a throwaway clone's code where an editable install names the original's."""

from __future__ import annotations

import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from importlib.machinery import ModuleSpec
    from types import ModuleType

HERE = os.path.dirname(os.path.abspath(__file__))
with open(os.path.join(HERE, "roots"), "rb") as roots:
    *ORIGINALS, CLONE = os.fsdecode(roots.read()).split("\0")


def is_within(path: str, folder: str) -> bool:
    return (path + "/").startswith(folder + "/")


def in_clone(path: str) -> str:
    """Returns the clone's place for a path of the original. An environment inside the original stays in use."""
    real = os.path.realpath(path)
    for original in ORIGINALS:
        if is_within(real, original) and not is_within(real, CLONE):
            prefixes = [os.path.realpath(it) for it in (sys.prefix, sys.base_prefix)]
            if any(is_within(real, it) and it != original and is_within(it, original) for it in prefixes):
                break
            return CLONE + real[len(original) :]
    return path


class CloneFinder:
    """Stands before the finders of editable installs, and moves what they find."""

    @classmethod
    def find_spec(
        cls, name: str, path: Sequence[str] | None = None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        for finder in sys.meta_path[sys.meta_path.index(cls) + 1 :]:
            spec = finder.find_spec(name, path, target) if hasattr(finder, "find_spec") else None
            if spec is None:
                continue
            if not spec.has_location or spec.origin is None or in_clone(spec.origin) == spec.origin:
                return spec
            if not os.path.exists(in_clone(spec.origin)):
                raise ModuleNotFoundError(f"No module named {name!r}", name=name)
            from importlib.util import spec_from_file_location

            return spec_from_file_location(name, in_clone(spec.origin))
        return None


def run_the_hidden_sitecustomize() -> None:
    from importlib.machinery import PathFinder

    spec = PathFinder.find_spec("sitecustomize", [it for it in sys.path if os.path.abspath(it) != HERE])
    if spec and spec.loader:
        from importlib.util import module_from_spec

        spec.loader.exec_module(module_from_spec(spec))


sys.path[:] = [in_clone(it) if os.path.isabs(it) else it for it in sys.path]
for module_name, module in list(sys.modules.items()):
    # Setuptools finds namespace packages through these tables, and not by a file.
    if module_name.startswith("__editable__"):
        for package, folder in getattr(module, "MAPPING", {}).items():
            module.MAPPING[package] = in_clone(folder)
        for folders in getattr(module, "NAMESPACES", {}).values():
            folders[:] = map(in_clone, folders)
sys.meta_path.insert(0, CloneFinder)
run_the_hidden_sitecustomize()
