"""Sparse tables in the encoder, against their dense twins."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import melonwood as mw
from melonwood import limits
from melonwood._errors import InputError
from melonwood._model.fingerprint import Fingerprint
from melonwood.data import sparse as sparse_rows
from melonwood.data.learnt import row_hashes
from melonwood.data.schema import Schema
from melonwood.data.sparse import SparseMatrix, dense_blocks

FORMATS = ["bsr", "coo", "csc", "csr", "dia", "dok", "lil"]


def table(rows=60, columns=9, seed=0):
    random = np.random.default_rng(seed)
    cells = random.integers(-3, 9, (rows, columns)) * (random.random((rows, columns)) < 0.3) / 2
    cells[random.random(cells.shape) < 0.02] = np.nan
    cells[:, 1], cells[:, 2], cells[:, 3], cells[0, 4] = 0, np.nan, 1 + np.arange(rows), np.inf
    return cells


@pytest.mark.parametrize("kind", ["array", "matrix"])
@pytest.mark.parametrize("form", FORMATS)
def test_every_format_is_learnt_and_encoded_as_its_dense_twin(form, kind):
    cells = table()
    schema, matrix = Schema.learn_and_encode(getattr(sparse, f"{form}_{kind}")(cells))
    twin = Schema.learn(cells)
    assert isinstance(matrix, SparseMatrix)
    assert len(matrix) == len(cells)
    np.testing.assert_array_equal(matrix.toarray(), cells)
    assert schema == twin
    assert schema.names == twin.names
    assert [c.range for c in schema.columns] == [c.range for c in twin.columns]
    np.testing.assert_array_equal(schema.encode(cells), cells)


@pytest.mark.parametrize("dtype", [bool, "u1", "i4", "i8", "f4", "f8", np.longdouble])
def test_duplicates_disorder_and_stored_zeros_leave_the_users_matrix_alone(dtype):
    parts = np.array([1, 0, 1, 1, 1], dtype), np.array([2, 1, 0, 2, 1]), np.array([0, 4, 5])
    given = sparse.csr_array(tuple(part.copy() for part in parts), (2, 3))
    given.indices, given.indptr = given.indices.astype(np.int64), given.indptr.astype(np.int64)
    matrix = Schema.learn_and_encode(given)[1]
    np.testing.assert_array_equal(matrix.toarray(), given.toarray())
    assert matrix.indices.tolist() == [0, 2, 1]
    assert matrix.indices.dtype == np.int32
    assert matrix.dtype == (np.float64 if dtype in ("f8", np.longdouble) else np.float32)
    for kept, part in zip((given.data, given.indices, given.indptr), parts, strict=True):
        np.testing.assert_array_equal(kept, part)


def test_large_whole_numbers_are_not_rounded():
    assert Schema.learn_and_encode(sparse.csr_array([[2**24 + 1]]))[1][0, 0] == 2**24 + 1


def test_a_frame_of_sparse_columns_stays_sparse_and_is_matched_by_name():
    raw = pd.DataFrame({"age": [30.5, None, 0], "town": ["a", "b", "c"]})
    frame = pd.get_dummies(raw, sparse=True)
    schema, matrix = Schema.learn_and_encode(frame)
    expected = pd.get_dummies(raw).to_numpy(float)
    assert schema.named
    assert schema.names == list(frame)
    np.testing.assert_array_equal(matrix.toarray(), expected)
    np.testing.assert_array_equal(schema.encode(frame.iloc[:, ::-1]).toarray(), expected)
    np.testing.assert_array_equal(schema.encode(pd.get_dummies(raw)), expected)


def test_a_fill_value_of_nan_is_a_missing_value(monkeypatch):
    frame = pd.DataFrame({"a": [1.0, np.nan]}).astype(pd.SparseDtype(float))
    np.testing.assert_array_equal(Schema.learn_and_encode(frame)[1], [[1], [np.nan]])
    monkeypatch.setattr(limits, "MAX_DENSE_CELLS", 1)
    with pytest.raises(InputError, match="fillna"):
        Schema.learn(frame)


def test_a_dense_schema_reads_sparse_rows_as_it_reads_dense_ones():
    rows = sparse.csr_array([[0.0, 1.0], [7.0, 0.0]])
    coded = Schema.learn(np.array([[7, 1], [0, 2], [-1, 3]]), [0])
    np.testing.assert_array_equal(coded.encode(rows), [[1, 1], [2, 0]])
    with pytest.raises(InputError, match="'flag' held booleans"):
        Schema.learn(pd.DataFrame({"flag": [True, False], "size": [1, 2]})).encode(rows)


def test_bad_matrices_are_refused():
    damaged = sparse.csr_array(np.eye(2))
    damaged.indices[1] = 5
    for X, message in [
        (damaged, "damaged"),
        (sparse.coo_array(np.ones(3)), "rows and columns"),
        (sparse.csr_array([[1j]]), "Complex"),
        (sparse.csr_array((0, 3)), "0 sample"),
    ]:
        with pytest.raises(InputError, match=message):
            Schema.learn(X)
    with pytest.raises(InputError, match="One-hot"):
        Schema.learn(sparse.eye_array(2), [0])
    with pytest.raises(InputError, match="has 3 features"):
        Schema.learn(sparse.eye_array(2)).encode(sparse.eye_array(3))


@pytest.mark.parametrize("shape", [(1500, 5), (70, 4000)])
def test_sparse_and_dense_rows_have_one_fingerprint(shape):
    cells = table(*shape)
    matrix = Schema.learn_and_encode(sparse.csr_array(cells))[1]
    np.testing.assert_array_equal(row_hashes(matrix), row_hashes(cells))
    assert Fingerprint.of(matrix).matches(cells)
    assert Fingerprint.of(cells).matches(matrix)
    assert not Fingerprint.of(matrix).matches(matrix[::-1])


@pytest.mark.parametrize("width", [9, 5000])
def test_dense_blocks_hold_the_chosen_columns(monkeypatch, width):
    monkeypatch.setattr(sparse_rows, "_BLOCK_CELLS", 1)
    cells, columns = np.pad(table(), [(0, 0), (0, width - 9)]), np.array([0, 3, 4, 7])
    blocks = dense_blocks(sparse_rows.sparse_matrix(sparse.csr_array(cells)), columns, slice(5, 55))
    found = np.concatenate([block.copy() for _, block in blocks])
    np.testing.assert_array_equal(found, cells[5:55, columns])


@pytest.mark.parametrize(
    "model",
    [mw.DecisionTreeClassifier(), mw.C45Classifier(), mw.RandomForestClassifier(5)],
    ids=lambda model: type(model).__name__,
)
@pytest.mark.parametrize("empty", [0, 300])
def test_a_model_fitted_on_dense_rows_predicts_sparse_ones_alike(monkeypatch, model, empty):
    monkeypatch.setattr(sparse_rows, "_BLOCK_CELLS", 1)
    cells = np.pad(np.delete(table(200), 3, axis=1), [(0, 0), (0, empty)])
    model.fit(cells, np.digitize(np.nan_to_num(cells[:, [0, 5]]).sum(axis=1), [0.1, 2]))
    rows = sparse.coo_matrix(cells)
    np.testing.assert_array_equal(model.predict_proba(rows), model.predict_proba(cells))
    np.testing.assert_array_equal(model.apply(rows), model.apply(cells))
