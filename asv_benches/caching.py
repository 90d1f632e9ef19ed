"""What each cache buys."""

from statistics import fmean

import tokensieve as ts

from .inputs import CASES, new_vocabulary, step_times, tokenize


class Masks:
    """The mean step of one request, after each kind of earlier work.

    `VocabularySize.track_naive_step` is the same step with no table at all.
    """

    params = (("nothing", "another-index", "warm", "same-index"), tuple(CASES))
    param_names = ("earlier", "case")
    unit = "seconds"

    def track_step(self, earlier, case):
        vocab, tokens = new_vocabulary(), tokenize(CASES[case].text)
        if earlier == "another-index":
            step_times(ts.compile(CASES[case].constraint(), vocab), tokens)
        index = ts.compile(CASES[case].constraint(), vocab)
        if earlier == "warm":
            index.warm()
        if earlier == "same-index":
            step_times(index, tokens)
        return fmean(step_times(index, tokens))
