"""What every command returns."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import datasets
    import pandas
    import pyarrow as pa


class Result:
    """What a command did. `summary` is what `--json` prints."""

    def __init__(self, folder: str | os.PathLike[str], summary: dict[str, Any]) -> None:
        self.folder = Path(folder)
        self.summary = summary

    def __repr__(self) -> str:
        return f"Result({str(self.folder)!r}, {self.summary!r})"

    def to_arrow(self, table: str, split: str | None = None) -> "pa.Table":
        """A table of the folder, all splits unless one is named. An empty one has no columns."""
        import pyarrow as pa

        from empcurate.store.folder import Folder

        batches = [batch for _, batch in Folder(self.folder).batches(table, split, size=65536)]
        return pa.concat_tables(batches) if batches else pa.table({})

    def to_pandas(self, table: str, split: str | None = None) -> "pandas.DataFrame":
        return self.to_arrow(table, split).to_pandas()

    def to_dataset(self, table: str, split: str | None = None) -> "datasets.Dataset":
        import datasets

        return datasets.Dataset(self.to_arrow(table, split))
