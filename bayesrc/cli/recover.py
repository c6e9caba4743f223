"""`bayesrc recover`."""

import argparse
from typing import TYPE_CHECKING, Any

import bayesrc as brc
from bayesrc.cli import designs, models
from bayesrc.cli.options import SEVERAL, add_output, add_running, given
from bayesrc.cli.running import Reply, begin, finish
from bayesrc.errors import InputError

if TYPE_CHECKING:
    import xarray as xr

    from bayesrc.modeling import Model
    from bayesrc.validation.study import Design

PURPOSE = "validate a model on a design: recovery, calibration, prior sensitivity and power"
EXAMPLES = """examples:
  bayesrc recover example --out recovery --truths-from-data
  bayesrc recover set-size --out models --model 'M0=DeltaRule(tau=0)' M1=DeltaRule RLWM
  bayesrc recover example --out checked --check calibration sensitivity
  bayesrc recover reversing-bandit --out power --difference learning_rate=-0.5 \\
      --truth 'learning_rate=LogitNormal(0, 0.6)' --subjects 20 40 --trials 200 400"""

# Each check's part of the results, which also names its table and its plot.
_PARTS = {
    "parameters": "parameter_recovery",
    "models": "model_recovery",
    "calibration": "calibration",
    "sensitivity": "sensitivity",
    "power": "power",
}
# The checks that an option has an effect on.
_APPLIES = {
    **dict.fromkeys(
        ("truth", "truths_from", "truths_from_data"), ("parameters", "models", "power")
    ),
    **dict.fromkeys(("difference", "subjects", "trials"), ("power",)),
    "replicates": ("parameters", "models", "calibration", "power"),
    "simulated_by": ("parameters", "calibration"),
    "method": ("parameters", "models", "power"),
    "hierarchical": ("parameters", "sensitivity"),
    "ci_prob": ("parameters", "power"),
}
_METHODS = {
    "parameters": ("nuts", "map", "mle"),
    "models": ("marginal", "bic"),
    "power": ("hierarchical", "map"),
}


def add_options(parser: argparse.ArgumentParser) -> None:
    designs.add_design(parser)
    add_output(parser)
    add = parser.add_argument_group("the validation").add_argument
    add(
        "--model",
        metavar="[NAME=]MODEL",
        **SEVERAL,
        help=f"{models.MODEL_HELP} (default: DeltaRule)",
    )
    about = "default: models if there are several, power with --difference, else parameters"
    add("--check", choices=list(_PARTS), **SEVERAL, help=about)
    about = "default: 100 for parameters, 50 for models, 200 for calibration, 20 for power"
    add("--replicates", type=int, metavar="N", help=about)
    add("--simulated-by", metavar="MODEL", help="the model that plays, if not the one fitted")
    about = "; ".join(f"for {check}, {' or '.join(of)}" for check, of in _METHODS.items())
    add("--method", metavar="NAME", help=f"{about} (default: the first)")
    add("--hierarchical", action="store_true", help="pool subjects, for parameters or sensitivity")
    add("--ci-prob", type=float, metavar="P", help="default: 0.9 for parameters, 0.95 for power")

    add = parser.add_argument_group("power").add_argument
    about = "the second group's shift on the log or logit scale, such as learning_rate=-0.5"
    add("--difference", metavar="NAME=SHIFT", **SEVERAL, help=about)
    add("--subjects", type=int, metavar="N", **SEVERAL, help="in each group (default: 10 20)")
    add("--trials", type=int, metavar="N", **SEVERAL, help="a subject (default: the design's own)")
    models.add_definitions(parser)
    add_running(parser)


def run(options: argparse.Namespace) -> Reply:
    texts = options.model or ["DeltaRule"]
    checks = _checks(options, len(texts))
    begin(options, [f"{_PARTS[check]}.{kind}" for check in checks for kind in ("csv", "png")])
    design = designs.read_design(options)
    if "sensitivity" in checks:
        designs.real_trials(design, "Sensitivity")
    # Imported late, so that a faulty file is refused at once.
    import xarray as xr

    from bayesrc.results import FORMAT_VERSION
    from bayesrc.workflow.validation_files import validation_files

    own = models.definitions(options.definitions)
    named = dict(models.named_model(text, own) for text in texts)
    if len(named) < len(texts):
        raise InputError("Two models have the same name. Give each its own NAME=.")
    player = dict([models.named_model(options.simulated_by, own)]) if options.simulated_by else {}
    truths = designs.read_truths(options, player or named, design)
    results = xr.DataTree.from_dict(
        {_PARTS[check]: _check(check, options, named, player, design, truths) for check in checks}
    )
    results.attrs = {"format_version": FORMAT_VERSION}
    return finish(options, results, validation_files(results))


def _checks(options: argparse.Namespace, n_models: int) -> list[str]:
    """What to do. An option that would have no effect is refused."""
    usual = "models" if n_models > 1 else "power" if options.difference else "parameters"
    checks = [check for check in _PARTS if check in (options.check or [usual])]
    if ("models" in checks) != (n_models > 1) or (n_models > 1 and len(checks) > 1):
        raise InputError(
            "--check models takes two or more models, and every other check takes one."
        )
    if "power" in checks and not options.difference:
        raise InputError("Power needs a --difference, such as learning_rate=-0.5.")
    if "power" in checks and options.simulated_by:
        raise InputError("Power simulates the model that it fits. Leave out --simulated-by.")
    for name, applies in _APPLIES.items():
        if getattr(options, name) not in (None, False) and not set(applies) & set(checks):
            flag = name.replace("_", "-")
            raise InputError(f"--{flag} has an effect only with --check {' or '.join(applies)}.")
    for check in checks if options.method else ():
        if options.method not in _METHODS.get(check, [options.method]):
            raise InputError(f"For {check}, --method must be {' or '.join(_METHODS[check])}.")
    return checks


def _check(
    check: str,
    options: argparse.Namespace,
    named: dict[str, "Model"],
    player: dict[str, "Model"],
    design: "Design",
    truths: dict[str, Any],
) -> "xr.Dataset":
    model, simulated_by = next(iter(named.values())), next(iter(player.values()), None)
    own, running = truths.get(next(iter(player or named))), given(options, "seed", "workers")
    if check == "sensitivity":
        trials = designs.real_trials(design, "Sensitivity")
        result = brc.fit(model, trials, hierarchical=options.hierarchical, **running)
        return brc.prior_sensitivity(model, trials, result, **running)
    running |= given(options, "replicates")
    if check == "calibration":
        return brc.calibrate(model, design, simulated_by=simulated_by, **running)
    running |= given(options, "method")
    if check == "models":
        return brc.recover_models(named, design, truths, **running)
    if check == "power":
        difference = designs.assignments("--difference", options.difference)
        running |= given(options, "subjects", "trials", "ci_prob")
        return brc.power(model, design, difference, own, **running)
    running |= given(options, "hierarchical", "ci_prob")
    return brc.recover_parameters(model, design, own, simulated_by=simulated_by, **running)
