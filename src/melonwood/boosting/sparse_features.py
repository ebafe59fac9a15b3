"""The binned form of a sparse table. Its size follows the cells that are not 0."""

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csc_array

from melonwood import limits
from melonwood._kernels.boosting.layout import GROUP, LAST_BIN, MISSING, PANEL
from melonwood._kernels.boosting.pairs import PLACES
from melonwood._kernels.boosting.sparse import FEATURE, SPARSE_PANEL, SparseTable
from melonwood._kernels.lanes import WIDTH
from melonwood._threads import thread_map
from melonwood.boosting.binning import between, find_edges
from melonwood.boosting.features import Binned, Features
from melonwood.data.schema import Matrix
from melonwood.data.sorted_columns import ZEROS, SortedColumns
from melonwood.data.sparse import SparseMatrix
from melonwood.ensemble.trees.packed import starts_of

# Every node searches every bin. Past so many, a word's rare weights do not get one each.
_MANY_BINS, _CELLS_PER_BIN = 1 << 17, 16
_STRIP_CELLS = 1 << 15
_CELLS_FOR_SHARDS = 20  # With more for each bin, threads share out the rows, and not the strips.
_MOST_DRAWN = 4096  # To draw more features for each node would take longer than to search them.
_WHOLE_SHARE = 1 / 16  # A feature with this share of its cells stored gets a byte for every row.
# A dense table of so many cells is quicker as a sparse one, if no larger share of them is stored.
_CELLS_WORTH_CONVERTING, _MOST_STORED_SHARE = range(1 << 20, limits.MAX_STORED_CELLS), 1 / 6
_ROWS_FOR_A_SHARE = 256


