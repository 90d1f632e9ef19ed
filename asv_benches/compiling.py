"""From a constraint's source to a matcher."""

import tokensieve as ts

from .inputs import CASES, new_vocabulary


class Compile:
    """Repeats find patterns and formats in the process's caches, as a server's requests would."""

    params = tuple(CASES)
    param_names = ("case",)

    def setup(self, case):
        self.vocab = new_vocabulary()
        self.constraint = CASES[case].constraint

    def time_to_matcher(self, case):
        ts.compile(self.constraint(), self.vocab).matcher()

    def time_to_matcher_with_budget(self, case):
        ts.compile(self.constraint(), self.vocab).matcher(max_tokens=1000)
