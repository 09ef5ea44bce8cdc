"""Citations, by their keys in references.bib."""

import re
from collections.abc import Iterable
from functools import cache
from pathlib import Path

BIBLIOGRAPHY_FILE = Path(__file__).with_name("references.bib")
ENTRY = re.compile(r"^@\w+\{(\w+),$.*?^\}$", re.MULTILINE | re.DOTALL)
FIELD = re.compile(r"^ +(\w+) = \{(.*)\},$", re.MULTILINE)


@cache
def load_entries() -> dict[str, str]:
    """Return the BibTeX source of each entry, by key."""
    return {match[1]: match[0] for match in ENTRY.finditer(BIBLIOGRAPHY_FILE.read_text(encoding="utf-8"))}


def format_bibtex(keys: Iterable[str]) -> str:
    """Return the BibTeX entries of the distinct `keys`, sorted by key. Raise KeyError for an unknown key."""
    return "\n".join(load_entries()[key] + "\n" for key in sorted(set(keys)))


def format_citation(key: str) -> str:
    """Return the in-text citation of `key`, such as "Albright & Hayes (2003)". A letter after its year is kept."""
    fields = dict(FIELD.findall(load_entries()[key]))
    surnames = [author.partition(",")[0] for author in fields["author"].split(" and ")]
    is_abbreviated = len(surnames) > 2 or "others" in surnames
    authors = f"{surnames[0]} et al." if is_abbreviated else " & ".join(surnames)
    year_suffix = key.partition(fields["year"])[2]
    return f"{authors} ({fields['year']}{year_suffix})"
