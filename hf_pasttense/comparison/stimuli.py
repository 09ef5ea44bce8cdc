"""`stimuli`: nonce stems on which models disagree, for a new experiment."""

import logging
import math
from collections.abc import Mapping
from functools import cache
from itertools import chain, combinations
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from hf_pasttense import Record
from hf_pasttense.comparison.export import check_export, export_experiment
from hf_pasttense.comparison.forms import load_stimuli
from hf_pasttense.comparison.models import load_compared_model, name_models
from hf_pasttense.comparison.nonce_stems import POOL_COLUMNS, WordFilter, generate_stems, read_candidates
from hf_pasttense.data.experiments.experiment import CHOICE, RATING, SPELLING_COLUMNS
from hf_pasttense.data.experiments.form_types import MIN_FORMS_PER_TYPE, POOLED, assign_types
from hf_pasttense.data.lexicons.lexicon import load_lexicon
from hf_pasttense.data.lexicons.snapshot import LexiconSnapshot
from hf_pasttense.errors import InputError, suppress_notices
from hf_pasttense.evaluation.rho import compute_log_odds
from hf_pasttense.io.headings import ColumnNames
from hf_pasttense.io.output_directory import check_file_is_new, stage_new_file
from hf_pasttense.io.sources import FilePath, Source
from hf_pasttense.io.text import save_table
from hf_pasttense.learners.base import Learner
from hf_pasttense.morphology.pairs import Pair, Stem
from hf_pasttense.morphology.segments import split_segments
from hf_pasttense.runs.loading import UserLearners

logger = logging.getLogger(__name__)

MAX_STIMULUS_COUNT = 1000
POOL_SIZE_PER_STIMULUS, MIN_POOL_SIZE, MAX_POOL_SIZE = 50, 1000, 4000  # the stems that the models inflect
FORMS_PER_MODEL = 5
ENDING_LENGTH = 2  # segments
MIN_ENDING_COUNT = 10  # so an ending has at most a tenth of the stems, if the pool allows
STEM_KEYS = ["lemma", "features"]
ITEM = "item"  # a column that numbers the stems of the pool


def stimuli(
    models: Any,
    count: int = 40,
    output: FilePath | None = None,
    *,
    candidates: Source | None = None,
    columns: ColumnNames = None,
    export: str | None = None,
    output_dir: FilePath | None = None,
    task: str | None = None,
    features: str = "",
    seed: int = 42,
    data: Source | None = None,
    learner: UserLearners = None,
) -> list[Record]:
    """Select nonce stems on which the models disagree, and optionally export an experiment that presents them.

    Args:
        models: A list, or a mapping from names, of at least two runs, Hub ids or recipes.
        count: The number of stems.
        output: A new CSV file for the rows. By default nothing is written.
        candidates: A word list or a table of stems to select from. By default stems are generated.
        columns: The headings of the columns of `candidates` that are not recognized.
        export: "jspsych" for a browser experiment with its lists, or "csv" for the lists alone.
        output_dir: The directory for `export`.
        task: The task of `export`: "choice" (the default), "rating" or "production".
        features: The features of every stem. By default a generated stem has those of a random training word.
        seed: The seed of the stem generator and of the lists' order.
        data: The lexicon on which recipes are trained.
        learner: The classes that runs of a user's own learners need.

    Returns:
        A row for each competing form of each stem, with each model's share for that form.
    """
    sources = name_models(models)
    if len(sources) < 2:
        raise InputError("Give at least two models, for them to disagree.")
    if not 1 <= count <= MAX_STIMULUS_COUNT:
        raise InputError(f"count must be between 1 and {MAX_STIMULUS_COUNT:,}.")
    if output is not None:
        check_file_is_new(Path(output))
    output_directory = check_export(export, output_dir, task, [*sources.values(), candidates, data])
    learners, word_filter = _load_learners(sources, data, learner)
    snapshot = word_filter.snapshot

    if candidates is None:
        pool_size = min(max(MIN_POOL_SIZE, POOL_SIZE_PER_STIMULUS * count), MAX_POOL_SIZE)
        pool = generate_stems(word_filter, pool_size, features, seed)
    else:
        pool = read_candidates(word_filter, candidates, columns, features)
    pool[ITEM] = pool.groupby(STEM_KEYS, sort=False).ngroup()
    if any(pool["form"]):
        rows = _add_shares(
            _require_rivals(_add_spellings(_drop_illegal_forms(pool, word_filter), word_filter)), learners
        )
    else:
        rows = _add_spellings(_propose_forms(pool, learners, word_filter), word_filter)
        rows = _add_shares(_select_rivals(_add_shares(_require_rivals(rows), learners), snapshot), learners)
    rows = _select_stems(rows, count, snapshot)

    spelling_columns = SPELLING_COLUMNS if snapshot.is_transcribed and any(rows["spelling"]) else []
    feature_columns = ["features"] if snapshot.features.tags else []
    share_columns = [f"share_{name}" for name in learners]
    rows = rows[["lemma", "form", *feature_columns, "type", *spelling_columns, "disagreement", *share_columns]].round(4)
    if output_directory:
        export_experiment(rows, snapshot, output_directory, str(export), task or CHOICE, seed)
    if output is not None:
        with stage_new_file(Path(output)) as staged_path:
            save_table(staged_path, rows)
    return rows.to_dict("records")


