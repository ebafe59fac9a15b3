"""The forest inside a model, and the rows that it is questioned on."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from melonwood._errors import InputError, InputTypeError
from melonwood._model.calibration import Calibration
from melonwood._model.estimator import check_choice
from melonwood._threads import slices, thread_count
from melonwood.data.names import locate
from melonwood.data.schema import Matrix
from melonwood.data.targets import as_cells, encode_numbers
from melonwood.ensemble.bags import Bags
from melonwood.ensemble.forest_base import Forest
from melonwood.evaluation.cost_sensitive import CostSensitive
from melonwood.imbalance.rebalanced import Rebalanced
from melonwood.metrics import Costs

Numbers = NDArray[np.float64]

_BITS = np.array([128, 64, 32, 16, 8, 4, 2, 1], np.uint8)
_BLOCK_LEAVES = 1 << 20


def forest_in(model: Any) -> Forest | None:
    """The forest that `model` is or wraps, if any."""
    while isinstance(model, CostSensitive | Rebalanced):
        model = model._fitted_inner()
    return model if isinstance(model, Forest) else None


def encode_truth(y: Any, classes: NDArray[Any] | None, rows: int) -> NDArray[Any]:
    """Each row's position among a model's `classes`, or its number if there are none."""
    if classes is None:
        return encode_numbers(y, rows)
    codes, labels = as_cells(y, rows).factorize()
    known = classes.tolist()
    positions = [
        known.index(label) if label in known else locate([label], known, "class")[0]  # 1 is True.
        for label in labels.tolist()
    ]
    return np.array(positions, np.intp)[codes]


@dataclass(frozen=True, eq=False)
class InspectedModel:
    """A fitted forest, with what its wrappers do to its answers."""

    forest: Forest
    calibrations: tuple[Calibration, ...]  # Innermost first
    costs: Costs | None

    @classmethod
    def of(cls, model: Any) -> "InspectedModel":
        forest = forest_in(model)
        if forest is None:
            kind = type(model)
            raise InputTypeError(
                "This needs melonwood's RandomForestClassifier or RandomForestRegressor, alone or "
                f"inside CostSensitive or Rebalanced, not a {kind.__name__} from "
                f"{kind.__module__.partition('.')[0]}."
            )
        forest._require_fitted()
        costs = model.costs_ if isinstance(model, CostSensitive) else None
        calibrations: list[Calibration] = []
        while model is not forest:
            if isinstance(model, Rebalanced):
                calibrations.insert(0, model.calibration_)
            model = model.estimator_
        return cls(forest, tuple(calibrations), costs)

    @property
    def classes(self) -> NDArray[Any] | None:
        return getattr(self.forest, "classes_", None)

    @property
    def threads(self) -> int:
        return thread_count(self.forest.n_jobs)

    @property
    def bags(self) -> Bags:
        if self.forest.bags_ is None:
            raise InputError(
                "This forest was grown on a cluster, and does not know which rows each tree saw. "
                'In Python, pass rows that it has never seen, with rows="held_out".'
            )
        return self.forest.bags_

    def encode(self, X: Any) -> Matrix:
        return self.forest.encode(X)

    def answers(self, totals: Numbers, votes: Any) -> Numbers:
        """The model's numbers or probabilities, from sums of `votes` leaves."""
        answers = self.forest.link.apply(totals / votes)
        for calibration in self.calibrations:
            answers = calibration.apply(answers)
        return answers

    def is_out_of_bag(self, matrix: Matrix, rows: str = "auto") -> bool:
        """Whether these rows are to be judged out of bag, rather than by all trees as held out.

        Raises ValueError for rows that are neither, since a tree is right for the wrong reasons on
        rows that it has seen.
        """
        check_choice("rows", rows, ["auto", "out_of_bag", "held_out"])
        if rows == "held_out":
            return False
        bags, training = self.bags, self.forest.fingerprint_
        assert training is not None
        if training.matches(matrix):
            if not bags.replace and bags.draws == bags.units:
                raise InputError(
                    "These are the training rows, and with bootstrap=False every tree saw them "
                    "all, so none is out of bag. Pass held-out rows."
                )
            return True
        if rows == "auto" and not training.overlaps(matrix):
            return False
        if self.calibrations:
            raise InputError(
                "The forest was trained on resampled rows, so these are not out of bag, and rows "
                "that it learnt from are not held out. Pass rows that the model has never seen."
            )
        problem = (
            "Many of these rows are training rows, so they are not held out, yet to be out of bag"
            if rows == "auto"
            else "These rows are not out of bag:"
        )
        raise InputError(
            f"{problem} they must be the forest's {bags.rows:,} training rows, unchanged and in "
            "the same order. Pass exactly those"
            + (", or rows that the forest has never seen." if rows == "auto" else ".")
        )

    def packed_bags(self) -> NDArray[np.uint8]:
        """Training rows by trees, eight to a byte: whether the tree saw the row."""
        bags = self.bags
        packed = np.empty((-(-len(bags.seeds) // 8), bags.rows), np.uint8)
        for byte, bits in enumerate(packed):
            seen = bags.counts(slice(8 * byte, 8 * byte + 8)) > 0
            bits[:] = np.einsum("t,tr->r", _BITS[: len(seen)], seen.view(np.uint8))
        return packed.T

    def row_blocks(self, rows: int, most: float = np.inf) -> list[slice]:
        """Runs of at `most` so many rows, whose leaves in all the trees take little memory."""
        return slices(rows, max(1, int(min(most, _BLOCK_LEAVES / len(self.forest.trees_)))))
