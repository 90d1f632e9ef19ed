"""Programs, and the four ways to run one."""

from __future__ import annotations

import asyncio
import inspect
import os
from collections.abc import AsyncGenerator, Awaitable, Callable, Coroutine, Generator, Iterator
from contextlib import aclosing, contextmanager
from dataclasses import replace
from functools import partial, update_wrapper
from types import MethodType
from typing import TYPE_CHECKING, Any, Concatenate, Generic, ParamSpec, TypedDict, TypeVar, overload

from .._display import brief
from .._models import Model
from .._remote import OpenAIModel
from .._steering.loops import idle_loop, run_on
from .copying import copied
from .decoder import Decoder, at_least
from .effects import surroundings
from .history import History
from .paths import argmax
from .prompt import Prompt
from .remote import RemoteSpace
from .requests import Event
from .result import Prices, Result, check_prices, priced, result_of
from .space import Space
from .streaming import EventStream
from .tokens import TokenSpace

if TYPE_CHECKING:
    from typing_extensions import Unpack

T = TypeVar("T")
P = ParamSpec("P")
AnyModel = Model | OpenAIModel

DEFAULT_MAX_TOKENS = 2048


class Settings(TypedDict, total=False):
    max_tokens: int
    seed: int | None
    prices: Prices | None
    cache: str | os.PathLike[str] | None
    jump_forward: bool
    lift_masks: bool


class Program(Generic[P, T]):
    """A function made by `program`."""

    __module__ = "tokensieve"

    def __init__(self, fn: Callable[Concatenate[Prompt, P], Coroutine[Any, Any, T]]) -> None:
        if not inspect.iscoroutinefunction(fn):
            raise TypeError(f"a program is an `async def` that takes a Prompt, not {brief(fn)}")
        self._fn: Callable[..., Coroutine[Any, Any, T]] = fn
        update_wrapper(self, fn)

    def __get__(self, instance: object, owner: type | None = None) -> Program[P, T]:
        """Binds a method to its object, which all branches share."""
        if instance is None or inspect.ismethod(self._fn):
            return self
        return Program(MethodType(self._fn, instance))

    @overload
    def __call__(self, p: Prompt, /, *args: P.args, **kwargs: P.kwargs) -> Awaitable[T]: ...  # type: ignore[overload-overlap]
    @overload
    def __call__(self, /, *args: P.args, **kwargs: P.kwargs) -> Invocation[T]: ...
    def __call__(self, /, *args: Any, **kwargs: Any) -> Awaitable[T] | Invocation[T]:
        """Binds the arguments; or, after a `Prompt`, continues that prompt as a subprogram."""
        if args and isinstance(args[0], Prompt):
            return self._fn(*args, **kwargs)
        inspect.signature(self._fn).bind(None, *args, **kwargs)
        return Invocation(self._fn, args, kwargs)


@overload
def program(fn: Callable[Concatenate[Prompt, P], Coroutine[Any, Any, T]]) -> Program[P, T]: ...
@overload
def program(fn: Callable[Concatenate[Any, Prompt, P], Coroutine[Any, Any, T]]) -> Program[P, T]: ...
def program(fn: Callable[..., Coroutine[Any, Any, T]]) -> Program[..., T]:
    """Makes a prompt program of an async function or method that first takes a `Prompt`."""
    return Program(fn)


