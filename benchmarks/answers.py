"""How often `generate`'s answers are right, with and without each of its switches.

python benchmarks/answers.py tasks.jsonl.xz HuggingFaceTB/SmolLM2-360M-Instruct results.jsonl

Each line of the tasks has a "task", an "id", a "question" and an "answer". "maths" has an integer,
"reading" has a "passage", and "tools" is as tool_calls.py describes. Every method is greedy.
Answers are added to the results as they come, and a second run goes on from there. Intervals
are 95%: Wilson's for counts, and the bootstrap's for the rest.
"""

import argparse
import json
import lzma
import random
import re
import string
from collections import Counter, defaultdict
from pathlib import Path
from typing import ClassVar

import numpy as np
import receipts
from tool_calls import fits, is_right, wilson

import tokensieve as ts
from tokensieve._chat.prompter import Prompter

OFF = {"describe": False, "heal": False, "revise": False}
BATCH = 100


def user(text):
    return [{"role": "user", "content": text}]


def answer_of(schema):
    return {"type": "object", "properties": {"answer": schema}, "required": ["answer"]}


class Section:
    """`methods` are arguments of `generate`. The first is what the others are compared with."""

    source = None
    doubted = None
    """The method whose confidence is judged."""

    def __init__(self, tasks):
        self.tasks = [task for task in tasks if task["task"] == self.source]

    def report(self, found):
        """Prints whatever else there is to say."""


class Maths(Section):
    source, doubted = "maths", "reason"
    methods: ClassVar = {
        "free": {"max_tokens": 257},
        "reason": {"max_tokens": 400, "reason": 256},
        "default": {"max_tokens": 32},
        "describe=True": {"max_tokens": 32, "describe": True},
        "switches off": {"max_tokens": 32, **OFF},
    }

    def ask(self, model, task, method):
        return user(task["question"]), None if method == "free" else answer_of({"type": "integer"})

    def score(self, task, method, result):
        """Free text is judged by its last number."""
        if method != "free":
            return result["value"]["answer"] == task["answer"]
        numbers = re.findall(r"-?[0-9][0-9,]*(?:\.[0-9]+)?", result["value"].replace("$", ""))
        return bool(numbers) and float(numbers[-1].replace(",", "")) == task["answer"]


class Reading(Section):
    """The score is SQuAD's F1."""

    source, doubted = "reading", "quote"
    methods: ClassVar = {
        "string": {"max_tokens": 40},
        "quote": {"max_tokens": 40},
        "quote, revise=False": {"max_tokens": 40, "revise": False},
    }

    def ask(self, model, task, method):
        text = f"{task['passage']}\n\nAnswer in as few words as you can. {task['question']}"
        if method == "string":
            return user(text), answer_of({"type": "string"})
        schema = answer_of({"type": "string", "format": "quote"})
        formats = {"quote": ts.Quote(task["passage"])}
        return user(text), ts.JsonSchema(schema, extra_properties=False, formats=formats)

    def score(self, task, method, result):
        def words(text):
            plain = text.lower().translate(str.maketrans("", "", string.punctuation))
            return Counter(word for word in plain.split() if word not in ("a", "an", "the"))

        given, right = words(result["value"]["answer"]), words(task["answer"])
        return 2 * (given & right).total() / max((given + right).total(), 1)

    def report(self, found):
        for method, pairs in found.items():
            inside = sum(result["value"]["answer"] in task["passage"] for task, result in pairs)
            print(f"{method}: {inside} of {len(pairs)} answers are in the passage")


class Calls(Section):
    """The prompts and the constraints are those of `ts.chat` with choice="required"."""

    source, doubted = "tools", "default"
    methods: ClassVar = {"default": {"max_tokens": 128}}

    def ask(self, model, task, method):
        prompter = Prompter(model, None, None, {})
        tools = ts.Tools(task["tools"], prompter.format, "required", parallel=False)
        return prompter.prompt(user(task["question"]), tools)

    def score(self, task, method, result):
        return is_right(result["value"][0], task)


