import numpy as np
import pytest

import melonwood as mw
from melonwood._model.seeds import draw_seeds


@pytest.mark.parametrize("seed", [0, 7, 2**32 - 1, np.int64(7)])
def test_the_seeds_are_those_of_a_new_generator(seed):
    expected = np.random.RandomState(seed).randint(2**63, size=5, dtype=np.int64)
    assert draw_seeds(seed, 2**63, 5).tolist() == expected.tolist()
    assert draw_seeds(seed, 2**31) == np.random.RandomState(seed).randint(2**31)


def test_a_given_generator_moves_on():
    generator = np.random.RandomState(0)
    assert draw_seeds(generator, 2**31) != draw_seeds(generator, 2**31)


@pytest.mark.parametrize("seed", [-1, 2**32, "1"])
def test_other_seeds_are_refused(seed):
    with pytest.raises(mw.InputError):
        draw_seeds(seed, 2**31)
