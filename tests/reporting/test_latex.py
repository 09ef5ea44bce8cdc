import re
import shutil
import subprocess

import pytest

from hf_pasttense.reporting.latex import DIACRITICS, SYMBOLS, escape_latex
from hf_pasttense.reporting.table import Cell, ResultTable

WORDS = ["blɛʤd", "smʊgd", "plɑvd", "t͡sʰaːn", "Bräler", "fűzők", "ɛ̃n̩", "ĄąçñÉřņģ", r"\input{x}%$&#_^~"]


def compile_table(engine, table, directory):
    """Return the log of compiling `table` with only the packages that its first line names."""
    if not shutil.which(engine):
        pytest.skip(f"needs the program {engine}, from Debian's texlive-xetex")
    source = table.to_latex()
    preamble = source.partition("\n")[0].removeprefix("% Needs ")
    document = rf"\documentclass{{article}}{preamble}\begin{{document}}" + f"\n{source}" + r"\end{document}"
    (directory / "table.tex").write_text(document, encoding="utf-8")
    output_flag = "-no-pdf" if engine == "xelatex" else "-draftmode"
    command = [engine, output_flag, "-interaction=nonstopmode", "-halt-on-error", "table.tex"]
    process = subprocess.run(command, cwd=directory, capture_output=True, timeout=120, check=False)
    log = (directory / "table.log").read_text(encoding="utf-8", errors="replace")
    assert process.returncode == 0, log[-1500:]
    return log


@pytest.mark.parametrize("engine", ["pdflatex", "xelatex"])
def test_every_symbol_is_typeset_or_reported(engine, tmp_path):
    texts = [*WORDS, "".join(SYMBOLS), "".join(f"a{mark}ə{mark}" for mark in DIACRITICS)]
    rows = [[text, Cell(text, text, paper_text=text, differs=True)] for text in texts]
    table = ResultTable("Where ʤ is most wrong", "Korean 가, Russian с.", ["stem", "ρ"], rows)
    log = compile_table(engine, table, tmp_path)
    assert "Missing character" not in log
    assert set(re.findall(r"No glyph for U\+(\w+)", log)) == {"AC00", "0441"}


def test_ipa_and_accents_become_commands():
    assert escape_latex("blɛʤd") == r"bl\textipa{E}\textipa{\textdyoghlig}d"
    assert escape_latex("t͡sʰő") == r"\texttoptiebar{ts}\textsuperscript{h}\H{o}"
