"""Jinja's sandbox as transformers sets it up, with limits on work and memory.

A template is a stranger's program. Each turn of a loop and each call is charged by the length of
its body, and each value that is built or compared by its size. An operation that can multiply a
size is charged before it runs.
"""

import json
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, MappingView, Set, Sized
from contextvars import ContextVar
from datetime import datetime
from functools import cache, wraps
from types import GeneratorType
from typing import Any, NoReturn

from jinja2 import TemplateError, TemplateSyntaxError, nodes
from jinja2.ext import Extension, loopcontrols
from jinja2.parser import Parser
from jinja2.runtime import Context
from jinja2.sandbox import ImmutableSandboxedEnvironment
from jinja2.utils import Namespace
from jinja2.visitor import NodeTransformer

from .._display import brief, printable, truncated
from .._errors import ConstraintError, LimitError

_LONGEST = 1 << 18
_WORK = 500_000
_STEP = 8
_CHARACTERS = 1 << 22
_INTEGER_BITS = 1 << 12
# Filters and methods whose result may be as large as their subject times an argument.
_MULTIPLYING = re.compile(
    "batch|center|expandtabs|indent|[lr]just|round|slice|to_bytes|translate|urlize|wordwrap|zfill"
)
_INSTANT = re.compile("d|default|first|get|last|length")


