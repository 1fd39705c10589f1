"""Whether a variant still says what its root statement says."""

from functools import cached_property

import numpy as np
import pyarrow as pa

from empcurate.inference.encoder import Classifier, Embedder
from empcurate.inference.weights import ModelJob


class Similarity(ModelJob):
    """The cosine between the embeddings of a variant and its root."""

    name, batch = "similarity", 4096
    inputs: tuple[str, ...] = ("root", "text")
    outputs = pa.schema([("similarity", pa.float32())])

    @cached_property
    def _model(self) -> Embedder:
        return Embedder(self.weights)

    def __call__(self, rows: pa.Table) -> pa.Table:
        roots = rows["root"].combine_chunks().dictionary_encode()
        vectors = self._model.embed([*rows["text"].to_pylist(), *roots.dictionary.to_pylist()])
        of_root = vectors[rows.num_rows :][roots.indices.to_numpy()]
        cosines = np.clip((vectors[: rows.num_rows] * of_root).sum(axis=1), -1, 1)
        return pa.table([cosines.round(4)], schema=self.outputs)


class Entailment(ModelJob):
    """How likely it is that the root implies the variant. It catches opposites."""

    name, batch = "entailment", 2048
    inputs: tuple[str, ...] = ("root", "text")
    outputs = pa.schema([("entailment", pa.float32())])

    @cached_property
    def _model(self) -> Classifier:
        return Classifier(self.weights)

    def __call__(self, rows: pa.Table) -> pa.Table:
        pairs = zip(rows["root"].to_pylist(), rows["text"].to_pylist(), strict=True)
        odds = np.exp(self._model.logits(list(pairs)))
        chances = odds[:, self.weights.labels.index("entailment")] / odds.sum(axis=1)
        return pa.table([chances.round(4)], schema=self.outputs)
