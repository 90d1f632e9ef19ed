"""`confidence` and `overrides`, against probabilities worked out by hand or by plain passes."""

import dataclasses
import json
import math
import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.networks import PERSON, constant, plain_logprobs, scripted, tiny, wrap

import tokensieve as ts

ASCII = ["\n", *map(chr, range(32, 127))]


def after(steps, tokens=ASCII):
    """A model whose next token has the odds of the longest key that ends the text."""

    def table(text):
        odds = steps[max((key for key in steps if text.endswith(key)), key=len)]
        return [odds.get(token, 1e-9) for token in [*tokens, None]]

    return ts.TableModel(tokens, table)


def record(whitespace="compact", **fields):
    schema = {"properties": fields, "required": list(fields), "additionalProperties": False}
    return ts.JsonSchema(schema | {"type": "object"}, whitespace=whitespace)


def test_each_value_has_its_own_probability():
    steps = {
        '"n":': {"1": 0.6, "2": 0.2, '"': 0.2},
        "1": {"2": 0.7, ",": 0.3},
        "12": {",": 0.9, "0": 0.1},
        '"ok":': {"t": 0.8, "f": 0.2},
    }
    schema = record(n={"type": "integer"}, ok={"type": "boolean"}, v={"const": "x"})
    result = ts.generate(after(steps), "", schema)
    assert result.value == {"n": 12, "ok": True, "v": "x"}
    # The model's wish for a string is no doubt about the number.
    assert result.confidence == pytest.approx({"/n": 0.75 * 0.7 * 0.9, "/ok": 0.8, "/v": 1})
    assert result.overrides == ()
    asked = ts.generate(after(steps | {"": {}}), "", schema, jump_forward=False)
    assert asked.confidence == pytest.approx(result.confidence)


def test_layout_is_no_part_of_a_value():
    steps = {
        "": {"{": 1},
        "{": {'"': 0.5, "\n": 0.4},
        's"': {":": 1},
        ":": {' "': 0.5, '"': 0.3, "n": 0.2},
        ': "': {"a": 0.9, "b": 0.1},
        "a": {'"}': 0.4, '"': 0.3, "a": 0.3},
    }
    schema = record("flexible", s={"type": ["string", "null"]})
    result = ts.generate(after(steps, [*ASCII, ' "', '"}']), "", schema)
    assert result.text == '{"s": "a"}'
    assert result.confidence == pytest.approx({"/s": 0.8 * 0.9 * 0.7})


def test_a_mangled_date_is_doubtful_and_names_what_was_wanted():
    steps = {"": {"0": 1}, "0": {"3": 1}, "03": {"/": 0.99, "1": 0.01}, "1": {"4": 1}}
    schema = record(é={"const": 1}, date={"type": "string", "pattern": "^[0-9]{4}$"})
    result = ts.generate(after(steps, [*ASCII, "é"]), "", schema)
    assert (result.value["date"], result.finish) == ("0314", "complete")
    assert result.confidence["/date"] == pytest.approx(0.01, abs=1e-5)
    (found,) = result.overrides
    assert found == ts.Override(17, "/date", "/", "1", pytest.approx(0.99), "constraint")
    assert result.text[: found.offset].endswith('"03')
    again = pickle.loads(pickle.dumps(result))
    assert (again.confidence, again.overrides) == (result.confidence, result.overrides)


@pytest.mark.parametrize(
    ("written", "fields", "pointer", "wanted"),
    [
        ('{"a": 1,250, "b": 2}', "ab", "/a", "2"),
        ('{"a": 1,250}', "a", "/a", ","),
        ('{"a": 1.5}', "a", "/a", "."),
        ('{"a": null}', "a", "/a", "n"),
        ('{"a": 1250, "b": 2}', "a", "", ","),
    ],
)
def test_an_override_belongs_to_a_value_or_to_what_is_around_it(written, fields, pointer, wanted):
    schema = record("flexible", **{name: {"type": "integer"} for name in fields})
    first = ts.generate(scripted(ASCII, written), "", schema, 40, revise=False).overrides[0]
    assert (first.pointer, first.wanted) == (pointer, wanted)


@pytest.mark.parametrize("constraint", [None, ts.Regex("a*b"), str])
def test_the_budget_overrides_too(constraint):
    model = constant(["a", "b", '"', '" '], [0.9, 0.03, 0.03, 0.01, 0.03])
    result = ts.generate(model, "", constraint, max_tokens=5)
    last = result.overrides[-1]
    assert (last.pointer, last.wanted, last.cause) == ("", "a", "budget")
    assert result.text[last.offset - 1 : last.offset + 1] in ("a", "ab", 'a"')
    assert result.confidence[""] < 0.05


