"""Masks as `logit_bias`. A mask that does not fit is not sent at all."""

from functools import lru_cache

from .._decoding.masks import Mask, mask_of, tokens_of
from .._decoding.output import Output
from .._vocabulary import Vocabulary

Bias = dict[int, int]

BAN, FAVOUR = -100, 100
_MOST_TEXTS = 512


def next_bias(output: Output, limit: int) -> Bias:
    """Favours all the tokens that may come next, or bans all the others, if either fits."""
    vocab, ending = output.rules.vocab, output.ending()
    text, whole = _text_tokens(vocab)
    allowed = output.mask() & text
    may_move_on = ending is not None and output.rules.hole.end == "soft"
    # A reply of one token could not carry part of a character.
    can_favour = not may_move_on and not (allowed & ~whole).any()
    if can_favour and 0 < len(bias := _favouring(allowed, ending is not None, vocab)) <= limit:
        return bias
    # The tokens that end a soft hole are as welcome as those that continue it.
    allowed |= 0 if ending is None else ending
    # A reply's text is whole characters, so banning their fragments would gain nothing.
    banned = tokens_of(whole & ~allowed, vocab).tolist()
    banned += vocab.eos_token_ids if ending is None else []
    return dict.fromkeys(banned, BAN) if len(banned) <= limit else {}


def overall_bias(output: Output, limit: int) -> Bias:
    """Favours every token that any text of the hole has, if they fit and the texts are few."""
    vocab = output.rules.vocab
    used, outputs, seen = mask_of([], vocab), [output], {b""}
    for each in outputs:
        used |= (allowed := each.mask() & _text_tokens(vocab)[0])
        if (
            len(tokens_of(used, vocab)) + len(vocab.eos_token_ids) > limit
            or len(seen) > _MOST_TEXTS
        ):
            return {}
        for piece in map(vocab.token_bytes, tokens_of(allowed, vocab).tolist()):
            if (data := each.data + piece) not in seen:
                seen.add(data)
                if (after := each.write(piece)) and not after.finish:
                    outputs.append(after)
    return _favouring(used, True, vocab)


def _favouring(tokens: Mask, can_end: bool, vocab: Vocabulary) -> Bias:
    ends = vocab.eos_token_ids if can_end and tokens.any() else ()
    return dict.fromkeys([*tokens_of(tokens, vocab).tolist(), *ends], FAVOUR)


@lru_cache(maxsize=8)
def _text_tokens(vocab: Vocabulary) -> tuple[Mask, Mask]:
    """The text tokens, and those of them that are whole characters."""
    pieces = {
        token: vocab.token_bytes(token) for token in range(vocab.size) if vocab.is_text(token)
    }
    whole = [
        token for token, text in pieces.items() if text.decode(errors="ignore").encode() == text
    ]
    return mask_of(list(pieces), vocab), mask_of(whole, vocab)
