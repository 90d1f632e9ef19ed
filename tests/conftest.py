"""Settings and fixtures that the whole suite shares."""

import signal

import pytest
from hypothesis import HealthCheck, settings

import tokensieve as ts

# Property tests give the same verdict on every run, however slow the machine.
settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    suppress_health_check=[HealthCheck.too_slow],
)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def _ctrl_c() -> None:
    """A shell starts a job in the background with Ctrl-C ignored, and some tests send it."""
    signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(autouse=True)
def _restored_limits():
    before = ts.get_limits()
    yield
    ts.set_limits(**before)


@pytest.fixture(scope="session")
def byte_vocab() -> ts.Vocabulary:
    """A vocabulary in which each byte is the token of that id, and 256 is the end token."""
    return ts.Vocabulary([*(bytes([byte]) for byte in range(256)), b"<end>"], eos_token_ids=[256])
