import hashlib
import html
import re
import shutil
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

import pandas as pd
import psutil
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import write_file

import hf_pasttense
from hf_pasttense import Inflector, InputError
from hf_pasttense.data.experiments.named import NamedExperiment, get_named_experiments, get_whole_experiments
from hf_pasttense.demo_app.answers import AnswerRenderer
from hf_pasttense.demo_app.people import find_experiments, round_to_percentages
from hf_pasttense.io.downloads import RemoteFile, fetch_files

BROWSER_FLAGS = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
WUGS = "lemma,form,rating,production\nsplɪŋ,splʌŋ,6,0.4\nsplɪŋ,splɪŋd,4,0.5\nbaɪz,baɪzd,5,0.9\nbaɪz,boʊz,2,0.1\n"
NOUNS = [("Hund", "Hunde", "MASC"), ("Tag", "Tage", "MASC"), ("Frau", "Frauen", "FEM"), ("Zahl", "Zahlen", "FEM")]
# These add the letters of the experiments' words.
NOUNS += [(noun, f"{noun}e", "NEUT") for noun in ("Bein", "Kampfstück", "Pöbelwerk", "Nährsalz", "Mus", "Rind", "Sieb")]
NOUNS += [("Weg", "Wege", "MASC")]


def extract_text(markup):
    return " ".join(html.unescape(re.sub(r"(?s)<style.*?</style>|<[^>]+>", " ", markup)).split())


@pytest.fixture(scope="module")
def german_run(tmp_path_factory):
    run_dir = tmp_path_factory.mktemp("german")
    lexicon = pd.DataFrame(NOUNS, columns=["lemma", "form", "features"]).assign(split="train")
    hf_pasttense.train("gcm", lexicon, run_dir, language="de")
    return run_dir


@pytest.fixture(scope="module")
def german_renderer(german_run):
    model = Inflector.load(german_run)
    return AnswerRenderer({"gcm": model}, find_experiments(german_run, model.snapshot, "")[0])


@pytest.fixture(scope="module")
def served_demo(rule_run, base_run, tmp_path_factory):
    """A browser and the URL of a demo whose first model is given by its Hub id."""
    pytest.importorskip("gradio", reason="needs the extra [demo]")
    playwright = pytest.importorskip("playwright.sync_api", reason="needs playwright")
    if not (chromium := shutil.which("chromium")):
        pytest.skip("needs the program chromium")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HF_TOKEN", "may-write")
        hf_pasttense.push(rule_run, "lab/demo-rules")
        wugs = write_file(tmp_path_factory.mktemp("demo") / "wugs.csv", WUGS)
        app = hf_pasttense.demo(["lab/demo-rules", base_run], experiment=wugs, block=False)
    try:
        with playwright.sync_playwright() as driver:
            yield driver.chromium.launch(executable_path=chromium, args=BROWSER_FLAGS), app.local_url
    finally:
        app.close()


@pytest.mark.parametrize("width", [390, 1280])
def test_the_demo_in_a_browser(served_demo, width):
    from playwright.sync_api import expect

    expect.set_options(timeout=30_000)
    browser, url = served_demo
    connections = psutil.Process().net_connections()
    assert {item.laddr.ip for item in connections if item.laddr.port == urlsplit(url).port} == {"127.0.0.1"}
    page, external_urls = browser.new_page(viewport={"width": width, "height": 800}), []
    page.route(
        lambda target: not target.startswith(url),
        lambda route: (external_urls.append(route.request.url), route.abort()),
    )
    page.goto(url)
    word_box, menu = page.get_by_label("Type a word"), page.get_by_label("Or pick a nonce word")
    answers, people = page.locator(".answers"), page.locator(".people")

    word_box.fill("walk")
    page.get_by_role("button", name="Inflect").click()
    expect(page.locator(".learner").first).to_contain_text(re.compile(r"lab/demo-rules.*walked /wɔkt/", re.DOTALL))
    for text in ("Confidence:", "Probability:", "Its most reliable rule", "neural network", "ɔ as aw in law"):
        expect(answers).to_contain_text(text)

    menu.click()  # leaving the list without a choice changes nothing
    word_box.click()
    menu.fill("bi")
    word_box.click()
    page.wait_for_timeout(300)
    expect(word_box).to_have_value("walk")
    expect(answers).to_contain_text("walked")

    menu.fill("bize")
    menu.press("Enter")
    expect(people).to_contain_text("boze /boʊz/")
    menu.fill("")
    page.get_by_role("option", name="spling /splɪŋ/").click()
    expect(people).to_contain_text(re.compile(r"splinged.*50%.*splung.*40%.*other answers\s*10%", re.DOTALL))
    expect(people).to_contain_text("from 2 to 6")
    expect(word_box).to_have_value("/splɪŋ/")
    for summary in answers.locator("summary").all():
        summary.click()
    expect(answers.locator("details").first).to_contain_text("sing /sɪŋ/ → sang /sæŋ/")
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    for card in answers.locator("section .scroll").all():
        assert card.evaluate("element => element.scrollWidth <= element.clientWidth")

    word_box.fill("<script>window.ran = 1</script>${window.ran = 1}")
    word_box.press("Enter")
    expect(answers.get_by_role("alert")).to_contain_text("<script>window.ran = 1</script>")
    assert page.evaluate("window.ran") is None
    assert external_urls == []
    storage = page.evaluate("JSON.stringify([localStorage, sessionStorage, document.cookie])")
    assert [query for query in ("walk", "bize", "splɪŋ") if query in storage] == []
    assert page.evaluate("indexedDB.databases()") == []
    page.close()


