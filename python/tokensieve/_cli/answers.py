"""Having prompts answered in the way that the options ask for, and each answer as plain data."""

from collections.abc import Generator, Iterable, Iterator
from contextlib import closing, suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from .._constraints import Choice, Constraint
from .._decoding.classify import Classification, classifications
from .._decoding.doubt import Override
from .._decoding.generation import Generation
from .._decoding.jobs import Job, outcomes
from .._decoding.settings import Settings
from .._decoding.validation import value_of
from .._errors import Error, NoValidOutput, RemoteError, StepLimitError
from .._formats.messages import check_text
from .._models import Driver, Seq, driver_of
from .._steering import steer
from .model import reporting
from .values import value_data

Question = tuple[int, Any, str | None]
"""A row's number, its prompt and its system message."""

Outcome = Generation[Any] | Classification | Exception

Result = dict[str, Any]
"""A row's `value`, `text`, `finish`, `confidences` and `overruled`, perhaps with `probabilities`
or `reasoning`; or its `error` and exit `status`, with `again` if the next run should try it anew.
"""

# Further digits depend on what else was in the batch.
_DIGITS = 3
_WRAPPERS = ("{", "[", '"', "`")
# With these statuses, a server would refuse the same request again.
_BAD_REQUEST = (400, 413, 422)


@dataclass(frozen=True)
class Answerer:
    """A model, with all that is the same for each prompt."""

    model: Any
    name: str
    constraint: Constraint
    settings: Settings
    batch_size: int
    particles: int | None
    classifies: bool
    is_literal: bool
    """Whether the name of a special token is plain text even in a prompt that is no chat."""
    neutral: tuple[str, str | None] | None = None
    """A prompt and a system message with no content, whose answer is the prior of the labels."""

    def prompt(self, given: Any, system: str | None) -> Any:
        """What the model is given."""
        first = [] if system is None else [{"role": "system", "content": system}]
        if not isinstance(given, str):
            return [*first, *given]
        if self._continuer is None:
            return [*first, {"role": "user", "content": given}]
        text = given if system is None else f"{system}\n\n{given}"
        # A text that cannot be encoded fails later, as a row.
        with suppress(ValueError):
            check_text(text)
            driver = self._continuer
            if self.is_literal and (tokens := driver.encode_literal(text)) != driver.encode(text):
                return Seq(tokens)
        return text

    @cached_property
    def _continuer(self) -> Driver | None:
        """The driver of a model that has no chat template."""
        own = getattr(self.model, "_prompts", None)
        return None if own is None or own.has_template else driver_of(self.model)

    def outcomes(self, questions: Iterable[Question]) -> Generator[tuple[int, Outcome], None, None]:
        """Each question's number and outcome, as they finish."""
        with reporting("run", self.name):
            yield from self._outcomes(questions)

    def results(self, questions: Iterable[Question]) -> Generator[tuple[int, Result], None, None]:
        with closing(self.outcomes(questions)) as found:
            for number, outcome in found:
                result = self.result(outcome)
                # The columns are chosen before it is known whether the model reasons unasked.
                if not self.settings.reason:
                    result.pop("reasoning", None)
                yield number, result

    def result(self, outcome: Outcome) -> Result:
        if isinstance(outcome, Exception):
            return _failure(outcome)
        if isinstance(outcome, Classification):
            probs = {label: round(p, _DIGITS) for label, p in outcome.probs.items()}
            found = {"value": outcome.best, "text": outcome.best, "finish": "complete"}
            confidences = {"": probs[outcome.best]}
            return found | {"confidences": confidences, "overruled": [], "probabilities": probs}
        try:
            value = value_data(self.constraint, outcome.value)
        # A type's own serialisers may raise anything.
        except Exception as error:
            return _failure(NoValidOutput(f"the value has no form in JSON: {error}"))
        doubts = (each for each in telling(outcome) if each.cause not in ("budget", "spelling"))
        return {
            "value": value,
            "text": outcome.text,
            "finish": outcome.finish,
            "confidences": {at: round(p, _DIGITS) for at, p in outcome.confidence.items()},
            "overruled": list(dict.fromkeys(each.pointer for each in doubts)),
            **({} if outcome.reasoning is None else {"reasoning": outcome.reasoning}),
        }

    def _outcomes(self, questions: Iterable[Question]) -> Iterator[tuple[int, Outcome]]:
        prompts = ((number, self.prompt(given, system)) for number, given, system in questions)
        if self.particles:
            return ((number, self._steered(prompt)) for number, prompt in prompts)
        if self.classifies:
            assert isinstance(self.constraint, Choice)
            labels, driver = self.constraint.options, self._continuer
            end: Any = "word" if driver and driver.continues_documents else "eos"
            prior = self.neutral and self.prompt(*self.neutral)
            return classifications(self.model, prompts, labels, end, prior, self.batch_size)
        jobs = (Job(number, prompt, self.constraint) for number, prompt in prompts)
        return outcomes(self.model, jobs, self.settings, self.batch_size)

    def _steered(self, prompt: Any) -> Outcome:
        """The likeliest of the answers that sequential Monte Carlo finds."""
        try:
            posterior = steer(
                self.model,
                prompt,
                self.constraint,
                particles=self.particles or 1,
                max_tokens=self.settings.max_tokens,
                temperature=self.settings.sampling.temperature,
                seed=self.settings.seed,
            )
            text = posterior.best
            value = value_of(self.constraint, None, text)
        except (Error, TypeError, ValueError) as error:
            return error
        chosen = max((p for p in posterior.particles if p.text == text), key=lambda p: p.log_weight)
        assert chosen.finish != "dead"
        return Generation(value, text, chosen.finish, posterior.usage, chosen.tokens)


def telling(answer: Generation[Any]) -> list[Override]:
    """The overrides of a value, without those that only kept it from being wrapped another way."""
    return [
        each
        for each in answer.overrides
        if each.pointer in answer.confidence and not each.wanted.lstrip().startswith(_WRAPPERS)
    ]


def _failure(error: Exception) -> Result:
    status = 1 if isinstance(error, NoValidOutput | StepLimitError) else 2
    found: Result = {"error": str(error), "status": status}
    if isinstance(error, NoValidOutput) and error.text is not None:
        found["text"] = error.text
    if isinstance(error, RemoteError) and error.status not in _BAD_REQUEST:
        found["again"] = True
    return found
