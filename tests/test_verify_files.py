"""Labels from files, and the sheets that ask for them."""

import csv
import os
import re
from types import SimpleNamespace

import openpyxl
import pytest
from builders import rows
from pools import texts, truth
from standin import sensible, stage_of

import empcurate


def test_missing_labels_go_out_as_a_safe_sheet_and_come_back(verify):
    verify.pool([f"={text}" for text in texts(30)])
    labels = verify.sheet("none.csv", [["id", "label"]])
    for _ in range(3):
        with pytest.raises(empcurate.RunStopped, match="fill in") as stop:
            verify(labels=labels)
        labels = verify.out / re.search(r"to-label-\d+\.csv", str(stop.value))[0]
        with labels.open(encoding="utf-8-sig") as file:
            asked = list(csv.DictReader(file))
        assert all(row["text"].startswith("'=") for row in asked)
        verify.sheet(labels, [["id", "label"], *([r["id"], truth(r["text"][2:])] for r in asked)])
    assert verify(labels=labels)["kept"] == 15


def fill_in(sheet, answer=truth):
    with sheet.open(encoding="utf-8-sig") as file:
        asked = list(csv.DictReader(file))
    with sheet.open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, list(asked[0]))
        writer.writeheader()
        writer.writerows({**row, "label": answer(row.get("text"))} for row in asked)
    return len(asked)


def test_sheets_are_read_where_they_lie_and_an_audits_answers_change_no_row(verify):
    verify.pool(texts(30))
    by_sheet = {"labels": None, "sheets": True, "rounds": 1}
    for number, answer, size in [(1, truth, 10), (2, truth, 10), (3, lambda text: "no", 15)]:
        with pytest.raises(empcurate.RunStopped, match=rf"to-label-{number}\.csv"):
            verify(**by_sheet)
        assert fill_in(verify.out / f"to-label-{number}.csv", answer) == size
    for _ in range(2):
        summary = verify(**by_sheet)
        assert (summary["kept"], summary["audit"]["good"], summary["other_audits"]) == (15, 0, [])


def test_a_sheet_adds_to_the_files_and_serves_another_folder_too(verify):
    lines = texts(12)
    pool = verify.sheet("pool.csv", [["body", "mood"], *([text, "calm"] for text in lines)])
    header, known = ["text", "label"], [[text, truth(text)] for text in lines]
    files = [
        verify.sheet("a.csv", [header, *known[2:6]]),
        verify.sheet("b.csv", [header, *known[6:]]),
    ]
    settings = {"text_column": "body", "batch": 12, "audit": 0}
    with pytest.raises(empcurate.RunStopped, match=r"^2 row"):
        verify(pool, labels=files, **settings)
    fill_in(sheet := verify.out / "to-label-1.csv")
    assert verify(pool, labels=files, **settings)["kept"] == 6
    assert {row["mood"] for row in rows(verify.out, "verified")} == {"calm"}
    elsewhere = {"out": verify.folder / "other", "seed": 1, "labels": [*files, sheet]}
    assert verify(pool, **settings, **elsewhere)["kept"] == 6


@pytest.fixture
def sheet(verify):
    """A first sheet for a pool of 12, all of it. `sheet.again()` runs the command."""
    verify.pool([f"{text} ❤" for text in texts(12)])
    settings = {"labels": None, "sheets": True, "batch": 12, "audit": 0}
    with pytest.raises(empcurate.RunStopped, match="fill in"):
        verify(**settings)
    path = verify.out / "to-label-1.csv"
    return SimpleNamespace(path=path, again=lambda **more: verify(**{**settings, **more}))


def test_the_sheet_saved_last_counts_and_a_spoiled_text_loses_no_label(verify, sheet):
    fill_in(sheet.path)
    sheet.path.write_bytes(sheet.path.read_text("utf-8").encode("cp1252", errors="replace"))
    os.utime(sheet.path, (1, 1))
    assert sheet.again()["kept"] == 6
    book = openpyxl.Workbook()
    for line in csv.reader(sheet.path.read_text().replace(",no,", ",yes,", 1).splitlines()):
        book.active.append(line)
    book.save(sheet.path.with_suffix(".xlsx"))
    assert [sheet.again()["kept"] for _ in range(2)] == [7, 7]
    assert verify.stored("SELECT count(*), sum(withdrawn) FROM labels") == [(13, 1)]


def test_a_filled_sheet_outlives_a_change_of_pool(verify, sheet):
    fill_in(sheet.path)
    verify.pool([f"{text} ❤" for text in texts(13)])
    with pytest.raises(empcurate.RunStopped, match=r"^1 row"):
        sheet.again(batch=13)


def test_an_audit_sheet_without_its_item_column_still_corrects_no_round(verify, sheet):
    fill_in(sheet.path)
    with pytest.raises(empcurate.RunStopped, match="to-label-2"):
        sheet.again(audit=6)
    said = ([f"{text} ❤", "no"] for text in texts(12)[::2])
    verify.sheet(verify.out / "to-label-2.csv", [["text", "label"], *said])
    summary = sheet.again(audit=6)
    assert (summary["kept"], summary["audit"]["good"], summary["other_audits"]) == (6, 0, [])


