"""What a server hands over, read as constraints and a vocabulary."""

import json
import re
from collections.abc import Iterable
from functools import cached_property
from typing import Any

from .._constraints import AS_MEANT, Choice, Constraint, Gbnf, JsonSchema, Lark, Regex, compile
from .._constraints.calls import StructuralTag
from .._display import brief
from .._errors import ConstraintError
from .._native import Index
from .._vocabulary import Vocabulary
from .._vocabulary.loaders import read_tokenizer
from .cache import IndexCache
from .guard import Guard
from .markers import MarkedVocabulary
from .settings import apply_settings
from .turns import any_object, is_turn, read_turn

_GBNF_RULE = re.compile(r"(?:^|[\r\n])[\ufeff \t]*[\w.-]+(?:\[[^\]\r\n]*\])?[ \t]*::=")
_FLAGS = re.compile(r"(?:\(\?[a-zA-Z]+\))*")
_ADVICE = {
    "(see set_limits)": "(the server's operator sets it, in TOKENSIEVE_LIMITS)",
    ", or pass `start`": "",
    "; test the text with `check` instead": "",
    "add it to `resources`": "put its target under `$defs`",
    "pass its text in `imports`": "write its rules into this one",
    "; give the matcher a budget": "; give the request one",
    "give a list of tools to `Tools`": "give a list of tools as the request's `tools`",
}


def read_request(text: str, kind: str, **json_options: Any) -> Constraint:
    """The constraint that a request gives as `text`, in its field for that `kind`."""
    match kind:
        case "json":
            return JsonSchema(text, **{**AS_MEANT, **json_options})
        case "json_object":
            return any_object(**json_options)
        case "structural_tag" if is_turn(text):
            return read_turn(text, **json_options)
        case "structural_tag":
            return StructuralTag(text, **json_options)
        case "grammar" | "ebnf":
            return Gbnf(text) if _is_gbnf(text) else Lark(text)
        case "regex":
            return Regex(text)
        case "choice":
            return _choice(text)
    raise ConstraintError(f"tokensieve reads no constraint of the kind {brief(kind)}")


def as_format(text: str, kind: str) -> dict[str, Any]:
    """The node of a structural tag that means what `read_request` reads."""
    match kind:
        case "json":
            return {"type": "json_schema", "json_schema": text}
        case "ebnf":
            syntax = "ebnf" if _is_gbnf(text) else "lark"
            return {"type": "grammar", "grammar": text, "syntax": syntax}
        case "regex":
            # In a tag, `.` matches a line break unless it is told not to.
            flags = text[: len(text) - len(_FLAGS.sub("", text, count=1))]
            body = text[len(flags) :] + "\n" * ("x" in flags)
            return {"type": "regex", "pattern": text if "s" in flags else f"{flags}(?-s:{body})"}
    raise ConstraintError(f"a constraint of the kind {brief(kind)} cannot stand in a tag")


def for_clients(error: Exception) -> str:
    """The message of an error, with no advice that only a caller in Python could follow."""
    message = str(error) or repr(error)
    for advice, instead in _ADVICE.items():
        message = message.replace(advice, instead)
    return message


def _is_gbnf(grammar: str) -> bool:
    """One field takes both notations, and only GBNF starts a rule with `name ::=`."""
    return _GBNF_RULE.search(grammar) is not None


def _choice(text: str) -> Constraint:
    try:
        options = json.loads(text)
    except (ValueError, RecursionError):
        options = None
    if not isinstance(options, list) or not all(isinstance(item, str) for item in options):
        raise ConstraintError(f"a choice is a list of strings, not {brief(text)}")
    return Choice(options)


class ServerCache(IndexCache):
    """A server's cache, for a model with `width` logits and perhaps more end tokens."""

    def __init__(self, tokenizer: Any, width: int, ends: Iterable[int] = ()) -> None:
        max_bytes = apply_settings()
        table = read_tokenizer(tokenizer).within(width)
        reachable = sorted(end for end in {*table.eos, *ends} if 0 <= end < width)
        super().__init__(Vocabulary._from_table(table, width, reachable), max_bytes)
        self.frames = IndexCache(self.vocab, max_bytes)
        """For tags that name their markers as tokens, so that no text need hold one."""

    def reserve(self, markers: Iterable[int]) -> None:
        """Keeps these tokens out of the text of `frames`, even if they are not special."""
        vocab = self.vocab
        if ordinary := {token for token in markers if token < vocab.size and vocab.is_text(token)}:
            tokens = list(map(vocab.token_bytes, range(vocab.size)))
            special = {token for token in range(vocab.size) if not vocab.is_text(token)}
            reserved = Vocabulary(tokens, vocab.eos_token_ids, special | ordinary)
            self.frames = IndexCache(reserved, self._max_bytes)

    def guard(
        self, text: str, kind: str, stops: Iterable[int] | None = None, **json_options: Any
    ) -> Guard:
        """A guard for one request, whose constraint is that of `read_request`."""
        return Guard(self.compile(read_request, text, kind=kind, **json_options), stops)

    @cached_property
    def _marked(self) -> MarkedVocabulary:
        return MarkedVocabulary.of(self.vocab)

    def _index_of(self, constraint: Constraint) -> Index:
        is_tag = isinstance(constraint, StructuralTag)
        return compile(constraint, self._marked if is_tag else self.vocab)
