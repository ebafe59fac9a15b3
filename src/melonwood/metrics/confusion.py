"""Measures of predicted classes."""

import dataclasses
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from melonwood._errors import InputError
from melonwood._model.parameters import Positive, check
from melonwood._result import Result, plain
from melonwood.data.targets import encode_weights, find_class
from melonwood.metrics.costs import Costs
from melonwood.metrics.labels import choose_positive, read_predictions, read_truth
from melonwood.metrics.undefined import as_text, collected_reasons, undefined


class _Totals(NamedTuple):
    """For each class: rows rightly given it, all rows given it, and rows that truly have it."""

    hits: Any
    flagged: Any
    actual: Any


class _Averaging:
    """Macro and micro averages. In a macro average, an undefined rate counts as 0."""

    _totals: _Totals

    @property
    def macro_precision(self) -> float:
        """The mean of the precisions."""
        return float(_share(self._totals.hits, self._totals.flagged).mean())

    @property
    def macro_recall(self) -> float:
        """The mean of the recalls, also known as balanced accuracy."""
        return float(_share(self._totals.hits, self._totals.actual).mean())

    @property
    def macro_f1(self) -> float:
        """The mean of the F1s, as in scikit-learn."""
        hits, flagged, actual = self._totals
        return float(_share(2 * hits, flagged + actual).mean())

    @property
    def macro_f1_of_means(self) -> float:
        """The F1 of the macro precision and the macro recall, as in the watermelon book."""
        precision, recall = self.macro_precision, self.macro_recall
        return float(_share(2 * precision * recall, precision + recall))

    @property
    def micro_precision(self) -> float:
        """The precision of the pooled counts."""
        return float(_share(self._totals.hits.sum(), self._totals.flagged.sum()))

    @property
    def micro_recall(self) -> float:
        """The recall of the pooled counts."""
        return float(_share(self._totals.hits.sum(), self._totals.actual.sum()))

    @property
    def micro_f1(self) -> float:
        """The F1 of the pooled counts."""
        hits, flagged, actual = (total.sum() for total in self._totals)
        return float(_share(2 * hits, flagged + actual))

    def _averages(self) -> dict[str, float]:
        names = [name for name in vars(_Averaging) if name.startswith(("macro", "micro"))]
        return {name: getattr(self, name) for name in names}


