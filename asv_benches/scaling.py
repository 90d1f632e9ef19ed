"""How time grows with the vocabulary, and memory with the automaton."""

import random
import string
import timeit
from time import perf_counter

import numpy as np

import tokensieve as ts

from .inputs import CASES, llama_tokens, new_vocabulary, step_times, tokenize, warm_step


class VocabularySize:
    """The vocabularies are the first tokens of Llama 4's."""

    params = ((32_000, 64_000, 128_000, 200_000), ("regex-prose", "json-invoice", "lark-sql"))
    param_names = ("tokens", "case")
    unit = "seconds"

    def setup(self, tokens, case):
        table = llama_tokens("llama4")[:tokens]
        self.vocab = ts.Vocabulary(table, eos_token_ids=[tokens], size=tokens + 1)
        self.index = ts.compile(CASES[case].constraint(), self.vocab)
        self.tokens = tokenize(CASES[case].text, table)

    def track_warm_step(self, tokens, case):
        return warm_step(self.index, self.tokens)

    def track_mask_copy(self, tokens, case):
        """The part of any step that must grow: copying one mask, less the cost of the call."""
        source, target = (memoryview(self.vocab.new_mask()).cast("B") for _ in range(2))

        def copy(size):
            names = {"source": source[:size], "target": target[:size]}
            return min(timeit.repeat("target[:] = source", number=1000, globals=names)) / 1000

        return copy(len(source)) - copy(1)

    def track_naive_step(self, tokens, case):
        """A mask made by trying each token, at three points of the text."""
        matcher, seconds = self.index.matcher(), []
        for third in np.array_split(self.tokens, 3):
            began = perf_counter()
            scanned = [token for token in range(tokens + 1) if matcher.validate([token])]
            seconds.append(perf_counter() - began)
            assert scanned == matcher.allowed_tokens().tolist()
            for token in third:
                matcher.advance(token)
        return np.mean(seconds)


class IndexMemory:
    """A pattern of one class for each state, all of which are visited.

    Wide classes give dense masks, and narrow ones sparse masks.
    """

    params = ((10, 100, 1000, 10_000), (3, 20))
    param_names = ("states", "letters")
    unit = "bytes"

    def track_index(self, states, letters):
        draw = random.Random(0)
        classes = ["".join(draw.sample(string.ascii_lowercase, letters)) for _ in range(states)]
        index = ts.compile(ts.Regex("".join(f"[{some}]" for some in classes)), new_vocabulary())
        ids = {token: number for number, token in enumerate(llama_tokens())}
        step_times(index, [ids[some[0].encode()] for some in classes])
        return index._memory()
