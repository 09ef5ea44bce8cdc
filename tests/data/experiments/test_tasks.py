import json

import pandas as pd
import pytest
from support import write_file

from hf_pasttense import InputError, check_data, load_nonce_verbs
from hf_pasttense.data.experiments.reader import load_experiment

STEMS = {"spling": ("splinged", "splang"), "bive": ("bived", "bove"), "teep": ("teeped", "tept")}
CHOSEN = {"spling": [1, 1, 1, 0], "bive": [0, 0, 1, 1], "teep": [0, 0, 0, 0]}
TRIALS = pd.DataFrame(
    [
        (f"p{participant}", lemma, *forms, forms[CHOSEN[lemma][participant]])
        for participant in range(4)
        for lemma, forms in STEMS.items()
    ],
    columns=["participant", "lemma", "option_1", "option_2", "response"],
)
SHARES = {"splinged": 0.25, "splang": 0.75, "bived": 0.5, "bove": 0.5, "teeped": 1, "tept": 0}
CHOSEN_INDICES = (TRIALS["response"] == TRIALS["option_2"]).astype(int)
COUNTS = pd.DataFrame(
    [(lemma, form, round(4 * SHARES[form])) for lemma, forms in STEMS.items() for form in forms],
    columns=["lemma", "form", "production"],
)


def read_shares(source, **options):
    forms = load_nonce_verbs(source, **options)
    return dict(zip(forms["form"], forms["production"], strict=True))


@pytest.mark.parametrize(
    ("table", "options"),
    [
        (TRIALS, {}),
        (TRIALS.assign(response=CHOSEN_INDICES + 1), {}),
        (TRIALS.assign(response=CHOSEN_INDICES), {}),
        (TRIALS.assign(response=TRIALS["response"].str.title()), {}),
        (
            TRIALS.set_axis(["Vp", "lemma", "A", "B", "Wahl"], axis=1),
            {"columns": "participant=Vp,options=A+B,response=Wahl"},
        ),
        (COUNTS, {"task": "choice"}),
        (COUNTS.rename(columns={"production": "count"}), {"task": "choice"}),
    ],
)
def test_a_choice_reads_the_same_however_it_is_written(table, options):
    assert read_shares(table, **options) == SHARES
    assert load_nonce_verbs(table, language="en", **options)["type"][:] == ["regular", "irregular"] * 3


@pytest.mark.parametrize("suffix", ["csv", "xlsx", "parquet", "json"])
def test_every_file_type_gives_the_same_experiment(suffix, tmp_path):
    path = tmp_path / f"trials.{suffix}"
    save = getattr(TRIALS, f"to_{suffix.replace('xlsx', 'excel')}")
    save(path, **{"orient": "records"} if suffix == "json" else {"index": False})
    assert read_shares(path) == SHARES


def test_options_in_varying_order_are_typed_by_their_forms():
    swapped = TRIALS.copy()
    swapped.loc[::2, ["option_1", "option_2"]] = TRIALS.loc[::2, ["option_2", "option_1"]].to_numpy()
    forms = load_nonce_verbs(swapped, language="en").to_pandas().set_index("form")
    assert forms["production"].to_dict() == SHARES
    assert forms["type"].to_dict() == {form: "regular" if form.endswith("ed") else "irregular" for form in SHARES}


def test_a_response_that_is_no_option_names_its_line(tmp_path):
    TRIALS.replace({"response": {"bove": "bivved"}}).to_csv(tmp_path / "trials.csv", index=False)
    with pytest.raises(InputError, match="line 9: the response 'bivved' is none of the options bived, bove"):
        load_nonce_verbs(tmp_path / "trials.csv")


