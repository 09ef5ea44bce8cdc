"""Wall times of whole commands: the symbolic learners, comparisons, the other networks, and CPU contention."""

import gc
import random
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from timeit import timeit

import hf_pasttense
from benchmarks.inference import build_command, time_call, write_input
from benchmarks.measure import (
    PASTTENSE,
    Measurement,
    format_range,
    format_ratios,
    measure_interleaved,
    measure_two_concurrently,
    print_header,
    print_row,
    run_command,
    time_command,
    write_table,
)
from benchmarks.training import Workload
from hf_pasttense.data.lexicons.lexicon import load_lexicon
from hf_pasttense.demo_app.app import AnswerRenderer
from hf_pasttense.morphology.english import build_regular_past

TASKS = ("inflect", "score")
SYMBOLIC_RECIPES = ("mgl", "gcm", "tolerance")
# Decoding time depends on the output length, and three epochs teach the BiLSTM to stop.
NETWORK_FLAGS = {"best": (), "humanlike": (), "bilstm": ("--num_train_epochs", 3)}
NETWORK_ROW_COUNT = 1000
TRIALS_PER_PARTICIPANT = 100


def benchmark_commands(temp_dir: Path) -> None:
    """Print the times of the symbolic learners and of comparing them, at the usual size and at larger ones."""
    lexicons = [_write_lexicon(temp_dir / f"verbs-{size}.tsv", size) for size in (5000, 50_000)]
    tables = {task: write_input(temp_dir / f"commands-{task}.tsv", task, 10_000) for task in TASKS}
    inference_columns = [f"{task} 10,000: command, Python" for task in TASKS]
    print_header("Seconds", "train 5,000", "train 50,000", *inference_columns, "inflect one", "explain one")
    run_dirs = [temp_dir / f"{recipe}-0" for recipe in SYMBOLIC_RECIPES]
    for recipe, run_dir in zip(SYMBOLIC_RECIPES, run_dirs, strict=True):
        cells = []
        for index, lexicon in enumerate(lexicons):
            flags = ("--language", "en", "--data", lexicon, "--output_dir", temp_dir / f"{recipe}-{index}")
            cells.append(f"{time_command(PASTTENSE, 'train', '--recipe', recipe, *flags):.1f}")
        cells += _time_inference(run_dir, tables)
        cells += [f"{time_command(PASTTENSE, command, run_dir, '/splɪŋ/'):.2f}" for command in ("inflect", "explain")]
        print_row(recipe, *cells)
    _benchmark_comparison(run_dirs, tables["inflect"].read_text(encoding="utf-8").split()[1:], temp_dir)


def benchmark_networks(data: str, temp_dir: Path) -> None:
    """Print one round's times of training on `data` and of inference, for the networks that the paper lacks."""
    tables = {task: write_input(temp_dir / f"learners-{task}.tsv", task, NETWORK_ROW_COUNT) for task in TASKS}
    inference_columns = [f"{task} {NETWORK_ROW_COUNT:,}: command, Python" for task in TASKS]
    print_header("Seconds", "train, start to exit", *inference_columns)
    for recipe, flags in NETWORK_FLAGS.items():
        run_dir = temp_dir / recipe
        seconds = time_command(PASTTENSE, "train", "--recipe", recipe, "--data", data, "--output_dir", run_dir, *flags)
        print_row(" ".join(map(str, (recipe, *flags))), f"{seconds:.0f}", *_time_inference(run_dir, tables))


