"""Speculation: the outputs that a pass reads ahead, in case the model's choices lead to them.

A draft changes no choice. The model's token is drawn after each output as it would be anyway, and
if that leads to an output that was read too, the next token is already there.
"""

import heapq
import json
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import count, islice

from .._caches import constraint_cache
from .._constraints import Constraint, JsonSchema
from .._errors import Error
from .._models import Driver, Seq
from .._models.driver import MOST_AHEAD
from .guesses import Experience, Guess, Guesser
from .output import Output
from .punctuation import Place

# A right token saves only about this share of a pass, since the next pass would have drafted too.
_SAVED_SHARE = 0.5
# Drafting takes about this share of a token's time, so a smaller saving is none.
_OVERHEAD = 0.25
_LEAST_CHANCE = 0.12

After = Callable[[Output, int], Output]
"""The output at the model's next choice after a token."""


@dataclass(slots=True)
class _Node:
    output: Output
    place: Place
    guesses: list[Guess]
    chance: float
    """That the model's choices lead here."""
    tokens: int
    """How many it adds to a pass."""


class Drafter:
    """Drafts for the outputs that follow one prompt."""

    def __init__(
        self, driver: Driver, constraint: Constraint, experience: Experience, insists: bool
    ) -> None:
        """If it `insists`, it drafts even for a model that is not known to share any work."""
        self._driver, self._experience, self._insists = driver, experience, insists
        self._constraint = constraint
        self._guesser: Guesser
        self._start: int | None = None
        """The length of what the output follows, which reasoning adds to."""
        self._nodes: list[_Node] = []
        """Those of the last draft, the root first."""

    def draft(self, root: Output, after: After, rows: int) -> list[Output]:
        """The descendants of `root` that pay for their place in a pass over `rows` such roots."""
        cost = self._driver.cost
        # What one more token adds to a pass, and what a right one saves its row.
        each = (cost(3 * MOST_AHEAD) - cost(MOST_AHEAD)) / (2 * MOST_AHEAD)
        saved = _SAVED_SHARE * (cost(1) - each) / rows
        if saved < _OVERHEAD * each or root.healed:
            return []
        if (shape := self._driver.reads_ahead(root.seq, self._insists)) is None:
            return []
        self._nodes = [self._node(root, self._learn(root), 1.0, 1)]
        # A node that does not quite pay may still fit where a pass's cost is flat.
        least = max(_LEAST_CHANCE, 0.7 * each / (saved + each))
        best, kept, worth, tokens = 0.0, 1, cost(rows) / rows, 1
        room = self._driver.room(root.seq)
        most = MOST_AHEAD if room is None else min(room, MOST_AHEAD)
        for node in self._likeliest(after, least, shape == "tree"):
            if (tokens := tokens + node.tokens) > most:
                break
            worth += node.chance * (saved + each * node.tokens)
            if (gain := worth - cost(rows * tokens) / rows) > best:
                best, kept = gain, len(self._nodes)
        return [node.output for node in self._nodes[1:kept]]

    def finish(self, output: Output) -> None:
        """Leaves a finished output for the later rows to draft from."""
        if self._nodes:
            self._learn(output)
            self._experience.texts.append(output.data)

    def _likeliest(self, after: After, least: float, branches: bool) -> Iterator[_Node]:
        """Grows the tree, by the likeliest node each time."""
        frontier: list[tuple[float, int, _Node, int]] = []
        order, node = count(), self._nodes[0]
        while True:
            guesses = sorted(node.guesses, key=lambda guess: -guess.chance)
            for token, _, chance in guesses if branches else guesses[:1]:
                if node.chance * chance >= least:
                    heapq.heappush(frontier, (-node.chance * chance, next(order), node, token))
            child = None
            while frontier and child is None:
                chance, _, parent, token = heapq.heappop(frontier)
                child = self._child(parent, token, -chance, after)
            if child is None:
                return
            self._nodes.append(node := child)
            yield node

    def _child(self, parent: _Node, token: int, chance: float, after: After) -> _Node | None:
        try:
            output = after(parent.output, token)
        except Error:
            return None
        if output.finish:
            return None
        place, added = parent.place, output.length - parent.output.length
        for each in [*islice(reversed(output.seq), added)][::-1]:
            place = place.after(self._driver.vocab.token_bytes(each))
        return self._node(output, place, chance, added)

    def _node(self, output: Output, place: Place, chance: float, tokens: int) -> _Node:
        try:
            if output.filled is None:
                output.filled = output.allowed()
            guesses = self._guesser.guesses(output, place, output.filled)
        except Error:
            guesses = []
        return _Node(output, place, guesses, chance, tokens)

    def _learn(self, output: Output) -> Place:
        """Notes what has been written since the last draft, and gives the place of `output`."""
        if (start := len(output.seq) - output.length) != self._start:
            self._start, self._nodes, keys = start, [], _keys_of(self._constraint)
            prompt = output.seq.prefix(max(start, 0))
            self._guesser = Guesser(self._driver.vocab, prompt, keys, self._experience)
        known: dict[Seq | None, _Node] = {node.output.seq: node for node in self._nodes}
        place, seqs = Place(), []
        for seq in islice(output.seq._lineage(), output.length):
            if self._nodes and seq is self._nodes[0].output.seq:
                place = self._nodes[0].place
                break
            seqs.append(seq)
        for seq in reversed(seqs):
            piece = self._driver.vocab.token_bytes(seq._token)
            if node := known.get(seq.parent):
                self._experience.note(node.guesses, seq._token)
            if place.brackets or piece[:1] in b"{[":
                self._experience.habits.note(place, seq._token, piece)
            place = place.after(piece)
        return place


@constraint_cache(128)
def _keys_of(constraint: Constraint) -> list[bytes]:
    """The names of a schema's properties, in order."""
    keys: list[str] = []
    pending: list[object] = []
    # The engine reads deeper schemas, and longer numbers, than Python does.
    with suppress(RecursionError, ValueError):
        pending += [json.loads(constraint._text)] if isinstance(constraint, JsonSchema) else []
    while pending:
        if isinstance(part := pending.pop(), dict):
            keys += names if isinstance(names := part.get("properties"), dict) else ()
            pending += reversed(part.values())
        elif isinstance(part, list):
            pending += reversed(part)
    return [key.encode(errors="replace") for key in dict.fromkeys(keys)]
