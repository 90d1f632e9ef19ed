"""`generate`, `generate_many` and `stream`, on models whose probabilities are known."""

import json
import math
import re
from collections import Counter
from dataclasses import dataclass

import numpy as np
import pydantic
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from support.networks import constant, scripted, tiny, wrap

import tokensieve as ts
from tokensieve._decoding import stepper
from tokensieve._decoding.partial import partial_json
from tokensieve._models import Sampling
from tokensieve._models.huggingface.drawing import _sample

ASCII = [chr(code) for code in range(32, 127)]


@dataclass
class Point:
    x: int
    label: str


def pieces(model, result):
    return [model.vocab.token_bytes(token).decode() for token in result.tokens[:-1]]


def test_a_result_is_typed_and_counts_its_work():
    text = '{"x": 12, "label": "hi"}'
    model = scripted(ASCII, text)
    result = ts.generate(model, "", ts.JsonSchema(Point, whitespace="spaced"))
    assert (result.value, result.text, result.finish) == (Point(12, "hi"), text, "complete")
    # The model writes 1, 2, the comma, h, i and the quote.
    assert result.usage == ts.Usage(passes=6, generated_tokens=6, forced_tokens=len(text) - 5)
    assert model.calls == 6


def test_wholly_forced_text_needs_no_model():
    model = constant(["a", "b"], [1, 1, 1])
    assert ts.generate(model, "", ts.Choice(["abba"])).tokens == (0, 1, 1, 0, 2)
    assert model.calls == 0
    assert ts.generate(model, "", ts.Choice(["abba"]), jump_forward=False).usage.passes == 4


@pytest.mark.parametrize(
    ("pattern", "expected", "passes"),
    [
        ("xa[bc]", ["x", "ab"], 1),  # "ab" could replace "a"
        ("xa[cd]", ["x", "a", "c"], 1),  # nothing allowed is longer than "a"
        ("yxa[bc]", ["y", "x", "ab"], 1),
        ("cd[ex]", ["cd", "x"], 2),  # "de" could cut into "cd"
    ],
)
def test_a_jump_leaves_open_what_a_longer_token_could_change(pattern, expected, passes):
    model = scripted(["a", "b", "c", "d", "x", "y", "ab", "cd", "de"], "".join(expected))
    result = ts.generate(model, "", ts.Regex(pattern))
    assert (pieces(model, result), result.usage.passes) == (expected, passes)


def test_a_jump_can_stop_and_start_inside_a_character():
    model = constant([b"a", b"\xc3", b"\xa9", b"\xa8", "é"], [1, 4, 1, 2, 3, 1])
    assert ts.generate(model, "", ts.Regex("a[éè]aé")).tokens == (0, 1, 3, 0, 4, 5)


@pytest.mark.parametrize("jump_forward", [True, False])
def test_the_budget_closes_the_text(jump_forward):
    model = constant(["a", "b", "bb"], [0.9, 0.05, 0.01, 0.04])
    for budget in range(3, 8):
        result = ts.generate(model, "", ts.Regex("a*bbb"), budget, jump_forward=jump_forward)
        assert (result.text, result.finish) == ("a" * (budget - 3) + "bbb", "closed_by_budget")
        assert result.usage.output_tokens == len(result.tokens) == budget
    with pytest.raises(ts.BudgetError):
        ts.generate(model, "", ts.Regex("a*bbb"), max_tokens=2)


