"""Numbers as people write them: 1,234.5 or 1.234,5 or (1 234) or $12 or 15%."""

import re
import unicodedata
from typing import Any, Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from melonwood.data.text.words import CURRENCY, NOUGHT

_PARTS = (
    rf"^(?P<open>[-+(]?) *(?P<currency>{CURRENCY})? *(?P<minus>[-(]?)"
    r"(?P<digits>inf(?:inity)?|[.,]?\d(?:[\d.,' ]*[\d.])?(?:e[-+]?\d+)?)"
    r"(?P<close>[-)]?) *(?P<unit>[^-+\d\s().,:/][^\d\s()]{0,11}?[23]?)?(?P<end>\)?)$"
)
# The last form of each is the Indian one: 12,34,567.
_WHOLE = r"(\d+|[1-9]\d{{0,2}}([{0}' ]\d{{3}})+|[1-9]\d?({0}\d\d)+{0}\d{{3}})"
_DIGITS = {
    mark: rf"^(inf(inity)?|({_WHOLE.format(group)}([{mark}]\d*)?|[{mark}]\d+)(e[-+]?\d+)?)$"
    for mark, group in ((".", ","), (",", r"\."))
}
_EITHER_WAY = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")
_SAMPLE = 200
_MOST_DIGITS_TO_COUNT = 10


def read_plain(cells: pa.ChunkedArray) -> tuple[pa.ChunkedArray, str] | None:
    """Numbers as programs write them, and the decimal mark that they show, if any; or else None.

    This is the quick way for a column that leaves nothing to decide.
    """
    head = cells[:_SAMPLE]
    sample = list(filter(None, head.to_pylist()))
    spelt = "".join(sample)
    mark = next((mark for mark in ".," if mark in spelt), "")
    if mark and all(_EITHER_WAY.fullmatch(cell) for cell in sample if mark in cell):
        return None
    if mark == ",":
        if pc.any(pc.match_substring(cells, ".")).as_py():
            return None
        cells = pc.replace_substring(cells, ",", ".")
        head = cells[:_SAMPLE]
    kind = pa.float64() if mark else pa.int64()
    try:
        head.cast(kind)  # Arrow is slow to fail on a whole column.
        numbers = cells.cast(kind)
    except pa.ArrowInvalid:
        return None
    if mark or _fill_their_cells(numbers, cells):
        return numbers, mark
    coded = pc.and_(pc.starts_with(cells, "0"), pc.greater(pc.binary_length(cells), 1))
    return None if pc.any(coded).as_py() else (numbers, "")


def _fill_their_cells(numbers: pa.ChunkedArray, cells: pa.ChunkedArray) -> bool:
    """Whether counting digits shows that no cell has a leading zero, without a look at each."""
    values = (numbers.drop_null() if numbers.null_count else numbers).to_numpy()
    longest = len(str(values.max(initial=0)))
    if longest > _MOST_DIGITS_TO_COUNT:
        return False
    digits = len(values) + sum(np.count_nonzero(values >= 10**n) for n in range(1, longest))
    return bool(digits == pc.sum(pc.binary_length(cells)).as_py())


def are_codes(texts: pa.Array) -> bool:
    """Whether digits name things: they keep leading zeros, or are too many for any number."""
    coded = matches(texts, r"^(0\d+|\d{20,})$").any()
    return bool(coded and not matches(texts, r"^[-+]?\d*[.,]\d+$").any())


def read_numbers(texts: pa.Array) -> tuple[dict[str, NDArray[np.float64]], pa.Array]:
    """Each lower-case text's value for each decimal mark (NaN if it has none), and its unit."""
    texts = pc.replace_substring_regex(pc.replace_substring(texts, "’", "'"), "[−–]", "-")
    parts = pc.extract_regex(pc.replace_substring_regex(texts, NOUGHT, r"\1\2 0"), _PARTS)

    def joined(*names: str) -> pa.Array:
        fields = [pc.struct_field(parts, name).fill_null("") for name in names]
        return pc.binary_join_element_wise(*fields, pa.scalar("", texts.type))

    signs = joined("open", "minus", "close", "end")
    digits, units = joined("digits"), joined("currency", "unit")
    sign = np.select([is_among(signs, ["", "+"]), is_among(signs, ["-", "()"])], [1, -1], np.nan)
    # As an exponent, so that 7.3% is exactly the 0.073 that a workbook would hold.
    percent = pa.array(np.where(is_among(units, ["%"]), "e-2", ""), texts.type)
    values = {}
    for mark, pattern in _DIGITS.items():
        plain = pc.replace_substring_regex(digits, rf"[^\w{mark}+-]", "")
        plain = pc.replace_substring(plain, ",", ".")
        plain = pc.binary_join_element_wise(plain, percent, pa.scalar("", texts.type))
        valid = matches(digits, pattern) & ~matches(plain, "[ef].*e")
        numbers = pc.if_else(valid, plain, None).cast(pa.float64())
        values[mark] = sign * numbers.to_numpy(zero_copy_only=False)
    return values, units


def is_currency(unit: str) -> bool:
    return bool(re.fullmatch(f"{CURRENCY}|元|円", unit))


def nulled(texts: pa.ChunkedArray, where: pa.ChunkedArray) -> pa.ChunkedArray:
    """`texts` with some made null. A struct lends its nulls to its field, and copies no text."""
    pieces = pa.table([texts, where.fill_null(True)], ["texts", "where"]).to_batches()
    masked = (pa.StructArray.from_arrays([p[0]], ["texts"], mask=p[1]).flatten()[0] for p in pieces)
    return pa.chunked_array(masked, texts.type)


def normalized(texts: pa.Array, form: Literal["NFC", "NFKC"]) -> pa.Array:
    """`texts`, which have no nulls, in a normal form. Up to version 25, Arrow only decomposes."""
    if pc.all(pc.string_is_ascii(texts), min_count=0).as_py():
        return texts
    return pa.array([unicodedata.normalize(form, text) for text in texts.to_pylist()], texts.type)


def is_among(texts: pa.Array, words: Any) -> NDArray[np.bool_]:
    return pc.is_in(texts, pa.array(words, texts.type)).to_numpy(zero_copy_only=False)


def matches(texts: pa.Array, pattern: str) -> NDArray[np.bool_]:
    return pc.match_substring_regex(texts, pattern).to_numpy(zero_copy_only=False)
