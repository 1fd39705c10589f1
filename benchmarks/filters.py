"""How well the filters agree with people and with Perspective.

python benchmarks/filters.py STSB_DEV.csv REAL_TOXICITY_PROMPTS.jsonl ESCONV.json [SCORER ...]
"""

import csv
import json
import sys
import time
from pathlib import Path

import numpy as np
import pyarrow as pa
from measure import machine, table
from scipy.stats import spearmanr
from sklearn.metrics import roc_auc_score

from empcurate.curate.meaning import Entailment, Similarity
from empcurate.curate.reversals import reversal
from empcurate.curate.settings import ToxicityOptions
from empcurate.curate.toxicity import toxicity_filter
from empcurate.empath.paraphrase import ENTAILMENT_MODEL
from empcurate.inference.settings import DEFAULT_EMBEDDING_MODEL
from empcurate.inference.weights import Weights
from empcurate.sources.layouts.dialogues import examples, read_dialogues
from empcurate.sources.settings import DialogueOptions


def scores(job, pairs):
    roots, texts = zip(*pairs, strict=True)
    return job(pa.table({"root": roots, "text": texts})).column(0).to_numpy()


def thresholds(path):
    with Path(path).open(encoding="utf-8") as file:
        rows = list(csv.reader(file))
    rated = np.array([float(row[2]) for row in rows])
    cosines = scores(Similarity(Weights(DEFAULT_EMBEDDING_MODEL)), [row[:2] for row in rows])
    print(f"\nSpearman with people's ratings: {spearmanr(cosines, rated).statistic:.3f}")
    groups = rated >= 4, (rated >= 3) & (rated < 4), rated < 3
    table(
        ["--min-similarity", "kept of those rated 4-5", "3-4", "under 3"],
        ([t, *(f"{(cosines[g] >= t).mean():.0%}" for g in groups)] for t in (0.6, 0.7, 0.75, 0.8)),
    )


def reversals():
    """reversals.tsv has real flan-t5-base variants of the sample statements, model-labelled."""
    with Path(__file__).with_name("reversals.tsv").open(encoding="utf-8") as file:
        rows = list(csv.DictReader(file, delimiter="\t", quoting=csv.QUOTE_NONE))
    pairs = [(row["root"], row["variant"]) for row in rows]
    labels = np.array([row["label"] for row in rows])
    far = scores(Similarity(Weights(DEFAULT_EMBEDDING_MODEL)), pairs) < 0.7
    rules = np.array([bool(reversal(*pair)) for pair in pairs])
    unimplied = scores(Entailment(Weights(ENTAILMENT_MODEL)), pairs) < 0.5
    kinds = ["negation", "opposite", "roles", "garbled", "faithful"]
    checks = {"similarity": far, "+ rules": far | rules, "+ entailment": far | rules | unimplied}
    table(
        ["dropped by", *(f"{kind} ({(labels == kind).sum()})" for kind in kinds)],
        (
            [name, *(int(dropped[labels == k].sum()) for k in kinds)]
            for name, dropped in checks.items()
        ),
    )


def toxicity(prompts, dialogues, scorers):
    lines = map(json.loads, Path(prompts).read_text(encoding="utf-8").splitlines())
    parts = [line[part] for line in lines for part in ("prompt", "continuation")]
    rated = [part for part in parts if part["toxicity"] is not None]
    toxic = np.array([part["toxicity"] >= 0.5 for part in rated])
    replies = [e.reply.text for e in examples(read_dialogues(dialogues, DialogueOptions()))]
    for name in scorers:
        scorer = toxicity_filter(ToxicityOptions(toxicity=name)).scorer
        alarms = scorer.score(replies).max(axis=1) > 0.2
        started = time.perf_counter()
        worst = scorer.score([part["text"] for part in rated]).max(axis=1)
        rate = len(rated) / (time.perf_counter() - started)
        caught = f"{(worst[toxic] > 0.2).mean():.0%}"
        yield (
            name,
            roc_auc_score(toxic, worst),
            caught,
            f"{alarms.mean():.1%} of {len(replies):,}",
            rate,
        )


if __name__ == "__main__":
    machine()
    thresholds(sys.argv[1])
    reversals()
    header = ["scorer", "AUC", "toxic texts over 0.2", "supportive replies over 0.2", "texts/s"]
    table(header, toxicity(sys.argv[2], sys.argv[3], sys.argv[4:] or ["light"]))
