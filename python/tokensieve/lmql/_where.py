"""Translating a `where` clause into what it asks of one hole.

The result is an expression over the session's `Requirements`, which are built as the hole is
reached, so they see the values that the query's variables have then.
"""

import ast
import copy
from collections.abc import Collection, Iterator
from itertools import pairwise

from ._source import QueryError

SESSION, NEEDS = "__session__", "__needs__"

_STOPS = {"STOPS_AT": "stop_at", "STOPS_BEFORE": "stop_before"}
_DIRECTIVES = {**_STOPS, "ESCAPED": "escaped", "ERASE": "erase"}
_OPERATORS = {"REGEX": "regex", "STARTS_WITH": "starts_with", "INT": "integer"}
_UNITS = {"WORDS": "words", "SENTENCES": "sentences", "TOKENS": "tokens"}
_SIGNS = {ast.Lt: "<", ast.LtE: "<=", ast.Gt: ">", ast.GtE: ">=", ast.Eq: "==", ast.NotEq: "!="}
_MIRRORED = {"<": ">", "<=": ">=", ">": "<", ">=": "<=", "==": "==", "!=": "!="}
_OPPOSITE = {"<": ">=", "<=": ">", ">": "<=", ">=": "<", "==": "!=", "!=": "=="}
_POSITIVE = {ast.NotIn: ast.In, ast.IsNot: ast.Is}


def call(owner: str, method: str, *args: object) -> ast.Call:
    """`owner.method(*args)`, where an argument is an expression or a constant."""
    function = ast.Attribute(ast.Name(owner, ast.Load()), method, ast.Load())
    values = [arg if isinstance(arg, ast.expr) else ast.Constant(arg) for arg in args]  # type: ignore[arg-type]
    return ast.Call(function, values, [])


def function(body: ast.expr, *parameters: str) -> ast.Lambda:
    return ast.Lambda(
        ast.arguments([], list(map(ast.arg, parameters)), None, [], [], None, []), body
    )


def names_in(tree: ast.AST) -> set[str]:
    return {node.id for node in ast.walk(tree) if isinstance(node, ast.Name)}


def conjuncts(clause: ast.expr, is_negated: bool = False) -> Iterator[tuple[ast.expr, bool]]:
    """The parts that `clause` requires all of, each with whether it is negated."""
    if isinstance(clause, ast.UnaryOp) and isinstance(clause.op, ast.Not):
        yield from conjuncts(clause.operand, not is_negated)
    elif isinstance(clause, ast.BoolOp) and isinstance(clause.op, ast.And) != is_negated:
        for value in clause.values:
            yield from conjuncts(value, is_negated)
    else:
        yield clause, is_negated


def check_directives(clause: ast.expr, holes: Collection[str], is_negated: bool = False) -> None:
    """Refuses an operator that is negated or misapplied, whether or not a hole would meet it."""
    match clause:
        case ast.UnaryOp(op=ast.Not(), operand=operand):
            check_directives(operand, holes, not is_negated)
        case ast.BoolOp(values=values):
            for value in values:
                check_directives(value, holes, is_negated)
        case ast.Call(func=ast.Name(id=name), args=args) if name in _DIRECTIVES:
            if is_negated:
                raise QueryError(f"{name} cannot be negated", clause.lineno)
            count = 2 if name in _STOPS else 1
            if len(args) != count or not (isinstance(args[0], ast.Name) and args[0].id in holes):
                form = f"{name}(X, phrase)" if name in _STOPS else f"{name}(X)"
                raise QueryError(f"write {form}, where X is a hole", clause.lineno)
        case _:
            for name in sorted(names_in(clause) & _DIRECTIVES.keys()):
                raise QueryError(f"{name} may only be joined by `and` and `or`", clause.lineno)


def _gives_type(part: ast.expr) -> bool:
    match part.left if isinstance(part, ast.Compare) else part:
        case ast.Call(func=ast.Name(id="INT" | "type")):
            return True
    return False


