"""Reading, checking and training on a user's words."""

import json
import unicodedata

import pandas as pd
import pytest
from support import QUICK, TINY, create_run_spec, write_file
from transformers import pipeline

import hf_pasttense
from hf_pasttense import InputError, check_data, load_verbs, resample, train
from hf_pasttense.data.lexicons.lexicon import load_lexicon
from hf_pasttense.data.lexicons.training_data import get_column_values

# Genders and a class that are also phonemes.
SUFFIXES = {"f": "n", "m": "e", "n": "s"}
NOUNS = pd.DataFrame(
    [
        {"lemma": lemma, "form": lemma + suffix, "features": gender, "verb_class": suffix}
        for lemma in (onset + vowel + coda for onset in "BFMNS" for vowel in "aäiu" for coda in "fmnsk")
        for gender, suffix in SUFFIXES.items()
    ]
)


@pytest.fixture(scope="module")
def nouns_run(tmp_path_factory):
    directory = tmp_path_factory.mktemp("nouns")
    NOUNS.to_csv(directory / "nouns.csv", index=False)
    train(
        "labelvc_typeirr",
        directory / "nouns.csv",
        directory / "run",
        **QUICK | {"max_steps": 180, "num_hidden_layers": 1, "dropout": 0},
    )
    return directory / "run"


def test_all_formats_and_headings_give_the_same_lexicon(tmp_path):
    NOUNS.to_csv(tmp_path / "nouns.csv", index=False)
    NOUNS.to_excel(tmp_path / "nouns.xlsx", index=False, header=["Singular", "Plural", "Gender", "Class"])
    NOUNS.to_parquet(tmp_path / "nouns.parquet")
    NOUNS.to_json(tmp_path / "nouns.jsonl", orient="records", lines=True)
    write_file(tmp_path / "decomposed.tsv", unicodedata.normalize("NFD", NOUNS.to_csv(sep="\t")))
    hashes = {load_lexicon(path).sha256 for path in tmp_path.iterdir()}

    NOUNS.to_csv(tmp_path / "named.csv", index=False, header=["Stamm", "Mehrzahl", "Genus", "verb class"])
    hashes.add(load_lexicon(tmp_path / "named.csv", columns="lemma=Stamm,form=Mehrzahl,features=Genus").sha256)
    assert len(hashes) == 1
    with pytest.raises(InputError, match="no header row has the columns Stamm, Mehrzahl, Gnus"):
        load_lexicon(tmp_path / "named.csv", columns="lemma=Stamm,form=Mehrzahl,features=Gnus")


def test_datasets_and_parquet_files_are_read_with_label_names(small_lexicon, tmp_path):
    verbs = load_verbs(small_lexicon)
    assert load_verbs(verbs)["test"].to_dict() == verbs["test"].to_dict()
    verbs["test"].to_parquet(tmp_path / "test.parquet")
    assert load_lexicon(tmp_path / "test.parquet").sha256 == load_lexicon(verbs["test"]).sha256


@pytest.mark.parametrize("row", ["{0}\t{0}e\tN;{1};PL\n", "{0}\tN;{1};PL\t{0}e\n"])
def test_unimorph_files_need_no_header_in_either_column_order(tmp_path, row):
    words = {"Hund": "MASC", "Jahr": "NEUT", "NA": "NEUT", '"Tag': "MASC"}
    verbs = load_lexicon(write_file(tmp_path / "deu.train", "".join(map(row.format, words, words.values())))).verbs
    assert verbs[["lemma", "form", "features"]].to_numpy().tolist() == [
        [word, f"{word}e", words[word]] for word in words
    ]


def test_words_that_resemble_missing_values_stay_words(tmp_path):
    words = ["null", "nan", "NA", "None", "true"]
    table = pd.DataFrame({"lemma": words, "form": words})
    table.to_csv(tmp_path / "words.csv", index=False)
    table.assign(lemma=[*words[:-1], True]).to_excel(tmp_path / "words.xlsx", index=False)
    for path in tmp_path.iterdir():
        assert list(load_lexicon(path).verbs["lemma"]) == words


@pytest.mark.parametrize("columns", [["lemma", "form"], ["spelling", "form_spelling"]])
def test_english_gets_labels_in_ipa_and_in_spelling(lexicon, tmp_path, columns):
    verbs = lexicon.verbs.drop_duplicates(columns)
    verbs[columns].to_csv(tmp_path / "verbs.csv", index=False, header=["lemma", "form"])
    is_equal = load_lexicon(tmp_path / "verbs.csv").verbs["verb_class"].to_numpy() == verbs["verb_class"].to_numpy()
    assert is_equal[verbs["regularity"] == "regular"].mean() > 0.99
    assert is_equal[verbs["regularity"] == "irregular"].mean() > 0.9


