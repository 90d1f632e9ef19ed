"""Python types as constraints, with Pydantic as the judge of every text."""

import collections
import dataclasses
import datetime as dt
import enum
import ipaddress
import json
import operator
import pickle
import random
import re
import sys
import typing
import uuid
import zoneinfo
from collections.abc import Callable, Hashable, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from decimal import Decimal
from fractions import Fraction
from pathlib import Path
from typing import Annotated, Any, Generic, Literal, NamedTuple, NewType, TypeVar

import annotated_types as at
import pydantic as pd
import pytest
from pydantic import BaseModel, ConfigDict, Field, TypeAdapter, v1
from pydantic.alias_generators import to_camel
from pydantic.json_schema import SkipJsonSchema
from pydantic_core import SchemaError, SchemaValidator
from support.patterns import random_pattern, short_texts
from support.walking import byte_walks
from typing_extensions import NotRequired, TypeAliasType, TypedDict

import tokensieve as ts

WALKS = 30

T = TypeVar("T")
UTC = dt.timezone.utc
INDIA = dt.timezone(dt.timedelta(hours=5, minutes=30))
NOON = dt.datetime(2024, 2, 29, 12)
QUARTER = dt.timedelta(minutes=15)
ID = uuid.UUID("f47ac10b-58cc-4372-a567-0e02b2c3d479")
KEPT = pd.AfterValidator(lambda value: value)


def field(tp, **settings):
    return Annotated[tp, Field(**settings)]


def checked(tp, **settings):
    """After a validator, Pydantic enforces the settings by other code."""
    return Annotated[tp, KEPT, Field(**settings)]


def model(config=None, **fields):
    fields = {name: spec if type(spec) is tuple else (spec, ...) for name, spec in fields.items()}
    return pd.create_model("Model", __config__=config, **fields)


class Colour(enum.Enum):
    RED = "red"
    GREEN = "grün"


class Level(enum.IntEnum):
    LOW = 1
    HIGH = 10


class Mixed(enum.Enum):
    HALF = 0.5
    ONE = 1
    NOTHING = None
    WORD = "word"


class Access(enum.Flag):
    READ = 1
    WRITE = 2


class Line(BaseModel):
    sku: str = Field(pattern=r"^[A-Z]{3}-\d{2}$")
    quantity: int = Field(1, gt=0, le=99)
    price: Decimal = Field(ge=0, max_digits=6, decimal_places=2)


class Invoice(BaseModel):
    id: uuid.UUID
    issued: dt.date
    lines: list[Line] = Field(min_length=1)
    tags: set[str] = set()
    notes: dict[int, str] = {}
    colour: Colour | None = None


class Tree(BaseModel):
    value: int
    children: list["Tree"] = []


class Cat(BaseModel):
    kind: Literal["cat"] = "cat"
    lives: int = 9


class Dog(BaseModel):
    kind: Literal["dog", "puppy"] = "dog"
    friend: "Annotated[Cat | Dog, Field(discriminator='kind')] | None" = None


class Page(BaseModel, Generic[T]):
    items: list[T]


class Spot(BaseModel, frozen=True):
    x: int


class Camel(BaseModel):
    model_config = ConfigDict(alias_generator=to_camel, populate_by_name=True)
    first_name: str
    birth_year: int = 0


class Aliased(BaseModel):
    plain: int = Field(alias="a/b ~ é")
    either: int = Field(0, validation_alias=pd.AliasChoices(pd.AliasPath("p", 0), "q", "r"))


class Tidied(BaseModel):
    name: str = Field(min_length=2)
    age: int = Field(ge=0)

    @pd.field_validator("name", mode="before")
    @classmethod
    def keep(cls, value):
        return value

    @pd.model_validator(mode="after")
    def keep_all(self):
        return self


@dataclasses.dataclass
class Point:
    x: float
    y: float = 0.0
    near: list["Point"] = dataclasses.field(default_factory=list)


@pd.dataclasses.dataclass
class Scaled:
    size: int = Field(ge=1)
    scale: dataclasses.InitVar[int] = 1


class Film(TypedDict):
    title: str
    year: NotRequired[field(int, ge=1888)]


class Pair(NamedTuple):
    left: int
    right: str = ""


