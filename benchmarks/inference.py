"""Inflecting and scoring through the command, Python and the pipeline, against the stock model."""

import json
import random
import sys
import time
from functools import cache, partial
from pathlib import Path

import hf_pasttense
from benchmarks.measure import (
    PASTTENSE,
    STOCK,
    format_range,
    format_ratios,
    measure_interleaved,
    print_header,
    print_row,
    run_command,
    time_command,
    write_table,
)
from hf_pasttense.morphology.english import build_regular_past

ROW_COUNTS = {"inflect": 10_000, "score": 100_000}
STOCK_BATCH_SIZES = (32, 64, 128, 256, 512)
REQUIRED_IMPORTS = "from transformers import AutoModelForSeq2SeqLM, PreTrainedModel, PreTrainedTokenizerFast"
TRAINING_EPOCHS = 10  # decoding time depends on the output length, so the models must have learned to stop
STOCK_SCHEDULE = ("--learning_rate", 1e-3, "--warmup_steps", 200, "--lr_scheduler_type", "linear")


@cache
def load_lemmas() -> list[str]:
    """Return the sorted lemmas of the open lexicon."""
    from hf_pasttense.data.lexicons.lexicon import load_lexicon  # a timed subprocess must not preload pandas

    return sorted(set(load_lexicon("open").verbs["lemma"]))