def test_other_languages_get_no_english_labels_and_resample_by_class(tmp_path):
    nouns = NOUNS[(NOUNS["verb_class"] == "e") | NOUNS["lemma"].str.startswith("B")]
    nouns.to_csv(tmp_path / "nouns.csv", index=False)
    verbs = load_verbs(tmp_path / "nouns.csv")["train"]
    assert "regularity" not in verbs.column_names
    assert (get_column_values(resample(verbs, "balance"), "verb_class") == "e").mean() == 0.5
    assert (
        train("base_regds", tmp_path / "nouns.csv", tmp_path / "run", max_steps=2, **TINY)["accuracy"]["regular"]
        is None
    )

    nouns.drop(columns="verb_class").to_csv(tmp_path / "nouns.csv", index=False)
    required_columns = {"labelvc_typeirr": "verb_class", "base_tokenboth": "frequency", "base_regds": "regularity"}
    for recipe, column in required_columns.items():
        with pytest.raises(InputError, match=f"needs a '{column}' column"):
            train(recipe, tmp_path / "nouns.csv", tmp_path / "other")


def test_features_condition_the_model(nouns_run, pasttense, tmp_path):
    for gender, suffix in SUFFIXES.items():
        (best, *_) = hf_pasttense.inflect(nouns_run, "Bäk", features=gender)[0]["forms"]
        assert (best["form"], best["labels"]) == (f"Bäk{suffix}", {"verb_class": suffix})
    assert pipeline("past-tense", model=str(nouns_run))({"lemma": "Bäk", "features": "n"})["forms"][0]["form"] == "Bäks"

    rows = hf_pasttense.score(
        nouns_run, write_file(tmp_path / "forms.csv", "lemma,form,features\nBäk,Bäks,n\nBäk,Bäks,\n"), "f"
    )
    assert rows[0]["probability"] > 0.5 > rows[1]["probability"]
    assert "needs features" in pasttense("inflect", nouns_run, "Bäk")[2]
    assert "such as: f, m, n" in pasttense("inflect", nouns_run, "Bäk", "--features", "x")[2]
    results = json.loads((nouns_run / "results.json").read_text(encoding="utf-8"))
    assert (list(results["accuracy_by_class"]), list(results["accuracy_by_features"])) == (["e", "n", "s"], list("fmn"))


def test_untrained_symbols_are_counted_and_kept(tmp_path):
    NOUNS.to_csv(tmp_path / "nouns.csv", index=False)
    test = write_file(tmp_path / "test.csv", "lemma,form,gender\nBöx,Böxe,m\nBim,Bime,m\n")
    wugs = write_file(tmp_path / "wugs.csv", "lemma,form,rating\nQak,Qake,1\nBuk,Buky,2\nBuk,Buke,3\nBik,Bike,3\n")
    results = train(
        "base_typeirr",
        tmp_path / "nouns.csv",
        tmp_path / "run",
        test=test,
        wugs=wugs,
        features="m",
        max_steps=2,
        **TINY,
    )
    assert (results["counts"]["all"], results["unseen_symbols"]) == (2, {"forms": 1, "symbols": ["x", "ö"]})
    assert results["human_fit"]["unseen_symbols"] == {"forms": 2, "symbols": ["Q", "y"]}
    assert (results["data"]["name"], results["test_data"]) == ("nouns.csv", "test.csv")
    assert sum(fit["count"] for fit in results["human_fit"]["by_type"].values()) == 4
    assert hf_pasttense.evaluate(tmp_path / "run", wugs, features="m")["counts"]["all"] == 3


def test_unusual_words_survive_training_as_text(tmp_path):
    words = ["baːn", "p͡fɛʁt", "n̩", "give up", "co-opt", "o'er", "Haus", "<script>", "=1+1", "</s>"]
    rows = [
        (word + ending, f"{word}{ending}ə", split)
        for word in words
        for ending, split in {"": "test", "a": "train"}.items()
    ]
    pd.DataFrame(rows, columns=["lemma", "form", "split"]).to_csv(tmp_path / "words.csv", index=False)
    train("base_typeirr_copy", tmp_path / "words.csv", tmp_path / "run", max_steps=2, **TINY)
    assert [result["lemma"] for result in hf_pasttense.inflect(tmp_path / "run", words)] == words
    stored = pd.read_csv(tmp_path / "run" / "predictions.csv")["lemma"]
    assert list(stored) == [word.replace("=", "'=") for word in words]


def test_dev_split_without_irregulars(lexicon, tmp_path):
    verbs = pd.concat([lexicon.verbs.query("regularity == 'regular'")[:29], lexicon.verbs.query("spelling == 'go'")])
    verbs.assign(split=["dev", "test"] * 3 + ["train"] * 24)[["lemma", "form", "split"]].to_csv(tmp_path / "few.csv")
    best = train("label2_balance", tmp_path / "few.csv", tmp_path / "run", max_steps=3, **TINY)["dev"]["best"]
    assert best["eval_accuracy"] == best["eval_accuracy_regular"]


