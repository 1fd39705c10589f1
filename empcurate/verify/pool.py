"""The rows to verify, however many, and their embeddings."""

import pyarrow as pa

from empcurate.curate.duplicates import text_id
from empcurate.curate.embedding import Embedding, vectors_of
from empcurate.models.weights import Weights
from empcurate.sources.records import Broken
from empcurate.sources.scratch import first_seen
from empcurate.sources.statements import read_statements
from empcurate.store.chunks import Chunks
from empcurate.store.folder import Folder, is_dataset
from empcurate.store.ids import digest
from empcurate.store.rejects import Reject
from empcurate.store.shards import TableWriter
from empcurate.store.step import Step
from empcurate.store.workbench import open_workbench
from empcurate.verify.learner import Features, Learner
from empcurate.verify.settings import VerifySettings

SAMPLE = 20_000  # rows of a larger pool that one round looks at
_TEXTS = pa.schema([("id", pa.string()), ("text", pa.string())])


class Pool:
    """The view `pool` has the rows, with their `split` and their `place` in the table."""

    def __init__(self, settings: VerifySettings, step: Step) -> None:
        self.bench = step.resources.enter_context(open_workbench(step.scratch))
        self.chunks = Chunks(self.bench, step)
        self.embedding = Embedding(Weights(settings.embedding_model))
        self.embedded: dict[str, bytes] = {}  # of a small pool, for the final pass
        self._seed = settings.seed
        if is_dataset(settings.dataset):
            folder = Folder(settings.dataset)
            step.read_from(folder, "statements")
            root, shards = folder.path, folder.shards("statements")
            self.schema = folder.schema("statements") or _TEXTS
        else:
            root, self.schema = step.scratch, _TEXTS
            writer = TableWriter(root, "pool", _TEXTS)
            _read_file(settings, step, writer)
            shards = writer.close()
        self.bench.view("pool", root, shards, self.schema)
        [(checksum,)] = self.bench.run("SELECT bit_xor(md5_number(text)) FROM pool")
        self.fingerprint = digest(checksum)
        self.size = sum(shard.rows for shard in shards)

    def sample(self, purpose: str, size: int, rows: str = "pool") -> list[tuple[str, str, str]]:
        """Id, text and root of random rows, in random order."""
        root = "root_id" if "root_id" in self.schema.names else "id"
        query = f"SELECT id, text, {root} FROM {rows} ORDER BY md5_number(id || ?) LIMIT {size}"
        return self.bench.run(query, digest(self._seed, purpose))

    def features(self, texts: list[str]) -> Features:
        self.bench.run("DROP TABLE IF EXISTS wanted")
        self.bench.insert("wanted", pa.table({"text": texts, "place": range(len(texts))}))
        embedded = self.chunks.attach(self.embedding, "FROM wanted")
        blobs = [
            row[0] for row in self.bench.run(f"SELECT vector FROM ({embedded}) ORDER BY place")
        ]
        if self.size <= SAMPLE:
            self.embedded.update(zip(texts, blobs, strict=True))
        return Features.of(texts, vectors_of(blobs))


def _read_file(settings: VerifySettings, step: Step, writer: TableWriter) -> None:
    source = read_statements(settings.dataset, settings.text_column)
    step.record.inputs.append(source.as_input("texts"))
    with first_seen() as earlier:
        for row in source:
            if isinstance(row, Broken):
                step.reject(row.as_reject())
                continue
            key, line = text_id(row.text), f"line {row.line}"
            if first := earlier(key, line) or (row.id and earlier(f"id {row.id}", line)):
                step.reject(Reject(row.id or key, "read", "duplicate", f"{line} repeats {first}"))
            else:
                writer.add({"id": row.id or key, "text": row.text})


class Probability:
    """The job of the final pass. It keeps no embeddings, which would outweigh a large corpus."""

    name, batch = "probabilities", 4096
    inputs: tuple[str, ...] = ("text",)
    outputs = pa.schema([("probability", pa.float32())])

    def __init__(self, pool: Pool, learner: Learner, labels: object) -> None:
        self._embedding, self._embedded, self._learner = pool.embedding, pool.embedded, learner
        self.fingerprint = digest(pool.embedding.fingerprint, labels)

    def __call__(self, rows: pa.Table) -> pa.Table:
        texts = rows["text"].to_pylist()
        new = iter(self._embedding.embed([text for text in texts if text not in self._embedded]))
        vectors = vectors_of([self._embedded.get(text) or next(new) for text in texts])
        chances = self._learner.probabilities(Features.of(texts, vectors))
        return pa.table([chances.round(4)], schema=self.outputs)
