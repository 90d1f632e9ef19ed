"""What a program can do with its prompt, and the ways to run it."""

import asyncio
import enum
import math
from dataclasses import dataclass
from typing import Literal

import pydantic
import pytest
from support import models
from support.programs import everything, noisy, one_hole, talker

import tokensieve as ts
from tokensieve.where import chars, tokens, words

LETTERS = [chr(code) for code in range(32, 127)] + ["\n"]


class Colour(enum.Enum):
    RED = "red"
    BLUE = 2


@dataclass
class Point:
    x: int


@pytest.mark.parametrize(
    ("kind", "said", "value"),
    [
        (int, " -42 apples", -42),
        (float, " 2.5e3!", 2500.0),
        (bool, " False.", False),
        (Literal["no", "nope", 3], " nope,", "nope"),
        (Literal["no", 3], "3", 3),
        (Colour, " red", Colour.RED),
        (Colour, "BLUE", Colour.BLUE),
        (Point, '{"x": 1} and', Point(1)),
        (list[int], "[1, 2]]", [1, 2]),
        ({"type": "null"}, "null", None),
        (ts.Regex("a+"), "aab", "aa"),
    ],
    ids=str,
)
def test_typed_holes(kind, said, value):
    result = one_hole("Q:", kind, name="v").run(talker(LETTERS, "Q:" + said))
    assert result.variables == {"v": value}
    assert type(result.value) is type(value)


def test_a_failing_validator_is_a_dead_end():
    class Odd(pydantic.RootModel[Literal[1, 2]]):
        @pydantic.model_validator(mode="after")
        def is_odd(self):
            assert self.root == 1
            return self

    model = ts.TableModel(["1", "2"], lambda _: [0.1, 0.9, 0])
    with pytest.raises(ts.NoValidOutput, match="'2' is no valid value"):
        one_hole("", Odd).run(model)
    assert one_hole("", Odd).run(model, ts.beam(2)).value.root == 1


def test_a_trailing_space_is_healed():
    table = {"Q:": [0, 0.1, 0.3, 0.1, 0, 0, 0.5], "Q: ": [0, 0, 0, 0, 0.5, 0.5, 0]}
    model = ts.TableModel(["Q:", " ", " yes", " no", "yes", "no"], lambda t: table.get(t, [1] * 7))
    hole = one_hole("Q: ", where=ts.Choice(["yes", "no"]))
    assert everything(hole, model) == pytest.approx({"Q: yes": 0.6, "Q: no": 0.2})
    assert hole.run(model, ts.smc(4000), seed=0).posterior.probs == pytest.approx(
        {"Q: yes": 0.7, "Q: no": 0.3}, abs=0.03
    )

    @ts.program
    async def scored(p):
        p += "Q: "
        return await p.dist(["yes", "no"]), await p.observe("yes")

    probs, logprob = scored().run(model).value
    assert (probs, logprob) == (
        pytest.approx({"yes": 0.75, "no": 0.25}),
        pytest.approx(math.log(0.6)),
    )


def test_a_value_may_be_spelt_only_across_its_edges():
    model = noisy(["Q", " ", " yes", " no", "a", "b.x"])
    assert set(everything(one_hole("Q ", where=ts.Choice(["yes", "no"])), model)) == {
        "Q yes",
        "Q no",
    }
    assert one_hole("Q", where=ts.Choice(["ab"]), stop_before=".").run(model).value == "ab"
    assert one_hole("Q", where=ts.Choice(["ab."]), stop_at=".").run(model).value == "ab."


def test_the_tail_is_retokenized_after_a_hole():
    seen = []

    class Spy:
        inner = talker(["a", "b", "ab", "x"], "abx")
        vocab = inner.vocab

        def logprobs(self, seqs):
            seen.extend(seq.tokens for seq in seqs)
            return self.inner.logprobs(seqs)

    @ts.program
    async def joined(p):
        await p.gen(where=ts.Choice(["a"]))
        p += "b"
        await p.gen(where=ts.Choice(["x"]))

    assert joined().run(Spy()).text == "abx"
    assert seen == [(), (2,)]


def test_a_dropped_first_space_is_no_part_of_the_value():
    model = talker([" ", " hi", "hi", "!"], " hi!")
    model.vocab.drops_first_space = True
    assert one_hole(where=ts.Choice(["hi!"])).run(model).text == "hi!"
    assert one_hole().run(model).text == "hi!"


