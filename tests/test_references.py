import re

import pytest
from support import ROOT

from hf_pasttense.data.experiments.named import get_whole_experiments
from hf_pasttense.data.lexicons.named_sources import NAMED_SOURCES
from hf_pasttense.references import BIBLIOGRAPHY_FILE, format_bibtex, format_citation, load_entries


@pytest.mark.parametrize(
    ("key", "expected"),
    [
        ("nosofsky1990", "Nosofsky (1990)"),
        ("albright2003", "Albright & Hayes (2003)"),
        ("pimentel2021", "Pimentel et al. (2021)"),
        ("mccurdy2020b", "McCurdy et al. (2020b)"),
    ],
)
def test_format_citation(key, expected):
    assert format_citation(key) == expected


def test_format_bibtex_sorts_and_deduplicates_keys():
    bibtex = format_bibtex(["ma2022", "berko1958", "ma2022"])
    assert re.findall(r"@\w+\{(\w+),", bibtex) == ["berko1958", "ma2022"]


def test_every_entry_is_parsed_and_has_balanced_braces():
    assert len(load_entries()) == BIBLIOGRAPHY_FILE.read_text(encoding="utf-8").count("\n@")
    for key, entry in load_entries().items():
        assert entry.count("{") == entry.count("}")
        assert re.search(r"\d{4}", key)[0] in format_citation(key)


def test_named_data_has_known_references_that_its_card_lists():
    for name, source in [*NAMED_SOURCES.items(), *get_whole_experiments().items()]:
        assert source.references, name
        assert set(source.references) <= load_entries().keys()
    for name, experiment in get_whole_experiments().items():
        card = (ROOT / "data_cards" / name / "README.md").read_text(encoding="utf-8")
        assert all(f"`{key}`" in card for key in experiment.references), name
