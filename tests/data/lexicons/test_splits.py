"""Explicit and drawn splits of a user's words."""

import pandas as pd
import pytest
from datasets import Dataset, DatasetDict
from support import SAMPLES, TINY, TINY_FLAGS, create_run_spec, read_results, write_file, write_study

from hf_pasttense import Inflector, evaluate, report, run_study, train
from hf_pasttense.data.lexicons.lexicon import load_lexicon


@pytest.mark.parametrize("held_out", ["dev", "test"])
@pytest.mark.parametrize("recipe", ["mgl", "base_typeirr"])
def test_split_by_item_loses_no_training_row(held_out, recipe):
    lexicon = load_lexicon(SAMPLES / "shared_lemmas.trn", **{held_out: SAMPLES / "shared_lemmas.dev"})
    assert len(create_run_spec(recipe, lexicon).get_training_data().training) == 30


def test_only_identical_rows_leave_training_and_seen_lemmas_are_reported_separately(
    in_process_tasks, pasttense, tmp_path
):
    rows = ["cantar\tcanto\tV;1;SG", "bailar\tbailo\tV;1;SG", "nadar\tnadan\tV;3;PL", "robar\trobo\tV;1;SG"]
    test = write_file(tmp_path / "test.tsv", "\n".join(rows))
    study = write_file(tmp_path / "study.yaml", f"recipes: mgl\ndata: {SAMPLES / 'shared_lemmas.trn'}\ntest: test.tsv")
    _, stdout, _ = pasttense(
        "train",
        "--recipe",
        "mgl",
        "--data",
        SAMPLES / "shared_lemmas.trn",
        "--test",
        test,
        "--output_dir",
        tmp_path / "run",
    )
    assert len(Inflector.load(tmp_path / "run").snapshot.get_split_pairs("train")) == 28
    assert read_results(tmp_path / "run")["accuracy_by_lemma"] == {
        "seen": {"count": 3, "accuracy": pytest.approx(2 / 3)},
        "unseen": {"count": 1, "accuracy": 1},
    }
    assert "lemma was seen in training: 66.7% of 3" in stdout
    assert evaluate([tmp_path / "run"] * 2)["counts"]["all"] == 4
    run_study(study, tmp_path / "study")
    assert "lemma seen in training" in (tmp_path / "study/report/tables/accuracy.tex").read_text(encoding="utf-8")


def test_drawn_splits_share_no_lemma():
    verbs = load_lexicon(SAMPLES / "shared_lemmas.trn").verbs
    assert (verbs["split"].nunique(), verbs.groupby("lemma")["split"].nunique().max()) == (3, 1)


@pytest.fixture
def unlabelled_dev_files(tmp_path):
    stems = [onset + vowel for onset in "bdfgklmn" for vowel in "aeiou"]
    rows = [
        (stem, stem + "ka", "regular") if index % 4 else (stem, stem + "u", "irregular")
        for index, stem in enumerate(stems)
    ]
    table = pd.DataFrame(rows, columns=["lemma", "form", "regularity"])
    table[:34].to_csv(tmp_path / "data.csv", index=False)
    table[34:].drop(columns="regularity").to_csv(tmp_path / "dev.csv", index=False)
    return tmp_path / "data.csv", tmp_path / "dev.csv"


def test_dev_file_may_lack_labels(unlabelled_dev_files, tmp_path):
    data, dev = unlabelled_dev_files
    results = train("labelreg_balance", data, tmp_path / "run", dev=dev, max_steps=3, **TINY)
    assert results["label_accuracy"]["regularity"]["all"] is not None
    assert results["dev"]["lemmas"] == 6


def test_explicit_dev_words_stay_in_dev_in_every_fold(unlabelled_dev_files):
    data, dev = unlabelled_dev_files
    lexicon = load_lexicon(data, dev)
    dev_lemmas = set(pd.read_csv(dev)["lemma"])
    for fold in (1, 2):
        training_data = create_run_spec("best", lexicon, folds=2, fold=fold).get_training_data()
        assert set(training_data.dev["lemma"]) == dev_lemmas
        assert dev_lemmas.isdisjoint(training_data.lexicon.split("train", "test")["lemma"])


def test_vocabulary_of_one_size_is_the_same_for_all_learners(lexicon):
    datasets = [
        create_run_spec(recipe, lexicon, vocabulary_size=200).get_training_data()
        for recipe in ("mgl", "bilstm", "base_typereg", "base_tokenboth")
    ]
    assert len({frozenset(training_data.training["lemma"]) for training_data in datasets}) == 1
    assert all(training_data.training["lemma"].nunique() == 200 for training_data in datasets)
    assert all(
        set(training_data.dev["lemma"]).isdisjoint(training_data.training["lemma"]) for training_data in datasets
    )


@pytest.fixture
def training_only_file(small_lexicon, tmp_path):
    path = tmp_path / "train.csv"
    pd.read_csv(small_lexicon).assign(split="train").to_csv(path, index=False)
    return path


@pytest.mark.parametrize(
    "flags", [["tolerance"], ["label2_typeirr", "--max_steps=3", "--learning_curve=true", *TINY_FLAGS]]
)
def test_training_only_lexicon_is_trained_on_entirely(flags, training_only_file, pasttense, tmp_path):
    run_dir = tmp_path / "run"
    for command in (
        ["train", "--data", training_only_file, "--output_dir", run_dir, "--recipe", *flags],
        ["evaluate", run_dir],
    ):
        status, stdout, _ = pasttense(*command)
        assert status == 0
        assert "There are no test words" in stdout
    assert Inflector.load(run_dir).snapshot.training_lemmas == set(pd.read_csv(training_only_file)["lemma"])
    assert evaluate([run_dir, run_dir])["accuracy"]["all"] is None
    assert evaluate(run_dir, test=training_only_file)["counts"]["all"] > 40


def test_report_states_that_there_are_no_test_words(real_figures, in_process_tasks, training_only_file, tmp_path):
    study = write_study(tmp_path, training_only_file, recipes=["mgl", "base_typeirr", "label2_typeirr"], seeds=[1, 2])
    assert run_study(study, tmp_path / "study", jobs=1)["failed"] == {}
    assert "There are no test words" in (tmp_path / "study/report/index.html").read_text(encoding="utf-8")
    assert "There are no test words" in report(tmp_path / "study/report").read_text(encoding="utf-8")


def test_no_test_words_are_drawn_if_a_split_column_exists(small_lexicon):
    table = pd.read_csv(small_lexicon).drop_duplicates("lemma").assign(split="train")
    table.loc[table.index[:5], "split"] = "dev"
    lexicon = load_lexicon(table)
    assert len(lexicon.split("train")) == len(table) - 5
    assert lexicon.test_name.startswith("the dev words")


def test_default_split_of_a_dataset_is_not_an_explicit_split(small_lexicon):
    dataset = Dataset.from_pandas(pd.read_csv(small_lexicon).drop(columns="split", errors="ignore"))
    assert load_lexicon(DatasetDict(train=dataset)).verbs["split"].nunique() == 3
