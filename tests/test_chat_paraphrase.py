"""A chat model as the paraphraser and as the toxicity scorer, and a small model that it teaches."""

import json
import re
import zlib

import pytest
import tiny
from builders import cli, manifest, rows, shards
from hypothesis import given
from hypothesis import strategies as st
from standin import completion, error, keys_of, text_of

import empcurate
from empcurate.curate.toxicity import ATTRIBUTES
from empcurate.inference.paraphraser import has_dried_up

SEEDS = [" ".join(f"w{10 * n + k}" for k in range(6)) for n in range(4)]
PRICES = {"input_price": 1, "output_price": 4}


def answers(body):
    """Variants add words to the statement. A text with w199 is an insult."""
    if "insult" in keys_of(body):
        return {name: 90 * (name == "insult" and "w199" in text_of(body)) for name in ATTRIBUTES}
    text, count = re.search(r"Statement: (.*)\s+Write (\d+)", text_of(body)).groups()
    mark = 100 + zlib.crc32(text_of(body).encode()) % 60
    return {"variants": [f"{n + 1}. {text} w{mark} w{160 + n}" for n in range(int(count))]}


@pytest.fixture
def grow(tmp_path, server, embedder):
    server.script = answers

    def run(seeds=SEEDS, **settings):
        (tmp_path / "seeds.txt").write_text("\n".join(seeds))
        usual = {"model": server.model, "embedding_model": embedder, "out": tmp_path / "out"}
        usual |= {"preset": "small", "levels": 1, "variants": 5, "min_similarity": 0.3}
        return empcurate.paraphrase(tmp_path / "seeds.txt", **{**usual, **settings})

    return run


def test_one_call_gives_many_variants_and_nothing_is_paid_for_twice(grow, server):
    result = grow(levels=2, later_variants=2)
    assert [level["kept"] for level in result.summary["levels"]] == [4, 20, 40]
    assert result.summary["calls"] == len(server.requests) == 24
    table = {row["id"]: row for row in rows(result.folder, "statements")}
    for row in (row for row in table.values() if row["level"]):
        assert row["text"].startswith(table[row["parent_id"]]["text"])
    assert "stand-in" in (result.folder / "README.md").read_text()
    before = shards(result.folder)
    assert grow(levels=2, later_variants=2).summary["calls"] == 0
    assert shards(result.folder) == before


def test_more_variants_pay_only_for_the_extra_calls(grow, server):
    grow(variants=25)
    assert grow(variants=50).summary["calls"] == 4
    assert len({text_of(body) for body in server.requests}) == 8


def test_the_variants_go_through_the_filters_and_extra_ones_are_left_out(grow, server):
    said = [SEEDS[0].upper(), f"not {SEEDS[0]}", "w90 w91", f" “{SEEDS[0]}\nw7” ", "w8", "w9"]
    server.script = lambda _: {"variants": said}
    level = grow(SEEDS[:1], variants=4).summary["levels"][1]
    assert level["dropped"] == {"duplicate": 1, "negation": 1, "drifted": 1}
    assert level["kept"] == 1


def test_a_failed_call_is_a_reject_and_is_tried_again(grow, server):
    server.script = lambda body: error(400, "no") if SEEDS[3] in text_of(body) else answers(body)
    result = grow(concurrency=1)
    assert result.summary["levels"][1]["kept"] == 15
    [reject] = rows(result.folder, "rejects")
    assert (reject["stage"], reject["reason"]) == ("level_1", "bad_request")
    server.script = answers
    again = grow().summary
    assert (again["calls"], again["levels"][1]["kept"], again["rejects"]) == (1, 20, {})


def test_a_statement_that_yields_nothing_new_is_not_asked_about_again(grow, server):
    same = {"variants": [f"{SEEDS[0]} w{100 + n}" for n in range(25)]}
    server.script = lambda _: same
    assert grow(SEEDS[:1], variants=200, min_new=0.2).summary["calls"] == 2


@given(st.lists(st.text("ab ", min_size=1), min_size=1), st.floats(0.01, 1))
def test_repeats_are_never_new(texts, share):
    assert has_dried_up(texts, [f"{text.upper()}!" for text in texts], share)
    assert not has_dried_up(texts, texts, None)


def test_a_dry_run_gives_the_cost_of_a_kept_row_by_the_share_that_a_trial_kept(grow, server):
    guess = grow(variants=50, dry_run=True, **PRICES).summary
    assert (guess["calls"], guess["yield_measured"], server.requests) == (8, False, [])
    assert guess["cost_per_row"] == pytest.approx(guess["cost"] / guess["levels"][1]["kept"])
    trial = grow(variants=50, limit=1, **PRICES).summary["levels"][1]
    known = grow(variants=50, levels=2, later_variants=5, dry_run=True, **PRICES).summary
    assert known["yield_measured"]
    assert known["levels"][1]["kept"] == 4 * trial["kept"]
    assert known["calls"] == 6 + 4 * trial["kept"]
    assert len(server.requests) == 2


