"""Arithmetic with a calculator: `python examples/programs/calculator.py "QUESTION"`."""

import operator
import re
import sys
from fractions import Fraction

import tokensieve as ts

SHOTS = """\
Q: A box holds 12 eggs. How many eggs are in 7 boxes?
Compute: 12 * 7 = 84
Answer: 84

Q: Mia had 50 stamps, gave 18 away and then got 5. How many has she now?
Compute: 50 - 18 = 32
Compute: 32 + 5 = 37
Answer: 37

"""
OPERATIONS = {"+": operator.add, "-": operator.sub, "*": operator.mul, "/": operator.truediv}


def calculate(expression: str) -> str:
    left, sign, right = expression.split()
    try:
        return f"{float(OPERATIONS[sign](Fraction(left), Fraction(right))):.10g}"
    except ZeroDivisionError:
        return "0"


@ts.program
async def solve(p: ts.Prompt, question: str) -> float:
    p += f"{SHOTS}Q: {question}\nCompute:"
    numbers = re.findall(r"[0-9]+(?:\.[0-9]+)?", question) or ["0"]
    for steps_left in reversed(range(3)):
        # The model may use only the question's numbers and the results so far.
        number = ts.Choice(numbers)
        expression = await p.gen(where=" " + number + ts.Regex(" [-+*/] ") + number)
        numbers.append(await p.call(calculate, expression))
        p += f" = {numbers[-1]}\n"
        if await p.gen(where=ts.Choice(["Answer:", "Compute:"][: 1 + steps_left])) == "Answer:":
            break
    return await p.gen(float, name="answer")


if __name__ == "__main__":
    model = ts.load("HuggingFaceTB/SmolLM2-135M-Instruct")
    question = " ".join(sys.argv[1:]) or "A box holds 348 nails. How many nails are in 27 boxes?"
    print(solve(question).run(model).text.removeprefix(SHOTS))
