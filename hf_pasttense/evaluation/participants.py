"""The fit of each participant, and the difference in fit between groups of participants."""

from collections.abc import Iterator, Mapping
from itertools import combinations
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse, stats

from hf_pasttense import Record
from hf_pasttense.data.experiments.experiment import (
    DECIMALS,
    MIN_FORM_COUNT,
    UNLISTED,
    Responses,
    compute_noise_ceiling,
)
from hf_pasttense.data.experiments.form_types import POOLED
from hf_pasttense.evaluation.fit import ExperimentFit
from hf_pasttense.evaluation.intervals import ALPHA, adjust_p_values
from hf_pasttense.evaluation.rho import correlate_centered

MAX_GROUP_COUNT = 12
MIN_GROUP_SIZE = 2
MIN_PERMUTATIONS, MAX_PERMUTATIONS = 399, 1999
MAX_PERMUTED_CELL_COUNT = 2_000_000  # permutations times forms, so a large experiment gets fewer permutations
PERMUTATION_SEED = 0


class Group(NamedTuple):
    """The participants with the indices `members`, their number of trials, and the `fit` to their responses."""

    members: np.ndarray
    trial_count: int
    fit: ExperimentFit


def fit_groups(fit: ExperimentFit) -> dict[str, Group]:
    """Return a Group for each value of the column `by`, if that divides the participants, and otherwise none."""
    values_by_participant = _get_participant_values(fit)
    if values_by_participant is None:
        return {}
    names, sizes = np.unique(values_by_participant, return_counts=True)
    if not 1 < len(names) <= MAX_GROUP_COUNT or sizes.max() < MIN_GROUP_SIZE:
        return {}
    assert fit.experiment is not None
    responses = fit.experiment.responses[fit.task]
    groups = {}
    for name in names:
        is_member = values_by_participant == name
        trials = responses.select_trials(is_member[responses.participant])
        ceiling = compute_noise_ceiling(trials, fit.forms["type"]).value
        group_fit = fit.select_forms(fit.experiment.by_values == name, ceiling)
        groups[str(name)] = Group(np.flatnonzero(is_member), len(trials.form), group_fit)
    return groups


def compare_groups(fit: ExperimentFit, groups: Mapping[str, Group]) -> list[Record]:
    """Test each learner's difference in `rho` between each two `groups`, by permuting the participants' labels."""
    records = [record for names in combinations(groups, 2) for record in _compare_two_groups(fit, groups, names)]
    p_values = adjust_p_values([record["p_value"] for record in records])
    return [
        record | {"adjusted_p_value": p_value, "is_clear": p_value < ALPHA}
        for record, p_value in zip(records, p_values, strict=True)
    ]


def fit_participants(fit: ExperimentFit) -> pd.DataFrame | None:
    """Return the `rho` of each participant's own responses with each model, or None if they are not named.

    A type counts for a participant who responded to at least MIN_FORM_COUNT of its forms, and not to all alike.
    """
    responses = fit.experiment.responses[fit.task] if fit.experiment else None
    if responses is None or responses.participant is None:
        return None
    sums, counts = _tabulate_responses(responses)
    cells = counts.tocoo()
    means = (sums[cells.row, cells.col] / cells.data).round(DECIMALS)
    participants = pd.DataFrame({"participant": responses.participant_names})
    if (values := _get_participant_values(fit)) is not None:
        participants["group"] = values
    participants["trials"] = np.bincount(responses.participant)

    tables = []
    for name, model in fit.models.items():
        type_indices = np.full(len(fit.forms), -1)
        for index, rows in enumerate(fit.correlator.list_scored_rows(model.predictor).values()):
            type_indices[rows] = index
        is_used = type_indices[cells.col] >= 0
        table = pd.DataFrame({"participant": cells.row, "type": type_indices[cells.col]})[is_used]
        variables = pd.DataFrame({"people": means, "model": model.predictor[cells.col]})[is_used]
        rhos = _correlate_within(variables, table["participant"], table["type"])
        tables.append(participants.assign(learner=name, rho=rhos))
    return pd.concat(tables).sort_values("participant", kind="stable", ignore_index=True)


def _correlate_within(variables: pd.DataFrame, participants: pd.Series, types: pd.Series) -> pd.Series:
    """Return, by participant, the mean over `types` of the rank correlation between the two columns of `variables`."""
    strata = variables.groupby([participants, types])
    sizes = strata["people"].transform("size")
    people, model = strata.rank().sub((sizes + 1) / 2, axis=0).to_numpy().T
    products = pd.DataFrame({"both": people * model, "people": people**2, "model": model**2, "size": 1}, sizes.index)
    sums = products.groupby([participants, types]).sum()
    sums = sums[(sums["size"] >= MIN_FORM_COUNT) & (sums["people"] > 0)]
    rhos = (sums["both"] / np.sqrt(sums["people"] * sums["model"])).fillna(0)
    return (rhos * sums["size"]).groupby(level=0).sum() / sums["size"].groupby(level=0).sum()


