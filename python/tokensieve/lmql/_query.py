"""Queries from text and from docstrings, with their decoders and models."""

from __future__ import annotations

import ast
import dis
import inspect
import re
import sys
import textwrap
import warnings
from collections.abc import Awaitable, Callable, Coroutine, Iterator, Mapping
from contextlib import contextmanager
from functools import lru_cache, partial, update_wrapper
from itertools import pairwise
from types import CodeType, FunctionType
from typing import Any

from .._display import brief
from .._programs import Decoder, Invocation, Prompt, Result, argmax, beam, sample
from .._programs.beam import Beam
from .._programs.program import AnyModel, Settings
from ._hooks import OPERATORS, tool
from ._modules import helpers, names_for_classes
from ._needs import FUNCTIONS
from ._session import Nestable, Session
from ._source import Clauses, QueryError, restore_escapes, split
from ._translate import FUNCTION, translate
from ._where import names_in

_DECODERS: dict[str, Callable[..., Decoder]] = {
    "argmax": argmax,
    "sample": sample,
    "beam": beam,
    "beam_search": beam,
    "beam_sample": partial(beam, temperature=1.0),
    "beam_var": partial(beam, per_hole=True),
    "var": lambda b=2, n=None, **options: beam(n or b, per_hole=True, **options),
}
_DECODER_OPTIONS = ("n", "temperature", "top_k", "top_p", "alpha", "backtrack", "max_len")
# These tune LMQL's own speed and logging, and change no result.
_IDLE_OPTIONS = ("cache", "chunksize", "chunk_timeout", "openai_chunksize", "verbose")
_SETTINGS = tuple(Settings.__annotations__)
# What the name `lmql` means inside a query.
_LMQL = sys.modules[__package__]


class HostedModelError(ValueError):
    """A query names a model that only a server has."""


def model(name: str, **options: Any) -> AnyModel:
    """Loads a model as a `from` clause names it. `options` go to `tokensieve.load`."""
    if name.startswith(("openai/", "llama.cpp:", "local:llama.cpp:", "replicate:")):
        raise HostedModelError(f"to run {brief(name)}, pass model=OpenAIModel(base_url, name)")
    if "endpoint" in options:
        raise HostedModelError("LMQL's model server is not supported; pass model=OpenAIModel(...)")
    options.pop("inprocess", None)
    if options.pop("cuda", False):
        options["device"] = "cuda"
    return _load(name.removeprefix("local:"), **options)


@lru_cache(maxsize=1)
def _load(name: str, **options: Any) -> AnyModel:
    from .._models.huggingface import load

    return load(name, **options)


@contextmanager
def _translating(line: int) -> Iterator[None]:
    try:
        yield
    except SyntaxError as error:
        raise QueryError(error.msg, error.lineno or line) from None
    except (RecursionError, MemoryError):
        raise QueryError("the query is nested too deeply", line) from None


