"""The structural tags that vLLM and SGLang pass to their grammar engines."""

import json
import re
from bisect import bisect
from collections.abc import Callable, Hashable, Mapping, Sequence
from decimal import Decimal
from functools import partial
from typing import Any

from ..._display import brief
from ..._errors import ConstraintError, VocabularyError
from ..._native import Vocabulary, pooled, spend
from ..base import Alternation, Concatenation, Constraint
from ..json_text import check_size, from_json, to_json
from ..notation import Gbnf, Lark
from ..pointers import inside
from ..regular import Regex
from ..schema import AS_MEANT, JsonSchema, settled
from ..text import Text, Token
from .dispatch import dispatch
from .listing import as_arguments
from .node import Node, Spell
from .parameters import DIALECTS, Parameters, bare_string

Ends = tuple[str, ...]
"""What closes the enclosing tag, and so may not occur in free text inside it."""

OPAQUE_IDS = "opaque_ids"
"""A stored field for what format 1 meant: free text may spell an ordinary token given by id."""

_FORMAT_WORK = 1000
"""The operations that stand for the Python that reads one format."""
_LONGEST_FLEXIBLE_GAP = 65
_TOKEN_LIKE = re.compile(r"<[^\s<>=]+>|\[[A-Z_/]+\]")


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
    __slots__ = (
        "_ids",
        "_leaves",
        "_normal",
        "_options",
        "_settings",
        "_size",
        "_text",
        "_warnings",
    )

    def __init__(
        self, spec: str | bytes | Mapping[str, Any], *, lexer: str | None = None, **options: Any
    ) -> None:
        if not isinstance(spec, str | bytes | Mapping):
            raise TypeError(f"a structural tag is JSON text or a dict, not {brief(spec)}")
        text = to_json(spec) if isinstance(spec, Mapping) else spec
        try:
            text = text if isinstance(text, str) else text.decode(json.detect_encoding(text))
            check_size(size := len(text.encode(errors="surrogatepass")), "the structural tag")
            self._text = text.removeprefix("\ufeff")
            document = from_json(self._text, parse_float=Decimal)
        except (json.JSONDecodeError, UnicodeDecodeError) as error:
            raise ConstraintError(f"the structural tag is not JSON: {error}") from None
        self._options = settled({**AS_MEANT, **options})
        self._settings: dict[str, Any] = {} if lexer is None else {"lexer": lexer}
        self._size = size + sum(map(len, (self._options.get("resources") or {}).values()))
        self._ids: dict[int, int] = {}
        self._leaves: dict[str, Constraint] = {}
        whole, self._warnings = self._read(document, lambda id_: self._ids.setdefault(id_, id_))
        self._language = whole._language
        self._normal: str | None = None
        if not self._ids:
            self._leaves.clear()

    def _read(self, document: Any, spell: Spell) -> tuple[Constraint, list[str]]:
        lexer = self._settings.get("lexer")
        lark = Lark if lexer is None else partial(Lark, lexer=lexer)
        reader = _Reader(self._options, lark, self._leaves)
        return pooled(self._size, partial(reader.document, Node(document, spell))), reader.warnings

    def _for_vocabulary(self, vocab: Vocabulary) -> Constraint:
        """Free text can spell an ordinary token, so it has to keep out that token's text."""
        ordinary = [id_ for id_ in self._ids if 0 <= id_ < vocab.size and vocab.is_text(id_)]
        if not ordinary or OPAQUE_IDS in self._settings:
            return self
        texts = {id_: _text_of(id_, vocab) for id_ in ordinary}
        document = from_json(self._text, parse_float=Decimal)
        return self._read(document, lambda id_: texts.get(id_, id_))[0]

    @property
    def warnings(self) -> list[str]:
        """Unknown fields, and parts of the schemas and grammars inside that have no effect."""
        return list(self._warnings)

    def _key(self) -> Hashable:
        # Doing this for every tag would add a tenth to its compile.
        self._normal = self._normal or to_json(from_json(self._text, parse_float=Decimal))
        return self._normal, to_json(dict(sorted((self._options | self._settings).items())))

    @property
    def _fields(self) -> dict[str, Any]:
        return {"spec": self._text, **self._settings, **self._options}

    def _rebuild(self, kind: type[Constraint], fields: dict[str, Any]) -> None:
        super()._rebuild(kind, {key: value for key, value in fields.items() if key != OPAQUE_IDS})
        if fields.get(OPAQUE_IDS) and self._ids:
            self._settings[OPAQUE_IDS] = True

    def __repr__(self) -> str:
        return f"StructuralTag({brief(self._text)})"


