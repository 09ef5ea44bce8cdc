"""A learner's fit form by form: the scatter plot, and the table of the stems on which it is most wrong."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from scipy import special, stats

from hf_pasttense.data.experiments.experiment import (
    CHOICE,
    FORM_GROUP,
    RATING,
    SPELLING_COLUMNS,
    WRITTEN_COLUMNS,
    Experiment,
)
from hf_pasttense.data.lexicons.spelling import Speller
from hf_pasttense.evaluation.fit import MAX_LOG_MAGNITUDE, ExperimentFit
from hf_pasttense.reporting.figure import COLORS, GRAY, HIGHLIGHT, Panel, Plot, Point
from hf_pasttense.reporting.table import MISSING, Cell, ResultTable, format_number
from hf_pasttense.runs.spec import build_directory_name

WORD_COLUMNS = ["lemma", "form"]
MAX_PANEL_COUNT = 6
MAX_POINT_COUNT = 3000  # per panel; more are subsampled
WORST_STEM_COUNT = 10
LABEL_COUNT = 3  # per panel
LABEL_HEIGHT = 0.085  # as a fraction of the axes


def build_form_details(
    fit: ExperimentFit, experiment: Experiment | None, speller: Speller | None = None
) -> Iterator[Plot | ResultTable]:
    """Yield the plot and the table of each learner in `fit`. Spellings are from `experiment`, or else `speller`."""
    words = fit.forms[WORD_COLUMNS]
    if experiment:
        spelled = experiment.forms.filter([*WORD_COLUMNS, *SPELLING_COLUMNS, *WRITTEN_COLUMNS])
        words = words.join(spelled.drop_duplicates(WORD_COLUMNS).set_index(WORD_COLUMNS), on=WORD_COLUMNS)
    spellings = _get_spellings(words, speller)
    for number, name in enumerate(fit.learners, start=1):
        forms = _tabulate_forms(fit, name).join(spellings)
        worst = fit[name].list_worst_forms().head(WORST_STEM_COUNT)
        if len(worst):
            yield _plot_forms(fit, name, forms, build_directory_name("scatter", number, name))
            yield _build_worst_table(fit.task, name, forms, worst, build_directory_name("worst", number, name))


def _get_spellings(forms: pd.DataFrame, speller: Speller | None) -> pd.DataFrame:
    """Return `spelling` and `form_spelling`: the experiment's, its words as written, or else derived by `speller`."""
    spellings = forms.reindex(columns=SPELLING_COLUMNS).astype(object).fillna("")
    for column, word_column in {"spelling": "lemma", "form_spelling": "form"}.items():
        written = forms.get(f"written_{word_column}", forms[word_column]).fillna(forms[word_column])
        is_spelled = (written.str.strip("/[]") != forms[word_column]) & (spellings[column] == "")
        spellings[column] = spellings[column].mask(is_spelled, written)
    if speller and speller.is_transcribed and len(forms) <= MAX_POINT_COUNT:
        for index in spellings.index[spellings["form_spelling"] == ""]:
            lemma, form = forms.at[index, "lemma"], forms.at[index, "form"]
            spelling = spellings.at[index, "spelling"] or speller.spell(lemma)
            spellings.loc[index] = [spelling or "", speller.spell(lemma, form, spelling) or ""]
    return spellings


def _tabulate_forms(fit: ExperimentFit, name: str) -> pd.DataFrame:
    """Return the forms with `people`, and the learner's `predictor` and the `log_score` to show for it."""
    predictor = fit[name].predictor
    log_scores = special.log_expit(predictor) if fit.task == CHOICE else fit[name].log_scores
    columns = fit.forms.filter(["lemma", "form", "features", "type", "item", FORM_GROUP])
    return columns.assign(people=fit.human_means, predictor=predictor, log_score=log_scores)


