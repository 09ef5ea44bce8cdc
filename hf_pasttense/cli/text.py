"""Formats the results of the public functions for a terminal.

The stored schemas and `reporting.summary` are imported inside functions, so that `--help` does not load pydantic.
"""

import textwrap
import unicodedata
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING

from hf_pasttense import Record
from hf_pasttense.data.lexicons.axes import CONDITIONS, RESAMPLERS
from hf_pasttense.morphology.notation import is_bracketed
from hf_pasttense.reporting.table import LINE_WIDTH, ResultTable
from hf_pasttense.runs.word_notes import list_word_notes

if TYPE_CHECKING:
    from hf_pasttense.runs.recipes import Recipe

MAX_LISTED_FINDINGS = 20
FINDING_TITLES = {
    "duplicates": "Rows that repeat an earlier one",
    "contradictions": "Forms that contradict their label",
    "overlap": "Training rows left out because they are dev or test rows too",
}


def format_training(result: Record) -> str:
    """Format the `result` of `train`."""
    from hf_pasttense.reporting.summary import format_summary
    from hf_pasttense.runs.record import RunRecord

    heading = f"{result['recipe']['name']} on {result['data']['name']}, seed {result['seed']}"
    if best_evaluation := result["dev"]["best"]:
        heading += f", best epoch {best_evaluation['epoch']:.3g}"
    locations = f"Saved in {result['output_dir']}"
    if "hub_url" in result:
        locations += f"\nPushed to {result['hub_url']}"
    return "\n\n".join([heading, format_summary(RunRecord.model_validate(result)), locations])


def format_evaluation(result: Record) -> str:
    """Format the `result` of `evaluate`."""
    from hf_pasttense.reporting.summary import format_summary
    from hf_pasttense.runs.record import EvaluationRecord

    return format_summary(EvaluationRecord.model_validate(result))


def format_comparison(result: Record, has_report: bool) -> str:
    """Format the `result` of `compare`. `has_report` is True if it wrote a page."""
    from hf_pasttense.reporting.comparison_tables import (
        build_comparison_tables,
        describe_comparison,
        list_comparison_notes,
    )

    paragraphs = [describe_comparison(result), result["verdict"], *list_comparison_notes(result)]
    sections = [textwrap.fill(paragraph, LINE_WIDTH, break_on_hyphens=False) for paragraph in paragraphs]
    sections += [table.to_text() for table in build_comparison_tables(result)]
    sections.append(f"Report: {result['report']}" if has_report else "--output_dir DIR adds figures and CSV files.")
    return "\n\n".join(sections)


def format_inflection(result: Record) -> str:
    """Format the `result` of `inflect` for one word."""
    if "error" in result:
        return f"{result['input']}  (could not be read)"
    if result["pronunciation_source"] != "typed":
        word = f"{result['input']}  /{result['lemma']}/"
    elif is_bracketed(result["input"]):
        word = f"/{result['lemma']}/"
    else:
        word = result["lemma"]
    lines = [f"{word}  ({'; '.join(list_word_notes(result))})"]
    if not result["forms"]:
        lines.append("  no rule applies")
    width = max((len(row["form"]) for row in result["forms"]), default=0)
    for row in result["forms"]:
        probability = format(row["probability"], ".4f" if row["probability"] >= 1e-4 else ".0e")
        lines.append(f"  {row['form']:<{width}}  {probability:>6}  {', '.join(row['labels'].values())}".rstrip())
    return "\n".join(lines)


def format_experiments(experiments: Record) -> str:
    """Format the result of `list_experiments`."""
    columns = ["language", "task", "stems", "people", "ceiling", "licence", "lexicon"]
    rows = [[name, *(metadata[column] for column in columns)] for name, metadata in experiments.items()]
    note = "Each has the halves NAME-dev and NAME-test. `train --data LEXICON` trains on the words that go with it."
    return ResultTable("", note, ["experiment", *columns], rows, float_format=".2f").to_text()


