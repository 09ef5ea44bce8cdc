"""The page of a study. It opens with the section on the question that the study's design asks."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from hf_pasttense.data.lexicons.named_sources import MATCHING_LEXICONS
from hf_pasttense.evaluation.leaderboard import Leaderboard, join_names
from hf_pasttense.evaluation.tuning import TUNED_SUFFIX
from hf_pasttense.reporting import accuracy_tables, development, estimates, fit_tables, glossary, plots, replication
from hf_pasttense.reporting.correlation_tables import build_correlation_tables
from hf_pasttense.reporting.figure import Plot
from hf_pasttense.reporting.fit_tables import StudyFit
from hf_pasttense.reporting.form_details import build_form_details
from hf_pasttense.reporting.page import Section, write_page
from hf_pasttense.reporting.study import PAPER_RECIPES, Condition, LexiconGroup, Study
from hf_pasttense.reporting.table import ResultTable

MAX_SCATTER_LEARNER_COUNT = 6
MAX_SCATTER_EXPERIMENT_COUNT = 2
MAX_PLOTTED_CONDITION_COUNT = 30
DEVELOPMENT, EFFECTS, CURVES, ACCURACY, PEOPLE = (
    "Development",
    "Effects",
    "Learning curves",
    "Accuracy",
    "Fit to people",
)


def write_study_page(directory: Path, title: str, study: Study, fits: Sequence[StudyFit]) -> None:
    """Write the page of `study`, with its figures and tables, to the staging `directory`."""
    finished_count = sum(run.results is not None for run in study.runs)
    progress = f"{finished_count} of {len(study.runs)} runs are finished"
    if failed_names := [run.entry.name for run in study.runs if run.failed]:
        progress += f", and {len(failed_names)} failed: {', '.join(failed_names)}"
    subtitle, warnings = (f"{progress}.", []) if finished_count == len(study.runs) else ("", [f"{progress}."])
    if study.unavailable_experiments:
        names = join_names(study.unavailable_experiments)
        warnings.append(f"The parts that need {names} are missing, because that data was out of reach.")

    groups = study.lexicon_groups
    conditions = [condition for group in groups for condition in group.conditions]
    sections = list(_build_fit_sections(study, fits)) if fits else []
    # A benchmark's lexicons hold out too few words to estimate accuracy.
    if fits and len(groups) > 1 and all(run.entry.data in MATCHING_LEXICONS for run in study.runs):
        sections.append(Section("Method", [_build_method_table(study, conditions)]))
    else:
        sections = _order_sections(study, sections)
    write_page(directory, title, subtitle, sections, warnings, _define_names(conditions, fits))


def _order_sections(study: Study, fit_sections: Sequence[Section]) -> list[Section]:
    """Return `fit_sections` and the sections of each lexicon, with the main one first."""
    groups = study.lexicon_groups
    main_group = next((group for group in groups if any(condition.runs for condition in group.conditions)), groups[0])
    leading_sections, sections = [], []
    for number, group in enumerate(groups, start=1):
        group_sections = list(_build_lexicon_sections(study, group))
        main_title = _select_main_title(group, group_sections, bool(fit_sections)) if group is main_group else None
        is_main = [section.title == main_title for section in group_sections]
        if len(groups) > 1:
            group_sections = [section.qualify(group.title, f"data{number}_") for section in group_sections]
        if group is main_group and _is_replication(group):
            leading_sections = [_build_replication_section(group_sections)]
        elif any(is_main):
            leading_sections = [group_sections.pop(is_main.index(True))]
        sections += group_sections
    if not leading_sections:
        return [*fit_sections, *sections]
    *result_sections, method_section = sections
    return [*leading_sections, *result_sections, *fit_sections, method_section]


def _is_replication(group: LexiconGroup) -> bool:
    finished = [condition for condition in group.conditions if condition.runs]
    is_in_paper = [condition.is_in_paper and not condition.entry.folds for condition in finished]
    return bool(finished) and all(is_in_paper)


def _select_main_title(group: LexiconGroup, sections: Sequence[Section], has_fits: bool) -> str:
    """Return the title of the section on what `group` varies: stages, the paper's factors, sizes, or only learners."""
    finished = [condition for condition in group.conditions if condition.runs]
    is_main = {
        DEVELOPMENT: True,
        EFFECTS: all(condition.training_set for condition in finished),
        CURVES: len({condition.recipe.get("vocabulary_size") for condition in finished}) > 1,
    }
    titles = [section.title for section in sections if section.answer and is_main.get(section.title)]
    has_folds = any(condition.entry.folds for condition in finished)
    return next(iter(titles), PEOPLE if has_fits and not has_folds else ACCURACY)


