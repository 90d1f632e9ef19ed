"""The example in which a real model reasons and then calls a function."""

import runpy
from pathlib import Path

EXAMPLE = Path(__file__).parents[3] / "examples" / "call_tools.py"


def test_the_model_reasons_and_its_call_runs(capsys):
    main = runpy.run_path(str(EXAMPLE))["main"]
    assert main("What is 17 times 23?") == 17 * 23
    thought = capsys.readouterr().out.partition("</think>")[0]
    assert len(thought.split()) > 2