def format_power(result: Record) -> str:
    """Format the result of `power`."""
    columns = ["people follow", "stems", "participants", "power", "wrong"]
    note = (
        f"The share of {result['simulations']:,} simulated {result['task']} experiments in which the model that people "
        f"follow is clearly best (power), or another is (wrong). The noise gives {result['pilot_participants']} "
        f"participants a ceiling of {result['ceiling']:.2f}. Real people follow no model exactly, so expect less power."
    )
    return ResultTable("", note, columns, [list(row.values()) for row in result["rows"]], float_format=".0%").to_text()


def format_recipes(recipes: Iterable["Recipe"]) -> str:
    """Format one line for each of `recipes`: its description if it has one, and otherwise its axes."""
    lines = [f"{'recipe':<25}{'labels':<24}batch  epochs  verbs"]
    for recipe in recipes:
        if recipe.description:
            lines.append(f"{recipe.name:<25}{recipe.description}")
            continue
        verbs = CONDITIONS[recipe.condition]
        if recipe.resampling:
            verbs = f"regulars drawn anew each epoch; {RESAMPLERS[recipe.resampling]:.1%} irregular"
        labels = ", ".join(recipe.label_kinds) or "none"
        lines.append(f"{recipe.name:<25}{labels:<24}{recipe.batch_size:>5}  {recipe.epochs:>6}  {verbs}")
    return "\n".join(lines)


def format_estimate(estimate: Record) -> str:
    """Format the result of `estimate_study`."""
    runs = estimate["runs"]
    width = max(len(run["name"]) for run in runs)
    lines = []
    for run in runs:
        duration = "finished" if run["finished"] else _format_duration(run["seconds"])
        settings = " ".join(f"{key}={value}" for key, value in run["settings"].items())
        lines.append(f"{run['name']:<{width}}  {run['steps']:>7,} steps  {duration:>8}  {settings}".rstrip())
    pending_count = sum(not run["finished"] for run in runs)
    duration = _format_duration(estimate["seconds"])
    lines.append(f"\n{pending_count} of {len(runs)} runs to do: about {duration} with {estimate['jobs']} at once")
    return "\n".join(lines)


def _format_duration(seconds: float) -> str:
    if seconds < 100:
        return f"{seconds:.0f} s"
    if seconds < 100 * 60:
        return f"{seconds / 60:.0f} min"
    return f"{seconds / 3600:.1f} h"


def format_data_check(result: Record) -> str:
    """Format the `result` of `check_data`, which describes a lexicon, an experiment or both."""
    sections = []
    if "files" in result:
        sections.append([*_format_lexicon(result), *_format_symbols(result), *_format_findings(result)])
    if "experiment" in result:
        sections.append(list(_format_experiment(result["experiment"])))
    return "\n\n".join("\n".join(lines) for lines in sections)


def _format_file(file: Record, ignored_label: str) -> Iterator[str]:
    yield f"{file['name']}: {file['rows']:,} rows"
    yield _format_list("columns", (f"{role} = {heading}" for role, heading in file["columns"].items()))
    if file["ignored"]:
        yield _format_list(ignored_label, (heading or "(unnamed)" for heading in file["ignored"]))


