"""Wide tables, normalization, and the checks that stop a table from being misread."""

import unicodedata
from collections import Counter

import numpy as np
import pandas as pd
import pytest
from support import write_file
from trial_data import ANSWERS, CHOICES, LABELS, RATINGS, TRIALS, summarize, summarize_with_suggested_flag

from hf_pasttense import InputError, check_data
from hf_pasttense.data.experiments.invariants import find_outliers
from hf_pasttense.data.experiments.normalization import normalize_answers

PRODUCTION, CHOICE, RATING = map(summarize, (ANSWERS, CHOICES, RATINGS))
IS_FIRST_PARTICIPANT = RATINGS["participant"] == "P1"


def pivot(table, index, columns, values):
    return table.pivot(index=index, columns=columns, values=values).reset_index()


def test_a_column_for_each_participant():
    ratings = pivot(RATINGS, ["lemma", "form"], "participant", "rating")
    assert summarize(ratings) == RATING
    assert summarize(pivot(ANSWERS, "lemma", "participant", "response")) == PRODUCTION
    assert summarize(pivot(CHOICES, ["lemma", "option_1", "option_2"], "participant", "response")) == CHOICE
    named = ratings.set_axis(["lemma", "form", "Ada", "Bo", "Cy", "Di", "Ed"], axis=1)
    with pytest.raises(InputError, match="participants=FIRST:LAST"):
        summarize(named)
    assert summarize(named, columns="participants=Ada:Ed") == summarize(named, columns="participants=3:6+Ed") == RATING


def test_a_column_for_each_item():
    answers = pivot(ANSWERS.assign(lemma="plural_" + ANSWERS["lemma"]), "participant", "lemma", "response")
    assert summarize(answers.assign(age=range(5), gender="female", language="German")) == PRODUCTION
    assert summarize(answers.drop(columns="participant")) == PRODUCTION
    ratings = RATINGS.assign(item=RATINGS["lemma"] + "_" + RATINGS["form"])
    assert summarize(pivot(ratings, "participant", "item", "rating")) == RATING
    with pytest.raises(InputError, match="the column 'Frenze' names no item"):
        summarize(pivot(RATINGS, "participant", "form", "rating"), columns="items=2:13")


def test_a_rating_for_each_option_leaves_one_choice_for_each_row():
    first, second = RATINGS["rating"].to_numpy().reshape(2, -1)
    table = CHOICES.assign(rating_2=second, rating_1=first)
    assert summarize(table) == summarize(table.drop(columns="response")) == RATING
    assert summarize(table, task="choice") == CHOICE


@pytest.mark.parametrize(
    ("headings", "responses", "columns"),
    [
        (["option_1", "option_2"], [1, 2], None),
        (["option_0", "option_1"], [0, 1], None),
        (["option_9", "option_10"], [9, 10], None),
        (["option_a", "option_b"], ["A", "B"], None),
        (["left_option", "right_option"], ["ArrowLeft", "ArrowRight"], None),
        (["option_1", "option_2"], ["-e", "-en"], None),
        (["option_1", "option_2"], ["j", "F"], "labels=J+f"),
        (["option_1", "option_2"], [2, 1], "labels=2+1"),
        (["weak", "strong"], ["weak", "strong"], "options=strong+weak"),
    ],
)
def test_option_columns_go_by_their_names(headings, responses, columns):
    table = CHOICES.assign(response=np.take(responses, TRIALS["chosen_index"]))
    table = table.rename(columns=dict(zip(["option_1", "option_2"], headings, strict=True)))
    assert summarize(table, columns=columns) == summarize(table.iloc[:, ::-1], columns=columns) == CHOICE


def test_case_and_unicode_form_are_settled_in_any_row_order():
    decompose = lambda word: unicodedata.normalize("NFD", word)  # noqa: E731
    for table, expected in ((RATINGS, RATING), (CHOICES, CHOICE), (ANSWERS, PRODUCTION)):
        table = table.copy()
        words = table.columns.difference(["participant", "rating"])
        for participant, convert in {"P1": str.lower, "P2": str.upper, "P3": decompose}.items():
            is_converted = table["participant"] == participant
            table.loc[is_converted, words] = table.loc[is_converted, words].map(convert)
        assert summarize(table) == summarize(table[::-1]) == expected


def test_case_is_kept_where_it_distinguishes_sounds():
    table = pd.DataFrame({"lemma": ["SIp", "sIp", "klIk"], "form": ["SIpt", "sIpt", "klIkt"], "rating": [1, 2, 3]})
    assert [lemma for lemma, _, _ in summarize(table)[-1]] == sorted(table["lemma"])


@pytest.mark.parametrize(
    ("lemma", "answer", "expected"),
    [
        ("blick", "More  blick.", "more blick"),
        ("kibomu", "Vibomu", "vibomu"),
        ("Apfel", "die äpfel", "Äpfel"),
        ("blicker", "a blické", "a blické"),
        ("d e k", "d e k s", "d e k s"),
        ("irmak", "İRMAKLAR", "irmaklar"),
    ],
)
def test_only_a_known_article_is_removed_from_an_answer(lemma, answer, expected):
    assert normalize_answers([(lemma, answer)]) == [expected]


