"""The work of a program against the number of its holes."""

import random
from collections import Counter

import numpy as np
import pytest
from support import models
from support.programs import everything

import tokensieve as ts

LETTER = ts.Choice(["a", "b"])


class Uniform:
    def __init__(self, vocab):
        self.vocab, self.read = vocab, []

    def logprobs(self, seqs):
        self.read += seqs
        return np.full((len(seqs), self.vocab.size), -np.log(self.vocab.size))

    def score(self, seqs, tails):
        return [np.full(len(tail), -np.log(self.vocab.size)) for tail in tails]

    def chat(self, messages, open):
        return self.vocab.encode("".join(message["content"] for message in messages))


@ts.program
async def plain(p):
    p += "a," * 10
    await p.gen(LETTER)


@ts.program
async def checked(p):
    p += "a," * 10
    await p.gen(LETTER, where=ts.check(lambda text, done: True))


@ts.program
async def scratched(p):
    with p.scratch():
        await plain(p)
    await p.observe("b," * 10)


@pytest.mark.parametrize("role", [None, "assistant"])
@pytest.mark.parametrize(
    ("step", "decoder"),
    [
        (plain, ts.argmax()),
        (scratched, ts.sample()),
        (checked, ts.argmax(backtrack=1)),
        (checked, ts.smc(1)),
        (checked, ts.beam(1)),
    ],
    ids=lambda each: getattr(each, "__name__", type(each).__name__),
)
def test_tokenizing_and_replaying_grow_linearly(step, decoder, role):
    def work(holes):
        counts = Counter()

        def encode(text):
            counts["characters"] += len(text)
            return ["ab,".index(char) for char in text]

        @ts.program
        async def many(p):
            with p.role(role) if role else p.scratch():
                for _ in range(holes):
                    counts["steps"] += 1
                    await step(p)

        vocab = ts.Vocabulary([b"a", b"b", b",", b"<end>"], eos_token_ids=[3], encode=encode)
        many().run(Uniform(vocab), decoder, seed=0)
        return counts

    few, more = work(50), work(200)
    assert more["characters"] < 5 * few["characters"]
    assert more["steps"] <= 2 * 200


@pytest.mark.parametrize("name", [models.GPT2, models.SMOLLM])
def test_a_long_prompt_has_the_tokens_of_its_whole_text(name):
    vocab = ts.Vocabulary.from_tokenizer(models.tokenizer(name))
    model, rng, texts = Uniform(vocab), random.Random(0), []
    pieces = ["in", "ter", " ", "\n", "123", "é", "'", "s", "=" * 40, " the", "a" * 300]

    @ts.program
    async def ragged(p):
        for _ in range(60):
            p += "".join(rng.choices(pieces, k=3))
            with p.scratch():
                p += rng.choice(pieces)
                texts.append(p.text)
                await p.gen(where=ts.where.tokens(max=0))
                await p.dist(["\x7f"])

    model.score = lambda seqs, tails: model.read.extend(seqs) or [np.zeros(1)]
    ragged().run(model)
    assert [list(seq) for seq in model.read] == list(map(vocab.encode, texts))


def test_a_check_sees_its_own_variables_after_backtracking():
    @ts.program
    async def picky(p):
        seen = []
        is_new = ts.check(lambda text, done: text not in seen if done else None)
        first = await p.gen(where=LETTER & is_new)
        seen += ["a", "b"]
        p.require(await p.gen(where=LETTER) and first == "b")

    model = ts.TableModel(["a", "b"], lambda _: [0.6, 0.3, 0.1])
    assert picky().run(model, ts.argmax(backtrack=5)).text == "ba"


def test_a_check_sees_its_own_variables_when_a_count_closes_the_hole():
    @ts.program
    async def once(p):
        seen = []
        is_first = ts.check(lambda text, done: not seen if done else None)
        seen.append(await p.gen(where=[ts.where.tokens(max=2), is_first], end="eos"))

    model = ts.TableModel(["a", "b"], lambda _: [0.2, 0.1, 0.7])
    assert set(everything(once(), model)) == {"", "a", "b", "aa", "ab", "ba", "bb"}
