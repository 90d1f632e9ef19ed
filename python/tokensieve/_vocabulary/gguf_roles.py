"""The roles that llama.cpp gives tokens by their names, whatever types the file declares.

The rules are those of its `llama-vocab.cpp`.
"""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

Field = Callable[..., Any]
"""Looks up a key under `tokenizer.ggml.`."""

_ENDS = """<|endoftext|> <|end_of_text|> <|eot_id|> <|eot|> <|eom_id|> <|im_end|> <|ifm|im_end|>
    <|end|> <|return|> <|call|> <|calls|> <|flush|> <end_of_turn> <end_of_utterance> <turn|>
    <|tool_response> </s> <eos> <EOT> _<EOT> [EOT] [EOS] [e~[ <｜end▁of▁sentence｜>"""
_ENDS_OF_FLINT = "<|user|> <|observation|>"

# Markers for filling in the middle. A name counts only if the file declares no such marker.
_MARKERS = {
    "fim_pre": "<|fim_prefix|> <fim-prefix> <fim_prefix> <｜fim▁begin｜> <PRE> ▁<PRE> "
    "<|code_prefix|> <|prefix|> <|plamo:fim_prefix|>",
    "fim_suf": "<|fim_suffix|> <fim-suffix> <fim_suffix> <｜fim▁hole｜> <SUF> ▁<SUF> "
    "<|code_suffix|> <|suffix|> <|plamo:fim_suffix|>",
    "fim_mid": "<|fim_middle|> <fim-middle> <fim_middle> <｜fim▁end｜> <MID> ▁<MID> "
    "<|code_middle|> <|middle|> <|plamo:fim_middle|>",
    "fim_pad": "<|fim_pad|> <fim-pad> <fim_pad> <PAD> [PAD]",
    "fim_rep": "<|fim_repo|> <|repo_name|> <fim-repo> <REPO> <reponame>",
    "fim_sep": "<|file_sep|> <|plamo:file_separator|>",
}
_ENDING_MARKERS = ("fim_pad", "fim_rep", "fim_sep")


class Roles(NamedTuple):
    ends: list[int]
    special: set[int]
    """Other tokens that llama.cpp never writes as text."""
    plain: set[int]
    """Tokens that it takes for normal ones."""


def roles(names: Sequence[bytes], field: Field) -> Roles:
    ids = {name: token for token, name in enumerate(names)}

    def named(listed: str) -> list[int]:
        return sorted(ids[name] for name in listed.encode().split() if name in ids)

    def declared(role: str) -> list[int]:
        token = field(f"{role}_token_id")
        return [token] if type(token) is int and 0 <= token < len(names) else []

    ends = [*declared("eos"), *declared("eot"), *declared("eom"), *named(_ENDS)]
    if field("pre") == b"flint":
        ends += named(_ENDS_OF_FLINT)
    suppressed = field("suppress_tokens")
    special = set(range(len(names))).intersection(suppressed if type(suppressed) is tuple else ())
    for role, listed in _MARKERS.items():
        markers = declared(role) or named(listed)
        # Of several, llama.cpp takes whichever its hash table lists first.
        if role in _ENDING_MARKERS and len(markers) == 1:
            ends += markers
        elif role in _ENDING_MARKERS or not declared(role):
            special.update(markers)

    # In harmony and its like, `<|end|>` ends one message of several.
    is_harmony = named("<|call|> <|calls|>") and named("<|return|> <|flush|>")
    inner = named("<|end|>") if is_harmony else []
    # In these families `</s>` is HTML.
    is_html = named("<|tool_response> <|plamo:eos|>") or b'<rfl:parameter name="' in ids
    plain = named("</s>") if is_html else []
    return Roles(
        [end for end in dict.fromkeys(ends) if end not in inner + plain], special, {*plain}
    )
