"""Training one run: `train` validates its arguments and publishes the result, and `RunTrainer` writes the run."""

import logging
import os
import shlex
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property
from importlib.metadata import version
from pathlib import Path

from hf_pasttense import Record
from hf_pasttense.data.experiments.experiment import Experiment
from hf_pasttense.data.experiments.missing_codes import MissingCodes
from hf_pasttense.data.experiments.reader import find_experiment
from hf_pasttense.data.lexicons.lexicon import load_lexicon
from hf_pasttense.data.lexicons.snapshot import LexiconSnapshot
from hf_pasttense.errors import InputError
from hf_pasttense.evaluation.accuracy import evaluate_test
from hf_pasttense.evaluation.development import DevelopmentObserver, LearningProbe
from hf_pasttense.evaluation.run import evaluate_fit, load_test_words
from hf_pasttense.io.headings import ColumnNames
from hf_pasttense.io.sources import FilePath, Source
from hf_pasttense.io.stored import FORMAT_VERSION
from hf_pasttense.learners.base import Learner, TrainingContext, TrainingJob, TrainingResult, sum_pair_weights
from hf_pasttense.learners.ensemble.learner import Ensemble
from hf_pasttense.learners.ensemble.store import MemberStore, TrainedMember
from hf_pasttense.learners.settings import parse_value
from hf_pasttense.publishing.model_card import build_model_card
from hf_pasttense.publishing.push import Repository, check_push_allowed, open_model_repository, push_run
from hf_pasttense.runs.directory import RunDirectory
from hf_pasttense.runs.recipes import Recipe, load_recipe
from hf_pasttense.runs.record import (
    DEVELOPMENT_FILE,
    NONCE_FILE,
    WORDS_FILE,
    DevSplitSummary,
    HashedDataReference,
    LearningCurve,
    RunRecord,
    TrainingSummary,
)
from hf_pasttense.runs.spec import RunSpec

logger = logging.getLogger(__name__)

LIBRARIES = ("hf-pasttense", "torch", "transformers", "accelerate", "datasets", "tokenizers", "evaluate", "numpy")


def train(
    recipe: FilePath | Recipe | type,
    data: Source = "open",
    output_dir: FilePath | None = None,
    *,
    dev: Source | None = None,
    test: Source | None = None,
    columns: ColumnNames = None,
    language: str | None = None,
    notation: str | None = None,
    wugs: Source | None = None,
    wug_columns: ColumnNames = None,
    task: str | None = None,
    missing: MissingCodes = None,
    features: str = "",
    overwrite_output_dir: bool = False,
    data_sha256: str | None = None,
    push_to_hub: bool = False,
    hub_model_id: str | None = None,
    hub_private_repo: bool = True,
    hub_token: str | None = None,
    license: str | None = None,
    **settings: object,
) -> Record:
    """Train, save and evaluate a model.

    Args:
        recipe: A recipe's name or YAML file, or a user's learner as a class or as `FILE.py:CLASS`.
        data: The lexicon: a name, a file, a Hub id, a `Dataset` or a `DataFrame`.
        output_dir: The run's directory. The default is under `runs/`.
        dev, test: Separate dev and test words.
        columns, language, notation: The lexicon's column names, language and notation, instead of the detected ones.
        wugs: An experiment on which to evaluate the model.
        wug_columns, task, features: The experiment's column names, its task, and the features of its forms.
        missing: The codes that stand for a missing response in `wugs`, such as "-99,999".
        overwrite_output_dir: Replace a run that `output_dir` already holds.
        data_sha256: Raise unless the lexicon has this hash, which an earlier result recorded.
        push_to_hub: Publish the finished run, as `push` does.
        hub_model_id, hub_private_repo, hub_token, license: The repository, and how to publish to it.
        **settings: Keys that override the recipe's, such as `seed` or `max_steps`.

    Returns:
        The content of results.json, with `output_dir` and any `hub_url`. Empty in a launcher's secondary processes.
    """
    recipe = load_recipe(recipe).with_settings(settings)
    lexicon = load_lexicon(data, dev, test, columns, language, notation)
    if data_sha256 not in (None, lexicon.sha256):
        raise InputError(f"{lexicon.name} has changed: its rows no longer have the hash {data_sha256}.")
    spec = RunSpec(recipe, lexicon)
    run_path = Path(output_dir or Path("runs", spec.format_directory_name()))
    run_dir = RunDirectory(run_path, inputs=[recipe.path, data, dev, test, wugs])
    run_dir.check_available(spec.fingerprint, overwrite_output_dir)
    trainer = RunTrainer(spec, run_dir, overwrite_output_dir)
    if int(os.environ.get("RANK", 0)):  # only a launcher's first process writes the run
        spec.create_learner(trainer.data).train(trainer.data, trainer.create_context())
        return {}

    repository = None
    if parse_value("push_to_hub", push_to_hub, bool):
        check_push_allowed(spec.learner.to_facts([]), lexicon.is_open, with_lexicon=False)
        public = not parse_value("hub_private_repo", hub_private_repo, bool)
        name = hub_model_id or run_path.resolve().name
        repository = open_model_repository(
            name, hub_token, public, license, lexicon.is_open, "--hub_private_repo false"
        )
    experiment = find_experiment(trainer.snapshot, wugs, wug_columns, features, task, missing)

    result = trainer.train_run(experiment).to_dict() | {"output_dir": str(run_path)}
    if repository:
        result["hub_url"] = _push_saved_run(run_dir, repository)
    return result