def test_the_cli_prints_the_cost_and_the_budget_stops_a_run(tmp_path, server, embedder):
    server.script = lambda body: completion(answers(body), usage=(1000, 1000))
    (tmp_path / "seeds.txt").write_text("\n".join(SEEDS))
    command = ["paraphrase", tmp_path / "seeds.txt", "--model", server.model, "--preset", "small"]
    command += ["--embedding-model", embedder, "--out", tmp_path / "out"]
    command += ["--input-price", 1, "--output-price", 4]
    assert "for each kept row" in cli(*command, "--dry-run").stdout
    assert cli(*command, "--budget", 0.02).exit_code == 1
    assert 0 < len(server.requests) <= 4


def test_a_local_chat_model_is_known_by_its_folder_or_prefix(grow, tmp_path):
    model = tiny.chat_model(tmp_path / "chat", said="Okay.")
    for name in (model, f"local:{model}"):
        result = grow(SEEDS[:1], model=name, variants=3, min_similarity=-1)
        assert [row["text"] for row in rows(result.folder, "statements")][1].startswith("Okay.")
    assert result.summary["calls"] == 0


def test_settings_that_do_not_fit_the_model_are_refused(grow, tmp_path):
    with pytest.raises(empcurate.InputError, match="--prompts"):
        grow(template="Say: {text}")
    with pytest.raises(empcurate.InputError, match="--sampling-temperature"):
        grow(model=tiny.t5(tmp_path / "t5", SEEDS), min_new=0.5)


def test_a_header_of_the_model_is_not_stored(grow, server):
    model = f"{server.model},header.X-Key=hush"
    folder = grow(model=model, toxicity=model).folder
    assert not any(b"hush" in path.read_bytes() for path in folder.rglob("*") if path.is_file())


def test_a_chat_model_scores_toxicity_for_each_command(grow, server, tmp_path):
    result = grow([*SEEDS[:2], "w199"], toxicity=server.model, variants=2)
    assert (result.summary["rejects"], result.summary["calls"]) == ({"toxic": 1}, 2 + 7)
    assert set(rows(result.folder, "statements")[0]["toxicity"].values()) == {0}

    settings = {"out": tmp_path / "clean", "toxicity": server.model, "max_cosine": 0}
    asked = len(server.requests)
    assert empcurate.clean(tmp_path / "seeds.txt", dry_run=True, **settings).summary["calls"] == 3
    assert len(server.requests) == asked and not settings["out"].exists()
    assert empcurate.clean(tmp_path / "seeds.txt", **settings).summary["rejects"] == {"toxic": 1}
    assert manifest(settings["out"])["steps"]["clean"]["usage"]["calls"] == 3

    listed = {"statements": ["w1 w2", "w199", "w3 w4"]}
    server.script = lambda body: listed if "statements" in keys_of(body) else answers(body)
    models = {"teacher": server.model, "toxicity": server.model}
    made = empcurate.generate(count=2, out=tmp_path / "made", **models)
    assert [row["text"] for row in rows(made.folder, "statements")] == ["w1 w2", "w3 w4"]


def test_a_text_that_the_scorer_refuses_is_never_taken_for_safe(grow, server):
    server.script = lambda body: completion("No.") if SEEDS[0] in text_of(body) else answers(body)
    assert grow(levels=0, toxicity=server.model).summary["rejects"] == {"unscored": 1}


def test_the_recipe_teaches_a_small_model_that_then_paraphrases(tmp_path, server, embedder):
    def teach(body):
        if "statements" in keys_of(body):
            return {"statements": SEEDS}
        return {"variants": [text_of(body).partition("\n")[0].partition(": ")[2] + " w100"]}

    server.script = teach
    model = tiny.t5(tmp_path / "t5", [*SEEDS, "w100 w101 Paraphrase this sentence:"])
    training = ["learning_rate=0.02", "max_steps=80", "save_strategy=no"]
    changes = [f"endpoints.teacher={server.model}", "count=4", "toxicity=off", "min_entailment=0"]
    changes += [f"embedding_model={embedder}", f"paraphraser.model={model}", "corpus.variants=1"]
    changes += [f"paraphraser.set={json.dumps(training)}"]
    changes += [f"corpus.statements={tmp_path / 'seeds.txt'}"]
    (tmp_path / "seeds.txt").write_text("\n".join(SEEDS))
    out = tmp_path / "out"
    assert empcurate.run("paraphraser", out=out, set=changes, dry_run=True).summary["calls"] == 5
    steps = empcurate.run("paraphraser", out=out, set=changes).summary["steps"]
    assert (steps["paraphraser"]["rows"], steps["paraphraser"]["method"]) == (4, "paraphraser")
    learnt = {row["text"] for row in rows(out / "corpus", "statements") if row["level"]}
    assert learnt == {f"{seed} w100" for seed in SEEDS}
    assert empcurate.run("paraphraser", out=out, set=changes).summary["calls"] == 0


def test_a_folder_without_paraphrases_teaches_no_paraphraser(grow, tmp_path):
    model = tiny.t5(tmp_path / "t5", SEEDS)
    with pytest.raises(empcurate.InputError, match="run `paraphrase`"):
        empcurate.train(
            grow(levels=0).folder, method="paraphraser", model=model, out=tmp_path / "s"
        )
