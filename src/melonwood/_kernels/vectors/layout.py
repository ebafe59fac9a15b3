"""The arrays that the binary grower reads and writes when each row's target is a vector.

A number is one output of the vector, and a class is one that is 0 or 1: the Gini index is the
squared error of those. `Ranked.target` numbers the distinct vectors, so rows of one number are
alike, as ever.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

GROUP = 4  # Of columns that one pass over the rows adds up


class Vectors(NamedTuple):
    """The targets, and one thread's scratch space for them."""

    distinct: NDArray[np.float64]  # By a row's number, and output
    factors: NDArray[np.float64]  # By output: what it is multiplied by
    # Whether purity is total · log(mean), as for entropy and Poisson deviance, or total · mean.
    is_logarithmic: bool
    is_positive: bool  # Whether each side of a cut needs some of every output, as Poisson's does
    own_terms: NDArray[np.float64]  # If logarithmic: each distinct vector's sum of x · log x
    # The rest describe the current node. Only outputs that vary in it get a run, and runs of zeros
    # fill the last group.
    outputs: NDArray[np.int64]  # By run
    scales: NDArray[np.float64]  # By run: the output's factor, or 0
    centre: NDArray[np.float64]  # By run
    totals: NDArray[np.float64]  # By run
    rows: NDArray[np.floating]  # Row after row: the weight, then weight times each centred run