def _build_replication_section(sections: Sequence[Section]) -> Section:
    table = replication.build_verdict_table(table for section in sections for table in section.tables)
    note = (
        "A condition's name gives its labels, its training set and whether it can copy, as in labelreg_typeirr_copy. "
        "Each part is explained under Terms."
    )
    question = "Do the results of Ma & Gao (2022) replicate?"
    return Section("Replication", [table], question, replication.describe_replication(table), [note])


def _build_fit_sections(study: Study, fits: Sequence[StudyFit]) -> Iterator[Section]:
    leaderboard, scope = fit_tables.select_main_leaderboard(fits)
    ranked = leaderboard
    if not leaderboard.ranking:  # no learner has a fit to every experiment
        ranked = Leaderboard({fits[0].title: leaderboard.fits[fits[0].title]})
    experiments = f" in {next(iter(ranked.fits))}" if len(ranked.fits) == 1 else ""
    is_plotted = len(ranked.ranking) <= MAX_PLOTTED_CONDITION_COUNT
    parts: list[Plot | ResultTable | None] = [
        plots.plot_leaderboard(ranked, experiments + scope) if is_plotted else None
    ]
    rho_tables = [fit_tables.build_rho_table(fit, leaderboard.fits[fit.title], scope) for fit in fits]
    if len(fits) > 1:
        parts += [
            fit_tables.build_mean_table(leaderboard, scope),
            fit_tables.build_leaderboard_table(leaderboard, scope, "leaderboard"),
        ]
        if scope != fit_tables.ALL_STEMS:
            all_stems = Leaderboard({fit.title: fit.all_stems for fit in fits})
            table = fit_tables.build_leaderboard_table(all_stems, fit_tables.ALL_STEMS, "leaderboard_all_stems")
            parts.append(replace(table, is_collapsed=True))
    else:
        parts += rho_tables
    parts.append(fit_tables.build_tuning_table(leaderboard))
    conditions = [condition for group in study.lexicon_groups for condition in group.conditions]
    tuning_note = glossary.describe_tuning(
        {condition.label: condition.entry.recipe for condition in conditions},
        list(dict.fromkeys(name for fit in leaderboard.fits.values() for name in fit.tuning)),
    )
    question = "Which learner is most like people?" if len(ranked.ranking) > 1 else "Is the learner like people?"
    yield Section(
        PEOPLE,
        parts,
        question,
        ranked.verdict,
        [f"These results are{scope.removeprefix(',')}{experiments}. {tuning_note}"],
    )

    if len(fits) > 1:
        tables = [
            replace(table, key=f"people{number}_rho", is_collapsed=True) for number, table in enumerate(rho_tables, 1)
        ]
        yield Section("Each experiment", [plots.plot_experiments(leaderboard, scope) if is_plotted else None, *tables])
    for number, (title, fit) in enumerate(leaderboard.fits.items(), start=1):
        if len(fit.learners) <= MAX_SCATTER_LEARNER_COUNT and len(fits) <= MAX_SCATTER_EXPERIMENT_COUNT:
            details = build_form_details(fit, study.named.get(title))
            yield Section("Each form", list(details)).qualify(title + scope, f"people{number}_" * (len(fits) > 1))


