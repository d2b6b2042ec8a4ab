"""Time and memory of each command, on a usual input and on ten times as much, with an instant judge."""

import random
import tempfile
from pathlib import Path

from common import DATA, command, publish, rag_rows, stand_in_server, write_jsonl

from factbench.data.tables import read_rows

results = []


def time(name: str, *arguments: object) -> None:
    results.append({"command": name, **command(*arguments)})


with stand_in_server(0) as url, tempfile.TemporaryDirectory() as folder:
    scratch = Path(folder)
    judge = ["judge=llm", "judge.model=stand-in", f"judge.base_url={url}", "split=sentence"]
    time("--help", "--help")
    rows = [{**row, "model": f"model{number // 1130}"} for number, row in enumerate(rag_rows(6780))]
    for count in (678, 6780):
        run = scratch / f"run{count}"
        verify = ("verify", write_jsonl(scratch / "rows.jsonl", rows[:count]), *judge, f"out={run}")
        ratings = [{"id": str(number), "score": random.Random(number).randint(4, 10)} for number in range(1, count, 20)]
        time(f"verify, {count} responses", *verify)
        time(f"verify again, {count} responses", *verify)
        for name, *arguments in (
            ["leaderboard"],
            ["report"],
            ["gate", "min_score=0.9"],
            ["annotate"],
            ["correlate", write_jsonl(scratch / "ratings.jsonl", ratings)],
        ):
            time(f"{name}, {count} responses", name, run, *arguments)
    text = " ".join(row.get("text") for row in read_rows(DATA / "wikipedia" / "medical.jsonl.gz")).split(" ")
    for words in (10_000, 100_000):
        long = [{**row, "source": " ".join(text[number * words :][:words])} for number, row in enumerate(rows[:10])]
        time(
            f"verify, 10 sources of {words} words",
            "verify",
            write_jsonl(scratch / "long.jsonl", long),
            *judge,
            f"out={scratch}/long{words}",
        )
publish("scaling", results)
