"""Significance tests for one model, for two, and for many models on many data sets.

Every result has `statistic` and `pvalue` and prints what it means. Differences are a − b.
"""

from melonwood.stats.folds import diebold_mariano_test, five_by_two_test, paired_t_test, t_test
from melonwood.stats.ranks import (
    Friedman,
    Nemenyi,
    Wilcoxon,
    friedman_test,
    nemenyi_test,
    wilcoxon_test,
)
from melonwood.stats.rows import Binomial, binomial_test, delong_test, mcnemar_test
from melonwood.stats.significance import Significance, holm

__all__ = [
    "Binomial",
    "Friedman",
    "Nemenyi",
    "Significance",
    "Wilcoxon",
    "binomial_test",
    "delong_test",
    "diebold_mariano_test",
    "five_by_two_test",
    "friedman_test",
    "holm",
    "mcnemar_test",
    "nemenyi_test",
    "paired_t_test",
    "t_test",
    "wilcoxon_test",
]
