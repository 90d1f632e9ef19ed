"""tokensieve inside a server: a cache of indexes, and the adapters for vLLM and SGLang."""
