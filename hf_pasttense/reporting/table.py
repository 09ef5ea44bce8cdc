"""`ResultTable`, the one type for a table of results, with its text, HTML, LaTeX and CSV renderers.

The CLI imports this module at start-up, so it must not import pandas or matplotlib.
"""

import html
import io
import math
import re
import textwrap
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from hf_pasttense.io.text import write_csv
from hf_pasttense.learners.hypotheses import Evidence
from hf_pasttense.reporting.latex import FALLBACK_DEFINITION, PACKAGES, escape_latex

LINE_WIDTH = 110
INDENT = "  "
MISSING = "–"
MIN_FIXED_POINT_VALUE = 1e-3  # smaller floats are formatted in scientific notation
MAX_NARROW_COLUMN_COUNT = 5
BAR_WIDTH_REM = 4
PAPER_NOTE = "The paper's values are in italics."
DIFFERS_MARK = "≠"


class Cell(NamedTuple):
    """A formatted value with its annotations."""

    text: str = ""
    spread: str = ""  # an interval, a range or a standard deviation
    seed_counts: tuple[int, ...] = ()  # of each condition that the value is computed from
    paper_text: str = ""  # the corresponding value in Ma & Gao (2022)
    differs: bool | None = None  # from the paper's value; None if they are not compared
    is_clear: bool = False  # True if the interval excludes 0
    target_key: str = ""  # of a table on the same page, to link to

    @property
    def marked_paper_text(self) -> str:
        return f"{DIFFERS_MARK} {self.paper_text}" if self.differs else self.paper_text

    def __str__(self) -> str:
        paper_text = f"(paper: {self.marked_paper_text})" if self.paper_text else ""
        return " ".join(filter(None, [self.text, self.spread, paper_text]))


