"""Each program's export, with its events and instruction screens, must give the figures of the tidy table."""

import json

import pandas as pd
import pytest
from support import write_file
from trial_data import (
    ANSWERS,
    CHOICES,
    LABELS,
    PARTICIPANTS,
    RATINGS,
    STEMS,
    TRIALS,
    summarize,
    summarize_with_suggested_flag,
)

from hf_pasttense import InputError, check_data

PRODUCTION, CHOICE, RATING = map(summarize, (ANSWERS, CHOICES, RATINGS))


def write_records(path, records, footer=""):
    return write_file(path, pd.DataFrame(records, dtype=object).to_csv(index=False) + footer)


def list_options(trial):
    """Return the options in an order that varies between trials."""
    return [trial.option_1, trial.option_2][:: 1 if trial.Index % 5 % 2 else -1]


def write_jspsych(path, trials, describe_trial):
    records = []
    for participant, rows in trials.groupby("participant"):
        screens = [
            {"trial_type": "preload", "success": True, "failed_audio": []},
            {"trial_type": "html-button-response", "stimulus": "<p>Welcome;\nplease sit</p>", "response": 0},
            {"trial_type": "survey-text", "response": {"age": "23", "language": "German"}},
        ]
        for trial in rows.itertuples():
            screen = describe_trial(trial)
            stem = {key: screen[key] for key in screen.keys() & {"stem"}}
            screens += [{"trial_type": "html-keyboard-response", "stimulus": "+", "response": None, **stem}, screen]
            screens += [{"trial_type": "html-keyboard-response", "stimulus": "Press space", "response": " ", **stem}]
        records += [
            {"rt": 512.5, "trial_index": index, "time_elapsed": 700 * index, "run_id": participant, **screen}
            for index, screen in enumerate(screens)
        ]
    if path.suffix == ".json":
        return write_file(path, json.dumps(records))
    encode = lambda value: value if isinstance(value, str) else json.dumps(value)  # noqa: E731
    return write_records(path, [{key: encode(value) for key, value in record.items()} for record in records])


JSPSYCH_TRIALS = {
    "text": lambda trial: {"trial_type": "survey-text", "stem": trial.lemma, "response": {"Q0": trial.response}},
    "text, version 6": lambda trial: {
        "trial_type": "survey-text",
        "stem": trial.lemma,
        "responses": json.dumps({"Q0": f"die {trial.response.lower()}."}),
    },
    "text, question named by stem": lambda trial: {
        "trial_type": "survey-text",
        "response": {trial.lemma: trial.response},
    },
    "text, stem under any heading": lambda trial: {
        "trial_type": "survey-text",
        "sg": trial.lemma,
        "response": {"plural": trial.response},
    },
    "text, stem in the stimulus": lambda trial: {
        "trial_type": "survey-html-form",
        "stimulus": f"<p>Das ist ein <b>{trial.lemma}</b>. Das sind zwei &hellip;</p>",
        "response": {"answer": trial.response},
    },
    "cloze": lambda trial: {"trial_type": "cloze", "stem": trial.lemma, "response": [trial.response]},
    "choice, buttons": lambda trial: {
        "trial_type": "html-button-response",
        "stem": trial.lemma,
        "choices": [f"<i>{option}</i>" for option in list_options(trial)],
        "response": list_options(trial).index(trial.response),
    },
    "choice, button index": lambda trial: {
        "trial_type": "html-button-response",
        "stem": trial.lemma,
        "option_1": trial.option_1,
        "option_2": trial.option_2,
        "response": trial.chosen_index,
    },
    "choice, arrow keys": lambda trial: {
        "trial_type": "html-keyboard-response",
        "task": "wug",
        "stem": trial.lemma,
        "choices": ["arrowleft", "arrowright"],
        "option_left": trial.option_1,
        "option_right": trial.option_2,
        "response": ["arrowleft", "arrowright"][trial.chosen_index],
    },
    "choice, survey": lambda trial: {
        "trial_type": "survey-multi-choice",
        "stem": trial.lemma,
        "options": list_options(trial),
        "response": {"Q0": trial.response},
    },
    "rating, likert": lambda trial: {
        "trial_type": "survey-likert",
        "stem": trial.lemma,
        "form": trial.form,
        "response": {"Q0": trial.rating},
    },
    "rating, question named by form": lambda trial: {
        "trial_type": "survey-likert",
        "stem": trial.lemma,
        "response": {trial.form: trial.rating},
    },
    "rating, form in the stimulus": lambda trial: {
        "trial_type": "html-slider-response",
        "stem": trial.lemma,
        "stimulus": f"<p>How good is <b>{trial.form}</b> as the plural of {trial.lemma}?</p>",
        "response": trial.rating,
    },
    "choice, stem in the stimulus": lambda trial: {
        "trial_type": "html-button-response",
        "stimulus": f"<p>Ein {trial.lemma}, zwei …?</p>",
        "choices": list_options(trial),
        "response": list_options(trial).index(trial.response),
    },
    "rating, slider": lambda trial: {
        "trial_type": "html-slider-response",
        "stimulus": f"<p>ein {trial.lemma}, zwei {trial.form}</p>",
        "response": trial.rating,
    },
    "rating, buttons from the highest": lambda trial: {
        "trial_type": "html-button-response",
        "stem": trial.lemma,
        "form": trial.form,
        "choices": ["5 (good)", "4", "3", "2", "1 (bad)"],
        "response": 5 - trial.rating,
    },
}


