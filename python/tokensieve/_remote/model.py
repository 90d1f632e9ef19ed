"""`OpenAIModel`, and `generate` through it."""

from dataclasses import replace
from functools import partial
from threading import Event
from typing import Any, NoReturn

from .._decoding.generation import Generation
from .._decoding.jobs import Drafts, Job, Take
from .._decoding.reasoning import LEAD, answer_tokens, bare
from .._decoding.settings import Settings
from .._decoding.telling import is_told, request, told
from .._decoding.validation import retold, with_exchanges
from .._errors import CapabilityError, NoValidOutput, RemoteError
from .._holes import Hole, make_hole
from .._models import Usage
from .filling import Filler
from .flight import in_flight
from .reply import Completion
from .request import TextPrompt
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
            "it works with generate, generate_each and generate_many, and in programs with argmax "
            "or sample"
        )

    def _drafts(self, take: Take, settings: Settings, batch_size: int) -> Drafts:
        return in_flight(partial(self._draft, settings), take, batch_size)

    def _draft(self, settings: Settings, job: Job, is_abandoned: Event) -> Generation[Any]:
        def ask(*arguments: Any, **options: Any) -> Completion:
            if is_abandoned.is_set():
                raise RemoteError("the results are no longer wanted")
            return self.complete(*arguments, **options)

        given = job.prompt
        words = request(job.constraint) if is_told(job.constraint, settings.describe) else None
        given = told(given, job.constraint, bool(settings.reason)) if words else given
        given, more = retold(given, job.refusals)
        prompt = read_prompt(given + more if isinstance(given, str) else given)
        hole = replace(make_hole(job.constraint, end="eos"), stops=settings.stops)
        seed = settings.seed
        if seed is not None and (job.number or job.refusals):
            # Some servers take only 31 bits, and each request for the hole adds one.
            seed = int(settings.seeds(job.number, len(job.refusals)).generate_state(1)[0]) >> 2

        def filled(prompt: TextPrompt, hole: Hole, budget: int) -> Filler:
            filler = Filler(self, prompt, hole, budget, settings.sampling, seed, ask=ask)
            if (cause := filler.run()) is not None:
                raise NoValidOutput(f"{self.revision[:200]} gave no valid text: {cause}")
            return filler

        budget, usage, written = settings.max_tokens, Usage(), 0
        reasoning = "" if settings.reason else None
        if (most := min(settings.reason or 0, budget - max(answer_tokens(budget), 1))) > 0:
            thought = filled(prompt, make_hole(None, end="eos"), most)
            usage, written, reasoning = thought.usage, thought.output.length, thought.output.text
            prompt = _after_reasoning(prompt, reasoning, words)
        answer = filled(prompt, hole, budget - written)
        output, usage = answer.output, usage + answer.usage
        discarded = max(usage.generated_tokens - written - output.length, 0)
        usage, finish = replace(usage, discarded_tokens=discarded), output.finish or "complete"
        reasoning = reasoning and bare(reasoning)
        return Generation(output.text, output.text, finish, usage, (), reasoning=reasoning)


def _after_reasoning(prompt: TextPrompt, reasoning: str, words: str | None) -> TextPrompt:
    if isinstance(prompt, str):
        return prompt + reasoning + LEAD
    reply = " ".join(filter(None, ["Now give the final answer alone.", words]))
    return with_exchanges(prompt, [(reasoning, reply)])
