"""The tables, cases and peers that a run was asked for."""

from collections.abc import Sequence
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path

from benchmarks.common import tables
from benchmarks.common.report import note
from benchmarks.common.timing import size

# Each peer's name, and its module
PEERS = {
    "scikit-learn": "sklearn",
    "oneDAL": "sklearnex",
    "SnapML": "snapml",
    "YDF": "ydf",
    "LightGBM": "lightgbm",
    "XGBoost": "xgboost",
    "CatBoost": "catboost",
    "coniferest": "coniferest",
    "imbalanced-learn": "imblearn",
    "shap": "shap",
    "shapiq": "shapiq",
    "quantile-forest": "quantile_forest",
    "MAPIE": "mapie",
}


@dataclass(frozen=True)
class Options:
    folder: Path | None = None
    patterns: Sequence[str] = ()
    wanted_peers: Sequence[str] = tuple(PEERS)
    wanted_repeats: int | None = None
    weka: Path | None = None

    def wants(self, name):
        return not self.patterns or any(pattern in name for pattern in self.patterns)

    def chosen(self, cases):
        return {name: case for name, case in cases.items() if self.wants(name)}

    def made(self, makers):
        """The name and the case of each chosen maker, made only when its turn comes."""
        return ((name, make()) for name, make in self.chosen(makers).items())

    def tables(self, only=None, most_cells=None):
        """The name and the `Case` of each real table. One above `most_cells` runs only by name."""
        makers = tables.in_folder(self.folder) if self.folder else tables.PACKAGED
        makers = {name: make for name, make in makers.items() if only is None or name in only}
        for name, case in self.made(makers):
            if most_cells and case.X.size > most_cells and not self.patterns:
                note(f"{name} is left out for its size. `-k {name}` runs it.")
            else:
                yield name, case.sample(size(len(case.y), 600))

    def peers(self, names):
        """Those that are to run. A name may go on after a comma, to tell settings apart."""
        present = []
        for name in names:
            peer = name.partition(",")[0]
            if peer not in self.wanted_peers:
                note(f"{name} is left out by `--peers`.")
            elif not find_spec(PEERS[peer]):
                note(f'{name} is not installed. `pip install ".[bench]"` installs the peers.')
            else:
                present.append(name)
        return present

    def repeats(self, usual):
        return self.wanted_repeats or size(usual, 1)
