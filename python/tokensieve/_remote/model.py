"""Requests to an OpenAI-compatible server, through the `openai` package."""

import operator
import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, NoReturn

from .._errors import CapabilityError, RemoteError
from .._extras import needs_extra
from .._models import Message, Usage
from .._vocabulary import Vocabulary

if TYPE_CHECKING:
    from .._constraints import Constraint
    from .._decoding.row import Generation, Settings

TextPrompt = str | Sequence[Message]

# Servers without keys want some value all the same.
_NO_KEY = "none"
_REFUSED = (400, 422)
# A reply of one token can begin with this opening only if the server repeats it.
_ECHO_PROBE = (
    {"role": "user", "content": "Count to ten."},
    {"role": "assistant", "content": "Here I go: one, two, three,"},
)


class _NoAnswerError(Exception):
    """A reply that has the status of a success says why it holds no answer."""


@dataclass(frozen=True)
class Completion:
    """A server's reply."""

    __module__ = "tokensieve"

    text: str
    is_cut: bool
    """Whether the reply ran into a limit on its length."""
    tokens: int
    """Its length as the server counts it, or else an estimate."""
    usage: Usage


class OpenAIModel:
    """A model named `name` on the OpenAI-compatible server at `base_url`.

    Args:
        vocab: The model's vocabulary, without which `logit_bias` is not used.
        api_key: By default, the variable `OPENAI_API_KEY`, if it is set.
        json_schema: Whether to send the server a JSON Schema. One that it refuses is not resent.
        max_bias: The most entries that the server takes in `logit_bias`; 0 if it takes none.
        completions: Whether the server continues plain text. If not, or if it has no such
            endpoint, a string prompt is sent as a user's message.
        continues_chat: Whether it continues a last message of the assistant's.
        retries: How often one hole may be asked for again after an invalid reply.
        timeout: Seconds for one request.
        max_retries: How often the client repeats a request that timed out, was rate-limited or
            met a server's fault.
    """

    __module__ = "tokensieve"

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
        retries: int = 8,
        timeout: float = 120.0,
        max_retries: int = 2,
    ) -> None:
        with needs_extra("OpenAIModel", "openai"):
            import openai

        # The message does not quote the value, which may be a key in the wrong place.
        if not isinstance(base_url, str) or not re.match("https?://[^/]", base_url):
            raise ValueError("base_url must be an address that begins with http:// or https://")
        if vocab is not None and not isinstance(vocab, Vocabulary):
            raise TypeError(f"vocab must be a Vocabulary or None, not {type(vocab).__name__}")
        if min(map(operator.index, (max_bias, retries, max_retries))) < 0:
            raise ValueError("max_bias, retries and max_retries must not be negative")
        api_key = (os.environ.get("OPENAI_API_KEY", "") if api_key is None else api_key).strip()
        if not (api_key.isascii() and api_key.isprintable()):
            raise ValueError("the API key has a character that a header cannot hold")
        self._client = openai.OpenAI(
            base_url=base_url, api_key=api_key or _NO_KEY, timeout=timeout, max_retries=max_retries
        )
        self.name, self.vocab, self.retries = name, vocab, retries
        self.json_schema, self.max_bias = json_schema, max_bias
        self.completions, self.continues_chat = completions, continues_chat
        self._refused_schemas: set[tuple[bool, str]] = set()
        self._length_key = "max_tokens"
        self._echoes: bool | None = None

    @property
    def revision(self) -> str:
        """What keys a cache on disk."""
        url = self._client.base_url
        return f"{self.name} at {url.host}:{url.port or ''}{url.path}"

    def __repr__(self) -> str:
        return f"<OpenAIModel {self.revision}>"

    def continues(self, prompt: TextPrompt) -> bool:
        """Whether the server can go on from the middle of an answer to `prompt`."""
        return self.continues_chat or (isinstance(prompt, str) and self.completions)

    def complete(
        self,
        prompt: TextPrompt,
        max_tokens: int,
        stop: Sequence[str] = (),
        bias: Mapping[int, float] | None = None,
        *,
        written: str = "",
        temperature: float = 0.0,
        top_p: float | None = None,
        seed: int | None = None,
        schema: Mapping[str, Any] | None = None,
    ) -> Completion:
        """The server's answer to `prompt`, after the part of it that is `written`.

        Nothing is validated. Raises `RemoteError` if the request fails.
        """
        if len(bias or ()) > self.max_bias:
            raise CapabilityError(f"the server takes a bias for at most {self.max_bias} tokens")
        given: dict[str, Any] = {
            "stop": list(stop) or None,
            "logit_bias": {str(token): value for token, value in (bias or {}).items()} or None,
            "top_p": top_p,
            "seed": seed,
        }
        options = {key: value for key, value in given.items() if value is not None}
        options |= {"model": self.name, "temperature": temperature}
        refusals, dropped = 0, None
        is_chat = not (isinstance(prompt, str) and self.completions)
        has_no_completions = False
        while True:
            schema_key = is_chat, repr(schema)
            if not self.json_schema or schema_key in self._refused_schemas:
                schema = None
            try:
                reply = self._send(prompt, written, is_chat, max_tokens, schema, options)
            except RemoteError as error:
                refusals += 1
                if error.status == 404 and not is_chat:
                    is_chat = has_no_completions = True
                elif error.status in _REFUSED and self._wants_new_length_key(error, is_chat):
                    self._length_key = "max_completion_tokens"
                elif error.status in _REFUSED and schema is not None:
                    schema, dropped = None, schema_key
                else:
                    raise
            else:
                # Only a success shows that the schema or the endpoint was what was wrong.
                self._refused_schemas.update(filter(None, [dropped]))
                if has_no_completions:
                    self.completions = False
                reply = replace(reply, usage=reply.usage + Usage(requests=refusals))
                return self._without_echo(reply, _opening(prompt, written) if is_chat else "")

    def _without_echo(self, reply: Completion, opening: str) -> Completion:
        """Some servers repeat the message that they continue. One request finds that out."""
        if not opening or not reply.text.startswith(opening):
            return reply
        if self.continues_chat and self._echoes is None:
            options = {"model": self.name, "temperature": 0.0}
            probe = self._send(_ECHO_PROBE, "", True, 1, None, options)
            self._echoes = probe.text.startswith(_opening(_ECHO_PROBE, ""))
            reply = replace(reply, usage=reply.usage + probe.usage)
        # A server that begins a new message instead has restated the opening.
        is_echo = self._echoes or not self.continues_chat
        return replace(reply, text=reply.text.removeprefix(opening)) if is_echo else reply

    def _wants_new_length_key(self, error: RemoteError, is_chat: bool) -> bool:
        return (
            is_chat and self._length_key == "max_tokens" and "max_completion_tokens" in str(error)
        )

    def _send(
        self,
        prompt: TextPrompt,
        written: str,
        is_chat: bool,
        max_tokens: int,
        schema: Mapping[str, Any] | None,
        options: dict[str, Any],
    ) -> Completion:
        import openai

        body: dict[str, Any] = {self._length_key if is_chat else "max_tokens": max_tokens}
        if schema is not None:
            described = {"name": "answer", "schema": schema}
            body["response_format"] = {"type": "json_schema", "json_schema": described}
            if not is_chat:
                # This is what llama.cpp reads there.
                body["json_schema"] = schema
        opening = _opening(prompt, written) if is_chat else ""
        endpoint: Any = self._client.completions
        if is_chat:
            endpoint = self._client.chat.completions
            options = options | {"messages": _messages(prompt, written)}
        else:
            options = options | {"prompt": f"{prompt}{written}"}

        status = None
        try:
            response = endpoint.with_raw_response.create(**options, extra_body=body)
            return _read(response.parse(), is_chat, opening, response.retries_taken)
        except (openai.OpenAIError, _NoAnswerError) as error:
            reason, status = str(error), getattr(error, "status_code", None)
        except (AttributeError, LookupError, TypeError, ValueError):
            reason = "the reply is not in the form of OpenAI's API"
        # Raised out here, so that it does not carry the client's error, which holds the request.
        raise RemoteError(f"{self.revision} failed: {self._without_keys(reason)[:600]}", status)

    def _without_keys(self, text: str) -> str:
        """`text` without the key, even if a server quotes only its ends."""
        for secret in (self._client.api_key, self._client.base_url.password):
            if secret and secret != _NO_KEY:
                ends = rf"{re.escape(secret[:3])}[\w-]*\*+[\w-]*"
                text = re.sub(f"{re.escape(secret)}|{ends}", "[key]", text)
        return text

    def _driver(self) -> NoReturn:
        raise CapabilityError(
            "this needs token probabilities, which a remote model does not give; "
            "it works with generate, and in programs with argmax or sample"
        )

    def _generate(
        self, prompt: TextPrompt, constraint: "Constraint", settings: "Settings"
    ) -> "Generation[Any]":
        from .filling import generate

        return generate(self, prompt, constraint, settings)


