import json
import subprocess
import sys

from builders import chat, cli, write_jsonl

HEAVY = "torch transformers ctranslate2 openai pyarrow numpy pandas datasets sklearn duckdb"


def test_help_imports_nothing_heavy():
    command = [sys.executable, "-X", "importtime", "-m", "empcurate", "distill", "--help"]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    imported = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert "typer" in imported
    assert not imported & set(HEAVY.split())


def test_inspect_gives_counts_and_full_rows(tmp_path):
    path = write_jsonl(tmp_path / "d.jsonl", [chat("long " * 99 + "end", "b", "c", "d")])
    report = json.loads(cli("inspect", path, "--json").stdout)
    assert [report[key] for key in ("dialogues", "utterances", "examples")] == [1, 4, 2]
    assert report["rows"][0]["turns"][0]["text"].endswith("long end")


def test_users_text_cannot_steer_the_terminal(tmp_path):
    path = write_jsonl(tmp_path / "d.jsonl", [chat("a\x1b[2Jb", "c")])
    output = cli("inspect", path).stdout
    assert "[2Jb" in output
    assert "\x1b" not in output


def test_wrong_usage_exits_with_2_and_names_the_flag(care):
    result = cli(*care.arguments(), "--max-history", 0)
    assert (result.exit_code, result.stdout) == (2, "")
    assert result.stderr.startswith("Error: --max-history: should be greater")
    assert cli("inspect", care.folder / "missing.csv").exit_code == 2
