"""The real server that `scripts/test-hosts` has started, or that these variables name:

TOKENSIEVE_HOST=vllm TOKENSIEVE_HOST_URL=http://127.0.0.1:8000 pytest tests/servers
"""

import os
from dataclasses import dataclass
from pathlib import Path

import openai
import pytest

NAME = os.environ.get("TOKENSIEVE_HOST")


@dataclass(frozen=True)
class Host:
    name: str
    url: str
    model: str = "HuggingFaceTB/SmolLM2-135M-Instruct"

    def log(self) -> str:
        if "TOKENSIEVE_HOST_LOG" not in os.environ:
            pytest.skip("needs the path of the server's log in TOKENSIEVE_HOST_LOG")
        return Path(os.environ["TOKENSIEVE_HOST_LOG"]).read_text(errors="replace")


def pytest_configure(config):
    config.addinivalue_line("markers", "host(*names, reason): only for the servers of these hosts")


def pytest_runtest_setup(item):
    if NAME is None:
        pytest.skip("run by scripts/test-hosts")
    for mark in item.iter_markers("host"):
        if NAME not in mark.args:
            pytest.skip(mark.kwargs.get("reason", f"only for {' and '.join(mark.args)}"))


@pytest.fixture(scope="session")
def host() -> Host:
    return Host(NAME, os.environ["TOKENSIEVE_HOST_URL"])


@pytest.fixture(scope="session")
def client(host):
    with openai.OpenAI(
        base_url=f"{host.url}/v1", api_key="none", max_retries=0, timeout=1800
    ) as client:
        yield client
