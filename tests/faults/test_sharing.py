"""One model in several threads and processes, and the cores that each may use."""

import sys
from concurrent.futures import ThreadPoolExecutor

import joblib
import numpy as np
import pytest
from sklearn.base import clone

import melonwood as mw
from melonwood._threads import thread_count


@pytest.mark.parametrize(
    "model",
    [
        mw.RandomForestClassifier(30, n_jobs=2, random_state=0),
        mw.DecisionTreeClassifier(random_state=0),
        mw.C45Classifier(),
        mw.BaggingClassifier(n_estimators=4, n_jobs=2, random_state=0),
        mw.IsolationForest(n_jobs=2, random_state=0),
    ],
    ids=lambda model: type(model).__name__,
)
def test_one_model_predicts_from_several_threads(model, credit, request):
    X, y = credit
    method = "predict_proba" if hasattr(model, "predict_proba") else "anomaly_score"
    expected = getattr(clone(model).fit(X, y), method)(X)
    predict = getattr(clone(model).fit(X, y), method)  # Its first calls come all at once.
    parts = [slice(start, start + size) for start in range(12) for size in (2_000, 1, 10)]
    usual = sys.getswitchinterval()
    request.addfinalizer(lambda: sys.setswitchinterval(usual))
    sys.setswitchinterval(1e-5)
    with ThreadPoolExecutor(6) as pool:
        for part, found in zip(parts, pool.map(lambda p: predict(X[p]), parts), strict=True):
            assert np.array_equal(found, expected[part])


FORK = """
import multiprocessing, numpy as np, melonwood as mw
X = np.random.default_rng(0).normal(size=(5_000, 4))
def fit():
    return mw.RandomForestClassifier(20, n_jobs=2, random_state=0).fit(X, X[:, 0] > X[:, 1])
model = fit()
expected = model.predict_proba(X)  # The parent's threads have now been started.
def agrees(fresh):
    return np.array_equal((fit() if fresh else model).predict_proba(X), expected)
with multiprocessing.get_context("fork").Pool(2) as pool:
    print(pool.map(agrees, [False, True]), agrees(False))
"""


def test_a_model_predicts_and_fits_after_a_fork(python):
    assert python(FORK) == "[True, True] True"


@pytest.mark.parametrize("backend", ["loky", "threading"])
def test_a_joblib_worker_takes_its_share_of_the_cores(backend, monkeypatch):
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    cores = joblib.cpu_count()
    if cores < 2:
        pytest.skip("One core cannot be shared out.")
    shares = joblib.Parallel(2, backend)(joblib.delayed(thread_count)(None) for _ in range(2))
    assert thread_count(None) == cores
    assert all(1 <= share <= cores // 2 for share in shares)
