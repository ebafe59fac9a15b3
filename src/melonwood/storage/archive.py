"""The container: a zip of a JSON manifest and of arrays in compressed blocks."""

import json
import math
import zipfile
import zlib
from typing import IO, Any

import numpy as np
import pyarrow as pa
from numpy.lib.format import descr_to_dtype, dtype_to_descr
from numpy.typing import NDArray

from melonwood import __version__, limits
from melonwood._errors import InputError
from melonwood._threads import thread_count, thread_map
from melonwood.storage.migration import from_format_1, rename_nodes

FORMAT = 2
MANIFEST = "melonwood.json"
# Blocks are packed apart from each other, so that threads can share one large array.
BLOCK_BYTES = 1 << 22
_WIDEST_SHUFFLE = 32


class Refusal(InputError):
    """The file may well be whole, but this release cannot open it."""


def write(file: IO[bytes], model: Any, arrays: list[NDArray[Any]], checked: bool = False) -> None:
    """Write a model's description and its arrays. The same model gives the same bytes.

    A model that passed the loader's checks is sealed as `checked`.
    """
    layouts = [{"dtype": dtype_to_descr(array.dtype), "shape": array.shape} for array in arrays]
    content = {"format": FORMAT, "written_by": __version__, "model": model, "arrays": layouts}
    content["shuffled"] = True
    manifest = json.dumps(content, allow_nan=False, separators=(",", ":")).encode()
    _require_small(len(manifest), sum(array.nbytes for array in arrays))
    blocks = _blocks([np.ascontiguousarray(array) for array in arrays])
    packed = thread_map(_pack, blocks.values(), thread_count(None))
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr(zipfile.ZipInfo(MANIFEST), manifest, zipfile.ZIP_DEFLATED, 1)
        for name, block in zip(blocks, packed, strict=True):
            archive.writestr(zipfile.ZipInfo(name), memoryview(block).cast("B"))
        archive.comment = _seal(archive) if checked else b""


def is_sealed(file: IO[bytes]) -> bool:
    """Whether a file that `read` accepted holds a checked model, unchanged.

    An edit can keep the zip's own checksums right, but not the seal that is made of them.
    """
    archive = zipfile.ZipFile(file)
    return archive.comment == _seal(archive)


def _seal(archive: zipfile.ZipFile) -> bytes:
    return b"%08x" % zlib.crc32(b"".join(b"%08x" % entry.CRC for entry in archive.infolist()))


def read(file: IO[bytes]) -> tuple[Any, list[NDArray[Any]]]:
    """A model's description and its arrays. The zip's checksums cover both."""
    archive = _open(file)
    manifest_bytes = archive.getinfo(MANIFEST).file_size
    _require_small(manifest_bytes, 0)
    manifest = json.loads(_member(archive, MANIFEST, manifest_bytes))
    if manifest["format"] > FORMAT:
        raise Refusal(
            f"It was written by a newer melonwood ({manifest.get('written_by')}) in format "
            f"{manifest['format']}, and this one ({__version__}) reads up to format {FORMAT}. "
            "Upgrade melonwood."
        )
    layouts = [_layout(**layout) for layout in manifest["arrays"]]
    _require_small(manifest_bytes, sum(math.prod(shape) * kind.itemsize for shape, kind in layouts))
    arrays = [np.empty(*layout) for layout in layouts]
    blocks = _blocks(arrays, manifest.get("shuffled", False))
    # A block that does not compress grows a little.
    packed = [(_member(archive, name, 2 * BLOCK_BYTES), block) for name, block in blocks.items()]
    thread_map(lambda pair: _unpack(*pair), packed, thread_count(None))
    if any(array.dtype == bool and (array.view(np.uint8) > 1).any() for array in arrays):
        raise InputError("an array of booleans holds other values")
    model = from_format_1(manifest["model"]) if manifest["format"] == 1 else manifest["model"]
    rename_nodes(model)
    return model, arrays


def _open(file: IO[bytes]) -> zipfile.ZipFile:
    # The first member's name is at a fixed place, which tells a damaged model from another file.
    start = file.read(30 + len(MANIFEST))
    try:
        archive = zipfile.ZipFile(file)
        archive.getinfo(MANIFEST)
    except (zipfile.BadZipFile, KeyError):
        if start.endswith(MANIFEST.encode()):
            raise InputError("its end is missing or has changed") from None
        raise Refusal(
            "It is not a melonwood model file, or is damaged beyond recognition. "
            "Model files come from `melonwood fit` and `melonwood.save`."
        ) from None
    return archive


def _member(archive: zipfile.ZipFile, name: str, most: int) -> bytes:
    entry = archive.getinfo(name)
    methods = [zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED]
    if entry.file_size > most or entry.compress_type not in methods:
        raise InputError(f"{name} is not packed as it should be")
    with archive.open(entry) as member:
        return member.read(entry.file_size + 1)  # Reading to the end verifies the checksum.


def _layout(dtype: Any, shape: list[int]) -> tuple[list[int], np.dtype[Any]]:
    kind = descr_to_dtype(dtype)
    plain = kind.kind in "biufmM" or (kind.names and not kind.hasobject)
    if not (plain and kind.itemsize and kind.isnative):
        raise InputError(f"an array cannot be of type {kind}")
    if not all(type(size) is int and size >= 0 for size in shape):
        raise InputError(f"an array cannot be of shape {shape}")
    return shape, kind


def _require_small(manifest: int, arrays: int) -> None:
    """Refuse a model whose parts take too many bytes."""
    remedy = "Fit fewer or smaller trees, or raise the limit in melonwood.limits."
    whole = manifest + arrays
    try:
        limits.require_within(manifest, limits.MAX_MANIFEST_BYTES, "bytes of description", remedy)
        limits.require_within(whole, limits.MAX_MODEL_BYTES, "bytes of unpacked model", remedy)
    except InputError as error:
        raise Refusal(error) from None


def _blocks(arrays: list[NDArray[Any]], shuffled: bool = True) -> dict[str, NDArray[np.uint8]]:
    """Views of the arrays' memory in the order in which it is stored, by their names in the zip.

    Shuffled, a block has the first byte of every item, then the second, and so on. Bytes in the
    same place are alike, so they pack smaller and sooner.
    """
    blocks = {}
    for number, array in enumerate(arrays):
        memory = array.reshape(-1).view(np.uint8)
        width = math.gcd(array.itemsize, _WIDEST_SHUFFLE) if shuffled else 1
        for block, start in enumerate(range(0, len(memory), BLOCK_BYTES)):
            items = memory[start : start + BLOCK_BYTES].reshape(-1, width)
            blocks[f"arrays/{number}.{block}.zst"] = items.T
    return blocks


def _pack(block: NDArray[np.uint8]) -> Any:
    return pa.Codec("zstd", compression_level=1).compress(block.ravel())


def _unpack(packed: bytes, block: NDArray[np.uint8]) -> None:
    stored = np.frombuffer(pa.Codec("zstd").decompress(packed, block.size), np.uint8)
    for place, values in zip(block, stored.reshape(block.shape), strict=True):
        place[:] = values  # One at a time, which is quicker than a transposed copy.
