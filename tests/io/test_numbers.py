import pandas as pd
import pytest

from hf_pasttense import InputError, compare, load_nonce_verbs
from hf_pasttense.data.lexicons.lexicon import load_lexicon

WORDS = pd.DataFrame({"lemma": ["bral", "kach", "mur"], "form": ["brale", "kache", "mure"]})


def write_column(directory, heading, cells):
    WORDS.assign(**{heading: cells}).to_csv(path := directory / "table.csv", index=False)
    return path


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["1,200", "3.5", "950"], [1200, 3.5, 950]),
        (["1,200", "3,5", "950"], [1.2, 3.5, 950]),
        (["1,200", "0,125", "2"], [1.2, 0.125, 2]),
        (["1,200", "1,200,000", "950"], [1200, 1_200_000, 950]),
        (["1.200", "1.200,5", "950"], [1200, 1200.5, 950]),
        (["4.333", "5.125", "6"], [4.333, 5.125, 6]),
        (["4.330", "5.000", "-6.100"], [4.33, 5, -6.1]),
        (["4,5", "3.5", "−2"], [4.5, 3.5, -2]),
    ],
)
def test_the_decimal_mark_is_decided_for_the_whole_column(cells, expected, tmp_path):
    assert load_nonce_verbs(write_column(tmp_path, "rating", cells))["rating"][:] == expected
    assert load_lexicon(write_column(tmp_path, "age", cells)).verbs["age"].tolist() == expected


@pytest.mark.parametrize("cells", [["950", "1,200", "3"], ["950", "1.200", "3"], ["4,5", "1,200", "3.5"]])
@pytest.mark.parametrize(
    ("heading", "read"),
    [
        ("rating", load_nonce_verbs),
        ("production", load_nonce_verbs),
        ("age", load_lexicon),
        ("score", lambda path: compare(path, WORDS.assign(rating=[1, 2, 3]))),
    ],
)
def test_an_ambiguous_number_is_rejected_with_its_line_and_the_fix(cells, heading, read, tmp_path):
    with pytest.raises(InputError, match=rf"line 3, {heading}: '1.200' is ambiguous.* as 1200 or as 1\.2000"):
        read(write_column(tmp_path, heading, cells))


def test_a_text_column_may_hold_an_ambiguous_number(tmp_path):
    cells = ["1,200", "rare", "3"]
    assert load_lexicon(write_column(tmp_path, "note", cells)).verbs["note"].tolist() == cells
