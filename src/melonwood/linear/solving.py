"""Solving with scikit-learn, at a given penalty or at the one that the data favour."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import sparse
from sklearn.base import clone

from melonwood._model.links import Numbers

_MOST_FOR_CHOLESKY, _MOST_FOR_EIGENVALUES = 500, 1_500
_MOST_UPDATES, _SETTLED = 15, 1.1  # Updates stop once they change the penalty by less.
_FOLDS, _ENOUGH_ROWS, _STEP = 5, 2_000, 4  # For `_cross_validated`
_NEVER = -50.0  # The score of a class that has no weight


class Design(NamedTuple):
    """Rows by terms. A `shift` counts as added to every row, and so centres sparse `cells`."""

    cells: Any
    shift: Numbers | None = None
    has_rare_terms: bool = False  # Many, as words are

    def intercept(self, found: Numbers, coefficients: Numbers) -> Numbers:
        """The intercept, from the one that was `found` for the `cells` alone."""
        return found if self.shift is None else found - self.shift @ coefficients


class Solution(NamedTuple):
    coefficients: Numbers  # Terms by outputs
    intercept: Numbers
    penalty: float
    steps: int = 1


def ridge(table: Design, y: Numbers, weights: Numbers, penalty: float | None) -> Solution:
    """Least squares, plus `penalty` times the sum of the squared coefficients."""
    from sklearn.linear_model import Ridge  # Slow to import, and needless for predicting.

    design = table.cells
    if not design.shape[1] or not np.ptp(y):
        mean = np.average(y, weights=weights)
        return Solution(np.zeros((design.shape[1], 1)), np.array([mean]), penalty or 1.0)
    model, unit = Ridge(tol=1e-10), np.ptp(y)
    y = y / unit

    def solve(penalty: float) -> None:
        model.set_params(alpha=penalty).fit(design, y, weights)

    def update(penalty: float, spectrum: Numbers) -> float:
        determined = (spectrum / (spectrum + penalty)).sum()
        noise = weights @ (y - model.predict(design)) ** 2 / max(weights.sum() - 1 - determined, 1)
        return noise * determined / max((model.coef_**2).sum(), 1e-300)

    def losses(trial: Any, penalty: float, weights: Numbers) -> Numbers:
        trial.set_params(alpha=penalty, tol=1e-4).fit(design, y, weights)
        return (y - trial.predict(design)) ** 2

    if penalty is None and table.has_rare_terms:
        penalty = _cross_validated(model, losses, table, weights)
    penalty = _settle(solve, update, table, weights, penalty, least=1e-6)
    coefficients, intercept = unit * model.coef_[:, None], unit * np.array([model.intercept_])
    return Solution(coefficients, table.intercept(intercept, coefficients), penalty)


def logistic(
    table: Design,
    y: NDArray[Any],
    weights: Numbers,
    classes: int,
    penalty: float | None,
    steps: int,
) -> Solution:
    """The least log loss, plus half of `penalty` times the sum of the squared coefficients."""
    from sklearn.linear_model import LogisticRegression

    design, totals = table.cells, np.bincount(y, weights, classes)
    present = np.flatnonzero(totals)
    coefficients, intercept = np.zeros((design.shape[1], classes)), np.full(classes, _NEVER)
    intercept[present] = np.log(totals[present] / totals.sum())
    taken = 1
    if design.shape[1] and len(present) > 1:
        scored = present[1:] if len(present) == 2 else present
        is_small = design.shape[1] <= _MOST_FOR_CHOLESKY and len(scored) == 1
        solver = "newton-cholesky" if is_small else "newton-cg"
        model = LogisticRegression(solver=solver, tol=1e-5, max_iter=steps, warm_start=True)

        def solve(penalty: float) -> None:
            _penalized(model, penalty).fit(design, y, weights)

        def update(penalty: float, spectrum: Numbers) -> float:
            p = model.predict_proba(design)[:, -len(scored) :]
            curvatures = np.outer(spectrum, np.average(p * (1 - p), axis=0, weights=weights))
            determined = (curvatures / (curvatures + penalty)).sum()
            # Adding the same to every class's score changes nothing.
            determined *= (len(present) - 1) / len(scored)
            return determined / max((model.coef_**2).sum(), 1e-300)

        def losses(trial: Any, penalty: float, weights: Numbers) -> Numbers:
            p = _penalized(trial, penalty).fit(design, y, weights).predict_proba(design)
            return -np.log(p[np.arange(len(y)), present.searchsorted(y)].clip(1e-6))

        if penalty is None and table.has_rare_terms:
            penalty = _cross_validated(model, losses, table, weights)
        penalty = _settle(solve, update, table, weights, penalty, least=1e-2)
        intercept[present], taken = 0, max(1, int(model.n_iter_.max()))
        coefficients[:, scored], intercept[scored] = model.coef_.T, model.intercept_
    if classes == 2:
        coefficients, intercept = np.diff(coefficients), np.diff(intercept)
    return Solution(coefficients, table.intercept(intercept, coefficients), penalty or 1.0, taken)


def _settle(
    solve: Callable[[float], None],
    update: Callable[[float, Numbers], float],
    design: Design,
    weights: Numbers,
    penalty: float | None,
    least: float,
) -> float:
    """Solve at `penalty` or, without one, near that of the greatest marginal likelihood.

    MacKay's update divides the number of coefficients that the data determine by the sum of their
    squares. It needs no folds, so it is quick and leaves nothing to chance.
    """
    if penalty is not None:
        solve(penalty)
        return penalty
    spectrum = _spectrum(design, weights)
    penalty = max(least, spectrum.sum() / weights.sum())  # It expects as much signal as noise.
    solve(penalty)
    for _ in range(_MOST_UPDATES):
        better = float(np.clip(update(penalty, spectrum), least, 1e3 * spectrum.sum()))
        if 1 / _SETTLED < better / penalty < _SETTLED:
            break
        solve(penalty := better)
    return float(penalty)


def _cross_validated(
    model: Any,
    losses: Callable[[Any, float, Numbers], Numbers],
    design: Design,
    weights: Numbers,
) -> float:
    """Lower the penalty for as long as held-out rows gain. `losses` fits, and scores every row.

    With many rare terms, MacKay's update settles on about ten times the best penalty.
    """
    rows, guess = len(weights), _diagonal(design, weights).sum() / weights.sum()
    fold = np.random.default_rng(0).permutation(rows) % _FOLDS
    trials = [clone(model) for _ in range(min(_FOLDS, -(-_FOLDS * _ENOUGH_ROWS // rows)))]
    best, least = guess, np.inf
    for penalty in guess / float(_STEP) ** np.arange(-2, 7):
        loss = sum(
            (weights * (fold == held)) @ losses(trial, penalty, weights * (fold != held))
            for held, trial in enumerate(trials)
        )
        if loss >= least:
            break
        best, least = penalty, loss
    return float(best)


def _diagonal(design: Design, weights: Numbers) -> Numbers:
    """That of XᵀWX."""
    cells, shift = design.cells, design.shift
    moved = 0 if shift is None else shift * (2 * weights @ cells + weights.sum() * shift)
    return weights @ cells**2 + moved


def _spectrum(design: Design, weights: Numbers) -> Numbers:
    """The eigenvalues of XᵀWX. Its diagonal stands for many, as it does for a column's levels."""
    if min(design.cells.shape) > _MOST_FOR_EIGENVALUES:
        return _diagonal(design, weights)
    roots: Any = np.sqrt(weights)
    cells, shift = design.cells * roots[:, None], design.shift
    if cells.shape[1] >= cells.shape[0]:
        cells, roots, shift = cells.T, shift, roots
    gram = cells.T @ cells
    gram = gram.toarray() if sparse.issparse(gram) else gram
    if roots is not None and shift is not None:
        cross = np.outer(roots @ cells + roots @ roots * shift / 2, shift)
        gram += cross + cross.T
    return np.linalg.eigvalsh(gram).clip(0)


def _penalized(model: Any, penalty: float) -> Any:
    """scikit-learn 1.10 takes the penalty as `alpha`, and warns of `C`."""
    if hasattr(model, "alpha"):
        return model.set_params(alpha=penalty)
    return model.set_params(C=1 / penalty)
