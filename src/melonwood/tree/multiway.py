"""ID3 and C4.5: trees with a branch for each category."""

from dataclasses import KW_ONLY
from typing import Annotated, Any, Self

import narwhals as nw
import numpy as np
import pandas as pd
from numpy.typing import NDArray

from melonwood import limits
from melonwood._errors import InputTypeError
from melonwood._kernels.multiway.grow import GAIN_SLACK
from melonwood._kernels.multiway.score import WEIGHT_TOLERANCE, SplitRules
from melonwood._model.links import Numbers
from melonwood._model.parameters import Count, Positive, Range, check_parameters, parameters
from melonwood._model.summary import note_predictions
from melonwood._threads import thread_count
from melonwood.data.schema import Matrix
from melonwood.data.tables import as_table
from melonwood.data.targets import encode_classes, encode_weights, in_rows
from melonwood.metrics.costs import Costs
from melonwood.tree.levels import MANY_LEVELS
from melonwood.tree.multiway_grower import MultiwayGrower
from melonwood.tree.pruning import splits_that_help_at_once
from melonwood.tree.routing import branch_counts
from melonwood.tree.structure import Tree
from melonwood.tree.tasks import TreeClassifier

_ANY_DEPTH = 2**62


@parameters
class MultiwayClassifier(TreeClassifier):
    """What ID3 and C4.5 share. They differ in their `_rules` for splitting, and in pruning."""

    _: KW_ONLY
    costs: Costs | None = None
    categorical_features: Any = None
    n_jobs: int | None = None

    @property
    def tree_(self) -> Tree:
        """The nodes, as flat arrays. A split may have any number of branches."""
        self._require_fitted()
        return self.nodes_

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        *,
        validation: tuple[Any, Any] | None = None,
    ) -> Self:
        """Grow the tree.

        Parameters
        ----------
        X : table of shape (n_rows, n_features)
            A data frame or an array. It may hold numbers, text, dates and missing values.
        y : array-like of shape (n_rows,)
            The classes. If it is categorical, every declared value is a class, and their order
            breaks ties.
        sample_weight : array-like of shape (n_rows,), default=None
            Their unit does not matter. Whole multiples of the lightest count repeats of a row, and
            any others are scaled to a mean of 1.
        validation : (X_valid, y_valid), default=None
            Pre-prune: keep a split only if it at once lowers the error on these rows.

        Returns
        -------
        self
        """
        check_parameters(self)
        if validation is not None and not (
            isinstance(validation, tuple | list) and len(validation) == 2
        ):
            raise InputTypeError("validation must be a pair, (X_valid, y_valid).")
        table = as_table(X, sparse=True)
        classes, tie_order, codes = _declared_classes(y, len(table))
        weights = self._read_weights(sample_weight, len(table))
        matrix, codes, weights = self._learn_rows(table, y, codes, weights)
        self._learn_classes(classes, y)
        rules = self._rules(weights.sum(), weights.min())
        grower = self._grow(matrix, codes, weights, rules)
        if validation is not None:
            held_out = self._with_labels(self.schema_.encode(validation[0]), validation[1], None)
            full = grower.tree(tie_order)
            grower.keep(splits_that_help_at_once(full, self._errors(full, *held_out)))
        if isinstance(self, C45Classifier) and self.prune:
            grower.prune(self.confidence, self.subtree_raising)
        self.nodes_ = grower.tree(tie_order)
        note_predictions(self, matrix)
        return self

    def _grow(
        self, matrix: Matrix, codes: NDArray[Any], weights: Numbers, rules: SplitRules
    ) -> MultiwayGrower:
        threads, costs = thread_count(self.n_jobs), self._cost_matrix
        return MultiwayGrower(self.schema_, matrix, codes, weights, rules, threads, costs)

    def _read_weights(self, sample_weight: Any, rows: int) -> Numbers:
        return in_rows(encode_weights(sample_weight, rows))

    def _score_columns(
        self, matrix: Matrix, target: NDArray[Any], weights: Numbers
    ) -> pd.DataFrame:
        rules = self._rules(self.nodes_.weight[0], weights.min())._replace(max_depth=1)
        scores = self._grow(matrix, target, weights, rules).root_candidates()
        scores.insert(1, "gain_ratio", scores["gain"] / scores["intrinsic_value"])
        if rules.c45:
            average = scores["gain"][rules.averaged].mean()
            scores["enough_gain"] = scores["gain"] >= average - GAIN_SLACK
        return scores


