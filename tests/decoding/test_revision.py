"""`revise`: what the model meant, spelt as the constraint wants it."""

import datetime
import gc
import json
import random
from decimal import Decimal

import pytest
from support.copying import ASCII, MERGED, copier, record

import tokensieve as ts
from tokensieve._decoding.output import Output

DATE = {"type": "string", "format": "date"}
NUMBER = {"type": "number"}


def pattern(text):
    return {"type": "string", "pattern": f"^{text}$"}


def answer(schema, draft, tokens=ASCII, then="", **options):
    model = copier(f'{{"v": {draft}}}', then, tokens=tokens)
    return ts.generate(model, ">", record(v=schema), **{"max_tokens": 60} | options)


def flagged(result):
    return [(each.pointer, each.wanted) for each in doubts(result) if each.pointer]


def doubts(result):
    return [each for each in result.overrides if each.cause != "spelling"]


@pytest.mark.parametrize("tokens", [ASCII, MERGED])
@pytest.mark.parametrize(
    ("schema", "draft", "value"),
    [
        (DATE, '"03/14/2025"', "2025-03-14"),
        (DATE, '"14.3.25"', "2025-03-14"),
        (DATE, '"Monday, March 3rd, 2025"', "2025-03-03"),
        (NUMBER, "1,250.50", 1250.5),
        (NUMBER, '"1.250,50 €"', 1250.5),
        (NUMBER, '"-$45"', -45),
        (NUMBER, "007", 7),
        ({"type": "integer"}, '"USD 1,250.00"', 1250),
        (pattern(r"\d{2}:\d{2}"), '"3:45 PM"', "15:45"),
        (pattern(r"\d{10}"), '"(555) 123-4567"', "5551234567"),
        (pattern(r"[A-Z]{2}-\d{4}"), '"ab 1234"', "AB-1234"),
    ],
)
def test_a_figure_with_one_reading_is_respelt_and_not_doubted(tokens, schema, draft, value):
    result = answer(schema, draft, tokens, json.dumps({"v": value}))
    assert (result.value, flagged(result)) == ({"v": value}, [])
    assert result.usage.output_tokens == len(result.tokens)
    assert result.usage.discarded_tokens > 0
    assert answer(schema, draft, tokens, revise=False).value != {"v": value}


def test_a_respelt_value_is_named_with_its_draft():
    assert answer(DATE, '"03/14/2025"').overrides == (
        ts.Override(7, "/v", "03/14/2025", "2025-03-14", pytest.approx(1, 0.01), "spelling"),
    )


def test_offsets_count_characters_and_come_in_order():
    texts = '{"a": "ä€", "b": 1,250, "c": "x"}', '{"a": "ä€", "b": 1250, "c": "x"}'
    schema = record(a={"type": "string"}, b=NUMBER, c={"enum": ["1", "2"]})
    result = ts.generate(copier(*texts), ">", schema)
    named = [(result.text[it.offset :][:4], it.pointer, it.cause) for it in result.overrides]
    assert named == [("1250", "/b", "spelling"), ('1"}', "/c", "constraint")]


def wavering(*texts, after, **odds):
    """A copier that has these `odds` of a mark, a digit and a closing brace `after` a text."""
    sure, marks = copier(*texts)._table, {"comma": ",", "dash": "-", "five": "5", "close": "}"}
    row = [sum(p for name, p in odds.items() if marks[name] == t) for t in [*ASCII, "end"]]
    return ts.TableModel(ASCII, lambda text: row if text.endswith(after) else sure(text))


def test_a_favourite_that_the_mask_removed_counts_although_it_had_under_half():
    model = wavering('{"v": 12,5}', '{"v": 125}', after=": 12", comma=0.45, five=0.3, close=0.25)
    schema = ts.JsonSchema(record(v=NUMBER), extra_properties=False)
    assert ts.generate(model, ">", schema, revise=False).value == {"v": 125}
    result = ts.generate(model, ">", schema)
    assert result.value == {"v": 12.5}
    assert result.overrides[0] == ts.Override(
        6, "/v", "12,5", "12.5", pytest.approx(0.45), "spelling"
    )


