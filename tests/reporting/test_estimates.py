import numpy as np
import pandas as pd
import pytest

from hf_pasttense.reporting.estimates import estimate_accuracy, estimate_error_share
from hf_pasttense.reporting.stored import load_study
from hf_pasttense.reporting.study import Condition, Run


@pytest.fixture(scope="module")
def create_condition(finished):
    """Return a function that creates a condition with one seed for each of its `item_tables`."""
    template = load_study([finished[1]]).runs[0]

    def create(item_tables):
        runs = [
            Run(template.entry.model_copy(update={"seed": seed}), template.results, items)
            for seed, items in enumerate(item_tables)
        ]
        return Condition("", template.entry, runs)

    return create


def build_item_tables(hits_by_seed):
    return [pd.DataFrame({"correct": hits}) for hits in hits_by_seed]


def test_an_interval_includes_the_variance_of_both_seeds_and_items(create_condition):
    hits = np.tile(np.arange(100) < 50, (5, 1))
    for hits_by_seed in (hits, hits.T):
        estimate = estimate_accuracy([create_condition(build_item_tables(hits_by_seed))], "all")
        assert (estimate.value, *estimate.interval) == pytest.approx((50, 40, 60), abs=1.5)


def test_a_difference_is_paired_over_items(create_condition):
    # Each estimate has a margin of 10. The second has 10 more hits: 10 ± 6 if paired, and 10 ± 14 if not.
    worse, better = (
        estimate_accuracy([create_condition(build_item_tables([np.arange(100) < hit_count] * 3))], "all")
        for hit_count in (50, 60)
    )
    difference = better - worse
    assert (difference.value, *difference.interval) == pytest.approx((10, 4.5, 16), abs=1.2)


def test_an_error_share_counts_every_run_and_has_an_interval(create_condition):
    def create_with_errors(seed_count, error_types):
        items = pd.DataFrame({"error_type": error_types, "correct": [not error_type for error_type in error_types]})
        return create_condition([items] * seed_count)

    mixed = create_with_errors(3, ["copy"] * 50 + ["inflection"] * 50 + [""] * 900)
    share = estimate_error_share([mixed], "all", "copy")
    assert (share.value, *share.interval) == pytest.approx((50, 40, 60), abs=1.5)
    copy_only = create_with_errors(1, ["copy"] * 100 + [""] * 900)
    assert estimate_error_share([mixed, copy_only], "all", "copy").value == 62.5
    assert estimate_error_share([create_with_errors(2, [""] * 10)], "all", "copy") is None
