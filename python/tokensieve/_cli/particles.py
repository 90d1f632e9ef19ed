"""`--particles`: answers chosen by sequential Monte Carlo."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from .._constraints import Constraint
from .._decoding import Generation
from .._decoding.row import Settings
from .._errors import Error
from .._models import PromptLike, Sampling
from .._steering import steer
from .._steering.population import MOST_PARTICLES
from .console import note, progress, result
from .prompts import PromptFile

if TYPE_CHECKING:
    from .model import Model


def check_options(particles: int, sampling: Sampling) -> None:
    if particles > MOST_PARTICLES:
        raise ValueError(f"--particles can be at most {MOST_PARTICLES}")
    if sampling.temperature == 0 or sampling.top_k or sampling.top_p:
        raise ValueError("--particles needs a --temperature above 0, and no --top-k or --top-p")


def answer(
    model: "Model",
    prompt: str,
    file: PromptFile | None,
    constraint: Constraint,
    settings: Settings,
    particles: int,
) -> None:
    """Prints the likeliest answer to `prompt`, or else to each of the prompts in `file`."""

    def best(given: PromptLike) -> Generation[Any]:
        posterior = steer(
            model.model,
            model.prompt(given),
            constraint,
            particles=particles,
            max_tokens=settings.max_tokens,
            temperature=settings.sampling.temperature,
            seed=settings.seed,
        )
        text = posterior.best
        chosen = max((p for p in posterior.particles if p.text == text), key=lambda p: p.log_weight)
        assert chosen.finish != "dead"
        return Generation(
            constraint.parse(text), text, chosen.finish, posterior.usage, chosen.tokens
        )

    def outcomes(file: PromptFile) -> Iterator[tuple[int, Generation[Any] | Exception]]:
        for number, line in enumerate(file.lines):
            try:
                yield number, best(line.prompt)
            except (Error, TypeError, ValueError) as error:
                yield number, error

    if file is not None:
        file.write(outcomes(file))
        return
    progress("Generating...")
    generation = best(prompt)
    result(generation.text)
    if generation.finish == "closed_by_budget":
        note("note", "the text ended at the limit of tokens; raise --max-tokens")