class _Reader:
    def __init__(
        self, options: Mapping[str, Any], lark: Callable[[str], Lark], leaves: dict[str, Constraint]
    ) -> None:
        """`leaves` keeps the formats in other notations, by their places, for a later reading."""
        self._options, self._lark, self._leaves = options, lark, leaves
        self.warnings: list[str] = []

    def document(self, root: Node) -> Constraint:
        if root.has("format"):
            return self._format(root["format"], ())
        if not root.has("structures"):
            raise root.refusal("a structural tag needs `format`, or `structures` and `triggers`")
        tags = []
        for node in root["structures"].items():
            if node.has("schema"):
                schema = node["schema"]
                body = self._arguments(schema, self._options)
            else:
                body = JsonSchema(True, **self._options)
            tags.append((node["begin"], body + node["end"].to(str)))
        return _triggered(root["triggers"].items(), tags, root, ())

    def _format(self, node: Node, ends: Ends) -> Constraint:
        spend(_FORMAT_WORK)
        kind = node["type"].to(str) if node.has("type") or not node.has("begin") else "tag"
        constraint = self._leaves.get(node.pointer) or self._by_kind(kind, node, ends)
        if kind in ("regex", "grammar", "json_schema", "qwen_xml_parameter"):
            self._leaves[node.pointer] = constraint
        self.warnings += [f"the field {brief(place)} has no effect" for place in node.unread()]
        return constraint

    def _by_kind(self, kind: str, node: Node, ends: Ends) -> Constraint:
        match kind:
            case "const_string":
                return Concatenation([node["value"].to(str)])
            case "regex":
                return self._part(node["pattern"], partial(Regex, node["pattern"].to(str)))
            case "grammar":
                syntax = node["syntax"].to(str) if node.has("syntax") else "ebnf"
                if syntax not in ("ebnf", "lark"):
                    raise node["syntax"].refusal('the syntax must be "ebnf" or "lark"')
                notation = self._lark if syntax == "lark" else Gbnf
                return self._part(node["grammar"], partial(notation, node["grammar"].to(str)))
            case "json_schema":
                style = node["style"].to(str) if node.has("style") else "json"
                return self._schema(node, style, ends)
            case "qwen_xml_parameter":
                return self._schema(node, "qwen_xml", ends)
            case "any_text" | "any_tokens":
                return _free_text(node, ends)
            case "token":
                return _token(node["token"])
            case "sequence":
                return Concatenation([self._format(e, ends) for e in node["elements"].items()])
            case "or":
                options = [self._format(e, ends) for e in node["elements"].items()]
                return _one_of(options, node["elements"])
            case "optional" | "plus" | "star":
                least, most = {"optional": (0, 1), "plus": (1, None), "star": (0, None)}[kind]
                return self._format(node["content"], ends).repeat(least, most)
            case "repeat":
                content = self._format(node["content"], ends)
                least, most = node.count("min") or 0, node.count("max")
                with inside(node.pointer):
                    return content.repeat(least, most)
            case "tag":
                begin = node["begin"]
                opening = _token(begin["token"]) if isinstance(begin.value, dict) else begin.to(str)
                return Concatenation([opening, self._after_begin(node)])
            case "tags_with_separator":
                tag = _one_of([self._format(t, ends) for t in node["tags"].items()], node["tags"])
                most = 1 if node.flag("stop_after_first") else None
                return tag.repeat(int(node.flag("at_least_one")), most, node["separator"].to(str))
            case "triggered_tags":
                tags = [(t["begin"], self._after_begin(t)) for t in node["tags"].items()]
                return _triggered(node["triggers"].items(), tags, node, ends)
            case "token_triggered_tags":
                tags = [(t["begin"]["token"], self._after_begin(t)) for t in node["tags"].items()]
                return _triggered(node["trigger_tokens"].items(), tags, node, ends)
            case "dispatch" | "token_dispatch":
                return self._dispatch(node, ends)
            case "exclude_token":
                return Text(max_tokens=1, excluding=_excluded(node, ends)) & Regex("(?s:.)+")
        raise node["type"].refusal(f"unknown type of format {brief(kind)}")

    def _part(self, node: Node, make: Callable[[], Constraint]) -> Constraint:
        """A constraint from another notation, with its faults placed at `node`."""
        if not isinstance(node.value, dict | bool | str):
            raise node.refusal(f"expected a schema, found {brief(node.value)}")
        with inside(node.pointer):
            part = make()
        self.warnings += [f"in {brief(node.pointer)}: {warning}" for warning in part.warnings]
        return part

    def _arguments(self, node: Node, options: Mapping[str, Any]) -> Constraint:
        return self._part(node, partial(JsonSchema, as_arguments(node.value, options), **options))

    def _schema(self, node: Node, style: str, ends: Ends) -> Constraint:
        if style != "json" and style not in DIALECTS:
            raise node["style"].refusal(f"the supported styles are {('json', *DIALECTS)}")
        if node.list_at("excludes"):
            raise node["excludes"].refusal("`excludes` cannot be enforced inside a schema")
        options = dict(self._options)
        # Parameters stay in the declared order, which is one of those allowed.
        if node.flag("any_order"):
            options["property_order"] = "any"
        if whitespace := whitespace_within(node.count("max_whitespace_cnt")):
            options["whitespace"] = whitespace
        source = node["json_schema"]
        schema = self._arguments(source, options)
        if style == "json":
            return schema
        assert isinstance(schema, JsonSchema)
        with inside(source.pointer):
            if (string := bare_string(schema, [DIALECTS[style].close, *ends])) is not None:
                return string
            return Regex("\n?") + Parameters(schema, DIALECTS[style]).constraint

    def _after_begin(self, tag: Node) -> Constraint:
        end, content = tag["end"], tag["content"]
        closers: Sequence[Constraint | str]
        names: Sequence[str | int]
        if isinstance(end.value, dict):
            closers, names = [_token(end["token"])], [end["token"].marker()]
        else:
            parts = end.items() if isinstance(end.value, list) else [end]
            names = closers = [part.to(str) for part in parts]
        ends = tuple(name for name in names if isinstance(name, str) and name)
        is_text = content.has("type") and content["type"].value == "any_text"
        if is_text and ends and list(ends) == closers and not content.has("max_chars"):
            excluded = _excluded(content, ends)
            others = set(excluded) - set(ends)
            spend(len(others) * (4 * len(ends) + sum(map(len, ends)) // 4))
            # `Text` would keep a part of the end, such as `</`, out of the end itself.
            if not any(part in end for part in others for end in ends):
                return Text(ends, content.count("max_tokens"), excluding=excluded)
        return self._format(content, ends) + _one_of(closers, end)

    def _dispatch(self, node: Node, ends: Ends) -> Constraint:
        options: dict[str | int, list[Constraint]] = {}
        for rule in node["rules"].items():
            if len(pair := rule.items()) != 2:
                raise rule.refusal("a rule is a pair of a trigger and a format")
            options.setdefault(pair[0].marker(), []).append(self._format(pair[1], ends))
        return _free(options, _excluded(node, ends), node.flag("loop", True))


def whitespace_within(widest_gap: int | None) -> str | None:
    """The `whitespace` option that keeps to a `max_whitespace_cnt`, if the default does not."""
    if widest_gap is None or widest_gap >= _LONGEST_FLEXIBLE_GAP:
        return None
    return "spaced" if widest_gap else "compact"


def _one_of(options: Sequence[Constraint | str], node: Node) -> Constraint:
    if not options:
        raise node.refusal("this list may not be empty")
    return Alternation(options)


def _text_of(token: int, vocab: Vocabulary) -> str:
    try:
        return vocab.token_bytes(token).decode()
    except UnicodeDecodeError:
        reason = f"the tag names token {token}, which is neither special nor whole characters"
        raise VocabularyError(reason) from None


def _token(node: Node) -> Constraint:
    token = node.marker()
    with inside(node.pointer):
        return Token(token)


def _excluded(node: Node, ends: Ends) -> list[str]:
    """The strings to keep out of free text. No text holds a special token in any case."""
    listed = map(Node.marker, [*node.list_at("excludes"), *node.list_at("exclude_tokens")])
    return [*(item for item in listed if isinstance(item, str)), *ends]


def _free_text(node: Node, ends: Ends) -> Constraint:
    text = Text(max_tokens=node.count("max_tokens"), excluding=_excluded(node, ends))
    if (most := node.count("max_chars")) is None:
        return text
    with inside(node.pointer):
        return text & Regex(f"(?s:.){{0,{most}}}")


def _triggered(
    triggers: list[Node], tags: list[tuple[Node, Constraint]], node: Node, ends: Ends
) -> Constraint:
    """Free text with tags, each given as its beginning and what follows that."""
    markers = dict.fromkeys(map(Node.marker, triggers))
    lengths = sorted({len(marker) for marker in markers if isinstance(marker, str)})
    options: dict[str | int, list[Constraint]] = {}
    whole = []
    for place, rest in tags:
        begin = place.marker()
        starts = (
            [begin]
            if isinstance(begin, int)
            else [begin[:n] for n in lengths[: bisect(lengths, len(begin))]]
        )
        owners = [start for start in starts if start in markers]
        if len(owners) != 1:
            raise place.refusal(f"a tag must begin with exactly one trigger, not {len(owners)}")
        if isinstance(begin, str) and isinstance(trigger := owners[0], str):
            if _cuts_a_token(begin, len(trigger)):
                whole.append(begin + rest)
            rest = begin.removeprefix(trigger) + rest
        options.setdefault(owners[0], []).append(rest)
    idle = [marker for marker in markers if isinstance(marker, str) and marker not in options]
    loop = not node.flag("stop_after_first")
    free = _free(options, [*_excluded(node, ends), *idle], loop, whole)
    if not node.flag("at_least_one"):
        return free
    first = _one_of([_opening(place.marker()) + rest for place, rest in tags], node)
    return first + free if loop else first


def _opening(marker: str | int) -> Constraint | str:
    return marker if isinstance(marker, str) else Token(marker)


def _cuts_a_token(begin: str, cut: int) -> bool:
    """Whether a trigger ends inside what may be a special token, like `<tool` in `<tool_call>`."""
    return any(found.start() < cut < found.end() for found in _TOKEN_LIKE.finditer(begin))


def _free(
    options: Mapping[str | int, list[Constraint]],
    excluding: list[str],
    loop: bool,
    whole: Sequence[Constraint] = (),
) -> Constraint:
    branches = {marker: Alternation(rests) for marker, rests in options.items()}
    by_text = {marker: rest for marker, rest in branches.items() if isinstance(marker, str)}
    by_id = [Token(marker) + rest for marker, rest in branches.items() if isinstance(marker, int)]
    return dispatch(by_text, excluding, loop, [*by_id, *whole])
