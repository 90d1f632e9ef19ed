"""The tree of a program's histories, and the coroutines that walk it.

A node is the program at a request, after one sequence of answers. Branches that gave the same
answers share the node, so what lies between two requests is decided once. A coroutine cannot be
copied: the first child of a node inherits it, and the others run the program again from the start,
with the answers that the tree holds.
"""

from __future__ import annotations

import types
from collections.abc import Callable, Collection, Coroutine, Generator, Hashable, Iterable, Iterator
from contextlib import suppress
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any

from .._display import brief
from .._errors import ReplayError
from .._holes.logic import tests_in
from .._vocabulary import Vocabulary
from .prompt import DeadEnd, Prompt
from .requests import Call, Dead, Event, Finished, Gen, Outcome, Request, Score
from .transcript import Transcript

Body = Callable[[Prompt], Coroutine[Any, Any, Any]]

running: ContextVar[Prompt | None] = ContextVar("running", default=None)
"""The prompt of the program whose code is being run."""


@dataclass(eq=False)
class Node:
    parent: Node | None
    answer: Any
    """What the parent's request was answered with."""
    request: Request
    fingerprint: Hashable
    transcript: Transcript
    """Unless the program is over, it ends with an empty part where the writing goes on."""
    weight: float
    """The log of all observations and factors so far."""
    holes: int
    """How many holes are finished."""
    events: list[Event]
    """What happened since the parent."""
    notes: list[tuple[object, Outcome]]
    children: dict[Hashable, Node] = field(default_factory=dict)

    def lineage(self) -> Iterator[Node]:
        """This node and its ancestors, latest first."""
        node: Node | None = self
        while node is not None:
            yield node
            node = node.parent


class _Runner:
    """One execution of the program."""

    def __init__(self, body: Body, prompt: Prompt) -> None:
        self.prompt, self._coroutine = prompt, body(prompt)

    @types.coroutine
    def resume(self, answer: object, replayed: Node | None = None) -> Generator[Any, Any, Request]:
        """Runs to the next request. Whatever else the program awaits goes to the event loop."""
        prompt = self.prompt
        prompt._events, prompt._notes = [], []
        prompt._replayed = None if replayed is None else iter(replayed.notes)
        send: Callable[[Any], Any] = self._coroutine.send
        while True:
            prompt._is_running, outer = True, running.set(prompt)
            try:
                waited = send(answer)
            except StopIteration as stop:
                waited = Finished(stop.value, prompt._variables)
            except DeadEnd:
                waited = None
            finally:
                prompt._is_running = False
                running.reset(outer)
            if prompt._death is not None:
                return Dead(prompt._death)
            if isinstance(waited, Gen | Score | Call | Finished):
                return waited
            try:
                send, answer = self._coroutine.send, (yield waited)
            except BaseException as error:
                send, answer = self._coroutine.throw, error

    def transcript(self, request: Request) -> Transcript:
        prompt = self.prompt
        return prompt._transcript if isinstance(request, Finished) else prompt._then("", False)

    def close(self) -> None:
        with suppress(DeadEnd):
            self._coroutine.close()


class History:
    """`shared` has the ids of objects that are known to be common to all the program's executions.

    It is None if there will be only one.
    """

    def __init__(
        self, body: Body, shared: Collection[int] | None, vocab: Vocabulary | None
    ) -> None:
        self._body, self.shared, self._vocab, self._empty = body, shared, vocab, Transcript()
        self._runners: dict[Node, _Runner] = {}
        self.has_gained = False
        """Whether any branch has met a positive factor."""

    async def root(self) -> Node:
        return await self._grow(None, None, self._begin())

    async def child(self, node: Node, answer: object) -> Node:
        """Where the program goes from `node`. Only a hole has more than one answer."""
        request = node.request
        key = answer if isinstance(request, Gen) else None
        if key not in node.children:
            runner = self._runners.pop(node, None) or await self._replay(node)
            node.children[key] = await self._grow(node, answer, runner)
        return node.children[key]

    async def revive(self, nodes: Iterable[Node]) -> None:
        """Has a coroutine wait at each hole with tests, since those may read its variables."""
        for node in nodes:
            if (
                isinstance(node.request, Gen)
                and node.request.hole.tests
                and node not in self._runners
            ):
                self._runners[node] = await self._replay(node)

    def keep(self, nodes: Iterable[Node]) -> None:
        """Closes the coroutines that wait anywhere but at `nodes`."""
        for node in self._runners.keys() - set(nodes):
            self._runners.pop(node).close()

    def _begin(self) -> _Runner:
        return _Runner(self._body, Prompt(self._empty, self.shared, self._vocab))

    async def _grow(self, parent: Node | None, answer: object, runner: _Runner) -> Node:
        request, prompt = await runner.resume(answer), runner.prompt
        holes = 0 if parent is None else parent.holes + isinstance(parent.request, Gen)
        node = Node(
            parent,
            answer,
            request,
            request.fingerprint(),
            runner.transcript(request),
            prompt._weight,
            holes,
            prompt._events,
            prompt._notes,
        )
        self.has_gained |= prompt._has_gained
        self._runners[node] = runner
        return node

    async def _replay(self, target: Node) -> _Runner:
        runner = self._begin()
        try:
            for node in reversed(list(target.lineage())):
                request = await runner.resume(node.answer, node)
                _compare(node, request, runner)
        except BaseException:
            runner.close()
            raise
        if isinstance(request, Gen) and isinstance(target.request, Gen):
            hole = target.request.hole
            tests = tests_in(hole.tests), tests_in(request.hole.tests)
            hole.stand_ins.update(zip(*tests, strict=False))
        return runner


def _compare(node: Node, request: Request, runner: _Runner) -> None:
    """Raises `ReplayError` unless the program did as it had done when `node` was made."""
    transcript = runner.transcript(request)
    if request.fingerprint() != node.fingerprint:
        change = f"reached {brief(request.fingerprint())}, not {brief(node.fingerprint)}"
    elif transcript is not node.transcript:
        change = f"wrote {brief(transcript.whole())}, not {brief(node.transcript.whole())}"
    elif runner.prompt._weight != node.weight:
        change = f"had the log-weight {runner.prompt._weight}, not {node.weight}"
    else:
        return
    raise ReplayError(
        f"run again with the same answers, the program {change}; "
        "randomness and side effects belong in p.call"
    )
