"""The loop of `generate` and `stream`: one call of the model a step, for every row under way."""

from collections.abc import Callable, Generator
from functools import partial
from itertools import islice
from typing import TypeVar

from .._models import Driver
from .drafts import Drafter
from .guesses import Experience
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
    live: dict[Row, Drafter | None] = {}
    row: Row | Other | None = None
    experience = Experience()
    while True:
        while len(live) < batch_size and (row := row or take()):
            if isinstance(row, Row) and not row.is_over:
                if not _fits(driver, [*live, row]):
                    break
                drafter = Drafter(driver, row.constraint, experience, bool(settings.speculate))
                live[row] = None if settings.speculate is False else drafter
            yield row
            row = None
        if not live:
            return
        questions = {
            each: each.questions(partial(drafter.draft, rows=len(live)) if drafter else None)
            for each, drafter in live.items()
        }
        outputs = [output for asked in questions.values() for output in asked]
        uniforms = [each.uniform(output) for each in live for output in questions[each]]
        drawn = iter(stepper.draw(outputs, settings.sampling, uniforms))
        for each, asked in questions.items():
            each.answer(asked, list(islice(drawn, len(asked))))
            if each.is_over and (finished := live.pop(each)):
                finished.finish(each.output)
        yield from questions


def _fits(driver: Driver, rows: list[Row]) -> bool:
    """Whether `rows` can run together without evicting each other from the model's cache."""
    room = driver.cache_tokens
    return len(rows) == 1 or room is None or sum(row.reach for row in rows) <= room
