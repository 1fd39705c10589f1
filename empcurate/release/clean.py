"""`clean`: mask personal data, then drop test-set overlap, toxic text and near-duplicates."""

from collections import Counter
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Any

import pyarrow as pa

from empcurate.curate.embedding import Embedding
from empcurate.curate.near import EmbeddingFinder, MinHashFinder
from empcurate.curate.overlap import HeldOut
from empcurate.curate.personal import mask_row
from empcurate.curate.statements import statement_table
from empcurate.curate.toxicity import toxicity_filter, toxicity_note
from empcurate.errors import InputError
from empcurate.models.weights import Weights
from empcurate.progress import progress_bar
from empcurate.release.settings import CleanSettings
from empcurate.release.texts import exchange_of, training_tables
from empcurate.store.chunks import Chunks
from empcurate.store.folder import Folder, is_dataset
from empcurate.store.result import Result
from empcurate.store.spool import Spool
from empcurate.store.step import Step, open_step
from empcurate.store.workbench import open_workbench

Row = dict[str, Any]
Rows = Iterator[tuple[str, Row]]  # each with its split
_PAIRED = ("sft", "dpo")
_BATCH = 1024
_KEYS = pa.schema(
    [
        ("place", pa.int64()),
        ("is_first", pa.bool_()),
        *((n, pa.string()) for n in ("id", "example", "split", "text", "whole", "overlap")),
    ]
)


def check(settings: CleanSettings) -> None:
    _Cleaner(settings)


def clean(settings: CleanSettings) -> Result:
    cleaner = _Cleaner(settings)
    with open_step("clean", settings.out, settings) as step:
        cleaner.start(step)
        counts: dict[str, Any] = {}
        if is_dataset(settings.dataset):
            folder = Folder(settings.dataset)
            names = settings.table or training_tables(folder.manifest)
            for name in names:
                if name in ("profiles", "scores", "answers", "rejects"):
                    raise InputError(f"Table '{name}' has no text to train on; name another.")
                step.read_from(folder, name)
                rows = ((s, row) for s, batch in folder.batches(name) for row in batch.to_pylist())
                cleaner.clean(name, rows, folder.schema(name) or pa.schema([]))
            for name in () if settings.table else ("eval", "annotations"):
                splits = {shard.split for shard in folder.manifest.shards(name)}
                if name not in names and "test" in splits:
                    step.read_from(folder, name)
                    rows = (("test", row) for row in folder.rows(name, "test"))
                    cleaner.copy_test_rows(name, rows, folder.schema(name))
            facts = {name: folder.manifest.fact(name) for name in ("strategy_set", "retrieval")}
            counts = {name: fact for name, fact in facts.items() if fact}
        else:
            schema, texts = statement_table(step, settings.dataset, settings.text_column)
            cleaner.clean("statements", (("train", row) for row in texts), schema)
        return step.finish({**counts, "masked": dict(sorted(cleaner.masked.items()))})