class Invocation(Generic[T]):
    """A program with its arguments, which can be run any number of times."""

    __module__ = "tokensieve"

    def __init__(
        self, fn: Callable[..., Coroutine[Any, Any, T]], args: tuple[Any, ...], kw: dict[str, Any]
    ) -> None:
        self._fn, self._args, self._kwargs = fn, args, kw

    def run(
        self, model: AnyModel, decoder: Decoder | None = None, **settings: Unpack[Settings]
    ) -> Result[T]:
        """Runs the program to its end, by `argmax` unless there is a `decoder`.

        The settings are:

        - `max_tokens`: The most tokens for all of a branch's holes, ends included. A constrained
          hole closes within what is left, and a branch that needs more dies.
        - `seed`: Fixes the draws.
        - `prices`: What a million "prompt", "cached" and "generated" tokens cost, for `usage.cost`.
        - `cache`: A file in which to keep the model's answers for later runs.
        - `jump_forward`: Allows only the tokenizer's own spelling of forced text, and reads it in
          one pass. Its probability still counts.
        - `lift_masks`: Computes only the allowed tokens' logits when they are few, under `argmax`
          and `sample`. A result then has no `logprob`.
        """
        with _waiter() as wait:
            result: Result[T] = wait(_last(self._events(model, decoder, False, False, **settings)))
        return result

    async def arun(
        self, model: AnyModel, decoder: Decoder | None = None, **settings: Unpack[Settings]
    ) -> Result[T]:
        """Like `run`, but leaves the event loop free while the model works."""
        return await _last(self._events(model, decoder, True, False, **settings))

    def stream(
        self, model: AnyModel, decoder: Decoder | None = None, **settings: Unpack[Settings]
    ) -> Generator[Event, None, None]:
        """Like `run`, but yields events as they become certain; the last holds the result."""
        events = self._events(model, decoder, False, True, **settings)
        with _waiter() as wait:
            try:
                while event := wait(anext(events, None)):
                    yield event
            finally:
                wait(events.aclose())

    def astream(
        self, model: AnyModel, decoder: Decoder | None = None, **settings: Unpack[Settings]
    ) -> AsyncGenerator[Event, None]:
        """Like `stream`, for `async for`."""
        return self._events(model, decoder, True, True, **settings)

    def _start(self, model: AnyModel, p: Prompt) -> Coroutine[Any, Any, T]:
        if not p._is_forking:
            return self._fn(p, *self._args, **self._kwargs)
        own = partial(copied, shared=[model], made=p._copies)
        return self._fn(p, *map(own, self._args), **{k: own(v) for k, v in self._kwargs.items()})

    async def _events(
        self,
        model: AnyModel,
        decoder: Decoder | None,
        is_async: bool,
        is_streamed: bool,
        *,
        max_tokens: int = DEFAULT_MAX_TOKENS,
        seed: int | None = None,
        prices: Prices | None = None,
        cache: str | os.PathLike[str] | None = None,
        jump_forward: bool = False,
        lift_masks: bool = False,
    ) -> AsyncGenerator[Event, None]:
        decoder = argmax() if decoder is None else decoder
        if not isinstance(decoder, Decoder):
            raise TypeError(
                f"expected a decoder, such as argmax() or beam(4), not {brief(decoder)}"
            )
        at_least(0, "max_tokens", max_tokens)
        check_prices(prices or {})
        given = model, *self._args, *self._kwargs.values()
        shared = surroundings(self._fn, given) if decoder._is_forking else None
        history = History(partial(self._start, model), shared, getattr(model, "vocab", None))
        common = history, max_tokens, decoder.seed if seed is None else seed, is_async
        space: Space
        if isinstance(model, OpenAIModel):
            space = RemoteSpace(model, cache, *common)
            search = decoder._search_remote(space)
        else:
            lift_masks = lift_masks and not decoder._needs_weights
            space = TokenSpace(model, cache, jump_forward, lift_masks, *common)
            search = decoder._search(space)

        told = EventStream()
        try:
            async with aclosing(search):
                async for branches in search:
                    for event in told.news(branches) if is_streamed else ():
                        yield event
        finally:
            history.keep([])
        if not branches:
            raise space.failure()
        for event in told.news(branches[:1]) if is_streamed else ():
            yield event

        usage = space.usage
        usage = replace(
            usage, discarded_tokens=max(usage.output_tokens - decoder._kept(branches), 0)
        )
        usage = priced(usage, prices or {})
        best, *others = (result_of(each, usage, space.has_logprobs) for each in branches)
        yield Event("result", value=replace(best, alternatives=others, posterior=space.posterior))


async def _last(events: AsyncGenerator[Event, None]) -> Result[Any]:
    result: Result[Any] = [event async for event in events][-1].value
    return result


@contextmanager
def _waiter() -> Iterator[Callable[[Awaitable[Any]], Any]]:
    """Gives a way to wait on this thread. The tasks that a program leaves are cancelled."""
    with idle_loop() as loop:
        earlier = asyncio.all_tasks(loop)
        try:
            yield partial(run_on, loop)
        finally:
            if left := [task for task in asyncio.all_tasks(loop) - earlier if task.cancel()]:
                run_on(loop, asyncio.gather(*left, return_exceptions=True))
