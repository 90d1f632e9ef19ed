"""The columns of the output, and what a row and its result put in them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from ..answers import Result
from ..values import plain
from .table import Row

DEFAULT_THRESHOLD = 0.5

_OWN = ("value", "finish", "confidence", "confidences", "probabilities", "review", "error")
_MOST_NAMED = 5


def doubts(result: Result, threshold: float) -> list[str]:
    """Why a result is worth a second look."""
    if "error" in result:
        return ["failed"]
    unsure = [pointer for pointer, p in result["confidences"].items() if p < threshold]
    return [
        *["empty input"] * result.get("is_blank", False),
        *["shaped by the budget"] * (result["finish"] == "closed_by_budget"),
        *_naming("unsure", unsure),
        # Right values are often overruled too, so this only explains a doubt.
        *_naming("overruled", [pointer for pointer in result["overruled"] if pointer in unsure]),
    ]


def _naming(reason: str, pointers: list[str]) -> list[str]:
    names = [pointer[1:] for pointer in pointers[:_MOST_NAMED] if pointer]
    more = ", ..." * (len(pointers) > _MOST_NAMED)
    return [f"{reason}: {', '.join(names)}{more}" if names else reason] if pointers else []


def fields(result: Result, threshold: float) -> dict[str, Any]:
    """A result as JSON Lines has it."""
    confidences = result.get("confidences", {})
    return {
        "value": result.get("value"),
        "text": result.get("text"),
        "finish": result.get("finish", "error"),
        "confidence": min(confidences.values(), default=None),
        **({"confidences": confidences} if any(confidences) else {}),
        **{key: result[key] for key in ("probabilities", "reasoning") if key in result},
        "review": doubts(result, threshold),
        "error": result.get("error"),
    }


@dataclass(frozen=True)
class Layout:
    """No two columns get one name, and those of the result always keep theirs."""

    inputs: dict[str, str]
    """The name in the output of each column of the input."""
    members: dict[str, str]
    """That of each key of the value, in a table."""
    labels: dict[str, str]
    """That of each label's probability, in a table."""
    threshold: float
    has_mark: bool
    """Whether CSV begins with a byte-order mark."""
    has_lines: bool
    """Whether JSON Lines gives the `line` of each prompt, and the answer's `text` in any case."""
    has_reasoning: bool

    @classmethod
    def of(
        cls,
        columns: Sequence[str],
        keys: Sequence[str],
        labels: Sequence[str],
        threshold: float,
        has_mark: bool,
        has_lines: bool,
        has_reasoning: bool,
    ) -> "Layout":
        taken = {*_OWN, *["reasoning"] * has_reasoning, *["line", "text"] * has_lines}

        def distinct(names: Sequence[str], first: str, prefix: str) -> dict[str, str]:
            found = {name: first + name for name in names if first + name not in taken}
            taken.update(found.values())
            for name in names:
                other = first + name
                while name not in found:
                    if (other := prefix + other) not in taken:
                        taken.add(other)
                        found[name] = other
            return {name: found[name] for name in names}

        inputs, members = distinct(columns, "", "input_"), distinct(keys, "", "value_")
        shares = distinct(labels, "p_", "value_")
        return cls(inputs, members, shares, threshold, has_mark, has_lines, has_reasoning)

    def record(self, row: Row, result: Result) -> dict[str, Any]:
        """A line of JSON Lines. Its `text` is the answer's, unless the input has such a column."""
        own = fields(result, self.threshold)
        if self.inputs.get("text") == "text":
            del own["text"]
        cells = {self.inputs[name]: plain(cell) for name, cell in row.cells.items()}
        return ({"line": row.place} if self.has_lines else {}) | cells | own

    @property
    def columns(self) -> list[str]:
        """Those of a table."""
        first = [*self.inputs.values(), *self.members.values(), "value"]
        first += ["reasoning"] * self.has_reasoning
        return [*first, *self.labels.values(), "finish", "confidence", "review", "error"]

    def flat(self, cells: dict[str, Any], result: Result) -> list[Any]:
        """A row of a table."""
        own = fields(result, self.threshold)
        value = own["value"] if isinstance(own["value"], dict) else {}
        return [
            *map(cells.get, self.inputs),
            *map(value.get, self.members),
            own["value"],
            *[own.get("reasoning")] * self.has_reasoning,
            *map(own.get("probabilities", {}).get, self.labels),
            own["finish"],
            own["confidence"],
            "; ".join(own["review"]) or None,
            own["error"],
        ]
