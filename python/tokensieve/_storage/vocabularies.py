"""A vocabulary as data, and its fingerprint.

Unpickling gives a vocabulary that the process already has, if one is the same in every way. Then
its preparation is not repeated, and its matchers share batches and cached masks.
"""

import hashlib
import struct
import zlib
from collections import deque
from collections.abc import Callable
from functools import wraps
from itertools import accumulate, pairwise
from typing import Any, TypeVar
from weakref import WeakKeyDictionary

from .._subclasses import added_state
from .._vocabulary import LIVE, Vocabulary
from .._vocabulary.encoders import of_recipe
from .._vocabulary.tokens import Tokens

T = TypeVar("T")

_OUR_ATTRIBUTES = ("_encoder", "_identity", "drops_first_space")

# A worker that unpickles one task after another holds no vocabulary in between.
_RECENT: deque[Vocabulary] = deque(maxlen=4)


def _remembered(compute: Callable[[Vocabulary], T]) -> Callable[[Vocabulary], T]:
    known: WeakKeyDictionary[Vocabulary, T] = WeakKeyDictionary()

    @wraps(compute)
    def remembered(vocab: Vocabulary) -> T:
        return known[vocab] if vocab in known else known.setdefault(vocab, compute(vocab))

    return remembered


@_remembered
def fingerprint(vocab: Vocabulary) -> bytes:
    """The SHA-256 of all that masks depend on."""
    ends = sorted(vocab.eos_token_ids)
    header = struct.pack(f"<II{len(ends)}I", vocab.size, len(ends), *ends)
    return hashlib.sha256(header + _table(vocab, vocab.size)).digest()


def _table(vocab: Vocabulary, count: int) -> bytes:
    """For the first `count` ids: whether each is text, their lengths, and their bytes."""
    tokens = list(map(vocab.token_bytes, range(count)))
    lengths = struct.pack(f"<{count}I", *map(len, tokens))
    return b"".join([bytes(map(vocab.is_text, range(count))), lengths, *tokens])


@_remembered
def _packed(vocab: Vocabulary) -> bytes:
    return zlib.compress(_table(vocab, vocab._listed), 1)


def _encoder(vocab: Vocabulary) -> object:
    """A tokenizer's encoder as a packed recipe, or else the user's own function, or None."""
    table = getattr(vocab._encoder, "__self__", None)
    if not isinstance(table, Tokens):
        return vocab._encoder
    return table.encoder and table.encoder.recipe()


def attributes_of(vocab: Vocabulary) -> dict[str, Any]:
    """Those that a user added."""
    return {k: value for k, value in added_state(vocab).items() if k not in _OUR_ATTRIBUTES}


def fields_of(vocab: Vocabulary) -> dict[str, Any]:
    return {
        "identity": vocab._identity,
        "fingerprint": fingerprint(vocab),
        "size": vocab.size,
        "listed": vocab._listed,
        "table": _packed(vocab),
        "eos": vocab.eos_token_ids,
        "drops_first_space": vocab.drops_first_space,
        "encoder": _encoder(vocab),
        "subclass": None if type(vocab) is Vocabulary else type(vocab),
        "has_attributes": bool(attributes_of(vocab)),
    }


def from_fields(fields: dict[str, Any]) -> Vocabulary:
    vocab = _existing(fields)
    if vocab is None:
        made = _make(fields)
        # Another thread may have been quicker.
        vocab = _existing(fields) or made
        _RECENT.append(vocab)
    return vocab


def _existing(fields: dict[str, Any]) -> Vocabulary | None:
    """The very vocabulary that was pickled, or else the oldest that is like it."""
    alike = [
        vocab
        for reference in LIVE.valuerefs()
        if (vocab := reference()) is not None
        and type(vocab) is (fields["subclass"] or Vocabulary)
        and (vocab.size, vocab.eos_token_ids) == (fields["size"], fields["eos"])
        and vocab.drops_first_space == fields["drops_first_space"]
    ]
    for vocab in alike:
        if vocab._identity == fields["identity"]:
            return vocab
    for vocab in alike:
        # A user's attributes need not be comparable.
        if fields.get("has_attributes") or attributes_of(vocab):
            continue
        if fingerprint(vocab) == fields["fingerprint"] and _encoder(vocab) == fields["encoder"]:
            return vocab
    return None


def _make(fields: dict[str, Any]) -> Vocabulary:
    count, data, encoder = fields["listed"], zlib.decompress(fields["table"]), fields["encoder"]
    offsets = accumulate(struct.unpack_from(f"<{count}I", data, count), initial=5 * count)
    tokens = [data[start:end] for start, end in pairwise(offsets)]
    special = {token for token in range(count) if not data[token]}
    if isinstance(encoder, bytes):
        encoder = Tokens(tokens, special, (), False, of_recipe(encoder)).encode

    arguments = tokens, fields["eos"], special, fields["size"], encoder
    vocab = Vocabulary.__new__(fields["subclass"] or Vocabulary, *arguments)
    if fingerprint(vocab) != fields["fingerprint"]:
        raise ValueError("the tokens do not match their fingerprint")
    vocab.drops_first_space = fields["drops_first_space"]
    Vocabulary.__init__(vocab, *arguments)
    vocab._identity = fields["identity"]
    return vocab
