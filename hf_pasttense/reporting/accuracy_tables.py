"""A study's tables about real words: data sizes, accuracy, labels and error types."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import product

import numpy as np

from hf_pasttense.data.lexicons.axes import CONDITIONS, RESAMPLERS
from hf_pasttense.evaluation.accuracy import LEMMA_GROUPS, RELATIVE_GROUPS
from hf_pasttense.evaluation.error_types import ERROR_TYPES
from hf_pasttense.evaluation.leaderboard import describe_lead
from hf_pasttense.morphology.english import IRREGULAR_CLASSES, REGULAR_CLASSES, REGULARITIES, VERB_CLASSES
from hf_pasttense.reporting.estimates import (
    estimate_accuracy,
    estimate_error_share,
    format_estimate,
    list_item_groups,
)
from hf_pasttense.reporting.replication import compare_with_paper, format_count
from hf_pasttense.reporting.study import PAPER_LEXICONS, PAPER_VALUES, TRAINING_SET_TITLES, Condition
from hf_pasttense.reporting.table import MISSING, Cell, ResultTable, format_number
from hf_pasttense.runs.record import LexiconSizes

ACCURACY_NOTE = "Percent of test items right, with 95% bootstrap intervals over seeds and items."


def describe_accuracy(conditions: Sequence[Condition]) -> str:
    """Return a verdict that names the most accurate of `conditions`, and those that are clearly less accurate."""
    estimates = {}
    for condition in conditions:
        if estimate := estimate_accuracy([condition], "all"):
            estimates[condition.label] = estimate
    if not estimates:
        return "There are no test words: every row of the lexicon is a training row."
    best_label, *other_labels = sorted(estimates, key=lambda label: -estimates[label].value)
    best = estimates[best_label]
    low, high = best.interval
    accuracy = f"{best.value:.1f}% of the test words right (95% interval {low:.1f} to {high:.1f})"
    if not other_labels:
        return f"{best_label} gets {accuracy}. The study has nothing to compare it with."
    is_clearly_worse = {label: (best - estimates[label]).interval[0] > 0 for label in other_labels}
    return f"{best_label} is the most accurate, with {accuracy}. {describe_lead(is_clearly_worse, 'words')}"


def get_overlap_groups(conditions: Sequence[Condition]) -> dict[str, str]:
    """Return the titles of the item groups that are defined by a relative or the lemma being in the training data."""
    has_relatives = any(estimate_accuracy(conditions, group) for group in RELATIVE_GROUPS)
    has_seen_lemmas = estimate_accuracy(conditions, "seen") is not None
    return (RELATIVE_GROUPS if has_relatives else {}) | (LEMMA_GROUPS if has_seen_lemmas else {})


def average_paper_accuracy(conditions: Sequence[Condition], group_index: int) -> float | None:
    """Return the paper's mean accuracy for `conditions` on one regularity, or None unless it has all of them."""
    values = [condition.get_paper_value("accuracy", group_index) for condition in conditions]
    return None if None in values else float(np.mean(np.array(values)))


def build_data_tables(sizes: LexiconSizes, conditions: Sequence[Condition]) -> Iterator[ResultTable]:
    """Yield the sizes of the lexicon's classes, and of the paper's training sets that `conditions` use."""
    is_paper_lexicon = conditions[0].entry.data in PAPER_LEXICONS
    used_sets = {condition.training_set for condition in conditions}
    set_sizes = {name: counts for name, counts in sizes.training_sets.items() if name in used_sets}

    rows = []
    for name in sorted(sizes.classes, key=lambda name: VERB_CLASSES.index(name) if name in VERB_CLASSES else -1):
        paper_count = PAPER_VALUES["classes"][name] if is_paper_lexicon else None
        percentage = 100 * sizes.classes[name] / sum(sizes.classes.values())
        rows.append([name, format_count(sizes.classes[name], paper_count), format_number(percentage)])
    note = "A word with two forms counts as irregular."
    yield ResultTable("Classes", note, ["class", "words", "%"], rows, "classes", "Table 1", is_collapsed=True)

    rows = []
    for name in filter(set_sizes.get, CONDITIONS):
        paper_count, paper_percentage = PAPER_VALUES["training_sets"][name] if is_paper_lexicon else (None, None)
        row_count = sum(set_sizes[name])
        percentage = 100 * set_sizes[name][1] / row_count
        percentage_cell = compare_with_paper(Cell(format_number(percentage)), percentage, paper_percentage)
        rows.append([TRAINING_SET_TITLES[name], format_count(row_count, paper_count), percentage_cell])
    columns = ["set", "rows", "% irregular"]
    yield ResultTable(
        "Training sets", "Dev rows are included.", columns, rows, "training_sets", "Table 2", is_collapsed=True
    )

    rows = []
    for name in filter(set_sizes.get, RESAMPLERS):
        paper_counts = PAPER_VALUES["resampling"][name] if is_paper_lexicon else (None, None)
        cells = [format_count(count, paper_counts[index]) for index, count in enumerate(set_sizes[name])]
        rows.append([TRAINING_SET_TITLES[name], *cells])
    yield ResultTable(
        "Resampled epochs", "", ["resampler", *REGULARITIES], rows, "resampling", "Table 4", is_collapsed=True
    )


