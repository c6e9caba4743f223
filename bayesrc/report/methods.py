"""How the results were made, in paragraphs for a paper, with priors, versions and references."""

import json
from collections.abc import Iterator
from typing import Any

import xarray as xr

from bayesrc.errors import counted
from bayesrc.inference.convergence import LARGEST_R_HAT, LEAST_ESS
from bayesrc.plots.estimates import CI_PROB
from bayesrc.report.blocks import Block, Notes, Quotable, Section, Table
from bayesrc.report.references import cited_in
from bayesrc.report.study import Study
from bayesrc.report.wording import joined

_PLAIN_MODELS = {
    "delta-rule": "Values Q were learnt by the delta rule, afresh in each block",
    "known-values": "Values Q were the task's expected rewards",
}
_SOFTWARE = {"pymc": "PyMC", "pytensor": "PyTensor", "arviz": "ArviZ", "python": "Python"}
_SOFTWARE |= {"numpy": "NumPy", "scipy": "SciPy"}


def section(study: Study) -> Section:
    topics = _tradeoff, _model, _fitting, _comparison, _checking, _rule, _software
    paragraphs = [text for topic in topics if (text := " ".join(topic(study)))]
    blocks: list[Block] = [Quotable(paragraphs)]
    if references := cited_in(" ".join(paragraphs)):
        blocks.append(Notes(references, "References"))
    if record := _record(study):
        blocks.append(Table("To repeat this analysis.", (), list(record.items()), "words"))
    return Section("Methods", blocks)


def _tradeoff(study: Study) -> Iterator[str]:
    if "trials" in study.attrs:
        size = study.attrs["trials"].replace(", actions", " and the actions", 1)
        yield f"The data comprised {size}. Missed trials were not scored."
    if (placed := study.tradeoff) is None or placed.bias.isnull().all():
        return
    by = f" within each level of {placed.bias.dims[1]}" if placed.bias.ndim > 1 else ""
    yield (
        "Following Gershman (2020), policy complexity was the mutual information between states "
        "and actions, estimated in each block as its posterior mean under a Dirichlet prior with "
        "0.1 counts a cell (Hutter, 2002). Each block's reward-complexity frontier was computed "
        "with the Blahut-Arimoto algorithm (Arimoto, 1972; Blahut, 1972), with expected rewards "
        f"{'' if placed.attrs['rewards'].startswith(('taken', 'estim')) else 'set to '}"
        f"{placed.attrs['rewards']}. Bias was the frontier's reward at the subject's complexity "
        f"less the reward earned. Blocks were averaged with equal weight{by}. Because this "
        "estimator gives optimal agents a bias too, we compared it with the bias of simulated "
        "optimal agents matched to each subject in reward and states."
    )
    if placed.sizes["subject"] > 1:
        yield (
            f"Means over subjects have {placed.attrs['ci_prob']:.0%} posterior intervals from a "
            "normal model that allows for the spread between subjects and for their errors."
        )


def _model(study: Study) -> Iterator[str]:
    if study.fit is None:
        return
    if (values := _PLAIN_MODELS.get(study.attrs.get("policy", ""))) is not None:
        dims = study.parameter("beta").dims
        yield (
            "Choices were modelled as a softmax of β·Q(s, a) + τ·log P(a) (Gershman, 2020)"
            f"{f', with one β for each level of {dims[0]}' if dims else ''}. {values}. P(a) was "
            "the action's frequency in the block's previous five trials, with one added count for "
            "each action; unlike in the original analysis, it excluded the choice being predicted."
        )
    elif study.is_planner:
        yield (
            f"Choices were modelled with {study.attrs['model']}: a softmax of action values "
            "planned exactly under Dirichlet beliefs with a prior count α for each of M outcomes "
            "(Lieder, Goodman & Huys), with κ = β / (1 + M·α) for the inverse temperature β."
        )
    else:
        yield f"Choices were modelled with {study.attrs['model']}."
    priors: dict[Any, list[str]] = {}
    for name, prior in json.loads(study.attrs["priors"]).items():
        priors.setdefault(prior, []).append(name)
    free = [
        f"{joined(n, most=99)} ~ {prior}" for prior, n in priors.items() if isinstance(prior, str)
    ]
    if study.attrs["method"] != "mle":
        yield f"The priors were {'; '.join(free)}."
    for value, names in priors.items():
        if not isinstance(value, str):
            yield f"We fixed {joined(names, most=99)} at {value:g}."


def _fitting(study: Study) -> Iterator[str]:
    if study.fit is None:
        return
    if (method := study.attrs["method"]) != "nuts":
        target = "posterior density" if method == "map" else "likelihood"
        yield (
            f"Each subject's {target} was maximised by BFGS from {study.attrs['restarts']} starts. "
            f"A proper maximum was found for {study.sound.sum():,} of {len(study.sound):,}."
        )
        return
    if not study.attrs.get("hierarchical"):
        both = ", and then all were fitted together" * (study.hierarchy is not None)
        yield f"Each subject was fitted separately{both}."
    if study.hierarchy is not None:
        yield _hierarchy(study.hierarchy)
    attrs = study.attrs
    yield (
        "Posteriors were sampled with the No-U-Turn sampler (Hoffman & Gelman, 2014) in nutpie, "
        f"with {attrs['chains']} chains of {attrs['tune']:,} warm-up and {attrs['draws']:,} kept "
        f"draws. We required R-hat ≤ {LARGEST_R_HAT}, a bulk effective sample size ≥ {LEAST_ESS} "
        "(Vehtari et al., 2021) and no divergence; a run that failed was repeated for longer, "
        "with smaller steps where needed, and thinned."
    )
    if not attrs.get("hierarchical"):
        yield f"The fits of {study.sound.sum():,} of {counted(len(study.sound), 'subject')} passed."
    if study.hierarchy is not None:
        yield f"The hierarchy {'passed' if study.hierarchy.attrs['trusted'] else 'failed'}."
    yield f"We report posterior means with equal-tailed {CI_PROB:.0%} intervals."


