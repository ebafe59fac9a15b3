import datetime
from collections import Counter
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.utils.estimator_checks import check_estimator

import melonwood as mw

each_sampler = pytest.mark.parametrize(
    "sampler", [mw.RandomUnderSampler, mw.RandomOverSampler, mw.SMOTE]
)
THREE = np.repeat(["a", "b", "c"], [40, 20, 10])


@pytest.fixture
def mixed():
    random, rows = np.random.default_rng(0), len(THREE)
    whole = random.integers(0, 100, rows)
    days = pd.to_datetime(whole, unit="D")
    table = pd.DataFrame(
        {
            "float32": random.normal(size=rows).astype("float32"),
            "uint8": whole.astype("uint8"),
            "nullable": pd.array(whole, "Int16"),
            "arrow": pd.array(whole, "int32[pyarrow]"),
            "text": random.choice(["x", "y"], rows),
            "category": pd.Categorical(random.choice(["p", "q"], rows), ["q", "unused", "p"]),
            "flag": whole > 50,
            "day": days,
            "moment": (days + pd.to_timedelta(whole, "s")).tz_localize("UTC").tz_convert("CET"),
            "wait": pd.to_timedelta(whole, "h"),
            "date": [datetime.date(2026, 1, 1 + n % 28) for n in whole],
            "money": [Decimal(int(n)) / 4 for n in whole],
        },
        index=np.arange(rows)[::-1],
    )
    table.loc[::7, ["float32", "nullable", "arrow", "text", "day", "wait"]] = None
    return table


@each_sampler
@pytest.mark.filterwarnings("ignore")
def test_estimator_checks(sampler):
    results = check_estimator(sampler(), on_fail=None)
    assert [(r["check_name"], r["exception"]) for r in results if r["status"] == "failed"] == []


@each_sampler
def test_pandas_keeps_its_dtypes_and_rows(sampler, mixed):
    y = pd.Series(THREE, mixed.index, "category", "kind")
    model = sampler(random_state=0)
    X, resampled = model.fit_resample(mixed, y)
    assert X.dtypes.equals(mixed.dtypes)
    assert (resampled.dtype, resampled.name) == (y.dtype, "kind")
    assert resampled.value_counts().nunique() == 1
    assert X.index.equals(resampled.index)
    assert X.index.is_unique
    if sampler is mw.RandomUnderSampler:
        pd.testing.assert_frame_equal(X, mixed[mixed.index.isin(X.index)])
    else:
        pd.testing.assert_frame_equal(X.iloc[: len(y)], mixed.reset_index(drop=True))
        assert (X["day"].dropna().dt.normalize() == X["day"].dropna()).all()
    assert resampled.tolist() == THREE[model.sample_indices_].tolist()


@each_sampler
def test_polars_and_arrow_come_back_as_they_came(sampler, mixed):
    frame = pl.from_pandas(mixed).with_columns(pl.col("text").cast(pl.Enum(["y", "x"])))
    for table, y in (frame, pl.Series("y", THREE)), (frame.to_arrow(), pa.chunked_array([THREE])):
        X, resampled = sampler(random_state=0).fit_resample(table, y)
        assert (type(X), type(resampled), X.schema) == (type(table), type(y), table.schema)
        assert len(X) == len(resampled) == (30 if sampler is mw.RandomUnderSampler else 120)


@each_sampler
@pytest.mark.parametrize("dtype", ["float32", "int8", "bool", "object"])
def test_arrays_keep_their_dtype(sampler, dtype):
    X = np.random.default_rng(0).normal(0, 30, (70, 3)).astype(dtype)
    resampled, y = sampler(random_state=0).fit_resample(X, THREE.tolist())
    assert (resampled.dtype, y.dtype) == (X.dtype, THREE.dtype)


@pytest.mark.parametrize(
    ("name", "strategy"),
    [("RandomUnderSampler", s) for s in ["auto", "majority", "not majority", {"a": 15}, 0.5]]
    + [("RandomOverSampler", s) for s in ["auto", "minority", "not minority", {"c": 15}, 0.75]],
)
def test_strategies_mean_what_they_do_in_imbalanced_learn(name, strategy):
    imblearn = pytest.importorskip("imblearn", exc_type=ImportError)
    y = THREE[THREE != "b"] if isinstance(strategy, float) else THREE
    X = np.arange(len(y))[:, None]
    peer = getattr(imblearn.over_sampling, name, None) or getattr(imblearn.under_sampling, name)
    _, expected = peer(sampling_strategy=strategy).fit_resample(X, y)
    assert Counter(getattr(mw, name)(strategy).fit_resample(X, y)[1]) == Counter(expected)


@pytest.mark.parametrize(
    ("sampler", "message"),
    [
        (mw.RandomUnderSampler({"c": 11}), "has 10 rows and this sampler only removes"),
        (mw.SMOTE({"a": 11}), "has 40 rows and this sampler only adds"),
        (mw.SMOTE({"d": 11}), "no class 'd'"),
        (mw.SMOTE(1.5), "at most 1"),
        (mw.SMOTE("even"), "must be one of"),
        (mw.SMOTE(k_neighbors=0), "k_neighbors"),
        (mw.RandomOverSampler({"a": 10**12}), "at most 500,000,000"),
    ],
)
def test_wrong_settings_are_refused(sampler, message):
    with pytest.raises(ValueError, match=message):
        sampler.fit_resample(np.zeros((70, 1)), THREE)


def test_under_sampling_repeats_rows_only_if_asked():
    X, y = np.arange(200)[:, None], np.arange(200) < 90
    for replacement in False, True:
        rows, _ = mw.RandomUnderSampler(replacement=replacement, random_state=0).fit_resample(X, y)
        assert (len(np.unique(rows)) < 180) == replacement


@each_sampler
def test_balanced_classes_are_left_alone(sampler, mixed):
    X, _ = sampler().fit_resample(mixed.reset_index(drop=True), np.arange(70) % 2)
    pd.testing.assert_frame_equal(X, mixed.reset_index(drop=True))


@each_sampler
def test_it_serves_in_imbalanced_learns_pipeline(sampler):
    imblearn = pytest.importorskip("imblearn", exc_type=ImportError)
    X = np.random.default_rng(0).normal(size=(1000, 2))
    pipeline = imblearn.pipeline.make_pipeline(sampler(random_state=0), LogisticRegression())
    assert pipeline.fit(X, np.arange(1000) < 100).predict_proba(X)[:, 1].mean() > 0.4


@each_sampler
def test_it_saves_and_loads(sampler, mixed, tmp_path):
    model = sampler({}, random_state=3).fit(mixed, THREE)
    mw.save(model, tmp_path / "sampler.melon")
    assert mw.load(tmp_path / "sampler.melon").get_params() == model.get_params()
