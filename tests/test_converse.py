import json
import re
import zlib
from collections import Counter
from pathlib import Path

import pytest
import tiny
from builders import chat, cli, manifest, rows, shards, write_jsonl
from hypothesis import given, settings
from hypothesis import strategies as st
from standin import StandIn, completion, keys_of, text_of
from talks import WORDS, line, talker, whole

import empcurate
from empcurate.curate.strategies import load_strategies
from empcurate.dialogues.plans import Planner


@pytest.fixture
def converse(tmp_path, server):
    server.script = talker
    usual = {"out": tmp_path / "out", "teacher": server.model, "risk_model": "off", "count": 6}
    return lambda **own: empcurate.converse(**{**usual, **own})


def said(row):
    return [message["content"] for message in row["messages"]]


def sent(body):
    return "\n".join(message["content"] for message in body["messages"])


@pytest.mark.parametrize("mode", ["whole", "self-play"])
def test_a_larger_count_pays_only_for_the_extra_dialogues(converse, server, tmp_path, mode):
    each = 1 if mode == "whole" else 6
    assert converse(mode=mode, turns=3, dry_run=True).summary["calls"] == 6 * each
    assert (server.requests, (tmp_path / "out").exists()) == ([], False)
    result = converse(mode=mode, turns=3)
    first = rows(result.folder, "dialogues")
    assert (result.summary["stopped"], len(server.requests)) == ("count_reached", 6 * each)
    for row in first:
        assert [m["role"] for m in row["messages"]] == ["user", "assistant"] * 3
        assert [len(labels) for labels in row["strategies"]] == [0, 1] * 3
        assert {x for labels in row["strategies"] for x in labels} <= {*load_strategies(None)}
        assert all(row["plan"].values()) and row["emotion"] == row["plan"]["emotion"]
    assert len({row["plan"]["topic"] for row in first}) == 6
    assert converse(mode=mode, turns=3, count=9, dry_run=True).summary["calls"] == 3 * each
    assert converse(mode=mode, turns=3, count=9).summary["calls"] == 3 * each
    assert rows(result.folder, "dialogues")[:6] == first
    again = converse(mode=mode, turns=3, count=9, concurrency=1, out=tmp_path / "b")
    assert shards(again.folder) == shards(result.folder)
    assert rows(converse(mode=mode, seed=1).folder, "dialogues")[0]["plan"] != first[0]["plan"]


def test_the_supporter_never_sees_the_plan_and_the_seeker_not_the_guidelines(
    converse, server, tmp_path
):
    seeker = StandIn()
    seeker.script = talker
    (tmp_path / "rules.txt").write_text("Never mention $money.\n")
    rules = {"system": "You work for Harbour Line.", "guidelines": tmp_path / "rules.txt"}
    result = converse(seeker=seeker.model, **rules)
    seeker.close()
    assert result.summary["mode"] == "self-play"
    ours, theirs = ("\n".join(map(sent, each.requests)) for each in (server, seeker))
    for row in rows(result.folder, "dialogues"):
        for name in ("topic", "persona", "style", "secret"):
            assert row["plan"][name] in theirs and row["plan"][name] not in ours
        assert f"You: {said(row)[0]}\nListener: {said(row)[1]}" in theirs
    assert all("Harbour Line.\nNever mention $money." in sent(body) for body in server.requests)
    assert "Harbour Line" not in theirs
    assert "Never mention $money." in (result.folder / "README.md").read_text()


def rewrite(**texts):
    def change(turns, body):
        for name, text in texts.items():
            turns[int(name[1:])]["text"] = text(turns, body) if callable(text) else text
        return turns

    return change


def secret(turns, body):
    return "I admit " + re.search(r"outline says so: (.*)", text_of(body))[1]