class Query(Nestable):
    """A query in LMQL. Calling it runs it, and gives what it returns, or else the `Result`."""

    __module__ = "tokensieve.lmql"

    def __init__(
        self, source: str | FunctionType, *, filename: str = "<query>", **defaults: Any
    ) -> None:
        self._fn, self._defaults, self._line = None, defaults, 1
        self._enclosing: dict[str, Any] = {}
        if isinstance(source, FunctionType):
            self._fn, filename = source, source.__code__.co_filename
            update_wrapper(self, source)
            source, self._line = _docstring(source)
        elif not isinstance(source, str):
            raise TypeError(f"a query is a string or a function, not {brief(source)}")
        self._source, self._filename = source, filename
        self._codes: dict[tuple[str, ...], CodeType] = {}
        code = self._code(tuple(inspect.signature(self._fn).parameters) if self._fn else ())
        clauses = self._clauses()
        self._expressions = clauses.expressions
        self._class_names = names_for_classes([*clauses.prologue, *clauses.body])
        self._has_model = "from" in clauses.expressions or "model" in defaults
        self._names = _variables_of(code).union(*map(names_in, clauses.expressions.values()))

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        if inspect.iscoroutinefunction(self._fn):
            return self._separate(None, *args, **kwargs)
        return _returned(self.run(*args, **kwargs))

    def run(self, *args: Any, **kwargs: Any) -> Result[Any]:
        """Runs the query. Keywords are its variables, `model`, `decoder` or a run's settings."""
        invocation, chosen, decoder, settings = self._prepare(args, kwargs)
        return invocation.run(chosen, decoder, **settings)

    async def arun(self, *args: Any, **kwargs: Any) -> Result[Any]:
        """Like `run`, but leaves the event loop free while the model works."""
        invocation, chosen, decoder, settings = self._prepare(args, kwargs)
        return await invocation.arun(chosen, decoder, **settings)

    async def _separate(self, model: AnyModel | None, /, *args: Any, **kwargs: Any) -> Any:
        inherited = {} if self._has_model or model is None else {"model": model}
        return _returned(await self.arun(*args, **inherited | kwargs))

    def _nested(self, session: Session, /, *args: Any, **kwargs: Any) -> Awaitable[Any]:
        variables = self._variables(args, kwargs)
        return _enter(self._define(variables), session.inner(), variables)

    def _clauses(self) -> Clauses:
        with _translating(self._line):
            return split(self._source, self._line)

    def _code(self, parameters: tuple[str, ...]) -> CodeType:
        if parameters not in self._codes:
            with _translating(self._line):
                module = translate(self._clauses(), parameters, _LMQL.__all__)
                self._codes[parameters] = compile(module, self._filename, "exec", dont_inherit=True)
        return self._codes[parameters]

    def _variables(self, args: tuple[Any, ...], kwargs: dict[str, Any]) -> dict[str, Any]:
        if self._fn is None:
            if args:
                raise TypeError("a query from text takes its variables by name")
            return kwargs
        bound = inspect.signature(self._fn).bind(*args, **kwargs)
        bound.apply_defaults()
        return bound.arguments

    def _define(self, variables: Mapping[str, Any]) -> dict[str, Any]:
        """The query's globals, once its prologue has run."""
        scope = {"lmql": _LMQL, "tool": tool, **FUNCTIONS, **OPERATORS}
        outer = {} if self._fn is None else self._fn.__globals__
        outer = outer | self._enclosing
        # What surrounds the query does not hide a name that it plainly uses as LMQL's.
        if re.search(r"\bcontext\.(prompt|variables)\b", self._source):
            outer.pop("context", None)
        for name in (*FUNCTIONS, "TOKENS"):
            if f"{name}(" in self._source and not callable(outer.get(name)):
                outer.pop(name, None)
        scope |= outer | dict(variables) | helpers(self._source, self._class_names, outer)
        exec(self._code(tuple(variables)), scope)
        return scope

    def _prepare(
        self, args: tuple[Any, ...], kwargs: dict[str, Any]
    ) -> tuple[Invocation[Any], AnyModel, Decoder, Any]:
        # A name that the query uses is its own variable, not an option.
        own = set(inspect.signature(self._fn).parameters) if self._fn else self._names - {"model"}
        keys = {"model", "decoder", *_SETTINGS, *_DECODER_OPTIONS} - own
        options = self._defaults | {key: kwargs.pop(key) for key in keys & kwargs.keys()}
        variables = self._variables(args, kwargs)
        scope = self._define(variables)
        given = options.pop("model", None)
        decoder, settings = self._decoder(scope, options)
        chosen = self._model(scope) if given is None else given
        chosen = model(chosen) if isinstance(chosen, str) else chosen

        async def body(p: Prompt, /, **variables: Any) -> Any:
            return await _enter(scope, Session(p, chosen, isinstance(decoder, Beam)), variables)

        return Invocation(body, (), variables), chosen, decoder, settings

    def _evaluate(self, expression: ast.expr, scope: dict[str, Any]) -> Any:
        return eval(
            compile(ast.Expression(expression), self._filename, "eval", dont_inherit=True), scope
        )

    def _model(self, scope: dict[str, Any]) -> Any:
        if (clause := self._expressions.get("from")) is None:
            raise TypeError("the query has no from clause, so it needs a model")
        try:
            named = self._evaluate(clause, scope)
            return model(named) if isinstance(named, str) else named
        except (OSError, TypeError, ValueError) as error:
            raise QueryError(str(error), clause.lineno) from error

    def _decoder(self, scope: dict[str, Any], options: dict[str, Any]) -> tuple[Decoder, Any]:
        """The decoder and the run's settings that the call, or else the clause, names."""
        name, line = options.pop("decoder", None), self._line
        args: list[Any] = []
        if name is None and (clause := self._expressions.get("decoder")) is not None:
            name, line = ast.unparse(getattr(clause, "func", clause)).lower(), clause.lineno
            if isinstance(clause, ast.Call):
                call = ast.copy_location(ast.Name("__gather__", ast.Load()), clause)
                gather = ast.copy_location(ast.Call(call, clause.args, clause.keywords), clause)
                args, given = self._evaluate(gather, scope | {"__gather__": lambda *a, **k: (a, k)})
                options = {k: v for k, v in given.items() if k not in _IDLE_OPTIONS} | options
        settings = {key: options.pop(key) for key in _SETTINGS if key in options}
        if "max_len" in options:
            settings.setdefault("max_tokens", options.pop("max_len"))
        if isinstance(name, Decoder) and not options:
            return name, settings
        name = name or ("sample" if options.get("temperature") else "argmax")
        if name not in _DECODERS:
            raise QueryError(f"the decoder {brief(name)} is not supported like this", line)
        if name == "argmax" and not options.get("temperature"):
            options.pop("temperature", None)
        try:
            return _DECODERS[name](*args, **options), settings
        except (TypeError, ValueError) as error:
            raise QueryError(f"in the decoder {name}: {error}", line) from None


