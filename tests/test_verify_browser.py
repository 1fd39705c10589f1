"""Three verifiers in real Chromium."""

from builders import rows, wait_until
from labelling import Session, join
from playwright.sync_api import expect

MARKUP = '<img src=x onerror="document.title=1">'
TEXTS = [f"w{1 + n % 2} w{n + 3} {MARKUP}" for n in range(30)]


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
        one.get_by_role("button", name="Look again").click()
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
