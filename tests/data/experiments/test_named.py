import hashlib
import json

import pandas as pd
import pytest

from hf_pasttense import InputError, check_data, compare, list_experiments, push_data
from hf_pasttense.data.experiments.check import describe_experiment
from hf_pasttense.data.experiments.named import NamedExperiment, get_named_experiments
from hf_pasttense.data.experiments.reader import adapt_to_model, load_experiment
from hf_pasttense.data.lexicons.lexicon import load_lexicon
from hf_pasttense.data.lexicons.training_data import TrainingData

# (form count, reliabilities). Those of SIGMORPHON 2021 are regression values; the others were computed independently.
EXPECTED = {
    "albright-hayes-2003": (132, {}),
    "racz-2020": (312, {"regular": 0.92}),
    "sigmorphon-2021-deu": (150, {"t": 0.45, "n": 0.57}),
    "sigmorphon-2021-nld": (122, {"regular": 0.25, "irregular": 0.62}),
    "sigmorphon-2021-eng": (144, {"regular": 0.11, "irregular": 0.14}),
    "mccurdy-2020": (477, {"e": 0.88, "en": 0.86, "er": 0.91}),
    "racz-2024-harmony": (324, {"back": 0.89}),
    "racz-2024-levelling": (324, {"k": 0.75}),
    "racz-2024-deletion": (324, {"kept": 0.63**2}),
    "albright-2001": (66, {}),
    "hayes-2009": (3204, {}),
    "linzen-2013": (174, {"so": 0.94**2}),
}
# Stored figures are joined to the forms by index, so their order is part of the format.
FORM_ORDER_HASHES = {
    "albright-2001": "5e72f324",
    "albright-hayes-2003": "5c4fce24",
    "hayes-2009": "c8a6f7d8",
    "linzen-2013": "d0112dab",
    "mccurdy-2020": "315192fd",
    "racz-2020": "be2ab0a5",
    "racz-2024-harmony": "8b055f54",
    "racz-2024-levelling": "bfc34222",
    "racz-2024-deletion": "c4aaf11c",
    "sigmorphon-2021-deu": "adc51cea",
    "sigmorphon-2021-nld": "cb9eb7f8",
    "sigmorphon-2021-eng": "e5e6be9c",
}
# (rule model, analogy model) on all stems
PUBLISHED_RHO = {
    "albright-2001": [0.57],
    "racz-2024-harmony": [0.09, 0.53],
    "racz-2024-levelling": [0.71, 0.50],
    "racz-2024-deletion": [0.27, 0.31],
}


@pytest.mark.parametrize("name", list_experiments())
def test_sizes_reliabilities_and_halves(name, request):
    metadata, (form_count, reliability) = list_experiments()[name], EXPECTED[name]
    if metadata["licence"] != "CC0":
        request.getfixturevalue("third_party")
    experiment = load_experiment(name)
    report = describe_experiment(experiment)
    assert (report["task"], report["stems"], report["participants"]) == (
        metadata["task"],
        metadata["stems"],
        metadata["people"],
    )
    assert report["forms"] == form_count
    ordered_pairs = repr(list(map(tuple, experiment.pairs))).encode()
    assert hashlib.sha256(ordered_pairs).hexdigest()[:8] == FORM_ORDER_HASHES[name]
    assert report["ceiling"] == pytest.approx(metadata["ceiling"], abs=0.01)
    assert {form_type: report["reliability"][form_type] for form_type in reliability} == pytest.approx(
        reliability, abs=0.025
    )
    named = get_named_experiments()[name]
    assert named.design_factors
    assert all(experiment.forms[factor].nunique() > 1 for factor in named.design_factors)
    unit = named.cluster or "lemma"
    dev, test = (set(experiment.forms.query("half == @half")[unit]) for half in ("dev", "test"))
    assert set(load_experiment(f"{name}-test").forms[unit]) == test
    assert dev.isdisjoint(test)
    assert len(dev) - len(test) in (0, 1)
    lexicon = load_lexicon(metadata["lexicon"])
    assert lexicon.language == metadata["language"]
    snapshot = TrainingData.from_lexicon(lexicon, "typeboth", None, 0).create_snapshot()
    foreign_pairs = [
        pair
        for pair in adapt_to_model(experiment, snapshot).pairs
        if snapshot.find_untrained_symbols(pair.lemma + pair.form)
    ]
    assert len(foreign_pairs) <= form_count / 20


