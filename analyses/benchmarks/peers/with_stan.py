"""CmdStan, with --O1, no range checks and a precompiled header."""

import hashlib
import json
import logging
import os
import tempfile
from functools import cache
from pathlib import Path
from typing import Any

import cmdstanpy
import numpy as np
from filelock import FileLock

from peers.clock import timed
from peers.layout import Lanes
from peers.sampler import Chains, Probe, Sampler, Settings
from peers.studies import Posterior

SOURCES = Path(__file__).parent / "stan"
_MAKE_OPTIONS = {"STAN_NO_RANGE_CHECKS": "true", "PRECOMPILED_HEADERS": "true"}

cmdstanpy.utils.get_logger().setLevel(logging.ERROR)


def find_cmdstan() -> None:
    """By the variable CMDSTAN, the active conda environment, or CmdStanPy's own installation."""
    in_conda = Path(os.environ.get("CONDA_PREFIX", ""), "bin", "cmdstan")
    if not os.environ.get("CMDSTAN") and "CONDA_PREFIX" in os.environ and in_conda.is_dir():
        cmdstanpy.set_cmdstan_path(str(in_conda))
    try:
        cmdstanpy.cmdstan_path()
    except ValueError as error:
        raise ModuleNotFoundError(str(error), name="CmdStan") from error


@cache
def built(program: str, likelihood: str, programs: Path) -> tuple[cmdstanpy.CmdStanModel, float]:
    """The model, and the seconds that it took to compile when it was first needed."""
    source = _with_includes(SOURCES / f"{program}.stan", SOURCES / likelihood)
    digest = hashlib.sha256(f"{source}{_MAKE_OPTIONS}{cmdstanpy.cmdstan_path()}".encode())
    programs.mkdir(parents=True, exist_ok=True)
    path = programs / f"{program}_{likelihood}_{digest.hexdigest()[:10]}.stan"
    record = path.with_suffix(".json")
    with FileLock(programs / "lock"):
        if not record.exists():
            path.write_text(source, "utf-8")
            _build_shared_parts()
            options = {"stanc_options": {"O1": True}, "cpp_options": dict(_MAKE_OPTIONS)}
            made = timed(cmdstanpy.CmdStanModel, stan_file=path, **options)
            # One process at a time compiles, so this is the wait on an idle machine.
            record.write_text(json.dumps([Path(made.value.exe_file).name, made.cpu_seconds]))
    executable, seconds = json.loads(record.read_text())
    return cmdstanpy.CmdStanModel(exe_file=programs / executable), seconds


def _build_shared_parts() -> None:
    """CmdStan builds these once for each set of options. They are no model's compile time."""
    options = [f"{name}={value}" for name, value in _MAKE_OPTIONS.items()]
    command = [os.environ.get("MAKE", "make"), *options, "build"]
    cmdstanpy.utils.do_command(command, cmdstanpy.cmdstan_path(), fd_out=None)


def _with_includes(path: Path, folder: Path) -> str:
    lines = path.read_text("utf-8").splitlines()
    for number, line in enumerate(lines):
        if line.strip().startswith("#include"):
            name = line.split()[1]
            included = folder / name if (folder / name).exists() else SOURCES / name
            lines[number] = _with_includes(included, folder)
    return "\n".join(lines)


