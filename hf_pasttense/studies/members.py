"""Which of a study's runs use its `MemberStore`, and filling that store from populations that are already trained."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from hf_pasttense.errors import InputError, RunBusyError
from hf_pasttense.learners.base import TrainingResult
from hf_pasttense.learners.ensemble.learner import Ensemble, MemberSpec
from hf_pasttense.learners.ensemble.store import MemberStore, serialize_settings
from hf_pasttense.learners.hypotheses import BEAM_SIZE
from hf_pasttense.learners.registry import discover_built_in_learners
from hf_pasttense.runs.directory import RunDirectory
from hf_pasttense.runs.recipes import EMPTY_RECIPE
from hf_pasttense.runs.spec import RunSpec
from hf_pasttense.runs.study_directory import StudyDirectory
from hf_pasttense.studies.plan import PlannedRun

MEMBERS_DIRECTORY = "members"


def assign_member_stores(study_dir: StudyDirectory, runs: Sequence[PlannedRun]) -> dict[str, MemberStore]:
    """Return the store of `study_dir` for the name of each of `runs` that may have a member in common with another.

    Those are the unfinished ensembles, and the single learners that have the class and the settings of a member.
    """
    store = MemberStore(study_dir.path / MEMBERS_DIRECTORY)
    pending_runs = [run for run in runs if not study_dir.get_run_dir(run.name).is_finished]
    shareable_runs = [run for run in pending_runs if _is_shareable(run.spec)]
    if not shareable_runs:
        return {}
    member_kinds = {_describe_member(member) for run in runs for member in run.spec.list_member_specs()}
    stores = {}
    for run in shareable_runs:
        spec = run.spec
        is_member = _describe_member(MemberSpec(spec.learner.learner_class, spec.settings)) in member_kinds
        if spec.list_member_specs() or is_member or _is_stored(store, spec):
            stores[run.name] = store
    _import_populations(study_dir, store, [run.spec for run in shareable_runs if run.name in stores])
    return stores


def _is_shareable(spec: RunSpec) -> bool:
    """Return False if the training of `spec` has inputs or outputs that the store does not cover."""
    options = spec.options
    has_observers = bool(options.stages or options.learning_curve)
    has_other_inputs = options.resume_from_checkpoint is not None or bool(spec.list_model_files())
    return spec.learner.learner_class.can_save() and not has_observers and not has_other_inputs


def _is_stored(store: MemberStore, spec: RunSpec) -> bool:
    if not store.path.is_dir():
        return False
    with suppress(InputError):  # the run raises it again
        data = spec.get_training_data()
        return store.get_entry(spec.create_learner(data), data).is_complete
    return False


def _describe_member(member: MemberSpec) -> tuple[type, str]:
    return member.learner_class, serialize_settings(member.settings)


def _import_populations(study_dir: StudyDirectory, store: MemberStore, specs: Sequence[RunSpec]) -> None:
    """Add to `store` the members of the finished populations that have the lexicon and the seed of one of `specs`."""
    lexicons = {(spec.lexicon.sha256, spec.seed, spec.options.fold): spec.lexicon for spec in specs}
    for entry in study_dir.read_manifest().runs:
        lexicon = lexicons.get((entry.data_sha256, entry.seed, entry.fold))
        run_dir = study_dir.get_run_dir(entry.name)
        with suppress(InputError, OSError):  # the members of a damaged run are trained again
            if lexicon and run_dir.is_finished and _is_importable(run_dir):
                settings = {key: value for key, value in run_dir.results.recipe.items() if key != "name"}
                recipe = EMPTY_RECIPE.with_settings(settings)
                spec = RunSpec(replace(recipe, name=entry.recipe), lexicon)
                if spec.matches_stored_run(run_dir.results.recipe, entry.version) and _is_shareable(spec):
                    _import_population(run_dir, spec, store)


def _is_importable(run_dir: RunDirectory) -> bool:
    """Return True for a population of a built-in learner whose record has the whole result of each member.

    A population records neither its members' dev evaluations nor which of them generated an augmented word.
    """
    record = run_dir.results
    is_population = record.recipe.get("members", 1) != 1 and "parts" not in record.recipe
    is_built_in = record.learner.name in discover_built_in_learners()
    return is_population and is_built_in and not record.dev.lemmas and not run_dir.snapshot.augmented


def _import_population(run_dir: RunDirectory, spec: RunSpec, store: MemberStore) -> None:
    record = run_dir.results
    data = spec.get_training_data()
    population = spec.create_learner(data, device="cpu")
    assert isinstance(population, Ensemble)
    entries = [store.get_entry(*assignment) for assignment in population.assign_data(data)]
    if all(entry.is_complete for entry in entries):
        return
    run_dir.check_unmodified(population.list_saved_files())
    population.load(run_dir.path)
    beam_size = int(str(record.recipe.get("generation_num_beams", BEAM_SIZE)))
    member_details = record.training.model_dump()["members"]
    for entry, member, details in zip(entries, population.members, member_details, strict=True):
        del details["seed"]
        with suppress(RunBusyError), entry.output.lock(timeout=0):
            entry.save(member, TrainingResult(details, record.precision, record.training.device, beam_size=beam_size))
