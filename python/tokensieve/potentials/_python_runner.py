"""The script that runs generated code, in a process of its own. It reads its job from stdin."""

import contextlib
import json
import os
import sys
from types import FunctionType, ModuleType
from typing import Any

PASSED = 86
"""The exit status after the last test. Code that exits early, with status 0, has not passed."""

_MOST_FILE_BYTES = 1 << 26


def _set_limits(seconds: int, memory: int) -> None:
    import resource

    limits = {
        resource.RLIMIT_AS: memory,
        resource.RLIMIT_CPU: seconds,
        resource.RLIMIT_FSIZE: _MOST_FILE_BYTES,
        resource.RLIMIT_CORE: 0,
    }
    for kind, limit in limits.items():
        # The limit may be lower already, and macOS has none on memory.
        with contextlib.suppress(ValueError):
            resource.setrlimit(kind, (limit, limit))


def _run_tests(source: str, namespace: dict[str, Any]) -> None:
    """Runs `source`, and then the test functions and test cases that it has defined."""
    before = dict(namespace)
    exec(compile(source, "<tests>", "exec", dont_inherit=True), namespace)
    unittest = sys.modules.get("unittest")
    for name, value in list(namespace.items()):
        if value is before.get(name) or getattr(value, "__module__", "") != namespace["__name__"]:
            continue
        if isinstance(value, FunctionType) and name.startswith("test"):
            _call(value)
        elif unittest and isinstance(value, type) and issubclass(value, unittest.TestCase):
            result = unittest.defaultTestLoader.loadTestsFromTestCase(value)(unittest.TestResult())
            assert result.wasSuccessful()
        elif isinstance(value, type) and name.startswith("Test"):
            for method in (each for each in dir(value) if each.startswith("test")):
                _call(getattr(value(), method))


def _call(test: Any) -> None:
    if hasattr(result := test(), "__await__"):
        import asyncio

        asyncio.run(result)


def _main() -> None:
    job = json.load(sys.stdin.buffer)
    _set_limits(job["seconds"], job["memory"])
    sys.path[0], sys.argv = os.getcwd(), ["solution.py"]
    module = sys.modules[job["name"]] = ModuleType(job["name"])
    try:
        exec(compile(job["code"], "solution.py", "exec", dont_inherit=True), vars(module))
    except SystemExit as stop:
        os._exit(PASSED if job["name"] == "__main__" and not stop.code else 1)
    for source in job["tests"]:
        _run_tests(source, vars(module))
    # Threads that the code left running must not hold up the verdict.
    os._exit(PASSED)


if __name__ == "__main__":
    _main()
