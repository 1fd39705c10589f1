"""Dry runs, prices and the budget."""

import asyncio
import shutil

import pytest
from builders import manifest, shards
from standin import completion, sensible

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


@pytest.mark.parametrize(
    "script", [lambda body: asyncio.sleep(5), lambda body: completion(sensible(body), usage=None)]
)
def test_a_call_of_unknown_cost_is_charged_in_full(care, server, script):
    server.script = script
    with pytest.raises(empcurate.RunStopped, match="budget"):
        care(budget=0.1, timeout=0.3, **PRICES)
    assert 0 < len(server.requests) <= 4
