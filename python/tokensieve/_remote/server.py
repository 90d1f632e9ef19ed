"""Requests to an OpenAI-compatible server, through the `openai` package."""

import operator
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from .._errors import CapabilityError, RemoteError
from .._formats.messages import check_text, read_chat
from .._models import Message, Usage
from .._vocabulary import Vocabulary
from .client import Client
from .reply import Completion, NoAnswerError, read
from .request import Refusal, Request, TextPrompt

# A reply of one token can begin with this opening only if the server repeats it.
_ECHO_PROBE = [
    {"role": "user", "content": "Count to ten."},
    {"role": "assistant", "content": "Here I go: one, two, three,"},
]
# Servers apply these to the reasoning too, which then ends early or never.
_NOT_FOR_REASONING = frozenset({"stop", "logit_bias"})


class Server:
    """What `OpenAIModel` does below a hole: it makes requests, and learns what they may hold."""

    def __init__(
        self,
        base_url: str,
        name: str,
        vocab: Vocabulary | None = None,
        *,
        api_key: str | None = None,
        json_schema: bool = True,
        max_bias: int = 300,
        completions: bool = True,
        continues_chat: bool = False,
        reasoning_tokens: int = 25_000,
        retries: int = 8,
        timeout: float = 120.0,
        max_retries: int = 2,
    ) -> None:
        if vocab is not None and not isinstance(vocab, Vocabulary):
            raise TypeError(f"vocab must be a Vocabulary or None, not {type(vocab).__name__}")
        if min(map(operator.index, (max_bias, reasoning_tokens, retries, max_retries))) < 0:
            raise ValueError(
                "max_bias, reasoning_tokens, retries and max_retries must not be negative"
            )
        self._client = Client(base_url, api_key, timeout, max_retries)
        self.name, self.vocab, self.retries = name, vocab, retries
        self.json_schema, self.max_bias = json_schema, max_bias
        self.completions, self.continues_chat = completions, continues_chat
        self.reasoning_tokens = reasoning_tokens
        self._refused_schemas: set[tuple[bool, str]] = set()
        self._refused = frozenset[str]()
        self._reserve = 0
        self._echoes: bool | None = None

    @property
    def revision(self) -> str:
        """What keys a cache on disk."""
        url = self._client.api.base_url
        return f"{self.name} at {url.host}:{url.port or ''}{url.path}"

    def __repr__(self) -> str:
        return f"<OpenAIModel {self.revision}>"

    def continues(self, prompt: str | Sequence[Message]) -> bool:
        """Whether the server can go on from the middle of an answer to `prompt`."""
        return self.continues_chat or (isinstance(prompt, str) and self.completions)

    def complete(
        self,
        prompt: str | Sequence[Message],
        max_tokens: int,
        stop: Sequence[str] = (),
        bias: Mapping[int, float] | None = None,
        *,
        written: str = "",
        temperature: float = 0.0,
        warmth: float = 0.0,
        top_p: float | None = None,
        seed: int | None = None,
        schema: Mapping[str, Any] | None = None,
    ) -> Completion:
        """The server's answer to `prompt`, after the part of it that is `written`.

        The temperature is at least `warmth`, if the server allows. Nothing is validated. Raises
        `RemoteError` if the request fails.
        """
        if len(bias or ()) > self.max_bias:
            raise CapabilityError(f"the server takes a bias for at most {self.max_bias} tokens")
        given: dict[str, Any] = {
            "model": self.name,
            "temperature": max(temperature, warmth),
            "stop": list(stop) or None,
            "logit_bias": {str(token): value for token, value in (bias or {}).items()} or None,
            "top_p": top_p,
            "seed": seed,
        }
        options = {key: value for key, value in given.items() if value is not None}
        # Every reply is validated, and no server promises that a seed or greed repeats a reply.
        optional = {"stop", "logit_bias", "seed"}
        optional |= {"temperature"} if temperature in (0, 1) else set()
        optional |= {"top_p"} if top_p == 1 or temperature == 0 else set()
        is_chat = not (isinstance(prompt, str) and self.completions)
        if not self.json_schema or (is_chat, repr(schema)) in self._refused_schemas:
            schema = None
        request = Request(
            read_prompt(prompt), written, is_chat, max_tokens, options, frozenset(optional), schema
        )
        request, reply = self._answer(request)
        reply = replace(
            reply,
            continues=self.continues_chat or not request.is_chat,
            is_drawn=request.sent.get("temperature", 1) != 0,
        )
        return self._without_echo(reply, request.opening)

    def _takes_bias(self) -> bool:
        return self.max_bias > 0 and "logit_bias" not in self._refused

    def _answer(self, request: Request) -> tuple[Request, Completion]:
        """A reply whose text did not lose its room to reasoning, and the request that got it."""
        reserve = min(self._reserve, self.reasoning_tokens)
        request, reply = self._accepted(replace(request, reserve=reserve))
        is_stopped = not reply.text.strip() and "stop" in request.sent
        if reply.has_reasoned and (is_stopped or _is_starved(request, reply)):
            if is_stopped or (self.reasoning_tokens and not reserve):
                self._refused |= _NOT_FOR_REASONING
                spent = reply.usage + Usage(retries=1)
                request, reply = self._accepted(replace(request, reserve=self.reasoning_tokens))
                reply = replace(reply, usage=reply.usage + spent)
            if _is_starved(request, reply):
                raise RemoteError(
                    f"{self.revision} failed: the model was still reasoning, or had little room "
                    f"left, after {request.reserve} tokens; raise reasoning_tokens"
                )
        return request, reply

    def _accepted(self, first: Request) -> tuple[Request, Completion]:
        """The reply to `first`, or to the nearest request that the server accepts."""
        request, refusals = replace(first, refused=self._refused), 0
        while isinstance(reply := self._send(request), Refusal):
            if (other := request.after(reply)) is None:
                raise reply.error
            request, refusals = other, refusals + 1
        # Only a success shows what it was that was wrong.
        self._refused |= request.refused
        self._reserve = request.reserve or self._reserve
        if request.schema is not first.schema:
            self._refused_schemas.add((request.is_chat, repr(first.schema)))
        if request.is_chat and not first.is_chat:
            self.completions = False
        return request, replace(reply, usage=reply.usage + Usage(requests=refusals))

    def _without_echo(self, reply: Completion, opening: str) -> Completion:
        """Some servers repeat the message that they continue. One request finds that out."""
        if not opening or not reply.text.startswith(opening):
            return reply
        if self.continues_chat and self._echoes is None:
            options = {"model": self.name, "temperature": 0.0}
            request = Request(_ECHO_PROBE, "", True, 1, options, frozenset({"temperature"}))
            _, probe = self._accepted(request)
            self._echoes = probe.text.startswith(request.opening)
            reply = replace(reply, usage=reply.usage + probe.usage)
        # A server that begins a new message instead has restated the opening.
        is_echo = self._echoes or not self.continues_chat
        return replace(reply, text=reply.text.removeprefix(opening)) if is_echo else reply

    def _send(self, request: Request) -> Completion | Refusal:
        import openai

        api = self._client.api
        endpoint: Any = api.chat.completions if request.is_chat else api.completions
        arguments, status, param = request.arguments(), None, None
        try:
            response = endpoint.with_raw_response.create(**arguments)
            return read(response.parse(), request, response.retries_taken)
        except (openai.OpenAIError, NoAnswerError) as error:
            reason, status = str(error), getattr(error, "status_code", None)
            param = getattr(error, "param", None)
        except (AttributeError, LookupError, TypeError, ValueError):
            reason = "the reply is not in the form of OpenAI's API"
        # Made out here, so that it does not carry the client's error, which holds the request.
        reason = self._client.without_secrets(reason)
        message = f"{self.revision} failed: {reason[:600]}"
        if status in (401, 403) and self._client.withholds_key:
            message += "; OPENAI_API_KEY goes only to OpenAI or OPENAI_BASE_URL, so pass api_key"
        return Refusal(RemoteError(message, status), reason, param and str(param))


def read_prompt(prompt: object) -> TextPrompt:
    if not isinstance(prompt, str):
        return read_chat(prompt)
    check_text(prompt)
    return prompt


def _is_starved(request: Request, reply: Completion) -> bool:
    """Whether reasoning took tokens that were meant for the text."""
    return reply.has_reasoned and reply.is_cut and reply.tokens < request.max_tokens
