import io
import json

import pandas as pd
import pytest

from hf_pasttense import InputError, load_nonce_verbs
from hf_pasttense.data.lexicons.user_words import parse_word_table
from hf_pasttense.io.tables import read_table, read_word_list
from hf_pasttense.io.text import write_csv

CLEAN = "lemma,form,rating\nsplɪŋ,splʌŋ,5.5\nnull,nan,3\n"
EXPECTED = {"lemma": ["splɪŋ", "null"], "form": ["splʌŋ", "nan"], "rating": [5.5, 3.0]}


def read_verbs(path, columns=None):
    return parse_word_table(read_table(path, columns))


def read_ratings(path):
    return load_nonce_verbs(path).select_columns(list(EXPECTED)).to_dict()


@pytest.mark.parametrize(
    "content",
    [
        CLEAN.encode(),
        CLEAN.encode("utf-8-sig"),
        CLEAN.replace(",", "\t").replace("\n", "\r\n").encode("utf-16"),
        CLEAN.replace("\n", "\r").encode(),
        CLEAN.replace("spl", "\ufeffs\u200bp\xadl").encode(),
        CLEAN.replace(",", ";").replace(".", ",").encode(),
        f"Word\n{CLEAN}".encode(),
        ("Ratings, 2026\nPilot, list A\n" + CLEAN.replace(",", ";").replace(".", ",").replace("3", "3,0")).encode(),
        f"My ratings, 2026\n\n{CLEAN}\n,,\n".encode(),
        CLEAN.replace("lemma,form", " LEMMA , Form").replace("\n", ",\n").encode(),
        CLEAN.replace("splɪŋ,splʌŋ", '/splɪŋ/, "[splʌŋ]"').encode(),
    ],
)
def test_encodings_delimiters_and_titles_give_the_same_table(tmp_path, content):
    (tmp_path / "wugs.csv").write_bytes(content)
    assert read_ratings(tmp_path / "wugs.csv") == EXPECTED


def test_binary_and_json_formats_give_the_same_table(tmp_path):
    table = pd.DataFrame(EXPECTED)
    table.to_excel(tmp_path / "wugs.xlsx", index=False)
    table.to_parquet(tmp_path / "wugs.parquet")
    (tmp_path / "wugs.jsonl").write_text("\n".join(map(json.dumps, table.to_dict("records"))))
    assert [read_ratings(path) for path in tmp_path.iterdir()] == [EXPECTED] * 3


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "empty"),
        (b"Stamm,Mehrzahl\na,b\n", "no header row has the columns lemma, form"),
        (b"lemma,form\n", "no rows"),
        (b"lemma,form\n\na,b\n,c\n", "line 4, lemma: A word is empty"),
        (b"lemma,form\na,b,c\n", "line 2: 3 cells"),
        (b'lemma,form\na,"b\nc,d\n', "line 3"),
        (b"lemma,form\na\x00,b\n", "control character"),
        (b"lemma,form,form\na,b,c\n", "two columns"),
        (b"lemma,form\n\xe4,b\n", "UTF-8"),
        (b"lemma,form\n" + b"a" * 129 + b",b\n", "limit is 128"),
        (b"lemma,form,frequency\na,b,-2\n", "line 2, frequency: '-2' is not a count"),
        (b"lemma,form,frequency\na,b,0.5\n", "is not a count"),
        (b"lemma,form,frequency\na,b,1.000\n", "is not a count"),
        (b"lemma,form,regularity\na,b,regulr\n", "Did you mean 'regular'"),
    ],
)
def test_a_bad_file_is_rejected_with_its_line_and_cause(tmp_path, content, message):
    (tmp_path / "verbs.csv").write_bytes(content)
    with pytest.raises(InputError, match=f"verbs.csv.*{message}"):
        read_verbs(tmp_path / "verbs.csv")


def test_counts_as_r_and_spreadsheets_write_them(tmp_path, caplog):
    (tmp_path / "verbs.csv").write_text("lemma;form;frequency\na;b;1e+05\nc;d;1,200E+03\ne;f;7,00\ng;h;0\n")
    assert list(read_verbs(tmp_path / "verbs.csv")["frequency"]) == [100_000, 1200, 7, 1]
    assert "line 5: a frequency of 0 counts as 1" in caplog.text


def test_a_word_list_may_have_a_header(tmp_path):
    (tmp_path / "plain.txt").write_text("walk\n\n /rʌn/ \n", encoding="utf-8")
    (tmp_path / "table.csv").write_text("id;Lemma\n1;walk\n2;/rʌn/\n", encoding="utf-8")
    assert (
        read_word_list(tmp_path / "plain.txt")
        == read_word_list(tmp_path / "table.csv")
        == [{"lemma": "walk"}, {"lemma": "/rʌn/"}]
    )
    (tmp_path / "plain.txt").write_text('"present"\n"stem"\n', encoding="utf-8")
    assert read_word_list(tmp_path / "plain.txt") == [{"lemma": "present"}, {"lemma": "stem"}]


def test_a_list_of_bare_ipa_is_all_ipa(tmp_path):
    (tmp_path / "ipa.txt").write_text("wɔk\nslip\nrʌn\n", encoding="utf-8")
    assert [word["lemma"] for word in read_word_list(tmp_path / "ipa.txt")] == ["/wɔk/", "/slip/", "/rʌn/"]


def test_formulas_stay_text_and_numbers_stay_numbers():
    file = io.StringIO()
    write_csv(file, ["@a"], [["=1+1", "-d", "+x", "-1.5", -2.0]])
    assert file.getvalue() == "'@a\n'=1+1,'-d,'+x,-1.5,-2.0\n"
