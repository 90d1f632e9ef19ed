"""A schema in YAML 1.2, as JSON text."""

import re
import warnings
from decimal import Decimal, InvalidOperation
from typing import Any, NoReturn

from .._constraints.json_text import check_size, to_json
from .._display import brief, clipped, printable
from .._errors import ConstraintError, LimitError
from .._extras import needs_extra

with needs_extra("a schema in YAML", "yaml"):
    from ruamel.yaml import YAML
    from ruamel.yaml.constructor import ConstructorError, SafeConstructor
    from ruamel.yaml.error import MarkedYAMLError, YAMLError, YAMLWarning
    from ruamel.yaml.nodes import MappingNode, Node, ScalarNode
    from ruamel.yaml.scanner import Scanner, ScannerError

# YAML 1.1 reads these as other numbers than 1.2 does, or 1.2 as no number.
_AMBIGUOUS = re.compile(r"[-+]?0[0-9]+|[-+]?0b.*|.*[_:].*")
_TAG = "tag:yaml.org,2002:"
_BLANKS = re.compile(r"[ \t]*")


class _Scanner(Scanner):
    def scan_to_next_token(self) -> Any:
        """Skips tabs that are not indentation, as YAML allows and the library does not."""
        reader = self.reader
        super().scan_to_next_token()
        while reader.peek() == "\t":
            at = reader.pointer
            blanks = _BLANKS.match(reader.buffer, at)
            width = len(blanks[0]) if blanks else 0
            is_first = not reader.buffer[at - reader.column : at].strip(" ")
            if is_first and reader.peek(width) not in "#\r\n\0":
                break
            reader.forward(width)
            super().scan_to_next_token()

    def scan_flow_scalar(self, style: Any) -> Any:
        try:
            return super().scan_flow_scalar(style)
        except (OverflowError, ValueError):
            mark = self.reader.get_mark()
            raise ScannerError(problem="the escape is no character", problem_mark=mark) from None


class _Constructor(SafeConstructor):
    """Makes only JSON's values, with every number exact."""

    def construct_document(self, node: Node) -> Any:
        check_size(_size(node, {}), "with its aliases written out, the schema")
        return super().construct_document(node)

    def flatten_mapping(self, node: MappingNode) -> None:
        """Makes each key the string that it is written as, and refuses one that is repeated."""
        seen = set()
        for at, (key, value) in enumerate(node.value):
            if not isinstance(key, ScalarNode):
                _refuse(key, "a key must be a string")
            if key.value in seen:
                _refuse(key, f"the key {brief(key.value)} is repeated")
            # A mapping that was flattened before has the merged keys beside its own.
            if node.merge is None:
                seen.add(key.value)
            if key.tag != _TAG + "merge":
                node.value[at] = ScalarNode(_TAG + "str", key.value, key.start_mark), value
        super().flatten_mapping(node)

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


def _size(node: Node, known: dict[int, int]) -> int:
    """About how long the JSON text of `node` is. An alias counts each time that it is used."""
    if isinstance(node, ScalarNode):
        return len(node.value) + 2
    if id(node) not in known:
        known[id(node)] = -1
        is_mapping = isinstance(node, MappingNode)
        parts = [part for pair in node.value for part in pair] if is_mapping else node.value
        known[id(node)] = 2 + sum(_size(part, known) for part in parts)
    elif known[id(node)] < 0:
        _refuse(node, "an alias stands inside its own anchor; use $ref for recursion")
    return known[id(node)]


def yaml_as_json(text: str) -> str:
    """Raises `ConstraintError`, with the line and column, for what has no one meaning in JSON."""
    check_size(len(text.encode()), "the schema")
    yaml = YAML(typ="safe", pure=True)
    yaml.Scanner, yaml.Constructor = _Scanner, _Constructor
    try:
        # What the library warns of, such as an anchor that is used again, is valid YAML.
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", YAMLWarning)
            return to_json(yaml.load(text))
    except MarkedYAMLError as error:
        reason = ", ".join(filter(None, (error.context, error.problem)))
        if "'\\t'" in reason:
            reason = "YAML allows no tab here; indent with spaces"
        if (mark := error.problem_mark) is not None:
            reason += f" (line {mark.line + 1}, column {mark.column + 1})"
    except RecursionError:
        raise LimitError("the YAML is nested too deeply; write the schema as JSON") from None
    # The library asserts the version, and looks a tagged Boolean up in a table.
    except (YAMLError, AssertionError, KeyError) as error:
        reason = " ".join(str(error).split())
    raise ConstraintError(f"the schema is not valid YAML: {clipped(printable(reason), 600)}")
