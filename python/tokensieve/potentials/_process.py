"""Running a command in a scratch folder, and ending it with all that it started."""

import asyncio
import os
import signal
import subprocess
import tempfile
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from time import monotonic

CORES = os.cpu_count() or 1
"""How many commands run at once. More would slow each other into their time limits."""

PROCESSOR_SECONDS = 5
"""The default limit on generated code. A busy machine's delays do not count towards it."""

_POLL_SECONDS = 0.005


def require_posix(feature: str) -> None:
    if os.name != "posix":
        raise NotImplementedError(f"{feature} needs POSIX process groups, as on Linux and macOS")


@contextmanager
def scratch_file(name: str, text: str) -> Iterator[Path]:
    """A file that holds `text`, alone in a folder that is removed afterwards."""
    with tempfile.TemporaryDirectory(prefix="tokensieve-", ignore_cleanup_errors=True) as folder:
        path = Path(folder, name)
        path.write_bytes(text.encode())
        yield path


async def exit_status(
    command: Sequence[str],
    stdin: Path,
    timeout: float,
    cwd: Path | None = None,
    env: Mapping[str, str] | None = None,
) -> int | None:
    """The exit status of `command`, or None if it was killed after `timeout` seconds.

    Cancelling this, as Ctrl-C does, kills it too.
    """
    with ExitStack() as stack:
        with _ctrl_c_held(), stdin.open("rb") as source:
            process = subprocess.Popen(
                command,
                stdin=source,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                cwd=cwd,
                env=env,
                start_new_session=True,
            )
            stack.callback(_end, process)
        deadline = monotonic() + timeout
        while process.poll() is None and monotonic() < deadline:
            await asyncio.sleep(_POLL_SECONDS)
        return process.returncode


def _end(process: subprocess.Popen[bytes]) -> None:
    # macOS refuses to signal a group that has only zombies.
    with suppress(ProcessLookupError, PermissionError):
        os.killpg(process.pid, signal.SIGKILL)
    process.wait()


@contextmanager
def _ctrl_c_held() -> Iterator[None]:
    """Puts off Ctrl-C until the block ends. Within `Popen` it would lose the new process."""
    handler = signal.getsignal(signal.SIGINT)
    if not callable(handler) or threading.current_thread() is not threading.main_thread():
        yield
        return
    frames = []
    signal.signal(signal.SIGINT, lambda _, frame: frames.append(frame))
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, handler)
        if frames:
            handler(signal.SIGINT, frames[0])
