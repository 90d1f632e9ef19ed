"""Runs queries in LMQL, by translating them to prompt programs. A query is trusted Python."""

from ._hooks import LMQLOp, Node, decorators, tool
from ._query import Query, arun, model, query, run
from ._source import QueryError

__all__ = [
    "LMQLOp",
    "Node",
    "Query",
    "QueryError",
    "arun",
    "decorators",
    "model",
    "query",
    "run",
    "tool",
]
