"""`compare`: the fit of several models to one experiment."""

import logging
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from hf_pasttense import Record
from hf_pasttense.comparison.covariates import RequestedControls
from hf_pasttense.comparison.models import (
    ComparedModel,
    load_compared_model,
    name_models,
    read_predictions,
    select_main_snapshot,
)
from hf_pasttense.comparison.provenance import describe_provenance, write_methods
from hf_pasttense.comparison.record import describe_fit
from hf_pasttense.data.experiments.check import describe_experiment
from hf_pasttense.data.experiments.experiment import Experiment
from hf_pasttense.data.experiments.filters import Conditions
from hf_pasttense.data.experiments.missing_codes import MissingCodes
from hf_pasttense.data.experiments.named import get_named_experiment
from hf_pasttense.data.experiments.reader import adapt_to_model, load_experiment, restore_written_words
from hf_pasttense.data.lexicons.language import normalize_language_code, normalize_notation_name
from hf_pasttense.data.lexicons.lexicon import Lexicon, load_lexicon
from hf_pasttense.data.lexicons.snapshot import LexiconSnapshot
from hf_pasttense.errors import DataUnavailableError, InputError
from hf_pasttense.evaluation.accuracy import count_unseen_symbols
from hf_pasttense.evaluation.fit import (
    BASELINE,
    compute_baseline_scores,
    compute_fit,
    read_published_scores,
)
from hf_pasttense.evaluation.leaderboard import create_baseline_snapshot
from hf_pasttense.evaluation.rho import RankCorrelator
from hf_pasttense.evaluation.tuning import cross_validate, score_candidates
from hf_pasttense.io.headings import ColumnNames
from hf_pasttense.io.sources import FilePath, Source
from hf_pasttense.runs.loading import UserLearners

logger = logging.getLogger(__name__)

LICENCE_NOTICE = (
    "The source of {name} states no licence. The output holds its words and responses, in full in trials.csv and "
    "forms.csv, so ask its authors before you share it."
)


def compare(
    models: Any,
    experiment: Source,
    output_dir: FilePath | None = None,
    *,
    task: str | None = None,
    by: str | None = None,
    where: Conditions = None,
    control: str | Sequence[str] = (),
    cluster: str | None = None,
    tune: bool = False,
    missing: MissingCodes = None,
    columns: ColumnNames = None,
    features: str = "",
    language: str | None = None,
    notation: str | None = None,
    data: Source | None = None,
    learner: UserLearners = None,
) -> Record:
    """Measure how well each model fits people, and which models can be told apart.

    Args:
        models: A list, or a mapping from names, of runs, Hub ids, tables of predictions, `Learner`s and recipes.
        experiment: The name of an experiment, or a table of responses.
        output_dir: The directory for the page, its figures and its tables. By default nothing is written.
        task: The main task: "rating", "production" or "choice". By default it is detected.
        by: A column of `experiment` by which the types of form are split. If each participant has one value in it, the
            groups of participants are compared too.
        where: Conditions that a row of `experiment` must meet, such as "task=wug" or "rt>200".
        control: More controls for `rho_controlled`: columns of `experiment`, "phonotactics", or names of `models`.
        cluster: A column of `experiment` whose values the intervals resample in place of the stems.
        tune: Whether to select each learner's settings by cross-validation over the stems.
        missing: The codes that stand for a missing response, such as "-99,999".
        columns: The headings of the columns of `experiment` that are not recognized.
        features: The features of the forms, where `experiment` has none.
        language: The language of `experiment` and `data`, if no model states one.
        notation: The notation of the words of `data` and of a table `experiment`. By default it is detected.
        data: The lexicon on which untrained models are trained. By default it is a named experiment's.
        learner: The classes that runs of a user's own learners need.

    Returns:
        The record that `pasttense compare --json` prints.
    """
    sources = name_models(models)
    if not sources:
        raise InputError("Give at least one model.")
    inputs = [*sources.values(), experiment, data]
    if output_dir is not None:
        from hf_pasttense.reporting.comparison_report import check_output_directory  # matplotlib is slow to import

        check_output_directory(Path(output_dir), inputs)
    named = get_named_experiment(experiment)
    notation = normalize_notation_name(notation)

    @cache
    def get_lexicon() -> Lexicon | None:
        """Return the lexicon with no word held out, because no real word is tested here."""
        if data is not None:
            return load_lexicon(data, language=language, notation=notation).merge_splits()
        return load_lexicon(named.lexicon).merge_splits() if named and named.lexicon else None

    compared_models = {name: load_compared_model(source, get_lexicon, learner) for name, source in sources.items()}
    snapshots = [model.snapshot for model in compared_models.values() if model.snapshot]
    main_snapshot = select_main_snapshot(compared_models.values())
    if main_snapshot:
        language_tag = main_snapshot.language
    else:
        language_tag = normalize_language_code(language) or (named.language if named else None)
    reading_options: Record = {"where": where, "missing": missing, "cluster": cluster, "notation": notation}
    loaded = load_experiment(
        experiment, main_snapshot, columns, features, language_tag, task, by, "--columns", **reading_options
    )
    lexicon_snapshot = _find_lexicon_snapshot(snapshots, get_lexicon)
    lexicon_pairs = adapt_to_model(loaded, lexicon_snapshot, features).pairs if lexicon_snapshot else []
    controls = RequestedControls.resolve(control, loaded, compared_models, lexicon_snapshot, lexicon_pairs)
    references = read_published_scores(loaded)
    if lexicon_snapshot:
        references[BASELINE] = compute_baseline_scores(lexicon_snapshot, lexicon_pairs)

    log_scores, details = {}, {}
    for name, model in compared_models.items():
        log_scores[name], details[name] = score_model(name, model, loaded, features, language_tag, tune)
    fits, records = {}, []
    for task_name, responses in loaded.responses.items():
        description = describe_experiment(replace(loaded, responses={task_name: responses}), counts_added_forms=True)
        fits[task_name] = compute_fit(
            loaded,
            log_scores,
            task=task_name,
            references=references,
            covariates=controls.build_covariates(task_name, log_scores),
            ceiling=description["ceiling"],
        )
        fits[task_name].reported_rho = named.published_rho if named and not where else {}
        records.append(describe_fit(fits[task_name], description))
    main_record, *other_records = records
    for name, record in main_record["learners"].items():
        record.update(details[name])
    result = {
        "experiment": loaded.name,
        **main_record,
        "other_tasks": {record["task"]: record for record in other_records},
        "exclusions": list(loaded.exclusions),
        "provenance": describe_provenance(fits[loaded.task], compared_models, lexicon_snapshot, by),
        "licence_notice": LICENCE_NOTICE.format(name=loaded.name) if named and named.unlicensed_files else None,
    }
    result["methods"] = write_methods(result)
    if output_dir is not None:
        from hf_pasttense.reporting.comparison_report import write_comparison

        result["report"] = str(write_comparison(Path(output_dir), result, fits[loaded.task], inputs, main_snapshot))
    return result


