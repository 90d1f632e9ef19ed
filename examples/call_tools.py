"""A small model reasons freely, calls one of three Python functions, and the call runs.

python examples/call_tools.py "What is 17 times 23?"
"""

import inspect
import sys
from typing import Literal

from transformers import AutoModelForCausalLM, AutoTokenizer

import tokensieve as ts

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
MAX_TOKENS = 160


def multiply(a: int, b: int) -> int:
    """Multiplies two numbers."""
    return a * b


def count_letters(word: str) -> int:
    """Counts the letters of a word."""
    return sum(char.isalpha() for char in word)


def convert_temperature(degrees: int, to: Literal["celsius", "fahrenheit"]) -> float:
    """Converts a temperature."""
    return (degrees - 32) / 1.8 if to == "celsius" else degrees * 1.8 + 32


FUNCTIONS = [multiply, count_letters, convert_temperature]
# A model this small needs to be shown the format.
SHOWN = [
    ("How long is the word lantern?", "I must count the letters of lantern.",
     '{"name": "count_letters", "arguments": {"word": "lantern"}}'),
    ("What is 6 times 45?", "I must multiply 6 by 45.",
     '{"name": "multiply", "arguments": {"a": 6, "b": 45}}'),
    ("What is 50 fahrenheit in celsius?", "I must convert the temperature 50 to celsius.",
     '{"name": "convert_temperature", "arguments": {"degrees": 50, "to": "celsius"}}'),
]  # fmt: skip


def conversation(question: str) -> list[dict[str, str]]:
    menu = "".join(f"\n{f.__name__}{inspect.signature(f)}: {f.__doc__}" for f in FUNCTIONS)
    messages = [{"role": "system", "content": f"Think, then call one function.{menu}"}]
    for asked, thought, call in SHOWN:
        reply = f"<think>{thought}</think>\n<tool_call>\n{call}\n</tool_call>"
        messages += [{"role": "user", "content": asked}, {"role": "assistant", "content": reply}]
    return [*messages, {"role": "user", "content": question}]


def main(question: str) -> object:
    tokenizer = AutoTokenizer.from_pretrained(MODEL)
    model = AutoModelForCausalLM.from_pretrained(MODEL, dtype="float32")
    tools = ts.Tools(FUNCTIONS, choice="required", parallel=False)
    reply = "<think>" + ts.Text(until="</think>", max_tokens=60) + "\n" + tools

    sieve = ts.LogitsProcessor(reply, tokenizer, max_new_tokens=MAX_TOKENS)
    inputs = tokenizer.apply_chat_template(
        conversation(question), add_generation_prompt=True, return_dict=True, return_tensors="pt"
    )
    output = model.generate(**inputs, logits_processor=[sieve], max_new_tokens=MAX_TOKENS)
    print(tokenizer.decode(output[0, inputs["input_ids"].shape[1] :], skip_special_tokens=True))

    [[call]] = sieve.parse(output)
    result = call.run()
    print(f"{call.name}({call.arguments}) = {result}")
    return result


if __name__ == "__main__":
    main(" ".join(sys.argv[1:]) or "What is 17 times 23?")
