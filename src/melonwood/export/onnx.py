"""A model as an ONNX file."""

import json
import math
import os
from functools import cache
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from melonwood import __version__
from melonwood._errors import InputError
from melonwood.data.atomic import atomic_write, check_output
from melonwood.data.calendar import Part
from melonwood.data.columns import Coded, Column
from melonwood.data.names import spelling
from melonwood.data.paths import expanded
from melonwood.export.calendar import Calendar
from melonwood.export.checking import require_agreement, trial_rows
from melonwood.export.program import Program
from melonwood.tree.export.formula import Formula

if TYPE_CHECKING:
    from melonwood.export.onnx_graph import Graph

_OPERATORS = {
    "+": "Add",
    "-": "Sub",
    "*": "Mul",
    "/": "Div",
    ">=": "GreaterOrEqual",
    "and": "And",
    "exp": "Exp",
    "log": "Log",
    "floor": "Floor",
    "max": "Max",
}
# A tensor of text has no null. ONNX Runtime turns Python's missing values into the last three.
_MISSING_TEXTS = ("", "nan", "None", "<NA>")
_RESERVED = ("", "prediction", "probabilities")


def to_onnx(model: Any, path: str | os.PathLike[str]) -> None:
    """Write a model as an ONNX file, which computes in doubles.

    The graph has an input of shape (n_rows,) for each column, under its name. Text is a string,
    empty if it is missing. All else is a double, NaN if it is missing: a boolean is 0 or 1, and a
    date the seconds since 1970 in UTC. The outputs are `prediction` and, for a classifier,
    `probabilities`, of shape (n_rows, n_classes). The encoding, any calibration and the cost rule
    are inside. If ONNX Runtime is installed, the graph is first run on made-up rows, and refused
    unless it agrees with the model.

    Parameters
    ----------
    model : fitted estimator
        A tree, a forest, bagged trees, boosting or a linear model, or a wrapper of one.
    path : str or Path
        The file to write.

    Examples
    --------
    >>> import tempfile
    >>> import numpy as np
    >>> import onnxruntime
    >>> import melonwood as mw
    >>> model = mw.DecisionTreeClassifier().fit([[1], [2], [3]], ["no", "no", "yes"])
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     mw.to_onnx(model, f"{folder}/tree.onnx")
    ...     session = onnxruntime.InferenceSession(f"{folder}/tree.onnx")
    >>> session.run(["prediction"], {"x0": np.array([3.0])})[0].tolist()
    ['yes']
    """
    if find_spec("onnx") is None:
        raise InputError("Exporting to ONNX needs an extra: pip install 'melonwood[onnx]'.")
    check_output(expanded(path))
    program = Program.of(model)
    if clashes := [column.name for column in program.inputs.values() if column.name in _RESERVED]:
        raise InputError(f"An ONNX input cannot be named {clashes[0]!r}. Rename it, and refit.")
    content = _write(program)
    if find_spec("onnxruntime") is not None:
        _check(model, program, content)
    with atomic_write(path) as file:
        file.write(content)


