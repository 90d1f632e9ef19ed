"""A request's stop strings, which end a constrained text only where it matches."""

from collections.abc import Sequence

from .._errors import Error
from .._native import Index


class StopStrings:
    """Searches one output as it grows. An occurrence that would leave no match is passed over.

    With `includes_stop`, the reply keeps the stop string. If the host's own parser reads reasoning
    first, the constrained text starts `after` the marker that ends it.
    """

    def __init__(
        self,
        index: Index,
        strings: Sequence[str],
        includes_stop: bool = False,
        after: str | None = None,
    ) -> None:
        self._strings, self._includes_stop, self._after = strings, includes_stop, after
        self._matcher = index.matcher()
        self._searched = 0
        self._cuts = [0]
        """Where the text starts, and where each of the matcher's advances ends."""

    def find(self, text: str) -> tuple[str, int] | None:
        """The stop string that ends `text`, the output so far, and the length of the reply."""
        searched, self._searched = self._searched, len(text)
        if self._after is not None:
            if (at := text.find(self._after, max(searched - len(self._after), 0))) < 0:
                return None
            self._cuts, self._after = [at + len(self._after)], None
        found = []
        for string in self._strings:
            at = max(searched - len(string) + 1, self._cuts[0]) - 1
            while (at := text.find(string, at + 1)) >= 0:
                found.append((at + len(string), string))
        for end, string in sorted(found):
            cut = end if self._includes_stop else end - len(string)
            if self._matches(text, cut):
                return string, cut
        return None

    def _matches(self, text: str, cut: int) -> bool:
        while self._cuts[-1] > cut:
            self._cuts.pop()
            self._matcher.rollback(1)
        if cut > self._cuts[-1]:
            try:
                is_taken = self._matcher.advance_text(text[self._cuts[-1] : cut])
            except Error:
                is_taken = False
            if not is_taken:
                # As when the host left out a special token that the constraint names.
                self._strings = ()
                return False
            self._cuts.append(cut)
        return self._matcher.is_complete