class Fields(Section):
    """The question alone, with the parameters of the right tool as the schema."""

    source = "tools"
    methods: ClassVar = {
        "describe=False": {"max_tokens": 96, "describe": False},
        "default": {"max_tokens": 96},
        "describe=False, required order": {"max_tokens": 96, "describe": False},
        "required order": {"max_tokens": 96},
    }

    def ask(self, model, task, method):
        tools = {tool["function"]["name"]: tool["function"] for tool in task["tools"]}
        order = "required" if "order" in method else "schema"
        schema = tools[task["answer"]["name"]]["parameters"]
        constraint = ts.JsonSchema(schema, order, extra_properties="if_stated")
        return user(task["question"]), constraint

    def score(self, task, method, result):
        return fits(result["value"], task["answer"]["arguments"])


class Healing(Section):
    """A passage is cut after its twelfth word, after the space, or within the next word."""

    source = "reading"
    methods: ClassVar = {
        f"{cut}, heal={heal}": {"max_tokens": 5, "heal": heal}
        for cut in ("word's end", "space", "within")
        for heal in (False, True)
    }

    def cut(self, task, method):
        *before, word = task["passage"].split()[:13]
        text = " ".join(before)
        kept = {"word's end": 0, "space": 1, "within": 1 + (len(word) + 1) // 2}
        rest, at = " " + word, kept[method.partition(",")[0]]
        return text + rest[:at], rest[at:]

    def ask(self, model, task, method):
        return self.cut(task, method)[0], None

    def score(self, task, method, result):
        return result["value"].startswith(self.cut(task, method)[1].rstrip(string.punctuation))


class Receipts(Section):
    """A wrong value is mangled if the model has it right when it may spell it as it likes."""

    doubted = "default"
    methods: ClassVar = {
        "switches off": {"max_tokens": 96, **OFF},
        "default": {"max_tokens": 96},
        "describe=True": {"max_tokens": 96, "describe": True},
        "loose": {"max_tokens": 96, **OFF},
    }
    keys, seed = ("date", "total"), 0

    def __init__(self, tasks):
        made = enumerate(receipts.receipts(100, self.seed))
        self.tasks = [{"id": f"receipt-{at}", "receipt": each} for at, each in made]

    def ask(self, model, task, method):
        schema = receipts.LOOSE if method == "loose" else receipts.SCHEMA
        return user(task["receipt"].question), schema

    def score(self, task, method, result):
        return all(task["receipt"].has(key, result["value"][key]) for key in self.keys)

    def report(self, found):
        free = {task["id"]: result["value"] for task, result in found.get("loose", ())}
        print("| Method | Values | Wrong | Mangled | Of those, named | Right but doubted |")
        for method, pairs in found.items():
            rows = [
                (
                    not task["receipt"].has(key, result["value"][key]),
                    task["receipt"].has(key, free[task["id"]][key]),
                    bool(causes := {it[1] for it in result["overrides"] if it[0] == f"/{key}"}),
                    bool(causes - {"spelling"}),
                )
                for task, result in pairs
                for key in self.keys
                if task["id"] in free
            ]
            wrong, can, named, doubted = np.array(rows, bool).reshape(-1, 4).T
            counts = (wrong, wrong & can, wrong & can & named, ~wrong & doubted)
            print(f"| {method} | {len(rows)} |", *(f"{each.sum()} |" for each in counts))


class Unseen(Receipts):
    """Receipts that had no part in the design of `revise`."""

    seed = 2


SECTIONS = {
    kind.__name__.lower(): kind
    for kind in (Maths, Reading, Calls, Fields, Healing, Receipts, Unseen)
}


def answers(model, section, method, tasks):
    prompts, constraints = zip(*(section.ask(model, task, method) for task in tasks), strict=True)
    options = section.methods[method] | {"batch_size": BATCH}
    for at, result in ts.generate_each(model, prompts, constraints, **options):
        value = result.value
        if isinstance(constraints[at], ts.Tools):
            value = [{"name": call.name, "arguments": call.arguments} for call in value]
        yield {
            "id": tasks[at]["id"],
            "value": value,
            "confidence": min(result.confidence.values()),
            "overrides": [[each.pointer, each.cause, each.wanted] for each in result.overrides],
            "tokens": [result.usage.output_tokens, result.usage.discarded_tokens],
        }


def interval(statistic, rows):
    rng = random.Random(0)
    values = [statistic(np.array(rng.choices(rows, k=len(rows)))) for _ in range(2000)]
    return statistic(np.array(rows)), *np.nanpercentile(values, [2.5, 97.5])


def area(rows):
    """The chance that a right answer has more confidence than a wrong one. Ties count half."""
    right, wrong = (rows[rows[:, 0] == kind, 1] for kind in (1, 0))
    signs = np.sign(right[:, None] - wrong)
    return (signs.mean() + 1) / 2 if signs.size else np.nan


def report(name, section, records):
    found = {
        method: [(task, own[task["id"]]) for task in section.tasks if task["id"] in own]
        for method in section.methods
        if (own := records[name, method])
    }
    scores = {
        method: {task["id"]: float(section.score(task, method, result)) for task, result in pairs}
        for method, pairs in found.items()
    }
    print(f"\n{name}\n| Method | Tasks | Score | Interval | Less the first | Tokens | Discarded |")
    for method, own in scores.items():
        first, values = next(iter(scores.values())), list(own.values())
        is_count = set(values) <= {0, 1}
        low, high = wilson(sum(values), len(own)) if is_count else interval(np.mean, values)[1:]
        gain = interval(np.mean, [own[key] - first[key] for key in own if key in first] or [0])
        tokens = np.mean([result["tokens"] for _, result in found[method]], 0)
        print(
            f"| {method} | {len(own)} | {np.mean(values):.1%} | {low:.1%} to {high:.1%} |",
            "{:+.1%} ({:+.1%} to {:+.1%}) | {:.0f} | {:.0f} |".format(*gain, *tokens),
        )
    for method in [each for each in found if each in (section.doubted, "default")]:
        rows = [(scores[method][task["id"]] >= 0.5, r["confidence"]) for task, r in found[method]]
        found_area, low, high = interval(area, rows)
        print(f"{method}: area under the ROC curve {found_area:.2f} ({low:.2f} to {high:.2f})")
    section.report(found)


def main(load=ts.load):
    parser = argparse.ArgumentParser(description=__doc__.partition("\n")[0])
    parser.add_argument("tasks", type=Path, help="JSON Lines, which may be compressed with xz")
    parser.add_argument("model")
    parser.add_argument("results", type=Path)
    parser.add_argument("--only", nargs="+", choices=SECTIONS, default=list(SECTIONS))
    parser.add_argument("--methods", nargs="*", help="run only these; with none, only report")
    parser.add_argument("--count", type=int, help="run only the first tasks of each section")
    arguments = parser.parse_args()

    opener = lzma.open if arguments.tasks.suffix == ".xz" else open
    with opener(arguments.tasks, "rt", encoding="utf-8-sig") as lines:
        tasks = [json.loads(line) for line in lines if line.strip()]
    model, records = None, defaultdict(dict)
    with arguments.results.open("a+", encoding="utf-8") as results:
        results.seek(0)
        for record in map(json.loads, results):
            records[record["section"], record["method"]][record["id"]] = record
        for name in arguments.only:
            section = SECTIONS[name](tasks)
            wanted = section.methods if arguments.methods is None else arguments.methods
            own = section.tasks[: arguments.count]
            # A batch goes through each method while its prompts are in the model's cache.
            for at in range(0, len(own), BATCH):
                for method in filter(section.methods.__contains__, wanted):
                    done = records[name, method]
                    if left := [task for task in own[at : at + BATCH] if task["id"] not in done]:
                        model = model or load(arguments.model)
                        for record in answers(model, section, method, left):
                            done[record["id"]] = record | {"section": name, "method": method}
                            print(json.dumps(done[record["id"]]), file=results, flush=True)
            report(name, section, records)


if __name__ == "__main__":
    main()
