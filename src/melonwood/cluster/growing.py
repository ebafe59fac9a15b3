"""Growing a forest on samples of a partitioned table.

Workers draw the samples and grow the trees. One more sample, the probe, comes to this process,
with a record of which trees saw each of its rows. Smoothing, the score and the importances then
come from the probe's out-of-bag rows, just as a local fit takes them from the whole table's.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from dask.base import compute
from dask.delayed import Delayed, delayed
from numpy.typing import NDArray
from sklearn.base import is_classifier

from melonwood._errors import check_random_state
from melonwood._progress import track
from melonwood._threads import slices
from melonwood.cluster.budget import TASK_TREES, Budget
from melonwood.cluster.rows import Rows
from melonwood.cluster.sampling import Sampler
from melonwood.cluster.survey import Survey
from melonwood.data.targets import class_weights
from melonwood.ensemble.bags import Bags
from melonwood.ensemble.forest_base import Forest
from melonwood.ensemble.growing import Grown, Training, grow_here
from melonwood.tree.parameters import GrowthParameters

# Each sample is ranked anew, and may cost a pass over the table.
_MOST_SAMPLES = 20
_PROBE_ROWS, _PROBE_CELLS = 50_000, 5_000_000
_RARE_ROWS = 20

Piece = tuple[NDArray[Any], ...]  # Of a sample: its encoded rows, targets, weights and units


@dataclass(frozen=True, eq=False)
class Outcome:
    """What a fit used."""

    probe: Rows
    rows: int
    samples: int
    sample_rows: int


def grow(forest: Forest, parts: list[Delayed]) -> Outcome:
    """Fit `forest` on delayed `Rows`. Until `forget_probe`, the probe passes for its table."""
    hard = getattr(forest, "voting", None) == "hard"
    random = check_random_state(forest.random_state)
    # A wrong setting should not cost a pass over the table.
    forest._resolve_autos(hard)
    GrowthParameters.of(forest, 1, 1)
    seeds = Bags.plan(forest.n_estimators, np.ones(1), None, None, True, random).seeds

    with track("Surveying the partitions", None):
        survey = Survey.of(parts, is_classifier(forest), forest.categorical_features)
    budget, columns = Budget.find(), len(survey.schema.columns)
    rows, draws = budget.sample_size(survey, forest.max_samples)
    sampler = Sampler.of(
        survey, rows, random.randint(2**31), _least_of_a_class(forest, survey, rows)
    )
    probe_rows = min(_PROBE_ROWS, max(1_000, _PROBE_CELLS // columns))
    prober = Sampler.of(survey, probe_rows, random.randint(2**31))
    plan = _Plan.of(forest, sampler, draws)

    samples = min(-(-survey.rows // sampler.rows), _MOST_SAMPLES, len(seeds))
    probe, units = _draw_probe(prober, parts)
    seen: list[NDArray[np.uint8]] = []

    def arriving() -> Iterator[Grown]:
        for trees, saw in _grow_in_waves(
            plan, parts, np.array_split(seeds, samples), units, budget
        ):
            seen.append(saw)
            yield trees

    merged = Grown.join(arriving(), len(seeds))
    bags = _ProbeBags(seeds, len(probe), None, len(probe), forest.bootstrap, np.concatenate(seen))
    _adopt(forest, merged, plan, probe, bags, hard)
    return Outcome(probe, survey.rows, samples, sampler.rows)


def forget_probe(forest: Forest) -> None:
    """Keep the score, but nothing that could be taken to describe each training row."""
    forest.bags_ = forest.fingerprint_ = None
    if results := forest.out_of_bag_:
        forest.out_of_bag_ = replace(
            results, predictions=results.predictions[:0].copy(), class_coverage=np.empty(0)
        )


@dataclass(frozen=True, eq=False)
class _Plan:
    """All that a worker needs to know."""

    sampler: Sampler
    rules: GrowthParameters
    factors: NDArray[np.float64]  # For each class, from `class_weight`
    balance: bool
    draws: Any
    bootstrap: bool

    @classmethod
    def of(cls, forest: Forest, sampler: Sampler, draws: Any) -> "_Plan":
        survey, asked = sampler.survey, getattr(forest, "class_weight", None)
        balance = isinstance(asked, str) and asked == "balanced_subsample"
        codes = np.arange(len(survey.class_weight), dtype=np.int32)
        factors = class_weights(
            "balanced" if balance else asked,
            codes if survey.classes is None else survey.classes,
            codes,
            survey.class_weight,
        )
        rules = GrowthParameters.of(forest, sampler.rows, len(survey.schema.columns))
        return cls(sampler, rules, factors, balance, draws, forest.bootstrap)

    def training(self, matrix: Any, target: NDArray[Any], weights: NDArray[Any]) -> Training:
        survey = self.sampler.survey
        classes = 0 if survey.classes is None else len(survey.classes)
        return Training.of(matrix, survey.schema, target, weights, classes)


@dataclass(frozen=True, eq=False)
class _ProbeBags(Bags):
    """The trees' bags, as far as they concern the probe."""

    seen: NDArray[np.uint8]  # Trees by the probe's rows, eight to a byte

    def counts(self, members: slice, threads: int = 1) -> NDArray[np.int32]:
        return np.unpackbits(self.seen[members], axis=1, count=self.rows).astype(np.int32)


