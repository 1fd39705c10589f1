"""Servers that go down or silent, and limits of the machine."""

import asyncio
import signal
import sys

import pytest
from builders import chat, dialogue, rows, shards, start, wait_until
from standin import error, text_of

import empcurate

posix = pytest.mark.skipif(sys.platform == "win32", reason="needs signals and resource limits")


def test_an_outage_is_waited_out_and_costs_no_row(care, server):
    whole = care(30, out=care.folder / "whole")
    server.requests.clear()
    server.script = lambda body: error(503) if 20 < len(server.requests) < 400 else None
    assert care(30).summary["calls"] == whole.summary["calls"]
    assert shards(care.out) == shards(whole.folder)


def test_an_outage_that_lasts_stops_the_run_which_then_resumes(care, server):
    server.script = lambda body: error(503) if len(server.requests) > 20 else None
    with pytest.raises(empcurate.RunStopped, match="server_error"):
        care(30, outage_wait=0.3)
    server.script = lambda body: None
    assert care(30).summary["rejects"].keys() <= {"surplus"}


def test_a_server_that_never_answers_gets_one_round_of_calls(care, server):
    server.script = lambda body: asyncio.sleep(30)
    with pytest.raises(empcurate.RunStopped, match="--timeout"):
        care(200, timeout=0.3)
    assert len(server.requests) <= 12


@pytest.mark.parametrize("status", [403, 500, 503])
def test_a_long_last_dialogue_whose_calls_all_fail_is_rejects(care, server, status):
    cursed = chat(*(f"cursed {n}" for n in range(60)))
    server.script = lambda body: error(status, "no") if "cursed" in text_of(body) else None
    for _ in range(2):
        care([*map(dialogue, range(6)), cursed], outage_wait=1)
        assert len(rows(care.out, "profiles")) == 6


@posix
def test_sigterm_keeps_the_calls_in_flight(care, server):
    server.delay = 0.5
    process = start(*care.arguments(40))
    wait_until(lambda: server.in_flight)
    process.send_signal(signal.SIGTERM)
    assert "run the same command" in process.communicate()[1]
    server.delay = 0
    assert care(40).summary["cached"] > 0
    assert len(server.requests) == len({str(body) for body in server.requests})


@posix
def test_few_open_files_mean_fewer_calls_in_flight(care, server):
    import resource

    def limit():
        resource.setrlimit(resource.RLIMIT_NOFILE, (64, 64))

    server.delay = 0.02
    process = start(*care.arguments(150), "--concurrency", 256, preexec_fn=limit)
    assert "ulimit -n" in process.communicate()[1]
    assert (process.returncode, len(rows(care.out, "profiles"))) == (0, 150)
