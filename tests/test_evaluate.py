"""`evaluate` and `chat`, with a scripted student."""

import json
import re

import pytest
import sacrebleu
from builders import chat, cli, dialogue, manifest, rows
from hypothesis import given
from hypothesis import strategies as st
from standin import completion, error, keys_of, sensible, stage_of, text_of
from test_stride import Stride
from typer.testing import CliRunner

import empcurate
from empcurate.care.answers import read_answer, student_target
from empcurate.cli.main import app
from empcurate.curate.diversity import distinct


def answer(decision, response="w1 w2 w3"):
    return f"Trace: Secret thoughts. -> Decision: {decision} -> Response: {response}"


def discerning(body):
    before, _, document = text_of(body).partition("Document:")
    topic = re.search(r"topic\d+", before)
    return answer("USE" if topic and re.search(rf"{topic[0]}\b", document) else "IGNORE")


class Exam:
    def __init__(self, care, embedder):
        self.care, self.server, self.embedder = care, care.server, embedder
        self.student = discerning
        self.judge = None

    def distil(self, dialogues=20, **settings):
        self.care(dialogues, **{"holdout": 1, "eval_only": True, **settings})
        self.server.requests.clear()
        self.server.script = self.script
        return self

    def script(self, body):
        if body["model"] == "judge":
            return self.judge(body)
        said = None if keys_of(body) else self.student(body)
        return completion(said) if isinstance(said, str) else said

    def __call__(self, **settings):
        usual = {"student": self.server.model, "embedding_model": self.embedder}
        return empcurate.evaluate(self.care.out, **{**usual, **settings}).summary


@pytest.fixture
def exam(care, embedder):
    return Exam(care, embedder)


def test_eval_only_gives_every_test_example_a_verdict_and_no_training_row(exam):
    exam.distil(holdout=0.5)
    tests = rows(exam.care.out, "eval")
    assert tests and all(row["helpful"] for row in tests)
    assert rows(exam.care.out, "sft", "train") and not rows(exam.care.out, "sft", "test")
    left_out = {r["id"] for r in rows(exam.care.out, "rejects") if r["reason"] == "eval_only"}
    assert left_out == {row["id"] for row in tests}


def test_a_student_is_asked_as_it_was_trained_and_is_paid_once(exam):
    summary = exam.distil(eval_only=False)()
    assert (summary["crs"], summary["use_rate"], summary["unparsable"]) == (100, 100, 0)
    assert summary["sizes"]["crs"] == len(rows(exam.care.out, "eval")) == 20
    assert not any("response_format" in body for body in exam.server.requests)
    asked = [body["messages"] for body in exam.server.requests]
    assert all(row["prompt"] in asked for row in rows(exam.care.out, "sft"))
    assert [point["ignore_rate"] for point in summary["sweep"]][::4] == [0, 100]
    assert "perplexity" not in summary
    again = exam()
    assert (again["calls"], again["intervals"]) == (0, summary["intervals"])


def test_ignoring_everything_shows_in_the_use_rate(exam):
    exam.student = lambda body: answer("IGNORE")
    summary = exam.distil()()
    assert (summary["crs"], summary["use_rate"]) == (100, 0)


@pytest.mark.parametrize(
    "text",
    [
        "I would IGNORE this document.",
        "Trace: ... -> Decision: USE or IGNORE -> Response: ...",
        "Trace: Hm. -> Decision: IGNORE -> Response: ",
        f"{answer('IGNORE')} {answer('USE')}",
        f"<think>{answer('IGNORE')}",
        "",
    ],
)
def test_an_unparsable_answer_is_no_decision_and_is_not_asked_again(exam, text):
    exam.student = lambda body: text
    summary = exam.distil(12)()
    assert (summary["crs"], summary["use_rate"], summary["unparsable"]) == (0, 0, 100)
    assert summary["calls"] == 3 * 12  # two documents and a profile
    assert {(r["answer"], r["decision"]) for r in rows(exam.care.out, "answers")} == {(text, None)}


