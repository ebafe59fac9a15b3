import itertools

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.neighbors import KNeighborsClassifier
from tree_support import reference

import melonwood as mw
from melonwood import concepts

BOOK = reference("watermelon/concepts.json")


@pytest.mark.parametrize("name", ["disjunctions", "disjunctions_small_domain"])
def test_the_books_counts(name):
    sizes = BOOK[name]["domain_sizes"]
    assert concepts.hypothesis_space_size(sizes) == BOOK[name]["hypothesis_space_size"]
    for case in BOOK[name]["by_k"]:
        assert concepts.count_disjunctions(sizes, case["k"]) == case["at_most_k_with_empty"]


def test_counts_beyond_a_machine_word():
    assert concepts.count_disjunctions([70], 2) == 1 + 70 + 70 * 69 // 2 + 1
    assert concepts.count_disjunctions([70], 70) == 2**70


def test_the_books_version_spaces():
    X, y = mw.datasets.load_watermelon("1.1", return_X_y=True)
    space = concepts.version_space(X.loc[[1, 4]], y.loc[[1, 4]])
    assert set(space) == set(map(tuple, BOOK["version_space_rows_1_and_4"]))
    assert space.specific == (("青绿", "蜷缩", "浊响"),)
    assert set(space.general) == {("青绿", "*", "*"), ("*", "蜷缩", "*"), ("*", "*", "浊响")}
    assert space.vote(["青绿", "蜷缩", "沉闷"]) == 3 / 7
    assert set(concepts.version_space(X, y)) == set(map(tuple, BOOK["version_space_all_rows"]))


VALUES = ["ab", "abc", "ab"]
INSTANCES = list(itertools.product(*VALUES))


@settings(max_examples=60)
@given(st.lists(st.tuples(st.sampled_from(INSTANCES), st.booleans()), min_size=1, max_size=7))
def test_the_version_space_is_what_enumeration_finds(examples):
    rows, labels = zip(*examples, strict=True)
    X = pd.DataFrame(rows).astype(dict(enumerate(pd.CategoricalDtype(list(v)) for v in VALUES)))
    covers = {
        h: {row for row in INSTANCES if all(a in ("*", b) for a, b in zip(h, row, strict=True))}
        for h in [*itertools.product(*(v + "*" for v in VALUES)), ("∅",) * 3]
    }
    errors = {h: sum((row in covers[h]) != label for row, label in examples) for h in covers}
    best = {h for h in covers if errors[h] == min(errors.values())}
    space = concepts.version_space(X, labels, positive=True)
    assert (set(space.best), space.errors) == (best, min(errors.values()))
    assert set(space) == {h for h in best if not errors[h]}
    assert set(space.specific) == {h for h in best if not any(covers[o] < covers[h] for o in best)}
    assert set(space.general) == {h for h in best if not any(covers[o] > covers[h] for o in best)}
    for among in ["best", "specific", "general"]:
        votes = [np.mean([row in covers[h] for h in getattr(space, among)]) for row in INSTANCES]
        np.testing.assert_allclose(space.vote(INSTANCES, among), votes, equal_nan=False)


@pytest.mark.parametrize(
    "learner",
    [KNeighborsClassifier(1), lambda X, y, new: new[:, 0], lambda X, y, new: 1 - y.mean()],
)
def test_no_lunch_is_free(learner):
    assert concepts.off_training_error(learner, [2, 2, 2], 3) == pytest.approx(0.5)
    balanced = [[1, 3], [4, 0]]
    assert concepts.off_training_error(learner, [2, 3], [0, 5], balanced) == pytest.approx(2)


def test_an_unbalanced_loss_does_favour_a_learner():
    def loss(predicted, true):
        return (predicted != true) * (5 if true else 1)

    errors = [concepts.off_training_error(lambda *_, s=s: s, [4], 2, loss) for s in (0, 1)]
    assert errors == [2.5, 0.5]


@pytest.mark.parametrize(
    "call",
    [
        lambda: concepts.count_disjunctions([10] * 10, 3),
        lambda: concepts.count_disjunctions([10] * 10, 10**11),
        lambda: concepts.off_training_error(None, [10] * 10, 3),
        lambda: concepts.off_training_error(None, [20], 19),
        lambda: concepts.version_space([[0] * 100, [1] * 100], [0, 1]),
    ],
)
def test_a_large_domain_is_refused(call):
    with pytest.raises(ValueError, match="limit"):
        call()
