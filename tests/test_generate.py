import zlib

import pytest
from builders import cli, rows, shards
from standin import completion, text_of

import empcurate


def fresh(body):
    return {
        "statements": [
            f"{n + 1}. I feel it {zlib.crc32(text_of(body).encode())} {n}" for n in range(25)
        ]
    }


@pytest.fixture
def generate(tmp_path, server):
    server.script = fresh
    usual = {"out": tmp_path / "out", "teacher": server.model, "preset": "small"}
    return lambda **settings: empcurate.generate(**{**usual, **settings})


def test_it_stops_at_the_count_and_a_larger_one_pays_for_the_rest(generate, server, tmp_path):
    assert generate(count=60, dry_run=True).summary["calls"] == 3
    result = generate(count=60)
    first = rows(result.folder, "statements")
    assert (result.summary["stopped"], len(first), len(server.requests)) == ("count_reached", 60, 3)
    assert all(r["level"] == 0 and r["text"].startswith("I feel") for r in first)
    assert generate(count=60).summary["calls"] == 0
    assert generate(count=100).summary["calls"] == 1
    assert rows(result.folder, "statements")[:60] == first
    assert len({text_of(body) for body in server.requests}) == 4
    assert shards(generate(count=100, concurrency=1, out=tmp_path / "b").folder) == shards(
        result.folder
    )


def test_it_says_when_new_statements_dry_up(server, tmp_path):
    server.script = lambda body: {
        "statements": ["I get it.", "i get it", "At least you tried.", "Fuck you."]
    }
    arguments = "--teacher", server.model, "--preset", "small", "--out", tmp_path / "out"
    result = cli("generate", "--count", 10**6, *arguments)
    assert (result.exit_code, "dried up" in result.stdout) == (0, True)
    assert len(server.requests) <= 40
    flags = [(row["text"], row["sympathy"]) for row in rows(tmp_path / "out", "statements")]
    assert flags == [("I get it.", False), ("At least you tried.", True)]
    assert [row["reason"] for row in rows(tmp_path / "out", "rejects")] == ["toxic"]


def test_a_bad_answer_is_a_reject_and_other_calls_make_up_for_it(generate, server):
    server.script = lambda b: (
        completion("no") if text_of(b) == text_of(server.requests[0]) else fresh(b)
    )
    summary = generate(count=50).summary
    assert (summary["statements"], summary["rejects"]) == (50, {"malformed": 1})
