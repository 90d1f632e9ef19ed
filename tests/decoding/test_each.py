"""`generate_each`, what `generate_many` keeps when it is stopped, and validators' retries."""

import gc
import itertools
import pickle
import weakref

import pydantic
import pytest
from support.networks import constant, tiny, wrap

import tokensieve as ts
from tokensieve._models import driver_of, seq
from tokensieve._models.huggingface import runner

ASCII = ["\n", *map(chr, range(32, 127))]
LETTERS = ts.Regex("[ab]{1,6}")


def letters():
    return constant(["a", "b"], [2, 2, 1])


def test_results_come_as_they_finish():
    constraints = (ts.Regex(f"[ab]{{{length}}}") for length in [6, 1, 2, 0])
    each = ts.generate_each(letters(), [""] * 4, constraints, batch_size=2)
    assert [(index, len(result.text)) for index, result in each] == [(1, 1), (2, 2), (3, 0), (0, 6)]


@pytest.mark.parametrize("prompt", ["", None])
def test_prompts_are_read_only_when_there_is_a_place(prompt):
    taken = itertools.count()
    prompts = (prompt for _ in taken)
    each = ts.generate_each(letters(), prompts, LETTERS, batch_size=4, on_error=lambda _, e: e)
    assert len(list(itertools.islice(each, 50))) == 50
    assert next(taken) <= 54


def test_nothing_is_kept_of_a_finished_row():
    prompts = (f"prompt {number}" for number in itertools.count())
    each = ts.generate_each(letters(), prompts, LETTERS, temperature=1, seed=0)
    first, counts = weakref.ref(next(each)[1]), []
    for _ in range(2):
        for _ in itertools.islice(each, 500):
            pass
        gc.collect()
        counts.append((len(gc.get_objects()), len(seq._CHILDREN)))
    assert first() is None
    assert all(later - earlier < 250 for earlier, later in zip(*counts, strict=True))


@pytest.mark.parametrize("kind", [list, set, iter, dict.fromkeys])
def test_skipping_keeps_each_rows_draws(kind):
    whole = ts.generate_many(letters(), [""] * 9, LETTERS, temperature=1, seed=3)
    prompts = [None, "", "", None, "", None, "", "", ""]
    rest = ts.generate_each(letters(), prompts, LETTERS, 512, 1, 3, skip=kind([0, 3, 5]))
    assert dict(rest) == {index: whole[index] for index in (1, 2, 4, 6, 7, 8)}
    assert len({result.text for result in whole}) > 4


def test_a_failure_lets_the_rows_under_way_finish():
    seen = {}
    with pytest.raises(TypeError, match=r"^prompt 2: "):
        seen.update(ts.generate_each(letters(), ["", "", None, ""], LETTERS))
    assert sorted(seen) == [0, 1]


def test_so_does_a_failure_of_the_prompts_themselves():
    def prompts():
        yield from ["", ""]
        raise OSError("unreadable")

    seen = {}
    with pytest.raises(OSError, match="unreadable"):
        seen.update(ts.generate_each(letters(), prompts(), LETTERS))
    assert sorted(seen) == [0, 1]


@pytest.mark.parametrize("count", [1, 3])
def test_constraints_and_prompts_must_be_as_many(count):
    with pytest.raises(ValueError, match="constraints"):
        list(ts.generate_each(letters(), iter(["", ""]), [LETTERS] * count))


def test_bad_arguments_are_refused_before_anything_is_read():
    with pytest.raises(TypeError, match="use generate"):
        ts.generate_each(letters(), "one prompt")
    with pytest.raises(TypeError, match="not a constraint"):
        ts.generate_each(letters(), [""], "a")
    with pytest.raises(ValueError, match="retries"):
        ts.generate_each(letters(), [""], retries=-1)


@pytest.mark.parametrize("stop", [KeyboardInterrupt, MemoryError, ts.NoValidOutput])
def test_whatever_stops_generate_many_has_the_finished_results(stop):
    def table(text):
        if text == "bb" and stop is not ts.NoValidOutput:
            raise stop
        return [0, 0, 1] if text == "bb" else [2, 1, 1]

    model = ts.TableModel("ab", table)
    with pytest.raises(stop) as caught:
        ts.generate_many(model, ["", "b", "bb", ""], ts.Regex("[ab]"), batch_size=1)
    assert [each and each.text for each in caught.value.results] == ["a", "a", None, None]


