"""Runs and times commands, and prints the measurements as Markdown tables."""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).parent.parent
PASTTENSE = Path(sys.executable).with_name("pasttense")
STOCK = [sys.executable, ROOT / "benchmarks" / "stock.py"]

Measurement = Callable[[], float]


@dataclass(frozen=True)
class ProcessResult:
    """The wall time, the peak memory and the last line of stdout of a process."""

    seconds: float
    peak_megabytes: float
    last_line: str

    def get_metric(self, name: str) -> float:
        """Return the value of `name` in the JSON object on the last line."""
        return json.loads(self.last_line)[name]


def run_command(*command: object, thread_count: int | None = None) -> ProcessResult:
    """Run `command`, with `thread_count` OpenMP threads if given. Raise `RuntimeError` if it fails."""
    environment = os.environ | ({"OMP_NUM_THREADS": str(thread_count)} if thread_count else {})
    with tempfile.TemporaryFile() as stdout, tempfile.TemporaryFile() as stderr:
        start_time = time.perf_counter()
        process = subprocess.Popen(list(map(str, command)), stdout=stdout, stderr=stderr, env=environment)
        _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start_time
        stdout.seek(0)
        stderr.seek(0)
        if status:
            raise RuntimeError(f"{command} failed:\n{stderr.read().decode()}")
        megabytes = usage.ru_maxrss / (2**20 if sys.platform == "darwin" else 2**10)
        return ProcessResult(seconds, megabytes, stdout.read().decode().rstrip().rpartition("\n")[2])


def time_command(*command: object) -> float:
    """Return the wall time of `command` in seconds."""
    return run_command(*command).seconds


def measure_interleaved(measurements: Mapping[str, Measurement], round_count: int) -> dict[str, list[float]]:
    """Take each of `measurements` once per round. The order reverses every round, to cancel the machine's drift."""
    values: dict[str, list[float]] = {name: [] for name in measurements}
    names = list(measurements)
    for _ in range(round_count):
        for name in names:
            values[name].append(measurements[name]())
        names.reverse()
    return values


def measure_two_concurrently(measurement: Measurement) -> list[float]:
    """Take `measurement` twice at the same time, and return both values."""
    with ThreadPoolExecutor() as executor:
        return list(executor.map(lambda _: measurement(), range(2)))


def write_table(path: Path, header: Sequence[str], rows: Iterable[Sequence[str]]) -> Path:
    """Write `header` and `rows` to `path` as TSV, and return `path`."""
    path.write_text("".join("\t".join(row) + "\n" for row in (header, *rows)), encoding="utf-8")
    return path


def format_range(values: Sequence[float], spec: str = ".2f") -> str:
    """Format the median, minimum and maximum of `values` with the format specification `spec`."""
    return f"{statistics.median(values):{spec}} ({min(values):{spec}} to {max(values):{spec}})"


def format_ratios(numerators: Sequence[float], denominators: Sequence[float]) -> str:
    """Format the range of the round-by-round ratios of `numerators` to `denominators`."""
    pairs = zip(numerators, denominators, strict=True)
    return format_range([numerator / denominator for numerator, denominator in pairs])


def print_row(*cells: object) -> None:
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def print_header(*cells: str) -> None:
    print()
    print_row(*cells)
    print_row(*["---"] * len(cells))