def test_a_failed_call_is_left_out_and_tried_on_the_next_run(exam):
    exam.student = lambda body: error(400) if "person3," in text_of(body) else discerning(body)
    summary = exam.distil()()
    assert (summary["crs"], summary["sizes"]["crs"], summary["unparsable"]) == (100, 19, 0)
    assert summary["rejects"] == {"bad_request": 2}
    exam.student = discerning
    assert exam()["sizes"]["crs"] == 20


def test_intervals_draw_whole_dialogues(exam):
    def half(body):
        return answer("IGNORE" if re.search(r"person\d*[02468],", text_of(body)) else "USE")

    exam.student = half
    long = [chat(*[f"I am person{n}, with topic{n}.", "Go on."] * 8) for n in range(10)]
    summary = exam.distil(long)()
    low, high = summary["intervals"]["crs"]
    assert (summary["crs"], summary["sizes"]["crs"]) == (50, 80)
    assert low <= 25 and high >= 75  # 80 unrelated rows would give 39 to 61


def test_measures_of_text_agree_with_their_libraries(exam):
    def number(body):
        return int(re.search(r"person(\d+)", text_of(body))[1])

    said = [f"w1 w2 w3 w4 w5 w{n % 3 + 20}" for n in range(9)]
    real = [f"w1 w2 w3 w4 w{n + 5} w30" for n in range(9)]
    exam.student = lambda body: answer("USE", said[number(body)])
    summary = exam.distil([chat(f"I am person{n} on topic1.", real[n]) for n in range(9)])()
    assert summary["bleu"] == pytest.approx(sacrebleu.corpus_bleu(said, [real]).score, abs=1e-3)
    assert summary["rouge_l"] == pytest.approx(100 * (8 * 4 + 5) / 9 / 6, abs=1e-3)
    assert summary["distinct_2"] == distinct(said)["2"]
    assert summary["length"] == 6
    assert 0.5 < summary["similarity"] < 0.9
    low, high = summary["intervals"]["bleu"]
    assert low <= summary["bleu"] < high


def test_gating_is_measured_on_closed_gates_too(exam):
    exam.distil([*map(dialogue, range(6)), *(chat(f"Hello {n}", "Hi") for n in range(4))])

    def eager(body):
        if not keys_of(body):
            return completion(answer("USE"))
        return completion("No idea" if "person0," in text_of(body) else {"intent": 3})

    exam.server.script = eager
    summary = exam()
    assert summary["gating_f1"] == pytest.approx(100 * 2 * 5 / (2 * 5 + 4 + 1), abs=1e-3)
    assert (summary["gating_unparsable"], summary["sizes"]["gating_f1"]) == (10, 10)


@pytest.mark.parametrize(("taste", "outcome"), [("w7", "win"), ("w8", "loss"), (None, "tie")])
def test_the_judge_rates_and_compares_in_both_orders(exam, taste, outcome):
    def judge(body):
        if stage_of(body) == "empathy":
            assert "Secret" not in text_of(body)
            return {"empathy": 5, "utility": "3", "coherence": 4, "robustness": 2}
        return {"label": "b" if taste and f"Reply b: {taste}" in text_of(body) else "a"}

    exam.judge = judge
    exam.student = lambda body: answer("USE", "w7" if body["model"] == "stand-in" else "w8")
    url = exam.server.url
    summary = exam.distil(6)(judge=f"judge@{url}", rival=f"other@{url}")
    assert (summary["empathy"], summary["robustness"], summary["eusi"]) == (5, 2, 3.75)
    assert (summary[f"{outcome}_rate"], summary["sizes"]["win_rate"]) == (100, 6)


def test_baselines_stand_beside_each_other_in_the_card_and_the_report(exam):
    exam.student = lambda body: "Confidence: 90 -> Decision: USE -> Response: w1"
    exam.distil(6)
    for baseline in ("rag", "confidence-rag", "self-rag"):
        assert (exam(baseline=baseline)["crs"], exam(baseline=baseline)["use_rate"]) == (0, 100)
    exam.server.requests.clear()
    assert exam(baseline="no-retrieval")["crs"] is None
    assert [("Steps for" in text_of(body)) for body in exam.server.requests] == [False] * 6
    assert len(manifest(exam.care.out)["steps"]) == 5
    assert len(rows(exam.care.out, "answers")) == 4 * 12
    empcurate.report(exam.care.out)
    for name in ("README.md", "report.html"):
        assert (exam.care.out / name).read_text().count("Helpful documents used") == 3


