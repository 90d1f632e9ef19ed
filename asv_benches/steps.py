"""A mask and an advance for each token of a text, called from Python."""

from statistics import fmean

import numpy as np

import tokensieve as ts

from .inputs import CASES, new_vocabulary, step_times, tokenize, warm_step


class Steps:
    params = (tuple(CASES), (None, 1000))
    param_names = ("case", "max_tokens")
    unit = "seconds"

    def setup(self, case, max_tokens):
        self.index = ts.compile(CASES[case].constraint(), new_vocabulary())
        self.tokens = tokenize(CASES[case].text)

    def track_first_step(self, case, max_tokens):
        """The mean step of the first request, with empty caches."""
        return fmean(step_times(self.index, self.tokens, max_tokens))

    def track_first_p99(self, case, max_tokens):
        """The 99th percentile of that request's steps."""
        return np.percentile(step_times(self.index, self.tokens, max_tokens), 99)

    def track_warm_step(self, case, max_tokens):
        return warm_step(self.index, self.tokens, max_tokens)


class History:
    """Neither time should grow with the length of the text."""

    params = (10, 100_000)
    param_names = ("tokens",)

    def setup(self, tokens):
        self.matcher = ts.compile(ts.Regex(".*"), new_vocabulary()).matcher()
        (self.token,) = tokenize(" and")
        for _ in range(tokens):
            self.matcher.advance(self.token)

    def time_fork(self, tokens):
        self.matcher.fork()

    def time_advance_and_rollback(self, tokens):
        self.matcher.advance(self.token)
        self.matcher.rollback(1)
