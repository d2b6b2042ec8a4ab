"""Building and searching indexes. The embeddings come from the loopback server."""

import asyncio
import bz2
import re
import sqlite3
from contextlib import closing
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from matplotlib.backends.backend_pdf import PdfPages
from matplotlib.figure import Figure

from factbench import SetupError
from factbench.data.documents import read_documents
from factbench.data.wikitext import plain_text
from factbench.evidence import index_build
from factbench.evidence.index import Index
from factbench.evidence.index_format import Description
from tests.conftest import ARTICLES, read_json, write_jsonl

DOCUMENTS = [
    {"title": title, "text": text, "url": f"https://en.wikipedia.org/wiki/{title}"} for title, text in ARTICLES.items()
]
PAGE = "<page><title>{}</title><ns>{}</ns><id>1</id>{}<revision><id>1</id><text>{}</text></revision></page>"
DUMP = (
    '<mediawiki xmlns="http://www.mediawiki.org/xml/export-0.10/"><siteinfo><base>https://en.wikipedia.org/wiki/Main</base></siteinfo>'
    + PAGE.format("Glucophage", 0, '<redirect title="Metformin"/>', "#REDIRECT [[Metformin]]")
    + PAGE.format("Metformin", 0, "", "[[File:M.png|thumb|A pill]]'''Metformin''' is a [[Biguanide class|biguanide]].")
    + PAGE.format("Talk:Metformin", 1, "", "Metformin is a biguanide, is it not?")
    + "</mediawiki>"
)


def opened(folder="index"):
    return Index(Path(folder), Description.read(Path(folder)), None)


def search(query, topic=None):
    return asyncio.run(opened().search(query, topic, 5, 5))


@pytest.fixture
def build(cli):
    return lambda *files, status=0: cli("index", *files, "out=index", "embedding.model=null", status=status)


def test_an_index_with_served_embeddings_supports_a_fact(cli, server, make_verifier):
    cli(
        "index",
        write_jsonl("a.jsonl", DOCUMENTS),
        "out=index",
        "embedding.model=letters",
        f"embedding.base_url={server.url}",
    )
    knowledge = {"kind": "index", "path": "index"}
    with pytest.raises(SetupError, match=r"knowledge\.base_url"):
        make_verifier(knowledge=knowledge)
    for topic in (None, "Warfarin", "No such article"):
        [fact] = (
            make_verifier(knowledge={**knowledge, "base_url": server.url})
            .verify("Metformin is a biguanide.", topic=topic)
            .facts
        )
        assert (fact.label, fact.evidence[0].title, fact.evidence[0].license) == (
            "supported",
            "Metformin",
            "CC BY-SA 4.0",
        )


def test_parquet(build):
    pd.DataFrame(DOCUMENTS).to_parquet("train-00000.parquet")
    build("train-00000.parquet")
    assert search("anticoagulants OR title:(prevent")[0].title == "Warfarin"


def test_factscores_database(build):
    with closing(sqlite3.connect("enwiki-20230401.db")) as database, database:
        database.execute("CREATE TABLE documents (title PRIMARY KEY, text)")
        database.execute(
            "INSERT INTO documents VALUES ('Ada', '<s>Ada wrote programs.</s>####SPECIAL####SEPARATOR####<s>She died "
            "young.</s>')"
        )
    build("enwiki-20230401.db")
    assert [passage.text for passage in asyncio.run(opened().article("ada"))] == ["Ada wrote programs. She died young."]


def test_a_folder_names_its_files_and_pages(build):
    Path("docs/cardio").mkdir(parents=True)
    Path("docs/cardio/statins.md").write_text("\ufeff# Statins\nStatins lower cholesterol.", encoding="utf-8")
    Path("docs/slides.pptx").write_text("")
    with PdfPages("docs/guide.pdf") as pdf:
        for text in ("", "Zolimab cures warts."):
            figure = Figure()
            figure.text(0.1, 0.5, text)
            pdf.savefig(figure)
    shown = build("docs")
    assert "guide.pdf, page 1" in shown
    assert "slides.pptx" in shown
    assert [(passage.id, passage.page) for passage in search("zolimab warts")] == [("guide.pdf", 2)]
    assert search("cholesterol")[0].id == "cardio/statins.md"


def test_a_dump_has_redirects_resolved_and_only_articles(build):
    Path("pages-articles.xml.bz2").write_bytes(bz2.compress(DUMP.encode()))
    build("pages-articles.xml.bz2")
    assert [passage.text for passage in asyncio.run(opened().article("Glucophage"))] == ["Metformin is a biguanide."]
    assert len(search("biguanide")) == 1


