"""`OpenAIModel`, and `generate` through it."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, NoReturn

from .._constraints import Constraint
from .._decoding.row import Generation, Settings
from .._errors import CapabilityError, NoValidOutput
from .._holes import make_hole
from .._models import Message
from .filling import Filler
from .server import Server, read_prompt


class OpenAIModel(Server):
    """A model named `name` on the OpenAI-compatible server at `base_url`.

    Args:
        vocab: The model's vocabulary, without which `logit_bias` is not used.
        api_key: By default the variable `OPENAI_API_KEY`, but only if `base_url` is OpenAI's or
            `OPENAI_BASE_URL`.
        json_schema: Whether to send the server a JSON Schema. One that it refuses is not resent.
        max_bias: The most entries that the server takes in `logit_bias`; 0 if it takes none.
        completions: Whether the server continues plain text. If not, or if it has no such
            endpoint, a string prompt is sent as a user's message.
        continues_chat: Whether it continues a last message of the assistant's.
        reasoning_tokens: The most that a model may spend on reasoning before each reply.
        retries: How often one hole may be asked for again after an invalid reply.
        timeout: Seconds for one request.
        max_retries: How often the client repeats a request that timed out, was rate-limited or
            met a server's fault.
    """

    __module__ = "tokensieve"

    def _driver(self) -> NoReturn:
        raise CapabilityError(
            "this needs token probabilities, which a remote model does not give; "
            "it works with generate, and in programs with argmax or sample"
        )

    def _generate(
        self, prompt: str | Sequence[Message], constraint: Constraint, settings: Settings
    ) -> Generation[Any]:
        hole = replace(make_hole(constraint, end="eos"), stops=settings.stops)
        limit, sampling = settings.max_tokens, settings.sampling
        filler = Filler(self, read_prompt(prompt), hole, limit, sampling, settings.seed)
        if (cause := filler.run()) is not None:
            raise NoValidOutput(f"{self.revision[:200]} gave no valid text: {cause}")
        output, usage = filler.output, filler.usage
        usage = replace(usage, discarded_tokens=max(usage.generated_tokens - output.length, 0))
        finish = output.finish or "complete"
        return Generation(constraint.parse(output.text), output.text, finish, usage, ())
