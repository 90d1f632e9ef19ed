"""Several jobs in flight at once, each on a thread of its own."""

from collections.abc import Callable
from queue import SimpleQueue
from threading import Event, Thread

from .._decoding.jobs import Drafts, Job, Outcome, Take


def in_flight(work: Callable[[Job, Event], Outcome], take: Take, most: int) -> Drafts:
    """Each job and what `work` gives or raises. The event is set once no more is wanted."""
    done, is_abandoned, count = SimpleQueue[tuple[Job, Outcome]](), Event(), 0

    def run(job: Job) -> None:
        try:
            done.put((job, work(job, is_abandoned)))
        except Exception as error:
            done.put((job, error))

    try:
        while True:
            # What is finished comes first, since the next prompt may be long in coming.
            if count < most and done.empty() and (job := take()) is not None:
                count += 1
                try:
                    job = job.read()
                except Exception as error:
                    done.put((job, error))
                    continue
                if most == 1:
                    run(job)
                else:
                    # A pool's threads would hold up an interrupted program until they timed out.
                    Thread(target=run, args=(job,), name="tokensieve-request", daemon=True).start()
            elif count:
                count -= 1
                yield done.get()
            else:
                return
    finally:
        is_abandoned.set()