@dataclass(frozen=True)
class ResultTable:
    """A titled table. Every renderer escapes its text, so that none is interpreted as markup or as a formula.

    Attributes:
        title: The heading. May be empty.
        note: An explanation of the values. May be empty.
        columns: The column headings.
        rows: The values. Each is a `Cell`, a string, a number, or None if it is missing.
        key: The stem of the table's file name in a page's `tables/` directory.
        paper_source: The table of Ma & Gao (2022) that the cells' `paper_text` is from, such as "Table 5".
        is_collapsed: Whether a page initially hides the table even if it is short.
        float_format: The format specification for values of type `float`.
        bars: The heading of a column of proportions that HTML draws as bars.
        shaded_from: The index of the first column that HTML draws as a heat map.
    """

    title: str
    note: str
    columns: Sequence[str]
    rows: Sequence[Sequence[object]]
    key: str = ""
    paper_source: str = ""
    is_collapsed: bool = False
    float_format: str = ".3f"
    bars: str | None = None
    shaded_from: int | None = None

    @classmethod
    def from_evidence(cls, evidence: Evidence) -> "ResultTable":
        """Convert `evidence`, a table that a learner's `explain` returned."""
        return cls(**evidence._asdict())

    @property
    def cells(self) -> list[list[Cell]]:
        """The rows, with every value formatted as a `Cell`."""
        return [[self._format_value(value, index) for index, value in enumerate(row)] for row in self.rows]

    @property
    def has_paper_values(self) -> bool:
        return any(cell.paper_text for row in self.cells for cell in row)

    @property
    def caption(self) -> str:
        return f"{self.title} (beside the paper's {self.paper_source})" if self.has_paper_values else self.title

    @property
    def full_note(self) -> str:
        """The note, followed by an explanation of any of the paper's values."""
        if any(cell.differs for row in self.cells for cell in row):
            return f"{self.note} {PAPER_NOTE} {DIFFERS_MARK} marks those that ours differ from.".strip()
        return f"{self.note} {PAPER_NOTE}".strip() if self.has_paper_values else self.note

    def add_seed_counts(self) -> "ResultTable":
        """Return a copy that states the seeds per condition: in the note or, if the rows differ, in a column."""
        row_ranges = [_format_range([count for cell in row for count in cell.seed_counts]) for row in self.cells]
        distinct_ranges = set(row_ranges) - {""}
        if not distinct_ranges:
            return self
        if len(distinct_ranges) > 1:
            rows = [[*row, seed_range] for row, seed_range in zip(self.rows, row_ranges, strict=True)]
            return replace(self, columns=[*self.columns, "seeds per condition"], rows=rows)
        [seed_range] = distinct_ranges
        noun = "seed" if seed_range == "1" else "seeds"
        return replace(self, note=f"{self.note} Each condition has {seed_range} {noun}.".strip())

    def drop_empty_columns(self) -> "ResultTable":
        """Return a copy without the columns that have no value, and without rows if only their labels remain."""
        indices = [
            index
            for index, column in enumerate(zip(*self.cells, strict=True))
            if any(cell.text not in ("", MISSING) or cell.paper_text for cell in column)
        ]
        rows = [[row[index] for index in indices] for row in self.rows] if len(indices) > 1 else []
        return replace(self, columns=[self.columns[index] for index in indices], rows=rows)

    def to_text(self) -> str:
        """Return the title, the aligned rows and the wrapped note, for a terminal."""
        from tabulate import tabulate  # slow to import, and most commands print no table

        lines = [self.title] if self.title else []
        if self.rows:
            rows = [list(map(str, row)) for row in self.cells]
            alignments = ["left" if is_text else "right" for is_text in self._find_text_columns()]
            header = [list(self.columns)] if any(self.columns) else []
            body = tabulate(header + rows, tablefmt="plain", disable_numparse=True, colalign=alignments)
            lines.append(textwrap.indent(body, INDENT))
        lines += textwrap.wrap(self.note, LINE_WIDTH, initial_indent=INDENT, subsequent_indent=INDENT)
        return "\n".join(lines)

    def to_html(self) -> str:
        """Return a `<table>` element, without the title and the note.

        A style sheet can select the classes `wide`, `text`, `spread`, `paper`, `differs`, `bar` and `weight`.
        """
        css_class = "wide" if len(self.columns) > MAX_NARROW_COLUMN_COUNT else ""
        text_columns = self._find_text_columns()
        headings = "".join(
            _render_element("th", _escape_html(str(heading)), "text" * is_text)
            for heading, is_text in zip(self.columns, text_columns, strict=True)
        )
        lines = [f'<table class="{css_class}">', f"<thead><tr>{headings}</tr></thead>", "<tbody>"]
        for row in self.rows:
            cells = "".join(
                self._render_html_cell(value, index, text_columns[index]) for index, value in enumerate(row)
            )
            lines.append(f"<tr>{cells}</tr>")
        return "\n".join([*lines, "</tbody>", "</table>"])

    def to_latex(self) -> str:
        """Return a `table` environment, preceded by a comment that names the packages that it requires."""
        caption = f"{self.caption}. {self.full_note}".strip()
        alignments = "".join("l" if is_text else "r" for is_text in self._find_text_columns())
        lines = [
            r"\centering",
            rf"\caption{{{escape_latex(caption)}}}",
            r"\begin{adjustbox}{max width=\textwidth, max totalheight=0.8\textheight}",
            rf"\begin{{tabular}}{{{alignments}}}",
            r"\toprule",
            " & ".join(map(escape_latex, self.columns)) + r" \\",
            r"\midrule",
            *(" & ".join(map(_render_latex_cell, row)) + r" \\" for row in self.cells),
            r"\bottomrule",
            r"\end{tabular}",
            r"\end{adjustbox}",
        ]
        if any(r"\UnicodeChar{" in line for line in lines):
            comment = "% Some characters need XeLaTeX or LuaLaTeX, and a font that has them. Others print code points."
            lines = [comment, FALLBACK_DEFINITION, *lines]
        return "\n".join([rf"% Needs \usepackage{{{PACKAGES}}}", r"\begin{table}", *lines, r"\end{table}", ""])

    def to_csv(self) -> str:
        """Return the headings and the rows as CSV. Numbers keep their full precision, and None is an empty field."""
        buffer = io.StringIO()
        rows = ([str(value) if isinstance(value, Cell) else value for value in row] for row in self.rows)
        write_csv(buffer, self.columns, rows)
        return buffer.getvalue()

    def _find_text_columns(self) -> list[bool]:
        """Return True for the first column, and for each that has no number."""
        columns = list(zip(*self.cells, strict=True)) or [()] * len(self.columns)
        return [
            index == 0 or not any(re.match(r"(?:[-−+]|< )?\d|[-–]$", cell.text) for cell in column)
            for index, column in enumerate(columns)
        ]

    def _is_shaded(self, column_index: int) -> bool:
        return column_index >= (self.shaded_from or math.inf)

    def _format_value(self, value: object, column_index: int) -> Cell:
        if isinstance(value, Cell):
            return value
        if not isinstance(value, float):
            return Cell(MISSING if value is None else str(value))
        return Cell(f"{value:.2f}" if self._is_shaded(column_index) else self._format_float(value))

    def _format_float(self, value: float) -> str:
        return _remove_sign_of_zero(
            format(value, ".0e" if 0 < abs(value) < MIN_FIXED_POINT_VALUE else self.float_format)
        )

    def _render_html_cell(self, value: object, column_index: int, is_text: bool) -> str:
        if isinstance(value, int | float):
            text = self._format_float(value)
            if self._is_shaded(column_index):
                return f'<td class="weight" title="{text}" style="background: rgb(213 94 0 / {value:.2f})"></td>'
            if self.bars in self.columns and column_index == self.columns.index(self.bars):
                width = BAR_WIDTH_REM * min(max(value, 0), 1)
                bar = f'<span class="bar" style="width: {width:.2f}rem"></span>'
                return f'<td style="white-space: nowrap">{bar}{text}</td>'
        cell = self._format_value(value, column_index)
        parts = [_escape_html(cell.text) if is_text else html.escape(cell.text)]
        if cell.target_key:
            parts = [f'<a href="#table-{html.escape(cell.target_key)}">{parts[0]}</a>']
        if cell.spread:
            parts.append(f'<span class="spread">{html.escape(cell.spread)}</span>')
        if cell.paper_text:
            parts.append(f'<span class="paper">{html.escape(cell.marked_paper_text)}</span>')
        return _render_element("td", " ".join(parts), "differs" if cell.differs else "text" * is_text)