@pytest.mark.parametrize(
    ("name", "suffix"), [*((name, "csv") for name in JSPSYCH_TRIALS), ("text", "json"), ("choice, buttons", "json")]
)
def test_jspsych(name, suffix, tmp_path):
    path = write_jspsych(tmp_path / f"data.{suffix}", RATINGS if "rating" in name else TRIALS, JSPSYCH_TRIALS[name])
    assert summarize(path) == {"choice": CHOICE, "rating": RATING}.get(name.split(",")[0], PRODUCTION)


def test_jspsych_with_two_questions_on_a_page_needs_a_filter(tmp_path):
    def describe_trial(trial):
        answers = {"acceptability": trial.rating, "confidence": trial.Index % 3}
        return JSPSYCH_TRIALS["rating, likert"](trial) | {"response": answers}

    path = write_jspsych(tmp_path / "data.csv", RATINGS, describe_trial)
    assert summarize_with_suggested_flag(path, "several responses to one stem, with 'acceptability', 'conf") == RATING


def test_the_questions_of_a_likert_page_follow_the_options(tmp_path):
    rating_by_trial = RATINGS.set_index(["participant", "form"])["rating"].to_dict()

    def describe_trial(trial):
        options = list_options(trial)
        ratings = {f"Q{index}": rating_by_trial[trial.participant, form] for index, form in enumerate(options)}
        words = {"stem": trial.lemma, "option_1": options[0], "option_2": options[1]}
        return {"trial_type": "survey-likert", **words, "response": ratings}

    assert summarize(write_jspsych(tmp_path / "data.csv", TRIALS, describe_trial)) == RATING


def test_jatos_has_an_array_for_each_participant(tmp_path):
    arrays = [
        [JSPSYCH_TRIALS["text"](trial) | {"subject": participant} for trial in rows.itertuples()]
        for participant, rows in TRIALS.groupby("participant")
    ]
    assert summarize(write_file(tmp_path / "results.txt", "\n".join(map(json.dumps, arrays)))) == PRODUCTION


def test_a_directory_has_a_file_for_each_participant(tmp_path):
    for participant, rows in TRIALS.groupby("participant"):
        records = [JSPSYCH_TRIALS["text"](trial) for trial in rows.itertuples()]
        write_file(tmp_path / f"{participant}.json", json.dumps(records))
    write_file(tmp_path / "aborted.json", "[]")
    assert summarize(tmp_path) == PRODUCTION
    write_file(tmp_path / "P1.csv", "")
    with pytest.raises(InputError, match="exactly one type"):
        summarize(tmp_path)


def test_an_experimenters_own_trial_type_is_no_signature():
    assert "export" not in check_data(ANSWERS.assign(trial_type="test"))["experiment"]["reading"]


def write_gorilla(path, trials, list_events):
    records = []
    for participant, rows in trials.groupby("participant"):
        events = [{"Trial Number": "BEGIN TASK"}]
        for number, trial in enumerate(rows.itertuples(), start=1):
            events += [{"Trial Number": number, **event} for event in list_events(trial)]
        identifiers = {"Participant Public ID": "BLIND", "Participant Private ID": participant, "Task Name": "wugs"}
        events += [{"Trial Number": "END TASK"}]
        records += [{"Event Index": index, **identifiers, **event} for index, event in enumerate(events, start=1)]
    return write_records(path, records[::-1], footer="END OF FILE\n")


