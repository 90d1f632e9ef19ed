"""Ready-made potentials for `steer`, and `audit`, which tests one against its contract."""

from ._audit import Violation, audit
from ._lint import lint
from ._models import expert, judge
from ._python import python
from ._sqlite import sqlite
from ._validity import json_schema, valid

__all__ = [
    "Violation",
    "audit",
    "expert",
    "json_schema",
    "judge",
    "lint",
    "python",
    "sqlite",
    "valid",
]
