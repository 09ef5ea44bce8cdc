"""What a paper needs to report a comparison: its `provenance`, and a methods paragraph."""

import hashlib
import platform
from collections.abc import Iterable, Iterator, Mapping
from importlib.metadata import version

import numpy as np

from hf_pasttense import Record
from hf_pasttense.comparison.models import ComparedModel
from hf_pasttense.data.experiments.experiment import CHOICE, CLUSTER, PRODUCTION, RATING
from hf_pasttense.data.experiments.named import get_named_experiment
from hf_pasttense.data.lexicons.named_sources import NAMED_SOURCES
from hf_pasttense.data.lexicons.snapshot import LexiconSnapshot
from hf_pasttense.evaluation.fit import BASELINE, ExperimentFit
from hf_pasttense.evaluation.participants import PERMUTATION_SEED
from hf_pasttense.evaluation.rho import FOLD_SEED
from hf_pasttense.references import format_citation, load_entries
from hf_pasttense.runs.record import compute_fingerprint, redact_paths

LIBRARIES = ("hf-pasttense", "numpy", "pandas", "scipy", "torch", "transformers")
RESPONSE_TITLES = {RATING: "mean ratings", PRODUCTION: "shares of productions", CHOICE: "shares of choices"}
CONTROL_TITLES = {
    "change": "the change that the form makes",
    "length": "its length in segments",
    BASELINE: "the frequency baseline",
}


def describe_provenance(
    fit: ExperimentFit, models: Mapping[str, ComparedModel], baseline_snapshot: LexiconSnapshot | None, by: str | None
) -> Record:
    """Return the versions, the hashes of the data, each model's settings, the seeds and the keys of the references."""
    experiment = fit.experiment
    assert experiment is not None
    named = get_named_experiment(experiment.name)
    records = {name: _describe_model(model, fit[name].log_scores) for name, model in models.items()}
    experiment_record: Record = {
        "name": experiment.name,
        "sha256": experiment.sha256,
        "by": by,
        "clusters": fit.correlator.stem_count if CLUSTER in fit.forms else None,
        "references": list(named.references) if named else [],
    }
    baseline_lexicon = _describe_lexicon(baseline_snapshot)
    cited_records = [experiment_record, baseline_lexicon, *records.values()]
    cited_records += [record["lexicon"] for record in records.values()]
    return {
        "versions": {"python": platform.python_version()} | {library: version(library) for library in LIBRARIES},
        "experiment": experiment_record,
        "learners": records,
        "baseline_lexicon": baseline_lexicon,
        "resamples": fit.correlator.resample_count,
        "seeds": {"resamples": fit.correlator.seed, "folds": FOLD_SEED, "permutations": PERMUTATION_SEED},
        "references": sorted({key for record in cited_records if record for key in record["references"]}),
    }


def _describe_model(model: ComparedModel, log_scores: np.ndarray) -> Record:
    learner = model.learner
    return {
        "class": learner and type(learner).__name__,
        "description": learner and learner.description,
        "recipe": model.recipe_name,
        "settings": learner and redact_paths(learner.settings.to_recipe()),
        "seed": learner and learner.seed,
        "lexicon": _describe_lexicon(model.snapshot),
        "scores_sha256": hashlib.sha256(log_scores.astype("<f8").tobytes()).hexdigest(),
        "references": [key for key in learner.references if key in load_entries()] if learner else [],
    }


def _describe_lexicon(snapshot: LexiconSnapshot | None) -> Record | None:
    """Return the name of `snapshot`, with the number and the hash of its training words if it has them."""
    if snapshot is None:
        return None
    pairs = sorted(snapshot.get_split_pairs("train"))
    return {
        "name": snapshot.data,
        "words": len(pairs) or None,
        "sha256": compute_fingerprint([list(pair) for pair in pairs]) if pairs else None,
        "references": list(NAMED_SOURCES[snapshot.data].references) if snapshot.data in NAMED_SOURCES else [],
    }


def write_methods(result: Record) -> str:
    """Return a paragraph on how `result`, the record of `compare`, was obtained."""
    sentences = [*_describe_data(result), *_describe_learners(result), *_describe_analysis(result)]
    return " ".join(sentences)


def _describe_data(result: Record) -> Iterator[str]:
    provenance = result["provenance"]
    sizes = [f"{result[unit]:,} {unit}" for unit in ("stems", "forms", "participants") if result[unit]]
    yield (
        f"We used hf-pasttense {provenance['versions']['hf-pasttense']} to compare models with the "
        f"{RESPONSE_TITLES[result['task']]} in {result['experiment']}{_cite(provenance['experiment']['references'])}, "
        f"which has {_join_all(sizes)}."
    )
    for exclusion in result["exclusions"]:
        counts = [f"{exclusion[unit]:,} {unit}" for unit in ("trials", "participants", "stems") if exclusion[unit]]
        yield f"The condition {exclusion['filter']} excluded {_join_all(counts) or 'no trials'}."


def _describe_learners(result: Record) -> Iterator[str]:
    for name, model in result["provenance"]["learners"].items():
        description = model["description"] or "A table of predictions"
        description = description.partition(", after ")[0] if model["references"] else description
        sentence = f"The model {name} is {description[:1].lower()}{description[1:]}{_cite(model['references'])}"
        if lexicon := model["lexicon"]:
            size = f"{lexicon['words']:,} words of " if lexicon["words"] else ""
            sentence += f", trained on {size}{lexicon['name']}{_cite(lexicon['references'])} with seed {model['seed']}"
        yield f"{sentence}."
        if tuning := result["learners"][name]["tuning"]:
            settings = ", ".join(f"{key} = {value}" for key, value in tuning["settings"].items()) or "its defaults"
            yield (
                f"Its settings were selected from {tuning['candidates']} by {len(tuning['settings_by_fold'])}-fold "
                f"cross-validation over stems, and each stem was scored under the settings that the other folds "
                f"selected (most often {settings})."
            )


def _describe_analysis(result: Record) -> Iterator[str]:
    provenance = result["provenance"]
    by, cluster_count = provenance["experiment"]["by"], provenance["experiment"]["clusters"]
    predictor = "log odds" if result["task"] == CHOICE else "scores"
    yield (
        f"Fit (rho) is Spearman's correlation of a model's {predictor} with the responses within each type of form"
        f"{f' and each value of {by}' if by else ''}, averaged over types by their numbers of forms, on the "
        f"{result['shared_forms']:,} forms that all models score."
    )
    controls = _join_all([CONTROL_TITLES.get(name, name) for name in result["controls"]])
    yield f"The controlled fit is the partial rank correlation given {controls}."
    if result["baseline"]:
        yield f"The baseline counts the words of {provenance['baseline_lexicon']['name']} that make a form's change."
    units = f"the {cluster_count} clusters of stems" if cluster_count else "the stems"
    yield (
        f"The 95% intervals and the paired tests come from {provenance['resamples']:,} bootstrap resamples of {units}, "
        "with a standard error no lower than that under independence, and p-values have Holm's correction."
    )
    if result["ceiling"] is not None:
        yield "The noise ceiling is the square root of the Spearman-Brown corrected split-half reliability."
    if result["group_differences"]:
        yield "Groups were compared by permuting the participants' group labels."


def _cite(keys: Iterable[str]) -> str:
    citations = [format_citation(key).replace(" (", ", ").removesuffix(")") for key in keys]
    return f" ({'; '.join(citations)})" if citations else ""


def _join_all(phrases: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(phrases[:-1]), *phrases[-1:]]))
