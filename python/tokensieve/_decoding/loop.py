"""The loop of `generate` and `stream`: one call of the model a step, for every row under way."""

from collections.abc import Callable, Generator
from concurrent.futures import ThreadPoolExecutor
from itertools import islice
from typing import TypeVar

from .._models import Driver
from .row import Row
from .settings import Settings
from .stepper import Stepper

Other = TypeVar("Other")


def decode(
    driver: Driver, take: Callable[[], Row | Other | None], settings: Settings, batch_size: int = 1
) -> Generator[Row | Other, None, None]:
    """Yields each row whenever it has grown, the last time when it is over.

    `take` is asked for a row whenever there is a place in the batch. Whatever else it gives, but
    for None, is passed on at once.
    """
    stepper = Stepper(driver, settings.jump_forward, settings.lift_masks)
    live: list[Row] = []
    row: Row | Other | None = None
    with ThreadPoolExecutor(1, "tokensieve-masks") as pool:
        worker = pool if settings.overlap else None
        while True:
            while len(live) < batch_size and (row := row or take()):
                if isinstance(row, Row) and not row.is_over:
                    if not _fits(driver, [*live, row]):
                        break
                    live.append(row)
                yield row
                row = None
            if not live:
                return
            questions = {each: each.questions() for each in live}
            outputs = [output for asked in questions.values() for output in asked]
            uniforms = [each.uniform(output) for each in live for output in questions[each]]
            drawn = iter(stepper.draw(outputs, settings.sampling, uniforms, worker))
            for each, asked in questions.items():
                each.answer(asked, list(islice(drawn, len(asked))))
            yield from live
            live = [each for each in live if not each.is_over]


def _fits(driver: Driver, rows: list[Row]) -> bool:
    """Whether `rows` can run together without evicting each other from the model's cache."""
    room = driver.cache_tokens
    return len(rows) == 1 or room is None or sum(row.reach for row in rows) <= room