class Stan(Sampler):
    def __init__(self, posterior: Posterior, settings: Settings) -> None:
        find_cmdstan()
        super().__init__(posterior, settings)
        self.scratch = tempfile.TemporaryDirectory()

    def compile(self, form: int) -> float:
        program = "hierarchy" if self.posterior.pooled else "subject"
        self.model, seconds = built(program, self.study.likelihood, self.settings.programs)
        self.files = [f"{self.scratch.name}/{part}.json" for part in range(len(self.parts))]
        for file, lanes in zip(self.files, self.parts, strict=True):
            cmdstanpy.write_stan_json(file, self._data(lanes))
        return seconds

    def probe(self, point: np.ndarray) -> Probe:
        self.compile(0)
        density = self.model.log_prob(self._named(point), self.files[0], sig_figs=17).lp__.item()
        # With tiny steps every tree is full. The difference leaves out reading the data.
        fixed = {"adapt_engaged": False, "step_size": 1e-6, "max_treedepth": 5, "iter_warmup": 0}
        short, long = (timed(self._run, 0, [0], iter_sampling=n, **fixed) for n in (1, 11))
        gradients = self._chains(long.value).gradients - self._chains(short.value).gradients
        return Probe(density, (long.cpu_seconds - short.cpu_seconds) / gradients)

    def sample(self, part: int, seeds: list[int]) -> Chains:
        lengths = {"iter_warmup": self.settings.tune, "iter_sampling": self.settings.draws}
        metric = "diag_e" if self.posterior.pooled else "dense_e"
        return self._chains(self._run(part, seeds, metric=metric, **lengths))

    def _run(self, part: int, seeds: list[int], **options: Any) -> cmdstanpy.CmdStanMCMC:
        return self.model.sample(
            self.files[part],
            chains=len(seeds),
            parallel_chains=1,
            seed=seeds[0],
            inits=[self._named(self.posterior.start(seed)) for seed in seeds],
            show_progress=False,
            **options,
        )

    def _chains(self, fit: cmdstanpy.CmdStanMCMC) -> Chains:
        points, stats = (
            fit.draws().swapaxes(0, 1)[..., -self.posterior.size :],
            fit.method_variables(),
        )
        if self.posterior.pooled:
            spreads = points[..., self.study.n_slots : 2 * self.study.n_slots]
            np.log(spreads, out=spreads)
        return Chains(points, int(stats["n_leapfrog__"].sum()), int(stats["divergent__"].sum()))

    def _named(self, point: np.ndarray) -> dict[str, np.ndarray]:
        if not self.posterior.pooled:
            return {"standard": point}
        n = self.study.n_slots
        rows = point[2 * n :].reshape(n, -1)
        return {"group_mean": point[:n], "spread": np.exp(point[n : 2 * n]), "coordinates": rows.T}

    def _data(self, lanes: Lanes) -> dict[str, Any]:
        slots = [parameter for parameter in self.study.parameters for _ in parameter.labels]
        data = {
            "n_steps": lanes.by_lane["length"].max(),
            "n_lanes": len(lanes.by_lane["length"]),
            "n_actions": len(self.study.trials.task.actions),
            "n_slots": len(slots),
            "n_subjects": self.study.n_subjects,
            "subject": lanes.by_lane["subject"] + 1,
            "prior_mean": [slot.mean for slot in slots],
            "prior_sd": [slot.sd for slot in slots],
            "logged": [int(slot.scale == "log") for slot in slots],
        }
        if self.posterior.pooled:
            data["centred"] = self.posterior.centred.astype(int)
        return data | _ARRANGE[self.study.likelihood](lanes)


def _delta_rule(lanes: Lanes) -> dict[str, Any]:
    steps = {name: x[: lanes.by_lane["length"].max()] for name, x in lanes.by_step.items()}
    steps["paid"] = steps["chosen"] * steps["reward"][:, None]
    tables = {name: steps[name].swapaxes(1, 2) for name in ("chosen", "paid", "log_count")}
    return tables | {"answered": steps["answered"], "level": lanes.by_lane["level"] + 1}


def _regression(lanes: Lanes) -> dict[str, Any]:
    count, subject = lanes.by_step["count"].T, lanes.by_lane["subject"]
    others = lanes.by_step["others"].transpose(2, 3, 0, 1)
    owned = [subject == position for position in np.unique(subject)]
    kept = [own[:, None] & (count > 0) for own in owned]
    own_rows = np.array([rows.sum() for rows in kept])
    return {
        "n_rows": own_rows.sum(),
        "own_rows": own_rows,
        "first_row": own_rows.cumsum() - own_rows + 1,
        "others": np.vstack([action[rows] for rows in kept for action in others]),
        "count": count[count > 0],
        "total": np.array([lanes.by_lane["total"][:, own].sum(axis=1) for own in owned]),
    }


def _actor_critic(lanes: Lanes) -> dict[str, Any]:
    steps = lanes.by_step
    return {
        "n_states": steps["state"].max() + 1,
        "length": lanes.by_lane["length"],
        "state": steps["state"].T + 1,
        "action": steps["chosen"].argmax(axis=1).T + 1,
        "reward": steps["reward"].T,
    }


_ARRANGE = {"delta_rule": _delta_rule, "regression": _regression, "actor_critic": _actor_critic}
