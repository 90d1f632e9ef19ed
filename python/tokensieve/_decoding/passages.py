"""Finding the passage of a quote's source that is nearest to what a model drafted.

Invariant: a passage that is not the draft itself begins and ends at the edges of words.
"""

import re
from collections.abc import Iterator
from itertools import takewhile
from operator import eq

import numpy as np

from .._caches import constraint_cache
from .._constraints import Constraint, JsonSchema, Quote
from .._constraints.calls import Tools
from .._constraints.formats import inline_sources

# In the scripts that have no spaces, each character is a word. So is each mark.
_UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\U00020000-\U0003ffff"
# Python does not count accents and Indic vowel signs as letters.
_LETTER = (
    rf"(?:[^\W{_UNSPACED}]|[\u0300-\u036f\u0591-\u05bd\u064b-\u065f\u0900-\u0963\u0970-\u0dff])"
)
_WORD = re.compile(rf"{_LETTER}+|\S")
_LINE_END = re.compile(r"[^\S\n]*\n")
_STEM = 4
# A character that the draft shares with a passage is worth 1.
_SKIPPED, _RECASED = 0.5, 0.1
_REACH = 1 << 15
_LEAST_ANCHOR = 4
_MARGIN = 256


@constraint_cache(128)
def sources_of(constraint: Constraint) -> tuple[str, ...]:
    """The sources of all the quotes in `constraint`."""
    if isinstance(constraint, Quote):
        return (constraint.source,)
    parts, schemas = list[Constraint | None](constraint._parts), list[str]()
    if isinstance(constraint, JsonSchema):
        parts += constraint._formats.values()
        schemas += [constraint._text, *(constraint._fields["resources"] or {}).values()]
    elif isinstance(constraint, Tools):
        parts += [*constraint._fields.get("formats", {}).values(), constraint._response]
        schemas += (constraint._fields.get("resources") or {}).values()
        for tool in constraint._tools.values():
            parts += tool.formats.values()
            schemas.append(tool.schema)
    found = [source for part in parts if part is not None for source in sources_of(part)]
    return tuple(dict.fromkeys([*found, *(it for text in schemas for it in inline_sources(text))]))


def nearest(draft: str, source: str) -> str:
    """The passage that shares the most with `draft`, in order, and skips the least to do so.

    This is a local alignment of words (Smith and Waterman). It is empty if no word is shared.
    """
    if draft in source:
        return draft
    places = map(source.lower().find, _pieces(draft.lower()))
    anchor = next((at for at in places if at >= 0), 0)
    first, last = max(anchor - _REACH - len(draft), 0), anchor + _REACH + 2 * len(draft)
    words = list(_WORD.finditer(source, first, last))
    # The window may have cut a word.
    words = words[first > 0 : len(words) - (last < len(source))]
    if (found := _aligned(_WORD.findall(draft), [word[0] for word in words])) is None:
        return ""
    start, end = words[found[0]].start(), words[found[1]].end()
    # The draft's indentation and last line breaks are kept, as the source has them.
    before, after = draft[: len(draft) - len(draft.lstrip())], draft[len(draft.rstrip()) :]
    margin = source[max(start - _MARGIN, 0) : start]
    lines = margin[len(margin.rstrip()) :].split("\n")[-before.count("\n") - 1 :] if before else []
    for _ in range(after.count("\n")):
        end = line_end.end() if (line_end := _LINE_END.match(source, end)) else end
    return "\n".join(lines) + source[start:end]


def in_whole_words(passage: str, source: str) -> str:
    """`passage`, with the rest of any word that it cuts, unless it cuts none somewhere else."""
    start = source.find(passage)
    end = start + len(passage := passage.rstrip(" "))
    own, edge = re.escape(passage), rf"(?:(?<!{_LETTER})|(?!{_LETTER}))"
    if re.search(rf"{own}{edge}(?<={edge}{own})", source):
        return passage
    for word in _WORD.finditer(source, max(start - _MARGIN, 0), end + _MARGIN):
        if word.start() < end and word.end() > start:
            start, end = min(start, word.start()), max(end, word.end())
    return source[start:end]


def word_ends(text: str) -> list[int]:
    """Where `text` may be cut short, and then its length."""
    return [*dict.fromkeys([*(word.end() for word in _WORD.finditer(text)), len(text)])]


def _pieces(text: str) -> Iterator[str]:
    """`text`, then its halves, its quarters, and so on."""
    yield text
    size = len(text)
    while (size := size // 2) >= _LEAST_ANCHOR:
        yield from (text[at : at + size] for at in range(0, len(text) - size + 1, size))


def _stem(word: str) -> str:
    return word.lower()[:_STEM] if word.isalpha() else word.lower()


def _worth(drafted: str, word: str) -> float:
    shared = sum(takewhile(bool, map(eq, drafted.lower(), word.lower())))
    return shared - _RECASED * (drafted != word)


def _aligned(draft: list[str], words: list[str]) -> tuple[int, int] | None:
    """The places of the first and the last of `words` that the best alignment has."""
    places: dict[str, list[int]] = {}
    for at, word in enumerate(words):
        places.setdefault(_stem(word), []).append(at)
    costs = _SKIPPED * np.cumsum([0, *map(len, words)])
    numbers = np.arange(len(costs))
    # For each place, the best alignment so far that ends just before it. It may be empty.
    scores, firsts = np.zeros(len(costs)), numbers.copy()
    matches = {}
    for drafted in set(draft):
        alike = places.get(_stem(drafted), [])
        matches[drafted] = np.array(alike), np.array([_worth(drafted, words[at]) for at in alike])
    for own, worths in map(matches.__getitem__, draft):
        if not len(own):
            continue
        carried = scores + costs
        best = np.maximum.accumulate(carried)
        links = np.maximum.accumulate(np.where(carried == best, numbers, 0))[own]
        gained = best[own] - costs[own] + worths
        is_better = gained > scores[own + 1]
        ends = own[is_better] + 1
        scores[ends], firsts[ends] = gained[is_better], firsts[links[is_better]]
    last = int(scores.argmax())
    if not (last and any(map(str.isalnum, "".join(words[firsts[last] : last])))):
        return None
    return int(firsts[last]), last - 1
