import bz2
import gzip
import lzma

import pandas as pd
import pyreadstat
import pytest
from support import SAMPLES

from hf_pasttense import InputError, load_nonce_verbs
from hf_pasttense.io import sources

TABLE = pd.DataFrame(
    {"lemma": ["Wölk", "Glump", "Glump"], "form": ["Wölke", "Glumpe", "Glumpe"], "rating": [1, 3, None]}
)
CONTENT = TABLE.to_csv(index=False).encode()
LABELS = {1: "bad", 2: "neutral", 3: "good"}


def read_ratings(path, **options):
    forms = load_nonce_verbs(path, **options)
    return dict(zip(forms["lemma"], forms["rating"], strict=True))


@pytest.mark.parametrize(("suffix", "module"), [("gz", gzip), ("bz2", bz2), ("xz", lzma)])
def test_a_compressed_file_is_read_by_its_inner_suffix(suffix, module, tmp_path):
    for name, content in {"csv": CONTENT, "json": TABLE.to_json(orient="records").encode()}.items():
        (path := tmp_path / f"data.{name}.{suffix}").write_bytes(module.compress(content))
        assert read_ratings(path) == {"Wölk": 1, "Glump": 3}


def test_the_size_limits_apply_after_decompression(tmp_path, monkeypatch):
    (path := tmp_path / "data.csv.gz").write_bytes(gzip.compress(CONTENT + b"a,b,1\n" * 100))
    monkeypatch.setattr(sources, "MAX_ROW_COUNT", 10)
    with pytest.raises(InputError, match="more than 10 rows"):
        read_ratings(path)
    monkeypatch.setattr(sources, "MAX_DECOMPRESSED_SIZE", 100)
    with pytest.raises(InputError, match="more than 100 bytes"):
        read_ratings(path)


@pytest.mark.parametrize("name", ["r_factor.RData", "r_ordered_factor.rds", "r_haven.rds"])
def test_r_factors_and_labelled_vectors_give_words_and_ratings(name):
    """R wrote these: a tibble whose ratings have the levels 3 and 1, a data.table, and an import from SPSS."""
    assert read_ratings(SAMPLES / name) == {"Wölk": 1, "Glump": 3}


def test_a_workspace_with_several_data_frames_is_rejected():
    with pytest.raises(InputError, match=r"2 data frames \(pilot, ratings\)"):
        read_ratings(SAMPLES / "r_two_frames.rda")


@pytest.mark.parametrize("labels", [LABELS, {1: "bad"}])
def test_spss_labels_name_words_but_ratings_stay_numbers(labels, tmp_path):
    pyreadstat.write_sav(
        TABLE.assign(lemma=[1, 2, 2], rating=[1, 3, 8]).rename(columns={"rating": "Urteil"}),
        str(tmp_path / "data.sav"),
        variable_value_labels={"lemma": {1: "Wölk", 2: "Glump"}, "Urteil": labels | {8: "no answer"}},
        missing_ranges={"Urteil": [8]},
    )
    assert read_ratings(tmp_path / "data.sav", columns="rating=Urteil") == {"Wölk": 1, "Glump": 3}


@pytest.mark.parametrize("name", ["data.rds", "data.rda", "data.sav", "data.csv.gz"])
@pytest.mark.parametrize("content", [b"", b"X\n\x00\x00", b"$FL2 damaged", gzip.compress(CONTENT)[:-12]])
def test_a_damaged_file_is_named_in_the_error(name, content, tmp_path):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(InputError, match=name):
        read_ratings(tmp_path / name)
