"""The arguments that `generate`, its kin and `chat` have in common."""

import operator
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from typing import Any

import numpy as np

from .._holes.stops import Stop, stops_of
from .._models import Sampling

DEFAULT_MAX_TOKENS = 512
DEFAULT_RETRIES = 2


@dataclass(frozen=True)
class Settings:
    """What the rows of one call have in common."""

    max_tokens: int = DEFAULT_MAX_TOKENS
    sampling: Sampling = field(default_factory=Sampling)
    seed: int | None = None
    jump_forward: bool = True
    lift_masks: bool = True
    stops: tuple[Stop, ...] = ()
    speculate: bool | None = None
    retries: int = DEFAULT_RETRIES
    reason: int | None = None
    """None leaves it to the model's chat template."""
    describe: bool | None = None
    """None tells only of a schema that has descriptions."""
    heal: bool = True
    revise: bool = True

    def __post_init__(self) -> None:
        for name in ("max_tokens", "seed", "retries", "reason"):
            count = getattr(self, name)
            if not (name in ("seed", "reason") and count is None) and operator.index(count) < 0:
                raise ValueError(f"{name} must not be negative, but is {count}")

    @classmethod
    def of(cls, arguments: Mapping[str, Any]) -> "Settings":
        """From a public function's `arguments`, by their names. Others are ignored."""
        own = {each.name: arguments[each.name] for each in fields(cls) if each.name in arguments}
        sampling = Sampling(arguments["temperature"], arguments["top_k"], arguments["top_p"])
        return cls(**own, sampling=sampling, stops=stops_of(arguments["stop"]))

    def seeds(self, number: int, attempt: int) -> np.random.SeedSequence:
        """Those of one attempt at the `number`th prompt."""
        key = (number, attempt) if attempt else (number,)
        return np.random.SeedSequence(self.seed, spawn_key=key)
