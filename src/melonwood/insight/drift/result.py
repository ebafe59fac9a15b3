"""`drift`: which columns moved, whether the model relies on them, and what it now predicts."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from sklearn.utils.validation import check_is_fitted

from melonwood._dask import is_lazy
from melonwood._errors import InputError, InputTypeError
from melonwood._model.estimator import TableEstimator
from melonwood._model.summary import Summary
from melonwood._result import Result
from melonwood._routing import learner_of
from melonwood._wording import counted, listed, quoted
from melonwood.data.tables import as_table
from melonwood.insight.drift.changes import Changes
from melonwood.insight.drift.predictions import compare_predictions
from melonwood.insight.drift.reliance import is_relied_on, reliance
from melonwood.insight.drift.sample import Sample
from melonwood.insight.drift.shifts import Shifts

_FALSE_ALARMS = 0.04  # For all the columns together. The predictions have another 1%.
_DESCRIBED = 1000  # Of the columns that did not move
_NAMED = 5

_ENOUGH_ERRORS, _SHIFT_TO_SEE = 4, 0.5


@dataclass(frozen=True, repr=False, eq=False)
class Drift(Result):
    """How new rows differ from a model's training rows, from `drift`.

    Attributes
    ----------
    table : DataFrame
        A line for each column, the worst first. `drifted` is the finding, and `change` says in
        words what changed most. `distance` is 0 for no change, and about 0.4 for a shift by half a
        standard deviation. `p_value` allows for all the tests of all the columns. `importance` is
        the column's share of what the model relies on.
    drifted : list of str
        The columns that moved beyond chance, by a distance of 0.2 or more.
    verdict : str
        The findings in words.
    predictions : DataFrame
        The mean prediction, or each class's mean probability, in `training` and `now`, and whether
        it `drifted`. A cost rule adds how often each class is predicted, if that is known.
    rows : int
        How many new rows there were.

    Examples
    --------
    >>> import melonwood as mw
    >>> X, y = mw.datasets.load_credit(return_X_y=True)
    >>> model = mw.LinearClassifier().fit(X[:4000], y[:4000])
    >>> mw.drift(model, X[4000:].assign(Income=None)).table.loc["Income", "drifted"].item()
    True
    """

    table: pd.DataFrame
    drifted: list[str]
    verdict: str
    predictions: pd.DataFrame
    rows: int

    def __str__(self) -> str:
        return self.verdict


def drift(model: Any, X: Any) -> Drift:
    """Tell whether new rows are like those that a model learnt from.

    It compares them with a summary that the model keeps, so it needs neither the training table nor
    the new rows' targets. Rows from the same source raise an alarm at most one time in twenty. A
    date that merely runs on raises none.

    Parameters
    ----------
    model : estimator
        A fitted melonwood model, alone or inside `CostSensitive` or `Rebalanced`.
    X : table, sparse matrix or Dask table of shape (n_rows, n_columns)
        The new rows. Of more than 20,000, a random sample is compared.

    Returns
    -------
    Drift

    Examples
    --------
    >>> import melonwood as mw
    >>> X, y = mw.datasets.load_credit(return_X_y=True)
    >>> model = mw.RandomForestClassifier(20, random_state=0).fit(X[::2], y[::2])
    >>> mw.drift(model, X[1::2]).drifted
    []
    >>> mw.drift(model, X[1::2].assign(Amount=X["Amount"] * 1.3)).drifted
    ['Amount']
    """
    summary = summary_of(model)
    sample, rows = Sample(model), None
    if is_lazy(X):
        rows = len(X)
        X = _drawn(X, rows, sample.size)
    sample.add(as_table(X, sparse=True))
    return judge(model, summary, sample, rows or sample.rows)


def summary_of(model: Any) -> Summary:
    """What `model` kept of its training rows, or an error that says why it has nothing."""
    learner = learner_of(model)
    if not isinstance(learner, TableEstimator):
        raise InputTypeError(
            "Drift needs one of melonwood's models, alone or inside CostSensitive or Rebalanced, "
            f"not a {type(learner).__name__}. Of a pipeline, pass the last step and its input."
        )
    check_is_fitted(learner)
    if learner.summary_ is None:
        raise InputError(
            "This model has no summary of its training rows to compare with: it was saved before "
            "models kept one, or it bags another library's estimator. Fit it again, or fit any of "
            "melonwood's models on the same table."
        )
    return learner.summary_


def judge(model: Any, summary: Summary, sample: Sample, rows: int) -> Drift:
    """The result for a sample of so many `rows`."""
    if not rows:
        raise InputError("The table has no rows to compare with those of training.")
    shifts = Shifts(model.schema_, summary, sample.histograms())
    table = compare_columns(shifts, reliance(model, summary.histograms))
    predictions, words = compare_predictions(model, summary, sample.predictions())
    moved = table[table["drifted"]]
    sentences = [*_findings(table, rows), *words, *_caveats(shifts, moved)]
    return Drift(table, moved.index.tolist(), " ".join(sentences), predictions, rows)


def compare_columns(shifts: Shifts, importance: Any, others: int = _DESCRIBED) -> pd.DataFrame:
    """The `table` of a `Drift`, with words for the columns that moved and for so many `others`."""
    schema, tests = shifts.schema, (shifts.values, shifts.missing)
    p_values = np.minimum([found.p_value * shifts.width for found in tests], 1)
    distances = np.array([found.distance for found in tests])
    alarms: Any = (p_values <= _FALSE_ALARMS) & [found.is_large for found in tests]
    drifted, each = alarms.any(axis=0), np.arange(shifts.width)
    chief = np.where(drifted, distances * alarms, distances).argmax(axis=0)
    distance = distances[chief, each]
    order = np.lexsort([-distance, ~drifted])
    changes, words = Changes(shifts), np.full(shifts.width, "", object)
    for at in order[: drifted.sum() + others].tolist():
        has_values = shifts.known[0][at] and shifts.known[1][at]
        found = []
        if has_values and (alarms[0, at] or chief[at] == 0 or not drifted[at]):
            found.append(changes.of_values(at, tests[0]))
        if chief[at] == 1 or alarms[1, at] or not has_values:
            found.append(changes.of_missing(at))
        words[at] = "; ".join(found) if schema.columns[at].kind != "text" else "free text, not used"
    columns = {
        "drifted": drifted,
        "distance": distance,
        "p_value": p_values[chief, each],
        "importance": importance,
        "change": words,
    }
    return pd.DataFrame(columns, pd.Index(schema.names, name="column")).iloc[order]


def _findings(table: pd.DataFrame, rows: int) -> list[str]:
    these, moved = "this row" if rows == 1 else f"these {rows:,} rows", table[table["drifted"]]
    if moved.empty:
        return [f"No column of {these} has moved from training."]
    matters = is_relied_on(table["importance"])[table["drifted"]]
    sentences = [f"{len(moved):,} of {counted(len(table), 'column')} moved in {these}."]
    for subject, some in (("relies on", moved[matters]), ("hardly uses", moved[~matters])):
        if len(some):
            some = some.loc[(some["distance"] * some["importance"]).sort_values().index[::-1]]
            names = (f"{quoted(name)} ({change})" for name, change in some["change"].items())
            sentences.append(f"The model {subject} {listed(names, most=_NAMED)}.")
    return sentences


def _caveats(shifts: Shifts, moved: pd.DataFrame) -> list[str]:
    """Silence says little if the rows are too few to show much."""
    old, new = shifts.old.rows, shifts.new.rows
    if len(moved) or _ENOUGH_ERRORS * np.sqrt(1 / old + 1 / new) <= _SHIFT_TO_SEE:
        return []
    which = "rows" if new <= old else "training rows"
    return [f"With so few {which}, only a large change would show."]


def _drawn(X: Any, rows: int, size: int) -> Any:
    """About `size` rows of a Dask table."""
    if hasattr(X, "sample"):
        return X.sample(frac=min(1, size / max(rows, 1)), random_state=0).compute()
    return X[np.sort(np.random.default_rng(0).choice(rows, min(rows, size), False))].compute()
