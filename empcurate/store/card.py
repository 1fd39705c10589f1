"""The dataset card, made from the manifest. Its header lets `datasets` load the folder."""

import re

import yaml

from empcurate.store.manifest import Input, Manifest, StepRecord


def render_card(manifest: Manifest) -> str:
    header: dict[str, object] = {
        "license": manifest.license or "unknown",
        "language": ["en"],
        "tags": ["empcurate", "synthetic", "empathetic-dialogue"],
    }
    lines = ["| table | split | rows |", "|---|---|---:|"]
    configs: list[dict[str, object]] = []
    for table in manifest.table_names():
        shards = manifest.shards(table)
        files = []
        for split in dict.fromkeys(shard.split for shard in shards):
            part = [shard for shard in shards if shard.split == split]
            files.append({"split": split, "path": [shard.path for shard in part]})
            lines.append(f"| `{table}` | {split} | {sum(shard.rows for shard in part):,} |")
        if files:
            configs.append({"config_name": table, "data_files": files})
    if configs:
        header["configs"] = configs
    return "\n".join(
        [
            f"---\n{yaml.safe_dump(header, sort_keys=False)}---\n",
            "<!-- empcurate writes this file anew after each step. -->\n",
            "# Empathetic dialogue training data\n",
            "Built with empcurate. Load a table with `datasets.load_dataset(FOLDER, TABLE)`.",
            "`manifest.json` has each step's settings, input hashes, counts and cost.\n",
            *lines,
            *(_section(name, step) for name, step in manifest.steps.items()),
            "\n## Limits\n",
            "Models wrote or labelled these rows, unless a step above says that people did. They",
            "are for research. They are not clinical advice, and no clinician has checked them.\n",
        ]
    )


def _section(name: str, step: StepRecord) -> str:
    lines = [f"\n## `{name}`\n"]
    if step.stale:
        lines.append("**Stale:** its input has changed, so its rows and figures no longer hold.\n")
    else:
        lines += [f"{note}\n" for note in step.notes]
    lines += [f"- {model.role.capitalize()}: {_code(model.name)}" for model in step.models]
    lines += [f"- {_source(source)}" for source in step.inputs]
    if rejects := step.counts.get("rejects"):
        lines.append("- Rejects: " + ", ".join(f"{n:,} `{why}`" for why, n in rejects.items()))
    return "\n".join(lines)


def _source(source: Input) -> str:
    terms = "unknown"
    if source.presumed_license:
        terms = f"`{source.presumed_license}`, presumed from the file's layout"
    return f"{source.role.capitalize()}: {_code(source.format)} format; licence {terms}"


def _code(text: str) -> str:
    return "`" + re.sub(r"[`\s]+", " ", text) + "`"
