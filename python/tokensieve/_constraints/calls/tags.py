"""The structural tags that vLLM and SGLang pass to their grammar engines."""

import json
import re
from collections.abc import Callable, Hashable, Mapping, Sequence
from decimal import Decimal
from functools import partial
from typing import Any

from ..._display import brief
from ..._errors import ConstraintError
from ..base import Constraint
from ..composition import Alternation, Concatenation
from ..json_text import check_size, from_json, to_json
from ..notation import Gbnf, Lark
from ..pointers import inside
from ..regular import Regex
from ..schema import JsonSchema, settled
from ..text import Text, Token
from .dispatch import dispatch
from .node import Node
from .parameters import DIALECTS, Parameters

Ends = tuple[str, ...]
"""What closes the enclosing tag, and so may not occur in free text inside it."""

_LONGEST_FLEXIBLE_GAP = 65
_TOKEN_LIKE = re.compile(r"<[^\s<>=]+>|\[[A-Z_/]+\]")


class StructuralTag(Constraint):
    """The texts that a structural tag describes.

    Args:
        spec: JSON text or a dict, either `{"type": "structural_tag", "format": ...}` or the older
            `{"structures": ..., "triggers": ...}`.
        **options: Options of `JsonSchema`, for the schemas inside.
    """

    __module__ = "tokensieve"
    __slots__ = ("_options", "_text", "_warnings")

    def __init__(self, spec: str | bytes | Mapping[str, Any], **options: Any) -> None:
        if not isinstance(spec, str | bytes | Mapping):
            raise TypeError(f"a structural tag is JSON text or a dict, not {brief(spec)}")
        text = to_json(spec) if isinstance(spec, Mapping) else spec
        try:
            text = text if isinstance(text, str) else text.decode(json.detect_encoding(text))
            check_size(len(text.encode(errors="surrogatepass")), "the structural tag")
            document = from_json(text.removeprefix("\ufeff"), parse_float=Decimal)
        except (json.JSONDecodeError, UnicodeDecodeError) as error:
            raise ConstraintError(f"the structural tag is not JSON: {error}") from None
        options = settled(options)
        reader = _Reader(options)
        self._language = reader.document(Node(document))._language
        self._text, self._options, self._warnings = to_json(document), options, reader.warnings

    @property
    def warnings(self) -> list[str]:
        """Unknown fields, and parts of the schemas and grammars inside that have no effect."""
        return list(self._warnings)

    def _key(self) -> Hashable:
        return self._text, to_json(dict(sorted(self._options.items())))

    def _fields(self, plain: bool) -> dict[str, Any]:
        return {"spec": self._text, **self._options}

    def __repr__(self) -> str:
        return f"StructuralTag({brief(self._text)})"


class _Reader:
    def __init__(self, options: Mapping[str, Any]) -> None:
        self._options = options
        self.warnings: list[str] = []

    def document(self, root: Node) -> Constraint:
        if root.has("format"):
            return self._format(root["format"], ())
        if not root.has("structures"):
            raise root.refusal("a structural tag needs `format`, or `structures` and `triggers`")
        tags = []
        for node in root["structures"].items():
            schema = node["schema"] if node.has("schema") else Node(True, node.pointer)
            body = self._part(schema, partial(JsonSchema, schema.value, **self._options))
            tags.append((node["begin"], body + node["end"].to(str)))
        return _triggered(root["triggers"].items(), tags, root, ())

    def _format(self, node: Node, ends: Ends) -> Constraint:
        kind = node["type"].to(str) if node.has("type") or not node.has("begin") else "tag"
        constraint = self._by_kind(kind, node, ends)
        self.warnings += [f"the field {brief(place)} has no effect" for place in node.unread()]
        triggers = [first for rule in node.list_at("rules") for first in rule.items()[:1]]
        kept_out = [*triggers, *node.list_at("trigger_tokens"), *node.list_at("exclude_tokens")]
        if any(type(token.value) is int for token in kept_out):
            caveat = "an id is kept out of free text only if it is a special token"
            self.warnings.append(f"in {brief(node.pointer)}: {caveat}")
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
                notation = Lark if syntax == "lark" else Gbnf
                return self._part(node["grammar"], partial(notation, node["grammar"].to(str)))
            case "json_schema":
                return self._schema(node, node["style"].to(str) if node.has("style") else "json")
            case "qwen_xml_parameter":
                return self._schema(node, "qwen_xml")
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
                raise node.refusal("`exclude_token` is not supported; `any_tokens` is")
        raise node["type"].refusal(f"unknown type of format {brief(kind)}")

    def _part(self, node: Node, make: Callable[[], Constraint]) -> Constraint:
        """A constraint from another notation, with its faults placed at `node`."""
        if not isinstance(node.value, dict | bool | str):
            raise node.refusal(f"expected a schema, found {brief(node.value)}")
        with inside(node.pointer):
            part = make()
        self.warnings += [f"in {brief(node.pointer)}: {warning}" for warning in part.warnings]
        return part

    def _schema(self, node: Node, style: str) -> Constraint:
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
        schema = self._part(source, partial(JsonSchema, source.value, **options))
        if style == "json":
            return schema
        assert isinstance(schema, JsonSchema)
        with inside(source.pointer):
            return Regex("\n?") + Parameters(schema, DIALECTS[style]).constraint

    def _after_begin(self, tag: Node) -> Constraint:
        end, content = tag["end"], tag["content"]
        closers: Sequence[Constraint | str]
        if isinstance(end.value, dict):
            closers, names = [_token(end["token"])], [end["token"].value]
        else:
            parts = end.items() if isinstance(end.value, list) else [end]
            closers = names = [part.to(str) for part in parts]
        ends = tuple(name for name in names if isinstance(name, str) and name)
        is_text = content.has("type") and content["type"].value == "any_text"
        if is_text and ends and list(ends) == closers and not content.has("max_chars"):
            excluded = _excluded(content, ends)
            # `Text` would keep a part of the end, such as `</`, out of the end itself.
            if not any(part in end for part in set(excluded) - set(ends) for end in ends):
                return Text(ends, content.count("max_tokens"), excluding=excluded)
        return self._format(content, ends) + _one_of(closers, end)

    def _dispatch(self, node: Node, ends: Ends) -> Constraint:
        branches: dict[str | int, Constraint] = {}
        for rule in node["rules"].items():
            if len(pair := rule.items()) != 2:
                raise rule.refusal("a rule is a pair of a trigger and a format")
            trigger, content = _trigger(pair[0]), self._format(pair[1], ends)
            branches[trigger] = branches[trigger] | content if trigger in branches else content
        return _free(branches, _excluded(node, ends), node.flag("loop", True))


