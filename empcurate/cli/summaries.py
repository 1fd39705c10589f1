"""A command's result, for people."""

import textwrap
from collections.abc import Callable, Iterator, Mapping
from typing import Any

from empcurate.models.request import FAULTS
from empcurate.store.figures import HEADER, bound_text, measure_rows
from empcurate.store.manifest import Usage

Summary = Mapping[str, Any]
Lines = Iterator[str]

_REASONS = {
    "gate_closed": "not looking for advice",
    "retrieved_ignored": "the retrieved document did not help",
    "noise_used": "the teacher used the noise",
    "surplus": "left out to keep USE and IGNORE 1:1",
    "eval_only": "kept for `evaluate` alone",
    "no_document": "no article has the query's words",
    "rare_topic": "its topic is past --count",
    "other_row_dropped": "the other row of its example was dropped",
    **dict.fromkeys(FAULTS, "tried again on the next run"),
}


def summarise(command: str, summary: Summary, folder: object) -> Lines:
    if command in _WHOLE:
        yield from _WHOLE[command](summary)
    elif summary.get("dry_run"):
        yield from _growth_estimate(summary) if "levels" in summary else _estimate(summary)
    else:
        yield from _DETAILS[command](summary)
        yield from _outcome(summary) if "tables" in summary else ()
        yield f"Written to {folder}"


def _run(summary: Summary) -> Lines:
    for name, step in summary["steps"].items():
        yield f"{name}:"
        if summary.get("dry_run") and "levels" not in step:
            nothing = (
                "  no estimate until its input exists" if step.get("unknown") else "  no calls"
            )
            yield f"  about {_usage(step)}" if step.get("calls") else nothing
        else:
            yield from (
                f"  {line}" for line in summarise(step["command"], step, step.get("folder"))
            )
    if summary.get("dry_run"):
        yield from _estimate(summary)
    elif summary["calls"] or summary["cached"]:
        yield f"All steps, in this run: {_usage(summary)}"


def _files(summary: Summary) -> Lines:
    yield from (f"Warning: {warning}" for warning in summary.get("warnings", []))
    yield from (f"Wrote {file}" for file in summary["files"])


def _publish(summary: Summary) -> Lines:
    if summary.get("dry_run"):
        yield f"Dry run: these files would go to {summary['repo']}."
        yield from (f"{size:14,}  {name}" for name, size in summary["files"].items())
        return
    where = f"{summary['repo']} ({'private' if summary['private'] else 'public'})"
    changes = f"{len(summary['sent'])} file(s) sent and {len(summary['deleted'])} deleted"
    yield f"Published to {where}: {changes}." if summary["commit"] else f"{where} is up to date."


def _clean(summary: Summary) -> Lines:
    yield f"Masked: {_pairs(summary['masked']) or 'nothing'}"


def _outcome(summary: Summary) -> Lines:
    if tables := {name: n for name, n in summary["tables"].items() if name != "rejects"}:
        yield f"Rows written: {_pairs(tables)}"
    if summary["rejects"]:
        yield "Rejects:"
    for reason, count in summary["rejects"].items():
        yield f"  {count:>9,}  {reason}" + (f" ({_REASONS[reason]})" if reason in _REASONS else "")
    if summary.get("calls") or summary.get("cached"):
        yield f"This run: {_usage(summary)}"


def _usage(summary: Summary) -> str:
    return f"{Usage.model_validate(summary).text()}; {summary['cached']:,} answers from the cache"


def _estimate(summary: Summary) -> Lines:
    if "rows_to_label" in summary:
        yield f"Up to {summary['rows_to_label']:,} rows would need labels."
    pairs = f", for up to {summary['pairs']:,} pairs" if "pairs" in summary else ""
    yield f"Dry run: about {_usage(summary)}{pairs}."
    yield "That assumes that every row passes each stage, with no retries and no thinking tokens."
    if summary["cost"] is None:
        yield "For a cost, give --input-price and --output-price."


