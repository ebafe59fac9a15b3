import numpy as np
import pytest

from melonwood.data.learnt import LearntRows, Overlap, digest


def share(training, rows):
    parts = [digest(part, len(training)) for part in np.array_split(training, 3)]
    overlap = Overlap(LearntRows.of(parts, len(training)))
    for part in np.array_split(rows, 2):
        overlap.add(part)
    return overlap.share()


@pytest.mark.parametrize(("rows", "part"), [(17, 12), (4000, 6), (300_000, 150)])
def test_any_part_is_recognised_and_new_rows_are_not(rows, part):
    random = np.random.default_rng(0)
    training, new = random.normal(size=(2, rows, 2))
    assert share(training, random.permutation(training)) == 1
    assert share(training, random.permutation(training)[:part]) == 1
    assert share(training, new) == share(training, new[:part]) == 0


def test_a_mixture_gives_its_share():
    training, new = np.random.default_rng(0).integers(10_000, size=(2, 3000, 3)).astype(float)
    assert share(training, np.r_[training[:600], new[:1400]]) == pytest.approx(0.3, abs=0.02)


@pytest.mark.parametrize("levels", [2, 5, 10, 20, 50])
def test_rows_that_are_equal_by_chance_were_not_learnt(levels):
    for seed in range(5):
        cells = np.random.default_rng(seed).geometric(2 / (levels + 1), (6000, 3)).astype(float)
        training, new = cells[:1000], cells[1000:]
        assert share(training, new) == share(training, new[:50]) == 0
        assert share(training, training[::-1]) == 1


def test_one_row_many_times_is_one_coincidence():
    training = np.random.default_rng(0).normal(size=(4000, 2))
    assert share(training, training[[0] * 500]) == 0
