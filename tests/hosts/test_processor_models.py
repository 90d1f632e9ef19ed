"""Every mode of `generate()` on real models, judged on the tokenizer's own decoding."""

import json
import re
from typing import Annotated, Literal

import jsonschema
import pydantic
import pytest
import torch
import transformers
from support import models
from support.models import GPT2, SMOLLM, T5

import tokensieve as ts

SCHEMA = {
    "type": "object",
    "properties": {
        "name": {"type": "string", "maxLength": 12},
        "age": {"type": "integer", "minimum": 1, "maximum": 120},
    },
    "required": ["name", "age"],
    "additionalProperties": False,
}
PROMPT = 'People: {"name": "Ada", "age": 36}, {"name": "Alan", "age": 41}, and another:'
BUDGET = 24
DATE = r"[0-9]{4}-[0-9]{2}"

MODES = {
    "greedy": {},
    "sampling": {"do_sample": True, "temperature": 1.5},
    "several samples": {"do_sample": True, "top_p": 0.9, "num_return_sequences": 3},
    "beam search": {"num_beams": 3, "num_return_sequences": 2},
    "beam sampling": {"num_beams": 3, "do_sample": True},
    "prompt lookup": {"prompt_lookup_num_tokens": 4},
    "sampled prompt lookup": {"prompt_lookup_num_tokens": 4, "do_sample": True},
    "static cache": {"cache_implementation": "static"},
    "guidance": {"guidance_scale": 1.5},
    "penalties": {"repetition_penalty": 1.5, "no_repeat_ngram_size": 3, "min_new_tokens": 5},
}


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


def generate(name, prompts, sieve, budget=BUDGET, **options):
    """The output, and its rows as the tokenizer decodes them."""
    tokenizer = models.tokenizer(name)
    inputs = tokenizer(prompts, return_tensors="pt", padding=True)
    output = models.model(name).generate(
        **inputs, logits_processor=[sieve], max_new_tokens=budget, **options
    )
    rows = getattr(output, "sequences", output)[:, 1 if name == T5 else inputs.input_ids.shape[1] :]
    return output, tokenizer.backend_tokenizer.decode_batch(rows.tolist())


def processor(name, constraint, budget=BUDGET, **options):
    return ts.LogitsProcessor(constraint, models.tokenizer(name), max_new_tokens=budget, **options)


def valid_values(texts):
    values = [json.loads(text) for text in texts]
    for value in values:
        jsonschema.validate(value, SCHEMA)
    return values


def test_a_prompt_that_extends_the_last_one_is_a_new_prompt():
    sieve = processor(GPT2, ts.Regex("( [0-9]){3}"), 8)
    for prompt in ("Count:", "Count: 1", "Count: 1 2 3"):
        output, [text] = generate(GPT2, prompt, sieve, 8)
        assert re.fullmatch("( [0-9]){3}", text)
        assert sieve.parse(output) == [text]


@pytest.mark.parametrize("options", MODES.values(), ids=MODES)
def test_json_in_every_mode(options):
    sieve = processor(GPT2, SCHEMA)
    output, texts = generate(GPT2, PROMPT, sieve, **options)
    assert len(texts) == options.get("num_return_sequences", 1)
    assert sieve.parse(output) == valid_values(texts)


@pytest.mark.parametrize("do_sample", [False, True])
def test_assisted_decoding(do_sample):
    sieve, assistant = processor(GPT2, SCHEMA), models.model(GPT2, n_layer=2)
    output, texts = generate(GPT2, PROMPT, sieve, assistant_model=assistant, do_sample=do_sample)
    assert sieve.parse(output) == valid_values(texts)


def test_drafting_does_not_change_the_greedy_text():
    sieve = processor(GPT2, SCHEMA)
    plain = generate(GPT2, PROMPT, sieve)[1]
    assert generate(GPT2, PROMPT, sieve, prompt_lookup_num_tokens=5)[1] == plain
    assert generate(GPT2, PROMPT, sieve, assistant_model=models.model(GPT2, n_layer=2))[1] == plain