def build_accuracy_tables(conditions: Sequence[Condition]) -> Iterator[ResultTable]:
    """Yield the accuracy of `conditions` by training set, then individually without and with resampling."""
    test_counts = [results.counts["all"] for condition in conditions for results in condition.results]
    if test_counts and not any(test_counts):
        columns = ["condition", "test words"]
        zero_rows = [[condition.label, 0] for condition in conditions]
        yield ResultTable("Accuracy", describe_accuracy(conditions), columns, zero_rows, "accuracy")
        return
    groups = list_item_groups(conditions)
    overlap_groups = get_overlap_groups(conditions)
    headings = [*groups, *overlap_groups.values()]

    def build_cells(subset: Sequence[Condition]) -> list[Cell]:
        paper_values = {group: average_paper_accuracy(subset, index) for index, group in enumerate(groups)}
        return [
            format_estimate(estimate_accuracy(subset, group), paper_values.get(group))
            for group in (*groups, *overlap_groups)
        ]

    by_training_set = group_by_training_set(conditions)
    if any(len(subset) > 1 for subset in by_training_set.values()):
        rows = [
            [TRAINING_SET_TITLES[name], len(subset), *build_cells(subset)] for name, subset in by_training_set.items()
        ]
        note = ACCURACY_NOTE
        if any(condition.is_in_paper for condition in conditions):
            note += " The paper's values are means over the same models."
        columns = ["training set", "models", *headings]
        yield ResultTable("Accuracy by training set", note, columns, rows, "means", "Tables 5 and 6")

    columns = ["condition", *headings]
    rows = [[condition.label, *build_cells([condition])] for condition in conditions if not condition.entry.resampling]
    yield ResultTable("Accuracy", ACCURACY_NOTE, columns, rows, "accuracy", "Table 5")
    rows = [[condition.label, *build_cells([condition])] for condition in conditions if condition.entry.resampling]
    yield ResultTable("Accuracy after resampling", ACCURACY_NOTE, columns, rows, "accuracy_resampled", "Table 6")


def group_by_training_set(conditions: Sequence[Condition]) -> dict[str, list[Condition]]:
    """Return the finished `conditions` on each of the paper's training sets that has any, in the paper's order."""
    subsets = {
        name: [condition for condition in conditions if condition.training_set == name] for name in TRAINING_SET_TITLES
    }
    return {name: subset for name, subset in subsets.items() if subset}


def build_label_tables(conditions: Sequence[Condition]) -> Iterator[ResultTable]:
    """Yield the accuracy of the labels that `conditions` predict, and of their forms when the labels are forced."""
    groups = list_item_groups(conditions)

    def build_columns_and_rows(
        metric: str, label_titles: Mapping[str, str], paper_labels: Sequence[str]
    ) -> tuple[list[str], list[list[object]]]:
        rows = []
        for condition in conditions:
            if any(_collect_metric(condition, metric, label, "all") for label in label_titles):
                row: list[object] = [condition.label]
                for label, (index, group) in product(label_titles, enumerate(groups)):
                    paper_value = condition.get_paper_value(metric, index) if label in paper_labels else None
                    row.append(_format_mean_percentage(condition, (metric, label, group), paper_value))
                rows.append(row)
        return ["condition", *(f"{title}: {group}" for title in label_titles.values() for group in groups)], rows

    label_titles = {"regularity": "regularity", "verb_class": "class"}
    columns, rows = build_columns_and_rows("label_accuracy", label_titles, ["regularity"])
    note = "Percent of test items that get the right label."
    table = ResultTable("Label accuracy", note, columns, rows, "labels", "Table 7", is_collapsed=True)
    yield table.drop_empty_columns()

    label_titles = {"regularity": "regularity", "all_labels": "all labels"}
    columns, rows = build_columns_and_rows("forced_accuracy", label_titles, list(label_titles))
    note = "Percent of forms right when decoding starts from the true regularity label, or from all the true labels."
    if any(condition.is_in_paper for condition in conditions):
        note += " The paper describes the first; its code does the second."
    table = ResultTable("Accuracy with labels forced", note, columns, rows, "forced", "Table 9", is_collapsed=True)
    yield table.drop_empty_columns()


