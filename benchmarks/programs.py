"""Model tokens of the example programs, against generating and retrying.

The baseline runs the same programs on the same model as `OpenAIModel` does without a vocabulary:
it generates a chunk freely, keeps the valid prefix, and asks again.
"""

import argparse
import runpy
from pathlib import Path

from report import print_table

import tokensieve as ts
from tokensieve._remote import Completion

EXAMPLES = Path(__file__).parent.parent / "examples" / "programs"
INPUTS = {
    "packing.py:packing": ["the beach", "a ski trip", "a wedding"],
    "calculator.py:solve": [
        "A box holds 348 nails. How many nails are in 27 boxes?",
        "Tom had 912 coins and lost 377. How many has he now?",
        "A shelf has 46 books. Ann adds 19 and takes 8. How many are there?",
    ],
    "react.py:react": [
        "What is Port Averly known for?",
        "When was Larkfield Bridge opened?",
        "What are the Orvel Hills made of?",
    ],
    "sentiment.py:sentiment": [
        "We had a great stay, and the food was wonderful.",
        "The soup was cold and the waiter was rude.",
        "It is a hotel near the station.",
    ],
}


class Unconstrained(ts.OpenAIModel):
    """A local model that gives only free text. It makes no request."""

    def __init__(self, model):
        super().__init__("http://127.0.0.1/v1", "local", api_key="", json_schema=False, retries=8)
        self.model, self.tokens = model, 0

    def complete(self, prompt, max_tokens, stop=(), bias=None, *, written, temperature, seed, **_):
        prompt, count = prompt + written, 0
        # The stream's own budget lies beyond the chunk, so that it does not shape the text.
        for piece in ts.stream(self.model, prompt, None, max_tokens + 8, temperature, seed):
            count, text = count + 1, piece.text
            cut = min((text.find(each) for each in stop if each in text), default=None)
            if cut is not None or count == max_tokens:
                break
        self.tokens += len(self.model.vocab.encode(prompt)) + count
        is_cut = cut is None and piece.result is None
        return Completion(text[:cut], is_cut, count, ts.Usage(requests=1))


async def generated_label(p, options):
    """Without probabilities, a label has to be generated."""
    return {await p.gen(where=ts.Choice(options)): 1.0}


def without_dist(example):
    @ts.program
    async def adapted(p, text):
        p.dist = lambda options: generated_label(p, options)
        return await example(p, text)

    return adapted


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct")
    parser.add_argument("--only", nargs="+", metavar="FILE.py", help="run only these examples")
    arguments = parser.parse_args()
    model = ts.load(arguments.model)
    read = []
    embedding = model.model.get_input_embeddings()
    embedding.register_forward_hook(lambda _, ids, __: read.append(ids[0].numel()))

    def tokens_read(invocation, runner):
        model.clear_cache()
        read.clear()
        try:
            value = invocation.run(runner, seed=0).value
        except ts.NoValidOutput:
            value = None
        return sum(read), value

    def rows():
        counts = []
        for name, inputs in INPUTS.items():
            file, function = name.split(":")
            if arguments.only and file not in arguments.only:
                continue
            example, baseline = runpy.run_path(str(EXAMPLES / file))[function], Unconstrained(model)
            ours = [tokens_read(example(text), model) for text in inputs]
            theirs = [tokens_read(without_dist(example)(text), baseline) for text in inputs]
            assert all(value is not None for _, value in ours)
            mine, cached = (sum(count for count, _ in runs) for runs in (ours, theirs))
            counts.append((mine, baseline.tokens, cached, sum(v is None for _, v in theirs)))
            yield row(file, *counts[-1])
        yield row("All", *map(sum, zip(*counts, strict=True)))

    header = "Example", "Ours", "Retrying", "Saved", "With a cache", "Saved", "Retrying failed"
    print_table(["torch", "transformers"], header, rows())


def row(name, ours, stateless, cached, failures):
    saved = [f"{1 - ours / count:.0%}" for count in (stateless, cached)]
    return name, ours, stateless, saved[0], cached, saved[1], failures


if __name__ == "__main__":
    main()