@pytest.mark.parametrize("text", ["das Bral", "123", "🙂", "/🙂/"])
def test_what_is_not_one_word_gets_one_message(german_run, german_renderer, rule_run, text):
    for run_dir, features in ((german_run, "FEM"), (rule_run, "")):
        with pytest.raises(InputError, match="is not a word that the model can read") as error:
            hf_pasttense.inflect(run_dir, text, features=features)
    assert extract_text(german_renderer.render_answers(text, "FEM")) == str(error.value)


def test_the_demo_says_of_a_word_what_inflect_says(german_run, german_renderer, pasttense):
    for features, note in (("FEM", "not in the training data with these features, only with MASC"), ("MASC", "in the")):
        notes = re.search(r"\(.*\)", pasttense("inflect", german_run, "Hund", "--features", features)[1])[0]
        assert f"; {note}" in notes
        assert f"Read as Hund {notes}" in extract_text(german_renderer.render_answers("Hund", features))


def test_peoples_answers_are_found_in_lower_case_and_are_sorted_and_add_up(german_renderer):
    text = extract_text(german_renderer.render_answers("bral", "NEUT"))
    assert "they were given Bral (NEUT)" in text
    percentages = list(map(int, re.findall(r"(\d+)%", text.partition("Share of speakers:")[0])))
    assert percentages[:-1] == sorted(percentages[:-1], reverse=True)
    assert sum(percentages) == 100


@given(st.lists(st.integers(0, 50), min_size=2).filter(any))
def test_percentages_add_up_and_stay_within_one_point(counts):
    percentages = round_to_percentages([count / sum(counts) for count in counts[:-1]])
    assert sum(percentages) == 100
    assert percentages == pytest.approx([100 * count / sum(counts) for count in counts], abs=1)


def test_an_experiment_is_named_as_unavailable_and_then_downloaded_once(german_run, tmp_path, monkeypatch):
    content = "lemma,features,option_1,option_2,response\n" + "".join(
        f"Wug,MASC,Wuge,Wugs,{answer}\n" for answer in ("Wugs", "Wugs", "Wugs", "Wuge")
    )
    file = RemoteFile("choices.csv", hashlib.sha256(content.encode()).hexdigest())
    named = NamedExperiment(lambda: pd.read_csv(*fetch_files("the pilot", file)), "de", [file], task="choice")
    for registry in (get_named_experiments(), get_whole_experiments()):
        monkeypatch.setitem(registry, "pilot", named)
    monkeypatch.setenv("PASTTENSE_CACHE_DIR", str(tmp_path / "cache"))
    model = Inflector.load(german_run)

    def render_page():
        experiments, unavailable_names = find_experiments(german_run, model.snapshot, "")
        renderer = AnswerRenderer({"gcm": model}, experiments)
        return extract_text(renderer.render_introduction(unavailable_names) + renderer.render_answers("Wug", "MASC"))

    assert re.search(r"pilot\b.* could not be downloaded", render_page())
    (tmp_path / file.path).write_bytes(content.encode())
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=tmp_path)) as server:
        threading.Thread(target=partial(server.serve_forever, 0.01), daemon=True).start()
        monkeypatch.setenv("PASTTENSE_DATA_URL", f"http://127.0.0.1:{server.server_port}")
        page = render_page()
        server.shutdown()
    assert "chosen by Wugs 75% Wuge 25% A forced choice: these 2 forms were the only options" in page
    assert render_page() == page  # from the cache
