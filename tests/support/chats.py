"""Chat templates in the styles of real ones, and a model that writes what it is told to."""

import numpy as np

import tokensieve as ts

SPECIAL = ["<eos>", "<|turn|>", "<|over|>", "[CALLS]"]
EOS, TURN, OVER, CALLS = range(256, 260)
VOCAB = ts.Vocabulary(
    [*(bytes([byte]) for byte in range(256)), *map(str.encode, SPECIAL)],
    eos_token_ids=[EOS],
    special_token_ids=[TURN, OVER, CALLS],
)


def template(tools="", assistant="{{ m.content }}", opening="", first=""):
    return (
        first + tools + "{% for m in messages %}<|turn|>{{ m.role }}\n"
        + "{% if m.role == 'assistant' %}"
        + assistant + "{% else %}{{ m.content }}{% endif %}<|over|>\n{% endfor %}"
        + "{% if add_generation_prompt %}<|turn|>assistant\n" + opening + "{% endif %}"
    )  # fmt: skip


LISTING = "{% if tools %}<|turn|>tools\n{{ tools | tojson }}<|over|>\n{% endif %}"
REASONING = "{% if m.reasoning_content %}<think>{{ m.reasoning_content }}</think>{% endif %}"
PLAIN = template()
THINKING = template(
    LISTING,
    REASONING + "{{ m.content or '' }}{% for c in m.tool_calls %}"
    "<use {{ c.function.name }}>{{ c.function.arguments | tojson }}</use>{% endfor %}",
    "{% if enable_thinking is false %}<think></think>{% endif %}",
)
WITH_IDS = template(
    LISTING,
    "{{ m.content or '' }}{% for c in m.tool_calls %}"
    "[CALLS]{{ c.function.name }}[ID]{{ c.id }}[ARGS]{{ c.function.arguments | tojson }}"
    "{% endfor %}",
)


def tokens_of(text):
    for at, name in enumerate(SPECIAL):
        text = text.replace(name, chr(0xE000 + at))
    pieces = ([ord(c) - 0xE000 + EOS] if 0xE000 <= ord(c) < 0xE004 else c.encode() for c in text)
    return [token for piece in pieces for token in piece]


class Scripted:
    """Wants to write each of `replies` in turn, and then the last again. It notes its prompts."""

    vocab = VOCAB

    def __init__(self, *replies):
        self._replies, self.starts, self.passes = list(map(tokens_of, replies)), [], 0

    @property
    def prompts(self):
        return [b"".join(map(VOCAB.token_bytes, start)).decode() for start in self.starts]

    def chat(self, messages, open):
        tokens = []
        for message in messages:
            tokens += [TURN, *f"{message['role']}\n{message['content']}".encode(), OVER, 10]
        return [*tokens, *tokens_of("<|turn|>assistant\n")]

    def logprobs(self, seqs):
        self.passes += 1
        rows = np.full((len(seqs), VOCAB.size), -30.0)
        # Off its script, it prefers closing marks.
        rows[:, [ord('"'), ord("}"), EOS]] = -20.0
        for row, seq in zip(rows, seqs, strict=True):
            start = seq.tokens.index(10, len(seq) - seq.tokens[::-1].index(TURN)) + 1
            start += 15 * (seq.tokens[start : start + 15] == tuple(b"<think></think>"))
            if seq.tokens[:start] not in self.starts[-1:]:
                self.starts.append(seq.tokens[:start])
            script = [*self._replies[min(len(self.starts), len(self._replies)) - 1], EOS]
            if list(seq.tokens[start:]) == script[: len(seq) - start] != script:
                row[script[len(seq) - start]] = 0.0
        return rows
