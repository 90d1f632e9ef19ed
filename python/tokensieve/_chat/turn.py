"""`chat`: from a history to the next reply."""

import asyncio
import hashlib
import inspect
from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from contextlib import closing
from contextvars import ContextVar
from dataclasses import replace
from functools import partial
from threading import Event
from typing import Any

from .._constraints.calls import Reply, ReplyReader, Tools
from .._constraints.calls.ids import Ids
from .._decoding.generation import Generation
from .._decoding.jobs import Job, RemoteModel, outcome_of
from .._decoding.loop import decode
from .._decoding.reasoning import default_cap
from .._decoding.row import Row
from .._decoding.settings import DEFAULT_MAX_TOKENS, DEFAULT_RETRIES, Settings
from .._decoding.validation import retold, validated
from .._formats import ChatFormat
from .._formats.history import with_current_tools
from .._formats.messages import Chat, read_chat
from .._holes.stops import Stops
from .._models import Message, Model, Seq
from .prompter import Prompter

OnDelta = Callable[[dict[str, Any]], object]

_ABANDONED: ContextVar[Event] = ContextVar("abandoned")
"""Set once the `achat` that this thread works for has been cancelled."""


def chat(
    model: Model | RemoteModel,
    messages: str | Sequence[Message],
    tools: Tools | Iterable[object] | None = None,
    response: object = None,
    choice: str | Mapping[str, Any] = "auto",
    max_tokens: int = DEFAULT_MAX_TOKENS,
    temperature: float = 0.0,
    seed: int | None = None,
    *,
    parallel: bool = True,
    reasoning_tokens: int | None = None,
    format: ChatFormat | str | tuple[str, str] | None = None,
    template: str | None = None,
    on_delta: OnDelta | None = None,
    top_k: int | None = None,
    top_p: float | None = None,
    stop: Stops = None,
    reason: int | None = None,
    describe: bool = True,
    revise: bool = True,
    retries: int = DEFAULT_RETRIES,
    jump_forward: bool = True,
    speculate: bool | None = None,
    lift_masks: bool = True,
    **variables: Any,
) -> Reply:
    """The model's next turn, in which every call is valid. The other arguments are `generate`'s.

    Args:
        messages: The history, which is not changed. A string is one message of the user's.
        tools: Whatever `Tools` takes, or a `Tools`, whose settings replace the defaults here.
        response: A schema or a type that the content obeys if no tool is called.
        choice: "auto", "required", "none" or a tool's name, as for `Tools`.
        max_tokens: The reply, reasoning included, closes validly within this many tokens.
        parallel: Whether a reply may hold more than one call.
        reasoning_tokens: The cap on reasoning. By default it leaves half of `max_tokens`, or
            1,024 tokens if that is less, for the calls or the answer.
        reason: `generate`'s name for `reasoning_tokens`.
        format: How the model writes its replies, in place of what its template shows.
        template: The text of a chat template, in place of the model's.
        on_delta: Called with each of OpenAI's streaming deltas as the reply is written. What it
            has been given cannot be taken back, so there are then no `retries`.
        **variables: The template's, such as `enable_thinking`.
    """
    if inspect.iscoroutinefunction(on_delta):
        raise TypeError("chat cannot await an async on_delta; use achat")
    if reason is not None:
        if reasoning_tokens is not None:
            raise TypeError("reason and reasoning_tokens are the same cap; give one")
        reasoning_tokens = reason
    # The prompt and the constraint see to these two.
    settings = Settings.of(locals() | {"reason": 0, "describe": False})
    history = read_chat(
        [{"role": "user", "content": messages}] if isinstance(messages, str) else messages
    )
    given: dict[str, Any] = {"response": response, "reasoning_tokens": reasoning_tokens}
    given |= {"choice": None if choice == "auto" else choice, "parallel": parallel and None}
    given = {name: value for name, value in given.items() if value is not None}
    if isinstance(tools, Tools):
        make: Callable[..., Tools] = tools._with
        reasoning_tokens = given.get("reasoning_tokens", tools._fields["reasoning_tokens"])
        # The default is not a choice, and suits few models.
        if format is None and tools._fields["format"] != "hermes":
            format = tools._fields["format"]
    else:
        make = partial(Tools, () if tools is None else tools)

    prompter = Prompter(model, format, template, variables, describe)
    has_default_cap = reasoning_tokens is None and prompter.has_reasoning
    cap = {"reasoning_tokens": default_cap(max_tokens)} if has_default_cap else {}
    constraint = make(format=prompter.format, **given, **cap)
    turn = _Turn(model, prompter, constraint, settings, history, has_default_cap, on_delta)
    return turn.reply()


