import json

import melonwood as mw


def test_the_command_tells_what_the_function_does(run):
    X, y = mw.datasets.load_credit(return_X_y=True)
    model = mw.LinearClassifier().fit(X[::2], y[::2])
    later = X[1::2].assign(Amount=X["Amount"] + 250)
    mw.save(model, "m.melon")
    later.rename(columns={"Amount": "Loan"}).to_csv("next.csv", index=False)
    expected, arguments = mw.drift(model, later), ["m.melon", "next.csv", "--rename", "Amount=Loan"]

    found = json.loads(run("drift", *arguments, "--json").out)
    assert found == expected.to_dict()
    assert found["drifted"] == ["Amount"]
    shown = run("drift", *arguments, "--top", 2)
    assert shown.code == 0
    assert shown.out.splitlines()[1].split()[:2] == ["Amount", "yes"]
    assert expected.verdict in shown.out
    assert "Showing 2 of 13 columns" in shown.err
    assert "'Amount': median 1,000 -> 1,250." in run("predict", *arguments).err
