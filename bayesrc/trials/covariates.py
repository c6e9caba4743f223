"""The columns without a role, and a second table of them with a row for each subject."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np
import pandas as pd

from bayesrc.errors import InputError, listing
from bayesrc.trials.columns import usual_column
from bayesrc.trials.labels import BLANK, encode
from bayesrc.trials.structure import NAMESAKE, Trials
from bayesrc.trials.table import Table


def read_covariates(table: Table, taken: Collection[str]) -> pd.DataFrame:
    """Every column but those taken, under the name it had before `Trials.to_dataframe`."""
    restored = {f"{name}{NAMESAKE}": name for name in taken}
    columns = {
        restored.get(name, name): table.covariate(name) for name in table.cells if name not in taken
    }
    return pd.DataFrame(columns, index=table.cells.index)


def join_subjects(trials: Trials, table: Table, subject_column: str | None) -> Trials:
    """Add a table of subjects' covariates, matched by label."""
    keys = [subject_column] if subject_column in table.cells else usual_column(table, "subject")
    if not keys:
        raise InputError(f"The subjects' covariates need a subject column. {table.contents()}")
    codes, labels = encode(table.cells[keys[0]], as_typed=True)
    listed = np.append(trials.subject_positions(labels), BLANK)[codes]
    times = np.bincount(listed[listed != BLANK], minlength=len(trials.subjects))
    if (times != 1).any():
        raise InputError(
            "The subjects' covariates need exactly one row for subject "
            f"{listing(trials.subjects[times != 1])}. {table.name} lists {listing(labels)}."
        )
    names = [name for name in table.cells if name not in keys]
    if clashing := [name for name in names if name in {*trials.covariates, *trials.columns}]:
        raise InputError(
            f"{table.name} and the trials both have the column {listing(clashing)}. "
            "Rename or drop one."
        )
    # Rows of other people, and footers, have no say in whether a column holds numbers.
    table = table.take(np.argsort(listed)[(listed == BLANK).sum() :])
    added = {n: table.covariate(n).iloc[trials.subject].reset_index(drop=True) for n in names}
    return replace(trials, covariates=pd.DataFrame({**trials.covariates, **added}))