def _enter(
    scope: dict[str, Any], session: Session, variables: Mapping[str, Any]
) -> Coroutine[Any, Any, Any]:
    """Starts a query with globals of its own, so that `context` is its branch's."""
    own = {"context": session, "TOKENS": session.tokens} | scope
    started: Coroutine[Any, Any, Any] = FunctionType(scope[FUNCTION].__code__, own)(
        session, **variables
    )
    return started


def _variables_of(code: CodeType) -> set[str]:
    """The names that a caller can give values: no attribute, import or inner function's local."""
    steps = list(dis.get_instructions(code))
    names = {step.argval for step in steps if step.opname in ("LOAD_GLOBAL", "LOAD_NAME")}
    if code.co_name == FUNCTION:
        names.update(code.co_varnames, code.co_cellvars)
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            names |= _variables_of(constant)
    return names - {step.argval for last, step in pairwise(steps) if last.opname == "IMPORT_FROM"}


def _returned(result: Result[Any]) -> Any:
    """As in LMQL: each result's value, or the result if it has none; a list if they are several."""
    results = [result, *result.alternatives]
    if any(r.finish == "closed_by_budget" and r.value is not None for r in results):
        # A bare value has no `finish` to say so.
        warnings.warn("the budget shaped the end of a hole; raise max_len", RuntimeWarning, 3)
    values = [r if r.value is None else r.value for r in results]
    return values if result.alternatives else values[0]


def _docstring(fn: FunctionType) -> tuple[str, int]:
    """The query in the docstring of `fn`, as it is written, and its first line."""
    if not (fn.__doc__ or "").lstrip().startswith("lmql"):
        raise QueryError(
            f"the docstring of {fn.__name__} must begin with lmql", fn.__code__.co_firstlineno
        )
    try:
        lines, first = inspect.getsourcelines(fn)
        source = "if 1:\n" + textwrap.indent("".join(lines), " ", lambda _: True)
        string = ast.parse(source).body[0].body[0].body[0].value  # type: ignore[attr-defined]
        written = (ast.get_source_segment(source, string) or "").replace("\n ", "\n")
        return written.partition("lmql")[2][:-3], first + string.lineno - 2
    # Without the source, Python has already replaced the escapes.
    except (OSError, SyntaxError, AttributeError):
        text = (fn.__doc__ or "").partition("lmql")[2]
        return restore_escapes(text), fn.__code__.co_firstlineno + 2


def query(source: Any = None, /, **defaults: Any) -> Any:
    """Makes a `Query` of a text, or of a function whose docstring begins with `lmql`.

    As a decorator it may take `model`, `decoder` and other options, for calls that give none.
    """
    if source is None:
        return partial(query, **defaults)
    made, caller = Query(source, **defaults), sys._getframe(1)
    # A docstring captures no variables, so those of an enclosing function are taken here.
    if isinstance(source, FunctionType) and caller.f_locals is not caller.f_globals:
        made._enclosing = {**caller.f_locals, source.__name__: made}
    return made


def run(source: str, /, **variables: Any) -> Result[Any]:
    """Runs the query `source`. `model=` replaces its `from` clause, and `decoder=` its decoder."""
    return Query(source).run(**variables)


async def arun(source: str, /, **variables: Any) -> Result[Any]:
    """Like `run`, but leaves the event loop free while the model works."""
    return await Query(source).arun(**variables)