def test_gorilla_keeps_the_last_value_of_a_response_zone(tmp_path):
    def list_events(trial):
        zones = [("fixation", ""), ("content_web_audio", "AUDIO PLAY REQUESTED"), ("response_rating_scale_likert", 3)]
        zones += [("response_rating_scale_likert", trial.rating), ("continue_button", "Next")]
        return [
            {"Zone Type": zone, "Response": value, "ANSWER": 1, "noun": trial.lemma, "plural": trial.form}
            for zone, value in zones
        ]

    assert summarize(write_gorilla(tmp_path / "task.csv", RATINGS, list_events)) == RATING


@pytest.mark.parametrize("columns", [None, "lemma=Spreadsheet: stem,options=Spreadsheet: option1+Spreadsheet: option2"])
def test_gorilla_task_builder_2(columns, tmp_path):
    def list_events(trial):
        words = {"stem": trial.lemma, "option1": trial.option_1, "option2": trial.option_2}
        events = [("info", "audio started", "Audio"), ("response", trial.response, "Button Response")]
        return [
            {"Response Type": kind, "Response": value, "Component Name": component, "Object Name": value}
            | {f"Spreadsheet: {heading}": word for heading, word in words.items()}
            for kind, value, component in [*events, ("continue", "", "Continue Button")]
        ]

    assert summarize(write_gorilla(tmp_path / "task.csv", TRIALS, list_events), columns=columns) == CHOICE


PCIBEX_HEADINGS = "Results reception time/MD5 hash of participant's IP address/Controller name/Order number of item/"
PCIBEX_HEADINGS += (
    "Inner element number/Label/Latin Square Group/PennElementType/PennElementName/Parameter/Value/EventTime"
)


def format_comments(headings, start=1, prefix=""):
    return [f"# {prefix}{number}{':' if prefix else '.'} {heading}." for number, heading in enumerate(headings, start)]


def write_pcibex(path, trials, headings, list_events):
    """All participants have one IP address, as in a laboratory."""
    lines = []
    for time, (_, rows) in enumerate(trials.groupby("participant"), start=1_700_000_000):
        lines += ["#", "# Results on Mon, 01 Jan 2024", "# USER AGENT: Mozilla/5.0 (X11; Linux) (KHTML, like Gecko)"]
        lines += ["# Columns below this comment are as follows:"]
        lines += format_comments([*PCIBEX_HEADINGS.split("/"), "Comments"])
        lines += [f"{time},9f3a,PennController,0,0,intro,NULL,TextInput,age,Final,23,1,NULL"]
        lines += format_comments([*headings, "Comments"], start=13)
        for trial in rows.itertuples():
            words = ",".join(getattr(trial, heading.replace("item", "lemma")) for heading in headings)
            events = ["PennController,1,_Trial_,Start", *list_events(trial), "Button,next,Click,Click"]
            lines += [f"{time},9f3a,PennController,{trial.Index},0,wug,NULL,{event},2,{words},NULL" for event in events]
    return write_file(path, "\n".join(lines))


def test_pcibex_text_input_selector_and_scale(tmp_path):
    def list_text_events(trial):
        events = [f"TextInput,answer,{parameter},{trial.response}%2C" for parameter in ("EnterReturn", "Final")]
        return [*events, f"TextInput,answer,First,{trial.response[0]}", "Key,go,PressedKey,Enter"]

    def list_selector_events(trial):
        return [f"Selector,pick,Selection,option{index + 1}" for index in (0, trial.chosen_index)]

    def list_scale_events(trial):
        return [f"Scale,acceptability,Choice,{trial.rating}", f"Scale,confidence,Choice,{trial.Index % 3}"]

    path = tmp_path / "results.csv"
    assert summarize(write_pcibex(path, TRIALS, ["item"], list_text_events)) == PRODUCTION
    assert summarize(write_pcibex(path, TRIALS, ["item", "option_1", "option_2"], list_selector_events)) == CHOICE
    write_pcibex(path, RATINGS, ["lemma", "form"], list_scale_events)
    assert summarize_with_suggested_flag(path, "'acceptability', 'confidence' in 'PennElementName'") == RATING


def test_ibex_writes_a_judgement_on_two_lines(tmp_path):
    common = ["Time results were received", "MD5 hash of participant's IP address", "Controller name", "Item number"]
    common += ["Element number", "Type", "Group"]
    lines = ["#", "# Results on Monday", "# Columns below this comment are as follows:"]
    lines += [*format_comments([*common, "Field name", "Field value"]), "1,P1,Form,0,0,intro,NULL,age,23"]
    lines += ["# The lines below this comment are in groups of 2.", "# Line 1:"]
    lines += [*format_comments([*common, "Sentence (or sentence MD5)"], prefix="    Col. "), "# Line 2:"]
    lines += format_comments([*common, "Question (NULL if none)", "Answer", "Time taken to answer"], prefix="    Col. ")
    for trial in RATINGS.itertuples():
        start = f"1,{trial.participant},AcceptabilityJudgment,{trial.Index},0,wug,NULL"
        lines += [f"{start},Ein {trial.lemma}%2C zwei {trial.form}.", f"{start},NULL,{trial.rating},812"]
    assert summarize(write_file(tmp_path / "results", "\n".join(lines))) == RATING