def _load_learners(
    sources: Mapping[str, Any], data: Source | None, user_learners: UserLearners
) -> tuple[dict[str, Learner], WordFilter]:
    get_lexicon = cache(lambda: None if data is None else load_lexicon(data).merge_splits())
    learners, snapshots = {}, []
    for name, source in sources.items():
        model = load_compared_model(source, get_lexicon, user_learners)
        if model.learner is None or model.snapshot is None:
            raise InputError(f"{name} cannot inflect new stems. Give a run, or a recipe with --data.")
        learners[name] = model.learner
        snapshots.append(model.snapshot)
    LexiconSnapshot.from_members(snapshots)  # raises InputError unless they share their notation and features
    if not any(snapshot.has_words for snapshot in snapshots):
        raise InputError("New stems are modelled on a lexicon, and these models were published without theirs.")
    return learners, WordFilter(sorted(snapshots, key=lambda snapshot: not snapshot.has_words))


def _propose_forms(pool: pd.DataFrame, learners: Mapping[str, Learner], word_filter: WordFilter) -> pd.DataFrame:
    """Return a row for each legal, novel form among the best that any of `learners` gives a stem of `pool`."""
    stems = list(map(Stem, pool["lemma"], pool["features"]))
    proposals = zip(*(learner.list_best_forms(stems, FORMS_PER_MODEL) for learner in learners.values()), strict=True)
    forms_by_stem = [
        [
            form
            for form in dict.fromkeys(chain(*forms_by_learner))
            if word_filter.is_legal_form(stem.lemma, form) and not word_filter.is_real(form)
        ]
        for stem, forms_by_learner in zip(stems, proposals, strict=True)
    ]
    return _require_rivals(pool.assign(form=forms_by_stem).explode("form").dropna().reset_index(drop=True))


def _drop_illegal_forms(pool: pd.DataFrame, word_filter: WordFilter) -> pd.DataFrame:
    """Omit the user's forms that add a sequence which the lexicon clearly avoids, or an untrained symbol."""
    violations = map(word_filter.phonotactics.find_violations, pool["lemma"], pool["form"])
    is_illegal = pool["form"].map(word_filter.has_untrained_symbols) | np.array(list(map(bool, violations)))
    if is_illegal.any():
        forms = ", ".join(pool["form"][is_illegal])
        logger.warning(f"Forms with a symbol or a sequence that the lexicon avoids are left out: {forms}.")
    return pool[~is_illegal]