def whitespace_within(widest_gap: int | None) -> str | None:
    """The `whitespace` option that keeps to a `max_whitespace_cnt`, if the default does not."""
    if widest_gap is None or widest_gap >= _LONGEST_FLEXIBLE_GAP:
        return None
    return "spaced" if widest_gap else "compact"


def _one_of(options: Sequence[Constraint | str], node: Node) -> Constraint:
    if not options:
        raise node.refusal("this list may not be empty")
    return Alternation(options)


def _trigger(node: Node) -> str | int:
    """Some text, or the id of a token."""
    return node.value if type(node.value) is int else node.marker()


def _token(node: Node) -> Constraint:
    token = _trigger(node)
    with inside(node.pointer):
        return Token(token)


def _excluded(node: Node, ends: Ends) -> list[str]:
    """The strings to keep out of free text. No text holds a special token in any case."""
    listed = map(_trigger, [*node.list_at("excludes"), *node.list_at("exclude_tokens")])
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
    markers = list(dict.fromkeys(map(_trigger, triggers)))
    options: dict[str | int, list[Constraint]] = {}
    for place, rest in tags:
        begin = _trigger(place)
        owners = [m for m in markers if m == begin or _starts(begin, m)]
        if len(owners) != 1:
            raise place.refusal(f"a tag must begin with exactly one trigger, not {len(owners)}")
        if isinstance(begin, str) and isinstance(owners[0], str):
            rest = begin.removeprefix(owners[0]) + rest
        options.setdefault(owners[0], []).append(rest)
    branches: dict[str | int, Constraint] = {m: Alternation(all_) for m, all_ in options.items()}
    idle = [marker for marker in markers if isinstance(marker, str) and marker not in branches]
    whole = [
        Concatenation([_opening(place.value), rest])
        for place, rest in tags
        if _cuts_a_token(place.value, markers)
    ]
    loop = not node.flag("stop_after_first")
    free = _free(branches, [*_excluded(node, ends), *idle], loop, whole)
    if not node.flag("at_least_one"):
        return free
    first = _one_of([Concatenation([_opening(place.value), rest]) for place, rest in tags], node)
    return first + free if loop else first


def _starts(begin: str | int, marker: str | int) -> bool:
    return isinstance(begin, str) and isinstance(marker, str) and begin.startswith(marker)


def _opening(marker: str | int) -> Constraint | str:
    return marker if isinstance(marker, str) else Token(marker)


def _cuts_a_token(begin: str | int, markers: list[str | int]) -> bool:
    """Whether a trigger ends inside what may be a special token, like `<tool` in `<tool_call>`."""
    cuts = [len(str(marker)) for marker in markers if _starts(begin, marker)]
    spans = [found.span() for found in _TOKEN_LIKE.finditer(str(begin))]
    return any(start < cut < end for start, end in spans for cut in cuts)


def _free(
    branches: Mapping[str | int, Constraint],
    excluding: list[str],
    loop: bool,
    whole: Sequence[Constraint] = (),
) -> Constraint:
    by_text = {marker: rest for marker, rest in branches.items() if isinstance(marker, str)}
    by_id = [Token(marker) + rest for marker, rest in branches.items() if isinstance(marker, int)]
    return dispatch(by_text, excluding, loop, [*by_id, *whole])
