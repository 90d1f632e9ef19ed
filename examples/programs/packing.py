"""A packing list, built in a loop: `python examples/programs/packing.py "the beach"`."""

import sys

import tokensieve as ts
from tokensieve.where import words

SHOTS = "Things to pack for a hike:\n- boots\n- a map\n- a water bottle\nDays: 2\n\n"
NAME = ts.Regex("( [A-Za-z]+)+")


@ts.program
async def packing(p: ts.Prompt, trip: str, count: int = 4) -> tuple[list[str], int]:
    p += f"{SHOTS}Things to pack for {trip}:"
    items: list[str] = []
    for _ in range(count):
        p += "\n-"
        where = NAME & words(max=3)
        items.append(await p.gen(where=where & ~ts.Choice(items) if items else where))
    p += "\nDays:"
    return [item.strip() for item in items], await p.gen(int, name="days")


if __name__ == "__main__":
    model = ts.load("HuggingFaceTB/SmolLM2-135M-Instruct")
    print(packing(" ".join(sys.argv[1:]) or "the beach").run(model).value)
