"""The report, in a real browser."""

import base64
import gzip
import re
import shutil
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.conftest import answers

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")
HOSTILE = "<img src=x onerror=alert(1)></script><script>alert(2)</script> {{ 7*7 }}"
FLAGS = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]


@pytest.fixture
def open_report():
    if not CHROMIUM:
        pytest.skip("needs Chromium")
    with sync_playwright() as playwright:
        page, troubles = playwright.chromium.launch(executable_path=CHROMIUM, args=FLAGS).new_page(), []
        page.on("console", lambda message: troubles.append(message.text))
        page.on("pageerror", lambda error: troubles.append(error))
        page.on("dialog", lambda dialog: troubles.append(dialog.message))
        page.on(
            "request",
            lambda request: request.url.startswith(("file:", "blob:", "data:")) or troubles.append(request.url),
        )

        def show(path):
            page.goto(Path(path).resolve().as_uri())
            page.wait_for_selector("body[data-ready]")
            return page

        yield show
        assert troubles == []


@pytest.fixture
def run(verified, wikipedia):
    special = {
        "id": "s",
        "question": HOSTILE,
        "source": f"The dose is 5 mg. {HOSTILE}",
        "output": "🙂 Metformin is a biguanide. The dose is 50 mg.",
    }
    rows = [
        *answers(60, model="good"),
        *answers(58, 2, model=HOSTILE),
        {**special, "model": "good"},
        {**special, "model": HOSTILE, "output": HOSTILE},
    ]
    return verified(rows, *wikipedia.arguments)


def test_from_the_leaderboard_to_the_evidence_by_keyboard(cli, run, open_report):
    cli("report", run)
    page = open_report(run / "report.html")
    expect(page.locator(".notice")).to_contain_text("holds input text")
    page.locator("#board").get_by_role("link", name="good").press("Enter")
    expect(page.locator("#count")).to_have_text("61 of 122")
    page.get_by_role("button", name="Show more").press("Enter")
    expect(page.locator("#list > li")).to_have_count(61)
    page.get_by_label("With a fact that is").select_option("contradicted")
    expect(page.locator("#list > li")).to_have_count(1)
    page.locator("#list a").press("Enter")
    expect(page.locator("mark.contradicted")).to_have_text("The dose is 50 mg.")
    expect(page.locator(".fact[open]")).to_contain_text('The evidence has "5 mg"')
    page.get_by_role("button", name="Fact 1: supported").press("Enter")
    expect(page.locator(".fact[open] footer", has_text="CC BY-SA 4.0").get_by_role("link").first).to_have_attribute(
        "href", re.compile("/wiki/Metformin$")
    )
    page.go_back()
    expect(page.get_by_label("With a fact that is")).to_have_value("contradicted")


def test_filters_comparison_and_hostile_markup(cli, run, open_report):
    cli("report", run)
    page = open_report(run / "report.html")
    expect(page.locator("#board")).to_contain_text(HOSTILE)
    page.get_by_role("link", name="Responses").click()
    page.get_by_label("Text").fill("ASTHMA")
    expect(page.locator("#count")).to_have_text("2 of 122")
    page.get_by_label("Judges disagree").check()
    expect(page.locator("#count")).to_have_text("0 of 122")
    page.get_by_role("link", name="Compare").click()
    expect(page.locator("#pairs > li").first).to_contain_text("asthma")
    page.locator("#pairs > li", has=page.locator("strong", has_text="onerror")).get_by_role("link").last.click()
    expect(page.locator(".output")).to_contain_text(HOSTILE)
    assert page.locator("img").count() == 0
    page.set_viewport_size({"width": 360, "height": 700})
    assert page.evaluate("document.documentElement.scrollWidth") <= 360


def test_top_holds_only_the_worst_facts(cli, run, open_report):
    cli("report", run, "top=1")
    blocks = re.findall(r'text/plain" id="[\w-]+">([^<]*)', (run / "report.html").read_text())
    held = b"".join(gzip.decompress(base64.b64decode(block)) for block in blocks).decode()
    assert ("50 mg" in held, "biguanide" in held, "Agent" in held) == (True, False, False)
    page = open_report(run / "report.html")
    page.get_by_role("link", name="Worst facts").click()
    expect(page.locator("#list > li")).to_have_count(1)
