import csv
import io

import pytest

from hf_pasttense import Evidence
from hf_pasttense.reporting.table import Cell, ResultTable, format_number

USER_TEXT_TABLE = ResultTable("Title", "A note.", ["form", "<b>"], [["=a_b", "1e3"], ["<i>&", "007"]])


def test_text_aligns_columns_and_does_not_parse_strings_as_numbers():
    assert USER_TEXT_TABLE.to_text() == "Title\n  form  <b>\n  =a_b  1e3\n  <i>&  007\n  A note."


def test_html_latex_and_csv_escape_user_text():
    assert "<th>&lt;b&gt;</th>" in USER_TEXT_TABLE.to_html()
    assert '<tr><td class="text">&lt;i&gt;&amp;</td><td>007</td></tr>' in USER_TEXT_TABLE.to_html()
    assert r"=a\_b & 1e3 \\" in USER_TEXT_TABLE.to_latex()
    assert r"\textless{}i\textgreater{}\& & 007 \\" in USER_TEXT_TABLE.to_latex()
    assert list(csv.reader(io.StringIO(USER_TEXT_TABLE.to_csv())))[1:] == [["'=a_b", "1e3"], ["<i>&", "007"]]


def test_evidence_keeps_its_number_formats_bars_and_heat_map():
    rows = [["a", 0.5, 0.256], ["b", 0.00002, 1.0], ["c", None, 0.0]]
    table = ResultTable.from_evidence(Evidence("", "", ["symbol", "p", "weight"], rows, bars="p", shaded_from=2))
    text_rows = [line.split() for line in table.to_text().splitlines()[1:]]
    assert text_rows == [["a", "0.500", "0.26"], ["b", "2e-05", "1.00"], ["c", "–", "0.00"]]
    assert '<span class="bar" style="width: 2.00rem"></span>0.500' in table.to_html()
    assert '<td class="weight" title="0.256"' in table.to_html()
    assert "a,0.5,0.256\n" in table.to_csv()


def test_a_table_without_rows_is_its_title_and_note():
    assert ResultTable("Explanation", "It adds -ed.", [], []).to_text() == "Explanation\n  It adds -ed."


def test_the_seed_count_is_in_the_note_unless_it_differs_between_rows():
    def build_table(*seed_counts_by_row):
        rows = [["row", Cell("1.0", seed_counts=counts)] for counts in seed_counts_by_row]
        return ResultTable("", "", ["label", "value"], rows).add_seed_counts()

    assert build_table((2,), (2, 2)).note == "Each condition has 2 seeds."
    assert build_table((5, 1, 5)).note == "Each condition has 1 to 5 seeds."
    assert build_table((2,), (1,)).to_csv() == "label,value,seeds per condition\nrow,1.0,2\nrow,1.0,1\n"


@pytest.mark.parametrize(
    ("value", "number_format", "expected"),
    [(-0.004, ".2f", "0.00"), (-0.004, "+.1f", "0.0"), (-0.001, ".0%", "0%"), (-0.006, ".2f", "−0.01")],
)
def test_a_value_that_rounds_to_zero_has_no_sign(value, number_format, expected):
    assert format_number(value, number_format) == expected
