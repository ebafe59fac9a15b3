"""scikit-learn's three ways to show a tree, for ours.

Its functions accept only its own classes, and read every split as a cut of a number. So they are
given one of its trees that holds our arrays, in which any other split is a column of 0 and 1.
"""

from dataclasses import replace
from types import SimpleNamespace
from typing import Any

from sklearn import tree as theirs
from sklearn.base import is_classifier

from melonwood._errors import InputError
from melonwood.tree.base import SingleTree
from melonwood.tree.cart import Cart

_MOST_LEVELS = 8
_READ = (
    *("children_left", "children_right", "value", "impurity", "n_node_samples"),
    *("weighted_n_node_samples", "n_classes", "n_outputs", "node_count"),
)


def plot_tree(decision_tree: Any, *, feature_names: Any = None, **options: Any) -> Any:
    """Draw a binary tree with `sklearn.tree.plot_tree`.

    A split on a category or a date appears as a one-hot column would: `[colour in {red}] <= 0.5`
    holds for the rows that are not red.

    Parameters
    ----------
    decision_tree : DecisionTreeClassifier or DecisionTreeRegressor
        A fitted tree, or one of a forest's `estimators_`.
    feature_names : array-like of str, default=None
        A name for each column. None uses those of the training table.
    **options
        scikit-learn's other parameters.

    Returns
    -------
    list of matplotlib annotations
    """
    tree, names = _stand_in(decision_tree, feature_names)
    return theirs.plot_tree(tree, feature_names=names, **options)


def export_text(decision_tree: Any, *, feature_names: Any = None, **options: Any) -> str:
    """Write a binary tree with `sklearn.tree.export_text`. Its splits appear as in `plot_tree`.

    Parameters
    ----------
    decision_tree : DecisionTreeClassifier or DecisionTreeRegressor
        A fitted tree, or one of a forest's `estimators_`.
    feature_names : array-like of str, default=None
        A name for each column. None uses those of the training table.
    **options
        scikit-learn's other parameters.

    Returns
    -------
    str

    Examples
    --------
    >>> from melonwood.tree import DecisionTreeClassifier, export_text
    >>> tree = DecisionTreeClassifier().fit([["red"], ["blue"]] * 2, ["yes", "no"] * 2)
    >>> print(export_text(tree, feature_names=["colour"]), end="")
    |--- [colour = red] <= 0.50
    |   |--- class: no
    |--- [colour = red] >  0.50
    |   |--- class: yes
    """
    tree, names = _stand_in(decision_tree, feature_names)
    return theirs.export_text(tree, feature_names=names, **options)


def export_graphviz(
    decision_tree: Any, out_file: Any = None, *, feature_names: Any = None, **options: Any
) -> str | None:
    """Write a binary tree with `sklearn.tree.export_graphviz`. Its splits are as in `plot_tree`.

    Parameters
    ----------
    decision_tree : DecisionTreeClassifier or DecisionTreeRegressor
        A fitted tree, or one of a forest's `estimators_`.
    out_file : str or file, default=None
        Where to write. None returns the text.
    feature_names : array-like of str, default=None
        A name for each column. None uses those of the training table.
    **options
        scikit-learn's other parameters.

    Returns
    -------
    str or None
    """
    tree, names = _stand_in(decision_tree, feature_names)
    return theirs.export_graphviz(tree, out_file, feature_names=names, **options)


def _stand_in(model: Any, given: Any) -> tuple[Any, Any]:
    """A tree of scikit-learn's that shows as `model` should, and the names of its features."""
    if not isinstance(model, SingleTree):
        return model, given
    if not isinstance(model, Cart) or getattr(model, "costs_", None) is not None:
        raise InputError(
            "scikit-learn shows only binary trees that predict the likeliest class. Use this "
            "tree's to_text or to_svg."
        )
    arrays, schema = model.tree_, model.schema_
    names = list(schema.names if given is None else given)
    if len(names) != model.n_features_in_:
        raise InputError(
            f"feature_names has {len(names):,} names, but the tree has {model.n_features_in_:,} "
            "columns."
        )
    feature, threshold = arrays.feature.copy(), arrays.threshold.copy()
    is_plain = schema.is_kind("number") | schema.is_kind("boolean")
    splits = model.nodes_.splits
    others = splits[~is_plain[feature[splits]]].tolist()
    view = (model.select_target(0) if model.target_names_ else model).view() if others else None
    for node in others:
        assert view is not None
        right = view.branches(node)[1].condition
        column = replace(right.column, name=names[schema.sources[right.position]])
        wording = replace(right, column=column).wording(exact=False, most_levels=_MOST_LEVELS)
        feature[node], threshold[node] = len(names), 0.5
        names.append(f"[{wording}]")
    kind = theirs.DecisionTreeClassifier if is_classifier(model) else theirs.DecisionTreeRegressor
    tree = kind()
    tree.criterion, tree.n_features_in_ = model.criterion, len(names)
    tree.tree_ = SimpleNamespace(**{name: getattr(arrays, name) for name in _READ})
    vars(tree.tree_).update(feature=feature, threshold=threshold, n_features=len(names))
    if is_classifier(model):
        tree.classes_ = model.classes_
    return tree, names if given is not None or schema.named or others else None