def _add_spellings(rows: pd.DataFrame, word_filter: WordFilter) -> pd.DataFrame:
    """Fill the blank spellings of `rows`. Omit a row if a derived spelling is missing, real or misleading."""
    spell = cache(word_filter.speller.spell)
    given = rows[SPELLING_COLUMNS] if word_filter.snapshot.is_transcribed else rows[SPELLING_COLUMNS].map(lambda _: "")
    spellings = [text or spell(lemma) or "" for lemma, text in zip(rows["lemma"], given["spelling"], strict=True)]
    if not any(spellings):
        logger.warning(f"{word_filter.snapshot.data} has too few spellings to spell new words, so these have none.")
        return rows
    form_spellings = [
        text or spell(lemma, form, spelling) or ""
        for lemma, form, spelling, text in zip(
            rows["lemma"], rows["form"], spellings, given["form_spelling"], strict=True
        )
    ]
    unusable = word_filter.find_real_spellings(spellings + form_spellings) | {""}
    rows = rows.assign(spelling=spellings, form_spelling=form_spellings)
    is_unusable = rows[SPELLING_COLUMNS].isin(unusable)
    is_misread = cache(word_filter.is_misread)
    is_unusable["spelling"] |= np.array(list(map(is_misread, rows["lemma"], spellings)))
    is_unusable["form_spelling"] |= np.array(
        [  # a suffixed form is read like its stem
            not form.startswith(lemma) and is_misread(form, spelling)
            for lemma, form, spelling in zip(rows["lemma"], rows["form"], form_spellings, strict=True)
        ]
    )
    rows = rows[~(is_unusable & (given == "")).any(axis=1)]
    rows = rows[rows.groupby("spelling")["lemma"].transform("first") == rows["lemma"]]
    return rows[~rows.duplicated([ITEM, "form_spelling"], keep=False)]


def _require_rivals(rows: pd.DataFrame) -> pd.DataFrame:
    """Return the `rows` of the stems that have several forms. Raise InputError if there are none."""
    rows = rows[rows.duplicated(ITEM, keep=False)].reset_index(drop=True)
    if rows.empty:
        raise InputError(
            "No stem has two rival forms that are legal, novel and spellable. Train on a larger lexicon, or give "
            "--candidates a table with a row for each 'lemma' and 'form'."
        )
    return rows


def _add_shares(rows: pd.DataFrame, learners: Mapping[str, Learner]) -> pd.DataFrame:
    """Add each learner's share of each form among its stem's `rows`, and the stem's `disagreement`.

    `disagreement` is the total variation distance between two learners' shares, as a mean over the pairs of learners.
    """
    pairs = list(map(Pair, rows["lemma"], rows["form"], rows["features"]))
    items = rows[ITEM].to_numpy()
    shares = {
        f"share_{name}": special.expit(compute_log_odds(np.array(learner.compute_scores(pairs)), items))
        for name, learner in learners.items()
    }
    distances = np.mean([np.abs(first - second) for first, second in combinations(shares.values(), 2)], axis=0)
    return rows.assign(**shares, disagreement=np.bincount(items, distances)[items] / 2)


def _derive_base_types(rows: pd.DataFrame, snapshot: LexiconSnapshot) -> pd.Series:
    """Return the type that each of `rows` has if no rival shares it. A type that is rare in `rows` is POOLED."""
    isolated = rows.assign(type="", features=rows.index.astype(str), is_attested=True)  # no two rows compete
    with suppress_notices():
        return assign_types(isolated, "", snapshot.language, snapshot.is_english_past)


def _select_rivals(rows: pd.DataFrame, snapshot: LexiconSnapshot) -> pd.DataFrame:
    """Keep each learner's best form of each stem, and the likeliest two at least, with one form of each type."""
    shares = rows.filter(like="share_")
    is_best = rows.index.isin(shares.groupby(rows[ITEM]).idxmax().to_numpy().ravel())
    rows = rows.assign(type=_derive_base_types(rows, snapshot), is_best=is_best, priority=shares.mean(axis=1) + is_best)
    rows = rows[rows["type"] != POOLED].sort_values([ITEM, "priority"], ascending=[True, False])
    rows = rows.drop_duplicates([ITEM, "type"])
    return _require_rivals(rows[rows["is_best"] | (rows.groupby(ITEM).cumcount() < 2)])


