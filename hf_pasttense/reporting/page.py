"""The HTML page of a study or a comparison. Its figures and tables are also written as separate files."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import jinja2

from hf_pasttense.io.text import write_atomically
from hf_pasttense.reporting.figure import Plot
from hf_pasttense.reporting.glossary import GLOSSARY, select_terms
from hf_pasttense.reporting.table import ResultTable

PAGE_FILE = "index.html"
TEMPLATE_PATH = Path(__file__).with_name("page.html")
MAX_OPEN_ROW_COUNT = 16  # a longer table is collapsed


@dataclass(frozen=True)
class Section:
    """A heading with its figures and tables. A page omits a section that has no figure, row or text.

    Attributes:
        title: The name in the table of contents.
        parts: The figures and tables, in order. None is skipped.
        question: The heading, if it is not `title`.
        answer: The result in a few sentences.
        notes: Further paragraphs.
    """

    title: str
    parts: Sequence[Plot | ResultTable | None]
    question: str = ""
    answer: str = ""
    notes: Sequence[str] = ()

    @property
    def plots(self) -> list[Plot]:
        return [part for part in self.parts if isinstance(part, Plot)]

    @property
    def tables(self) -> list[ResultTable]:
        return [part for part in self.parts if isinstance(part, ResultTable) and part.rows]

    def qualify(self, qualifier: str, key_prefix: str) -> "Section":
        """Return a copy with `qualifier` in its headings, and `key_prefix` before its file names."""
        parts = [replace(part, key=key_prefix + part.key) for part in self.parts if part]
        question = self.question and f"{self.question} ({qualifier})"
        return replace(self, title=f"{self.title}: {qualifier}", parts=parts, question=question)


def write_page(
    directory: Path,
    title: str,
    subtitle: str,
    sections: Iterable[Section],
    warnings: Sequence[str],
    definitions: Mapping[str, Mapping[str, str]],
) -> None:
    """Write index.html, `tables/` and `figures/` to the staging `directory`. The page links to the files already there.

    The first of `sections` is the main result. `definitions` has the explanations of names, in titled groups.
    """
    files = {path.name: GLOSSARY["files"].get(path.name, "") for path in sorted(directory.glob("[!.]*.*"))}
    visible_sections = []
    for section in sections:
        parts = [part.add_seed_counts() if isinstance(part, ResultTable) else part for part in section.parts]
        parts = [part for part in parts if isinstance(part, Plot) or (part and part.rows)]
        if parts or section.answer or section.notes:
            visible_sections.append(replace(section, parts=parts))
    tables = [table for section in visible_sections for table in section.tables]
    plots = [plot for section in visible_sections for plot in section.plots]

    (directory / "tables").mkdir(parents=True)
    (directory / "figures").mkdir()
    for table in tables:
        write_atomically(directory / "tables" / f"{table.key}.tex", table.to_latex())
    texts = [subtitle, *(section.answer for section in visible_sections), *(plot.caption for plot in plots)]
    texts += [text for table in tables for text in (table.title, table.note, table.to_csv())]
    texts += [text for group in definitions.values() for text in group.values()]
    page = jinja2.Template(TEMPLATE_PATH.read_text(encoding="utf-8"), autoescape=True).render(
        title=title,
        subtitle=subtitle,
        warnings=warnings,
        sections=visible_sections,
        panels={plot.key: plot.save(directory / "figures") for plot in plots},
        definitions={"Measures": select_terms("\n".join(texts)), **definitions},
        files=files,
        max_open_row_count=MAX_OPEN_ROW_COUNT,
    )
    write_atomically(directory / PAGE_FILE, page)
