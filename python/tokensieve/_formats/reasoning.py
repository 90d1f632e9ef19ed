"""How a template writes reasoning, and where a turn's own text starts after the prompt."""

import re
from dataclasses import dataclass
from itertools import chain
from typing import Any

from .markers import (
    CONTENT,
    NAME,
    REASONING,
    SLOTS,
    TAG,
    Parts,
    after,
    atoms,
    before,
    first_tag,
    margin,
    markers,
    parts,
    shared_start,
    solid,
)
from .probes import ANSWER, THOUGHT, Prober, message, not_understood, skeleton

_SLOT = re.compile(f"[{SLOTS}]")
_ABOUT_THINKING = re.compile("(think|thinking|thoughts?|reasoning)(?![a-z_])", re.IGNORECASE)
_MOST_TAGS = 64
_ENDS = (("end", "begin"), ("end", "start"), ("END", "BEGIN"), ("END", "START"))


@dataclass(frozen=True)
class Block:
    """The markers around reasoning."""

    opener: str
    """What the model writes first. Blank if that is all in the prompt."""
    closer: str
    state: str
    """What the prompt does with the block: it leaves it "unopened", "open" or "closed"."""
    is_inline: bool = False
    """Whether a history holds it in the content."""


class Turns:
    """Gives a turn as the model would write it after the generation prompt."""

    def __init__(self, prober: Prober) -> None:
        self.prober = prober
        self.block = _from_field(prober) or _from_tags(prober)

    def body(self, said: dict[str, Any]) -> str | None:
        """The text of `said`, which has no reasoning, without any empty block."""
        text = self.prober.turn(said)
        if text is None:
            return None
        text = self._after_prompt(text)
        if self.block:
            opened = after(text, self.block.opener)
            for closer in (self.block.closer, markers(self.block.closer)[0]):
                if (rest := after(text if opened is None else opened, closer)) is not None:
                    return rest
        return text

    def reply(self, said: dict[str, Any]) -> str | None:
        """The text of `said` with its reasoning, and with the end of any block that is open."""
        text, block = self.prober.turn(said), self.block
        rest = after(text, self.prober.prompt) if text else None
        rest = self.body(said) if rest is None else rest
        if rest and block and block.state == "open" and block.closer.strip() not in rest:
            return block.closer + rest
        return rest

    def inline_markers(self) -> tuple[str, str] | None:
        """The reasoning's markers, if a history must hold it in the content."""
        block = self.block
        return (block.opener, block.closer) if block and block.is_inline and block.opener else None

    def opening_tag(self) -> str:
        """The tag that opens the block, whether the model or the prompt writes it. Or empty."""
        if (block := self.block) is None:
            return ""
        if solid(block.opener):
            return markers(block.opener)[0] if first_tag(block.opener) else ""
        prompt = self.prober.prompt
        if block.state == "closed":
            prompt = prompt.rpartition(markers(block.closer)[0])[0]
        return next(filter(first_tag, markers(prompt)[-1:]), "")

    def opening(self, calls: bool) -> Parts:
        """The parts for the reasoning, as far as the prompt leaves it to the model."""
        block = self.block
        if block is None or block.state == "closed":
            return []
        closing = parts(REASONING + block.closer.rstrip())
        later = self.prober.prompt_after(message("", {"key": "x"})) if calls else None
        if block.state == "unopened":
            options = [parts(block.opener + REASONING + block.closer.rstrip())]
            if solid(block.opener) and later and before(later, block.opener) is not None:
                options = [[{"maybe": [parts(block.opener.rstrip())]}, *closing]]
            # A model that does not reason may write the closing marker alone.
            if after(self.reply(message(ANSWER)) or "", block.closer) is not None:
                options.append(parts(block.closer.strip()))
            return [{"maybe": options}]
        if tag := self.opening_tag():
            # Some models write it once more.
            closing.insert(0, {"maybe": [[tag]]})
        # After a tool's result, some prompts leave the block unopened. Some calls never close it.
        opener = markers(self.prober.prompt)[-1:]
        is_unopened_later = later is not None and markers(later)[-1:] != opener
        calling = after(self.prober.turn(message("", {"key": "x"})) or "", self.prober.prompt)
        if is_unopened_later or (calls and calling and markers(block.closer)[0] not in calling):
            return [{"maybe": [closing]}]
        return closing

    def _after_prompt(self, text: str) -> str:
        prompt = self.prober.prompt
        if (rest := after(text, prompt)) is not None:
            return rest
        shared = shared_start(prompt, text)
        if self.block and self.block.state != "unopened":
            return text[len(shared) :]
        # A prompt may go on past the header that history has, as with a block that is empty.
        header = (self.prober.turn(message(ANSWER)) or "").partition(ANSWER)[0]
        if solid(header) and after(prompt, header) is not None and text.startswith(header):
            return text[len(header) :]
        # A prompt may have instructions before the header that history has too.
        head = text[: found.start()] if (found := _SLOT.search(skeleton(text))) else text
        last = atoms(prompt.rstrip())
        for start in range(max(len(last) - 8, 0), len(last)):
            header = "".join(last[start:])
            if TAG.search(header) and header in head:
                return text[head.rindex(header) + len(header) :].removeprefix(
                    prompt[len(prompt.rstrip()) :]
                )
        raise not_understood(
            f"its generation prompt ends with {prompt[len(shared) :][-60:]!r}, "
            "which an assistant's turn does not start with"
        )


