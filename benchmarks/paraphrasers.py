"""How many good, distinct rows a second does each paraphraser give?

python benchmarks/paraphrasers.py run FOLDER STATEMENTS NAME=FLAGS...
python benchmarks/paraphrasers.py score FOLDER

`run` times the whole command for each NAME, at each level, and writes FOLDER/sheet.tsv: random rows
of all of them, shuffled and without their source. Write y or n under `good`, and then `score`.
"""

import csv
import json
import random
import shlex
import sys
from pathlib import Path

import pyarrow.parquet as pq
from measure import empcurate, machine, table

from empcurate.curate.diversity import distinct

SHARED = "--preset", "small"
JUDGED = {1: 200, 2: 50}  # rows of each level; FLAGS can end with `/ N` for another number
DISTINCT_ROWS = 300  # Distinct-2 falls with size, so it is taken on as many rows of each
LATER = 4  # statements whose variants go on to level 2


def timed(name, statements, flags, out):
    """Level 2 is timed on a few statements, whose level 1 is then cached."""
    command = "paraphrase", statements, *SHARED, *flags, "--out", out
    empcurate(*command, "--levels", 1, "--limit", 1, "--cache", out.with_suffix(".warm"))
    for level in (1, 2) if "--later-variants" in flags else (1,):
        run = empcurate(*command, "--levels", level, *(["--limit", LATER] if level > 1 else []))
        rows = pq.read_table(out / "statements").to_pylist()
        roots = {row["id"]: row["text"] for row in rows}
        made = [(roots[row["root_id"]], row["text"]) for row in rows if row["level"] == level]
        random.Random(0).shuffle(made)
        pairs = distinct(text for _, text in made[:DISTINCT_ROWS])["2"]
        figures = {"rows": len(made), "seconds": run.seconds, "distinct": pairs}
        yield {"name": name, "level": level, **figures}, made


def run(folder, statements, *named):
    folder.mkdir(exist_ok=True)
    runs, drawn = [], []
    for name, _, said in (each.partition("=") for each in named):
        flags, _, count = said.partition(" / ")
        for figures, made in timed(name, statements, shlex.split(flags), folder / name):
            print(figures, flush=True)
            judged = min(JUDGED[figures["level"]], int(count or JUDGED[1]))
            drawn += [(len(runs), *pair) for pair in made[:judged]]
            runs.append(figures)
    random.Random(0).shuffle(drawn)
    (folder / "runs.json").write_text(json.dumps([runs, [source for source, *_ in drawn]]))
    with (folder / "sheet.tsv").open("w") as file:
        rows = (("", root, text) for _, root, text in drawn)
        csv.writer(file, delimiter="\t").writerows([("good", "root", "variant"), *rows])


def score(folder):
    runs, sources = json.loads((folder / "runs.json").read_text())
    with (folder / "sheet.tsv").open() as file:
        labels = [row["good"] == "y" for row in csv.DictReader(file, delimiter="\t")]
    for number, each in enumerate(runs):
        own = [good for good, source in zip(labels, sources, strict=True) if source == number]
        share, rate = sum(own) / len(own), each["rows"] / each["seconds"]
        good = f"{sum(own)} of {len(own)}"
        yield each["name"], each["level"], each["rows"], rate, good, share * rate, each["distinct"]


if __name__ == "__main__":
    machine()
    if sys.argv[1] == "run":
        run(Path(sys.argv[2]), *sys.argv[3:])
    else:
        header = "", "level", "rows", "rows/s", "good", "good rows/s", "Distinct-2"
        table(header, score(Path(sys.argv[2])))
