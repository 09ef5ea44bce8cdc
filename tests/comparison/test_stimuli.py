import socket
from collections import Counter

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support import write_file

from hf_pasttense import InputError, compare, stimuli
from hf_pasttense.comparison.export import build_lists
from hf_pasttense.comparison.forms import list_forms
from hf_pasttense.comparison.models import load_compared_model, read_predictions
from hf_pasttense.data.experiments.reader import load_experiment
from hf_pasttense.data.lexicons.lexicon import load_lexicon
from hf_pasttense.morphology.english import derive_verb_class
from hf_pasttense.morphology.phonotactics import Phonotactics

ONSETS = ["spl", "fr", "sn", "pl", "sm", "kw"]
MARKUP = "<img src=x onerror=alert(1)>"


@pytest.fixture(scope="module")
def verbs(lexicon):
    return lexicon.verbs[lexicon.verbs["lemma"].str.len() <= 5][["lemma", "form", "spelling", "form_spelling"]]


@pytest.fixture(scope="module")
def models(verbs):
    short_lexicon = load_lexicon(verbs, language="en").merge_splits()
    return {name: load_compared_model(name, lambda: short_lexicon, None).learner for name in ("gcm", "mgl")}


@pytest.fixture(scope="module")
def nouns():
    """Learners of a spelled lexicon in which the plural depends on the stem's vowel, with exceptions."""
    stems = [onset + vowel + coda for onset in "bdfgklmp" for vowel in "aeio" for coda in ("n", "rt", "s")]
    forms = [stem + ("en" if (stem[1] in "ei") != (index % 7 == 0) else "a") for index, stem in enumerate(stems)]
    noun_lexicon = load_lexicon(pd.DataFrame({"lemma": stems, "form": forms}), language="de").merge_splits()
    return {name: load_compared_model(name, lambda: noun_lexicon, None).learner for name in ("gcm", "mgl")}


@pytest.fixture
def candidates():
    rows = [
        (onset + "ɪ" + coda, form, spelling + "i" + letters, form_spelling)
        for onset, spelling in zip(ONSETS, ["spl", "fr", "sn", "pl", "sm", "qu"], strict=True)
        for coda, letters in [("ŋ", "ng"), ("b", "bb")]
        for form, form_spelling in [
            (f"{onset}ɪ{coda}d", f"{spelling}i{letters}ed"),
            (f"{onset}ʌ{coda}", f"{spelling}u{letters}"),
        ]
    ]
    return pd.DataFrame(rows, columns=["lemma", "form", "spelling", "form_spelling"])


def test_generated_stimuli_are_novel_legal_spelled_and_counted(models, verbs, tmp_path):
    table = pd.DataFrame(stimuli(models, 20, tmp_path / "stimuli.csv"))
    stems = table.drop_duplicates("lemma")
    assert len(stems) == stems["spelling"].nunique() == 20
    assert {*table["lemma"], *table["form"]}.isdisjoint([*verbs["lemma"], *verbs["form"], "kæt"])
    assert stems["lemma"].str[-2:].nunique() >= 10
    phonotactics = Phonotactics.from_words([*verbs["lemma"], *verbs["form"]])
    assert all(map(phonotactics.is_legal, [*table["lemma"], *table["form"]]))
    assert not table["form"].str.contains("tt$|dd$").any()
    assert table["lemma"][table["form"] == table["lemma"] + "ɪd"].str.endswith(("t", "d")).all()
    assert table["form_spelling"].str.fullmatch("[a-z]+").all()
    assert table["type"].value_counts().to_dict() == {"regular": 20, "irregular": 20}
    assert list(table["type"] == "regular") == [
        derive_verb_class(*inflection) in ("d", "t", "ɪd")
        for inflection in zip(table["lemma"], table["form"], strict=True)
    ]
    regulars = table[table["type"] == "regular"]
    assert regulars["share_gcm"].corr(regulars["share_mgl"], method="spearman") < 0.3
    responses = pd.read_csv(tmp_path / "stimuli.csv").assign(rating=np.arange(40) % 7)
    assert compare(models, responses)["stems"] == 20
    with pytest.raises(InputError, match="may hold responses"):
        stimuli(models, output=tmp_path / "stimuli.csv")