def test_typed_answers_are_cleaned_and_rare_ones_count_only_in_the_total():
    answers = ["Brale", "die Brale", "brale", "BRALE", "Brale.", "Bralen", "Brals", "Xyz", "", "NA"]
    rows = [("Bral", answer) for answer in answers] + [(lemma, lemma + "en") for lemma in ("Kach", "Mur")]
    table = pd.DataFrame(rows, columns=["lemma", "response"])
    assert read_shares(table) == {"Brale": 5 / 8, "Bralen": 1 / 8, "Kachen": 1, "Muren": 1}
    reading = check_data(table)["experiment"]["reading"]
    assert (reading["blank"], reading["rare_answers"]) == (2, {"Brals": 1, "Xyz": 1})


@pytest.mark.parametrize(
    ("heading", "values", "unit", "first_value"),
    [
        ("production", [80, 20, 50, 51, 70, 29], "percentages", 80),
        ("production", [80.5, 10, 50, 50, 70, 5], "percentages", 80.5),
        ("production_percent", [80, 20, 50, 40, 7, 5], "percentages", 80),
        ("production_percent", [8, 2, 5, 5, 7, 3], "percentages", 8),
        ("production_count", [80, 20, 50, 40, 7, 5], "counts", 0.8),
        ("n", [80, 20, 50, 50, 70, 30], "counts", 0.8),
        ("n", [1, 1, 1, 0, 0, 1], "counts", 0.5),
        ("production", [72, 24, 48, 48, 90, 6], "counts", 0.75),
        ("production", [120, 30, 50, 50, 7, 5], "counts", 0.8),
        ("production", [8, 2, 5, 4, 7, 5], "counts", 0.8),
    ],
)
def test_the_unit_of_productions_is_detected_and_stated(heading, values, unit, first_value, caplog):
    caplog.set_level("INFO", "hf_pasttense")
    table = COUNTS[["lemma", "form"]].assign(**{heading: values})
    assert read_shares(table)["splinged"] == first_value
    assert f"read as {unit}, because" in caplog.text


def test_productions_that_may_be_counts_or_percentages_are_rejected():
    with pytest.raises(InputError, match=r"range from 12 \(line 5\) to 100\. Rename the column to 'production_count'"):
        read_shares(COUNTS.assign(production=[80, 20, 50, 40, 7, 5]))


def test_each_participants_percentages_are_not_added_up_to_counts():
    table = pd.concat(COUNTS.assign(participant=name, production=[80, 20, 50, 50, 70, 30]) for name in "ab")
    assert read_shares(table)["splinged"] == 80


def test_a_grouping_splits_the_types_and_other_columns_are_carried():
    table = TRIALS.assign(list=TRIALS["lemma"].str[0], rt=range(12))
    forms = load_experiment(table, language="en", by="list").forms
    assert forms["type"].tolist()[:3] == ["regular, s", "irregular, s", "regular, b"]
    assert ("list" in forms, "rt" in forms) == (True, False)
    with pytest.raises(InputError, match="Did you mean 'list'"):
        load_experiment(table, by="lists")


def test_data_check_shows_how_an_experiment_was_read(pasttense, tmp_path):
    TRIALS.assign(rt=1).to_csv(path := tmp_path / "trials.csv", index=False)
    _, output, _ = pasttense("data", "check", path)
    assert "Read as a choice experiment" in output
    assert "3 stems, 6 forms, 4 participants, 12 trials" in output
    assert json.loads(pasttense("data", "check", path, "--json")[1])["experiment"]["reading"]["ignored"] == ["rt"]
    status, _, error = pasttense("data", "check", path, "--task", "rating")
    assert (status, "not of a rating task" in error) == (1, True)
    assert "files" in check_data(
        write_file(tmp_path / "words.csv", "lemma,form,count\nab,abc,3\nba,bac,2\nbb,bbc,1\nca,cac,1\n")
    )


def test_instruction_rows_are_dropped_and_unnamed_participants_are_not_merged():
    screens = pd.DataFrame({"participant": ["p0", "p1"], "response": ["space", None]})
    assert read_shares(pd.concat([screens, TRIALS])) == SHARES
    assert load_experiment(TRIALS.replace({"participant": {"p1": "", "p2": ""}})).participants is None
