"""Pools with a known truth, and `verify` on them with labels from a file."""

import csv
import random
import sqlite3

import empcurate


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
