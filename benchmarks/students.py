"""Does a student learn from what the local teacher distils?

python benchmarks/students.py FOLDER ESCONV_FILE [ESCONV_FILE ...]

Every stage resumes, so after an interruption run it again with the same FOLDER.
"""

import json
import sys
from pathlib import Path

from measure import machine, table
from scipy.stats import binomtest

import empcurate
from empcurate.sources.dialogues import read_dialogues
from empcurate.sources.records import Dialogue
from empcurate.sources.settings import DialogueOptions

ARTICLES = Path(__file__).parent / "articles"
STUDENT = "HuggingFaceTB/SmolLM2-135M-Instruct"
WORDS = range(12, 46)
# Which dialogues, and how they are distilled. An open gate makes each test row a noise instance.
PARTS = {
    "train": (slice(415), {"gate": 0.5, "noise": 0.43}),
    "test": (slice(415, 720), {"gate": 0, "holdout": 1, "eval_only": True}),
}
# Ten times the paper's rates and a quarter of its batch, for a small model and few rows.
TRAINING = {
    "sft": {"set": ["learning_rate=2e-4", "gradient_accumulation_steps=2", "num_train_epochs=2"]},
    "dpo": {"set": ["learning_rate=5e-6", "gradient_accumulation_steps=2"], "limit": 64},
}
MAX_TOKENS = 96  # the trace, the decision and the start of the response
MEASURES = ("crs", "use_rate", "unhelpful_ignored", "unparsable")


def openings(files):
    """One exchange of each dialogue: the seeker's first full statement, and the reply to it."""
    for file in files:
        for dialogue in read_dialogues(file, DialogueOptions()):
            examples = list(dialogue.examples())[:3] if isinstance(dialogue, Dialogue) else []
            found = (each for each in examples if len(each.history[-1].text.split()) in WORDS)
            if example := next(found, None):
                said = {"user": example.history[-1].text, "assistant": example.reply.text}
                yield {"messages": [{"role": role, "content": said[role]} for role in said]}


def distil(folder, files):
    folder.mkdir(parents=True, exist_ok=True)
    lines = [json.dumps(each) + "\n" for each in openings(files)]
    for name, (part, own) in PARTS.items():
        dialogues = folder / f"{name}.jsonl"
        dialogues.write_text("".join(lines[part]))
        places = {"knowledge": ARTICLES, "out": folder / name, "cache": folder / "cache"}
        result = empcurate.distill(dialogues, concurrency=512, **places, **own)
        print(json.dumps(result.summary), flush=True)


def students(folder):
    model = STUDENT
    for method, own in TRAINING.items():
        places = {"model": model, "out": folder / method}
        result = empcurate.train(folder / "train", method=method, **places, **own)
        print(json.dumps(result.summary), file=sys.stderr)
        model = str(result.folder)
        yield method.upper(), model
    yield "untrained", f"local:{STUDENT}"


def cell(value, interval, size):
    return f"{value:.0f} ({interval[0]:.0f}–{interval[1]:.0f}), n={size}"


def crs_on_support(result):
    """Everyday articles are never of use, which a student can learn without reading the seeker."""
    lines = (ARTICLES / "support.jsonl").read_text(encoding="utf-8").splitlines()
    titles = {json.loads(line)["title"] for line in lines}
    asked = result.to_pandas("eval")
    ids = asked.id[asked.noise_document.str.partition("\n")[0].isin(titles)]
    steps = json.loads((result.folder / "manifest.json").read_text(encoding="utf-8"))["steps"]
    own = [k for k, v in steps.items() if v["counts"].get("student") == result.summary["student"]]
    rows = result.to_pandas("answers")
    rows = rows[rows.step.isin(own) & rows.id.isin(ids) & (rows.document_source == "noise")]
    found = binomtest(int((rows.decision == "IGNORE").sum()), len(rows))
    interval = [100 * end for end in found.proportion_ci()]
    return cell(100 * found.statistic, interval, len(rows))


def measured(folder, name, student):
    calls = {"max_tokens": MAX_TOKENS, "concurrency": 1024, "perplexity": False}
    result = empcurate.evaluate(folder / "test", student=student, **calls)
    said = result.summary
    cells = (cell(said[key], said["intervals"][key], said["sizes"][key]) for key in MEASURES)
    return name, *cells, crs_on_support(result)


if __name__ == "__main__":
    machine()
    folder = Path(sys.argv[1])
    distil(folder, sys.argv[2:])
    header = ["student", *MEASURES, "crs on support articles"]
    table(header, (measured(folder, *each) for each in students(folder)))
