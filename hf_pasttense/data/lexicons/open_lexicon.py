"""The openly licensed lexicons that ship with the package. pyarrow is imported only when one is read."""

from pathlib import Path
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import pyarrow

OPEN_LICENSE = "cc-by-sa-4.0"
OPEN_LEXICON_FILE = Path(__file__).with_name("open_lexicon.parquet")
OPEN_GERMAN = "open-german"
OPEN_GERMAN_FILE = Path(__file__).with_name("open_german.parquet")


def read_open_lexicon(name: str = "open") -> "pyarrow.Table":
    """Read the lexicon `name`. Its schema metadata holds the license and the attribution, which copies must keep."""
    from pyarrow import parquet

    return parquet.ParquetFile(OPEN_GERMAN_FILE if name == OPEN_GERMAN else OPEN_LEXICON_FILE).read()


def read_license_notice(name: str = "open") -> str:
    """Return the attribution notice of the lexicon `name`."""
    return read_open_lexicon(name).schema.metadata[b"notice"].decode()