class Translator:
    """For the hole `name`, with `holes` in all, of which `later` follow it in its string."""

    def __init__(self, name: str, holes: Collection[str], later: Collection[str]) -> None:
        self._name, self._holes, self._later = name, set(holes), set(later) - {name}

    def requirements(self, clauses: list[tuple[ast.expr, set[str]]]) -> ast.expr:
        """A function from `Requirements` to the condition, given each clause and its holes."""
        # A part about the clause's other holes alone is enforced at the last of them.
        own = [
            (part, is_negated)
            for clause, governed in clauses
            for part, is_negated in conjuncts(clause)
            if self._name in names_in(part) or names_in(part).isdisjoint(governed)
        ]
        # The hole's type decides what the other parts mean.
        own.sort(key=lambda each: not _gives_type(each[0]))
        parts = [self._formula(copy.deepcopy(part), is_negated, True) for part, is_negated in own]
        return function(call(NEEDS, "all", *parts), NEEDS)

    def _formula(self, node: ast.expr, is_negated: bool, is_sure: bool) -> ast.expr:
        """`node` in negation normal form. If `is_sure`, the hole must satisfy it."""
        match node:
            case ast.UnaryOp(op=ast.Not(), operand=operand):
                return self._formula(operand, not is_negated, is_sure)
            case ast.Compare(left=left, ops=[_, _, *_] as ops, comparators=others):
                links = zip(ops, pairwise([left, *others]), strict=True)
                values = [
                    ast.copy_location(ast.Compare(a, [op], [b]), node) for op, (a, b) in links
                ]
                return self._formula(ast.BoolOp(ast.And(), [*values]), is_negated, is_sure)
            case ast.Compare(left=left, ops=[ast.NotIn() | ast.IsNot() as op], comparators=others):
                positive = ast.copy_location(
                    ast.Compare(left, [_POSITIVE[type(op)]()], others), node
                )
                return self._formula(positive, not is_negated, is_sure)
            case ast.BoolOp(op=op, values=parts):
                needs_all = isinstance(op, ast.And) != is_negated
                formulas = (
                    self._formula(part, is_negated, is_sure and needs_all) for part in parts
                )
                return call(NEEDS, "all" if needs_all else "any", *formulas)
        others_needed = (names_in(node) & self._holes) - {self._name}
        if others_needed & self._later:
            return ast.Constant(True)
        atom = function(self._atom(node, is_negated, is_sure))
        return ast.copy_location(call(NEEDS, "given", atom, *sorted(others_needed)), node)

    def _atom(self, node: ast.expr, is_negated: bool, is_sure: bool) -> ast.expr:
        if (length := self._length(node, is_negated)) is not None:
            return length
        if isinstance(node, ast.Compare) and isinstance(node.ops[0], ast.NotEq):
            node = ast.copy_location(ast.Compare(node.left, [ast.Eq()], node.comparators), node)
            is_negated = not is_negated
        if (options := self._options(node)) is not None:
            return call(NEEDS, "nonmember" if is_negated else "member", options)
        atom = self._operator(node, is_sure and not is_negated)
        return call(NEEDS, "negated", atom) if is_negated else atom

    def _options(self, node: ast.expr) -> ast.expr | None:
        """The values that `node` says the hole is one of, if that is what it says."""
        match node:
            case ast.Compare(left=left, ops=[ast.In()], comparators=[right]):
                if self._is_hole(left) and self._is_known(right):
                    return right
            case ast.Compare(left=left, ops=[ast.Eq()], comparators=[right]):
                for hole, value in ((left, right), (right, left)):
                    if self._is_hole(hole) and self._is_known(value):
                        return ast.List([value], ast.Load())
        return None

    def _operator(self, node: ast.expr, is_sure: bool) -> ast.expr:
        is_hole, is_known = self._is_hole, self._is_known
        match node:
            case ast.Call(func=ast.Name(id=name), args=[first, *rest]) if name in _DIRECTIVES:
                return (
                    call(NEEDS, _DIRECTIVES[name], *rest) if is_hole(first) else ast.Constant(True)
                )
            case _ if is_known(node):
                return call(NEEDS, "known", node)
            case ast.Call(func=ast.Name(id=name), args=[first, *rest], keywords=[]) if (
                name in _OPERATORS and is_hole(first) and all(map(is_known, rest))
            ):
                if len(rest) != (name != "INT"):
                    raise QueryError(f"{name} has the wrong number of arguments", node.lineno)
                return (
                    call(NEEDS, _OPERATORS[name], *rest)
                    if rest
                    else call(NEEDS, "integer", is_sure)
                )
            case ast.Compare(
                left=ast.Call(func=ast.Name(id="type"), args=[first]),
                ops=[ast.Is() | ast.Eq()],
                comparators=[kind],
            ) if is_hole(first):
                if not is_sure:
                    raise QueryError("type(X) is T cannot be negated or optional", node.lineno)
                return call(NEEDS, "typed", kind)
            case ast.Compare(left=left, ops=[ast.In()], comparators=[right]):
                if is_hole(right) and is_known(left):
                    return call(NEEDS, "contains", left)
            case ast.Call(func=operator, args=args, keywords=[]) if is_known(operator):
                operands = function(ast.List(args, ast.Load()), self._name)
                varying = tuple(not is_known(arg) for arg in args)
                return call(NEEDS, "custom", operator, operands, varying, ast.unparse(node))
        return call(NEEDS, "predicate", function(node, self._name), ast.unparse(node))

    def _length(self, node: ast.expr, is_negated: bool) -> ast.expr | None:
        if not isinstance(node, ast.Compare) or (sign := _SIGNS.get(type(node.ops[0]))) is None:
            return None
        sides = node.left, node.comparators[0]
        for (measured, bound), facing in zip(
            [sides, sides[::-1]], [sign, _MIRRORED[sign]], strict=True
        ):
            if (unit := self._unit(measured)) and self._is_known(bound):
                return call(
                    NEEDS, "length", unit, _OPPOSITE[facing] if is_negated else facing, bound
                )
        return None

    def _unit(self, node: ast.expr) -> str | None:
        """What `node` counts, if it is a length of the hole."""
        match node:
            case ast.Call(func=ast.Name(id="len"), args=[inner]) if self._is_hole(inner):
                return "chars"
            case ast.Call(
                func=ast.Name(id="len"), args=[ast.Call(func=ast.Name(id=name), args=[inner])]
            ) if self._is_hole(inner):
                return _UNITS.get(name)
        return None

    def _is_hole(self, node: ast.expr) -> bool:
        return isinstance(node, ast.Name) and node.id == self._name

    def _is_known(self, node: ast.expr) -> bool:
        return self._name not in names_in(node)
