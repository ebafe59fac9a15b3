"""Counting hypotheses, and averaging over every target function."""

import itertools
import math
from collections.abc import Callable, Iterable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import clone

from melonwood import limits
from melonwood._errors import InputError
from melonwood._model.parameters import Count, Whole, check

_SMALLER = "Use fewer attributes or values."


def hypothesis_space_size(sizes: Iterable[int]) -> int:
    """The number of conjunctions, 1 + ∏(n + 1): a value or `*` for each attribute, or nothing.

    Parameters
    ----------
    sizes : list of int
        Each attribute's number of values.

    Returns
    -------
    int

    Examples
    --------
    >>> import melonwood as mw
    >>> mw.concepts.hypothesis_space_size([2, 3, 3])
    49
    """
    return 1 + math.prod(size + 1 for size in _checked(sizes))


def count_disjunctions(sizes: Iterable[int], k: int) -> int:
    """How many different concepts are unions of at most `k` conjunctions, the empty one included.

    Two unions are one concept if they cover the same instances, so this is far below C(48, k).

    Parameters
    ----------
    sizes : list of int
        Each attribute's number of values.
    k : int
        The most conjunctions in a union.

    Returns
    -------
    int

    Examples
    --------
    >>> import melonwood as mw
    >>> mw.concepts.count_disjunctions([2, 3, 3], k=2)
    898
    """
    sizes = [size for size in _checked(sizes) if size > 1]  # A lone value is the same as `*`.
    check("k", k, Whole)
    instances, conjunctions = math.prod(sizes), math.prod(size + 1 for size in sizes)
    if k <= 1:
        return 1 + k * conjunctions
    if k >= instances:
        limits.require_within(instances, limits.MAX_HYPOTHESES, "instances", _SMALLER)
        return 2**instances
    # Sets of instances are bit masks. Those that outgrow a machine word are much slower.
    cost = 1 if instances <= 64 else 50 + instances // 64
    _require_unions(conjunctions * conjunctions * cost)
    masks = np.array(_conjunction_masks(sizes), np.uint64 if instances <= 64 else object)
    known = newest = np.zeros(1, masks.dtype)
    for _ in range(k):
        _require_unions(len(newest) * conjunctions * cost)
        unions = np.sort((newest[:, None] | masks).ravel())
        unions = unions[np.append(True, unions[1:] != unions[:-1])]
        newest = unions[known.take(known.searchsorted(unions), mode="clip") != unions]
        if not len(newest):
            break
        known = np.sort(np.append(known, newest))
    return len(known)


def off_training_error(
    learner: Any,
    sizes: Iterable[int],
    training: int | Iterable[int],
    loss: Callable[[int, int], float] | Any = None,
) -> float:
    """A learner's mean loss outside its training set, over every possible 0/1 target function.

    The no-free-lunch theorem says that this is the same for all learners whenever
    loss(0, 0) + loss(0, 1) = loss(1, 0) + loss(1, 1). Here it is enumerated, not assumed.

    Parameters
    ----------
    learner : classifier or callable
        A scikit-learn classifier, or `learner(X_train, y_train, X_new)` that gives 0 or 1 for each
        new row, or the probability with which it would say 1. Values are coded from 0.
    sizes : list of int
        Each attribute's number of values. The instances are all their combinations, in the order
        of `itertools.product`.
    training : int or list of int
        The positions of the training instances; or how many, from the first on.
    loss : callable or 2 × 2 array, default=None
        `loss(predicted, true)` or `loss[predicted][true]`. None is 1 for a mistake.

    Returns
    -------
    float

    References
    ----------
    D. H. Wolpert, "The Lack of A Priori Distinctions Between Learning Algorithms", Neural
    Computation 8(7), 1341-1390, 1996.

    Examples
    --------
    >>> import melonwood as mw
    >>> mw.concepts.off_training_error(lambda X, y, new: y[0], sizes=[2, 2], training=2)
    0.5
    """
    sizes = _checked(sizes)
    if (count := math.prod(sizes)) > (most := int(math.log2(limits.MAX_HYPOTHESES))):
        raise InputError(
            f"The domain has too many target functions to enumerate: the limit is {most} "
            f"instances. {_SMALLER}"
        )
    chosen = range(training) if isinstance(training, int | np.integer) else list(training)
    if not 0 < len(chosen) < count or not set(chosen) <= set(range(count)):
        raise InputError(f"training must pick some of the instances 0 to {count - 1}, but not all.")
    seen = np.isin(np.arange(count), chosen)
    remedy = "Train on fewer instances."
    limits.require_within(2 ** int(seen.sum()), limits.MAX_ENUMERATED_FITS, "fits", remedy)
    instances, losses = np.array(list(np.ndindex(*sizes))), _loss_table(loss)
    truths, means = _labellings(int((~seen).sum())), []
    for labels in _labellings(int(seen.sum())):
        predicted = _predict(learner, instances[seen], labels.astype(np.int64), instances[~seen])
        means.append(((1 - predicted) * losses[0][truths] + predicted * losses[1][truths]).mean())
    return float(np.mean(means))


def _checked(sizes: Iterable[int]) -> list[int]:
    given = list(sizes.values() if isinstance(sizes, Mapping) else sizes)
    for size in given:
        check("Each size", size, Count)
    return list(map(int, given))


def _require_unions(steps: int) -> None:
    if steps > limits.MAX_UNIONS:
        raise InputError(
            f"The domain is too large to enumerate: the limit is {limits.MAX_UNIONS:,} unions in "
            "a round. Use fewer attributes or values, or a smaller k."
        )


def _conjunction_masks(sizes: list[int]) -> list[int]:
    masks, width = [1], 1
    for size in sizes:
        choices = [[mask << width * value for value in range(size)] for mask in masks]
        masks, width = [*itertools.chain(*choices), *map(sum, choices)], width * size
    return masks


def _labellings(count: int) -> NDArray[np.uint8]:
    return (np.arange(2**count)[:, None] >> np.arange(count) & 1).astype(np.uint8)


def _loss_table(loss: Any) -> NDArray[np.float64]:
    if callable(loss):
        loss = [[loss(predicted, true) for true in (0, 1)] for predicted in (0, 1)]
    table = 1 - np.eye(2) if loss is None else np.asarray(loss, np.float64)
    if table.shape != (2, 2):
        raise InputError("loss must be a function of (predicted, true), or a 2 × 2 table.")
    return table


def _predict(learner: Any, X: NDArray[Any], y: NDArray[Any], new: NDArray[Any]) -> NDArray[Any]:
    if not hasattr(learner, "fit"):
        predicted = np.asarray(learner(X, y, new), np.float64)
    elif y.min() == y.max():  # Many classifiers refuse a single class.
        predicted = np.float64(y[0])  # type: ignore[assignment]
    else:
        predicted = np.asarray(clone(learner).fit(X, y).predict(new), np.float64)
    if predicted.shape not in [(), (len(new),)] or not ((predicted >= 0) & (predicted <= 1)).all():
        raise InputError("The learner must give a number from 0 to 1 for each new row.")
    return predicted