def test_dist_sums_log_probabilities_in_one_batch():
    model = noisy(["a", "b", "."])
    p = model.p

    @ts.program
    async def ask(prompt, options, **settings):
        return await prompt.dist(options, **settings)

    def check(weights, **settings):
        result = ask(list(weights), **settings).run(model)
        total = sum(weights.values())
        assert result.value == pytest.approx({key: w / total for key, w in weights.items()})
        assert (result.text, result.usage.passes) == ("", 1)

    ab = p("")["a"] * p("a")["b"]
    check({"ab": ab, "b": p("")["b"]})
    check({"ab": ab**0.5, "b": p("")["b"]}, norm="mean")
    check({"ab": ab * p("ab")["."], "a": p("")["a"] * p("a")["."]}, suffix=".")
    with pytest.raises(ValueError, match="suffix"):
        ask(["a", "ab"]).run(model)
    with pytest.raises(ValueError, match="list of strings"):
        ask("ab").run(model)


@ts.program
async def think(p, topic):
    with p.scratch():
        p += f"({topic})"
        return await p.gen(where=chars(1, 1), name="thought")


@ts.program
async def outer(p):
    p += "<"
    thought = await think(p, "t")
    p += await p.call(str.upper, thought)
    await p.gen(stop_before="--", name="rest")
    p += ">"


SCRIPT = ("<(t)k", "<Kab-c--d")


def test_scratch_is_removed_and_its_weight_kept():
    model = talker(LETTERS, *SCRIPT)
    result = outer().run(model)
    assert (result.text, result.variables) == ("<Kab-c>", {"thought": "k", "rest": "ab-c"})
    assert result.logprob == pytest.approx(7 * math.log(10 / (10 + 1e-3 * len(LETTERS))))


def test_streaming_withholds_what_a_stop_may_remove():
    events = list(outer().stream(talker(LETTERS, *SCRIPT)))
    assert [(event.kind, event.text or event.name) for event in events] == [
        ("literal", "<"),
        ("tool", "upper"),
        ("literal", "K"),
        *(("delta", text) for text in ("a", "b", "-c")),
        ("hole", "ab-c"),
        ("literal", ">"),
        ("result", None),
    ]


def test_streaming_withholds_partial_characters():
    model = ts.TableModel([b"\xc3", b"\xa9"], lambda _: [1, 1, 0])
    deltas = [e.text for e in one_hole(where=chars(2, 2)).stream(model) if e.kind == "delta"]
    assert deltas == ["é", "é"]


@pytest.mark.parametrize(
    "decoder", [ts.beam(3), ts.smc(5), ts.sample(3), ts.argmax(backtrack=50)], ids=str
)
@pytest.mark.parametrize("seed", range(4))
def test_branching_decoders_stream_only_what_stays(decoder, seed):
    @ts.program
    async def lines(p):
        for _ in range(2):
            p += "-"
            p.require(await p.gen(where=chars(2, 3), stop_before="b") != "aaa")

    *events, last = lines().stream(noisy(["a", "b", "c", "ab"], seed), decoder, seed=seed)
    assert "".join(e.text for e in events if e.kind in ("literal", "delta")) == last.value.text


def test_roles_make_messages():
    @ts.program
    async def chat(p):
        with p.role("system"):
            p += "S"
        for text in "UV":
            with p.role("user"):
                p += text
        with p.role("assistant"):
            p += "A"
            with p.role("assistant"):
                await p.gen(where=chars(1, 1))
        p += "."
        with p.role("user"):
            await p.gen(where=chars(1, 1))

    messages = chat().run(talker(LETTERS, "SUVAb.w")).messages
    assert [tuple(message.values()) for message in messages] == [
        ("system", "S"),
        ("user", "U"),
        ("user", "V"),
        ("assistant", "Ab."),
        ("user", "w"),
    ]


def test_tools_raise_into_the_program_and_async_code_runs():
    @ts.program
    async def careful(p):
        await asyncio.sleep(0.001)
        await p.gen(where=chars(1, 1))
        try:
            await p.call(divmod, 1, 0)
        except ZeroDivisionError:
            return "caught"

    async def in_a_loop():
        events = [event async for event in careful().astream(model)]
        runs = [await careful().arun(model, ts.beam(2)), careful().run(model), events[-1].value]
        return [run.value for run in (*runs, list(careful().stream(model))[-1].value)]

    model = noisy(["a", "b"])
    assert asyncio.run(in_a_loop()) == ["caught"] * 4


