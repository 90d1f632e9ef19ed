"""Filling one hole through a server: ask, keep what is valid, and ask again within a budget."""

import codecs
import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

from .._constraints import Choice, Constraint, JsonSchema
from .._decoding.row import Generation, Settings
from .._display import brief
from .._errors import CapabilityError, NoValidOutput, VocabularyError
from .._holes import Hole, make_hole
from .._holes.logic import anything
from .._holes.masks import Pen
from .._models import Sampling, Usage
from .._vocabulary import byte_vocabulary
from .bias import BAN, FAVOUR, Bias, next_bias, overall_bias
from .cutting import splits_word
from .model import OpenAIModel
from .reply import Completion
from .request import TextPrompt
from .respelling import spellings

# How many tokens to ask for at first and at most, where a reply can be continued.
_FIRST_CHUNK, _LARGEST_CHUNK = 16, 256
_MOST_STOPS = 4
_MOST_REFUSALS = 2
# Asking again greedily would give the same reply.
_RETRY_TEMPERATURE = 0.8


@dataclass(frozen=True)
class Filling:
    text: str
    tokens: int
    usage: Usage
    is_cut: bool = False
    """Whether the text is valid, but ends only because the budget did."""
    cause: str | None = None
    """Why there is no valid text, if there is none."""