def is_mostly_one_hot(matrix: Matrix) -> bool:
    """Whether a dense table gives the same trees sooner here. Columns of many bins gain nothing."""
    if matrix.size not in _CELLS_WORTH_CONVERTING or matrix.shape[1] > _MOST_DRAWN:
        return False
    some = matrix[:: 1 + len(matrix) // _ROWS_FOR_A_SHARE]
    is_mostly_zero = np.count_nonzero(some) <= _MOST_STORED_SHARE * some.size
    return bool(is_mostly_zero and ((some == 0) | (some == 1)).all(axis=0).mean() > 0.5)


class SparseFeatures(Features):
    """The same features, in the same order, as those of the dense table."""

    def __init__(
        self,
        matrix: SparseMatrix,
        monotone: NDArray[np.int8],
        outputs: int,
        max_bins: int,
        threads: int,
        all_bins: bool = False,
    ) -> None:
        """Unless `all_bins` is set, a table of very many gets fewer."""
        self._start(len(matrix), np.zeros(matrix.shape[1], np.int64), outputs)
        cells = SortedColumns.of(matrix, threads)
        rises = _bin_starts(cells, max_bins, all_bins, threads)
        counts, missing = cells.totals(rises) + 1, np.isnan(cells.values)
        gaps = cells.totals(missing)
        usable = np.flatnonzero((counts > 1) | ((gaps > 0) & (gaps < len(matrix))))
        order = usable[np.argsort(-counts[usable], kind="stable")]

        above = np.flatnonzero(rises)
        edges = between(*(cells.values[at].astype(np.float64) for at in (above - 1, above)))
        edges = np.insert(edges, np.cumsum(counts - 1), np.inf)
        bins = cells.ranks(rises).astype(np.uint8) + np.uint8(1)
        bins[missing] = MISSING
        is_stored = cells.rows != ZEROS
        zero_bins = np.ones(len(counts), np.uint8)
        zero_bins[cells.zeros > 0] = bins[~is_stored]
        stored = bins[is_stored], cells.rows[is_stored], starts_of(len(matrix) - cells.zeros)
        if len(order):
            by_column = csc_array(stored, (self.padded_rows, len(counts)))[:, order]
            starts = starts_of(counts)[order]
            self._describe(cells.columns[order], counts[order], edges, monotone, starts)
            zero_bins = zero_bins[order]
        else:
            by_column = csc_array((self.padded_rows, 1), dtype=np.uint8)
            zero_bins = np.ones(1, "u1")
            self._describe([0], [1], np.array([np.inf]), monotone)
        del cells, stored
        self._table = self._laid_out(by_column, zero_bins, threads)

    def binned(self, *_: object) -> Binned:
        """Without categories, one table serves any training rows."""
        return Binned(self._table, np.zeros((self.outputs, 0), np.uint16))

    def _laid_out(self, bins: csc_array, zero_bins: NDArray[np.uint8], threads: int) -> SparseTable:
        """`bins` is rows by features."""
        count, padded, stored = len(self), self.padded_rows, np.diff(bins.indptr)
        panels = np.zeros(-(-count // PANEL), SPARSE_PANEL)
        panels["bins"] = self.sources["count"][::PANEL] + 1
        sizes = panels["bins"].astype(np.int64) * PANEL
        threads = 1 if bins.nnz > _CELLS_FOR_SHARDS * sizes.sum() else threads
        strips = int(min(len(panels), -(-sizes.sum() // (_STRIP_CELLS * threads)) * threads))
        ends = np.pad(sizes, (0, -len(sizes) % strips)).reshape(-1, strips).cumsum(axis=0)
        panels["start"] = ends.ravel()[: len(sizes)] - sizes
        first_places = (panels["start"][:, None] + PLACES).astype(np.uint16).ravel()
        zero_places = np.pad(zero_bins, (0, -count % PANEL), constant_values=1) * np.uint16(PANEL)
        panels["zeros"] = (first_places + zero_places).reshape(-1, PANEL)

        places = first_places[:count].repeat(stored) + bins.data * np.uint16(PANEL)
        lines = (np.arange(count) // PANEL % strips * padded).repeat(stored) + bins.indices
        by_row = csc_array((places, lines, bins.indptr), (strips * padded, count)).tocsr()

        features, is_whole = np.zeros(count, FEATURE), stored >= _WHOLE_SHARE * self.rows
        features["start"], features["end"] = bins.indptr[:-1], bins.indptr[1:]
        features["zero"] = zero_bins
        features["whole"] = np.where(is_whole, is_whole.cumsum() - 1, -1)
        by_feature = zero_bins[is_whole, None].repeat(padded, axis=1)
        for whole, feature in zip(by_feature, features[is_whole], strict=True):
            own = slice(feature["start"], feature["end"])
            whole[bins.indices[own]] = bins.data[own]

        firsts = np.arange(0, min(count, _MOST_DRAWN), WIDTH)
        groups = np.zeros((self.outputs, len(firsts)), GROUP)
        groups["first"], groups["width"] = firsts, np.minimum(count - firsts, WIDTH)
        return SparseTable(
            by_feature=by_feature,
            groups=groups,
            monotone=self._monotone,
            features=features,
            rows=bins.indices.astype(np.int32, copy=False),
            bins=bins.data,
            panels=panels,
            strip_sizes=ends[-1].copy(),
            row_start=by_row.indptr.astype(np.int32, copy=False),
            places=by_row.data,
        )


def _bin_starts(
    cells: SortedColumns, max_bins: int, all_bins: bool, threads: int
) -> NDArray[np.bool_]:
    """Which cells have an edge just below them."""
    rises = cells.rises()
    is_coarse = not all_bins and np.minimum(cells.totals(rises), LAST_BIN).sum() > _MANY_BINS
    if is_coarse:
        at = np.flatnonzero(rises)
        first = cells.spread(cells.starts[:-1].astype(np.int32))[at]
        run = first + (at - first) // _CELLS_PER_BIN
        rises[at[1:][run[1:] == run[:-1]]] = False
        for side in 0, 1:  # 0 keeps a bin to itself.
            beside = np.flatnonzero(cells.rows == ZEROS) + side
            beside = beside[~np.isin(beside, cells.starts)]
            rises[beside] = ~np.isnan(cells.values[beside])

    def thin(column: int) -> None:
        own = slice(*cells.starts[column : column + 2])
        values, zeros = cells.values[own], cells.zeros[column]
        others = min(zeros, len(values)) if is_coarse else zeros
        edges = find_edges(np.pad(values, (0, max(others - 1, 0))), max_bins)
        rises[own] = False
        rises[own][values.astype(np.float64).searchsorted(edges[:-1], "right")] = True

    thread_map(thin, np.flatnonzero(cells.totals(rises) >= max_bins).tolist(), threads)
    return rises