def format_number(value: float | None, number_format: str = ".1f") -> str:
    """Format `value` with a typographic minus sign. None gives an empty string, and NaN gives `MISSING`."""
    if value is None:
        return ""
    return MISSING if math.isnan(value) else _remove_sign_of_zero(format(value, number_format)).replace("-", "−")


def format_interval(bounds: Sequence[float] | None, number_format: str = ".2f") -> str:
    """Format `bounds` as "[low, high]". None gives an empty string."""
    if not bounds:
        return ""
    low, high = bounds
    return f"[{format_number(low, number_format)}, {format_number(high, number_format)}]"


def format_rho(value: float | None, interval: Sequence[float] | None, number_format: str = ".2f") -> Cell:
    """Return a cell with the correlation, or the difference of two, `value` and its `interval`."""
    return Cell(format_number(value, number_format) or MISSING, format_interval(interval))


def _remove_sign_of_zero(text: str) -> str:
    return re.sub(r"^[-+](?=[0.]+%?$)", "", text)


def _format_range(counts: Sequence[int]) -> str:
    return " to ".join(map(str, sorted({min(counts), max(counts)}))) if counts else ""


def _escape_html(text: str) -> str:
    """Escape `text`, and allow a line break after each underscore."""
    return html.escape(text).replace("_", "_<wbr>")


def _render_element(tag: str, content: str, css_class: str) -> str:
    return f'<{tag} class="{css_class}">{content}</{tag}>' if css_class else f"<{tag}>{content}</{tag}>"


def _render_latex_cell(cell: Cell) -> str:
    parts = [escape_latex(cell.text)]
    if cell.spread:
        parts.append(rf"{{\footnotesize {escape_latex(cell.spread)}}}")
    if cell.paper_text:
        parts.append(rf"\textit{{{escape_latex(cell.marked_paper_text)}}}")
    return " ".join(parts)
