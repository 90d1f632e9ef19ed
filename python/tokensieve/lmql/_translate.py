"""Rewriting a query's statements as the body of an async function, on the same lines."""

import ast
import copy
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby

from ._modules import IMPORT_ALL, PUBLISH
from ._source import DECODERS, INLINE_DISTRIBUTION, INLINE_WHERE, Clauses, QueryError
from ._template import Role, Variable, segments
from ._where import SESSION, Translator, call, check_directives, names_in

FUNCTION = "__query__"

_Definition = ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef | ast.Lambda


@dataclass(frozen=True)
class _String:
    """A statement that is a string, with its inline clauses."""

    string: ast.Constant | ast.JoinedStr
    clauses: dict[str, ast.expr]


def translate(clauses: Clauses, parameters: Sequence[str], exports: Sequence[str]) -> ast.Module:
    """A module that runs the prologue, and defines the query as `FUNCTION`.

    `exports` are the names that the query may import from `lmql`.
    """
    early, body = _hoisted(clauses)
    rewriter = _Rewriter(body, clauses.expressions)
    names = list(map(ast.arg, [SESSION, *parameters]))
    definition = ast.parse(f"async def {FUNCTION}(): pass").body[0]
    assert isinstance(definition, ast.AsyncFunctionDef)
    definition.args.args = names
    definition.body = rewriter.block(body) or definition.body
    module = ast.Module([*clauses.prologue, *early, definition], [])
    _Surroundings(exports).visit(module)
    if any(isinstance(node, ast.ClassDef) for node in ast.walk(module)):
        _Classes().generic_visit(module)
        _Classes().generic_visit(definition)
    _AsModule(definition, parameters).generic_visit(definition)
    return ast.fix_missing_locations(module)


def _hoisted(clauses: Clauses) -> tuple[list[ast.stmt], list[ast.stmt]]:
    """The imports that the decoder and the model need before the body runs, and the body."""
    settings = (clauses.expressions.get(name) for name in ("decoder", "from"))
    needed = {name for clause in filter(None, settings) for name in names_in(clause)}
    early: list[ast.stmt] = []
    body: list[ast.stmt] = []
    for statement in clauses.body:
        if isinstance(statement, ast.ImportFrom) and statement.module == "__future__":
            early.append(statement)
            continue
        if isinstance(statement, ast.Import | ast.ImportFrom):
            bound = {(alias.asname or alias.name).partition(".")[0] for alias in statement.names}
            if bound & needed or ("*" in bound and needed - {*DECODERS}):
                early.append(copy.deepcopy(statement))
        body.append(statement)
    return early, body


def _as_string(statement: ast.AST) -> _String | None:
    if not isinstance(statement, ast.Expr):
        return None
    first, *rest = getattr(statement.value, "elts", None) or [statement.value]
    is_text = isinstance(first, ast.Constant) and isinstance(first.value, str)
    if not (is_text or isinstance(first, ast.JoinedStr)):
        return None
    markers = [getattr(marker, "id", "") for marker in rest[::2]]
    if first is not statement.value and (
        not markers or not set(markers) <= {INLINE_WHERE, INLINE_DISTRIBUTION}
    ):
        return None
    if len(rest) != 2 * len(set(markers)):
        raise QueryError("a string takes one expression for each inline clause", statement.lineno)
    assert isinstance(first, ast.Constant | ast.JoinedStr)
    return _String(first, dict(zip(markers, rest[1::2], strict=True)))


def _own_nodes(nodes: Sequence[ast.AST]) -> Iterator[ast.AST]:
    """`nodes` and their descendants, without the insides of functions and classes."""
    for node in nodes:
        yield node
        if not isinstance(node, _Definition):
            yield from _own_nodes(list(ast.iter_child_nodes(node)))


def _holes(string: _String) -> list[str]:
    return [segment.name for segment in segments(string.string) if isinstance(segment, Variable)]


def _distribution(clause: ast.expr | None, holes: Sequence[str]) -> dict[str, ast.expr]:
    match clause:
        case None:
            return {}
        case ast.Compare(left=ast.Name(id=name), ops=[ast.In()], comparators=[options]):
            if name in holes:
                return {name: options}
    raise QueryError("write `distribution X in options`, where X is a hole", clause.lineno)


