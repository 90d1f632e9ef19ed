"""Structural tags against XGrammar: texts drawn from each side's masks, and their mutants."""

import json
import random
import re
import string
from importlib.util import find_spec
from itertools import product

import pytest

if find_spec("xgrammar") is None:
    pytest.skip("needs XGrammar", allow_module_level=True)

import xgrammar
from support.tag_oracle import CLOSING, Ours, Theirs, compare, markers
from xgrammar.builtin_structural_tag import _structural_tag_registry as BUILDERS

PIECES = [*"abc<>[]!,\né", "ab", "<a>", "<b>", "a<", ">a", "X", "Y", "Z"]
X, Y, Z = range(len(PIECES) - 3, len(PIECES))
GRAMMARS = [
    'root ::= "a" root? "b" (=("c"))',
    'root ::= one.x{2, -1}\n"\\x061"\none.x ::= [b-c] | [] | "\\0"',
    'root ::= Regex("A.", flags="i") | Regex("b.") Regex("[^a]", json_string=true)',
    'root ::= "<" Substring("ab", "c", "é") ">"',
    'root ::= TagDispatch(("<a>", r), ("<b>", r), excludes=("ab",))\nr ::= "c"+ "!"',
    'root ::= TagDispatch(("<a>", r), loop_after_dispatch=false)\nr ::= "c"',
    f"root ::= Token({X}, {Y}) ExcludeToken(0, {Z})",
    f'root ::= TokenTagDispatch(({X}, r), excludes=({Y}, 0))\nr ::= "c" Token({Z})',
    'root ::= "<" r "c"\nr[lazy, capture="r"] ::= [a-c]* "b"',
    'root ::= "<" r ">"\nr[max_chars=2] ::= [a-cé]*',
]


def node(kind, **fields):
    return {"type": kind, **fields}


def random_format(rng, depth, in_tag=False):
    def inner(in_tag=in_tag):
        return random_format(rng, depth - 1, in_tag)

    def tags(*begins):
        ends = ["]", ["]", "!"], "<b>"]
        return [node("tag", begin=b, content=inner(True), end=rng.choice(ends)) for b in begins]

    def flags():
        return {name: rng.random() < 0.4 for name in ("at_least_one", "stop_after_first")}

    def token_tag(token):
        content = rng.choice([node("any_tokens"), node("const_string", value="a")])
        return node("tag", begin=node("token", token=token), content=content, end=closer)

    closer, some = node("token", token=Z), rng.choice([[], ["ab"], ["c", "é"]])
    single = [text for text in some if len(text) == 1]
    leaves = [
        lambda: node("const_string", value=rng.choice(["", "a", "ab<"])),
        lambda: node("regex", pattern=rng.choice(["a+b?", ".c", r"^[^a]\w$"])),
        lambda: node("any_text", excludes=some, max_chars=rng.choice([None, 0, 3])),
        lambda: node("token", token=rng.choice([X, "Y", "c"])),
        lambda: node("exclude_token", exclude_tokens=[X, *single]),
        lambda: node("any_tokens", exclude_tokens=[X, *single]),
    ]
    branches = [
        lambda: node(rng.choice(["sequence", "or"]), elements=[inner(), inner()]),
        lambda: node(rng.choice(["optional", "plus", "star"]), content=inner()),
        # XGrammar does not look up the names of tokens inside a `repeat`.
        lambda: node(
            "repeat",
            min=rng.randrange(3),
            max=rng.choice([2, -1]),
            content=rng.choice(leaves[:3])(),
        ),
        lambda: tags("[")[0],
        lambda: node("tags_with_separator", tags=tags("<a>", "["), separator=",", **flags()),
        lambda: node(
            "triggered_tags", triggers=["<a"], tags=tags("<a>", "<ac"), excludes=some, **flags()
        ),
        lambda: node(
            "token_triggered_tags",
            trigger_tokens=[X, "Y"],
            tags=[token_tag("X"), token_tag(Y)],
            exclude_tokens=single,
            **flags(),
        ),
        lambda: node("token_dispatch", rules=[[X, inner()]], loop=rng.random() < 0.5),
    ]
    # In a tag, XGrammar lets the text of a dispatch hold the tag's end.
    if not in_tag:
        rules = [["<a>", inner()]] if depth else []
        branches.append(lambda: node("dispatch", rules=rules, loop=rng.random() < 0.5))
    return rng.choice(branches if depth else leaves)()