def _least_of_a_class(forest: Forest, survey: Survey, rows: int) -> int:
    """How many rows of a rare class a sample should hold.

    Weights cannot undo a surplus in a pure leaf, so it raises the class's probabilities. It is
    therefore kept tiny, unless balanced classes were asked for.
    """
    even_share = rows // survey.counts.shape[1]
    if isinstance(getattr(forest, "class_weight", None), str):
        return max(1, even_share // 4)
    return max(1, min(_RARE_ROWS, even_share // 100))


def _draw_probe(prober: Sampler, parts: list[Delayed]) -> tuple[Rows, NDArray[np.uint64]]:
    shared = _whole(prober)
    pieces = compute(*(delayed(_probe_piece)(shared, parts[i], i) for i in _filled(prober.survey)))
    rows, units = zip(*pieces, strict=True)
    return Rows.join(list(rows)), np.concatenate(units)


def _grow_in_waves(
    plan: _Plan,
    parts: list[Delayed],
    seeds: list[NDArray[np.int64]],
    probe_units: NDArray[np.uint64],
    budget: Budget,
) -> Iterator[tuple[Grown, NDArray[np.uint8]]]:
    """The trees for each sample's seeds. Each wave reads the table once, for as many as fit."""
    survey = plan.sampler.survey
    at_once = budget.samples_at_once(plan.sampler.rows, len(survey.schema.columns), len(seeds[0]))
    shared, probe = _whole(plan), _whole(probe_units)
    for run in slices(len(seeds), at_once):
        wave, tasks = range(run.start, run.stop), []
        drawn = [delayed(_pieces)(shared, parts[i], i, wave) for i in _filled(survey)]
        for place, sample in enumerate(wave):
            joined = delayed(_join)([pieces[place] for pieces in drawn])
            batches = slices(len(seeds[sample]), TASK_TREES, -(-budget.threads // len(wave)))
            tasks += [delayed(_grow)(shared, joined, seeds[sample][b], probe) for b in batches]
        yield from compute(*tasks)


def _whole(value: Any) -> Delayed:
    """`value` as one node of the graph, sent once and never taken apart."""
    return delayed(value, traverse=False)


def _filled(survey: Survey) -> list[int]:
    return np.flatnonzero(survey.counts.any(axis=1)).tolist()


def _probe_piece(prober: Sampler, rows: Rows, partition: int) -> tuple[Rows, NDArray[np.uint64]]:
    (chosen,) = prober.choose(rows, partition, range(1))
    return rows.take(chosen), prober.units(rows, partition, chosen)


def _pieces(plan: _Plan, rows: Rows, partition: int, samples: range) -> list[Piece | None]:
    """The partition's part of each sample. A rare class's surplus rows weigh less."""
    sampler, survey = plan.sampler, plan.sampler.survey

    def piece(chosen: NDArray[np.int64]) -> Piece:
        some = rows.take(chosen)
        target, classes = survey.target(some)
        weights = some.weights * (plan.factors * sampler.stands_for)[classes]
        return survey.schema.encode(some.X), target, weights, sampler.units(rows, partition, chosen)

    return [piece(c) if len(c) else None for c in sampler.choose(rows, partition, samples)]


def _join(pieces: list[Piece | None]) -> Piece:
    return tuple(map(np.concatenate, zip(*filter(None, pieces), strict=True)))


def _grow(
    plan: _Plan, sample: Piece, seeds: NDArray[np.int64], probe_units: NDArray[np.uint64]
) -> tuple[Grown, NDArray[np.uint8]]:
    """A tree for each seed, and which of the probe's rows each has seen."""
    matrix, target, weights, units = sample
    data = plan.training(matrix, target, weights)
    groups = units if plan.sampler.survey.grouped else None
    bags = replace(Bags.plan(1, data.weights, groups, plan.draws, plan.bootstrap, 0), seeds=seeds)
    grown = grow_here(data, plan.rules, bags, plan.balance, threads=1)
    probed = pd.Series(units).isin(probe_units).to_numpy()
    bagged = (units[probed & (counts > 0)] for counts in bags.counts(slice(None)))
    return grown, np.packbits([pd.Series(probe_units).isin(bag) for bag in bagged], axis=1)


def _adopt(forest: Forest, grown: Grown, plan: _Plan, probe: Rows, bags: Bags, hard: bool) -> None:
    """Make `forest` an ordinary model of these trees."""
    survey = plan.sampler.survey
    for name in [name for name in vars(forest) if name.endswith("_")]:
        delattr(forest, name)
    forest.schema_ = survey.schema
    if survey.classes is not None:
        totals = survey.class_weight * plan.factors
        forest.classes_, forest.class_prior_ = survey.classes, totals / totals.sum()
    target, classes = survey.target(probe)
    weights = probe.weights * plan.factors[classes]
    data = plan.training(survey.schema.encode(probe.X), target, weights)
    forest._finish(grown, data, bags, probe.weights, hard)
