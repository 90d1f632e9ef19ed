"""The work that is done once per vocabulary."""

from .inputs import llama_tokens, new_vocabulary


class Preparation:
    number = 1

    def setup(self):
        llama_tokens()

    def time_prepare(self):
        new_vocabulary()

    def peakmem_prepare(self):
        new_vocabulary()

    def peakmem_tokens_alone(self):
        """The process before preparing, to subtract from `peakmem_prepare`."""
        llama_tokens()