def _find_lexicon_snapshot(
    snapshots: Sequence[LexiconSnapshot], get_lexicon: Callable[[], Lexicon | None]
) -> LexiconSnapshot | None:
    """Return the words for the baseline: the first of `snapshots` that has any, or else the lexicon."""
    snapshot = next((snapshot for snapshot in snapshots if snapshot.has_words), None)
    with suppress(DataUnavailableError):
        if snapshot is None and (lexicon := get_lexicon()):
            snapshot = create_baseline_snapshot(lexicon)
    if snapshot is None:
        logger.info("There is no baseline, as that needs a lexicon. Name one with --data.")
    return snapshot


def score_model(
    name: str, model: ComparedModel, experiment: Experiment, features: str, language: str | None, tune: bool
) -> tuple[np.ndarray, Record]:
    """Return the log scores of `model` for the forms of `experiment`, and its `unseen_symbols` and `tuning`."""
    details: Record = {"unseen_symbols": None, "tuning": None}
    candidates = None
    if model.learner is None:
        log_scores = read_predictions(model.predictions, experiment, language)
    else:
        snapshot = model.snapshot
        adapted = adapt_to_model(experiment, snapshot, features) if snapshot else restore_written_words(experiment)
        if snapshot and (symbols := count_unseen_symbols(adapted.forms, snapshot)):
            details["unseen_symbols"] = symbols.to_dict()
        if tune:
            candidates = score_candidates(model.learner, adapted.pairs, model.train, model.fixed_keys, name)
        if candidates:
            log_scores, settings = cross_validate(RankCorrelator(experiment.forms, experiment.task), candidates)
            details["tuning"] = {
                "settings": max(settings, key=settings.count),
                "settings_by_fold": settings,
                "candidates": len(candidates.settings),
            }
        else:
            log_scores = np.array(model.learner.compute_scores(adapted.pairs))
    if tune and not candidates:
        logger.warning(f"{name} is not tuned: it has no settings to search, or they need a recipe to train again.")
    return log_scores, details
