"""The module that a query's classes belong to.

Dataclasses, Pydantic, `typing` and pickle look names up in `sys.modules`, under a class's
`__module__`. A query's names are those of a function, and differ from branch to branch, so the
running branch publishes those that its classes mention.
"""

import ast
import re
import sys
from collections.abc import Collection, Mapping, Sequence
from hashlib import blake2b
from types import ModuleType
from typing import Any

PUBLISH, IMPORT_ALL = "__publish__", "__import_all__"

_NAME = "__query__"


def names_for_classes(statements: Sequence[ast.stmt]) -> set[str]:
    """The words in the definitions of classes, whose annotations may be strings."""
    nodes = (node for statement in statements for node in ast.walk(statement))
    sources = (ast.unparse(node) for node in nodes if isinstance(node, ast.ClassDef))
    return {word for source in sources for word in re.findall(r"\w+", source)}


def helpers(source: str, names: Collection[str], outer: Mapping[str, Any]) -> dict[str, Any]:
    """The globals that a translated query needs, where its classes mention `names`."""
    module = outer.get("__name__", _NAME)
    if names:
        module = f"__query_{blake2b(source.encode(), digest_size=6).hexdigest()}__"
    if names or module == _NAME:
        sys.modules.setdefault(module, ModuleType(module))

    def publish() -> None:
        frame = sys._getframe(1)
        known = {**frame.f_globals, **frame.f_locals}
        fresh = ModuleType(module)
        vars(fresh).update({name: known[name] for name in names if name in known})
        sys.modules[module] = fresh
        for value in list(vars(fresh).values()):
            # Pydantic would put off a forward reference until another branch's names are here.
            is_own = isinstance(value, type) and value.__module__ == module
            if is_own and hasattr(value, "model_rebuild"):
                value.model_rebuild(raise_errors=False)

    def import_all(statement: str) -> None:
        exec(statement, sys._getframe(1).f_globals)

    return {"__name__": module, PUBLISH: publish, IMPORT_ALL: import_all}
