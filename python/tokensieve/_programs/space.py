"""Carrying branches from one hole to the next, whatever kind of model fills the holes."""

import asyncio
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from .._display import truncated
from .._errors import NoValidOutput
from .._holes import Hole
from .._models import Seq, Usage
from .._steering import Posterior
from .._steering.scorer import Scorer
from .branch import Branch
from .history import History, Node
from .requests import Call, Dead, Gen, Score

_NAMED_CAUSES = 2
# How many holes may stay empty for want of tokens, so that a loop of holes still ends.
_MOST_EMPTY = 100


class Space:
    """The state of one run."""

    has_logprobs = False

    def __init__(self, history: History, max_tokens: int, seed: int | None, is_async: bool) -> None:
        self.history, self.max_tokens = history, max_tokens
        self.rng, self.is_seeded = np.random.default_rng(seed), seed is not None
        self.scorer = Scorer(is_blocking=False)
        self.is_async = is_async
        self.counts: Counter[str] = Counter()
        self.posterior: Posterior | None = None
        self._holes: dict[Node, Hole] = {}
        self._deaths: dict[str, Branch] = {}

    @property
    def usage(self) -> Usage:
        checks = Usage(check_calls=sum(len(hole.verdicts) for hole in self._holes.values()))
        return Usage(**self.counts) + checks + self.scorer.usage

    async def start(self) -> Branch:
        root = await self.history.root()
        (branch,) = await self.settle([Branch(root, Seq(), "").at(root)])
        return branch

    async def settle(self, branches: Sequence[Branch]) -> list[Branch]:
        """Runs each branch's program until the model has a choice, or the branch is over."""
        self.counts.update(branch.uncounted for branch in branches if branch.uncounted)
        now = {branch: branch for branch in branches}
        moving = list(now)
        while moving:
            answers = await self._answers([now[key] for key in moving])
            waiting, moving = moving, []
            for key in waiting:
                branch = await self._move(now[key], answers)
                if branch is not now[key] and branch.cause is None:
                    moving.append(key)
                now[key] = branch
        return [now[branch] for branch in branches]

    def keep(self, branches: Iterable[Branch]) -> None:
        """Lets go of the coroutines that only other branches need."""
        self.history.keep(branch.node for branch in branches if branch.is_live)

    def kill(self, branch: Branch, cause: str) -> Branch:
        dead = replace(branch, cause=cause, uncounted=None)
        self._deaths.pop(cause, None)
        self._deaths[cause] = dead
        if len(self._deaths) > _NAMED_CAUSES:
            del self._deaths[next(iter(self._deaths))]
        return dead

    def failure(self) -> NoValidOutput:
        causes = "; ".join(branch.obituary() for branch in reversed(self._deaths.values()))
        message = f"no branch of the program finished: {causes}"
        return NoValidOutput(truncated(message, 990))

    def _is_spent(self, branch: Branch) -> bool:
        """Whether no token is left for the hole that `branch` has come to."""
        return branch.length >= self.max_tokens

    def _open(self, branch: Branch, request: Gen) -> Branch:
        """Makes ready a branch that is in a hole. Returns `branch` itself if it is ready."""
        return branch

    async def _score(self, branches: list[Branch]) -> list[Any]:
        """The answer to each branch's `Score`."""
        raise NotImplementedError

    async def _move(self, branch: Branch, answers: dict[Node, Any]) -> Branch:
        node, request = branch.node, branch.node.request
        if branch.cause is not None:
            return branch
        if isinstance(request, Dead):
            return self.kill(branch, request.cause)
        if isinstance(request, Gen):
            self._holes[node] = request.hole
            if (output := branch.output) and output.finish:
                return branch.at(await self.history.child(node, output.text))
            # Opening a hole, or closing it at its count, may ask its checks.
            if output is None or output.length == request.hole.most:
                await self.history.revive([node])
            if output is None and request.cuts_text and self._is_spent(branch):
                length = branch.length + 1
                if length <= self.max_tokens + _MOST_EMPTY and request.hole.accepts(b"", 0):
                    empty = branch.at(await self.history.child(node, ""))
                    return replace(empty, length=length, finish="closed_by_budget")
            return self._open(branch, request)
        if isinstance(request, Score | Call):
            return branch.at(await self.history.child(node, answers.get(node)))
        return branch

    async def _answers(self, branches: list[Branch]) -> dict[Node, Any]:
        """Serves the requests that no branch has made before: tools together, scores in a batch."""
        new = {branch.node: branch for branch in branches if not branch.node.children}
        answers: dict[Node, Any] = {}
        if scored := [new[node] for node in new if isinstance(node.request, Score)]:
            nodes = (branch.node for branch in scored)
            answers.update(zip(nodes, await self._score(scored), strict=True))
        if calls := {node: node.request for node in new if isinstance(node.request, Call)}:
            outcomes = await asyncio.gather(*(c.run(self.history.shared) for c in calls.values()))
            answers.update(zip(calls, outcomes, strict=True))
        return answers
