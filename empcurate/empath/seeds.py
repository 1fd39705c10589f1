"""Level 0: the statements that a corpus grows from."""

import logging
from collections.abc import Collection, Iterable, Iterator
from itertools import islice
from pathlib import Path

import pyarrow as pa

from empcurate.curate.duplicates import text_id
from empcurate.empath.settings import ParaphraseSettings
from empcurate.errors import InputError
from empcurate.settings import SampleOptions
from empcurate.sources.records import Broken
from empcurate.sources.statements import read_statements
from empcurate.store.folder import Folder, is_dataset
from empcurate.store.ids import split_of
from empcurate.store.step import Step
from empcurate.store.workbench import Workbench

log = logging.getLogger(__name__)

NOT_IN_PLACE = (
    "Seeds are paraphrased in their own folder only if `generate` wrote them and all are used as "
    "they are (not verified, limited, split anew or filtered more strictly); set another `out`."
)
Seed = tuple[str, str | None]  # its text, and its split if it has one already
_SEEDS = pa.schema([("place", pa.int64()), *((n, pa.string()) for n in ("id", "text", "split"))])
CANDIDATES = "SELECT *, NULL::TEXT AS parent_id, id AS root_id FROM seeds"


def load_seeds(
    bench: Workbench, seeds: Iterable[Seed], options: SampleOptions, start: int = 0
) -> int:
    """Fill table `seeds`, numbered from `start`, and return how many there are."""
    bench.run("DROP TABLE IF EXISTS seeds")
    bench.insert("seeds", _SEEDS.empty_table())
    numbered = enumerate(seeds, start)
    while batch := list(islice(numbered, 50_000)):
        rows = []
        for place, (text, split) in batch:
            key = text_id(text)
            split = split or split_of(key, options.holdout, options.seed)
            rows.append({"place": place, "id": key, "text": " ".join(text.split()), "split": split})
        bench.insert("seeds", pa.Table.from_pylist(rows, _SEEDS))
    return bench.count("FROM seeds")


def check_in_place(settings: ParaphraseSettings, before: Collection[str]) -> None:
    """`before` names the steps that have written the folder by then."""
    reshaped = settings.holdout or settings.limit is not None
    if reshaped or "verify" in before or "generate" not in before:
        raise InputError(NOT_IN_PLACE)


class SeedSource:
    """A file's statements, or a dataset folder's: its verified ones, if it has them."""

    def __init__(self, settings: ParaphraseSettings) -> None:
        self._settings = settings
        location = settings.statements
        self._folder = Folder(location) if is_dataset(location) else None
        self._file = None if self._folder else read_statements(location, settings.text_column)
        self.in_place = Path(location).resolve() == Path(settings.out).resolve()

    def read(self, step: Step) -> Iterator[Seed]:
        seeds = self._from_folder(self._folder, step) if self._folder else self._from_file(step)
        return islice(seeds, self._settings.limit)

    def _from_file(self, step: Step) -> Iterator[Seed]:
        assert self._file
        step.record.inputs.append(self._file.as_input("statements"))
        for statement in self._file:
            if isinstance(statement, Broken):
                step.reject(statement.as_reject())
            else:
                yield statement.text, None

    def _from_folder(self, folder: Folder, step: Step) -> Iterator[Seed]:
        steps = folder.manifest.steps
        own = "paraphrase" if self.in_place else None
        # In place, a `verified` table that came after the paraphrases is about them.
        verified = "verified" in folder.manifest.table_names() and own not in steps
        table = "verified" if verified else "statements"
        if self.in_place:
            check_in_place(self._settings, [name for name in steps if name != "verify" or verified])
        if verified:
            log.info("Using the verified statements of %s.", folder.path)
        step.read_from(folder, table)
        for split, batch in folder.batches(table, columns=["text"], without=own):
            for text in batch["text"].to_pylist():
                yield text, None if self._settings.holdout else split
