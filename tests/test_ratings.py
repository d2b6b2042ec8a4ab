"""Sheets for experts, reading them back, and what follows from them."""

import json
import shutil
import subprocess
from pathlib import Path

import numpy as np
import pytest
import xlsxwriter
from scipy import stats

from factbench.analysis.corrected import corrected_score
from factbench.data.tables import read_rows
from tests.conftest import answers, read_csv, read_json, read_jsonl, write_jsonl


def sheet(path):
    return [row.cells for row in read_rows(Path(path), ["id"])]


def save(path, rows):
    with xlsxwriter.Workbook(path, {"strings_to_formulas": False}) as book:
        page = book.add_worksheet()
        for number, cells in enumerate([list(rows[0]), *(list(row.values()) for row in rows)]):
            page.write_row(number, 0, cells)


def row_for(judge, task="all", folder="run"):
    return next(row for row in read_csv(f"{folder}/correlation.csv") if (row["judge"], row["task"]) == (judge, task))


def test_correlations_match_scipy_whatever_the_order_and_scale(verified, cli):
    rows = answers(6, 6)
    verified(rows)
    points = [9, 10, 8, 7.5, 9, 4, 3, 5, 1, 2, 8, 2]
    Path("a.csv").write_text(
        "Ratings\n\nID;Score\n" + "".join(f"q{n};{str(points[n]).replace('.', ',')}\n" for n in reversed(range(12)))
    )
    write_jsonl(
        "b.jsonl", [{"output": row["output"], "rating": 10 * value} for row, value in zip(rows, points, strict=True)]
    )
    cli("correlate", "run", "a.csv", "b.jsonl")
    scores, found = [1] * 6 + [0] * 6, row_for("vote")
    for name, measure in {"pearson": stats.pearsonr, "spearman": stats.spearmanr, "kendall": stats.kendalltau}.items():
        assert float(found[name]) == pytest.approx(measure(scores, points).statistic, abs=1e-4)
        assert float(found[f"{name}_low"]) < float(found[name])
    assert float(found["mean_error"]) == pytest.approx(0.5 - np.mean(points) / 10, abs=1e-4)
    assert (row_for("raters 1 and 2")["kappa"], found["note"]) == ("1.0", "")
    assert Path("run/correlation.png").read_bytes().startswith(b"\x89PNG")


def test_rows_that_need_a_look_are_listed(verified, cli):
    verified(answers(3, 3))
    Path("a.csv").write_text("id,score\nq0,9\nq1,\nq2,85\nq3,0\nq4,good\nq5,7\nq5,8\nq99,6\n")
    cli("correlate", "run", "a.csv")
    problems = [(row["row"][-1], row["problem"]) for row in read_csv("run/rating_problems.csv")]
    assert [number for number, _ in problems] == list("345689")
    assert (problems[1][1].endswith("left out"), problems[2][1].endswith("kept"), row_for("vote")["n"]) == (
        True,
        True,
        "3",
    )


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("score\n9\n8\n", "No rating fits"),
        ("id,score\nq0,4\nq1,2\n", "scale is unclear"),
        ("id,mark\nq0,9\n", "column=NAME"),
        ("id,score\nq0,\n", "Every rating is blank"),
    ],
)
def test_nothing_is_guessed(verified, cli, content, message):
    verified(answers(2))
    Path("a.csv").write_text(content)
    assert message in cli("correlate", "run", "a.csv", status=2)


def test_ratings_inside_jsonl_and_raters_who_disagree(verified, cli):
    verified([{**row, "ratings": [90 - 5 * n, 60 + 5 * (n % 3)]} for n, row in enumerate(answers(4, 4))])
    assert "disagree too much" in cli("correlate", "run", "run.jsonl")


def test_the_authors_notebook(data, cli, served):
    cli("reproduce", data / "factbench-release", *served, "split=sentence", "knowledge=none", "part=study", "out=out")
    expected = {
        "summarization": (0.84, 0.071),
        "lay_summary": (0.8875, 0.122),
        "rag": (0.87375, 0.091),
        "open_generation": (0.6275, -0.058),
    }
    for task, (mean, kappa) in expected.items():
        row = row_for("raters 1 and 2", task, "out/study")
        assert (row["n"], float(row["mean_rating"]), float(row["kappa"])) == (
            "20",
            pytest.approx(mean, abs=1e-4),
            pytest.approx(kappa, abs=6e-4),
        )
    assert float(row_for("task_only", folder="out/study")["pearson"]) == pytest.approx(0.56, abs=0.005)
    assert [row["problem"].endswith("is kept") for row in read_csv("out/study/rating_problems.csv")] == [True]


