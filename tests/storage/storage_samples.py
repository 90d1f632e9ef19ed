"""One sample of everything that can be stored.

Run as a program, it adds what the current format version's folder lacks. Files that are there stand
for those of users, so they are never written again.
"""

import io
import json
import pickle
from dataclasses import dataclass
from pathlib import Path

import tokensieve as ts
from tokensieve._storage.version import VERSION
from tokensieve.grammars._database import Sql

HERE = Path(__file__).parent
TOKENS = [*(bytes([byte]) for byte in range(256)), b"<end>", b"<go>", b"ab", b'":', b""]
END, GO, AB = 256, 257, 258


def vocabulary():
    return ts.Vocabulary(TOKENS, eos_token_ids=[END], special_token_ids=[GO], size=270)


@dataclass
class Point:
    x: int


def add(a: int, b: int = 0):
    return a + b


PAIR = {"properties": {"a": {"type": "integer"}, "b": {"const": "é"}}, "required": ["a", "b"]}
TOOL = {"name": "f", "parameters": {"properties": {"n": {"$ref": "urn:n"}}, "required": ["n"]}}
TAG = {"structures": [{"begin": "<f>", "schema": PAIR, "end": "</f>"}], "triggers": ["<f"]}
AS_SPECIFIED = {"extra_properties": None, "nullable": False}
TABLE = {"rowid": True, "function": False, "writable": True, "returning": False}
DATABASE = {
    "tables": [{"name": "t", "columns": [["a", "stored"]], **TABLE}],
    "functions": [{"name": "max", "scalar": 4, "aggregate": 2, "window": 2}],
    "right_joins": True,
    "quoted_strings": False,
}
WORD = ts.Regex("[a-z]+")

# Each constraint, a text that it has, and one that it has not.
CONSTRAINTS = {
    "regex": (ts.Regex(r"\d+é"), "12é", "12"),
    "named_regex": (ts.where.words(2, 2), "a b", "a"),
    "choice": (ts.Choice(["a.b", ""]), "a.b", "axb"),
    "quote": (ts.Quote('é "a" "b"', 2, 4, unique=True), '"a"', ' "'),
    "json_schema": (
        ts.JsonSchema({"$ref": "urn:p"}, "any", "compact", False, 3, "warn", {"urn:p": PAIR}),
        '{"b":"é","a":123}',
        '{"b":"é","a":1234}',
    ),
    "formats": (
        ts.JsonSchema(
            {"format": "tree"}, formats={"tree": ts.Gbnf('root ::= "(" root? ")"') + WORD}
        ),
        '"(())a"',
        '"(()a"',
    ),
    "python_type": (ts.JsonSchema(Point), '{"x": 3}', '{"x": 3, "y": 4}'),
    "lark": (
        ts.Lark("top: N+\n%import n.N\n%ignore /;/", "top", "greedy", imports={"n": "N: /[0-9]/"}),
        "1;2",
        "1,2",
    ),
    "gbnf": (ts.Gbnf('top ::= "(" top ")" | "x"', "top"), "((x))", "((x)"),
    "sql": (
        Sql(json.dumps(DATABASE), ["n"], writes=True),
        "UPDATE t SET a = (SELECT max(n) FROM (SELECT 1 n))",
        "SELECT m FROM (SELECT 1 m)",
    ),
    "text": (ts.Text([".", "!"], 9, excluding=["no"]), "yes!", "no!"),
    "token": (ts.Token("<go>") + ts.Token(GO).repeat(0, 1) | "a", "a", "b"),
    "tools": (
        ts.Tools(
            [add, Point, TOOL],
            ("<{name}>", ";"),
            "required",
            resources={"urn:n": PAIR},
            property_order="schema",
            **AS_SPECIFIED,
        ),
        '<add>{"a": 1, "b": 2};<f>{"n": {"a": 1, "b": "é"}};',
        '<f>{"n": {}};',
    ),
    "one_tool": (
        ts.Tools([add, Point], "qwen_xml", "Point", False),
        "<tool_call><function=Point><parameter=x>1</parameter></function></tool_call>",
        "<tool_call><function=add><parameter=a>1</parameter></function></tool_call>",
    ),
    "structural_tag": (
        ts.StructuralTag(TAG, whitespace="compact", extra_properties=None),
        'so <f>{"a":1,"b":"é"}</f>',
        'so <f>{"a": 1,"b":"é"}</f>',
    ),
    "composed": (
        "<" + (WORD & ~ts.Choice(["no"])).repeat(1, 2, ",") + ">" | WORD + Point,
        "<on,it>",
        "<on,no>",
    ),
}


def matchers():
    index = ts.compile(ts.Regex("(ab)+c{1,3}"), vocabulary())
    free, tight, finished = index.matcher(drop_first_space=True), index.matcher(4), index.matcher()
    assert free.advance(ord(" ")) and free.advance(AB) and free.advance_text("a")  # noqa: PT018
    for token in (AB, AB, ord("c")):
        assert token in tight.allowed_tokens()
        assert tight.advance(token)
    assert finished.advance_text(b"abc") and finished.advance(END)  # noqa: PT018
    return {"index": index, "free": free, "tight": tight, "finished": finished}


def vocabularies():
    """Each of these spells "abc" otherwise than by its longest matches."""
    import sentencepiece
    import tiktoken
    import tokenizers

    ids = {"</s>": 0, "a": 1, "b": 2, "c": 3, "bc": 4, "ab": 5}
    bpe = tokenizers.Tokenizer(tokenizers.models.BPE(ids, [("b", "c"), ("a", "b")]))
    bpe.decoder = tokenizers.decoders.ByteLevel()
    ranks = {bytes([byte]): byte for byte in range(256)} | {b"bc": 256, b"ab": 257}
    special = {"<|endoftext|>": 258}
    encoding = tiktoken.Encoding("t", pat_str=".+", mergeable_ranks=ranks, special_tokens=special)
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(["bc cbc abc bbc bc ab bab"]),
        model_writer=(proto := io.BytesIO()),
        model_type="bpe",
        vocab_size=10,
        normalization_rule_name="identity",
        minloglevel=2,
    )
    pieces = sentencepiece.SentencePieceProcessor(model_proto=proto.getvalue())
    return {
        "tokenizers": ts.Vocabulary.from_tokenizer(bpe, eos_token_ids=0),
        "tiktoken": ts.Vocabulary.from_tiktoken(encoding),
        "sentencepiece": ts.Vocabulary.from_tokenizer(pieces),
    }


def write_missing():
    folder, vocab = HERE / f"v{VERSION}", vocabulary()
    folder.mkdir(exist_ok=True)
    pickled = {"matchers": matchers(), "vocabularies": vocabularies()}
    for name, (constraint, _, _) in CONSTRAINTS.items():
        pickled[name] = constraint
        if not (path := folder / f"{name}.index").exists():
            ts.compile(constraint, vocab).save(path)
    for name, value in pickled.items():
        if not (path := folder / f"{name}.pickle").exists():
            path.write_bytes(pickle.dumps(value, protocol=4))


if __name__ == "__main__":
    # Pickles must name the types above by this module's real name.
    import storage_samples

    storage_samples.write_missing()