def _hierarchy(pooled: xr.DataTree) -> str:
    links = json.loads(pooled.attrs["links"])
    formulas = [
        f"{links[name]} {text}" for name, text in json.loads(pooled.attrs["formula"]).items()
    ]
    correlated = " Subjects' effects were correlated, with an LKJ(2) prior."
    return (
        "In a hierarchical model, subjects varied normally, on these scales and with these "
        f"predictors: {'; '.join(formulas)}. Each mean took the parameter's prior; spreads were "
        "half-normal and effects zero-mean normal, both with that prior's "
        f"SD.{correlated * int(pooled.attrs['correlated'])}"
    )


def _comparison(study: Study) -> Iterator[str]:
    if (compared := study.comparison) is not None:
        models = "M0 (τ = 0), M1 (τ free) and M2 (τ = 1)"
        evidence = "marginal likelihood, estimated by importance sampling"
        if compared.attrs["method"] == "bic":
            evidence = "Bayesian information criterion, taking −BIC/2 for the log evidence"
        yield (
            f"We compared {models if 'policy' in study.attrs else _listed(compared)} by each "
            f"subject's {evidence}."
        )
        if compared.included.sum() > 1:
            yield (
                "Frequencies of models and protected exceedance probabilities came from "
                "random-effects model selection (Stephan et al., 2009; Rigoux et al., 2014), with "
                f"a prior count of {compared.attrs['prior_count']:g} for each model."
            )
        if "group_pxp" in compared:
            yield (
                f"To ask whether the frequencies depend on {compared.attrs['group']}, we compared "
                "the marginal likelihood of all subjects pooled with the product of the groups'."
            )
    if (scored := study.cross_validation) is not None:
        yield (
            f"We cross-validated {_listed(scored)}"
            f"{' as hierarchies' * int(scored.attrs['hierarchical'])}, leaving out each "
            f"{scored.attrs['leave_out']} by Pareto-smoothed importance sampling (Vehtari et al., "
            "2017), and refitting where that was unreliable."
        )
    if (explained := study.explanations) is not None:
        yield (
            f"We weighed {joined(explained.explanation.to_numpy(), most=99)} as accounts of "
            f"{explained.attrs['group']} (Lieder, Goodman & Huys). Each was a hierarchical model "
            "of planning under Dirichlet beliefs, whose marginal likelihood was estimated by "
            "importance sampling and averaged over the depths of search that it allows."
        )


def _listed(compared: xr.Dataset) -> str:
    models = json.loads(compared.attrs["models"]).items()
    return joined((name if name == text else f"{name} [{text}]" for name, text in models), most=99)


def _checking(study: Study) -> Iterator[str]:
    for check in study.checks:
        times = check["learning"].sizes["draw"]
        included = int((check["subjects"]["problem"] == "").sum())
        sample = "a random " * ("random" in check.attrs.get("sample", ""))
        who = f"{sample}{included:,} of the {len(study.subjects):,} subjects"
        yield (
            f"For a {check.attrs['kind']} predictive check, the model replayed the trials of "
            f"{who if included < len(study.subjects) else 'every subject'} "
            f"{times:,} times, with its choices feeding back into learning."
        )
    if study.repeats is not None:
        yield (
            "Repeat modulation was the probability of choosing an arm again at once after a first "
            "outcome in the upper half of the outcomes, less that after one in the lower half."
        )


def _rule(study: Study) -> Iterator[str]:
    grouped = study.groups and (study.tradeoff is not None or study.repeats is not None)
    if grouped or (study.hierarchy is not None and "contrasts" in study.hierarchy.children):
        yield (
            "We claimed a difference only if its interval excluded zero after Bonferroni's "
            "correction for all comparisons of that measure by that factor. We did not correct "
            "across measures, and the intervals shown are uncorrected."
        )


def _software(study: Study) -> Iterator[str]:
    if not (versions := _versions(study)):
        return
    text = f"Analyses used bayesrc {versions['bayesrc']}"
    if study.fit is not None or study.comparison is not None or study.tradeoff is None:
        pymc, arviz = (
            f" {versions[name]}" if name in versions else "" for name in ("pymc", "arviz")
        )
        text += (
            f", built on PyMC{pymc} (Abril-Pla et al., 2023) and ArviZ{arviz} (Martin et al., 2026)"
        )
    yield f"{text}."


def _versions(study: Study) -> dict[str, str]:
    """Those that made the results, which need not be those that write the report."""
    own = {"bayesrc": study.attrs["bayesrc_version"]} if "bayesrc_version" in study.attrs else {}
    return own and own | json.loads(study.attrs.get("versions", "{}"))


def _record(study: Study) -> dict[str, str]:
    settings = json.loads(study.attrs.get("settings", "{}"))
    seeds = (part.attrs.get("seed") for part in (study.results, *study.results.children.values()))
    record = {
        "Settings": "; ".join(
            f"{name} = {json.dumps(value, ensure_ascii=False)}" for name, value in settings.items()
        ),
        "Seed": next((str(seed) for seed in seeds if seed is not None), ""),
        "Fingerprint of the data": study.attrs.get("data_hash", ""),
        "Versions": ", ".join(f"{_SOFTWARE.get(n, n)} {v}" for n, v in _versions(study).items()),
    }
    return {name: text for name, text in record.items() if text}
