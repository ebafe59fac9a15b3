"""Each library's forest behind one interface, with equal settings."""

import pickle
import tempfile
from pathlib import Path

import numpy as np

from benchmarks.common.timing import THREADS


class ScikitLearn:
    extra = {}  # noqa: RUF012

    def __init__(self, case):
        self.is_regression = case.is_regression
        self.model = case.estimator(self.module(), "RandomForest")(
            n_estimators=case.trees,
            max_features=case.max_features,
            min_samples_leaf=case.min_samples_leaf,
            max_depth=case.max_depth,
            n_jobs=THREADS,
            random_state=0,
            **self.extra,
        )

    def module(self):
        import sklearn.ensemble

        return sklearn.ensemble

    def fit(self, X, y, weights):
        self.model.fit(X, y, sample_weight=weights)

    def predict(self, X):
        return self.model.predict(X) if self.is_regression else self.model.predict_proba(X)

    def size(self):
        return len(pickle.dumps(self.model))


class Melonwood(ScikitLearn):
    extra = {"smoothing": 0, "oob_score": False}  # noqa: RUF012

    def module(self):
        import melonwood

        return melonwood

    def size(self):
        with tempfile.TemporaryDirectory() as folder:
            self.module().save(self.model, Path(folder, "forest.melon"))
            return Path(folder, "forest.melon").stat().st_size


class MelonwoodInFull(Melonwood):
    """With the out-of-bag pass and the choice of smoothing, which no peer is asked to do."""

    extra = {}  # noqa: RUF012


class OneDal(ScikitLearn):
    def module(self):
        import sklearnex.ensemble

        return sklearnex.ensemble


class SnapMl(ScikitLearn):
    def module(self):
        import snapml

        return snapml

    def fit(self, X, y, weights):
        self.model.fit(X, y, sample_weight=None if weights is None else weights.astype(np.float32))


class Ydf:
    def __init__(self, case):
        import ydf

        ydf.verbose(0)
        self.learner = ydf.RandomForestLearner(
            label="y",
            weights=None if case.weights is None else "w",
            task=ydf.Task.REGRESSION if case.is_regression else ydf.Task.CLASSIFICATION,
            num_trees=case.trees,
            num_candidate_attributes=case.max_features,
            min_examples=case.min_samples_leaf,
            max_depth=case.max_depth + 1 if case.max_depth else -1,  # It counts the root.
            winner_take_all=False,
            compute_oob_performances=False,
            discretize_numerical_columns=False,
            num_threads=THREADS,
        )
        self.is_regression = case.is_regression

    def fit(self, X, y, weights):
        self.model = self.learner.train(
            {"x": X, "y": y} | ({} if weights is None else {"w": weights})
        )
        if not self.is_regression:
            self.order = np.argsort([int(label) for label in self.model.label_classes()])

    def predict(self, X):
        output = self.model.predict({"x": X}, num_threads=THREADS)
        if self.is_regression:
            return output
        return (np.column_stack([1 - output, output]) if output.ndim == 1 else output)[
            :, self.order
        ]


OURS = {"melonwood": Melonwood, "melonwood in full": MelonwoodInFull}
PEERS = {"scikit-learn": ScikitLearn, "oneDAL": OneDal, "SnapML": SnapMl, "YDF": Ydf}
