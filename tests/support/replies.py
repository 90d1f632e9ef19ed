"""Replies that come in pieces."""

from itertools import pairwise

from openai.lib.streaming.chat import ChatCompletionStreamState
from openai.types.chat import ChatCompletionChunk


def cuttings(text, rng):
    """`text` whole, by characters, and cut at random."""
    yield [text]
    yield list(text)
    for count in (2, len(text) // 4):
        cuts = sorted(rng.choices(range(len(text) + 1), k=count))
        yield [text[start:end] for start, end in pairwise([0, *cuts, len(text)])]


def streamed(tools, pieces, salt=""):
    reader = tools.reader(salt)
    return [delta for piece in pieces for delta in reader.feed(piece)] + reader.finish()


def accumulated(deltas):
    """The message that the `openai` package makes of `deltas`."""
    state = ChatCompletionStreamState()
    header = {"id": "", "created": 0, "model": "", "object": "chat.completion.chunk"}
    for delta in deltas:
        state.handle_chunk(ChatCompletionChunk(choices=[{"index": 0, "delta": delta}], **header))
    message = state.current_completion_snapshot.choices[0].message
    data = message.model_dump(exclude_none=True)
    for call in data.get("tool_calls", []):
        del call["index"]
    return {"content": message.content, **data}
