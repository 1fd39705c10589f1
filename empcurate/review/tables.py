"""The table of `verify`. It has its pool's columns too."""

from empcurate.exports import columns
from empcurate.tables import Table

VERIFIED = Table(
    "verified",
    reply="text",
    use=("train",),
    replaces="statements",
    family="root_id",
    shown=("level", "label_source"),
    exports={"trl": columns("text")},
)
