"""The logits processor's bookkeeping, driven by hand over a tiny vocabulary."""

import random

import pytest
import regex
import torch
import transformers
from support import models

import tokensieve as ts
from tokensieve._hosts.guard import Guard
from tokensieve._hosts.vocabularies import vocabulary_of

TOKENS = [b"<end>", b"<pad>", b"a", b"b", b"c", b" ", b" a", b"ab", b"abab"]
END, PAD, A, B, C, SPACE, SPACE_A, AB, ABAB = range(len(TOKENS))
VOCAB = ts.Vocabulary(TOKENS, eos_token_ids=[END], special_token_ids=[PAD])
PROMPT = [C, C]


def step(sieve, *rows, width=None, banned=()):
    """The tokens that each row may take next."""
    scores = torch.zeros(len(rows), width or len(TOKENS))
    scores[:, list(banned)] = -torch.inf
    masked = sieve(torch.tensor(rows, dtype=torch.long), scores)
    return [set(row.isfinite().nonzero().flatten().tolist()) for row in masked]


def feed(sieve, tokens, prompt=PROMPT, **options):
    """Shows one row as `generate()` would, and returns the output."""
    for length in range(len(tokens)):
        step(sieve, prompt + tokens[:length], **options)
    return torch.tensor([prompt + tokens])


def oracle(pattern, tokens):
    if END in tokens or PAD in tokens:
        return {END}
    text = b"".join(TOKENS[token] for token in tokens)
    legal = {
        token
        for token in range(A, len(TOKENS))
        if regex.fullmatch(pattern.encode(), text + TOKENS[token], partial=True)
    }
    return legal | {END} if not legal or regex.fullmatch(pattern.encode(), text) else legal


@pytest.fixture
def advances(monkeypatch):
    """Each token that a processor has offered to a matcher."""
    seen, original = [], Guard.branch

    def counted(self, *tokens):
        seen.extend(tokens)
        return original(self, *tokens)

    monkeypatch.setattr(Guard, "branch", counted)
    return seen


