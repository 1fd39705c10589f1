"""Dry runs, prices and the budget."""

import asyncio
import json
import shutil

import pytest
from aiohttp import web
from builders import articles, manifest, rows, shards, write_jsonl
from standin import completion, sensible, text_of

import empcurate

PRICES = {"input_price": 10, "output_price": 100, "max_tokens": 100}
DEAREST = 0.011  # of a call that has 100 tokens in and 100 out


def dearest(body):
    return completion(sensible(body), usage=(100, 100))


def test_a_dry_run_makes_no_call_and_no_folder_and_knows_the_cache(care, server):
    estimate = care(30, dry_run=True, **PRICES).summary
    assert not server.requests
    assert not care.out.exists()
    assert estimate["cost"] == pytest.approx(
        (estimate["input_tokens"] * 10 + estimate["output_tokens"] * 100) / 1e6
    )
    assert estimate["calls"] == care(30).summary["calls"]
    assert care(30, dry_run=True).summary["calls"] == 0


def test_an_unknown_price_is_not_zero_and_a_listed_one_is_found(care, server):
    assert care(dry_run=True).summary["cost"] is None
    with pytest.raises(empcurate.InputError, match="--input-price"):
        care(budget=1)
    assert not server.requests
    summary = care(1, teacher=f"gpt-4o-mini@{server.url}").summary
    assert summary["cost"] == pytest.approx(2 * (100 * 0.15 + 20 * 0.6) / 1e6)


def test_the_budget_holds_with_calls_in_flight_and_over_runs(care, server):
    server.script, server.delay = dearest, 0.02
    for _ in range(2):
        with pytest.raises(empcurate.RunStopped, match="larger --budget"):
            care(30, budget=0.3, **PRICES)
        assert 0.25 < len(server.requests) * DEAREST <= 0.3
    care(30, budget=5, **PRICES)
    paid = len(server.requests)
    assert manifest(care.out)["steps"]["distill"]["usage"]["cost"] == pytest.approx(paid * DEAREST)
    whole = care(30, out=care.folder / "whole", **PRICES)
    assert (whole.summary["calls"], shards(whole.folder)) == (paid, shards(care.out))


def test_spending_outlives_the_cache_and_is_priced_once_the_price_is_known(care, server):
    server.script = dearest
    paid = care().summary["calls"]
    shutil.rmtree(care.out / ".cache")
    with pytest.raises(empcurate.RunStopped, match="budget"):
        care(budget=paid * DEAREST, **PRICES)
    assert len(server.requests) == paid


def test_an_answer_without_usage_is_charged_in_full(care, server):
    server.script = lambda body: completion(sensible(body), usage=None)
    with pytest.raises(empcurate.RunStopped, match="budget"):
        care(budget=0.1, **PRICES)
    assert 0 < len(server.requests) <= 4


def test_a_timeout_is_charged_in_full(care, server):
    server.script = lambda body: asyncio.sleep(5) if "person3," in text_of(body) else None
    assert care(6, timeout=0.3, **PRICES).summary["assumed_cost"] > 2 * DEAREST


def test_hidden_thinking_is_paid_for_within_the_budget(care, server):
    def thinking(body):
        answer = json.loads(completion(sensible(body), usage=(100, 20)).text)
        answer["usage"]["total_tokens"] = 1100
        return web.json_response(answer)

    server.script, server.delay, each = thinking, 0.02, 0.101
    with pytest.raises(empcurate.RunStopped, match="budget"):
        care(30, budget=1, **PRICES)
    assert 0.7 < len(server.requests) * each <= 1
    summary = care(30, **PRICES).summary
    assert summary["cost"] == pytest.approx(summary["calls"] * each)


def test_an_added_article_changes_hardly_any_noise_document(care):
    def noise():
        care(80, holdout=1, eval_only=True)
        return {(x["id"], x["noise_document"]) for x in rows(care.out, "eval")}

    before = noise()
    write_jsonl(care.knowledge, [{"title": "Bees", "text": "Keep bees."}, *articles()])
    assert len(before - noise()) <= 0.1 * len(before)