@pytest.mark.parametrize(
    ("reason", "change"),
    [
        ("not_alternating", lambda turns, _: [turns[0], *turns[2:]]),
        ("not_alternating", lambda turns, _: turns[1:]),
        ("not_alternating", rewrite(t2="It broke. Supporter: How sad.")),
        ("wrong_length", lambda turns, _: turns[:2]),
        ("wrong_length", lambda turns, _: []),
        ("assistant_voice", rewrite(t2="I’m sorry to hear that you are low. I'm here to help.")),
        ("assistant_voice", rewrite(t0="Hello! How can I assist you today?")),
        ("placeholder", rewrite(t2="They want me to move to [country].")),
        ("thanks_loop", rewrite(t4="Thank you, that helps.", t6="Thanks again, bye!")),
        ("repetition", rewrite(t5=lambda turns, _: turns[1]["text"])),
        ("repetition", rewrite(t1=lambda turns, _: f"Oh dear. {turns[0]['text']} Why so?")),
        ("leaked_plan", rewrite(t0=secret)),
        ("leaked_plan", rewrite(t1=secret)),
        ("leaked_plan", rewrite(t2="As my persona demands, I am sad.")),
        ("leaked_plan", rewrite(t1=lambda turns, _: f"({turns[1]['strategy']}) Oh dear.")),
        ("malformed", lambda turns, _: [{**turn, "strategy": "none"} for turn in turns]),
        (None, rewrite(t2='All she said was "you\'re not alone", and she left.')),
        (None, rewrite(t2="Thanks. It is my boss.", t6="Thank you, I will.")),
        (None, rewrite(t0='Seeker: "My cat is ill."')),
        (None, lambda turns, _: [*turns, {**turns[0], "text": "Bye."}]),
    ],
)
def test_a_faulty_dialogue_is_a_reject_and_another_takes_its_place(
    converse, server, reason, change
):
    def script(body):
        is_first = text_of(body) == text_of(server.requests[0])
        return {"turns": change(whole(body), body) if is_first else whole(body)}

    server.script = script
    result = converse(count=3, concurrency=1)
    assert result.summary["rejects"] == ({reason: 1} if reason else {})
    kept = rows(result.folder, "dialogues")
    assert (len(kept), result.summary["tried"]) == (3, 3 + bool(reason))
    assert all(row["messages"][-1]["role"] == "assistant" for row in kept)
    assert not any(text.startswith(("Seeker", '"')) for row in kept for text in said(row))


def test_self_play_does_not_pay_for_the_rest_of_a_lost_dialogue(converse, server):
    server.script = lambda body: (
        {"message": "As an AI, I cannot."} if len(server.requests) == 3 else talker(body)
    )
    summary = converse(count=1, turns=3, mode="self-play").summary
    assert (summary["rejects"], summary["calls"]) == ({"assistant_voice": 1}, 3 + 6)


def test_it_says_why_the_count_cannot_be_met(server, tmp_path):
    def script(body):
        turns = [{**turn, "text": line(n)} for n, turn in enumerate(whole(body))]
        turns[0]["text"] += f" Case {zlib.crc32(text_of(body).encode())}."
        return {"turns": turns}

    server.script = script
    flags = "--teacher", server.model, "--turns", 3, "--risk-model", "off"
    result = cli("converse", "--count", 100_000, *flags, "--out", tmp_path / "out")
    text = " ".join(result.stdout.split())
    assert (result.exit_code, len(server.requests)) == (0, 50)
    assert "Kept 1 of the 50" in text and "49 were rejected as near_duplicate" in text
    assert (
        manifest(tmp_path / "out")["steps"]["converse"]["counts"]["stopped"] == "too_many_rejects"
    )


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("t.txt", "a lost cat, again\n\nwork: a rude boss\r\na lost cat, again\n"),
        ("t.txt", "- work: a rude boss\n- a lost cat, again\n"),
        ("t.csv", 'Topic\n"a lost cat, again"\nwork: a rude boss\n'),
        ("t.csv", "Our list\n\nid;TOPIC\n1;work: a rude boss\n;\n2;a lost cat, again\n"),
        ("t.jsonl", '{"situation": "a lost cat, again"}\n{"situation": "work: a rude boss"}\n'),
        ("t.json", '["a lost cat, again", "work: a rude boss"]'),
    ],
)
def test_own_topics_replace_the_built_in_ones_however_they_are_saved(
    converse, tmp_path, name, text
):
    (tmp_path / name).write_text(text)
    (tmp_path / "clean.txt").write_text("a lost cat, again\nwork: a rude boss\n")
    kept = rows(converse(topics=tmp_path / name).folder, "dialogues")
    assert Counter(row["topic"] for row in kept) == {"a lost cat, again": 3, "work: a rude boss": 3}
    assert converse(topics=tmp_path / "clean.txt").summary["calls"] == 0


def test_a_table_of_topics_can_fix_the_emotion_and_the_persona(converse):
    topics = [{"topic": "a new baby", "emotion": "Joyful", "persona": "a father of 40"}]
    plans = [row["plan"] for row in rows(converse(topics=topics).folder, "dialogues")]
    assert {(plan["emotion"], plan["persona"]) for plan in plans} == {("joyful", "a father of 40")}