def write_psychopy(path, trials, describe_trial):
    """Concatenate a file for each participant, whose columns are in an order of its own."""
    files = []
    for index, (participant, rows) in enumerate(trials.groupby("participant")):
        records = [{"key_resp.keys": "space", "key_resp.rt": 1.5}]
        records += [
            {"stem": trial.lemma, "next.keys": "return", **describe_trial(trial)} for trial in rows.itertuples()
        ]
        frame = pd.DataFrame(records, dtype=object).assign(participant=participant, psychopyVersion="2024.2.4")
        frame = frame.iloc[:, :: -1 if index % 2 else 1].assign(**{"": ""})
        files.append("\ufeff" + frame.to_csv(index=False))
    return write_file(path, "".join(files))


def test_psychopy_text_box_slider_and_keys(tmp_path):
    def describe_keys(trial):
        return {"option_1": trial.option_1, "option_2": trial.option_2, "pick.keys": str(["fj"[trial.chosen_index]])}

    def describe_sliders(trial):
        return {"form": trial.form, "good.response": f"{trial.rating}.0", "sure.response": trial.Index % 3}

    path = tmp_path / "data.csv"
    assert summarize(write_psychopy(path, TRIALS, lambda trial: {"box.text": trial.response + "\n"})) == PRODUCTION
    write_psychopy(path, TRIALS, describe_keys)
    assert summarize_with_suggested_flag(path, "If 'f', 'j' stand for options") == CHOICE
    write_psychopy(path, RATINGS, describe_sliders)
    assert summarize_with_suggested_flag(path, "may be in 'good.response', 'sure.response'") == RATING


def write_qualtrics(path, answers_by_question):
    columns = {
        "StartDate": ["Start Date", *["2026-01-01"] * 5],
        "Status": ["Response Type", *["IP Address"] * 5],
        "Duration (in seconds)": ["Duration (in seconds)", *range(5)],
        "ResponseId": ["Response ID", *PARTICIPANTS],
        "consent": ["Do you consent to take part?", *["I consent"] * 5],
        "Q1": ["Is your first language German or another one?", *["German"] * 5],
        "Q2": ["How old are you?", *range(20, 25)],
    }
    for number, (question, answers) in enumerate(answers_by_question.items(), start=3):
        columns[f"Q{number}"] = [question, *answers]
        columns[f"Q{number}t_Page Submit"] = ["Timing - Page Submit", *range(5)]
    text, *responses = pd.DataFrame(columns).to_dict("records")
    import_ids = {heading: json.dumps({"ImportId": heading}, separators=",:") for heading in columns}
    preview = responses[0] | {"Status": "Survey Preview", "ResponseId": "R_0"}
    return write_records(path, [text, import_ids, preview, *responses])


def test_qualtrics_questions_name_their_items(tmp_path):
    productions = {
        f"This is a <b>{stem}</b>.\nWhat is the plural of {stem}?": ANSWERS.loc[ANSWERS["lemma"] == stem, "response"]
        for stem in STEMS
    }
    ratings = {
        f"How good is each plural of {stem}? - {form}": [LABELS[rating - 1] for rating in rows["rating"]]
        for (stem, form), rows in RATINGS.groupby(["lemma", "form"])
    }
    labels = f"labels={'+'.join(LABELS)}"
    assert summarize(write_qualtrics(tmp_path / "survey.csv", productions)) == PRODUCTION
    with pytest.raises(InputError, match=r"include 'bad', 'good'.*labels=LOW"):
        summarize(write_qualtrics(tmp_path / "survey.csv", ratings))
    assert summarize(tmp_path / "survey.csv", columns=labels) == RATING
    path = write_qualtrics(tmp_path / "survey.csv", productions | ratings)
    assert summarize(path, columns=labels) == RATING
    assert summarize(path, columns=labels, task="production") == PRODUCTION


def test_qualtrics_choices_as_numbers_are_rejected(tmp_path):
    questions = {f"Is it {stem}e or {stem}en?": [1, 2, 1, 2, 2] for stem in STEMS}
    with pytest.raises(InputError, match="Export choice text"):
        summarize(write_qualtrics(tmp_path / "survey.csv", questions))
