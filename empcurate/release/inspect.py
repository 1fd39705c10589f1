"""`inspect`: what a file or a dataset folder holds."""

from itertools import islice
from typing import Any

from empcurate.errors import InputError
from empcurate.sources.describe import describe
from empcurate.sources.settings import InspectSettings
from empcurate.store.folder import Folder, is_dataset
from empcurate.store.result import Result


def inspect(settings: InspectSettings) -> Result:
    if is_dataset(settings.path):
        return Result(settings.path, _describe_folder(Folder(settings.path), settings))
    if settings.table:
        raise InputError(f"{settings.path} is not a dataset folder; leave --table out.")
    return Result(settings.path, describe(settings.path, settings.rows, settings, settings))


def _describe_folder(folder: Folder, settings: InspectSettings) -> dict[str, Any]:
    manifest = folder.manifest
    tables = {name: folder.count(name) for name in manifest.table_names()}
    table = settings.table or next((name for name, rows in tables.items() if rows), "rejects")
    return {
        "kind": "dataset",
        "format": "empcurate",
        "format_version": manifest.format_version,
        "tables": tables,
        **({"statements": tables["statements"]} if "statements" in tables else {}),
        "steps": {
            name: step.model_dump(include={"counts", "usage", "stale"})
            for name, step in manifest.steps.items()
        },
        "table": table,
        "rows": list(islice(folder.rows(table), settings.rows)),
    }
