"""The result of `compare` and `evaluate`."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from os import PathLike
from typing import Any

import numpy as np
import pandas as pd

from melonwood._errors import InputError
from melonwood._result import Result, plain
from melonwood._wording import counted, decimals_for, figure
from melonwood.data.names import locate
from melonwood.evaluation.conclusion.cost_ranges import in_words
from melonwood.evaluation.conclusion.periods import scores_along
from melonwood.evaluation.running.trials import Trial, score
from melonwood.evaluation.scoring.metrics import METRICS, usual_metrics
from melonwood.evaluation.scoring.predictions import Predictions
from melonwood.evaluation.setup.design import Design
from melonwood.evaluation.setup.task import Task
from melonwood.metrics import Confusion, Costs, Ranking

_STRETCHES = 40


@dataclass(frozen=True, repr=False, eq=False, kw_only=True)
class Comparison(Result):
    """Models scored on shared splits, and what that shows.

    Attributes
    ----------
    verdict, headline : str
        The findings in plain words, and their gist.
    winner : str or None
        The model that beats every other at the level `alpha`.
    recommended : str or None
        The model to use: the leader, or a simpler one that is shown to be about as good. None only
        if no model is shown to beat the baseline, or if a column or a split is a suspected leak.
        In time order, a large and usual lead on a seasonal rule need not be proved.
    why_no_advice : str or None
        Which of those it is.
    summary : DataFrame
        For each model, best first, and then each of `references`: the `mean` score on test rows,
        its interval from `low` to `high`, and the score on training rows (`train`).
    scores : DataFrame
        Splits by models. If splits are too small to be scored alone, one row for them all.
    periods : DataFrame or None
        In time order: the score of each row of `summary` in each tested period, indexed by the
        period's `start`, `end` and `rows`.
    later_score : float or None
        If shuffled rows gave a score that does not hold for later dates, the one that does: that of
        the advised or best model on the latest fifth of the rows.
    pairs : DataFrame
        For each pair of models `a` and `b`: the `difference` a − b, its interval from `low` to
        `high`, and the `pvalue` after Holm's correction. NaN where no test is valid.
    against_baseline : DataFrame
        The same for each model and the best of `references`.
    leads : DataFrame
        Both as people read them: the `lead` is by how much `a` is better than `b`, whichever way
        the metric runs. Of two models, `a` is the better.
    references : list of str
        The rows of `summary` that are trivial rules: the baseline, flagging all rows or none, and
        in time order the last value and the same hour, weekday or season.
    failures : dict
        Each model that is not ranked, and why.
    notes : list of str
        What was left out, assumed or warned of.
    task : {"classification", "regression"}
    metric, metric_label : str
        The metric's name, and its words in a sentence.
    higher_is_better : bool
        Which way the metric runs.
    alpha : float
        The level of the tests.
    rows, columns : int
        The size of the table that the models learnt from. `columns` is None if it is unknown.
    left_out : list of str
        The columns that were taken for identifiers or free text.
    classes : list or None
        The classes, sorted. None for regression.
    positive : label or None
        The class to flag.
    costs : Costs or None
        The costs, naming the classes as `y` spells them.
    top : float or None
        The share of the rows that a budget flags.
    design : str
        How the rows were split.
    test : str or None
        The significance test, or None where none is valid.
    threshold : float or None
        The probability above which the costs say to flag a row as `positive`.
    cost_by_ratio : DataFrame or None
        With two classes: the cost per row if a false alarm costs 1 and a miss each `ratio`.
    cost_ranges : DataFrame or None
        The cheapest `model` for the ratios from `low` to `high`, untested.
    repeat : str
        The call or the command that gives this result again.

    Examples
    --------
    >>> import melonwood as mw
    >>> from sklearn.datasets import make_classification
    >>> X, y = make_classification(random_state=0)
    >>> result = mw.compare({"tree": mw.DecisionTreeClassifier(max_depth=2)}, X, y)
    >>> result.recommended, result.summary.index.tolist()
    ('tree', ['tree', 'baseline'])
    """

    headline: str
    verdict: str
    winner: str | None
    recommended: str | None
    why_no_advice: str | None
    summary: pd.DataFrame
    scores: pd.DataFrame
    periods: pd.DataFrame | None
    later_score: float | None = None
    pairs: pd.DataFrame
    against_baseline: pd.DataFrame
    leads: pd.DataFrame
    references: list[str]
    failures: dict[str, str]
    notes: list[str]
    task: str
    metric: str
    metric_label: str
    higher_is_better: bool
    alpha: float
    design: str
    test: str | None
    rows: int
    columns: int | None
    left_out: list[str]
    classes: list[Any] | None
    positive: Any
    costs: Costs | None
    top: float | None = None
    threshold: float | None
    cost_by_ratio: pd.DataFrame | None
    cost_ranges: pd.DataFrame | None
    repeat: str = ""
    _task: Task
    _design: Design
    _trials: dict[str, Trial]  # In the order of `summary`.
    _refit: Mapping[str, Callable[[], Any]] = field(default_factory=dict)

    @property
    def score(self) -> float:
        """The best model's mean score: for `evaluate`, that of the only one."""
        return float(self.summary["mean"].iloc[0])

    @property
    def ranked(self) -> list[str]:
        """The models that came through, best first."""
        return [name for name in self._trials if name not in self.references]

    @cached_property
    def measures(self) -> pd.DataFrame:
        """The rows of `summary` by other usual metrics, untested."""
        # Squared errors are pooled, or a wild row would spoil the RMSE and hardly touch R².
        table = {
            m.name: score(self._trials, self._task, self._design, m, m.squares_errors).means
            for m in usual_metrics(self._task)
            if m.name != self.metric
        }
        return pd.DataFrame(table, self.summary.index)

    @cached_property
    def predictions(self) -> pd.DataFrame:
        """Every out-of-fold prediction.

        The columns are `model`, `split`, `row` (a position in `X`), `truth`, `prediction`, and
        `p_<class>` for each class.
        """
        tables = []
        for name in self.ranked:
            tests = self._trials[name].tests
            predictions = Predictions.pool(tests)
            splits = np.repeat(range(len(tests)), [len(test.rows) for test in tests])
            table = {"model": name, "split": splits, "row": predictions.rows}
            table["truth"] = self._decoded(self._task.truth[predictions.rows])
            table["prediction"] = self._decoded(predictions.y_pred)
            if predictions.probabilities is not None:
                labels = (f"p_{label}" for label in self._task.labels)
                table |= zip(labels, predictions.probabilities.T, strict=True)
            tables.append(pd.DataFrame(table))
        return pd.concat(tables, ignore_index=True)

    @cached_property
    def confusions(self) -> dict[str, Confusion]:
        """Each classifier's confusion matrix, from the first time that each row was tested."""
        truth, weights = self._first_truth
        positive = self.positive if self.positive in truth else None
        return {
            name: Confusion(truth, self._decoded(tested.y_pred), positive, weights)
            for name, tested in self._first_tests.items()
            if self.classes
        }

    @cached_property
    def rankings(self) -> dict[str, Ranking]:
        """Each model's curves for the positive class, from the first test of each row."""
        truth, weights = self._first_truth
        if self.positive is None or not 0 < np.mean(truth == self.positive) < 1:
            return {}
        return {
            name: Ranking(
                truth, tested.y_score[:, self._task.positive_code], self.positive, weights
            )
            for name, tested in self._first_tests.items()
            if tested.y_score is not None
        }

    @cached_property
    def calibration(self) -> pd.DataFrame:
        """For each `model`, in bins: the `predicted` and the `observed` share, and the `rows`.

        The share is that of the positive class or, without one, of each row's likeliest class.
        """
        task, tables = self._task, []
        for name, tested in self._first_tests.items():
            if (probabilities := tested.probabilities) is not None:
                codes = probabilities.argmax(1) if self.positive is None else task.positive_code
                chosen = probabilities[np.arange(len(probabilities)), codes].clip(0, 1)
                hits, weights = task.truth[tested.rows] == codes, task.weights_of(tested.rows)
                tables.append(Ranking(hits, chosen, True, weights).calibration().assign(model=name))
        table = pd.concat(tables, ignore_index=True) if tables else pd.DataFrame()
        table = table.rename(columns={"score": "predicted"})
        return table.reindex(columns=["model", "predicted", "observed", "rows"])

    def errors_over_time(self) -> pd.DataFrame:
        """The error of each row of `summary` along the tested periods of a test in time order.

        Returns
        -------
        DataFrame
            About 40 stretches of time, indexed as `periods` is. The columns' `name` is the measure:
            the verdict's metric if that is a loss in each row, or else "rmse" or "error".

        Examples
        --------
        >>> import melonwood as mw
        >>> X = [[day % 7] for day in range(240)]
        >>> result = mw.evaluate("cart", X, [10.5 * x for (x,) in X], time=range(240))
        >>> result.errors_over_time().shape
        (40, 3)
        """
        if self._design.timeline is None:
            raise InputError("Only a comparison in time order has errors over time.")
        metric = METRICS.get(self.metric)
        if not metric or not metric.of_rows or metric.higher_is_better or metric.squares_errors:
            metric = METRICS["error" if self.classes else "rmse"]
        root = metric.name == "rmse"  # Of a mean over rows, which even one row has.
        blocks = -(-_STRETCHES // len(self._design.splits))
        of_rows = METRICS["mse"] if root else metric
        errors = scores_along(self._trials, self._task, self._design.timeline, of_rows, blocks)
        return (errors**0.5 if root else errors).rename_axis(columns=metric.name)

    def refit(self, name: str | None = None) -> Any:
        """Train the advised model on all rows, as it was trained in each fold.

        It gets the same columns, weights and groups. The result keeps the table for this.

        Parameters
        ----------
        name : str, optional
            Another of the compared models, in place of `recommended`.

        Returns
        -------
        estimator
            A fitted copy. With costs, a `CostSensitive` that predicts the cheapest class.

        Raises
        ------
        InputError
            If no model is advised and none is named. The message says why.

        Examples
        --------
        >>> import melonwood as mw
        >>> X, y = mw.datasets.load_credit(return_X_y=True)
        >>> result = mw.compare(["id3", "linear"], X, y, cv=3, costs=mw.Costs(4, 1, "bad"))
        >>> model = result.refit()
        >>> model.estimator_, model.threshold_
        (LinearClassifier(), 0.2)
        """
        if not self._refit:
            raise InputError("Only a result of compare or evaluate has models to refit.")
        if (name := name or self.recommended) is None:
            raise InputError(
                f"No model is advised, as {self.why_no_advice}. To train one all the same, name "
                f"it: refit({self.ranked[0]!r})."
            )
        (position,) = locate([name], list(self._refit), "model")
        return list(self._refit.values())[position]()

    def to_html(self, path: str | PathLike[str]) -> None:
        """Write a report: one page that opens offline, with the verdict and then the evidence.

        Parameters
        ----------
        path : str or path-like
            The file to write. It keeps its old content if writing fails.
        """
        from melonwood.report import write_report

        write_report(self, path)

    @property
    def heading(self) -> str:
        """A sentence on what was measured, and how."""
        words = f"Scored on {counted(self.rows, 'row')} by {self.design}"
        words += f" ({self.test})" if self.test else ""
        return words + (
            "." if self.positive is None else f'. The positive class is "{self.positive}".'
        )

    @property
    def cheapest(self) -> str:
        """`cost_ranges` as a sentence, if costs were given."""
        if self.cost_ranges is None or not self.costs or self.top:
            return ""
        return in_words(self.cost_ranges)

    def as_shown(self) -> "Comparison":
        """With `summary` and `leads` as the verdict states them: squared errors by their roots."""
        if self.metric != "mse":
            return self
        summary, leads = self.summary**0.5, self.leads.copy()
        unit = (leads["a"].map(summary["mean"]) + leads["b"].map(summary["mean"])).replace(0, 1)
        leads[["lead", "low", "high"]] = leads[["lead", "low", "high"]].div(unit, axis=0)
        label = METRICS["rmse"].label
        periods = None if self.periods is None else self.periods**0.5
        return replace(
            self, summary=summary, leads=leads, periods=periods, metric="rmse", metric_label=label
        )

    def table(self) -> pd.DataFrame:
        """`summary` and `measures` side by side, as text for people to read.

        Returns
        -------
        DataFrame of str
            A row for each model and each of `references`.

        Examples
        --------
        >>> import melonwood as mw
        >>> from sklearn.datasets import make_classification
        >>> X, y = make_classification(random_state=0)
        >>> result = mw.evaluate(mw.DecisionTreeClassifier(max_depth=2), X, y, cv=3)
        >>> result.table().columns[:3].tolist()
        ['brier', '95% interval', 'training']
        """
        if self.metric == "mse":
            return self.as_shown().table()
        places = decimals_for(self.score or self.summary["mean"].abs().max(), 3)
        text = self.summary.map(figure, decimals=places)
        table = pd.DataFrame({self.metric: text["mean"]})
        if self.test:
            table[f"{100 * (1 - self.alpha):g}% interval"] = text["low"] + " to " + text["high"]
        if self.summary["train"].notna().any():
            table["training"] = text["train"]
        for name, values in self.measures.dropna(axis=1, how="all").items():
            is_bounded = np.isfinite(METRICS[str(name)].bounds[1])
            places = 3 if is_bounded else decimals_for(values.abs().min() or 1, 3)
            table[name] = [figure(value, places) for value in values]
        return table

    def to_dict(self) -> dict[str, Any]:
        """All but the predictions and their curves, as plain values that `json.dumps` accepts."""
        return super().to_dict() | {"measures": plain(self.measures)}

    def _repr_html_(self) -> str:
        from melonwood.report import fragment

        return fragment(self)

    def __str__(self) -> str:
        with pd.option_context("display.unicode.east_asian_width", True):
            table = self.table().rename_axis(None).to_string()
        notes = "\n".join(f"Note: {note}" for note in self.notes if note not in self.verdict)
        return "\n\n".join(filter(None, [self.heading, table, self.cheapest, self.verdict, notes]))

    @cached_property
    def _first_tests(self) -> dict[str, Predictions]:
        """Each row once, so that counts are counts of rows however often the splits repeat."""
        pooled = {name: Predictions.pool(self._trials[name].tests) for name in self.ranked}
        first = np.unique(next(iter(pooled.values())).rows, return_index=True)[1]
        return {name: predictions.take(first) for name, predictions in pooled.items()}

    @property
    def _first_truth(self) -> tuple[Any, Any]:
        """The target and the weights of the rows in `_first_tests`."""
        rows = self._first_tests[self.ranked[0]].rows
        return self._decoded(self._task.truth[rows]), self._task.weights_of(rows)

    def _decoded(self, values: Any) -> Any:
        return values if self._task.classes is None else self._task.classes[values]