def _write(program: Program) -> bytes:
    from onnx import helper  # An extra, and slow to import.

    from melonwood.export.onnx_graph import ML, Graph, sum_of_trees

    schema, names = program.schema, [column.name for column in program.inputs.values()]
    graph = Graph(names)
    rows, stack = graph.add("Shape", names[0]), cache(graph.stack)

    @cache
    def totals(*features: str) -> Any:
        named = dict(zip(program.features, features, strict=True))
        return sum_of_trees(graph, program.trees, named, schema.level_counts)

    @cache
    def calendar(date: int) -> Calendar:
        return Calendar(Formula("column", data=date), Part.of(schema.columns[date], "hour"))

    @cache
    def value(formula: Any) -> Any:
        if not isinstance(formula, Formula):
            return float(formula)
        args = list(map(value, formula.args))
        match formula.op:
            case "column" if isinstance(part := schema.features[formula.data], Part):
                return value(calendar(int(schema.sources[formula.data])).code(part))
            case "column":
                return _encoded(graph, schema.features[formula.data])
            case "class":
                return float(formula.data)
            case "trees":
                return whole(graph.add("Gather", totals(*args), formula.data, axis=1))
            case "lookup":
                return graph.take(formula.data, args[0])
            case "dot":
                return graph.add("MatMul", stack(tuple(args)), formula.data) if args else whole(0.0)
            case "case":
                for condition, then in zip(args[-3::-2], args[-2::-2], strict=True):
                    args[-1] = graph.add("Where", condition, then, args[-1])
                return args[-1]
        return graph.add(_OPERATORS[formula.op], *args)

    def whole(column: Any) -> str:
        """A constant too, once for each row."""
        return graph.add("Expand", column, rows)

    def declared(name: str, dtype: Any, *shape: int) -> Any:
        kind = helper.np_dtype_to_tensor_dtype(np.dtype(dtype))
        return helper.make_tensor_value_info(name, kind, ["rows", *shape])

    prediction, outputs = whole(value(program.prediction)), [declared("prediction", float)]
    if program.decision:
        classes = _classes(program)
        prediction = graph.take(classes, prediction)
        chances = graph.stack(list(map(value, program.probabilities)))
        graph.add("Identity", chances, output="probabilities")
        outputs = [
            declared("prediction", classes.dtype),
            declared("probabilities", float, len(classes)),
        ]
    graph.add("Identity", prediction, output="prediction")
    inputs = [declared(c.name, object if _is_text(c) else float) for c in program.inputs.values()]
    written = helper.make_model(
        helper.make_graph(graph.nodes, "melonwood", inputs, outputs, graph.constants),
        opset_imports=[helper.make_opsetid("", 21), helper.make_opsetid(ML, 5)],
        ir_version=10,
        producer_name="melonwood",
        producer_version=__version__,
    )
    if program.decision:
        helper.set_model_props(written, {"classes": json.dumps(_classes(program).tolist())})
    return written.SerializeToString()


def _classes(program: Program) -> Any:
    assert program.decision is not None
    classes = np.array(program.decision.labels)
    if classes.dtype.kind in "bif":
        return classes
    return np.array(list(map(spelling, program.decision.labels)), object)


def _is_text(column: Column) -> bool:
    """Whether its input is text. Levels that are numbers go in as such, if doubles hold them."""
    exact = (not isinstance(level, str) and float(level) == level for level in column.levels)
    return column.kind == "text" or not all(exact)


def _encoded(graph: "Graph", column: Column) -> str:
    from melonwood.export.onnx_graph import ML

    if column.kind == "text":
        return graph.add("Expand", math.nan, graph.add("Shape", column.name))
    if not column.levels:
        return column.name
    keys: dict[str, Any]
    if _is_text(column):
        codes = dict.fromkeys(_MISSING_TEXTS, -1) | _spellings(column)
        keys = {"keys_strings": list(codes), "values_int64s": list(codes.values())}
    else:
        levels = np.array([math.nan, *column.levels], float)
        keys = {"keys_tensor": levels, "values_tensor": np.arange(-1, len(column.levels))}
    unseen = np.array([-1 if column.ordered else len(column.levels)])
    code = graph.add("LabelEncoder", column.name, domain=ML, default_tensor=unseen, **keys)
    return graph.add("Where", graph.add("Less", code, 0), math.nan, graph.double(code))


def _spellings(column: Column) -> dict[str, int]:
    """Each level's usual spellings. ONNX cannot trim, and folds case only by the host's locale."""
    exact = {spelling(level): code for code, level in enumerate(column.levels)}
    others = {
        padded: code
        for text, code in exact.items()
        for cased in (text, text.lower(), text.upper(), text.title(), text.capitalize())
        for padded in (cased, f" {cased}", f"{cased} ")
    }
    return {text: code for text, code in others.items() if column.encode_cell(text) == code} | exact


def _check(model: Any, program: Program, content: bytes) -> None:
    import onnxruntime

    rows = trial_rows(program)
    feed = {column.name: _fed(column, rows[column.name]) for column in program.inputs.values()}
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(content, options, ["CPUExecutionProvider"])
    predictions, *probabilities = session.run(None, feed)
    if program.decision:
        predictions = (predictions[:, None] == _classes(program)).argmax(axis=1)
    found = predictions, next(iter(probabilities), None)
    require_agreement(model, program, rows, found, "ONNX Runtime")


def _fed(column: Column, cells: pd.Series) -> Any:
    if _is_text(column):
        missing = next((text for text in _MISSING_TEXTS if text not in column.levels), "")
        return np.array([missing if cell is None else spelling(cell) for cell in cells], object)
    return cells.to_numpy(float) if column.levels else column.encode(Coded.of(cells))
