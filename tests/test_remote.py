"""Remote teachers: their answers, faults, dialects and keys."""

import asyncio
import json
import time
from collections import Counter

import pytest
from aiohttp import web
from builders import chat, cli, rows, shards
from standin import StandIn, completion, error, sensible, stage_of, text_of

import empcurate

DRAFT = '{"trace": "SECRET", "decision": "USE", "response": "SECRET"}'
WRAPPINGS = {
    "fence": lambda j: completion(f"Here you go:\n```json\n{j}\n```\nDone."),
    "think": lambda j: completion(f"<think>SECRET {DRAFT}</think>\n{j}"),
    "no opening tag": lambda j: completion(f"{DRAFT} SECRET\n</think>\n\n{j}"),
    "brackets": lambda j: completion(f"[THINK]{DRAFT}[/THINK]{j}"),
    "channels": lambda j: completion(f"<|channel|>analysis{DRAFT}<|channel|>final<|message|>{j}"),
    "after": lambda j: completion(f"{j}<think>{DRAFT}"),
    "in a field": lambda j: completion(j.replace("Kind", "<think>SECRET</think> Kind")),
    "reasoning": lambda j: completion(j, reasoning=DRAFT),
    "reasoning_content": lambda j: completion(j, reasoning_content=DRAFT),
    "parts": lambda j: completion(
        [{"type": "thinking", "thinking": DRAFT}, {"type": "text", "text": j}]
    ),
    "case": lambda j: completion(j.replace('"decision": "USE"', '"Decision": "use"')),
}


@pytest.mark.parametrize("wrap", WRAPPINGS.values(), ids=WRAPPINGS)
def test_every_wrapping_gives_the_plain_answers_rows(care, server, wrap):
    plain = care(8, out=care.folder / "plain")
    server.script = lambda body: wrap(json.dumps(sensible(body)))
    assert care(8).summary["calls"] == plain.summary["calls"]
    assert shards(care.out) == shards(plain.folder)


BAD = {
    "malformed": (lambda: completion('{"emotion": "sad" oops'), "oops", 3),
    "cut_off": (lambda: completion('{"emotion": "sa', "length"), "sa", 2),
    "refused": (lambda: completion(None, refusal="I cannot."), "I cannot.", 2),
    "prompt_too_long": (lambda: error(400, "maximum context length is 9"), "length is 9", 1),
}


def person(number, body):
    return f"person{number}," in text_of(body)


@pytest.mark.parametrize("reason", BAD)
def test_a_bad_answer_is_retried_within_a_bound_then_is_one_reject_for_good(care, server, reason):
    answer, raw, calls = BAD[reason]
    server.script = lambda body: answer() if person(3, body) else None
    care()
    [reject] = [row for row in rows(care.out, "rejects") if row["stage"] == "profile"]
    assert reject["reason"] == reason
    assert raw in reject["detail"]
    assert sum(person(3, body) for body in server.requests) == calls
    assert care().summary["calls"] == 0


def test_an_over_long_field_is_repaired_and_a_cut_answer_gets_more_room(care, server):
    def script(body):
        if stage_of(body) == "profile" and body["max_tokens"] < 3000:
            return completion("<think>hm", "length")
        if stage_of(body) == "winner" and len(body["messages"]) == 2:
            return {**sensible(body), "response": "blah " * 1000}
        return None

    server.script = script
    assert care().summary["rejects"].keys() <= {"surplus"}
    assert (
        "over 2000 characters"
        in server.requests[-1 - server.count("loser")]["messages"][3]["content"]
    )


def test_passing_faults_change_no_row_and_retry_after_is_kept(care, server):
    clean = care(out=care.folder / "clean")
    seen, times = Counter(), []

    def script(body):
        seen[json.dumps(body)] += 1
        if person(0, body) and stage_of(body) == "profile":
            times.append(time.monotonic())
        faults = [
            error(429, headers={"retry-after-ms": "200"}),
            error(503),
            web.Response(text="<html>"),
        ]
        return dict(enumerate(faults, 1)).get(seen[json.dumps(body)])

    server.script = script
    care()
    assert shards(care.out) == shards(clean.folder)
    assert times[1] - times[0] >= 0.2


def test_examples_lost_to_a_fault_are_tried_again_on_the_next_run(care, server):
    server.script = lambda body: error(500, "boom") if person(3, body) else None
    assert care().summary["rejects"]["server_error"] == 1
    assert care().summary["rejects"]["server_error"] == 1
    server.script = lambda body: None
    summary = care().summary
    assert "server_error" not in summary["rejects"]
    assert 2 <= summary["calls"] <= 3


def test_many_hopeless_rows_among_good_ones_never_stop_a_rerun(care, server):
    server.script = lambda body: error(400, "odd") if "topic1" in text_of(body) else None
    assert (
        care(70).summary["rejects"]["bad_request"]
        == care(70).summary["rejects"]["bad_request"]
        > 20
    )


def test_one_slow_call_does_not_hold_up_the_others(care, server):
    async def script(body):
        while person(0, body) and server.count("winner") < 39:
            await asyncio.sleep(0.01)

    server.script = script
    assert "timeout" not in care(40, concurrency=2, timeout=60).summary["rejects"]
    assert server.most_in_flight == 2


def test_a_timeout_is_a_reject(care, server):
    server.script = lambda body: asyncio.sleep(5) if person(0, body) else None
    assert care(3, timeout=0.3).summary["rejects"]["timeout"] == 1


