"""The file format, tried on a small estimator that can hold any value."""

import datetime
import decimal
import json
import os
import pickle
import zipfile
from typing import Any, Literal

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.typing import NDArray
from sklearn.exceptions import NotFittedError
from sklearn.tree import DecisionTreeClassifier

import melonwood as mw
from melonwood._model.estimator import TableEstimator
from melonwood.storage import archive, classes


class Holder(TableEstimator):
    held_: Any
    counts_: NDArray[np.int32]

    def __init__(self, setting=None):
        self.setting = setting

    def fit(self, held=None):
        self._learn_table(pd.DataFrame({"色泽": ["青绿", "乌黑"], "n": [1, 2]}))
        self.held_, self.counts_ = held, np.arange(3, dtype=np.int32)
        return self

    def check_state(self):
        if len(self.counts_) != 3:
            raise ValueError("there must be three counts")


@pytest.fixture(autouse=True, scope="module")
def _holder_is_listed():
    with pytest.MonkeyPatch.context() as patch:
        patch.setitem(classes.CLASSES, "holder", f"{__name__}:Holder")
        yield


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("models") / "model.melon"


def again(model, path):
    mw.save(model, path)
    return mw.load(path)


def edit(path, change):
    """Change the manifest, keeping the checksums valid."""
    with zipfile.ZipFile(path) as old:
        members = {name: old.read(name) for name in old.namelist()}
    manifest = json.loads(members[archive.MANIFEST])
    change(manifest)
    with zipfile.ZipFile(path, "w") as new:
        for name, content in (members | {archive.MANIFEST: json.dumps(manifest)}).items():
            new.writestr(name, content)


def fitted(manifest):
    return manifest["model"]["estimator"]["fitted"]


LABELS = [
    "是",
    "\ud800",
    True,
    2**70,
    0.1,
    float("inf"),
    b"\xff",
    (1, "a"),
    np.int8(3),
    np.float64(0.5),
    np.str_("a"),
    decimal.Decimal("1.10"),
    datetime.date(2026, 3, 4),
    datetime.time(9, 30),
    datetime.datetime(2026, 3, 4, 5, 6, 7, 8),
    pd.Timestamp("2026-03-04 05:06:07.000000008"),
    pd.Timestamp("2026-03-04", tz="Asia/Shanghai"),
    pd.Timestamp("2026-03-04 00:00+05:30"),
    pd.Timedelta("1h"),
    pd.Period("2026Q1"),
    pd.Interval(0, 1.5, "left"),
]


@pytest.mark.parametrize("value", [*LABELS, None, {1: 2.0, "1": [3]}, {1, 2}, range(3)], ids=ascii)
def test_values_keep_their_type(value, path):
    model = again(Holder(value).fit(value), path)
    for found in model.setting, model.held_:
        assert (found, type(found), str(found)) == (value, type(value), str(value))