def test_small_lexicon_gets_as_many_steps_as_the_paper(small_lexicon, lexicon):
    def resolve_epoch_count(data, **settings):
        return create_run_spec("base_typeirr", data, **settings).resolve_recipe()["num_train_epochs"]

    user_lexicon = load_lexicon(small_lexicon)  # two batches an epoch
    assert (
        resolve_epoch_count(user_lexicon),
        resolve_epoch_count(user_lexicon, num_train_epochs=5),
        resolve_epoch_count(lexicon),
    ) == (1680, 5, 30)


def test_huge_frequencies_are_rejected_only_in_token_conditions(lexicon, tmp_path):
    lexicon.verbs[:40].assign(frequency=5_000_000).drop(columns="split").to_csv(tmp_path / "big.csv")
    assert load_verbs(tmp_path / "big.csv", "typeirr")
    with pytest.raises(InputError, match="limit is 2,000,000"):
        train("base_tokenboth", tmp_path / "big.csv", tmp_path / "run")


def test_more_than_a_million_rows_are_rejected(tmp_path):
    with pytest.raises(InputError, match="more than 1,000,000 rows"):
        check_data(write_file(tmp_path / "huge.csv", "lemma,form\n" + "a,b\n" * 1_000_100))


def test_test_file_is_converted_to_the_training_notation(tmp_path):
    data = write_file(tmp_path / "data.csv", "lemma,form\ntʃ ɪ g,tʃ ɪ g ə\nb ɪ g,b ɪ g ə\n")
    test = write_file(tmp_path / "test.csv", "lemma,form\n/ˈɡɪʧ/,[ˈɡɪt͡ʃə]\n")
    assert list(load_lexicon(data, test=test).verbs["form"]) == ["tʃɪgə", "bɪgə", "gɪtʃə"]


def test_check_reports_each_finding_with_its_line(pasttense, tmp_path):
    rows = ["wɔk,wɔkt,reg,train", "wɔk,wɔkt,reg,train", "kɔl,kɔlt,reg,train", "tɔk,tɔkt,reg,train", "lɔk,lɔkt,reg,dev"]
    path = write_file(tmp_path / "verbs.csv", "\n".join(["stem,past,reg,split,note", *rows, "tɔk,tɔkt,reg,test"]))
    result = check_data(path)
    lines = {key: [row["line"] for row in result[key]] for key in ("duplicates", "contradictions", "overlap")}
    assert lines == {"duplicates": [3], "contradictions": [4], "overlap": [5]}
    assert (result["files"][0]["ignored"], list(result["rare_symbols"])) == (["note"], ["l", "w"])
    assert "line 4: kɔl → kɔlt  labelled regular" in pasttense("data", "check", path)[1]
    assert json.loads(pasttense("data", "check", path, "--json")[1]) == result


def test_check_finds_the_errors_in_the_published_file(third_party):
    result = check_data(next(third_party.rglob("Train_type_irr.csv")))
    assert len(result["contradictions"]) == 13
    assert list(result["rare_symbols"]) == ["ɹ"]


@pytest.mark.parametrize(
    ("name", "rows", "language"),
    [
        ("Type_parent.csv", 411, "English past tense in IPA"),
        ("4039_ALL.csv", 4080, "English past tense in IPA"),
        ("Train_token_irr.csv", 49_983, "English past tense in IPA"),
        ("eng_1000.train", 1000, "English past tense in spelling"),
        ("deu_600.train", 600, "words of any language"),
        ("eng.train", 41_658, "English in IPA"),
    ],
)
def test_third_party_files_are_read_unmodified(third_party, name, rows, language):
    result = check_data(next(third_party.rglob(name)))
    assert (result["files"][0]["rows"], result["read_as"]) == (rows, language)


@pytest.mark.parametrize("suffix", ["ɪd", "əd", "ɨd", "ᵻd"])
def test_syllabic_suffix_variants_are_regular_and_normalized(tmp_path, suffix):
    rows = [f"{stem},{stem}{suffix}" for stem in ("wɑnt", "nid", "hit", "lænd")]
    (tmp_path / "verbs.csv").write_text("\n".join(["lemma,form", *rows]), encoding="utf-8")
    (tmp_path / "test.csv").write_text("lemma,form\nhɪnt,hɪntəd\nwɛd,wɛdɨd", encoding="utf-8")
    verbs = load_lexicon(tmp_path / "verbs.csv", test=tmp_path / "test.csv").verbs
    assert set(verbs["regularity"]) == {"regular"}
    assert all(verbs["form"] == verbs["lemma"] + suffix)
