"""Special tokens in structural tags, read as the servers' default engine reads them.

The tags that servers write for tool calls take a special token for the text of its name: in free
text (`<|python_tag|>` before a call), in patterns and in excluded strings. So they are compiled for
a vocabulary in which those tokens, the markers, are text.
"""

import numpy as np
from numpy.typing import NDArray

from .._masking.bits import allow_only
from .._native import Matcher
from .._native import Vocabulary as NativeVocabulary
from .._vocabulary import Vocabulary


class MarkedVocabulary(Vocabulary):
    """A vocabulary whose named special tokens, but for the end tokens, are text."""

    markers: frozenset[int]
    marker_mask: NDArray[np.int32]

    @classmethod
    def of(cls, vocab: NativeVocabulary) -> "MarkedVocabulary":
        tokens = list(map(vocab.token_bytes, range(vocab.size)))
        special = {token for token in range(vocab.size) if not vocab.is_text(token)}
        markers = {token for token in special if tokens[token]} - {*vocab.eos_token_ids}
        marked = cls(tokens, vocab.eos_token_ids, special - markers)
        marked.markers, marked.marker_mask = frozenset(markers), marked.new_mask()[0]
        allow_only(marked.marker_mask, markers)
        return marked


def is_in_a_string(matcher: Matcher) -> bool:
    """Whether any character may follow but a control character, as in a JSON string.

    A marker would only happen to fit there, and would cut the call short for the server's parser.
    """
    return matcher.fork().advance_text("\ue000") and not matcher.fork().advance_text("\0")
