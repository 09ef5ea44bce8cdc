"""Exporting stimuli as counterbalanced lists, and as a jsPsych experiment whose data file `compare` reads."""

import logging
import math
import os
import tarfile
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

import jinja2
import numpy as np
import pandas as pd
import pooch

from hf_pasttense.data.experiments.experiment import CHOICE, PRODUCTION, RATING, SPELLING_COLUMNS, TASKS
from hf_pasttense.data.lexicons.snapshot import LexiconSnapshot
from hf_pasttense.errors import InputError, build_unknown_name_error
from hf_pasttense.io.downloads import TIMEOUT_SECONDS
from hf_pasttense.io.output_directory import OutputDirectory
from hf_pasttense.io.sources import FilePath
from hf_pasttense.io.text import save_table

logger = logging.getLogger(__name__)

JSPSYCH, CSV = EXPORT_FORMATS = ("jspsych", "csv")
STIMULI_FILE, LISTS_FILE, PAGE_FILE = "stimuli.csv", "lists.csv", "index.html"
TEMPLATE_PATH = Path(__file__).with_name("jspsych.html")
DEFAULT_REGISTRY_URL = "https://registry.npmjs.org"
CDN_URL = "https://unpkg.com"
SCRIPT_PATH = "dist/index.browser.min.js"


class NpmPackage(NamedTuple):
    """A pinned package. `sha256` is that of its archive, and `paths` are the files in it that the page loads."""

    name: str
    version: str
    sha256: str
    paths: tuple[str, ...] = (SCRIPT_PATH,)

    @property
    def base_name(self) -> str:
        return f"{self.name.rpartition('/')[2]}-{self.version}"

    def get_local_path(self, path: str) -> str:
        """Return the path, relative to the page, of the copy of the file `path`."""
        return f"jspsych/{self.base_name}{Path(path).suffix}"


PACKAGES = (
    NpmPackage(
        "jspsych",
        "8.3.0",
        "cf45b01d6e821e5ec12aac714dfda0f2db9d5a49517eb90bc556edf0ffab9cd5",
        (SCRIPT_PATH, "css/jspsych.css"),
    ),
    NpmPackage(
        "@jspsych/plugin-html-button-response",
        "2.1.0",
        "66beeac80663ea3cefd2570a2d5774551752eaf6b58b37ec209087d5cd681c6f",
    ),
    NpmPackage(
        "@jspsych/plugin-survey-text", "2.1.1", "6a81900563d5b6f5b0e1a79418885895097c4b23ce9c01023b017628adba7926"
    ),
)


def check_export(
    export: str | None, output_dir: FilePath | None, task: str | None, inputs: Iterable[object]
) -> OutputDirectory | None:
    """Validate the arguments of `stimuli` that concern `export`. Return its directory, or None without an export."""
    if export is None:
        if output_dir is not None or task is not None:
            raise InputError("--output_dir and --task need --export jspsych or --export csv.")
        return None
    if export not in EXPORT_FORMATS:
        raise build_unknown_name_error("export format", export, EXPORT_FORMATS)
    if task not in (None, *TASKS):
        raise build_unknown_name_error("task", task, TASKS)
    if output_dir is None:
        raise InputError(f"--export {export} needs --output_dir.")
    output_directory = OutputDirectory(Path(output_dir), "stimuli", inputs)
    output_directory.check_conflicts([STIMULI_FILE, LISTS_FILE, *([PAGE_FILE] if export == JSPSYCH else [])])
    return output_directory


