"""`Plot`, the one type for a figure: a grid of panels that is saved as SVG and PDF, and shown inline on a page.

Every panel has the same width and its own labels. So a page can show the panels in as many columns as fit, and their
text has one size on every screen.
"""

import html
import json
import re
import textwrap
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import accumulate
from pathlib import Path
from typing import Any, NamedTuple

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.textpath import text_to_path
from matplotlib.transforms import Bbox

from hf_pasttense.io.text import translate_write_errors

# Okabe and Ito's palette, which color-blind readers can distinguish.
COLORS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#d55e00", "#56b4e9", "#f0e442")
HIGHLIGHT = COLORS[4]
GRAY, INK, GRID, FAINT = "#8a93a3", "#1d2430", "#e6e8ec", "#cfe3f1"
CSS_VARIABLES = {INK: "--ink", GRID: "--grid", FAINT: "--faint", COLORS[0]: "--accent"}  # that differ in dark mode

# Lengths are in points, which are also the units of the SVG and, at this resolution, matplotlib's display units.
POINTS_PER_INCH = 72
FONT_SIZE = 9
LINE_HEIGHT = 11
PANEL_WIDTH = 260
AXIS_MARGIN = 44  # for tick labels and an axis label
RIGHT_MARGIN = 39  # for a value beside each row
MAX_COLUMN_COUNT = 3
MAX_TITLE_LENGTH = 44  # characters per line
MAX_ROW_LABEL_LENGTH = 21
MAX_LEGEND_LABEL_LENGTH = 40
STYLE: dict[Any, Any] = {
    "font.size": FONT_SIZE,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.facecolor": "none",
    "axes.axisbelow": True,
    "grid.color": GRID,
    "legend.frameon": False,
    "text.parse_math": False,  # a $ in a user's label is literal
    "svg.fonttype": "none",  # the browser has fonts for more scripts than matplotlib
    "pdf.fonttype": 42,
    "savefig.bbox": None,
    "figure.autolayout": False,
    "figure.constrained_layout.use": False,
} | dict.fromkeys(["text.color", "axes.edgecolor", "axes.labelcolor", "xtick.color", "ytick.color"], INK)


class Point(NamedTuple):
    """A position in data coordinates, and the text that a page shows on hover or tap."""

    x: float
    y: float
    text: str


@dataclass(frozen=True)
class Panel:
    """One set of axes.

    Attributes:
        title: The heading. May be empty.
        draw: Draws the data and the axis labels.
        height: The height of the axes, unless there are `row_labels`.
        row_labels: The categories at y = 0, 1, ... from the top.
        row_spacing: The space between two of `row_labels`.
        points: The points that have a tooltip.
    """

    title: str
    draw: Callable[[Axes], object]
    height: float = 150
    row_labels: Sequence[str] = ()
    row_spacing: float = 5
    points: Sequence[Point] = ()


class _Placement(NamedTuple):
    axes: Axes
    cell: Bbox  # includes the labels


@dataclass(frozen=True)
class Plot:
    """A figure with its caption. `key` is the stem of its file names. The legend has the artists' labels."""

    key: str
    caption: str
    panels: Sequence[Panel]

    def draw(self) -> tuple[Figure, list[_Placement]]:
        """Return the matplotlib figure, and the placement of each panel followed by that of any legend."""
        figure = Figure(dpi=POINTS_PER_INCH)
        all_axes = [figure.add_axes((0, 0, 1, 1)) for _ in self.panels]
        boxes = [_draw_panel(axes, panel) for axes, panel in zip(all_axes, self.panels, strict=True)]
        column_count = 2 if len(boxes) == 4 else min(len(boxes), MAX_COLUMN_COUNT)
        handles: dict[str, Any] = {}
        for axes in all_axes:
            handles |= {label: handle for handle, label in zip(*axes.get_legend_handles_labels(), strict=True)}
        if handles:
            all_axes.append(figure.add_axes((0, 0, 1, 1)))
            boxes.append(_draw_legend(all_axes[-1], handles))

        row_starts = range(0, len(boxes), column_count)
        row_heights = [max(height for _, height in boxes[start : start + column_count]) for start in row_starts]
        row_offsets = list(accumulate(row_heights, initial=0.0))
        figure.set_size_inches(column_count * PANEL_WIDTH / POINTS_PER_INCH, row_offsets[-1] / POINTS_PER_INCH)
        placements = []
        for index, (axes, (box, height)) in enumerate(zip(all_axes, boxes, strict=True)):
            row_index, column_index = divmod(index, column_count)
            origin = (column_index * PANEL_WIDTH, row_offsets[-1] - row_offsets[row_index] - height)
            axes.set_position(box.translated(*origin).transformed(figure.transFigure.inverted()))
            axes.set_gid("panel")
            placements.append(_Placement(axes, Bbox.from_bounds(*origin, PANEL_WIDTH, height)))
        return figure, placements

    def save(self, directory: Path) -> list[str]:
        """Write the figure to `directory` as SVG and PDF, and return an inline `<svg>` element for each panel."""
        svg_path = directory / f"{self.key}.svg"
        style: dict[Any, Any] = STYLE | {"svg.hashsalt": self.key}  # the ids are reproducible, and unique on a page
        with matplotlib.rc_context(style), translate_write_errors(svg_path), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph .* missing")  # a label in a script that the font lacks
            figure, placements = self.draw()
            figure.savefig(svg_path, metadata={"Date": None})
            figure.savefig(directory / f"{self.key}.pdf", metadata={"CreationDate": None})
        groups = _split_panel_groups(svg_path.read_text(encoding="utf-8"))
        panels = [*self.panels, Panel("Legend", draw=repr)]
        return [_render_inline_svg(*parts) for parts in zip(groups, panels, placements, strict=False)]


