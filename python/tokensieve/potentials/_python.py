"""A potential for Python programs: they compile and, on request, run and pass tests."""

import ast
import codeop
import io
import json
import math
import operator
import os
import signal
import sys
import textwrap
import threading
import warnings
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress

from .._steering import Potential, potential
from .._steering.function import check_timeout
from .._steering.schedule import At
from . import _python_runner
from ._process import CORES, PROCESSOR_SECONDS, exit_status, require_posix, scratch_file

# What the compiler raises for bad source: the last two are for nesting that is too deep.
_FAULTS = (SyntaxError, ValueError, OverflowError, MemoryError, RecursionError)

# Ends a program that waits for ever, and so uses no processor time.
_MOST_SECONDS = 30.0
_MOST_REMEMBERED = 1024

_WARNINGS_LOCK = threading.Lock()


def python(
    tests: str | Iterable[str] | None = None,
    run: bool = False,
    *,
    timeout: float | None = None,
    memory: int = 1 << 30,
    at: At = r"\n",
) -> Potential:
    """Accepts a program that compiles and, with `run=True`, runs and then passes `tests`.

    Running is no sandbox: the code can reach whatever files and hosts you can. It gets a process
    of its own, a scratch folder and none of your environment variables but `PATH`.

    Args:
        tests: Source that runs after the program and shares its names: assertions, functions named
            `test...`, which are then called, or `unittest` cases.
        run: Runs the program, and the finished top-level statements of an unfinished one.
        timeout: Seconds after which the process is killed, and a finished program rejected. By
            default it has 5 seconds of processor time, within 30 on the clock.
        memory: The bytes of address space that the process may use.
        at: When an unfinished program is scored, as for `potential`.
    """
    sources = _test_sources(tests)
    if sources and not run:
        raise ValueError("tests run the generated code, which is done only with run=True")
    check_timeout(timeout)
    if operator.index(memory) < 1 << 26:
        raise ValueError(f"memory is in bytes, and Python needs 64 MiB to start, not {memory}")
    if not run:
        return potential(
            _compiles, lambda text: _may_compile(_whole_lines(text)), at=at, name="python"
        )
    require_posix("potentials.python(run=True)")
    # As under a test runner, a program with tests is imported rather than started.
    job = {"name": "solution" if sources else "__main__", "memory": memory}

    seconds = PROCESSOR_SECONDS if timeout is None else math.ceil(timeout) + 1
    beginnings: dict[str, bool] = {}

    async def passes(code: str, tests: list[str]) -> bool | None:
        """None if it ran out of time."""
        details = {"code": code, "tests": tests, "seconds": seconds}
        command, limit = [sys.executable, "-B", _python_runner.__file__], timeout or _MOST_SECONDS
        with scratch_file("job.json", json.dumps(job | details)) as path:
            status = await exit_status(command, path, limit, path.parent, _environment())
        is_late = status in (None, -signal.SIGXCPU, -signal.SIGKILL)
        return None if is_late else status == _python_runner.PASSED

    async def complete(text: str) -> bool:
        return _compiles(text) and bool(await passes(text, sources))

    async def prefix(text: str) -> bool:
        if not _may_compile(lines := _whole_lines(text)):
            return False
        if (may_pass := beginnings.get(statements := _finished_statements(lines))) is None:
            may_pass = not statements or await passes(statements, []) is not False
            if len(beginnings) > _MOST_REMEMBERED:
                beginnings.clear()
            beginnings[statements] = may_pass
        return may_pass

    return potential(complete, prefix, at=at, concurrency=CORES, name="python")


def _test_sources(tests: str | Iterable[str] | None) -> list[str]:
    given = [] if tests is None else [tests] if isinstance(tests, str) else list(tests)
    sources = [textwrap.dedent(source.removeprefix("\ufeff")) for source in given]
    # A fault in the tests would otherwise look like one in every program.
    for source in sources:
        compile(source, "<tests>", "exec", dont_inherit=True)
    return sources


def _environment() -> dict[str, str]:
    # Numerical libraries reserve address space for each thread.
    fixed = {"PYTHONHASHSEED": "0", "PYTHONUTF8": "1", "OMP_NUM_THREADS": "1"}
    return fixed | {"PATH": os.environ.get("PATH", os.defpath)}


@contextmanager
def _quietly() -> Iterator[None]:
    """Keeps the compiler's warnings about generated code from being shown, or raised."""
    with _WARNINGS_LOCK, warnings.catch_warnings():
        warnings.simplefilter("ignore")
        yield


def _compiles(text: str) -> bool:
    with suppress(*_FAULTS), _quietly():
        compile(text, "solution.py", "exec", dont_inherit=True)
        return True
    return False


def _whole_lines(text: str) -> list[str]:
    """The lines that have ended, and that no backslash joins to one that has not."""
    lines = io.StringIO(text, newline=None).readlines()
    while lines and (not lines[-1].endswith("\n") or lines[-1].endswith("\\\n")):
        lines.pop()
    return lines


def _may_compile(lines: list[str]) -> bool:
    """Whether some program begins with these whole lines."""
    try:
        with _quietly():
            codeop.compile_command("".join(lines), symbol="exec")
    except _FAULTS as error:
        # The enclosing function may yet bind the name.
        return "no binding for nonlocal" in str(error)
    return True


def _finished_statements(lines: list[str]) -> str:
    """The top-level statements in `lines` that no later line can add to."""
    starts = [n for n, line in enumerate(lines) if not line[0].isspace()]
    for end in [len(lines), *reversed(starts)]:
        with suppress(*_FAULTS), _quietly():
            body = ast.parse("".join(lines[:end])).body
            if body and {"body", "cases"} & {*body[-1]._fields}:
                body.pop()
            return "".join(lines[: body[-1].end_lineno]) if body else ""
    return ""
