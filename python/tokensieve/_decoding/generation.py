"""What `generate` gives."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Generic

from .._models import Usage
from .doubt import Override
from .output import Finish

if TYPE_CHECKING:
    from typing_extensions import TypeVar

    T = TypeVar("T", default=Any)
else:
    from typing import TypeVar

    T = TypeVar("T")


@dataclass(frozen=True)
class Generation(Generic[T]):
    """A text that obeys its constraint."""

    __module__ = "tokensieve"

    value: T
    """What the constraint's `parse` makes of the text."""
    text: str
    finish: Finish
    usage: Usage
    tokens: tuple[int, ...] = field(repr=False)
    """The output's ids, the end token or the stop included."""
    confidence: dict[str, float] = field(default_factory=dict, repr=False, compare=False)
    """The probability of each JSON value that holds no others, by its JSON Pointer.

    Any other text has one, under "". A remote model gives none.
    """
    overrides: tuple[Override, ...] = field(default=(), repr=False, compare=False)
    """Where the constraint or the budget removed most of the model's probability."""
    reasoning: str | None = field(default=None, repr=False)
    """What the model wrote before its answer, if it reasoned."""

    def __setstate__(self, state: dict[str, Any]) -> None:
        # Older pickles lack this field. The other newer ones find their defaults on the class.
        vars(self).update({"confidence": {}} | state)