def _draw_panel(axes: Axes, panel: Panel) -> tuple[Bbox, float]:
    """Draw `panel`, and return the box of its axes within its cell, and the height of the cell."""
    panel.draw(axes)
    left, height = float(AXIS_MARGIN), panel.height
    if panel.row_labels:
        wrapped = [textwrap.wrap(label, MAX_ROW_LABEL_LENGTH) or [""] for label in panel.row_labels]
        axes.set_yticks(range(len(wrapped)), ["\n".join(lines) for lines in wrapped])
        axes.set_ylim(len(wrapped) - 0.5, -0.5)
        left = min(12 + max(_measure_text(line) for lines in wrapped for line in lines), 0.6 * PANEL_WIDTH)
        height = len(wrapped) * (LINE_HEIGHT * max(map(len, wrapped)) + panel.row_spacing)
    width = PANEL_WIDTH - left - (RIGHT_MARGIN if panel.row_labels else 16)
    title_lines = textwrap.wrap(panel.title, MAX_TITLE_LENGTH)
    axes.set_title("\n".join(title_lines), loc="left", x=(4 - left) / width, y=1, size=FONT_SIZE, weight="bold")
    cell_height = AXIS_MARGIN + height + LINE_HEIGHT * len(title_lines) + 10
    return Bbox.from_bounds(left, AXIS_MARGIN, width, height), cell_height


def _draw_legend(axes: Axes, handles: dict[str, Any]) -> tuple[Bbox, float]:
    labels = [textwrap.fill(label, MAX_LEGEND_LABEL_LENGTH) for label in handles]
    axes.legend(handles.values(), labels, loc="upper left")
    axes.set_axis_off()
    height = 16 + sum(LINE_HEIGHT * (1 + label.count("\n")) + 4 for label in labels)
    return Bbox.from_bounds(0, 0, PANEL_WIDTH, height), height


def _measure_text(text: str) -> float:
    return text_to_path.get_text_width_height_descent(text, FontProperties(size=FONT_SIZE), ismath=False)[0]


def _split_panel_groups(svg: str) -> list[str]:
    """Return the content of each panel's group in matplotlib's `svg`. The first includes the shared clip paths."""
    for color, variable in CSS_VARIABLES.items():
        svg = re.sub(f"(?<=fill: ){color}|(?<=stroke: ){color}", f"var({variable})", svg)
    groups = re.findall(r'^  <g id="panel">(.*?)^  </g>', svg, re.DOTALL | re.MULTILINE)
    if groups:
        groups[0] += "".join(re.findall(r"^ <defs>\s*<clipPath.*?^ </defs>", svg, re.DOTALL | re.MULTILINE))
    return [re.sub(r'(?<=<g) id="[^"]*"|(?<=\n) +', "", group) for group in groups]


def _render_inline_svg(group: str, panel: Panel, placement: _Placement) -> str:
    axes, cell = placement
    figure_height = axes.figure.bbox.height  # the y axis of SVG points down
    positions = axes.transData.transform(np.reshape([point[:2] for point in panel.points], (-1, 2)))
    tooltips = [
        [round(x, 1), round(figure_height - y, 1), point.text]
        for (x, y), point in zip(positions.tolist(), panel.points, strict=True)
        if np.isfinite([x, y]).all()
    ]
    attributes = {
        "viewBox": f"{cell.x0:g} {figure_height - cell.y1:g} {cell.width:g} {cell.height:g}",
        "role": "img",
        "aria-label": panel.title,
        "data-points": json.dumps(tooltips, ensure_ascii=False),
    }
    rendered_attributes = " ".join(f'{name}="{html.escape(value)}"' for name, value in attributes.items())
    return f"<svg {rendered_attributes}>{group}</svg>"