def test_concurrency_falls_to_what_the_server_takes(care, server):
    server.delay = 0.02
    server.script = lambda body: error(429) if server.in_flight > 4 else None
    assert "rate_limited" not in care(40, concurrency=64).summary["rejects"]


@pytest.mark.parametrize("limit", [{"rpm": 1200}, {"tpm": 1200 * 120}])
def test_rates_are_spread_over_the_minute(care, server, limit):
    times = []
    server.script = lambda body: times.append(time.monotonic())
    care(4, out=care.folder / "warm")
    times.clear()
    care(4, **limit)
    assert times[-1] - times[0] >= 0.04 * (len(times) - 2)


@pytest.mark.parametrize(
    ("answer", "remedy"),
    [
        (lambda: error(401), "key_env"),
        (lambda: error(429, code="insufficient_quota"), "no credit"),
        (lambda: error(402), "no credit"),
        (lambda: error(404, code="model_not_found"), "check the model's name"),
        (lambda: error(429, headers={"Retry-After": "7200"}), "120 minutes"),
        (lambda: error(500), "keep failing"),
        (lambda: completion("no"), "stronger model"),
    ],
)
def test_a_hopeless_run_stops_early_with_a_remedy(care, server, answer, remedy):
    server.script = lambda body: answer()
    result = cli(*care.arguments(500), "--concurrency", 4)
    assert (result.exit_code, result.stdout) == (1, "")
    assert remedy in result.stderr
    assert len(server.requests) < 200


def test_a_short_run_without_any_answer_stops_too(care, server):
    server.script = lambda body: error(500)
    with pytest.raises(empcurate.RunStopped, match="keep failing"):
        care(2)
    server.close, close = lambda: None, server.close
    close()
    with pytest.raises(empcurate.RunStopped, match="server is running"):
        care(2)


def test_the_schema_is_strict_with_the_trace_before_the_decision(care, server):
    care(1)
    wanted = server.requests[1]["response_format"]["json_schema"]
    assert wanted["strict"]
    assert wanted["schema"]["required"] == ["trace", "decision", "response"]
    assert wanted["schema"]["additionalProperties"] is False
    assert server.requests[1]["store"] is False


def test_what_a_server_refuses_is_left_out_and_said(care, server, caplog):
    def picky(body):
        if body["response_format"]["type"] == "json_schema":
            return error(400, "This response_format type is unavailable now")
        if "max_tokens" in body:
            return error(400, "'max_tokens' is not supported. Use 'max_completion_tokens' instead.")
        refused = [name for name in ("temperature", "logprobs", "store") if name in body]
        return error(400, f"Unsupported parameter: '{refused[0]}'") if refused else None

    server.script = picky
    assert care().summary["rejects"].keys() <= {"surplus"}
    assert server.requests[-1].keys() == {
        "model",
        "messages",
        "response_format",
        "max_completion_tokens",
    }
    assert caplog.text.count("refuses json_schema") == 1


def test_a_prompt_that_the_server_cut_silently_is_a_reject(care, server):
    server.script = lambda body: completion(sensible(body), usage=(4096, 9))
    result = care([chat("word " * 9000, "r")], max_history=10**5)
    assert result.summary["rejects"] == {"prompt_too_long": 1}


def test_identical_requests_in_flight_share_one_call(care, server):
    server.delay = 0.05
    care([chat("Hello", f"Reply {n}") for n in range(10)])
    assert (len(server.requests), len(rows(care.out, "profiles"))) == (1, 10)


def test_openai_credentials_go_to_their_own_endpoint_only(care, server, monkeypatch):
    own = StandIn()
    secrets = {"API_KEY": "sk-secret-1", "ORG_ID": "secret-2", "CUSTOM_HEADERS": "X-A: secret-3"}
    for name, value in {**secrets, "BASE_URL": own.url}.items():
        monkeypatch.setenv(f"OPENAI_{name}", value)
    monkeypatch.setenv("OTHER_KEY", "other-key-4")
    care(1)
    care(2, teacher=f"{server.model},key_env=OTHER_KEY")
    care(1, teacher="gpt-x")
    own.close()
    assert "secret" not in str(server.headers)
    assert server.headers[-1]["Authorization"] == "Bearer other-key-4"
    assert own.headers[0]["Authorization"] == "Bearer sk-secret-1"


def test_a_key_that_the_server_echoes_reaches_no_file_or_message(care, server, monkeypatch):
    monkeypatch.setenv("KEY", "sk-very-secret")
    server.script = lambda body: error(400, "bad sk-very-secret") if person(1, body) else None
    result = cli(*care.arguments()[:-1], f"{server.model},key_env=KEY")
    assert "bad [key]" in str(rows(care.out, "rejects"))
    assert "very-secret" not in result.output
    assert not any(b"very-secret" in p.read_bytes() for p in care.out.rglob("*") if p.is_file())


@pytest.mark.parametrize(
    "model",
    [
        "m@http://me:hunter2@127.0.0.1:9/v1",
        "m@http://127.0.0.1:9/v1?key=hunter2",
        "m@http://127.0.0.1:9/v1,key_env=hunter2",
        "m@http://127.0.0.1:9/v1,key=hunter2",
        "m@http://127.0.0.1:9/v1,rpm=hunter2",
        "m@127.0.0.1:9",
        "http://127.0.0.1:9/v1",
        "local:",
    ],
)
def test_a_mistaken_model_is_refused_without_being_repeated(care, model):
    result = cli(*care.arguments()[:-1], model)
    assert result.exit_code == 2
    assert "hunter2" not in result.output
