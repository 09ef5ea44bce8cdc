"""The rule by which a value agrees with that of Ma & Gao (2022), and the verdict on each of the paper's tables."""

import math
import re
from collections.abc import Iterable, Sequence

from hf_pasttense.evaluation.leaderboard import join_names
from hf_pasttense.reporting.table import Cell, ResultTable, format_number

PERCENT_MARGIN = 2.0  # points
CORRELATION_MARGIN = 0.1
RELATIVE_COUNT_MARGIN = 0.01
MIN_AGREEMENT_BY_VERDICT = {"replicates": 0.9, "replicates in part": 0.5, "does not replicate": 0.0}
RULE = (
    "A value agrees with the paper's if that lies in our 95% interval (without one, in the range of our seeds), or is "
    f"within {PERCENT_MARGIN:g} points of a percentage, {CORRELATION_MARGIN:g} of a correlation or "
    f"{RELATIVE_COUNT_MARGIN:.0%} of a count. A table replicates if at least "
    f"{MIN_AGREEMENT_BY_VERDICT['replicates']:.0%} of its values agree, and in part if at least "
    f"{MIN_AGREEMENT_BY_VERDICT['replicates in part']:.0%} do. The intervals are wide where there are few test verbs, "
    "so agreement does not mean equality."
)


def compare_with_paper(
    cell: Cell,
    value: float | None,
    paper_value: float | None,
    spread: Sequence[float] | None = None,
    number_format: str = ".1f",
    margin: float = PERCENT_MARGIN,
) -> Cell:
    """Return `cell` with `paper_value`, marked by `RULE`. `spread` is the interval of `value`, or its seeds' values."""
    if paper_value is None:
        return cell
    cell = cell._replace(paper_text=format_number(paper_value, number_format))
    if value is None or math.isnan(paper_value):
        return cell
    is_in_spread = bool(spread and min(spread) <= paper_value <= max(spread))
    is_near = round(abs(value - paper_value), 9) <= margin
    return cell._replace(differs=not (is_in_spread or is_near))


def format_count(count: int, paper_count: int | None) -> Cell:
    """Return a cell with `count`, compared with `paper_count`."""
    return compare_with_paper(Cell(f"{count:,}"), count, paper_count, None, ",", RELATIVE_COUNT_MARGIN * count)


def build_verdict_table(tables: Iterable[ResultTable]) -> ResultTable:
    """Return a row for each of `tables` that corresponds to exactly one table of the paper, in the paper's order."""
    rows_by_number = {}
    for table in tables:
        differences = [cell.differs for row in table.cells for cell in row if cell.differs is not None]
        match = re.fullmatch(r"Table (\d+)", table.paper_source)
        if match and differences:
            agreeing_count = differences.count(False)
            agreement = agreeing_count / len(differences)
            verdict = next(verdict for verdict, minimum in MIN_AGREEMENT_BY_VERDICT.items() if agreement >= minimum)
            source = Cell(table.paper_source, target_key=table.key)
            rows_by_number[int(match[1])] = [source, verdict, f"{agreeing_count} of {len(differences)}", table.title]
    rows = [rows_by_number[number] for number in sorted(rows_by_number)]
    return ResultTable("The paper's tables", RULE, ["table", "verdict", "agree", "content"], rows, "replication")


def describe_replication(verdict_table: ResultTable) -> str:
    """Return a sentence with the number of tables that have each verdict in `verdict_table`."""
    verdicts = [row[1] for row in verdict_table.rows]
    clauses = []
    for verdict in filter(verdicts.count, MIN_AGREEMENT_BY_VERDICT):
        count = verdicts.count(verdict)
        plural = verdict.replace("replicates", "replicate").replace("does", "do")
        clauses.append(f"{count} {verdict if count == 1 else plural}")
    return f"Of the {len(verdicts)} tables that these runs can check, {join_names(clauses)}."