@dataclass(frozen=True, init=False, repr=False, eq=False)
class Confusion(_Averaging, Result):
    """The confusion matrix of predicted classes, and the measures that follow from it.

    A measure whose denominator is 0 is NaN, with a warning that gives the reason.

    Parameters
    ----------
    y, predicted : array-like of shape (n_rows,)
        The true and the predicted class of each row.
    positive : label, optional
        The class that `precision`, `recall` and `f1` are about; all others count as negative.
        By default `positive_class` chooses one of two classes.
    sample_weight : array-like of shape (n_rows,), optional
        How much each row counts.

    Attributes
    ----------
    classes : list
        The classes that occur in `y` or `predicted`, sorted.
    positive : label or None
        None for three classes or more, unless one was given.

    Examples
    --------
    >>> import melonwood as mw
    >>> confusion = mw.metrics.Confusion([1, 1, 0, 0], [1, 0, 0, 0])
    >>> confusion.accuracy, confusion.precision, confusion.recall
    (0.75, 1.0, 0.5)
    """

    classes: list[Any]
    positive: Any
    _guessed: bool
    _counts: NDArray[Any]

    def __init__(
        self, y: Any, predicted: Any, positive: Any = None, sample_weight: Any = None
    ) -> None:
        classes, truth = read_truth(y)
        classes, y_pred = read_predictions(predicted, classes, len(truth))
        weights = None if sample_weight is None else encode_weights(sample_weight, len(truth))
        size = len(classes)
        order = sorted(range(size), key=classes.__getitem__)
        counts = np.bincount(truth * size + y_pred, weights, size * size).reshape(size, size)
        classes, counts = sorted(classes), counts[np.ix_(order, order)]
        vars(self).update(
            classes=classes,
            positive=choose_positive(classes, positive, counts.sum(axis=1)),
            _guessed=positive is None,
            _counts=counts,
            _totals=_Totals(counts.diagonal(), counts.sum(axis=0), counts.sum(axis=1)),
        )

    @property
    def matrix(self) -> pd.DataFrame:
        """The weight of rows with each truth (rows) and each prediction (columns)."""
        table = pd.DataFrame(self._counts, self.classes, self.classes, copy=True)
        return table.rename_axis(index="truth", columns="predicted")

    @property
    def per_class(self) -> pd.DataFrame:
        """Each class against the rest: its `rows`, `precision`, `recall` and `f1`."""
        hits, flagged, actual = self._totals
        with np.errstate(invalid="ignore"):
            rates = {"precision": hits / flagged, "recall": hits / actual}
            rates["f1"] = 2 * hits / (flagged + actual)
        return pd.DataFrame({"rows": actual} | rates, pd.Index(self.classes, name="class"))

    @property
    def accuracy(self) -> float:
        """The share of rows predicted rightly."""
        return self.micro_recall

    @property
    def error_rate(self) -> float:
        """The share of rows predicted wrongly."""
        total = self._totals.actual.sum()
        return float((total - self._totals.hits.sum()) / total)

    @property
    def precision(self) -> float:
        """The share of flagged rows that are positive."""
        hits, flagged, _ = self._positive_totals()
        if not flagged:
            return undefined(f"Precision is undefined: no row is predicted as {self.positive!r}.")
        return hits / flagged

    @property
    def recall(self) -> float:
        """The share of positive rows that are flagged: the true positive rate."""
        hits, _, actual = self._positive_totals()
        if not actual:
            return undefined(f"Recall is undefined: no row is truly {self.positive!r}.")
        return hits / actual

    @property
    def false_positive_rate(self) -> float:
        """The share of negative rows that are flagged."""
        hits, flagged, actual = self._positive_totals()
        if not (negatives := float(self._totals.actual.sum() - actual)):
            return undefined(f"The false positive rate is undefined: all are {self.positive!r}.")
        return (flagged - hits) / negatives

    @property
    def f1(self) -> float:
        """The harmonic mean of precision and recall."""
        return self.f_beta(1)

    def f_beta(self, beta: float) -> float:
        """The F measure in which recall matters `beta` times as much as precision.

        Parameters
        ----------
        beta : float
            Above 0. 1 gives F1.

        Returns
        -------
        float

        Examples
        --------
        >>> import melonwood as mw
        >>> confusion = mw.metrics.Confusion([1, 1, 0, 0], [1, 0, 0, 0])
        >>> round(confusion.f_beta(2), 3)
        0.556
        """
        check("beta", beta, Positive)
        hits, flagged, actual = self._positive_totals()
        if not flagged + actual:
            return undefined(f"F is undefined: no row is, or is predicted as, {self.positive!r}.")
        return (1 + beta**2) * hits / (beta**2 * actual + flagged)

    def cost(self, costs: Costs) -> float:
        """The mean cost of a row. Costs that name no positive class take this matrix's.

        Parameters
        ----------
        costs : Costs
            What each mistake costs.

        Returns
        -------
        float

        Examples
        --------
        >>> import melonwood as mw
        >>> confusion = mw.metrics.Confusion([1, 1, 0, 0], [1, 0, 0, 0])
        >>> confusion.cost(mw.Costs(fn=5, fp=1))
        1.25
        """
        if costs.positive is None:
            costs = dataclasses.replace(costs, positive=self.positive)
        return float((self._counts * costs.matrix_for(self.classes)).sum() / self._counts.sum())

    @staticmethod
    def average(confusions: Iterable["Confusion"]) -> "Averages":
        """The macro and micro averages of the positive class over several runs or data sets.

        Parameters
        ----------
        confusions : iterable of Confusion
            One for each run, each with a positive class.

        Returns
        -------
        Averages

        Examples
        --------
        >>> import melonwood as mw
        >>> runs = [mw.metrics.Confusion([1, 1, 0], pred) for pred in ([1, 1, 0], [1, 0, 0])]
        >>> mw.metrics.Confusion.average(runs).macro_recall
        0.75
        """
        confusions = list(confusions)
        # The rarer class, which is the default, may differ from one run to the next.
        chosen = {(tuple(one.classes), one.positive) for one in confusions if one._guessed}
        if len(chosen) > len({classes for classes, _ in chosen}):
            raise InputError("The matrices differ in their positive class. Give each positive=.")
        totals = [confusion._positive_totals() for confusion in confusions]
        if not totals:
            raise InputError("There are no confusion matrices to average.")
        return Averages(_Totals(*np.array(totals).T))

    def to_dict(self) -> dict[str, Any]:
        """The matrix and every measure, as plain values that `json.dumps` accepts."""
        with collected_reasons() as notes:
            measures = self._headline() | self._averages()
        tables = {"matrix": self._counts, "per_class": self.per_class, "notes": notes}
        return plain(super().to_dict() | measures | tables)

    def __str__(self) -> str:
        with collected_reasons() as notes:
            measures = self._headline()
        lines = [f"{name.replace('_', ' ')}: {as_text(value)}" for name, value in measures.items()]
        if self.positive is not None:
            lines.insert(0, f"positive class: {self.positive!r}")
        with pd.option_context("display.unicode.east_asian_width", True):
            return "\n".join([self.matrix.to_string(max_rows=30, max_cols=30), "", *lines, *notes])

    def _headline(self) -> dict[str, float]:
        prefix = "macro_" if self.positive is None else ""
        names = ["accuracy", "error_rate", *(prefix + n for n in ("precision", "recall", "f1"))]
        return {name: getattr(self, name) for name in names}

    def _positive_totals(self) -> _Totals:
        if self.positive is None:
            raise InputError(
                f"There are {len(self.classes)} classes and none is the positive one. Pass "
                "positive=, or use per_class or a macro or micro form, such as macro_f1."
            )
        at = find_class(self.classes, self.positive)
        return _Totals(*(0.0 if at is None else float(total[at]) for total in self._totals))


@dataclass(frozen=True, repr=False, eq=False)
class Averages(_Averaging, Result):
    """Macro and micro averages over several confusion matrices, from `Confusion.average`.

    Attributes
    ----------
    macro_precision, macro_recall, macro_f1, macro_f1_of_means : float
        Means of the matrices' own rates.
    micro_precision, micro_recall, micro_f1 : float
        The rates of the pooled counts.

    Examples
    --------
    >>> import melonwood as mw
    >>> runs = [mw.metrics.Confusion([1, 1, 0], pred) for pred in ([1, 1, 0], [1, 0, 0])]
    >>> mw.metrics.Confusion.average(runs).micro_precision
    1.0
    """

    _totals: _Totals

    def to_dict(self) -> dict[str, Any]:
        """Every average, as plain values that `json.dumps` accepts."""
        return self._averages()

    def __str__(self) -> str:
        return "\n".join(f"{name}: {as_text(value)}" for name, value in self._averages().items())


def _share(part: Any, whole: Any) -> NDArray[np.float64]:
    return np.divide(part, whole, out=np.zeros(np.shape(part)), where=np.asarray(whole) > 0)
