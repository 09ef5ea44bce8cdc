"""A study's `report/` directory: the page with its tables and figures, tidy CSV files, and JSON."""

import json
from codecs import BOM_UTF8
from collections.abc import Callable, Iterable, Iterator, Sequence
from pathlib import Path

import pandas as pd

from hf_pasttense.data.experiments.named import get_named_experiment
from hf_pasttense.io.output_directory import OutputDirectory
from hf_pasttense.io.sources import FilePath
from hf_pasttense.io.stored import is_written_with, read_bytes_or_empty, read_json_object
from hf_pasttense.io.text import save_table, write_atomically
from hf_pasttense.references import format_bibtex, load_entries
from hf_pasttense.reporting import development, fit_tables
from hf_pasttense.reporting.comparison_files import REFERENCES_FILE
from hf_pasttense.reporting.legacy_page import find_legacy_page_files
from hf_pasttense.reporting.page import PAGE_FILE
from hf_pasttense.reporting.stored import FIGURES_FILE, format_figures_json, load_study
from hf_pasttense.reporting.study import Run, Study
from hf_pasttense.reporting.study_page import write_study_page

REPORT_DIRECTORY = "report"
LEADERBOARD_FILE = "leaderboard.json"
CSV_FILES = ("runs.csv", "items.csv", "nonce_forms.csv", "curves.csv", "stages.csv", "paths.csv")
PAPER_REFERENCE = "ma2022"


def report(study_dir: FilePath, *others: FilePath) -> Path:
    """Write the report of a study, finished or not.

    Args:
        study_dir: A study's output directory, or a directory with a report's figures.json. `report/` is written in it.
        others: Further such directories, whose runs are included.

    Returns:
        The path of the HTML page.
    """
    return write_report([Path(directory) for directory in (study_dir, *others)])


def check_report_directory(study_dir: Path, inputs: Iterable[object]) -> None:
    """Raise an error, before any training, if the report in `study_dir` would replace `inputs` or a user's file."""
    _open_report_directory(study_dir, inputs).check_conflicts(
        [PAGE_FILE, FIGURES_FILE, LEADERBOARD_FILE, REFERENCES_FILE, *CSV_FILES]
    )


def write_report(study_dirs: Sequence[Path], inputs: Iterable[object] = ()) -> Path:
    """Write the report to the first of `study_dirs`, without replacing any of `inputs`, and return its page's path."""
    study = load_study(study_dirs)
    output = _open_report_directory(study_dirs[0], [*inputs, *(directory / FIGURES_FILE for directory in study_dirs)])
    fits = list(fit_tables.build_study_fits(study).values())
    with output.stage() as staging_directory:
        _write_csv_files(staging_directory, study)
        write_atomically(staging_directory / FIGURES_FILE, format_figures_json(study))
        if fits:
            record = fit_tables.build_leaderboard_record(fits)
            write_atomically(staging_directory / LEADERBOARD_FILE, json.dumps(record, indent=1) + "\n")
        if reference_keys := load_entries().keys() & _list_reference_keys(study):
            write_atomically(staging_directory / REFERENCES_FILE, format_bibtex(reference_keys))
        write_study_page(staging_directory, study_dirs[0].resolve().name, study, fits)
    return output.path / PAGE_FILE


def _open_report_directory(study_dir: Path, inputs: Iterable[object]) -> OutputDirectory:
    return OutputDirectory(study_dir / REPORT_DIRECTORY, "report", inputs, _find_legacy_report_files)


def _find_legacy_report_files(directory: Path) -> Iterator[str]:
    """Yield the files in `directory` that a release without manifests wrote."""
    figures_path = directory / FIGURES_FILE
    if not read_json_object(figures_path).keys() >= {"lexicons", "runs"}:
        return
    yield FIGURES_FILE
    yield from find_legacy_page_files(directory)
    for name in CSV_FILES:
        has_header = read_bytes_or_empty(directory / name).removeprefix(BOM_UTF8).startswith(b"run,recipe,")
        if has_header and is_written_with(directory / name, figures_path):
            yield name
    if read_json_object(directory / LEADERBOARD_FILE) and is_written_with(directory / LEADERBOARD_FILE, figures_path):
        yield LEADERBOARD_FILE


def _list_reference_keys(study: Study) -> list[str]:
    """Return the keys in references.bib of the learners and the named experiments of `study`."""
    keys = [key for run in study.runs if run.results for key in run.results.learner.references]
    if any(run.entry.is_paper_recipe for run in study.runs):
        keys.append(PAPER_REFERENCE)
    experiments = filter(None, map(get_named_experiment, study.experiment_titles))
    return keys + [key for experiment in experiments for key in experiment.references]


def _write_csv_files(directory: Path, study: Study) -> None:
    """Write `CSV_FILES`, with a row for each run, test item, nonce form, probe, stage and irregular's path."""
    labels = {
        condition.entry.version: condition.label for group in study.lexicon_groups for condition in group.conditions
    }

    def build_id_columns(run: Run) -> dict[str, object]:
        columns: dict[str, object] = {
            "run": run.entry.name,
            "recipe": run.entry.recipe,
            "label": labels[run.entry.version],
            "data": study.lexicon_titles[run.entry.data_sha256],
            "seed": run.entry.seed,
        }
        return columns | {"fold": run.entry.fold} if run.entry.fold else columns

    run_rows = [build_id_columns(run) | row for run in study.runs for row in _build_run_rows(study, run)]
    save_table(directory / "runs.csv", pd.json_normalize(run_rows, sep="_"))
    table_getters: dict[str, Callable[[Run], pd.DataFrame | None]] = {
        "items.csv": lambda run: run.items,
        "nonce_forms.csv": lambda run: _concatenate_forms(study, run),
        "curves.csv": development.get_curve_points,
        "stages.csv": development.get_stage_points,
        "paths.csv": lambda run: run.paths,
    }
    for file_name, get_table in table_getters.items():
        tables = []
        for run in study.runs:
            table = get_table(run)
            if table is not None:
                tables.append(pd.DataFrame(build_id_columns(run), index=table.index).join(table))
        if tables:
            save_table(directory / file_name, pd.concat(tables))


def _build_run_rows(study: Study, run: Run) -> Iterator[dict[str, object]]:
    """Yield the status, settings and scores of `run`, once for each of its experiments."""
    row: dict[str, object] = {"status": "failed" if run.failed else "waiting", **run.entry.settings}
    if run.results:
        record = run.results.to_dict()
        row["status"] = "finished"
        row |= {key: value for key, value in record["recipe"].items() if key not in ("name", "seed")}
        row |= {key: value for key, value in record.items() if "accuracy" in key or key == "errors"}
    for key, fit in run.fits.items():
        correlations = fit.figures.to_dict()["by_estimator"]
        yield row | {"experiment": study.experiment_titles[key], "rho": fit.figures.rho, "fit": correlations}
    if not run.fits:
        yield row


def _concatenate_forms(study: Study, run: Run) -> pd.DataFrame | None:
    tables = [
        fit.forms.assign(experiment=study.experiment_titles[key])
        for key, fit in run.fits.items()
        if fit.forms is not None
    ]
    return pd.concat(tables, ignore_index=True) if tables else None
