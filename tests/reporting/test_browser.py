"""The pages in Chromium, on a phone and on a laptop."""

import json

import numpy as np
import pandas as pd
import pytest
from support import ROOT

from hf_pasttense import compare
from hf_pasttense.evaluation.fit import compute_fit
from hf_pasttense.evaluation.leaderboard import Leaderboard
from hf_pasttense.reporting.fit_tables import build_leaderboard_table
from hf_pasttense.reporting.page import Section, write_page

MARKUP = "<img src=x onerror='window.ran = 1'>"
MEASURE_PAGE = """() => {
    document.querySelectorAll("details").forEach(details => details.open = true);
    const getTextBox = node => {
        const range = document.createRange();
        range.selectNode(node);
        return range.getBoundingClientRect();
    };
    const labels = [...document.querySelectorAll("svg text")];
    const isClipped = label => {
        const [box, frame] = [label, label.closest("svg")].map(element => element.getBoundingClientRect());
        return box.left < frame.left - 1 || box.right > frame.right + 1 || box.top < frame.top - 1
            || box.bottom > frame.bottom + 1;
    };
    const getHeading = cell => cell.closest("table").rows[0].cells[cell.cellIndex];
    const isMisaligned = cell => cell.firstChild?.data?.trim()
        && Math.abs(getTextBox(cell.firstChild).right - getTextBox(getHeading(cell).lastChild).right) > 6;
    return {
        overflow: document.documentElement.scrollWidth - document.documentElement.clientWidth,
        fontSizes: labels.map(label => {
            const matrix = label.getScreenCTM();
            return parseFloat(getComputedStyle(label).fontSize) * Math.hypot(matrix.a, matrix.b);
        }),
        clipped: labels.filter(isClipped).map(label => label.textContent),
        misaligned: [...document.querySelectorAll("td:not(.text)")].filter(isMisaligned).map(cell => cell.textContent),
    };
}"""


@pytest.fixture(scope="module", params=[390, 1280])
def page(browser, request):
    """A page without network access. A script error, or a request for anything but a file, fails the tests."""
    page = browser.new_page(viewport={"width": request.param, "height": 800}, has_touch=True, offline=True)
    problems = []
    page.on("pageerror", problems.append)
    page.on("request", lambda request: request.url.startswith("file:") or problems.append(request.url))
    yield page
    assert problems == []


@pytest.fixture(scope="module")
def comparison_url(tmp_path_factory):
    """Two learners, of which one fits the ratings and the other the productions."""
    stems = [f"{onset}ɪŋ" for onset in ("spl", "gl", "kr", "sn", "fr", "dw", "ʃl", "θw")]
    regulars = pd.DataFrame({"lemma": stems, "form": [f"{stem}d" for stem in stems], "type": "regular"})
    irregulars = regulars.assign(form=regulars["lemma"].str.replace("ɪ", "ʌ"), type="irregular")
    forms = pd.concat([regulars, irregulars], ignore_index=True)
    values = np.concatenate([np.linspace(0.1, 0.8, 8), np.linspace(0.9, 0.2, 8)])
    experiment = forms.assign(rating=1 + 5 * values, production=1 - values, spelling=["spling", *[""] * 7] * 2)
    learners = {MARKUP: forms.assign(probability=values), "rival": forms.assign(probability=1 - values)}
    output_dir = tmp_path_factory.mktemp("comparison")
    compare(learners, experiment, output_dir, task="rating")
    return (output_dir / "index.html").as_uri()


def assert_readable(page):
    measurements = page.evaluate(MEASURE_PAGE)
    assert min(measurements.pop("fontSizes")) >= 11
    assert measurements == {"overflow": 0, "clipped": [], "misaligned": []}


def test_a_study_is_readable(page, finished):
    page.goto((finished[1] / "report/index.html").as_uri())
    assert_readable(page)
    assert {"rho", "seed", "typeirr", "label2"} <= set(page.locator("dt").all_text_contents())


