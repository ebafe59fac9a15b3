"""How often `drift` raises a false alarm, and how often it names a shifted column."""

import warnings

import numpy as np

import melonwood as mw
from benchmarks.common.report import Percent, show

# Training rows and new rows. A table that is too short gives half of its rows to each.
SIZES = [(50, 1_000), (2_000, 20), (2_000, 100), (2_000, 300), (10_000, 10_000)]


def attempt(case, old, new, rng):
    old, new = (min(rows, len(case.y) // 2) for rows in (old, new))
    rows = rng.choice(len(case.y), old + new, replace=False)
    kind = case.estimator(mw, "RandomForest")
    X, fresh = case.X.iloc[rows[:old]], case.X.iloc[rows[old:]]
    model = kind(10, max_depth=6, n_jobs=1, random_state=0).fit(X, case.y.iloc[rows[:old]])
    found = mw.drift(model, fresh)
    name = rng.choice(X.select_dtypes("number").columns)
    shifted = fresh.assign(**{name: fresh[name] + rng.choice([-0.5, 0.5]) * case.X[name].std()})
    alarm = bool(found.drifted) or found.predictions["drifted"].any()
    return alarm, name in mw.drift(model, shifted).drifted


def run(options):
    warnings.filterwarnings("ignore", "Column .* is left out")
    rates, repeats = {}, range(options.repeats(20))
    for name, case in options.tables():
        rng = np.random.default_rng(0)
        rates[name] = np.mean([[attempt(case, *rows, rng) for _ in repeats] for rows in SIZES], 1)
    if rates:
        rates["All"] = np.mean(list(rates.values()), axis=0)
    heads = [f"{old:,} training rows, {new:,} new" for old, new in SIZES]
    titles = "Alarms on fresh rows:", "A number shifted by half its standard deviation is named:"
    for at, title in enumerate(titles):
        rows = (
            {"Table": name} | dict(zip(heads, map(Percent, found[:, at]), strict=True))
            for name, found in rates.items()
        )
        show(rows, title)
