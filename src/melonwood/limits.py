"""The largest inputs that melonwood accepts. Anything larger is refused before work starts."""

from melonwood._errors import InputError

MAX_ROWS = 500_000_000
MAX_COLUMNS = 100_000
MAX_SPARSE_COLUMNS = 2**24
MAX_STORED_CELLS = 2**31 - 2**10  # In a sparse matrix.
MAX_DENSE_CELLS = 2**29  # Of a dense result for sparse rows.
MAX_CLASSES = 2_000
MAX_TUNED_CLASSES = 200  # Of a booster that chooses its number of rounds.
MAX_TREES = 100_000
MAX_LEVELS = 10_000_000
MAX_PROXIMITY_ROWS = 20_000  # Their matrix takes 3.2 GB.
MAX_SPLITS = 10_000
MAX_GAP_COPIES = 2_000_000  # Missing values times branches, at one split of ID3 or C4.5.
MAX_HYPOTHESES = 2**20  # Or target functions, in an enumeration by mw.concepts.
MAX_UNIONS = 20_000_000  # Tried in one round of count_disjunctions.
MAX_ENUMERATED_FITS = 2**12
MAX_RANKED_MODELS = 200
MAX_MODEL_BYTES = 16 * 2**30  # A model file, unpacked.
MAX_MANIFEST_BYTES = 2**29  # Its description: parameters, column names and categories.
MAX_LINE_CHARACTERS = 50_000_000
MAX_WORKBOOK_BYTES = 2_000_000_000
MAX_SQL_SPLITS = 100_000  # In one query. A split counts once for each class that it bears on.
MAX_SQL_CHARACTERS = 50_000_000
MAX_SQL_COLUMNS = 1_600  # In one step of a query; PostgreSQL allows few more.
MAX_ONNX_BYTES = 2_000_000_000  # Protocol Buffers end at 2 GiB.


def require_within(count: int, limit: int, what: str, remedy: str) -> None:
    """Refuse `count` of `what` (a plural, such as "rows") if it is past `limit`."""
    if count > limit:
        raise InputError(f"{count:,} {what} are more than the limit of {limit:,}. {remedy}")
