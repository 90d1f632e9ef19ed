"""An output token by token: what the constraint forced, and what its masks took from the model."""

import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from html import escape
from typing import Any, SupportsIndex

import numpy as np

from .._display import brief, printable
from .._errors import NoValidOutput
from .._models import Driver, Model, PromptLike, Seq, driver_of
from .._models.seq import prefixes
from .._native import Matcher
from .._vocabulary import Vocabulary, output_bytes
from .row import Generation, constraint_of
from .rules import start_matcher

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
) -> Trace:
    """Reads an output again, to see what the constraint did at each token.

    Args:
        model: The model that wrote it.
        prompt: What it followed.
        constraint: What it obeys.
        output: A result of `generate`, token ids, or a text.
        max_tokens: The budget, if the masks should be narrowed by one as they were then.
    """
    driver = driver_of(model)
    if isinstance(output, Generation):
        output = output.tokens
    start = driver.start(prompt)
    budget = None if max_tokens is None else driver.budget(start, max_tokens)
    matcher = start_matcher(constraint_of(constraint), driver.vocab, budget)
    if isinstance(output, str):
        output = _tokens(output, driver.vocab, matcher.fork())
    tokens = list(map(int, output))
    if (legal := matcher.validate(tokens)) < len(tokens):
        shown = brief(_text(driver, tokens[legal]))
        raise NoValidOutput(f"the constraint forbids token {legal} of the output, {shown}")
    return Trace(tuple(_steps(driver, matcher, prefixes(start, tokens), tokens)))


def _tokens(text: str, vocab: Vocabulary, matcher: Matcher) -> list[int]:
    """The tokenizer's tokens, and a special token for its name where the constraint names it."""
    special = (token for token in range(vocab.size) if not vocab.is_text(token))
    named = {vocab.token_bytes(token).decode(errors="replace"): token for token in special}
    names = sorted((name for name in named if name and name in text), key=len, reverse=True)
    tokens: list[int] = []
    at = 0
    for found in re.finditer("|".join(map(re.escape, names)), text) if names else ():
        piece, after = [*vocab.encode(text[at : found.start()]), named[found[0]]], matcher.fork()
        is_legal = all(map(after.advance, piece))
        # An end token that the constraint does not name would write nothing.
        if is_legal and output_bytes(vocab, piece[-1:], after, is_start=False):
            tokens, at, matcher = tokens + piece, found.end(), after
    return tokens + vocab.encode(text[at:])


def _steps(
    driver: Driver, matcher: Matcher, seqs: Sequence[Seq], tokens: Sequence[int]
) -> Iterator[Step]:
    for at in range(0, len(tokens), _BATCH):
        rows = driver.logprobs(seqs[at : at + _BATCH])
        for row, token in zip(rows, tokens[at : at + _BATCH], strict=True):
            allowed, probs = matcher.allowed_tokens(), np.exp(row, dtype=np.float64)
            is_spelt = driver.vocab.is_text(token)
            is_forced = len(allowed) == 1 or (
                is_spelt and matcher.forced_bytes().startswith(driver.vocab.token_bytes(token))
            )
            removed = float(np.clip(1 - probs[allowed].sum() / probs.sum(), 0, 1))
            best = int(probs.argmax())
            blocked = None if best in allowed else _text(driver, best)
            yield Step(token, _text(driver, token), is_forced, removed, blocked)
            matcher.advance(token)


def _text(driver: Driver, token: int) -> str:
    return driver.vocab.token_bytes(token).decode(errors="backslashreplace") or f"<{token}>"
