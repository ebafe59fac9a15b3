"""The single tree's branch of `melonwood explain`."""

import dataclasses
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from melonwood._errors import InputError
from melonwood._result import plain
from melonwood.cli import console
from melonwood.cli.explain import Rows, TreeOptions
from melonwood.data.atomic import atomic_write
from melonwood.data.names import Index
from melonwood.data.targets import encode_numbers, encode_weights
from melonwood.imbalance.rebalanced import Rebalanced
from melonwood.tree.base import SingleTree
from melonwood.tree.export.conditions import cut_text
from melonwood.tree.export.rulebook import write_rules
from melonwood.tree.export.sql import write_sql
from melonwood.tree.export.svg import draw
from melonwood.tree.export.text import write_text
from melonwood.tree.export.view import View
from melonwood.tree.tasks import BY_COST

_FORM_OF_SUFFIX = {".svg": "svg", ".sql": "sql", ".txt": "text", "": "text"}


def explain_tree(
    name: str,
    layers: list[Any],
    rows: Rows | None,
    options: TreeOptions,
    as_json: bool,
    report: Path | None,
) -> None:
    tree, view = layers[-1], _as_the_model_decides(layers)
    if (options.form or options.output or options.dialect) and (as_json or rows):
        raise InputError("--format and -o export the tree itself. Leave out FILE and --json.")
    if options.max_depth is not None and (as_json or rows):
        raise InputError("--max-depth is for text and pictures. Leave out FILE and --json.")
    if options.node is not None:
        _show_working(layers, rows, options.node, as_json)
    elif rows or as_json:
        rules = write_rules(view)
        table = rules.table.join(_on_rows(tree, view, rows), on="leaf") if rows else rules.table
        table = table[[*table.columns[1:], "rule"]].dropna(axis=1, how="all")
        _show(table, {"rules": table, "notes": rules.notes}, as_json)
    else:
        _export(view, options)
    for remark in view.remarks:
        console.note(f"Note: {remark}")
    if report:
        from melonwood.report.tree import tree_page

        tree_page(name, tree, view).write(report)
        console.note(f"Wrote {report}.")


def _show_working(layers: list[Any], rows: Rows | None, node: int, as_json: bool) -> None:
    if any(isinstance(layer, Rebalanced) for layer in layers):
        raise InputError("--node needs the rows that the tree was grown on, which were resampled.")
    if rows is None or rows.y is None:
        raise InputError("--node needs the training rows: give FILE and --target.")
    tree = layers[-1]
    scores = tree.split_scores(rows.X, rows.y, node, sample_weight=rows.weights)
    table = scores.reset_index()
    for name in table.columns.intersection(["threshold", "midpoint"]):
        cuts = zip(tree.schema_.columns, table[name], strict=True)
        table[name] = ["" if np.isnan(cut) else cut_text(c, cut, exact=False) for c, cut in cuts]
    _show(table, {"node": node, "scores": scores}, as_json)


def _as_the_model_decides(layers: list[Any]) -> View:
    """The tree with its wrappers' probabilities and decisions, which are what `predict` gives."""
    view = layers[-1].view()
    for layer in reversed(layers[:-1]):
        if not isinstance(layer, Rebalanced):
            decided = layer.costs_.decide(view.tree.value, layer.classes_)
            remark = BY_COST
            view = dataclasses.replace(view, winners=np.searchsorted(layer.classes_, decided))
        else:
            shares = np.zeros((len(view.tree), len(layer.classes_)))
            shares[:, np.searchsorted(layer.classes_, view.classes)] = view.tree.value
            tree = dataclasses.replace(view.tree, value=layer.calibration_.apply(shares))
            remark = "Rows are counted after resampling; shares are corrected to the true mix."
            # The tree's own costs only pruned it. The wrapper decides.
            remarks = tuple(other for other in view.remarks if other != BY_COST)
            view = View(tree, view.schema, layer.classes_, tree.value.argmax(axis=1), remarks)
        view = dataclasses.replace(view, remarks=tuple(dict.fromkeys([*view.remarks, remark])))
    return view


def _export(view: View, options: TreeOptions) -> None:
    output = options.output
    form = options.form or _FORM_OF_SUFFIX.get(output.suffix.lower() if output else "")
    if options.dialect:
        if (options.form or output) and form not in (None, "sql"):
            raise InputError("--dialect is for SQL. Give --format sql, or leave it out.")
        form = "sql"
    if form is None:
        raise InputError(f"The name {output} does not say what to write. Give --format.")
    if options.max_depth is not None and form in ("rules", "sql"):
        raise InputError("--max-depth is for text and pictures: rules and SQL must stay whole.")
    depth = np.inf if options.max_depth is None else options.max_depth
    writers = {
        "text": lambda: write_text(view, depth, node_numbers=True),
        "rules": lambda: str(write_rules(view)),
        "sql": lambda: write_sql(view, None, options.dialect),
        "svg": lambda: draw(view, depth),
    }
    content = (writers[form]().rstrip("\n") + "\n").encode()
    if output is None:
        console.out_data(content)
    else:
        with atomic_write(output) as file:
            file.write(content)
        console.note(f"Wrote {output}.")


def _on_rows(tree: SingleTree, view: View, rows: Rows) -> pd.DataFrame:
    """For each node, the weight of the rows that reach it, and how well it predicts them."""
    leaves, weights = tree.apply(rows.X), encode_weights(rows.weights, len(rows.X))

    def totals(values: Any) -> Any:
        return view.tree.over_subtrees(np.bincount(leaves, values, len(view.tree)))

    table = pd.DataFrame({"rows": totals(weights)})
    if rows.y is None:
        return table
    if view.classes is None or view.winners is None:
        measure, scores = "mse", (view.tree.value[leaves, 0] - encode_numbers(rows.y, None)) ** 2
    else:
        truth = rows.y.astype(object).map(Index(view.classes.tolist()).find)
        if truth.isna().all():
            raise InputError(f"Column {rows.y.name!r} holds none of the tree's classes.")
        measure, scores = "correct", (truth == view.winners[leaves]).to_numpy()
    table[measure] = totals(weights * scores) / table["rows"]
    return table


def _show(table: pd.DataFrame, as_data: dict[str, Any], as_json: bool) -> None:
    if as_json:
        console.out_json(plain(as_data))
        return
    counts = table.columns.intersection(["support", "rows"])
    table = table.assign(
        **{n: table[n].map("{:,.2f}".format).str.removesuffix(".00") for n in counts}
    )
    console.out_table(table.columns.tolist(), table.to_numpy(object).tolist())
