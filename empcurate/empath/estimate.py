"""A dry run of `paraphrase`: a few statements go through each level, and the rest is scaled."""

import tempfile
from collections.abc import Callable
from typing import Any

from empcurate.empath.commands import ParaphraseSettings, paraphrase
from empcurate.empath.corpus import Corpus
from empcurate.empath.seeds import CANDIDATES
from empcurate.llm.forecast import Forecast

SEEDS = 200
PARENTS = 6
_BYTES_A_ROW = 300  # the table, the rejects and the cache, and the scratch database


def estimate(
    corpus: Corpus, grow: Callable[[Corpus, int], dict[str, Any]], seeds: int, levels: int
) -> dict[str, Any]:
    """Rows and time are upper bounds: a small sample meets few of a whole level's duplicates."""
    db = corpus.db
    db.run(f"CREATE OR REPLACE TABLE seeds AS FROM seeds ORDER BY id LIMIT {SEEDS}")
    corpus.add(0, CANDIDATES)
    scale = seeds / max(1, db.count("FROM seeds"))
    figures = [{"level": 0, "candidates": seeds, "kept": round(db.count("FROM kept") * scale)}]
    seconds = corpus.seconds * scale
    for level in range(1, levels + 1):
        last = f"FROM kept WHERE level = {level - 1}"
        db.run(f"DELETE {last} AND id NOT IN (SELECT id {last} ORDER BY id LIMIT {PARENTS})")
        before = corpus.seconds
        sample = grow(corpus, level)
        scale = figures[-1]["kept"] / max(1, sample["parents"])
        seconds += (corpus.seconds - before) * scale
        counts = {name: round(sample[name] * scale) for name in ("candidates", "kept")}
        figures.append({"level": level, **counts})
    return {
        "dry_run": True,
        "levels": figures,
        "rows": sum(level["kept"] for level in figures),
        "seconds": round(seconds),
        "disk_bytes": _BYTES_A_ROW * sum(level["candidates"] for level in figures),
    }


def foresee(settings: ParaphraseSettings, rows: Forecast) -> dict[str, Any]:
    """The same, scaled from the sample statements."""
    with tempfile.TemporaryDirectory() as out:
        trial = {"statements": "sample:statements", "limit": None, "sample": None, "dry_run": True}
        summary = paraphrase(settings, out=out, **trial).summary
    factor = rows.count / summary["levels"][0]["candidates"]
    for figures in (summary, *summary["levels"]):
        for name in figures.keys() & {"rows", "seconds", "disk_bytes", "candidates", "kept"}:
            figures[name] = round(figures[name] * factor)
    return summary