def test_a_seventh_model_is_ranked_beside_the_releases(cli, served, server):
    snippets = [
        [
            f"Agent{n} treats gout in most of the people who have tried it",
            f"Agent{n} was found in a long search of many thousand plants.",
        ]
        for n in range(3)
    ]
    questions = [
        {
            "id": f"b{n}",
            "type": "summary",
            "body": f"What is agent{n}?",
            "snippets": [{"text": text} for text in own[::-1]],
        }
        for n, own in enumerate(snippets)
    ]
    Path("bioasq.json").write_text(json.dumps({"questions": questions[::-1]}))
    Path("clone/results").mkdir(parents=True)
    rows = [{"input": " ".join(own), "output": "Sure: ||| It is new.", "topic": "T", "cat": []} for own in snippets[:2]]
    for name in (
        "a_MODEL_gemma-7b_DS_bioasq_TASK_rag",
        "b_MODEL_gpt4o_DS_wispermed_TASK_summarization",
        "c_MODEL_gpt4o_DS_pubmed_TASK_summarization",
    ):
        write_jsonl(f"clone/results/{name}.jsonl", rows)
        Path(f"clone/results/{name}_factscore_output.json").write_text("{}")
    cli("reproduce", "clone", *served, "knowledge=none", "part=leaderboard", "bioasq=bioasq.json", "out=out")
    assert [row["id"] for row in read_jsonl("out/questions.jsonl")] == ["b0", "b1"]
    cli(
        "task=rag",
        "model=seventh",
        f"model.base_url={server.url}",
        "data=out/questions.jsonl",
        "knowledge=none",
        *served,
        "out=out/leaderboard/seventh",
    )
    cli("leaderboard", "out/leaderboard")
    assert sorted(
        (row["task"], row["model"], row["responses"], row["unmatched"])
        for row in read_csv("out/leaderboard/leaderboard.csv")
    ) == [
        ("lay_summary", "gpt4o", "2", "0"),
        ("rag", "gemma-7b", "2", "0"),
        ("rag", "seventh", "2", "0"),
        ("summarization", "gpt4o", "2", "0"),
    ]


def test_sheets_are_blind_and_read_back_partly_filled(verified, cli):
    verified([*answers(20, model="alpha"), *answers(0, 20, model="beta")])
    cli("annotate", "run", "n=6")
    paths = sorted(Path("run/ratings/sheets").iterdir())
    first, second = map(sheet, paths)
    assert list(first[0]) == ["id", "question", "source", "response", "score (1-10)", "remarks"]
    assert first != second
    assert sorted(map(str, first)) == sorted(map(str, second))
    assert not any(word in str(first) for word in ("alpha", "beta", "'q1'"))
    assert (
        sorted(entry["model"] for entry in read_json("run/ratings/key.json").values()) == ["alpha"] * 6 + ["beta"] * 6
    )
    save(
        paths[0],
        [
            {**row, "score (1-10)": "" if not number else 10 if "gout" in row["response"] else 1}
            for number, row in enumerate(first)
        ],
    )
    cli("correlate", "run", *paths)
    assert (row_for("vote")["n"], row_for("vote")["pearson"]) == ("11", "1.0")
    assert "may hold ratings" in cli("annotate", "run", status=2)


def test_a_rating_is_not_given_to_a_later_output(verified, cli):
    verified(answers(3))
    cli("annotate", "run", "raters=1")
    save("filled.xlsx", [{**row, "score (1-10)": 10} for row in sheet("run/ratings/sheets/responses-rater-1.xlsx")])
    verified(answers(0, 3))
    assert "No rating fits" in cli("correlate", "run", "filled.xlsx", status=2)


def test_sheets_by_fact_go_back_to_audit(verified, cli):
    verified(answers(4, 4))
    cli("annotate", "run", "by=fact", "raters=1")
    rows = sheet("run/ratings/sheets/facts-rater-1.xlsx")
    save(
        "filled.xlsx",
        [
            {
                **row,
                "label": ""
                if "Agent0" in row["fact"]
                else "Supported"
                if "Agent1" not in row["fact"] and "gout" in row["fact"]
                else "unverified",
            }
            for row in rows
        ],
    )
    cli("audit", "run", "filled.xlsx", "out=audit")
    assert [read_csv("audit/audit.csv")[0][name] for name in ("true", "false", "false_passes")] == ["2", "5", "1"]


@pytest.mark.skipif(not shutil.which("soffice"), reason="needs LibreOffice")
def test_sheets_survive_libreoffice(verified, cli, tmp_path):
    source = " ".join(f"Sentence {number} is about 🙂 Müller." for number in range(3000))
    verified([{"output": "=1+1 is what X treats.", "source": source}])
    cli("annotate", "run", "raters=1")
    profile = f"-env:UserInstallation={(tmp_path / 'profile').as_uri()}"
    subprocess.run(
        [
            "soffice",
            profile,
            "--headless",
            "--convert-to",
            "xlsx",
            "--outdir",
            "saved",
            "run/ratings/sheets/responses-rater-1.xlsx",
        ],
        check=True,
        capture_output=True,
    )
    [row] = sheet("saved/responses-rater-1.xlsx")
    assert row["response"] == "=1+1 is what X treats."
    assert "".join(text for name, text in row.items() if name.startswith("source")) == source
    save("filled.xlsx", [{**row, "score (1-10)": 3}])
    assert "1 ratings fit 1 responses" in cli("correlate", "run", "filled.xlsx")


@pytest.mark.parametrize(("bias", "noise"), [(0, 0.08), (-0.2, 0.08), (0.1, 1)], ids=["fair", "biased", "useless"])
def test_the_corrected_interval_covers_the_truth(bias, noise):
    random = np.random.default_rng(0)
    found, alone = [], []
    for _ in range(2000):
        human = random.beta(6, 2, 500)
        machine = np.clip(human + bias + random.normal(0, noise, 500), 0, 1)
        found.append(corrected_score(human[:40], machine[:40], machine))
        alone.append(2 * stats.sem(human[:40]) * 2.023)
    assert 0.93 <= np.mean([low <= 0.75 <= high for _, low, high in found]) <= 0.97
    assert np.mean([high - low for _, low, high in found]) < np.mean(alone) * (0.7 if noise < 1 else 1.03)
