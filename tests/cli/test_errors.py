"""Wrong input is the user's to mend, and anything else is ours."""

import pytest

import melonwood as mw
from melonwood.ensemble.forest.base import Forest


@pytest.mark.parametrize("kind", [ValueError, TypeError, KeyError])
@pytest.mark.parametrize("method", ["check_state", "_predict_average"])
def test_a_bug_is_told_apart(run, credit, monkeypatch, kind, method):
    def fail(*args):
        raise kind("a slip")

    mw.save(mw.RandomForestClassifier(1, max_depth=1).fit(*credit), "m.melon")
    monkeypatch.setattr(Forest, method, fail)
    ended = run("predict", "m.melon", "credit.csv")
    assert (ended.code, ended.out) == (70, "")
    assert all(word in ended.err for word in ("a slip", "bug", "report", "MELONWOOD_TRACEBACK=1"))
    assert "damaged" not in ended.err
    monkeypatch.setenv("MELONWOOD_TRACEBACK", "1")
    with pytest.raises(kind, match="a slip"):
        run("predict", "m.melon", "credit.csv")


@pytest.mark.parametrize(
    "model", ["forest:n_estimators=abc", "forest:max_depth=0", "forest:min_samples_leaf=[1]"]
)
def test_a_wrong_setting_is_wrong_input(run, model):
    ended = run("fit", "credit.csv", "--target", "Status", "--model", model, "-o", "m.melon")
    assert ended.code == 2
    assert f"Error: {model.partition(':')[2].partition('=')[0]}" in ended.err


def test_a_name_may_start_with_a_tilde(run, credit):
    mw.save(mw.RandomForestClassifier(1, max_depth=1).fit(*credit), "~old.melon")
    assert run("predict", "~old.melon", "credit.csv", "-o", "~out.csv").code == 0
