"""One run of a job: it finds what is missing, has that answered, and says how the job stands."""

import importlib.util
import os
import sqlite3
import sys
from collections import Counter
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from pathlib import Path
from typing import Any

from ..._display import printable
from ..answers import Question, Result
from ..console import UsageError, needing, note
from .journal import Journal
from .layout import Layout, doubts
from .output import Output, Printed, Render, TextFile, delimited_line, json_line
from .table import Row, Table
from .template import Template

Answer = Callable[[Iterable[Question]], Generator[tuple[int, Result], None, None]]

_RENDERERS: dict[str, Render | None] = {
    ".jsonl": json_line,
    ".ndjson": json_line,
    ".csv": partial(delimited_line, ","),
    ".tsv": partial(delimited_line, "\t"),
    ".parquet": None,
}
# Of the errors and warnings that the output has too, only so many are shown.
_MOST_SHOWN = 10
# So many new rows in turn that a server fails show it to be down.
_MOST_FAILURES = 32


class Job:
    """Making one checks all that can be checked without the model."""

    def __init__(
        self,
        table: Table,
        template: Template,
        layout: Layout,
        identity: dict[str, Any],
        path: Path | None,
    ) -> None:
        """`identity` is all that the results depend on, by the names that a message gives it."""
        self._table, self._template, self._layout = table, template, layout
        self._identity = {"input": table.digest, **identity}
        self._path, self._progress, self._shown = path, None, Counter[str]()
        self.earlier: dict[str, Any] | None = None
        """The identity of the run that this one goes on from."""
        if path is not None:
            with self._saving():
                self._choose(path)
                self._check_ahead()

        good = 0
        for number in range(len(table)):
            if isinstance(prompt := self._prompt(row := table[number]), str):
                self._report("error", row, prompt)
                continue
            good += 1
            if template.is_blank(row.cells):
                self._report("warning", row, "the cells for its prompt are empty")
        if not good:
            raise UsageError(f"{table.name} holds no prompts")

    def run(self, more: dict[str, Any], answer: Answer) -> Counter[str]:
        """Returns how many rows there are of each kind. `more` completes the identity."""
        self._identity |= more
        with self._saving(), ExitStack() as stack:
            self._refuse_foreign()
            journal = stack.enter_context(closing(Journal(self._progress)))
            if self._is_another(journal):
                note("note", f"{self._path} is gone, so the earlier job's progress is dropped")
                journal.clear()
            journal.record("job", self._identity)
            output = stack.enter_context(closing(self._output(journal)))
            output.resume()
            newest = journal.newest()
            journal.forget_retries()
            if kept := len(journal):
                note("note", f"{kept} of {len(self._table)} rows are done, in {self._progress}")
            try:
                output.advance()
                self._answer(journal, output, answer, newest)
                output.finish()
            except BaseException:
                if self._path is not None and (done := len(journal)):
                    rest = "the same command does the rest"
                    note("note", f"stopped after {done} of {len(self._table)} rows; {rest}")
                raise
            return self._tally(journal)

    def _answer(self, journal: Journal, output: Output, answer: Answer, newest: int) -> None:
        def questions() -> Iterator[Question]:
            with self._saving():
                for number in range(len(self._table)):
                    if journal.get(number) is not None:
                        continue
                    if isinstance(prompt := self._prompt(self._table[number]), str):
                        journal.add(number, {"error": prompt, "status": 2})
                        count()
                    else:
                        yield number, *prompt

        failures = 0
        with self._bar(len(journal)) as count, closing(answer(questions())) as results:
            for number, result in results:
                row = self._table[number]
                blank = {"is_blank": True} if self._template.is_blank(row.cells) else {}
                journal.add(number, result | blank)
                count()
                with self._aside():
                    if "error" in result:
                        self._report("error", row, result["error"])
                    output.advance()
                failures = failures + (number > newest) if "again" in result else 0
                if failures >= _MOST_FAILURES:
                    raise UsageError(f"the server failed {failures} rows in turn, so the job stops")

    def _prompt(self, row: Row) -> tuple[Any, str | None] | str:
        """The row's prompt and system message, or why it has none."""
        try:
            return row.error or self._template.fill(row.cells, self._table.is_json)
        except ValueError as error:
            return str(error)

    def _report(self, kind: str, row: Row, message: str) -> None:
        self._shown[kind] += 1
        if self._shown[kind] <= _MOST_SHOWN or (kind == "error" and self._path is None):
            note(kind, f"{self._table.where(row)}: {printable(message)}")

    def _tally(self, journal: Journal) -> Counter[str]:
        tally = Counter[str]()
        for _, result in journal.results():
            if "error" in result:
                tally.update(["failed", f"status {result['status']}", *result.keys() & {"again"}])
            else:
                tally["done"] += 1
                tally["budget"] += result["finish"] == "closed_by_budget"
                tally["doubtful"] += bool(doubts(result, self._layout.threshold))
        return tally

    def _choose(self, path: Path) -> None:
        if (suffix := path.suffix.lower()) not in _RENDERERS:
            raise UsageError(f"--output must end in .jsonl, .csv, .tsv or .parquet, unlike {path}")
        if suffix == ".parquet":
            with needing("Parquet", "parquet"):
                from . import parquet  # noqa: F401
        self._render = _RENDERERS[suffix]
        # All the names of one file lead to one journal, and so to one lock.
        self._target = Path(os.path.realpath(path))
        self._progress = Path(f"{self._target if path.is_symlink() else path}.progress")

    def _output(self, journal: Journal) -> Output:
        parts = self._table, journal, self._layout
        if self._path is None:
            return Printed(*parts)
        if self._render is not None:
            return TextFile(*parts, self._path, self._render)
        from .parquet import ParquetFile

        return ParquetFile(*parts, self._target)

    def _check_ahead(self) -> None:
        assert self._progress is not None
        if not os.access(self._target.parent, os.W_OK | os.X_OK):
            raise UsageError(f"cannot write {self._path}: its folder is missing or read-only")
        self._refuse_foreign()
        if self._progress.exists():
            with closing(Journal(self._progress)) as journal:
                if not self._is_another(journal):
                    self.earlier = journal.fact("job")

    def _refuse_foreign(self) -> None:
        if self._progress is None or not self._target.exists():
            return
        if not self._target.is_file():
            raise UsageError(f"cannot write {self._path}: it is not a regular file")
        if self._target.stat().st_size and not self._progress.exists():
            raise UsageError(
                f"{self._path} exists, and without {self._progress.name} it is no job's to go on "
                "with; move it away, or name another --output"
            )

    def _is_another(self, journal: Journal) -> bool:
        """Whether the journal is of another job that was given up. Raises if that one was not."""
        if (stored := journal.fact("job")) is None:
            return False
        others = [name for name, value in self._identity.items() if stored.get(name) != value]
        is_there = self._target.exists() and self._target.stat().st_size > 0
        is_unwritten = journal.fact("written") is None and len(journal) > 0
        if others and (is_there or is_unwritten):
            holder = self._path if is_there else journal.path
            raise UsageError(
                f"{self._path} was begun with another {' and '.join(others)}, and results are "
                f"never mixed; name another --output, or delete {holder} to start again"
            )
        return bool(others)

    @contextmanager
    def _saving(self) -> Iterator[None]:
        try:
            yield
        except (OSError, sqlite3.Error) as error:
            reason = getattr(error, "strerror", None) or error
            raise UsageError(f"cannot write {self._path or 'the results'}: {reason}") from None

    @contextmanager
    def _bar(self, done: int) -> Iterator[Callable[[], object]]:
        """Gives a function that counts one more row. tqdm comes with transformers."""
        self._aside: Callable[[], Any] = ExitStack
        if not sys.stderr.isatty() or importlib.util.find_spec("tqdm") is None:
            yield lambda: None
            return
        from tqdm import tqdm

        with tqdm(total=len(self._table), initial=done, unit="row") as bar:
            self._aside = bar.external_write_mode
            yield bar.update
