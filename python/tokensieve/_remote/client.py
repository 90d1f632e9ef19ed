"""An `openai` client that gives what it finds in the environment only to those it is meant for."""

import os
import re
import weakref
from typing import Any

from .._extras import needs_extra

# Servers without keys want some value all the same.
_NO_KEY = "none"
_OPENAI_HOST = re.compile(r"([a-z0-9-]+\.)?api\.openai\.com")
_SECRET_NAME = re.compile("auth|cookie|key|secret|sig|token", re.IGNORECASE)
# Shorter values, such as a version number, would blot out ordinary parts of a message.
_SHORTEST_SECRET = 6
# The client reads the last one back, to know in which form to give the reply.
_NEEDED = {"authorization", "content-length", "transfer-encoding", "x-stainless-raw-response"}


class Client:
    """The endpoints at `base_url`, and the secrets that requests to them carry."""

    def __init__(self, base_url: str, api_key: str | None, timeout: float, retries: int) -> None:
        with needs_extra("OpenAIModel", "openai"):
            import openai

        http = openai.DefaultHttpxClient()
        weakref.finalize(self, http.close)
        # The address is judged as the library that connects to it reads it.
        url = _parsed(http, base_url)
        # The message does not quote the value, which may be a key in the wrong place.
        if url is None:
            raise ValueError("base_url must be an address that begins with http:// or https://")
        is_trusted = _is_openai(url) or _is_within(url, os.environ.get("OPENAI_BASE_URL"), http)
        ambient = os.environ.get("OPENAI_API_KEY", "")
        self.withholds_key = api_key is None and bool(ambient) and not is_trusted
        key = ((ambient if is_trusted else "") if api_key is None else api_key).strip()
        if not (key.isascii() and key.isprintable()):
            raise ValueError("the API key has a character that a header cannot hold")

        def restrict(request: Any) -> None:
            # This also sees each request that follows a redirect.
            if not (is_trusted and _origin(request.url) == _origin(url)):
                _keep_plain_headers(request)

        http.event_hooks = {"request": [restrict]}
        # Otherwise a header in OPENAI_CUSTOM_HEADERS would replace the key.
        own = {"Authorization": f"Bearer {key or _NO_KEY}"}
        self.api = openai.OpenAI(
            base_url=base_url,
            api_key=key or _NO_KEY,
            timeout=timeout,
            max_retries=retries,
            http_client=http,
            default_headers=None if is_trusted and api_key is None else own,
        )

    def without_secrets(self, text: str) -> str:
        """`text` without the keys, even if a server quotes only their ends."""
        url = self.api.base_url
        named = [*self.api.default_headers.items(), *url.params.items()]
        values = [str(v).removeprefix("Bearer ") for k, v in named if _SECRET_NAME.search(k)]
        values = [value for value in values if len(value) >= _SHORTEST_SECRET]
        for secret in (self.api.api_key, url.password, *values):
            if secret and secret != _NO_KEY:
                ends = rf"{re.escape(secret[:3])}[\w-]*\*+[\w-]*"
                text = re.sub(f"{re.escape(secret)}|{ends}", "[key]", text)
        return text


def _parsed(http: Any, address: object) -> Any:
    if not isinstance(address, str) or not re.match("https?://[^/]", address):
        return None
    try:
        return type(http.base_url)(address)
    # The library's own error quotes parts of the address, such as a password.
    except Exception:
        return None


def _origin(url: Any) -> tuple[str, bytes, int]:
    return url.scheme, url.raw_host, url.port or (443 if url.scheme == "https" else 80)


def _is_openai(url: Any) -> bool:
    scheme, host, port = _origin(url)
    return (scheme, port) == ("https", 443) and bool(_OPENAI_HOST.fullmatch(host.decode()))


def _is_within(url: Any, base: str | None, http: Any) -> bool:
    """Whether `url` is `base` or below it. A gateway's other paths may lead to other companies."""
    if (other := _parsed(http, base and base.strip())) is None or _origin(url) != _origin(other):
        return False
    steps, first = (each.path.rstrip("/").split("/") for each in (url, other))
    return steps[: len(first)] == first and ".." not in steps


def _keep_plain_headers(request: Any) -> None:
    """Leaves only what HTTP needs. The library has removed `Authorization` after a redirect."""
    headers = request.headers
    for name in set(headers) - _NEEDED:
        del headers[name]
    headers["Host"], headers["User-Agent"] = request.url.netloc.decode(), "tokensieve"
    headers["Accept"] = headers["Content-Type"] = "application/json"