Nested = TypeAliasType("Nested", "int | list[Nested] | dict[str, Nested]")
Short = TypeAliasType("Short", field(str, max_length=3))
STRICT = ConfigDict(strict=True)

# Each type, followed by ordinary values of it.
CASES = [
    (int, 0, -7, 10**30),
    (float, 0.1, -2.5e-7, 1e300, 3.0),
    (bool, True),
    (str, "", 'é"\n😀'),
    (type(None), None),
    (Any, {"a": [1, None]}),
    (object, 1),
    (pd.JsonValue, {"a": [1.5, None, "b"]}),
    (NewType("UserId", int), 3),
    (Literal["a", 1, True, None], "a", 1, True, None),
    (Literal[Colour.RED, Level.LOW], Level.LOW),
    (Colour, Colour.GREEN),
    (Level, Level.HIGH),
    (Mixed, *Mixed),
    (Access, Access.READ, Access.READ | Access.WRITE),
    (int | str | None, 1, "1", None),
    (Nested, [1, {"a": [2]}]),
    (tuple[Short, Short], ("a", "abc")),
    # Numbers.
    (field(int, gt=-5, lt=100, multiple_of=7), 0, 98),
    (field(int, ge=10**30, multiple_of=3), 10**30 + 2),
    (checked(int, gt=0, le=9, multiple_of=3), 9),
    (Annotated[int, at.Interval(ge=1, lt=5)], 1, 4),
    (field(int | None, ge=3), 3, None),
    (field(int | float, gt=0, lt=2), 1, 0.5),
    (pd.StrictInt, 1),
    (pd.StrictFloat, 1.0),
    (pd.FiniteFloat, 1.7e308),
    (pd.PositiveFloat, 5e-324, 1e308),
    (pd.NegativeFloat, -0.1),
    (field(float, ge=0, le=1), 0.0, 1.0, 1e-7, 0.30000000000000004),
    (field(float, gt=0.1, lt=0.3), 0.2, 0.10000000000000002),
    (field(float, multiple_of=0.01), 19.99, -0.07),
    (field(float, multiple_of=0.1, ge=0, le=10), 0.3, 10.0),
    (field(float, multiple_of=0.25), 1e9 + 0.75),
    (checked(float, gt=0, lt=1, multiple_of=0.125), 0.5),
    (Decimal, Decimal("19.99"), Decimal("-0.001"), Decimal(100), Decimal("1E-7"), Decimal("1E+3")),
    (field(Decimal, gt=0), Decimal("0.01")),
    (field(Decimal, gt=Decimal("-1.05"), le=0.3), Decimal("0.3"), Decimal(-1)),
    (field(Decimal, max_digits=5, decimal_places=2), Decimal("-999.99"), Decimal(0)),
    (field(Decimal, max_digits=3), Decimal("1.25"), Decimal(999)),
    (field(Decimal, max_digits=2, decimal_places=2), Decimal("0.25")),
    (field(Decimal, max_digits=30, decimal_places=10), Decimal("1.5")),
    (field(Decimal, decimal_places=2), Decimal("12345678.10")),
    (field(Decimal, decimal_places=0), Decimal(12)),
    (field(Decimal, multiple_of=Decimal("0.01")), Decimal("0.07")),
    (field(Decimal, multiple_of=Decimal("0.05"), ge=0),),
    (checked(Decimal, ge=0.1, max_digits=4, decimal_places=1), Decimal("0.2")),
    (field(Decimal | None, max_digits=4, decimal_places=1), Decimal("0.2"), None),
    (Fraction, Fraction(-1, 3), Fraction(2)),
    (complex, 1.5 - 2j, 3j),
    (pd.ByteSize, 1024),
    # Strings.
    (field(str, min_length=2, max_length=3), "é😀"),
    (checked(str, min_length=2, max_length=4, pattern="^a"), "ab"),
    (field(str | list[int], max_length=2), "ab", [1]),
    (pd.constr(strip_whitespace=True, min_length=2), "a b"),
    (pd.constr(to_lower=True, pattern="^[A-Z]+$"),),
    (pd.constr(to_upper=True, max_length=2), "AB"),
    (model(ConfigDict(str_strip_whitespace=True, str_min_length=1, str_max_length=3), a=str),),
    (field(str, pattern=r"^\w+\s\S\D\W$"), "ab c-!"),
    (field(str, pattern=r"^\p{L}+$"), "Zoë"),
    (field(str, pattern=r"^[^\d\s]+.$"), "é!"),
    (field(str, pattern=r"(?i)^straße|k$"), "STRAßE", "K"),
    (field(str, pattern=r"\bcat\b"), "a cat."),
    (field(str, pattern=r"^\p{Lu}[[:alpha:]][a-z&&[^aeiou]]\z"), "Éab"),
    (field(str, pattern="(?x) ^ a \\  b # comment\n $"), "a b"),
    (field(str, pattern=r"(?ms)^a.b$"), "x\na\nb\ny"),
    (field(str, pattern=r"^[\w.+-]+@[\w-]+\.[\w.-]+$"), "a.b@c-d.ef"),
    (field(str, pattern=r"^[\w-]{3,200}$"), "a-b"),
    (field(str, pattern=re.compile(r"^(?=.*\d)(?!.*\s)(?P<all>.{4,})$", re.I)), "abc1"),
    (model(ConfigDict(regex_engine="python-re"), a=field(str, pattern=r"^(?!\d)\w{,3}\Z")),),
    (bytes, b"abc"),
    (field(bytes, min_length=2, max_length=3), b"abc"),
    (model(ConfigDict(val_json_bytes="base64"), a=field(bytes, min_length=2, max_length=4)),),
    (model(ConfigDict(val_json_bytes="hex"), a=field(bytes, min_length=2, max_length=4)),),
    (pd.Base64Bytes, b"\xff\xfe"),
    (pd.Base64UrlBytes, b"\xff\xfe"),
    (pd.SecretStr,),
    (field(pd.SecretStr, min_length=3, max_length=5),),
    (pd.SecretBytes,),
    (Path, Path("/a/b.txt")),
    (re.Pattern, re.compile("^[a-z]+$")),
    (uuid.UUID, ID, uuid.UUID(int=0)),
    (pd.UUID4, ID),
    (pd.UUID1,),
    # Addresses.
    (pd.AnyUrl, *map(pd.AnyUrl, ["https://a.example/b?c=d#e", "mailto:a@b.c", "file:///a"])),
    (pd.HttpUrl, pd.HttpUrl("https://www.example.com:8080/a%20b?q=1&r=it's")),
    (field(pd.HttpUrl, max_length=24),),
    (pd.FileUrl,),
    (pd.PostgresDsn, pd.PostgresDsn("postgresql+asyncpg://me:pw@db_1.example:5432/shop")),
    (pd.RedisDsn,),
    (pd.EmailStr, "ann.lee+news@mail.example.com", "o'neil@example.ie", "Ann@Example.com"),
    (pd.NameEmail, pd.NameEmail("Ann Lee", "ann@example.com")),
    (ipaddress.IPv4Address, ipaddress.ip_address("10.0.0.255")),
    (pd.IPvAnyAddress, *map(ipaddress.ip_address, ["::", "2001:db8::1", "::ffff:1.2.3.4"])),
    (pd.IPvAnyInterface, *map(ipaddress.ip_interface, ["10.0.0.1/8", "::1/64"])),
    (pd.IPvAnyNetwork, *map(ipaddress.ip_network, ["10.128.0.0/9", "2001:db8::/32"])),
    # Times.
    (dt.date, dt.date.min, dt.date.max, NOON.date()),
    (field(dt.date, gt=dt.date(1999, 12, 31), le=NOON.date()), dt.date(2000, 1, 1), NOON.date()),
    (pd.PastDate, NOON.date()),
    (pd.FutureDate, dt.date(2999, 1, 1)),
    (dt.time, dt.time(23, 59, 59, 999_999), dt.time(1, tzinfo=INDIA)),
    (field(dt.time, ge=dt.time(9), lt=dt.time(17, 30)), dt.time(9), dt.time(17, 29, 59, 5)),
    (dt.datetime, NOON, NOON.replace(microsecond=5, tzinfo=UTC), NOON.replace(tzinfo=INDIA)),
    (pd.AwareDatetime, NOON.replace(tzinfo=INDIA)),
    (pd.NaiveDatetime, NOON),
    (pd.PastDatetime, NOON),
    (pd.FutureDatetime, dt.datetime(2999, 1, 1, tzinfo=UTC)),
    (field(dt.datetime, gt=NOON, lt=NOON.replace(second=1)), NOON.replace(microsecond=1)),
    (field(dt.datetime, ge=NOON.replace(tzinfo=INDIA)), NOON.replace(tzinfo=INDIA)),
    (checked(dt.datetime, le=NOON.replace(tzinfo=UTC)), NOON.replace(tzinfo=UTC)),
    (dt.timedelta, dt.timedelta(0), dt.timedelta(400, 3661, 5), dt.timedelta(hours=-1)),
    (field(dt.timedelta, gt=dt.timedelta(0)), dt.timedelta(minutes=90)),
    (field(dt.timedelta, le=dt.timedelta(0)), dt.timedelta(0), dt.timedelta(-1)),
    (field(dt.timedelta, gt=dt.timedelta(minutes=-1), le=dt.timedelta(2)), dt.timedelta(hours=5)),
    (field(dt.timedelta, ge=QUARTER, lt=dt.timedelta(400, 61, 5)), QUARTER * 6, dt.timedelta(400)),
    (zoneinfo.ZoneInfo, zoneinfo.ZoneInfo("Europe/Paris")),
    # Containers.
    (list, [1, "a"]),
    (field(list[int], min_length=1, max_length=2), [1, 1]),
    (checked(list[int], min_length=2), [1, 1]),
    (field(Sequence[int], min_length=1, max_length=2), [1]),
    (field(collections.deque[int], max_length=2), collections.deque([1])),
    (Iterable[int],),
    (tuple[()], ()),
    (tuple[int, str], (1, "a")),
    (field(tuple[int, ...], min_length=2), (1, 2, 3)),
    (Pair, Pair(1, "a")),
    (set[str], {"a", "b"}),
    (set, {1, "a"}),
    (field(set[str], min_length=3, max_length=4), {"a", "b", "c"}),
    (field(set[field(int, ge=0, le=3)], min_length=4), {0, 1, 2, 3}),
    (field(frozenset[Colour], min_length=2), frozenset(Colour)),
    (field(set[bool | None], min_length=3), {True, False, None}),
    (field(set[Literal[0, 1, True, 2]], min_length=3), {0, 1, 2}),
    (field(set[int | Level | uuid.UUID | str], min_length=2), {1, 2}),
    (set[float], {0.5, 1.0}),
    (set[tuple[int, bool]], {(1, True), (1, False)}),
    (set[Spot], {Spot(x=1), Spot(x=2)}),
    (set[Hashable], {1}),
    (dict, {"a": [1]}),
    (dict[int, str], {0: "a", -12: "b"}),
    (dict[field(int, gt=-15, le=120), bool], {-14: True, 120: False}),
    (field(dict[field(int, ge=0, le=2), int], min_length=3), {0: 1, 1: 1, 2: 1}),
    (dict[field(float, gt=0, le=1), int], {0.5: 1}),
    (dict[Decimal, int], {Decimal("1.5"): 1}),
    (dict[bool, int], {True: 1}),
    (dict[Colour, int], {Colour.GREEN: 1, Colour.RED: 2}),
    (dict[Level, int], {Level.LOW: 1}),
    (dict[Literal["a", "b"], int], {"b": 1}),
    (dict[uuid.UUID, dt.date], {ID: NOON.date()}),
    (dict[dt.date, int], {NOON.date(): 1}),
    (dict[int | str, int], {"a": 1}),
    (dict[Short, Short], {"a": "b"}),
    (field(Mapping[str, int], min_length=1, max_length=2), {"a": 1}),
    (collections.OrderedDict[str, int], collections.OrderedDict(a=1)),
    (collections.defaultdict[str, list[int]], collections.defaultdict(list, a=[1])),
    (collections.Counter[str], collections.Counter("aab")),
    # Classes.
    (Invoice, Invoice(id=ID, issued=NOON.date(), lines=[Line(sku="ABC-01", price="9.50")])),
    (Tree, Tree(value=1, children=[Tree(value=2, children=[Tree(value=3)])])),
    (Cat | Dog, Cat(), Dog(friend=Dog(kind="puppy", friend=Cat()))),
    (field(Cat | Dog, discriminator="kind"), Cat(), Dog()),
    (Page[Cat], Page[Cat](items=[Cat()])),
    (tuple[Page[int], Page[str]], (Page[int](items=[1]), Page[str](items=["a"]))),
    (pd.RootModel[list[Level]], pd.RootModel[list[Level]]([Level.LOW])),
    (Camel, Camel(first_name="Ann")),
    (Aliased,),
    (Tidied, Tidied(name="Ann", age=3)),
    (Point, Point(1.0, near=[Point(2.0)])),
    (Scaled, Scaled(2)),
    (Film, {"title": "Up"}, {"title": "Up", "year": 2009}),
    (model(a=(int | SkipJsonSchema[None], None), b=(Callable | None, None), c=(type[int], int)),),
    (model(a=field(int, json_schema_extra={"example": 1}, description="A.", examples=[1])),),
    (model(a=Annotated[int, pd.PlainValidator(int, json_schema_input_type=bool)]),),
    (model(a=field(str, json_schema_extra={"required": True})),),
    (model(ConfigDict(json_schema_extra={"additionalProperties": False}), a=int),),
    (model(ConfigDict(validate_default=True), a=(int, None), b=(int, 1), c=(Tree, 1)),),
    (model(a=pd.SkipValidation[int], b=pd.SerializeAsAny[Cat], c=pd.InstanceOf[Cat]),),
    (model(ConfigDict(use_enum_values=True, allow_inf_nan=False), a=Colour, b=float),),
    (model(STRICT, a=Decimal, b=dt.datetime, c=dt.timedelta, d=uuid.UUID, e=Level, f=Fraction),),
    (model(STRICT, a=set[int], b=dict[int, float], c=Path, d=pd.AnyUrl, e=pd.IPvAnyAddress),),
    (model(STRICT, a=dict[bool, Pair], b=dict[Level, complex], c=pd.ByteSize, d=Point),),
]  # fmt: skip


