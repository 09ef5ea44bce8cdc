"""The open lexicon, its build script and its export."""

import runpy

import datasets
import pandas as pd
import pytest
from pyarrow import parquet
from support import ROOT

from hf_pasttense import InputError, export_data, load_verbs
from hf_pasttense.data.lexicons.axes import CONDITIONS
from hf_pasttense.morphology.english import VERB_CLASSES

CARD_DIRECTORY = ROOT / "data_cards" / "open"


@pytest.mark.parametrize(
    ("spelling", "lemma", "forms"),
    [
        ("read", "rid", {"rɛd"}),
        ("lead", "lid", {"lɛd"}),
        ("wind", "waɪnd", {"waʊnd"}),
        ("wound", "wund", {"wundɪd"}),
        ("live", "lɪv", {"lɪvd"}),
        ("use", "juz", {"juzd"}),
        ("close", "kloʊz", {"kloʊzd"}),
        ("house", "haʊz", {"haʊzd"}),
        ("dream", "drim", {"drimd", "drɛmt"}),
        ("dive", "daɪv", {"daɪvd", "doʊv"}),
        ("do", "du", {"dɪd"}),
        ("say", "seɪ", {"sɛd"}),
        ("make", "meɪk", {"meɪd"}),
        ("have", "hæv", {"hæd"}),
        ("put", "pʊt", {"pʊt"}),
        ("love", "lʌv", {"lʌvd"}),
        ("search", "sərʧ", {"sərʧt"}),
        ("can", "kæn", {"kænd"}),
    ],
)
def test_verbs_have_the_verbal_pronunciation(lexicon, spelling, lemma, forms):
    rows = lexicon.verbs[lexicon.verbs["spelling"] == spelling]
    assert set(rows["lemma"]) == {lemma}
    assert set(rows["form"]) == forms


def test_test_split_is_large_and_has_no_homophones_in_training(lexicon):
    test = lexicon.split("test")
    training = lexicon.split("train", "validation")
    assert test["regularity"].value_counts().to_dict() == {"regular": 400, "irregular": 50}
    assert set(test["verb_class"]) == set(VERB_CLASSES)
    assert not {*test["lemma"], *test["form"]} & {*training["lemma"], *training["form"]}
    assert not set(lexicon.split("train")["lemma"]) & set(lexicon.split("validation")["lemma"])


def test_build_script_reproduces_the_shipped_lexicon(lexicon):
    script = runpy.run_path(str(ROOT / "recipes" / "build_open_lexicon.py"))
    pd.testing.assert_frame_equal(
        script["assign_open_splits"](script["build_verbs"]()), lexicon.verbs.drop(columns="features")
    )


@pytest.mark.parametrize("condition", CONDITIONS)
def test_load_dataset_opens_the_data_card(condition, tmp_path):
    loaded = datasets.load_dataset(str(CARD_DIRECTORY), condition, cache_dir=str(tmp_path))
    expected = load_verbs("open", condition)
    assert list(loaded) == ["train", "validation", "test"]
    assert loaded["train"].features["verb_class"].names == list(VERB_CLASSES)
    for split in loaded:
        assert loaded[split].features == expected[split].features
        assert loaded[split].to_dict() == expected[split].to_dict()


def test_conditions_select_among_variants(lexicon):
    def count_dream_forms(condition):
        verbs = pd.concat(split.to_pandas() for split in load_verbs("open", condition).values())
        return verbs.loc[verbs["spelling"] == "dream", "form"].value_counts().to_dict()

    frequency = lexicon.verbs.set_index("form_spelling")["frequency"]
    assert count_dream_forms("typereg") == {"drimd": 1}
    assert count_dream_forms("typeirr") == {"drɛmt": 1}
    assert count_dream_forms("tokenirr") == {"drɛmt": frequency["dreamt"]}
    assert count_dream_forms("tokenboth") == {"drimd": frequency["dreamed"], "drɛmt": frequency["dreamt"]}


def test_export_loads_keeps_its_attribution_and_overwrites_nothing(tmp_path):
    directory = export_data("open", tmp_path / "verbs")
    assert datasets.load_dataset(str(directory), "typereg", cache_dir=str(tmp_path))["test"].num_rows == 450
    assert b"SUBTLEX" in parquet.read_schema(directory / "tokenirr" / "train.parquet").metadata[b"notice"]
    with pytest.raises(InputError, match="not an empty directory"):
        export_data("open", directory)


def test_exports_with_the_same_name_do_not_share_a_cache(small_lexicon, tmp_path):
    rows = pd.read_csv(small_lexicon)
    sources = [rows[:20], rows]
    directories = [export_data(source, tmp_path / str(len(source)) / "verbs") for source in sources]
    sizes = [
        datasets.load_dataset(str(directory), cache_dir=str(tmp_path))["test"].num_rows for directory in directories
    ]
    assert sizes == [load_verbs(source)["test"].num_rows for source in sources]
    assert sizes[0] != sizes[1]
