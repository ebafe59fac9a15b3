"""Entropy and its relatives, and how much each column of a table says about a target."""

from melonwood.info.measures import (
    conditional_entropy,
    cross_entropy,
    entropy,
    gini,
    joint_entropy,
    kl_divergence,
    mutual_information,
)
from melonwood.info.splits import split_scores

__all__ = [
    "conditional_entropy",
    "cross_entropy",
    "entropy",
    "gini",
    "joint_entropy",
    "kl_divergence",
    "mutual_information",
    "split_scores",
]