@pytest.mark.parametrize("seed", range(10))
def test_shuffled_beams_get_exact_masks_without_replay(seed, advances):
    rng, patterns = random.Random(seed), ["(ab|c)*a", "[abc]{2,30}( a)?"]
    sieve = ts.LogitsProcessor([ts.Regex(pattern) for pattern in patterns], VOCAB)
    rows, distinct = [[]] * 6, set()
    for _ in range(25):
        legal = step(sieve, *(PROMPT + row for row in rows))
        assert legal == [oracle(patterns[i // 3], row) for i, row in enumerate(rows)]
        distinct |= {(i // 3, *row) for i, row in enumerate(rows) if row}
        parents = [i // 3 * 3 + rng.randrange(3) for i in range(6)]
        choices = [sorted(legal[p] - {END} or legal[p]) for p in parents]
        rows = [
            [*rows[p], rng.randrange(len(TOKENS)) if rng.random() < 0.05 else rng.choice(tokens)]
            for p, tokens in zip(parents, choices, strict=True)
        ]
    assert len(advances) == len(distinct)


@pytest.mark.parametrize("seed", range(10))
def test_drafts_that_are_cut_back_get_exact_masks_without_replay(seed, advances):
    rng, pattern = random.Random(seed), "(ab|c| a)*"
    sieve = ts.LogitsProcessor(ts.Regex(pattern), VOCAB)
    step(sieve, PROMPT)
    accepted, distinct = [C], set()
    for _ in range(30):
        draft = accepted + rng.choices([C, AB, ABAB, SPACE_A, B, END], k=4)
        for length in [*range(len(accepted), len(draft) + 1)] * 2:
            assert step(sieve, PROMPT + draft[:length]) == [oracle(pattern, draft[:length])]
            distinct.add(tuple(draft[:length]))
        while draft[len(accepted) :] and draft[len(accepted)] not in (B, END):
            accepted = draft[: len(accepted) + 1]
        accepted = [*accepted, C]
    assert len(advances) == len(distinct)


def test_scores_are_copied_and_otherwise_unchanged():
    scores = torch.arange(12.0)[None]
    masked = ts.LogitsProcessor(ts.Regex("ab?"), VOCAB)(torch.tensor([PROMPT]), scores)
    assert scores.tolist() == [list(range(12))]
    assert masked.tolist() == [[t if t in (A, AB) else -torch.inf for t in range(12)]]


def test_a_token_beyond_the_vocabulary_ends_its_row():
    sieve = ts.LogitsProcessor(ts.Regex("a+"), VOCAB)
    step(sieve, PROMPT, PROMPT, width=40)
    assert step(sieve, [*PROMPT, A], [*PROMPT, 39], width=40) == [{A, END}, {END}]


def test_a_budget_does_not_count_on_tokens_beyond_the_logits():
    sieve = ts.LogitsProcessor(ts.Regex("(ab){4}"), VOCAB, max_new_tokens=5)
    assert step(sieve, PROMPT, width=ABAB) == [{AB}]
    with pytest.raises(ts.BudgetError):
        step(sieve, PROMPT, width=AB)


def test_logits_must_reach_an_end_token():
    vocab = ts.Vocabulary([b"a", b"b", b"<end>"], eos_token_ids=[2])
    with pytest.raises(ts.VocabularyError, match="2 columns"):
        step(ts.LogitsProcessor(ts.Regex("a"), vocab), [0], width=2)


@pytest.mark.parametrize(
    "prompt", [PROMPT, [C], [B, B, B], [*PROMPT, AB, END, C], [*PROMPT, B, B]], ids=str
)
def test_a_new_prompt_starts_afresh(prompt):
    sieve = ts.LogitsProcessor(ts.Regex("abc?"), VOCAB)
    feed(sieve, [AB, END])
    assert step(sieve, prompt) == [{A, AB}]
    assert sieve.parse(feed(sieve, [A, B, C, END], prompt)) == ["abc"]


def test_a_prompt_that_reads_as_a_continuation_needs_reset():
    sieve = ts.LogitsProcessor(ts.Regex("abc"), VOCAB)
    step(sieve, PROMPT)
    assert step(sieve, [*PROMPT, A, B]) == [{C}]
    sieve.reset()
    assert step(sieve, [*PROMPT, A, B]) == [{A, AB}]


def test_a_schema_dict_admits_no_invented_key(byte_vocab):
    sieve = ts.LogitsProcessor({"properties": {"a": {"const": 1}}}, byte_vocab)
    step(sieve, [0], width=257)
    [tokens] = step(sieve, [0, *b'{"a":1'], width=257)
    assert ord("}") in tokens
    assert ord(",") not in tokens


def test_prompt_length_says_where_the_text_starts():
    sieve = ts.LogitsProcessor(ts.Regex("abc"), VOCAB, prompt_length=2)
    assert step(sieve, [C]) == [set(range(len(TOKENS)))]
    assert step(sieve, [*PROMPT, AB]) == [{C}]
    assert step(sieve, [*PROMPT, B, B, B]) == [{END}]
    assert sieve.parse([[*PROMPT, AB, C, END]]) == ["abc"]


def test_outputs_of_earlier_calls_still_parse():
    sieve = ts.LogitsProcessor(ts.Regex("a+"), VOCAB)
    first, second = feed(sieve, [A, END]), feed(sieve, [A, A, END], prompt=[B])
    assert (sieve.parse(first), sieve.parse(second[0])) == (["a"], ["aa"])


@pytest.mark.parametrize("rows", [[PROMPT], [PROMPT] * 3, [[A], [B], [C], [C]]], ids=str)
def test_constraints_must_pair_with_prompts(rows):
    with pytest.raises(ValueError, match="2 constraints"):
        step(ts.LogitsProcessor([ts.Regex("a"), ts.Regex("b")], VOCAB), *rows)


@pytest.mark.parametrize(
    ("tokens", "cause"),
    [
        ([A, B, A], "cut short"),
        ([A, PAD, PAD], "cut short"),
        ([A, END, END], "cut short"),
        ([AB, B, END], "token 3"),
        ([AB, PAD, C], "token 1"),
    ],
)
def test_parse_names_the_invalid_row(tokens, cause):
    sieve = ts.LogitsProcessor(ts.Regex("(ab)+c?"), VOCAB)
    step(sieve, PROMPT, PROMPT)
    with pytest.raises(ts.NoValidOutput, match=f"row 1 .*{cause}") as caught:
        sieve.parse([[*PROMPT, AB, END, PAD], PROMPT + tokens])
    assert cause != "cut short" or caught.value.explanation.incomplete


def test_valid_text_without_an_end_token_warns_only_if_it_could_go_on(recwarn):
    sieve = ts.LogitsProcessor(ts.Regex("a+c?"), VOCAB)
    assert sieve.parse(feed(sieve, [A, C])) == ["ac"]
    assert not recwarn
    with pytest.warns(UserWarning, match="row 0 .* cut short"):
        assert sieve.parse(feed(sieve, [A, A])) == ["aa"]


def test_parse_refuses_what_it_cannot_place():
    sieve = ts.LogitsProcessor(ts.Regex("a+"), VOCAB)
    with pytest.raises(ts.NoValidOutput, match="logits_processor"):
        sieve.parse([[A, END]])
    output = feed(sieve, [A, A, A, END])
    with pytest.raises(ts.NoValidOutput, match="prompts included"):
        sieve.parse(output[:, 2:])
    with pytest.raises(TypeError, match="token ids"):
        sieve.parse(["aaa"])


def test_a_ban_on_every_legal_token_ends_the_row_and_is_reported():
    sieve = ts.LogitsProcessor(ts.Regex("ac"), VOCAB)
    step(sieve, PROMPT)
    with pytest.warns(UserWarning, match="banned every token"):
        assert step(sieve, [*PROMPT, A], banned=[C, END]) == [{END}]
    with pytest.raises(ts.NoValidOutput, match=r"row 0 .*banned every token"):
        sieve.parse([[*PROMPT, A, END]])


def test_a_finished_row_keeps_a_finite_score_in_silence(recwarn):
    sieve = ts.LogitsProcessor(ts.Regex("a"), VOCAB)
    feed(sieve, [A, END])
    assert step(sieve, [*PROMPT, A, END], banned=[END]) == [{END}]
    assert not recwarn


def test_a_special_token_that_the_constraint_names_stays_in_the_text():
    sieve = ts.LogitsProcessor("<pad>" + ts.Regex("a"), VOCAB)
    assert sieve.parse(feed(sieve, [PAD, A, END, PAD])) == ["<pad>a"]


@pytest.mark.parametrize("end", ["<end>", ts.Token("<end>"), ts.Token(END)], ids=repr)
def test_an_end_token_stays_in_a_text_that_needs_it(end):
    sieve = ts.LogitsProcessor(ts.Regex("a") + end, VOCAB)
    output = feed(sieve, [A, END, END])
    assert sieve.parse(output) == sieve.texts(output) == ["a<end>"]


def test_an_end_token_in_mid_text_never_ends_a_row_unnoticed(recwarn):
    sieve = ts.LogitsProcessor(ts.Regex("a") + (ts.Token(END) | "c") + "b", VOCAB)
    step(sieve, PROMPT)
    assert step(sieve, [*PROMPT, A]) == [{C}]
    sieve = ts.LogitsProcessor(ts.Regex("a") + ts.Token(END) + "b", VOCAB)
    with pytest.raises(ts.NoValidOutput, match="needs an end token before its end, after 'a'"):
        sieve.parse(feed(sieve, [A, END]))
    assert not recwarn


def test_a_step_past_the_limit_is_raised(caplog):
    vocab = ts.Vocabulary([b"<end>", b"a" * 100, b"a"], [END])
    sieve = ts.LogitsProcessor(ts.Lark('start: start start start | start start | "a"'), vocab)
    with pytest.raises(ts.StepLimitError):
        feed(sieve, [1] * 100)
    assert not caplog.text


def test_a_first_space_is_optional_where_decoding_drops_it():
    vocab = ts.Vocabulary(TOKENS, eos_token_ids=[END], special_token_ids=[PAD])
    vocab.drops_first_space = True
    sieve = ts.LogitsProcessor(ts.Regex("aa"), vocab)
    assert step(sieve, PROMPT) == [{A, SPACE, SPACE_A}]
    assert step(sieve, [*PROMPT, SPACE_A]) == [{A}]
    assert sieve.parse([[*PROMPT, SPACE_A, A, END]]) == ["aa"]


def test_the_budget_is_reported_for_each_row():
    sieve = ts.LogitsProcessor(ts.Regex("c|a+b"), VOCAB, max_new_tokens=40)
    rows = [PROMPT + [C] + [END] * 39, PROMPT + [A] * 38 + [B, END]]
    legal = [step(sieve, *(row[: 2 + length] for row in rows)) for length in range(40)]
    assert (legal[1][1], legal[38][1]) == ({A, B, AB}, {B, AB})
    assert sieve.closed_by_budget(rows) == [False, True]
    feed(sieve, [C, END], prompt=[B])
    assert sieve.closed_by_budget(rows) == [False, True]


def test_an_impossible_budget_is_refused_before_generation():
    with pytest.raises(ts.BudgetError) as refusal:
        ts.LogitsProcessor(ts.Regex("c{20}"), VOCAB, max_new_tokens=20)
    assert refusal.value.needed == 21


@pytest.mark.parametrize(
    ("constraint", "options", "error"),
    [
        ("a+", {}, TypeError),
        (["a", "b"], {}, TypeError),
        ([], {}, ValueError),
        (ts.Regex("a"), {"prompt_length": -1}, ValueError),
        (ts.Regex("a"), {"eos_token_ids": [PAD]}, ValueError),
    ],
)
def test_bad_arguments(constraint, options, error):
    with pytest.raises(error):
        ts.LogitsProcessor(constraint, VOCAB, **options)


def test_a_tokenizer_is_read_again_only_when_it_changes():
    tokenizer = transformers.AutoTokenizer.from_pretrained(models.GPT2)
    vocab = vocabulary_of(tokenizer, None)
    assert vocabulary_of(tokenizer, [tokenizer.eos_token_id]) is vocab
    tokenizer.add_tokens(["naïvez"])
    assert len(vocabulary_of(tokenizer, None)) == len(vocab) + 1
