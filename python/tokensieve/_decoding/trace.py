"""An output token by token: what the constraint forced, and what its masks took from the model."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from html import escape
from typing import Any, SupportsIndex

import numpy as np

from .._display import brief, printable
from .._errors import NoValidOutput
from .._holes.stops import Stops, stops_of
from .._models import Driver, Model, PromptLike, driver_of
from .generation import Generation
from .masks import tokens_of
from .output import Output
from .row import constraint_of
from .telling import is_told, told

# How many distributions are held at once.
_BATCH = 32
_BAR = 10
_MOST_TOKEN_CHARACTERS = 28

# Notebooks typeset what lies between dollar signs, except in <pre> and in these classes.
_PAGE = (
    '<div class="tex2jax_ignore mathjax_ignore"><pre style="white-space:pre-wrap;line-height:1.8">'
    "{}</pre><small>Forced tokens are underlined. The redder a token, the more probability the "
    "mask removed there. Point at one for its figures.</small></div>"
)
_SPAN = '<span title="{}" style="margin-right:1px;background:rgba(230,60,40,{:.2f});{}">{}</span>'


@dataclass(frozen=True)
class Step:
    """One token of an output."""

    token: int
    text: str
    """What it writes. Part of a character is shown as escapes."""
    forced: bool
    """Whether the constraint left no choice of text here."""
    removed: float
    """The share of the model's probability that lay on tokens which the mask forbids."""
    blocked: str | None
    """The text of the model's likeliest token, if the mask forbids that."""


@dataclass(frozen=True, repr=False)
class Trace:
    """An output's `steps`. It prints as a table, and a notebook shows it as shaded text."""

    __module__ = "tokensieve"

    steps: tuple[Step, ...]

    def __repr__(self) -> str:
        width = min(max([5, *(len(_quoted(s.text)) for s in self.steps)]), _MOST_TOKEN_CHARACTERS)
        lines = [f"{'token':<{width}}  {'':6}  {'removed':<{_BAR + 7}}  blocked favourite"]
        for step in self.steps:
            kind, bar = "forced" if step.forced else "free", "#" * round(_BAR * step.removed)
            figures = f"{step.removed:6.1%} {bar:<{_BAR}}"
            blocked = "" if step.blocked is None else _quoted(step.blocked)
            lines.append(f"{_quoted(step.text):<{width}}  {kind:6}  {figures}  {blocked}".rstrip())
        return "\n".join(lines)

    def _repr_html_(self) -> str:
        return _PAGE.format("".join(map(_span, self.steps)))


def _quoted(text: str) -> str:
    return f"'{printable(text)}'"


def _span(step: Step) -> str:
    title = f"{'forced' if step.forced else 'free'}; {step.removed:.1%} removed"
    if step.blocked is not None:
        title += f"; the model wanted {_quoted(step.blocked)}"
    line = "border-bottom:2px solid grey" if step.forced else ""
    text = "\\n\n".join(map(printable, step.text.split("\n")))
    return _SPAN.format(escape(title), 0.7 * step.removed, line, escape(text))


def trace(
    model: Model,
    prompt: PromptLike,
    constraint: object,
    output: Generation[Any] | str | Iterable[SupportsIndex],
    max_tokens: int | None = None,
    *,
    stop: Stops = None,
    describe: bool | None = None,
) -> Trace:
    """Reads an output again, to see what the constraint did at each token.

    Args:
        model: The model that wrote it.
        prompt: What it followed.
        constraint: What it obeys.
        output: A result of `generate`, token ids, or a text.
        max_tokens: The budget, if the masks should be narrowed by one as they were then.
        stop: The stops, if it was written with any.
        describe: Whether a chat's model was told the constraint, as by `generate`.
    """
    driver = driver_of(model)
    if isinstance(output, Generation):
        output = output.tokens
    language = constraint_of(constraint)
    start = driver.start(told(prompt, language) if is_told(language, describe) else prompt)
    budget = None if max_tokens is None else driver.budget(start, max_tokens)
    empty = Output.plain((language,), stops_of(stop), driver.vocab, start, budget)
    tokens = _tokens(output, empty) if isinstance(output, str) else list(map(int, output))
    if len(outputs := _path(empty, tokens)) <= len(tokens):
        shown = brief(_text(driver, tokens[legal := len(outputs) - 1]))
        raise NoValidOutput(f"the constraint forbids token {legal} of the output, {shown}")
    return Trace(tuple(_steps(driver, outputs[:-1], tokens)))


def _path(output: Output, tokens: Iterable[int]) -> list[Output]:
    """`output`, and those after each of `tokens` for as long as they are allowed."""
    path = [output]
    for token in tokens:
        if path[-1].finish or (after := path[-1].after(token)) is None:
            break
        path.append(after)
    return path


def _tokens(text: str, output: Output) -> list[int]:
    """The tokenizer's tokens, and a special token for its name where the constraint names it."""
    vocab, at = output.rules.vocab, 0
    special = (token for token in range(vocab.size) if not vocab.is_text(token))
    named = {vocab.token_bytes(token).decode(errors="replace"): token for token in special}
    names = sorted((name for name in named if name and name in text), key=len, reverse=True)
    for found in re.finditer("|".join(map(re.escape, names)), text) if names else ():
        piece = [*vocab.encode(text[at : found.start()]), named[found[0]]]
        path = _path(output, piece)
        # An end token that the constraint does not name would write nothing.
        if len(path) > len(piece) and path[-1].data != path[-2].data:
            output, at = path[-1], found.end()
    return [*output.tokens, *vocab.encode(text[at:])]


def _steps(driver: Driver, outputs: Sequence[Output], tokens: Sequence[int]) -> Iterator[Step]:
    vocab = driver.vocab
    batches = (outputs[at : at + _BATCH] for at in range(0, len(outputs), _BATCH))
    rows = (row for batch in batches for row in driver.logprobs([each.seq for each in batch]))
    for output, token, row in zip(outputs, tokens, rows, strict=True):
        allowed, probs = tokens_of(output.allowed(), vocab), np.exp(row, dtype=np.float64)
        forced = (matcher.forced_bytes() for matcher in output.inside + output.beyond)
        is_forced = len(allowed) == 1 or (
            vocab.is_text(token) and all(f.startswith(vocab.token_bytes(token)) for f in forced)
        )
        removed = float(np.clip(1 - probs[allowed].sum() / probs.sum(), 0, 1))
        best = int(probs.argmax())
        blocked = None if best in allowed else _text(driver, best)
        yield Step(token, _text(driver, token), is_forced, removed, blocked)


def _text(driver: Driver, token: int) -> str:
    return driver.vocab.token_bytes(token).decode(errors="backslashreplace") or f"<{token}>"
