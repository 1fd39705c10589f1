"""A recipe's dry run. A step whose input does not exist yet is estimated from the steps before."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from empcurate.llm.forecast import Forecast
from empcurate.pipeline.recipe import RecipeStep
from empcurate.store.folder import Folder, is_dataset


def estimates(steps: list[RecipeStep]) -> Iterator[dict[str, Any]]:
    rows = Forecast()
    for step in steps:
        command = step.command
        if not ((command.writes or command.copies) and hasattr(step.settings, "dry_run")):
            yield {}
        elif any(rows.pending or not source.exists() for source in step.sources):
            summary = command.code("foresee")(step.settings, rows) or {"unknown": True}
            rows.count = summary.get("rows", rows.count)
            yield summary
        else:
            summary = command(replace(step.settings, dry_run=True)).summary
            rows = _forecast(step, summary)
            yield summary


def _forecast(step: RecipeStep, summary: dict[str, Any]) -> Forecast:
    calls = summary.get("calls", 0)
    count = getattr(step.settings, "count", None) or summary.get("rows")
    tokens = (summary["input_tokens"] + summary["output_tokens"]) // calls if calls else 1000
    has_run = is_dataset(step.folder) and step.command.name in Folder(step.folder).manifest.steps
    pending = summary.get("calls") != 0 or not has_run
    return Forecast(count or calls + summary.get("cached", 0), tokens, pending)
