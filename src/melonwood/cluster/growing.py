"""Growing a forest on samples of a partitioned table.

Workers draw the samples and grow the trees. One more, the validation sample, comes to this process
with a record of which trees saw each of its rows. Smoothing, the score and the importances come
from its out-of-bag rows, just as a local fit takes them from the whole table's.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from dask.base import compute
from dask.delayed import Delayed, delayed
from numpy.typing import NDArray
from sklearn.base import is_classifier

from melonwood._errors import check_random_state
from melonwood._model.fitted import forget_fit
from melonwood._model.monotone import directions, without_seasons
from melonwood._model.summary import Summary
from melonwood._progress import track
from melonwood._threads import slices
from melonwood.cluster.budget import TASK_TREES, Budget
from melonwood.cluster.partition import Partition
from melonwood.cluster.sampling import SampleSeries
from melonwood.cluster.survey import Survey
from melonwood.data.targets import class_weights, require_counts
from melonwood.ensemble.common.bags import Bags
from melonwood.ensemble.dates import choose_date_features
from melonwood.ensemble.forest.base import Forest
from melonwood.ensemble.intervals.learning import out_of_bag_intervals
from melonwood.ensemble.trees.growing import grow_here
from melonwood.ensemble.trees.grown import Grown
from melonwood.ensemble.trees.training import Training
from melonwood.tree.parameters import GrowthParameters

# Each sample is ranked anew, and may cost a pass over the table.
_MOST_SAMPLES = 20
_VALIDATION_ROWS, _VALIDATION_CELLS = 50_000, 5_000_000
_RARE_ROWS = 20

Piece = tuple[NDArray[Any], ...]  # Of a sample: its encoded rows, targets, weights and units


class FitRecord(NamedTuple):
    """What a fit used."""

    validation: Partition
    out_of_bag: NDArray[np.float64] | None  # The predictions for those rows
    rows: int
    samples: int
    sample_rows: int


def grow(forest: Forest, parts: list[Delayed], target_name: str | None = None) -> FitRecord:
    """Fit `forest` on delayed partitions."""
    # A wrong setting should not cost a pass over the table.
    forest.check_parameters()
    GrowthParameters.of(forest, 1, 1)
    random = check_random_state(forest.random_state)
    seeds = Bags.plan(forest.n_estimators, np.ones(1), None, None, True, random).seeds

    with track("Surveying the partitions", None):
        survey = Survey.of(parts, is_classifier(forest), forest.categorical_features)
    budget, columns, seed = Budget.find(), len(survey.schema.columns), random.randint(2**31)
    budget.sample_size(survey, forest.max_samples)  # It may refuse, which should be before a pass.
    size = validation_size(columns)
    validation, units = _draw_validation(
        SampleSeries.of(survey, size, random.randint(2**31)), parts
    )
    survey = _with_date_features(survey, validation)
    survey = replace(survey, schema=without_seasons(survey.schema, forest.monotonic_cst))
    rows, draws = budget.sample_size(survey, forest.max_samples)
    least = least_of_a_class(forest, survey, rows)
    plan = _Plan.of(forest, SampleSeries.of(survey, rows, seed, least), draws)

    samples = min(-(-survey.rows // plan.sampling.rows), _MOST_SAMPLES, len(seeds))
    seen: list[NDArray[np.uint8]] = []
    arriving = _grow_in_batches(plan, parts, np.array_split(seeds, samples), units, budget, seen)
    grown = Grown.join(arriving, len(seeds))
    bags = _RecordedBags(seeds, len(units), None, len(units), forest.bootstrap, np.vstack(seen))

    forget_fit(forest)
    forest.schema_ = survey.schema
    forest.summary_ = Summary.of(survey.schema, survey.schema.encode(validation.X))
    forest.target_name_ = target_name
    if survey.classes is not None:
        totals = survey.class_weight * plan.factors
        forest.classes_, forest.class_prior_ = survey.classes, totals / totals.sum()
    data = plan.training(*survey.encode(validation, plan.factors))
    forest.adopt_trees(grown, data, bags, validation.weights)
    if survey.classes is None:
        forest.intervals_ = out_of_bag_intervals(forest, data.matrix, data.target, data.weights)
    out_of_bag = _drop_row_results(forest)
    return FitRecord(validation, out_of_bag, survey.rows, samples, plan.sampling.rows)


def _drop_row_results(forest: Forest) -> NDArray[np.float64] | None:
    """Take from `forest` what it holds for each row, and return the out-of-bag predictions."""
    forest.bags_ = forest.fingerprint_ = None
    if results := forest.out_of_bag_:
        forest.out_of_bag_ = replace(
            results, predictions=results.predictions[:0].copy(), class_coverage=np.empty(0)
        )
    return results.predictions if results else None


@dataclass(frozen=True, eq=False)
class _Plan:
    """All that a worker needs to know."""

    sampling: SampleSeries
    rules: GrowthParameters
    factors: NDArray[np.float64]  # For each class, from `class_weight`
    balance: bool
    draws: Any
    bootstrap: bool

    @classmethod
    def of(cls, forest: Forest, sampling: SampleSeries, draws: Any) -> "_Plan":
        survey, asked = sampling.survey, getattr(forest, "class_weight", None)
        balance = isinstance(asked, str) and asked == "balanced_subsample"
        codes = np.arange(len(survey.class_weight), dtype=np.int32)
        classes = codes if survey.classes is None else survey.classes
        asked = "balanced" if balance else asked
        factors = class_weights(asked, classes, codes, survey.class_weight)
        limits = directions(forest.monotonic_cst, survey.schema, len(codes))
        rules = GrowthParameters.of(forest, sampling.rows, len(limits), limits)
        return cls(sampling, rules, factors, balance, draws, forest.bootstrap)

    def training(self, matrix: Any, target: NDArray[Any], weights: NDArray[Any]) -> Training:
        survey = self.sampling.survey
        classes = 0 if survey.classes is None else len(survey.classes)
        return Training.of(
            survey.schema.for_learning(matrix), survey.schema, target, weights, classes
        )


@dataclass(frozen=True, eq=False)
class _RecordedBags(Bags):
    """The trees' bags, as far as they concern the validation sample."""

    seen: NDArray[np.uint8]  # Trees by its rows, eight to a byte

    def counts(self, members: slice, threads: int = 1) -> NDArray[np.int32]:
        return np.unpackbits(self.seen[members], axis=1, count=self.rows).astype(np.int32)


