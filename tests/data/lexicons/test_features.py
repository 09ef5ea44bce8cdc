"""Feature bundles in a user's files."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import SAMPLES, predict_best_form, write_file

from hf_pasttense import InputError, inflect, train
from hf_pasttense.data.lexicons.lexicon import load_lexicon
from hf_pasttense.morphology.pairs import normalize_bundle, split_tags


@pytest.mark.parametrize("name", ["repeated_tag.tsv", "nested_tags.tsv"])
def test_repeated_and_nested_tags_distinguish_cells(name, tmp_path):
    assert len(load_lexicon(SAMPLES / name).features.bundles) == 3
    train("mgl", SAMPLES / name, tmp_path)
    rows = [line.split("\t") for line in (SAMPLES / name).read_text(encoding="utf-8").splitlines()[:3]]
    assert len({inflect(tmp_path, lemma, features=tags)[0]["features"] for lemma, _, tags in rows}) == 3


@given(st.lists(st.sampled_from(["V", "PRF", "1", "NOM(1;SG)", "ACC(3;PL)", "pos=N"]), max_size=6), st.randoms())
def test_bundle_normalization_is_order_independent_and_idempotent(tags, random):
    bundle = normalize_bundle(";".join(tags))
    assert len(split_tags(bundle)) == len(tags)
    assert normalize_bundle(bundle) == bundle == normalize_bundle(";".join(random.sample(tags, len(tags))))


@pytest.mark.parametrize(
    "columns", ["features=person+number", "features=person,features=number", {"features": ["person", 4]}]
)
def test_features_from_several_columns(columns):
    assert len(load_lexicon(SAMPLES / "feature_columns.csv", columns=columns).features.bundles) == 6


def test_paradigm_is_read_as_variants_only_on_request(pasttense, tmp_path):
    path = SAMPLES / "feature_columns.csv"
    with pytest.raises(InputError, match=r"6.0 forms.*features=person\+number"):
        load_lexicon(path)
    assert load_lexicon(path, columns="features=none").features.is_empty
    flags = ["--columns", "features=person", "--columns", "features=number"]
    assert pasttense("train", "--recipe", "mgl", "--data", path, "--output_dir", tmp_path, *flags)[0] == 0
    assert predict_best_form(tmp_path, "cantar", features="1;PL") == "cantamos"


def test_tag_case_and_unicode_variants_merge_unless_contrastive(tmp_path, caplog):
    rows = "lemma,form,features\na,as,fém\nb,bs,fe\u0301m\nc,cs,FÉM\nd,dx,masc\n"
    assert load_lexicon(write_file(tmp_path / "merged.csv", rows)).features.bundles == ["fém", "masc"]
    assert "FÉM and fém are taken to be one" in caplog.text
    rows = "lemma,form,features\n" + "".join(f"{stem},{stem}x,S\n{stem},{stem}y,s\n" for stem in "abcd")
    assert load_lexicon(write_file(tmp_path / "contrastive.csv", rows)).features.bundles == ["S", "s"]
    assert "kept apart" in caplog.text
