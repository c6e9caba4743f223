"""What a run analyses, and the results that its sections share."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import xarray as xr

import bayesrc as brc

from .stand_ins import learning_study, switching_study


@dataclass
class Run:
    """The public data at full size or, if `reduced`, small simulated studies in their place.

    Results are kept in the folder `store`, if there is one, and read from there in later runs.
    """

    reduced: bool = False
    store: Path | None = None
    _results: dict[str, xr.Dataset] = field(default_factory=dict)

    @cached_property
    def studies(self) -> dict[str, brc.Trials]:
        """The trials of Gershman's two data sets."""
        if self.reduced:
            return {"Collins": learning_study(), "Steyvers": switching_study()}
        return {
            "Collins": brc.load_dataset("collins2018"),
            "Steyvers": brc.load_dataset("steyvers2019"),
        }

    def result(self, name: str, compute: Callable[..., xr.Dataset], *args: object) -> xr.Dataset:
        """`compute(*args)`, unless a result of this name is at hand."""
        if name not in self._results:
            path = (
                self.store and self.store / ("reduced" if self.reduced else "full") / f"{name}.nc"
            )
            if path and path.exists():
                self._results[name] = xr.load_dataset(path)
            else:
                self._results[name] = compute(*args)
                if path:
                    path.parent.mkdir(parents=True, exist_ok=True)
                    self._results[name].to_netcdf(partial := path.with_suffix(".part"))
                    partial.replace(path)
        return self._results[name]
