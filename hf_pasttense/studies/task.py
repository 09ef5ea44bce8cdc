"""A worker's task for one run: train it if it is missing, and evaluate it on the experiments that it lacks."""

import logging
import time
from contextlib import AbstractContextManager, suppress
from dataclasses import dataclass, replace
from pathlib import Path

from hf_pasttense.comparison.models import list_own_keys, train_learner
from hf_pasttense.data.experiments.experiment import Experiment
from hf_pasttense.data.experiments.reader import load_experiment
from hf_pasttense.data.lexicons.snapshot import LexiconSnapshot
from hf_pasttense.errors import InputError, RunBusyError
from hf_pasttense.evaluation.rho import RankCorrelator
from hf_pasttense.evaluation.run import evaluate_fit
from hf_pasttense.evaluation.tuning import TUNED_LOG_SCORE, Settings, get_dev_mask, score_candidates, select_candidates
from hf_pasttense.io.stored import DamagedFileError
from hf_pasttense.learners.base import Learner, StackSpec, TrainingJob
from hf_pasttense.learners.ensemble.store import MemberStore
from hf_pasttense.runs.directory import RunDirectory
from hf_pasttense.runs.loading import load_learner
from hf_pasttense.runs.record import StoredFit
from hf_pasttense.studies.plan import PlannedExperiment, PlannedRun
from hf_pasttense.training.train import RunTrainer

logger = logging.getLogger(__name__)

RETRY_INTERVAL_SECONDS = 2


@dataclass(frozen=True)
class Task:
    """The remaining work for `run`, whose directory is `run_path`."""

    run: PlannedRun  # with only the experiments that it still needs
    run_path: Path
    needs_training: bool
    replaces_damaged_run: bool = False
    stack_spec: StackSpec | None = None
    member_store: MemberStore | None = None

    def __call__(self) -> None:
        while self._is_training_pending:
            try:
                self._train_run()
                break
            except RunBusyError:  # a second command, or a job that outlived the first
                time.sleep(RETRY_INTERVAL_SECONDS)
            except InputError:
                if self._is_training_pending:
                    raise
        run_dir = RunDirectory(self.run_path)
        run_dir.check_integrity()
        if experiments := _list_missing_experiments(self.run, run_dir):
            learner = load_learner(run_dir, None, self.run.spec.list_learner_names())
            for planned in experiments:
                experiment = _load_planned_experiment(planned, run_dir.snapshot)
                fit = _read_fit(run_dir, planned.sha256) or evaluate_fit(learner, run_dir.snapshot, experiment)
                run_dir.add_fit(self._add_tuning(fit, learner, experiment, planned) if planned.tuning else fit)

    def open_job(self) -> AbstractContextManager[TrainingJob]:
        """Return the training job, and hold its directory while a stack writes checkpoints there."""
        return self._create_trainer().open_job(has_experiment=bool(self.run.experiments))

    @property
    def _is_training_pending(self) -> bool:
        return self.needs_training and (self.replaces_damaged_run or not RunDirectory(self.run_path).is_finished)

    def _train_run(self) -> None:
        trainer = self._create_trainer()
        first_experiment = None
        if self.run.experiments:
            with suppress(InputError):  # it is raised again once the run is saved
                first_experiment = _load_planned_experiment(self.run.experiments[0], trainer.snapshot)
        trainer.train_run(first_experiment)

    def _add_tuning(
        self, fit: StoredFit, learner: Learner, experiment: Experiment, planned: PlannedExperiment
    ) -> StoredFit:
        """Return `fit` with the settings of the search space that fit the dev half best, and the scores under them."""
        spec, forms, settings = self.run.spec, fit.forms, {}

        def train(values: Settings) -> Learner:
            return train_learner(spec.recipe.with_settings(values), spec.lexicon)

        fixed_keys = [*list_own_keys(spec.recipe), *self.run.settings]
        if planned.tuning == "search" and (
            candidates := score_candidates(learner, experiment.pairs, train, fixed_keys)
        ):
            assert forms is not None
            correlator = RankCorrelator(experiment.forms, experiment.task)
            (index,) = select_candidates(correlator, candidates.log_scores, get_dev_mask(experiment.forms)[None])
            forms, settings = (
                forms.assign(**{TUNED_LOG_SCORE: candidates.log_scores[index]}),
                candidates.settings[index],
            )
        return StoredFit(
            fit.figures.model_copy(update={"sha256": planned.fit_sha256, "tuned_settings": settings}), forms
        )

    def _create_trainer(self) -> RunTrainer:
        self.run.spec.check_unchanged()
        run_dir = RunDirectory(self.run_path, self.run.list_input_paths(), is_damaged=self.replaces_damaged_run)
        return RunTrainer(
            self.run.spec, run_dir, self.replaces_damaged_run, is_quiet=True, member_store=self.member_store
        )


def create_task(run: PlannedRun, run_dir: RunDirectory, member_store: MemberStore | None = None) -> Task | None:
    """Return the task that completes `run` in `run_dir`, or None if it is complete."""
    if not run_dir.is_finished:
        # A stack would train the learner without consulting `member_store`.
        stack_spec = None if member_store else run.spec.get_stack_spec()
        return Task(run, run_dir.path, needs_training=True, stack_spec=stack_spec, member_store=member_store)
    try:
        run_dir.check_integrity()
    except DamagedFileError as error:
        logger.warning(f"{error}\nThat run is trained again.")
        return Task(run, run_dir.path, needs_training=True, replaces_damaged_run=True)
    except InputError:  # such as a later format: the task fails with this error, and changes no file
        return Task(run, run_dir.path, needs_training=False)
    experiments = _list_missing_experiments(run, run_dir)
    return Task(replace(run, experiments=experiments), run_dir.path, needs_training=False) if experiments else None


def _list_missing_experiments(run: PlannedRun, run_dir: RunDirectory) -> list[PlannedExperiment]:
    return [experiment for experiment in run.experiments if _read_fit(run_dir, experiment.fit_sha256) is None]


def _read_fit(run_dir: RunDirectory, sha256: str) -> StoredFit | None:
    with suppress(DamagedFileError):
        return run_dir.read_fit(sha256)
    return None


def _load_planned_experiment(planned: PlannedExperiment, snapshot: LexiconSnapshot) -> Experiment:
    arguments = planned.arguments
    # The plan has checked the symbols against the whole lexicon, and a run may be trained on only a few of its words.
    experiment = load_experiment(
        arguments["wugs"],
        replace(snapshot, symbols=None),
        arguments.get("wug_columns"),
        arguments.get("features", ""),
        task=arguments.get("task"),
    )
    if experiment.sha256 != planned.sha256:
        raise InputError(f"{planned.name} has changed since the study began.")
    return experiment
