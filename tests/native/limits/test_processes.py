"""Signals and forks, each in a process of its own."""

import os
import subprocess
import sys
import textwrap

import pytest

pytestmark = pytest.mark.skipif(not hasattr(os, "fork"), reason="needs POSIX")

PRELUDE = """
import os, signal, threading
import tokensieve as ts

vocab = ts.Vocabulary([*(bytes([byte]) for byte in range(256)), b"<end>"], eos_token_ids=[256])
hard = {"anyOf": [{"pattern": f"(a|b)*a(a|b){{14}}{n}$"} for n in range(20_000)]}
ts.set_limits(compile_work=10**15)
"""


def run(script):
    """The timeout only ends a hang."""
    command = [sys.executable, "-c", PRELUDE + textwrap.dedent(script)]
    done = subprocess.run(command, capture_output=True, text=True, timeout=120)
    assert done.returncode == 0, done.stderr
    return done.stdout.split()


def test_ctrl_c_interrupts_a_long_compile():
    assert run("""
        signal.signal(signal.SIGINT, signal.default_int_handler)
        text = __import__("json").dumps(hard)
        threading.Timer(0.3, os.kill, (os.getpid(), signal.SIGINT)).start()
        try:
            ts.JsonSchema(text)
        except KeyboardInterrupt:
            print("interrupted", ts.JsonSchema(hard["anyOf"][0]).matches('"' + "a" * 15 + '0"'))
    """) == ["interrupted", "True"]


def test_a_fork_waits_for_a_thread_that_holds_an_index():
    assert (
        run("""
        index = ts.compile({"items": {"type": "integer"}}, vocab)
        text = "[" + "1," * 20_000

        def work():
            while True:
                index.matcher().advance_text(text)

        threading.Thread(target=work, daemon=True).start()
        threading.Thread(target=ts.JsonSchema, args=(hard,), daemon=True).start()
        for _ in range(8):
            threading.Event().wait(0.01)
            if (child := os.fork()) == 0:
                signal.alarm(20)
                os._exit(ord("[") not in index.matcher().allowed_tokens())
            print(os.waitpid(child, 0)[1], flush=True)
        os._exit(0)
    """)
        == ["0"] * 8
    )
