"""Speculation saves passes, and changes nothing else."""

import json
import math
import re
import zlib
from collections import Counter

import numpy as np
import pytest
from support import models
from support.networks import PERSON, real, tiny, wrap

import tokensieve as ts
from tokensieve._models import Driver
from tokensieve._models.huggingface.tiles import cpu_cost

PASSAGE = "Ingrid Solberg, 52, runs the Fjordline Bakery in Bergen. She sells rye bread and buns."
RECORD = {
    "owner": "Ingrid Solberg",
    "age": 52,
    "shop": {"name": "Fjordline Bakery", "city": "Bergen"},
    "kind": "bakery",
    "goods": ["rye bread", "buns"],
    "is_open": True,
}
STRING = {"type": "string"}
SCHEMA = {
    "type": "object",
    "properties": {
        "owner": STRING,
        "age": {"type": "integer"},
        "shop": {"type": "object", "properties": {"name": STRING, "city": STRING}},
        "kind": {"enum": ["butcher", "bakery", "grocer"]},
        "goods": {"type": "array", "items": STRING},
        "is_open": {"type": "boolean"},
    },
    "required": list(RECORD),
    "additionalProperties": False,
}


class Reciter:
    """A model with a real vocabulary that writes `text` after `PASSAGE`, at a CPU's costs."""

    def __init__(self, text):
        self.vocab = ts.Vocabulary.from_tokenizer(models.tokenizer(models.SMOLLM))
        self._tokens = [*self.vocab.encode(PASSAGE), *self.vocab.encode(text)]
        self._tokens.append(self.vocab.eos_token_ids[0])
        self.asked = []

    def logprobs(self, seqs):
        self.asked += seqs
        rows = np.full((len(seqs), self.vocab.size), -30, np.float32)
        for row, seq in zip(rows, seqs, strict=True):
            row[self._tokens[min(len(seq), len(self._tokens) - 1)]] = 0
        return rows

    def _driver(self):
        driver = Driver(self)
        driver.cost = cpu_cost
        return driver


def noisy(tokens):
    """Each text has probabilities of its own."""

    def table(text):
        return np.random.default_rng(zlib.crc32(text.encode())).random(len(tokens) + 1) + 0.05

    return table


def assert_same(fast, plain):
    assert (fast.tokens, fast.text, fast.finish) == (plain.tokens, plain.text, plain.finish)
    assert fast.confidence == pytest.approx(plain.confidence, rel=1e-2)
    places = [[(o.offset, o.pointer, o.wanted) for o in r.overrides] for r in (fast, plain)]
    assert places[0] == places[1]
    counts = [(r.usage.generated_tokens, r.usage.forced_tokens) for r in (fast, plain)]
    assert counts[0] == counts[1]


def test_the_distribution_is_unchanged():
    tokens, prompt, draws = ["a", "b", "c", "ab"], "abc ", 800
    table, texts = noisy(tokens), ["abc", "abb", "acb", "bca", "ba", "bab"]
    model, constraint = ts.TableModel(tokens, table), ts.Choice(texts)

    def exact(text, chance):
        """The definition: each step draws among the tokens that can still lead to a text."""
        allowed = [any(each.startswith(text + token) for each in texts) for token in tokens]
        weights = table(prompt + text) * [*allowed, text in texts]
        weights *= chance / weights.sum()
        chances = Counter({text: weights[-1]})
        for token, weight in zip(tokens, weights, strict=False):
            chances += exact(text + token, weight) if weight else Counter()
        return chances

    options = {"temperature": 1, "seed": 0, "jump_forward": False, "heal": False}
    fast = ts.generate_many(model, [prompt] * draws, constraint, speculate=True, **options)
    counts = Counter(result.text for result in fast)
    for text, chance in exact("", 1).items():
        assert abs(counts[text] - draws * chance) < 4 * math.sqrt(draws * chance * (1 - chance))

    plain = ts.generate_many(model, [prompt] * 100, constraint, speculate=False, **options)
    for pair in zip(fast, plain, strict=False):
        assert_same(*pair)
    # Drafts were both taken and rejected.
    assert sum(r.usage.passes for r in fast[:100]) < 0.8 * sum(r.usage.passes for r in plain)
    assert sum(r.usage.discarded_tokens > 0 for r in fast) > draws / 2


