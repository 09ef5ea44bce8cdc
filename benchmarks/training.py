"""Training throughput in verbs per second: `pasttense train`, stock transformers and yoyodyne."""

import json
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from benchmarks.measure import (
    PASTTENSE,
    ROOT,
    STOCK,
    Measurement,
    format_range,
    format_ratios,
    measure_interleaved,
    measure_two_concurrently,
    print_header,
    print_row,
    run_command,
    write_table,
)
from hf_pasttense.data.lexicons.lexicon import load_lexicon
from hf_pasttense.data.lexicons.training_data import resample
from hf_pasttense.learners.neural.models.tokenizer import PastTenseTokenizer
from hf_pasttense.runs.recipes import load_recipe
from hf_pasttense.runs.spec import RunSpec

TRAIN_COMMAND = (PASTTENSE, "train")
ACCELERATE_COMMAND = (Path(sys.executable).with_name("accelerate"), "launch", ROOT / "recipes" / "train.py")
# Each takes about ten seconds on two cores.
EPOCHS = {"base_tokenirr": 2, "base_typeirr": 14, "base_balance": 70}
BASELINE_EPOCHS = {"base_tokenirr": 0.3, "base_typeirr": 3, "base_balance": 25}


@dataclass(frozen=True)
class Workload:
    """The training words of `recipe` on `data`. Each `measure_` method trains on them and returns verbs per second."""

    recipe: str
    data: str
    temp_dir: Path

    def __post_init__(self) -> None:
        recipe = load_recipe(self.recipe)
        words = RunSpec(recipe, load_lexicon(self.data)).get_training_data().words
        if recipe.resampling:
            words = resample(words, recipe.resampling)
        write_table(self.table_path, ["lemma", "form"], zip(words["lemma"][:], words["form"][:], strict=True))

    @property
    def table_path(self) -> Path:
        return self.temp_dir / f"{self.recipe}.tsv"

    def measure_pasttense(self, *flags: str, command: tuple = TRAIN_COMMAND, thread_count: int | None = None) -> float:
        output_dir = self._create_output_dir()
        arguments = ("--recipe", self.recipe, "--data", self.data, "--output_dir", output_dir)
        run_command(*command, *arguments, "--num_train_epochs", EPOCHS[self.recipe], *flags, thread_count=thread_count)
        return json.loads((output_dir / "results.json").read_bytes())["training"]["verbs_per_second"]

    def measure_stock(
        self, thread_count: int | None = None, output_dir: Path | None = None, epochs: float | None = None
    ) -> float:
        output_dir = output_dir or self._create_output_dir()
        verbs = load_lexicon(self.data).verbs
        PastTenseTokenizer.build([*verbs["lemma"], *verbs["form"]], {}).save_pretrained(output_dir)
        return self._measure_script(*STOCK, "train", output_dir, thread_count=thread_count, epochs=epochs)

    def measure_yoyodyne(self, python: Path) -> float:
        return self._measure_script(python, ROOT / "benchmarks" / "yoyodyne_peer.py", self._create_output_dir())

    def _measure_script(self, *command: object, thread_count: int | None = None, epochs: float | None = None) -> float:
        arguments = (self.table_path, load_recipe(self.recipe).batch_size, epochs or BASELINE_EPOCHS[self.recipe])
        return run_command(*command, *arguments, thread_count=thread_count).get_metric("verbs_per_second")

    def _create_output_dir(self) -> Path:
        return Path(tempfile.mkdtemp(dir=self.temp_dir))


def benchmark_training(data: str, round_count: int, temp_dir: Path, yoyodyne_python: Path | None) -> None:
    """Print the throughput of three recipes on `data`. yoyodyne is included if `yoyodyne_python` is given."""
    tokens, types, resampled = (Workload(recipe, data, temp_dir) for recipe in EPOCHS)
    groups: dict[str, dict[str, Measurement]] = {
        "TOKENirr, batch 64": {
            "stock": tokens.measure_stock,
            "pasttense train": tokens.measure_pasttense,
            "with copy": partial(tokens.measure_pasttense, "--copy"),
            "accelerate launch": partial(tokens.measure_pasttense, command=ACCELERATE_COMMAND),
            "with --bf16 false": partial(tokens.measure_pasttense, "--bf16", "false"),
            **({"yoyodyne": partial(tokens.measure_yoyodyne, yoyodyne_python)} if yoyodyne_python else {}),
        },
        "TYPEirr, batch 32": {"stock": types.measure_stock, "pasttense train": types.measure_pasttense},
        "BALANCE, batch 8": {"stock": resampled.measure_stock, "pasttense train": resampled.measure_pasttense},
        "TOKENirr, two one-thread runs": {
            "stock": partial(_sum_two_runs, tokens.measure_stock),
            "pasttense train": partial(_sum_two_runs, tokens.measure_pasttense),
        },
    }
    print_header("Training", "", "verbs per second", "times stock")
    for title, measurements in groups.items():
        speeds_by_name = measure_interleaved(measurements, round_count)
        stock_speeds = speeds_by_name.pop("stock")
        print_row(title, "stock", format_range(stock_speeds, ",.0f"), "")
        for name, speeds in speeds_by_name.items():
            print_row("", name, format_range(speeds, ",.0f"), format_ratios(speeds, stock_speeds))


def _sum_two_runs(measure_speed: Callable[..., float]) -> float:
    return sum(measure_two_concurrently(partial(measure_speed, thread_count=1)))
