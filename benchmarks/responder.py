"""Do cause words, and E-T5, make EMPATH's responder better?

python benchmarks/responder.py FOLDER EMPATHETIC_DIALOGUES STATEMENTS

STATEMENTS is a dataset folder that `verify` has labelled. Every stage resumes.
"""

import json
import sys
from pathlib import Path

from measure import fastest_precision, machine, table

import empcurate
from empcurate.inference.settings import DEFAULT_EMBEDDING_MODEL

T5 = "google-t5/t5-small"
EXAMPLES, TESTED = 1300, 150
MEASURES = "perplexity", "rouge_l", "similarity", "distinct_2"


def train(dataset, out, method, model, *settings):
    usual = "save_strategy=no", *fastest_precision()
    result = empcurate.train(dataset, method=method, model=model, out=out, set=[*usual, *settings])
    print(json.dumps(result.summary), file=sys.stderr, flush=True)
    return result.folder


def students(folder, dialogues, statements):
    emotions = train(
        dialogues, folder / "emotions", "emotion", DEFAULT_EMBEDDING_MODEL, "learning_rate=1e-4"
    )
    how = {"emotion_model": emotions, "scope": "turn", "holdout": 0.15, "limit": EXAMPLES}
    causes = empcurate.explain(dialogues, out=folder / "causes", **how).folder
    e_t5 = train(statements, folder / "e-t5", "t5", T5, "max_steps=40", "max_length=64")
    for name, base, guided in (
        ("e-t5-causes", e_t5, True),
        ("e-t5-alone", e_t5, False),
        ("t5-causes", T5, True),
    ):
        own = f"causes={guided}", "num_train_epochs=1", "max_length=64", "learning_rate=1e-3"
        student = train(causes, folder / name, "empath", base, *own)
        said = empcurate.evaluate(causes, student=student, limit=TESTED, max_tokens=32).summary
        ends = (said["intervals"][key] for key in MEASURES)
        yield (
            name,
            *(f"{said[k]:.3g} ({a:.3g}–{b:.3g})" for k, (a, b) in zip(MEASURES, ends, strict=True)),
        )
    loop = {"verified": statements, "sample": 48, "max_rounds": 6, "max_tokens": 32}
    print(json.dumps(empcurate.respond(causes, student=folder / "e-t5-causes", **loop).summary))


if __name__ == "__main__":
    machine()
    table(["student", *MEASURES], students(Path(sys.argv[1]), *sys.argv[2:]))
