"""Masks for llguidance's dialect of Lark, against those of llguidance itself."""

import random

import pytest

import tokensieve as ts

llguidance = pytest.importorskip("llguidance")

TEXTS = [bytes([byte]) for byte in range(256)] + [b"ab", b"bb", b"a ", b"b,", b" c", b"<f", b"aab"]
SPECIAL = [b"<end>", b"<think>", b"</think>"]
END, SIZE = len(TEXTS), len(TEXTS) + len(SPECIAL)
VOCAB = ts.Vocabulary(TEXTS + SPECIAL, [END], [END + 1, END + 2])

GRAMMARS = {
    "counts": 'start: ("a" | "bb"){2,4} ","{,2} X{2}\nX: "c"{1,2} ";"',
    "and-not": 'start: A ";"\nA: /[abc ]*/ & ~/(?s:.*)bb(?s:.*)/ & /.{2,9}/',
    "substrings": 'start: S ";" %regex {"substring_chars": "abbab"} ";"\n'
    'S: %regex {"substring_words": "ab bb, a ab, c"}',
    "calls": 'start: (one | two)* TEXT\nTEXT: /[ab<f]*/\nhead[lazy]: TEXT "<f"\n'
    'one: head "a" /[0-9]/ ";"\ntwo: head "b;"',
    "two-triggers": 'start: (one | two)* end\nend: TEXT\nTEXT: /[abc]*/\none: x ";"\ntwo: y ","\n'
    'x[lazy]: TEXT "bb"\ny[suffix="cb"]: TEXT',
    "suffix": 'start: x+ ";"\nx[capture, suffix=/b+,/]: /[ab]*/',
    "thinking": "start: <think> /[ab]*/ </think> /[0-9]/ | <[97-98]> <[99]>",
    "ignored": 'start: "(" [item ("," item)*] ")"\nitem: NAME | "ab" NAME | start\n'
    'NAME: /[abc]{1,3}/\n%ignore " "',
    "ignored-list": 'start: (A | "bb" ",")+\nA: /[ab]+/\n%ignore / +/',
    "ignored-once": '%llguidance {"ignore_once": true}\nstart: "a" "b" "c"\n%ignore / {1,2}/',
    "nested": 'start: "a" %lark {\nstart: "b" "c"\n%ignore " "\n} ";"\n%ignore ","',
    "schema": 'start: "a" %json {"x-guidance": {"whitespace_flexible": false}, "type": "array", '
    '"items": {"type": "boolean"}, "maxItems": 2} ";"',
    "pick": 'start: p::0\np::_: ";" %if bit_count_ge(_, 2)\n'
    + "\n".join(
        f' | "{item}" p::set_bit({n}) %if and(bit_clear({n}), bit_count_lt(_, 4))'
        for n, item in enumerate(["a,", "ab,", "b,", "bb,", "c,"])
    ),
    "counters": 'start: p::0\np::_: "a" p::incr([0:3]) %if lt([0:3], 5)\n'
    ' | "b" p::incr([3:6]) %if lt([3:6], 3)\n | ";" %if ge([0:3], 2)',
}


class Bytes:
    """The vocabulary as llguidance takes it."""

    eos_token_id, bos_token_id = END, None
    tokens = TEXTS + [b"\xff" + name for name in SPECIAL]
    special_token_ids = tuple(range(END, SIZE))

    def __call__(self, text):
        return list(text if isinstance(text, bytes) else text.encode())


@pytest.mark.parametrize("text", GRAMMARS.values(), ids=GRAMMARS)
def test_masks_agree_along_random_walks(text):
    text = '%llguidance {"no_forcing": true}\n' + text
    tokenizer = llguidance.LLTokenizer(llguidance.TokenizerWrapper(Bytes()))
    index, rng = ts.compile(ts.Lark(text), VOCAB), random.Random(text)
    for _ in range(25):
        ours, theirs, written = index.matcher(), llguidance.LLMatcher(tokenizer, text), []
        for _ in range(20):
            bits = int.from_bytes(theirs.compute_bitmask(), "little")
            expected = sorted(token for token in range(SIZE) if bits >> token & 1)
            assert list(ours.allowed_tokens()) == expected, written
            if (token := rng.choice(expected)) == END:
                break
            written.append(VOCAB.token_bytes(token))
            assert ours.advance(token)
            assert theirs.consume_token(token)