def test_a_word_list_keeps_its_spellings_and_omits_real_words(models, tmp_path, caplog):
    spellings = ["spling", "pling", "gleep", "fleep", "squeep", "sming", "skring"]
    source = write_file(tmp_path / "stems.txt", "\n".join([*spellings, "walk"]))
    table = pd.DataFrame(stimuli(models, 6, candidates=source))
    assert table["spelling"].nunique() >= 4
    assert set(table["spelling"]) <= set(spellings)
    assert "real words are left out" in caplog.text


def test_given_forms_are_kept_unless_illegal(models, candidates, caplog):
    illegal = pd.DataFrame([("splɪŋ", "splɪŋdd", "spling", "splingdd")], columns=candidates.columns)
    table = pd.DataFrame(stimuli(models, 12, candidates=pd.concat([candidates, illegal])))
    assert set(table["form"]) <= set(candidates["form"])
    assert "splʌŋ" in set(table["form"])
    assert "splɪŋdd" in caplog.text


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        ({"export": "jspsych"}, "needs --output_dir"),
        ({"output_dir": "experiment"}, "need --export"),
        ({"export": "jspsyk", "output_dir": "experiment"}, "Did you mean 'jspsych'"),
        ({"export": "csv", "output_dir": "experiment", "task": "ratings"}, "Did you mean 'rating'"),
        ({"candidates": pd.DataFrame({"lemma": []})}, "no stems"),
        ({"candidates": pd.DataFrame({"lemma": ["ron", "ron"], "spelling": ["ron", "ronn"]})}, "several values"),
        ({"candidates": pd.DataFrame({"lemma": ["ban", "den"]})}, "no usable nonce stem"),
        ({"candidates": pd.DataFrame({"lemma": ["ron"], "form": ["rona"]})}, "two rival forms"),
    ],
)
def test_invalid_arguments(nouns, arguments, expected):
    with pytest.raises(InputError, match=expected):
        stimuli(nouns, **arguments)


@settings(max_examples=8)
@given(st.lists(st.integers(2, 3), min_size=1, max_size=9), st.sampled_from(["choice", "rating"]))
def test_lists_form_a_latin_square(form_counts, task):
    rows = pd.DataFrame(
        [
            (f"s{stem}", f"s{stem}-{form}", f"t{form}")
            for stem, count in enumerate(form_counts)
            for form in range(count)
        ],
        columns=["lemma", "form", "type"],
    )
    lists = build_lists(rows, task, seed=0)
    column = "form" if task == "rating" else "option_1"
    for _, trials in lists.groupby("list"):
        assert sorted(trials["lemma"]) == sorted(set(rows["lemma"]))
        type_counts = Counter(form[-1] for form in trials[column])
        assert abs(type_counts["0"] - type_counts["1"]) <= len(set(form_counts))
    assert set(lists[column]) == set(rows["form"])
    assert (lists.groupby("lemma")[column].value_counts().groupby("lemma").nunique() == 1).all()


def test_an_export_without_a_registry_uses_a_cdn_and_never_replaces_an_edited_page(
    nouns, tmp_path, monkeypatch, caplog
):
    stems = pd.DataFrame({"lemma": ["blan", "blen", "blin", "blon", "fral", "frel"]})
    rows = pd.concat(stems.assign(form=stems["lemma"] + suffix) for suffix in ("a", "en"))
    arguments = {"candidates": rows, "export": "jspsych", "output_dir": tmp_path / "experiment"}
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        monkeypatch.setenv("NPM_CONFIG_REGISTRY", f"http://127.0.0.1:{unused.getsockname()[1]}")
        monkeypatch.setenv("PASTTENSE_CACHE_DIR", str(tmp_path / "cache"))
        stimuli(nouns, **arguments)
    page = tmp_path / "experiment/index.html"
    assert "could not be downloaded" in caplog.text
    assert 'src="https://unpkg.com/jspsych@' in page.read_text(encoding="utf-8")
    page.write_text("translated", encoding="utf-8")
    with pytest.raises(InputError, match=r"index\.html"):
        stimuli(nouns, **arguments)


