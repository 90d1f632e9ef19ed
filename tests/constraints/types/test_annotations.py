"""`Annotated[str, constraint]`, and the types whose strings hold something else."""

import base64
import dataclasses
import itertools
import json
import pickle
from decimal import Decimal
from typing import Annotated, Literal

import pydantic as pd
import pytest
from support.walking import byte_walks
from typing_extensions import TypedDict

import tokensieve as ts

SOURCE = 'He said "yes".\nThen "no".'
BRACKETS = ts.Lark('start: "[" start* "]" | /"[ab]*"/')
Tree = Annotated[str, BRACKETS]
Passage = Annotated[str, ts.Quote(SOURCE, unique=True)]
Code = Annotated[str, ts.Regex("[A-Z]{2,}")]


class Finding(pd.BaseModel):
    evidence: Passage = pd.Field(max_length=9)
    trees: list[Tree] = []
    code: Code | None = None


@dataclasses.dataclass
class Plain:
    tree: Tree


class Keyed(TypedDict):
    codes: dict[Code, Tree]


class Left(pd.BaseModel):
    side: Literal["left"]
    text: Tree


class Right(pd.BaseModel):
    side: Literal["right"]
    text: pd.Json[list[Code]]


class Chain(pd.BaseModel):
    next: "Chain | None" = None


class Pathed(pd.BaseModel):
    city: str = pd.Field(validation_alias=pd.AliasPath("address", "city"))
    floor: int = pd.Field(0, validation_alias=pd.AliasPath("address", "rooms", 1))
    first: bool = pd.Field(validation_alias=pd.AliasPath("names", 0))
    last: int = pd.Field(validation_alias=pd.AliasPath("names", -1))


class Shared(pd.BaseModel):
    address: dict[str, int]
    number: int = pd.Field(gt=0, validation_alias=pd.AliasPath("address", "number"))


PATHED = {"address": {"city": "Oslo", "rooms": [None, 2]}, "names": [True, 1]}
CASES = [
    (Finding, {"evidence": '"yes"', "trees": ['["a"]'], "code": "AB"}, {"evidence": '"'}),
    (Finding, {"evidence": ".\nThen"}, {"evidence": SOURCE}),
    (Plain, {"tree": "[[]]"}, {"tree": "[["}),
    (Keyed, {"codes": {"AB": "[]"}}, {"codes": {"A": "[]"}}),
    (Annotated[str | None, BRACKETS], None, "]"),
    (set[Passage], ["He", "said"], ["He", "He"]),
    (Annotated[Code, pd.WithJsonSchema({"maxLength": 2})], "AB", "a"),
    (
        Annotated[Left | Right, pd.Field(discriminator="side")],
        {"side": "right", "text": '["AB"]'},
        {"side": "right", "text": '["a"]'},
    ),
    (pd.Json, '{"a": [1]}', "{"),
    (pd.Json[Chain], '{"next": {"next": null}}', '{"next": 1}'),
    (pd.Json[pd.Json[list[int]]], '"[1]"', "[1]"),
    (tuple[Chain, pd.Json[Chain]], [{"next": {}}, '{"next": {}}'], [{}, "[]"]),
    (pd.Base64Str, "w6nwn5iA", "w6k"),
    (pd.Base64UrlStr, "Pz8_", "Pz8/"),
    (Annotated[pd.Base64Str, pd.Field(min_length=2, max_length=8)], "aGk=", "w6k=w6k=w6k="),
    (Pathed, PATHED, PATHED | {"names": [True, "a"]}),
    (Shared, {"address": {"number": 1, "other": 0}}, {"address": {"number": 0}}),
]


@pytest.mark.parametrize(("tp", "valid", "invalid"), CASES)
def test_masks_and_pydantic_agree(tp, valid, invalid, byte_vocab):
    constraint = ts.JsonSchema(tp)
    constraint.parse(json.dumps(valid))
    assert not constraint.matches(json.dumps(invalid))
    for text in [*byte_walks(ts.compile(constraint, byte_vocab), 6, 90), *constraint.examples(3)]:
        constraint.parse(text)


def test_a_quoted_field_has_its_offsets():
    class Edit(pd.BaseModel):
        old: Passage

    old = ts.JsonSchema(Edit).parse('{"old": "\\"no\\""}').old
    assert SOURCE[old.start : old.end] == old == '"no"'
    assert Edit(old="said").model_dump_json() == '{"old":"said"}'
    with pytest.raises(pd.ValidationError, match="does not match"):
        Edit(old="maybe")


def test_only_strings_take_a_constraint():
    with pytest.raises(ts.ConstraintError, match="annotates a string"):
        ts.JsonSchema(Annotated[list[str], BRACKETS])

    class Holder(pd.BaseModel, arbitrary_types_allowed=True):
        rule: ts.Lark

    assert Holder(rule=BRACKETS).rule is BRACKETS


def test_base64_text_is_exactly_utf8():
    edges = [
        0,
        0x7F,
        0x80,
        0x8F,
        0x90,
        0x9F,
        0xA0,
        0xBF,
        0xC1,
        0xC2,
        0xE0,
        0xE1,
        0xED,
        0xF0,
        0xF4,
        0xF5,
    ]
    tails = [bytes(run) for size in range(4) for run in itertools.product(edges, repeat=size)]
    tails += [tail + b"\x80" for tail in tails if tail[:1] >= b"\xf0"]
    constraint = ts.JsonSchema(pd.Base64Str)
    for lead, tail in itertools.product([b"", b"a", "é".encode()], tails):
        is_text = tail.decode(errors="ignore").encode() == tail
        assert constraint.matches(b'"%s"' % base64.b64encode(lead + tail)) == is_text, lead + tail


def test_a_decimal_keeps_its_digits_along_a_path():
    class Price(pd.BaseModel):
        net: Decimal = pd.Field(validation_alias=pd.AliasPath("prices", 0, "net"))

    digits = "0.12345678901234567890123"
    assert ts.JsonSchema(Price).parse(f'{{"prices": [{{"net": {digits}}}]}}').net == Decimal(digits)


def test_a_type_is_stored_with_its_annotations(byte_vocab):
    assert pickle.loads(pickle.dumps(ts.JsonSchema(Finding))) == ts.JsonSchema(Finding)
    assert ts.JsonSchema(Annotated[str, ts.Regex("a")]) != ts.JsonSchema(
        Annotated[str, ts.Regex("b")]
    )
    index = ts.compile(Finding, byte_vocab)
    stored = pickle.dumps(index)
    del index
    matcher = pickle.loads(stored).matcher()
    assert matcher.advance_text('{"evidence": "said')
    assert not matcher.advance_text("!")
