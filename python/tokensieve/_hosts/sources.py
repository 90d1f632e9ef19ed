"""What servers hand over, read as constraints and vocabularies."""

import json
import re
from collections.abc import Callable, Iterable
from functools import cached_property, partial
from typing import Any, NamedTuple

from .._constraints import Choice, Constraint, Gbnf, JsonSchema, Lark, Regex, compile
from .._constraints.calls import StructuralTag
from .._constraints.compiling import AS_MEANT
from .._display import brief
from .._errors import ConstraintError
from .._native import Index
from .._vocabulary import Vocabulary
from .._vocabulary.loaders import read_tokenizer
from .cache import IndexCache
from .markers import MarkedVocabulary
from .settings import apply_settings

_GBNF_RULE = re.compile(r"(?:^|[\r\n])[\ufeff \t]*[\w-]+[ \t]*::=")


def _grammar(text: str) -> Constraint:
    """Servers have one field for both notations, and only GBNF starts a rule with `name ::=`."""
    return Gbnf(text) if _GBNF_RULE.search(text) else Lark(text)


def _choice(text: str) -> Constraint:
    try:
        options = json.loads(text)
    except (ValueError, RecursionError):
        options = None
    if not isinstance(options, list) or not all(isinstance(item, str) for item in options):
        raise ConstraintError(f"a choice is a list of strings, not {brief(text)}")
    return Choice(options)


def _json_object(_text: str, **options: Any) -> Constraint:
    # Closing an object that declares no properties would leave only `{}`.
    options.pop("extra_properties", None)
    return JsonSchema({"type": "object"}, **options)


READERS: dict[str, Callable[..., Constraint]] = {
    "json": partial(JsonSchema, **AS_MEANT),
    "json_object": _json_object,
    "regex": Regex,
    "grammar": _grammar,
    "choice": _choice,
    "structural_tag": StructuralTag,
}


class Source(NamedTuple):
    """A request's constraint: a key of `READERS`, and its text."""

    kind: str
    text: str

    def read(self, **json_options: Any) -> Constraint:
        return READERS[self.kind](self.text, **self._relevant(json_options))

    def compile(self, cache: IndexCache, **json_options: Any) -> Index:
        return cache.compile(READERS[self.kind], self.text, **self._relevant(json_options))

    def _relevant(self, json_options: dict[str, Any]) -> dict[str, Any]:
        return json_options if self.kind in ("json", "json_object", "structural_tag") else {}


class _ServerCache(IndexCache):
    @cached_property
    def _marked(self) -> MarkedVocabulary:
        return MarkedVocabulary.of(self.vocab)

    def _index_of(self, constraint: Constraint) -> Index:
        if isinstance(constraint, StructuralTag):
            return compile(constraint, self._marked)
        return super()._index_of(constraint)


def cache_for(tokenizer: Any, width: int, ends: Iterable[int] = ()) -> IndexCache:
    """A server's cache, for a model with `width` logits and perhaps more end tokens."""
    max_bytes = apply_settings()
    table = read_tokenizer(tokenizer).within(width)
    reachable = sorted(end for end in {*table.eos, *ends} if 0 <= end < width)
    vocab = Vocabulary._from_table(table, width, reachable)
    return _ServerCache(vocab, max_bytes)