def label(case):
    return re.sub(r"typing\.|annotation=NoneType, required=True, | at 0x\w+", "", repr(case[0]))


@pytest.mark.parametrize("case", CASES, ids=label)
def test_pydantic_accepts_what_the_masks_allow(case, byte_vocab):
    constraint, adapter = ts.JsonSchema(case[0]), TypeAdapter(case[0])
    assert constraint.warnings == []
    for text in byte_walks(ts.compile(constraint, byte_vocab), WALKS):
        adapter.validate_json(text)


@pytest.mark.parametrize("case", [case for case in CASES if case[1:]], ids=label)
def test_ordinary_values_are_admitted_and_parsed(case):
    tp, *values = case
    constraint = ts.JsonSchema(tp)
    for value in values:
        compact = TypeAdapter(tp).dump_json(value, by_alias=True)
        expected = TypeAdapter(tp).validate_json(compact)
        for text in (compact, json.dumps(json.loads(compact), ensure_ascii=False, indent=2)):
            parsed = constraint.parse(text)
            assert (parsed, type(parsed)) == (expected, type(expected))


@pytest.mark.parametrize("tp", [Camel, Aliased, Film, Point, Invoice, Dog], ids=repr)
def test_open_objects_in_any_order_are_accepted_too(tp, byte_vocab):
    constraint = ts.JsonSchema(tp, property_order="any", extra_properties=True)
    for text in byte_walks(ts.compile(constraint, byte_vocab), WALKS):
        TypeAdapter(tp).validate_json(text)


