"""The exceptions that tokensieve raises."""

from ._explanation import Explanation

Location = str | tuple[int, int] | None


class Error(Exception):
    """The base of every tokensieve exception."""


class ConstraintError(Error, ValueError):
    """A constraint is malformed, uses an unsupported feature, or matches nothing.

    `location` is a JSON Pointer into a schema, the start and end offsets of the faulty part of
    a pattern or a grammar, or None when the constraint is at fault as a whole.
    """

    def __init__(self, message: str, location: Location = None) -> None:
        super().__init__(message)
        self.location = location


class LimitError(ConstraintError):
    """A constraint is past a stated limit."""


class StepLimitError(Error):
    """One step needed more work than it may do. The matcher is unchanged."""


class BudgetError(Error):
    """`max_tokens` is too small to guarantee a valid text; about `needed` tokens would do."""

    def __init__(self, message: str, needed: int | None = None) -> None:
        super().__init__(message)
        self.needed = needed


class VocabularyError(Error):
    """The vocabulary cannot spell what the constraint needs."""


class StorageError(Error):
    """A saved index or a pickle is damaged, or was written by a newer release."""


class NoValidOutput(Error):
    """There is no text that matches the constraint to return.

    If a text was given that does not match, `explanation` says why. If a type's own validator
    refused what a model wrote, `text` is that.
    """

    def __init__(
        self, message: str, explanation: Explanation | None = None, text: str | None = None
    ) -> None:
        super().__init__(message)
        self.explanation, self.text = explanation, text


class ReplayError(Error):
    """A program that was run again with the same answers did something else."""


class CapabilityError(Error):
    """The model cannot give what a method needs, such as probabilities."""


class RemoteError(Error):
    """A model's server failed or refused a request. `status` is the HTTP status, if it sent one."""

    def __init__(self, message: str, status: int | None = None) -> None:
        super().__init__(message)
        self.status = status


class PotentialError(Error):
    """A potential or a check failed on `text`: it raised, ran out of time or gave no score."""

    def __init__(self, message: str, text: str | None = None) -> None:
        super().__init__(message)
        self.text = text


# Tracebacks and pickles name them where users find them.
for _kind in (Error, *Error.__subclasses__(), LimitError):
    _kind.__module__ = "tokensieve"
