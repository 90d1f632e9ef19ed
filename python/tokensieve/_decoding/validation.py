"""Reading a finished text's value, and telling the model why a validator refused it."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

from .._constraints import Constraint
from .._constraints.outputs import parse_output
from .._display import brief, truncated
from .._errors import Error, NoValidOutput
from .._formats.messages import Chat, is_open, read_chat, text_of
from .._models import PromptLike, Seq, Usage
from .._vocabulary import Vocabulary

_MOST_REASON_BYTES = 1000


@dataclass(frozen=True)
class Refusal:
    """An attempt whose value a validator refused."""

    error: NoValidOutput
    usage: Usage

    @property
    def complaint(self) -> str:
        """What the model is told."""
        cause: Any = self.error.__cause__
        reason = str(cause)
        if hasattr(cause, "error_count") and hasattr(cause, "errors"):
            # Pydantic's own message repeats the input, and links to its manual.
            faults = [(".".join(map(str, each["loc"])), each["msg"]) for each in cause.errors()]
            reason = "\n".join(f"{place}: {why}" if place else why for place, why in faults)
        return f"That answer was refused.\n{truncated(reason, _MOST_REASON_BYTES)}\nCorrect it."


def value_of(constraint: Constraint, vocab: Vocabulary | None, text: str) -> object:
    """The value of a text that matches."""
    read = constraint.parse if vocab is None else partial(parse_output, constraint, vocab)
    return validated(read, text)


def validated(read: Callable[[str], object], text: str) -> object:
    """What `read` makes of `text`. Whatever a validator raises becomes `NoValidOutput`."""
    try:
        return read(text)
    except Error:
        raise
    # A type's own validators may raise anything.
    except Exception as error:
        message = f"validating {brief(text)} raised {type(error).__name__}: {error}"
        raise NoValidOutput(message, text=text) from error


def is_refusal(error: NoValidOutput) -> bool:
    """Whether a validator objected to the value, as Pydantic's do, rather than crashed."""
    return error.text is not None and isinstance(error.__cause__, ValueError | AssertionError)


def retold(prompt: PromptLike, refusals: Sequence[Refusal]) -> tuple[PromptLike, str]:
    """The prompt for another attempt, and the plain text that follows it if it is not a chat."""
    if not refusals or isinstance(prompt, str | Seq):
        return prompt, "".join(f"{each.error.text}\n\n{each.complaint}\n\n" for each in refusals)
    exchanges = [(f"{each.error.text}", each.complaint) for each in refusals]
    return with_exchanges(read_chat(prompt), exchanges), ""


def with_exchanges(chat: Chat, exchanges: Iterable[tuple[str, str]]) -> Chat:
    """`chat` after some answers, each with the user's reply. An answer's opening is used again."""
    opening = chat[-1:] if is_open(chat[-1]) else []
    chat, begun = chat[: len(chat) - len(opening)], "".join(text_of(m) or "" for m in opening)
    for answer, reply in exchanges:
        chat.append({"role": "assistant", "content": begun + answer})
        chat.append({"role": "user", "content": reply})
    return chat + opening