class _Meter:
    """What one render may still do. A unit is four nodes of the template, or 64 characters."""

    def __init__(self, size: int) -> None:
        self.largest = _CHARACTERS + 64 * size
        # Templates look at all messages for each one, and copy a text to append to it.
        self._left = _WORK + 100 * size + size * size // 500

    def charge(self, size: int) -> None:
        if size > self.largest:
            raise LimitError("the chat template builds too much text")
        self.spend(_STEP + size // 64)

    def spend(self, work: int) -> None:
        self._left -= work
        if self._left < 0:
            raise LimitError("the chat template does too much work")


_METER: ContextVar[_Meter] = ContextVar("meter")


def compiled(text: str) -> Callable[[Mapping[str, Any]], str]:
    """A function from a template's variables to what it writes."""
    if len(text) > _LONGEST:
        raise LimitError(f"the chat template has more than {_LONGEST} characters")
    sandbox = _sandbox()
    try:
        tree = _Metering().visit(sandbox.parse(text.removeprefix("\ufeff")))
        template = sandbox.from_string(tree.set_environment(sandbox))
    except TemplateSyntaxError as error:
        reason = printable(truncated(str(error.message), 300))
        raise ConstraintError(
            f"the chat template is not valid Jinja, at line {error.lineno}: {reason}"
        ) from None
    except (RecursionError, SyntaxError, MemoryError, ValueError) as error:
        raise ConstraintError(f"the chat template cannot be compiled: {brief(error)}") from None

    def render(variables: Mapping[str, Any]) -> str:
        token = _METER.set(_Meter(_size(variables, 1 << 32)))
        try:
            return template.render(variables)
        except RecursionError:
            raise LimitError("the chat template, or the chat, nests too deeply") from None
        finally:
            _METER.reset(token)

    return render


def _size(value: object, most: int) -> int:
    """About how long `value` is as text, or more than `most`."""
    size, pending = 0, [value]
    while pending and size <= most:
        item = pending.pop()
        if isinstance(item, str | bytes):
            size += len(item)
        elif isinstance(item, dict):
            size += 64 * len(item)
            pending += [*item, *item.values()]
        elif isinstance(item, list | tuple | range | Set | MappingView):
            size += 32 * len(item)
            pending += item  # type: ignore[arg-type]
        elif isinstance(item, int):
            size += item.bit_length() // 3
    return size


def _built(value: Any) -> Any:
    meter = _METER.get()
    meter.charge(_size(value, meter.largest))
    return map(_built, value) if isinstance(value, GeneratorType) else value


def _each(items: Iterable[Any]) -> Iterator[Any]:
    meter = _METER.get()
    for item in items:
        meter.spend(_STEP)
        yield item


def _spend(work: int) -> None:
    _METER.get().spend(work)


def _foresee(name: str, subject: Any, arguments: list[Any]) -> None:
    """Charges for the most that the filter or the method `name` can make of `subject`."""
    meter = _METER.get()

    def size(value: object) -> int:
        return _size(value, meter.largest)

    def largest() -> int:
        return max((abs(a) if isinstance(a, int) else size(a) for a in arguments), default=0)

    if name == "replace" and len(arguments) > 1:
        meter.charge(str(subject).count(str(arguments[0])) * size(arguments[1]))
    elif name == "join":
        meter.charge(len(subject) * max(map(size, arguments), default=0))
    elif name in ("format", "format_map"):
        fields = re.findall(r"%[^a-zA-Z%]*|\{[^}]*", str(subject))
        widths = (int(n[:12]) for field in fields for n in re.findall("[0-9]+", field))
        if any(re.search(r".[*{]", field) for field in fields if field[:2] != "{{"):
            widths = (int(n[:12]) for n in re.findall("[0-9]+", str(arguments)))
        meter.charge(len(fields) * (size(arguments) + max(widths, default=0)))
    elif _MULTIPLYING.fullmatch(name):
        meter.charge((size(subject) + 1) * largest())
    elif isinstance(subject, Sized) and not _INSTANT.fullmatch(name):
        meter.spend(len(subject) // 64 if isinstance(subject, str | bytes) else len(subject))


def _metered(name: str, function: Callable[..., Any]) -> Callable[..., Any]:
    # Jinja passes some filters a context of its own first.
    at = int(hasattr(function, "jinja_pass_arg"))

    @wraps(function)
    def metered(*given: Any, **named: Any) -> Any:
        subject, rest = given[at], given[at + 1 :]
        if name == "join":
            subject = list(subject)
        _foresee(name, subject, [*rest, *named.values()])
        return _built(function(*given[:at], subject, *rest, **named))

    return metered


class _Sandbox(ImmutableSandboxedEnvironment):
    intercepted_binops = frozenset(["+", "*", "**", "%"])

    def call_binop(self, context: Context, operator: str, left: Any, right: Any) -> Any:
        meter = _METER.get()
        if isinstance(left, int) and isinstance(right, int):
            bits = left.bit_length() * right if operator == "**" else left.bit_length()
            if max(bits, right.bit_length()) > _INTEGER_BITS:
                raise LimitError("the chat template builds too large a number")
        elif operator == "*" and (isinstance(left, int) or isinstance(right, int)):
            times, repeated = (left, right) if isinstance(left, int) else (right, left)
            meter.charge(max(times, 0) * _size(repeated, meter.largest))
        elif operator == "%" and isinstance(left, str | bytes):
            _foresee("format", left, [right])
        return _built(super().call_binop(context, operator, left, right))

    def call(self, context: Context, function: Any, /, *given: Any, **named: Any) -> Any:
        method = getattr(function, "__wrapped__", function)
        subject = getattr(method, "__self__", None)
        if isinstance(subject, str | bytes | int):
            if method.__name__ == "join" and given:
                given = (list(given[0]), *given[1:])
                _foresee("join", given[0], [subject])
            else:
                passed = [v for k, v in named.items() if k not in ("_loop_vars", "_block_vars")]
                _foresee(method.__name__, subject, [*given, *passed])
        elif isinstance(subject, list | tuple):
            _built(subject)
        return _built(super().call(context, function, *given, **named))


class _Metering(NodeTransformer):
    """Passes what a template loops over, builds and writes through the meter."""

    def generic_visit(self, node: nodes.Node, *args: Any, **kwargs: Any) -> nodes.Node:
        node = super().generic_visit(node)
        if isinstance(node, nodes.For | nodes.Macro | nodes.CallBlock | nodes.Block):
            work = nodes.Const(sum(1 for _ in node.find_all(nodes.Node)) // 4, lineno=node.lineno)
            node.body.insert(0, nodes.ExprStmt(self._through("_spend", work), lineno=node.lineno))
        if isinstance(node, nodes.For):
            node.iter = self._through("_each", node.iter)
        elif isinstance(node, nodes.Operand):
            node.expr = self._through("_built", node.expr)
        elif isinstance(node, nodes.Test):
            node.args = [self._through("_built", each) for each in node.args]
        elif isinstance(node, nodes.Output | nodes.Concat):
            node.nodes = [self._through("_built", each) for each in node.nodes]
        is_slice = isinstance(node, nodes.Getitem) and isinstance(node.arg, nodes.Slice)
        is_tuple = isinstance(node, nodes.Tuple) and node.ctx == "load"
        if is_slice or is_tuple or isinstance(node, nodes.List | nodes.Dict):
            return self._through("_built", node)
        return node

    @staticmethod
    def _through(name: str, node: nodes.Node) -> nodes.Expr:
        return nodes.Filter(node, name, [], [], None, None, lineno=node.lineno)


class _Generation(Extension):
    """`{% generation %}` marks the text to train on, and writes its body."""

    tags = {"generation"}  # noqa: RUF012

    def parse(self, parser: Parser) -> nodes.Node:
        line = next(parser.stream).lineno
        body = parser.parse_statements(("name:endgeneration",), drop_needle=True)
        return nodes.Scope(body, lineno=line)


class _Namespace(Namespace):
    def __repr__(self) -> str:
        # Namespaces that share others could stand for a text of any length.
        return "<Namespace>"


def _to_json(
    value: object,
    ensure_ascii: bool = False,
    indent: int | str | None = None,
    separators: tuple[str, str] | None = None,
    sort_keys: bool = False,
) -> str:
    _foresee("indent", value, [indent, separators and separators[0], separators and separators[1]])
    return json.dumps(
        value, ensure_ascii=ensure_ascii, indent=indent, separators=separators, sort_keys=sort_keys
    )


def _raise(message: str) -> NoReturn:
    raise TemplateError(message)


@cache
def _sandbox() -> _Sandbox:
    extensions = [_Generation, loopcontrols]
    sandbox = _Sandbox(trim_blocks=True, lstrip_blocks=True, extensions=extensions, optimized=False)
    filters: dict[str, Any] = {**sandbox.filters, "tojson": _to_json}
    sandbox.filters = {name: _metered(name, function) for name, function in filters.items()}
    sandbox.filters |= {"_each": _each, "_built": _built, "_spend": _spend}
    del sandbox.globals["lipsum"]
    sandbox.globals |= {
        "namespace": _Namespace,
        "raise_exception": _raise,
        "strftime_now": lambda form: datetime.now().strftime(form),
    }
    return sandbox
