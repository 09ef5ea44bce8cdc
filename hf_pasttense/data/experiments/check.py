"""`data check` and `experiments`: report how data is read, and list the named experiments."""

import logging

from hf_pasttense import Record
from hf_pasttense.data.experiments.experiment import (
    FORM_INDEX,
    IS_ADDED,
    PRODUCTION,
    RATING,
    Experiment,
    compute_noise_ceiling,
    get_response_column,
)
from hf_pasttense.data.experiments.filters import Conditions
from hf_pasttense.data.experiments.layout import NoResponsesError, detect_tasks, read_experiment_table
from hf_pasttense.data.experiments.missing_codes import MissingCodes
from hf_pasttense.data.experiments.named import get_named_experiment, get_whole_experiments
from hf_pasttense.data.experiments.reader import build_experiment, load_experiment
from hf_pasttense.data.experiments.wide import MIN_COLUMN_COUNT
from hf_pasttense.data.lexicons.language import normalize_language_code
from hf_pasttense.data.lexicons.lexicon import check_lexicon
from hf_pasttense.data.lexicons.named_sources import LEXICON_NAMES, is_named_source
from hf_pasttense.errors import InputError
from hf_pasttense.io.headings import ColumnNames, HeaderNotFoundError
from hf_pasttense.io.sources import Source, get_source_name
from hf_pasttense.io.tables import Table

logger = logging.getLogger(__name__)

EXPERIMENT_ADVICE = (
    "For an experiment, name its responses with --columns response=HEADING or rating=HEADING, its column for each "
    "participant with participants=FIRST:LAST, or its column for each item with items=FIRST:LAST."
)
MIN_ROWS_PER_STEM = 1.5  # for a `count` column to count answers, because a lexicon has few variants
LISTED_FIELDS = ("language", "task", "stems", "people", "ceiling", "licence", "lexicon", "citation")


def check_data(
    data: Source,
    dev: Source | None = None,
    test: Source | None = None,
    columns: ColumnNames = None,
    language: str | None = None,
    notation: str | None = None,
    task: str | None = None,
    by: str | None = None,
    *,
    where: Conditions = None,
    missing: MissingCodes = None,
    cluster: str | None = None,
) -> Record:
    """Report how a lexicon or an experiment is read.

    Args:
        data: The name of a lexicon or an experiment, or a table. A table with responses is an experiment.
        dev: A lexicon's validation words.
        test: A lexicon's test words.
        columns: The headings or column numbers by role, such as "lemma=Stamm,form=Plural".
        language: The language code.
        notation: The notation of a lexicon's words.
        task: An experiment's main task.
        by: The heading of a column whose values subdivide an experiment's form types.
        where: Conditions that an experiment's rows must meet, such as "rt>200".
        missing: The responses that stand for a missing one, as in "-99,999".
        cluster: The heading of a column that groups an experiment's stems.

    Returns:
        The report of a lexicon, the report of an experiment under `experiment`, or both for a name that both have.
    """
    experiment = None
    code = normalize_language_code(language)
    if get_named_experiment(data) or task or by or where or cluster:
        experiment = load_experiment(
            data, None, columns, "", code, task, by, "--columns", where=where, missing=missing, cluster=cluster
        )
    elif dev is None and test is None and (table := _read_response_table(data, columns, missing)):
        experiment = build_experiment(table, get_source_name(data), None, "", code, None, None)

    report: Record = {}
    if experiment is None or (isinstance(data, str) and data in LEXICON_NAMES):
        try:
            report = check_lexicon(data, dev, test, columns, language, notation)
        except HeaderNotFoundError as error:
            raise InputError(f"{error}\n{EXPERIMENT_ADVICE}") from None
        if any(
            len(file["ignored"]) >= MIN_COLUMN_COUNT and "frequency" not in file["columns"] for file in report["files"]
        ):
            logger.info(f"No responses were found, so this is read as a lexicon. {EXPERIMENT_ADVICE}")
    if experiment is not None:
        report |= {"name": experiment.name, "experiment": describe_experiment(experiment)}
    return report


def _read_response_table(data: Source, columns: ColumnNames, missing: MissingCodes) -> Table | None:
    """Return the table in `data` if `compare` would find responses in it, unless those are a lexicon's token counts."""
    if is_named_source(data):
        return None
    try:
        table = read_experiment_table(data, columns, "--columns", missing)
        detect_tasks(table, None)
    except NoResponsesError:
        return None
    if table.get_heading_key(PRODUCTION) == "count" and PRODUCTION not in table.overrides:
        item_count = len(set(zip(table.get_column("lemma"), table.get_features(), strict=True)))
        return table if len(table.lines) >= MIN_ROWS_PER_STEM * item_count else None
    return table


def describe_experiment(experiment: Experiment, counts_added_forms: bool = False) -> Record:
    """Return the sizes, the form types and the noise ceiling of the main task of `experiment`.

    The `unproduced_forms`, which were added with a share of 0, are in the other counts only if `counts_added_forms`.
    """
    responses = experiment.responses[experiment.task]
    ceiling = compute_noise_ceiling(responses, experiment.forms["type"])
    answered_forms = experiment.forms.dropna(subset=get_response_column(experiment.task))
    trials = experiment.long_trials
    assert trials is not None
    is_unproduced = answered_forms.index.isin(trials.loc[trials[IS_ADDED], FORM_INDEX])
    if not counts_added_forms:
        answered_forms = answered_forms[~is_unproduced]
    return {
        "task": experiment.task,
        "tasks": list(experiment.responses),
        "stems": int(answered_forms["lemma"].nunique()),
        "forms": len(answered_forms),
        "unproduced_forms": int(is_unproduced.sum()),
        "participants": experiment.participants,
        "trials": len(responses.form),
        "rating_range": _get_rating_range(experiment),
        "rows_per_participant_and_stem": _count_rows_per_participant_and_stem(experiment),
        "ceiling": ceiling.value,
        "reliability": ceiling.reliability,
        "types": answered_forms["type"].value_counts(sort=False).to_dict(),
        "exclusions": experiment.exclusions,
        "reading": experiment.reading,
    }


def _get_rating_range(experiment: Experiment) -> list[float] | None:
    if RATING not in experiment.responses or not len(experiment.responses[RATING].value):
        return None
    ratings = experiment.responses[RATING].value
    return [float(ratings.min()), float(ratings.max())]


def _count_rows_per_participant_and_stem(experiment: Experiment) -> list[int] | None:
    """Return the lowest and the highest count of one participant's responses to one stem in the main task."""
    trials = experiment.long_trials
    if trials is None or experiment.participants is None:
        return None
    responses = trials.loc[(trials["task"] == experiment.task) & trials["value"].notna(), ["participant", "lemma"]]
    counts = responses.value_counts(sort=False)
    return [int(counts.min()), int(counts.max())]


def list_experiments() -> dict[str, Record]:
    """Return the LISTED_FIELDS of each named experiment, without a download. Each also has -dev and -test halves."""
    return {
        name: {field: getattr(experiment, field) for field in LISTED_FIELDS}
        for name, experiment in get_whole_experiments().items()
    }