def test_a_bent_value_with_no_spelling_is_named_although_its_favourite_had_under_half():
    model = wavering('{"v": 3-4}', '{"v": 35}', after=": 3", dash=0.45, five=0.3, close=0.25)
    assert ts.generate(model, ">", record(v=NUMBER)).overrides == (
        ts.Override(6, "/v", "3-4", "35", pytest.approx(0.45), "constraint"),
    )


def test_dates_and_amounts_agree_with_the_standard_library():
    rng = random.Random(0)
    for _ in range(30):
        day = datetime.date(rng.randint(1900, 2100), rng.randint(1, 12), rng.randint(13, 28))
        form = rng.choice(
            ["%d %b %Y", "%B %d, %Y", "%m-%d-%Y", "%d/%m/%Y", "%d.%m.%Y", "%A %d %B %Y"]
        )
        assert answer(DATE, json.dumps(day.strftime(form))).value == {"v": day.isoformat()}
        amount, marks = (
            Decimal(rng.randrange(10 ** rng.randint(1, 9))) / 100,
            rng.choice([",.", ".,", " ,", "'."]),
        )
        text = f"{amount:,.2f}".translate(str.maketrans(",.", marks))
        assert answer(NUMBER, f'"€{text}"').value == {"v": float(amount)}


@pytest.mark.parametrize("value", ["2025-03-04", "2025-04-03"])
def test_the_model_chooses_between_two_readings_and_the_value_is_named(value):
    model = copier('{"v": "3/4/2025"}', f'{{"v": "{value}"}}')
    result = ts.generate(model, ">", record(v=DATE))
    assert result.value == {"v": value}
    assert result.overrides == (
        ts.Override(7, "/v", "3/4/2025", value, pytest.approx(1, 0.01), "constraint"),
    )


@pytest.mark.parametrize(
    ("schema", "draft"),
    [
        (DATE, '"14 März 2025"'),
        (DATE, '"March 2025"'),
        (DATE, '"14/03/2025 10:30"'),
        (DATE, '"not on the receipt at all"'),
        (NUMBER, '"1.5 million"'),
        (NUMBER, '"(45.00)"'),
        (NUMBER, '"3-4"'),
        ({"type": "integer"}, "45.50"),
        ({"type": "integer", "maximum": 5}, "7"),
    ],
)
def test_what_cannot_be_respelt_for_sure_is_named(schema, draft):
    assert flagged(answer(schema, draft))[0][0] == "/v"


def test_a_number_in_the_place_of_a_string_is_quoted():
    assert answer({"type": "string"}, "02134", MERGED).value == {"v": "02134"}
    assert "02134" not in answer({"type": "string"}, "02134", MERGED, revise=False).text


@pytest.mark.parametrize("amount", ["19,033.55", "19 033,55"])
def test_forced_text_does_not_cut_a_number_of_the_prompt_short(amount):
    schema = ts.JsonSchema(record(v=NUMBER, w={"const": 1}), whitespace="spaced")
    schema = schema if "." in amount else record(v=NUMBER)
    result = ts.generate(copier(f'{{"v": {amount}}}'), f"Pay {amount}>", schema)
    assert result.value["v"] == 19033.55


def test_a_second_draft_is_used_but_doubted():
    result = ts.generate(copier('"TOTAL"', '"12-15-2023"'), ">", DATE)
    assert (result.value, result.overrides[0].wanted) == ("2023-12-15", "12-15-2023")


def test_the_rest_is_written_after_the_revised_value():
    texts = '{"a": 1,250, "b": "x"}', '{"a": 1250, "b": "03/14/2025"}'
    result = ts.generate(copier(*texts), ">", record(a=NUMBER, b=DATE))
    assert result.value == {"a": 1250, "b": "2025-03-14"}