def benchmark_contention(data: str, round_count: int, temp_dir: Path) -> None:
    """Print the time of two concurrent commands against that of one, with the default thread settings."""
    workload = Workload("base_tokenirr", data, temp_dir)
    run_dir = temp_dir / "contention"
    flags = ("--recipe", workload.recipe, "--data", data, "--num_train_epochs", 2, "--output_dir", run_dir)
    run_command(PASTTENSE, "train", *flags)
    measurements: dict[str, Measurement] = {
        "train, for each 10,000 verbs": lambda: 10_000 / workload.measure_pasttense()
    }
    for task, row_count in {"inflect": 5000, "score": 50_000}.items():
        table = write_input(temp_dir / f"contention-{task}.tsv", task, row_count)
        measurements[f"{task}, start to exit"] = partial(time_command, *build_command(task, run_dir, table))
    print_header("Seconds", "alone", "the slower of two at once", "times as long")
    for name, measurement in measurements.items():
        modes: dict[str, Measurement] = {"alone": measurement, "concurrent": partial(_time_slower_of_two, measurement)}
        alone, concurrent = measure_interleaved(modes, round_count).values()
        print_row(name, format_range(alone), format_range(concurrent), format_ratios(concurrent, alone))


def _benchmark_comparison(run_dirs: list[Path], stems: list[str], temp_dir: Path) -> None:
    print_header("Three of these learners", "command", "with --output_dir", "MB", "Python")
    for trial_count, stem_count in ((10_000, 150), (100_000, 1500), (1_000_000, 1500)):
        choices = _write_choices(temp_dir / "choices.tsv", trial_count, stems[:stem_count])
        command = (PASTTENSE, "compare", *run_dirs, "--experiment", choices)
        command_seconds = time_command(*command)
        with_report = run_command(*command, "--output_dir", temp_dir / "comparison")
        python_seconds = timeit(partial(hf_pasttense.compare, run_dirs, choices), gc.enable, number=1)
        values = (command_seconds, with_report.seconds, with_report.peak_megabytes, python_seconds)
        cells = [format(value, ".1f" if value < 100 else ".0f") for value in values]
        print_row(f"compare, {trial_count:,} choices on {stem_count:,} stems", *cells)

    renderer = AnswerRenderer({run_dir.name: hf_pasttense.Inflector.load(run_dir) for run_dir in run_dirs}, [])
    words = ("walk", "wug", "/splɪŋ/", "frobnicate")
    max_seconds = max(timeit(partial(renderer.render_answers, word), number=1) for word in words)
    print_row("the demo's slowest of four answers", "", "", "", f"{max_seconds:.2f}")
    for stem_count in (40, 400):
        seconds = time_command(PASTTENSE, "stimuli", *run_dirs, "--count", stem_count)
        print_row(f"stimuli --count {stem_count}", f"{seconds:.1f}", "", "", "")


def _time_inference(run_dir: Path, tables: Mapping[str, Path]) -> list[str]:
    """Return a cell for each task in `tables`, with the seconds of the command and of the Python call."""
    return [
        f"{time_command(*build_command(task, run_dir, table)):.1f}, {time_call('Python', task, run_dir, table):.1f}"
        for task, table in tables.items()
    ]


def _time_slower_of_two(measurement: Measurement) -> float:
    return max(measure_two_concurrently(measurement))


def _write_lexicon(path: Path, row_count: int) -> Path:
    """Write `row_count` verbs: the open ones, and then these with the start of another verb as a prefix."""
    verbs = load_lexicon("open").verbs[["lemma", "form"]].to_numpy().tolist()
    rng = random.Random(0)
    rows = dict.fromkeys(map(tuple, verbs[:row_count]))
    while len(rows) < row_count:
        prefix = rng.choice(verbs)[0][:4]
        rows[tuple(prefix + word for word in rng.choice(verbs))] = None
    return write_table(path, ["lemma", "form"], rows)


def _write_choices(path: Path, trial_count: int, stems: list[str]) -> Path:
    """Write a forced-choice experiment between the regular and the unchanged form of `stems`."""
    rng = random.Random(0)
    unchanged_probabilities = {stem: rng.random() for stem in stems}
    rows = []
    for index, stem in enumerate(rng.choices(stems, k=trial_count)):
        response = "2" if rng.random() < unchanged_probabilities[stem] else "1"
        rows.append([str(index // TRIALS_PER_PARTICIPANT), stem, build_regular_past(stem), stem, response])
    return write_table(path, ["participant", "lemma", "option_1", "option_2", "response"], rows)
