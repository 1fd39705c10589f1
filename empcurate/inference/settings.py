"""Settings of the models that several commands run on this machine."""

from typing import Annotated

from empcurate.settings import Location, option

DEFAULT_EMBEDDING_MODEL = "sentence-transformers/all-MiniLM-L6-v2"
EmbeddingModel = Annotated[Location, option("A mean-pooled sentence encoder.", "MODEL")]