def export_experiment(
    rows: pd.DataFrame, snapshot: LexiconSnapshot, output_directory: OutputDirectory, export: str, task: str, seed: int
) -> None:
    """Write the stimuli `rows`, their lists for `task` and, if `export` is JSPSYCH, the page that presents them."""
    if export == JSPSYCH and snapshot.is_transcribed and "spelling" not in rows:
        raise InputError(
            "Participants cannot read IPA, and these stimuli have no spellings. Give --candidates a table with the "
            "columns lemma, form, spelling and form_spelling."
        )
    lists = build_lists(rows, task, seed)
    with output_directory.stage() as directory:
        save_table(directory / STIMULI_FILE, rows)
        save_table(directory / LISTS_FILE, lists)
        if export == JSPSYCH:
            urls = _copy_packages(directory)
            is_typed_as_spelling = task == PRODUCTION and snapshot.is_transcribed
            page = jinja2.Template(TEMPLATE_PATH.read_text(encoding="utf-8"), autoescape=True).render(
                task=task,
                urls=urls,
                is_english_past=snapshot.is_english_past,
                trials=lists.fillna("").to_dict("records"),
                forms=rows[["lemma", "form", "form_spelling"]].to_dict("records") if is_typed_as_spelling else None,
            )
            (directory / PAGE_FILE).write_text(page, encoding="utf-8")


def build_lists(rows: pd.DataFrame, task: str, seed: int) -> pd.DataFrame:
    """Return a row for each trial of each list. A list has each stem of `rows` once, in a random order.

    The lists form a Latin square: over them, each form of a stem is rated equally often, or is equally often in each
    position of a choice. Within a list, so is each type, to within one stem of each contrast. Production has one list.
    """
    stem_columns = [column for column in ("lemma", "features", "spelling") if column in rows]
    form_columns = [column for column in ("form", SPELLING_COLUMNS[1]) if column in rows]
    stems = [forms.sort_values("type") for _, forms in rows.groupby(stem_columns, sort=False)]
    stems.sort(key=lambda forms: forms["type"].tolist())
    list_count = 1 if task == PRODUCTION else math.lcm(*map(len, stems))
    rng = np.random.default_rng(seed)
    trials = []
    for list_index in range(list_count):
        for trial_index, stem_index in enumerate(rng.permutation(len(stems))):
            forms = stems[stem_index]
            rotated = forms.iloc[np.roll(np.arange(len(forms)), stem_index + list_index)][form_columns].to_dict(
                "records"
            )
            trial = {"list": list_index + 1, "trial": trial_index + 1, **forms.iloc[0][stem_columns]}
            if task == RATING:
                trial |= rotated[0]
            elif task == CHOICE:
                for number, option in enumerate(rotated, start=1):
                    trial |= {str(column).replace("form", f"option_{number}"): text for column, text in option.items()}
            trials.append(trial)
    return pd.DataFrame(trials)


def _copy_packages(directory: Path) -> list[str]:
    """Copy the files of PACKAGES into `directory`, and return their URLs. If a download fails, these are a CDN's."""
    files = [(package, path) for package in PACKAGES for path in package.paths]
    try:
        archive_paths = {package: _download_package(package) for package in PACKAGES}
    except (OSError, ValueError) as error:  # pooch raises ValueError for a wrong hash
        logger.warning(
            f"jsPsych could not be downloaded ({type(error).__name__}), so the page loads it from {CDN_URL}."
        )
        return [f"{CDN_URL}/{package.name}@{package.version}/{path}" for package, path in files]
    for package, path in files:
        target = directory / package.get_local_path(path)
        target.parent.mkdir(exist_ok=True)
        with tarfile.open(archive_paths[package]) as archive:
            member = archive.extractfile(f"package/{path}")
            assert member is not None
            target.write_bytes(member.read())
    return [package.get_local_path(path) for package, path in files]


def _download_package(package: NpmPackage) -> str:
    registry_url = os.environ.get("NPM_CONFIG_REGISTRY", DEFAULT_REGISTRY_URL).rstrip("/")
    cache_directory = Path(os.environ.get("PASTTENSE_CACHE_DIR") or pooch.os_cache("hf-pasttense"), "npm")
    file_name = f"{package.base_name}.tgz"
    pooch.get_logger().setLevel(logging.WARNING)
    downloader = pooch.HTTPDownloader(timeout=TIMEOUT_SECONDS)
    url = f"{registry_url}/{package.name}/-/{file_name}"
    return pooch.retrieve(url, package.sha256, file_name, cache_directory, downloader=downloader)
