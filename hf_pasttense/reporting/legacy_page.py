"""Identifies the files of a page in an output directory that has no manifest, as those of releases up to 0.4."""

import base64
import html
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path

from hf_pasttense.io.stored import is_written_with, read_bytes_or_empty
from hf_pasttense.reporting.page import PAGE_FILE

LATEX_PAPER_NOTE = " The paper's values are in italics."


def find_legacy_page_files(directory: Path) -> Iterator[str]:
    """Yield the page in `directory`, which has no manifest, and the files of the figures and tables that it shows."""
    page_path = directory / PAGE_FILE
    page = read_bytes_or_empty(page_path).decode(errors="replace")
    if "Made with hf-pasttense." not in page:
        return
    yield PAGE_FILE
    for name in re.findall(
        r'<a href="((?:tables/|figures/)?\w[\w.-]*)" data-file>', page
    ):  # only later releases link to files
        if is_written_with(directory / name, page_path):
            yield name
    captions = re.findall(r'<summary>(.*?)</summary>\s*<p class="note">(.*?)</p>', page, re.DOTALL)
    expected_counts: Counter[str | None] = Counter(
        _normalize_caption(html.unescape(caption + note)) for caption, note in captions
    )
    expected_counts.update(re.findall(r'"data:image/svg\+xml;base64,([^"]*)"', page))
    paths_by_content = defaultdict(list)
    for path in (*directory.glob("tables/*.tex"), *directory.glob("figures/*.svg")):
        if is_written_with(path, page_path):
            paths_by_content[_compute_content_key(path)].append(path)
    for content_key, paths in paths_by_content.items():
        if len(paths) > expected_counts[content_key]:  # not on the page, or indistinguishable from a user's copy
            continue
        pdf_paths = [path.with_suffix(".pdf") for path in paths if path.suffix == ".svg"]
        pdf_paths = [path for path in pdf_paths if b"Matplotlib" in read_bytes_or_empty(path)]
        for path in (*paths, *pdf_paths):
            if is_written_with(path, page_path):
                yield path.relative_to(directory).as_posix()


def _compute_content_key(path: Path) -> str | None:
    """Return what the page holds of a file: a figure in base64, or a table's normalized caption."""
    content = read_bytes_or_empty(path)
    if path.suffix == ".svg":
        return base64.b64encode(content).decode()
    match = re.match(r"% Needs \\usepackage.*?\n\\caption\{([^\n]*)\}\n", content.decode(errors="replace"), re.DOTALL)
    if match is None:
        return None
    caption = match[1].removesuffix(LATEX_PAPER_NOTE).replace(r"\textsc{i}", "")
    return _normalize_caption(re.sub(r"\\[a-z]+", "", caption))


def _normalize_caption(text: str) -> str:
    return re.sub(r"[^A-Za-z0-9]", "", text)
