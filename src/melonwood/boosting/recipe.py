"""The settings of one booster."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from melonwood._kernels.boosting.layout import TreeRules
from melonwood.boosting.losses import Loss

_MIN_LEAF_HESSIAN = 1e-3
# A feature that was not drawn is then used only if no drawn one can split the node.
LAST_RESORT = 1e-25


@dataclass(frozen=True)
class Recipe:
    """A booster's settings, with nothing left to "auto" but the number of rounds."""

    max_depth: int
    learning_rate: float
    l2: float
    max_features: int
    subsample: float = 1.0
    by_size: bool = False  # For this and the next two, see `TreeRules`.
    random_cuts: int = 0
    undrawn_factor: float = LAST_RESORT
    max_leaves: int = 0
    min_leaf_rows: int = 1
    repeats: int = 1  # How many boosters with other seeds may be averaged in the end

    def growth(self, loss: Loss, weights: NDArray[np.float32], seed: int) -> TreeRules:
        """These settings as the kernels take them."""
        rows, hessian = self.min_leaf_rows, _MIN_LEAF_HESSIAN
        if (
            rows > 1
            and loss.constant_hessian
            and not self.by_size
            and np.isin(weights, (0, 1)).all()
        ):
            rows, hessian = 1, rows - 0.5  # The hessians count the rows already.
        return TreeRules(
            max_depth=self.max_depth,
            max_leaves=self.max_leaves,
            min_leaf_rows=rows,
            min_leaf_hessian=float(hessian),
            l2=float(self.l2),
            max_features=self.max_features,
            undrawn_factor=self.undrawn_factor,
            random_cuts=self.random_cuts,
            subsample=float(self.subsample),
            by_size=self.by_size,
            learning_rate=float(self.learning_rate),
            max_step=loss.max_step,
            leaf_quantile=loss.quantile,
            seed=seed << 24,
        )
