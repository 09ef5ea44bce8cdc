import json
import math

import pandas as pd
import pytest

from hf_pasttense import InputError, evaluate, inflect, score, train


def test_a_pool_has_the_mean_probability_of_its_members(base_run, lstm_run, labelled_run, pasttense, tmp_path):
    members, pairs = [base_run, lstm_run, labelled_run], [("splɪŋ", "splɪŋd"), ("frɪŋ", "frɪŋd"), ("glɪm", "glɪmd")]
    mean = pd.DataFrame([[row["probability"] for row in score(member, pairs)] for member in members]).mean()
    assert [row["probability"] for row in score(members, pairs)] == pytest.approx(list(mean))
    assert math.isclose(inflect(members, "/splɪŋ/")[0]["forms"][0]["probability"], mean[0], rel_tol=1e-4)

    wugs = pd.DataFrame(pairs, columns=["lemma", "form"]).assign(type="all", production=[0.6, 0.3, 0.2])
    wugs.to_csv(tmp_path / "wugs.csv", index=False)
    wugs[:2].to_csv(tmp_path / "test.csv", index=False)
    status, out, _ = pasttense(
        "evaluate", *members, "--wugs", tmp_path / "wugs.csv", "--test", tmp_path / "test.csv", "--json"
    )
    assert status == 0
    assert json.loads(out)["human_fit"]["by_type"]["all"]["pearson_production"] == pytest.approx(
        mean.corr(wugs["production"])
    )
    assert float(pasttense("score", *members, tmp_path / "wugs.csv")[1].split()[1].split(",")[-2]) == pytest.approx(
        mean[0]
    )


def test_a_pool_is_never_tested_on_what_a_member_trained_on(small_lexicon, tmp_path):
    folds = [train("mgl", small_lexicon, tmp_path / f"{fold}", folds=2, fold=fold)["output_dir"] for fold in (1, 2)]
    with pytest.raises(InputError, match="no test words in common"):
        evaluate(folds)


def test_in_a_pool_confidences_become_shares(base_run, rule_run):
    rules = {row["form"]: row["probability"] for row in inflect(rule_run, "/splɪŋ/", top=100)[0]["forms"]}
    pooled = {row["form"]: row["probability"] for row in inflect([base_run, rule_run], "/splɪŋ/", top=20)[0]["forms"]}
    assert sum(rules.values()) > 1.2
    assert 0.9 < sum(pooled.values()) <= 1 + 1e-6
    (network,) = score(base_run, [("splɪŋ", "splʌŋ")])
    assert pooled["splʌŋ"] == pytest.approx(
        (network["probability"] + rules["splʌŋ"] / sum(rules.values())) / 2, rel=1e-4
    )
