"""A study's tables of fit to people: the leaderboards by `rho`."""

from collections import defaultdict
from collections.abc import Sequence
from typing import NamedTuple

from hf_pasttense import Record
from hf_pasttense.evaluation.fit import ExperimentFit
from hf_pasttense.evaluation.intervals import Rho
from hf_pasttense.evaluation.leaderboard import MIN_RELIABLE_CEILING, Leaderboard, compute_study_fits
from hf_pasttense.evaluation.tuning import TUNED_LOG_SCORE
from hf_pasttense.reporting.comparison_tables import format_p_value, format_settings
from hf_pasttense.reporting.study import PooledFit, Study
from hf_pasttense.reporting.table import MISSING, Cell, ResultTable, format_number, format_rho
from hf_pasttense.runs.record import StoredFit

RHO_NOTE = "rho is Spearman's correlation with people within each type of form, with a 95% interval over stems."
CONTROLLED_NOTE = (
    "rho_controlled is what remains of it given the form's change and length, the baseline and design factors."
)
DIFFERENCE_NOTE = (
    "Differences are paired over stems, and their p-values have Holm's correction for all pairs of learners."
)
ALL_STEMS = ", on all stems"
MODEL_COLUMNS = ["learner", "rho", "rho_controlled", "of the ceiling", "behind the best", "p"]


class StudyFit(NamedTuple):
    """The fit of a study's conditions to one experiment."""

    title: str
    all_stems: ExperimentFit
    test_half: ExperimentFit | None
    seeds: dict[str, int]  # the seed count of each condition


def build_study_fits(study: Study) -> dict[str, StudyFit]:
    """Return the fit to each experiment of `study`. Labels name the lexicon if several have fits to that experiment."""
    fits_by_experiment: dict[str, list[tuple[str, PooledFit]]] = defaultdict(list)
    for group in study.lexicon_groups:
        for key, pooled_fits in group.pooled_fits.items():
            fits_by_experiment[key] += [(group.title, fit) for fit in pooled_fits if fit.valid_forms is not None]
    study_fits = {}
    for key, titled_fits in fits_by_experiment.items():
        if not titled_fits:
            continue
        has_several_lexicons = len({lexicon_title for lexicon_title, _ in titled_fits}) > 1
        log_scores, seed_counts, tuned_fits = {}, {}, {}
        sweeps = defaultdict(list)
        for lexicon_title, fit in titled_fits:
            assert fit.valid_forms is not None
            label = f"{fit.condition.label} on {lexicon_title}" if has_several_lexicons else fit.condition.label
            log_scores[label] = fit.valid_forms["log_score"].to_numpy()
            seed_counts[label] = fit.seed_count
            figures = fit.run_fits[0].figures
            if TUNED_LOG_SCORE in fit.valid_forms:
                tuned_fits[label] = StoredFit(figures, fit.valid_forms)
            elif figures.tuned_settings is not None:
                sweeps[label.replace(fit.condition.label, fit.condition.entry.recipe, 1)].append(label)
        lexicon_names = {fit.condition.entry.data for _, fit in titled_fits}
        stored_fit = titled_fits[0][1].run_fits[0]
        all_stems, test_half = compute_study_fits(
            stored_fit,
            log_scores,
            study.named.get(key),
            lexicon_names,
            tuned_fits,
            {recipe: labels for recipe, labels in sweeps.items() if len(labels) > 1},
        )
        study_fits[key] = StudyFit(study.experiment_titles[key], all_stems, test_half, seed_counts)
    return study_fits


def build_leaderboard_record(fits: Sequence[StudyFit]) -> Record:
    """Return the contents of leaderboard.json: the statistics of `fits`, without words or responses."""
    record = {"all_stems": Leaderboard({fit.title: fit.all_stems for fit in fits}).to_record()}
    if test_halves := {fit.title: fit.test_half for fit in fits if fit.test_half}:
        record["test_halves"] = Leaderboard(test_halves).to_record()
    return record


def select_main_leaderboard(fits: Sequence[StudyFit]) -> tuple[Leaderboard, str]:
    """Return the leaderboard to report first, and a phrase for its scope.

    A benchmark is reported on its test halves, because its recipes may have been selected on the dev halves. So is a
    study that tuned any learner.
    """
    test_halves = {fit.title: fit.test_half for fit in fits if fit.test_half}
    if len(test_halves) == len(fits) and (len(fits) > 1 or any(fit.tuning for fit in test_halves.values())):
        return Leaderboard(test_halves), ", on the test half of the stems"
    return Leaderboard({fit.title: fit.all_stems for fit in fits}), ALL_STEMS