class _Cleaner:
    def __init__(self, settings: CleanSettings) -> None:
        if Path(settings.dataset).resolve() == Path(settings.out).resolve():
            raise InputError(
                "`clean` writes a copy, and leaves its input alone; give --out another folder."
            )
        self._settings = settings
        self._held_out = HeldOut(settings.against, settings.text_column)
        asked = settings.toxicity or settings.preset == "small" or settings.max_toxicity is not None
        self._toxicity = toxicity_filter(settings) if asked else None
        self._embedding = (
            Embedding(Weights(settings.embedding_model)) if settings.max_cosine else None
        )
        self.masked: Counter[str] = Counter()

    def start(self, step: Step) -> None:
        self._step, settings = step, self._settings
        self._bench = step.resources.enter_context(open_workbench(step.scratch))
        self._chunks = Chunks(self._bench, step.chunks, step.cluster)
        step.record.models += [self._toxicity.scorer.use] if self._toxicity else []
        step.record.models += [self._embedding.weights.use("embeddings")] if self._embedding else []
        step.record.notes += [
            toxicity_note(self._toxicity)
            if self._toxicity
            else "This step did not check toxicity.",
            "Contact details and account numbers are masked. Names and addresses are not."
            if settings.mask
            else "Personal data is not masked.",
        ]

    def copy_test_rows(self, table: str, rows: Rows, schema: pa.Schema) -> None:
        """Only repeats go, which would count twice. A filtered test set would flatter a student."""
        spool = self._read(table, rows)
        if self._settings.max_jaccard:
            texts = "SELECT place, split, whole AS text, text AS reply FROM keys"
            self._sweep("near_duplicate", texts, MinHashFinder(self._settings.max_jaccard))
        self._write(table, spool, schema)

    def _masked(self, row: Row) -> Row:
        return mask_row(row, self.masked) if self._settings.mask else row

    def clean(self, table: str, rows: Rows, schema: pa.Schema) -> None:
        spool, bench = self._read(table, rows), self._bench
        if self._toxicity:
            scored = self._chunks.attach(self._toxicity, "FROM keys ANTI JOIN gone USING (place)")
            bench.run(
                f"""INSERT INTO gone SELECT place, {self._toxicity.verdict} AS reason, NULL,
                    to_json(struct_pack(text, toxicity)) FROM ({scored}) WHERE reason IS NOT NULL"""
            )
        if table in _PAIRED:
            self._drop_other_rows()
        self._drop_near_duplicates()
        if table in _PAIRED:
            self._drop_other_rows()
        self._write(table, spool, schema)

    def _drop_other_rows(self) -> None:
        """A matched example's two rows stay or go together, which keeps the decisions 1:1."""
        self._bench.run(
            """INSERT INTO gone SELECT keys.place, 'other_row_dropped', NULL,
                   to_json(struct_pack(text, match_id))
               FROM keys ANTI JOIN gone USING (place)
               JOIN (SELECT example, min(id) AS match_id FROM keys SEMI JOIN gone USING (place)
                     GROUP BY example) USING (example)"""
        )

    def _write(self, table: str, spool: Spool[Any], schema: pa.Schema) -> None:
        bench = self._bench
        gone = {place for (place,) in bench.run("SELECT place FROM gone")}
        writer = self._step.table(table, schema)
        for start, batch in spool:
            for place, (split, row) in enumerate(batch, start):
                if place not in gone:
                    writer.add(row, split)
        for rejects in bench.batches(
            f"""SELECT keys.id, 'clean_{table}' AS stage, reason, if(other IS NULL, detail,
                    to_json(struct_pack(text := keys.whole, match_id := first.id,
                                        match := first.whole,
                                        similarity := detail::DOUBLE))::TEXT) AS detail
                FROM keys JOIN gone USING (place) LEFT JOIN keys AS first ON first.place = other
                ORDER BY gone.place"""
        ):
            self._step.reject_batch(rejects)

    def _read(self, table: str, rows: Rows) -> Spool[Any]:
        """Mask the rows and set them aside. Table `keys` gets what they are compared by, and
        table `gone` the first to be dropped."""
        self._step.claim(table)
        spool, start = self._step.spool(table), 0
        self._bench.run("DROP TABLE IF EXISTS keys")
        self._bench.insert("keys", _KEYS.empty_table())
        keys: list[Row] = []
        latest = None
        while batch := [(split, self._masked(row)) for split, row in islice(rows, 64)]:
            spool[start] = batch
            for place, (split, row) in enumerate(batch, start):
                turns, text = exchange_of(table, row)
                # Earlier turns are left out, or a dialogue's examples would all match each other.
                whole = "\n".join([*turns[-1:], text])
                overlap = self._held_out.match([*turns, text]) if split == "train" else None
                example = row.get("example_id") if table in _PAIRED else None
                is_first, latest = example is None or example != latest, example
                where = {"place": place, "id": row["id"], "example": example, "split": split}
                where["is_first"] = is_first
                keys.append({**where, "text": text, "whole": whole, "overlap": overlap})
            start += len(batch)
            if len(keys) >= 20_000:
                self._bench.insert("keys", pa.Table.from_pylist(keys, _KEYS))
                keys.clear()
        self._bench.insert("keys", pa.Table.from_pylist(keys, _KEYS))
        self._bench.run(
            """CREATE OR REPLACE TABLE gone AS SELECT place, 'test_overlap' AS reason,
                   NULL::BIGINT AS other,
                   to_json(struct_pack(text, match := overlap))::TEXT AS detail
               FROM keys WHERE overlap IS NOT NULL"""
        )
        return spool

    def _drop_near_duplicates(self) -> None:
        """An example's rows are alike on purpose, so the first stands for them."""
        left = """SELECT place, split, whole AS text FROM keys ANTI JOIN gone USING (place)
                  WHERE is_first"""
        if self._settings.max_jaccard:
            self._sweep("near_duplicate", left, MinHashFinder(self._settings.max_jaccard))
        if self._embedding:
            embedded = self._chunks.attach(self._embedding, left)
            self._sweep("same_meaning", embedded, EmbeddingFinder(self._settings.max_cosine))

    def _sweep(self, reason: str, rows: str, finder: MinHashFinder | EmbeddingFinder) -> None:
        """Test rows go first, so that a training row gives way to the test row that it repeats."""
        found = []
        with progress_bar(reason.replace("_", " ").capitalize(), self._bench.count(rows)) as bar:
            for batch in self._bench.batches(f"FROM ({rows}) ORDER BY split, place", _BATCH):
                places = batch["place"].to_pylist()
                matches = zip(places, finder.match(places, batch), strict=True)
                found += [(place, m[0], f"{m[1]:.3f}") for place, m in matches if m]
                bar.update(batch.num_rows)
        if found:
            columns = dict(zip(("place", "other", "detail"), zip(*found, strict=True), strict=True))
            self._bench.insert("gone", pa.table({**columns, "reason": [reason] * len(found)}))
