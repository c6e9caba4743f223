"""The results of `plan` and `compare_explanations` as tables and text."""

import pandas as pd
import xarray as xr

from bayesrc.workflow.group_text import DECISIVE
from bayesrc.workflow.text import sentence, table


def plan_table(planned: xr.Dataset) -> pd.DataFrame:
    """A row for each α, cost and β. Exploration is after a first outcome just above the middle."""
    middle = planned.isel(outcome=planned.sizes["outcome"] // 2, drop=True)
    kept = [name for name in planned.data_vars if "repeat_probability" not in str(name)]
    return middle[kept].to_dataframe(["alpha", "cost", "beta"])


def plan_lines(planned: xr.Dataset) -> list[str]:
    """Exact values by α, and then what each kind of agent does."""
    rows = plan_table(planned)
    exact = rows[["value", "greedy_value", "exploration_value"]].groupby("alpha").first()
    paid = planned.outcome[planned.sizes["outcome"] // 2].item()

    def by(name: str, dim: str) -> str:
        return table(planned[name].to_pandas().rename(columns=lambda at: f"{dim} {at:g}"))

    return [
        f"Planning in {planned.attrs['bandit']}",
        table(exact.rename(columns=lambda name: name.replace("_", " "))),
        sentence(
            f"Exploration is the value of a new arm, less that of one which has paid {paid:g}."
        ),
        "",
        "Simulations per game of the resource-rational agent",
        by("effort", "cost"),
        "",
        "Its repeat modulation",
        by("repeat_modulation", "cost"),
        "",
        "Repeat modulation of the softmax planner",
        by("softmax_repeat_modulation", "beta"),
    ]


def explanation_lines(compared: xr.Dataset) -> list[str]:
    """Each explanation's evidence against the best one's."""
    frame = compared[["log_evidence", "error", "probability"]].to_dataframe()
    frame["log_evidence"] -= frame.log_evidence.max()
    doubts = compared.problem.to_series()[lambda problem: problem != ""]
    if len(doubts):
        named = "; ".join(f"{variant} ({why})" for variant, why in doubts.items())
        verdict = f"Do not trust the evidence for {named}."
    elif frame.probability.max() > DECISIVE:
        verdict = f"Of these, the choices favour {frame.probability.idxmax()}."
    else:
        verdict = f"The data do not decide: no explanation has a probability above {DECISIVE}."
    return [
        f"Explanations of the difference by {compared.attrs['group']}",
        table(frame.rename(columns={"log_evidence": "log evidence, less the best"})),
        sentence(verdict),
    ]