def _get_participant_values(fit: ExperimentFit) -> np.ndarray | None:
    """Return each participant's value in the column `by`, or None unless each has exactly one."""
    if fit.experiment is None or fit.experiment.by_values is None:
        return None
    responses = fit.experiment.responses[fit.task]
    if responses.participant is None:
        return None
    value_by_group = pd.Series(fit.experiment.by_values, index=responses.form_groups).groupby(level=0).first()
    trials = pd.DataFrame({"participant": responses.participant, "group": responses.group}).drop_duplicates()
    values = trials["group"].map(value_by_group).groupby(trials["participant"])
    return values.first().to_numpy(str) if (values.nunique() == 1).all() else None


def _tabulate_responses(responses: Responses) -> tuple[sparse.csr_array, sparse.csr_array]:
    """Return two (participants, forms): the sums of the values, and the counts of trials that they are divided by."""
    assert responses.participant is not None
    participant_count, form_count = responses.participant.max() + 1, len(responses.form_groups)
    listed = responses.select_trials(responses.form != UNLISTED)
    sums = sparse.csr_array((listed.value, (listed.participant, listed.form)), (participant_count, form_count))
    group_count = max(responses.group.max(), responses.form_groups.max()) + 1
    coordinates = responses.participant, responses.group
    counts = sparse.csc_array((np.ones(len(responses.group)), coordinates), (participant_count, group_count))
    return sums, counts[:, responses.form_groups].tocsr()


def _compare_two_groups(fit: ExperimentFit, groups: Mapping[str, Group], names: tuple[str, str]) -> Iterator[Record]:
    """Yield each learner's difference on the forms that both groups had, with its two-sided p-value."""
    assert fit.experiment is not None and fit.experiment.by_values is not None
    by_values = fit.experiment.by_values
    first_members, second_members = (groups[name].members for name in names)
    keys = ["lemma", "form", "features", "type"]
    forms = fit.forms[keys].assign(row=range(len(fit.forms)))[np.isfinite(fit.human_means)]
    first_forms, second_forms = (
        forms.assign(type=forms["type"].str.removesuffix(name))[by_values[forms["row"]] == name] for name in names
    )
    shared = first_forms.merge(second_forms, on=keys, suffixes=("", "_second")).drop_duplicates(keys)
    shared = shared[~shared["type"].str.contains(POOLED, regex=False)]
    if shared.empty or min(len(first_members), len(second_members)) < MIN_GROUP_SIZE:
        return

    members = np.union1d(first_members, second_members)
    tables = _tabulate_responses(fit.experiment.responses[fit.task])
    sums, counts = (table[members][:, shared["row"]] + table[members][:, shared["row_second"]] for table in tables)
    permutation_count = int(np.clip(MAX_PERMUTED_CELL_COUNT // len(shared), MIN_PERMUTATIONS, MAX_PERMUTATIONS))
    labels = np.tile(np.isin(members, first_members), (1 + permutation_count, 1))  # the first row is the observed one
    labels[1:] = np.random.default_rng(PERMUTATION_SEED).permuted(labels[1:], axis=1)
    with np.errstate(invalid="ignore"):
        means = [(weights @ sums / (weights @ counts)).round(DECIMALS) for weights in (labels * 1.0, ~labels * 1.0)]

    for learner_name, learner in fit.learners.items():
        predictor = learner.predictor[shared["row"]]
        first_rhos, second_rhos = (_correlate_samples(predictor, sample, shared["type"]) for sample in means)
        differences = (first_rhos - second_rhos).round(DECIMALS)
        tail = min((differences >= differences[0]).mean(), (differences <= differences[0]).mean())
        yield {
            "learner": learner_name,
            "first": names[0],
            "second": names[1],
            "difference": float(differences[0]),
            "p_value": float(min(2 * tail, 1)),
        }


def _correlate_samples(predictor: np.ndarray, means: np.ndarray, types: pd.Series) -> np.ndarray:
    """Return the `rho` of `predictor` with each row of `means` (samples, forms), in which NaN excludes a form."""
    sums, form_counts = np.zeros(len(means)), np.zeros(len(means))
    for columns in types.groupby(types.to_numpy()).indices.values():
        is_used = ~np.isnan(means[:, columns]) & ~np.isnan(predictor[columns])
        sizes = is_used.sum(axis=1)
        codes = np.unique(predictor[columns], return_inverse=True)[1]  # finite, unlike the scores
        people, model = (
            stats.rankdata(np.where(is_used, values, np.inf), axis=1) - (sizes[:, None] + 1) / 2
            for values in (means[:, columns], codes)
        )
        weights = sizes * ((sizes >= MIN_FORM_COUNT) & (people * is_used).any(axis=1))
        sums += weights * correlate_centered(people, model, is_used * 1.0)
        form_counts += weights
    return sums / np.maximum(form_counts, 1)