@pytest.mark.parametrize("run", [ts.generate_many, ts.classify_many])
def test_a_long_job_does_not_fill_the_models_cache(run, monkeypatch):
    monkeypatch.setattr(runner, "_DEFAULT_CACHE_BYTES", 1600 * 256)
    model, prompts = wrap(tiny("llama")), [f"Shared start. {n:03} and more." for n in range(60)]
    results = run(model, prompts, ["a", "b"] if run is ts.classify_many else LETTERS, batch_size=2)
    assert model._runner.paths.shared.slots.extent < 450
    assert all(result.usage.cached_tokens >= len("Shared start. ") for result in results[2:])


class Order(pydantic.BaseModel):
    count: int

    @pydantic.field_validator("count")
    @classmethod
    def check(cls, count):
        if count % 2:
            raise ValueError(f"{count} is odd")
        return count


def learner(*counts):
    """Writes each of `counts` in turn, as it is told what was wrong with the one before."""
    seen = []

    def table(text):
        seen.append(text)
        answer = f'{{"count":{counts[text.count("is odd")]}}}'
        written = text[text.rfind("{") :] if text.count("{") > text.count("}") else ""
        return [1.0 if token == answer[len(written)] else 1e-6 for token in ASCII] + [1e-6]

    return ts.TableModel(ASCII, table), seen


@pytest.mark.parametrize("prompt", ["Q", [{"role": "user", "content": "Q"}], ts.Seq([50])])
def test_the_model_is_told_why_its_value_was_refused(prompt):
    model, seen = learner(1, 3, 4)
    result = ts.generate(model, prompt, Order)
    assert (result.value.count, result.usage.retries) == (4, 2)
    assert (result.usage.passes, result.usage.output_tokens) == (model.calls, len(result.tokens))
    assert result.usage.discarded_tokens == 2 * len(result.tokens)
    for part in ('Q{"count":1}', "count: Value error, 1 is odd", '{"count":3}', "3 is odd"):
        assert part in seen[-1]
    assert "http" not in seen[-1]


@pytest.mark.parametrize(("retries", "last"), [(0, 1), (1, 3)])
def test_retries_are_bounded_and_the_error_keeps_the_text(retries, last):
    with pytest.raises(ts.NoValidOutput, match=f"{last} is odd") as caught:
        ts.generate(learner(1, 3, 4)[0], "Q", Order, retries=retries)
    assert isinstance(caught.value.__cause__, pydantic.ValidationError)
    assert caught.value.text == pickle.loads(pickle.dumps(caught.value)).text
    assert caught.value.text == f'{{"count":{last}}}'


def test_a_chat_is_retold_as_it_was_when_it_was_read():
    model, chat, chats = learner(1, 2)[0], [{"role": "user"}, {"role": "assistant"}], []
    model.chat = lambda messages, _: (
        chats.append(messages) or ts.TableModel.chat(model, messages, _)
    )

    def prompts():
        for name in "AB":
            chat[0]["content"], chat[1]["content"] = name, "So: "
            yield chat

    assert len(dict(ts.generate_each(model, prompts(), Order))) == 2
    assert [message["role"][0] for message in chats[2]] == [*"uaua"]
    contents = [message["content"] for message in chats[2]]
    assert (contents[:2], contents[3]) == (["A", 'So: {"count":1}'], "So: ")


def test_retries_draw_afresh_whatever_the_batch():
    model = constant([*"0123456789", '{"count":', "}"], [*[1] * 11, 20, 1])

    def counts(batch_size):
        options = {"temperature": 1, "seed": 0, "retries": 20, "batch_size": batch_size}
        results = ts.generate_many(model, [""] * 20, Order, **options)
        return [(result.value.count, result.usage.retries) for result in results]

    assert counts(1) == counts(7)
    assert any(retries for _, retries in counts(7))


@pytest.mark.parametrize("kind", ["llama", "t5"])
def test_a_reason_is_plain_text_inside_the_prompt(kind):
    model = wrap(tiny(kind, decoder_start_token_id=0))
    driver = driver_of(model)
    tokens = list(driver.appended(driver.start("ab"), "</s>"))
    assert len(tokens) == len(driver.start("ab")) + 4
    assert tokens[-1] == (0 if kind == "t5" else model.vocab.encode(">")[0])
