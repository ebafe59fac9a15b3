"""`explain`: asking a model all that it can tell, with whatever rows there are."""

import contextlib
from typing import Any, Literal

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from melonwood._errors import InputError, check_choice
from melonwood._wording import counted, listed
from melonwood.boosting.base import Boosting
from melonwood.data.names import Index
from melonwood.data.tables import as_table, take_rows
from melonwood.data.targets import as_cells, encode_numbers, encode_weights, find_class
from melonwood.ensemble.forest.base import Forest
from melonwood.ensemble.forest.chance import confidence
from melonwood.insight.contributions import Contributions, Explainer, contributions
from melonwood.insight.curve import oob_curve
from melonwood.insight.dependence import partial_dependence
from melonwood.insight.explanation import Explanation
from melonwood.insight.importance import importance
from melonwood.insight.inspected import InspectedModel, encode_truth, stated_positive
from melonwood.insight.mapping import proximity_map
from melonwood.insight.suspects import suspect_labels
from melonwood.linear.base import Linear
from melonwood.metrics.labels import choose_positive
from melonwood.tree.base import SingleTree

_DEPENDENCES = 6
_SUSPECTS = 10
_EXPLAINED_ROWS = 320
_EXPLAINED_CELLS = 1 << 24
_MOST_MAPPED_CLASSES = 8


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
        if classes and len(new := _of_new_classes(y, classes, len(matrix))):
            notes.append(f"Left out {counted(len(new), 'row')} of a class that the model lacks.")
            kept = np.delete(np.arange(len(matrix)), new)
            X, y = take_rows(as_table(X, sparse=True), kept), as_cells(y, None).iloc[kept]
            sample_weight = None if sample_weight is None else np.asarray(sample_weight)[kept]
            matrix = inspected.encode(X)
        if "rules" not in found:  # A wrong target is an error, whatever the rows.
            encode_truth(y, inspected.classes, len(matrix))
        weights = encode_weights(sample_weight, len(matrix))
        try:
            found["importance"] = importance(
                model, X, y, rows=rows, sample_weight=sample_weight, random_state=random_state
            )
        except InputError as refusal:
            notes.append(f"Importance was not measured on these rows. {refusal}")
        else:
            if isinstance(learner, Forest):
                found["suspect_labels"] = suspect_labels(model, X, y, rows=rows).head(_SUSPECTS)
            if found["importance"].attrs["rows"] == "held_out":
                notes.append("These are not the training rows, so they were taken as held out.")
                if found["beats_chance"] is None:
                    found["beats_chance"] = _beats_chance(inspected, matrix, y, weights)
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


def _of_new_classes(y: Any, classes: list[Any], rows: int) -> NDArray[np.intp]:
    """The rows of classes that training lacked, unless so many mean that the target is wrong."""
    codes, labels = as_cells(y, rows).factorize()
    is_new = np.array([find_class(classes, label) is None for label in labels.tolist()], bool)[
        codes
    ]
    return np.flatnonzero(is_new & (is_new.sum() < rows / 2))


def _beats_chance(inspected: InspectedModel, matrix: Any, y: Any, weights: Any) -> bool:
    """Whether the predictions for held-out rows clearly follow their target."""
    predictions, truth = inspected.predict(matrix), encode_truth(y, inspected.classes, len(matrix))
    if inspected.classes is None:
        predictions = predictions.ravel()
    return confidence(predictions, truth, weights, None) == 1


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
    elif isinstance(learner, Boosting):
        kind = "A gradient boosting model"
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
