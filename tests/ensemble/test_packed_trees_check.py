"""Trees that could lead a kernel astray are refused."""

from dataclasses import replace

import numpy as np
import pytest

import melonwood as mw

NO_LEVELS = np.zeros(3, np.int64)


def is_sound(trees):
    """Node by node."""
    for tree in (trees[at : at + 1] for at in range(len(trees))):
        if len(tree.entries) and not tree.entries["last"][-1]:
            return False
        for index, (value, slot, jump) in enumerate(tree.nodes.tolist()):
            adds = -len(tree.entries) <= value <= tree.outputs - 1
            is_leaf = slot == jump == 0 and (adds if tree.outputs > 1 else np.isfinite(value))
            if not (is_leaf or (jump and index + jump + 1 < len(tree.nodes) and 2 <= slot < 8)):
                return False
    return True


@pytest.mark.parametrize("classes", [2, 4])
def test_one_changed_field_is_judged_as_by_a_loop(classes, monkeypatch):
    monkeypatch.setattr("melonwood.ensemble.trees.packed._CHECKED_AT_ONCE", 20)
    rng = np.random.default_rng(0)
    forest = mw.RandomForestClassifier(4, min_samples_leaf=4, random_state=0, n_jobs=1)
    sound = forest.fit(rng.normal(size=(40, 3)), np.arange(40) % classes).trees_
    indices = [2**32 - 1, *range(10)]
    choices = {"value": [np.nan, np.inf, *range(-20, 6, 3), 3], "slot": indices, "jump": indices}
    verdicts = set()
    for field in rng.choice([*choices, *["last"] * (classes > 2)], 300):
        trees = replace(sound, nodes=sound.nodes.copy(), entries=sound.entries.copy())
        cells = (trees.entries if field == "last" else trees.nodes)[field]
        cells[rng.integers(len(cells))] = rng.choice(choices.get(field, [0]))
        verdicts.add(expected := is_sound(trees))
        if expected:
            trees.check(NO_LEVELS)
        else:
            with pytest.raises(mw.InputError, match="inconsistent"):
                trees.check(NO_LEVELS)
    assert verdicts == {True, False}
