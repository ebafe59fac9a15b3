"""All that a model can tell about itself, with whatever rows there are."""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass, field
from os import PathLike
from typing import Any, Literal

import numpy as np
import pandas as pd

from melonwood._errors import InputError
from melonwood._model.estimator import check_choice
from melonwood._result import Result, plain
from melonwood._wording import counted, decimals_for, figure, listed
from melonwood.data.names import Index
from melonwood.data.tables import as_table, take_rows
from melonwood.data.targets import as_cells, encode_numbers, encode_weights
from melonwood.ensemble.forest_base import Forest
from melonwood.insight.contributions import Contributions, Explainer, contributions
from melonwood.insight.curve import oob_curve
from melonwood.insight.dependence import partial_dependence
from melonwood.insight.importance import importance
from melonwood.insight.inspected import InspectedModel, encode_truth, stated_positive
from melonwood.insight.mapping import proximity_map
from melonwood.insight.suspects import suspect_labels
from melonwood.linear.estimators import Linear
from melonwood.metrics.labels import choose_positive
from melonwood.tree.base import SingleTree

_DEPENDENCES = 6
_SUSPECTS = 10
_EXPLAINED_ROWS = 320
_EXPLAINED_CELLS = 1 << 24
_MOST_MAPPED_CLASSES = 8
_MOST_PRINTED = 30
_MOST_COEFFICIENTS = 100

TextTable = tuple[list[str], list[list[str]]]  # A header and rows


