"""Every kind of model comes back whole, and no edit of its file gets past the checks to a crash."""

import contextlib
import copy
import functools
import pickle
import warnings

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import melonwood as mw
from melonwood.storage import archive

MODELS = {
    "isolation": lambda: mw.IsolationForest(n_estimators=2, max_samples=16),
    "forest": lambda: mw.RandomForestClassifier(2),
    "forest, many classes": lambda: mw.RandomForestClassifier(2, max_depth=3),
    "forest, regression": lambda: mw.RandomForestRegressor(2),
    "id3": lambda: mw.ID3Classifier(),
    "c45, many classes": lambda: mw.C45Classifier(),
    "cart": lambda: mw.DecisionTreeClassifier(ccp_alpha="cv"),
    "cart, regression": lambda: mw.DecisionTreeRegressor(max_depth=3),
    "bagging, many classes": lambda: mw.BaggingClassifier(n_estimators=2),
    "bagging, regression": lambda: mw.BaggingRegressor(n_estimators=2, max_features=1),
    "forest, several targets": lambda: mw.RandomForestClassifier(2, max_depth=3),
    "cart, regression, several targets": lambda: mw.DecisionTreeRegressor(max_depth=3),
    "rebalanced": lambda: mw.Rebalanced(mw.RandomForestClassifier(1), mw.SMOTE()),
    "costs": lambda: mw.CostSensitive(mw.RandomForestClassifier(1), mw.Costs(5, 1, 1)),
    "costs, many classes": lambda: mw.CostSensitive(
        mw.RandomForestClassifier(1), mw.Costs.from_matrix(1 - np.eye(3))
    ),
}
METHODS = ["predict", "predict_proba", "apply", "reasons"]


@functools.cache
def table():
    random = np.random.default_rng(0)
    X = pd.DataFrame({"size": random.normal(size=60), "色泽": random.choice(list("abcd"), 60)})
    amount = X["size"] + (X["色泽"] == "b") * 2 + random.normal(size=60) / 3
    return X.mask(random.random(X.shape) < 0.1), amount


@functools.cache
def fitted(name):
    model, (X, amount) = MODELS[name](), table()
    seeds = {key: 0 for key in model.get_params() if key.endswith("random_state")}
    classes = np.digitize(amount, [0, 1.5] if "many" in name else [1])
    y = amount if "regress" in name else classes
    return model.set_params(**seeds).fit(X, np.c_[y, y[::-1]] if "several" in name else y)


def outputs(model):
    new = pd.DataFrame({"size": [np.nan, np.inf, -np.inf], "色泽": ["unseen", None, "a"]})
    X = pd.concat([table()[0], new])
    found = [getattr(model, name)(X) for name in METHODS if hasattr(model, name)]
    is_several = getattr(model, "target_names_", None)
    return [
        np.hstack(one) if is_several and type(one) is list else np.asarray(one) for one in found
    ]


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("models") / "model.melon"


@pytest.mark.parametrize("name", MODELS)
def test_a_loaded_model_is_the_saved_one(name, path):
    model = fitted(name)
    expected = outputs(model)
    assert not any(pd.isna(output).any() for output in expected)
    mw.save(model, path)
    for again in mw.load(path), pickle.loads(pickle.dumps(model)):
        assert repr(again) == repr(model)
        assert again.schema_ == model.schema_
        np.testing.assert_equal(outputs(again), expected)


@functools.cache
def content(name, path):
    mw.save(fitted(name), path)
    with path.open("rb") as file:
        return archive.read(file)


def places(value):
    """Each (container, key) in a manifest."""
    keys = value if isinstance(value, dict) else range(len(value)) if type(value) is list else ()
    for key in keys:
        yield value, key
        yield from places(value[key])


def edit_manifest(description, random):
    found = list(places(description))
    (container, key), (other, other_key) = random.choice(found), random.choice(found)
    value = container[key]
    choices = [None, True, 0, -1, 1, 3, 2**31, 2**70, 0.5, {"float": ["nan"]}, "", "number", [], {}]
    choices.append(copy.deepcopy(other[other_key]))
    if random.random() < 0.25:
        del container[key]
    elif type(value) is int and random.random() < 0.5:
        container[key] += random.choice([-1, 1])
    else:
        container[key] = random.choice(choices)


def edit_array(arrays, random):
    number = random.randrange(len(arrays))
    array = np.atleast_1d(arrays[number])
    cells = array[random.choice(array.dtype.names)] if array.dtype.names else array
    if not array.size or random.random() < 0.3:
        shapes = [array[:-1], array[:0], array[..., :-1], array[..., None], array.ravel(), array.T]
        arrays[number] = random.choice([*shapes, np.r_[array, array], np.zeros((), array.dtype)])
    elif cells.dtype.kind == "f":
        cells.flat[random.randrange(cells.size)] = random.choice([np.nan, np.inf, -1, 0, 1e30])
    else:
        place = random.randrange(cells.size)
        near = int(cells.flat[place]) + random.choice([-2, -1, 1, 2])
        value = random.choice([near, near, -1, 0, len(cells), 2**15, 2**31 - 1, -(2**31)])
        cells.flat[place] = np.array(value % 2**64, np.uint64).astype(cells.dtype)


@pytest.mark.parametrize("name", MODELS)
@settings(max_examples=40)
@given(random=st.randoms(use_true_random=True))
def test_an_edited_file_is_refused_or_predicts(name, random, path):
    description, arrays = copy.deepcopy(content(name, path))
    if random.random() < 0.5:
        edit_manifest(description, random)
    else:
        edit_array(arrays, random)
    with path.open("wb") as file:
        archive.write(file, description, arrays)
    try:
        model = mw.load(path)
    except ValueError:
        return
    # With its columns edited, a model may rightly refuse the table. With a leaf edited to NaN, a
    # decision by cost is rightly refused.
    must_answer = model.schema_ == fitted(name).schema_ and not isinstance(model, mw.CostSensitive)
    with warnings.catch_warnings(), contextlib.suppress(*[] if must_answer else [ValueError]):
        warnings.simplefilter("ignore")
        assert {len(answer) for answer in outputs(model)} == {len(table()[0]) + 3}
