"""A recipe's dry run. A step whose input does not exist yet is estimated from the steps before."""

import tempfile
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

from empcurate.empath.settings import ParaphraseSettings
from empcurate.models.endpoint import Endpoint
from empcurate.models.prices import NANO, price_of
from empcurate.models.settings import CallOptions
from empcurate.pipeline.recipe import RecipeStep
from empcurate.store.folder import Folder, is_dataset
from empcurate.store.manifest import Usage

_STAND_IN = "sample:statements"
_VERDICT_TOKENS = 250, 8  # in and out, for one row that a judge labels


@dataclass
class _Upstream:
    """The last table that a step would make."""

    rows: int = 0
    tokens: int = 0  # in a call about one of them
    pending: bool = False  # it is yet to be written, or to change


def estimates(steps: list[RecipeStep]) -> Iterator[dict[str, Any]]:
    upstream = _Upstream()
    for step in steps:
        if not isinstance(step.settings, CallOptions | ParaphraseSettings):
            yield {}
        elif step.source and (upstream.pending or not step.source.exists()):
            yield _foreseen(step, upstream)
        else:
            summary = step.command(replace(step.settings, dry_run=True)).summary
            upstream = _after(step, summary)
            yield summary


def _after(step: RecipeStep, summary: dict[str, Any]) -> _Upstream:
    calls = summary.get("calls", 0)
    rows = getattr(step.settings, "count", None) or summary.get("rows")
    tokens = (summary["input_tokens"] + summary["output_tokens"]) // calls if calls else 1000
    pending = bool(calls) or step.command.__name__ == "paraphrase" or not _has_run(step)
    return _Upstream(rows or calls + summary.get("cached", 0), tokens, pending)


def _foreseen(step: RecipeStep, upstream: _Upstream) -> dict[str, Any]:
    name, own, rows = step.command.__name__, step.settings, upstream.rows
    if name == "paraphrase":
        with tempfile.TemporaryDirectory() as out:
            whole = replace(own, limit=None, sample=None)
            trial = replace(whole, statements=_STAND_IN, out=out, dry_run=True)
            summary = step.command(trial).summary
        summary = _scaled(summary, rows / summary["levels"][0]["candidates"])
        upstream.rows = summary["rows"]
        return summary
    if name == "score":
        return _calls(own, own.judge, rows, upstream.tokens, _VERDICT_TOKENS[1])
    if name == "verify":
        in_rounds = own.most_in_rounds(rows) if own.task == "empathy" else 0
        asked = min(rows, own.audit) + min(rows, in_rounds)
        judges = [own.judge] if own.judge else []
        return {"rows_to_label": asked, **_calls(own, judges, asked, *_VERDICT_TOKENS)}
    return {"unknown": True}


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