def test_seeds_are_retold_under_their_licence_and_split(converse, prepare, server, tmp_path):
    seeds = [chat(f"{line(n, 'asked')} Seed{n}.", f"Answer{n} is rest.") for n in range(12)]
    source = prepare(write_jsonl(tmp_path / "s.jsonl", seeds), holdout=0.4, license="cc-by-nc-4.0")
    result = converse(seeds=source.folder, count=24)
    for split in ("train", "test"):
        own = [row["id"] for row in rows(source.folder, "dialogues", split)]
        retold = [row["source_id"] for row in rows(result.folder, "dialogues", split)]
        assert own and Counter(retold) == dict.fromkeys(own, 2)
    assert all(re.search(r"Seed(\d+)\..*Answer\1 ", text_of(x), re.S) for x in server.requests)
    assert "license: cc-by-nc-4.0" in (result.folder / "README.md").read_text()
    assert "Seed" not in json.dumps(rows(result.folder, "dialogues"))


def test_a_seed_that_is_copied_is_no_retelling(converse, server):
    story = " ".join(line(n) for n in range(9))
    server.script = lambda body: {"turns": rewrite(t0=story)(whole(body), body)}
    summary = converse(seeds=[chat(story, "Rest.")], count=1, turns=2).summary
    assert (summary["dialogues"], summary["rejects"]) == (0, {"copied_seed": 50})


def test_another_language_is_asked_for_checked_and_its_limits_are_stated(converse, server, caplog):
    texts = (
        "No puedo dormir desde que mi hermana se fue.",
        "¿Qué pasó entre vosotras aquella noche?",
    )

    def script(body):
        turns = whole(body)
        if len(server.requests) > 1:
            turns = [{**turn, "text": text} for turn, text in zip(turns, texts, strict=True)]
        return {"turns": turns}

    server.script = script
    result = converse(language="es", count=1, turns=1)
    assert result.summary["rejects"] == {"wrong_language": 1}
    assert [row["language"] for row in rows(result.folder, "dialogues")] == ["es"]
    assert all("in Spanish" in sent(body) for body in server.requests)
    assert "read only English" in caplog.text
    assert "read only English" in (result.folder / "README.md").read_text()


def test_a_model_can_label_the_risk_and_an_unlabelled_dialogue_is_replaced(converse, server):
    def script(body):
        if "risk" not in keys_of(body):
            return talker(body)
        first = next(x for x in server.requests if "risk" in keys_of(x))
        flagged = {"risk": "suicide", "percent": 90, "message": 2}
        return completion("?") if text_of(body) == text_of(first) else flagged

    server.script = script
    result = converse(count=2, risk_model=server.model)
    assert (result.summary["risks"], result.summary["rejects"]) == (
        {"suicide": 2},
        {"malformed": 1},
    )
    assert {row["risk_turn"] for row in rows(result.folder, "dialogues")} == {2}


def test_a_budget_stops_it_and_a_rerun_goes_on(converse, server):
    prices = {"input_price": 1000, "output_price": 0, "concurrency": 1, "count": 90}
    with pytest.raises(empcurate.RunStopped, match="budget"):
        converse(budget=6, **prices)
    assert 0 < len(server.requests) < 60
    assert converse(**prices).summary["dialogues"] == len(server.requests) == 90


@pytest.mark.parametrize(
    ("own", "message"),
    [
        ({"topics": [{"topic": "a"}], "seeds": "sample:dialogues"}, "give one of them"),
        ({"topics": [{"name": "a", "size": "b"}]}, "column named topic"),
        ({"topics": [{"topic": "long " * 300}]}, "over 1,000 characters"),
        ({"teacher": "local:any", "mode": "whole"}, "use self-play"),
        ({"teacher": "local:any", "language": "es"}, "only English"),
    ],
)
def test_what_cannot_work_is_refused_before_any_call(converse, server, own, message):
    with pytest.raises(empcurate.InputError, match=message):
        converse(**own)
    assert server.requests == []


def test_a_local_model_plays_both_sides(converse, tmp_path):
    teacher = f"local:{tiny.chat_model(tmp_path / 'model')}"
    result = converse(teacher=teacher, count=1, turns=1, temperature=0)
    [row] = rows(result.folder, "dialogues")
    (opening, reply), [strategy] = said(row), row["strategies"][1]
    assert (result.summary["mode"], opening) == ("self-play", "Okay. Okay.")
    assert reply.removesuffix(opening) in load_strategies(None)[strategy].leads


