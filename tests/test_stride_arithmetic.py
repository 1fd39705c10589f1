import math
from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from empcurate import stride_reward, trl_reward, verl_reward
from empcurate.stride.arithmetic import choose, combine, correlations, quotas, weights

NAN = math.nan


def test_weights_and_scores_against_values_worked_by_hand():
    # By 1 - 6Σd²/(n³ - n), with Σd² of 2, 4 and 8: ρ is 0.9, 0.8 and 0.6.
    scores = np.array([[1, 2, 3, 4, 5], [1, 2, 3, 5, 4], [2, 1, 4, 3, 5]], float).T
    matrix = correlations(scores)
    assert matrix[np.triu_indices(3, 1)] == pytest.approx([0.9, 0.8, 0.6])
    assert weights(matrix) == pytest.approx(np.array([0.85, 0.75, 0.7]) / 2.3)
    given = np.array([[8, 6, 1], [8, NAN, 2], [NAN, NAN, 9], [4, 4, 4]])
    expected = [7.5 - 0.1 * math.sqrt(26 / 3), 8 - 0.3, NAN, 4]
    assert combine(given, np.array([0.75, 0.25, 0]), 0.1) == pytest.approx(expected, nan_ok=True)
    assert np.isnan(combine(np.array([[NAN, 3, 4]]), np.array([1.0, 0, 0]), 0.1)).all()


def test_opposed_judges_get_equal_weights_and_a_random_one_gets_next_to_none():
    assert weights(correlations(np.array([[1.0, 2], [2, 1]]))).tolist() == [0.5, 0.5]
    generator = np.random.default_rng(0)
    truth = generator.integers(2, 10, 5000)
    honest = [truth + generator.integers(-1, 2, 5000) for _ in range(2)]
    scores = np.array([*honest, generator.integers(1, 11, 5000)], float).T
    assert weights(correlations(scores))[2] < 0.03


ROW = st.lists(st.sampled_from([NAN, *range(1, 11)]), min_size=4, max_size=4)


@given(st.lists(ROW, min_size=1, max_size=20), st.permutations(range(4)))
def test_the_order_of_judges_changes_nothing(table, order):
    first = np.array(table, float)
    results = [combine(s, weights(correlations(s)), 0.1) for s in (first, first[:, order])]
    np.testing.assert_array_equal(*results)


def test_quotas_by_largest_remainder_and_a_shortfall_passes_on():
    demand = {"a": 50, "b": 30, "c": 20}
    assert quotas(demand, {"a": 9, "b": 9, "c": 9}, 7) == {"a": 4, "b": 2, "c": 1}
    assert quotas(demand, {"a": 0, "b": 9, "c": 9}, 10) == {"a": 0, "b": 6, "c": 4}


@given(
    st.lists(st.sampled_from("abcd")), st.lists(st.integers(1, 99), min_size=4), st.integers(1, 40)
)
def test_quotas_sum_to_the_size_and_the_best_of_each_strategy_go_first(ranked, demand, size):
    chosen = choose(ranked, dict(zip("abcd", demand, strict=False)), size)
    assert len(set(chosen)) == min(size, len(ranked))
    for name, count in Counter(ranked[place] for place in chosen).items():
        assert set([p for p, each in enumerate(ranked) if each == name][:count]) <= set(chosen)


def completion(emotion="Sad", strategy="Information", reply="Hello."):
    thinking = f"<Summary>x</Summary>\n<Emotion>{emotion}</Emotion>\n<Strategy>y</Strategy>"
    return f"<thinking>{thinking}</thinking><answer>listener: ({strategy}) {reply}</answer>"


@pytest.mark.parametrize(
    ("text", "reward"),
    [
        (completion(), 3),
        *((completion(emotion=emotion), 2) for emotion in ("", "sa", "sad angry", "saddened")),
        (completion(strategy="Others"), 2),
        (completion("", ""), 1),
        (completion(reply=" "), 0),
        (completion() * 2, 0),
        (completion() + "more", 0),
        (completion().replace("<Summary>", ""), 0),
        ("", 0),
    ],
)
def test_the_reward_and_its_adapters(text, reward):
    assert stride_reward(text, "sad", "Information") == reward
    assert trl_reward([""], [text], emotion=["sad"], strategies=[["Information", "Others"]]) == [
        reward
    ]
    assert verl_reward("any", text, '{"emotion": "sad", "strategy": "Information"}') == reward
