"""Which command writes which tables. Each also has its part of `rejects`."""

WRITES = {
    "distill": ("profiles", "sft", "dpo", "eval"),
    "supplement": ("articles",),
    "generate": ("statements",),
    "paraphrase": ("statements",),
    "verify": ("verified",),
    "annotate": ("annotations",),
    "score": ("scores",),
    "select": ("selected", "mix"),
    "evaluate": ("answers",),
}
TABLES = (*dict.fromkeys(table for tables in WRITES.values() for table in tables), "rejects")