def test_a_comparison_is_readable_and_names_the_other_tasks_winner(page, comparison_url):
    page.goto(comparison_url)
    assert_readable(page)
    assert "that of another learner, rival" in page.get_by_text("also has a production task").inner_text()
    assert "calibrated" not in page.locator("table").first.inner_text()
    assert "learner on the rival" in page.locator("#table-worst-2-rival").inner_text()
    assert page.evaluate("window.ran") is None


def test_a_point_shows_its_form_on_hover_and_on_tap(page, comparison_url):
    page.goto(comparison_url)
    panel = page.locator('svg[aria-label^="rival, regular"]')
    panel.scroll_into_view_if_needed()
    markers = panel.locator("g[clip-path] use, use[clip-path]")
    tooltip = page.locator("#tooltip")
    for index, move_pointer, expected_text in [
        (0, page.mouse.move, "spling /splɪŋ/ → splɪŋd\npeople's mean rating: 1.50\nlearner's score: 0.9 (rank 100%)"),
        (1, page.touchscreen.tap, "glɪŋ → glɪŋd\npeople's mean rating: 2.00\nlearner's score: 0.8 (rank 88%)"),
    ]:
        box = markers.nth(index).bounding_box()
        move_pointer(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)
        assert (tooltip.is_visible(), tooltip.text_content()) == (True, expected_text)
        box = tooltip.bounding_box()
        assert 0 <= box["x"] <= page.viewport_size["width"] - box["width"]
    page.touchscreen.tap(2, 2)
    assert not tooltip.is_visible()


@pytest.mark.parametrize(("scheme", "is_dark"), [("dark", True), ("light", False)])
def test_figures_follow_the_color_scheme(page, comparison_url, scheme, is_dark):
    page.emulate_media(color_scheme=scheme)
    page.goto(comparison_url)
    background, label = page.evaluate(
        """[getComputedStyle(document.body).backgroundColor, getComputedStyle(document.querySelector("text")).fill]
            .map(color => Number(color.match(/\\d+/)[0]))"""
    )
    assert (background < 60, label > 200) == (is_dark, is_dark)


def test_a_wide_leaderboard_shows_its_ceiling_without_scrolling(page, tmp_path):
    random = np.random.default_rng(0)
    forms = pd.DataFrame({"lemma": list("abcd"), "form": list("efgh"), "features": "", "type": "t", "rating": range(4)})
    names = ["humanlike", "humanlike_network", "gcm", "mgl", "maxent", "tolerance"]
    scores = {name + suffix: random.normal(size=4) for name in names for suffix in ("", " (tuned)")}
    fit = compute_fit(forms, scores, ceiling=0.9)
    table = build_leaderboard_table(Leaderboard({"sigmorphon-2021-eng": fit, "racz-2024-levelling": fit}), "", "wide")
    write_page(tmp_path, "", "", [Section("", [table])], [], {})
    page.goto((tmp_path / "index.html").as_uri())
    visible_headings = [page.get_by_role("columnheader", name="ceiling")]
    if page.viewport_size["width"] > 1000:
        visible_headings.append(page.get_by_role("columnheader").last)
    for heading in visible_headings:
        box = heading.bounding_box()
        assert box["x"] + box["width"] <= page.viewport_size["width"] - 16


@pytest.mark.parametrize("page", [390], indirect=True)
def test_a_replication_has_a_verdict_when_the_experiment_is_out_of_reach(page, pasttense, tmp_path):
    figures = json.loads((ROOT / "results/paper/figures.json").read_text(encoding="utf-8"))
    (tmp_path / "figures.json").write_text(json.dumps(figures | {"runs": figures["runs"][:1]}))
    status, _, stderr = pasttense("report", tmp_path)  # downloads go to a closed port on loopback
    assert status == 0
    assert "The report lacks the parts that need albright-hayes-2003" in stderr
    assert "To supply the files yourself" in stderr

    page.goto((tmp_path / "report/index.html").as_uri())
    assert "albright-hayes-2003" in page.get_by_text("out of reach").inner_text()
    assert page.locator("h1").inner_text() == "Do the results of Ma & Gao (2022) replicate?"
    assert not page.locator("#table-classes").is_visible()
    page.get_by_role("link", name="Table 1", exact=True).click()
    assert page.locator("#table-classes").is_visible()
    assert_readable(page)