def test_parse_returns_an_instance():
    line = {"sku": "ABC-01", "price": 9.5}
    invoice = {"id": str(ID), "issued": "2024-02-29", "lines": [line], "notes": {"7": "a"}}
    constraint = pickle.loads(pickle.dumps(ts.JsonSchema(Invoice)))
    assert constraint.parse(json.dumps(invoice)) == Invoice(
        id=ID, issued=NOON.date(), lines=[Line(sku="ABC-01", price=Decimal("9.5"))], notes={7: "a"}
    )


def test_standard_typed_dicts_and_local_classes():
    class Track(typing.TypedDict, total=False):
        title: str
        next: "Track"

    @dataclasses.dataclass(frozen=True, slots=True)
    class Album:
        tracks: list[Track]
        sequel: "Album | None" = None

    text = '{"tracks": [{"next": {"title": "a"}}], "sequel": {"tracks": []}}'
    assert ts.JsonSchema(Album).parse(text) == Album([{"next": {"title": "a"}}], Album([]))


class Folder(typing.TypedDict, total=False):
    files: "list[File]"


class File(Folder):
    owner: "Folder | None"


def test_standard_typed_dicts_may_inherit_and_refer_to_each_other():
    before, constraint = dict(vars(File)), ts.JsonSchema(File)
    assert constraint.matches('{"files": [{"owner": {}}], "owner": null}')
    assert not constraint.matches('{"files": [{}], "owner": null}')
    assert vars(File) == before


