"""The report's panels for each method. DuckDB does the counting, so no table is loaded whole."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from markupsafe import Markup

from empcurate.care.forms import INTENTS
from empcurate.curate.toxicity import WORST
from empcurate.release.plots import Series, bars, grid, lines
from empcurate.store.figures import HEADER, measure_rows
from empcurate.store.manifest import StepRecord
from empcurate.store.workbench import Workbench

LENGTH_GIVES_AWAY = 0.7  # share of pairs that "pick the longer one", or the shorter, gets right
ONE_DECISION = (
    "Every pair prefers the same decision, so DPO teaches it whatever the document is. "
    "`distill --pairing matched` makes pairs of both kinds."
)


@dataclass(frozen=True)
class Panel:
    title: str
    plot: Markup | None = None
    text: str = ""
    warning: bool = False
    table: Sequence[Sequence[str]] = ()  # its header, then its rows


def words(column: str) -> str:
    return rf"len(regexp_extract_all({column}, '\S+'))"


def series(bench: Workbench, query: str) -> Series:
    """From rows of a series' name, a key and a value."""
    found: dict[str, dict[Any, float]] = defaultdict(dict)
    for name, key, value in bench.run(f"{query} GROUP BY 1, 2 ORDER BY 1, 2"):
        found[name][key] = value
    return found


def distill(bench: Workbench, step: StepRecord) -> Iterator[Panel]:
    counts, tables = step.counts, step.counts["tables"]
    funnel = {
        "examples": counts["examples"],
        "profiled": tables["profiles"],
        "passed the gate": counts["gated"],
    }
    if counts.get("retrieval", {}).get("pairing") == "matched":
        funnel |= {"found help": counts["retrieved_used"], "ignored noise": counts["noise_ignored"]}
        text = "An example that gets through gives two rows and two pairs, one for each document."
    else:
        funnel["verified"], text = counts["retrieved_used"] + counts["noise_ignored"], ""
    funnel |= {"SFT rows": tables["sft"], "DPO pairs": tables["dpo"]}
    yield Panel("Funnel", bars({"": funnel}), text)
    if not tables["profiles"]:
        return
    intents = dict(bench.run("SELECT intent, count(*) FROM profiles GROUP BY 1"))
    yield Panel("Intents", bars({"": {name: intents.get(n, 0) for n, name in enumerate(INTENTS)}}))
    decisions = counts["decisions"]
    if decisions:
        plot = bars(
            {d: {source: n.get(d, 0) for source, n in decisions.items()} for d in ("USE", "IGNORE")}
        )
        yield Panel(
            "The teacher's decision, by the document's source",
            plot,
            "Before the check and the balance.",
        )
    if tables["dpo"]:
        decision = r"regexp_extract(chosen[1].content, '-> Decision: (\w+)', 1)"
        preferred = series(bench, f"SELECT '', {decision}, count(*) FROM dpo")
        text = "" if len(preferred[""]) > 1 else ONE_DECISION
        yield Panel("The decision that each pair prefers", bars(preferred), text)
        chosen, rejected = words("chosen[1].content"), words("rejected[1].content")
        both = f"""SELECT 'chosen' AS side, {chosen} AS n FROM dpo
                   UNION ALL SELECT 'rejected', {rejected} FROM dpo"""
        [(longer,)] = bench.run(f"SELECT avg((sign({chosen} - {rejected}) + 1) / 2) FROM dpo")
        telling = max(longer, 1 - longer) >= LENGTH_GIVES_AWAY
        text = f"The chosen text is the longer in {longer:.0%} of pairs."
        text += " Length alone tells them apart, so DPO may learn length." * telling
        plot = lines(
            series(bench, f"SELECT side, n // 5 * 5, count(*) FROM ({both})"), "words", "pairs"
        )
        yield Panel("Chosen and rejected length", plot, text, telling)