def test_the_context_lowers_the_budget():
    model = wrap(tiny("gpt2", n_positions=16))
    result = ts.generate(model, "abcdef", ts.Regex("[a-z]{0,40}~?"), top_k=1, temperature=1)
    assert len(result.tokens) <= 10
    with pytest.raises(ts.BudgetError, match="context"):
        ts.generate(model, "abcdef", ts.Regex("a{12}"))
    with pytest.raises(ts.BudgetError, match="16 tokens"):
        ts.generate(model, "a" * 16)


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"temperature": 1}, {"a": 5 / 9, "b": 3 / 9, "c": 1 / 9}),
        ({"temperature": 0.5}, {"a": 25 / 35, "b": 9 / 35, "c": 1 / 35}),
        ({"temperature": 1, "top_k": 2}, {"a": 5 / 8, "b": 3 / 8}),
        ({"temperature": 1, "top_p": 0.6}, {"a": 5 / 8, "b": 3 / 8}),
        ({"temperature": 1, "top_k": 2, "top_p": 0.6}, {"a": 1}),
        ({"temperature": 1e-320}, {"a": 1}),
    ],
)
def test_draws_follow_the_allowed_tokens_probabilities(options, expected):
    model, runs = constant(["c", "x", "a", "b"], [1, 50, 5, 3, 1]), 1500
    results = ts.generate_many(model, [""] * runs, ts.Regex("[abc]"), seed=0, **options)
    counts = Counter(result.text for result in results)
    assert counts.keys() == expected.keys()
    for text, share in expected.items():
        assert abs(counts[text] - runs * share) <= 4 * math.sqrt(runs * share * (1 - share))


@pytest.mark.parametrize("top_k", [None, 1, 5, 100])
@pytest.mark.parametrize("top_p", [None, 0.01, 0.7, 1.0])
def test_torch_draws_what_numpy_does(top_k, top_p):
    rng, sampling = np.random.default_rng(0), Sampling(0.7, top_k, top_p)
    scores = np.where(rng.random((50, 40)) < 0.5, rng.normal(size=(50, 40)).round(1), -np.inf)
    uniforms, logits = [0.0, 1 - 2**-53, *rng.random(48)], torch.from_numpy(scores)
    drawn = _sample(logits, logits.amax(1), sampling, uniforms).tolist()
    assert drawn == list(map(sampling.draw, scores, uniforms))
    assert np.isfinite(scores[range(50), drawn]).all()


def test_a_seed_fixes_the_texts_whatever_the_batch_or_the_lifting():
    model = wrap(tiny("llama"))

    def texts(**options):
        results = ts.generate_many(
            model, ["Hi"] * 5, ts.Regex("[a-z]{2,6}-[0-9]"), 20, 1, **options
        )
        return [result.text for result in results]

    first = texts(seed=1)
    assert len(set(first)) == 5
    assert first == texts(seed=1, batch_size=2) == texts(seed=1, lift_masks=False)
    assert first != texts(seed=2)
    assert texts() != texts()


def test_a_batch_is_refilled_as_rows_finish():
    model = constant(["a", "b"], [2, 1, 1])
    lengths = [6, 1, 2, 0, 3]
    constraints = [ts.Regex(f"[ab]{{{length}}}") for length in lengths]
    results = ts.generate_many(model, iter([""] * 5), constraints, batch_size=2)
    assert [result.text for result in results] == ["a" * length for length in lengths]
    assert (model.calls, model.rows) == (6, 12)
    assert ts.generate_many(model, [], int) == []


def test_a_batch_shrinks_to_fit_the_cache():
    model = wrap(tiny("llama"), cache_bytes=40 * 256)
    read = []
    model.model.model.embed_tokens.register_forward_hook(lambda _, ids, __: read.append(ids[0]))
    ts.generate_many(model, [letter * 10 for letter in "abcdef"], ts.Regex("[a-z]{5}"), 6)
    assert sum(ids.numel() for ids in read) == 6 * (10 + 4)


def test_a_bad_prompt_is_named_before_any_work():
    model = constant(["a", "b"], [2, 1, 1])
    with pytest.raises(TypeError, match="prompt 2: "):
        ts.generate_many(model, ["", "", 7], ts.Regex("[ab]"), batch_size=1)
    assert model.calls == 0


def test_a_failure_can_stand_in_its_prompts_place():
    class Even(pydantic.RootModel[int]):
        @pydantic.model_validator(mode="after")
        def check(self):
            assert self.root % 2 == 0
            return self

    rows = {"1": [0, 1, 0, 0], "2": [0, 0, 1, 0]}
    model = ts.TableModel("012", lambda text: rows.get(text, [0, 0, 0, 1]))
    results = ts.generate_many(model, ["1", "", None, "2"], Even, on_error=lambda n, _: n)
    assert (results[:3], results[3].value) == ([0, 1, 2], Even(2))
    with pytest.raises(ts.NoValidOutput, match=r"prompt 1: .*no probability"):
        ts.generate_many(model, ["2", ""], Even)