def write_input(path: Path, task: str, row_count: int) -> Path:
    """Write `row_count` distinct nonce stems for `task`, each the start of one verb and the end of another."""
    rng = random.Random(0)
    stems: dict[str, None] = {}
    while len(stems) < row_count:
        first, second = rng.sample(load_lemmas(), 2)
        stem = first[: len(first) // 2] + second[len(second) // 2 :]
        # Splitting a diphthong gives no English word.
        if first[len(first) // 2 - 1] not in "aeo" and "tʃ" not in stem and "dʒ" not in stem:
            stems[stem] = None
    if task == "inflect":
        return write_table(path, ["lemma"], ([stem] for stem in stems))
    return write_table(path, ["lemma", "form"], ([stem, build_regular_past(stem)] for stem in stems))


def build_command(task: str, run_dir: Path, table: Path) -> list[object]:
    """Return the command that runs `task` on `table`. For `inflect`, write a copy with the stems between slashes."""
    if task == "score":
        return [PASTTENSE, task, run_dir, table]
    stems = table.read_text(encoding="utf-8").splitlines()[1:]
    ipa_table = write_table(table.with_name(f"ipa-{table.name}"), ["lemma"], ([f"/{stem}/"] for stem in stems))
    return [PASTTENSE, task, run_dir, "--json", "--file", ipa_table]


def time_call(interface: str, task: str, run_dir: Path, table: Path) -> float:
    """Return the seconds of one call of `task` through `interface`, "Python" or "pipeline", in a new process."""
    process = run_command(sys.executable, "-m", "benchmarks.inference", interface, task, run_dir, table)
    return process.get_metric("seconds")


def benchmark_inference(data: str, round_count: int, temp_dir: Path) -> None:
    """Train three small models on `data`, and print the times of inference, table reading and start-up."""
    from benchmarks.training import Workload  # a timed subprocess must not preload its libraries

    base_dir, labelled_dir, stock_dir = temp_dir / "base", temp_dir / "labelled", temp_dir / "stock"
    for recipe, output_dir in {"base_typeirr": base_dir, "label2_typeirr_copy": labelled_dir}.items():
        arguments = ("--recipe", recipe, "--data", data, "--output_dir", output_dir)
        run_command(PASTTENSE, "train", *arguments, *STOCK_SCHEDULE, "--num_train_epochs", TRAINING_EPOCHS)
    Workload("base_typeirr", data, temp_dir).measure_stock(output_dir=stock_dir, epochs=TRAINING_EPOCHS)
    for task in ROW_COUNTS:
        _benchmark_task(task, base_dir, labelled_dir, stock_dir, round_count)
    _benchmark_reading(temp_dir, round_count)
    _benchmark_startup(base_dir, round_count)


def _benchmark_task(task: str, base_dir: Path, labelled_dir: Path, stock_dir: Path, round_count: int) -> None:
    row_count = ROW_COUNTS[task]
    table = write_input(base_dir.parent / f"{task}.tsv", task, row_count)
    small_table = write_input(base_dir.parent / f"{task}-small.tsv", task, row_count // 10)
    batch_size = min(
        STOCK_BATCH_SIZES,
        key=lambda size: run_command(*STOCK, task, stock_dir, small_table, size).get_metric("seconds"),
    )
    stock_processes, command_processes = [], []

    def measure_stock() -> float:
        stock_processes.append(run_command(*STOCK, task, stock_dir, table, batch_size))
        return stock_processes[-1].get_metric("seconds")

    def measure_command() -> float:
        command_processes.append(run_command(*build_command(task, base_dir, table)))
        return command_processes[-1].seconds

    calls = {interface: partial(time_call, interface, task, base_dir, table) for interface in ("Python", "pipeline")}
    seconds = measure_interleaved({"stock": measure_stock, **calls, "command": measure_command}, round_count)
    stock_wall_seconds = [process.seconds for process in stock_processes]
    peak_megabytes = max(process.peak_megabytes for process in command_processes)

    print_header(f"{task}, {row_count:,} items", "seconds", "times stock")
    print_row(f"stock, at its best batch size ({batch_size})", format_range(seconds["stock"]), "")
    for interface in calls:
        print_row(interface, format_range(seconds[interface]), format_ratios(seconds["stock"], seconds[interface]))
    print_row("stock script, start to exit", format_range(stock_wall_seconds), "")
    speedup = format_ratios(stock_wall_seconds, seconds["command"])
    print_row(f"command, start to exit ({peak_megabytes:.0f} MB)", format_range(seconds["command"]), speedup)
    for suffix, run_dir in {"": base_dir, ", label2 with copy": labelled_dir}.items():
        print_row(f"Python, a tenth of the items{suffix}", f"{time_call('Python', task, run_dir, small_table):.2f}", "")


def _benchmark_reading(temp_dir: Path, round_count: int) -> None:
    print_header("pasttense data check, start to exit", "seconds")
    for row_count in (10_000, 100_000, 300_000):
        table = write_input(temp_dir / f"check-{row_count}.tsv", "score", row_count)
        seconds = [time_command(PASTTENSE, "data", "check", table) for _ in range(round_count)]
        print_row(f"{row_count:,} rows", format_range(seconds))


def _benchmark_startup(run_dir: Path, round_count: int) -> None:
    measurements = {
        "pasttense --help": partial(time_command, PASTTENSE, "--help"),
        "pasttense recipes": partial(time_command, PASTTENSE, "recipes"),
        "pasttense inflect MODEL walk": partial(time_command, PASTTENSE, "inflect", run_dir, "walk"),
        "importing what it needs from transformers": partial(time_command, sys.executable, "-c", REQUIRED_IMPORTS),
    }
    print_header("Start-up", "seconds")
    for name, seconds in measure_interleaved(measurements, round_count).items():
        print_row(name, format_range(seconds))


def main(interface: str, task: str, run_dir: str, table: str) -> None:
    """The subprocess of `time_call`: print the seconds of one call as JSON."""
    from transformers import pipeline

    rows = [line.split("\t") for line in Path(table).read_text(encoding="utf-8").splitlines()[1:]]
    inputs = [f"/{row[0]}/" if task == "inflect" else {"lemma": row[0], "form": row[1]} for row in rows]
    if interface == "pipeline":
        function = pipeline("past-tense", model=run_dir)
    else:
        function = getattr(hf_pasttense.Inflector.load(run_dir), task)
    start_time = time.perf_counter()
    function(inputs)
    print(json.dumps({"seconds": time.perf_counter() - start_time}))


if __name__ == "__main__":
    main(*sys.argv[1:])
