"""Free text in which a trigger starts something constrained."""

from collections.abc import Mapping, Sequence

from ..base import Alternation, Concatenation, Constraint
from ..text import Text


def dispatch(
    branches: Mapping[str, Constraint],
    excluding: Sequence[str] = (),
    loop: bool = True,
    interruptions: Sequence[Constraint] = (),
    plain: Constraint | None = None,
) -> Constraint:
    """Text without the `excluding` strings, in which each trigger is followed by its branch.

    With `loop`, more such text follows a branch. Without it, a branch ends the text.
    `interruptions` are branches that bring their own trigger, such as a special token.
    `plain` replaces the text that stands before one of those, and at the end.
    """
    reserved = tuple(dict.fromkeys((*branches, *excluding)))
    if plain is None:
        plain = Text(excluding=reserved)
    steps = [Text(until=trigger, excluding=reserved) + rest for trigger, rest in branches.items()]
    if interruptions:
        steps.append(plain + Alternation(interruptions))
    if not steps:
        return plain
    step = Alternation(steps)
    return Concatenation([step.repeat(), plain]) if loop else Alternation([step, plain])