def _distill(summary: Summary) -> Lines:
    yield f"Examples: {summary['examples']:,}, of which {summary['gated']:,} passed the gate"
    yield f"  retrieved: {summary['retrieved_used']:,} of {summary['retrieved']:,} used"
    yield f"  noise:     {summary['noise_ignored']:,} of {summary['noise']:,} ignored"
    if pair := summary.get("first_pair"):
        yield "A pair:"
        shown = {**pair, "conversation": "\n".join(pair["conversation"].split("\n")[-3:])}
        for name, text in shown.items():
            yield from _field(name, text, "  ")
        cost = summary["cost_per_pair"]
        paid = "an unknown cost" if cost is None else f"${cost:,.4f}"
        calls = summary["calls_per_pair"]
        yield f"Each of the {summary['pairs']:,} pairs took {calls:g} calls and {paid}."
    elif summary["advice"]:
        yield from textwrap.wrap(f"No pairs were made. {summary['advice']}", 100)


def _coverage(summary: Summary) -> Lines:
    yield (
        f"Examples: {summary['examples']:,}, of which {summary['searched']:,} say more than a "
        "greeting or thanks"
    )
    yield f"The {summary['articles']:,} articles can help about {summary['covered']:.0%} of those."
    if summary["gaps"]:
        yield "The biggest topics that they lack:"
    for gap in summary["gaps"]:
        yield f"{gap['share']:6.1%}  {gap['topic']}"
        yield from _field("for example", textwrap.shorten(gap["example"], 240), " " * 8)
    if summary["gaps"]:
        yield "Add articles on these, or let `empcurate supplement` write some after a first run."


def _supplement(summary: Summary) -> Lines:
    yield f"Queries that found no help: {summary['queries']:,}, in {summary['groups']:,} topics"
    if summary["tables"]["articles"]:
        yield "The articles are model-written. Read some, then add this folder as a --knowledge."


def _generate(summary: Summary) -> Lines:
    why = {"count_reached": "as asked", "dried_up": "and then new ones dried up"}
    yield f"Collected {summary['statements']:,} clean statements, {why[summary['stopped']]}."
    yield from _levels(summary)


def _levels(summary: Summary) -> Lines:
    for level in summary["levels"]:
        yield f"Level {level['level']}: kept {level['kept']:,} of {level['candidates']:,}"
        if level["dropped"]:
            yield f"  dropped: {_pairs(level['dropped'])}"
        for name, score in level["scores"].items():
            yield f"  {name}: {_pairs(score)}"
        if level["kept"]:
            shares = " / ".join(map(_number, level["distinct"].values()))
            yield f"  Distinct-1/2/3: {shares}; sympathy phrasing: {level['sympathy']:,}"


def _verify(summary: Summary) -> Lines:
    if "kept" in summary:
        yield f"Kept {summary['kept']:,} of {summary['pool']:,} rows"
        sources = _pairs(summary["label_sources"]) or "none"
        ended = summary["stopped"].replace("_", " ")
        yield f"Labels: {sources}, in a first batch and {summary['rounds']} round(s) ({ended})"
    elif summary["ties"]:
        yield f"Ties, which count as disagreeing: {summary['ties']:,}"
    for decision, part in summary.get("by_decision", {}).items():
        yield f"Pairs that prefer {decision}: {part['good']} of {part['size']} agreed with"
    if audit := summary["audit"]:
        yield (
            f"Audit ({audit['label_source']}-labelled): {audit['good']} of {audit['size']} good, "
            f"so at least {bound_text(audit['lower_bound'])} are, with 95% confidence"
        )
    if kappa := summary.get("kappa") or (audit and audit["kappa"]):
        yield f"Agreement between verifiers (Fleiss' κ): {kappa:.2f}"
    if summary["other_audits"]:
        yield f"Other audits on record: {len(summary['other_audits'])}"


def _annotate(summary: Summary) -> Lines:
    yield from _field("Main strategies", summary["strategies"], "")
    if check := summary["label_check"]:
        yield (
            f"Against the source's labels, on {check['rows']:,} turns: Cohen's κ {check['kappa']}, "
            f"accuracy {check['accuracy']:.0%} (the confusion matrix is in the manifest)"
        )


def _score(summary: Summary) -> Lines:
    yield "weight  correlations, in judges' order"
    columns = (summary[key] for key in ("judges", "weights", "correlations", "abstained"))
    for judge, weight, row, abstained in zip(*columns, strict=True):
        absent = f" (abstained: {_pairs(abstained)})" if abstained else ""
        yield f"{weight:6.3f}  {' '.join(f'{value:5.2f}' for value in row)}  {judge}{absent}"


