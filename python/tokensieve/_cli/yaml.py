"""A schema in YAML 1.2, as JSON text."""

import re
import warnings
from decimal import Decimal, InvalidOperation
from itertools import chain
from typing import NoReturn

from ruamel.yaml import YAML
from ruamel.yaml.constructor import ConstructorError, SafeConstructor
from ruamel.yaml.error import MarkedYAMLError, YAMLError, YAMLWarning
from ruamel.yaml.nodes import MappingNode, Node, ScalarNode
from ruamel.yaml.tokens import ScalarToken

from .._constraints.json_text import check_size, to_json
from .._display import brief, clipped, printable
from .._errors import ConstraintError, LimitError

# YAML 1.1 reads these as other numbers than 1.2 does, or 1.2 as no number.
_AMBIGUOUS = re.compile(r"[-+]?0[0-9]+|[-+]?0b.*|.*[_:].*")
_TAG = "tag:yaml.org,2002:"
# The indentation of a line that has content, or else a tab.
_INDENTATION_OR_TAB = re.compile(r"(?<![^\r\n])([ \t]+)(?=[^ \t\r\n#])|\t")
_TAB_ON_EMPTY_LINE = re.compile(r"(?<![^\r\n])\t[ \t]*(?![^\r\n])")
_BAD_ESCAPE = re.compile(r"\\U(?!000|0010)[0-9a-fA-F]{8}")


class _Constructor(SafeConstructor):
    """Makes only JSON's values, with every number exact."""

    def number(self, node: ScalarNode) -> Decimal | int:
        if _AMBIGUOUS.fullmatch(self.construct_scalar(node)):
            reason = "is ambiguous: quote it if it is a string, or write it in plain digits"
            _refuse(node, f"{brief(node.value)} {reason}")
        try:
            return int(node.value, 0) if re.match("[-+]?0[ox]", node.value) else Decimal(node.value)
        except (InvalidOperation, ValueError):
            _refuse(node, f"{brief(node.value)} is not a JSON number")

    def unknown(self, node: Node) -> NoReturn:
        _refuse(node, f"JSON has no value with the tag {brief(str(node.tag))}")


for _names, _construct in [
    ("int float", _Constructor.number),
    ("timestamp value merge", _Constructor.construct_scalar),
    ("binary omap pairs set", _Constructor.unknown),
]:
    for _name in _names.split():
        _Constructor.add_constructor(_TAG + _name, _construct)


def _refuse(node: Node, reason: str) -> NoReturn:
    raise ConstructorError(problem=reason, problem_mark=node.start_mark)


def _prepare(node: Node, sizes: dict[Node, int]) -> int:
    """Makes each key the string that it is written as, and returns about how long the JSON is.

    An alias counts each time that it is used.
    """
    if isinstance(node, ScalarNode):
        return len(node.value) + 2
    if node not in sizes:
        sizes[node], parts = -1, node.value
        if isinstance(node, MappingNode):
            seen = set[str]()
            node.value = [(_key(key, seen), value) for key, value in node.value]
            parts = chain.from_iterable(node.value)
        sizes[node] = 2 + sum(_prepare(part, sizes) for part in parts)
    elif sizes[node] < 0:
        _refuse(node, "an alias stands inside its own anchor; use $ref for recursion")
    return sizes[node]


def _key(key: Node, seen: set[str]) -> Node:
    if not isinstance(key, ScalarNode):
        _refuse(key, "a key must be a string")
    if key.value in seen:
        _refuse(key, f"the key {brief(key.value)} is repeated")
    seen.add(key.value)
    return key if key.tag == _TAG + "merge" else ScalarNode(_TAG + "str", key.value, key.start_mark)


def _without_tabs(text: str) -> str:
    """Has a space for each tab that YAML allows between tokens, where the library takes none."""
    text = _TAB_ON_EMPTY_LINE.sub("", text)
    spaced = _INDENTATION_OR_TAB.sub(lambda found: found[1] or " ", text)
    chars = list(spaced)
    for token in YAML(typ="safe", pure=True).scan(spaced):
        if isinstance(token, ScalarToken):
            span = slice(token.start_mark.index, token.end_mark.index)
            chars[span] = text[span]
    return "".join(chars)


def yaml_as_json(text: str) -> str:
    """Raises `ConstraintError`, with the line and column, for what has no one meaning in JSON."""
    check_size(len(text.encode()), "the schema")
    yaml = YAML(typ="safe", pure=True)
    yaml.Constructor = _Constructor
    try:
        # What the library warns of, such as an anchor that is used again, is valid YAML.
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", YAMLWarning)
            if (root := yaml.compose(_without_tabs(text) if "\t" in text else text)) is None:
                return "null"
            check_size(_prepare(root, {}), "with its aliases written out, the schema")
            return to_json(yaml.constructor.construct_document(root))
    except MarkedYAMLError as error:
        reason = ", ".join(filter(None, (error.context, error.problem)))
        if "'\\t'" in reason:
            reason = "YAML allows no tab here; indent with spaces"
        if (mark := error.problem_mark) is not None:
            reason += f" (line {mark.line + 1}, column {mark.column + 1})"
    except RecursionError:
        raise LimitError("the YAML is nested too deeply; write the schema as JSON") from None
    except ConstraintError:
        raise
    except (OverflowError, ValueError) as error:
        reason = str(error)
        if escape := _BAD_ESCAPE.search(text):
            line = len(text[: escape.end()].splitlines())
            reason = f"the escape is no character (line {line}: {escape[0]})"
    # The library asserts the version, and looks a tagged Boolean up in a table.
    except (YAMLError, AssertionError, KeyError) as error:
        reason = " ".join(str(error).split())
    raise ConstraintError(f"the schema is not valid YAML: {clipped(printable(reason), 600)}")
