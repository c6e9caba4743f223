"""Compile a model: its routines in the order of a trial, and the fastest valid way to run them."""

import numpy as np
import pytensor.tensor as pt
from pytensor.graph.traversal import ancestors
from scipy.sparse.csgraph import shortest_path

from bayesrc.arrays import Ints
from bayesrc.engine.builder import Builder
from bayesrc.engine.codegen import Step, step_loops, steps_source
from bayesrc.engine.lane_code import lane_loops
from bayesrc.engine.lanes import MOST_ACTIONS, unroll
from bayesrc.engine.program import LaneStep, Op, Phase, Program, Scope
from bayesrc.engine.scopes import read_when_not_offered, swept
from bayesrc.engine.tracing import trace
from bayesrc.errors import ModelError
from bayesrc.modeling import (
    Latent,
    Model,
)
from bayesrc.modeling.actions import Across
from bayesrc.trials.structure import Trials, require_trials


def compile_program(model: Model, trials: Trials) -> Program:
    """Trace the model, and compile its equations. Of the trials, only the actions matter."""
    if not isinstance(model, Model):
        hint = f" Call it: {model.__name__}()." if isinstance(model, type) else ""
        raise ModelError(f"Expected a model, such as DeltaRule(), not {model!r}.{hint}")
    equations = trace(model)
    require_trials(trials)
    builder = Builder(model, equations)
    for index, name in enumerate(builder.memories):
        builder.routine(Phase.START, index, equations.starts[name])
    builder.routine(Phase.LOGIT, -1, equations.logit)
    for index, name in enumerate(builder.memories):
        if name in equations.updates:
            builder.routine(Phase.LEARN, index, equations.updates[name])
    watched = {name: "action" in memory.per for name, memory in builder.memories.items()}
    watched |= {name: True for name, of in builder.declared.items() if of is builder.plan}
    watched |= dict.fromkeys(equations.latents, False)
    for index, name in enumerate(watched):
        builder.routine(Phase.WATCH, index, equations.latents.get(name, equations.symbols[name]))

    try:
        unrolls = builder.sums_what_varies and len(trials.task.actions) <= MOST_ACTIONS
        whole = _whole_trial(builder, len(watched), trials) if unrolls else None
        loops = [step_loops(step) for step in builder.steps] + ([whole[0]] if whole else [])
    except NotImplementedError as error:
        raise ModelError(
            f"{type(model).__name__} uses {error}, which is not an elementary function of single "
            "numbers."
        ) from error

    # At least two operands wide, since a node's key must have room for a curve.
    width = 3 + max(2, *(len(step.inputs) for step in builder.steps))
    early = swept(equations.updates, builder.declared)
    memories = [
        (
            "state" in of.per,
            "action" in of.per,
            Scope[of.updates.upper().replace(" ", "_")],
            name in early,
        )
        for name, of in builder.memories.items()
    ]
    used = {
        v.name
        for v in ancestors(
            [equations.logit, *equations.starts.values(), *equations.updates.values()]
        )
    }
    idle = [
        name
        for name, of in builder.declared.items()
        if isinstance(of, Latent) and name not in watched
    ]
    idle += [name for name in builder.parameters if not {name, f"{name} 0"} & used]
    if builder.plan is not None:
        idle = [name for name in idle if builder.declared[name] is not builder.plan.alpha]
    return Program(
        parameters=builder.parameters,
        lags={n: len(s) for n, s in builder.parameter_symbols.items() if isinstance(s, tuple)},
        inputs=builder.inputs,
        plan=builder.plan,
        watched=watched,
        idle=idle,
        read_when_not_offered=read_when_not_offered(equations.updates, builder.declared),
        normalised=equations.normalised,
        source=steps_source(loops),
        instructions=np.array([row + [0] * (width - len(row)) for row in builder.instructions]),
        routines=np.array(builder.routines, dtype=np.int64),
        memories=np.array(memories, dtype=np.int64).reshape(-1, 4),
        numbers=np.array(builder.numbers, dtype=np.float64),
        windows=np.array(builder.windows, dtype=np.int64),
        arity=np.array([len(step.inputs) for step in builder.steps]),
        is_parameter=np.array(
            [np.isin(range(width - 3), step.parameters) for step in builder.steps]
        ),
        stage=_stages(builder),
        lanes=whole[1] if whole else None,
    )