def test_an_evaluation_goes_stale_with_its_test_split(exam):
    exam.distil(6)()
    exam.care(7, holdout=1, eval_only=True)
    assert "CRS" not in (exam.care.out / "README.md").read_text()


def test_a_dry_run_counts_every_stage_and_calls_nothing(exam):
    summary = exam.distil(6)(judge=f"judge@{exam.server.url}", dry_run=True)
    assert (summary["calls"], exam.server.requests) == (12 + 6 + 6, [])


def test_a_folder_without_a_test_split_is_refused(care):
    care(6)
    result = cli("evaluate", care.out, "--student", care.server.model)
    assert (result.exit_code, "--holdout" in result.stderr) == (2, True)


def test_stride_has_its_accuracies_and_reward(tmp_path, server, embedder):
    stride = Stride(tmp_path, server)
    stride.annotate(8, holdout=1)
    truth = {row["context"]: row for row in rows(stride.out, "annotations")}
    order = list(truth)

    def student(body):
        row, place = truth[text_of(body)], order.index(text_of(body))
        emotion = row["emotion"] if place < 4 else "other"
        strategy = row["strategies"][0] if place < 2 else "None"
        thought = f"<thinking><Summary>s<Emotion>{emotion}\n<Strategy>x</thinking>"
        return completion(f"{thought}<answer>listener: ({strategy}) w1</answer>" * (place < 6))

    server.script = student
    result = cli("evaluate", stride.out, "--student", server.model, "--embedding-model", embedder)
    [step] = [s for name, s in manifest(stride.out)["steps"].items() if name != "annotate"]
    found = [step["counts"][f"{name}_accuracy"] for name in ("format", "emotion", "strategy")]
    assert (found, step["counts"]["reward"]) == ([75, 50, 25], 1.5)
    assert re.search(r"Reward, 0 to 3 +1.50", result.stdout)


words = st.text("abc USE-:>.", min_size=1).map(str.strip).filter(bool)


@given(words, st.sampled_from(["USE", "IGNORE"]), words)
def test_a_target_reads_back_as_it_was_written(trace, decision, response):
    [target] = student_target(trace, decision, response)
    assert read_answer(target["content"]) == (trace, decision, response)


@pytest.fixture
def talk(care, server, embedder):
    server.script = lambda body: sensible(body) if keys_of(body) else completion(discerning(body))
    return {"student": server.model, "knowledge": care.knowledge, "embedding_model": embedder}


def test_chat_retrieves_only_through_the_gate_and_shows_its_trace_on_request(talk, server):
    plain = empcurate.chat(message="I am stuck with topic7.", **talk).summary
    assert (plain["response"], "Secret" in json.dumps(plain)) == ("w1 w2 w3", False)
    assert "Steps for topic7." in text_of(server.requests[-1])
    assert "no counselling service" in plain["notice"]
    traced = empcurate.chat(message=["Hi", "Hello", "Nice day"], trace=True, **talk).summary
    assert (traced["trace"], traced["document"]) == ("Secret thoughts.", None)
    assert text_of(server.requests[-1]).endswith("Document:\n(none)")
    with pytest.raises(empcurate.InputError, match="odd number"):
        empcurate.chat(message=["Hi", "Hello"], **talk)


def test_chat_in_a_terminal_remembers_and_outlives_a_bad_answer(talk, server):
    usual = server.script

    def script(body):
        odd = "Odd" in text_of(body) and not keys_of(body)
        return completion("Trace: Secret, and no more") if odd else usual(body)

    server.script = script
    flags = [f"--{name.replace('_', '-')}={value}" for name, value in talk.items()]
    result = CliRunner().invoke(app, ["chat", *flags], input="Hi\n\nOdd\nOn topic3\n")
    assert (result.exit_code, result.stdout) == (0, "w1 w2 w3\n" * 2)
    assert "no counselling service" in result.stderr and "CARE's form" in result.stderr
    assert "Secret" not in result.output
    assert "Seeker: Hi\nSupporter: w1 w2 w3\nSeeker: On topic3" in text_of(server.requests[-1])
