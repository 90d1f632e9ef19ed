"""The structural tags that vLLM and SGLang pass to their grammar engines."""

from collections.abc import Hashable, Mapping
from decimal import Decimal
from typing import Any

from ..._display import brief
from ..._native import StructuralTag as NativeTag
from ..._native import Vocabulary
from ..base import Constraint
from ..json_text import as_text, from_json, to_json
from ..schema import AS_MEANT, make_room_for, settled

OPAQUE_IDS = "opaque_ids"
"""A stored field for what format 1 meant: a token is matched as `Token` matches it, and free
text may spell an ordinary one."""


class StructuralTag(Constraint):
    """The texts that a structural tag describes.

    Args:
        spec: JSON text or a dict, either `{"type": "structural_tag", "format": ...}` or the older
            `{"structures": ..., "triggers": ...}`.
        lexer: The option of `Lark`, for the grammars inside. None is its default.
        **options: Options of `JsonSchema`, for the schemas inside. Here `extra_properties` is
            "if_stated" and `nullable` is True, unless they are given.
    """

    __module__ = "tokensieve"
    __slots__ = ("_normal", "_tag")

    def __init__(
        self, spec: str | bytes | Mapping[str, Any], *, lexer: str | None = None, **options: Any
    ) -> None:
        if not isinstance(spec, str | bytes | Mapping):
            raise TypeError(f"a structural tag is JSON text or a dict, not {brief(spec)}")
        text = to_json(spec) if isinstance(spec, Mapping) else as_text(spec, "the structural tag")
        options = settled({**AS_MEANT, **options})
        self._tag = NativeTag(text, lexer, options)
        self._language = self._tag.language()
        make_room_for(text)
        self._fields = {"spec": text, **({} if lexer is None else {"lexer": lexer}), **options}
        self._normal: str | None = None

    def _for_vocabulary(self, vocab: Vocabulary) -> Constraint:
        if not self._tag.has_token_ids() or OPAQUE_IDS in self._fields:
            return self
        fitted = object.__new__(Constraint)
        fitted._language = self._tag.language(vocab)
        return fitted

    def _key(self) -> Hashable:
        # This waits until it is needed, since it takes as long as reading the tag.
        if self._normal is None:
            spec = from_json(self._fields["spec"], parse_float=Decimal)
            self._normal = to_json(
                dict(sorted((self._fields | {"formats": None}).items())) | {"spec": spec}
            )
        return self._normal, *self._fields.get("formats", {}).items()

    def _rebuild(self, kind: type[Constraint], fields: dict[str, Any]) -> None:
        super()._rebuild(kind, {key: value for key, value in fields.items() if key != OPAQUE_IDS})
        if fields.get(OPAQUE_IDS) and self._tag.has_token_ids():
            self._fields[OPAQUE_IDS] = True

    def __repr__(self) -> str:
        return f"StructuralTag({brief(self._fields['spec'])})"
