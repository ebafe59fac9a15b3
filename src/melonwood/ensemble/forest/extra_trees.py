"""Extremely randomized trees: forests whose cuts are drawn at random."""

from dataclasses import KW_ONLY
from typing import Any

import numpy as np

from melonwood._model.parameters import parameters
from melonwood._progress import shown_by
from melonwood._threads import thread_count
from melonwood.ensemble.common.bags import Bags
from melonwood.ensemble.forest.estimators import RandomForestClassifier, RandomForestRegressor
from melonwood.ensemble.trees.growing import grow_here
from melonwood.ensemble.trees.grown import Grown
from melonwood.ensemble.trees.training import Training
from melonwood.tree.parameters import MaxFeatures

# Trial trees: this share of the forest's number, within bounds.
_TRIAL_SHARE, _TRIAL_TREES = 1 / 8, (6, 32)


class _RandomCuts:
    """What makes a forest one of extra trees."""

    splitter = "random"

    def _trial_trees(
        self: Any, grown: Grown, data: Training, bags: Bags
    ) -> tuple[Grown, Bags] | None:
        """Without a bootstrap, a few trees are grown with one, to have rows out of bag."""
        threads, trees = thread_count(self.n_jobs), len(grown.trees)
        if not self.bootstrap:
            seeds = bags.seeds[0] ^ np.arange(int(np.clip(_TRIAL_SHARE * trees, *_TRIAL_TREES)))
            bags = Bags(seeds, bags.rows, bags.unit, bags.draws, replace=True)
            with shown_by(None):
                grown = grow_here(data, self._growth(data), bags, False, threads)
        return grown, bags


@parameters
class ExtraTreesClassifier(_RandomCuts, RandomForestClassifier):
    """Extra trees for classes, on a table that may hold text, dates and missing values.

    Each column that a node draws offers one cut, anywhere between its least and its greatest value
    there, and the best of those is taken.

    Parameters
    ----------
    n_estimators : int, default=100
        The number of trees.
    criterion : {"gini", "entropy", "log_loss"}, default="gini"
        What splits reduce.
    max_depth, max_leaf_nodes : int or None, default=None
        Bounds on each tree. With `max_leaf_nodes`, the best splits are made first.
    min_samples_split, min_samples_leaf : int or float, default=2 and 1
        The fewest rows in a node that is split, and in a leaf. A float is a fraction of the table.
    min_weight_fraction_leaf, min_impurity_decrease, ccp_alpha : float, default=0.0
        As in `RandomForestClassifier`.
    max_features : {"auto", "sqrt", "log2"}, int, float or None, default="sqrt"
        How many columns offer a cut at each node. A float is a fraction of them, and None is all.
    bootstrap : bool, default=False
        Whether a tree's rows are drawn with replacement. That brings the out-of-bag pass, and with
        it `oob_score_`, calibration and importances that noise cannot win.
    max_samples : int, float or None, default=None
        How many rows (with `groups`, groups) are drawn for each tree. None: as many as there are.
    smoothing : "auto" or float, default="auto"
        Each step down a tree counts for n / (n + smoothing), n being the rows above it. "auto"
        picks the best on out-of-bag rows: without a bootstrap, on those of a few trial trees.
    oob_score : "auto", bool or callable, default="auto"
        Whether to predict each row with the trees that did not see it. "auto": with a bootstrap.
    voting, calibration : str or None, default="soft" and "auto"
        As in `RandomForestClassifier`.
    class_weight : {"balanced", "balanced_subsample"}, dict, list of dicts or None, default=None
        As in `RandomForestClassifier`.
    monotonic_cst : list, dict by column name, or None, default=None
        1 if the probability of `classes_[1]` may never fall as the column rises, -1 if it may
        never rise, and 0 for no limit.
    categorical_features : list of names or positions, or a mask, default=None
        Columns whose numbers are codes. Text and categorical columns need no mention.
    n_jobs, random_state : int or None, default=None
        The threads and the seed.
    verbose, warm_start : int and bool, default=0 and False
        As in `RandomForestClassifier`, whose attributes it also has.

    References
    ----------
    .. [1] P. Geurts, D. Ernst and L. Wehenkel, "Extremely Randomized Trees", Machine Learning 63,
       2006.

    Examples
    --------
    >>> import melonwood as mw
    >>> X, y = [[0], [1], [8], [9]] * 10, ["low", "low", "high", "high"] * 10
    >>> mw.ExtraTreesClassifier(random_state=0).fit(X, y).predict([[0], [9]]).tolist()
    ['low', 'high']
    """

    _: KW_ONLY
    max_features: MaxFeatures = "sqrt"
    bootstrap: bool = False


@parameters
class ExtraTreesRegressor(_RandomCuts, RandomForestRegressor):
    """Extra trees for numbers, on a table that may hold text, dates and missing values.

    Each column that a node draws offers one cut, anywhere between its least and its greatest value
    there, and the best of those is taken.

    Parameters
    ----------
    n_estimators : int, default=100
        The number of trees.
    criterion : {"squared_error", "friedman_mse", "poisson"}, default="squared_error"
        What splits reduce.
    max_depth, max_leaf_nodes : int or None, default=None
        Bounds on each tree. With `max_leaf_nodes`, the best splits are made first.
    min_samples_split, min_samples_leaf : int or float, default=2 and 1
        The fewest rows in a node that is split, and in a leaf. A float is a fraction of the table.
    min_weight_fraction_leaf, min_impurity_decrease, ccp_alpha : float, default=0.0
        As in `RandomForestRegressor`.
    max_features : {"auto", "sqrt", "log2"}, int, float or None, default=1.0
        How many columns offer a cut at each node. A float is a fraction of them, and None is all.
    bootstrap : bool, default=False
        Whether a tree's rows are drawn with replacement. That brings the out-of-bag pass, and with
        it `oob_score_`, `predict_interval` and importances that noise cannot win.
    max_samples : int, float or None, default=None
        How many rows (with `groups`, groups) are drawn for each tree. None: as many as there are.
    smoothing : "auto" or float, default="auto"
        Each step down a tree counts for n / (n + smoothing), n being the rows above it. "auto"
        picks the best on out-of-bag rows: without a bootstrap, on those of a few trial trees.
    oob_score : "auto", bool or callable, default="auto"
        Whether to predict each row with the trees that did not see it. "auto": with a bootstrap.
    monotonic_cst : list, dict by column name, or None, default=None
        1 if the prediction may never fall as the column rises, -1 if it may
        never rise, and 0 for no limit.
    categorical_features : list of names or positions, or a mask, default=None
        Columns whose numbers are codes. Text and categorical columns need no mention.
    n_jobs, random_state : int or None, default=None
        The threads and the seed.
    verbose, warm_start : int and bool, default=0 and False
        As in `RandomForestRegressor`, whose attributes it also has.

    References
    ----------
    .. [1] P. Geurts, D. Ernst and L. Wehenkel, "Extremely Randomized Trees", Machine Learning 63,
       2006.

    Examples
    --------
    >>> import melonwood as mw
    >>> X, y = [[0], [1], [8], [9]] * 10, [2, 2, 7, 7] * 10
    >>> mw.ExtraTreesRegressor(random_state=0).fit(X, y).predict([[0], [9]]).round().tolist()
    [2.0, 7.0]
    """

    _: KW_ONLY
    max_features: MaxFeatures = 1.0
    bootstrap: bool = False
