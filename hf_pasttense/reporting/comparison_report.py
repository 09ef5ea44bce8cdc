"""A comparison's output directory: its page, beside the files of `comparison_files`."""

from codecs import BOM_UTF8
from collections.abc import Iterable, Iterator
from dataclasses import replace
from pathlib import Path

from hf_pasttense import Record
from hf_pasttense.data.lexicons.snapshot import LexiconSnapshot
from hf_pasttense.data.lexicons.spelling import Speller
from hf_pasttense.evaluation.fit import ExperimentFit
from hf_pasttense.evaluation.leaderboard import Leaderboard
from hf_pasttense.io.output_directory import OutputDirectory
from hf_pasttense.io.stored import is_written_with, read_bytes_or_empty, read_json_object
from hf_pasttense.reporting.comparison_files import DATA_FILES, FORMS_FILE, RESULT_FILE, TRIALS_FILE, write_data_files
from hf_pasttense.reporting.comparison_tables import (
    build_calibration_table,
    build_comparison_tables,
    describe_comparison,
    list_comparison_notes,
)
from hf_pasttense.reporting.form_details import build_form_details
from hf_pasttense.reporting.glossary import describe_experiment, describe_learner, describe_tuning
from hf_pasttense.reporting.legacy_page import find_legacy_page_files
from hf_pasttense.reporting.page import PAGE_FILE, Section, write_page
from hf_pasttense.reporting.plots import plot_leaderboard


def check_output_directory(output_dir: Path, inputs: Iterable[object]) -> None:
    """Raise an error, before any scoring, if a comparison in `output_dir` would replace `inputs` or a user's file."""
    _open_output_directory(output_dir, inputs).check_conflicts([PAGE_FILE, *DATA_FILES])


def write_comparison(
    output_dir: Path,
    result: Record,
    fit: ExperimentFit,
    inputs: Iterable[object],
    snapshot: LexiconSnapshot | None = None,
) -> Path:
    """Replace any previous comparison in `output_dir`, but none of `inputs`, and return the path of the page.

    `result` is the record that `compare` returns, and `fit` is the fit to its main task. If the forms are in the
    notation of `snapshot`, those without a spelling get one from its lexicon.
    """
    with _open_output_directory(output_dir, inputs).stage(keep_on_conflict=True) as directory:
        write_data_files(directory, result, fit)
        name = result["experiment"]
        notices = [result["licence_notice"]] if result.get("licence_notice") else []
        definitions = {"Learners": _describe_learners(result), "Experiment": {name: describe_experiment(name, fit)}}
        sections = _build_sections(result, fit, Speller(snapshot) if snapshot else None)
        write_page(directory, name, describe_comparison(result), sections, notices, definitions)
    return output_dir / PAGE_FILE


def _build_sections(result: Record, fit: ExperimentFit, speller: Speller | None) -> Iterator[Section]:
    overall_table, *detail_tables = build_comparison_tables(result)
    plot = plot_leaderboard(Leaderboard({result["experiment"]: fit}))
    question = "Which learner is most like people?" if len(fit.learners) > 1 else "Is the learner like people?"
    tuning_note = describe_tuning(
        _get_recipe_names(result), [name for name, record in result["learners"].items() if record.get("tuning")]
    )
    notes = [*list_comparison_notes(result), tuning_note]
    yield Section("Fit to people", [plot, overall_table], question, result["verdict"], notes)
    yield Section("Details", [*detail_tables, build_calibration_table(result)])
    for task, record in result["other_tasks"].items():
        table = replace(next(build_comparison_tables(record)), key=f"fit_to_{task}s")
        yield Section(f"The {task} task", [table], answer=record["verdict"])
    if details := list(build_form_details(fit, fit.experiment, speller)):
        is_transcribed = speller is not None and speller.is_transcribed
        notes = ["Where the experiment gives no spelling, it is derived by rule."] if is_transcribed else []
        yield Section("Each form", details, "Where does each learner go wrong?", notes=notes)
    yield Section("Methods", [], notes=result["methods"].split("\n\n"))


def _get_recipe_names(result: Record) -> dict[str, str | None]:
    return {name: source["recipe"] for name, source in result["provenance"]["learners"].items()}


def _describe_learners(result: Record) -> dict[str, str]:
    descriptions = {
        name: describe_learner(source["recipe"], source["description"] or "A table of predictions")
        for name, source in result["provenance"]["learners"].items()
    }
    return descriptions | dict.fromkeys(
        result["published"], "A published model, with its authors' predictions or result."
    )


def _open_output_directory(output_dir: Path, inputs: Iterable[object]) -> OutputDirectory:
    return OutputDirectory(output_dir, "comparison", inputs, _find_legacy_comparison_files)


def _find_legacy_comparison_files(directory: Path) -> Iterator[str]:
    """Yield the files in `directory` that a release without manifests wrote."""
    result_path = directory / RESULT_FILE
    if not read_json_object(result_path).keys() >= {"experiment", "learners", "verdict", "other_tasks"}:
        return
    yield RESULT_FILE
    yield from find_legacy_page_files(directory)
    for name in (TRIALS_FILE, FORMS_FILE):
        path = directory / name
        if read_bytes_or_empty(path).startswith(BOM_UTF8) and is_written_with(path, result_path):
            yield name