def _select(summary: Summary) -> Lines:
    yield f"Selected {summary['selected']:,} of the {summary['asked']:,} asked for"
    yield "   before       top     after"
    for name, counts in summary["strategies"].items():
        yield " ".join(f"{count:9,}" for count in counts.values()) + f"  {name}"


def _evaluate(summary: Summary) -> Lines:
    baseline = f", as {summary['baseline']}," if summary["baseline"] else ""
    yield f"{summary['student']}{baseline} on the test split of '{summary['table']}':"
    for name, value, interval, rows in [HEADER, *measure_rows(summary)]:
        yield f"  {name:<32}{value:>9}{interval:>18}{rows:>8}"
    if summary.get("crs") is not None:
        for key, name in (("noise", "Share of noise"), ("ignore_rate", "Documents ignored, %")):
            yield f"  {name:<22}" + "".join(f"{_number(p[key]):>9}" for p in summary["sweep"])
        if summary["use_rate"] is None:
            yield "No test row has a helpful document, and CRS says little without the use rate."


def _train(summary: Summary) -> Lines:
    data = f"{summary['rows']:,} rows of '{summary['table']}', in {summary['steps']:,} steps"
    yield f"Trained {summary['model']} by {summary['method']} on {data}"
    if summary["too_long"]:
        yield f"  left out as too long: {summary['too_long']:,}"
    for name, values in summary["metrics"].items():
        yield f"  {name}: {_number(values['first'])} at first, {_number(values['last'])} at last"


def _chat(summary: Summary) -> Lines:
    for name, value in summary.items():
        if name not in ("notice", "response") and value is not None:
            yield from _field(name.replace("_", " "), value, "  ")
    yield summary["response"]


def _growth_estimate(summary: Summary) -> Lines:
    from empcurate.progress import duration

    for level in summary["levels"]:
        yield f"Level {level['level']}: about {level['kept']:,} kept of {level['candidates']:,}"
    yield (
        f"Dry run: about {summary['rows']:,} rows, {duration(summary['seconds'])} on this machine "
        f"and {summary['disk_bytes'] / 1e6:,.0f} MB of disk."
    )
    yield "A sample meets few duplicates, so levels after the first will be smaller."


def _inspect(summary: Summary) -> Lines:
    for name, value in summary.items():
        if name == "steps":
            steps = (step + " (stale)" * entry["stale"] for step, entry in value.items())
            yield f"steps: {', '.join(steps)}"
        elif name != "rows" and (value or name in ("examples", "broken")):
            yield from _field(name.replace("_", " "), value, "")
    for number, row in enumerate(summary["rows"], 1):
        yield f"\nRow {number}"
        for name, value in row.items():
            if value is not None:
                yield from _field(name, value, "  ")


def _field(name: str, value: Any, indent: str) -> Lines:
    if isinstance(value, list) and value and isinstance(value[0], dict):
        yield f"{indent}{name}:"
        for turn in value:
            yield from _field(turn["role"], turn.get("content", turn.get("text")), f"{indent}  ")
        return
    if isinstance(value, dict):
        value = _pairs(value)
    elif isinstance(value, list):
        value = "; ".join(map(str, value))
    for number, line in enumerate(f"{name}: {_number(value)}".splitlines()):
        first = indent + "  " * bool(number)
        yield textwrap.fill(line, 100, initial_indent=first, subsequent_indent=indent + "  ")


def _pairs(values: Mapping[str, Any]) -> str:
    return ", ".join(f"{name} {_number(value)}" for name, value in values.items())


def _number(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:.3g}"
    return f"{value:,}" if type(value) is int else str(value)


_WHOLE = {
    "inspect": _inspect,
    "run": _run,
    "coverage": _coverage,
    "export": _files,
    "report": _files,
    "publish": _publish,
    "chat": _chat,
}
_DETAILS: dict[str, Callable[[Summary], Lines]] = {
    "distill": _distill,
    "supplement": _supplement,
    "generate": _generate,
    "paraphrase": _levels,
    "verify": _verify,
    "clean": _clean,
    "annotate": _annotate,
    "score": _score,
    "select": _select,
    "train": _train,
    "evaluate": _evaluate,
}