def test_the_confidence_is_that_of_the_draft():
    sure = copier('"03/14/2025"')._table

    def table(text):
        return (
            [float(t in "47") * (3 if t == "4" else 1) for t in [*ASCII, "end"]]
            if text.endswith("03/1")
            else sure(text)
        )

    result = ts.generate(ts.TableModel(ASCII, table), ">", DATE)
    assert (result.value, result.confidence) == ("2025-03-14", {"": pytest.approx(0.75, 0.02)})


def test_a_number_that_has_lost_its_point_is_drafted_between_quotes():
    model = copier('{"v": 5746}', '{"v": "57,46"}')
    result = ts.generate(model, "Total 57,46 >", record(v=NUMBER))
    assert result.value == {"v": 57.46}
    assert result.overrides == (ts.Override(6, "/v", "5746", "57.46", 0, "revision"),)
    assert ts.generate(model, "57,46 or 5746 >", record(v=NUMBER)).value == {"v": 5746}
    for quoted in ("5746", "99"):
        model = copier('{"v": 5746}', f'{{"v": "{quoted}"}}')
        assert ts.generate(model, "Total 57,46 >", record(v=NUMBER)).value == {"v": 5746}


@pytest.mark.parametrize(
    ("prompt", "number", "amount"),
    [
        ("Total 57,46 €", "5746", "57,46"),
        ("Total 7.528,52", "752852.52", "7.528,52"),
        ("Total 7 528,52", "7528520", "7 528,52"),
        ("Total 57,46", "57.46", None),
        ("Total 57,46 or 5746", "5746", None),
        ("Total 5,746", "5746", None),
        ("Pi is 3,14159", "3.14159265", None),
        ("In cents, $57.46", "5746", None),
    ],
)
def test_a_number_that_has_dropped_a_decimal_comma_is_named(prompt, number, amount):
    model = copier(f'{{"v": {number}}}', f'{{"v": "{number}"}}')
    named = [ts.Override(6, "/v", amount, number, 0, "prompt")] if amount else []
    assert list(ts.generate(model, f"{prompt} >", record(v=NUMBER)).overrides) == named


def test_a_whole_text_and_a_call_are_revised():
    day = ts.Regex("[0-9]{4}-[0-9]{2}-[0-9]{2}")
    assert ts.generate(copier("March 14, 2025. So"), ">", day).text == "2025-03-14"
    tools = ts.Tools([{"name": "f", "parameters": record(v=DATE)}], ("(", ")"), "required", False)
    result = ts.generate(copier('({"name": "f", "arguments": {"v": "3/14/2025"}})'), ">", tools)
    assert result.value[0].arguments == {"v": "2025-03-14"}
    assert list(result.confidence) == ["/0/name", "/0/arguments/v"]


def test_an_answer_that_the_mask_left_alone_costs_nothing_more():
    model, schema = copier('{"a": 12, "b": "2025-03-14"}'), record(a=NUMBER, b=DATE)
    assert ts.generate(model, ">", schema) == ts.generate(model, ">", schema, revise=False)


def test_streams_budgets_and_batches_hold():
    model = copier('{"a": "1,250.5", "b": "x"}', '{"a": 1250.5, "b": "3/4/2025"}', tokens=MERGED)
    schema = record(a=NUMBER, b=DATE)
    for budget in range(21, 36, 2):
        options = {"max_tokens": budget, "temperature": 1.5, "seed": budget}
        result = ts.generate(model, ">", schema, **options)
        assert len(result.tokens) <= budget
        assert b"".join(map(model.vocab.token_bytes, result.tokens[:-1])).decode() == result.text
        pieces = list(ts.stream(model, ">", schema, **options))
        assert ("".join(each.delta for each in pieces), pieces[-1].result) == (result.text, result)
        assert ts.generate_many(model, [">"] * 3, schema, **options)[0] == result
    assert ts.generate(model, ">", schema, budget).value["a"] == 1250.5


