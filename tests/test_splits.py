"""Which rows a run uses, and splits that do not leak."""

import random

import pytest
from builders import chat, cli, dialogue, rows
from hypothesis import given
from hypothesis import strategies as st
from test_paraphrase import cascade  # noqa: F401
from test_run import anything

import empcurate
from empcurate.store.ids import sample_of, split_of


def splits(folder, table, key):
    return [{key(row) for row in rows(folder, table, split)} for split in ("train", "test")]


@pytest.mark.parametrize("command", ["distill", "annotate"])
def test_answers_to_one_question_share_a_split_however_it_is_typed(care, server, command):
    forms = ["{}", "Hello! {}", "{}!!", "hi, how are you?\n{}"]
    talks = [
        chat(form.format(f"I am stuck with topic{n}."), f"Answer {k}")
        for n in range(25)
        for k, form in enumerate(forms)
    ]
    talks += [chat("Hi", "Hello", f"I AM  stuck with topic{n}", "Late") for n in range(25)]
    random.Random(0).shuffle(talks)
    if command == "distill":
        care(talks, holdout=0.4)
        table, column = "profiles", "history"
    else:
        server.script = anything
        empcurate.annotate(care.write(talks), teacher=server.model, holdout=0.4, out=care.out)
        table, column = "annotations", "context"
    train, test = splits(care.out, table, lambda row: row[column].partition("topic")[2].strip(".!"))
    assert train & test <= {""} and 5 < len(test) < 16


@pytest.mark.parametrize(
    "hello", ["Hello", "Hi there, how are you today?", "Hola", "你好", "Salve"]
)
def test_a_shared_greeting_joins_nothing_and_each_dialogue_keeps_its_own_draw(care, hello):
    talks = [chat(hello, "Hi.", f"I am person{n}.", "Oh.", id=f"d{n}") for n in range(20)]
    care(talks, holdout=0.5)
    _, test = splits(care.out, "profiles", lambda row: row["dialogue_id"])
    assert test == {f"d{n}" for n in range(20) if split_of(f"d{n}", 0.5, 0) == "test"}


def test_paraphrases_of_one_statement_stay_together_in_every_later_corpus(cascade):  # noqa: F811
    seeds = [" ".join(f"w{6 * n + k}" for k in range(6)) for n in range(12)]
    first = cascade(seeds, levels=1)
    roots = {row["id"] for row in rows(first, "statements") if row["level"] == 0}
    second = cascade(first.folder, levels=1, holdout=0.5, out=cascade.folder / "second")
    sheet = empcurate.export(second, table="statements", format="csv", out=cascade.folder / "csv")
    for number, source in enumerate([second.folder, sheet.summary["files"][0]]):
        third = cascade(source, levels=0, holdout=0.5, seed=1, out=cascade.folder / str(number))
        for folder in (second, third):
            train, test = splits(folder, "statements", lambda row: row["root_id"])
            assert train and test and not train & test and train | test <= roots


def test_clean_drops_repeats_inside_the_test_split_and_nothing_else(care, tmp_path):
    said, reply = (
        "I am stuck with topic1, and it is hard.",
        "That sounds hard. What have you tried?",
    )
    talks = [
        chat(said, reply),
        chat(said + "!", reply.upper()),
        chat(said, f"{reply} Hm"),
        chat(said, "Oh."),
    ]
    care(talks, holdout=1)
    copy = empcurate.clean(care.out, out=tmp_path / "copy", max_cosine=0)
    assert [row["reply"] for row in rows(copy, "eval")] == [reply, "Oh."]
    assert sum(row["stage"] == "clean_eval" for row in rows(copy, "rejects")) == 2


@given(st.lists(st.text("abc", max_size=3)), st.integers(1, 9), st.randoms())
def test_a_sample_ignores_order_and_repeats_and_lies_within_a_larger_one(keys, count, shuffler):
    chosen = sample_of(keys, count, 0)
    assert len(chosen) == min(count, len({*keys}))
    assert chosen == sample_of(shuffler.sample(keys * 2, 2 * len(keys)), count, 0)
    assert chosen <= sample_of(keys, count + 1, 0)


def test_a_sample_spreads_over_the_input_and_a_larger_one_pays_only_for_the_rest(care, server):
    def used(**settings):
        care(map(dialogue, range(200)), **settings)
        return {int(row["dialogue_id"][1:]) for row in rows(care.out, "profiles")}

    ten, twenty = used(sample=10), used(sample=20)
    assert len(ten) == 10 and ten < twenty and max(ten) - min(ten) > 100
    assert server.count("profile") == 20
    assert used(sample=10, seed=1) != ten
    assert "give one of them" in cli(*care.arguments(), "--sample", 2, "--limit", 2).stderr


def test_annotate_paraphrase_and_evaluate_take_a_sample_too(care, server, cascade, embedder):  # noqa: F811
    care(30, holdout=1)
    server.script = anything
    notes = empcurate.annotate(care.write(30), teacher=server.model, sample=7, out=care.out)
    assert notes.summary["tables"]["annotations"] == 7
    marks = empcurate.evaluate(
        care.out, student=server.model, baseline="rag", sample=5, embedding_model=embedder
    )
    ids = {row["id"] for row in rows(marks, "answers")}
    assert len(ids) == 5 and ids != {row["id"] for row in rows(care.out, "eval")[:5]}
    seeds = [f"w{n} w{n + 1}" for n in range(50)]
    texts = [row["text"] for row in rows(cascade(seeds, levels=0, sample=4), "statements")]
    assert len(texts) == 4 and texts != seeds[:4]
