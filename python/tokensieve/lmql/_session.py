"""What a translated query calls as it runs."""

from __future__ import annotations

import math
from collections.abc import Awaitable, Callable, Iterable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from types import SimpleNamespace
from typing import Any

from .._constraints.conditions import Term, Test
from .._errors import CapabilityError, ConstraintError
from .._holes import Kind, make_hole
from .._programs import Program, Prompt
from .._programs.program import AnyModel
from ._hooks import as_decorator, streams
from ._needs import Formula, Requirements, kind_in_lmql, listed
from ._source import QueryError


class Nestable:
    """What can fill a hole by writing to its prompt."""

    def _nested(self, session: Session, /, *args: Any, **kwargs: Any) -> Awaitable[Any]:
        raise NotImplementedError

    def _separate(self, model: AnyModel, /, *args: Any, **kwargs: Any) -> Awaitable[Any]:
        """Runs on a prompt of its own."""
        raise NotImplementedError


@dataclass(frozen=True)
class _Nested:
    fill: Callable[[], Awaitable[Any]]


class Session:
    """One query on one branch. It is also the query's `context`."""

    def __init__(self, p: Prompt, model: AnyModel, observes: bool, has_hole: bool = False) -> None:
        self._p, self.model = p, model
        p._cuts_text = True
        self._observes, self._has_hole = observes, has_hole
        self.variables: dict[str, Any] = {}

    @property
    def prompt(self) -> str:
        return self._p.text

    def inner(self) -> Session:
        return Session(self._p, self.model, self._observes, self._has_hole)

    async def write(self, text: str) -> None:
        if self._observes and self._has_hole:
            await self._p.observe(text)
        else:
            self._p += text

    def switch(self, role: str) -> None:
        self._p._switch(role)

    def probabilities(self, name: str) -> Any:
        return self.variables[f"P({name})"]

    async def call(self, fn: Any, /, *args: Any, **kwargs: Any) -> Any:
        if isinstance(fn, Nestable):
            return await self._p.call(fn._separate, self.model, *args, **kwargs)
        return await self._p.call(fn, *args, **kwargs)

    def bound(self, fn: Any, /, *args: Any, **kwargs: Any) -> object:
        """A hole's type, where that is written as a call."""
        if isinstance(fn, Nestable):
            return _Nested(lambda: fn._nested(self, *args, **kwargs))
        if isinstance(fn, Program):
            return _Nested(lambda: fn(self._p, *args, **kwargs))
        return fn(*args, **kwargs)

    async def hole(
        self,
        name: str,
        source: object,
        decorators: Sequence[object],
        condition: Callable[[Requirements], Formula],
        options: Iterable[object] | None,
        line: int,
    ) -> Any:
        """Binds the variable `name`, and returns its value."""
        p, stages = self._p, list(map(as_decorator, decorators))
        variable = SimpleNamespace(name=name)
        for stage in stages:
            if (given := stage.pre(variable, self)) is not variable:
                value, text = _with_text(given)
                return self._bind(name, value, text)

        source = self.bound(source) if isinstance(source, Nestable | Program) else source
        is_plain = source is None or isinstance(source, _Nested)
        try:
            needs = Requirements(self.variables, kind_in_lmql(str if is_plain else source))
            formula = condition(needs)
            p.require(formula is not False)
            where: list[Term] = [] if isinstance(formula, bool) else [formula]
            where += [self._watcher(stage) for stage in reversed(stages) if streams(stage)]
            is_replaced = options is not None or isinstance(source, _Nested)
            is_direct = not (stages or needs.rewrites or is_replaced)
            with nullcontext() if is_direct else p.scratch():
                if isinstance(source, _Nested):
                    value, text = await self._nest(source, needs, where)
                elif options is not None:
                    value, text = await self._choose(name, options, needs, where)
                else:
                    value = await p.gen(
                        Kind(needs.kind.language, needs.value),
                        where=[*where],
                        stop_at=needs.stops_at,
                        stop_before=needs.stops_before,
                        name=name,
                    )
                    text = p._transcript.text
        except ConstraintError as error:
            raise QueryError(f"in the hole {name}: {error}", line) from error

        self._has_hole = True
        if is_direct:
            self.variables[name] = value
            return value
        for rewrite in needs.rewrites:
            text = rewrite(text)
        for stage in reversed(stages):
            if (changed := stage.post(value, text, self)) is not None:
                value, text = _with_text(changed)
        return self._bind(name, value, text)

    def _bind(self, name: str, value: object, text: str) -> Any:
        self.variables[name] = value
        self._p += text
        self._p._bind(name, value, text)
        return value

    def tokens(self, value: object) -> list[int]:
        """LMQL's `TOKENS`, for a value that is known."""
        if self.model.vocab is None:
            raise CapabilityError("counting the tokens of a text needs the model's vocab")
        return self.model.vocab.encode(str(value))

    def _admits(self, needs: Requirements, where: list[Term], text: str) -> bool:
        """Whether the hole allows a text that was not generated under its constraints."""
        hole = make_hole(needs.kind.language, where)
        is_counted = hole.least or hole.most is not None or hole.tests
        count = len(self.tokens(text)) if is_counted and self.model.vocab is not None else 0
        return (hole.most is None or count <= hole.most) and hole.accepts(text.encode(), count)

    def _watcher(self, stage: Any) -> Test:
        def watch(text: str, done: bool) -> bool:
            stage.stream(text, self)
            return True

        return Test(watch, "a streaming decorator")

    async def _nest(
        self, nested: _Nested, needs: Requirements, where: list[Term]
    ) -> tuple[Any, str]:
        p = self._p
        start, outer = p._transcript.size, dict(p._variables)
        value = await nested.fill()
        p._variables = outer
        text = p._transcript.whole(start) if value is None else str(value)
        p.require(self._admits(needs, where, text))
        return text if value is None else value, text

    async def _choose(
        self, name: str, options: Iterable[object], needs: Requirements, where: list[Term]
    ) -> tuple[Any, str]:
        p = self._p
        values = {str(each): each for each in listed(options)}
        texts = [text for text in p._options(values) if self._admits(needs, where, text)]
        p.require(texts)
        probs = await p._distribution(texts, "", "mean")
        pairs = [(values[text], share) for text, share in probs.items()]
        logs = [(value, math.log(share) if share else -math.inf) for value, share in pairs]
        for key, shares in ((f"P({name})", pairs), (f"log P({name})", logs)):
            self.variables[key] = p._variables[key] = shares
        best = max(probs, key=probs.__getitem__)
        return values[best], best


def _with_text(given: Any) -> tuple[Any, str]:
    """What a decorator returned, as a value and its text in the prompt."""
    value, text = given if isinstance(given, tuple) and len(given) == 2 else (given, given)
    return value, str(text)