def _plot_forms(fit: ExperimentFit, name: str, forms: pd.DataFrame, key: str) -> Plot:
    form_types = sorted(fit.type_titles, key=lambda form_type: -len(fit.rows_by_type[form_type]))
    y_label = "people's mean rating" if fit.task == RATING else "people's share"
    panels = []
    for form_type in form_types[:MAX_PANEL_COUNT]:
        scored = forms.iloc[fit.rows_by_type[form_type]].dropna(subset="predictor")
        drawn = scored.iloc[:: 1 + len(scored) // MAX_POINT_COUNT]
        drawn = drawn.assign(rank=100 * drawn["predictor"].rank(pct=True))
        title = f"{name}, {fit.type_titles[form_type]}"
        if drawn["rank"].nunique() > 1 and drawn["people"].nunique() > 1:
            title += f": ρ = {format_number(stats.spearmanr(drawn['rank'], drawn['people']).statistic, '.2f')}"
        if len(drawn) < len(scored):
            title += f" ({len(drawn):,} of {len(scored):,} forms)"
        points = [
            Point(form["rank"], form["people"], _describe_form(form, y_label)) for form in drawn.to_dict("records")
        ]
        panels.append(Panel(title, partial(_draw_scatter, drawn, y_label), points=points))
    caption = f"{name} and people. Each point is a form, and those whose ranks differ most are labelled."
    if len(form_types) > MAX_PANEL_COUNT:
        caption += f" These are the {MAX_PANEL_COUNT} largest of {len(form_types)} types."
    return Plot(key, f"{caption} Point at or tap any for its values.", panels)


def _describe_form(form: dict, people_label: str) -> str:
    lemma, inflected = _format_word(form["lemma"], form["spelling"]), _format_word(form["form"], form["form_spelling"])
    lines = [f"{lemma} → {inflected} {form.get('features', '')}".strip(), f"{people_label}: {form['people']:.2f}"]
    return "\n".join([*lines, f"learner's score: {_format_score(form['log_score'])} (rank {form['rank']:.0f}%)"])


def _draw_scatter(forms: pd.DataFrame, y_label: str, axes: Axes) -> None:
    axes.scatter(forms["rank"], forms["people"], s=12, color=COLORS[0], alpha=0.65, linewidths=0)
    axes.set(xlabel="rank of the learner's score (%)", ylabel=y_label, xlim=(-3, 103))
    axes.margins(y=0.1)
    axes.locator_params(nbins=5)

    distances = (forms["rank"] - 100 * forms["people"].rank(pct=True)).abs().round(6)
    worst = forms.loc[distances[distances > 0].nlargest(LABEL_COUNT).index].sort_values("people")
    axes.scatter(worst["rank"], worst["people"], s=14, color=HIGHLIGHT, linewidths=0)
    low, high = axes.get_ylim()
    previous_y = -np.inf
    for form in worst.to_dict("records"):
        label_y = previous_y = max(form["people"], previous_y + LABEL_HEIGHT * (high - low))
        is_left = form["rank"] < 50
        axes.annotate(
            form["form_spelling"] or form["form"],
            (form["rank"], form["people"]),
            (form["rank"] + (6 if is_left else -6), label_y),
            ha="left" if is_left else "right",
            va="center",
            arrowprops={"arrowstyle": "-", "color": GRAY, "linewidth": 0.6, "relpos": (0 if is_left else 1, 0.5)},
        )
    axes.set_ylim(low, max(high, previous_y + LABEL_HEIGHT * (high - low) / 2))


def _build_worst_table(task: str, name: str, forms: pd.DataFrame, worst: pd.DataFrame, key: str) -> ResultTable:
    group_columns = ["item"] if task == CHOICE else list(forms.columns.intersection(["lemma", "features", FORM_GROUP]))
    group_indices = forms.groupby(group_columns).ngroup()
    rows = []
    for index, ranks in worst.iterrows():
        form = forms.loc[index]
        rivals = forms[(group_indices == group_indices[index]) & (forms["form"] != form["form"])].dropna(
            subset="log_score"
        )
        row: list[object] = [
            _format_word_cell(form["lemma"], form["spelling"]),
            _format_word_cell(form["form"], form["form_spelling"]),
            ", ".join(filter(None, [form["type"], form.get("features")])),
            Cell(format_number(form["people"], ".2f"), f"rank {ranks['people_rank']:.0%}"),
            Cell(_format_score(form["log_score"]), f"rank {ranks['learner_rank']:.0%}"),
        ]
        if rivals.empty:
            rows.append([*row, "", "", ""])
        else:
            rival = rivals.loc[rivals["log_score"].idxmax()]
            rival_cell = _format_word_cell(rival["form"], rival["form_spelling"])
            rows.append([*row, rival_cell, format_number(rival["people"], ".2f"), _format_score(rival["log_score"])])
    score = "its share among the options" if task == CHOICE else "its probability or confidence"
    note = (
        f"People's value is their mean {'rating' if task == RATING else 'share'}, and the learner's is {score}. A rank "
        "is a form's position within its type, up to 100% for the highest; tied forms get the mean of their positions. "
        "The rival is the stem's other form that the learner scores highest."
    )
    columns = ["stem", "form", "type", "people", "learner", "rival", "people on the rival", "learner on the rival"]
    return ResultTable(f"Where {name} is most wrong", note, columns, rows, key, is_collapsed=True).drop_empty_columns()


def _format_word(word: str, spelling: str) -> str:
    return str(_format_word_cell(word, spelling))


def _format_word_cell(word: str, spelling: str) -> Cell:
    return Cell(spelling, f"/{word}/") if spelling and spelling != word else Cell(word)


def _format_score(log_score: float) -> str:
    if np.isnan(log_score):
        return MISSING
    if np.isfinite(log_score) and abs(log_score) > MAX_LOG_MAGNITUDE:
        return f"exp({format_number(log_score, '.0f')})"
    return f"{np.exp(log_score):.3g}"
