"""Rounds and the audit, with labels from a file or a judge."""

import csv
import os
import random
import re
import sqlite3
from collections import Counter
from types import SimpleNamespace

import numpy as np
import openpyxl
import pytest
from builders import cli, manifest, rows
from standin import completion, sensible, stage_of, text_of

import empcurate
from empcurate.verify.agreement import fleiss_kappa, lower_bound
from empcurate.verify.labels import Item, Label
from empcurate.verify.learner import spread


def texts(count):
    """A text is good if it has w1."""
    draw = random.Random(0)
    return [
        f"w{1 + n % 2} w{draw.randrange(3, 20)} w{draw.randrange(3, 20)} {n}" for n in range(count)
    ]


def truth(text):
    return "yes" if "w1" in text.split() else "no"


class Verify:
    def __init__(self, folder, embedder):
        self.folder, self.out, self.embedder = folder, folder / "out", embedder
        self.pool(texts(200))

    def pool(self, lines, label=truth):
        (self.folder / "pool.txt").write_text("\n".join(lines), encoding="utf-8")
        self.sheet("labels.csv", [["Text", "Label"], *([text, label(text)] for text in lines)])

    def sheet(self, name, lines):
        with (self.folder / name).open("w", newline="", encoding="utf-8") as file:
            csv.writer(file, delimiter=";").writerows(lines)
        return self.folder / name

    def __call__(self, dataset=None, **settings):
        usual = {
            "out": self.out,
            "labels": self.folder / "labels.csv",
            "embedding_model": self.embedder,
        }
        usual |= {"rounds": 2, "batch": 10, "audit": 20}
        return empcurate.verify(
            dataset or self.folder / "pool.txt", **{**usual, **settings}
        ).summary

    def stored(self, query="SELECT count(*) FROM labels"):
        with sqlite3.connect(self.out / "labels.sqlite") as db:
            return db.execute(query).fetchall()


@pytest.fixture
def verify(tmp_path, embedder):
    return Verify(tmp_path, embedder)


@pytest.mark.parametrize("strategy", ["margin", "entropy", "committee", "ranked", "random"])
def test_the_rounds_learn_and_the_audit_bounds_what_is_kept(verify, strategy):
    summary = verify(sampling=strategy)
    kept = rows(verify.out, "verified")
    assert [row["text"] for row in kept] == texts(200)[::2]
    assert len(rows(verify.out, "rejects")) == 100
    assert (summary["labels"], summary["kept"], verify.stored()) == (30, 100, [(50,)])
    assert {row["label_source"] for row in kept} == {"file", "classifier"}
    assert summary["audit"]["lower_bound"] == pytest.approx(0.05 ** (1 / 20))
    assert "**86.0%**" in (verify.out / "README.md").read_text(encoding="utf-8")


def test_it_stops_once_the_model_has_settled_and_a_rerun_asks_nothing(verify):
    first = verify(rounds=18)
    assert (first["stopped"], first["rounds"] < 8) == ("settled", True)
    before = verify.stored()
    assert verify(rounds=18, seed=5) == first
    assert verify.stored() == before


def test_a_label_overrides_the_classifier_and_a_corrected_one_counts(verify):
    verify(rounds=0, first_batch=60)
    victim = next(r["text"] for r in rows(verify.out, "verified") if r["label_source"] == "file")
    verify.pool(texts(200), lambda text: "no" if text == victim else truth(text))
    verify(rounds=0, threshold=0)
    [reject] = [r for r in rows(verify.out, "rejects") if victim in r["detail"]]
    assert reject["reason"] == "labelled_bad"
    assert verify.stored("SELECT label FROM labels WHERE withdrawn") == [("yes",)]


def test_the_audit_changes_no_row_and_every_audit_stays_on_record(verify):
    verify(audit=0)
    before = rows(verify.out, "verified")
    unlabelled = {row["text"] for row in before if row["label_source"] == "classifier"}
    verify.pool(texts(200), lambda text: "no" if text in unlabelled else truth(text))
    first = verify()["audit"]
    assert first["good"] < 10
    assert verify(seed=9)["audit"] == first
    assert rows(verify.out, "verified") == before
    changed = verify(threshold=0, audit=0)
    assert (changed["audit"], changed["other_audits"][0]["good"]) == (None, first["good"])
    assert f"leaves out: {first['good']} of 20" in (verify.out / "README.md").read_text(
        encoding="utf-8"
    )


def test_the_bound_is_void_once_the_table_changes_and_verified_seeds_are_used(verify):
    grow = {"levels": 0, "toxicity": "off"}
    empcurate.paraphrase(verify.folder / "pool.txt", out=verify.out, holdout=0.3, **grow)
    verify(verify.out, out=None)
    assert rows(verify.out, "verified", "test")[0]["level"] == 0
    grown = empcurate.paraphrase(verify.out, out=verify.folder / "grown", **grow)
    assert grown.summary["levels"][0]["kept"] == 100
    empcurate.paraphrase(verify.folder / "pool.txt", out=verify.out, limit=50, **grow)
    assert manifest(verify.out)["steps"]["verify"]["counts"]["audit"]["void"]
    assert "95% confidence" not in (verify.out / "README.md").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("count", "label", "settings", "kept"),
    [
        (3, truth, {}, 2),
        (60, lambda text: "YES", {}, 60),
        (60, lambda text: "0", {}, 0),
        (60, truth, {"rounds": 0, "first_batch": 0}, 60),
        (60, truth, {"first_batch": 0}, 30),
    ],
)
def test_tiny_pools_one_class_and_no_labels(verify, count, label, settings, kept):
    verify.pool(texts(count), label)
    assert verify(**settings)["kept"] == kept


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


