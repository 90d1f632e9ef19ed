"""Classification with a distribution: `python examples/programs/sentiment.py "REVIEW"`."""

import sys

import tokensieve as ts
from tokensieve.where import tokens

LABELS = [" positive", " neutral", " negative"]


@ts.program
async def sentiment(p: ts.Prompt, review: str) -> dict[str, float]:
    p += f"Review: {review}\nQ: How does the reviewer feel?\nA: The reviewer"
    await p.gen(where=tokens(max=16), stop_at=".", name="analysis")
    p += "\nSo the sentiment of the review is"
    return {label.strip(): share for label, share in (await p.dist(LABELS)).items()}


if __name__ == "__main__":
    model = ts.load("HuggingFaceTB/SmolLM2-135M-Instruct")
    review = " ".join(sys.argv[1:]) or "We had a great stay, and the food was wonderful."
    print(sentiment(review).run(model).value)