def check(format, pieces, rng, count):
    """Returns how many texts were compared."""
    tag = {"type": "structural_tag", "format": format}
    narrow, wide = (Ours(tag, pieces, whitespace=each) for each in ("compact", "any"))
    found = list(compare(narrow, wide, Theirs(tag, pieces), pieces, rng, count))
    faults = [each for each in found if each[1]]
    assert not faults, f"{faults[0]} in {json.dumps(format)}"
    return len(found)


def test_random_formats():
    rng = random.Random(0)
    compared = 0
    for number in range(90):
        format, pieces = random_format(rng, number % 3), PIECES
        if re.search("token_|_token", json.dumps(format)):
            # If a long token may be both text and a free token, XGrammar gains or loses readings.
            pieces = [str(at % 10) if piece[1:] else piece for at, piece in enumerate(PIECES)]
        compared += check(format, pieces, rng, 3)
    assert compared > 1000


@pytest.mark.parametrize("grammar", GRAMMARS)
def test_ebnf(grammar):
    assert check(node("grammar", grammar=grammar), PIECES, random.Random(0), 20) > 60


@pytest.mark.parametrize("excludes", [["ab", "é"], ["na", '\\"'], ["\\"], ['"']])
def test_excludes_in_a_schema(excludes):
    schema = {"type": "array", "items": {"type": "object", "additionalProperties": True}}
    tag = node("structural_tag", format=node("json_schema", json_schema=schema, excludes=excludes))
    pieces = [*'[]{}:"\\nabé']
    ours, theirs, verdicts = Ours(tag, pieces), Theirs(tag, pieces), set()
    for text in map("".join, product('ab\né"\\', repeat=2)):
        for value in ({text: "b"}, {"b": [text]}):
            written = json.dumps([value], ensure_ascii=False, separators=(",", ":"))
            tokens = list(map(pieces.index, written))
            verdicts.add(verdict := ours.takes(tokens))
            assert verdict == theirs.takes(tokens), written
    assert verdicts == {True, False}


SCHEMA = {
    "type": "object",
    "properties": {
        "u": {"type": "integer", "enum": [1, 10]},
        "b": {"type": "array", "items": {"type": "boolean"}, "maxItems": 2},
        "s": {"type": "string"},
    },
    "required": ["u"],
}
FUNCTION = {"type": "function", "function": {"name": "f", "parameters": SCHEMA}}
BUILTIN = {"type": "web_search_preview", "name": "browser.search", "parameters": SCHEMA}


@pytest.mark.parametrize("model", BUILDERS)
def test_a_models_own_tags(model):
    rng, compared = random.Random(0), 0
    tools = [FUNCTION, BUILTIN] if model == "harmony" else [FUNCTION]
    choices = ["auto", "required", {"type": "function", "function": {"name": "f"}}, "none"]
    for choice, reasoning in zip(choices, ["enabled", "disabled", "auto", "enabled"], strict=True):
        by_token = model in ("qwen_3", "glm_4_7")
        tag = xgrammar.get_model_structural_tag(
            model, tools, choice, reasoning, token_markers=by_token
        )
        format = tag.model_dump()["format"]
        letters = {*string.ascii_letters, *'01 \n"{}[]<>/|:,=_-.｜', *"".join(markers(format))}
        pieces = {*letters, *markers(format), *CLOSING}
        if by_token:
            pieces = {piece for piece in pieces if piece == "\n" or piece[0] != "\n"}
        elif model == "gemma_4":
            # Only XGrammar allows white space after a key.
            pieces -= {" ", "\n"}
        compared += check(format, sorted(pieces), rng, 2)
    assert compared >= 24
