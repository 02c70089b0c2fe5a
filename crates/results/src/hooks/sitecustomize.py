"""Has unittest report each test to Ralph. Python loads this file at its start, since it is on `PYTHONPATH`."""

from __future__ import annotations

import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from importlib.machinery import ModuleSpec
    from types import ModuleType
    from typing import Any
    from unittest import TestResult

FOLDER = os.path.dirname(os.path.abspath(__file__))
NOT_IMPORTED = "unittest.loader._FailedTest."


def write(started: list[str], result: TestResult) -> None:
    import json

    statuses = dict.fromkeys(started, "passed")
    for test, _ in result.skipped + result.expectedFailures:
        if not hasattr(test, "test_case"):  # A skipped subtest leaves its test as it is.
            statuses[test.id()] = "skipped"
    for test in [test for test, _ in result.failures + result.errors] + result.unexpectedSuccesses:
        name = getattr(test, "test_case", test).id()
        statuses[name] = "failed" if name in statuses and not name.startswith(NOT_IMPORTED) else "not_loaded"
    tests = [[name.replace(NOT_IMPORTED, "").rsplit(".", 1), status] for name, status in statuses.items()]
    run = {"runner": "unittest", "tests": tests, "stopped_early": result.shouldStop}
    with open(os.path.join(FOLDER, "runs.json"), "ab", buffering=0) as file:
        file.write(json.dumps(run).encode())


def patch(runner_class: Any) -> None:
    plain_run = runner_class.run

    def run(runner: Any, suite: Any) -> Any:
        paths = os.environ.get("PYTHONPATH", "").split(os.pathsep)
        if FOLDER not in paths or "PYTEST_CURRENT_TEST" in os.environ:  # A test has started this run.
            return plain_run(runner, suite)
        started: list[str] = []
        plain_make_result = runner._makeResult

        def make_result() -> Any:
            result = plain_make_result()
            plain_start = result.startTest

            def start(test: Any) -> None:
                started.append(test.id())
                plain_start(test)

            result.startTest = start
            return result

        runner._makeResult = make_result
        os.environ["PYTHONPATH"] = os.pathsep.join(path for path in paths if path != FOLDER)
        try:
            result = plain_run(runner, suite)
        finally:
            os.environ["PYTHONPATH"] = os.pathsep.join(paths)
            del runner._makeResult
        write(started, result)
        return result

    runner_class.run = run


class Finder:
    """Patches unittest if it is imported, so that other programs pay nothing."""

    def find_spec(self, name: str, path: Sequence[str] | None, _: ModuleType | None = None) -> ModuleSpec | None:
        if name != "unittest.runner":
            return None
        from importlib.machinery import PathFinder

        spec = PathFinder.find_spec(name, path)
        loader: Any = spec and spec.loader
        if loader:
            plain_exec = loader.exec_module

            def exec_module(module: ModuleType) -> None:
                plain_exec(module)
                if module.__name__ == name:
                    patch(module.TextTestRunner)

            loader.exec_module = exec_module
        return spec


def load_shadowed_module() -> None:
    """Runs the `sitecustomize` that Python would have loaded in place of this one."""
    sys.path[:] = [path for path in sys.path if path != FOLDER]
    this = sys.modules.pop("sitecustomize")
    try:
        __import__("sitecustomize")
    except ImportError as error:
        if error.name != "sitecustomize":
            raise
    finally:
        sys.modules.setdefault("sitecustomize", this)


sys.meta_path.insert(0, Finder())
load_shadowed_module()