def test_a_text_that_is_not_json_is_one_value():
    model = constant(["a", "b", "1"], [0.5, 0.2, 0.1, 0.2])
    assert ts.generate(model, "", ts.Regex("[ab]{2}")).confidence == pytest.approx({"": 0.25 / 0.7})
    assert ts.generate(model, "", ts.Choice(["ab"])).confidence == {"": 1}
    *_, last = ts.stream(model, "", ts.Regex("[ab]"))
    assert last.result.confidence == pytest.approx({"": 0.5 / 0.7})


def test_a_result_that_was_pickled_without_doubts_opens():
    old = pickle.loads(
        b"ccopy_reg\n_reconstructor\n(ctokensieve\nGeneration\nc__builtin__\nobject\nNtR("
        b"dVvalue\nI1\nsVtext\nV1\nsVfinish\nVcomplete\nsVusage\nNsVtokens\n(tsb."
    )
    assert (old.confidence, old.overrides, old.reasoning) == ({}, (), None)
    assert dataclasses.replace(old, value=2).text == "1"


def test_json_is_found_within_a_longer_text():
    result = ts.generate(scripted(ASCII, "[1] [2,3]"), "", "[1] " + ts.JsonSchema(list[int]))
    assert list(result.confidence) == ["/0", "/1"]


def leaves(value, pointer=""):
    if not (isinstance(value, list | dict) and value):
        return [pointer]
    steps = value.items() if isinstance(value, dict) else enumerate(value)
    escaped = [(str(key).replace("~", "~0").replace("/", "~1"), item) for key, item in steps]
    return [leaf for key, item in escaped for leaf in leaves(item, f"{pointer}/{key}")]


TEXTS = st.text('a"\\/~,]:é', max_size=3)
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers(-99, 99) | TEXTS,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(TEXTS, inner, max_size=3),
    max_leaves=6,
)


@settings(max_examples=50)
@given(VALUES, st.sampled_from([None, 1]))
def test_the_keys_are_the_pointers_of_the_values_that_hold_no_others(value, indent):
    text = json.dumps(value, indent=indent, ensure_ascii=False)
    model = scripted([*ASCII, "é"], text)
    result = ts.generate(model, "", ts.JsonSchema(True, whitespace="any"))
    assert (result.text, list(result.confidence)) == (text, leaves(value))
    assert all(0.5 < each <= 1 for each in result.confidence.values())


@pytest.mark.parametrize("lift_masks", [True, False])
@pytest.mark.parametrize(("kind", "lifts"), [("llama", True), ("cohere", False)])
def test_a_transformers_model_agrees_with_its_plain_passes(kind, lifts, lift_masks):
    model, widths = wrap(tiny(kind)), []
    model.model.register_forward_hook(lambda *call: widths.append(call[2].logits.shape[-1]))
    options = {"temperature": 2, "seed": 0, "lift_masks": lift_masks}
    result = ts.generate(model, "Hi", ts.Regex("[a-d]{40}"), **options)
    assert widths[-1] == (4 if lifts and lift_masks else 1024)

    tokens, letters = [*model.vocab.encode("Hi"), *result.tokens], model.vocab.encode("abcd")
    rows = np.exp([plain_logprobs(model.model, tokens[:at]) for at in range(2, 42)], dtype=float)
    own, kept = rows[range(40), tokens[2:42]], rows[:, letters].sum(1)
    assert math.log(result.confidence[""]) == pytest.approx(np.log(own.prod() / kept[0]), abs=0.01)
    assert [each.removed for each in result.overrides] == pytest.approx(1 - kept, abs=1e-4)
    rows[:, letters] = 0
    wanted = map(model.vocab.token_bytes, rows.argmax(1))
    assert [each.wanted for each in result.overrides] == [
        text.decode(errors="backslashreplace") for text in wanted
    ]


def test_torch_measures_what_numpy_does_whatever_the_batch():
    class Plain(ts.TransformersModel):
        def logprobs(self, seqs):
            return super().logprobs(seqs)

    model, prompts = wrap(tiny("llama")), ["a", "bcd", "ef"]
    fused = ts.generate_many(model, prompts, PERSON, 70, batch_size=2)
    plain = [ts.generate(Plain(model.model, model.tokenizer), p, PERSON, 70) for p in prompts]
    for one, other in zip(fused, plain, strict=True):
        assert one.confidence == pytest.approx(other.confidence, rel=1e-2, abs=0)
        places = [[(o.offset, o.pointer, o.wanted) for o in r.overrides] for r in (one, other)]
        assert places[0] == places[1]
