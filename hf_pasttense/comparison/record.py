"""The JSON record of a comparison: a view of an `ExperimentFit`."""

import numpy as np

from hf_pasttense import Record
from hf_pasttense.evaluation.fit import ExperimentFit, compute_fit, get_design_factors
from hf_pasttense.evaluation.intervals import Rho
from hf_pasttense.evaluation.leaderboard import Leaderboard, describe_rho
from hf_pasttense.evaluation.participants import Group, compare_groups, fit_groups

WORST_STEM_COUNT = 10


def describe_fit(fit: ExperimentFit, description: Record) -> Record:
    """Return the `description` of the task, the figures of the models in `fit`, their differences and the verdict."""
    experiment = fit.experiment
    assert experiment is not None
    leaderboard = Leaderboard({experiment.name: fit})
    models = {name: _describe_model(fit, name) for name in fit.models}
    for name, rho in leaderboard.ranking.items():
        models[name] |= _describe_test(rho)
    for name, rho_within in _compute_rhos_within_factor(fit).items():
        models[name]["within"] = rho_within
    if fit.baseline_name:
        for name in fit.models.keys() - {fit.baseline_name}:
            lead = leaderboard.above_baseline.get(name) or fit.compute_difference(name, fit.baseline_name)
            models[name]["above_baseline"] = _describe_difference(lead)

    groups = fit_groups(fit)
    published = {name: models[name] for name in fit.references if name != fit.baseline_name}
    is_shared = np.all([~np.isnan(learner.predictor) for learner in fit.learners.values()], axis=0)
    return {
        **{key: value for key, value in description.items() if key not in ("reading", "tasks", "exclusions")},
        "shared_forms": int((is_shared & np.isfinite(fit.human_means)).sum()),
        "type_titles": fit.type_titles,
        "types_left_out": [form_type for form_type in description["types"] if form_type not in fit.rows_by_type],
        "controls": fit.controls.names,
        "learners": {name: models[name] for name in fit.learners},
        "baseline": models[fit.baseline_name] if fit.baseline_name else None,
        "published": published | {name: {"rho": rho} for name, rho in fit.reported_rho.items()},
        "differences": [
            {"first": first, "second": second} | _describe_difference(difference)
            for (first, second), difference in leaderboard.differences.items()
        ],
        "groups": {name: _describe_group(group) for name, group in groups.items()},
        "group_differences": compare_groups(fit, groups),
        "winner": leaderboard.winner,
        "verdict": leaderboard.verdict,
    }


def _describe_model(fit: ExperimentFit, name: str) -> Record:
    model, calibration = fit[name], fit[name].calibration
    by_type = {
        form_type: {
            **describe_rho(model.rho_by_type[form_type]),
            **describe_rho(model.rho_controlled_by_type[form_type], "rho_controlled"),
            "forms": int((~np.isnan(model.predictor[rows])).sum()),
            "calibrated_r": calibration.r_by_type[form_type] if calibration else None,
        }
        for form_type, rows in fit.rows_by_type.items()
    }
    calibrated = None
    if calibration:
        calibrated = {key: getattr(calibration, key) for key in ("r", "log_likelihood", "temperature")}
    log_scores = model.log_scores[np.isfinite(fit.human_means)]
    return {
        **_describe_rhos(fit, name),
        "by_type": by_type,
        "calibrated": calibrated,
        "unscored": int(np.isnan(log_scores).sum()),
        "ruled_out": int(np.isneginf(log_scores).sum()),
        "worst": model.list_worst_forms().head(WORST_STEM_COUNT).to_dict("records"),
    }


def _describe_rhos(fit: ExperimentFit, name: str) -> Record:
    model = fit[name]
    rhos = describe_rho(model.rho) | describe_rho(model.rho_controlled, "rho_controlled")
    return rhos | {"share_of_ceiling": model.share_of_ceiling}


def _compute_rhos_within_factor(fit: ExperimentFit) -> dict[str, Record]:
    """Return each model's `rho` with the types split by the first design factor, if the experiment has one."""
    assert fit.experiment is not None
    factors = get_design_factors(fit.experiment)
    if factors.columns.empty or fit.experiment.by_values is not None:
        return {}
    split_fit = compute_fit(
        fit.forms.assign(type=fit.forms["type"] + ", " + factors.iloc[:, 0]),
        {name: learner.log_scores for name, learner in fit.learners.items()},
        task=fit.task,
        references={name: reference.log_scores for name, reference in fit.references.items()},
    )
    return {name: {"column": factors.columns[0]} | describe_rho(split_fit[name].rho) for name in fit.models}


def _describe_group(group: Group) -> Record:
    return {
        "participants": len(group.members),
        "trials": group.trial_count,
        "ceiling": group.fit.ceiling,
        "learners": {name: _describe_rhos(group.fit, name) for name in group.fit.learners},
    }


def _describe_test(rho: Rho | None) -> Record:
    if rho is None:
        return {"p_value": None, "adjusted_p_value": None, "is_clear": False}
    return {"p_value": rho.p_value, "adjusted_p_value": rho.adjusted_p_value, "is_clear": rho.is_clear}


def _describe_difference(difference: Rho | None) -> Record:
    values = {"difference": difference and difference.value, "interval": difference and difference.interval}
    return values | _describe_test(difference)
