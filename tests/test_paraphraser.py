"""Both backends, on a tiny checkpoint in Pegasus's layout."""

import json

import pytest
import tiny
from builders import cli, rows

from empcurate.inference.paraphraser import Paraphraser
from empcurate.inference.weights import Unconvertible, Weights

SENTENCES = ["I am here with you.", "That must hurt so much.", "We can wait together."]


@pytest.fixture(scope="module")
def pegasus(tmp_path_factory):
    return tiny.pegasus(tmp_path_factory.mktemp("pegasus"), SENTENCES)


def paraphrase(folder, texts, backend="ctranslate2", temperature=None, count=8, exact=False):
    weights = Weights(str(folder), exact=exact)
    return Paraphraser(weights, temperature, None, backend).paraphrase(texts, count)


def test_the_backends_agree(pegasus):
    """The later beams are near ties, which int8 breaks differently on each kind of processor."""
    fast = paraphrase(pegasus, SENTENCES, exact=True)
    slow = paraphrase(pegasus, SENTENCES, "transformers")
    for variants in (fast, slow, paraphrase(pegasus, SENTENCES)):
        assert [v[0] for v in variants] == SENTENCES
    shared = sum(len(set(a) & set(b)) for a, b in zip(fast, slow, strict=True))
    assert shared >= 0.7 * sum(len(set(variants)) for variants in slow)


@pytest.mark.parametrize("backend", ["ctranslate2", "transformers"])
def test_long_text_goes_by_sentence_and_is_never_cut(pegasus, backend):
    long, endless = " ".join(SENTENCES * 5), "here " * 70
    by_sentence, refused = paraphrase(pegasus, [long, endless], backend)
    assert (by_sentence[0], refused) == (long, None)


@pytest.mark.parametrize("backend", ["ctranslate2", "transformers"])
def test_a_sampled_variant_that_hits_the_length_limit_is_dropped(pegasus, backend):
    [variants] = paraphrase(pegasus, ["I"], backend, temperature=50.0, count=30)
    assert len(variants) == 30
    assert variants.count(None) > 10


def test_transformers_serves_a_model_that_does_not_convert(pegasus, monkeypatch, caplog):
    def refuse(*_):
        raise Unconvertible("no")

    monkeypatch.setattr(Weights, "converted", refuse)
    assert paraphrase(pegasus, SENTENCES[:1])[0][0] == SENTENCES[0]
    assert "transformers runs it" in caplog.text


def test_the_command_runs_two_levels(pegasus, embedder, tmp_path):
    (tmp_path / "seeds.csv").write_text("id;Text\n" + "\n".join(f"1;{s}" for s in SENTENCES))
    arguments = "paraphrase", tmp_path / "seeds.csv", "--out", tmp_path / "out", "--variants", 4
    arguments += "--model", pegasus, "--embedding-model", embedder, "--preset", "small"
    levels = json.loads(cli(*arguments, "--json").stdout)["levels"]
    assert levels[1]["candidates"] == 4 * levels[0]["kept"] > 0
    assert levels[2]["candidates"] == 4 * levels[1]["kept"] > 0
    assert len(rows(tmp_path / "out", "statements")) == sum(level["kept"] for level in levels)
    assert "Distinct-1/2/3" in cli(*arguments).stdout
    assert "MB of disk" in cli(*arguments, "--dry-run").stdout
