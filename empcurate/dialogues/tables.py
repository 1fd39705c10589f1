"""The table of whole conversations."""

import pyarrow as pa

from empcurate.tables import MESSAGES, Table, texts

DIALOGUES = Table(
    "dialogues",
    pa.schema(
        [
            *texts("id", "source_id"),
            ("messages", MESSAGES),
            ("strategies", pa.list_(pa.list_(pa.string()))),
            *texts("emotion", "topic", "language", "risk"),
            ("risk_score", pa.float64()),
            ("risk_turn", pa.int32()),
        ]
    ),
    turns="messages",
    use=("train",),
    family="id",
    shown=("emotion", "topic", "language", "risk"),
)