class _Rewriter(ast.NodeTransformer):
    def __init__(self, body: list[ast.stmt], expressions: dict[str, ast.expr]) -> None:
        strings = filter(None, map(_as_string, _own_nodes(body)))
        self._holes = [name for string in strings for name in _holes(string)]
        self._where = expressions.get("where")
        self._options = _distribution(expressions.get("distribution"), self._holes)
        self._check(self._where, self._holes)

    def block(self, body: list[ast.stmt]) -> list[ast.stmt]:
        module = ast.Module(body, [])
        self.generic_visit(module)
        return module.body

    def visit(self, node: ast.AST) -> object:
        if isinstance(node, _Definition):
            return node
        if isinstance(node, ast.Yield | ast.YieldFrom):
            raise QueryError("a query cannot yield", node.lineno)
        if (string := _as_string(node)) is not None:
            return [ast.copy_location(statement, node) for statement in self._statements(string)]
        match self.generic_visit(node):
            case ast.Await(value=ast.Call() as called):
                logged = call(SESSION, "call", called.func, *called.args)
                logged.keywords = called.keywords
                return ast.copy_location(ast.Await(ast.copy_location(logged, node)), node)
            case ast.Call(func=ast.Name(id="P"), args=[ast.Name(id=name)]) if name in self._holes:
                return ast.copy_location(call(SESSION, "probabilities", name), node)
        return node

    def _check(self, clause: ast.expr | None, holes: Sequence[str]) -> None:
        if clause is not None:
            check_directives(clause, self._holes)
            if not names_in(clause) & set(holes):
                raise QueryError("the where clause names no hole that it governs", clause.lineno)

    def _statements(self, string: _String) -> Iterator[ast.stmt]:
        later, inline = _holes(string), string.clauses.get(INLINE_WHERE)
        self._check(inline, later)
        options = self._options | _distribution(string.clauses.get(INLINE_DISTRIBUTION), later)
        given = (self._where, self._holes), (inline, tuple(later))
        clauses = [(clause, set(holes)) for clause, holes in given if clause is not None]
        yield ast.Pass()
        for is_text, group in groupby(
            segments(string.string), lambda p: isinstance(p, str | ast.AST)
        ):
            if is_text:
                parts = [p if isinstance(p, ast.expr) else ast.Constant(str(p)) for p in group]
                yield ast.Expr(
                    ast.Await(call(SESSION, "write", self.visit(ast.JoinedStr([*parts]))))
                )
                continue
            for segment in group:
                if isinstance(segment, Role):
                    yield ast.Expr(call(SESSION, "switch", segment.name))
                elif isinstance(segment, Variable):
                    del later[0]
                    needs = Translator(segment.name, self._holes, later).requirements(clauses)
                    value = _hole(segment, needs, options.get(segment.name), string.string.lineno)
                    yield ast.Assign([ast.Name(segment.name, ast.Store())], ast.Await(value))


def _hole(variable: Variable, needs: ast.expr, options: ast.expr | None, line: int) -> ast.expr:
    kind = variable.type
    if isinstance(kind, ast.Call):
        # A nested query's call must not run it yet.
        keywords, kind = kind.keywords, call(SESSION, "bound", kind.func, *kind.args)
        kind.keywords = keywords
    if options is not None and kind is not None:
        raise QueryError(f"{variable.name} has a distribution, so it cannot have a type", line)
    decorators = ast.List(variable.decorators, ast.Load())
    return call(SESSION, "hole", variable.name, kind, decorators, needs, options, line)


class _Surroundings(ast.NodeTransformer):
    """Points imports of `lmql` here, and refuses inline clauses that are out of place."""

    def __init__(self, exports: Sequence[str]) -> None:
        self._exports = exports

    def visit_Name(self, node: ast.Name) -> ast.Name:
        if node.id in (INLINE_WHERE, INLINE_DISTRIBUTION):
            raise QueryError("an inline clause must follow a string of the query", node.lineno)
        return node

    def visit_Import(self, node: ast.Import) -> ast.Import:
        for alias in node.names:
            if alias.name.partition(".")[0] == "lmql":
                alias.name, alias.asname = __package__ or "", alias.asname or "lmql"
        return node

    def visit_ImportFrom(self, node: ast.ImportFrom) -> ast.ImportFrom:
        if (node.module or "").partition(".")[0] == "lmql":
            for alias in node.names:
                if alias.name not in ("*", *self._exports):
                    raise QueryError(f"{node.module}.{alias.name} is not supported", node.lineno)
            node.module = __package__
        return node


def _calling(name: str, place: ast.AST, *args: str) -> ast.stmt:
    called = ast.Call(ast.Name(name, ast.Load()), list(map(ast.Constant, args)), [])
    return ast.copy_location(ast.Expr(called), place)


class _Classes(ast.NodeTransformer):
    """Names one scope's classes as a module's are, and publishes its names when they are needed."""

    def visit(self, node: ast.AST) -> object:
        match node:
            case ast.ClassDef():
                self._name(node, node.name)
            # Other branches run while this one waits.
            case ast.Assign(value=ast.Await()):
                pass
            case _:
                return node if isinstance(node, _Definition) else self.generic_visit(node)
        return [_calling(PUBLISH, node), node, _calling(PUBLISH, node)]

    def _name(self, definition: ast.ClassDef, name: str) -> None:
        named = ast.Assign([ast.Name("__qualname__", ast.Store())], ast.Constant(name))
        definition.body.insert(ast.get_docstring(definition) is not None, named)
        for inner in _own_nodes(definition.body):
            if isinstance(inner, ast.ClassDef):
                self._name(inner, f"{name}.{inner.name}")


class _AsModule(ast.NodeTransformer):
    """Gives a function's body what only a module's has: `import *`, and globals to declare."""

    def __init__(self, definition: ast.AsyncFunctionDef, parameters: Sequence[str]) -> None:
        nodes = (node for node in ast.walk(definition) if isinstance(node, ast.Global))
        self._globals = {name for node in nodes for name in node.names} - {*parameters}
        if self._globals:
            definition.body.insert(0, ast.Global(sorted(self._globals)))

    def visit(self, node: ast.AST) -> object:
        match node:
            case ast.ImportFrom(names=[ast.alias(name="*")]):
                return _calling(IMPORT_ALL, node, ast.unparse(node))
            case ast.AnnAssign(target=ast.Name(id=name) as target) if name in self._globals:
                plain = ast.Assign([target], node.value) if node.value else ast.Pass()
                return ast.copy_location(plain, node)
        return node if isinstance(node, _Definition) else self.generic_visit(node)
