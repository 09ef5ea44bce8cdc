import pandas as pd
import pytest
from scipy import stats
from support import SAMPLES, train_on_whole_sample, write_file

from hf_pasttense import InputError, evaluate, load_nonce_verbs, score, train
from hf_pasttense.data.experiments.form_types import assign_types


def derive_change_types(inflections):
    rows = pd.DataFrame(inflections, columns=["lemma", "form"]).assign(features="", type="", is_attested=True)
    return assign_types(rows, "", None, False).tolist()


def test_trials_are_averaged_before_any_correlation(rule_run):
    trials = pd.read_csv(SAMPLES / "per_participant_ratings.csv")
    means = trials.groupby(["lemma", "form"], as_index=False)["rating"].mean()
    scores = [row["probability"] for row in score(rule_run, means[["lemma", "form"]].to_numpy().tolist())]
    fit = evaluate(rule_run, wugs=SAMPLES / "per_participant_ratings.csv")["human_fit"]
    assert (fit["trials"], fit["by_type"]["regular"]["count"]) == (30, 5)
    assert fit["by_type"]["regular"]["spearman_rating"] == pytest.approx(stats.spearmanr(scores, means["rating"])[0])


def test_english_forms_are_typed_by_the_models_language_however_few_are_regular(rule_run):
    by_type = evaluate(rule_run, wugs=SAMPLES / "mostly_irregular_wugs.csv")["human_fit"]["by_type"]
    assert {name.split(",")[0] for name in by_type} <= {"regular", "irregular", "other (pooled)"}
    assert (by_type["regular"]["count"], sum(fit["count"] for fit in by_type.values())) == (6, 24)


def test_other_languages_are_typed_by_their_changes():
    stems = ("fɪnd", "lɪnk", "zɪnt", "prɪŋk")
    pairs = [(f"{stem}ən", form) for stem in stems for form in (f"gə{stem}t", f"gə{stem.replace('ɪ', 'ʊ')}ən")]
    pairs += [("fɪndən", "fɪndɪx"), ("lɪnkən", "lɪnkər")]
    assert derive_change_types(pairs) == ["gə…t", "gə…ən, stem change"] * 4 + ["other (pooled)"] * 2


def test_dutch_regulars_and_irregulars_never_share_a_type(third_party):
    trials = pd.read_csv(next(third_party.rglob("nld.judgements.individual.dev")), sep="\t").drop_duplicates(
        ["lemma", "form"]
    )
    types = pd.Series(derive_change_types(list(zip(trials["lemma"], trials["form"], strict=True))), index=trials.index)
    is_regular = trials["form"].str.endswith(("də", "tə")) & (trials["form"].str.len() > trials["lemma"].str.len())
    assert set(types[trials["condition"] == 1]) == {"…də", "…tə"}
    assert set(types[~is_regular]) <= {"…ə", "…ə, stem change"}


def test_a_pooled_figure_says_that_it_is(tmp_path, pasttense):
    wugs = write_file(
        tmp_path / "wugs.csv", "lemma,form,rating\nmuda,mudad,5\nmuda,mudat,2\nkela,kelal,1\nkela,kelan,3\n"
    )
    _, output, _ = pasttense("evaluate", train_on_whole_sample("estonian_plurals.csv", tmp_path), "--wugs", wugs)
    assert "other (pooled)" in output
    assert "is no measure of fit" in output


def test_most_forms_having_unknown_symbols_is_rejected_before_training(tmp_path):
    wugs = write_file(tmp_path / "wugs.csv", "lemma,form,rating\nʃuːl,ʃuːld,5\nʃaːl,ʃaːld,2\nkela,kelad,1\n")
    with pytest.raises(InputError, match=r"2 of the 3 forms have symbols that training never showed \(ʃ ː\)"):
        train("mgl", SAMPLES / "estonian_plurals.csv", tmp_path / "run", wugs=wugs)
    assert not (tmp_path / "run").exists()


def test_an_experiment_in_another_language_is_rejected(tmp_path):
    with pytest.raises(InputError, match="experiment in 'en', and the model's language is 'de'"):
        train("mgl", SAMPLES / "circumfix.csv", tmp_path, language="de", wugs="albright-hayes-2003")


@pytest.mark.parametrize(("genders", "form_count"), [(("f", "m"), 1), (("female", "female"), 1), (("MASC", "FEM"), 2)])
def test_a_participants_gender_is_no_feature(tmp_path, genders, form_count):
    rows = [f"p{index},{gender},Bral,Brale,{index}" for index, gender in enumerate(genders)]
    wugs = write_file(tmp_path / "wugs.csv", "\n".join(["participant,gender,lemma,form,rating", *rows]))
    assert len(load_nonce_verbs(wugs)) == form_count
    assert len(load_nonce_verbs(wugs, "features=gender")) == len(set(genders))


def test_a_response_to_two_forms_at_once_is_rejected(tmp_path):
    with pytest.raises(InputError, match="line 3: one response is for several forms"):
        load_nonce_verbs(write_file(tmp_path / "wugs.csv", "lemma,form,rating\nwug,wugged,5\nspling,splung/splang,4\n"))
