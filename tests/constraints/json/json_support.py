"""An independent validator, an awkward vocabulary, and walks through masks."""

import json
import random
from collections.abc import Callable, Iterable, Iterator
from decimal import Decimal
from functools import cache, partial
from pathlib import Path
from typing import Any

import jsonschema_rs

import tokensieve as ts

# Tokens that straddle quotes, keys, escapes, gaps, numbers and characters.
_TEXTS = r"""
    {" {"a {"a": {"ab":" {} {}, {}} [] [[ ]] ]} }] }} }, },{ },{" ], ],[ [" [{ [{" [1 [- []] [1,1]
    "" "", "": ""} "a "a" "a": "ab" "b":1, "é ": ":" ":"" ":{ ":[ ":1 ":- ":null ", "," ","a "} "]
    "}, "]} a" a": a", a"," ab ab" abc b" b":" b"} b"] ba aaaa ," ,"a ,"a": ,"b" ,1 ,[ ,{ :" :1 :{
    \" \"" \", \\ \\" \n \n" \/ \u \u00 \u0061 \u0061" \u000a \u0001 \ud83d \ude00 \ud83d\ude00 "\
    a\ "\" n" 00 61" 0061 d8 10 12 100 999 0. .0 .5 1.0 2.5 -0 -1 e1 e- E+2 1e 0, 1, 1] 2} 1,1 1,"
    0" 1a true true, false] null} nul ll ue tr rue} alse é é" éé aé 😀 😀" 日本
"""
_GAPS = ["  ", "\n ", "\n\t", "\n\n", " \n", "\r\n", ' "', ' "a', " {", " [", " 1", " }", " ]"]
_GAPPED = [
    ", ",
    ', "',
    ",\n",
    ',\n  "',
    ": ",
    '": ',
    '": "',
    '" :',
    '" ',
    "{\n",
    "\n}",
    "1 ",
    "a b",
]
_PARTIAL = [
    b"a\xc3",
    b'"\xc3',
    b'\xa9"',
    b'\xa9":',
    b"\xa9\xc3",
    b"\xf0\x9f",
    b"\x98\x80",
    b'\x80"',
]
_INVALID = [b'\xc3"', b"\xed\xa0", b"\xc0\x80", b"a\xff"]

TOKENS = [
    *(bytes([byte]) for byte in range(256)),
    *(text.encode() for text in [*_TEXTS.split(), *_GAPS, *_GAPPED, "\n" + " " * 40, "9" * 21]),
    *_PARTIAL,
    *_INVALID,
    b"a",
    b"<end>",
]
END = len(TOKENS) - 1
_CLOSERS = {END, *b'"]},'}


@cache
def vocabulary() -> ts.Vocabulary:
    return ts.Vocabulary(TOKENS, eos_token_ids=[END])


def load_cases() -> list[dict[str, Any]]:
    files = sorted((Path(__file__).parent / "cases").glob("*.json"))
    return [case for file in files for case in json.loads(file.read_text(encoding="utf-8"))]


def dump(value: object, **layout: Any) -> str:
    return json.dumps(value, ensure_ascii=False, **layout)


def _distinct(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    assert len(dict(pairs)) == len(pairs), f"repeated key in {pairs}"
    return dict(pairs)


def oracle(schema: Any, resources: dict[str, Any] | None = None) -> Callable[[str], bool]:
    """Whether a JSON text is valid, by jsonschema-rs. Anything but strict JSON raises."""
    retriever = (resources or {}).__getitem__
    validator = jsonschema_rs.validator_for(schema, validate_formats=True, retriever=retriever)

    def is_valid(text: str) -> bool:
        value = json.loads(text, object_pairs_hook=_distinct, parse_float=Decimal)
        dump(value, default=str).encode()  # Raises on a lone surrogate.
        return validator.is_valid(value)

    return is_valid


def accepts(index: ts.Index, text: str | bytes) -> bool:
    matcher = index.matcher()
    return matcher.advance_text(text) and matcher.is_complete


def compiled(schema: Any, **options: Any) -> ts.Index | None:
    """The index, or None for a schema that is refused as having no valid value."""
    try:
        return ts.compile(ts.JsonSchema(schema, **options), vocabulary())
    except ts.LimitError:
        raise
    except ts.ConstraintError:
        return None


def check(schema: Any, valid: list[str], invalid: list[str], **options: Any) -> None:
    constraint = ts.JsonSchema(schema, **options)
    index = ts.compile(constraint, vocabulary())
    labels = dict.fromkeys(valid, True) | dict.fromkeys(invalid, False)
    for judge in (constraint.matches, partial(accepts, index)):
        wrong = {text: label for text, label in labels.items() if judge(text) != label}
        assert not wrong, f"these should have been judged otherwise: {wrong}"


def with_keys(*spellings: Iterable[str]) -> list[str]:
    """Objects whose keys are the letters of each spelling."""
    return ["{" + ",".join(f'"{key}":1' for key in keys) + "}" for keys in spellings]


def steps(matcher: ts.Matcher, rng: random.Random, most: int) -> Iterator[tuple[bytes, list[int]]]:
    """Advances at random, yielding the text so far and the allowed tokens before each step."""
    text = b""
    for _ in range(most):
        allowed = matcher.allowed_tokens().tolist()
        assert allowed, f"dead end after {text!r}"
        yield text, allowed
        closers = [token for token in allowed if token in _CLOSERS]
        straddlers = [token for token in allowed if token > 255]
        token = rng.choice(rng.choice([closers, straddlers, allowed]) or allowed)
        assert matcher.advance(token), f"{TOKENS[token]!r} is allowed but refused after {text!r}"
        if token == END:
            return
        text += TOKENS[token]


def finished_walk(index: ts.Index, rng: random.Random, max_tokens: int) -> str:
    """A random text that the budget must bring to its end."""
    matcher = index.matcher(max_tokens=max_tokens)
    *_, (text, _) = steps(matcher, rng, max_tokens)
    assert matcher.is_finished, f"{text!r} is unfinished after {max_tokens} tokens"
    return text.decode()


def check_walk(
    index: ts.Index, is_valid: Callable[[str], bool], rng: random.Random, most: int
) -> None:
    """On one walk, masks equal brute force, forced bytes are forced and complete texts valid."""
    matcher = index.matcher()
    for text, allowed in steps(matcher, rng, most):
        legal = [token for token in range(len(TOKENS)) if matcher.validate([token])]
        wrong = {TOKENS[token]: token in legal for token in set(allowed) ^ set(legal)}
        assert not wrong, f"after {text!r} the mask disagrees with these verdicts: {wrong}"
        single_bytes = [token for token in allowed if token < 256]
        is_forced = len(single_bytes) == 1 and END not in allowed
        assert matcher.forced_bytes()[:1] == (bytes(single_bytes) if is_forced else b""), text
        assert END not in allowed or is_valid(text.decode()), f"{text!r} is invalid"
