"""Training speed on a GPU through the commands, with dev evaluation: one run, and a study that stacks its seeds."""

import json
from pathlib import Path

from benchmarks.measure import PASTTENSE, print_header, print_row, run_command
from benchmarks.training import Workload

RECIPE = "base_tokenirr"
STOCK_EPOCHS = 2
SEED_COUNT = 40


def benchmark_gpu(data: str, temp_dir: Path, epochs: int) -> None:
    """Print the verbs per second of stock, `train` and `study`. Our runs train for `epochs`; the paper's have 30."""
    stock_speed = Workload(RECIPE, data, temp_dir).measure_stock(epochs=STOCK_EPOCHS)
    print_header("TOKENirr, batch 64", "verbs per second", "times stock", "training seconds", "command seconds")
    print_row("stock", f"{stock_speed:,.0f}", "", "", "")

    study_file = temp_dir / "seeds.yaml"
    study_file.write_text(f"recipes: {RECIPE}\nseeds: {list(range(SEED_COUNT))}\n", encoding="utf-8")
    commands = {"train": ("train", "--recipe", RECIPE), f"study, {SEED_COUNT} seeds": ("study", study_file)}
    for title, command in commands.items():
        output_dir = temp_dir / f"gpu-{command[0]}"
        process = run_command(
            PASTTENSE, *command, "--data", data, "--num_train_epochs", epochs, "--output_dir", output_dir
        )
        records = [json.loads(path.read_bytes())["training"] for path in output_dir.rglob("results.json")]
        if {record.get("stack_size") for record in records} != {len(records)}:
            raise RuntimeError(f"The runs of {title!r} were not trained as one stack, so their speeds do not add up.")
        speed = sum(record["verbs_per_second"] for record in records)
        training_seconds = max(record["seconds"] for record in records)
        print_row(
            title, f"{speed:,.0f}", f"{speed / stock_speed:.1f}", f"{training_seconds:.0f}", f"{process.seconds:.0f}"
        )
