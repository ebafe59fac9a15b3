"""A forest of several targets, which share the splits but not the smoothing or the calibration."""

from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray
from sklearn.base import is_classifier

from melonwood._errors import InputError
from melonwood._model.links import Chain, Completion, Link, Numbers, SideBySide
from melonwood._model.summary import note_predictions
from melonwood._threads import thread_count, thread_map
from melonwood.ensemble.common.bags import Bags
from melonwood.ensemble.forest.smoothing import choose_strength
from melonwood.ensemble.forest.vector_passes import VectorPasses
from melonwood.ensemble.trees.grown import Grown
from melonwood.ensemble.trees.packed import starts_of
from melonwood.ensemble.trees.training import Training
from melonwood.ensemble.trees.vector_trees import VectorTrees
from melonwood.tree.vectors import short_widths

_TRIAL_TREES = 16  # Half of what a single target gets, since each target pays for its own trial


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
    threads = thread_count(forest.n_jobs)
    forest.smoothing_ = _strengths(forest, grown, data, bags, threads)
    passes, widths = VectorPasses(trees, data, threads), [own.stop - own.start for own in outputs]
    bag_gains = passes.smooth(np.repeat(forest.smoothing_, widths))
    for own in outputs if forest._votes_hard else ():
        _cast_votes(trees.vectors[:, own])
    if forest._scores_out_of_bag:
        totals, votes, gains = passes.walk_out_of_bag(bags)

    parts, held_out = [], []
    for position, own in enumerate(outputs):
        one, shares = forest._copy_for_target(position), bag_gains[:, own].sum(axis=1)
        shares = forest.schema_.by_column(shares) / (shares.sum() or 1.0)
        one.feature_importances_ = one.impurity_importances_ = shares
        if is_classifier(forest):
            one.class_prior_ = forest.class_prior_[position]
        if forest._scores_out_of_bag:
            found = totals[:, own].copy(), votes, gains[:, own].sum(axis=1)
            held_out.append(one._learn_out_of_bag(*found, _of_target(data, position), bags))
        parts.append(one)
    if is_classifier(forest):
        forest.calibration_ = [one.calibration_ for one in parts]
    _keep_importances(forest, parts)
    forest.out_of_bag_ = predictions = None
    if held_out:
        predictions = np.column_stack(held_out)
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


def _strengths(forest: Any, grown: Grown, data: Training, bags: Bags, threads: int) -> list[float]:
    if forest.smoothing != "auto":
        return [float(forest.smoothing)] * forest.n_outputs_
    if forest._votes_hard or not (trial := forest._trial_trees(grown, data, bags)):
        return [0.0] * forest.n_outputs_
    tried, outputs = trial[0][:_TRIAL_TREES], _outputs(forest)

    def choose(position: int) -> float:
        own = replace(tried, trees=tried.trees.of_target(outputs[position]))
        return choose_strength(own, _of_target(data, position), trial[1], 1, len(grown.trees))

    return thread_map(choose, range(len(outputs)), threads)


def _of_target(data: Training, position: int) -> Training:
    target = np.ascontiguousarray(data.target[:, position])
    n_classes = 0 if target.dtype.kind == "f" else int(target.max()) + 1
    return replace(data, target=target, n_classes=n_classes)


def _cast_votes(leaves: Numbers) -> None:
    """Turn one target's probabilities into 1 for the likeliest class."""
    classes = np.arange(leaves.shape[1])
    leaves[:] = leaves > 0.5 if len(classes) == 1 else leaves.argmax(axis=1)[:, None] == classes


def _keep_importances(forest: Any, parts: list[Any]) -> None:
    """The forest's own are the mean of the targets', without those that it did not learn."""
    names = [field.name for field in fields(TargetImportances)]
    own = [TargetImportances(*(getattr(one, name) for name in names)) for one in parts]
    learnt = [one for one in own if one.beats_chance_] or own
    forest.target_importances_, forest.beats_chance_ = own, learnt[0].beats_chance_
    for name, counted in ("feature_importances_", learnt), ("impurity_importances_", own):
        totals = np.sum([getattr(one, name) for one in counted], axis=0)
        setattr(forest, name, totals / (totals.sum() or 1.0))