def _push_saved_run(run_dir: RunDirectory, repository: Repository) -> str:
    try:
        return push_run(run_dir, repository)
    except InputError as error:
        command = ["pasttense", "push", str(run_dir.path), repository.name]
        if repository.public:
            command.append("--public")
        if repository.license:
            command += ["--license", repository.license]
        raise InputError(f"{error}\nThe run is saved. To try again: {shlex.join(command)}") from error


class RunTrainer:
    """Trains the run `spec` into `run_dir`, replacing another run there only with `overwrite`."""

    def __init__(
        self,
        spec: RunSpec,
        run_dir: RunDirectory,
        overwrite: bool = False,
        is_quiet: bool = False,
        member_store: MemberStore | None = None,
    ) -> None:
        self.spec = spec
        self.run_dir = run_dir
        self.overwrite = overwrite
        self.is_quiet = is_quiet
        self.member_store = member_store
        self.data = spec.get_training_data()

    @cached_property
    def snapshot(self) -> LexiconSnapshot:
        """The run's words, without those that augmentation adds."""
        return self.data.create_snapshot()

    @cached_property
    def _probe(self) -> LearningProbe | None:
        return LearningProbe(self.snapshot) if self.spec.tracks_learning else None

    @cached_property
    def _observer(self) -> DevelopmentObserver | None:
        return DevelopmentObserver(self.data, self.snapshot) if self.data.stages else None

    def create_context(self) -> TrainingContext:
        """Return a context with the checkpoints of `resume_from_checkpoint`: by default, those of the same run."""
        resume = self.spec.options.resume_from_checkpoint
        if isinstance(resume, Path):
            return TrainingContext(self.run_dir.path, [resume], must_resume=True)
        may_resume = self.run_dir.unfinished_fingerprint == self.spec.fingerprint if resume is None else resume
        checkpoints = self.run_dir.list_checkpoints() if may_resume else []
        return TrainingContext(self.run_dir.path, checkpoints, must_resume=bool(resume))

    @contextmanager
    def open_job(self, has_experiment: bool) -> Iterator[TrainingJob]:
        """Lock the directory, check that the run's files can be written, and yield the job that trains its learner."""
        learner = self.spec.create_learner(self.data)
        probe = self._probe if self.spec.options.learning_curve else None
        context = replace(self.create_context(), probe=probe, observe=self._observer, is_quiet=self.is_quiet)
        file_names = learner.list_saved_files() if learner.can_save() else [WORDS_FILE]
        if has_experiment:
            file_names.append(NONCE_FILE)
        if self._observer:
            file_names.append(DEVELOPMENT_FILE)
        is_resuming = bool(context.checkpoints)
        with self.run_dir.claim(self.spec.fingerprint, self.overwrite, is_resuming, file_names):
            yield TrainingJob(learner, self.data, context)

    def train_run(self, experiment: Experiment | None) -> RunRecord:
        """Train the learner, evaluate it on the test words and on `experiment`, save the run and return its record."""
        dev_summary = self._summarize_dev_split()
        with self.open_job(has_experiment=experiment is not None) as job:
            logger.info(f"{self.spec.recipe.name} on {self.spec.lexicon.name}, seed {self.spec.seed}")
            start_time = time.perf_counter()
            learner, result = self._train_learner(job)
            seconds = time.perf_counter() - start_time
            record = self._save_run(learner, result, seconds, dev_summary, experiment)
            self.run_dir.mark_finished()
            if not result.keeps_checkpoints:  # they were only for resuming after an interruption
                resume = self.spec.options.resume_from_checkpoint
                self.run_dir.remove_checkpoints(keep=resume if isinstance(resume, Path) else None)
        return record

    def _train_learner(self, job: TrainingJob) -> TrainedMember:
        learner, data, context = job
        if isinstance(learner, Ensemble):
            learner.member_store = self.member_store
        elif self.member_store:
            return self.member_store.get_entry(learner, data).load_or_train(data, context)
        return learner, learner.train(data, context)

    def _save_run(
        self,
        learner: Learner,
        result: TrainingResult,
        seconds: float,
        dev_summary: DevSplitSummary,
        experiment: Experiment | None,
    ) -> RunRecord:
        """Save and evaluate `learner` in a staging directory, and commit that as the run."""
        spec = self.spec
        development = trajectories = None
        if self._observer:
            development, trajectories = self._observer.summarize_stages(
                result.observed or self._refit_stages(self._observer)
            )
        snapshot = self.snapshot.with_augmented(result.augmented)
        with self.run_dir.stage_run() as staged_dir:
            learner_files = staged_dir.save_learner(learner, self.data.words)
            if learner.can_save():  # evaluate what was saved
                learner = spec.create_learner(self.data, device=result.device).restore_from(staged_dir.path)
            learner.set_training_pairs(snapshot.get_split_pairs("train"))
            test_words = load_test_words(snapshot)
            evaluation, items = evaluate_test(learner, snapshot, snapshot.test_data, test_words, result.beam_size)
            fit = evaluate_fit(learner, snapshot, experiment) if experiment else None
            evaluation.data = HashedDataReference(name=spec.lexicon.name, sha256=spec.lexicon.sha256)
            evaluation.human_fit = fit.figures if fit else None
            record = RunRecord(
                **dict(evaluation),
                format_version=FORMAT_VERSION,
                language=snapshot.language,
                notation=snapshot.notation.name,
                recipe=spec.resolve_recipe(),
                learner=spec.describe_learner(learner_files),
                seed=spec.seed,
                precision=result.precision,
                dev=dev_summary.model_copy(update={"best": result.best_evaluation}),
                training=TrainingSummary.model_validate({"seconds": seconds, "device": result.device} | result.details),
                learning=LearningCurve(final=self._probe(learner), by_epoch=result.curve) if self._probe else None,
                development=development,
                versions={library: version(library) for library in LIBRARIES},
            )
            staged_dir.save_predictions(items, fit, trajectories)
            staged_dir.save(record, snapshot, build_model_card(record, snapshot, is_open=spec.lexicon.is_open))
        return record

    def _refit_stages(self, observer: DevelopmentObserver) -> list[list[str]]:
        """Return the answers at each stage of a learner that does not train in steps, by fitting a new one to each."""
        answers_by_stage = []
        for stage_index in range(len(self.data.stages)):
            learner = self.spec.create_learner(self.data)
            words = self.data.select_stage(stage_index).words
            learner.fit_with_seed(words)
            learner.set_training_pairs(sum_pair_weights(words))
            answers_by_stage.append(observer(learner, stage_index))
        return answers_by_stage

    def _summarize_dev_split(self) -> DevSplitSummary:
        dev_split = self.spec.dev_split
        lemmas = set(self.data.dev["lemma"])
        overlap_count = len(lemmas.intersection(self.data.training["lemma"]))
        if overlap_count and dev_split == "paper":
            logger.warning(
                f"With the paper's dev split, {overlap_count} of the {len(lemmas)} dev stems are also trained on, so "
                "dev accuracy overstates how well the model generalises. --dev_split lemma keeps them apart."
            )
        return DevSplitSummary(split=dev_split, lemmas=len(lemmas), also_in_training=overlap_count, best=None)
