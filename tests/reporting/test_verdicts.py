"""The sentences and marks that a page derives from its figures."""

import pandas as pd
import pytest

from hf_pasttense.reporting.development import find_dip
from hf_pasttense.reporting.replication import build_verdict_table, compare_with_paper, describe_replication
from hf_pasttense.reporting.table import Cell, ResultTable


@pytest.mark.parametrize(
    ("values", "expected_text", "is_u_shaped"),
    [
        ([1, 0.33, 0.56, 0.44], "100% → 33% → 44%", False),
        ([0.8, 1, 0.6, 0.95], "100% → 60% → 95%", True),
        ([1, 0.5, 1, 0.55], "100% → 50% → 55%", False),
        ([1, 0.95, None, 1], "100% → 95% → 100%", False),
        ([0.1, 0.5, 0.9], "10% → 10% → 90%", False),
    ],
)
def test_a_curve_is_u_shaped_only_if_it_ends_near_its_peak(values, expected_text, is_u_shaped):
    dip = find_dip(pd.Series(values, dtype=float))
    assert (str(dip), dip.is_u_shaped) == (expected_text, is_u_shaped)


@pytest.mark.parametrize(
    ("value", "interval", "expected"),
    [(50, (40, 60), False), (50, (45, 55), True), (56, None, False), (55, None, True), (None, None, None)],
)
def test_a_value_differs_outside_both_its_interval_and_the_margin(value, interval, expected):
    cell = compare_with_paper(Cell(), value, 58, interval)
    assert (cell.differs, cell.paper_text) == (expected, "58.0")


def test_a_value_that_the_paper_leaves_undefined_is_not_compared():
    assert compare_with_paper(Cell(), 0.3, float("nan")).differs is None


def test_each_of_the_papers_tables_gets_a_verdict_by_its_share_of_agreeing_values():
    def build_table(source, agreeing_count):
        row = [Cell("1", paper_text="2", differs=index >= agreeing_count) for index in range(10)]
        return ResultTable("", "", [""] * 10, [row], "key", source)

    counts = {"Table 10": 4, "Table 5": 9, "Table 6": 8, "Table 7": 5, "Tables 5 and 6": 0}
    table = build_verdict_table(build_table(*item) for item in counts.items())
    assert [row[1] for row in table.rows] == ["replicates", *["replicates in part"] * 2, "does not replicate"]
    assert describe_replication(table).endswith("1 replicates, 2 replicate in part and 1 does not replicate.")