def _with_date_features(survey: Survey, sample: Partition) -> Survey:
    """A sample of the whole table settles what is learnt from dates, for all the partitions."""
    if not survey.schema.dates:
        return survey
    classes = 0 if survey.classes is None else len(survey.classes)
    matrix, target, weights = survey.encode(sample, np.ones(max(1, classes)))
    return replace(
        survey, schema=choose_date_features(survey.schema, matrix, target, weights, classes)
    )


def least_of_a_class(model: Any, survey: Survey, rows: int) -> int:
    """How many rows of a rare class a sample should hold.

    Weights cannot undo a surplus in a pure leaf, so it raises the class's probabilities. It is
    therefore kept tiny, unless balanced classes were asked for.
    """
    even_share = rows // survey.counts.shape[1]
    if isinstance(getattr(model, "class_weight", None), str):
        return max(1, even_share // 4)
    return max(1, min(_RARE_ROWS, even_share // 100))


def validation_size(columns: int) -> int:
    """How many rows may come to this process to be scored."""
    return min(_VALIDATION_ROWS, max(1_000, _VALIDATION_CELLS // columns))


def _draw_validation(
    sampling: SampleSeries, parts: list[Delayed]
) -> tuple[Partition, NDArray[np.uint64]]:
    shared = whole(sampling)
    pieces = (delayed(_validation_piece)(shared, parts[i], i) for i in sampling.survey.filled)
    rows, units = zip(*compute(*pieces), strict=True)
    return Partition.join(list(rows)), np.concatenate(units)


def _grow_in_batches(
    plan: _Plan,
    parts: list[Delayed],
    seeds: list[NDArray[np.int64]],
    validation_units: NDArray[np.uint64],
    budget: Budget,
    seen: list[NDArray[np.uint8]],
) -> Iterator[Grown]:
    """The trees for each sample's seeds. Which validation rows they saw is appended to `seen`.

    The table is read once for each batch, which is as many samples as the workers can hold.
    """
    survey = plan.sampling.survey
    at_once = budget.samples_at_once(plan.sampling.rows, len(survey.schema.features), len(seeds[0]))
    shared, units = whole(plan), whole(validation_units)
    for run in slices(len(seeds), at_once):
        batch, tasks = range(run.start, run.stop), []
        drawn = [delayed(_pieces)(shared, parts[i], i, batch) for i in survey.filled]
        for place, sample in enumerate(batch):
            joined = delayed(_join)([pieces[place] for pieces in drawn])
            runs = slices(len(seeds[sample]), TASK_TREES, -(-budget.threads // len(batch)))
            tasks += [delayed(_grow)(shared, joined, seeds[sample][r], units) for r in runs]
        for trees, saw in compute(*tasks):
            seen.append(saw)
            yield trees


def whole(value: Any) -> Delayed:
    """`value` as one node of the graph, sent once and never taken apart."""
    return delayed(value, traverse=False)


def _validation_piece(
    sampling: SampleSeries, rows: Partition, number: int
) -> tuple[Partition, Any]:
    (chosen,) = sampling.choose(rows, number, range(1))
    return rows.take(chosen), sampling.units(rows, number, chosen)


def _pieces(plan: _Plan, rows: Partition, number: int, samples: range) -> list[Piece]:
    """The partition's part of each sample. A rare class's surplus rows weigh less."""
    sampling, factors = plan.sampling, plan.factors * plan.sampling.stands_for
    return [
        (*sampling.survey.encode(rows.take(chosen), factors), sampling.units(rows, number, chosen))
        if len(chosen)
        else ()
        for chosen in sampling.choose(rows, number, samples)
    ]


def _join(pieces: list[Piece]) -> Piece:
    return tuple(map(np.concatenate, zip(*filter(None, pieces), strict=True)))


def _grow(
    plan: _Plan, sample: Piece, seeds: NDArray[np.int64], validation_units: NDArray[np.uint64]
) -> tuple[Grown, NDArray[np.uint8]]:
    """A tree for each seed, and which of the validation rows each has seen."""
    data, units = plan.training(*sample[:-1]), sample[-1]
    if plan.rules.poisson:
        require_counts(data.target, "criterion")
    groups = units if plan.sampling.survey.grouped else None
    bags = replace(Bags.plan(1, data.weights, groups, plan.draws, plan.bootstrap, 0), seeds=seeds)
    grown = grow_here(data, plan.rules, bags, plan.balance, threads=1)
    validating = pd.Series(units).isin(validation_units).to_numpy()
    bagged = (units[validating & (counts > 0)] for counts in bags.counts(slice(None)))
    return grown, np.packbits([pd.Series(validation_units).isin(bag) for bag in bagged], axis=1)