def build_error_table(conditions: Sequence[Condition]) -> ResultTable:
    """Return the error types of the `conditions` without resampling: summed if they share a learner, else each's."""
    included = [
        condition
        for condition in conditions
        if not condition.entry.resampling and any(results.errors for results in condition.results)
    ]
    if len({condition.results[0].learner.name for condition in included}) > 1:
        return _build_error_table_by_condition(included)
    is_in_paper = all(condition.is_in_paper for condition in included)
    rows = []
    for group, error_types in ERROR_TYPES.items() if included else ():
        counts = [
            sum(sum(_collect_metric(condition, "errors", group, error_type)) for condition in included)
            for error_type in error_types
        ]
        paper_counts = PAPER_VALUES["errors"][group]
        for index, error_type in enumerate(error_types):
            paper_count = paper_counts[index] if is_in_paper else None
            paper_percentage = 100 * paper_counts[index] / sum(paper_counts) if is_in_paper else None
            # The percentage comes from the counts, which are stored even where the items' error types are not.
            percentage = format_number(100 * counts[index] / sum(counts)) if sum(counts) else MISSING
            share_cell = format_estimate(estimate_error_share(included, group, error_type), paper_percentage)
            count_cell = Cell(f"{counts[index]:,}", paper_text=format_number(paper_count, ","))
            rows.append([f"{group}: {error_type}", count_cell, share_cell._replace(text=percentage)])
    run_count = sum(len(condition.runs) for condition in included)
    note = f"Summed over the {run_count} runs without resampling, with 95% intervals. The types are rule-derived."
    if is_in_paper:
        note += " The paper's are over 160 runs, so only the percentages are compared."
    return ResultTable("Error types", note, ["verbs: error", "errors", "%"], rows, "errors", "Table 10")


def _build_error_table_by_condition(conditions: Sequence[Condition]) -> ResultTable:
    keys = [(group, error_type) for group, error_types in ERROR_TYPES.items() for error_type in error_types]
    rows = []
    for condition in conditions:
        means = [np.mean(_collect_metric(condition, "errors", *key)) for key in keys]
        rows.append([condition.label, *(Cell(f"{mean:.1f}", seed_counts=(condition.seed_count,)) for mean in means)])
    note = "Errors in a run, as a mean over the runs. The types are rule-derived."
    return ResultTable("Error types", note, ["condition", *map(": ".join, keys)], rows, "errors")


def build_breakdown_tables(conditions: Sequence[Condition]) -> Iterator[ResultTable]:
    """Yield the accuracy of `conditions` by inflection class and by feature bundle."""
    all_results = [results for condition in conditions for results in condition.results]
    classes = sorted({name for results in all_results for name in results.accuracy_by_class})
    bundles = sorted({name for results in all_results for name in results.accuracy_by_features})

    def build_table(key: str, title: str, metric: str, names: Sequence[str], paper_source: str = "") -> ResultTable:
        rows = []
        for condition in conditions:
            if any(_collect_metric(condition, metric, name) for name in names):
                row: list[object] = [condition.label]
                for index, name in enumerate(names):
                    paper_value = condition.get_paper_value(key, index) if paper_source else None
                    row.append(_format_mean_percentage(condition, (metric, name), paper_value))
                rows.append(row)
        note = "Percent of test items right."
        table = ResultTable(title, note, ["condition", *names], rows, key, paper_source, is_collapsed=True)
        return table.drop_empty_columns()

    metric = "accuracy_by_class"
    if set(classes) <= set(VERB_CLASSES):
        yield build_table("regular_classes", "Accuracy on regulars by class", metric, REGULAR_CLASSES, "Table 15")
        yield build_table("irregular_classes", "Accuracy on irregulars by class", metric, IRREGULAR_CLASSES, "Table 16")
    else:
        yield build_table("own_classes", "Accuracy by class", metric, classes)
    yield build_table("features", "Accuracy by features", "accuracy_by_features", bundles)


def _collect_metric(condition: Condition, metric: str, *keys: str) -> list[float]:
    """Return `results.metric[keys[0]][keys[1]]...` for each finished run of `condition` that has that value."""
    values = [getattr(results, metric) for results in condition.results]
    for key in keys:
        values = [mapping.get(key) for mapping in values if mapping]
    return [value for value in values if value is not None]


def _format_mean_percentage(condition: Condition, metric_path: Sequence[str], paper_value: float | None) -> Cell:
    proportions = _collect_metric(condition, *metric_path)
    if not proportions:
        return Cell(MISSING, paper_text=format_number(paper_value))
    percentages = [100 * proportion for proportion in proportions]
    mean = float(np.mean(percentages))
    cell = Cell(format_number(mean), seed_counts=(min(len(proportions), condition.seed_count),))
    return compare_with_paper(cell, mean, paper_value, percentages)