@dataclass(frozen=True, repr=False, eq=False)
class Explanation(Result):
    """What a model has learnt, from `explain`. Print it, or use `to_dict` or `to_html`.

    A part that the model or the rows do not allow is None, or empty.

    Attributes
    ----------
    model : classifier or regressor
        The model that is explained.
    description : str
        That model in words.
    classes : list or None
    positive : class label or None
        Of two classes, the one whose probability the report follows.
    oob_score : float or None
    beats_chance : bool or None
        Whether a forest's out-of-bag predictions clearly follow the target.
    importance : DataFrame
        As from `importance`: by shuffling if the rows allow, or else what the model stores.
    notes : list of str
        What was left out, and why.
    partial_dependence : dict of DataFrame
        For up to six of the most important columns.
    oob_curve : DataFrame or None
        For a forest or bagging, given its training rows.
    suspect_labels, proximity_map : DataFrame or None
        For a forest, as from the functions of those names. Ten suspects at most.
    contributions : Contributions or None
        For a sample of the rows. Of many classes, they explain the one with the highest base.
    rules : DataFrame or None
        A single tree's. Given rows, also how many meet each, and its `correct` share or `mse`.
    coefficients : DataFrame or None
        A linear model's, as from its method of that name.

    Examples
    --------
    >>> import melonwood as mw
    >>> model = mw.DecisionTreeRegressor().fit([[0], [1], [2], [3]], [0, 0, 10, 10])
    >>> mw.explain(model, [[0], [2], [9]]).rules["rows"].tolist()
    [1.0, 2.0]
    """

    model: Any
    description: str
    classes: list[Any] | None
    oob_score: float | None
    beats_chance: bool | None
    importance: pd.DataFrame
    notes: list[str]
    positive: Any = None
    partial_dependence: dict[str, pd.DataFrame] = field(default_factory=dict)
    oob_curve: pd.DataFrame | None = None
    suspect_labels: pd.DataFrame | None = None
    proximity_map: pd.DataFrame | None = None
    rules: pd.DataFrame | None = None
    coefficients: pd.DataFrame | None = None
    contributions: Contributions | None = None

    @property
    def is_validated(self) -> bool:
        """Whether the importances were measured on rows that the trees had not seen."""
        return self.importance.attrs["method"] in ("permutation", "gain")

    @property
    def leading(self) -> list[str]:
        """Up to three columns that clearly matter."""
        values, stderr = self.importance["importance"], self.importance["stderr"]
        if self.importance.attrs["method"] == "gain":
            least = np.inf if self.beats_chance is False else 0
        else:  # Among many columns of noise, some pass two standard errors. None passes NaN.
            least = (2 if self.beats_chance else 4) * stderr
        return values.index[values > least][:3].tolist()

    @property
    def caution(self) -> str | None:
        """That the importances are no finding, if so, as a sentence."""
        if self.leading:
            return None
        if not self.is_validated:
            return (
                "Which columns matter has not been tested: on training rows, even pure noise seems "
                "to. That needs held-out rows with their target."
            )
        why = (
            "out of bag, the forest's predictions do not clearly follow the target"
            if self.beats_chance is False
            else "no column's importance is clearly above zero"
        )
        return f"Nothing stands out from chance: {why}. Read nothing into the order of the columns."

    @property
    def measure(self) -> str:
        """What the importances are, as a sentence."""
        about = self.importance.attrs
        if about["method"] != "permutation":
            return f"Importance is the column's {about['measure']}."
        rows = about["rows"].replace("_", "-")
        return f"Importance is the {about['measure']} on {rows} rows when the column is shuffled."

    @property
    def convergence(self) -> str | None:
        """What the last half of the trees added, as a sentence."""
        if self.oob_curve is None or len(self.oob_curve) < 2:
            return None
        errors, name = self.oob_curve["error"], self.oob_curve.attrs["measures"]["error"]
        half = errors.index[errors.index <= errors.index[-1] / 2][-1]
        early, final = (
            figure(e, decimals_for(errors.iloc[-1], 3)) for e in errors.loc[half:].iloc[[0, -1]]
        )
        return (
            f"The out-of-bag {name} is {early} with {counted(half, 'tree')}, "
            f"and {final} with all {errors.index[-1]:,}."
        )

    def importance_cells(self) -> TextTable:
        """The importances as a header and rows of text."""
        table = self.importance.dropna(axis=1, how="all")
        return _cells(table, decimals_for(table["importance"].abs().max(), 4))

    def suspect_cells(self) -> TextTable:
        """The suspect labels as a header and rows of text. There may be no rows."""
        table = self.suspect_labels
        if table is None or table.empty:
            return [], []
        return _cells(table, 2 if self.classes else decimals_for(table["label"].abs().max(), 4))

    def coefficient_cells(self) -> tuple[str, TextTable] | None:
        """What a linear model's coefficients are, as a sentence, and the first of them as text."""
        if (table := self.coefficients) is None:
            return None
        score = "the prediction" if self.classes is None else "each class's score"
        if self.classes and len(self.classes) == 2:
            score = f"the log-odds of {self.classes[1]!r}"
        words = f"A coefficient is what a term adds to {score}, other columns being equal."
        if len(table) > _MOST_COEFFICIENTS:
            words += f" These are the first {_MOST_COEFFICIENTS} of {len(table):,}."
        text = table.head(_MOST_COEFFICIENTS).map("{:.4g}".format).rename(columns=str)
        rows = [[*term, *cells] for term, *cells in text.itertuples()]
        return words, (["column", "term", *text.columns], rows)

    def paragraphs(self) -> Iterator[str | TextTable]:
        """The text, as sentences and tables."""
        yield " ".join(filter(None, [self.description, self.convergence]))
        if self.rules is not None:
            table = self.rules.set_index("leaf")
            for name in table.columns.intersection(["support", "rows"]):
                table[name] = table[name].map("{:,.2f}".format).str.removesuffix(".00")
            yield _cells(table, 4)
        yield from self.coefficient_cells() or ()
        if self.caution:
            yield self.caution
        if self.importance["importance"].notna().any():
            header, rows = self.importance_cells()
            yield from (self.measure, (header, rows[:_MOST_PRINTED]))
            if rows[_MOST_PRINTED:]:
                yield f"... and {len(rows) - _MOST_PRINTED:,} more columns."
        if (suspects := self.suspect_cells())[1]:
            yield "Labels worth checking, as they differ most from those of similar rows:"
            yield suspects

    def to_html(self, path: str | PathLike[str], title: str = "Explanation") -> None:
        """Write a report: one page that opens offline.

        Parameters
        ----------
        path : str or Path
        title : str, default="Explanation"
        """
        from melonwood.report.explanation import explanation_page

        explanation_page(self, title).write(path)

    def to_dict(self) -> dict[str, Any]:
        """All but the model, the map and the contributions, as values that `json.dumps` accepts."""
        left_out = "model", "proximity_map", "contributions"
        fields = {k: v for k, v in vars(self).items() if k not in left_out}
        fields["partial_dependence"] = {
            name: {"values": table.index.tolist(), "means": table.to_dict("list")}
            for name, table in self.partial_dependence.items()
        }
        return plain(self.importance.attrs | fields | {"caution": self.caution})

    def __str__(self) -> str:
        parts = [*self.paragraphs(), *self.notes]
        return "\n\n".join(part if isinstance(part, str) else _aligned(*part) for part in parts)


