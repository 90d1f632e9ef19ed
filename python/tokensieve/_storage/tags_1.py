"""Restates the formats of a structural tag of format 1, so that they mean today what they did."""

import re
from typing import Any

Format = dict[str, Any]

_FREE = ("any_text", "any_tokens", "dispatch", "token_dispatch")
_TRIGGERED = ("triggered_tags", "token_triggered_tags")
_FLAGS = r"\(\?[a-zA-Z]+\)"
_COMMENT = r"\(\?#[^)]*\)"
_LEAD = re.compile(rf"(?:{_FLAGS}|{_COMMENT})*")
_VERBOSE_LEAD = re.compile(rf"(?:{_FLAGS}|{_COMMENT}|[ \t\n\r\f\v]|#[^\n]*)*")
_ESCAPE = re.compile(r"\\(?:x([0-9a-fA-F]{2})(?=[0-9a-fA-F])|.)", re.DOTALL)


def _deepseek(tag: str) -> tuple[str, ...]:
    return f'<{tag} name="', '" string="true">', '" string="false">', f"</{tag}>"


_MARKERS = {
    "qwen_xml": ("<parameter=", ">\n", ">\n", "\n</parameter>"),
    "minimax_xml": ('<parameter name="', '">', '">', "</parameter>"),
    "glm_xml": ("<arg_key>", "</arg_key><arg_value>", "</arg_key><arg_value>", "</arg_value>"),
    "deepseek_xml": _deepseek("｜DSML｜parameter"),
    "deepseek_v4_1_xml": _deepseek("｜DSML｜ parameter"),
}
"""What stood before a key, before a string, before any other value, and after a value."""


def restate(node: Format) -> None:
    """Changes one format in place. Those within it may come to stand there more than once."""
    kind = node.get("type")
    if kind == "regex":
        node["pattern"] = _within_lines(node["pattern"])
    elif kind == "grammar" and node.get("syntax") != "lark":
        # `\x` took two digits.
        node["grammar"] = _ESCAPE.sub(
            lambda it: rf"\u00{it[1]}" if it[1] else it[0], node["grammar"]
        )
    elif kind == "qwen_xml_parameter":
        node |= {"type": "json_schema", "style": _dialect("qwen_xml")}
    elif kind == "json_schema" and node.get("style") in _MARKERS:
        node["style"] = _dialect(node["style"])
    elif kind in _FREE + _TRIGGERED:
        restated = _as_text(dict(node))
        node.clear()
        node |= restated


def restate_structures(spec: Format) -> Format:
    """The older form of a whole tag, as a format if it names tokens."""
    named = [*spec["triggers"], *(spec.get("excludes") or ())]
    if not spec.get("exclude_tokens") and all(isinstance(it, str) for it in named):
        return spec
    tags = []
    for node in spec["structures"]:
        schema = True if node.get("schema") is None else node["schema"]
        content = {"type": "json_schema", "json_schema": schema}
        tags.append({"begin": node["begin"], "content": content, "end": node["end"]})
    rest = {key: spec[key] for key in spec.keys() - {"structures", "format"}}
    return {"format": _as_text(dict(sorted(rest.items()), type="triggered_tags", tags=tags))}


def _within_lines(pattern: str) -> str:
    """`.` matched a line break only under the flag `s`."""
    lead = _lead(_LEAD, pattern)
    if is_verbose := "x" in _flags(lead):
        lead = _lead(_VERBOSE_LEAD, pattern)
    body = pattern[len(lead) :]
    if "s" in _flags(lead) or "." not in re.sub(r"\\.", "", body):
        return pattern
    end = "\n)" if is_verbose else ")"
    return f"{lead}(?-s:{body}{end}"


def _lead(lead: re.Pattern[str], pattern: str) -> str:
    return found[0] if (found := lead.match(pattern)) else ""


def _flags(lead: str) -> str:
    return "".join(re.findall(rf"{_COMMENT}|#[^\n]*|({_FLAGS})", lead))


def _dialect(style: str) -> Format:
    """Parameters kept their order, and only a line feed could stand around them."""
    before_key, before_string, before_json, close = _MARKERS[style]
    forms = [
        {"types": ["string"], "as": "text", "before": before_string, "after": close + "\n"},
        {"before": before_json, "after": close + "\n"},
    ]
    return {"start": "\n", "before_key": before_key, "ordered": True, "forms": forms}


def _as_text(node: Format) -> Format:
    """What was free was text, which a name stopped by its spelling, and an id not at all."""
    kind = node["type"]
    if excluded := [*(node.get("excludes") or ()), *(node.pop("exclude_tokens", None) or ())]:
        node["excludes"] = [it for it in excluded if isinstance(it, str)]
    if kind == "any_text":
        return node
    if kind == "any_tokens":
        # Directly in a tag, `any_text` would stop at an end that overlaps a later one.
        return _sequence(node | {"type": "any_text"})
    return _triggered(node) if kind in _TRIGGERED else _dispatch(node)


def _dispatch(node: Format) -> Format:
    by_id = [
        _sequence({"type": "token", "token": trigger}, rest)
        for trigger, rest in node["rules"]
        if not isinstance(trigger, str)
    ]
    rules = [rule for rule in node["rules"] if isinstance(rule[0], str)]
    free = node | {"type": "dispatch", "rules": rules}
    return _among(free, [rule[0] for rule in rules], by_id, node.get("loop") is not False)


def _triggered(node: Format) -> Format:
    tags = node["tags"]
    if node["type"] == "token_triggered_tags":
        node["triggers"] = node.pop("trigger_tokens")
        tags = [tag | {"begin": tag["begin"]["token"]} for tag in tags]
    triggers = [trigger for trigger in node["triggers"] if isinstance(trigger, str)]
    by_text = [tag for tag in tags if isinstance(tag["begin"], str)]
    by_id = [
        tag | {"begin": {"type": "token", "token": tag["begin"]}}
        for tag in tags
        if not isinstance(tag["begin"], str)
    ]
    free = node | {"type": "triggered_tags", "triggers": triggers, "tags": by_text}
    if not by_id:
        return free
    by_text, by_id = ([tag | {"type": "tag"} for tag in some] for some in (by_text, by_id))
    repeats = not node.get("stop_after_first")
    starts_with_tag = free.pop("at_least_one", False)
    whole = _among(free, triggers, by_id, repeats)
    if not starts_with_tag:
        return whole
    first = _or(*by_text, *by_id)
    return _sequence(first, whole) if repeats else first


def _among(free: Format, triggers: list[str], branches: list[Format], repeats: bool) -> Format:
    """`free`, which also has `branches` that begin with a token."""
    if not branches:
        return free
    if repeats:
        return _sequence({"type": "star", "content": _sequence(free, _or(*branches))}, free)
    plain = {"type": "any_text", "excludes": [*triggers, *(free.get("excludes") or ())]}
    return _or(free, _sequence(plain, _or(*branches)))


def _sequence(*elements: Format) -> Format:
    return {"type": "sequence", "elements": list(elements)}


def _or(*elements: Format) -> Format:
    return {"type": "or", "elements": list(elements)}
