"""Measures of scores that should put the positive rows first."""

import math
import warnings
from dataclasses import dataclass
from functools import cached_property
from typing import Annotated, Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import ndtri

from melonwood._errors import InputError
from melonwood._model.links import Numbers
from melonwood._model.parameters import Range, check
from melonwood._result import Result, plain
from melonwood.data.targets import as_cells, encode_weights, find_class
from melonwood.metrics.budget import AtTop
from melonwood.metrics.cost_curve import CostCurve
from melonwood.metrics.costs import Costs
from melonwood.metrics.labels import affirmative, choose_positive, read_truth, require_rows
from melonwood.metrics.tally import Tally, sort_with_order, tallies
from melonwood.metrics.undefined import as_text, collected_reasons, undefined

_ROUNDING = 1e-6  # Enough for probabilities that were added up in single precision.


@dataclass(frozen=True, init=False, repr=False, eq=False)
class Ranking(AtTop, Result):
    """How well scores put one class above the rest. One sort serves every measure and curve.

    A row is flagged at a threshold when its score is at least that threshold. An AUC below 0.5 is
    never flipped. With one class only, a measure is NaN with a warning and a curve is refused.

    Parameters
    ----------
    y : array-like of shape (n_rows,)
        The true class of each row.
    score : array-like of shape (n_rows,)
        A number for each row, higher where `positive` is more likely.
    positive : label, optional
        The class that the scores are for. By default the later of two classes in sorted order,
        which is the class of `predict_proba(X)[:, 1]`, or the yes of a yes-or-no pair.
    sample_weight : array-like of shape (n_rows,), optional
        How much each row counts.

    Attributes
    ----------
    positive : label
        The class that the scores are for, as `y` spells it.

    References
    ----------
    .. [1] DeLong, DeLong and Clarke-Pearson (1988). Comparing the areas under two or more
       correlated receiver operating characteristic curves: a nonparametric approach.
       Biometrics 44.

    Examples
    --------
    >>> import melonwood as mw
    >>> ranking = mw.metrics.Ranking([0, 0, 1, 1], [0.1, 0.4, 0.35, 0.8])
    >>> ranking.auc, round(ranking.average_precision, 3)
    (0.75, 0.833)
    """

    positive: Any
    _guessed: bool  # Whether nothing but sorted order chose the positive class.
    _is_positive: NDArray[np.bool_]
    _scores: NDArray[np.floating]
    _weights: Numbers | None
    _positives: Tally
    _negatives: Tally

    def __init__(self, y: Any, score: Any, positive: Any = None, sample_weight: Any = None) -> None:
        classes, codes = read_truth(y)
        guessed = positive is None and len(classes) == 2 and affirmative(classes) is None
        positive = choose_positive(classes, positive)
        if positive is None:
            raise InputError(
                f"y has {len(classes)} classes. Say which the scores are for, with positive=."
            )
        is_positive = codes == (-1 if (at := find_class(classes, positive)) is None else at)
        scores = _read_scores(score, len(codes))
        weights = None if sample_weight is None else encode_weights(sample_weight, len(codes))
        positives, negatives = tallies(scores, weights, is_positive)
        vars(self).update(
            positive=positive,
            _guessed=guessed,
            _is_positive=is_positive,
            _scores=scores,
            _weights=weights,
            _positives=positives,
            _negatives=negatives,
        )
        if guessed and not self._lack and self._auc < 0.5:
            warnings.warn(
                f"The scores were taken to be for {positive!r}, the later class in sorted order, "
                f"but they run the other way. If they are not, pass positive={classes[0]!r}.",
                stacklevel=2,
            )

    @property
    def class_rows(self) -> tuple[int, int]:
        """The number of positive and of negative rows."""
        return self._positives.rows, self._negatives.rows

    @property
    def prevalence(self) -> float:
        """The share of rows that are positive."""
        return self._positives.total / (self._positives.total + self._negatives.total)

    @property
    def is_probability(self) -> bool:
        """Whether every score lies from 0 to 1, but for rounding."""
        thresholds = self._sweep[0]
        return bool(thresholds[-1] >= -_ROUNDING and thresholds[1] <= 1 + _ROUNDING)

    @property
    def auc(self) -> float:
        """The area under the ROC curve: the chance that a positive row outscores a negative."""
        if self._lack:
            return undefined(f"AUC is undefined: {self._lack}.")
        return self._auc

    @property
    def rank_loss(self) -> float:
        """The share of positive-negative pairs in the wrong order, a tie counting as half."""
        return 1 - self.auc

    def auc_interval(self, confidence: float = 0.95) -> tuple[float, float]:
        """DeLong's interval for the AUC, clipped to [0, 1].

        Parameters
        ----------
        confidence : float, default=0.95
            At least 0.5, and below 1.

        Returns
        -------
        low, high : float
            NaN if a class has fewer than two rows.

        Examples
        --------
        >>> import melonwood as mw
        >>> ranking = mw.metrics.Ranking([0, 0, 1, 1], [0.1, 0.4, 0.35, 0.8])
        >>> [round(end, 3) for end in ranking.auc_interval()]
        [0.057, 1.0]
        """
        check("confidence", confidence, Annotated[float, Range(0.5, 1, below=True)])
        margin = ndtri((1 + confidence) / 2) * math.sqrt(self.auc_variance)
        low, high = np.clip([self.auc - margin, self.auc + margin], 0, 1).tolist()
        return low, high

    @property
    def auc_variance(self) -> float:
        """DeLong's estimate of the variance of the AUC."""
        if min(self.class_rows) < 2:
            return undefined("The AUC has no interval: that takes two rows of each class.")
        return float(np.square(self.auc_influence).sum())

    @cached_property
    def auc_influence(self) -> Numbers:
        """Each row's pull on the AUC, scaled so that the squares add up to `auc_variance`."""
        if min(self.class_rows) < 2:
            raise InputError(
                "DeLong's variance is undefined: it takes two rows of each class, but there are "
                "{} positive and {} negative.".format(*self.class_rows)
            )
        influence = np.zeros(len(self._scores))
        for rows, own, other, sign in (
            (np.flatnonzero(self._is_positive), self._positives, self._negatives, 1),
            (np.flatnonzero(~self._is_positive), self._negatives, self._positives, -1),
        ):
            scores, order = sort_with_order(self._scores[rows])  # Searches then stay in the cache.
            beaten = other.below(scores) / other.total
            pull = beaten - self.auc if sign > 0 else 1 - beaten - self.auc
            influence[rows[order]] = pull * math.sqrt(own.rows / (own.rows - 1)) / own.total
        return influence if self._weights is None else influence * self._weights

    @property
    def average_precision(self) -> float:
        """The precision at each positive row, averaged: a step-wise area under the P-R curve."""
        positives = self._positives
        if not positives.total:
            return undefined(f"Average precision is undefined: {self._lack}.")
        hits = positives.total - positives.cumulative[:-1]
        flagged = hits + self._negatives.at_least(positives.scores)
        precision = np.divide(hits, flagged, out=np.ones(len(hits)), where=flagged > 0)
        return float((precision * positives.weights).sum() / positives.total)

    @property
    def break_even(self) -> float:
        """Where precision equals recall: the precision of as many top rows as are positive."""
        if not (total := self._positives.total):
            return undefined(f"The break-even point is undefined: {self._lack}.")
        return self._caught(total) / total

    @property
    def roc(self) -> pd.DataFrame:
        """The `threshold`, `fpr` and `tpr` at each distinct score, after flagging nothing."""
        self._require_both("The ROC curve")
        thresholds, hits, alarms = self._sweep
        rates = {"fpr": alarms / alarms[-1], "tpr": hits / hits[-1]}
        return pd.DataFrame({"threshold": thresholds} | rates)

    @property
    def pr(self) -> pd.DataFrame:
        """The `threshold`, `recall` and `precision` at each distinct score."""
        self._require_both("The P-R curve")
        thresholds, hits, alarms = (values[1:] for values in self._sweep)
        rates = {"recall": hits / hits[-1], "precision": hits / (hits + alarms)}
        return pd.DataFrame({"threshold": thresholds} | rates)

    @cached_property
    def cost_curve(self) -> CostCurve:
        """The least cost for every mix of costs and class priors, with the ROC convex hull."""
        return CostCurve.from_roc(self.roc)

    def by_threshold(self, costs: Costs | None = None) -> pd.DataFrame:
        """The share `flagged`, the `error_rate` and, given costs, the `cost` at each threshold.

        Parameters
        ----------
        costs : Costs, optional
            Given as `fn` and `fp`.

        Returns
        -------
        DataFrame
            A row for flagging nothing, and then one for each distinct score, falling.

        Examples
        --------
        >>> import melonwood as mw
        >>> ranking = mw.metrics.Ranking([0, 0, 1, 1], [0.1, 0.4, 0.35, 0.8])
        >>> ranking.by_threshold(mw.Costs(fn=5))["cost"].tolist()
        [2.5, 1.25, 1.5, 0.25, 0.5]
        """
        thresholds, hits, alarms = self._sweep
        misses, total = hits[-1] - hits, hits[-1] + alarms[-1]
        sums = {"flagged": hits + alarms, "error_rate": misses + alarms}
        if costs is not None:
            fn, fp = self._fn_and_fp(costs)
            sums["cost"] = fn * misses + fp * alarms
        return pd.DataFrame({"threshold": thresholds} | {k: v / total for k, v in sums.items()})

    def probability_cost(self, costs: Costs) -> float:
        """Where these costs and these rows' class priors lie on the cost curve's x axis.

        Parameters
        ----------
        costs : Costs
            Given as `fn` and `fp`.

        Returns
        -------
        float
            From 0 to 1.

        Examples
        --------
        >>> import melonwood as mw
        >>> ranking = mw.metrics.Ranking([0, 0, 1, 1], [0.1, 0.4, 0.35, 0.8])
        >>> ranking.probability_cost(mw.Costs(fn=3, fp=1))
        0.75
        """
        fn, fp = self._fn_and_fp(costs)
        return self.prevalence * fn / (self.prevalence * fn + (1 - self.prevalence) * fp)

    def calibration(self, bins: int = 10) -> pd.DataFrame:
        """The mean `score`, the `observed` share of positives and the `rows`, in bins.

        Bins hold about equal weight, and rows with the same score share one.

        Parameters
        ----------
        bins : int, default=10
            The most bins.

        Returns
        -------
        DataFrame
            A row for each bin that holds any rows, by rising score.

        Examples
        --------
        >>> import melonwood as mw
        >>> ranking = mw.metrics.Ranking([0, 0, 1, 1], [0.1, 0.4, 0.35, 0.8])
        >>> ranking.calibration(bins=2)["observed"].tolist()
        [0.5, 0.5]
        """
        thresholds, hits, alarms = self._sweep
        if not self.is_probability:
            raise InputError("Calibration is for probabilities, but a score lies outside 0 to 1.")
        flagged = hits + alarms
        weights = np.diff(flagged)
        bin_of = (bins * (1 - (flagged[1:] - weights / 2) / flagged[-1])).astype(int)
        sums = {"score": thresholds[1:] * weights, "observed": np.diff(hits), "rows": weights}
        table = pd.DataFrame({name: np.bincount(bin_of, part) for name, part in sums.items()})
        table = table[table["rows"] > 0].reset_index(drop=True)
        return table.assign(**{name: table[name] / table["rows"] for name in ("score", "observed")})

    def encloses(self, other: "Ranking") -> bool:
        """Whether this ROC curve is nowhere below that of `other`, and somewhere above it.

        Parameters
        ----------
        other : Ranking
            Usually another model's, on the same rows.

        Returns
        -------
        bool

        Examples
        --------
        >>> import melonwood as mw
        >>> ranking = mw.metrics.Ranking([0, 0, 1, 1], [0.1, 0.4, 0.35, 0.8])
        >>> mw.metrics.Ranking([0, 0, 1, 1], [1, 2, 3, 4]).encloses(ranking)
        True
        """
        # Turned by 45 degrees a ROC curve has no vertical steps, so it can be interpolated.
        curves = [(roc["fpr"] + roc["tpr"], roc["tpr"]) for roc in (self.roc, other.roc)]
        corners = np.concatenate([along for along, _ in curves])
        lead = np.interp(corners, *curves[0]) - np.interp(corners, *curves[1])
        return bool(lead.min() > -1e-12 and lead.max() > 1e-12)

    def to_dict(self) -> dict[str, Any]:
        """The measures, without the curves, as plain values that `json.dumps` accepts."""
        names = ["positive", "prevalence", "auc", "rank_loss", "average_precision", "break_even"]
        with collected_reasons() as notes:
            measures = {name: getattr(self, name) for name in names}
            measures["auc_interval"] = (None, None) if self._lack else self.auc_interval()
        measures["cost_curve_area"] = None if self._lack else self.cost_curve.area
        return plain(measures | {"notes": notes})

    def __str__(self) -> str:
        measures = self.to_dict()
        lines = [f"{title}: {as_text(measures[name])}" for name, title in _SHOWN.items()]
        if None not in measures["auc_interval"]:
            lines[0] += " (95% interval {:.4f} to {:.4f})".format(*measures["auc_interval"])
        head = f"positive class: {self.positive!r} ({self.prevalence:.1%} of the rows)"
        return "\n".join([head, *lines, *measures["notes"]])

    @property
    def _lack(self) -> str | None:
        """Why there is no pair of a positive and a negative row, if there is none."""
        if self._positives.total and self._negatives.total:
            return None
        which = "every" if self._positives.total else "no"
        return f"only one class is present ({which} row is {self.positive!r})"

    @cached_property
    def _auc(self) -> float:
        pairs = self._positives.total * self._negatives.total
        return min(1.0, self._positives.pairs_above(self._negatives) / pairs)

    @cached_property
    def _sweep(self) -> tuple[Numbers, Numbers, Numbers]:
        """Falling thresholds, and the weight of positives and of negatives that each flags."""
        scores = np.union1d(self._positives.scores, self._negatives.scores)
        hits, alarms = (side.at_least(scores)[::-1] for side in (self._positives, self._negatives))
        return np.r_[np.inf, scores[::-1]], np.r_[0, hits], np.r_[0, alarms]

    def _require_both(self, what: str) -> None:
        if self._lack:
            raise InputError(f"{what} is undefined: {self._lack}.")

    def _fn_and_fp(self, costs: Costs) -> tuple[float, float]:
        if costs.matrix is not None:
            raise InputError("A threshold needs costs given as fn and fp, not as a matrix.")
        # Elsewhere these costs would be for the rarer class, and here for the commoner.
        if costs.positive is None and self._guessed and self.prevalence > 0.5:
            raise InputError(f"Say which class costs {costs.fn:g} to miss, with positive=.")
        if costs.positive is not None and find_class([self.positive], costs.positive) is None:
            raise InputError(
                f"The costs are for flagging {costs.positive!r}, but the scores are for "
                f"{self.positive!r}. Give both the same positive class."
            )
        return costs.fn, costs.fp


_SHOWN = {
    "auc": "AUC",
    "average_precision": "average precision",
    "break_even": "break-even point",
    "cost_curve_area": "area under the cost curve",
}


def _read_scores(score: Any, rows: int) -> NDArray[np.floating]:
    """Scores in an array of our own. Infinities are allowed: they are the extremes."""
    cells = as_cells(score, None, "score")
    require_rows(len(cells), rows, "score")
    try:  # Single precision sorts in half the time.
        return cells.to_numpy(np.float32 if cells.dtype == np.float32 else np.float64, copy=True)
    except (TypeError, ValueError) as error:
        raise InputError(f"score must hold numbers ({error}). For classes use Confusion.") from None
