"""The package imports on a system without POSIX's modules and calls, such as Windows."""

import subprocess
import sys

# The standard library and NumPy choose by the system's name, so they are imported first.
WITHOUT_POSIX = """
import asyncio, concurrent.futures.thread, logging, os, random, shutil, signal, sys, tempfile
import numpy.random

sys.modules.update(dict.fromkeys(["fcntl", "grp", "pty", "pwd", "resource", "termios"]))
del os.fork, os.register_at_fork, os.killpg, os.setsid, os.getuid, signal.SIGKILL, signal.SIGALRM
vars(os).pop("sched_getaffinity", None)

from tokensieve import *

index = compile(Regex("a"), Vocabulary([b"a", b"."], [1]))
index.save(sys.argv[1])
assert Index.load(sys.argv[1], index.vocab).matcher().advance(0)
"""


def test_no_public_name_needs_posix_to_be_imported(tmp_path):
    subprocess.run([sys.executable, "-c", WITHOUT_POSIX, tmp_path / "index"], check=True)