def explain(
    model: Any,
    X: Any = None,
    y: Any = None,
    *,
    rows: Literal["auto", "out_of_bag", "held_out"] = "auto",
    sample_weight: Any = None,
    with_map: bool = True,
    random_state: Any = 0,
) -> Explanation:
    """All that a model can tell: which columns matter and how, and its rules or suspect labels.

    Nothing is scored on rows that the model has learnt. Where it would be, a note says so, and the
    importances are those that the model stores.

    Parameters
    ----------
    model : classifier or regressor
        Any of melonwood's, fitted, and alone or inside `CostSensitive` or `Rebalanced`.
    X : array or table of shape (n_rows, n_columns), default=None
        Rows that the model has never seen or, for a forest or bagging, the training rows in their
        order.
    y : array-like of shape (n_rows,), default=None
        Their true values.
    rows : {"auto", "out_of_bag", "held_out"}, default="auto"
        Which of the two they are, as for `importance`.
    sample_weight : array-like of shape (n_rows,), default=None
        How much each row counts.
    with_map : bool, default=True
        Whether to prepare what only the report shows, which takes a few seconds: the map of a
        forest's rows, and the contributions.
    random_state : int, RandomState or None, default=0
        The seed of the shuffles.

    Returns
    -------
    Explanation

    Examples
    --------
    >>> import melonwood as mw
    >>> X, y = [[x, x % 2] for x in range(40)], ["low"] * 20 + ["high"] * 20
    >>> model = mw.RandomForestClassifier(20, random_state=0).fit(X, y)
    >>> mw.explain(model, X, y).leading
    ['x0']
    """
    check_choice("rows", rows, ["auto", "out_of_bag", "held_out"])
    inspected, notes = InspectedModel(model), list[str]()
    learner, matrix = inspected.learner, None if X is None else inspected.encode(X)
    classes = None if inspected.classes is None else inspected.classes.tolist()
    found: dict[str, Any] = {"beats_chance": getattr(learner, "beats_chance_", None)}
    if isinstance(learner, SingleTree):
        found["rules"] = _rules(inspected, X, y, sample_weight)
        notes += [*model.view().notes, *model.view().remarks]
    elif isinstance(learner, Linear):
        found["coefficients"] = learner.coefficients()
    if matrix is None:
        given = "the training file, or one of held-out rows" if inspected.bags else "held-out rows"
        notes.append(f"With {given}, there would be standard errors and partial dependence too.")
    elif y is not None:
        if "rules" not in found:  # A wrong target is an error, whatever the rows.
            encode_truth(y, inspected.classes, len(matrix))
        encode_weights(sample_weight, len(matrix))
        try:
            found["importance"] = importance(
                model, X, y, rows=rows, sample_weight=sample_weight, random_state=random_state
            )
        except InputError as refusal:
            notes.append(f"Nothing was scored for the importances. {refusal}")
        else:
            if isinstance(learner, Forest):
                found["suspect_labels"] = suspect_labels(model, X, y, rows=rows).head(_SUSPECTS)
            if found["importance"].attrs["rows"] == "held_out":
                notes.append("These are not the training rows, so they were taken as held out.")
            else:
                found["oob_curve"] = oob_curve(model, X, y, sample_weight)
    if "importance" not in found:
        found["importance"] = _stored_importance(model)
        notes += ["The importances were measured on the resampled rows."] * inspected.is_resampled
    if matrix is not None and len(matrix):
        used = found["importance"].query("not importance <= 0").index[:_DEPENDENCES]
        tables = {name: partial_dependence(model, X, name) for name in used}
        found["partial_dependence"] = {name: t for name, t in tables.items() if len(t) > 1}
        is_mappable = len(matrix) > 2 and len(classes or ()) <= _MOST_MAPPED_CLASSES
        if with_map and is_mappable and isinstance(learner, Forest):
            found["proximity_map"] = proximity_map(model, X, y)
        if classes and len(classes) == 2:
            priors = inspected.predict(matrix[:: 1 + len(matrix) // 1_000]).mean(axis=0)
            found["positive"] = choose_positive(classes, stated_positive(model), priors)
        try:
            if with_map:
                found["contributions"] = _sample_contributions(model, X, found.get("positive"))
        except InputError as refusal:
            notes.append(f"There are no contributions. {refusal}")
    # A wrapper has none: the score of the model inside is not that of its own decisions.
    score = getattr(model, "oob_score_", None)
    return Explanation(model, _describe(inspected, score), classes, score, notes=notes, **found)


def _sample_contributions(model: Any, X: Any, of: Any) -> Contributions:
    table, explainer = as_table(X, sparse=True), Explainer(model)
    most = min(_EXPLAINED_ROWS, _EXPLAINED_CELLS // table.shape[1] + 1)
    rows = np.sort(np.random.default_rng(0).permutation(len(table))[:most])
    if explainer.classes is not None and explainer.positive is None:
        of = explainer.classes[explainer.bases.argmax()]
    return contributions(model, take_rows(table, rows), of=of)


def _stored_importance(model: Any) -> pd.DataFrame:
    """The best measure that needs no rows. It is all NaN for a model that has none."""
    for method in ("gain", "impurity", "splits"):
        with contextlib.suppress(InputError):
            return importance(model, method=method)
    index = pd.Index(model.schema_.names, name="column")
    table = pd.DataFrame(np.nan, index, ["importance", "stderr"])
    table.attrs.update(method=None, measure="effect, which was not measured")
    return table


def _rules(inspected: InspectedModel, X: Any, y: Any, sample_weight: Any) -> pd.DataFrame:
    """A tree's rules, with the weight of the rows that meet each and how well it predicts them."""
    view, table = inspected.model.view(), inspected.model.to_rules().table
    if X is not None:
        leaves = inspected.learner.apply(X)
        weights = encode_weights(sample_weight, len(leaves))

        def totals(values: Any) -> Any:
            return view.tree.over_subtrees(np.bincount(leaves, values, len(view.tree)))[
                table["leaf"]
            ]

        table = table.assign(rows=totals(weights))
        if y is not None and view.classes is None:
            errors = view.tree.value[leaves, 0] - encode_numbers(y, len(leaves))
            table["mse"] = totals(weights * errors**2) / table["rows"]
        elif y is not None:
            truth = as_cells(y, len(leaves)).astype(object).map(Index(view.classes.tolist()).find)
            if truth.isna().all():
                raise InputError("The target holds none of the tree's classes.")
            correct = truth.to_numpy() == view.winners[leaves]
            table["correct"] = totals(weights * correct) / table["rows"]
    return table[[*table.columns[1:], "rule"]].dropna(axis=1, how="all")


def _describe(inspected: InspectedModel, score: float | None) -> str:
    learner, classes = inspected.learner, inspected.classes
    kind = f"A {type(learner).__name__}"
    if isinstance(learner, Forest):
        kind = f"A forest of {counted(len(learner.trees_), 'tree')}"
    elif isinstance(learner, SingleTree):
        kind = f"A tree with {(n := learner.get_n_leaves()):,} {'leaf' if n == 1 else 'leaves'}"
    elif isinstance(learner, Linear):
        kind = "A linear model"
    aim = "a number" if classes is None else listed(map(repr, classes.tolist()), "or")
    words = [f"{kind} that predicts {aim} from {counted(learner.n_features_in_, 'column')}."]
    if inspected.is_resampled:
        words.append("It was trained on resampled rows.")
    if inspected.costs is not None:
        words.append("It decides by the least expected cost.")
    if score is not None and np.isfinite(score):
        name = "score" if callable(learner.oob_score) else "R²" if classes is None else "accuracy"
        words.append(f"Its out-of-bag {name} is {score:.3f}.")
    return " ".join(words)


def _cells(table: pd.DataFrame, decimals: int) -> TextTable:
    rows = (
        table.reset_index()
        .astype(object)
        .pipe(lambda t: t.where(t.notna(), ""))
        .to_numpy()
        .tolist()
    )
    header = [str(name).replace("_", " ") for name in [table.index.name, *table.columns]]
    return header, [
        [figure(c, decimals) if type(c) is float else str(c) for c in row] for row in rows
    ]


def _aligned(header: list[str], rows: list[list[str]]) -> str:
    widths = [max(map(len, column)) for column in zip(header, *rows, strict=True)]
    return "\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in [header, *rows])
