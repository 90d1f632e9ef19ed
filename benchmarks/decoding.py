"""`ts.generate` beside `model.generate`, unconstrained and with XGrammar, on extraction prompts.

    python benchmarks/decoding.py [--device cuda] [--cases N] [--save FILE [--seconds S]]
    python benchmarks/decoding.py --accuracy
    python benchmarks/decoding.py --switches [--device cuda] [--cases N]

Every method answers a prompt before the next prompt is begun, in rotating order, so the machine's
noise falls on all. Times include reading the prompt, and ours include compiling the schema, which
XGrammar's leave out. Our key-value cache is emptied before each answer. The unconstrained model
writes as many tokens as `ts.generate` did. With `--save`, a run that stopped goes on from there.

`--switches` times `speculate` and `lift_masks`, on and off, with all else at its default. On a busy
machine, set OMP_NUM_THREADS=1 and add `--cpu-time`.

The prompts, schemas and expected values in extraction.jsonl and records.jsonl are model-written and
model-labelled. The drafts' priors were fitted on other records.
"""

import argparse
import json
from functools import partial
from pathlib import Path
from time import perf_counter, process_time

import torch
import xgrammar
from report import print_table
from xgrammar.contrib.hf import LogitsProcessor

import tokensieve as ts
from tokensieve._decoding import rules

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
CASES = Path(__file__).with_name("extraction.jsonl")
BUDGET = 128

LARGER_MODEL = "HuggingFaceTB/SmolLM2-360M-Instruct"
LARGE_HEADED_MODEL = "distilbert/distilgpt2"
RECORDS = Path(__file__).with_name("records.jsonl")
PROSE = ["Why do leaves change colour in autumn?", "Describe a walk through an old harbour town."]

FREE, XGRAMMAR, OURS = "`model.generate`, unconstrained", "with XGrammar", "`ts.generate`"


def read_cases(count):
    return list(map(json.loads, CASES.read_text().splitlines()))[:count]


def chat_for(case):
    fields = ", ".join(case["schema"]["properties"])
    request = f"Extract JSON with the fields {fields} from this text:\n{case['text']}"
    return [{"role": "user", "content": request}]


def spaced(schema):
    return ts.JsonSchema(schema, whitespace="spaced")


def timed(model, clock, run):
    model.clear_cache()
    rules._index.cache_clear()
    began = clock()
    return run() | {"seconds": clock() - began}


def ours(*arguments, **options):
    result = ts.generate(*arguments, **options)
    counts = {"tokens": result.usage.output_tokens, "passes": result.usage.passes}
    return {"text": result.text, "ids": result.tokens, **counts}


class Methods:
    """The ways of answering a case. Each returns the text and the counts of the work."""

    def __init__(self, device, clock):
        self.clock = clock
        self.model = ts.load(MODEL, device=device)
        info = xgrammar.TokenizerInfo.from_huggingface(
            self.model.tokenizer, vocab_size=self.model.vocab.size
        )
        self.compiler = xgrammar.GrammarCompiler(info)

    def measure(self, case, turn):
        """What each method wrote for `case`, and how long it took."""
        chat = chat_for(case)
        grammar = self.compiler.compile_json_schema(case["schema"], any_whitespace=False)
        runs = {
            XGRAMMAR: partial(self.host, chat, BUDGET, logits_processor=[LogitsProcessor(grammar)]),
            OURS: partial(ours, self.model, chat, spaced(case["schema"]), BUDGET),
        }
        names, record = list(runs), {}
        for name in names[turn % len(names) :] + names[: turn % len(names)]:
            record[name] = timed(self.model, self.clock, runs[name])
            if name == OURS:
                count = record[name]["tokens"]
                free = partial(self.host, chat, count, min_new_tokens=count)
                record[FREE] = timed(self.model, self.clock, free)
        record[OURS]["dictated"] = self.dictated(case["schema"], record[OURS]["ids"])
        return record

    def dictated(self, schema, tokens):
        """How many of `tokens` are forced text or the end, whether or not the loop skipped them."""
        vocab = self.model.vocab
        matcher, count = ts.compile(spaced(schema), vocab).matcher(), 1
        for token in tokens[:-1]:
            count += matcher.forced_bytes().startswith(vocab.token_bytes(token))
            assert matcher.advance(token)
        return count

    def host(self, chat, budget, **options):
        network, tokenizer = self.model.model, self.model.tokenizer
        inputs = tokenizer.apply_chat_template(
            chat, add_generation_prompt=True, return_dict=True, return_tensors="pt"
        ).to(network.device)
        with torch.inference_mode():
            output = network.generate(**inputs, do_sample=False, max_new_tokens=budget, **options)
        tokens = output[0, inputs["input_ids"].shape[1] :].tolist()
        text = tokenizer.decode(tokens, skip_special_tokens=True)
        return {"text": text, "tokens": len(tokens), "passes": len(tokens)}


def normal(text):
    return json.loads(text.lower().replace('."', '"'))


def right_fields(case, text):
    """How many top-level fields have the expected value, ignoring case and a last full stop."""
    try:
        value = normal(text)
    except ValueError:
        return 0
    expected = normal(json.dumps(case["expected"]))
    return sum(value.get(key) == wanted for key, wanted in expected.items())