@pytest.mark.parametrize(
    "array",
    [
        np.fromiter(LABELS, object),
        np.array([["是", "no"]]),
        np.array(["a"], np.dtypes.StringDType()),
        np.array([b"ab"]),
        np.array([True, False]),
        np.array(["2026-03-04"], "M8[D]"),
        np.array(1.5),
        np.empty((0, 3)),
        np.arange(12.0).reshape(3, 4).T[::2],
        np.ones(2, np.dtype([("a", "f8"), ("b", "u2")], align=True)),
        np.arange(archive.BLOCK_BYTES // 3),
    ],
    ids=lambda array: f"{array.dtype}{array.shape}",
)
def test_arrays_come_back_whole_and_ready_for_kernels(array, path):
    found = again(Holder().fit(array), path).held_
    np.testing.assert_array_equal(found, array, strict=True)
    assert found.flags.carray


def test_tables_come_back_whole(path):
    table = pd.DataFrame({"a": [1, 2], "b": ["x", None]}, pd.Index(["r", "s"], name="row"))
    found = again(Holder(table["a"]).fit(table), path)
    pd.testing.assert_frame_equal(found.held_, table)
    pd.testing.assert_series_equal(found.setting, table["a"])


def test_a_random_state_goes_on_where_it_stopped(path):
    model = Holder(np.random.RandomState(1)).fit()
    model.setting.normal()
    assert again(model, path).setting.normal(size=3).tolist() == list(model.setting.normal(size=3))


def test_the_same_model_gives_the_same_bytes_and_no_module_names(path):
    model = Holder(Holder()).fit([Holder().fit()])
    loaded, first = again(model, path), path.read_bytes()
    mw.save(loaded, path)
    assert path.read_bytes() == first
    assert loaded.schema_ == model.schema_
    assert b"melonwood.data" not in zipfile.ZipFile(path).read(archive.MANIFEST)


@pytest.mark.parametrize(
    ("model", "error", "message"),
    [
        (Holder(), NotFittedError, "not fitted"),
        (DecisionTreeClassifier(), TypeError, "DecisionTreeClassifier from sklearn"),
        (Holder(DecisionTreeClassifier()).fit(), TypeError, "from sklearn.*pickle"),
        (Holder(len).fit(), TypeError, "only data"),
        ({}, TypeError, "Only a fitted melonwood model"),
        ("model.melon", TypeError, "model comes first"),
    ],
)
def test_a_refused_save_leaves_the_old_file(model, error, message, path):
    path.write_text("old")
    with pytest.raises(error, match=message):
        mw.save(model, path)
    assert path.read_text() == "old"


def test_an_interrupted_save_leaves_the_old_file(path, monkeypatch):
    def interrupt(descriptor):
        raise KeyboardInterrupt

    mw.save(Holder().fit("old"), path)
    monkeypatch.setattr(os, "fsync", interrupt)
    with pytest.raises(KeyboardInterrupt):
        mw.save(Holder().fit("new"), path)
    assert mw.load(path).held_ == "old"
    assert list(path.parent.iterdir()) == [path]


def counts(manifest):
    return manifest["arrays"][fitted(manifest)["counts_"]["array"]]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda m: m.update(format=archive.FORMAT + 1, model=None), "newer melonwood"),
        (lambda m: m["model"]["estimator"].update(name="os.system"), "holds a 'os.system'"),
        (lambda m: counts(m).update(dtype="<f4"), "counts_ cannot be an array of float32"),
        (lambda m: counts(m).update(dtype="|O"), "cannot be of type object"),
        (lambda m: counts(m).update(shape=[1, 3]), "three counts"),
        (lambda m: counts(m).update(shape=[4]), "damaged"),
        (lambda m: counts(m).update(shape=[2**40]), "more than the limit"),
        (lambda m: fitted(m).pop("counts_"), "counts_ is missing"),
        (lambda m: fitted(m).update(predict=1), "no field 'predict'"),
        (lambda m: fitted(m)["schema_"]["record"]["fields"].update(named=1), "named cannot be 1"),
    ],
)
def test_an_edited_file_is_refused(change, message, path):
    mw.save(Holder().fit(), path)
    edit(path, change)
    with pytest.raises(ValueError, match=message):
        mw.load(path)


def test_a_parameter_that_the_file_lacks_takes_its_default(path):
    mw.save(Holder(5).fit(), path)
    edit(path, lambda m: m["model"]["estimator"]["parameters"].clear())
    assert mw.load(path).setting is None


@pytest.mark.parametrize("content", [b"", b"a,b\n1,2\n", pickle.dumps([1])])
def test_another_kind_of_file_is_named_as_such(content, path):
    path.write_bytes(content)
    with pytest.raises(ValueError, match="not a melonwood model file"):
        mw.load(path)


def test_a_file_cut_short_is_called_damaged(path):
    mw.save(Holder().fit(), path)
    path.write_bytes(path.read_bytes()[:-30])
    with pytest.raises(ValueError, match="is damaged: its end is missing"):
        mw.load(path)


def test_the_size_limit_holds_for_saving_too(path, monkeypatch):
    monkeypatch.setattr(mw.limits, "MAX_MODEL_BYTES", 5000)
    with pytest.raises(ValueError, match="more than the limit of 5,000"):
        mw.save(Holder().fit(np.zeros(1000)), path)


@given(place=st.integers(0, 10_000), flip=st.integers(1, 255))
def test_a_flipped_byte_is_noticed_or_changes_nothing(place, flip, path):
    mw.save(Holder(1.5).fit(np.arange(20)), path)
    whole = path.read_bytes()
    damaged = bytearray(whole)
    damaged[place % len(whole)] ^= flip
    path.write_bytes(damaged)
    try:
        model = mw.load(path)
    except ValueError:
        return
    mw.save(model, path)
    assert path.read_bytes() == whole


@pytest.mark.parametrize(
    ("annotation", "good", "bad"),
    [
        (float | None, np.float64(1), "1"),
        (int, np.int64(1), 1.0),
        (int, 1, True),
        (Literal["a", 1], 1, True),
        (tuple[int, str], (1, "a"), (1, "a", 2)),
        (tuple[str | int, ...], ("a", 1), ("a", None)),
        (list[list[int]], [[1]], [(1,)]),
        (dict[str, float], {"a": 1.0}, {"a": "b"}),
        (NDArray[np.float32] | NDArray[np.float64], np.zeros(1), np.zeros(1, int)),
        (NDArray[np.uint8 | np.uint16], np.zeros(1, "u2"), np.zeros(1, "u4")),
        (NDArray[np.unsignedinteger[Any]], np.zeros(1, "u2"), np.zeros(1, "i2")),
        (NDArray[Any], np.zeros(1), [0.0]),
    ],
)
def test_values_are_checked_against_annotations(annotation, good, bad):
    assert classes.conforms(good, annotation)
    assert not classes.conforms(bad, annotation)