def test_a_judge_is_recorded_as_a_model_and_its_failures_count_as_bad(verify, server):
    server.script = lambda b: (
        completion("?") if "w3 " in text_of(b) else {"label": truth(text_of(b))}
    )
    assert verify(labels=None, judge=server.model, dry_run=True)["rows_to_label"] == 50
    summary = verify(labels=None, judge=server.model, audit=100)
    assert summary["audit"]["good"] == sum("w3 " not in text for text in texts(200)[::2])
    assert {row["label_source"] for row in rows(verify.out, "verified")} == {"model", "classifier"}
    card = (verify.out / "README.md").read_text(encoding="utf-8")
    assert ("model-labelled" in card, "from people" in card) == (True, False)


def test_pairs_are_shown_blind_and_in_random_order(care, server):
    care(60)
    server.requests.clear()
    server.script = lambda body: {"label": "a" if "a: Kind" in text_of(body) else "b"}
    result = cli("verify", care.out, "--task", "pairs", "--judge", server.model, "--audit", 20)
    assert "20 of 20 good" in result.stdout
    shown = list(map(text_of, server.requests))
    assert 3 < sum("a: Kind" in text for text in shown) < 17
    assert not any("Decision" in text or "Weighed" in text for text in shown)


def test_the_bound_holds_at_its_stated_rate():
    generator = np.random.default_rng(0)
    for share, size in [(0.5, 30), (0.9, 200), (0.97, 200)]:
        bounds = np.array([lower_bound(good, size) for good in range(size + 1)])
        held = (bounds[generator.binomial(size, share, 20_000)] <= share).mean()
        assert 0.947 <= held < 0.99


def test_fleiss_kappa_against_a_value_worked_by_hand():
    # Agreement per item is 1, 1, 1/3, 1/3, so 2/3; chance is 1/2; κ = (2/3 - 1/2) / (1/2).
    votes = ["yyy", "nnn", "yyn", "ynn"]
    items = [
        Item(0, "", {}, None, None, [Label(str(n), "person", v) for n, v in enumerate(i)])
        for i in votes
    ]
    assert fleiss_kappa(items) == pytest.approx(1 / 3, abs=1e-4)
    assert fleiss_kappa(items[:1]) is None


def test_a_batch_is_spread_over_roots():
    roots = ["a"] * 50 + ["b"] * 5 + ["c"]
    assert Counter(roots[n] for n in spread(range(56), roots, 7)) == {"a": 3, "b": 3, "c": 1}


def test_another_judge_is_asked_afresh_and_a_useless_one_spoils_nothing(verify, server):
    answers = {"junk": completion("?"), "kind": {"label": "yes"}, "harsh": {"label": "no"}}
    server.script = lambda body: (
        completion("?") if body["model"] == "junk" else answers[body["model"]]
    )
    with pytest.raises(empcurate.RunStopped, match="no usable label"):
        verify(labels=None, judge=f"junk@{server.url}")
    for name, kept in [("kind", 200), ("harsh", 0), ("kind", 200)]:
        summary = verify(labels=None, judge=f"{name}@{server.url}")
        assert (summary["kept"], summary["labels"]) == (kept, 30)
    assert summary["calls"] == 0
    assert verify(labels=None, judge=f"kind@{server.url}", dry_run=True)["rows_to_label"] == 0


def test_a_new_pool_gets_its_own_rounds_even_with_the_same_ids(verify):
    for name, lines in {"a.csv": texts(60), "b.csv": texts(120)[:59:-1]}.items():
        path = verify.sheet(
            name, [["id", "text", "label"], *([n, t, truth(t)] for n, t in enumerate(lines))]
        )
        summary = verify(path, labels=path)
    assert (summary["labels"], summary["kept"], summary["kappa"]) == (60, 30, None)


def test_a_renamed_file_is_no_second_verifier(verify):
    verify()
    assert (
        verify(labels=(verify.folder / "labels.csv").rename(verify.folder / "new.csv"))["kappa"]
        is None
    )


def test_a_users_own_columns_come_through_whatever_their_names(verify):
    names = ["source", "split", "place", "key", "good", "probability", "source_probability"]
    sheet = verify.sheet("own.csv", [["text", *names], *([t, *[f"of {t}"] * 7] for t in texts(60))])
    options = {"max_jaccard": 0, "max_cosine": 0}
    copy = empcurate.clean(sheet, out=verify.folder / "copy", **options).folder
    kept = verify(copy, out=copy)["kept"]
    names[5] = "source_source_probability"
    verified = rows(copy, "verified", "train")
    assert len(verified) == kept > 0
    assert all(row[name] == f"of {row['text']}" for row in verified for name in names)
    assert sum(truth(row["text"]) == "yes" for row in verified) > 0.9 * kept
    assert empcurate.report(copy).summary["files"]