def test_a_build_shows_no_hook_to_other_threads_and_leaves_none_when_it_fails():
    def has_hook():
        return hasattr(File, "__get_pydantic_core_schema__")

    class Failing:
        @classmethod
        def __get_pydantic_core_schema__(cls, source, handler):
            class Late(typing.TypedDict):
                a: int

            assert not ts.JsonSchema(Late).matches("{}")
            with ThreadPoolExecutor(1) as pool:
                assert not pool.submit(has_hook).result()
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        ts.JsonSchema(tuple[File, Failing])
    assert not has_hook()


@pytest.mark.skipif(sys.version_info < (3, 11), reason="a TypedDict cannot be generic")
def test_a_standard_typed_dict_may_be_generic():
    item = typing.TypeVar("item")

    class Box(typing.TypedDict, typing.Generic[item]):
        a: item

    pair = ts.JsonSchema(tuple[Box[int], Box[str]])
    assert pair.parse('[{"a": 1}, {"a": "x"}]') == ({"a": 1}, {"a": "x"})
    assert not pair.matches('[{"a": 1}, {"a": 1}]')


def test_a_custom_validator_runs_only_in_parse():
    constraint = ts.JsonSchema(Annotated[int, at.Predicate(lambda number: number % 2)])
    assert constraint.matches("2")
    with pytest.raises(pd.ValidationError):
        constraint.parse("2")


