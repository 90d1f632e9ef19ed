"""Running a command in a scratch folder, and ending it with all that it started."""

import os
import signal
import subprocess
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

CORES = os.cpu_count() or 1
"""How many commands run at once. More would slow each other into their time limits."""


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


def exit_status(
    command: Sequence[str],
    stdin: Path,
    timeout: float,
    cwd: Path | None = None,
    env: Mapping[str, str] | None = None,
) -> int | None:
    """The exit status of `command`, or None if it was killed after `timeout` seconds."""
    with stdin.open("rb") as source:
        process = subprocess.Popen(
            command,
            stdin=source,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            cwd=cwd,
            env=env,
            start_new_session=True,
        )
    try:
        return process.wait(timeout)
    except subprocess.TimeoutExpired:
        return None
    finally:
        # macOS refuses to signal a group that has only zombies.
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()
