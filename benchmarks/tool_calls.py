"""How many tool calls are valid and right through `ts.chat`, and with no constraint.

python benchmarks/tool_calls.py tasks.jsonl.xz HuggingFaceTB/SmolLM2-360M-Instruct results.jsonl

Each line of the tasks with "task": "tools" has an "id", a "question", "tools" in OpenAI's form and
an "answer": a tool's name, and a list of each argument's right values, in which "" means that it
may be left out. Replies are added to the results as they come, and a second run goes on from there.
Every method is greedy, reads the same prompt, and is judged by its first call.
"""

import argparse
import ast
import contextlib
import json
import lzma
import math
import re
from pathlib import Path

import jsonschema
import numpy as np

import tokensieve as ts
from tokensieve._chat.prompter import Prompter

CHOICES = ("auto", "required")
BATCH = 25
JSON_NAMES = {"true": True, "false": False, "null": None}


class Remembering(ts.TransformersModel):
    """Computes each distribution once, since the methods mostly write the same tokens."""

    def __init__(self, model, tokenizer):
        super().__init__(model, tokenizer)
        self.rows = {}

    def logprobs(self, seqs):
        if new := [seq for seq in dict.fromkeys(seqs) if seq not in self.rows]:
            self.rows.update(zip(new, super().logprobs(new), strict=True))
        return np.stack([self.rows[seq] for seq in seqs])


def replies(model, tasks, max_tokens):
    """Yields what each method makes of each task."""
    prompter = Prompter(model, None, None, {})
    questions = [[{"role": "user", "content": task["question"]}] for task in tasks]
    tools = [ts.Tools(task["tools"], prompter.format) for task in tasks]
    prompts = [prompt for prompt, _ in map(prompter.prompt, questions, tools)]
    options = {"max_tokens": max_tokens, "batch_size": BATCH, "progress": False}
    free = ts.generate_many(model, prompts, stop="</tool_call>", **options)
    # A batch computes far sooner the distributions that `chat` will ask for one at a time.
    ahead = [each._with(choice=choice, parallel=False) for choice in CHOICES for each in tools]
    ts.generate_many(model, prompts * len(CHOICES), ahead, **options | {"batch_size": 2 * BATCH})
    for task, question, written in zip(tasks, questions, free, strict=True):
        record = {"id": task["id"], "free": written.text}
        for choice in CHOICES:
            options = {"choice": choice, "max_tokens": max_tokens, "parallel": False}
            reply = ts.chat(model, question, task["tools"], **options)
            assert reply.usage.prompt_tokens == written.usage.prompt_tokens
            calls = [{"name": call.name, "arguments": call.arguments} for call in reply.calls]
            record[choice] = {"calls": calls, "content": reply.content, "finish": reply.finish}
        yield record
    model.rows.clear()


def lenient_call(text, names):
    """The first call anywhere in `text`, with or without tags: JSON, a Python dict or `f(a=1)`."""
    callable_names = "|".join(map(re.escape, names))
    for start in re.finditer(rf"\{{|(?<![\w.])({callable_names})\(", text):
        rest = text[start.end() - 1 :]
        for end in (found.end() for found in re.finditer(r"[})]", rest)):
            with contextlib.suppress(SyntaxError, ValueError, TypeError, KeyError):
                if start[1]:
                    call = ast.parse(f"f{rest[:end]}", mode="eval").body
                    arguments = {each.arg: literal(each.value) for each in call.keywords}
                    return {"name": start[1], "arguments": arguments}
                # The last brace is the likeliest to be missing.
                is_last = "}" not in rest[end:]
                for closed in [rest[:end], rest[:end] + "}"][: 1 + is_last]:
                    if (call := call_in(closed)) is not None:
                        return call
    return None


def call_in(text):
    try:
        data = json.loads(text)
    except ValueError:
        try:
            data = literal(ast.parse(text, mode="eval").body)
        except SyntaxError:
            return None
    if not (isinstance(data, dict) and isinstance(data.get("name"), str)):
        return None
    arguments = data["arguments" if "arguments" in data else "parameters"]
    arguments = json.loads(arguments) if isinstance(arguments, str) else arguments
    return {"name": data["name"], "arguments": arguments}