def _select_stems(rows: pd.DataFrame, count: int, snapshot: LexiconSnapshot) -> pd.DataFrame:
    """Return the `rows` of up to `count` stems, with the `type` that `compare` derives, and counts, for each form."""
    rows = rows.assign(type=_derive_base_types(rows, snapshot)).sort_values([ITEM, "type"], ignore_index=True)
    stems = _describe_stems(rows)
    min_type_size = min(MIN_FORMS_PER_TYPE, count, len(stems))
    while not stems.empty:
        stems = stems[stems.groupby("contrast")["contrast"].transform("size") >= min_type_size]
        items = _choose_items(stems, count, min_type_size)
        selected = rows[rows[ITEM].isin(items)].sort_values("disagreement", ascending=False, kind="stable")
        if len(items) < MIN_FORMS_PER_TYPE:
            break
        # The types of a choice depend on the rivals too, so they are the smallest that any task gives.
        types = load_stimuli(selected[POOL_COLUMNS[:3]], snapshot, CHOICE).forms["type"]
        is_uncounted = types.str.contains(POOLED, regex=False) | (types.map(types.value_counts()) < min_type_size)
        if not is_uncounted.any():
            selected["type"] = load_stimuli(selected[POOL_COLUMNS[:3]], snapshot, RATING).forms["type"].to_numpy()
            break
        stems = stems.drop(selected[ITEM][is_uncounted.to_numpy()].unique())
    if stems.empty:
        raise InputError(
            f"No {min_type_size} stems share their types of form, so `compare` could not correlate them. "
            "Give more stems, or more similar ones, with --candidates."
        )
    if len(items) < count:
        logger.warning(
            f"Only {len(items)} of {count} stems were found with legal rival forms of types that `compare` counts."
        )
    if len(items) < MIN_FORMS_PER_TYPE:
        logger.warning(f"`compare` needs at least {MIN_FORMS_PER_TYPE} stems of a type.")
    return selected


def _describe_stems(rows: pd.DataFrame) -> pd.DataFrame:
    """Return each ITEM's `contrast`, `ending` and `direction`, ordered by its count of best forms and `disagreement`.

    `contrast` is the stem's types. `direction` is the learner that ranks its first form highest within the contrast.
    Disagreement alone would also select stems on which a confident and an uncertain model prefer the same form.
    """
    best_rows = rows.filter(like="share_").groupby(rows[ITEM]).idxmax()
    stems = rows.drop_duplicates(ITEM).set_index(ITEM)
    contrasts = rows.groupby(ITEM)["type"].agg("\n".join)
    ranks = stems.filter(like="share_").groupby(contrasts).rank()
    endings = stems["lemma"].map(lambda lemma: "".join(split_segments(lemma)[-ENDING_LENGTH:]))
    if endings.nunique() < MIN_ENDING_COUNT:  # the lemmas share a suffix, as infinitives do
        endings = stems["lemma"].map(lambda lemma: "".join(split_segments(lemma)[-2 * ENDING_LENGTH :]))
    stems = stems.assign(
        contrast=contrasts, ending=endings, direction=ranks.idxmax(axis=1), best_form_count=best_rows.nunique(axis=1)
    )
    return stems.sort_values(["best_form_count", "disagreement"], ascending=False, kind="stable")


def _choose_items(stems: pd.DataFrame, count: int, min_type_size: int) -> pd.Index:
    """Return the first `count` items of `stems`, with varied endings, and with enough of each contrast to correlate.

    The directions alternate. `rho` compares rankings within a type, so it cannot distinguish two learners on stems
    where one of them has the higher share throughout.
    """
    while True:
        rounds = stems.groupby("ending").cumcount() // math.ceil(count / MIN_ENDING_COUNT)
        varied = stems.loc[rounds.sort_values(kind="stable").index]
        chosen = varied.loc[varied.groupby("direction").cumcount().sort_values(kind="stable").index[:count]]
        contrast_sizes = chosen["contrast"].value_counts()
        if len(contrast_sizes) <= 1 or contrast_sizes.min() >= min_type_size:
            return chosen.index
        stems = stems[stems["contrast"] != contrast_sizes.index[-1]]
