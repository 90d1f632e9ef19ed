"""Answering a stream of prompts, with any model, and asking again for what a validator refuses.

Invariant: a job is taken only when there is a place for it, and nothing is kept once it is over.
"""

from collections import deque
from collections.abc import Callable, Generator, Iterable
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import count
from typing import Any, Protocol, cast

from .._errors import BudgetError, Error, NoValidOutput, VocabularyError
from .._formats.messages import read_chat
from .._models import Driver, Model, PromptLike, Seq, Usage, driver_of
from .batches import attempt, check_batch_size
from .generation import Generation
from .loop import decode
from .reasoning import marks_of
from .row import Row, constraint_of
from .settings import Settings
from .telling import is_told, told
from .validation import Refusal, is_refusal, retold, value_of

DEFAULT_BATCH_SIZE = 16

Outcome = Generation[Any] | Exception


@dataclass(frozen=True)
class Job:
    """One prompt to answer. Its draws depend on the seed and on its `number` alone."""

    number: int
    prompt: PromptLike
    constraint: Any
    refusals: tuple[Refusal, ...] = ()
    """The attempts so far."""

    def read(self) -> "Job":
        """With a `Constraint`, and with a copy of a chat that its maker may go on to change."""
        prompt = self.prompt if isinstance(self.prompt, str | Seq) else read_chat(self.prompt)
        return Job(self.number, prompt, constraint_of(self.constraint), self.refusals)


Take = Callable[[], Job | None]
"""Gives the next job. After None there may be more, once an outcome has been yielded."""

Drafts = Generator[tuple[Job, Outcome], None, None]
"""Jobs as they finish. Their validators have not run, so each value is still the text."""


class RemoteModel(Protocol):
    """A model that gives no logits, as `OpenAIModel` does, and so has a loop of its own."""

    def _drafts(self, take: Take, settings: Settings, batch_size: int) -> Drafts: ...


def is_remote(model: object) -> bool:
    return hasattr(type(model), "_drafts")


def outcomes(
    model: Model | RemoteModel,
    jobs: Iterable[Job],
    settings: Settings,
    batch_size: int,
    halts: bool = False,
) -> Generator[tuple[int, Outcome], None, None]:
    """The number of each job and its result or error, as they finish.

    With `halts`, no job is begun after one has failed. If `jobs` itself raises, those under way
    are finished first.
    """
    check_batch_size(batch_size)
    queue = _Queue(jobs, halts)
    if is_remote(model):
        drafts = cast(RemoteModel, model)._drafts(queue.take, settings, batch_size)
        return _validated(drafts, queue, None, settings.retries)
    driver = driver_of(cast(Model, model))
    drafts = _drafts(driver, queue.take, settings, batch_size)
    return _validated(drafts, queue, driver, settings.retries)


def row_for(driver: Driver, job: Job, settings: Settings) -> Row:
    def row(given: PromptLike) -> Row:
        prompt, more = retold(given, job.refusals)
        start = driver.appended(driver.start(prompt), more) if more else prompt
        return Row(driver, start, job.constraint, settings, job.number, len(job.refusals))

    if not isinstance(job.prompt, str | Seq) and is_told(job.constraint, settings.describe):
        works_first = bool(settings.reason) and marks_of(driver.model) is None
        if (prompt := told(job.prompt, job.constraint, works_first)) is not job.prompt:
            # The context may have no room for the description, or the vocabulary no tokens.
            with suppress(BudgetError, VocabularyError):
                return row(prompt)
    return row(job.prompt)


class _Queue:
    """The jobs that wait, with the retries first."""

    def __init__(self, jobs: Iterable[Job], halts: bool) -> None:
        self._jobs, self._halts = iter(jobs), halts
        self.retries = deque[Job]()
        self.error: Exception | None = None

    def take(self) -> Job | None:
        if self.retries:
            return self.retries.popleft()
        try:
            return next(self._jobs, None)
        except Exception as error:
            self._jobs, self.error = iter(()), error
            return None

    def note_failure(self) -> None:
        if self._halts:
            self._jobs = iter(())


def _validated(
    drafts: Drafts, queue: _Queue, driver: Driver | None, retries: int
) -> Generator[tuple[int, Outcome], None, None]:
    """Validators run here, on the caller's thread."""
    with closing(drafts):
        for job, draft in drafts:
            read = partial(value_of, job.constraint, driver.vocab if driver else None)
            outcome = outcome_of(job, draft, read, retries, is_billed=driver is None)
            if isinstance(outcome, Job):
                queue.retries.append(outcome)
                continue
            if isinstance(outcome, Exception):
                queue.note_failure()
            yield job.number, outcome
    if queue.error is not None:
        raise queue.error


def outcome_of(
    job: Job, draft: Outcome, read: Callable[[str], object], retries: int, is_billed: bool
) -> Outcome | Job:
    """What an attempt comes to, which may be another."""
    if isinstance(draft, Exception):
        if not job.refusals:
            return draft
        # The validator's objection is what the user needs to know.
        last = job.refusals[-1].error
        last.args = (f"{last}\nAnother attempt failed: {draft}",)
        return last
    try:
        value = read(draft.text)
    except Error as error:
        if len(job.refusals) < retries and isinstance(error, NoValidOutput) and is_refusal(error):
            refusal = Refusal(error, _wasted(draft.usage, is_billed))
            return replace(job, refusals=(*job.refusals, refusal))
        return error
    usage = sum((each.usage for each in job.refusals), draft.usage)
    return replace(draft, value=value, usage=usage)


def _wasted(usage: Usage, is_billed: bool) -> Usage:
    """The usage of an attempt that is no part of the result. A server counts all that it wrote."""
    generated = usage.generated_tokens if is_billed else 0
    discarded = generated if is_billed else usage.discarded_tokens + usage.output_tokens
    return replace(
        usage,
        generated_tokens=generated,
        forced_tokens=0,
        discarded_tokens=discarded,
        retries=usage.retries + 1,
    )


def _drafts(driver: Driver, take: Take, settings: Settings, batch_size: int) -> Drafts:
    jobs: dict[Row, Job] = {}
    taken = count()

    def next_row() -> Row | tuple[Job, Exception] | None:
        if (job := take()) is None:
            return None
        try:
            row = row_for(driver, job := job.read(), settings)
        # A chat template may raise anything.
        except Exception as error:
            return job, error
        jobs[row] = job
        if next(taken) >= batch_size:
            driver.trim(sum(len(each.output.seq) for each in jobs))
        return row

    with closing(decode(driver, next_row, settings, batch_size)) as steps:
        for row in steps:
            if not isinstance(row, Row):
                yield row
            elif row.is_over:
                yield jobs.pop(row), row.error or attempt(row.draft)
