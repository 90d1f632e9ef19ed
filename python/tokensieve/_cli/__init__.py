"""The `tokensieve` command: one module per subcommand. It starts with NumPy alone."""

import argparse
import sys
from collections.abc import Sequence

from .._errors import Error, NoValidOutput, StepLimitError
from .._native import __version__
from . import chat, check, examples, generate, run
from .console import Status, UsageError, note

_NO_MATCH = 1
_BAD_USAGE = 2
_INTERRUPTED = 130


def main(argv: Sequence[str] | None = None) -> int:
    """Runs the command line and returns its exit status."""
    parser = argparse.ArgumentParser(
        prog="tokensieve", description="Constrained decoding for language models."
    )
    parser.add_argument("--version", action="version", version=f"tokensieve {__version__}")
    commands = parser.add_subparsers(title="commands", metavar="COMMAND", required=True)
    for module in (generate, chat, check, examples, run):
        name, summary = module.__name__.rpartition(".")[2], module.SUMMARY
        description = f"{summary[0].upper()}{summary[1:]}."
        module.declare(command := commands.add_parser(name, help=summary, description=description))
        command.set_defaults(run=module.run)
    arguments = parser.parse_args(argv)

    try:
        arguments.run(arguments)
    except Status as status:
        return int(status.args[0])
    except (NoValidOutput, StepLimitError) as error:
        note("error", str(error))
        return _NO_MATCH
    except (Error, UsageError) as error:
        note("error", str(error))
        return _BAD_USAGE
    except KeyboardInterrupt:
        print(file=sys.stderr)
        return _INTERRUPTED
    return 0