def _format_experiment(experiment: Record) -> Iterator[str]:
    file = experiment["reading"]
    yield from _format_file(file, "carried along")
    other_tasks = "".join(f", and --task {task} reads its other responses" for task in experiment["tasks"][1:])
    origin = f" from {file['export']}" if "export" in file else ""
    yield f"\nRead as a {experiment['task']} experiment{origin}{other_tasks}"
    units = [unit for unit in ("stems", "forms", "participants", "trials") if experiment[unit] is not None]
    yield _format_list("size", (f"{experiment[unit]:,} {unit}" for unit in units))
    if row_counts := experiment["rows_per_participant_and_stem"]:
        yield _format_list("rows", [f"{_format_range(row_counts)} for each participant and stem"])
    if experiment["rating_range"]:
        yield _format_list("ratings", [_format_range(experiment["rating_range"])])
    for exclusion in experiment["exclusions"]:
        yield _format_list("excluded", [f"{exclusion['trials']:,} rows by {exclusion['filter']}"])
    yield _format_list("types", (f"{name} {count:,}" for name, count in experiment["types"].items()), "; ")
    if count := experiment["unproduced_forms"]:
        yield _format_list("unproduced", [f"{count:,} more forms are compared, with a share of 0"])
    if "values" in file:
        yield _format_list("numbers", [file["values"]])
    if "blank" in file:
        yield _format_list("blank", [f"{file['blank']:,} rows left out"])
    if "rare" in file:
        examples = list(file["rare_answers"])[:MAX_LISTED_FINDINGS]
        yield _format_list("rare answers", [f"{file['rare']:,} grouped as 'other'", *examples])
    if experiment["ceiling"] is None:
        yield _format_list("ceiling", ["unknown, as that needs several responses to each form"])
        return
    yield _format_list("ceiling", [f"{experiment['ceiling']:.2f}"])
    reliabilities = (f"{name} {value:.2f}" for name, value in experiment["reliability"].items() if value is not None)
    yield _format_list("reliability", reliabilities, "; ")


def _format_range(limits: list[float]) -> str:
    return " to ".join(dict.fromkeys(f"{limit:g}" for limit in limits))


def _format_lexicon(result: Record) -> Iterator[str]:
    for file in result["files"]:
        yield from _format_file(file, "ignored")
        if lines := file["lines_without_form"]:
            line_numbers = ", ".join(map(str, lines[:MAX_LISTED_FINDINGS]))
            yield _format_list("no form", [f"{len(lines):,} rows left out: lines {line_numbers}"])
    yield f"\nRead as {result['read_as']}"
    for label, sizes in {"splits": result["splits"], **result["sizes"]}.items():
        yield _format_list(label, (f"{name or '(none)'} {size:,}" for name, size in sizes.items()))
    if any(result["seen_lemmas"].values()):
        yield _format_list("seen lemmas", (f"{count:,} {split} rows" for split, count in result["seen_lemmas"].items()))


def _format_symbols(result: Record) -> Iterator[str]:
    yield f"\n{len(result['symbols'])} symbols, each one token"
    yield _format_list("symbols", map(_format_symbol, result["symbols"]), " ")
    examples = (" ".join(map(_format_symbol, tokens)) for tokens in result["segmentation"].values())
    yield _format_list("examples", examples, " | ")
    if result["kept_apart"]:
        yield _format_list("kept apart", map(" and ".join, result["kept_apart"]))
    if result["symbols_not_in_training"]:
        yield _format_list("not in train", map(_format_symbol, result["symbols_not_in_training"]), " ")


def _format_findings(result: Record) -> Iterator[str]:
    def format_location(row: Record) -> str:
        return f"{Path(row['file']).name}, line {row['line']}" if len(result["files"]) > 1 else f"line {row['line']}"

    yield f"\nRare symbols: {len(result['rare_symbols']) or 'none'}"
    for symbol, rows in list(result["rare_symbols"].items())[:MAX_LISTED_FINDINGS]:
        locations = ", ".join(f"{format_location(row)} ({row['form']})" for row in rows)
        yield f"  {_format_symbol(symbol)} U+{ord(symbol):04X}: {locations}"
    for key, title in FINDING_TITLES.items():
        yield f"{title}: {len(result[key]) or 'none'}"
        for row in result[key][:MAX_LISTED_FINDINGS]:
            yield f"  {format_location(row)}: {row['lemma']} → {row['form']}  {row.get('note', '')}".rstrip()
        if len(result[key]) > MAX_LISTED_FINDINGS:
            yield "  … --json lists them all"


def _format_list(label: str, items: Iterable[str], separator: str = ", ") -> str:
    return textwrap.fill(separator.join(items), LINE_WIDTH, initial_indent=f"  {label:<14}", subsequent_indent=" " * 16)


def _format_symbol(symbol: str) -> str:
    """Return a visible representation of `symbol`, which may be a space or a combining mark."""
    if symbol == " ":
        return "␣"
    return f"◌{symbol}" if unicodedata.combining(symbol) else symbol