class Filler:
    """One hole in progress. Its text has always passed the hole's constraints."""

    def __init__(
        self,
        model: OpenAIModel,
        prompt: TextPrompt,
        hole: Hole,
        budget: int,
        sampling: Sampling,
        seed: int | None,
        is_again: bool = False,
        ask: Callable[..., Completion] | None = None,
    ) -> None:
        if sampling.top_k is not None:
            raise CapabilityError("OpenAI's API has no top_k; use top_p")
        self._model, self._prompt, self._hole = model, prompt, hole
        self._sampling, self._seed, self._ask = sampling, seed, ask or model.complete
        self._budget = budget if hole.most is None else min(budget, hole.most)
        self._is_capped = self._budget == hole.most
        self._start = self._pen = Pen.start(hole, model.vocab or byte_vocabulary())
        self._schema = _schema_of(hole) if model.json_schema else None
        self._usage = Usage()
        self._failures, self._is_warm = 0, is_again
        self._banned: list[int] = []
        self._refusals = 0
        """How many replies in a row were refused where the text now ends."""
        self._chunk = _FIRST_CHUNK
        self._continues = model.continues(prompt)

    def run(self) -> Filling:
        while True:
            if self._continues and self._schema is None:
                self._write_forced()
            cursor = self._pen.cursor
            if cursor.is_stopped or (cursor.can_end() and not self._pen.masks()[0].any()):
                return self._filling()
            if cursor.tokens < self._budget:
                outcome = self._request()
            elif cursor.can_end():
                return replace(self._filling(), is_cut=not self._is_capped)
            else:
                outcome = f"the text was not complete at its limit of {self._budget} tokens"
                self._pen, self._is_warm = self._start, True
            if outcome is True:
                return self._filling()
            if outcome is not False:
                if self._failures == self._model.retries or not self._budget:
                    cause = f"{outcome}, after {self._failures} retries"
                    return replace(self._filling(), cause=cause)
                self._failures += 1
                self._usage += Usage(retries=1)

    def _filling(self) -> Filling:
        return Filling(self._pen.cursor.text, self._pen.cursor.tokens, self._usage)

    def _write_forced(self) -> None:
        """Writes a text that is forced up to the end of the hole, which needs no request."""
        pen = self._pen
        for matcher in (pen.guide.inside or ())[:1]:
            forced = codecs.utf_8_decode(matcher.forced_bytes())[0]
            after = pen.write(forced.encode(), 0) if forced and not pen.cursor.is_stopped else None
            if after is not None and (after.cursor.is_stopped or after.cursor.can_end()):
                self._pen = after

    def _request(self) -> bool | str:
        """Asks once. Gives whether the hole is finished, or else what was wrong with the reply."""
        pen, is_whole = self._pen, not self._continues or self._schema is not None
        bias = self._bias(is_whole)
        room = self._budget - pen.cursor.tokens
        is_one_token = not is_whole and (bool(self._banned) or FAVOUR in bias.values())
        length = 1 if is_one_token else room if is_whole else min(room, self._chunk)
        reply = self._ask(
            self._prompt,
            length,
            self._server_stops(),
            bias,
            written=pen.cursor.text,
            temperature=self._sampling.temperature,
            warmth=_RETRY_TEMPERATURE if self._is_warm else 0.0,
            top_p=self._sampling.top_p,
            seed=None if self._seed is None else self._seed + self._usage.requests,
            schema=self._schema,
        )
        self._usage += reply.usage
        self._chunk = min(2 * self._chunk, _LARGEST_CHUNK)
        if self._continues and not reply.continues:
            # The server turned out to take only chats, so a part of an answer leads nowhere.
            self._continues, is_whole = False, True
            if pen.cursor.data or bias or (reply.is_cut and length < room):
                self._pen, self._banned, self._refusals = self._start, [], 0
                return False

        outcome = self._read(reply, is_whole)
        if isinstance(outcome, str) and (is_whole or not self._continues):
            # A server whose schema support failed gets on better by keeping valid prefixes.
            self._is_warm = True
            if self._continues and not reply.is_cut:
                self._schema, self._is_warm = None, False
            else:
                self._pen = self._start
        return outcome

    def _read(self, reply: Completion, is_whole: bool) -> bool | str:
        """Moves the pen over the valid part of `reply`."""
        text = reply.text
        if (schema := _schema_of(self._hole)) is not None and not self._pen.cursor.data:
            texts = (text, *spellings(text, schema))
            text = next((t for t in texts if self._hole.accepts(t.encode(), reply.tokens)), text)
        # Servers and chat models pad an answer, and that is no part of it.
        if is_whole and not self._start.write(text[:1].encode()):
            text = text.lstrip()
        # A cut can fall inside a character.
        text = text.removesuffix("\ufffd") if reply.is_cut else text
        start, pieces = self._pen, self._pieces(text, reply.tokens)
        # The model may have spent the room for reasoning on its text instead.
        is_too_long = start.cursor.tokens + reply.tokens > self._budget
        for at, (piece, tokens, token) in enumerate(pieces):
            pen = self._pen
            if is_too_long and pen.cursor.tokens + max(tokens, 1) > self._budget:
                self._pen = replace(pen, cursor=replace(pen.cursor, tokens=self._budget))
                return False
            if (after := pen.write(piece, tokens)) is None:
                rest = b"".join(each[0] for each in pieces[at:]).decode(errors="replace")
                return self._refuse(start, piece, token, text, rest)
            self._pen, self._banned, self._refusals = after, [], 0
            if after.cursor.is_stopped:
                return True

        if self._pen.cursor.can_end() and not reply.is_cut:
            return True
        if reply.is_cut and text and (not is_whole or self._pen.cursor.tokens >= self._budget):
            self._is_warm = False
            return False
        self._is_warm = True
        return f"the reply {brief(reply.text)} {'was cut off' if reply.is_cut else 'ended early'}"

    def _refuse(
        self, start: Pen, piece: bytes, token: int | None, text: str, rest: str
    ) -> bool | str:
        """Deals with the first `piece` of a reply that the hole refuses, which begins `rest`."""
        pen, hole = self._pen, self._hole
        fault = f"the reply {brief(text)} broke the constraint after {brief(pen.cursor.text)}"
        is_moving_on = hole.is_soft and not (pen.positive or pen.guide).allows(piece)
        # A model that will not end a valid text, and has no valid way to go on, is done with it.
        self._refusals += self._continues
        is_done = is_moving_on or self._refusals > _MOST_REFUSALS
        if pen.cursor.can_end() and (is_done or not pen.masks()[0].any()):
            if splits_word(hole, pen.cursor.text, rest, hole.is_soft and self._continues):
                self._pen, self._banned, self._refusals, self._is_warm = self._start, [], 0, True
                return fault
            # Read by characters, the space that a tokenizer gives to the next word came first.
            if token is None and pen.cursor.data.endswith(b" ") and pen is not start:
                bare = start.write(pen.cursor.data[len(start.cursor.data) : -1], 0)
                if bare is not None and hole.accepts(bare.cursor.data, pen.cursor.tokens):
                    self._pen = replace(pen, cursor=replace(pen.cursor, data=bare.cursor.data))
            return True
        can_ban = self._model._takes_bias() and len(self._banned) < self._model.max_bias
        if token is not None and self._continues and can_ban:
            self._is_warm |= token in self._banned
            self._banned.append(token)
        else:
            self._is_warm = True
        return fault

    def _pieces(self, text: str, count: int) -> list[tuple[bytes, int, int | None]]:
        """`text` in whole characters, each piece with its share of `count` and its first token."""
        pieces: list[tuple[bytes, int | None]] = [(char.encode(), None) for char in text]
        if (vocab := self._model.vocab) is not None:
            try:
                tokens = vocab.encode(text)
            except VocabularyError:
                tokens = []
            pieces = [] if tokens else pieces
            for token in tokens:
                piece = vocab.token_bytes(token)
                if pieces and piece[0] & 0xC0 == 0x80:
                    pieces[-1] = pieces[-1][0] + piece, pieces[-1][1]
                else:
                    pieces.append((piece, token))
        total, count = len(pieces), max(count, 1)
        return [
            (piece, (at + 1) * count // total - at * count // total, token)
            for at, (piece, token) in enumerate(pieces)
        ]

    def _bias(self, is_whole: bool) -> Bias:
        model, limit = self._model, self._model.max_bias
        if model.vocab is None or not model._takes_bias() or self._schema is not None:
            return {}
        if is_whole:
            return overall_bias(self._pen, limit)
        banned = dict.fromkeys(self._banned, BAN)
        bias = next_bias(self._pen, limit)
        return bias | banned if len(bias | banned) <= limit else banned

    def _server_stops(self) -> Sequence[str]:
        """The stops, if the server may apply them: it must not stop where we would go on."""
        hole = self._hole
        if hole.shape.languages != (anything(),) or hole.tests or hole.least:
            return ()
        stops = [s.options[0] for s, kept in hole.shape.stops if isinstance(s, Choice) and not kept]
        is_plain = len(stops) == len(hole.shape.stops) <= _MOST_STOPS
        return stops if is_plain and not self._pen.cursor.attempts else ()


def _schema_of(hole: Hole) -> dict[str, Any] | None:
    for language in hole.shape.languages:
        if isinstance(language, JsonSchema):
            schema = json.loads(language._text)
            return schema if isinstance(schema, dict) else {}
    return None


def generate(
    model: OpenAIModel, prompt: TextPrompt, constraint: Constraint, settings: Settings
) -> Generation[Any]:
    hole = make_hole(constraint, end="eos")
    filler = Filler(model, prompt, hole, settings.max_tokens, settings.sampling, settings.seed)
    filling = filler.run()
    if filling.cause is not None:
        raise NoValidOutput(f"{model.revision[:200]} gave no valid text: {filling.cause}")
    usage = filling.usage
    usage = replace(usage, discarded_tokens=max(usage.generated_tokens - filling.tokens, 0))
    finish: Any = "closed_by_budget" if filling.is_cut else "complete"
    return Generation(constraint.parse(filling.text), filling.text, finish, usage, ())