@pytest.mark.parametrize("do_sample", [False, True])
def test_an_assistant_with_another_tokenizer(do_sample):
    sieve = processor(SMOLLM, ts.Regex(DATE), 10)
    output, [text] = generate(
        SMOLLM,
        "The month was ",
        sieve,
        10,
        do_sample=do_sample,
        # Sampling prunes the assistant's head, so it must be a copy of its own. It keeps all its
        # layers, because transformers loses track of the cache of an assistant that drafts badly.
        assistant_model=transformers.AutoModelForCausalLM.from_pretrained(GPT2),
        tokenizer=models.tokenizer(SMOLLM),
        assistant_tokenizer=models.tokenizer(GPT2),
    )
    assert re.fullmatch(DATE, text)
    assert sieve.parse(output) == [text]


@pytest.mark.parametrize(
    "mode", ["greedy", "several samples", "beam search", "beam sampling"], ids=str
)
def test_left_padded_batch_with_a_constraint_for_each_prompt(mode):
    patterns = [DATE, "(yes|no)", "[a-z]{3,8}( [a-z]{3,8}){2}"]
    sieve = processor(GPT2, [ts.Regex(pattern) for pattern in patterns], 10)
    prompts = ["Date:", "Is the sky blue on a clear day? Answer:", "Three words:"]
    output, texts = generate(GPT2, prompts, sieve, 10, **MODES[mode])
    copies = MODES[mode].get("num_return_sequences", 1)
    assert len(texts) == 3 * copies
    assert all(re.fullmatch(patterns[row // copies], text) for row, text in enumerate(texts))
    assert sieve.parse(output) == texts


@pytest.mark.parametrize("do_sample", [False, True])
def test_more_beams_than_the_language_has_texts(do_sample):
    sieve = processor(GPT2, ts.Choice(["0", "1"]), None)
    output, texts = generate(
        GPT2, "Bit:", sieve, 6, num_beams=4, num_return_sequences=4, do_sample=do_sample
    )
    assert set(texts) == {"0", "1"}
    assert sieve.parse(output) == texts


@pytest.mark.parametrize("mode", ["greedy", "several samples", "beam search", "beam sampling"])
def test_encoder_decoder(mode):
    sieve = processor(T5, [ts.Choice(["positive", "negative"]), ts.Regex(DATE)], 10)
    prompts = ["Is this review positive or negative? I loved it.", "Write May 1999 in digits."]
    output, texts = generate(T5, prompts, sieve, 10, **MODES[mode])
    half = len(texts) // 2
    assert set(texts[:half]) <= {"positive", "negative"}
    assert all(re.fullmatch(DATE, text) for text in texts[half:])
    assert sieve.parse(output) == texts


@pytest.mark.parametrize("drafter", ["assistant_model", "prompt_lookup_num_tokens"])
def test_encoder_decoder_with_drafts(drafter):
    sieve, prompt = processor(T5, ts.Regex(DATE), 10), "Write May 1999 in digits."
    option = models.model(T5) if drafter == "assistant_model" else 3
    output, texts = generate(T5, prompt, sieve, 10, **{drafter: option})
    assert re.fullmatch(DATE, texts[0])
    assert sieve.parse(output) == texts == generate(T5, prompt, sieve, 10)[1]


def test_the_models_own_first_token_survives_its_leading_space():
    prompt = "Translate to German: Good morning"
    free = generate(T5, prompt, lambda input_ids, scores: scores, 8)[0]
    constrained = generate(T5, prompt, processor(T5, ts.Regex("[A-Z][A-Za-z !.]+"), None), 8)[0]
    assert constrained.tolist() == free.tolist()


def test_inputs_embeds():
    model, tokenizer, sieve = models.model(GPT2), models.tokenizer(GPT2), processor(GPT2, SCHEMA)
    embeds = model.get_input_embeddings()(tokenizer(PROMPT, return_tensors="pt").input_ids)
    output = model.generate(inputs_embeds=embeds, logits_processor=[sieve], max_new_tokens=BUDGET)
    texts = tokenizer.batch_decode(output, skip_special_tokens=True)
    assert sieve.parse(output) == valid_values(texts)
    assert generate(GPT2, PROMPT, sieve)[1] == texts


@pytest.mark.parametrize("batch_size", [1, 2])
def test_pipeline(batch_size):
    pipe = transformers.pipeline(
        "text-generation", model=models.model(GPT2), tokenizer=models.tokenizer(GPT2), device="cpu"
    )
    results = pipe(
        ["Date:", "Date: it was in", "When?"],
        logits_processor=[processor(GPT2, ts.Regex(DATE), 8)],
        max_new_tokens=8,
        return_full_text=False,
        batch_size=batch_size,
    )
    assert [bool(re.fullmatch(DATE, r["generated_text"])) for [r] in results] == [True] * 3


def test_a_python_type_over_the_turns_of_a_chat():
    class Capital(pydantic.BaseModel):
        city: Annotated[str, pydantic.Field(max_length=12)]
        continent: Literal["Europe", "Asia"]

    tokenizer, sieve, chat = models.tokenizer(SMOLLM), processor(SMOLLM, Capital), []
    for country, city in [("France", "Paris"), ("Japan", "Tokyo")]:
        chat.append({"role": "user", "content": f"Give the capital of {country} as JSON."})
        prompt = tokenizer.apply_chat_template(chat, add_generation_prompt=True, tokenize=False)
        output, [text] = generate(SMOLLM, prompt, sieve)
        assert sieve.parse(output) == [Capital.model_validate_json(text)]
        assert city in text
        chat.append({"role": "assistant", "content": text})


def test_raw_logits_stay_raw():
    sieve = processor(GPT2, ts.Regex(DATE))
    output, texts = generate(
        GPT2, "Date:", sieve, return_dict_in_generate=True, output_logits=True, output_scores=True
    )
    assert all(logits.isfinite().all() for logits in output.logits)
    assert not any(scores.isfinite().all() for scores in output.scores)
    assert sieve.parse(output) == texts


def test_end_tokens_of_the_generation_config():
    sieve = processor(SMOLLM, ts.Choice(["yes"]), eos_token_ids=0)
    output, _ = generate(SMOLLM, "Say yes:", sieve, eos_token_id=0)
    assert output[0].tolist().index(0) == output.shape[1] - 1
    assert sieve.parse(output) == ["yes"]


@pytest.mark.parametrize("mode", ["greedy", "beam search", "beam sampling", "prompt lookup"])
def test_a_tight_budget_closes_the_text(mode):
    schema = {"type": "array", "items": {"type": "string", "minLength": 20}, "minItems": 2}
    sieve = processor(GPT2, schema, 16)
    output, texts = generate(GPT2, "Two long stories:", sieve, 16, **MODES[mode])
    for text in texts:
        jsonschema.validate(json.loads(text), schema)
    assert sieve.closed_by_budget(output) == [True] * len(texts)


def test_output_cut_short_is_reported():
    sieve = processor(GPT2, SCHEMA, None)
    output, _ = generate(GPT2, PROMPT, sieve, 3)
    with pytest.raises(ts.NoValidOutput, match=r"row 0 .*cut short"):
        sieve.parse(output)


@pytest.mark.parametrize("do_sample", [False, True])
def test_a_minimum_length_that_cannot_be_met_is_reported(do_sample):
    sieve = processor(GPT2, ts.Choice(["yes", "no"]))
    with pytest.warns(UserWarning, match="banned every token"):
        output, texts = generate(GPT2, "Answer:", sieve, min_new_tokens=10, do_sample=do_sample)
    assert sieve.parse(output) == texts
    assert texts[0] in ("yes", "no")


def test_banned_words_that_leave_nothing_are_reported():
    sieve = processor(GPT2, ts.Choice(["7"]))
    with pytest.warns(UserWarning, match="banned every token"):
        output, _ = generate(
            GPT2, "Digit:", sieve, bad_words_ids=[models.tokenizer(GPT2).encode("7")]
        )
    with pytest.raises(ts.NoValidOutput, match="banned every token"):
        sieve.parse(output)
