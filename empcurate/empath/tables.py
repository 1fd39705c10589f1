"""EMPATH's table, and the figures for each of its levels."""

from typing import Any

import pyarrow as pa

from empcurate.curate.diversity import SAMPLE, distinct
from empcurate.curate.toxicity import ATTRIBUTES, SCORES
from empcurate.store.step import Step
from empcurate.store.workbench import Workbench

NOTE = (
    "EMPATH (*Be Affective, Not Just Cognitive*, anonymous submission). `sympathy` flags phrasing "
    "that feels for someone from a distance, where empathy feels with them."
)
STATEMENTS = pa.schema(
    [
        ("id", pa.string()),
        ("text", pa.string()),
        ("level", pa.int16()),
        ("parent_id", pa.string()),
        ("root_id", pa.string()),
        ("rank", pa.int16()),
        ("similarity", pa.float32()),
        ("entailment", pa.float32()),
        ("toxicity", SCORES),
        ("sympathy", pa.bool_()),
    ]
)
_SYMPATHY = (
    r"regexp_matches(text, '(?i)\b(sorry (to hear|for you|about your|(that )?you)|at least|"
    r"poor (you|thing)|pity|too bad|condolences|sympath|could be worse|bright side|"
    r"(feel|felt) (so )?(bad|sorry) for|happens for a reason|cheer up|thoughts and prayers)')"
)


def write_statements(step: Step, bench: Workbench, first_level: int = 0) -> None:
    table = step.table("statements", STATEMENTS)
    levels = bench.run("SELECT level FROM kept UNION SELECT level FROM dropped ORDER BY level")
    for (level,) in levels:
        if level >= first_level:
            rows = f"SELECT *, {_SYMPATHY} AS sympathy FROM kept WHERE level = {level}"
            for batch in bench.batches(f"{rows} ORDER BY place"):
                table.add_by_split(batch)
        rows = f"SELECT id, 'level_{level}' AS stage, reason, detail FROM dropped"
        for batch in bench.batches(f"{rows} WHERE level = {level} ORDER BY place"):
            step.reject_batch(batch)


def level_figures(bench: Workbench, level: int, candidates: int, **drops: int) -> dict[str, Any]:
    """`drops` have no row in `dropped`. Candidates that are not accounted for are duplicates."""
    kept = f"FROM kept WHERE level = {level}"
    [(count, sympathy)] = bench.run(f"SELECT count(*), count(*) FILTER ({_SYMPATHY}) {kept}")
    reasons = (
        f"SELECT reason, count(*) FROM dropped WHERE level = {level} GROUP BY ALL ORDER BY ALL"
    )
    dropped = {**drops, **dict(bench.run(reasons))}
    unlisted = candidates - count - sum(dropped.values())
    dropped = {"duplicate": dropped.pop("duplicate", 0) + unlisted, **dropped}
    scores = {}
    columns = {"similarity": "similarity", "entailment": "entailment"}
    for name, column in {**columns, **{name: f"toxicity.{name}" for name in ATTRIBUTES}}.items():
        exact = f"{column}::DECIMAL(6, 4)"  # so that the order of adding changes nothing
        [(mean, most)] = bench.run(f"SELECT avg({exact}), max({exact}) {kept}")
        if mean is not None:
            scores[name] = {"mean": round(mean, 4), "max": float(most)}
    sample = bench.run(f"SELECT text {kept} ORDER BY id LIMIT {SAMPLE}")
    return {
        "level": level,
        "candidates": candidates,
        "kept": count,
        "dropped": {reason: n for reason, n in dropped.items() if n},
        "scores": scores,
        "distinct": distinct(text for (text,) in sample),
        "sympathy": sympathy,
    }