def _couples_actions(builder: Builder) -> bool:
    """Whether a memory's update needs a sum over actions of something that it feeds in turn."""
    if any(of.updates == "every cell" for of in builder.memories.values()):
        return False
    stage = _stages(builder)
    folds = {stage[fold] for phase, *_, fold in builder.routines if phase == Phase.FOLD}
    updates = [builder.step_of.get((new, Op.STEP)) for new in builder.equations.updates.values()]
    fitted = [step for step in updates if step is not None and builder.steps[step].fitted]
    return not folds.isdisjoint(stage[fitted])


def _whole_trial(
    builder: Builder, n_watched: int, trials: Trials
) -> tuple[dict[int, str], LaneStep]:
    """Its code and layout. What it reads is watched, so that the walk finds those nodes."""
    equations, n_actions = builder.equations, len(trials.task.actions)
    memory_of = {equations.symbols[name]: at for at, name in enumerate(builder.memories)}
    written = {
        name: 1 if builder.memories[name].updates == "chosen action" else n_actions
        for name in equations.updates
        if builder.varies(equations.symbols[name])
    }
    written = written if _couples_actions(builder) else {}
    masked = trials.available is not None
    trial = unroll(equations, written, builder.varies, builder.by_action, n_actions, masked)
    watched = list(dict.fromkeys(variable for variable, _ in trial.reads))
    for at, variable in enumerate(watched, n_watched):
        offered = Across("offered")(pt.as_tensor(np.float64(1)))
        builder.routine(Phase.WATCH, at, offered if variable is None else variable)
    copied = pt.dscalar()
    builder.steps.append(Step([copied], copied, [], [0]))

    loops, size = lane_loops(trial)
    reads = [(n_watched + watched.index(variable), at) for variable, at in trial.reads]
    memory_reads = [
        (k, memory_of[v], at) for k, (v, at) in enumerate(trial.reads) if v in memory_of and written
    ]
    writes = [
        (k, memory_of[equations.symbols[name]], at) for k, (name, at) in enumerate(trial.writes, 1)
    ]
    tables = (np.array(rows, np.int64).reshape(-1, 3) for rows in (memory_reads, writes))
    return loops, LaneStep(
        len(builder.steps), len(builder.steps) - 1, size, np.array(reads), *tables
    )


def _stages(builder: Builder) -> Ints:
    """Only steps that feed each other from trial to trial share a stage, and must take turns."""
    n_steps, n_memories = len(builder.steps), len(builder.memories)
    first_shared, first_instruction = (
        n_steps + n_memories,
        n_steps + n_memories + len(builder.shared),
    )
    needs = np.eye(first_instruction + len(builder.instructions), dtype=bool)
    for at, (op, argument, _, *operands) in enumerate(builder.instructions, first_instruction):
        is_step = op in (Op.STEP, Op.LOGIT)
        needs[argument if is_step else at, [first_instruction + i for i in operands]] = True
        offset = {Op.MEMORY: n_steps, Op.SHARED: first_shared}.get(Op(op), 0 if is_step else None)
        if offset is not None:
            needs[at, offset + argument] = True
    for phase, target, _, end, fold in builder.routines:
        result = first_instruction + end - 1
        if phase in (Phase.START, Phase.LEARN):
            needs[n_steps + target, result] = True
        elif phase in (Phase.FOLD, Phase.TAKEN):
            folds = [fold, fold + 1] if phase == Phase.FOLD else []
            needs[np.ix_([first_shared + target, *folds], [result, *folds])] = True
    reaches = np.isfinite(shortest_path(needs))[:n_steps, :n_steps]
    return reaches.sum(axis=1) * n_steps + (reaches & reaches.T).argmax(axis=1)
