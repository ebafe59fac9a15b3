"""Files that earlier releases saved still open, whole, and predict what they did then."""

import json
import re
import sqlite3
import zipfile
from contextlib import closing
from dataclasses import replace
from pkgutil import resolve_name
from xml.etree import ElementTree

import numpy as np
import pytest
from saved_models import FOLDER, RECIPES, facts, questions, rows_for, training
from sklearn.base import BaseEstimator, clone

import melonwood as mw
from melonwood.data.learnt import overlap_with
from melonwood.storage import archive, classes

SAMPLES = sorted(FOLDER.glob("format_*/*.melon"))
CURRENT = [path for path in SAMPLES if path.parent.name == f"format_{archive.FORMAT}"]


def each_sample(*starts):
    paths = [path for path in SAMPLES if path.name.startswith(starts or "")]
    return pytest.mark.parametrize("path", paths, ids=lambda p: f"{p.parent.name}/{p.stem}")


def record(path):
    return json.loads(path.with_suffix(".json").read_text("utf-8"))


def training_rows(path):
    X, targets = training()
    return rows_for(path.stem, X), targets[record(path)["target"]]


def test_every_class_that_can_be_saved_has_a_sample():
    names = set()
    for path in CURRENT:
        with zipfile.ZipFile(path) as file:
            manifest = file.read(archive.MANIFEST).decode()
        # An estimator that is only another's parameter has no fitted state, and does not count.
        names |= set(re.findall(r'"record":{"name":"(\w+)"', manifest))
        names.add(json.loads(manifest)["model"]["estimator"]["name"])
    remedy = "Add a recipe to tests/saved_models.py, and run that file."
    assert names == set(classes.CLASSES), remedy
    assert {path.stem for path in CURRENT} == set(RECIPES), remedy


def test_every_public_estimator_can_be_saved():
    public = [getattr(mw, name) for name in mw.__all__]
    kinds = [kind for kind in public if isinstance(kind, type) and issubclass(kind, BaseEstimator)]
    assert kinds
    assert [kind for kind in kinds if not classes.name_of(kind)] == []


@each_sample()
def test_it_predicts_what_it_did_and_does_so_when_saved_again(path, tmp_path):
    model = mw.load(path)
    mw.save(model, tmp_path / "again.melon")
    for found in facts(model), facts(mw.load(tmp_path / "again.melon")):
        for name, expected in record(path)["facts"].items():
            if np.asarray(expected).dtype.kind == "f":  # Logarithms differ between processors.
                # Only a row that was in every bag may have no value.
                lacking = name.startswith("oob_") and np.isfinite(expected).any()
                np.testing.assert_allclose(
                    found[name], expected, 1e-12, 1e-15, equal_nan=lacking, err_msg=name
                )
            else:
                assert found[name] == expected, name


def objects_in(description):
    """Each record or estimator in a manifest, as its class's name and its fields' names."""
    if isinstance(description, dict):
        found = description.get("record") or description.get("estimator")
        if found and "name" in found:  # A parameter may be called "estimator" too.
            yield found["name"], {*found.get("fields", ()), *found.get("fitted", ())}
        description = list(description.values())
    for part in description if isinstance(description, list) else ():
        yield from objects_in(part)


def test_the_migration_leaves_no_name_of_format_1_behind():
    before, after = set(), set()
    for path in FOLDER.glob("format_1/*.melon"):
        with zipfile.ZipFile(path) as file:
            old = list(objects_in(json.loads(file.read(archive.MANIFEST))["model"]))
        with path.open("rb") as file:
            new = list(objects_in(archive.read(file)[0]))
        assert [len(fields) for _, fields in new] == [len(fields) for _, fields in old]
        for name, fields in new:
            assert fields <= classes.fields(resolve_name(classes.CLASSES[name])).keys(), name
        before.update(*(fields for _, fields in old))
        after.update(*(fields for _, fields in new))
    assert before - after >= {"gap_branch", "class_shares_"}


def test_a_forest_of_format_1_says_to_refit_for_its_node_weights():
    forest = mw.load(FOLDER / "format_1" / "forest.melon")
    assert forest.target_name_ is None
    with pytest.raises(ValueError, match=r"format 1.*Refit"):
        list(forest.as_trees().trees)


@each_sample()
def test_its_parameters_still_fit(path):
    model = mw.load(path)
    schemas = clone(model).fit(*training_rows(path)).schema_, model.schema_
    if path.parent.name == "format_1":  # Its dates have no parts.
        schemas = [
            replace(s, columns=tuple(replace(c, parts=(), running=True) for c in s.columns))
            for s in schemas
        ]
    assert schemas[0] == schemas[1]


@each_sample("cart", "c45", "id3")
def test_a_tree_still_exports(path):
    tree, X = mw.load(path), questions()
    whole = X.notna().all(axis=1) & (X["色泽"] != "新")  # Elsewhere ID3 and C4.5 mix branches.
    expected = np.array(record(path)["facts"]["predict"])[whole].tolist()
    assert tree.to_rules().predict(X[whole]).tolist() == expected
    with closing(sqlite3.connect(":memory:")) as database:
        X[whole].to_sql("melons", database)
        assert [
            row[0] for row in database.execute(f"SELECT {tree.to_sql()} FROM melons")
        ] == expected
    assert tree.to_text().count(": ") == tree.get_n_leaves() > 1
    assert ElementTree.fromstring(tree.to_svg()).tag.endswith("svg")


@each_sample("forest", "bagging")
def test_an_ensemble_still_knows_which_rows_each_member_saw(path):
    model, (X, y) = mw.load(path), training_rows(path)
    error, kept = mw.oob_curve(model, X, y)["error"].iloc[-1], record(path)["facts"]
    if "oob_prediction_" in kept:
        assert error == pytest.approx(np.nanmean((y - kept["oob_prediction_"]) ** 2))
    else:
        assert error == pytest.approx(1 - kept["oob_score_"])


@each_sample("forest", "costs_matrix")
def test_a_forest_still_recognises_its_training_rows(path):
    model, (X, y) = mw.load(path), training_rows(path)
    assert mw.importance(model, X, y).attrs["rows"] == "out_of_bag"
    with pytest.raises(ValueError, match="are training rows"):
        mw.importance(model, X[::-1], y[::-1])


@each_sample("learnt_rows")
def test_a_model_still_recognises_part_of_its_rows(path):
    model = mw.load(path)
    overlap = overlap_with(model)
    overlap.add(model.schema_.encode(training()[0][::2]))
    assert overlap.share() == 1


@each_sample("forest_date_parts")
def test_a_date_still_has_its_parts(path):
    (date,) = (column for column in mw.load(path).schema_.columns if column.kind == "date")
    assert "weekday" in date.parts
