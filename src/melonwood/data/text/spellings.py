"""Making one value of the ways in which people spell it: rent, Rent and RENT."""

from collections import Counter, defaultdict
from collections.abc import Mapping

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from melonwood._wording import listed, quoted


def respelt(
    texts: pa.Array, keys: pa.Array, counts: NDArray[np.int64], blank: NDArray[np.bool_]
) -> tuple[pa.Array, str]:
    """Each text in its commonest spelling, unless letter case seems meant; and a remark on that.

    `keys` are the texts in lower case, and `counts` say how many cells hold each.
    """
    if pc.any(pc.match_substring_regex(keys, r"\s\s|[\t\n]")).as_py():
        keys = pc.replace_substring_regex(keys, r"\s+", " ")
    if pc.any(pc.ends_with(keys, ".")).as_py():
        keys = pc.replace_substring_regex(keys, r"(\pL)\.$", r"\1")
    if keys.equals(texts) or pc.ascii_upper(keys).equals(texts):
        return texts, ""  # All in one case already, as identifiers tend to be.
    groups = keys.dictionary_encode().indices.to_numpy()
    shared = np.flatnonzero((np.bincount(groups)[groups] > 1) & ~blank)
    spellings: defaultdict[int, Counter[str]] = defaultdict(Counter)
    for position, text in zip(shared, texts.take(shared).to_pylist(), strict=True):
        spellings[groups[position]][text] += counts[position]
    varied = [found for found in spellings.values() if len(found) > 1]
    if not varied:
        return texts, ""
    example = listed(map(quoted, varied[0]))
    if all(map(_case_is_meant, varied)):
        return texts, f"{example} are kept apart, as their letter case seems meant."
    merged = texts.to_numpy(zero_copy_only=False)
    for position in shared:
        found = spellings[groups[position]]
        merged[position] = max(sorted(found, reverse=True), key=found.__getitem__)
    remark = f"spellings such as {example} are read as one (--kind COL=text parts them)."
    return pa.array(merged, texts.type), remark


def _case_is_meant(spellings: Mapping[str, int]) -> bool:
    """Short codes that are common in several cases, such as the letters a and A."""
    most, second, *_ = sorted(spellings.values(), reverse=True)
    short = all(len(text) <= 2 and text.isascii() and text.lower() != "no" for text in spellings)
    return short and second > max(1, most / 4)
