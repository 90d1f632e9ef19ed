"""What the model thought of a token that was drawn under a mask.

A JSON value begins or ends in the same way whichever quote or separator spells that, so those
tokens are also summed by their kind.
"""

from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._vocabulary import Vocabulary
from .protocol import Floats

OTHER, QUOTE, BREAK = range(3)
"""The kinds of token. A break is a separator, a closing bracket, white space or an end token."""

_QUOTES = (b'"', b' "')
_BREAKS = (b",", b"}", b"]", b"\n", b"\r", b"\t", b"  ", b" ,", b" }", b" ]", b" \n")


class Odds(NamedTuple):
    """Probabilities at temperature 1. Each triple is of the token, all quotes and all breaks."""

    free: list[float]
    allowed: list[float]
    """Among the tokens that the mask allows."""
    removed: float
    wanted: int
    """The likeliest of the tokens that it removed."""


@dataclass(slots=True)
class Draw:
    """A token, whose `figures` are there once the driver has settled."""

    token: int
    figures: list[float]
    """The fields of `Odds`, in one row."""

    @property
    def odds(self) -> Odds:
        figures = self.figures
        return Odds(figures[:3], figures[3:6], figures[6], int(figures[7]))

    def excuse(self) -> None:
        """What the mask removed here is no reason for doubt. The driver must have settled."""
        self.figures[6] = 0.0


@lru_cache(maxsize=8)
def kinds_of(vocab: Vocabulary) -> NDArray[np.int8]:
    """The kind of each token."""
    kinds, spellings = np.full(vocab.size, OTHER, np.int8), vocab._spellings
    for kind, starts in ((QUOTE, _QUOTES), (BREAK, (*_BREAKS, b" "))):
        for start in starts:
            kinds[[token for token, end in spellings.beginning(start) if end == len(start)]] = kind
            if start != b" ":
                kinds[spellings.extending(start)] = kind
    kinds[list(vocab.eos_token_ids)] = BREAK
    return kinds


@lru_cache(maxsize=8)
def kind_rows(vocab: Vocabulary) -> NDArray[np.float32]:
    """A row with ones for the quotes, and another for the breaks."""
    return np.asarray(kinds_of(vocab) == [[QUOTE], [BREAK]], np.float32)


def measured(free: Floats, masked: Floats, tokens: list[int], vocab: Vocabulary) -> list[Draw]:
    """The draws of `tokens`, from the scores before and after their masks. NaN counts as zero."""
    rows, figures = np.arange(len(tokens)), np.empty((len(tokens), 8))
    probs = np.fmax((free, masked), -np.inf)
    with np.errstate(invalid="ignore"):
        probs -= probs.max(2, keepdims=True)
        np.exp(probs, out=probs)
        probs /= probs.sum(2, keepdims=True)
    figures[:, [0, 3]] = probs[:, rows, tokens].T
    figures[:, 1:3], figures[:, 4:6] = probs @ kind_rows(vocab).T
    lost = probs[0] * np.isneginf(masked)
    figures[:, 6], figures[:, 7] = lost.sum(1), lost.argmax(1)
    return list(map(Draw, tokens, np.fmax(figures, 0).tolist()))
