"""`describe`: what a chat's model is told of its constraint."""

import copy
import datetime
from typing import Annotated, Literal

import pytest
from pydantic import BaseModel, Field
from support.chats import Scripted

import tokensieve as ts
from tokensieve._decoding.telling import told

CHAT = [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "Go."}]


class Item(BaseModel):
    count: int = Field(description="How many\n  were sold")
    parts: list["Item"] = []


class Receipt(BaseModel):
    """A sale."""

    day: datetime.date = Field(description="When it was paid")
    kind: Literal["cash", "card"] | None
    items: list[Item]


def words(constraint, **options):
    model = Scripted("")
    ts.generate(model, CHAT, constraint, **options)
    return model.prompts[0].partition("system\nBe brief.")[2].partition("<|over|>")[0].strip()


def test_the_form_and_the_descriptions_end_the_system_message():
    before = copy.deepcopy(CHAT)
    assert words(Receipt).splitlines() == [
        "Reply only with JSON in this form:",
        '{"day": "YYYY-MM-DD", "kind": "cash" | "card" | null, '
        '"items": [{"count": integer, "parts": [..., ...] (optional)}, ...]}',
        "A sale.",
        "day: When it was paid",
        "items.count: How many were sold",
    ]
    assert before == CHAT


@pytest.mark.parametrize(
    ("constraint", "options"),
    [
        (int, {}),
        (Receipt, {"describe": False}),
        (None, {"describe": True}),
        (int, {"reason": 5, "describe": True}),
        (ts.Lark("start: /[0-9]/"), {"describe": True}),
    ],
)
def test_the_prompt_may_stay_as_it_is(constraint, options):
    assert words(constraint, **options) == ""


def test_a_model_that_works_first_hears_the_descriptions_but_is_not_asked_for_json():
    told = words(Receipt, reason=5)
    assert ("When it was paid" in told, "JSON" in told) == (True, False)


def test_choices_and_short_patterns_are_told():
    assert words(ts.Choice(["yes", "no"]), describe=True).endswith('"yes", "no"')
    assert words(ts.Regex("[0-9]+"), describe=True).endswith("[0-9]+")
    assert words(ts.Choice(map(str, range(5000))), describe=True) == ""


def test_a_quotes_source_is_not_repeated():
    quote = ts.Quote("Ann lives here. " * 99)
    for constraint in (quote, Annotated[str, quote]):
        told = words(constraint, describe=True, max_tokens=6)
        assert ("copied exactly" in told, "Ann" in told) == (True, False)


def test_a_large_schema_is_told_briefly():
    def level(number):
        below = {"$ref": f"#/$defs/{number + 1}"} if number < 8 else {"enum": [*range(900)]}
        fields = {f"field{at}": below | {"description": "word " * 500} for at in range(12)}
        return {"type": "object", "properties": fields}

    schema = {"$defs": {str(number): level(number) for number in range(9)}, "$ref": "#/$defs/0"}
    told = words(schema)
    assert ('"field11"' in told, len(told) < 3100) == (True, True)


def test_a_description_gives_way_to_the_answer_in_a_small_context():
    class Small(Scripted):
        def _driver(self):
            driver = ts._models.Driver(self)
            driver.room = lambda start: 50 - len(start)
            return driver

    assert ts.generate(Small("12"), CHAT, int, describe=True).value == 12


def test_a_system_message_keeps_its_image():
    image = {"type": "image", "image": "logo.png"}
    chat = told([{"role": "system", "content": [image]}, CHAT[1]], ts.JsonSchema(Receipt))
    first, second = chat[0]["content"]
    assert (first, "When it was paid" in second["text"]) == (image, True)
