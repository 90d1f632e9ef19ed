"""A mask and an advance for each token of a text, called from Python."""

from time import perf_counter

import tokensieve as ts

from .inputs import CASES, new_vocabulary, tokenize


class Steps:
    params = (tuple(CASES), (None, 1000))
    param_names = ("case", "max_tokens")
    unit = "seconds"

    def setup(self, case, max_tokens):
        vocab = new_vocabulary()
        self.index = ts.compile(CASES[case].constraint(), vocab)
        self.tokens = tokenize(CASES[case].text)
        self.mask = vocab.new_mask()

    def track_first_step(self, case, max_tokens):
        """The mean step of the first request, with empty caches."""
        return self._mean_step(max_tokens)

    def track_warm_step(self, case, max_tokens):
        """The mean step of the best of many requests."""
        return min(self._mean_step(max_tokens) for _ in range(200))

    def _mean_step(self, max_tokens):
        matcher, mask = self.index.matcher(max_tokens), self.mask
        began = perf_counter()
        for token in self.tokens:
            matcher.fill_mask(mask)
            matcher.advance(token)
        seconds = perf_counter() - began
        assert matcher.is_complete
        return seconds / len(self.tokens)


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