@pytest.mark.parametrize(
    ("name", "content"),
    [("a.xml.bz2", bz2.compress(DUMP.encode())[:-30]), ("a.xml", DUMP.encode()[:-60]), ("a.xml", b"<html></html>")],
    ids=range(3),
)
def test_a_cut_off_dump_is_named(build, name, content):
    Path(name).write_bytes(content)
    assert "cut off, damaged" in build(name, status=2)
    with pytest.raises(SetupError, match="unfinished"):
        opened()


@pytest.mark.parametrize(
    ("wikitext", "text"),
    [
        ("Give {{convert|5|to|10|mg|gr|abbr=on}}.<ref>A {{cite|b}}</ref>", "Give 5 to 10 mg."),
        ("He is {{convert|6|ft|2|in|m}} tall, at {{cvt|37|C|F}}.", "He is 6 ft 2 in tall, at 37 °C."),
        ("Up to {{val|4|u=g}}, or {{nowrap|75&nbsp;mg}}{{citation needed}}.", "Up to 4 g, or 75 mg."),
        (
            "{{Infobox drug|image=a.png|half_life=6 hours}}\n== Use ==\n* [[Pain|aches]]",
            "half life: 6 hours\nUse:\naches",
        ),
        ("{|\n! Drug !! Dose\n|-\n| Aspirin || 75 mg\n|}", "Drug; Dose;\nAspirin; 75 mg;"),
    ],
)
def test_wikitext(wikitext, text):
    assert plain_text(wikitext) == text


def test_a_real_dump_leaves_no_markup(data):
    documents = list(read_documents(data / "wikipedia" / "pages-articles-sample.xml.bz2", "dump"))
    texts = [passage.text for document in documents[::4] for passage in document.passages()]
    assert sum(bool(document.redirect) for document in documents) >= 99
    assert len(texts) > 500
    assert [text for text in texts if re.search(r"\[\[|\]\]|\{\{|\}\}|\{\||''|<ref|\bthumb\||==\w", text)] == []


def test_a_build_resumes_without_doubling(cli, server, monkeypatch):
    monkeypatch.setattr(index_build, "DOCUMENTS_PER_BATCH", 2)
    monkeypatch.setattr(index_build, "BATCHES_PER_COMMIT", 2)
    file = write_jsonl("a.jsonl", [{"title": f"T{number}", "text": f"Shared word{number}."} for number in range(12)])
    command = ("index", file, "embedding.model=letters", f"embedding.base_url={server.url}", "embedding.retries=0")
    server.fault = lambda call: len(server.calls) == 4 and (500, "down")
    assert "resumes" in cli(*command, "out=index", status=2)
    cli(*command, "out=index")
    assert len(server.calls) == 4 + 4
    cli(*command, "out=clean")
    assert len(asyncio.run(opened().search("shared", None, 99, 99))) == 12
    assert read_json("index/index.json")["content"] == read_json("clean/index.json")["content"]
    assert Path("index/articles.vectors").read_bytes() == Path("clean/articles.vectors").read_bytes()


def test_a_damaged_newer_or_other_index_is_refused(build):
    build(write_jsonl("a.jsonl", DOCUMENTS))
    assert "other files" in build(write_jsonl("b.jsonl", DOCUMENTS[:1]), status=2)
    store = next(Path("index/passages").glob("*.store"))
    store.write_bytes(store.read_bytes()[:-9])
    with pytest.raises(SetupError, match="is damaged"):
        opened()
    Path("index/index.json").write_text(
        Path("index/index.json").read_text().replace('"format_version": 1', '"format_version": 2')
    )
    with pytest.raises(SetupError, match="newer factbench"):
        opened()


def test_the_inverted_file_probes_enough_cells():
    random = np.random.default_rng(0)
    vectors = (
        random.normal(size=(50, 16))[random.integers(50, size=12_050)] + 0.5 * random.normal(size=(12_050, 16))
    ).astype("f4")
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    cells, cells.nprobe = index_build.inverted_file(vectors[50:], np.arange(12_000))
    exact = np.argsort(-vectors[:50] @ vectors[50:].T)[:, :10]
    assert cells.nprobe < cells.nlist / 4
    assert (
        np.mean([np.isin(*pair).mean() for pair in zip(exact, cells.search(vectors[:50], 10)[1], strict=True)]) >= 0.95
    )
