import pandas as pd
import pytest
from datasets import Dataset
from support import ROOT

from hf_pasttense import InputError, inflect, score

(RUN_DIR,) = ROOT.glob("tests/released/0.4.0/runs/mgl-*")
PAIRS = [("blɪk", "blɪkt"), ("splɪŋ", "splæŋ")]
LEMMAS, FORMS = map(list, zip(*PAIRS, strict=True))


@pytest.fixture(params=[pd.DataFrame, Dataset.from_dict], ids=["DataFrame", "Dataset"])
def create_table(request):
    return request.param


@pytest.mark.parametrize("other_columns", [{}, {"item": [1, 2]}, {"features": ["", ""]}])
def test_score_reads_the_rows_of_a_table(create_table, other_columns):
    rows = score(RUN_DIR, create_table({"form": FORMS, "lemma": LEMMAS} | other_columns))
    assert [row["probability"] for row in rows] == [row["probability"] for row in score(RUN_DIR, PAIRS)]
    assert {column: [row[column] for row in rows] for column in other_columns} == other_columns


def test_score_keeps_rows_without_a_form_at_their_index(create_table):
    rows = score(RUN_DIR, create_table({"lemma": [None, "wɪnt", *LEMMAS], "form": [None, None, *FORMS]}))
    assert [row["probability"] for row in rows] == [None, None, *(row["probability"] for row in score(RUN_DIR, PAIRS))]


@pytest.mark.parametrize("columns", [{"lemma": LEMMAS}, {"verb": LEMMAS}, {"item": [1, 2], "lemma": LEMMAS}])
def test_inflect_reads_the_rows_of_a_table(create_table, columns):
    actual, expected = inflect(RUN_DIR, create_table(columns)), inflect(RUN_DIR, LEMMAS)
    assert [(row["lemma"], row["forms"]) for row in actual] == [(row["lemma"], row["forms"]) for row in expected]


@pytest.mark.parametrize("function", [inflect, score])
def test_table_without_a_lemma_column_is_refused(create_table, function):
    with pytest.raises(InputError, match="lemma"):
        function(RUN_DIR, create_table({"first": ["a", "b"], "second": ["c", "d"]}))
