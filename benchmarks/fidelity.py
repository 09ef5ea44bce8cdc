"""`python -m benchmarks.fidelity [DIR]`: compares `mgl` with the predictions that its authors published.

With DIR, it also compares the results of the networks' fast defaults with those of plain fp32. Finished runs in DIR
are reused.
"""

import argparse
import json
import statistics
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

from benchmarks.measure import PASTTENSE, print_header, print_row, run_command
from hf_pasttense import Learner
from hf_pasttense.comparison.models import train_learner
from hf_pasttense.data.experiments.named import albright_hayes, racz_2020
from hf_pasttense.data.experiments.reader import adapt_to_model, load_experiment
from hf_pasttense.data.lexicons.lexicon import load_lexicon
from hf_pasttense.io.downloads import fetch_files
from hf_pasttense.morphology.english import REGULAR
from hf_pasttense.runs.recipes import load_recipe

AGREEMENT_LEXICONS = (albright_hayes.ALBRIGHT_HAYES, racz_2020.NAME)  # both published models were trained on the first

SEEDS = (42, 88, 266, 144, 24)
RECIPES = ("base_typeirr", "base_balance")
# Unfused Adam also takes the Trainer's own step, without the flat buffer.
MODES = {"default": (), "plain": ("--bf16", "false", "--optim", "adamw_torch")}
METRICS: dict[str, Callable[[dict[str, Any]], float]] = {
    "regular, %": lambda results: 100 * results["accuracy"]["regular"],
    "irregular, %": lambda results: 100 * results["accuracy"]["irregular"],
    "best dev accuracy, %": lambda results: 100 * results["dev"]["best"]["eval_accuracy"],
    "last epoch's loss, ×100": lambda results: (
        100 * [row["loss"] for row in results["training"]["history"] if "loss" in row][-1]
    ),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("output_dir", type=Path, nargs="?")
    parser.add_argument(
        "--racz_predictions", type=Path, help="a CSV file of Rácz et al. (2020), with `word` and `mgl_regular_share`"
    )
    parser.add_argument("--data", default="ma-gao-2022")
    parser.add_argument("--jobs", type=int, default=2)
    args = parser.parse_args()
    agreements = [measure_agreement(lexicon, args.racz_predictions) for lexicon in AGREEMENT_LEXICONS]
    print_header("Spearman's ρ of `mgl` with", *(f"trained on `{lexicon}`" for lexicon in AGREEMENT_LEXICONS))
    for name in agreements[0]:
        print_row(name, *(f"{agreement[name]:.2f}" for agreement in agreements))
    if args.output_dir:
        compare_precisions(args)


def measure_agreement(lexicon: str, racz_predictions: Path | None = None) -> dict[str, float]:
    """Return the rank correlations of `mgl`, trained on the named `lexicon`, with each set of published predictions."""
    learner = train_learner(load_recipe("mgl"), load_lexicon(lexicon).merge_splits())
    agreement = {}
    forms = score_forms(learner, albright_hayes.ALBRIGHT_HAYES)
    forms["published"] = pd.to_numeric(forms["rule_model"], errors="coerce")
    for form_type, rows in forms.groupby("type", sort=False):
        agreement[f"Albright & Hayes, {form_type}"] = rows["confidence"].corr(rows["published"], method="spearman")

    forms = score_forms(learner, racz_2020.NAME).set_index("spelling")
    regular_shares = forms.loc[forms["type"] == REGULAR, "confidence"] / forms.groupby("spelling")["confidence"].sum()
    (trials_path,) = fetch_files("the experiment of Rácz et al. (2020)", racz_2020.TRIALS)
    confidences = pd.read_csv(trials_path, sep="\t", usecols=["word", "regular", "irregular"]).groupby("word").first()
    published_shares = {"Rácz, the rules in the file of trials": confidences["regular"] / confidences.sum(axis=1)}
    if racz_predictions:
        published_shares["Rácz et al. (2020)"] = pd.read_csv(racz_predictions, index_col="word")["mgl_regular_share"]
    return agreement | {name: regular_shares.corr(shares, "spearman") for name, shares in published_shares.items()}


def score_forms(learner: Learner, name: str) -> pd.DataFrame:
    """Return the forms of the experiment `name`, with the `confidence` that `learner` has in each."""
    snapshot = learner.training_lexicon
    assert snapshot is not None
    experiment = load_experiment(name, snapshot)
    return experiment.forms.assign(
        confidence=np.exp(learner.compute_scores(adapt_to_model(experiment, snapshot).pairs))
    )


def compare_precisions(args: argparse.Namespace) -> None:
    """Train each of RECIPES in each of MODES, and print the differences in METRICS."""

    def train_or_load(key: tuple[str, str, int]) -> dict[str, Any]:
        recipe, mode, seed = key
        run_dir = args.output_dir / f"{recipe}-{Path(args.data).stem}-{mode}-{seed}"
        if not (run_dir / "results.json").exists():
            flags = ("--recipe", recipe, "--data", args.data, "--seed", seed, "--output_dir", run_dir, *MODES[mode])
            run_command(PASTTENSE, "train", *flags, thread_count=1)
        return json.loads((run_dir / "results.json").read_text(encoding="utf-8"))

    keys = list(product(RECIPES, MODES, SEEDS))
    with ThreadPoolExecutor(args.jobs) as executor:
        results = dict(zip(keys, executor.map(train_or_load, keys), strict=True))

    print_header("Recipe", "figure", "default (mean ± sd)", "plain fp32", "difference (95% interval)")
    for recipe, (name, get_metric) in product(RECIPES, METRICS.items()):
        default, plain = ([get_metric(results[recipe, mode, seed]) for seed in SEEDS] for mode in MODES)
        low, high = stats.ttest_rel(default, plain).confidence_interval()
        means = (f"{statistics.mean(values):.1f} ± {statistics.stdev(values):.1f}" for values in (default, plain))
        print_row(f"`{recipe}`", name, *means, f"{(low + high) / 2:+.1f} ({low:+.1f} to {high:+.1f})")


if __name__ == "__main__":
    main()