@pytest.mark.parametrize(
    ("tp", "admitted", "left_out"),
    [
        (Camel, '{"firstName": "a"}', '{"firstName": "a", "other": 1}'),
        (Aliased, '{"a/b ~ é": 1, "q": 2}', '{"plain": 1}'),
        (field(Cat | Dog, discriminator="kind"), '{"kind": "cat"}', "{}"),
        (set[int], "[1, 2]", "[1, 1]"),
        (field(str, json_schema_extra={"enum": ["a"]}), '"a"', '"b"'),
        (Annotated[int, pd.WithJsonSchema({"maximum": 3})], "3", "4"),
        (field(Decimal, multiple_of=Decimal("0.05")), "1.15", "1.16"),
        (field(str, pattern=r"^\w\d$"), '"é٣"', '"é½"'),
        (field(str, pattern=r"^[\w.-]+\s\b.$"), '"José-日\xa0ß"', '"José\xa0-"'),
        (field(str, pattern=re.compile(r"^\N{DEGREE SIGN}\\N$")), r'"°\\N"', '"°N"'),
        (field(str, pattern=re.compile("^i$", re.IGNORECASE)), '"ı"', '"j"'),
        (field(str, pattern=re.compile(r"^[^\ud800]$")), '"a"', '"ab"'),
        (field(str, pattern=r"(?-u)^\w$"), '"e"', '"é"'),
        (field(str, pattern=re.compile(r"^[\w-]$", re.ASCII)), '"e"', '"é"'),
        (model(ConfigDict(validate_default=True), a=(int, None), b=(int, 1)), '{"a": 1}', "{}"),
    ],
)
def test_what_is_written(tp, admitted, left_out):
    constraint = ts.JsonSchema(tp)
    assert (constraint.matches(admitted), constraint.matches(left_out)) == (True, False)


def around(rng, centre, unit):
    return centre + unit * rng.choice([-1, 1]) * rng.choice([0, 1, 10 ** rng.randint(0, 13) * 6])


@pytest.mark.parametrize(
    ("tp", "centre", "unit"),
    [
        (dt.timedelta, dt.timedelta(), dt.timedelta.resolution),
        (dt.datetime, NOON, dt.timedelta.resolution),
        (Decimal, Decimal(0), Decimal("0.0001")),
        (float, 0.0, 1e-4),
    ],
    ids=["timedelta", "datetime", "Decimal", "float"],
)
def test_random_bounds_admit_exactly_the_values_within(tp, centre, unit, byte_vocab):
    rng = random.Random(0)
    for _ in range(WALKS):
        limit = around(rng, around(rng, centre, unit), unit)
        name = rng.choice(["gt", "ge", "lt", "le"])
        bounded = field(tp, **{name: limit})
        constraint = ts.JsonSchema(bounded)
        for value in (around(rng, limit, unit) for _ in range(30)):
            text = TypeAdapter(tp).dump_json(value)
            assert constraint.matches(text) == getattr(operator, name)(value, limit), (limit, text)
        for text in byte_walks(ts.compile(constraint, byte_vocab), 5):
            TypeAdapter(bounded).validate_json(text)


