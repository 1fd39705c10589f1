"""Three verifiers in real Chromium."""

import os
import shutil
from pathlib import Path

import pytest
from builders import rows, wait_until
from labelling import Session
from playwright.sync_api import expect, sync_playwright

MARKUP = '<img src=x onerror="document.title=1">'
TEXTS = [f"w{1 + n % 2} w{n + 3} {MARKUP}" for n in range(30)]
QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync"]


@pytest.fixture
def browser():
    with sync_playwright() as playwright:
        names = "chromium", "chromium-browser", "google-chrome", playwright.chromium.executable_path
        path = next(filter(None, map(shutil.which, names)), None)
        if not path and not os.environ.get("CI"):
            pytest.skip("no Chromium on PATH; install it, or run `playwright install chromium`")
        yield playwright.chromium.launch(executable_path=path and Path(path), args=QUIET)


def join(browser, link, name, **context):
    page = browser.new_context(**context).new_page()
    page.goto(link)
    expect(page.get_by_text("feels with the other person").first).to_be_visible()
    page.get_by_label("Your name").fill(name)
    page.keyboard.press("Enter")
    expect(page.locator(".statement")).to_be_visible()
    return page


def label(page, count):
    for _ in range(count):
        expect(page.locator(".statement")).to_be_visible(timeout=120_000)
        page.keyboard.press(
            "y" if page.locator(".statement").inner_text().startswith("w1 ") else "n"
        )


def test_a_first_batch_a_round_and_an_audit(browser, tmp_path, embedder):
    with Session(tmp_path, embedder, TEXTS, "--rounds", 1, "--batch", 8, "--audit", 5) as session:
        one, two = (join(browser, session.link, name) for name in ("one", "two"))
        phone = join(browser, session.link, "three", viewport={"width": 360, "height": 640})
        assert phone.evaluate("document.documentElement.scrollWidth") <= 360
        first = one.locator(".statement").inner_text()
        assert MARKUP in first
        assert one.locator("img").count() == 0

        one.keyboard.press("n")
        one.keyboard.press("u")
        expect(one.locator(".statement")).to_have_text(first)
        one.keyboard.press("c")
        one.keyboard.type("unsure, yes?\n")
        label(one, 1)
        one.keyboard.press("s")
        label(one, 6)
        one.get_by_text("Look again").click()
        label(one, 1)
        expect(one.get_by_text("Waiting for the others")).to_be_visible()

        two.context.set_offline(True)
        label(two, 4)
        expect(two.get_by_text("Cannot reach the server")).to_be_visible()
        two.context.set_offline(False)
        two.reload()
        label(two, 4)
        wait_until(lambda: len(session.labels()) == 16)
        assert [note for *_, note in session.labels() if note] == ["unsure, yes?"]

        label(phone, 8)
        overview = browser.new_page()
        overview.goto(f"{session.owner}overview")
        expect(overview.get_by_text("unsure, yes?")).to_be_visible()
        for size in (8, 5):
            for page in (one, two, phone):
                label(page, size)
        expect(one.get_by_text("All done")).to_be_visible(timeout=60_000)
        summary = session.summary()
    assert (summary["labels"], summary["kappa"], summary["audit"]["good"]) == (16, 1, 5)
    assert [row["text"] for row in rows(session.out, "verified")] == TEXTS[::2]
