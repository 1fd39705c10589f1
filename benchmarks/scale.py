"""Duplicate removal, sharding, the card and `inspect` on synthetic rows.

python benchmarks/scale.py ROWS [ROWS ...]

The real command runs with a stand-in paraphraser, a fifth of whose variants are duplicates, and
without the filters that need a model.
"""

import json
import random
import sys
import tempfile
from pathlib import Path

from measure import empcurate, machine, measure, table

VARIANTS = 100
WORDS = [
    "feel",
    "know",
    "heart",
    "with",
    "you",
    "this",
    "heavy",
    "alone",
    "here",
    "pain",
    "understand",
    "carry",
    "stay",
    "close",
    "real",
]


def child(work):
    import empcurate as package
    from empcurate.empath import paraphrase
    from empcurate.inference.paraphraser import Paraphraser

    draw = random.Random(0)
    phrases = [" ".join(draw.choices(WORDS, k=12)) for _ in range(VARIANTS * 100)]

    def variants(self, texts, count):
        starts = ((text, hash(text) % 9000) for text in texts)
        return [[f"{t} {phrases[s + n % 80]}." for n in range(count)] for t, s in starts]

    build = paraphrase.Cascade.__init__

    def unfiltered(self, settings):
        build(self, settings)
        self._meaning = []

    Paraphraser.paraphrase, Paraphraser.batch = variants, lambda *_: 1000
    paraphrase.Cascade.__init__ = unfiltered
    models = {"model": work, "embedding_model": work, "toxicity": "off", "preset": "small"}
    result = package.paraphrase(f"{work}/../seeds.txt", out=f"{work}/../out", levels=1, **models)
    print(json.dumps(result.summary))


def run(rows):
    with tempfile.TemporaryDirectory() as name:
        model = Path(name, "model")
        model.mkdir()
        (model / "config.json").write_text('{"is_encoder_decoder": true, "model_type": "bart"}')
        seeds = (f"I hear what you said about number {n}, and" for n in range(rows // VARIANTS))
        Path(name, "seeds.txt").write_text("\n".join(seeds))
        made = measure(sys.executable, __file__, "--child", model)
        looked = empcurate("inspect", Path(name, "out"))
        kept = made.summary["levels"][1]["kept"]
        peak = max(made.peak_mb, looked.peak_mb)
        return rows, kept, made.seconds, made.seconds / rows * 1e6, looked.seconds, peak


if __name__ == "__main__":
    if sys.argv[1] == "--child":
        child(sys.argv[2])
    else:
        machine()
        header = ["candidates", "kept", "seconds", "s a million", "inspect, s", "peak MB"]
        table(header, (run(int(float(rows))) for rows in sys.argv[1:]))
