"""Model files: one versioned file of data only. Opening one runs none of its content."""

import os
from typing import Any

from numpy.typing import NDArray

from melonwood._errors import InputError, InputTypeError
from melonwood.data.atomic import atomic_write
from melonwood.data.paths import expanded
from melonwood.storage import archive, values

__all__ = ["load", "save"]


def save(model: Any, path: str | os.PathLike[str]) -> None:
    """Write a fitted model to a file, with its parameters, its columns and its results.

    If saving fails or is interrupted, any file that was at `path` stays as it was.

    Parameters
    ----------
    model : estimator
        A fitted melonwood estimator. Any estimator that it wraps must be melonwood's too.
    path : str or path
        Where to write it. The usual ending is `.melon`.

    Raises
    ------
    TypeError
        If the model holds something other than data, such as another library's estimator.
    ValueError
        If it is not fitted, or is larger than `limits.MAX_MODEL_BYTES`.

    Examples
    --------
    >>> import os, tempfile
    >>> import melonwood as mw
    >>> tree = mw.ID3Classifier().fit(*mw.datasets.load_watermelon(return_X_y=True))
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     mw.save(tree, f"{folder}/tree.melon")
    ...     os.listdir(folder)
    ['tree.melon']
    """
    if isinstance(model, str | os.PathLike):
        raise InputTypeError("The model comes first and the path second: save(model, path).")
    arrays: list[NDArray[Any]] = []
    description = values.describe_model(model, arrays)
    with atomic_write(path) as file:
        archive.write(file, description, arrays, checked=True)


def load(path: str | os.PathLike[str]) -> Any:
    """Read a model that `save` wrote, and check it before it can be used.

    Parameters
    ----------
    path : str or path
        The model file.

    Returns
    -------
    estimator
        A fitted model that predicts exactly as the saved one did.

    Raises
    ------
    ValueError
        If the file is damaged, is not a model file, needs a newer melonwood, or unpacks to more
        than `limits.MAX_MODEL_BYTES`.

    Examples
    --------
    >>> import tempfile
    >>> import melonwood as mw
    >>> X, y = mw.datasets.load_watermelon(return_X_y=True)
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     mw.save(mw.ID3Classifier().fit(X, y), f"{folder}/tree.melon")
    ...     tree = mw.load(f"{folder}/tree.melon")
    >>> tree.score(X, y)
    1.0
    """
    with expanded(path).open("rb") as file:
        content = None
        try:
            content = archive.read(file)
            return values.build_model(*content)
        except archive.Refusal as refusal:
            raise InputError(f"Cannot open {path}. {refusal}") from None
        except (MemoryError, ImportError):
            raise
        except Exception as error:  # Wrong content can trip a library or a check in any way.
            if content and not isinstance(error, InputError) and archive.is_sealed(file):
                raise  # The file is sound, so the fault is ours.
            raise InputError(
                f"The model file {path} is damaged: {str(error).rstrip('.') or repr(error)}. "
                "Copy it again from its source, or fit and save the model again."
            ) from error
