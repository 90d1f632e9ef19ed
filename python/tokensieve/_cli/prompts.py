"""`--prompts`: a JSON Lines file of prompts in, and a line for each result out."""

import json
import re
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from .._decoding.row import Generation
from .._errors import NoValidOutput, StepLimitError
from .console import UsageError, note, result
from .files import read_text

Outcome = Generation[Any] | Exception
Outcomes = Iterable[tuple[int, Outcome]]
"""The index of each prompt and its result or error, as they finish."""

_FORMS = 'expected a string, a list of messages, or an object with "prompt" or "messages"'


@dataclass(frozen=True)
class Line:
    prompt: Any
    label: dict[str, Any]
    """What the result repeats: the line's number, and its "id" if it has one."""


class PromptFile:
    """The good lines of a file. Each bad one is reported as it is found."""

    def __init__(self, path: Path) -> None:
        self._path = path
        self._errors: list[Exception] = []
        self.lines: list[Line] = []
        # Bytes that are not UTF-8 spoil only their own line.
        texts = re.split(r"\r\n?|\n", read_text(path, errors="surrogateescape"))
        for number, text in enumerate(texts, 1):
            # Files that were joined end to end each keep their byte-order mark.
            if text := text.removeprefix("\ufeff").rstrip():
                try:
                    self.lines.append(_parse(text, number))
                except ValueError as error:
                    self._fail(number, error)
        if not self.lines:
            raise UsageError(f"{path} holds no prompts")

    def write(self, outcomes: Outcomes) -> None:
        """Prints results in the file's order, each as soon as those before it are done."""
        from tqdm import tqdm

        held: dict[int, Outcome] = {}
        due = 0
        try:
            with tqdm(total=len(self.lines), unit="prompt", disable=None) as bar:
                for index, outcome in outcomes:
                    held[index] = outcome
                    bar.update()
                    while due in held:
                        with bar.external_write_mode():
                            self._write(self.lines[due], held.pop(due))
                        due += 1
        finally:
            # An interrupted run keeps what it has finished.
            for index in sorted(held):
                self._write(self.lines[index], held[index])

        if self._errors:
            is_usage = any(not isinstance(e, NoValidOutput | StepLimitError) for e in self._errors)
            summary = f"{len(self._errors)} of the lines of {self._path} gave no result"
            raise UsageError(summary) if is_usage else NoValidOutput(summary)

    def _write(self, line: Line, outcome: Outcome) -> None:
        if isinstance(outcome, Exception):
            self._fail(line.label["line"], outcome)
        else:
            fields = {"value": outcome.value, "text": outcome.text, "finish": outcome.finish}
            result(json.dumps(line.label | fields, ensure_ascii=False))

    def _fail(self, number: int, error: Exception) -> None:
        self._errors.append(error)
        note("error", f"{self._path}, line {number}: {error}")


def _parse(text: str, number: int) -> Line:
    try:
        text.encode()
        data = json.loads(text)
    except UnicodeEncodeError:
        raise ValueError("it is not UTF-8; save the file as UTF-8") from None
    except json.JSONDecodeError as error:
        raise ValueError(f"it is not JSON ({error.msg}: column {error.colno})") from None
    except RecursionError:
        raise ValueError("it is nested too deeply") from None

    label: dict[str, Any] = {"line": number}
    if isinstance(data, dict):
        if "id" in data:
            label["id"] = data["id"]
        given = [data[key] for key in ("prompt", "messages") if data.get(key) is not None]
        data = given[0] if len(given) == 1 else None
    if not isinstance(data, str | list):
        raise ValueError(_FORMS)
    return Line(data, label)
