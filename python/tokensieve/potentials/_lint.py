"""A potential that runs a linter, a type checker or a compiler on the text."""

import os
import shlex
import shutil
from collections.abc import Sequence
from pathlib import Path

from .._display import brief
from .._steering import Potential, potential
from .._steering.function import OnError, check_timeout
from ._process import CORES, exit_status, require_posix, scratch_file

_PLACE = "{file}"


def lint(
    command: str | Sequence[str | os.PathLike[str]],
    *,
    suffix: str = "",
    timeout: float = 10.0,
    on_error: OnError = "raise",
) -> Potential:
    """Accepts the finished texts for which `command` exits with status 0.

    The text is its standard input, and also a file whose name ends in `suffix`, for which `{file}`
    in an argument stands. No shell reads the command. It is killed after `timeout` seconds, which
    is an error, to be raised or with `on_error="reject"` counted.
    """
    require_posix("potentials.lint")
    check_timeout(timeout)
    words = shlex.split(command) if isinstance(command, str) else [os.fspath(w) for w in command]
    if not words:
        raise ValueError("the command is empty")
    if shutil.which(words[0]) is None:
        raise FileNotFoundError(f"there is no command {brief(words[0])}")
    if os.sep in suffix:
        raise ValueError(f'suffix must be the end of a file name, such as ".py": {brief(suffix)}')

    async def complete(text: str) -> bool:
        with scratch_file(f"output{suffix}", text) as path:
            filled = [word.replace(_PLACE, str(path)) for word in words]
            status = await exit_status(filled, path, timeout)
        if status is None:
            raise TimeoutError(f"killed after {timeout} s")
        return status == 0

    return potential(complete, on_error=on_error, concurrency=CORES, name=Path(words[0]).name)