@parameters
class ID3Classifier(MultiwayClassifier):
    """Quinlan's ID3: split on the highest information gain until none is left.

    A category gets a branch for each value, and a branch that no row takes predicts as its parent
    does. Numbers are cut at midpoints, and a row with a missing value goes down every branch in
    part, as in Zhou Zhihua's *Machine Learning*. The first of tied columns wins. The tree is not
    pruned unless you pass `validation` to `fit`, or call `prune_with`.

    Parameters
    ----------
    max_depth : int, default=None
        The most splits between the root and a leaf. None sets no limit.
    costs : Costs, default=None
        Prune for the least cost instead of the fewest errors, and predict the class of least
        expected cost. Probabilities stay those of the training rows.
    categorical_features : list of str or int, default=None
        Columns of codes, by name or position. Text is categorical without being listed.
    n_jobs : int, default=None
        The number of threads. None uses the cores that the process is allowed.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The classes, sorted.
    tree_ : Tree
        The nodes, as flat arrays.
    pruning_ : PruningCurve or None
        How `prune_with` chose this tree.
    feature_importances_ : ndarray of shape (n_features,)
        Each column's fraction of the fall in training impurity.
    n_features_in_ : int
        The number of columns.
    feature_names_in_ : ndarray of shape (n_features,)
        Their names, if the table had any.
    target_name_ : str or None
        The name of `y`, if it had one.

    References
    ----------
    J. R. Quinlan, "Induction of Decision Trees", Machine Learning 1(1), 81-106, 1986.

    Examples
    --------
    >>> import melonwood as mw
    >>> X = [["sun"], ["rain"], ["snow"], ["sun"]]
    >>> print(mw.ID3Classifier().fit(X, ["out", "in", "in", "out"]).to_text())
    x0 = rain: in (1 row, 100%)
    x0 = snow: in (1 row, 100%)
    x0 = sun: out (2 rows, 100%)
    """

    _: KW_ONLY
    max_depth: Count | None = None

    def _rules(self, total_weight: float, lightest: float) -> SplitRules:
        # Missing values leave fractions of rows in every branch, which could be split for ever.
        one_row = min(1.0, float(lightest))
        return SplitRules(
            c45=False,
            min_split=one_row * (1 + WEIGHT_TOLERANCE),
            min_branch=one_row / 100,
            max_depth=min(int(self.max_depth or _ANY_DEPTH), _ANY_DEPTH),
            max_copies=limits.MAX_GAP_COPIES,
            tolerance=1e-11,
            class_count=self.n_classes_,
            averaged=np.ones(len(self.schema_.sources), np.bool_),
            charged=self.schema_.level_counts > MANY_LEVELS,
        )


@parameters
class C45Classifier(MultiwayClassifier):
    """Quinlan's C4.5, release 8. It grows and prunes the same trees as Weka's J48.

    Splits are chosen by gain ratio among the columns of at least average gain, cuts of numbers pay
    for the choice of cut, and a row with a missing value goes down every branch in part.

    Parameters
    ----------
    confidence : float in (0, 0.5], default=0.25
        Of the error estimate. Smaller values prune more.
    min_cases : float, default=2
        At least two branches of a split must have this much weight.
    prune : bool, default=True
        Whether to prune by the error estimate.
    subtree_raising : bool, default=True
        Let pruning put a node's heaviest branch in its place.
    costs : Costs, default=None
        Prune for the least cost instead of the fewest errors, and predict the class of least
        expected cost. Probabilities stay those of the training rows.
    categorical_features : list of str or int, default=None
        Columns of codes, by name or position. Text is categorical without being listed.
    n_jobs : int, default=None
        The number of threads. None uses the cores that the process is allowed.

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The classes, sorted.
    tree_ : Tree
        The nodes, as flat arrays.
    pruning_ : PruningCurve or None
        How `prune_with` chose this tree.
    feature_importances_ : ndarray of shape (n_features,)
        Each column's fraction of the fall in training impurity.
    n_features_in_ : int
        The number of columns.
    feature_names_in_ : ndarray of shape (n_features,)
        Their names, if the table had any.
    target_name_ : str or None
        The name of `y`, if it had one.

    References
    ----------
    J. R. Quinlan, "C4.5: Programs for Machine Learning", Morgan Kaufmann, 1993.

    J. R. Quinlan, "Improved Use of Continuous Attributes in C4.5", Journal of Artificial
    Intelligence Research 4, 77-90, 1996.

    Examples
    --------
    >>> import melonwood as mw
    >>> X, y = [[1], [2], [3], [7], [8], [9]], ["low"] * 3 + ["high"] * 3
    >>> print(mw.C45Classifier().fit(X, y).to_text())
    x0 <= 3: low (3 rows, 100%)
    x0 > 3: high (3 rows, 100%)
    """

    confidence: Annotated[float, Range(0, 0.5, above=True)] = 0.25
    min_cases: Positive = 2
    prune: bool = True
    subtree_raising: bool = True

    def _rules(self, total_weight: float, lightest: float) -> SplitRules:
        many_valued = branch_counts(self.schema_) >= 0.3 * total_weight - WEIGHT_TOLERANCE
        many_valued &= branch_counts(self.schema_) > 0
        slack = WEIGHT_TOLERANCE * min(1.0, float(self.min_cases))
        return SplitRules(
            c45=True,
            min_split=2 * float(self.min_cases) - slack,
            min_branch=float(self.min_cases) - slack,
            max_depth=_ANY_DEPTH,
            max_copies=limits.MAX_GAP_COPIES,
            tolerance=1e-6,
            class_count=self.n_classes_,
            averaged=~many_valued | many_valued.all(),
            charged=self.schema_.level_counts > MANY_LEVELS,
        )


def _declared_classes(
    y: Any, rows: int
) -> tuple[NDArray[Any], NDArray[np.int64] | None, NDArray[np.int32]]:
    """The sorted classes, their positions in any declared order, and each row's position."""
    series = nw.from_native(y, series_only=True, pass_through=True)
    if isinstance(series, nw.Series) and series.dtype == nw.Enum:
        y = series.to_pandas()
    classes, codes = encode_classes(y, rows)
    if not isinstance(getattr(y, "dtype", None), pd.CategoricalDtype):
        return classes, None, codes
    declared, positions = encode_classes(y.dtype.categories, None)
    return declared, positions.astype(np.int64), positions[pd.Categorical(y).codes]
