"""The script that runs generated code, in a process of its own. It reads its job from stdin."""

import contextlib
import functools
import inspect
import json
import os
import sys
from collections.abc import Iterator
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
    before, module = dict(namespace), sys.modules[namespace["__name__"]]
    if "unittest" in source:
        # It would look for cases in this script, and exit. They are run below.
        vars(__import__("unittest"))["main"] = lambda *_, **__: None
    exec(compile(source, "<tests>", "exec", dont_inherit=True), namespace)
    unittest = sys.modules.get("unittest")
    defined = {
        name: value
        for name, value in namespace.items()
        if value is not before.get(name) and getattr(value, "__module__", "") == module.__name__
    }
    with _fixture(module, "module", module):
        for name, value in defined.items():
            if isinstance(value, FunctionType) and name.startswith("test"):
                with _fixture(module, "function", value):
                    _settle(value())
            elif unittest and isinstance(value, type) and issubclass(value, unittest.TestCase):
                _run_cases(value, unittest)
            elif isinstance(value, type) and name.startswith("Test"):
                _run_class(value)


def _run_class(group: type) -> None:
    with _fixture(group, "class", group):
        for name in dict.fromkeys(name for base in group.__mro__[::-1] for name in vars(base)):
            if name.startswith("test") and callable(getattr(group, name)):
                test = getattr(instance := group(), name)
                with _fixture(instance, "method", test):
                    _settle(test())


def _run_cases(group: type, unittest: ModuleType) -> None:
    suite = unittest.defaultTestLoader.loadTestsFromTestCase(group)
    with _fixture(group, "class", group):
        for case in suite:
            test = getattr(case, case._testMethodName)
            is_awaited = isinstance(case, unittest.IsolatedAsyncioTestCase)
            if not (is_awaited and inspect.iscoroutinefunction(test)):
                setattr(case, case._testMethodName, _whole(case, test))
        assert suite(unittest.TestResult()).wasSuccessful()


def _whole(case: object, test: Any) -> Any:
    """`test` as a plain function, since unittest passes a generator without running its body."""

    def run() -> None:
        with _fixture(case, "method", test):
            _settle(test())

    # The attributes say whether it is skipped, or expected to fail.
    return functools.update_wrapper(run, test)


@contextlib.contextmanager
def _fixture(owner: object, scope: str, subject: object) -> Iterator[None]:
    """Calls pytest's `setup_<scope>` and `teardown_<scope>`, whose argument is optional."""

    def call(name: str) -> None:
        if (hook := getattr(owner, name, None)) is not None:
            _settle(hook(subject) if inspect.signature(hook).parameters else hook())

    call(f"setup_{scope}")
    try:
        yield
    finally:
        call(f"teardown_{scope}")


def _settle(result: Any) -> None:
    """Runs the body of a test that is a generator or async, and the checks that it yields."""
    if inspect.isgenerator(result):
        for step in result:
            _run_yielded(step)
    elif inspect.isawaitable(result) or inspect.isasyncgen(result):
        import asyncio

        asyncio.run(_awaited(result))


async def _awaited(result: Any) -> None:
    if inspect.isasyncgen(result):
        async for step in result:
            _run_yielded(step)
    else:
        await result


def _run_yielded(step: Any) -> None:
    """A test may yield a function, alone or followed by its arguments."""
    parts = step if isinstance(step, tuple) else (step,)
    if parts and callable(parts[0]):
        _settle(parts[0](*parts[1:]))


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
