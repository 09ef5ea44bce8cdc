import re
from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from scipy import stats

from hf_pasttense.evaluation.fit import compute_fit
from hf_pasttense.reporting import form_details
from hf_pasttense.reporting.development import plot_learning_curves
from hf_pasttense.reporting.plots import OTHER_FORMS, plot_responses


def build_fit(scores, ratings):
    lemmas = [f"stem{index}" for index in range(len(scores))]
    forms = pd.DataFrame({"lemma": lemmas, "features": "", "type": "-d", "rating": ratings, "production": np.nan})
    return compute_fit(forms.assign(form=forms["lemma"] + "d"), {"learner": np.array(scores, float)})


@settings(max_examples=8)
@given(st.lists(st.tuples(st.sampled_from([-np.inf, -900, -2, -1, 0]), st.integers(1, 7)), min_size=4, max_size=14))
@example([(-index, (3 * index) % 7) for index in range(14)])
def test_a_scatter_title_has_the_correlation_of_the_drawn_points(pairs):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(form_details, "MAX_POINT_COUNT", 10)
        parts = list(form_details.build_form_details(build_fit(*zip(*pairs, strict=True)), None))
    if not parts:  # the ratings are constant
        assert len({rating for _, rating in pairs}) == 1
        return
    axes = parts[0].draw()[0].axes[0]
    x, y = np.asarray(axes.collections[0].get_offsets()).T
    title = axes.get_title("left").replace("−", "-")
    printed = [float(text) for text in re.findall(r"ρ = (\S+)", title)]
    expected = [stats.spearmanr(x, y).statistic] if np.ptp(x) and np.ptp(y) else []
    assert printed == pytest.approx(expected, abs=0.0051)
    assert (f"({len(x)} of {len(pairs)}" in title.replace("\n", " ")) == (len(x) < len(pairs))


def test_the_worst_forms_are_labelled_and_tied_forms_share_a_rank():
    plot, table = form_details.build_form_details(build_fit([0, 0, -3, -2, -1], [1, 5, 2, 3, 4]), None)
    assert "stem0d" in [text.get_text() for text in plot.draw()[0].axes[0].texts]
    assert list(map(str, table.cells[0])) == ["stem0", "stem0d", "-d", "1.00 rank 20%", "1 rank 90%"]


def test_the_responses_of_many_types_have_distinct_colors():
    shares = np.linspace(0.16, 0.02, 10)
    forms = pd.DataFrame({"lemma": "a", "form": list("bcdefghijk"), "production": shares, "exact": shares})
    results = [SimpleNamespace(learner=SimpleNamespace(gives_probabilities=True))]
    fit = SimpleNamespace(condition=SimpleNamespace(label="x", results=results), forms=forms.assign(type=forms["form"]))
    figure, placements = plot_responses([fit], {}).draw()
    legend = figure.axes[-1].get_legend()
    assert [text.get_text() for text in legend.get_texts()] == [*"bcdefgh", OTHER_FORMS]
    assert len({tuple(np.ravel(handle.get_color())) for handle in legend.legend_handles}) == 8
    assert placements[-1].cell.padded(1).count_contains(legend.get_window_extent().corners()) == 4


def test_a_learning_curve_has_a_tick_at_each_vocabulary_size():
    def build_condition(size):
        probe = dict.fromkeys(["train_irregular", "over_regularised", "test_regular", "test_irregular"], 0.5)
        results = SimpleNamespace(learning=SimpleNamespace(by_epoch=[], final=probe), recipe={"vocabulary_size": size})
        return SimpleNamespace(label=f"mgl vocabulary_size={size}", runs=[SimpleNamespace(results=results)])

    [plot] = plot_learning_curves([build_condition(size) for size in (20, 80, 320)])
    assert [label.get_text() for label in plot.draw()[0].axes[0].get_xticklabels()] == ["20", "80", "320"]
