"""The small jobs that, between them, call every kernel with every set of types that it can get."""

import tempfile
import warnings
from collections.abc import Iterable
from itertools import product
from pathlib import Path
from typing import Any, Literal, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import clone

import melonwood as mw

Target = Literal["classes", "many classes", "numbers", "several"]
# The growers hold a narrow sparse table as they do a dense one, though they read it another way.
Table = Literal["dense", "narrow sparse", "wide sparse"]

_ROWS = 150
# About how many functions a model's first fit compiles. This paces the bar and orders the work.
_FUNCTIONS = {
    "forest": 130,
    "extra_trees": 120,
    "boosting": 70,
    "bagging": 65,
    "cart": 65,
    "c45": 50,
    "id3": 40,
    "isolation": 30,
    "smote": 10,
    "linear": 1,
}
_SMALL: dict[str, Any] = {"n_estimators": 4, "n_jobs": 1, "random_state": 0}
_CHOOSING_A_KERNEL = ("criterion=", "splitter=", "loss=")


class Job(NamedTuple):
    """Fitting one model to a small table, and predicting."""

    model: str  # As the command names it, or "isolation" or "smote"
    target: Target = "classes"
    table: Table = "dense"
    thorough: bool = False  # Whether to do all else that the fitted model can, too

    @property
    def kind(self) -> str:
        return self.model.partition(":")[0]

    @property
    def size(self) -> int:
        return 5 if self.thorough else _FUNCTIONS[self.kind]

    def run(self) -> None:
        X, y = _table(self.table), _target(self.target)
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # They would be about the made-up table.
            if self.kind == "isolation":
                _find_outliers(X)
            elif self.kind == "smote":
                mw.SMOTE().fit_resample(X, y)
            else:
                model = mw.make_model(self.model, _task(y))
                model.set_params(**{name: _SMALL[name] for name in _SMALL.keys() & vars(model)})
                model.fit(X, y).predict(X)
                if hasattr(model, "smoothing"):  # Left to itself, a forest may choose none.
                    clone(model).set_params(smoothing=1.0).fit(X, y)
                if self.thorough:
                    _use_fully(model, X, y)


def jobs_for(names: Iterable[str], task: str) -> list[Job]:
    """What fitting these models compiles, the longest first. The names are the command's."""
    jobs = []
    for head, *settings in (name.split(":") for name in names):
        kind = head.rpartition("+")[2]
        if kind in _FUNCTIONS and kind != "linear":
            kept = [setting for setting in settings if setting.startswith(_CHOOSING_A_KERNEL)]
            target: Target = "numbers" if task == "regression" else "classes"
            jobs.append(Job(":".join([kind, *kept]), target))
    return sorted(dict.fromkeys(jobs), key=lambda job: -job.size)


def every_job() -> list[Job]:
    """Jobs that share a grower lie apart, so that two processes seldom compile it at once."""
    ends: tuple[Table, ...] = "dense", "wide sparse"
    tables: tuple[Table, ...] = *ends, "narrow sparse"
    targets: tuple[Target, ...] = "classes", "many classes", "numbers", "several"
    growers = "forest", "extra_trees", "cart", "cart:splitter=random"
    variants: list[tuple[str, Target]] = [
        ("", "classes"),
        (":criterion=poisson", "numbers"),
        ("", "several"),
    ]
    jobs = [
        Job(model + setting, target, table)
        for model, table, (setting, target) in product(growers, tables, variants)
    ]
    others = "boosting", "c45", "isolation", "smote"
    jobs += [Job(model, "classes", table) for table, model in product(ends, others)]
    jobs += [Job(f"boosting:loss={loss}", "numbers") for loss in ("quantile", "poisson")]
    for table, target in product(ends, targets):
        models = ["forest", "cart", "bagging"]
        models += ["boosting", "linear"] * (target != "several") + ["c45"] * (target == "classes")
        jobs += [Job(model, target, table, thorough=True) for model in models]
    return jobs


def _table(kind: Table) -> Any:
    random = np.random.default_rng(0)
    if kind == "dense":
        signal, noise = random.normal(size=(2, _ROWS))
        signal += np.linspace(0, 9, _ROWS)
        signal[::7] = np.nan
        # The second is too uneven to be ranked without a sort.
        table = pd.DataFrame({"signal": signal, "skewed": np.exp(10 * noise)})
        return table.assign(category=random.choice(list("abcd"), _ROWS))
    width, density = (1000, 0.02) if kind == "wide sparse" else (5, 0.5)
    shape = _ROWS, width
    return sparse.csr_array(random.lognormal(0, 9, shape) * (random.random(shape) < density))


def _target(kind: Target) -> Any:
    numbers = np.linspace(1, 10, _ROWS) + np.random.default_rng(1).random(_ROWS)
    return {
        "classes": numbers > 7,
        "many classes": np.digitize(numbers, [4, 8]),
        "numbers": numbers,
        "several": np.column_stack([numbers, np.sqrt(numbers)]),
    }[kind]


def _task(y: Any) -> str:
    return "regression" if y.dtype.kind == "f" else "classification"


def _layouts(X: Any) -> list[Any]:
    """The table in each precision and order, since a few kernels read it where it lies."""
    if sparse.issparse(X):
        return [X, X.astype(np.float32)]
    numbers = X.select_dtypes("number")
    return [X, *(np.array(numbers, dtype, order=order) for dtype in "fd" for order in ("C", "F"))]


def _reloaded(model: Any) -> Any:
    with tempfile.TemporaryDirectory() as folder:
        mw.save(model, path := Path(folder, "model.melon"))
        return mw.load(path)


def _find_outliers(table: Any) -> None:
    for X in _layouts(table):
        model = mw.IsolationForest(**_SMALL).fit(X)
        for one in model, _reloaded(model):
            one.predict(X)
            one.predict(X[:1])
            one.reasons(X[:2])
        list(model.estimators_samples_)


def _use_fully(fitted: Any, table: Any, y: Any) -> None:
    for X in _layouts(table)[:3]:
        model = fitted if X is table else clone(fitted).fit(X, y)
        for one in model, _reloaded(model):
            one.predict(X)
            one.predict(X[:1])
    if hasattr(fitted, "apply"):
        fitted.apply(table)
    if y.ndim > 1:  # The rest takes one target at a time.
        fitted, y = fitted.select_target("y0"), y[:, 0]
    elif hasattr(fitted, "monotonic_cst") and y.dtype.kind != "i":
        clone(fitted).set_params(monotonic_cst=[1] + [0] * (table.shape[1] - 1)).fit(table, y)
    mw.contributions(fitted, table[:2], of=None if y.dtype.kind == "f" else y[0])
    unseen = table * 2 if sparse.issparse(table) else table.assign(skewed=1.0)
    mw.importance(fitted, unseen, y, n_repeats=1)
    if hasattr(fitted, "prune_with"):
        for method in "weakest_link", "reduced_error":
            fitted.prune_with(table, y, method)
    if hasattr(fitted, "as_trees"):
        list(fitted.as_trees().trees)
