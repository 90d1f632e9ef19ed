"""Where a logits processor's outputs start, for logits of any width."""

from collections.abc import Sequence

from .._constraints import Constraint, compile
from .._vocabulary import Vocabulary
from .guard import Guard
from .vocabularies import narrowed


class Starts:
    """A guard for each of `constraints`. A bad one, or too small a budget, is refused at once."""

    def __init__(
        self, constraints: Sequence[Constraint], vocab: Vocabulary, max_tokens: int | None
    ) -> None:
        self._constraints, self._vocab, self._max_tokens = constraints, vocab, max_tokens
        self._guards = {vocab: self._compile(vocab)}

    def within(self, width: int) -> list[Guard]:
        """Those that count only on the tokens that logits of `width` columns can select."""
        vocab = narrowed(self._vocab, width) if width < self._vocab.size else self._vocab
        if vocab not in self._guards:
            self._guards[vocab] = self._compile(vocab)
        return self._guards[vocab]

    def _compile(self, vocab: Vocabulary) -> list[Guard]:
        options = {"max_tokens": self._max_tokens, "drop_first_space": vocab.drops_first_space}
        distinct = dict.fromkeys(self._constraints)
        guards = {each: Guard(compile(each, vocab), None, **options) for each in distinct}
        return [guards[each] for each in self._constraints]