def test_nan_logits_are_reported():
    model = wrap(tiny("llama"))
    torch.nn.init.constant_(model.model.lm_head.weight, torch.nan)
    for temperature in (0, 1):
        with pytest.raises(ts.NoValidOutput, match="NaN"):
            ts.generate(model, "Hi", int, temperature=temperature)


def test_progress_shows_only_on_a_terminal(capsys, monkeypatch):
    model = constant(["a"], [1, 2])
    ts.generate_many(model, [""] * 3)
    assert capsys.readouterr() == ("", "")
    monkeypatch.setattr("sys.stderr.isatty", lambda: True)
    ts.generate_many(model, [""] * 3)
    assert "3/3" in capsys.readouterr().err


def test_masks_are_filled_once_the_pass_is_queued(monkeypatch):
    model, events = wrap(tiny("llama")), []
    model.model.model.layers[1].register_forward_hook(lambda *_: events.append("pass"))

    def fill_masks(*arguments):
        events.append("masks")
        ts.fill_masks(*arguments)

    monkeypatch.setattr(stepper, "fill_masks", fill_masks)
    assert re.fullmatch("[a-z]", ts.generate(model, "Hi", ts.Regex("[a-z]"), speculate=False).text)
    assert events == ["pass", "masks"]


def test_a_subclass_that_changes_the_logprobs_is_obeyed():
    class Contrary(ts.TransformersModel):
        def logprobs(self, seqs):
            return -super().logprobs(seqs)

    model, choice = wrap(tiny("llama")), ts.Choice(["a", "b"])
    contrary = Contrary(model.model, model.tokenizer)
    assert ts.generate(model, "Hi", choice).text != ts.generate(contrary, "Hi", choice).text


@pytest.mark.parametrize(
    "options",
    [
        {"temperature": -1},
        {"temperature": math.nan},
        {"top_k": 0},
        {"top_p": 0},
        {"top_p": 1.5},
        {"seed": -1},
        {"max_tokens": -1},
        {"batch_size": 0},
    ],
)
def test_bad_options_are_named(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        ts.generate_many(constant(["a"], [1, 1]), [""], **options)


@pytest.mark.parametrize("prompt", [None, [], ["Hi"], [{"content": "Hi"}], b"Hi", "\udcff"])
def test_bad_prompts_are_refused_before_the_stream_is_read(prompt):
    with pytest.raises((TypeError, ValueError), match="prompt"):
        ts.stream(constant(["a"], [1, 1]), prompt)


def test_a_stream_never_splits_a_character():
    model = constant([bytes([byte]) for byte in range(256)], [1] * 257)
    constraint = ts.Regex("[😀-😎é]{4}")
    deltas = list(ts.stream(model, "", constraint, temperature=1, seed=0))
    result = ts.generate(model, "", constraint, temperature=1, seed=0)
    assert [delta.delta for delta in deltas] == list(result.text)
    assert [delta.result for delta in deltas] == [None, None, None, result]
    assert [delta.value for delta in deltas] == [result.text[: n + 1] for n in range(4)]


def test_a_stream_gives_partial_values_and_runs_only_when_read():
    model = scripted(ASCII, '{"x": 12, "label": "hi"}')
    deltas = ts.stream(model, "", ts.JsonSchema(Point, whitespace="spaced"))
    assert (next(deltas).text, model.calls) == ('{"x": ', 0)
    labels = [{"x": 12, "label": label} for label in ("", "h", "hi")]
    # A number may yet be revised, so it comes whole.
    assert [delta.value for delta in deltas] == [*labels, Point(12, "hi")]


def begins(part, whole):
    if isinstance(part, dict):
        return begins([*map(list, part.items())], [*map(list, whole.items())])
    if isinstance(part, list):
        return not part or (
            part[:-1] == whole[: len(part) - 1] and begins(part[-1], whole[len(part) - 1])
        )
    return whole.startswith(part) if isinstance(part, str) else part == whole


TEXTS = st.text('a"\\\n,]😀é', max_size=3)
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(-1e30, 1e30) | TEXTS,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(TEXTS, inner, max_size=3),
)


