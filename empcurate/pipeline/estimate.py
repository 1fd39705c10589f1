"""A recipe's dry run. A step whose input does not exist yet is estimated from the steps before."""

from dataclasses import replace
from typing import Any

from empcurate.models.endpoint import Endpoint
from empcurate.models.prices import NANO, price_of
from empcurate.pipeline.recipe import RecipeStep
from empcurate.store.folder import Folder, is_dataset
from empcurate.store.manifest import Usage

_STAND_IN = "sample:statements"
_VERDICT_TOKENS = 250, 8  # in and out, for one row that a judge labels


def estimate(steps: list[RecipeStep]) -> dict[str, Any]:
    results: dict[str, Any] = {}
    rows, tokens, pending = (
        0,
        0,
        False,
    )  # of the last table that was made; and whether it is to come
    total = Usage()
    for step in steps:
        name, own = step.command.__name__, step.settings
        summary: dict[str, Any] = {}
        if name == "publish" or not hasattr(own, "dry_run"):
            pass
        elif not step.source or (not pending and step.source.exists()):
            summary = step.command(replace(own, dry_run=True)).summary
            calls = summary.get("calls", 0)
            rows = (
                getattr(own, "count", None)
                or summary.get("rows")
                or calls + summary.get("cached", 0)
            )
            tokens = (
                (summary["input_tokens"] + summary["output_tokens"]) // calls if calls else 1000
            )
            pending = bool(calls) or name == "paraphrase" or not _has_run(step)
        elif name == "paraphrase":
            summary = step.command(
                replace(own, statements=_STAND_IN, limit=None, dry_run=True)
            ).summary
            summary = _scaled(summary, rows / summary["levels"][0]["candidates"])
            rows = summary["rows"]
        elif name == "score":
            summary = _calls(own, own.judge, rows, tokens, _VERDICT_TOKENS[1])
        elif name == "verify":
            asked = min(rows, own.audit) + (
                min(rows, own.most_in_rounds(rows)) if own.task == "empathy" else 0
            )
            summary = {
                "rows_to_label": asked,
                **_calls(own, [own.judge] if own.judge else [], asked, *_VERDICT_TOKENS),
            }
        total += Usage.model_validate(summary)
        results[step.name] = {"command": name, "dry_run": True, **summary}
    return {
        "dry_run": True,
        "steps": results,
        **total.model_dump(),
        "cached": sum(s.get("cached", 0) for s in results.values()),
    }


def _has_run(step: RecipeStep) -> bool:
    return is_dataset(step.folder) and step.command.__name__ in Folder(step.folder).manifest.steps


def _calls(settings: Any, models: Any, rows: int, sent: int, received: int) -> dict[str, Any]:
    total = Usage()
    for model in models:
        price = price_of(Endpoint.parse(model, settings))
        cost = price.of(rows * sent, rows * received) / NANO if price else None
        total += Usage(
            calls=rows, input_tokens=rows * sent, output_tokens=rows * received, cost=cost
        )
    return {**total.model_dump(), "cached": 0}


def _scaled(summary: dict[str, Any], factor: float) -> dict[str, Any]:
    levels = [
        {**x, **{k: round(x[k] * factor) for k in ("candidates", "kept")}}
        for x in summary["levels"]
    ]
    return {
        "levels": levels,
        **{k: round(summary[k] * factor) for k in ("rows", "seconds", "disk_bytes")},
    }