def _build_lexicon_sections(study: Study, group: LexiconGroup) -> Iterator[Section]:
    conditions = group.conditions
    finished = [condition for condition in conditions if condition.runs]

    parts: list[Plot | ResultTable | None]
    if plot := development.plot_development(conditions):
        parts = [plot, development.build_development_table(conditions), development.plot_paths(conditions)]
        yield Section(DEVELOPMENT, parts, "Is there a U-shaped curve?", development.describe_development(conditions))

    effect_table = estimates.build_effect_table(conditions)
    frequency_table = replace(estimates.build_frequency_table(conditions), is_collapsed=True)
    parts = [plots.plot_training_sets(conditions), effect_table, frequency_table]
    question = "How do the training set and the model affect accuracy?"
    yield Section(EFFECTS, parts, question, estimates.describe_effects(effect_table))

    is_covered_by_effects = len(finished) > 1 and all(condition.training_set for condition in finished)
    has_test_words = any(results.counts["all"] for condition in finished for results in condition.results)
    is_plotted = has_test_words and len(finished) <= MAX_PLOTTED_CONDITION_COUNT and not is_covered_by_effects
    parts = [plots.plot_accuracy(finished) if is_plotted else None, *accuracy_tables.build_accuracy_tables(conditions)]
    answer = accuracy_tables.describe_accuracy(finished) if finished else ""
    yield Section(ACCURACY, parts, "How accurate is each learner on unseen words?", answer)

    curves = list(development.plot_learning_curves(conditions))
    yield Section(CURVES, curves, "How does accuracy grow with experience?", development.describe_growth(conditions))

    detail_tables = [
        *accuracy_tables.build_label_tables(conditions),
        accuracy_tables.build_error_table(conditions),
        *accuracy_tables.build_breakdown_tables(conditions),
    ]
    yield Section("Accuracy in detail", detail_tables)
    yield from _build_correlation_sections(study, group)
    data_tables = accuracy_tables.build_data_tables(group.sizes, conditions)
    yield Section("Data and method", [*data_tables, _build_method_table(study, conditions)])


def _build_correlation_sections(study: Study, group: LexiconGroup) -> Iterator[Section]:
    for number, (key, pooled_fits) in enumerate(group.pooled_fits.items(), start=1):
        experiment = study.named.get(key)
        spellings = {}
        if experiment:
            spelled_forms = experiment.forms[experiment.forms["spelling"] != ""]
            spellings = dict(zip(spelled_forms["lemma"], spelled_forms["spelling"], strict=True))
        tables = build_correlation_tables(pooled_fits, key, experiment)
        section = Section("Nonce words by type", [*tables, plots.plot_responses(pooled_fits, spellings)])
        has_several = len(group.pooled_fits) > 1
        yield section.qualify(study.experiment_titles[key], f"experiment{number}_") if has_several else section


def _define_names(conditions: Sequence[Condition], fits: Sequence[StudyFit]) -> dict[str, dict[str, str]]:
    """Return the explanations of the learners, of the parts of the paper's names for them, and of the experiments."""
    learners = {}
    for condition in conditions:
        if condition.results:
            name = "the paper's conditions" if condition.entry.recipe in PAPER_RECIPES else condition.entry.recipe
            learners[name] = glossary.describe_learner(name, condition.results[0].learner.description)
    if any(fit.test_half and fit.test_half.tuning for fit in fits):
        learners[TUNED_SUFFIX.strip()] = "The same learner, with the settings that fit each experiment's dev half best."
    paper_names = PAPER_RECIPES.keys() & {condition.entry.recipe for condition in conditions}
    return {
        "Learners": learners,
        "Parts of a condition's name": glossary.explain_condition_names(paper_names),
        "Experiments": {fit.title: glossary.describe_experiment(fit.title, fit.all_stems) for fit in fits},
    }


def _build_method_table(study: Study, conditions: Sequence[Condition]) -> ResultTable:
    records = [results for condition in conditions for results in condition.results]
    entries = [condition.entry for condition in conditions]
    experiment_keys = [key for condition in conditions for run in condition.runs for key in run.fits]
    libraries = ("hf-pasttense", "torch", "transformers")
    values_by_label = {
        "data": [f"{entry.data} (SHA-256 {entry.data_sha256[:12]})" for entry in entries],
        "experiments": [study.experiment_titles[key] for key in experiment_keys] or ["none"],
        "settings": [f"{key}={value}" for entry in entries for key, value in entry.settings.items()],
        "seeds": [str(record.seed) for record in records],
        "dev split": [record.dev.split or "none" for record in records],
        "precision": [f"{record.precision} on {record.training.device}" for record in records],
        "libraries": [f"{name} {record.versions[name]}" for record in records for name in libraries],
    }
    overlap_count = sum(record.dev.split == "paper" and record.dev.also_in_training > 0 for record in records)
    note = f"In {overlap_count} runs, some dev stems were also trained on, as in the paper." if overlap_count else ""
    rows = [[label, ", ".join(dict.fromkeys(values))] for label, values in values_by_label.items() if values]
    return ResultTable("Method", note, ["item", "value"], rows, "method", is_collapsed=True)
