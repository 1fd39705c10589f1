"""`clean` on synthetic statements, a tenth of them near-duplicates: python cleaning.py ROWS ..."""

import random
import sys
import tempfile
from pathlib import Path

from measure import empcurate, machine, table

import empcurate as package
from empcurate.curate.diversity import words


def run(rows):
    vocabulary = sorted(
        {*words((Path(package.__file__).parent / "samples/articles.jsonl").read_text())}
    )
    draw = random.Random(0)
    with tempfile.TemporaryDirectory() as name:
        with Path(name, "texts.txt").open("w") as file:
            for number in range(rows):
                if number % 10 < 9:
                    text = " ".join(draw.choices(vocabulary, k=10))
                print(text + " too" * (number % 10 == 9), file=file)
        result = empcurate("clean", Path(name, "texts.txt"), "--out", Path(name, "out"))
        return rows, result.summary["tables"]["rejects"], result.seconds, result.peak_mb


if __name__ == "__main__":
    machine()
    table(
        ["statements", "removed", "seconds", "peak MB"], (run(int(float(n))) for n in sys.argv[1:])
    )