@pytest.mark.parametrize(
    "options",
    [{}, {"max_tokens": 30}, {"stop": '"'}, {"top_k": 3, "top_p": 0.9}, {"reason": 9}],
    ids=str,
)
def test_each_seed_gives_the_same_result(options):
    tokens = [*'{}":, 0123abceghiklmnosy\n', '",', '":', ' "', '{"', "name", "age", "hobby"]
    model, passes = ts.TableModel(tokens, noisy(tokens)), Counter()
    for seed in range(4):
        given = {"max_tokens": 70, "temperature": 0.5 * seed, "seed": seed} | options
        fast, plain = (
            ts.generate(model, "", PERSON, speculate=on, **given) for on in (True, False)
        )
        assert_same(fast, plain)
        passes.update(fast=fast.usage.passes, plain=plain.usage.passes)
    assert passes["fast"] < passes["plain"]


@pytest.mark.parametrize(
    "schema", [SCHEMA, SCHEMA | {"required": []}], ids=["required", "optional"]
)
@pytest.mark.parametrize(
    "layout", [{"indent": 2}, {"indent": 4}, {}, {"separators": (",", ":")}], ids=str
)
def test_a_record_takes_few_passes_in_any_layout(layout, schema):
    model = Reciter(text := json.dumps(RECORD, **layout))
    result = ts.generate(model, PASSAGE, schema, speculate=True)
    assert result.text == text
    assert result.usage.output_tokens >= 3 * result.usage.passes


def test_free_text_is_drafted_only_where_it_repeats():
    prose = "Nothing here has been said before, so there is little worth guessing at all."
    model = Reciter(prose)
    assert ts.generate(model, PASSAGE, speculate=True).usage.passes == len(model.asked)
    usage = ts.generate(Reciter(PASSAGE), PASSAGE, speculate=True).usage
    assert usage.output_tokens > 2.5 * usage.passes


def test_drafts_that_keep_failing_stop():
    model = Reciter(text := json.dumps([f"Fjordline {letter}" for letter in "abcdefghij"]))
    results = ts.generate_many(model, [PASSAGE] * 4, {"items": STRING}, speculate=True)
    assert results[0].text == text
    wrong = model.vocab.encode(" Bakery")[0]
    assert 0 < sum(seq.token == wrong for seq in set(model.asked)) < 5


def test_a_larger_batch_drafts_less():
    model = Reciter(json.dumps(RECORD))

    def usage(rows, on=True):
        options = {"batch_size": rows, "speculate": on}
        return ts.generate_many(model, [PASSAGE] * rows, SCHEMA, 70, **options)[0].usage

    assert usage(1).passes < usage(8).passes < usage(1, False).passes


def test_later_rows_draft_from_earlier_outputs():
    model = Reciter("Some words that no prompt has, and that every answer says in the same way.")
    first, second = ts.generate_many(model, [PASSAGE] * 2, batch_size=1, speculate=True)
    assert second.usage.passes < first.usage.passes / 2


def test_a_model_that_may_share_no_work_is_asked_only_what_is_needed():
    model = Reciter(json.dumps(RECORD))
    assert ts.generate(model, PASSAGE, SCHEMA).usage.discarded_tokens == 0


@pytest.mark.parametrize(
    ("kind", "settings"),
    [
        ("llama", {}),
        ("gemma2", {"sliding_window": 5}),
        ("mamba", {}),
        ("lfm2", {"layer_types": ["conv", "full_attention"]}),
    ],
)
def test_a_transformers_model_reads_each_token_once(kind, settings):
    model, read = wrap(tiny(kind, **settings)), []
    embedding = model.model.get_input_embeddings()
    embedding.register_forward_hook(lambda _, given, __: read.append(given[0].numel()))
    options = {"temperature": 1, "seed": 0, "heal": False, "revise": False}
    plain = ts.generate(model, "Hi", PERSON, 80, speculate=False, **options)
    model.clear_cache()
    read.clear()
    fast = ts.generate(model, "Hi", PERSON, 80, **options)
    assert_same(fast, plain)
    usage = fast.usage
    assert len(read) == usage.passes < plain.usage.passes
    assert usage.discarded_tokens > 0
    assert sum(read) < usage.prompt_tokens + usage.output_tokens + usage.discarded_tokens


def test_a_real_model_extracts_several_tokens_a_pass():
    model = real(models.SMOLLM)
    chat = [{"role": "user", "content": "As JSON: Ann Lee, who is 31, likes sailing."}]
    fast, plain = (ts.generate(model, chat, PERSON, speculate=on) for on in (None, False))
    assert_same(fast, plain)
    assert re.search("Ann Lee.*31", fast.text, re.DOTALL)
    assert fast.usage.passes < plain.usage.passes / 2
