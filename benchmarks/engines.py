"""Each engine that `maskbench.py` times, through its cheapest public calls.

An engine is a function of a tiktoken encoding and a mask. It returns a function that compiles a
schema's text or raises `ValueError`, and gives two more: one fills the mask, and one takes a token.
"""

from functools import partial


def text_tokens(encoding):
    """Their bytes, by id. The special tokens come after them."""
    return list(map(encoding.decode_single_token_bytes, range(len(encoding.token_byte_values()))))


def end_token(encoding):
    return encoding.encode_single_token("<|end_of_text|>")


def tokensieve(encoding, mask):
    import tokensieve as ts

    tokens = [*text_tokens(encoding), b"", b""]
    vocab = ts.Vocabulary(tokens, eos_token_ids=[end_token(encoding)], size=encoding.n_vocab)

    def start(schema, max_tokens):
        try:
            matcher = ts.compile(ts.JsonSchema(schema), vocab).matcher(max_tokens)
        except ts.BudgetError as error:
            raise ValueError from error
        return partial(matcher.fill_mask, mask), matcher.advance

    return start


def llguidance(encoding, mask):
    from llguidance import LLMatcher
    from llguidance.tiktoken import lltokenizer_from_encoding

    vocab = lltokenizer_from_encoding(encoding, eos_token=end_token(encoding))
    address, size = mask.ctypes.data, mask.nbytes

    def start(schema, _):
        matcher = LLMatcher(vocab, f'{{"grammars": [{{"json_schema": {schema}}}]}}', log_level=0)
        if matcher.is_error():
            raise ValueError(matcher.get_error())
        return partial(matcher.unsafe_compute_mask_ptr, address, size), matcher.consume_token

    return start


def glrmask(encoding, mask, strategy):
    from glrmask import Grammar, MaskStrategy, Vocab

    vocab = Vocab.from_id_to_bytes(dict(enumerate(text_tokens(encoding))))
    strategy = getattr(MaskStrategy, strategy)

    def start(schema, _):
        state = Grammar.from_json_schema(schema).compile(vocab, mask_strategy=strategy).start()
        return partial(state.fill_mask, mask), state.commit_token

    return start


# By name, each engine's modes.
ENGINES = {
    "tokensieve": [tokensieve],
    "llguidance": [llguidance],
    "GLRMask": [partial(glrmask, strategy=mode) for mode in ("AUTO", "FAST_COMPILE")],
}
