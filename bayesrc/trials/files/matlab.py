"""The variables in a .mat file of any version, once their unpacked size is known to be safe."""

import io
import struct
import tempfile
import warnings
import zlib
from collections.abc import Iterator
from itertools import accumulate
from pathlib import Path
from typing import Any

from bayesrc.trials import limits

_HEADER_BYTES, _COMPRESSED, _STEP = 128, 15, 1 << 14


def variables(raw: bytes, file: str) -> dict[str, Any]:
    """By name, as nested dicts, lists and arrays."""
    from pymatreader import read_mat
    from scipy.io.matlab import matfile_version

    # Version 4 has no compression.
    if major := matfile_version(io.BytesIO(raw))[0]:
        for total in accumulate(_zlib_sizes(raw) if major == 1 else _hdf5_sizes(raw)):
            limits.require_size(f"{file}, unpacked,", total)
    with tempfile.TemporaryDirectory() as folder:
        copy = Path(folder, "copy.mat")
        copy.write_bytes(raw)
        # It warns of each object that only MATLAB can open; those hold no table that we can find.
        with warnings.catch_warnings(action="ignore"):
            found = read_mat(copy)
    return {name: value for name, value in found.items() if not name.startswith("__")}


def _zlib_sizes(raw: bytes) -> Iterator[int]:
    """Up to version 7, each variable is a tag with its kind and size, and then its bytes."""
    tag, at = struct.Struct("<II" if raw[126:128] == b"IM" else ">II"), _HEADER_BYTES
    while at + tag.size <= len(raw):
        kind, size = tag.unpack_from(raw, at)
        packed, stream = memoryview(raw)[at + tag.size :][:size], zlib.decompressobj()
        at += tag.size + size
        for start in range(0, len(packed), _STEP):
            step = packed[start : start + _STEP]
            yield len(stream.decompress(step) if kind == _COMPRESSED else step)


def _hdf5_sizes(raw: bytes) -> list[int]:
    import h5py

    sizes: list[int] = []
    with h5py.File(io.BytesIO(raw)) as stored:
        stored.visititems(lambda _, item: sizes.append(getattr(item, "nbytes", 0)))
    return sizes
