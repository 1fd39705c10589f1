"""`clean` on synthetic statements, a tenth of them near-duplicates.

python benchmarks/cleaning.py ROWS [ROWS ...]

Embedding itself is left out: the encoder has MiniLM's width and vocabulary, but one thin layer.
"""

import random
import sys
import tempfile
from pathlib import Path

import transformers
from measure import empcurate, machine, table

import empcurate as package
from empcurate.inference.settings import DEFAULT_EMBEDDING_MODEL
from empcurate.sources.sentences import words


def encoder(folder):
    sizes = {"num_hidden_layers": 1, "intermediate_size": 16}
    model = transformers.AutoModel.from_pretrained(
        DEFAULT_EMBEDDING_MODEL, ignore_mismatched_sizes=True, **sizes
    )
    model.save_pretrained(folder)
    transformers.AutoTokenizer.from_pretrained(DEFAULT_EMBEDDING_MODEL).save_pretrained(folder)
    return folder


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
        result = empcurate(
            "clean",
            Path(name, "texts.txt"),
            "--out",
            Path(name, "out"),
            "--embedding-model",
            encoder(Path(name, "encoder")),
        )
        return rows, result.summary["tables"]["rejects"], result.seconds, result.peak_mb


if __name__ == "__main__":
    machine()
    table(
        ["statements", "removed", "seconds", "peak MB"], (run(int(float(n))) for n in sys.argv[1:])
    )
