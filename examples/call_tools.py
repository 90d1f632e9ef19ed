"""A small model calls one of three Python functions, reads the result, and answers.

python examples/call_tools.py "What is 17 times 23?"
"""

import sys
from typing import Literal

import tokensieve as ts

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"


def multiply(a: int, b: int) -> int:
    """Multiplies two numbers."""
    return a * b


def count_letters(word: str) -> int:
    """Counts the letters of a word."""
    return sum(char.isalpha() for char in word)


def convert_temperature(degrees: int, to: Literal["celsius", "fahrenheit"]) -> float:
    """Converts a temperature."""
    return (degrees - 32) / 1.8 if to == "celsius" else degrees * 1.8 + 32


TOOLS = [multiply, count_letters, convert_temperature]


def main(question: str) -> list[dict]:
    model, messages = ts.load(MODEL), [{"role": "user", "content": question}]
    # A model this small does not know when to call, so it must at first, and then may not.
    for choice in ("required", "none"):
        reply = ts.chat(model, messages, TOOLS, choice=choice, parallel=False, max_tokens=64)
        messages.append(reply.message)
        for call in reply.calls:
            messages.append(call.answer(result := call.run()))
            print(f"{call.name}({call.arguments}) = {result}")
    print(reply.content)
    return messages


if __name__ == "__main__":
    main(" ".join(sys.argv[1:]) or "What is 17 times 23?")
