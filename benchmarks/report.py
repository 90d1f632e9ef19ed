"""What every benchmark prints: the machine and versions, then a Markdown table."""

import os
import platform
from collections.abc import Iterable, Sequence
from importlib.metadata import version

import tokensieve as ts


def print_table(packages: Sequence[str], header: Sequence[str], rows: Iterable[Sequence]) -> None:
    """Prints each row as soon as it has been measured."""
    versions = ", ".join(f"{package} {version(package)}" for package in packages)
    print(f"tokensieve {ts.__version__}, {versions}, Python {platform.python_version()}")
    print(f"{platform.system()} {platform.machine()}, {os.cpu_count()} cores\n")
    print("|", " | ".join(header), "|")
    print("|" + "---|" * len(header))
    for row in rows:
        print("|", " | ".join(map(str, row)), "|", flush=True)
