"""The rows of a table's train split that `train` uses."""

from dataclasses import dataclass
from functools import cached_property

import pyarrow as pa
import pyarrow.compute

from empcurate.store.folder import Folder


@dataclass(frozen=True)
class TrainingRows:
    folder: Folder
    table: str
    limit: int | None = None
    sample: int | None = None
    seed: int = 0

    def has_column(self, name: str) -> bool:
        return name in getattr(self.folder.schema(self.table), "names", ())

    def sampled(self, rows: pa.Table) -> pa.Table:
        """Those of `rows` that are in the sample, or all of them if there is none."""
        return rows.filter(pa.compute.is_in(rows["id"], self._ids)) if self.sample else rows

    def read(self) -> pa.Table:
        batches = self.folder.batches(self.table, "train")
        return pa.concat_tables(self.sampled(batch) for _, batch in batches).slice(0, self.limit)

    @cached_property
    def _ids(self) -> pa.Array:
        assert self.sample
        return pa.array(self.folder.sample(self.table, "train", self.sample, self.seed))
