"""`run`: check a whole recipe, then run its steps in order, under one budget."""

import logging
from dataclasses import replace
from typing import Any

from empcurate.empath.seeds import NOT_IN_PLACE
from empcurate.errors import EmpcurateError, InputError
from empcurate.models.budget import spent_in
from empcurate.models.endpoint import Endpoint
from empcurate.models.prices import price_of
from empcurate.pipeline.estimate import estimate
from empcurate.pipeline.recipe import RecipeStep, load_recipe
from empcurate.pipeline.settings import RunSettings
from empcurate.sources.locations import locate
from empcurate.store.folder import Folder, is_dataset
from empcurate.store.result import Result
from empcurate.store.step import SPEND, check_ours

log = logging.getLogger(__name__)

_NEEDS = {"paraphrase": "statements", "score": "annotations", "select": "scores"}
_TASK_NEEDS = {"empathy": "statements", "pairs": "dpo", "strategy": "annotations"}
_MAKES = {
    "distill": {"profiles", "sft", "dpo", "eval"},
    "generate": {"statements"},
    "paraphrase": {"statements"},
    "verify": {"verified"},
    "annotate": {"annotations"},
    "score": {"scores"},
    "select": {"selected", "mix"},
}


def run(settings: RunSettings) -> Result:
    steps = load_recipe(settings)
    _check(steps, settings.budget)
    if settings.dry_run:
        return Result(settings.out, estimate(steps))
    folders = {step.folder.resolve() for step in steps}
    results: dict[str, Any] = {}
    for number, step in enumerate(steps, 1):
        log.info("Step %d of %d: %s", number, len(steps), step.name)
        own = step.settings
        if settings.budget is not None and hasattr(own, "budget"):
            elsewhere = sum(
                spent_in(folder / SPEND) for folder in folders - {step.folder.resolve()}
            )
            own = replace(own, budget=max(0, round(settings.budget - elsewhere, 9)))
        try:
            summary = step.command(own).summary
        except EmpcurateError as error:
            raise type(error)(f"Step '{step.name}': {error}") from None
        results[step.name] = {
            "command": step.command.__name__,
            "folder": str(step.folder),
            **summary,
        }
    return Result(settings.out, {"steps": results})


def _check(steps: list[RecipeStep], budget: float | None) -> None:
    """Find what would stop a later step before an earlier one is paid for."""
    tables: dict[Any, set[str]] = {}
    verified: set[Any] = set()
    for folder in {step.folder for step in steps}:
        check_ours(folder)
        tables[folder] = set(Folder(folder).manifest.table_names() if is_dataset(folder) else [])
    for step in steps:
        name, own = step.command.__name__, step.settings
        try:
            _check_models(own, budget)
            step.command.check(own)
            needed = (
                _TASK_NEEDS[own.task]
                if name == "verify"
                else own.table
                if name == "export"
                else _NEEDS.get(name)
            )
            if step.source and needed and needed not in tables[step.source]:
                raise InputError(
                    f"no step before it makes the table '{needed}'; reorder the steps."
                )
            in_place = name == "paraphrase" and step.source == step.folder
            if in_place and (own.holdout or own.limit is not None or step.folder in verified):
                raise InputError(NOT_IN_PLACE)
            verified |= {step.folder} if name == "verify" else set()
            if not step.source:
                for key in ("dataset", "statements"):
                    if (location := getattr(own, key, None)) and not is_dataset(location):
                        locate(location)
        except InputError as error:
            raise InputError(f"Step '{step.name}': {error}") from None
        tables[step.folder] |= _MAKES.get(
            name, tables[step.source] if step.source else {"statements"}
        )


def _check_models(settings: Any, budget: float | None) -> None:
    for key in ("teacher", "judge", "student"):
        named = getattr(settings, key, None) or ()
        for model in [named] if isinstance(named, str) else named:
            endpoint = Endpoint.parse(model, settings)
            endpoint.check()
            if price_of(endpoint) is None and budget is not None:
                raise InputError(
                    f"a budget needs the price of {endpoint.label}, which is unknown; give its "
                    "endpoint input_price and output_price, in USD per million tokens."
                )
