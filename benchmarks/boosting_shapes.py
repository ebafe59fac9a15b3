"""The race of `boosting`, on long made-up tables."""

from functools import partial

from benchmarks.boosting import PEERS, leads, measure
from benchmarks.common.report import show_race
from benchmarks.common.tables import synthetic
from benchmarks.common.timing import race

SHAPES = {
    "200,000 × 28": partial(synthetic, 200_000, 28),
    "2,000,000 × 10": partial(synthetic, 2_666_667, 10),
}


def run(options):
    show_race(race(measure, ["melonwood", *options.peers(PEERS)], options.made(SHAPES)), leads)
