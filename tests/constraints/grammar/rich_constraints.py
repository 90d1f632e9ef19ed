"""Constraints that use every kind of seam, and a vocabulary whose tokens straddle them."""

import random
from functools import cache
from importlib.resources import files

import tokensieve as ts

PYTHON_LARK = (files("lark") / "grammars" / "python.lark").read_text(encoding="utf-8")
SPECIALS = ["</think>", "<|call|>", "<|tag|>"]
POINT = {
    "type": "object",
    "properties": {"x": {"type": "integer"}, "s": {"type": "array", "items": {"type": "string"}}},
    "required": ["x"],
    "additionalProperties": False,
}
_BLOCKS = r"""
start: (_NEWLINE | line)*
line: NAME list? _NEWLINE | NAME ":" _NEWLINE _INDENT line+ _DEDENT
list: "(" (NAME | list)* ")"
NAME: /[a-zé]+/
_NEWLINE: (/\n[ \t]*/ | /#[^\n]*/)+
%ignore / +/
%ignore /#[^\n]*/
%declare _INDENT _DEDENT
"""
_WORDS = r"""
start: item+
item: "if" NAME "then" item | NAME "=" (FLOAT | INT ".." INT | STRING) ";"
NAME: /[^\W\d]\w*/
FLOAT: /\d+\.\d+/
INT: /\d+/
STRING: /".*?"/
%ignore /\s+/
%ignore /\/\*.*?\*\//s
"""
_BOUNDARIES = r"""
start: (IF NAME | /\bx\b/ | /0+(?![1-9])/ | /[1-9]+/ | /<.+?(?=>>)/ ">>" | ",")+
IF: /if\b/
NAME: /[a-zé]+/
%ignore " "
"""
_SAMPLES = [
    'if x then y = "é";/* a */ x=1..2; né = 0.5 ;',
    "a:\n  b (c\n (d))  # é\n  e:\n\tf\ng\n",
    'def f(x, *a):\n    if x in [1, 0]:\n        return {"é": f(x)}  # no\n    else: pass\nx.y',
    '<think>é €</think>\n{"x": 12, "s": ["a]}", "€"]}, [{"x":1}].true;null;<a>b>> 100,',
]
# What a walk leans towards, so that it leaves strings and comments.
FAVOURITES = set(b'"\n:;(){}[]<>/*, =x1')

CONSTRAINTS = {
    "indentation": lambda: ts.Lark(_BLOCKS, indent=True),
    "greedy-indentation": lambda: ts.Lark(_BLOCKS, indent=True, lexer="greedy"),
    "exact": lambda: ts.Lark(_WORDS),
    "greedy": lambda: ts.Lark(_WORDS, lexer="greedy"),
    "look-around": lambda: ts.Lark(_BOUNDARIES),
    "python": lambda: ts.Lark(PYTHON_LARK, start="file_input", indent=True),
    "greedy-python": lambda: ts.Lark(PYTHON_LARK, "file_input", "greedy", indent=True),
    "reasoning": lambda: "<think>" + ts.Text(until="</think>", max_tokens=4) + "\n" + POINT,
    "schemas": lambda: "[" + ts.JsonSchema(POINT).repeat(0, 3, separator=", ") + "]" + ts.Text(),
    "scalars": lambda: (ts.JsonSchema({"type": ["number", "string", "boolean", "null"]})).repeat(
        1, None, separator=ts.Regex("[;,.e]?")
    ),
    "schema-after-text": lambda: ts.Text(max_tokens=3) + POINT + ts.Token("<|call|>"),
    "grammar-in-sum": lambda: "<|tag|>" + ts.Lark(_WORDS) + " ." | ts.Regex("é{2,}€") + "x",
    "capped-intersection": lambda: (ts.Text(max_tokens=5) & ~ts.Regex("(?s).*x.*")) + ".",
}


@cache
def seamy_vocab():
    """Every byte, cuts of the samples that end anywhere, the special tokens and the end token."""
    rng, cuts = random.Random(0), set()
    for sample in map(str.encode, _SAMPLES):
        starts = rng.choices(range(len(sample)), k=130)
        cuts |= {sample[start : start + rng.randint(2, 7)] for start in starts}
    texts = [bytes([byte]) for byte in range(256)] + sorted(cut for cut in cuts if len(cut) > 1)
    tokens = [*texts, *map(str.encode, SPECIALS), b"<end>"]
    specials = range(len(texts), len(tokens))
    return ts.Vocabulary(tokens, eos_token_ids=[len(tokens) - 1], special_token_ids=specials)


def draw(rng, vocab, allowed):
    """A token of `allowed`, which is likelier to be long or to close something."""
    liked = [t for t in allowed if t in FAVOURITES or (t >= 256 and t not in vocab.eos_token_ids)]
    return rng.choice(liked if liked and rng.random() < 0.85 else allowed)