def test_a_wish_for_other_layout_is_no_override():
    for text in ('```json\n{"v": 1}', '{"v": 1', '{"v":      1}'):
        schema = ts.JsonSchema(record(v={"enum": [1, 2]}), extra_properties=False)
        assert ts.generate(copier(text, '{"v": 1}'), ">", schema).overrides == ()


def spelt(draft, form):
    """The text under the regex `form`, and whether it is doubted."""
    result = ts.generate(copier(draft), ">", ts.Regex(form), 60)
    return result.text, bool(doubts(result))


@pytest.mark.parametrize(
    ("draft", "form", "text"),
    [
        ("$3.5", r"\$\d+\.\d{2}", "$3.50"),
        ("$1250.5", r"\$\d{1,3}(,\d{3})?\.\d{2}", "$1,250.50"),
        ("1.5 kg", r"\d+\.\d{2} KG", "1.50 KG"),
        ("Room 12", r"[A-Z0-9 -]{1,9}", "ROOM 12"),
        ("(10.0.0.1)", r"[0-9.]{1,9}", "10.0.0.1"),
        ("sat 12-34", r"[A-Z0-9 -]{1,9}", "SAT 12-34"),
        ("Mon 3/14/2025", r"\d\d/\d\d/\d{4}", "03/14/2025"),
        ("+1 555 123 4567", r"\+\d{11}", "+15551234567"),
        ("3.45", r"\d\d:\d\d", "03:45"),
    ],
)
def test_a_spelling_keeps_the_value_and_what_it_can_of_the_punctuation(draft, form, text):
    assert spelt(draft, form) == (text, False)


@pytest.mark.parametrize(
    ("draft", "form", "misreading"),
    [
        ("3-4", r"\d{1,9}", "34"),
        ("6 * 7 = 42", r"\d{1,9}", "6742"),
        ("42, 43, 44", r"\d{1,9}", "424344"),
        ("1/2", r"\d\.\d", "1.2"),
        ("1,250", r"\$\d\.\d{3}", "$1.250"),
        ("usd -45", r"USD \d\d", "USD 45"),
        ("1.5", r"\d:\d\d", "1:05"),
        ("10:15:30", r"20\d\d-\d\d-\d\d", "2030-10-15"),
    ],
)
def test_no_spelling_says_something_else(draft, form, misreading):
    text, is_doubted = spelt(draft, form)
    assert text != misreading
    assert is_doubted


@pytest.mark.parametrize("sign", "+-")
@pytest.mark.parametrize("day", ["2025-03-14", "03/14/2025"])
def test_a_time_zone_keeps_its_sign(day, sign):
    result = answer({"type": "string", "format": "date-time"}, f'"{day} 10:30:00 {sign}05:00"')
    assert result.value == {"v": f"2025-03-14T10:30:00{sign}05:00"}


@pytest.mark.parametrize("minus", "\u2212\u2013")
def test_a_typeset_minus_is_not_dropped(minus):
    tokens = [*ASCII, minus]
    assert answer(NUMBER, f'"{minus}45"', tokens).value == {"v": -45}
    assert flagged(answer(pattern(r"\d\d"), f'"{minus}45"', tokens))


@pytest.mark.parametrize("draft", ["≤45", "45+", "±45", "45?"])
def test_a_bound_or_a_guess_is_doubted(draft):
    assert flagged(answer(NUMBER, f'"{draft}"', [*ASCII, "≤", "±"]))


def test_free_text_beside_json_is_not_revised():
    model = copier("So: 250!{}", 'So: "2.50"')
    constraint = ts.Text(until="!") + ts.JsonSchema({"type": "object"})
    assert ts.generate(model, "100 at 2.50 >", constraint).text == "So: 250!{}"


def test_a_long_string_does_not_keep_every_step():
    def outputs():
        return sum(type(each) is Output for each in gc.get_objects())

    before, model = outputs(), copier(f'"{"a" * 200}"')
    pieces = ts.stream(model, ">", {"type": "string"})
    assert any(len(piece.text) > 150 for piece in pieces)
    assert outputs() - before < 20
