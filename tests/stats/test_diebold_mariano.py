import numpy as np
import pytest
from scipy import signal, stats

import melonwood as mw

A, B = np.random.default_rng(0).gamma(2, size=(2, 64))


def test_against_the_sums_written_out():
    d, times = A - B, np.arange(64) + 0.5
    waves = [np.sqrt(2 / 64) * np.cos(np.pi * j * times / 64) @ d for j in range(1, 7)]
    t = d.mean() / np.sqrt(np.mean(np.square(waves)) / 64)
    found = mw.stats.diebold_mariano_test(A, B)
    assert (found.df, found.statistic) == (6, pytest.approx(t))
    assert found.pvalue == pytest.approx(2 * stats.t.sf(abs(t), 6))
    assert mw.stats.diebold_mariano_test(A, B, inflation=4).statistic == pytest.approx(t / 2)


def test_with_every_cosine_it_is_the_paired_t_test():
    found, expected = mw.stats.diebold_mariano_test(A, B, df=63), stats.ttest_rel(A, B)
    assert found.pvalue == pytest.approx(expected.pvalue)
    assert (found.low, found.high) == pytest.approx(expected.confidence_interval())


def test_dependent_neighbours_fool_the_t_test_but_not_this_one():
    noise = signal.lfilter([1], [1, -0.8], np.random.default_rng(1).normal(size=(300, 500)))
    assert np.mean(stats.ttest_1samp(noise, 0, axis=1).pvalue < 0.05) > 0.4
    assert np.mean([mw.stats.diebold_mariano_test(d, 0 * d).significant for d in noise]) < 0.1


def test_equal_losses_tie():
    assert mw.stats.diebold_mariano_test(A, A).pvalue == 1


@pytest.mark.parametrize(("a", "options"), [([1.0], {}), (A, {"df": 64}), (A, {"inflation": 0.5})])
def test_bad_input(a, options):
    with pytest.raises(ValueError, match=r"2 times or more|df|inflation"):
        mw.stats.diebold_mariano_test(a, a, **options)