def build_mean_table(leaderboard: Leaderboard, scope: str) -> ResultTable:
    """Return each learner's means over the experiments of `leaderboard`, and its difference from the best learner."""
    rows = [
        [name, *_format_means(leaderboard, name), *_format_difference(leaderboard, name)]
        for name in leaderboard.names
        if leaderboard.compute_mean_rho(name)
    ]
    note = (
        f"{RHO_NOTE} {CONTROLLED_NOTE} Only a learner that met every experiment has a mean. The share is a mean over "
        f"the ceilings of at least {MIN_RELIABLE_CEILING:.2f}, since lower ones are mostly noise. {DIFFERENCE_NOTE}"
    )
    title = f"Mean of {len(leaderboard.averaged_fits)} experiments{scope}"
    return ResultTable(title, note, MODEL_COLUMNS, rows, "leaderboard_means").drop_empty_columns()


def build_leaderboard_table(leaderboard: Leaderboard, scope: str, key: str) -> ResultTable:
    """Return a row for each experiment, with its ceiling, and each learner's `rho` and `rho_controlled`."""
    rows = []
    for label, subset in leaderboard.split_by_experiment().items():
        best_published = max(subset.published_rho.values(), default=None)
        row: list[object] = [label, format_number(subset.ceiling, ".2f"), format_number(best_published, ".2f")]
        for name in leaderboard.names:
            rho, controlled = subset.compute_mean_rho(name), subset.compute_mean_rho_controlled(name)
            spread = f"({format_number(controlled.value, '.2f')})" if controlled else ""
            row.append(Cell(format_number(rho.value, ".2f"), spread) if rho else Cell(MISSING))
        rows.append(row)
    note = "Each cell has rho, and rho_controlled in parentheses. Each experiment's own table has their intervals."
    columns = ["experiment", "ceiling", "best published", *leaderboard.names]
    return ResultTable(f"Leaderboard{scope}", note, columns, rows, key).drop_empty_columns()


def build_tuning_table(leaderboard: Leaderboard) -> ResultTable:
    """Return the settings that each tuned learner selected in each experiment."""
    rows = [
        [title, name, format_settings(settings)]
        for title, fit in leaderboard.fits.items()
        for name, settings in fit.tuning.items()
    ]
    note = "Chosen on the dev half of each experiment's stems."
    return ResultTable("Tuned settings", note, ["experiment", "learner", "settings"], rows, "tuning", is_collapsed=True)


def build_rho_table(study_fit: StudyFit, fit: ExperimentFit, scope: str) -> ResultTable:
    """Return each model's figures in `fit`, which is to the stems of `study_fit` that `scope` names."""
    leaderboard = Leaderboard({study_fit.title: fit})
    type_titles = fit.type_titles if len(fit.type_titles) > 1 else {}
    rows: list[list[object]] = []
    for name in [*leaderboard.ranking, *fit.references]:
        rho, *means = _format_means(leaderboard, name)
        seed_counts = (study_fit.seeds[name],) if name in study_fit.seeds else ()
        type_cells = [_format_rho(fit[name].rho_by_type[form_type]) for form_type in type_titles]
        rows.append(
            [name, rho._replace(seed_counts=seed_counts), *means, *_format_difference(leaderboard, name), *type_cells]
        )
    columns = [*MODEL_COLUMNS, *(f"rho: {title}" for title in type_titles.values())]
    for name, value in fit.reported_rho.items():
        rows.append([name, format_number(value, ".2f"), *[""] * (len(columns) - 2)])
    ceiling = f"{fit.ceiling:.2f}" if fit.ceiling else "unknown"
    note = (
        f"{RHO_NOTE} rho_controlled holds constant: {', '.join(fit.controls.names)}. {DIFFERENCE_NOTE} Seeds are "
        f"pooled as participants. The noise ceiling is {ceiling}."
    )
    return ResultTable(
        f"Fit to the {fit.task}s of {study_fit.title}{scope}", note, columns, rows, "rho"
    ).drop_empty_columns()


def _format_means(leaderboard: Leaderboard, name: str) -> list[Cell]:
    share = Cell(format_number(leaderboard.compute_share_of_ceiling(name), ".0%"))
    return [
        _format_rho(leaderboard.compute_mean_rho(name)),
        _format_rho(leaderboard.compute_mean_rho_controlled(name)),
        share,
    ]


def _format_difference(leaderboard: Leaderboard, name: str) -> list[object]:
    """Return the best learner's lead over the learner `name`, and its corrected p-value."""
    difference = leaderboard.differences.get((next(iter(leaderboard.ranking), ""), name))
    return [_format_rho(difference), format_p_value(difference.adjusted_p_value)] if difference else ["", ""]


def _format_rho(rho: Rho | None) -> Cell:
    return format_rho(rho.value, rho.interval) if rho else Cell(MISSING)
