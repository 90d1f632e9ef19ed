"""`tokensieve run`: the result of a query in LMQL."""

import argparse
import json
import traceback
from pathlib import Path
from typing import Any

from .._errors import Error
from .console import UsageError, note, positive, result
from .files import read_text
from .model import DEFAULT_MODEL, load_model

SUMMARY = "run a query in LMQL, which is trusted like any Python program"

_FIELDS = ("text", "variables", "value", "logprob", "finish")


def declare(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("query", metavar="QUERY.lmql", type=Path)
    parser.add_argument(
        "--model",
        metavar="NAME",
        help=f"replaces the query's from clause (default, if it has none: {DEFAULT_MODEL})",
    )
    parser.add_argument(
        "--var",
        metavar="NAME=TEXT",
        action="append",
        default=[],
        type=_variable,
        help="give the query a string; may be repeated",
    )
    parser.add_argument(
        "--max-tokens",
        metavar="N",
        type=positive,
        help="the most tokens for all the holes together; replaces the query's max_len",
    )
    parser.add_argument("--seed", metavar="N", type=int, help="fix the draws")
    parser.add_argument(
        "--json", action="store_true", help="print each result's text, variables and value as JSON"
    )


def run(arguments: argparse.Namespace) -> None:
    from ..lmql import Query, QueryError
    from ..lmql._query import HostedModelError

    path = str(arguments.query)
    budget = {"max_tokens": arguments.max_tokens} if arguments.max_tokens else {}
    try:
        query = Query(read_text(arguments.query), filename=path, seed=arguments.seed, **budget)
        given: dict[str, Any] = dict(arguments.var)
        if arguments.model or not query._has_model:
            given["model"] = load_model(arguments.model or DEFAULT_MODEL)
        best = query.run(**given)
    except (QueryError, HostedModelError) as error:
        if isinstance(error.__cause__ or error, HostedModelError):
            raise UsageError(
                f"{path[-200:]} names a model on a server; give a local one with --model NAME"
            ) from None
        raise UsageError(f"{path[-200:]}, {error}") from None
    except (Error, UsageError):
        raise
    # The query's own code raises what it likes.
    except Exception as error:
        frames = traceback.extract_tb(error.__traceback__)
        line = "".join([f", line {f.lineno}" for f in frames if f.filename == path][-1:])
        raise UsageError(f"{path[-200:]}{line}: {type(error).__name__}: {error}"[:900]) from None

    if best.finish == "closed_by_budget":
        note("note", "a limit of tokens shaped the end of a hole; raise --max-tokens")
    if not arguments.json:
        result(best.text if best.value is None else str(best.value))
        return
    for each in (best, *best.alternatives):
        record = {key: getattr(each, key) for key in _FIELDS}
        result(json.dumps(record, ensure_ascii=False, default=str))


def _variable(text: str) -> tuple[str, str]:
    name, sign, value = text.partition("=")
    if not sign or not name.isidentifier():
        raise argparse.ArgumentTypeError("expected NAME=TEXT")
    return name, value
