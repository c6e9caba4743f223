"""Units of information."""

import math
from typing import Literal

from bayesrc.errors import InputError

type Units = Literal["nats", "bits"]


def nats_in(units: Units) -> float:
    """The size of one unit."""
    if units not in ("nats", "bits"):
        raise InputError(f"The units must be 'nats' or 'bits', not {units!r}.")
    return math.log(2) if units == "bits" else 1.0
