"""The rows to verify, however many, and their embeddings."""

from functools import cached_property

import numpy as np
import pyarrow as pa

from empcurate.curate.duplicates import text_id
from empcurate.models.encoder import Embedder, Floats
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

_TEXTS = pa.schema([("id", pa.string()), ("text", pa.string())])


class Pool:
    """The view `pool` has the rows, with their `split` and their `place` in the table."""

    def __init__(self, settings: VerifySettings, step: Step) -> None:
        self.bench = step.resources.enter_context(open_workbench(step.scratch))
        self.chunks = Chunks(self.bench, step.chunks)
        self.embedding = Embedding(Weights(settings.embedding_model))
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
        blobs = self.bench.run(f"SELECT vector FROM ({embedded}) ORDER BY place")
        self.embedding.recent = dict(zip(texts, (blob for (blob,) in blobs), strict=True))
        return Features.of(texts, self.embedding.vectors(texts))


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


class Embedding:
    """The job that embeds texts, as float16."""

    name, batch = "embeddings", 2048
    inputs: tuple[str, ...] = ("text",)
    outputs = pa.schema([("vector", pa.binary())])

    def __init__(self, weights: Weights) -> None:
        self.weights, self.fingerprint = weights, digest(weights.revision)
        self.recent: dict[str, bytes] = {}  # the last sample's, which is all of a small pool

    @cached_property
    def _model(self) -> Embedder:
        return Embedder(self.weights)

    def __call__(self, rows: pa.Table) -> pa.Table:
        return pa.table([self._blobs(rows["text"].to_pylist())], schema=self.outputs)

    def vectors(self, texts: list[str]) -> Floats:
        flat = np.frombuffer(b"".join(self._blobs(texts)), np.float16)
        return flat.reshape(len(texts), -1).astype(np.float32)

    def _blobs(self, texts: list[str]) -> list[bytes]:
        new = [text for text in texts if text not in self.recent]
        vectors = list(self._model.embed(new).astype(np.float16)) if new else []
        found = {text: vector.tobytes() for text, vector in zip(new, vectors, strict=True)}
        return [found.get(text) or self.recent[text] for text in texts]


class Probability:
    """The job of the final pass. It keeps no embeddings, which would outweigh a large corpus."""

    name, batch = "probabilities", 4096
    inputs: tuple[str, ...] = ("text",)
    outputs = pa.schema([("probability", pa.float32())])

    def __init__(self, embedding: Embedding, learner: Learner, labels: object) -> None:
        self._embedding, self._learner = embedding, learner
        self.fingerprint = digest(embedding.fingerprint, labels)

    def __call__(self, rows: pa.Table) -> pa.Table:
        texts = rows["text"].to_pylist()
        chances = self._learner.probabilities(Features.of(texts, self._embedding.vectors(texts)))
        return pa.table([chances.round(4)], schema=self.outputs)