async def achat(
    model: Model | RemoteModel,
    messages: str | Sequence[Message],
    *arguments: Any,
    on_delta: OnDelta | None = None,
    **options: Any,
) -> Reply:
    """`chat` on another thread, so that the event loop goes on. It takes the same arguments.

    `on_delta` runs in the event loop, and may be async. Cancelling stops the model after its step.
    """
    loop, abandoned = asyncio.get_running_loop(), Event()

    async def deliver(delta: dict[str, Any]) -> None:
        if on_delta and not abandoned.is_set() and isinstance(sent := on_delta(delta), Awaitable):
            await sent

    def forward(delta: dict[str, Any]) -> None:
        asyncio.run_coroutine_threadsafe(deliver(delta), loop).result()

    def work() -> Reply:
        _ABANDONED.set(abandoned)
        return chat(model, messages, *arguments, on_delta=on_delta and forward, **options)

    try:
        return await asyncio.to_thread(work)
    finally:
        abandoned.set()


class _Turn:
    """The attempts at one reply."""

    def __init__(
        self,
        model: Any,
        prompter: Prompter,
        tools: Tools,
        settings: Settings,
        history: Chat,
        has_default_cap: bool,
        on_delta: OnDelta | None,
    ) -> None:
        self._model, self._prompter, self._tools = model, prompter, tools
        self._settings, self._history = settings, history
        self._has_default_cap, self._on_delta = has_default_cap, on_delta
        self._abandoned = _ABANDONED.get(Event())
        self._salt = hashlib.sha256(ascii(history).encode()).hexdigest()
        self._ids = Ids(with_current_tools(history), self._salt)
        self._reader: ReplyReader | None = None

    def reply(self) -> Reply:
        # Each draft has the tools that follow its own prompt.
        read = partial(validated, lambda text: self._tools.read(text, self._salt))
        retries = 0 if self._on_delta else self._settings.retries
        is_remote = self._prompter.driver is None
        outcome: Generation[Any] | Exception | Job = Job(0, self._history, self._tools)
        while isinstance(outcome, Job):
            outcome = outcome_of(outcome, self._draft(outcome), read, retries, is_remote)
        if isinstance(outcome, Exception):
            raise outcome
        if self._reader:
            self._send(self._reader.finish())
        reply: Reply = outcome.value
        calls = list(map(self._ids.of_call, range(len(reply.calls)), reply.calls))
        names = ("usage", "finish", "confidence", "overrides")
        return replace(reply, calls=calls, **{name: getattr(outcome, name) for name in names})

    def _draft(self, job: Job) -> Generation[Any] | Exception:
        driver = self._prompter.driver
        # The empty message makes this a turn of its own, also after one of the assistant's.
        history, _ = retold([*self._history, {"role": "assistant", "content": ""}], job.refusals)
        prompt, tools = self._prompter.prompt(read_chat(history)[:-1], self._tools)
        self._tools, self._reader = tools, tools.reader(self._salt) if self._on_delta else None
        if driver is None:
            # A server enforces a schema itself if it is given one.
            alone = None if tools._tools else tools._response
            own = Job(len(job.refusals), prompt, alone or tools)
            draft: Generation[Any] = self._model._draft(self._settings, own, self._abandoned)
            self._feed(draft.text)
            return draft

        assert isinstance(prompt, Seq)
        budget = driver.budget(prompt, self._settings.max_tokens)
        if self._has_default_cap and budget < self._settings.max_tokens:
            tools = tools._with(reasoning_tokens=default_cap(budget))
        row, sent = Row(driver, prompt, tools, self._settings, 0, len(job.refusals)), 0
        with closing(decode(driver, partial(next, iter([row]), None), self._settings)) as steps:
            for _ in steps:
                if self._abandoned.is_set():
                    raise asyncio.CancelledError
                if self._reader:
                    self._feed((text := row.settled)[sent:])
                    sent = len(text)
        return row.error or row.draft()

    def _feed(self, text: str) -> None:
        if self._reader:
            self._send(self._reader.feed(text))

    def _send(self, deltas: list[dict[str, Any]]) -> None:
        assert self._on_delta is not None
        for delta in self._ids.of_deltas(deltas):
            self._on_delta(delta)
