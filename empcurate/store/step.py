"""One command's turn at a dataset folder: it stages tables and rejects, then commits them."""

import errno
import logging
import tempfile
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import Any

import pyarrow as pa

from empcurate.errors import InputError, RunStopped
from empcurate.settings import OutputOptions
from empcurate.store.commit import LOCK, STAGING, commit, locked, settle
from empcurate.store.folder import is_dataset
from empcurate.store.manifest import Manifest, StepRecord
from empcurate.store.rejects import Reject
from empcurate.store.result import Result
from empcurate.store.shards import REJECTS, TableWriter
from empcurate.store.spool import Spool

log = logging.getLogger(__name__)

CACHE = ".cache"
SPEND = ".spend.sqlite"
LABELS = "labels.sqlite"
# What an unfinished first run leaves behind, and what file browsers add.
_HARMLESS = (LOCK, STAGING, CACHE, SPEND, LABELS, ".DS_Store", "Thumbs.db", "desktop.ini")


class Step:
    """Use through `open_step`. Fill in `record` along the way, and end with `finish`."""

    def __init__(self, name: str, folder: Path, scratch: Path, settings: OutputOptions) -> None:
        self.name, self.folder, self.scratch = name, folder, scratch
        self.manifest = Manifest.load(folder) if is_dataset(folder) else Manifest()
        self.manifest.license = settings.license or self.manifest.license
        self.record = StepRecord(settings=asdict(settings))
        self.reasons: Counter[str] = Counter()
        self.resources = ExitStack()
        self._writers = {"rejects": TableWriter(scratch, "rejects", REJECTS, f"-{name}")}

    def depend_on(self, table: str) -> None:
        """Note that this step reads a table of its own folder, and is stale once that changes."""
        self.record.reads[table] = self.manifest.fingerprint(table, self.name)

    def table(self, name: str, schema: pa.Schema) -> TableWriter:
        """Start this step's part of a table. A part added to another step's has tagged shards."""
        plain = f"{name}/train-00000.parquet", f"{name}/test-00000.parquet"
        shared = any(shard.path in plain for shard in self.manifest.shards(name, self.name))
        tag = f"-{self.name}" if shared else ""
        self._writers[name] = TableWriter(self.scratch, name, schema, tag)
        return self._writers[name]

    def reject(self, reject: Reject) -> None:
        self.reasons[reject.reason] += 1
        self._writers["rejects"].add({name: getattr(reject, name) for name in REJECTS.names})

    def spool(self, name: str) -> Spool[Any]:
        return self.resources.enter_context(closing(Spool(self.scratch / f"{name}.sqlite")))

    def finish(self, counts: dict[str, Any], **this_run: Any) -> Result:
        """Commit. `counts` go into the manifest; `this_run` only into the result's summary."""
        self.resources.close()
        tables = self.record.tables = {name: w.close() for name, w in self._writers.items()}
        self.record.counts = {
            **counts,
            "tables": {name: sum(s.rows for s in shards) for name, shards in tables.items()},
            "rejects": dict(sorted(self.reasons.items(), key=lambda item: (-item[1], item[0]))),
        }
        self.manifest.steps[self.name] = self.record
        self.manifest.mark_stale()
        commit(self.folder, self.manifest)
        for name, step in self.manifest.steps.items():
            if step.stale:
                log.warning("The input of `%s` has changed; run it again to update it.", name)
        return Result(self.folder, {**self.record.counts, **this_run})


@contextmanager
def open_step(
    name: str, out: str, settings: OutputOptions, *, dry_run: bool = False
) -> Iterator[Step]:
    """Lock `out` for the step. A dry run takes no lock, and leaves `out` as it is."""
    folder = Path(out)
    _check_ours(folder)
    try:
        with ExitStack() as stack:
            if dry_run:
                scratch = Path(stack.enter_context(tempfile.TemporaryDirectory()))
            else:
                folder.mkdir(parents=True, exist_ok=True)
                stack.enter_context(locked(folder))
                stack.callback(settle, folder)
                scratch = folder / STAGING
                scratch.mkdir(exist_ok=True)
            step = Step(name, folder, scratch, settings)
            stack.enter_context(step.resources)
            yield step
    except (PermissionError, NotADirectoryError) as error:
        raise InputError(f"Cannot use {error.filename}: {error.strerror}; check it.") from error
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EROFS):
            raise
        raise RunStopped(
            f"The disk is full or read-only, so {folder} keeps its last good tables; free some "
            "space, then run the same command to resume."
        ) from error


def _check_ours(folder: Path) -> None:
    if folder.is_file():
        raise InputError(f"{folder} is a file; give --out a new or empty folder.")
    if folder.is_dir() and not is_dataset(folder):
        others = sorted(p.name for p in folder.iterdir() if not p.name.startswith(_HARMLESS))
        if others:
            raise InputError(
                f"{folder} holds other files ({others[0]}) and is not a dataset folder; "
                "give --out a new or empty folder."
            )
