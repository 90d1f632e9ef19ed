r"""Real schemas through a real server, with a tight `max_tokens`: what comes back, and how fast.

    scripts/with-host [--engine default] vllm -- \
        python benchmarks/servers.py SCHEMAS.jsonl.xz OUT.jsonl

Each line of the first file has an `id`, and a schema's text in `source`. The sample is fixed by
the ids' hashes. Replies are appended to OUT.jsonl, so a run that was stopped goes on from there,
and a finished one needs no server. For a server of your own, give `--url`, and `--pid` for its
processor time. jsonschema-rs judges the texts, without `format`.
"""

import argparse
import hashlib
import json
import lzma
import os
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor, as_completed
from pathlib import Path

import jsonschema_rs
import openai
import psutil
from report import print_table

PROMPT = "Give an example, as JSON."
VERDICTS = ["Valid", "Refused", "Cut off", "Invalid", "Other errors"]


def read_lines(path):
    with (lzma.open if path.suffix == ".xz" else open)(path, "rt", encoding="utf-8-sig") as lines:
        yield from map(json.loads, filter(str.strip, lines))


def sample(path, count):
    sources = {case["id"]: case["source"] for case in read_lines(path)}
    ids = sorted(sources, key=lambda name: hashlib.md5(name.encode()).digest())
    return {name: json.loads(sources[name]) for name in ids[:count]}


def processor_seconds(pid):
    if pid is None:
        return 0.0
    server = psutil.Process(pid)
    return sum(sum(each.cpu_times()[:4]) for each in [server, *server.children(recursive=True)])


def ask(client, model, schema, max_tokens):
    try:
        reply = client.chat.completions.create(
            model=model,
            messages=[{"role": "user", "content": PROMPT}],
            response_format={"type": "json_schema", "json_schema": {"name": "x", "schema": schema}},
            max_tokens=max_tokens,
            temperature=0,
        )
    except openai.APIStatusError as error:
        return {"status": error.status_code, "error": error.message}
    [choice] = reply.choices
    text, tokens = choice.message.content or "", reply.usage.completion_tokens
    return {"status": 200, "text": text, "finish": choice.finish_reason, "tokens": tokens}


def run(schemas, args):
    """Each reply carries the time since the one before it, so the times of all runs add up."""
    client = openai.OpenAI(base_url=f"{args.url}/v1", api_key="none", max_retries=0, timeout=3600)
    model = client.models.list().data[0].id
    # The first request makes the server index its vocabulary.
    ask(client, model, {"type": "boolean"}, 8)
    wall, cpu = time.monotonic(), processor_seconds(args.pid)
    with ThreadPoolExecutor(args.concurrency) as pool, open(args.out, "a") as out:
        jobs = {pool.submit(ask, client, model, s, args.max_tokens): n for n, s in schemas.items()}
        for job in as_completed(jobs):
            before, (wall, cpu) = (wall, cpu), (time.monotonic(), processor_seconds(args.pid))
            spent = {"wall": wall - before[0], "cpu": cpu - before[1]}
            print(json.dumps({"id": jobs[job], **job.result(), **spent}), file=out, flush=True)


def no_retrieval(uri):
    raise LookupError(uri)


def verdict(reply, schema):
    if reply["status"] != 200:
        return "Refused" if reply["status"] == 400 else "Other errors"
    if reply["finish"] not in ("stop", "length"):
        return "Other errors"
    try:
        value = json.loads(reply["text"])
    except ValueError:
        return "Cut off" if reply["finish"] == "length" else "Invalid"
    validator = jsonschema_rs.validator_for(schema, validate_formats=False, retriever=no_retrieval)
    return "Valid" if validator.is_valid(value) else "Invalid"


def report(schemas, replies):
    verdicts = {name: verdict(replies[name], schema) for name, schema in schemas.items()}
    counts = Counter(verdicts.values())
    replies = [replies[name] | {"verdict": verdicts[name]} for name in schemas]
    shaped = sum(it["verdict"] == "Valid" and it["finish"] == "length" for it in replies)
    too_long = sum(it["verdict"] == "Refused" and "max_tokens" in it["error"] for it in replies)
    tokens, wall, cpu = (sum(it.get(key, 0) for it in replies) for key in ("tokens", "wall", "cpu"))
    figures = {name: counts[name] for name in VERDICTS} | {
        'Valid, with "length"': shaped,
        "Refused for max_tokens": too_long,
        "Tokens": tokens,
        "Tokens/s": f"{tokens / wall:.1f}",
        "Tokens per processor second": f"{tokens / cpu:.1f}" if cpu else "",
    }
    print_table(["openai", "jsonschema-rs"], list(figures), [figures.values()])
    for it in replies:
        if it["verdict"] in ("Invalid", "Other errors"):
            print(f"{it['verdict']}: {it['id']}: {it.get('error', it.get('text'))!r:.200}")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("schemas", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("--url", default=os.environ.get("TOKENSIEVE_HOST_URL"))
    parser.add_argument("--pid", type=int, default=os.environ.get("TOKENSIEVE_HOST_PID"))
    parser.add_argument("--count", type=int, default=200)
    parser.add_argument("--max-tokens", type=int, default=64)
    parser.add_argument("--concurrency", type=int, default=64)
    args = parser.parse_args()

    schemas = sample(args.schemas, args.count)
    args.out.touch()
    done = {reply["id"] for reply in read_lines(args.out)}
    if left := {name: schema for name, schema in schemas.items() if name not in done}:
        if args.url is None:
            parser.error("give --url, or run this under scripts/with-host")
        run(left, args)
    report(schemas, {reply["id"]: reply for reply in read_lines(args.out)})


if __name__ == "__main__":
    main()
