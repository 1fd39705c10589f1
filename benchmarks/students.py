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
DISTILL = {"limit": 720, "holdout": 0.46, "eval_only": True, "gate": 0.15, "noise": 0.4}
SFT = ["learning_rate=2e-4", "gradient_accumulation_steps=2"]
DPO = ["gradient_accumulation_steps=2"]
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


def distil(folder, files, **changes):
    folder.mkdir(parents=True, exist_ok=True)
    dialogues = folder / "openings.jsonl"
    dialogues.write_text("".join(json.dumps(each) + "\n" for each in openings(files)))
    places = {"knowledge": ARTICLES, "out": folder / "data"}
    return empcurate.distill(dialogues, concurrency=320, **places, **DISTILL | changes)


def students(folder):
    yield "untrained", f"local:{STUDENT}"
    model = STUDENT
    for method, changes in (("sft", SFT), ("dpo", DPO)):
        trained = empcurate.train(
            folder / "data", method=method, model=model, out=folder / method, set=changes
        )
        print(json.dumps(trained.summary), file=sys.stderr)
        model = str(trained.folder)
        yield method.upper(), model


def crs_on_support(result):
    """Everyday articles are never of use, which a student can learn without reading the seeker."""
    lines = (ARTICLES / "support.jsonl").read_text(encoding="utf-8").splitlines()
    titles = {json.loads(line)["title"] for line in lines}
    asked = result.to_arrow("eval").to_pylist()
    ids = {row["id"] for row in asked if row["noise_document"].partition("\n")[0] in titles}
    answers = result.to_pandas("answers").query("document_source == 'noise' and id in @ids")
    steps = json.loads((result.folder / "manifest.json").read_text(encoding="utf-8"))["steps"]
    own = [k for k, v in steps.items() if v["counts"].get("student") == result.summary["student"]]
    ignored = answers[answers.step.isin(own)].decision == "IGNORE"
    found = binomtest(int(ignored.sum()), len(ids)).proportion_ci(method="wilson")
    return cell(100 * ignored.sum() / len(ids), (100 * found.low, 100 * found.high), len(ids))


def cell(value, interval, size):
    return f"{value:.0f} ({interval[0]:.0f}–{interval[1]:.0f}), n={size}"


def measured(folder, name, student):
    result = empcurate.evaluate(folder / "data", student=student, max_tokens=160, concurrency=128)
    said = result.summary
    cells = (cell(said[key], said["intervals"][key], said["sizes"][key]) for key in MEASURES)
    return name, *cells, crs_on_support(result), said["perplexity"]


if __name__ == "__main__":
    machine()
    folder = Path(sys.argv[1])
    print(json.dumps(distil(folder, sys.argv[2:]).summary))
    header = ["student", *MEASURES, "crs, support articles", "perplexity"]
    table(header, (measured(folder, *each) for each in students(folder)))
