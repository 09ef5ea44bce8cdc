"""Builds hf_pasttense/morphology/sound_features.tsv. First run `pip install --no-deps panphon==0.22.2`.

PanPhon itself is no dependency, because one of its own needs a C++ compiler on Python 3.13.
"""

import csv
import unicodedata
from importlib.metadata import distribution
from pathlib import Path

from hf_pasttense.morphology.segments import SOUND_FEATURES, SOUND_FEATURES_FILE


def main() -> None:
    """Write SOUND_FEATURES_FILE from the table and the licence of the installed PanPhon."""
    panphon = distribution("panphon")
    table = Path(str(panphon.locate_file("panphon/data/ipa_all.csv"))).read_text(encoding="utf-8")
    (licence,) = (file.read_text() for file in panphon.files or () if "LICENSE" in file.name)
    feature_names = " ".join(SOUND_FEATURES)
    notice = f"From ipa_all.csv of PanPhon {panphon.version}. The values are those of: {feature_names}.\n\n{licence}"
    lines = [f"# {line}".rstrip() for line in notice.strip().splitlines()]
    for row in csv.DictReader(table.splitlines()):
        lines.append(unicodedata.normalize("NFD", row["ipa"]) + "\t" + "".join(row[name] for name in SOUND_FEATURES))
    SOUND_FEATURES_FILE.write_text("\n".join(lines) + "\n", encoding="utf-8")


if __name__ == "__main__":
    main()
