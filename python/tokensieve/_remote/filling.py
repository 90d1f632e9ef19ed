"""Filling one hole through a server: ask, keep what is valid, and ask again within a budget."""

import codecs
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

from .._constraints import Choice, JsonSchema
from .._constraints.formats import without_formats
from .._decoding.output import Output
from .._decoding.rules import Rules
from .._display import brief
from .._errors import CapabilityError, VocabularyError
from .._holes import Hole
from .._models import Sampling, Seq, Usage
from .._vocabulary import byte_vocabulary
from .bias import BAN, FAVOUR, Bias, next_bias, overall_bias
from .cutting import splits_word
from .reply import Completion
from .request import TextPrompt
from .respelling import spellings
from .server import Server

# How many tokens to ask for at first and at most, where a reply can be continued.
_FIRST_CHUNK, _LARGEST_CHUNK = 16, 256
_MOST_STOPS = 4
_MOST_REFUSALS = 2
# Asking again greedily would give the same reply.
_RETRY_TEMPERATURE = 0.8


class Filler:
    """One hole in progress. Its text has always passed the hole's constraints."""

    def __init__(
        self,
        model: Server,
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
        rules = Rules(hole, model.vocab or byte_vocabulary())
        self._start = self.output = Output.start(rules, Seq())
        self._schema = _schema_of(hole) if model.json_schema else None
        self.usage = Usage()
        self._failures, self._is_warm = 0, is_again
        self._banned: list[int] = []
        self._refusals = 0
        """How many replies in a row were refused where the text now ends."""
        self._chunk = _FIRST_CHUNK
        self._continues = model.continues(prompt)

    def run(self) -> str | None:
        """Finishes `output`, or else says why there is no valid text."""
        while True:
            if self._continues and self._schema is None:
                self._write_forced()
            output = self.output
            outcome: bool | str
            if output.finish or (output.can_end and not output.mask().any()):
                outcome = True
            elif output.length < self._budget:
                outcome = self._request()
            elif not output.can_end:
                outcome = f"the text was not complete at its limit of {self._budget} tokens"
                self.output, self._is_warm = self._start, True
            else:
                outcome = True
                if self._budget != self._hole.most:
                    self.output = replace(output.closed(0), finish="closed_by_budget")
            if outcome is True:
                self.output = self.output if self.output.finish else self.output.closed(0)
                return None
            if outcome is not False:
                if self._failures == self._model.retries or not self._budget:
                    return f"{outcome}, after {self._failures} retries"
                self._failures += 1
                self.usage += Usage(retries=1)

    def _write_forced(self) -> None:
        """Writes a text that is forced up to the end of the hole, which needs no request."""
        for matcher in () if self.output.finish else self.output.inside[:1]:
            forced = codecs.utf_8_decode(matcher.forced_bytes())[0]
            after = self.output.write(forced.encode(), 0) if forced else None
            if after is not None and (after.finish or after.can_end):
                self.output = after

    def _request(self) -> bool | str:
        """Asks once. Gives whether the hole is finished, or else what was wrong with the reply."""
        output, is_whole = self.output, not self._continues or self._schema is not None
        bias = self._bias(is_whole)
        room = self._budget - output.length
        is_one_token = not is_whole and (bool(self._banned) or FAVOUR in bias.values())
        length = 1 if is_one_token else room if is_whole else min(room, self._chunk)
        reply = self._ask(
            self._prompt,
            length,
            self._server_stops(),
            bias,
            written=output.text,
            temperature=self._sampling.temperature,
            warmth=_RETRY_TEMPERATURE if self._is_warm else 0.0,
            top_p=self._sampling.top_p,
            seed=None if self._seed is None else self._seed + self.usage.requests,
            schema=self._schema,
        )
        self.usage += reply.usage
        self._chunk = min(2 * self._chunk, _LARGEST_CHUNK)
        if self._continues and not reply.continues:
            # The server turned out to take only chats, so a part of an answer leads nowhere.
            self._continues, is_whole = False, True
            if output.data or bias or (reply.is_cut and length < room):
                self.output, self._banned, self._refusals = self._start, [], 0
                return False

        outcome = self._read(reply, is_whole)
        if isinstance(outcome, str) and (is_whole or not self._continues):
            # A server whose schema support failed gets on better by keeping valid prefixes.
            self._is_warm = True
            if self._continues and not reply.is_cut:
                self._schema, self._is_warm = None, False
            else:
                self.output = self._start
        return outcome

    def _read(self, reply: Completion, is_whole: bool) -> bool | str:
        """Moves the output over the valid part of `reply`."""
        text = reply.text
        if (schema := _schema_of(self._hole)) is not None and not self.output.data:
            texts = (text, *spellings(text, schema))
            text = next((t for t in texts if self._hole.accepts(t.encode(), reply.tokens)), text)
        # Servers and chat models pad an answer, and that is no part of it.
        if is_whole and not self._start.write(text[:1].encode()):
            text = text.lstrip()
        # A cut can fall inside a character.
        text = text.removesuffix("\ufffd") if reply.is_cut else text
        pieces = self._pieces(text, reply.tokens)
        start = self.output
        # The model may have spent the room for reasoning on its text instead.
        is_too_long = start.length + reply.tokens > self._budget
        for at, (piece, tokens, token) in enumerate(pieces):
            output = self.output
            if is_too_long and output.length + max(tokens, 1) > self._budget:
                self.output = replace(output, length=self._budget)
                return False
            if (after := output.write(piece, tokens)) is None:
                rest = b"".join(each[0] for each in pieces[at:]).decode(errors="replace")
                return self._refuse(start, piece, token, text, rest)
            self.output, self._banned, self._refusals = after, [], 0
            if after.finish:
                return True

        if self.output.can_end and not reply.is_cut:
            return True
        if reply.is_cut and text and (not is_whole or self.output.length >= self._budget):
            self._is_warm = False
            return False
        self._is_warm = True
        return f"the reply {brief(reply.text)} {'was cut off' if reply.is_cut else 'ended early'}"

    def _refuse(
        self, start: Output, piece: bytes, token: int | None, text: str, rest: str
    ) -> bool | str:
        """Deals with the first `piece` of a reply that the hole refuses, which begins `rest`."""
        output, hole, is_soft = self.output, self._hole, self._hole.end == "soft"
        fault = f"the reply {brief(text)} broke the constraint after {brief(output.text)}"
        is_moving_on = is_soft and output.moves_on(piece)
        # A model that will not end a valid text, and has no valid way to go on, is done with it.
        self._refusals += self._continues
        is_done = is_moving_on or self._refusals > _MOST_REFUSALS
        if output.can_end and (is_done or not output.mask().any()):
            if splits_word(hole, output.text, rest, is_soft and self._continues):
                self.output, self._banned, self._refusals, self._is_warm = self._start, [], 0, True
                return fault
            # Read by characters, the space that a tokenizer gives to the next word came first.
            if token is None and output.data.endswith(b" ") and output is not start:
                bare = start.write(output.data[len(start.data) : -1], 0)
                if bare is not None and hole.accepts(bare.data, output.length):
                    self.output = replace(output, data=bare.data)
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
                # The server writes what the vocabulary cannot, so the text is judged as bytes.
                empty = Output.start(replace(self.output.rules, is_bytewise=True), Seq())
                self.output = empty.write(self.output.data, self.output.length) or empty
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
            return overall_bias(self.output, limit)
        banned = dict.fromkeys(self._banned, BAN)
        bias = next_bias(self.output, limit)
        return bias | banned if len(bias | banned) <= limit else banned

    def _server_stops(self) -> Sequence[str]:
        """The stops, if the server may apply them: it must not stop where we would go on."""
        hole = self._hole
        if not hole.is_free or hole.tests or hole.least:
            return ()
        stops = [s.options[0] for s, kept in hole.stops if isinstance(s, Choice) and not kept]
        is_plain = len(stops) == len(hole.stops) <= _MOST_STOPS
        return stops if is_plain and not self.output.partial_stops else ()


def _schema_of(hole: Hole) -> dict[str, Any] | None:
    for language in hole.languages:
        if isinstance(language, JsonSchema):
            schema = without_formats(language._text, language._formats)
            return schema if isinstance(schema, dict) else {}
    return None
