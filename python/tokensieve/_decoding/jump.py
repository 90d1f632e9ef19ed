"""Jump-forward: the tokens for text that a constraint forces."""

import codecs
from collections.abc import Sequence
from itertools import accumulate, islice

from .._errors import VocabularyError
from .._masking.bits import allows_any
from .._models import Seq
from .._native import Matcher
from .._vocabulary import Vocabulary

# How many of the last output tokens can bear on how a tokenizer splits what follows them.
_CONTEXT_TOKENS = 4


def jump(
    matcher: Matcher, vocab: Vocabulary, seq: Seq, written: int
) -> tuple[list[int], int | None]:
    """The tokens that are sure to follow `seq`, whose last `written` tokens are the output.

    They stop before any token that a longer one could replace or cut into, since the tokenizer's
    choice there depends on text that is yet to come. That token, the likely next one, is the second
    result.
    """
    forced = matcher.forced_bytes()
    if not forced:
        return [], None
    recent = [*islice(reversed(seq), min(_CONTEXT_TOKENS, written))][::-1]
    tokens = _in_context(forced, vocab, recent)
    if not tokens or matcher.validate(tokens) < len(tokens):
        tokens = matcher.forced_tokens()
    settled = _settled_bytes(matcher, vocab, forced)
    sure = sum(end <= settled for end in accumulate(len(vocab.token_bytes(t)) for t in tokens))
    return tokens[:sure], tokens[sure] if sure < len(tokens) else None


def _in_context(forced: bytes, vocab: Vocabulary, recent: Sequence[int]) -> list[int]:
    """The tokenizer's tokens for the whole characters of `forced`, as it splits them in place."""
    before = b"".join(map(vocab.token_bytes, filter(vocab.is_text, recent)))
    for context in dict.fromkeys([before.lstrip(bytes(range(0x80, 0xC0))), b""]):
        try:
            tokens = vocab.encode(codecs.utf_8_decode(context + forced)[0])
        except (UnicodeDecodeError, VocabularyError):
            continue
        starts = [0, *accumulate(len(vocab.token_bytes(token)) for token in tokens)]
        if len(context) in starts:
            return tokens[starts.index(len(context)) :]
    return []


def _settled_bytes(matcher: Matcher, vocab: Vocabulary, forced: bytes) -> int:
    """The first offset in `forced` at which an allowed token reaches beyond it."""
    spellings, mask = vocab._spellings, vocab.new_mask()
    for offset in range(max(0, len(forced) - spellings.longest + 1), len(forced)):
        if len(longer := spellings.extending(forced[offset:])):
            there = matcher.fork()
            if there.advance_text(forced[:offset]):
                there.fill_mask(mask)
                if allows_any(mask[0], longer):
                    return offset
    return len(forced)
