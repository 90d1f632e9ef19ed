"""Guessing an output's next token without the model, and how likely each guess is.

Every guess has a kind, which says where it came from. A kind's chance starts at a prior, and
follows how its guesses fare, whether or not they were drafted.
"""

import re
from collections import deque
from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import chain, islice, takewhile
from typing import NamedTuple

import numpy as np

from .._errors import VocabularyError
from .._models import Seq
from .._vocabulary import Vocabulary
from .masks import Mask, tokens_of
from .output import Output
from .punctuation import Habits, Place, usual_habits

# The chance that a guess is right, given that those before it are wrong.
# "next" marks a further guess from the same source.
_PRIORS = {
    # Punctuation, as the output has had it or as it usually is.
    **{"own mark": 0.98, "usual mark": 0.93, "usual mark, next": 0.6},
    **{"forced, own mark": 0.99, "forced, usual mark": 0.87, "forced": 0.8},
    **{"end": 0.87, "end, next": 0.7, "early end": 0.5, "end of other text": 0.42},
    # The constraint's own choices.
    **{"key": 0.95, "named branch": 0.6, "branch": 0.5, "branch, next": 0.7},
    # A value that is being copied, by how the prompt goes on.
    **{"rest of a word": 0.92, "rest of a word, next": 0.5, "joined word": 0.88, "capital": 0.92},
    **{"lower case": 0.7, "lower case after a name": 0.2, "title": 0.42, "stop": 0.22},
    # The start of a value.
    **{"name": 0.35, "name, next": 0.24, "number": 0.75},
    # Any other text, by how much of it has occurred before.
    **{"8 bytes of JSON": 0.7, "16 bytes of JSON": 0.7, "32 bytes of JSON": 0.85},
    **{"8 bytes of text": 0.35, "16 bytes of text": 0.6, "32 bytes of text": 0.8},
}
_OTHER_PRIOR = 0.3
# How many outcomes a prior counts for, and the weight that an outcome keeps with each new one.
_PRIOR_WEIGHT, _MEMORY = 4, 0.97

_MOST_GUESSES = 4
_MOST_OUTPUTS = 8
_MOST_MATCHES = 8
# Bytes to look back over for a match, and ahead for a token.
_SUFFIXES, _AHEAD = (8, 16, 32), 24
# Only so many of the last bytes of a prompt, or of an output, are searched.
_RECENT = 1 << 16
# A mask that touches no more words than this is searched for its branches.
_NARROW = 32

_NAME = re.compile(rb"(?<![\w.-])(?<![.!?] )(?<!\n)[A-Z]\w+")
_NUMBER = re.compile(rb"(?<![\w.:-])\d+(?:\.\d+)?")
# The kinds of copy at which a value may well end instead.
_ENDINGS = ("stop", "lower case after a name", "lower case", "title")
_WORD = re.compile(rb"\w+")
_FIRST_STRING = re.compile(rb': ?"([^"]{4,})"')


class Guess(NamedTuple):
    token: int
    kind: str
    chance: float


class Experience:
    """What the outputs of one call have shown so far."""

    def __init__(self) -> None:
        self.habits = Habits()
        self.texts = deque[bytes](maxlen=_MOST_OUTPUTS)
        self._scores: dict[str, tuple[float, float]] = {}

    def chance(self, kind: str) -> float:
        hits, tries = self._scores.get(kind, (0, 0))
        prior = _PRIORS.get(kind, _OTHER_PRIOR)
        return (hits + prior * _PRIOR_WEIGHT) / (tries + _PRIOR_WEIGHT)

    def note(self, guesses: Iterable[Guess], token: int) -> None:
        """The model has chosen `token` where there were `guesses`."""
        for guess in guesses:
            hits, tries = self._scores.get(guess.kind, (0, 0))
            self._scores[guess.kind] = hits * _MEMORY + (guess.token == token), tries * _MEMORY + 1
            if guess.token == token:
                break


