"""Gradient boosting as the papers give it: every cut is tried, in float64, with no bins."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit, softmax


@dataclass
class Settings:
    n_estimators: int
    learning_rate: float
    max_depth: int | None
    max_leaf_nodes: int | None
    min_samples_leaf: int
    l2_regularization: float


def training_scores(X, y, weights, loss, settings, alpha=0.5):
    """Rows by outputs. `loss` is a regressor's, or "log_loss" for classes numbered from 0."""
    if loss == "poisson":  # The penalty's unit is a row of the mean count.
        mean = np.average(y, weights=weights)
        return np.log(mean) + _boost(X, y / mean, weights, loss, settings, alpha)
    return _boost(X, y, weights, loss, settings, alpha)


def _boost(X, y, weights, loss, settings, alpha):
    scores = np.tile(_base_score(y, weights, loss, alpha), (len(y), 1))
    cap = {"log_loss": 4, "poisson": 2}.get(loss, np.inf)
    for _ in range(settings.n_estimators):
        gradients, hessians = _derivatives(y, scores, loss, alpha)
        for k in range(scores.shape[1]):
            g, h = gradients[:, k] * weights, hessians[:, k] * weights
            for rows in _leaves(X, g, h, settings):
                if loss == "quantile":
                    step = _quantile(y[rows] - scores[rows, k], weights[rows], alpha)
                else:
                    step = -g[rows].sum() / (h[rows].sum() + settings.l2_regularization)
                scores[rows, k] += np.clip(settings.learning_rate * step, -cap, cap)
    return scores


def _quantile(values, weights, alpha):
    order = np.argsort(values)
    return values[order][np.cumsum(weights[order]) >= alpha * weights.sum()][0]


def _base_score(y, weights, loss, alpha):
    if loss == "log_loss":
        logs = np.log(np.bincount(y, weights) / weights.sum())
        return logs if len(logs) > 2 else logs[1:] - logs[0]
    if loss == "quantile":
        return [_quantile(y, weights, alpha)]
    return [0.0 if loss == "poisson" else np.average(y, weights=weights)]


def _derivatives(y, scores, loss, alpha):
    y, ones = y[:, None], np.ones_like(scores)
    if loss == "log_loss":
        many = scores.shape[1] > 1
        p = softmax(scores, axis=1) if many else expit(scores)
        return p - (y == np.arange(scores.shape[1]) if many else y), p * (1 - p)
    if loss == "poisson":
        return np.exp(scores) - y, np.exp(scores)
    if loss == "quantile":
        return (scores > y) * (1 - alpha) - (scores < y) * alpha, ones
    return scores - y, ones


def _leaves(X, g, h, settings):
    """The rows of each leaf. The leaf whose split gains the most is split first."""

    def leaf(rows, depth):
        found = (0, None) if depth == settings.max_depth else _best_split(X, g, h, rows, settings)
        return *found, rows, depth

    leaves = [leaf(np.arange(len(X)), 0)]
    while len(leaves) != settings.max_leaf_nodes:
        leaves.sort(key=lambda found: found[0])
        gain, left, rows, depth = leaves[-1]
        if gain <= 0:
            break
        leaves[-1:] = leaf(rows[left], depth + 1), leaf(rows[~left], depth + 1)
    return [rows for _, _, rows, _ in leaves]


def _best_split(X, g, h, rows, settings):
    def score(some):
        return g[some].sum() ** 2 / (h[some].sum() + settings.l2_regularization)

    best = 1e-12, None
    for column in X[rows].T:
        for value in np.unique(column[~np.isnan(column)]):
            for left in column <= value, ~(column > value):
                sides = rows[left], rows[~left]
                if all(len(s) >= settings.min_samples_leaf and h[s].sum() >= 1e-3 for s in sides):
                    gain = sum(map(score, sides)) - score(rows)
                    best = max(best, (gain, left), key=lambda found: found[0])
    return (0, None) if best[1] is None else best