@given(st.lists(VALUES, max_size=3), st.booleans(), st.sampled_from([None, 1]))
def test_a_partial_value_is_a_beginning_of_the_whole(value, ensure_ascii, indent):
    text = json.dumps(value, ensure_ascii=ensure_ascii, indent=indent)
    assert partial_json(text) == value
    for length in range(1, len(text)):
        assert begins(partial_json(text[:length]), value), text[:length]


@pytest.mark.parametrize("error", [ValueError, KeyError])
def test_a_validators_error_is_no_valid_output(error):
    class Even(pydantic.RootModel[int]):
        @pydantic.field_validator("root")
        @classmethod
        def check(cls, number):
            if number % 2:
                raise error("odd")
            return number

    rows = {"1": [0, 1, 0, 0], "2": [0, 0, 1, 0]}
    model = ts.TableModel("012", lambda text: rows.get(text, [0, 0, 0, 1]))
    with pytest.raises(ts.NoValidOutput, match="odd") as caught:
        ts.generate(model, "1", Even)
    assert isinstance(caught.value.__cause__, error)
    with pytest.raises(ts.NoValidOutput, match=r"(?s)^prompt 1: .*odd"):
        ts.generate_many(model, ["2", "1"], Even)
    odd, even = ts.generate_many(model, ["1", "2"], Even, on_error=lambda n, _: n)
    assert (odd, even.text) == (0, "2")


@pytest.mark.parametrize(("bad", "error"), [({"type": "x"}, ts.ConstraintError), ("a", TypeError)])
def test_a_bad_constraint_in_a_list_fails_only_its_prompt(bad, error):
    model, constraints = constant(["a"], [1, 1]), [ts.Regex("a"), bad]
    with pytest.raises(error, match=r"^prompt 1: "):
        ts.generate_many(model, ["", ""], constraints)
    good, failed = ts.generate_many(model, ["", ""], constraints, on_error=lambda _, e: e)
    assert good.text == "a"
    assert isinstance(failed, error)


ANSWER = ts.Choice(["yes", "no"])


@pytest.mark.parametrize("jump_forward", [True, False])
@pytest.mark.parametrize(
    ("constraint", "text"),
    [
        (ANSWER + ts.Token("<end>"), "yes<end>"),
        (ANSWER + ts.Token(3), "yes<end>"),
        (ANSWER + "<end>", "yes<end>"),
        (ts.Text(until="<end>", max_tokens=1), "yes<end>"),
        (ANSWER + ts.Token("<end>").repeat(0, 1), "yes"),
        (ANSWER + ts.Token("<end>") + ANSWER, "yes<end>yes"),
        (ts.Token("<end>"), "<end>"),
    ],
    ids=repr,
)
def test_an_end_token_is_written_where_the_text_needs_it(constraint, text, jump_forward):
    model = constant(["yes", "no", "7"], [0.4, 0.2, 0.1, 0.3])
    result = ts.generate(model, "", constraint, jump_forward=jump_forward)
    assert result.text == result.value == text
    assert [each.text for each in ts.generate_many(model, ["", ""], constraint)] == [text] * 2
    assert "".join(piece.delta for piece in ts.stream(model, "", constraint)) == text
    assert tuple(step.token for step in ts.trace(model, "", constraint, result).steps) == (
        result.tokens
    )


@pytest.mark.parametrize("end", ["<end>", ts.Token("<end>"), ts.Token(3).repeat(1, 2)], ids=repr)
def test_a_value_is_read_from_before_a_named_end_token(end):
    model = constant(["yes", "no", "7"], [0.4, 0.2, 0.1, 0.3])
    assert ts.generate(model, "", ts.JsonSchema(int) + end).value == 7


def test_a_text_that_spells_a_special_token_can_be_traced():
    model = constant(["yes", "no"], [0.5, 0.3, 0.2])
    constraint = ANSWER + ts.Token("<end>")
    steps = ts.trace(model, "", constraint, ts.generate(model, "", constraint).text).steps
    assert [step.token for step in steps] == [0, 2]
