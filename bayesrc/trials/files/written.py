"""The files that a command of this package wrote, which its results list."""

from contextlib import suppress
from io import BytesIO
from pathlib import Path

RESULTS = "results.nc"


def listed_in(results: Path | BytesIO) -> list[str]:
    """Their paths from the folder of this `results.nc`; none if it is damaged or not ours."""
    import h5py

    with suppress(OSError), h5py.File(results) as stored:
        listed = stored.attrs.get("files", "")
        return (listed.decode() if isinstance(listed, bytes) else str(listed)).split()
    return []
