"""Small models for programs, and ways to see everything that a program can do."""

import math
import random

import tokensieve as ts


def noisy(tokens, salt=0, floor=0.02):
    """A model whose every text has probabilities of its own."""

    def table(text):
        rng = random.Random(f"{salt} {text}")
        return [rng.random() ** 2 + floor for _ in range(len(tokens) + 1)]

    model = ts.TableModel(tokens, table)
    model.pieces = list(tokens)
    model.p = lambda text: dict(zip([*tokens, None], normal(table(text)), strict=True))
    return model


def normal(weights):
    return [weight / sum(weights) for weight in weights]


def talker(tokens, *texts):
    """A model that goes on with whichever of `texts` its prompt begins, by the longest token."""

    def table(so_far):
        rest = next((text[len(so_far) :] for text in texts if text.startswith(so_far)), "")
        weights = [10.0 ** len(token) if rest.startswith(token) else 1e-3 for token in tokens]
        return [*weights, 1e-3 if rest else 1.0]

    return ts.TableModel(tokens, table)


def one_hole(prompt="", *args, **options):
    @ts.program
    async def single(p):
        p += prompt
        return await p.gen(*args, **options)

    return single()


def everything(invocation, model, **settings):
    """Each result's text and probability, by a beam that prunes nothing."""
    best = invocation.run(model, ts.beam(5000), **settings)
    return {result.text: math.exp(result.logprob) for result in (best, *best.alternatives)}


def ways(model, most, prompt=""):
    """Every run of at most `most` tokens of a `noisy` model, with its probability."""
    runs = [((), 1.0)]
    for run, mass in runs:
        if len(run) < most:
            p = model.p(prompt + "".join(run))
            runs += [((*run, token), mass * p[token]) for token in model.pieces]
    return runs
