"""The job that embeds texts."""

from functools import cached_property

import numpy as np
import pyarrow as pa

from empcurate.inference.encoder import Embedder, Floats
from empcurate.inference.weights import ModelJob


class Embedding(ModelJob):
    """A vector is stored as float16 bytes."""

    name, batch = "embeddings", 2048
    inputs: tuple[str, ...] = ("text",)
    outputs = pa.schema([("vector", pa.binary())])

    @cached_property
    def _model(self) -> Embedder:
        return Embedder(self.weights)

    def __call__(self, rows: pa.Table) -> pa.Table:
        return pa.table([self.embed(rows["text"].to_pylist())], schema=self.outputs)

    def embed(self, texts: list[str]) -> list[bytes]:
        return [v.tobytes() for v in self._model.embed(texts).astype(np.float16)] if texts else []


def vectors_of(stored: list[bytes]) -> Floats:
    return np.frombuffer(b"".join(stored), np.float16).reshape(len(stored), -1).astype(np.float32)
