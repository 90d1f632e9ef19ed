"""The decoding loop: one call of the model a step, for every row that is under way."""

from collections.abc import Generator, Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import cache, partial
from itertools import islice

import numpy as np
from numpy.typing import NDArray

from .._errors import StepLimitError
from .._models import Driver
from .._native import Matcher, fill_masks
from .._vocabulary import Vocabulary
from .row import Point, Row, Settings

# `fill_masks` keeps the GIL for fewer rows than this, which would hold up the model's thread.
_DETACHED_ROWS = 5


def decode(
    driver: Driver, rows: Iterable[Row], settings: Settings, batch_size: int = 1
) -> Generator[Row, None, None]:
    """Yields each row whenever it has grown, the last time when it is over.

    A row is taken from `rows` once there is a place for it in the batch.
    """
    waiting = iter(rows)
    live: list[Row] = []
    row: Row | None = None
    with ThreadPoolExecutor(1, "tokensieve-masks") as worker:
        while True:
            while len(live) < batch_size and (row := row or next(waiting, None)):
                if not _fits(driver, [*live, row]):
                    break
                if not row.is_over:
                    live.append(row)
                yield row
                row = None
            if not live:
                return
            _step(driver, live, settings, worker)
            yield from live
            live = [each for each in live if not each.is_over]


def _fits(driver: Driver, rows: list[Row]) -> bool:
    """Whether `rows` can run together without evicting each other from the model's cache."""
    room = driver.cache_tokens
    return len(rows) == 1 or room is None or sum(row.reach for row in rows) <= room


def _step(driver: Driver, rows: list[Row], settings: Settings, worker: ThreadPoolExecutor) -> None:
    questions = [row.questions() for row in rows]
    points = [point for asked in questions for point in asked]
    uniforms = [row.uniform(p) for row, asked in zip(rows, questions, strict=True) for p in asked]
    fill = partial(_masks, driver.vocab, points)
    masks = worker.submit(fill).result if settings.overlap and driver.is_slow else cache(fill)
    seqs = [point.seq for point in points]
    drawn = iter(driver.draw(seqs, masks, settings.sampling, uniforms, settings.lift_masks))
    for row, asked in zip(rows, questions, strict=True):
        row.answer(asked, list(islice(drawn, len(asked))))


def _masks(vocab: Vocabulary, points: list[Point]) -> NDArray[np.int32]:
    matchers: list[Matcher | None] = [point.matcher for point in points]
    matchers += [None] * (_DETACHED_ROWS - len(points))
    mask = vocab.new_mask(len(matchers))
    try:
        fill_masks(matchers, mask)
    except StepLimitError:
        # Only the rows that are at fault should fail.
        for row, point in enumerate(points):
            try:
                point.matcher.fill_mask(mask, row)
            except StepLimitError as error:
                mask[row], point.error = 0, error
    return mask[: len(points)]
