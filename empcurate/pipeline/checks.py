"""Finding what would stop a later step of a recipe, before an earlier one is paid for."""

from pathlib import Path
from typing import Any

from empcurate.empath.seeds import check_in_place
from empcurate.errors import InputError
from empcurate.models.endpoint import Endpoint
from empcurate.models.prices import price_of
from empcurate.pipeline.recipe import INPUT_SETTINGS, MODEL_SETTINGS, RecipeStep
from empcurate.sources.locations import locate
from empcurate.store.folder import Folder, is_dataset
from empcurate.store.step import check_ours
from empcurate.store.tables import WRITES

_NEEDS = {
    "supplement": "profiles",
    "paraphrase": "statements",
    "score": "annotations",
    "select": "scores",
}
_TASK_NEEDS = {"empathy": "statements", "pairs": "dpo", "strategy": "annotations"}


def check_recipe(steps: list[RecipeStep], budget: float | None) -> None:
    tables: dict[Path, set[str]] = {}  # that each folder has by now
    for folder in {step.folder for step in steps}:
        check_ours(folder)
        tables[folder] = set(Folder(folder).manifest.table_names() if is_dataset(folder) else [])
    for number, step in enumerate(steps):
        try:
            _check_models(step.settings, budget)
            step.command.check(step.settings)
            _check_input(step, tables)
            if step.command.__name__ == "paraphrase" and step.source == step.folder:
                before = (each for each in steps[:number] if each.folder == step.folder)
                check_in_place(step.settings, [each.command.__name__ for each in before])
        except InputError as error:
            raise InputError(f"Step '{step.name}': {error}") from None
        copied = tables[step.source] if step.source else {"statements"}  # by `clean`
        tables[step.folder].update(WRITES.get(step.command.__name__, copied))


def _check_input(step: RecipeStep, tables: dict[Path, set[str]]) -> None:
    name, own = step.command.__name__, step.settings
    if step.source is None:
        for location in filter(None, (getattr(own, key, None) for key in INPUT_SETTINGS)):
            if not is_dataset(location):
                locate(location)
        return
    needed = _TASK_NEEDS[own.task] if name == "verify" else _NEEDS.get(name)
    if name in ("export", "evaluate"):
        needed = own.table
    if needed and needed not in tables[step.source]:
        raise InputError(f"no step before it makes the table '{needed}'; reorder the steps.")


def _check_models(settings: Any, budget: float | None) -> None:
    for key in MODEL_SETTINGS:
        named = getattr(settings, key, None) or ()
        for model in [named] if isinstance(named, str) else named:
            endpoint = Endpoint.parse(model, settings)
            endpoint.check()
            if price_of(endpoint) is None and budget is not None:
                raise InputError(
                    f"a budget needs the price of {endpoint.label}, which is unknown; give its "
                    "endpoint input_price and output_price, in USD per million tokens."
                )