@pytest.mark.parametrize("events", ["AUDIO STARTED", range(len(ANSWERS))])
def test_event_rows_are_rejected_with_a_filter_that_removes_them(events):
    table = pd.concat([ANSWERS.assign(event="typed text"), ANSWERS.assign(event="log", response=events)])
    assert summarize_with_suggested_flag(table, "which are no forms of the stems, in 30 rows") == PRODUCTION


def test_event_rows_that_no_column_marks_can_be_declared_missing():
    table = pd.concat([ANSWERS, ANSWERS[:6].assign(response="Start")])
    assert summarize_with_suggested_flag(table, "has 'Start'") == PRODUCTION


def test_several_ratings_of_one_form_are_reported(caplog):
    check_data(pd.concat([RATINGS.assign(scale="acceptability"), RATINGS.assign(scale="confidence")]))
    assert "2 responses to each trial, with 'acceptability', 'confidence' in 'scale'" in caplog.text


@pytest.mark.parametrize(("cells", "message"), [({"lemma": ""}, "is empty"), ({"participant": "Mean"}, "a summary")])
def test_rows_that_are_no_trials_are_rejected_with_a_filter(cells, message):
    assert summarize_with_suggested_flag(pd.concat([RATINGS, RATINGS[:2].assign(**cells)]), message) == RATING


def test_a_missing_code_among_shares_is_rejected():
    with pytest.raises(InputError, match="--missing=99"):
        summarize(RATINGS[["lemma", "form"]][:3].assign(production=[0.25, 1, 99]))


def test_numbers_without_a_form_or_options_are_no_productions():
    with pytest.raises(InputError, match="options=HEADING"):
        summarize(ANSWERS.assign(response=TRIALS["chosen_index"]))


@pytest.mark.parametrize("codes", [[-99], [999, -99], [9], ["don't know"]])
def test_a_missing_code_is_rejected_until_it_is_declared(codes):
    table = pd.concat([RATINGS, RATINGS[: len(codes)].assign(rating=codes)])
    with pytest.raises(InputError, match=f"{codes[0]}.*--missing="):
        summarize(table)
    assert summarize(table, missing=codes) == summarize(table, missing=",".join(map(str, codes))) == RATING


def test_a_far_rating_can_be_declared_real():
    table = pd.concat([RATINGS, RATINGS[:1].assign(rating=500)])
    assert check_data(table, missing="none")["experiment"]["rating_range"] == [1, 500]


@pytest.mark.parametrize(
    ("scale", "outliers"),
    [
        (range(1, 8), [-1]),
        (range(1, 8), [-88, 77, 1234]),
        (range(101), [-99, 999]),
        (range(-3, 4), [-99]),
        (range(-5, 6), []),
        (range(1, 10), []),
        ([0, 1], [9]),
        ([0, 10, 50, 99], []),
        ([1, 2, 5, 10, 20, 50, 100, 500], []),
    ],
)
def test_outliers_are_told_from_the_points_of_a_scale(scale, outliers):
    assert find_outliers(Counter([*scale] * 30 + outliers)) == outliers


def test_the_labels_of_a_scale_are_ranked():
    table = RATINGS.drop(columns="rating").assign(response=np.take(LABELS, RATINGS["rating"] - 1))
    assert summarize(table, columns={"labels": LABELS}) == RATING


def test_an_exact_heading_beats_an_alias_and_rival_aliases_are_rejected():
    assert summarize(ANSWERS.assign(workerid=0, answer="x").iloc[:, ::-1]) == PRODUCTION
    table = ANSWERS.rename(columns={"participant": "subject"})
    assert summarize(table.assign(pid=0, worker_id=table["subject"] + "w")) == PRODUCTION
    with pytest.raises(InputError, match="the participant may be in 'speaker', 'subject'"):
        summarize(table.assign(speaker=["Ada", "Bo"] * 15))
    with pytest.raises(InputError, match="the rating may be in 'judgement', 'acceptability'"):
        summarize(RATINGS.rename(columns={"rating": "judgement"}).assign(acceptability=range(60)))


def test_gender_belongs_to_whatever_it_is_constant_within():
    table = RATINGS.assign(gender=np.where(IS_FIRST_PARTICIPANT, "n", "f"))
    assert summarize(table) == summarize(table.rename(columns={"participant": "id"})) == RATING
    by_stem = RATINGS.assign(gender=np.where(RATINGS["lemma"] == "Glump", "n", "f"))
    assert check_data(by_stem)["experiment"]["reading"]["columns"]["features"] == "gender"
    anonymous = table.drop(columns="participant")
    assert summarize_with_suggested_flag(anonymous, "may be the participants' or the words'")[-1] == RATING[-1]


def test_data_check_finds_an_experiment_with_a_frequency_column():
    report = check_data(RATINGS.assign(frequency="low"))["experiment"]
    assert (report["rating_range"], report["rows_per_participant_and_stem"]) == ([1, 5], [2, 2])
    assert report["reading"]["ignored"] == ["frequency"]


def test_a_semicolon_may_be_a_sound(tmp_path):
    path = write_file(tmp_path / "words.tsv", "lemma\tform\ntalu\ttal;ju\nsola\tsolal\nrebu\trebul\nhesi\thesil\n")
    with pytest.raises(InputError, match=r"line 2: the ';' in 'tal;ju' is ambiguous.*variants=none"):
        check_data(path)
    assert ";" in check_data(path, columns="variants=none")["symbols"]
