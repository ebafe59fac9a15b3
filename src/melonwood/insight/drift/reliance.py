"""How much a model relies on each column, told from the model alone."""

from typing import Any

import numpy as np

from melonwood._model.links import Numbers
from melonwood._routing import learner_of
from melonwood.data.histograms import Histograms
from melonwood.linear.base import Linear
from melonwood.linear.terms import Terms

_SLIGHT = 0.2  # A column with less than this part of an even share is hardly used.


def reliance(model: Any, training: Histograms) -> Numbers:
    """Each column's share. A model that has no measure of it relies on all alike."""
    found = _reliance(learner_of(model), training)
    return found / (found.sum() or 1)


def is_relied_on(shares: Any) -> Any:
    """For the `reliance` on all the columns, in any order."""
    return shares >= _SLIGHT / len(shares)


def _reliance(model: Any, training: Histograms) -> Numbers:
    width = model.n_features_in_
    if isinstance(model, Linear):
        return _variances(model, training)
    if hasattr(model, "feature_importances_"):
        return np.asarray(model.feature_importances_, np.float64)
    if not hasattr(model, "estimators_features_"):
        return np.full(width, float(hasattr(model, "trees_")))  # A baseline uses no column.
    totals, schema = np.zeros(len(model.schema_.sources)), model.schema_
    for member, columns in zip(model.estimators_, model.estimators_features_, strict=True):
        found = getattr(learner_of(member), "feature_importances_", 1 / len(columns))
        totals[columns if np.size(found) == len(columns) else schema.features_of(columns)] += found
    return schema.by_column(totals)


def _variances(model: Linear, training: Histograms) -> Numbers:
    """The variance that each column gives the scores, through its slope and through its offsets."""
    terms, schema = model.terms_, model.schema_
    slopes, offsets = np.atleast_2d(model.coef_) * _deviations(terms, training), model.offsets_
    unit = max(np.abs(slopes).max(), np.abs(offsets).max()) or 1
    shares, owners = np.zeros(len(offsets)), np.arange(len(terms.levels)).repeat(terms.levels + 2)
    levels, codes = terms.levels[training.columns], training.values
    places = np.where(np.isnan(codes), levels + 1, np.where(levels, codes, 0)).astype(np.intp)
    np.add.at(shares, terms.starts[training.columns] + places, training.counts)
    is_part = owners >= len(schema.columns)  # Each weekday or month is about as common.
    shares[is_part] = (np.arange(len(shares)) - terms.starts[owners] < terms.levels[owners])[
        is_part
    ]
    totals = np.where(terms.levels > 0, np.bincount(owners, shares), training.rows)
    shares /= np.maximum(totals, 1)[owners]
    variances = np.square(slopes / unit).sum(axis=0)
    for offset in offsets.T / unit:
        spread = np.bincount(owners, shares * offset**2) - np.bincount(owners, shares * offset) ** 2
        variances += np.maximum(spread, 0)
    return schema.by_column(variances)


def _deviations(terms: Terms, training: Histograms) -> Numbers:
    """Of each feature's numbers. The cells between two quantiles count half for each."""
    columns, values, width = training.columns, training.values, len(terms.levels)
    through = training.below + training.counts.astype(np.float64)
    between = np.maximum(training.below[1:] - through[:-1], 0) / 2
    counts = training.counts + np.append(between, 0) + np.append(0, between)
    is_tame = (values >= terms.low[columns]) & (values <= terms.high[columns])
    off, shares = np.where(is_tame, values - terms.mean[columns], 0), counts / training.rows
    return np.sqrt(np.bincount(columns, shares * off**2, width))