def _from_field(prober: Prober) -> Block | None:
    """The block that the template writes for a message's reasoning."""
    for content, calls, slot in ((ANSWER, (), CONTENT), ("", ({"key": "x"},), NAME)):
        plain = skeleton(prober.turn(message(content, *calls)) or "")
        text = skeleton(prober.turn(message(content, *calls, reasoning=THOUGHT)) or "")
        head, found, rest = text.partition(REASONING)
        gap = _SLOT.split(rest)[0]
        if not (found and slot in rest and slot in plain and markers(gap)):
            continue
        closer = margin(gap) + markers(gap)[0]
        opener = after(head, prober.prompt)
        if opener is None:
            shared = shared_start(head, prober.prompt)
            unused, opener = prober.prompt[len(shared) :], head[len(shared) :]
            if closer.strip() in unused:
                # The prompt may go on with the header of the next message.
                return Block(opener, unused[unused.index(closer.strip()) :], "closed")
        if calls and not solid(opener):
            continue
        lead = after(_SLOT.split(plain)[0], prober.prompt)
        is_open = not solid(opener) and (lead is None or after(lead, closer) is not None)
        # Where reasoning is a message of its own, the next one's header closes it too.
        if lead is not None and after(lead, opener + closer) is None:
            whole = before(gap, lead)
            closer = whole if whole and solid(whole) else closer
        return Block(opener, closer, "open" if is_open else "unopened")
    return None


def _from_tags(prober: Prober) -> Block | None:
    """The block of a template that takes no reasoning, but knows it in the content or prompt."""
    prompt, answer = prober.prompt, prober.turn(message(ANSWER)) or ""
    unused = prompt[len(shared_start(prompt, answer)) :] if after(answer, prompt) is None else ""
    spelt = [tag for tag in TAG.findall(prober.template.text) if not re.search("['\"{}]", tag)]
    written = TAG.findall(prompt + answer)
    tags = list(dict.fromkeys([*written[::-1], *spelt]))[:_MOST_TAGS]
    pairs = {tag: tag.replace("/", "", 1) for tag in tags if "/" in tag}
    pairs |= {tag: start for tag in tags if (start := _partner(tag, tags))}
    if found := re.search(r"<([^\W\d][^<>/|\s]*)>\s*$", prompt):
        pairs[f"</{found[1]}>"] = f"<{found[1]}>"

    def is_dropped(closer: str) -> bool:
        text = prober.earlier_turn(message(pairs.get(closer, "") + THOUGHT + closer + ANSWER)) or ""
        return ANSWER in text and THOUGHT not in text

    extra = solid(after(prompt, answer.partition(ANSWER)[0]) or "")
    begun = (end for end, start in pairs.items() if extra in (start, start + end))
    named = list(filter(_ABOUT_THINKING.search, pairs))
    closer = next(chain(filter(is_dropped, named + tags), begun, named), None)
    if closer is None:
        return None
    opener = pairs.get(closer) or unused.strip()
    if before(prompt, closer) is not None or closer in unused:
        return Block(opener, closer, "closed", True)
    if not opener:
        return None
    return Block(opener, closer, "unopened" if before(prompt, opener) is None else "open", True)


def _partner(closer: str, tags: list[str]) -> str | None:
    """The opening tag of a pair such as `<|begin_of_thought|>` and `<|end_of_thought|>`."""
    names = {closer.replace(end, start) for end, start in _ENDS} | {f"<|{closer[1:-2]}>"}
    return next((tag for tag in tags if tag in names and tag != closer), None)
