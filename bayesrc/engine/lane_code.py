"""Write a `WholeTrial` as loops over lanes that the compiler turns into vector instructions."""

from typing import Any

import pytensor
import pytensor.tensor as pt
from pytensor.graph.traversal import ancestors

from bayesrc.engine.lanes import LANES, WholeTrial
from bayesrc.engine.printing import BACKWARD, FORWARD, has_branches, indent, is_costly, printed
from bayesrc.engine.tracing import merged


def lane_loops(trial: WholeTrial) -> tuple[dict[int, str], int]:
    """The code for each mode, and how many values it stores for a trial.

    A run's node is a step of all lanes. Its operands lie input by input, and its values output by
    output, each for all lanes. Costly intermediate results are stored too, for the way back.
    """
    seeds = [pt.dscalar() for _ in trial.outputs]
    # Weighted and summed, because two outputs may be one variable.
    cost = pt.add(*(seed * output for seed, output in zip(seeds, trial.outputs, strict=True)))
    slopes = pytensor.grad(
        cost,
        [trial.inputs[k] for k in trial.fitted],
        consider_constant=trial.shifts,
        disconnected_inputs="ignore",
    )
    found = merged([*trial.outputs, *slopes])
    outputs, slopes = found[: len(seeds)], found[len(seeds) :]
    costly = [variable for variable in ancestors(outputs) if is_costly(variable)]
    needed = set(ancestors(slopes, costly))
    stored = [*outputs, *(variable for variable in costly if variable in needed)]
    size, n_inputs = len(stored) * LANES, len(trial.inputs) * LANES

    def lane(array: str, k: int) -> str:
        return f"{array}[{k * LANES} + l]"

    def loop(order: str, body: list[str], after: str) -> str:
        # Operands pass through the stack, which nothing else can alias.
        lines = [
            f"own = onwards(code, at + n * {n_inputs})",
            f"out, seed = onwards(value, first + n * {size}), onwards(adjoint, first + n * {size})",
            f"for i in range({n_inputs}):\n    gathered[i] = value[own[i]]",
            f"for l in range({LANES}):\n{indent('\n'.join(body))}",
            after,
        ]
        buffers = f"gathered, pulled = stack({n_inputs}), stack({max(size, n_inputs)})"
        return f"{buffers}\nfor n in range({order}):\n{indent('\n'.join(lines))}"

    inputs = {variable: lane("gathered", k) for k, variable in enumerate(trial.inputs)}
    forward: list[str] = []
    names: dict[Any, str] = dict(inputs)
    for k, variable in enumerate(stored):
        forward.append(f"{lane('out', k)} = {printed(variable, names, forward, FORWARD, True)}")

    names = {variable: lane("out", k) for k, variable in enumerate(stored)} | inputs
    names |= {seed: lane("seed", k) for k, seed in enumerate(seeds)}
    backward: list[str] = []
    care = BACKWARD if has_branches(outputs) else FORWARD
    for k, slope in zip(trial.fitted, slopes, strict=True):
        backward.append(f"{lane('pulled', k)} = {printed(slope, names, backward, care, True)}")
    scatter = "\n".join(f"adjoint[{lane('own', k)}] += {lane('pulled', k)}" for k in trial.fitted)
    loops = {
        FORWARD: loop("count", forward, ""),
        BACKWARD: loop(
            "count - 1, -1, -1", backward, f"for l in range({LANES}):\n{indent(scatter)}"
        ),
    }
    return loops, len(stored)
