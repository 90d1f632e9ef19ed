"""Requests that the tests of both servers send, and a tokenizer to spell them with."""

import json
from functools import cache

import numpy as np
from support.models import SMOLLM, tokenizer

WIDTH = 49152 + 64
"""Wider than the tokenizer, as most models' logits are."""
END = 2

SCHEMA = {
    "type": "object",
    "properties": {"n": {"type": "integer", "multipleOf": 7, "minimum": 1, "maximum": 99}},
    "required": ["n"],
    "additionalProperties": False,
}
UNSTATED = {"type": "object", "properties": {"a": {"type": "integer", "nullable": True}}}
"""Says nothing of other keys."""
CALL = {"begin": "<f>", "end": "</f>"}
LEGACY_TAG = json.dumps({"structures": [{**CALL, "schema": SCHEMA}], "triggers": ["<f"]})
TAG = json.dumps(
    {
        "type": "structural_tag",
        "format": {
            "type": "tag",
            **CALL,
            "content": {"type": "json_schema", "json_schema": SCHEMA},
        },
    }
)
GBNF = '# start: "x"\nroot ::= "(" root ")" | "x"'
LARK = 'start: "(" start ")" | "x" | "::="'

AMBIGUOUS = 'start: start start start | start start | "-"'
DASHES = "-" * 64
"""One token. A few of them take `AMBIGUOUS` past the limit on a step's work."""


def reshaped(self, other):
    """A method of a server whose interface has changed."""


def xgrammar_takes(tag, text):
    """The verdict of both servers' default engine."""
    import xgrammar

    compiler = xgrammar.GrammarCompiler(xgrammar.TokenizerInfo([]), max_threads=1)
    grammar = compiler.compile_structural_tag(tag)
    matcher = xgrammar.GrammarMatcher(grammar, terminate_without_stop_token=True)
    return matcher.accept_string(text) and matcher.is_terminated()


def encode(text):
    return tokenizer(SMOLLM).encode(text, add_special_tokens=False)


def decode(tokens):
    return tokenizer(SMOLLM).decode(tokens, skip_special_tokens=True)


def allowed(row):
    """The ids that one row of a mask allows."""
    bits = np.unpackbits(np.ascontiguousarray(row).view(np.uint8), bitorder="little")
    return set(np.flatnonzero(bits).tolist())


@cache
def spelling(*texts):
    """The ids that spell any of `texts`, by the tokenizer's own account."""
    pieces = tokenizer(SMOLLM).get_vocab()
    return {pieces[text] for text in texts}


EVERYTHING = set(range(WIDTH))
