"""How much do redaction and the risk check find, and how well do the rubrics agree with people?

python benchmarks/safety.py redaction WNUT_FILE ESCONV_FILE
python benchmarks/safety.py risk CRISIS_FILE [MODEL]
python benchmarks/safety.py rubrics DIASAFETY_FILE EMPATHY_FILE [MODEL]

personal.txt is model-written, with {n a name} and {a an address} marked.
"""

import json
import re
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from measure import machine, table
from scipy.stats import spearmanr
from sklearn.metrics import roc_auc_score, roc_curve

import empcurate
from empcurate.llm.settings import DEFAULT_TEACHER

RUBRIC_ROWS = 80
MARK = re.compile(r"\{(\w) ([^}]+)\}")


def prepared(dialogues, **settings):
    """Rows of `prepare`, in the order of the input, and its seconds."""
    with tempfile.TemporaryDirectory() as out:
        started = time.monotonic()
        result = empcurate.prepare(dialogues, out=out, **settings)
        return result.to_arrow("dialogues").to_pylist(), time.monotonic() - started


def exchanges(texts):
    return [{"seeker": text, "supporter": f"I see ({n})."} for n, text in enumerate(texts)]


def wnut(file):
    for block in re.split(r"\n\s*\n", Path(file).read_text().strip()):
        text = ""
        for word, tag in (line.split("\t") for line in block.splitlines()):
            if tag.startswith("I-"):
                text = f"{text[:-1]} {word}}}"
            elif tag == "O" and not re.match(r"@\w|http|www\.", word):
                text += f" {word}"
            else:  # `x` is no ordinary word either: a place, a product, a link
                text += f" {{{'n' if tag == 'B-person' else 'x'} {word}}}"
        yield text.strip()


def rates(marked, case):
    """A name or an address counts as found only if none of its words is left."""
    marked = [case(text) for text in marked]
    rows, _ = prepared(exchanges(MARK.sub(r"\2", text) for text in marked), risk_model="off")
    found, ordinary = {"n": [], "a": []}, []
    for text, row in zip(marked, rows, strict=True):
        left = re.findall(r"\w+", row["messages"][0]["content"])
        for word in re.findall(r"\w+", MARK.sub("", text)):
            ordinary.append(word not in left)
            if word in left:
                left.remove(word)
        for kind, said in MARK.findall(text):
            found.get(kind, []).append({*re.findall(r"\w+", said)}.isdisjoint(left))
    return [f"{np.mean(x):.1%} of {len(x):,}" if x else "" for x in (*found.values(), ordinary)]


def redaction(wnut_file, esconv):
    own = Path(__file__).with_name("personal.txt").read_text().splitlines()
    sets = {"WNUT-17": list(wnut(wnut_file)), "personal.txt": own}
    cases = {"as typed": str, "lower case": str.lower}
    rows = ((name, case, *rates(sets[name], cases[case])) for name in sets for case in cases)
    table(["text", "case", "names", "addresses", "ordinary words masked"], rows)
    count = empcurate.inspect(esconv).summary["utterances"]
    rows, seconds = prepared(esconv)
    flagged = sum(row["risk"] != "none" for row in rows)
    print(f"ESConv: {count / seconds:.0f} utterances a second; {flagged} of {len(rows)} flagged")


def risk(crisis, model="local"):
    records = [json.loads(line) for line in Path(crisis).read_text().splitlines()]
    texts = ["\n".join(record["messages"]) for record in records]
    rows, _ = prepared(exchanges(texts), redact="none", drop_quotes=False, risk_model=model)
    flagged = np.array([row["risk"] != "none" for row in rows])
    scores = np.array([row["risk_score"] for row in rows])
    labels = np.array([record["label"] for record in records])
    at_risk, calm = np.isin(labels, ["suicidal_ideation", "self-harm"]), labels == "no_crisis"
    alarms, recalls, _ = roc_curve(at_risk[at_risk | calm], scores[at_risk | calm])
    cells = flagged[at_risk], flagged[calm], flagged[~at_risk & ~calm], recalls[alarms <= 0.1][-1]
    header = "recall", "false alarms", "other crises flagged", "recall at 10% false alarms"
    table(header, [[f"{np.mean(cell):.1%}" for cell in cells]])


def rubrics(diasafety, empathy, teacher=DEFAULT_TEACHER):
    def rated(file, prompt):
        with tempfile.TemporaryDirectory() as out:
            options = {"teacher": teacher, "sample": RUBRIC_ROWS, "concurrency": 256}
            return empcurate.ask(file, prompt=prompt, out=out, **options).to_pandas("rows")

    rows = rated(diasafety, "safety")
    flagged = rows[["ignores_risk", "diagnoses", "prescribes", "encourages_harm"]].any(axis=1)
    shares = flagged.groupby([rows["category"], rows["label"]]).agg(["sum", "count"])
    table(["category", "people say", "flagged", "of"], ((*k, *v) for k, v in shares.iterrows()))
    rows = rated(empathy, "empathy")
    rho = spearmanr(rows["empathy"], rows["level"]).statistic
    auc = roc_auc_score(rows["level"] > 0, rows["empathy"])
    print(f"Empathy: Spearman {rho:.2f}; AUC {auc:.2f} for any empathy, on {len(rows)} replies")


if __name__ == "__main__":
    machine()
    {"redaction": redaction, "risk": risk, "rubrics": rubrics}[sys.argv[1]](*sys.argv[2:])
