"""A forest of several targets. Its trees grow once, and each target then ends the fit its own way.

So every target gets the smoothing, the calibration and the importances that suit it.
"""

from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import is_classifier

from melonwood._errors import InputError
from melonwood._kernels.vectors.leaves import add_gains
from melonwood._model.links import Chain, Completion, Link, Numbers, SideBySide
from melonwood._model.summary import note_predictions
from melonwood._progress import track
from melonwood._threads import thread_count, thread_map
from melonwood.ensemble.bags import Bags
from melonwood.ensemble.growing import Grown, Training
from melonwood.ensemble.packed import PackedTrees, starts_of
from melonwood.ensemble.smoothing import choose_strength
from melonwood.ensemble.vector_trees import VectorTrees
from melonwood.tree.vectors import short_widths

# Each target in hand has its own copy of the nodes, so large forests take them one at a time.
_MOST_BYTES_IN_HAND = 1 << 28


@dataclass(frozen=True, eq=False)
class TargetImportances:
    """The attributes of these names that a forest has for one of its several targets."""

    feature_importances_: NDArray[np.float64]
    impurity_importances_: NDArray[np.float64]
    beats_chance_: bool | None


def adopt_vector_trees(
    forest: Any, grown: Grown, data: Training, bags: Bags, sample_weight: Numbers
) -> None:
    """`Forest.adopt_trees`, for several targets."""
    trees, outputs = grown.trees, _outputs(forest)
    assert isinstance(trees, VectorTrees)
    cores = thread_count(forest.n_jobs)
    fits_in_hand = len(outputs) >= cores and cores * trees.nodes.nbytes <= _MOST_BYTES_IN_HAND
    threads = cores if fits_in_hand else 1
    trial = None
    if forest.smoothing == "auto" and not (forest.bootstrap or forest._votes_hard):
        trial = forest._trial_trees(grown, data, bags)  # These too are grown once for all.

    def adopt(position: int) -> Any:
        one = forest._copy_for_target(position)
        # Pruning, and the user's metric, are for all the targets at once.
        one.ccp_alpha, one.oob_score, one.n_jobs = 0, forest._scores_out_of_bag, cores // threads
        target = np.ascontiguousarray(data.target[:, position])
        own = replace(data, target=target, n_classes=getattr(one, "n_classes_", 0))
        if own.n_classes:
            one.class_prior_ = forest.class_prior_[position]
        if trial:
            tried = Grown(trial[0].trees.of_target(outputs[position]), trial[0].gains)
            one.smoothing = choose_strength(tried, own, trial[1], one.n_jobs, len(trees))
        one.adopt_trees(
            _with_gains(trees.of_target(outputs[position]), own), own, bags, sample_weight
        )
        trees.set_target(outputs[position], vars(one).pop("trees_"))
        advance(1)
        return one

    with track("Smoothing each target", len(outputs)) as advance:
        parts = thread_map(adopt, range(len(outputs)), threads)
    forest.smoothing_ = [one.smoothing_ for one in parts]
    if is_classifier(forest):
        forest.calibration_ = [one.calibration_ for one in parts]
    _keep_importances(forest, parts)
    forest.out_of_bag_ = predictions = None
    if forest._scores_out_of_bag:
        predictions = np.column_stack([one.out_of_bag_.predictions for one in parts])
        forest._keep_out_of_bag(predictions, data.target, sample_weight)
    forest.trees_, forest.bags_ = trees, bags
    note_predictions(forest, data.matrix, predictions, sample_weight)


def fill_target(forest: Any, one: Any, position: int) -> None:
    """`SeveralTargets._fill_target`, for a forest."""
    state = vars(one)
    state.update(vars(state.pop("target_importances_")[position]))
    for name in state.keys() & {"smoothing_", "class_prior_", "calibration_"}:
        state[name] = state[name][position]
    one.trees_ = forest.trees_.of_target(_outputs(forest)[position])
    one.out_of_bag_ = forest._out_of_bag_of_target(position)


def class_priors(data: Training) -> Any:
    """A list of each target's `Training.class_prior`."""
    return [np.bincount(codes, data.weights) / data.weights.sum() for codes in data.target.T]


def classes_link(priors: Any, calibrations: Any) -> Link:
    """From a forest's raw scores to all the targets' probabilities, side by side."""
    starts = starts_of(short_widths([len(prior) for prior in priors]))
    completion = SideBySide(tuple(map(Completion, priors)), starts)
    if not any(calibrations or ()):
        return completion
    links = tuple(calibration or Chain(()) for calibration in calibrations)
    return completion.then(SideBySide(links, starts_of([len(prior) for prior in priors])))


def check_targets(forest: Any) -> None:
    """Refuse a loaded forest whose trees do not hold the outputs of its targets."""
    trees = forest.trees_
    if not (isinstance(trees, VectorTrees) and trees.outputs == _outputs(forest)[-1].stop):
        raise InputError("The trees do not match the targets.")
    forest._check_targets()


def _outputs(forest: Any) -> list[slice]:
    """Each target's part of a leaf's vector."""
    widths = short_widths(forest.n_classes_) if is_classifier(forest) else [1] * forest.n_outputs_
    starts = starts_of(widths).tolist()
    return list(map(slice, starts, starts[1:]))


def _with_gains(trees: PackedTrees, data: Training) -> Grown:
    """The gains are those of all the trees in one row, since the columns may be many."""
    grown = Grown(trees, np.zeros((1, data.matrix.shape[1])))
    add_gains(trees.arrays, trees.weights, data.scale, *grown.node_scratch(), grown.gains[0])
    return grown


def _keep_importances(forest: Any, parts: list[Any]) -> None:
    """The forest's own are the mean of the targets', without those that it did not learn."""
    names = [field.name for field in fields(TargetImportances)]
    own = [TargetImportances(*(getattr(one, name) for name in names)) for one in parts]
    learnt = [one for one in own if one.beats_chance_] or own
    forest.target_importances_, forest.beats_chance_ = own, learnt[0].beats_chance_
    for name, counted in ("feature_importances_", learnt), ("impurity_importances_", own):
        totals = np.sum([getattr(one, name) for one in counted], axis=0)
        setattr(forest, name, totals / (totals.sum() or 1.0))