class Guesser:
    """The guesses for what follows one prompt. `keys` are those of its schema, in order."""

    def __init__(
        self, vocab: Vocabulary, prompt: Seq, keys: list[bytes], experience: Experience
    ) -> None:
        self._vocab, self._seq, self._keys, self._experience = vocab, prompt, keys, experience
        self._earlier = b"\0".join(experience.texts)

    @cached_property
    def _prompt(self) -> bytes:
        vocab = self._vocab
        known = [t for t in islice(reversed(self._seq), _RECENT) if t < vocab.size][::-1]
        pieces = (vocab.token_bytes(t) if vocab.is_text(t) else b"\n" for t in known)
        return b"".join(pieces)[-_RECENT:]

    @cached_property
    def _folded(self) -> bytes:
        return self._prompt.lower()

    def guesses(self, output: Output, place: Place, mask: Mask) -> list[Guess]:
        """Tokens that `mask` allows after `output`, which ends at `place`."""
        found: dict[int, Guess] = {}
        sources, left = set[str](), 1.0
        for token, source in self._candidates(output, place, mask):
            if token is not None and token not in found and _allows(mask, token):
                kind = f"{source}, next" if source in sources else source
                found[token] = Guess(token, kind, left * self._experience.chance(kind))
                sources.add(source)
                left -= found[token].chance
                if len(found) == _MOST_GUESSES or left < 0.05:
                    break
        return list(found.values())

    def _candidates(
        self, output: Output, place: Place, mask: Mask
    ) -> Iterator[tuple[int | None, str]]:
        forced = (output.inside or output.beyond)[0].forced_bytes()
        marks = self._marks(place, mask) if place.brackets or forced else iter(())
        if forced:
            if not forced[:1].isalnum():
                yield from ((token, f"forced, {kind}") for token, kind in marks)
            sure, likely = ([], output.likely) if output.likely else output.jump()
            yield sure[0] if sure else likely, "forced"
            return
        if place.is_key and place.is_quoted:
            yield from ((self._first(text), "key") for text in self._next_keys(place))
        yield from ((self._first(text), kind) for text, kind in self._branches(output, mask))
        joint = None
        for text, kind in self._copies(output, place):
            joint = joint or kind
            yield self._first(text), kind
        if place.value:
            kind = "end" if joint in _ENDINGS else "early end" if joint else "end of other text"
            yield from ((token, kind) for token, _ in marks)
            return
        if not place.is_quoted:
            yield from marks
        if place.brackets and not place.is_key:
            yield from ((self._first(text), kind) for text, kind in self._values(output, place))

    def _first(self, text: bytes) -> int | None:
        """The token that the tokenizer begins `text` with."""
        try:
            return next(iter(self._vocab.encode(text[:_AHEAD].decode(errors="ignore"))), None)
        except VocabularyError:
            return None

    def _marks(self, place: Place, mask: Mask) -> Iterator[tuple[int, str]]:
        """The punctuation that has come in such a place, or that usually does."""
        vocab, own = self._vocab, self._experience.habits
        for context in place.contexts:
            known = own.after(context)
            tokens = known + usual_habits(vocab, place.layout).after(context)
            pieces = {token: vocab.token_bytes(token) for token in tokens if _allows(mask, token)}
            # A space may come before any value, but a tokenizer joins it to a quote.
            fuller = [piece.rstrip() for piece in pieces.values()]
            for token, piece in pieces.items():
                if not any(each.startswith(piece) and each != piece for each in fuller):
                    yield token, "own mark" if token in known else "usual mark"
            if pieces:
                return

    def _next_keys(self, place: Place) -> Iterator[bytes]:
        """The rest of the keys that follow the latest."""
        at = self._keys.index(place.key) + 1 if place.key in self._keys else 0
        keys = (key for key in chain(self._keys[at:], self._keys[:at]) if key != place.value)
        rests = (key[len(place.value) :] + b'"' for key in keys if key.startswith(place.value))
        return islice(rests, _MOST_MATCHES)

    def _branches(self, output: Output, mask: Mask) -> Iterator[tuple[bytes, str]]:
        """Each of the few ways to go on, as far as it is forced. Those that the prompt has lead."""
        if np.count_nonzero(mask) > _NARROW or (matcher := output.sole_matcher) is None:
            return
        vocab, texts = self._vocab, []
        tokens = filter(vocab.is_text, tokens_of(mask, vocab).tolist())
        for start in sorted({vocab.token_bytes(token)[:1] for token in tokens} - {b"\\"}):
            if (there := matcher.fork()).advance_text(start):
                texts.append(start + there.forced_bytes())
        counts = {t: self._folded.count(w.lower()) for t in texts if len(w := _word(t)) > 1}
        # A prompt may list them all.
        fewest = min(counts.values()) if len(counts) > 1 else 0
        yield from ((text, "named branch") for text, count in counts.items() if count > fewest)
        if len(texts) <= _MOST_GUESSES:
            yield from ((text, "branch") for text in texts if text[:1].isalnum())

    def _copies(self, output: Output, place: Place) -> Iterator[tuple[bytes, str]]:
        """What comes after the value so far in the prompt, or else after the text's last bytes."""
        prompt, data = self._prompt, output.data
        value = place.value if place.brackets or place.is_quoted else data[:65]
        if value and len(value) <= 64 and (ends := self._ends_of(value)):
            before = data[-_RECENT : -len(value)]

            # A word is seldom copied twice, or into another case.
            def rank(end: int) -> tuple[bool, bool]:
                return value + _word(prompt, end) in before, not prompt.endswith(value, 0, end)

            for end in sorted(ends, key=rank)[:2]:
                text = prompt[end : end + _AHEAD]
                if value.istitle() and not prompt.endswith(value, 0, end) and text[:1] == b" ":
                    yield text.title(), "title"
                yield text, _joint(value, text)
            return
        if place.brackets and not place.value:
            return
        texts, found = (prompt, data[-_RECENT:-1], self._earlier), None
        for length in takewhile(len(data).__ge__, _SUFFIXES):
            last = ((text, text.rfind(data[-length:]) + length) for text in texts)
            if (longer := next((each for each in last if each[1] >= length), None)) is None:
                break
            found = longer[0][longer[1] : longer[1] + _AHEAD], length
        if found:
            yield found[0], f"{found[1]} bytes of {'JSON' if place.brackets else 'text'}"

    def _ends_of(self, value: bytes) -> list[int]:
        """Where `value` ends in the prompt, if it begins a word there; the latest first."""
        folded, sought, ends = self._folded, value.lower(), []
        at = len(folded)
        for _ in range(8 * _MOST_MATCHES):
            if (at := folded.rfind(sought, 0, at + len(sought) - 1)) < 0:
                break
            if not folded[at - 1 : at].isalnum():
                ends.append(at + len(sought))
        return ends[:_MOST_MATCHES]

    def _values(self, output: Output, place: Place) -> Iterator[tuple[bytes, str]]:
        """The first names or numbers that the output lacks, from the line that it began with."""
        first = _FIRST_STRING.search(output.data, 0, 256)
        if first and (at := self._folded.rfind(first[1].lower())) >= 0:
            pattern, kind = (_NAME, "name") if place.is_quoted else (_NUMBER, "number")
            matches = pattern.finditer(self._prompt, self._prompt.rfind(b"\n", 0, at) + 1)
            words = (each[0] for each in islice(matches, 8 * _MOST_MATCHES))
            yield from islice(((word, kind) for word in words if word not in output.data), 2)


def _allows(mask: Mask, token: int) -> bool:
    return bool(mask.item(token >> 5) >> (token & 31) & 1)


def _word(text: bytes, start: int = 0) -> bytes:
    return found[0] if (found := _WORD.match(text, start)) else b""


def _joint(value: bytes, text: bytes) -> str:
    """The kind of a copy, by how `text` joins `value`. Values tend to end where a name does."""
    if text[:1].isalnum() or text[:1] >= b"\x80":
        return "rest of a word"
    if text[:1] != b" ":
        return "joined word" if text[1:2].isalnum() and text[:1] != b"\n" else "stop"
    if not text[1:2].islower():
        return "capital"
    return "lower case" if value.rpartition(b" ")[2].islower() else "lower case after a name"
