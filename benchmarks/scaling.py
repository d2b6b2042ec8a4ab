"""Time and memory of each command, on a usual input and on ten times as much, with a judge that answers at once."""

import random
import tempfile
from itertools import cycle, islice
from pathlib import Path

from common import DATA, command, publish, rag_rows, stand_in_server, write_jsonl

from factbench.data.tables import read_rows

LIBRARY = """
import json, sys
from factbench import Verifier
method, file, url = sys.argv[1:]
with Verifier({"preset": "llm", "model": "stand-in", "base_url": url}, "sentence") as verifier:
    rows = map(json.loads, open(file, encoding="utf-8"))
    verifier.verify_many(rows) if method == "verify_many" else [verifier.verify(**row) for row in rows]
"""
results = []


def time(name: str, size: object, *arguments: object, **options: object) -> None:
    results.append({"command": name, "input": size, **command(*arguments, **options)})


def responses(count: int) -> None:
    size, run = f"{count} responses", scratch / f"run{count}"
    # The release's answers come round again past 6,780, so a number keeps each row from being a repeat.
    rows = [
        {"output": row["output"], "source": f"Record {number}. {row['source']}", "model": f"model{number % 6}"}
        | {"question": f"Question {number // 6}?"}
        for number, row in enumerate(islice(cycle(answers), count))
    ]
    file = write_jsonl(scratch / "rows.jsonl", rows)
    ratings = [{"id": str(number), "score": random.Random(number).randint(4, 10)} for number in range(1, count, 25)]
    time("verify dry_run=true", size, "verify", file, *judge, f"out={run}", "dry_run=true")
    time("verify", size, "verify", file, *judge, f"out={run}")
    time("verify again", size, "verify", file, *judge, f"out={run}")
    for name, *arguments in (
        ["leaderboard"],
        ["report"],
        ["gate", "min_score=0.9"],
        ["annotate"],
        ["correlate", write_jsonl(scratch / "ratings.jsonl", ratings)],
    ):
        time(name, size, name, run, *arguments)
    task = ("task=rag", f"data={write_jsonl(file, [{**row, 'snippets': row['source']} for row in rows])}")
    model = ("model=stand-in", f"model.base_url={url}", "stage=generate")
    time("task=rag stage=generate", size, *task, *model, f"out={run}-generated")
    for method, share in (("verify_many", 2), ("verify", 20)):
        part = write_jsonl(file, rows[: count // share])
        time(f"Verifier.{method}", f"{count // share} responses", method, part, url, program=("-c", LIBRARY))


def other_inputs(scale: int) -> None:
    out, words = scratch / f"scale{scale}", 10_000 * scale
    long = [{**row, "source": " ".join(text[number * words :][:words])} for number, row in enumerate(answers[:10])]
    file = write_jsonl(scratch / "rows.jsonl", long)
    time("verify", f"10 sources of {words} words", "verify", file, *judge, f"out={out}/long")
    limit = 60 * scale
    claims = DATA / "claims" / "scifact_train.jsonl"
    time("audit", f"{limit} facts", "audit", claims, *judge, f"limit={limit}", f"out={out}/audit")
    limit = 340 * scale
    time("index", f"{limit} articles", "index", corpus, f"limit={limit}", f"out={out}/index")
    limit = 20 * scale
    release = (DATA / "factbench-release", "knowledge=none")
    time("reproduce", f"{limit} responses a file", "reproduce", *release, *judge, f"limit={limit}", f"out={out}/paper")


with stand_in_server(0) as url, tempfile.TemporaryDirectory() as folder:
    scratch, corpus, answers = Path(folder), DATA / "wikipedia" / "medical.jsonl.gz", rag_rows(6780)
    text = " ".join(row.get("text") for row in read_rows(corpus)).split(" ")
    judge = ["judge=llm", "judge.model=stand-in", f"judge.base_url={url}", "split=sentence"]
    time("help", "", "--help")
    for scale in (1, 10):
        responses(2000 * scale)
        other_inputs(scale)
    time("download", "the default models, from the cache", "download", f"out={scratch}/models")
publish("scaling", results)