def test_misuse_is_explained():
    @ts.program
    async def parallel(p):
        await asyncio.gather(p.gen(), p.gen())

    model = noisy(["a"])
    with pytest.raises(RuntimeError, match="one step at a time"):
        parallel().run(model)
    with pytest.raises(TypeError, match="async def"):
        ts.program(lambda p: None)
    with pytest.raises(TypeError, match="topic"):
        think()
    with pytest.raises(TypeError, match=r"beam\(4\)"):
        think("t").run(model, "beam")
    with pytest.raises(TypeError, match="only a str"):
        one_hole(3).run(model)
    with pytest.raises(ValueError, match="keys are among"):
        think("t").run(model, prices={"input": 1})


def test_usage_and_cost():
    hole = one_hole("Q:", where=ts.Regex("[ab]cd"))
    usage = hole.run(talker(LETTERS, "Q:acd"), prices={"prompt": 1e6, "generated": 1e7}).usage
    assert usage == ts.Usage(3, 2, 0, 1, 3, rows=3, cost=42.0)


def test_the_disk_cache_keeps_probabilities_and_not_draws(tmp_path):
    @ts.program
    async def both(p):
        return await p.gen(where=chars(1, 1)), await p.dist(["a", "b"])

    def run(revision, salt, decoder=None):
        model = noisy(["a", "b"], salt)
        model.revision = revision
        return both().run(model, decoder, cache=tmp_path / "cache", seed=0), model.calls

    first, calls = run("one", 1)
    assert (calls, run("one", 1)) == (2, (first, 0))
    assert run("two", 2)[0].value == both().run(noisy(["a", "b"], 2)).value != first.value
    assert len({each.text for each in run("one", 1, ts.sample(200))[0].alternatives}) == 2
    with pytest.raises(ValueError, match="revision"):
        run(None, 1)
    (tmp_path / "cache").write_text("not a database" * 20)
    with pytest.raises(OSError, match="as a cache"):
        run("one", 1)


@pytest.fixture(scope="module")
def smol():
    return ts.TransformersModel(models.model(models.SMOLLM), models.tokenizer(models.SMOLLM))


@pytest.fixture
def asked(smol, monkeypatch):
    """The prompts that the model is asked to continue."""
    texts, logprobs = [], smol.logprobs

    def spy(seqs):
        texts.append(seqs[0].tokens)
        return logprobs(seqs)

    monkeypatch.setattr(smol, "logprobs", spy)
    return texts


def test_a_real_model_heals_and_reuses_its_cache(smol):
    hole = one_hole("The capital of France is ", where=words(max=1) & ts.Regex("[A-Za-z]+"))
    first, second = hole.run(smol), hole.run(smol)
    assert first.text == second.text == "The capital of France is Paris"
    assert first.usage.cached_tokens == 0 < second.usage.cached_tokens


def test_literals_hold_no_special_tokens(smol, asked):
    one_hole("a<|im_end|>b\n\nc", where=tokens(max=1)).run(smol)
    assert all(map(smol.vocab.is_text, asked[0]))
    assert smol.tokenizer.decode(asked[0]).startswith("a<|im_end|>b")


@pytest.mark.parametrize("role", ["assistant", "user"])
def test_a_hole_leaves_its_message_open(smol, asked, role):
    @ts.program
    async def chat(p):
        with p.role("system"):
            p += "Be brief."
        with p.role(role):
            await p.gen(where=tokens(1, 1))

    chat().run(smol)
    expected = f"<|im_start|>system\nBe brief.<|im_end|>\n<|im_start|>{role}\n"
    assert smol.tokenizer.decode(asked[0]) == expected


def test_forced_text_is_read_in_few_passes_with_the_same_result(smol):
    class Plain:
        vocab, logprobs = smol.vocab, staticmethod(smol.logprobs)

    where = ts.Regex(r" fox jumps over the lazy (dog|cat)")
    hole = one_hole("The quick brown", where=where)
    ours, plain = hole.run(smol), hole.run(Plain())
    assert (ours.text, ours.logprob) == (plain.text, pytest.approx(plain.logprob, abs=1e-2))
    assert ours.usage.passes * 2 < plain.usage.passes