class Opaque:
    pass


class Unfinished(BaseModel):
    part: "Missing"  # noqa: F821


@pytest.mark.parametrize(
    ("tp", "location", "reason"),
    [
        (Opaque, None, "Pydantic cannot validate"),
        (v1.create_model("Old", a=(int, ...)), "", "pydantic.v1"),
        (Unfinished, None, "Missing"),
        (model(a=list[pd.FilePath]), "/properties/a/items", "PathType"),
        (model(a=Callable), "/properties/a", "no JSON form"),
        (Annotated[str, pd.EncodedStr(encoder=pd.EncoderProtocol)], "", "EncodedStr"),
        (set[pd.Json[int]], "/items/x-tokensieve", "uniqueItems"),
        (dict[tuple[int, int], int], "/propertyNames", "cannot be the key"),
        (set[Cat], "/items", "must be frozen"),
        (field(set[float], min_length=2), "/items", "different texts can give equal"),
        (field(set[Path], min_length=2), "/items", "different texts can give equal"),
        (field(set[int | bool], min_length=2), "/items", "different texts can give equal"),
        (field(str, pattern=re.compile(r"(a)\1")), "", "not supported"),
        (model(a=field(str, pattern="a*+")), "/properties/a", r"'a\*\+' in the pattern"),
        (field(str, pattern=r"\<a"), "", "not supported"),
        (field(str, pattern=r"(?mR)^a"), "", "not supported"),
    ],
)
def test_what_cannot_be_enforced_is_refused(tp, location, reason):
    with pytest.raises(ts.ConstraintError, match=reason) as caught:
        ts.JsonSchema(tp)
    assert caught.value.location == location


@pytest.mark.parametrize("engine", ["rust-regex", "python-re"])
def test_random_field_patterns_admit_what_pydantic_does(engine):
    rng = random.Random(engine)
    texts, admitted = short_texts(rng), 0
    for _ in range(WALKS * 4):
        flags = rng.choice(["", "", "(?i)", "(?m)", "(?s)"])
        pattern = flags + rng.choice(["{}", "^(?:{})$"]).format(random_pattern(rng, True, depth=2))
        try:
            tp = model(ConfigDict(regex_engine=engine), a=field(str, pattern=pattern))
        except (SchemaError, re.error):
            continue
        constraint = ts.JsonSchema(tp)
        for value in texts:
            text = json.dumps({"a": value}, ensure_ascii=False)
            if constraint.matches(text):
                tp.model_validate_json(text)
                admitted += 1
            elif "$" not in pattern or not value.endswith("\n"):
                with pytest.raises(pd.ValidationError):
                    tp.model_validate_json(text)
    assert admitted > 1000


@pytest.mark.parametrize("engine", ["rust-regex", "python-re"])
@pytest.mark.parametrize("atom", [r"\w", r"\d", r"\s", "(?i:[a-zÀ-ɏ])"])
def test_a_class_has_the_characters_that_pydantic_gives_it(atom, engine):
    """Pydantic's tables of Unicode are its own, so they may come to differ from the engine's."""
    chars = [chr(code) for code in range(0x34000) if not 0xD800 <= code < 0xE000]
    has = SchemaValidator({"type": "str", "pattern": atom, "regex_engine": engine})
    inside = set(filter(has.isinstance_python, chars))
    config = ConfigDict(regex_engine=engine)
    has_only = ts.JsonSchema(model(config, a=field(str, pattern=f"^{atom}*$")))
    has_some = ts.JsonSchema(model(config, a=field(str, pattern=atom)))
    assert has_only.matches(json.dumps({"a": "".join(inside)}, ensure_ascii=False))
    outside = "".join(char for char in chars if char not in inside)
    assert not has_some.matches(json.dumps({"a": outside}, ensure_ascii=False))
