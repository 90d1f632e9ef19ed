"""Telling a chat's model what the constraint asks for."""

from .._constraints import Constraint
from .._constraints.description import description
from .._formats.history import instructed
from .._formats.messages import flattened, read_chat
from .._holes.logic import anything
from .._models import PromptLike, Seq


def is_told(constraint: Constraint, describe: bool | None) -> bool:
    """The mask shows the keys and the types. To be told only those misleads a small model."""
    if describe is not None:
        return describe
    return bool((described := description(constraint)) and described.notes)


def request(constraint: Constraint, condition: str = "") -> str | None:
    """The words that ask for a text which `constraint` allows."""
    if constraint == anything() or (described := description(constraint)) is None:
        return None
    return f"{f'{condition}, reply' if condition else 'Reply'} only with {described}"


def told(prompt: PromptLike, constraint: Constraint, works_first: bool = False) -> PromptLike:
    """`prompt`, with the `request` in its system message if it is a chat.

    A model that `works_first` in its answer itself is told only what the schema's author has said,
    since to ask it for JSON would end its work before it began.
    """
    if isinstance(prompt, str | Seq) or (words := request(constraint)) is None:
        return prompt
    if works_first:
        if not ((described := description(constraint)) and described.notes):
            return prompt
        words = "\n".join(["Work it out first. You will then be asked for:", *described.notes])
    # After the question, a small model would copy the descriptions' examples, and not its facts.
    return instructed(flattened(read_chat(prompt)), [words])