def print_speeds(cases, records, names):
    def total(name, key):
        return sum(record[name][key] for record in records)

    def speed(name):
        return total(name, "tokens") / total(name, "seconds")

    def line(name):
        right = sum(map(right_fields, cases, (record[name]["text"] for record in records)))
        ratios = (f"{speed(name) / speed(base):.2f}" for base in (FREE, XGRAMMAR))
        counts = total(name, "tokens"), total(name, "passes")
        return name, *counts, f"{speed(name):.1f}", *ratios, "" if name == FREE else right

    fields = sum(len(case["expected"]) for case in cases[: len(records)])
    print(f"\n{len(records)} of {len(cases)} prompts")
    header = ["Method", "Tokens", "Passes", "Tokens a second", "Over unconstrained"]
    header += ["Over XGrammar", f"Right fields, of {fields}"]
    print_table(["transformers", "torch", "xgrammar"], header, map(line, names))


def print_accuracy(device, count=None):
    """Field accuracy on all the prompts, with and without jump-forward. Nothing is timed."""
    model, cases = ts.load(MODEL, device=device), read_cases(count)

    def line(jumps):
        constraints = [spaced(case["schema"]) for case in cases]
        results = ts.generate_many(
            model, map(chat_for, cases), constraints, BUDGET, jump_forward=jumps, batch_size=32
        )
        return jumps, sum(map(right_fields, cases, (result.text for result in results)))

    header = ["Jump-forward", f"Right fields, of {sum(len(case['expected']) for case in cases)}"]
    print_table(["transformers", "torch"], header, map(line, (True, False)))


def print_switches(device, clock, count=None):
    """Each switch, where it should win and where it should at least not lose."""

    def line(name, model, switch, cases):
        records = {True: [], False: []}
        for turn, (prompt, *rest) in enumerate(cases):
            for is_on in (True, False)[:: 1 if turn % 2 else -1]:
                is_chat = bool(model.tokenizer.chat_template)
                chat = [{"role": "user", "content": prompt}] if is_chat else prompt
                answer = partial(ours, model, chat, *rest, **{} if is_on else {switch: False})
                records[is_on].append(timed(model, clock, answer))
        on, off = (
            {key: sum(record[key] for record in each) for key in ("tokens", "passes", "seconds")}
            for each in records.values()
        )
        same = sum(a["text"] == b["text"] for a, b in zip(*records.values(), strict=True))
        counts = (f"{each['tokens'] / each['passes']:.2f}" for each in (off, on))
        times = (f"{each['seconds']:.1f}" for each in (off, on))
        ratio = f"{off['seconds'] / on['seconds']:.2f}"
        return f"`{switch}`", name, *counts, *times, ratio, f"{same} of {len(cases)}"

    def warmed(name):
        model = ts.load(name, device=device)
        ts.generate(model, "Hi", {"properties": {"ready": {"type": "boolean"}}}, 12)
        return model

    def lines():
        records = map(json.loads, RECORDS.read_text().splitlines()[:count])
        model = warmed(LARGER_MODEL)
        yield line("Records", model, "speculate", [(r["prompt"], r["schema"]) for r in records])
        yield line("Prose", model, "speculate", [(prompt, None, 40) for prompt in PROSE])
        digits = [(f"The digits of {name}:", ts.Regex("( [0-9]){36}")) for name in ("pi", "e")]
        yield line("Digits", warmed(LARGE_HEADED_MODEL), "lift_masks", digits)

    print(f"{LARGER_MODEL}, and {LARGE_HEADED_MODEL} for digits, on {device}")
    print(f"{torch.get_num_threads()} torch threads, timed by {clock.__name__}")
    header = ["Switch", "Output", "Tokens a pass, off", "On", "Seconds, off", "On", "Faster by"]
    print_table(["transformers", "torch"], [*header, "Same text"], lines())


def run(device, count=None, save=None, seconds=None, clock=perf_counter):
    began = perf_counter()
    cases = read_cases(count)
    records = json.loads(save.read_text())[: len(cases)] if save and save.exists() else []
    methods = Methods(device, clock)
    if len(records) < len(cases):
        schema = {"type": "object", "properties": {"ready": {"enum": ["yes", "no"]}}}
        methods.measure({"schema": schema, "text": "A warm-up."}, 0)
    while len(records) < len(cases) and (seconds is None or perf_counter() - began < seconds):
        records.append(methods.measure(cases[len(records)], len(records)))
        if save:
            save.write_text(json.dumps(records))

    network = methods.model.model
    print(f"{MODEL}, {network.dtype} on {network.device}, {torch.get_num_threads()} torch threads")
    print_speeds(cases, records, [FREE, XGRAMMAR, OURS])
    dictated, tokens = (sum(r[OURS][key] for r in records) for key in ("dictated", "tokens"))
    print(f"The schemas force {dictated / tokens:.1%} of the tokens of {OURS}.")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--cases", type=int, help="use only the first so many prompts")
    parser.add_argument("--save", type=Path, help="keep the measurements in this JSON file")
    parser.add_argument("--seconds", type=float, help="begin no prompt after so long")
    parser.add_argument("--accuracy", action="store_true", help="only count the right fields")
    parser.add_argument("--switches", action="store_true", help="time speculation and lifting")
    parser.add_argument("--cpu-time", action="store_true", help="count the process's own time")
    arguments = parser.parse_args()
    clock = process_time if arguments.cpu_time else perf_counter
    if arguments.accuracy:
        print_accuracy(arguments.device, arguments.cases)
    elif arguments.switches:
        print_switches(arguments.device, clock, arguments.cases)
    else:
        run(arguments.device, arguments.cases, arguments.save, arguments.seconds, clock)