def literal(node):
    class WithJsonNames(ast.NodeTransformer):
        def visit_Name(self, name):
            return ast.Constant(JSON_NAMES[name.id])

    return json.loads(json.dumps(ast.literal_eval(WithJsonNames().visit(node))))


def is_valid(call, task):
    """Whether the tool exists, has such parameters, and `jsonschema` accepts the arguments."""
    schemas = {tool["function"]["name"]: tool["function"]["parameters"] for tool in task["tools"]}
    if call["name"] not in schemas:
        return False
    closed = {"additionalProperties": False, **schemas[call["name"]]}
    return jsonschema.Draft202012Validator(closed).is_valid(call["arguments"])


def is_right(call, task):
    answer = task["answer"]
    return call["name"] == answer["name"] and fits(call["arguments"], answer["arguments"])


def fits(given, options):
    """Whether the object `given` has one of the listed values for each key."""
    if not isinstance(given, dict) or given.keys() - options.keys():
        return False
    listed = {key: each if isinstance(each, list) else [each] for key, each in options.items()}
    return all(
        any(equals(given[key], each) for each in right) if key in given else "" in right
        for key, right in listed.items()
    )


def equals(given, right):
    """Strings are compared without their case, spaces and punctuation, as BFCL does."""
    if isinstance(right, dict):
        return fits(given, right)
    if isinstance(right, list):
        is_as_long = isinstance(given, list) and len(given) == len(right)
        return is_as_long and all(map(equals, given, right))
    if isinstance(right, str) and isinstance(given, str):
        return len({re.sub(r"[ ,./\-_*^]", "", text).lower() for text in (given, right)}) == 1
    return given == right and isinstance(given, bool) == isinstance(right, bool)


def first_calls(record, task):
    names = [tool["function"]["name"] for tool in task["tools"]]
    constrained = {choice: next(iter(record[choice]["calls"]), None) for choice in CHOICES}
    return {"free": lenient_call(record["free"], names), **constrained}


def report(tasks, records):
    calls = [first_calls(records[task["id"]], task) for task in tasks]
    right = {}
    print(f"{len(tasks)} tasks\n| Method | Calls | Valid | Right | 95% interval |")
    for method in ("free", *CHOICES):
        made = [(each[method], task) for each, task in zip(calls, tasks, strict=True)]
        made = [(call, task) for call, task in made if call is not None]
        right[method] = {task["id"] for call, task in made if is_right(call, task)}
        valid = sum(is_valid(call, task) for call, task in made)
        low, high = wilson(len(right[method]), len(tasks))
        print(f"| {method} | {len(made)} | {valid} | {len(right[method])} | {low:.0%}-{high:.0%} |")
    for choice in CHOICES:
        gained, lost = right[choice] - right["free"], sorted(right["free"] - right[choice])
        print(f"{choice} gains {len(gained)} and loses {len(lost)}:", *lost)


def wilson(count, total, z=1.96):
    middle = (count + z * z / 2) / (total + z * z)
    half = z * math.sqrt(count * (total - count) / total + z * z / 4) / (total + z * z)
    return middle - half, middle + half


def main():
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("tasks", type=Path, help="JSON Lines, which may be compressed with xz")
    parser.add_argument("model")
    parser.add_argument("results", type=Path)
    parser.add_argument("--max-tokens", type=int, default=128)
    parser.add_argument("--skip", type=int, default=0, help="leave out the first tasks")
    arguments = parser.parse_args()

    opener = lzma.open if arguments.tasks.suffix == ".xz" else open
    with opener(arguments.tasks, "rt", encoding="utf-8-sig") as lines:
        tasks = [json.loads(line) for line in lines if line.strip()]
    tasks = [task for task in tasks if task["task"] == "tools"][arguments.skip :]
    with arguments.results.open("a+", encoding="utf-8") as results:
        results.seek(0)
        records = {record["id"]: record for record in map(json.loads, results)}
        if left := [task for task in tasks if task["id"] not in records]:
            loaded = ts.load(arguments.model)
            model = Remembering(loaded.model, loaded.tokenizer)
        for at in range(0, len(left), BATCH):
            for record in replies(model, left[at : at + BATCH], arguments.max_tokens):
                records[record["id"]] = record
                print(json.dumps(record), file=results, flush=True)
    report(tasks, records)


if __name__ == "__main__":
    main()
