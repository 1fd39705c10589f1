"""`report`: one HTML file with a dataset's figures, plots and some of its rows."""

import tempfile
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import jinja2

from empcurate.commands import COMMANDS
from empcurate.curate.diversity import SAMPLE, distinct
from empcurate.errors import InputError
from empcurate.panels import Bars, Curves, Panel
from empcurate.release import comparison, export
from empcurate.release.commands import ReportSettings
from empcurate.release.plots import draw
from empcurate.release.samples import sample_from, table_to_compare
from empcurate.sources.history import as_turns, transcript
from empcurate.sources.sentences import words
from empcurate.store.files import replacing
from empcurate.store.folder import Folder
from empcurate.store.manifest import StepRecord
from empcurate.store.result import Result
from empcurate.store.scratch import ScratchDatabase, open_scratch
from empcurate.store.step import REPORT
from empcurate.summaries import Lines, Summary
from empcurate.tables import Row, Table, declared, used_to

ROWS = 8
_NOT_SHOWN = "id", "split", "row_index"


def check(settings: ReportSettings) -> None:
    if settings.table and not settings.against:
        raise InputError("--table names what to compare; add --against, or leave it out.")


def report(settings: ReportSettings) -> Result:
    check(settings)
    folder = Folder(settings.dataset)
    found, compared = _compared(folder, settings.against, settings.table)
    manifest = folder.manifest
    with tempfile.TemporaryDirectory() as scratch, open_scratch(Path(scratch)) as db:
        for name in manifest.table_names():
            if schema := folder.schema(name):
                db.view(name, folder.path, folder.shards(name), schema)
        steps = {name: (step, [*_step_panels(db, step)]) for name, step in manifest.steps.items()}
        names = [name for name in used_to("train", manifest.table_names()) if folder.count(name)]
        tables = {name: _texts(db, declared(name), folder.count(name)) for name in names}
    loader = jinja2.FileSystemLoader(Path(__file__).parent)
    environment = jinja2.Environment(loader=loader, autoescape=True)
    environment.filters["draw"] = draw
    page = environment.get_template("report.html")
    counts = {name: folder.count(name) for name in manifest.table_names()}
    parts = {"counts": counts, "steps": steps, "tables": tables, "compared": compared}
    html = page.render(title=folder.path.resolve().name, **parts)
    with replacing(folder.path / REPORT) as draft:
        draft.write_text(html, encoding="utf-8")
    warnings = [panel.text for _, shown in steps.values() for panel in shown if panel.warning]
    return Result(
        folder.path, {"files": [str(folder.path / REPORT)], "warnings": warnings, **found}
    )


def summary(said: Summary) -> Lines:
    if found := said.get("comparison"):
        yield f"The table '{found['table']}', and {found['against']}:"
        for name, one, other in comparison.figures(found):
            yield f"  {name:<34}{one:>30}{other:>30}"
        yield from comparison.verdicts(found)
    yield from export.summary(said)


def _compared(folder: Folder, other: str | None, name: str | None) -> tuple[Row, Row]:
    """What the summary gains, and what the page shows."""
    if not other:
        return {}, {}
    table = table_to_compare(folder, other, name)
    both = sample_from(str(folder.path), table), sample_from(other, table)
    found = {"table": table.name, "against": Path(other).name, **comparison.compare(*both)}
    shown = {"panels": comparison.panels(found, both), "rows": comparison.same_rows(*both, ROWS)}
    return {"comparison": found}, found | shown


def _step_panels(db: ScratchDatabase, step: StepRecord) -> Iterator[Panel]:
    if step.stale:
        return
    if step.command in COMMANDS:
        yield from COMMANDS[step.command].code("panels")(db, step)
    if rejects := step.counts["rejects"]:
        yield Panel("Reasons for rejects", Bars({"": rejects}))


def _texts(db: ScratchDatabase, table: Table, count: int) -> dict[str, Any]:
    """Figures on the supporter's text, from a sample that the ids fix."""
    indices = f"SELECT row_index FROM {table.name} ORDER BY md5_number(id) LIMIT {SAMPLE}"
    texts: list[str] = []
    shown: list[dict[str, Any]] = []
    for batch in db.batches(
        f"FROM {table.name} SEMI JOIN ({indices}) USING (row_index) ORDER BY md5_number(id)", 1024
    ):
        for row in batch.to_pylist():
            turns, text = table.words(row)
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
            Panel("Length of the supporter's text", Curves({"": lengths}, "words", "rows"), note),
            Panel("Commonest openings", Bars({"": dict(openings)})),
        ]
        if any(texts)
        else [],
        "rows": shown,
    }


def _fields(table: Table, row: Row, turns: list[str], text: str) -> Row:
    """What each side says, the declared columns, and those that the user added."""
    added = [name for name in row if name not in (*table.schema.names, *_NOT_SHOWN, table.reply)]
    row = table.complete(row)
    fields = {"seeker": turns[-1] if turns else None, "supporter": text or None}
    if table.turns and not table.reply:
        fields = {"conversation": transcript(as_turns(row[table.turns]))}
    fields |= {name.replace("_", " "): row.get(name) for name in (*table.shown, *added)}
    return {k: _shown(v) for k, v in fields.items() if v is not None}


def _shown(value: Any) -> Any:
    if isinstance(value, dict):
        return "\n".join(f"{name}: {each}" for name, each in value.items() if each is not None)
    return "; ".join(map(str, value)) if isinstance(value, list) else value