def test_a_file_that_gets_company_is_not_counted_twice(verify, caplog):
    verify.pool(["w1", "w2"])
    first, second = (
        verify.sheet(f"{name}.csv", [["text", "label"], ["w1", "yes"], ["w2", said]])
        for name, said in (("a", "no"), ("b", "yes"))
    )
    assert verify(labels=first)["kept"] == verify(labels=[first, second])["kept"] == 1
    assert "1 row(s) of earlier rounds now have a tie" in caplog.text
    in_force = "SELECT count(*) FROM labels JOIN items ON items.id = item WHERE NOT withdrawn"
    assert verify.stored(f"{in_force} AND batch = 1") == [(4,)]


def test_a_sheet_of_pairs_serves_only_the_replies_that_it_showed(care, server):
    by_sheet = {"task": "pairs", "sheets": True}
    with pytest.raises(empcurate.RunStopped, match="fill in"):
        empcurate.verify(care(12), **by_sheet)
    size = fill_in(path := care.out / "to-label-pairs-1.csv", lambda _: "a")
    assert empcurate.verify(care(12, out=care.folder / "same"), labels=path, **by_sheet).summary
    server.script = lambda body: (
        {**sensible(body), "response": "Other."} if stage_of(body) == "loser" else None
    )
    with pytest.raises(empcurate.RunStopped, match=rf"^{size} row"):
        empcurate.verify(care(12, out=care.folder / "other"), labels=path, **by_sheet)


def test_agreement_is_between_named_annotators_or_files_only(verify):
    verify.pool(["w1", "w2"])
    header, votes = ["text", "label"], [["w1", "yes"], ["w2", "no"]]
    assert verify(labels=verify.sheet("twice.csv", [header, *votes * 2]))["kappa"] is None
    (verify.folder / "each").mkdir()
    for name in "ab":
        verify.sheet(f"each/{name}.csv", [header, *votes])
    assert verify(labels=verify.folder / "each", out=verify.folder / "other")["kappa"] == 1


def test_annotators_vote_and_a_tie_asks_for_one_more(verify):
    verify.pool(["w1", "w2"])
    votes = [
        ["text", "label", "annotator"],
        ["w1", "Yes", "A"],
        ["w1", "no", "B"],
        ["w2", "0", "A"],
    ]
    with pytest.raises(empcurate.RunStopped, match=r"^1 row"):
        verify(labels=verify.sheet("votes.csv", votes))
    assert verify(labels=verify.sheet("votes.csv", [*votes, ["w1", "1", "C"]]))["kept"] == 1
    with pytest.raises(empcurate.InputError, match="line 2: 'maybe' is not a label"):
        verify(labels=verify.sheet("votes.csv", [votes[0], ["w1", "maybe", "A"]]))


def test_a_pool_that_holds_its_own_labels_gives_away_no_name(verify):
    lines = [["text", "label", "annotator"], ["w1", "yes", "A"], ["w2", "no", "A"]]
    verify(path := verify.sheet("both.csv", lines), labels=path)
    assert ["annotator" in row for row in rows(verify.out, "verified")] == [False]


def test_a_files_own_ids_are_kept_and_matched(verify):
    pool = verify.sheet("pool.csv", [["id", "text"], ["007", "w1"], ["x", "w2"], ["y", "W1."]])
    verify(pool, labels=verify.sheet("ids.csv", [["id", "label"], ["007", "yes"], ["x", "no"]]))
    assert [row["id"] for row in rows(verify.out, "verified")] == ["007"]
    assert [row["reason"] for row in rows(verify.out, "rejects")] == ["duplicate", "labelled_bad"]


def test_an_id_that_a_spreadsheet_would_round_goes_out_as_text_and_comes_back(verify):
    ids = ["12345678901234567890", "1234567890123456e123"]
    pool = verify.sheet("pool.csv", [["id", "text"], [ids[0], "w1"], [ids[1], "w1 w2"]])
    with pytest.raises(empcurate.RunStopped, match="fill in"):
        verify(pool, labels=verify.sheet("none.csv", [["id", "label"]]))
    with (verify.out / "to-label-1.csv").open(encoding="utf-8-sig") as file:
        asked = sorted(row["id"] for row in csv.DictReader(file))
    assert asked == [f"'{row_id}" for row_id in ids]
    labels = verify.sheet("ids.csv", [["id", "label"], *([row_id, "yes"] for row_id in asked)])
    assert verify(pool, labels=labels)["kept"] == 2


def test_a_renamed_file_is_no_second_verifier(verify):
    verify()
    assert (
        verify(labels=(verify.folder / "labels.csv").rename(verify.folder / "new.csv"))["kappa"]
        is None
    )