def test_the_published_predictions_for_racz_2020_give_their_rho(third_party):
    published = pd.read_csv(next(third_party.rglob("racz_2020_predictions.csv")), index_col="word")
    forms = load_experiment("racz-2020").forms
    tables = {}
    for name, words in {"mgl": ["lemma", "form"], "gcm": ["spelling", "form_spelling"]}.items():
        regular = forms["spelling"].map(published[f"{name}_regular_share"])
        probability = regular.where(forms["type"] == "regular", 1 - regular)
        tables[name] = forms[words].set_axis(["lemma", "form"], axis=1).assign(probability=probability)
    result = compare(tables, "racz-2020")
    assert result["trials"] == 11_544
    assert [round(figures["rho"], 2) for figures in result["learners"].values()] == [0.61, 0.61]


@pytest.mark.parametrize(("name", "expected"), PUBLISHED_RHO.items())
def test_published_predictions_give_the_published_rho(name, expected, third_party):
    forms = load_experiment(name).forms
    forms = forms[forms["type"] == forms["type"][0]]
    predictions = forms[list(get_named_experiments()[name].published_models)].astype(float)
    assert predictions.corrwith(forms["production"], method="spearman").tolist() == pytest.approx(expected, abs=0.006)


def test_german_trials_reproduce_the_organisers_medians(third_party):
    medians = pd.read_csv(next(third_party.rglob("deu.judgements.dev")), sep="\t", header=None)
    trials = get_named_experiments()["sigmorphon-2021-deu"].read()
    keys = list(zip(medians[0].str.replace(" ", ""), medians[1].str.replace(" ", ""), strict=True))
    actual = trials.groupby(["lemma", "form"])["rating"].median()[keys]
    assert actual.tolist() == pytest.approx(medians[3].tolist(), abs=0.006)


def test_russian_trials_are_corrected_and_transliterated(third_party):
    trials = get_named_experiments()["linzen-2013"].read()
    assert (len(trials), trials["onset"].nunique()) == (3913, 11)
    s_shares = (trials["response"] == "с " + trials["lemma"]).groupby(trials["lemma"]).mean()
    assert s_shares[["хсин", "хсу\u0301м", "штин"]].round(2).tolist() == [0.58, 0.43, 0.09]


def test_hungarian_datives_equal_the_options_that_people_saw(third_party):
    source = pd.read_excel(next(third_party.rglob("*webSurveyData.xls")), engine="calamine", keep_default_na=False)
    expected = [set(options) for options in source[["1st_option", "2nd_option"]].map(str.lower).to_numpy()]
    trials = get_named_experiments()["hayes-2009"].read()
    assert [set(options) for options in trials[["option_1", "option_2"]].to_numpy()] == expected
    assert trials["response"].str.endswith("nek").sum() == 1268
    assert not trials.columns.str.contains("age|sex").any()


def test_albright_hayes_forms_have_the_authors_spellings_without_typos(third_party):
    spellings = load_experiment("albright-hayes-2003").forms.set_index("form")["form_spelling"]
    expected = {"keɪv": "kave", "noʊs": "noce", "groʊnt": "groant", "prɛk": "preck", "glid": "gleed", "baɪzd": "bized"}
    assert spellings[list(expected)].to_dict() == expected


def test_english_nonce_verbs_take_the_models_vowels(third_party):
    for data, expected in {"open": {"gərn", "θoʊd", "zip"}, "racz-2020": {"ɡɜːn", "θəʊd", "ziːp"}}.items():
        snapshot = TrainingData.from_lexicon(load_lexicon(data), "typeboth", None, 0).create_snapshot()
        forms = load_experiment("racz-2020", snapshot).forms
        assert expected <= {*forms["lemma"], *forms["form"]}


def test_listing_needs_no_download(pasttense):
    assert len(json.loads(pasttense("experiments", "--json")[1])) == 12
    assert "racz-2024-harmony    hu" in pasttense("experiments")[1]
    with pytest.raises(InputError, match="To supply the files yourself"):
        check_data("racz-2020")


def test_their_lexicons_are_not_published_under_any_name(third_party, tmp_path):
    load_lexicon("racz-2024-levelling").verbs[["lemma", "form"]].to_csv(tmp_path / "copy.csv", index=False)
    for data in ("racz-2024-levelling", tmp_path / "copy.csv"):
        with pytest.raises(InputError, match="states no licence"):
            push_data(data, "verbs")


def test_a_named_experiment_declares_its_roles_and_no_alias_is_detected(monkeypatch):
    rows = pd.DataFrame({"lemma": ["ab", "ba"], "form": ["abd", "bad"], "rating": [1, 2], "gender": ["MASC", "FEM"]})
    monkeypatch.setitem(get_named_experiments(), "pilot", NamedExperiment(lambda: rows, "en"))
    assert load_experiment("pilot").reading["ignored"] == ["gender"]
    assert load_experiment("pilot", columns="features=gender").forms["features"].tolist() == ["MASC", "FEM"]
    with pytest.raises(InputError, match="Did you mean 'gender'"):
        load_experiment("pilot", columns="features=gendr")
