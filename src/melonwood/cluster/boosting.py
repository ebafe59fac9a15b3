"""Fitting a booster on one sample of a partitioned table, since each tree needs all before it."""

from dataclasses import replace
from typing import Any

import numpy as np
from dask.delayed import Delayed, delayed
from numpy.typing import NDArray
from sklearn.base import clone, is_classifier

from melonwood._errors import check_random_state
from melonwood._model.fitted import fitted_attributes, forget_fit
from melonwood._model.parameters import check_parameters
from melonwood._progress import track
from melonwood.boosting.base import Boosting
from melonwood.cluster.budget import Budget
from melonwood.cluster.growing import FitRecord, least_of_a_class, validation_size, whole
from melonwood.cluster.partition import Partition
from melonwood.cluster.sampling import SampleSeries
from melonwood.cluster.survey import Survey

# For each row and class: scores and gradients, in the inner folds too.
_SCORE_BYTES = 40


def boost(model: Boosting, parts: list[Delayed], target_name: str | None = None) -> FitRecord:
    """Fit `model`, on a worker, to as many rows of the delayed partitions as that can hold."""
    check_parameters(model)  # A wrong setting should not cost a pass over the table.
    seed = check_random_state(clone(model).random_state).randint(2**31)
    with track("Surveying the partitions", None):
        survey = Survey.of(parts, is_classifier(model), model.categorical_features)
    rows, _ = Budget.find().sample_size(survey, None, _SCORE_BYTES * survey.counts.shape[1])
    series = SampleSeries.of(survey, rows, seed, least_of_a_class(model, survey, rows))
    shared = whole(series)
    pieces = [delayed(_piece)(shared, parts[i], i) for i in survey.filled]
    with track("Boosting on a sample", None):
        fitted, held, predictions = delayed(_fit)(whole(clone(model)), pieces).compute()

    forget_fit(model)
    model.__dict__.update(fitted_attributes(fitted))
    model.target_name_ = target_name
    return FitRecord(held, predictions, survey.rows, 1, series.rows)


def _piece(series: SampleSeries, rows: Partition, number: int) -> Partition:
    """The partition's part of the sample. A rare class's surplus rows weigh less."""
    rows = rows.take(*series.choose(rows, number, range(1)))
    weights = series.stands_for / series.stands_for.max()
    return replace(rows, weights=rows.weights * weights[series.survey.target(rows)[1]])


def _fit(
    model: Any, pieces: list[Partition]
) -> tuple[Boosting, Partition, NDArray[np.float64] | None]:
    """The fitted model, some rows that its inner folds held out, and their predictions."""
    sample = Partition.join(pieces)
    # Joining forgets that numbers were categories, unless all partitions list the same ones.
    coded = pieces[0].X.select_dtypes("category").columns
    X = sample.X.astype(dict.fromkeys(coded, "category"))
    model = clone(model).fit(X, sample.y, sample.weights, sample.groups, sample.times)
    rows, predictions = np.arange(len(sample)), None
    if results := model.held_out_:
        rows = np.flatnonzero(~np.isnan(results.predictions.reshape(len(sample), -1)[:, 0]))
        model.held_out_ = replace(results, predictions=results.predictions[:0].copy())
    rows = np.sort(np.random.default_rng(0).permutation(rows)[: validation_size(X.shape[1])])
    if results:
        predictions = results.predictions[rows]
    model.fingerprint_ = None  # The sample is not the table.
    return model, sample.take(rows), predictions
