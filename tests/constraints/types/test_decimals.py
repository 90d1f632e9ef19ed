"""A `Decimal` that is written as a JSON number keeps every digit, wherever it stands."""

import datetime
from dataclasses import dataclass
from decimal import Decimal
from operator import attrgetter, itemgetter
from typing import Annotated, NamedTuple

import pydantic as pd
import pytest
from support.walking import byte_walks

import tokensieve as ts

NUMBERS = [
    "12345678901234567.89",
    "0.1000000000000000000001",
    "123456789012345678901234567",
    "1e-7",
]
UNCHANGED = pd.BeforeValidator(lambda value: value)


class Strict(pd.BaseModel, strict=True):
    day: datetime.date
    value: Decimal = pd.Field(alias="v")


class Watched(Strict, strict=False):
    @pd.model_validator(mode="before")
    @classmethod
    def with_a_date(cls, data):
        return {**data, "day": datetime.date.fromisoformat(data["day"])}


class Tree(pd.BaseModel):
    value: Decimal | None = None
    branches: list["Tree"] = []


@dataclass
class Mixed:
    ratio: float
    value: Decimal


class Pair(NamedTuple):
    label: str
    value: Decimal


def itself(value):
    return value


VALUE = attrgetter("value")
PLACES = {
    "bare": (Decimal, "%s", itself),
    "or-text": (Decimal | str, "%s", itself),
    "validated": (Annotated[Decimal, UNCHANGED], "%s", itself),
    "plainly-validated": (
        Annotated[Decimal, pd.PlainValidator(lambda v: Decimal(str(v)))],
        "%s",
        itself,
    ),
    "root": (pd.RootModel[Decimal], "%s", attrgetter("root")),
    "list": (list[Decimal], '["1", %s]', itemgetter(1)),
    "tuple": (tuple[float, Decimal], "[0.5, %s]", itemgetter(1)),
    "named-tuple": (Pair, '["a", %s]', VALUE),
    "dict": (dict[int, Decimal], '{"1": %s}', itemgetter(1)),
    "dataclass": (Mixed, '{"ratio": 0.10, "value": %s}', VALUE),
    "strict": (Strict, '{"day": "2024-02-29", "v": %s}', VALUE),
    "watched": (Watched, '{"day": "2024-02-29", "v": %s}', VALUE),
    "recursive": (Tree, '{"branches": [{"value": %s}]}', lambda tree: tree.branches[0].value),
    "annotated-model": (Annotated[Tree, pd.Field(title="A tree")], '{"value": %s}', VALUE),
}


@pytest.mark.parametrize("place", PLACES)
def test_every_digit_is_kept(place):
    tp, template, find = PLACES[place]
    constraint = ts.JsonSchema(tp)
    for number in NUMBERS:
        value = find(constraint.parse(template % number))
        assert (type(value), value) == (Decimal, Decimal(number))


def test_a_float_beside_a_decimal_stays_a_float():
    parsed = ts.JsonSchema(Mixed).parse('{"ratio": 0.1000000000000000000001, "value": 19.90}')
    assert repr(parsed) == "Mixed(ratio=0.1, value=Decimal('19.90'))"


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"max_digits": 20},
        {"max_digits": 500},
        {"max_digits": 500, "gt": Decimal("1e60")},
        {"max_digits": 30, "decimal_places": 18},
        {"gt": Decimal("0.1"), "lt": Decimal("0.1000001")},
        {"multiple_of": Decimal("0.05")},
    ],
)
def test_what_the_masks_allow_parses_to_the_number_written(settings, byte_vocab):
    constraint = ts.JsonSchema(Annotated[Decimal, pd.Field(**settings)])
    for text in byte_walks(ts.compile(constraint, byte_vocab), 30):
        assert constraint.parse(text) == Decimal(text.strip().strip('"'))
