import numpy as np
import pandas as pd

from hf_pasttense import compare
from hf_pasttense.reporting.comparison_tables import build_comparison_tables, list_comparison_notes


def test_groups_exclusions_and_a_binary_choice_are_shown():
    stems = [f"{onset}ap" for onset in "bdfgklmn"]
    shares = np.linspace(0.05, 0.95, len(stems))
    random = np.random.default_rng(0)
    rows = [
        (participant, group, stem, f"{stem}a", f"{stem}o", 1 + ((random.random() > share) == (group == "L1")))
        for participant, group in enumerate(["L1", "L2"] * 8 + ["pilot"])
        for stem, share in zip(stems, shares, strict=True)
    ]
    trials = pd.DataFrame(rows, columns=["participant", "speaker", "lemma", "option_1", "option_2", "response"])
    forms = [f"{stem}{suffix}" for suffix in "ao" for stem in stems]
    predictions = pd.DataFrame({"lemma": stems * 2, "form": forms, "probability": [*shares, *(1 - shares)]})
    result = compare({"model": predictions}, trials, by="speaker", where="speaker!=pilot")

    assert list_comparison_notes(result) == ["The filter speaker!=pilot removed 8 trials, 1 participant and 0 stems."]
    tables = {table.key: table for table in build_comparison_tables(result)}
    assert tables["fit_to_people"].columns[:3] == ["learner", "rho", "rho_controlled"]
    assert len(tables["rho_in_each_type"].rows) == 2  # one for each group, not for each option
    assert [(row[0], row[2].text.startswith("−"), row[-1]) for row in tables["groups"].rows] == [
        ("L1", False, 8),
        ("L2", True, 8),
    ]
    assert [(row[0], row[-1]) for row in tables["group_differences"].rows] == [("L1 − L2", "yes")]