def run_participant(browser, url, respond):
    """Complete the experiment at `url` with `respond(page, stem_spelling)`, and return the text of the data file."""
    page = browser.new_page()
    errors = []
    page.on("pageerror", lambda error: errors.append(error))
    page.on("request", lambda request: request.url.startswith("http") and errors.append(request.url))
    page.add_init_script("const setDelay = setTimeout; window.setTimeout = (callback) => setDelay(callback, 0);")
    page.goto(url)
    assert "made-up words" in page.inner_text("body")
    with page.expect_download(timeout=120_000) as download:
        page.get_by_role("button", name="Start").dispatch_event("click")
        for _ in range(page.evaluate("trials.length")):
            stem = page.wait_for_selector(".frame b")
            respond(page, stem.inner_text())
            page.wait_for_function("element => !element.isConnected", arg=stem)
    assert not errors
    text = download.value.path().read_text(encoding="utf-8")
    page.close()
    return text


@pytest.mark.parametrize("task", ["choice", "rating", "production"])
def test_compare_reads_the_data_of_an_exported_experiment(task, models, candidates, browser, tmp_path):
    candidates.loc[candidates["form"] == "splʌŋ", "form_spelling"] = MARKUP
    directory = tmp_path / "experiment"
    table = pd.DataFrame(
        stimuli(models, 8, candidates=candidates[:16], export="jspsych", output_dir=directory, task=task)
    )
    if not (directory / "jspsych").is_dir():
        pytest.skip("needs the npm registry, for jsPsych")
    forms = table.set_index(["spelling", "type"])["form_spelling"]

    def respond(page, stem):
        """Prefer the irregular form of stems in -ing, and otherwise the regular form."""
        preferred = forms[stem, "irregular" if stem.endswith("ing") else "regular"]
        if task == "production":
            page.fill("input[type=text]", "=1+1" if stem == "splibb" else preferred.upper())
            page.keyboard.press("Enter")
            return
        label = preferred
        if task == "rating":
            label = "7" if page.locator(".frame b").last.inner_text() == preferred else "2"
        page.get_by_role("button", name=label, exact=True).dispatch_event("click")

    url = (directory / "index.html").as_uri()
    texts = [run_participant(browser, f"{url}?participant={number}", respond) for number in (1, 2)]
    data_directory = tmp_path / "answers"
    data_directory.mkdir()
    data_files = [write_file(data_directory / f"{index}.csv", text) for index, text in enumerate(texts)]
    data = pd.concat(map(pd.read_csv, data_files))
    assert data["list"].nunique() == (1 if task == "production" else 2)
    if task == "production":
        assert set(data.query("spelling == 'splibb'")["response"]) == {"'=1+1"}

    is_preferred = table["spelling"].str.endswith("ing") == (table["type"] == "irregular")
    oracle = table[["lemma", "form"]].assign(probability=np.where(is_preferred, 0.9, 0.1))
    result = compare({"oracle": oracle, "mgl": models["mgl"]}, data_directory)
    assert (result["task"], result["participants"], result["trials"]) == (task, 2, 16)
    assert result["learners"]["oracle"]["rho"] > 0.8


def test_listed_forms_are_the_rows_that_predictions_must_score(tmp_path):
    """Nobody gave "dana", but its type applies to "dan", so it has a share of 0 and needs a score."""
    stems = ["ban", "fen", "gin", "kon", "lan", "dan"]
    answers = [(stem, stem + suffix) for stem in stems for suffix in ("a", "a", "os", "os")]
    responses = pd.DataFrame([answer for answer in answers if answer[1] != "dana"], columns=["lemma", "response"])
    list_forms(responses, tmp_path / "forms.csv")
    forms = pd.read_csv(tmp_path / "forms.csv")
    assert list(forms.columns) == ["lemma", "form"]
    assert sorted(forms["form"]) == sorted({form for _, form in answers})
    log_scores = read_predictions(forms.assign(probability=0.5), load_experiment(responses), None)
    assert np.isfinite(log_scores).all()
