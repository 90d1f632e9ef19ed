"""Filling and applying the masks of a batch."""

import os

import numpy as np

import tokensieve as ts

from .inputs import CASES, SIZE, new_vocabulary, tokenize


def invoice_batch(rows):
    """Matchers spread along one text, and their masks."""
    vocab, case = new_vocabulary(), CASES["json-invoice"]
    index, tokens = ts.compile(case.constraint(), vocab), tokenize(case.text)
    matchers = [index.matcher() for _ in range(rows)]
    for row, matcher in enumerate(matchers):
        for token in tokens[: row * len(tokens) // rows]:
            matcher.advance(token)
    mask = vocab.new_mask(rows)
    ts.fill_masks(matchers, mask)
    return matchers, mask


class FillMasks:
    params = ((1, 64, 1024), (1, 2))
    param_names = ("rows", "threads")

    def setup(self, rows, threads):
        # Each measurement has a process of its own, whose pool has not started yet.
        os.environ["RAYON_NUM_THREADS"] = str(threads)
        self.matchers, self.mask = invoice_batch(rows)

    def time_fill_masks(self, rows, threads):
        ts.fill_masks(self.matchers, self.mask)


class ApplyMask:
    params = ((1, 64), ("numpy-float32", "torch-float32", "torch-bfloat16"))
    param_names = ("rows", "logits")

    def setup(self, rows, logits):
        _, self.mask = invoice_batch(rows)
        self.logits = np.random.default_rng(0).standard_normal((rows, SIZE), np.float32)
        library, dtype = logits.split("-")
        if library == "torch":
            import torch

            self.logits = torch.from_numpy(self.logits).to(getattr(torch, dtype))

    def time_apply_mask(self, rows, logits):
        ts.apply_mask(self.logits, self.mask)
