from pathlib import Path

import pandas as pd
import pytest
from support import create_run_spec, fit_learner, write_study

from hf_pasttense import InputError, run_study
from hf_pasttense.data.lexicons.lexicon import load_lexicon
from hf_pasttense.evaluation.development import DevelopmentObserver
from hf_pasttense.learners.neural.training.examples import EpochSampler

VERBS = pd.DataFrame(
    [
        ("walk", "walked", 2, 4),
        ("go", "went", 9, 1),
        ("sing", "sang", 8, 3),
        ("hit", "hit", 7, 2),
        ("jump", "jumped", 1, 0),
    ],
    columns=["lemma", "form", "frequency", "age"],
)
HELD_OUT = {
    name: pd.DataFrame({"lemma": [verb], "form": [verb + "ed"]})
    for name, verb in {"dev": "ask", "test": "kick"}.items()
}


@pytest.fixture
def verbs():
    return load_lexicon(VERBS, **HELD_OUT, language="en")


def test_rate_counts_marked_forms_and_paths_detect_u_shapes(verbs):
    data = create_run_spec("mgl", verbs, stages=[1, 4, 5, 5]).get_training_data()
    observer = DevelopmentObserver(data, data.create_snapshot())
    answers_by_stage = [
        {"go": "went"},
        {"go": "goed", "sing": "sang"},
        {"go": "wented", "sing": "sing"},
        {"go": "went", "sing": "sang"},
    ]
    observed = [
        [answers.get(lemma, "") for lemma in observer.select_items(stage)["lemma"]]
        for stage, answers in enumerate(answers_by_stage)
    ]
    figures, paths = observer.summarize_stages(observed)
    assert [stage["over_regularisation"] for stage in figures.stages] == [0, 0.5, 1, 0]
    assert figures.stages[1]["over_regularisation_by_token"] == pytest.approx(9 / 17)
    assert dict(zip(paths["lemma"], paths["path"], strict=True)) == {"go": "ROOR", "sing": ".RxR"}
    assert (figures.u_shaped, figures.right_wrong_right) == (1, 2)


def test_curriculum_contains_only_the_words_of_each_stage(verbs):
    spec = create_run_spec("bilstm", verbs, stages=[2, 3, 5], order_by="age", max_steps=6)
    curriculum = EpochSampler(spec.get_training_data(), spec.settings)
    lemmas_by_stage = [
        spec.get_training_data().training["lemma"].iloc[curriculum.sample_rows(stage)] for stage in range(3)
    ]
    assert list(map(set, lemmas_by_stage[:2])) == [{"jump", "go"}, {"jump", "go", "hit"}]
    assert set(map(len, lemmas_by_stage)) == {2 * 32}
    assert set(
        create_run_spec("gcm", verbs, stages=[2, 3, 5], order_by="age")
        .get_training_data()
        .select_stage(1)
        .words["lemma"]
    ) == set(lemmas_by_stage[1])


def test_study_observes_neural_and_symbolic_learners(small_lexicon, in_process_tasks, real_figures, tmp_path):
    study = write_study(tmp_path, small_lexicon, recipes=["bilstm", "tolerance"], stages=[5, 20, 40], max_steps=6)
    page = Path(run_study(study, tmp_path / "out")["report"]).read_text(encoding="utf-8")
    assert "The over-regularisation rate rises and falls again in no learner." in page
    stages = pd.read_csv(tmp_path / "out/report/stages.csv").set_index(["recipe", "words"])
    assert stages.loc["tolerance", "irregular_right"].tolist() == [1, 1, 1]
    assert stages.loc["bilstm", "irregulars"].tolist() == stages.loc["tolerance", "irregulars"].tolist()


@pytest.mark.parametrize(
    ("recipe", "settings", "message"),
    [
        ("best", {}, "cannot be resampled or augmented"),
        ("gcm", {"stages": [3, 2]}, "never shrinks"),
        ("gcm", {"members": 2}, "single learner"),
        ("gcm", {"order_by": "aoa"}, "column of numbers"),
    ],
)
def test_invalid_stage_settings_are_rejected(recipe, settings, message, verbs):
    with pytest.raises(InputError, match=message):
        create_run_spec(recipe, verbs, **{"stages": [2, 3]} | settings).get_training_data()


def test_past_of_a_regular_homophone_is_not_over_regularised(lexicon):
    data = create_run_spec("tolerance", lexicon, stages=[10, 2000]).get_training_data()
    observer = DevelopmentObserver(data, data.create_snapshot())
    answers = observer(fit_learner("tolerance", lexicon, vocabulary_size=2000), 1)
    assert (
        observer.summarize_stages([answers[: len(observer.select_items(0))], answers])[0].stages[1][
            "over_regularisation"
        ]
        == 0
    )