def _messages(prompt: TextPrompt, written: str) -> list[dict[str, Any]]:
    given = [{"role": "user", "content": prompt}] if isinstance(prompt, str) else prompt
    messages = [dict(message) for message in given]
    if messages[-1]["role"] == "assistant" and not messages[-1].get("tool_calls"):
        written = (messages.pop().get("content") or "") + written
    return [*messages, {"role": "assistant", "content": written}] if written else messages


def _opening(prompt: TextPrompt, written: str) -> str:
    """The part of the assistant's message that is sent for the server to continue."""
    last = (_messages(prompt, written) or [{}])[-1]
    content = last.get("content")
    return content if last.get("role") == "assistant" and isinstance(content, str) else ""


def _read(reply: Any, is_chat: bool, opening: str, retries: int) -> Completion:
    if error := getattr(reply, "error", None):
        raise _NoAnswerError(error.get("message") or error if isinstance(error, dict) else error)
    choice = reply.choices[0]
    text = (choice.message.content if is_chat else choice.text) or ""
    if is_chat and (refusal := getattr(choice.message, "refusal", None)):
        raise _NoAnswerError(f"the model refused: {refusal}")
    if is_chat and not text and getattr(choice.message, "tool_calls", None):
        raise _NoAnswerError("the model called a tool instead of answering")
    counts = reply.usage
    tokens = getattr(counts, "completion_tokens", None)
    tokens = operator.index(
        (len(text.removeprefix(opening)) + 3) // 4 if tokens is None else tokens
    )
    cached = getattr(getattr(counts, "prompt_tokens_details", None), "cached_tokens", 0)
    usage = Usage(
        prompt_tokens=operator.index(getattr(counts, "prompt_tokens", 0) or 0),
        cached_tokens=operator.index(cached or 0),
        generated_tokens=tokens,
        requests=1 + retries,
        retries=retries,
    )
    is_cut = choice.finish_reason in ("length", "content_filter")
    return Completion(text.encode(errors="replace").decode(), is_cut, tokens, usage)
