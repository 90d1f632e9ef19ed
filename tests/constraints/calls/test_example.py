"""The example in which a real model calls a function, and answers with its result."""

import runpy
from pathlib import Path

EXAMPLE = Path(__file__).parents[3] / "examples" / "call_tools.py"


def test_the_call_runs_and_its_result_is_in_the_answer():
    _, _, result, answer = runpy.run_path(str(EXAMPLE))["main"]("What is 17 times 23?")
    assert (result["name"], result["content"]) == ("multiply", "391")
    assert "391" in answer["content"]