def test_other_commands_take_the_dialogues_as_they_are(converse, server, tmp_path):
    folder = converse(count=12, turns=2, holdout=0.4).folder
    labels = {"summary": "s", "emotion": "sad", "strategies": ["Information"], "actions": ["a"]}
    server.script = lambda _: labels
    summary = empcurate.annotate(folder, teacher=server.model, out=folder).summary
    assert summary["label_check"]["rows"] == 24
    tested = {row["id"] for row in rows(folder, "dialogues", "test")}
    assert tested and {x["dialogue_id"] for x in rows(folder, "annotations", "test")} == tested
    copy = empcurate.filter(
        folder, table="dialogues", where="plan.secret != ''", out=tmp_path / "f"
    )
    assert rows(copy.folder, "dialogues") == rows(folder, "dialogues")
    page = Path(empcurate.report(folder).summary["files"][0]).read_text()
    assert "Strategies" in page and "persona: someone" in page


def test_the_plan_outlives_cleaning_merging_and_a_spreadsheet(converse, prepare, tmp_path):
    encoder = tiny.bag_of_words(tmp_path / "encoder", " ".join(WORDS))
    folder = converse(turns=2).folder
    plans = {row["id"]: row["plan"] for row in rows(folder, "dialogues")}
    cleaned = empcurate.clean(folder, embedding_model=str(encoder), out=tmp_path / "clean").folder
    kept = rows(cleaned, "dialogues")
    assert kept and all(row["plan"] == plans[row["id"]] for row in kept)
    real = prepare(write_jsonl(tmp_path / "real.jsonl", [chat("My boss shouts.", "Oh no.")]))
    both = empcurate.merge([real.folder, folder], out=tmp_path / "both").folder
    merged = {row["id"]: row["plan"] for row in rows(both, "dialogues")}
    assert merged == {**plans, rows(real.folder, "dialogues")[0]["id"]: None}
    [sheet] = empcurate.export(folder, table="dialogues", format="csv", out=tmp_path / "t").summary[
        "files"
    ]
    assert all(plan["secret"] in Path(sheet).read_text() for plan in plans.values())


def test_the_recipe_goes_from_topics_to_pairs(server, tmp_path):
    def script(body):
        keys = keys_of(body)
        if keys == ["turns"]:
            topic = re.search(r"topic\d+", text_of(body))[0]
            return {"turns": rewrite(t0=f"It is the {topic}. {line(body)}")(whole(body), body)}
        if "diagnoses" in keys:
            return {**dict.fromkeys(keys, False), "prescribes": "topic3" in text_of(body)}
        if "title" in keys:
            topic = re.search(r"topic\d+", text_of(body))[0]
            return {"title": f"How to handle {topic}", "text": f"Steps for {topic}."}
        return None

    server.script = script
    (tmp_path / "topics.txt").write_text("topic1\ntopic3\n")
    encoder = tiny.bag_of_words(tmp_path / "encoder", "How to handle topic1")
    own = f"""converse.count=6 turns=2 topics={tmp_path / "topics.txt"} risk_model=off holdout=0
        endpoints.teacher={server.model} embedding_model={encoder}""".split()
    dry = empcurate.run("from-scratch", set=own, out=tmp_path / "out", dry_run=True).summary
    assert not any(step.get("unknown") for step in dry["steps"].values())
    done = empcurate.run("from-scratch", set=own, out=tmp_path / "out").summary
    pairs = {name: done["steps"][name]["tables"]["dpo"] for name in ("questions", "pairs")}
    assert pairs == {"questions": 0, "pairs": 12}
    assert server.count("profile") == 6 and done["calls"] <= dry["calls"]
    assert (tmp_path / "out/safe/report.html").exists()
    before = shards(tmp_path / "out/safe")
    assert empcurate.run("from-scratch", set=own, out=tmp_path / "out").summary["calls"] == 0
    assert shards(tmp_path / "out/safe") == before


@settings(max_examples=25)
@given(st.integers(0, 2**32 - 1), st.integers(1, 40), st.integers(0, 10**6))
def test_a_plan_has_about_the_turns_and_tells_its_secret_later(seed, turns, number):
    own = empcurate.ConverseSettings(count=1, out="unused", seed=seed, turns=turns)
    plan = Planner(own, load_strategies(None), 1000).plan(number)
    assert abs(len(plan.moves) - turns) <= 1 and len(plan.strategies) == len(plan.moves)
    telling = [n for n, move in enumerate(plan.moves) if plan.secret and plan.secret in move]
    assert len(telling) == (turns > 1) and 0 not in telling
