"""`report`: one HTML file with a dataset's figures, plots and some of its rows."""

import tempfile
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import jinja2

from empcurate.care.forms import decision_of, document_of, response_of
from empcurate.curate.diversity import SAMPLE, distinct, words
from empcurate.release import panels
from empcurate.release.panels import Panel
from empcurate.release.plots import bars, lines
from empcurate.release.settings import ReportSettings
from empcurate.release.texts import exchange_of, training_tables
from empcurate.store.files import replacing
from empcurate.store.folder import Folder
from empcurate.store.manifest import StepRecord
from empcurate.store.result import Result
from empcurate.store.workbench import Workbench, open_workbench

ROWS = 8
_SHOWN = ("level", "label_source", "decision", "trace", "emotion", "summary", "strategies", "score")


def report(settings: ReportSettings) -> Result:
    folder = Folder(settings.dataset)
    manifest = folder.manifest
    with tempfile.TemporaryDirectory() as scratch, open_workbench(Path(scratch)) as bench:
        for name in manifest.table_names():
            if schema := folder.schema(name):
                bench.view(name, folder.path, folder.shards(name), schema)
        steps = {
            name: (step, [*_step_panels(bench, step)]) for name, step in manifest.steps.items()
        }
        names = [name for name in training_tables(manifest) if folder.count(name)]
        tables = {name: _texts(bench, name, folder.count(name)) for name in names}
    loader = jinja2.FileSystemLoader(Path(__file__).parent)
    page = jinja2.Environment(loader=loader, autoescape=True).get_template("report.html")
    counts = {name: folder.count(name) for name in manifest.table_names()}
    html = page.render(title=folder.path.resolve().name, counts=counts, steps=steps, tables=tables)
    with replacing(folder.path / "report.html") as draft:
        draft.write_text(html, encoding="utf-8")
    warnings = [panel.text for _, shown in steps.values() for panel in shown if panel.warning]
    return Result(folder.path, {"files": [str(folder.path / "report.html")], "warnings": warnings})


def _step_panels(bench: Workbench, step: StepRecord) -> Iterator[Panel]:
    if step.stale:
        return
    if step.command in panels.BY_COMMAND:
        yield from panels.BY_COMMAND[step.command](bench, step)
    if rejects := step.counts["rejects"]:
        yield Panel("Reasons for rejects", bars({"": rejects}))


def _texts(bench: Workbench, table: str, count: int) -> dict[str, Any]:
    """Figures on the supporter's text, from a sample that the ids fix."""
    places = f"SELECT place FROM {table} ORDER BY md5_number(id) LIMIT {SAMPLE}"
    texts: list[str] = []
    shown: list[dict[str, Any]] = []
    for batch in bench.batches(
        f"FROM {table} SEMI JOIN ({places}) USING (place) ORDER BY md5_number(id)", 1024
    ):
        for row in batch.to_pylist():
            turns, text = exchange_of(table, row)
            texts.append(text)
            if len(shown) < ROWS:
                shown.append(_fields(table, row, turns, text))
    split = [words(text) for text in texts]
    width = max(1, max(map(len, split)) // 40)
    lengths = Counter(len(said) // width * width for said in split)
    openings = Counter(" ".join(said[:3]) for said in split).most_common(10)
    shares = ", ".join(f"Distinct-{n} {share}" for n, share in distinct(texts).items())
    note = f"{shares}, on {len(texts):,} of {count:,} rows."
    return {
        "panels": [
            Panel("Length of the supporter's text", lines({"": lengths}, "words", "rows"), note),
            Panel("Commonest openings", bars({"": dict(openings)})),
        ],
        "rows": shown,
    }


def _fields(table: str, row: dict[str, Any], turns: list[str], text: str) -> dict[str, Any]:
    fields = {"seeker": turns[-1] if turns else None, **{name: row.get(name) for name in _SHOWN}}
    if table in ("sft", "dpo"):
        fields["document"] = document_of(row["prompt"])
    if table == "dpo":
        fields["decision"] = decision_of(row["chosen"][0]["content"])
    fields["chosen" if table == "dpo" else "supporter"] = text
    if table == "dpo":
        fields["rejected"] = response_of(row["rejected"][0]["content"])
    return {
        k: "; ".join(v) if isinstance(v, list) else v for k, v in fields.items() if v is not None
    }