def statements(bench: Workbench, step: StepRecord) -> Iterator[Panel]:
    levels = step.counts["levels"]
    counts = {
        name: {f"level {x['level']}": x[name] for x in levels} for name in ("candidates", "kept")
    }
    yield Panel("Yield by level", bars(counts))
    if not step.counts["tables"]["statements"]:
        return
    name, parents = "'level ' || level", {f"level {x['level']}": x.get("parents") for x in levels}
    if len(levels) > 1:
        ranks = series(bench, f"SELECT {name}, rank, count(*) FROM statements WHERE level > 0")
        shares = {
            level: {r: n / parents[level] for r, n in kept.items()} for level, kept in ranks.items()
        }
        yield Panel("Yield by beam rank", lines(shares, "rank", "share kept"))
        query = (
            f"SELECT {name}, round(similarity * 50) / 50, count(*) FROM statements WHERE level > 0"
        )
        yield Panel("Similarity to the root", lines(series(bench, query), "cosine", "rows"))
    query = f"SELECT {name}, round({WORST}, 2), count(*) FROM statements WHERE toxicity IS NOT NULL"
    if scored := series(bench, query):
        yield Panel("Toxicity of the kept rows", lines(scored, "highest score", "rows"))


def verify(_: Workbench, step: StepRecord) -> Iterator[Panel]:
    names = {"auc": "AUC, cross-validated", "stability": "κ with the round before"}
    curve = step.counts.get("curve", [])
    points = {
        name: {p["labels"]: p[key] for p in curve if p[key] is not None}
        for key, name in names.items()
    }
    if any(points.values()):
        yield Panel("Learning curve", lines(points, "labelled rows", ""))
    if audit := step.counts["audit"]:
        shares = {
            "good in the sample": audit["good"] / audit["size"],
            "95% lower bound": audit["lower_bound"],
        }
        yield Panel("Audit", bars({"": shares}, "share"))


def annotate(_: Workbench, step: StepRecord) -> Iterator[Panel]:
    yield Panel("Main strategies", bars({"": step.counts["strategies"]}))
    if check := step.counts["label_check"]:
        plot = grid(check["confusion"], check["labels"], "the annotator", "the source")
        yield Panel("Against the source's labels", plot)


def score(bench: Workbench, step: StepRecord) -> Iterator[Panel]:
    judges = [f"{name} ({n})" for n, name in enumerate(step.counts["judges"], 1)]
    yield Panel("Judges' correlations (Spearman)", grid(step.counts["correlations"], judges))
    yield Panel(
        "Weights", bars({"": dict(zip(judges, step.counts["weights"], strict=True))}, "weight")
    )
    if step.counts["tables"]["scores"]:
        spread = series(bench, "SELECT '', round(score * 2) / 2, count(*) FROM scores")
        yield Panel("Combined scores", lines(spread, "score", "rows"))


def select(_: Workbench, step: StepRecord) -> Iterator[Panel]:
    counts, shares = step.counts["strategies"], {}
    for when in ("before", "after"):
        total = sum(count[when] for count in counts.values()) or 1
        shares[when] = {name: count[when] / total for name, count in counts.items()}
    yield Panel("Strategies before and after selection", bars(shares, "share"))


def evaluate(_: Workbench, step: StepRecord) -> Iterator[Panel]:
    yield Panel("Measures", table=[HEADER, *measure_rows(step.counts)])
    names = {"ignore_rate": "all documents ignored", "crs": "CRS", "use_rate": "use rate"}
    sweep = step.counts.get("sweep", [])
    curves = {
        name: {point["noise"]: point[key] for point in sweep if point[key] is not None}
        for key, name in names.items()
    }
    if any(curves.values()):
        text = "A model that ignores everything has CRS 100, so read it beside the use rate."
        yield Panel("By the share of noise", lines(curves, "share of noise", "%"), text)


BY_COMMAND = {
    "distill": distill,
    "generate": statements,
    "paraphrase": statements,
    "verify": verify,
    "annotate": annotate,
    "score": score,
    "select": select,
    "evaluate": evaluate,
}
