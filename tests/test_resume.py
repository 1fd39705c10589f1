"""Nothing is lost or paid twice."""

import errno
import json
import signal
import sys
from pathlib import Path

import datasets
import pytest
from builders import cli, dialogue, manifest, shards, start, wait_until

import empcurate


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
@pytest.mark.parametrize(("kill", "share"), [("SIGKILL", 0.3), ("SIGKILL", 0.9), ("SIGINT", 0.5)])
def test_a_killed_run_resumes_to_the_same_bytes(care, server, kill, share):
    whole = care(60, out=care.folder / "whole")
    calls = len(server.requests)
    server.requests.clear()
    server.delay = 0.03
    process = start(*care.arguments(60), "--concurrency", 4)
    wait_until(lambda: len(server.requests) >= share * calls)
    process.send_signal(getattr(signal, kill))
    _, errors = process.communicate()
    assert kill == "SIGKILL" or (process.returncode == 1 and "Traceback" not in errors)
    server.delay = 0
    care(60)
    assert shards(care.out) == shards(whole.folder)
    assert calls <= len(server.requests) <= calls + 4 * (kill == "SIGKILL")


@pytest.mark.skipif(sys.platform == "win32", reason="needs POSIX signals")
def test_a_second_ctrl_c_drops_the_calls_and_their_cost_is_marked_as_assumed(care, server):
    server.delay, prices = 600, {"input_price": 10, "output_price": 100}
    process = start(*care.arguments(), "--input-price", 10, "--output-price", 100)
    wait_until(lambda: server.requests)
    process.send_signal(signal.SIGINT)
    assert any("Ctrl-C again" in line for line in process.stderr)
    process.send_signal(signal.SIGINT)
    assert ("Traceback" in process.communicate()[1], process.returncode) == (False, 1)
    assert "has not finished" in cli("inspect", care.out).stderr
    server.delay = 0
    known = care(**prices).summary
    usage = manifest(care.out)["steps"]["distill"]["usage"]
    assert (known["assumed_cost"], usage["assumed_cost"] > 0.2) == (0, True)
    assert usage["cost"] - usage["assumed_cost"] == pytest.approx(known["cost"])
    assert "of it assumed" in Path(empcurate.report(care.out), "report.html").read_text("utf-8")


def test_load_dataset_gives_the_rows_of_the_latest_run(care):
    for count in (3, 5):
        assert len(datasets.load_dataset(str(care(count).folder), "profiles")["train"]) == count


def test_a_finished_run_is_free_and_one_more_example_pays_for_itself(care, server):
    care(20)
    before = shards(care.out), manifest(care.out)
    assert care(20).summary["calls"] == 0
    assert (shards(care.out), manifest(care.out)) == before
    assert care(20, max_tokens=500, concurrency=3).summary["calls"] == 0
    assert 2 <= care([dialogue(99), *map(dialogue, range(20))]).summary["calls"] <= 3


def test_folders_can_share_a_cache_and_another_model_does_not_hit_it(care, server):
    cache = care.folder / "shared.sqlite"
    calls = care(cache=cache).summary["calls"]
    assert care(cache=cache, out=care.folder / "b").summary["calls"] == 0
    assert care(cache=cache, teacher=f"other@{server.url}").summary["calls"] == calls


def test_two_runs_cannot_write_one_folder(care, server):
    server.delay = 60
    first = start(*care.arguments())
    try:
        wait_until(lambda: server.requests)
        second = cli(*care.arguments())
    finally:
        first.kill()
        first.communicate()
    assert second.exit_code == 1
    assert "Another run" in second.stderr


@pytest.mark.parametrize("name", ["notes.txt", "README.md", "manifest.json"])
def test_a_folder_with_other_files_is_left_alone(care, name):
    care.out.mkdir()
    (care.out / name).write_text('{"mine": 1}')
    assert cli(*care.arguments()).exit_code == 2
    assert [path.name for path in care.out.iterdir()] == [name]
    assert (care.out / name).read_text() == '{"mine": 1}'


def test_a_full_disk_leaves_the_last_good_tables(care, monkeypatch):
    care(10)
    before = shards(care.out), manifest(care.out)

    def full(_):
        raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr("os.fsync", full)
        with pytest.raises(empcurate.RunStopped, match="disk is full"):
            care(20)
    assert (shards(care.out), manifest(care.out)) == before
    assert care(20).summary["calls"] == 0


@pytest.mark.parametrize("renames", range(6))
def test_a_commit_that_dies_half_way_is_finished_by_the_next_reader(care, monkeypatch, renames):
    care(6)
    new = shards(care(20, out=care.folder / "whole").folder)
    real, left = Path.replace, iter(range(renames))

    def dying(path, target):
        if next(left, None) is None:
            raise SystemExit
        return real(path, target)

    with monkeypatch.context() as patch, pytest.raises(SystemExit):
        patch.setattr(Path, "replace", dying)
        care(20)
    assert empcurate.inspect(care.out).summary["tables"]["profiles"] == 20
    assert shards(care.out) == new


def test_a_damaged_cache_says_what_to_do(care):
    care()
    (care.out / ".cache" / "answers.sqlite").write_bytes(b"junk" * 999)
    with pytest.raises(empcurate.RunStopped, match=r"answers\.sqlite is damaged; delete it"):
        care()


def test_a_newer_format_is_refused(care):
    care(1)
    (care.out / "manifest.json").write_text(json.dumps({"format_version": 99}))
    for result in (cli("inspect", care.out), cli(*care.arguments())):
        assert result.exit_code == 2
        assert "upgrade empcurate" in result.stderr
