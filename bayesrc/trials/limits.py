"""How much is read. Each limit is far above any real study, and turns a mistake into a message."""

from bayesrc.errors import InputError

MOST_BYTES = 4 * 10**9
MOST_CELLS = 2 * 10**9
MOST_FILES = 200_000
MOST_LABELS = 2_000_000
MOST_STATES = 100_000
MOST_STATES_IN_BLOCK = 1_000
MOST_ACTIONS = 1_000
MOST_UNDECLARED_ACTIONS = 200


def require_size(name: str, size: int) -> None:
    """Refuse more bytes, as stored or unpacked, than are ever read at once."""
    if size > MOST_BYTES:
        raise InputError(
            f"{name} holds more than {MOST_BYTES / 1e9:g} GB, which is the limit. Save only the "
            "columns that you need, or pass a DataFrame."
        )
